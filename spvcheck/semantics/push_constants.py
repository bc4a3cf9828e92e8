"""Which uses of push constants Vulkan allows."""

from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Value, defined_by, used_in
from spvcheck.semantics import dataflow
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.memory import PUSH_CONSTANT


def misuse(case: KernelCase) -> str | None:
    """Why the host cannot pass the kernel's push constants as such, if it cannot."""
    pushed = [
        one for one in case.arguments if isinstance(one.type, MemRefType) and one.type.space == PUSH_CONSTANT
    ]
    if not pushed:
        return None
    if len(pushed) > 1:
        return "an entry point has one block of push constants at most"
    if "?" in str(pushed[0].type):
        return "push constants have a static size"
    if pushed[0] in dataflow.written_arguments(case):
        return "push constants cannot be written"
    varying = _varying(case) if case.launch.invocations > 1 else set()
    for _, memref, indices in dataflow.accesses(case.operations):
        if memref.space == PUSH_CONSTANT and varying.intersection(indices):
            return "an index into push constants must be the same in all invocations"
    return None


def _varying(case: KernelCase) -> set[Value]:
    """The values that may depend on an invocation's id."""
    found: set[Value] = set()
    for _ in range(2):  # An op comes after those of its regions, to which it gives arguments.
        for op in case.operations:
            if entry_of(op).kind == "launch" or not found.isdisjoint(
                used_in(op) if op.results else op.operands
            ):
                found.update(defined_by(op) if not found.isdisjoint(op.operands) else op.results)
    return found
