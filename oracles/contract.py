"""What a kernel's source promises about its interface, synchronisation and rounding, its binary must declare.

Running cannot show this. A scope that is too narrow matters only if invocations happen to collide, the
runner binds buffers only where the source says, and a device may round as wanted without being told.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction, MalformedError, name
from spvcheck.ir.builtin import FloatType, MemRefType, lane_of
from spvcheck.ir.declarations import TypeReader
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import access_alignment, arguments
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context, Oracle
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.dataflow import accesses
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.casts import ROUNDING
from spvcheck.semantics.ops.collectives import ALL_REDUCE
from spvcheck.semantics.ops.memory import BUFFER, PUSH_CONSTANT

_SCOPES = ("Invocation", "Subgroup", "Workgroup", "QueueFamily", "Device", "CrossDevice")
_SHARED_AMONG = {
    "Workgroup": "Workgroup",
    "StorageBuffer": "QueueFamily",
    "PhysicalStorageBuffer": "QueueFamily",
    "Uniform": "QueueFamily",
    "Image": "QueueFamily",
    "CrossWorkgroup": "Device",
}
_MODES = {"to_nearest_even": "RTE", "toward_zero": "RTZ", "upward": "RTP", "downward": "RTN"}


class Contract(Oracle[KernelCase]):
    finds = ("requirements",)

    def check(self, context: Context[KernelCase]) -> list[Failure]:
        try:
            binary = Binary.decode(context.trace.binary or b"") if validated(context) else None
        except MalformedError:  # The validator says so.
            return []
        found = (
            (
                *_scopes(binary),
                *_group_scopes(context.case, binary),
                *_atomicity(context.case, binary),
                *access_alignment.overstated(context.case, binary),
                *_bindings(context.case, binary),
                *arguments.misdeclared(context.case, binary),
                *_rounding(context.case, binary),
            )
            if binary
            else ()
        )
        return list({(failure.property, failure.key): failure for failure in found}.values())


@cache
def _memory_scope(opname: str) -> int | None:
    """Its place among the operands. In the grammar it is the scope that memory semantics follow."""
    kinds = [operand.kind for operand in grammar.instruction(opname).operands]
    return kinds.index("IdMemorySemantics") - 1 if "IdMemorySemantics" in kinds else None


def _scopes(binary: Binary) -> Iterator[Failure]:
    """A memory scope must include every invocation that shares the memory, or that waits at the barrier."""
    scoped = [(one, place) for one in binary.instructions if (place := _memory_scope(one.opname))]
    made = binary.definitions() if scoped else {}
    for instruction, place in scoped:
        subject, constant = (
            made.get(word) for word in (*instruction.operands, *[0] * 4)[place - 1 : place + 1]
        )
        type_ = made.get(subject.result_type or 0) if subject else None
        if type_ and type_.opname == "OpTypePointer":
            property, key = "atomic-scope", name("StorageClass", type_.operands[1])
            needed, what = _SHARED_AMONG.get(key), f"on {key} memory"
        else:
            property, key = "barrier-scope", _scope(subject)
            needed, what = key, f"across a {key}"
        if needed in _SCOPES and (scope := _scope(constant)) in _SCOPES[: _SCOPES.index(needed)]:
            said = f"{instruction.opname} {what} has only the scope {scope}"
            yield Failure("requirements", property, key, said, f"{needed} or wider", said)


def _group_scopes(case: KernelCase, binary: Binary) -> Iterator[Failure]:
    """Invocations meet at a group instruction as the source says. A lone subgroup shows no difference."""
    names = {op.name for op in case.operations if entry_of(op).kind == "subgroup"}
    allowed = ("Subgroup", "Workgroup") if ALL_REDUCE in names else ("Subgroup",)
    made = binary.definitions() if names else {}
    for one in binary.instructions if names else ():
        is_of_a_group = one.opname.startswith("OpGroup") and one.result and len(one.operands) > 2
        if is_of_a_group and (scope := _scope(made.get(one.operands[2]))) not in (*allowed, ""):
            said = f"{one.opname} has the scope {scope}"
            yield Failure("requirements", "group-scope", "", said, " or ".join(allowed), said)


def _atomicity(case: KernelCase, binary: Binary) -> Iterator[Failure]:
    """An atomic on a buffer that every run reaches must stay one. The source promises no ordering with it."""
    for op, memref, _ in accesses(case.ops):
        is_atomic = entry_of(op).access == "update" and memref.space == BUFFER
        if is_atomic and not any(one.opname.startswith("OpAtomic") for one in binary.instructions):
            said = f"{op.name} on a buffer becomes no atomic instruction"
            yield Failure("requirements", "atomic-update", "", said, "an atomic instruction", said)


def _scope(constant: Instruction | None) -> str:
    return name("Scope", constant.operands[2]) if constant and constant.opname == "OpConstant" else ""


def _bindings(case: KernelCase, binary: Binary) -> Iterator[Failure]:
    """Argument i has exactly one variable, at set 0 and binding i. OpenCL's arguments need none."""
    decorations = (one.operands for one in binary.find("OpDecorate") if len(one.operands) == 3)
    given = {(target, name("Decoration", kind)): number for target, kind, number in decorations}
    declared = Counter(
        (given.get((target, "DescriptorSet")), number)
        for (target, kind), number in given.items()
        if kind == "Binding"
    )
    memrefs = (buffer.memref.type for buffer in expand(case).buffers)
    promised: Counter[tuple[int | None, int]] = Counter(
        (0, number)
        for number, memref in enumerate(memrefs)
        if isinstance(memref, MemRefType) and memref.space != PUSH_CONSTANT
    )
    missing = () if case.target.is_kernel else promised - declared
    wrong = [f"argument {binding} has no variable at set 0 and binding {binding}" for _, binding in missing]
    for slot in declared - promised:
        shared = f"{declared[slot]} arguments have the binding {slot[1]}"
        unpromised = f"a variable is at set {slot[0]} and binding {slot[1]}, which is no argument's"
        wrong.append(shared if declared[slot] > 1 else unpromised)
    for said in wrong:
        yield Failure("requirements", "own-binding", "", said, "a binding for each", said)


def _rounding(case: KernelCase, binary: Binary) -> Iterator[Failure]:
    """Each conversion that narrows a float has the mode of one in the source."""
    ops = case.reached(expand(case).ops)
    asked = {ROUNDING.of(op) for op in ops if entry_of(op).attribute is ROUNDING}
    if not any(asked):
        return
    allowed = {_MODES.get(mode, mode) for mode in asked} | ({"RTE"} if "" in asked else set())
    decorations = (one.operands for one in binary.find("OpDecorate") if len(one.operands) == 3)
    modes = {id: mode for id, kind, mode in decorations if name("Decoration", kind) == "FPRoundingMode"}
    types = TypeReader(binary)
    for one in (one for one in binary.find("OpFConvert") if len(one.operands) == 3):
        result, operand = (lane_of(types.type_of(id)) for id in one.operands[1:3])
        narrows = (
            isinstance(result, FloatType) and isinstance(operand, FloatType) and result.width < operand.width
        )
        mode = name("FPRoundingMode", modes[one.operands[1]]) if one.result in modes else ""
        if narrows and mode not in allowed:
            said = f"OpFConvert has {f'the rounding mode {mode}' if mode else 'no rounding mode'}"
            wanted = " or ".join(sorted(filter(None, asked)))
            yield Failure(
                "requirements", "rounding-mode", "", f"{said}, but the source has {wanted}", wanted, said
            )
