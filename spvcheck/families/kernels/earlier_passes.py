"""Whether a wrong result is the fault of a pass ahead of the conversion."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile

from spvcheck.compilers.recipe import PRINT_GENERIC, Optimize, Recipe
from spvcheck.ir.kernel import ByValue, KernelCase
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.reader import read_generic
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Result
from spvcheck.semantics import kernel_text
from spvcheck.semantics.function_blocks import opened
from spvcheck.semantics.ops import ENTRIES, verifies


def at_fault(
    case: KernelCase, examine: Callable[[Sequence[KernelCase]], list[Result]], toolchain: Toolchain
) -> str:
    """The first pass whose output, taken as the source, is compiled right: it has changed the meaning."""
    flags = tuple(takewhile(lambda flag: "-to-spirv" not in flag, case.before))
    if not flags or not (release := toolchain.release):
        return ""
    module = case.module.holding(map(opened, case.module.entry.ops))
    source = release.spell(kernel_text.text(module, release.major))
    recipes = [Recipe(source, (Optimize(flags[: at + 1]), PRINT_GENERIC)) for at in range(len(flags))]
    outputs = {
        at: read_generic(release.unspell(str(trace.outputs[-1])))
        for at, trace in enumerate(toolchain.mlir.run(recipes))
        if not trace.halt
    }
    cases = {
        at: _restated(case, one, case.before[at + 1 :]) for at, one in outputs.items() if _is_kernel(one)
    }
    for at, result in zip(cases, examine([*cases.values()]) if cases else (), strict=True):
        if result.executed and not any(one.kind == "wrong-result" for one in result.failures):
            return flags[at].lstrip("-").partition("=")[0]
    return ""


def _is_kernel(module: Operation) -> bool:
    functions = module.entry.ops
    if not functions or not all(one.is_function and len(one.blocks) == 1 for one in functions):
        return False
    ops = (op for holder in walk(*functions) for block in holder.blocks for op in block.body)
    return all(op.name in ENTRIES for op in ops) and verifies(module)


def _restated(case: KernelCase, module: Operation, before: tuple[str, ...]) -> KernelCase:
    """With the same inputs, although its arguments have other ids."""
    ids = {
        old.id: new.id for old, new in zip(case.arguments, module.entry.ops[-1].entry.arguments, strict=False)
    }

    def moved(numbers: ByValue) -> ByValue:
        return tuple((ids[id], values) for id, values in numbers if id in ids)

    return replace(case, module=module, before=before, pinned=moved(case.pinned), ranges=moved(case.ranges))
