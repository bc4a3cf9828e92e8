"""Variables as rows of scalars, and the pointers into them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from spvcheck.ir.builtin import Type, VectorType
from spvcheck.ir.spirv_dialect import ArrayType, MatrixType, RuntimeArrayType, StructType
from spvcheck.semantics.spirv.byte_layout import has_layout
from spvcheck.semantics.spirv.values import Value, build, length_of, members, scalars, size_of
from spvcheck.semantics.symbolic import bitvectors
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError, any_of, constant, ite

Cells = tuple[Term, ...]
"""The scalars of one variable, in the order of its type."""
Places = tuple[tuple[int, Term], ...]

ATOMICS: dict[str, Callable[..., Term]] = {
    "OpAtomicLoad": lambda old: old,
    "OpAtomicExchange": lambda old, value: value,
    **dict.fromkeys(
        ("OpAtomicCompareExchange", "OpAtomicCompareExchangeWeak"),
        lambda old, unequal, value, expected: ite(old.eq(expected), value, old),
    ),
    "OpAtomicIIncrement": lambda old: old + 1,
    "OpAtomicIDecrement": lambda old: old - 1,
    "OpAtomicIAdd": Term.__add__,
    "OpAtomicISub": Term.__sub__,
    "OpAtomicAnd": Term.__and__,
    "OpAtomicOr": lambda old, value: old | value,
    "OpAtomicXor": Term.__xor__,
    "OpAtomicSMin": bitvectors.signed_min,
    "OpAtomicSMax": bitvectors.signed_max,
    "OpAtomicUMin": bitvectors.unsigned_min,
    "OpAtomicUMax": bitvectors.unsigned_max,
}
"""From the old value, and the operands after the first memory semantics, to the new value."""


@dataclass(slots=True, eq=False)
class Pointer:
    variable: int
    size: int
    """Of the whole variable, in scalars."""
    pointee: Type
    places: Places = ((0, TRUE),)
    """Each first scalar that it may point at, and when. Where none holds, it is out of bounds."""

    @property
    def is_inside(self) -> Term:
        return any_of(when for _, when in self.places)

    def member(self, index: Term) -> "Pointer":
        """One step of an access chain. A runtime array ends where the host's data does."""
        whole = self.pointee
        if isinstance(whole, StructType) and index.known is not None:
            *before, chosen = members(whole)[: index.known + 1]
            start = sum(map(size_of, before))
            return self._at(chosen, tuple([(at + start, when) for at, when in self.places]))
        if not isinstance(whole, ArrayType | RuntimeArrayType | VectorType | MatrixType):
            raise UnmodelledError(f"an access chain into {whole} is not modelled")
        count = self.size if isinstance(whole, RuntimeArrayType) else length_of(whole)
        element = whole.column if isinstance(whole, MatrixType) else whole.element
        return self._moved(element, index, range(count))

    def remaining(self) -> Term:
        """The length of the runtime array that it points at."""
        if not isinstance(self.pointee, RuntimeArrayType) or len(self.places) != 1:
            raise UnmodelledError("the length of this array is not modelled")
        return constant((self.size - self.places[0][0]) // size_of(self.pointee.element), 32)

    def neighbour(self, index: Term) -> "Pointer":
        """The first step of a pointer access chain."""
        return self._moved(self.pointee, index, range(-self.size, self.size))

    def cast(self, pointee: Type) -> "Pointer":
        """Only between types of the same scalars side by side, or to the same type without its layout."""
        if _shape(pointee) == _shape(self.pointee) and not has_layout(pointee):
            return replace(self, pointee=pointee)
        if _packed_scalar(pointee) != _packed_scalar(self.pointee) or size_of(pointee) > self.size:
            raise UnmodelledError(f"a cast of a pointer to {self.pointee} is not modelled")
        fitting = tuple((at, when) for at, when in self.places if at + size_of(pointee) <= self.size)
        return replace(self, pointee=pointee, places=fitting)

    def merged(self, condition: Term, other: "Pointer") -> "Pointer":
        if other.variable != self.variable:
            raise UnmodelledError("a choice between pointers into two variables is not modelled")
        ours = tuple((at, condition & when) for at, when in self.places)
        return replace(self, places=ours + tuple((at, ~condition & when) for at, when in other.places))

    def load(self, cells: Cells) -> Value:
        count = size_of(self.pointee)
        (first, _), *others = self.places or ((0, TRUE),)
        loaded: Sequence[Term] = cells[first : first + count]
        for at, when in others:
            loaded = [ite(when, new, old) for new, old in zip(cells[at : at + count], loaded, strict=True)]
        flat = iter(loaded)
        return build(self.pointee, lambda width: next(flat))

    def store(self, cells: Cells, value: Value) -> Cells:
        changed = list(cells)
        for at, when in self.places:
            for place, scalar in enumerate(scalars(value), at):
                changed[place] = ite(when, scalar, changed[place])
        return tuple(changed)

    def _moved(self, pointee: Type, index: Term, steps: range) -> "Pointer":
        stride, limit = size_of(pointee), 1 << index.width - 1
        if index.known is not None:
            step = (index.known + limit) % (2 * limit) - limit
            steps = range(step, step + (step in steps))
        places: dict[int, Term] = {}
        for at, when in self.places:
            for step in steps:
                # Indices are signed.
                if -limit <= step < limit and 0 <= (to := at + step * stride) <= self.size - stride:
                    places[to] = places.get(to, FALSE) | (when & index.eq(step))
        return self._at(pointee, tuple([(at, when) for at, when in places.items() if when is not FALSE]))

    def _at(self, pointee: Type, places: Places) -> "Pointer":
        """Several times as fast as `replace`."""
        return Pointer(self.variable, self.size, pointee, places)


def _shape(type_: Type) -> object:
    if isinstance(type_, StructType):
        return [_shape(member.type) for member in type_.members]
    if isinstance(type_, ArrayType | RuntimeArrayType):
        return getattr(type_, "length", None), _shape(type_.element)
    return type_


def _packed_scalar(type_: Type) -> Type:
    while isinstance(type_, ArrayType) or (isinstance(type_, VectorType) and type_.lanes != 3):
        type_ = type_.element
    return type_
