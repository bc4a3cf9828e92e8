"""Which ops of a compiled kernel its fault lies in."""

from difflib import SequenceMatcher

from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.rewriting import is_return
from spvcheck.semantics import kernel_text
from spvcheck.semantics.function_blocks import opened
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops import entry_of


def work(*roots: Operation) -> list[Operation]:
    return [op for op in walk(*roots) if not (op.is_module or op.is_function or is_return(op))]


def own_ops(case: KernelCase, blame: tuple[str, ...], module: Operation) -> list[Operation]:
    """Those of the module, as the subject read it, that do not merely pass arguments and results.

    If the kernel has none, passing them is at fault.
    """
    program, own = expand(case), set(work(*map(opened, case.module.entry.ops)))
    own -= _carriers(case, blame)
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


def _carriers(case: KernelCase, blame: tuple[str, ...]) -> set[Operation]:
    """Where one op is blamed: the accesses to arguments that give it values, or keep what it gives."""
    blamed = [op for op in case.ops if op.name in blame]
    if not blamed or any(set(case.arguments) & {*op.operands} & _memrefs(case) for op in blamed):
        return set()
    accesses = {op for op in case.ops if op.dialect == "memref" and _memrefs(case) & {*op.operands} and op.name not in blame}
    others = {value for op in case.ops if op not in accesses for value in op.operands}
    return accesses | {op for op in case.ops if not op.operands and op.results and op not in blamed and others.isdisjoint(op.results)}


def _memrefs(case: KernelCase) -> set[object]:
    return {value for value in case.arguments if str(value.type).startswith("memref<")}
