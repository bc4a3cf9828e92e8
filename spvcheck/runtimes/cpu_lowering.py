"""Lowering functions for the CPU, and running their `@main` with mlir-runner."""

import re
from functools import cache

from spvcheck.compilers.batching import ENVIRONMENT
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.tools import diagnostics, process
from spvcheck.tools.discovery import MlirTools

SECONDS = 30
RUNNER_ARGUMENTS = ("-e", "main", "--entry-point-result=void")

_NO_RUNNER = "there is no mlir-runner beside mlir-opt"
_PREPARATION = ("convert-vector-to-scf", "convert-scf-to-cf", "arith-expand")
_LAST = ("convert-ub-to-llvm", "reconcile-unrealized-casts")
# The first reads the index width from the module. The second serves builds that lack that pass or option.
_PIPELINES = (
    ("convert-vector-to-llvm", "convert-math-to-llvm", "convert-to-llvm=dynamic=true"),
    (
        "convert-math-to-llvm", "convert-math-to-libm", "convert-complex-to-llvm", "convert-vector-to-llvm",
        *(f"{name}-to-llvm=index-bitwidth={{}}" for name in (
            "convert-memref", "finalize-memref", "convert-index", "convert-arith", "convert-func",
            "convert-cf",
        )),
    ),
)  # fmt: skip


def run(functions: str, tools: MlirTools, *, index_width: int, tensors: bool = False) -> str:
    """What `@main` prints."""
    if tools.runner is None:
        raise CannotRunError(_NO_RUNNER)
    layout = f"dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, {index_width} : i32>>"
    source = f"module attributes {{{layout}}} {{\nfunc.func private @width(index)\n{functions}\n}}\n".encode()
    first = ("one-shot-bufferize",) if tensors else ()
    for pipeline in _PIPELINES:
        passes = [
            one for one in (*first, *_PREPARATION, *pipeline, *_LAST) if one.split("=")[0] in _passes(tools)
        ]
        done = process.run(
            [tools.opt, *(f"--{one.format(index_width)}" for one in passes)],
            source,
            seconds=SECONDS,
            forks=True,
        )
        if done.status == 0 and f"@width(i{index_width})".encode() not in done.stdout:
            continue  # This build ignores the width that it was given.
        if done.status == 0:
            # mlir-runner does not know the dialect of the layout attribute.
            lowered = re.sub(rb"(?m)^module attributes .* \{$", b"module {", done.stdout)
            done = run_main(lowered, tools)
        if done.status == 0:
            return done.stdout.decode(errors="replace")
    raise CannotRunError(diagnostics.headline(done.stderr) or f"it cannot run with a {index_width}-bit index")


def run_main(lowered: bytes, tools: MlirTools) -> process.Finished:
    """Of a module of the LLVM dialect."""
    if tools.runner is None:
        raise CannotRunError(_NO_RUNNER)
    return process.run(
        [tools.runner, *RUNNER_ARGUMENTS], lowered, seconds=SECONDS, env=ENVIRONMENT, forks=True
    )


@cache
def _passes(tools: MlirTools) -> frozenset[str]:
    listing = process.run([tools.opt, "--help"], seconds=SECONDS).stdout.decode(errors="replace")
    return frozenset(re.findall(r"--([\w-]+)", listing))
