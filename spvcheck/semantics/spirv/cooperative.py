"""The instructions on cooperative matrices. To an invocation, a matrix is the vector of its own elements."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.builtin import FloatType, IntegerType, Type, VectorType, lane_of
from spvcheck.ir.declarations import TypeReader
from spvcheck.ir.spirv_dialect import ArrayType, CooperativeMatrixType
from spvcheck.semantics.ops.definition import Bits
from spvcheck.semantics.ops.matrices import MOST_ELEMENTS
from spvcheck.semantics.ops.matrix_shares import ALIGNMENT, share
from spvcheck.semantics.ops.reals import format_of
from spvcheck.semantics.spirv.core import CORE
from spvcheck.semantics.spirv.storage import Pointer
from spvcheck.semantics.spirv.values import Site, Value, size_of
from spvcheck.semantics.symbolic.terms import TRUE, Term, UnmodelledError, concat, constant

LOADS = ("OpCooperativeMatrixLoadKHR", "OpCooperativeMatrixLoadNV")
STORES = ("OpCooperativeMatrixStoreKHR", "OpCooperativeMatrixStoreNV")
PRODUCTS = ("OpCooperativeMatrixMulAddKHR", "OpCooperativeMatrixMulAddNV")
INSTRUCTIONS = (*LOADS, *STORES, *PRODUCTS)


class InvocationTypes(TypeReader):
    """Reads a matrix as the vector that one invocation holds of it."""

    def __init__(self, binary: Binary, subgroup_size: int) -> None:
        super().__init__(binary)
        self.subgroup_size = subgroup_size

    def read(self, id: int, enclosing: tuple[int, ...] = ()) -> Type:
        type_ = super().read(id, enclosing)
        if not isinstance(type_, CooperativeMatrixType):
            return type_
        count, element = type_.rows * type_.columns, type_.element
        if (
            type_.scope != "Subgroup"
            or not isinstance(element, IntegerType | FloatType)
            or not 0 < count <= MOST_ELEMENTS
        ):
            raise UnmodelledError(f"values of {type_} are not modelled")
        return VectorType(share(count, self.subgroup_size).shape[1:], element)

    def matrix(self, value: int) -> CooperativeMatrixType:
        type_ = super().read(self.definitions[value].result_type or 0)
        assert isinstance(type_, CooperativeMatrixType)
        return type_

    def is_signed(self, value: int) -> bool:
        """Whether a matrix's integers are declared so."""
        element = self.definitions[self.definitions[value].result_type or 0].operands[1]
        return self.definitions[element].operands[2:] == (1,)


class StoredMatrix:
    """Where a load or a store finds a matrix. Its rows are bytes, whatever the pointer's type."""

    def __init__(
        self, one: Instruction, matrix: CooperativeMatrixType, pointer: Pointer, *operands: Term
    ) -> None:
        layout, stride = operands[::-1] if one.opname.endswith("NV") else operands
        scalar, slot = lane_of(pointer.pointee), size_of(pointer.pointee)
        if layout.known not in (0, 1) or stride.known is None or slot == 3 or pointer.places[1:]:
            raise UnmodelledError(f"{one.opname} with this layout, stride or pointer is not modelled")
        assert isinstance(scalar, IntegerType | FloatType)
        assert isinstance(matrix.element, IntegerType | FloatType)
        self._matrix, self._pointer, self._scalar, self._width = matrix, pointer, scalar, matrix.element.width
        self._by_column = bool(layout.known)
        self._stride = stride.known * slot * scalar.width
        """In bits, as is the start."""
        self._start = pointer.places[0][0] * scalar.width if pointer.places else None

    @property
    def is_aligned(self) -> bool:
        line = self._width * (self._matrix.rows if self._by_column else self._matrix.columns)
        return not any(bits % min(8 * ALIGNMENT, line) for bits in (self._start or 0, self._stride))

    def elements(self, subgroup_size: int, lane: int) -> Iterator[tuple[Pointer, int]]:
        """For each element that a lane holds, the scalars that it lies in, and its lowest bit in them."""
        cells = ArrayType(max(1, self._width // self._scalar.width), self._scalar)
        for number in share(self._matrix.rows * self._matrix.columns, subgroup_size)[lane].tolist():
            line, place = divmod(number, self._matrix.columns)[:: -1 if self._by_column else 1]
            first, low = divmod(
                (self._start or 0) + line * self._stride + place * self._width, self._scalar.width
            )
            is_inside = self._start is not None and first + cells.length <= self._pointer.size
            yield (
                Pointer(self._pointer.variable, self._pointer.size, cells, ((first, TRUE),) * is_inside),
                low,
            )

    def taken(self, cells: Sequence[Term], low: int) -> Term:
        return cells[0] if self._width == self._scalar.width else concat(cells).bits(low, self._width)

    def put(self, cells: Sequence[Term], low: int, element: Term) -> tuple[Term, ...]:
        if self._width == self._scalar.width:
            return (element,)
        whole, size = concat(cells), self._scalar.width
        mask = constant((1 << self._width) - 1 << low, whole.width)
        whole = whole & ~mask | element.zext(whole.width) << constant(low, whole.width)
        return tuple(whole.bits(at, size) for at in range(0, whole.width, size))


def product(
    one: Instruction, types: InvocationTypes, site: Site, lanes: Sequence[Sequence[Value]], lane: int
) -> Value:
    """From every lane's part of the three operands to one lane's part of the result."""
    _, result, left, right, start, *flags = one.operands
    total = types.matrix(result)
    if sum(flags) & _flag("SaturatingAccumulation") or types.matrix(start) != total:
        raise UnmodelledError(f"{one.opname} that saturates or converts is not modelled")

    def numbers(place: int, id: int, role: str) -> Any:
        matrix, held = types.matrix(id), [term.known for operands in lanes for term in operands[place]]
        if None in held or type(matrix.element) is not type(total.element):
            raise UnmodelledError(f"{one.opname} of unknown or mixed matrices is not modelled")
        bits = np.array(held[: matrix.rows * matrix.columns], object).reshape(matrix.rows, matrix.columns)
        if isinstance(matrix.element, FloatType):
            return format_of(matrix.element).from_bits(bits)
        assert isinstance(matrix.element, IntegerType)
        signed = (
            types.is_signed(id)
            if one.opname.endswith("NV")
            else sum(flags) & _flag(f"Matrix{role}SignedComponents")
        )
        return Bits(bits, matrix.element.width).s if signed else bits

    row, column = np.divmod(share(total.rows * total.columns, len(lanes))[lane], total.columns)
    with np.errstate(all="ignore"):
        sums = (numbers(0, left, "A")[row] * numbers(1, right, "B").T[column]).sum(axis=1)
        bits = format_of(total.element).to_bits(sums) if isinstance(total.element, FloatType) else sums
    add = CORE["OpFAdd" if isinstance(total.element, FloatType) else "OpIAdd"]
    return add(site, tuple(constant(int(one), site.width) for one in bits), lanes[lane][2])


def _flag(name: str) -> int:
    return grammar.enumerant("CooperativeMatrixOperands", f"{name}KHR").value
