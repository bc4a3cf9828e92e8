"""Where the scalars of a variable lie, and memory as bytes that several variables may view."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from spvcheck.ir.builtin import FloatType, IntegerType, Type, VectorType
from spvcheck.ir.spirv_dialect import ArrayType, MatrixType, RuntimeArrayType, StructType, parts, walk
from spvcheck.semantics.spirv.values import MOST_SCALARS, members, size_of
from spvcheck.semantics.symbolic.terms import Term, UnmodelledError, concat

RUNTIME_LENGTH = 8
"""The fewest elements that a runtime array is given."""


class Place(NamedTuple):
    offset: int
    type: IntegerType | FloatType

    @property
    def size(self) -> int:
        """In bytes. A boolean takes one."""
        return -(-self.type.width // 8)


def has_layout(type_: Type) -> bool:
    """Whether all its offsets and strides are stated."""
    return all(
        all(member.offset is not None for member in part.members)
        if isinstance(part, StructType)
        else not isinstance(part, ArrayType | RuntimeArrayType) or part.stride is not None
        for part in walk(type_)
    )


@lru_cache(maxsize=1024)
def places(type_: Type, size: int | None = None, *, packed: bool = True) -> tuple[Place, ...]:
    """In the order of the type. A runtime array takes what is left of `size` bytes."""
    if any(isinstance(part, ArrayType) and size_of(part) > MOST_SCALARS for part in walk(type_)):
        raise UnmodelledError("a variable is too large")
    return tuple(_places(type_, 0, size, packed, ()))


def end_of(found: Sequence[Place]) -> int:
    return max((one.offset + one.size for one in found), default=0)


def runtime_stride(type_: Type, *, packed: bool) -> int:
    """Of the runtime array that the type ends in, or else 1."""
    if isinstance(type_, RuntimeArrayType):
        return _stride(type_, packed, ())
    return runtime_stride(parts(type_)[-1], packed=packed) if parts(type_) else 1


def _stride(array: ArrayType | RuntimeArrayType, packed: bool, notes: Sequence[str]) -> int:
    stated = None if packed else array.stride
    return stated or end_of([*_places(array.element, 0, None, packed, notes)]) or 1


def _places(type_: Type, at: int, size: int | None, packed: bool, notes: Sequence[str]) -> Iterator[Place]:
    """`notes` are the decorations of the nearest enclosing member."""
    match type_:
        case IntegerType() | FloatType():
            yield Place(at, type_)
        case ArrayType() | RuntimeArrayType():
            stride = _stride(type_, packed, notes)
            room = RUNTIME_LENGTH if size is None else (size - at) // stride
            for number in range(type_.length if isinstance(type_, ArrayType) else room):
                yield from _places(type_.element, at + number * stride, None, packed, notes)
        case StructType():
            end = at
            for member in type_.members:
                start = end if packed or member.offset is None else at + member.offset
                found = [*_places(member.type, start, size, packed, member.decorations)]
                end = max(start, end_of(found))
                yield from found
        case MatrixType(columns, VectorType(element=FloatType() as element) as column):
            stated = (int(one.partition("=")[2]) for one in notes if one.startswith("MatrixStride="))
            lane, line = element.width // 8, None if packed else next(stated, None)
            across, down = (
                (lane, line) if line and "RowMajor" in notes else (line or lane * column.lanes, lane)
            )
            for number in range(columns):
                yield from (Place(at + number * across + row * down, element) for row in range(column.lanes))
        case _:
            for number, scalar in enumerate(members(type_)):
                assert isinstance(scalar, IntegerType | FloatType)
                yield Place(at + number * Place(0, scalar).size, scalar)


class Bytes:
    """Memory that has been written in places. `initial` gives what the other places hold."""

    def __init__(self, initial: Callable[[Place], Term], written: dict[Place, Term]) -> None:
        self._initial, self.written = initial, written
        self._owners = {one.offset + at: one for one in written for at in range(one.size)}

    def read(self, place: Place) -> Term:
        if place in self.written:
            return self.written[place]
        offsets = range(place.offset, place.offset + place.size)
        if not any(at in self._owners for at in offsets):
            return self._initial(place)
        return concat(map(self._byte, offsets)).zext(place.type.width)

    def _byte(self, at: int) -> Term:
        if (owner := self._owners.get(at)) is None:
            return self._initial(Place(at, IntegerType(8)))
        return self.written[owner].zext(8 * owner.size).bits(8 * (at - owner.offset), 8)
