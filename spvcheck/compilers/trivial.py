"""Trivial cases, which tell a broken compiler from a faulty one.

They hold no operation and no type, so that no fault in lowering one gets a compiler refused. The answer
is never cached: a wrapper may come to run another build.
"""

import re
from collections.abc import Collection, Iterator

from spvcheck.compilers.iree_opt import text_compiler
from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Serialize, Trace
from spvcheck.compilers.releases import Release
from spvcheck.errors import ToolError
from spvcheck.ir.binary import MAGIC
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.tools.discovery import MlirTools

_SHOWN_LINES, _SHOWN_COLUMNS = 8, 300
_CONVERTED = re.compile(r"\bspirv\.func\b")

_TARGET = f"spirv.target_env = {DEFAULT_TARGET}"
_ABI = "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>"
_FUNCTION = f"""module attributes {{{_TARGET}}} {{
  func.func @trivial() {{
    return
  }}
}}
"""
_KERNEL = f"""module attributes {{gpu.container_module, {_TARGET}}} {{
  gpu.module @trivial {{
    gpu.func @trivial() kernel attributes {{{_ABI}}} {{
      gpu.return
    }}
  }}
}}
"""
_MODULE = f"""module attributes {{{_TARGET}}} {{
  spirv.module Logical GLSL450 {{
    spirv.func @trivial() "None" {{
      spirv.Return
    }}
  }}
}}
"""


def require_lowering(tools: MlirTools, release: Release, families: Collection[str]) -> None:
    """Raises ToolError, with the tool's own message, unless each of these families' trivial case lowers."""
    cases = dict(_trivial_cases(release, families, serializing=tools.translate is not None))
    traces = text_compiler(tools, release).run(list(cases.values()))
    for (what, recipe), trace in zip(cases.items(), traces, strict=True):
        if problem := _problem(trace, release):
            step = recipe.steps[trace.halt.step if trace.halt else -1]
            raise ToolError(
                f"{tools.translate} cannot serialize what {tools.opt} makes of {what}: {problem}"
                if isinstance(step, Serialize)
                else f"{tools.opt} cannot lower {what}: {problem}"
            )


def _trivial_cases(
    release: Release, families: Collection[str], *, serializing: bool
) -> Iterator[tuple[str, Recipe]]:
    """A user's file may hold a case of any family. The kernel takes all the steps that the module does."""

    def recipe(source: str, *passes: str) -> Recipe:
        return Recipe(release.spell(source), (Optimize((release.pipeline(*passes),)),))

    def to_binary(source: str, *passes: str) -> Recipe:
        lowered = recipe(source, *passes)
        return Recipe(lowered.source, (*lowered.steps, CutModule(), *([Serialize()] if serializing else [])))

    files = "files" in families
    if files or "types" in families:
        yield "an empty function", recipe(_FUNCTION, "convert-func-to-spirv")
    if release.kernels and (files or "kernels" in families):
        finishing = "spirv.module(spirv-lower-abi-attrs,spirv-update-vce)"
        yield "an empty kernel", to_binary(_KERNEL, "convert-gpu-to-spirv", finishing)
    elif release.modules and "modules" in families:
        yield "an empty SPIR-V module", to_binary(_MODULE, "spirv.module(spirv-update-vce)")


def _problem(trace: Trace, release: Release) -> str | None:
    if trace.halt and trace.halt.how == "unsupported":
        return None
    if trace.halt:
        lines = trace.halt.diagnostic.strip().splitlines()[:_SHOWN_LINES]
        return "\n".join(line[:_SHOWN_COLUMNS] for line in lines)
    output = trace.outputs[-1]
    if isinstance(output, bytes):
        is_binary = output.startswith(MAGIC.to_bytes(4, "little"))
        return None if is_binary else f"its output is no SPIR-V binary: {output[:60]!r}"
    return None if _CONVERTED.search(release.unspell(output)) else "the function was left unconverted"
