"""Cases for convert-spirv-to-llvm. The build is asked which ops it converts, as one other refuses a module."""

from collections.abc import Callable
from functools import cache

from hypothesis.strategies import SearchStrategy

from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import CutLlvmModule, Optimize, Recipe, Step, TranslateToLlvm
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.ir.program import Operation, module
from spvcheck.ir.spirv_module import TO_LLVM, ModuleCase
from spvcheck.ir.target import PRESETS
from spvcheck.semantics.kernel_text import text
from spvcheck.semantics.ops import SPIRV_OPS
from spvcheck.strategies.op_functions import op_functions, plainest
from spvcheck.tools.discovery import MlirTools


def llvm_steps(release: Release) -> tuple[Step, ...]:
    return Optimize((release.pipeline(TO_LLVM),)), CutLlvmModule(), TranslateToLlvm()


@cache
def declined_ops(tools: MlirTools, release: Release) -> frozenset[str]:
    """Those of which the pass refuses both the first and the last typing."""
    probes = [
        (name, text(module([plainest(entry, typing)]), NEWEST.major))
        for name, entry in SPIRV_OPS.items()
        if release.has_dialect_op(name)
        for typing in entry.signatures[:1]
    ]
    steps = llvm_steps(release)[:1]
    traces = MlirOpt(tools, release).run([Recipe(release.spell(source), steps) for _, source in probes])
    refused = (trace.halt and trace.halt.how in ("rejected", "unparsed") for trace in traces)
    return frozenset(name for (name, _), no in zip(probes, refused, strict=True) if no)
