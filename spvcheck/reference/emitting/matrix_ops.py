"""The reference's lowering of ops on cooperative matrices. A matrix is one register."""

from spvcheck.ir.builtin import I32, MmaMatrixType
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.program import Operation, Value
from spvcheck.reference import requirements
from spvcheck.reference.assembler import Register
from spvcheck.reference.elements import Refusal
from spvcheck.reference.emitting.emission import Emission, Lanes, Row, attribute
from spvcheck.reference.emitting.memory_ops import Memory, address
from spvcheck.reference.emitting.scalars import Scalar
from spvcheck.reference.type_section import enum
from spvcheck.semantics.matrix_buffers import is_matrix
from spvcheck.semantics.ops import entry_of, matrices

_INSTRUCTIONS = {
    "addf": "OpFAdd", "subf": "OpFSub", "mulf": "OpFMul", "divf": "OpFDiv", "negatef": "OpFNegate",
    "extf": "OpFConvert", "addi": "OpIAdd", "subi": "OpISub", "muli": "OpIMul", "divs": "OpSDiv",
    "divu": "OpUDiv", "negates": "OpSNegate",
}  # fmt: skip


def require_matrices(e: Emission) -> bool:
    """Declares what the kernel's matrices need, and says whether it has any."""
    elements = [type_.element for type_ in e.case.types if isinstance(type_, MmaMatrixType)]
    if not elements:
        return False
    needs = [requirements.capability_need("matrices", "CooperativeMatrixKHR")]
    needs += (need for element in elements for need in requirements.needs(element))
    for need in (*needs, requirements.capability_need("matrices", "VulkanMemoryModel")):
        if not need.met_by(e.case.target):
            raise Refusal(f"{need.cause} need {need}")
    if any(is_matrix(value) for op in e.case.operations if op.regions for value in op.results):
        raise Refusal("the reference does not carry matrices through loops or branches")
    e.assembler.require(*needs)
    return True


def _ids(*values: Lanes) -> list[int]:
    return [one.read().id if isinstance(one := value.item(), Scalar) else one.id for value in values]


def _place(e: Emission, op: Operation, memory: Memory, indices: tuple[Lanes, ...]) -> list[int]:
    """The pointer, the layout and the stride."""
    if e.sized(memory.slot) != e.sized(memory.source) or memory.packed:
        raise Refusal("a matrix cannot be loaded from, or stored to, emulated elements")
    tile = attribute(op)
    layout = enum("CooperativeMatrixLayout", "ColumnMajorKHR" if tile.transposed else "RowMajorKHR")
    return [
        address(e, memory, indices).id,
        *(e.assembler.constant(I32, one).id for one in (layout, tile.stride)),
    ]


def _load(e: Emission, op: Operation, memory: Memory, *indices: Lanes) -> Register:
    return e.assembler.compute("OpCooperativeMatrixLoadKHR", op.result.type, *_place(e, op, memory, indices))


def _store(e: Emission, op: Operation, matrix: Lanes, memory: Memory, *indices: Lanes) -> tuple[()]:
    pointer, *tile = _place(e, op, memory, indices)
    e.assembler.act("OpCooperativeMatrixStoreKHR", pointer, *_ids(matrix), *tile)
    return ()


def _compute(e: Emission, op: Operation, *operands: Lanes) -> Register:
    """The sum's low bits do not depend on its signedness. Devices list it with that of the factors."""
    a, b = (scalar_of(value.type) == matrices.SI8 for value in op.operands[:2])
    signed = {"A": a, "B": b, "C": a or b, "Result": a or b}
    flags = sum(
        enum("CooperativeMatrixOperands", f"Matrix{role}SignedComponentsKHR")
        for role in signed
        if signed[role]
    )
    return e.assembler.compute("OpCooperativeMatrixMulAddKHR", op.result.type, *_ids(*operands), flags)


def _elementwise(e: Emission, op: Operation, *operands: Lanes) -> Register:
    if attribute(op) not in _INSTRUCTIONS:
        raise Refusal(f"SPIR-V has no {attribute(op)} of cooperative matrices")
    return e.assembler.compute(_INSTRUCTIONS[attribute(op)], op.result.type, *_ids(*operands))


def _component(e: Emission, index: Value) -> int:
    """SPIR-V takes it as a literal."""
    for op in e.case.operations:
        if index in op.results and entry_of(op).kind == "constant":
            return int(attribute(op)[0])
    raise Refusal("the index of a thread-local element is not a constant")


def _extract(e: Emission, op: Operation, matrix: Lanes, index: Lanes) -> Scalar:
    element = e.sized(op.result.type)
    return Scalar.of(element, matrix.item().part(_component(e, op.operands[1]), element))


def _insert(e: Emission, op: Operation, element: Lanes, matrix: Lanes, index: Lanes) -> Register:
    words = (*_ids(element, matrix), _component(e, op.operands[2]))
    return e.assembler.compute("OpCompositeInsert", op.result.type, *words)


ROWS: dict[str, Row] = {
    matrices.LOAD.name: _load,
    matrices.STORE.name: _store,
    matrices.COMPUTE.name: _compute,
    matrices.CONSTANT.name: lambda e, op, x: e.assembler.compute(
        "OpCompositeConstruct", op.result.type, *_ids(x)
    ),
    matrices.ELEMENTWISE.name: _elementwise,
    matrices.EXTRACT.name: _extract,
    matrices.INSERT.name: _insert,
}
