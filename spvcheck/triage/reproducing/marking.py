"""Which ops of a compiled kernel its fault lies in."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from spvcheck.ir.builtin import F32, I32, ScalarType
from spvcheck.ir.kernel import KernelCase, is_memref, scalar_of
from spvcheck.ir.program import Operation, used_in, values_of, walk
from spvcheck.ir.rewriting import is_return
from spvcheck.semantics import kernel_text
from spvcheck.semantics.function_blocks import opened
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops import entry_of


def work(*roots: Operation) -> list[Operation]:
    ops = (op for op in walk(*roots) if not op.name.endswith(".module_end"))
    return [op for op in ops if not (op.is_module or op.is_function or is_return(op))]


def own_ops(case: KernelCase, suspects: Sequence[str], module: Operation, culprit: str) -> list[Operation]:
    """Those of the module, as the subject read it, that do not merely pass arguments and results.

    If the kernel has none, passing them is at fault. `culprit` is the op that is known to be, if any.
    """
    program, own = expand(case), set(work(*map(opened, case.module.entry.ops)))
    own -= _carriers(case, suspects) | _stores_of(case, culprit)
    own |= set() if culprit in suspects else _suspected_hosts(case, suspects)
    written = work(*map(opened, (*program.callees, kernel_text.plain_function(program))))
    read = work(module)
    names = [entry_of(op).stands_for or op.name for op in written]
    blocks = SequenceMatcher(None, names, [op.name for op in read], autojunk=False).get_matching_blocks()
    hosts = {
        block.b + step
        for block in blocks
        for step in range(block.size)
        if _is_plain(op := written[block.a + step]) and op not in own
    }
    return [op for at, op in enumerate(read) if at not in hosts] or read


def _is_plain(op: Operation) -> bool:
    return not op.regions and not op.successors and not op.name.endswith((".yield", ".condition"))


def _carriers(case: KernelCase, suspects: Sequence[str]) -> set[Operation]:
    """If the suspects leave memory alone: the accesses that give them values, or keep what they give."""
    touching = [op for op in walk(*case.ops) if any(map(is_memref, values_of(op)))]
    if not suspects or any(op.name in suspects or op not in case.ops for op in touching):
        return set()
    if not {value for op in touching for value in values_of(op) if is_memref(value)} <= {*case.arguments}:
        return set()
    used = used_in(*(op for op in case.ops if op not in touching))
    idle = (op for op in case.ops if op.results and not op.operands and used.keys().isdisjoint(op.results))
    return {op for op in (*touching, *idle) if op.name not in suspects}


def _stores_of(case: KernelCase, culprit: str) -> set[Operation]:
    """The ops that only keep what the culprit gives."""
    given = {value for op in case.ops if op.name == culprit for value in op.results if not is_memref(value)}
    return {
        op for op in case.ops if not op.results and not op.regions and given.intersection(op.operands[:1])
    }


def _suspected_hosts(case: KernelCase, suspects: Sequence[str]) -> set[Operation]:
    """Where a load or a store is suspected, those that pass values of the same unusual type are too."""

    def elements(*ops: Operation) -> set[ScalarType]:
        return {scalar_of(value.type) for op in ops for value in op.operands if is_memref(value)} - {I32, F32}

    hosts = [op for op in expand(case).ops if op not in case.ops and elements(op)]
    if not any(op.name in suspects for op in expand(case).ops if op not in case.ops):
        return set()
    return {op for op in hosts if elements(op) & elements(*case.operations)}
