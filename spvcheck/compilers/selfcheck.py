"""A quick trial of a build that is not in the table of releases."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from spvcheck.compilers import vocabulary
from spvcheck.compilers.batching import Limits
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import Optimize, Recipe, Trace
from spvcheck.compilers.releases import RELEASES, Release, release_for
from spvcheck.errors import ToolError
from spvcheck.ir.target import PRESETS
from spvcheck.tools import diagnostics, process
from spvcheck.tools.discovery import VERSION_SECONDS, MlirTools

_LIMITS = Limits(batch=VERSION_SECONDS, lone=VERSION_SECONDS)
_BASICS = f"""module attributes {{spirv.target_env = {PRESETS["vulkan-full"]}}} {{
  func.func @f(%a: memref<4xf32, strided<[2], offset: 1>, #spirv.storage_class<StorageBuffer>>) {{
    return
  }}
}}
"""
_KEYWORDS = "%r = memref.alloca() alignment = 4 : memref<2xf32>"
# For each flag of a release that is about syntax, a line that needs it.
SAMPLES = {
    "bare_pointer_variables": "spirv.module Logical GLSL450 { spirv.GlobalVariable @g : "
    "!spirv.ptr<!spirv.ptr<i32, PhysicalStorageBuffer>, Private> }",
    "zero_strides": "%r = memref.alloca() : memref<2xf32, strided<[0]>>",
    "bf16_members": "%r = builtin.unrealized_conversion_cast to !spirv.array<2 x bf16>",
    "struct_decorations": "%r = builtin.unrealized_conversion_cast to !spirv.struct<(f32), Block>",
}
# The ops of the SPIR-V dialect whose operands have changed since the newest known release.
_DIALECT_SAMPLES = {
    "spirv.GroupNonUniformQuadSwap": '%r = "spirv.GroupNonUniformQuadSwap"(%f, %x) '
    "{execution_scope = #spirv.scope<Subgroup>} : (f32, i32) -> f32",
}


@dataclass(frozen=True)
class SelfCheck:
    release: Release
    """The nearest known release, narrowed to what this build has."""
    identity: str
    problems: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        return (self.identity, *(self.problems or ["The self-check found no problems."]))


def is_known(tools: MlirTools) -> bool:
    """Whether this is a release in the table. A build from between releases says "git"."""
    return tools.major in RELEASES and "git" not in tools.version


def self_check(tools: MlirTools) -> SelfCheck:
    """Raises ToolError for a program that cannot be tested at all."""
    release = release_for(tools.major)
    if (tools.major or 0) > release.major:
        (trace,) = MlirOpt(tools, release, _LIMITS).run([Recipe(sample(_KEYWORDS), (Optimize(),))])
        release = replace(release, keyword_attributes=trace.halt is None)
    subject = MlirOpt(tools, release, _LIMITS)
    with ThreadPoolExecutor() as pool:
        passes = pool.submit(_absent_passes, tools, release)
        ops, flags = pool.submit(_absent_ops, tools, release), pool.submit(_refused_syntax, subject)
    lacking = {
        "syntax": [flag.replace("_", " ") for flag in flags.result()],
        "passes": passes.result(),
        "ops": ops.result(),
    }
    problems = [
        f"Not tested, as this build lacks them ({what}): {', '.join(names)}."
        for what, names in lacking.items()
        if names
    ]
    switched_off: dict[str, Any] = {flag: False for flag in flags.result() if flag in SAMPLES}
    narrowed = replace(
        release, missing=frozenset(passes.result() + ops.result() + flags.result()), **switched_off
    )
    identity = f"MLIR {release.major} is a known release."
    if not is_known(tools):
        identity = (
            f"Version {tools.version} is not a known release, so it is treated as MLIR {release.major}."
        )
    return SelfCheck(narrowed, identity, tuple(problems))


def _absent_passes(tools: MlirTools, release: Release) -> list[str]:
    """The passes that `release` should have, and `--help` does not list."""
    listing = process.run([tools.opt, "--help"], seconds=VERSION_SECONDS).stdout.decode(errors="replace")
    listed = set(re.findall(r"^ +--([\w-]+)", listing, re.MULTILINE))
    expected = [name for name in vocabulary.PASSES if release.has_pass(name)]
    # A wrapper need not pass --help on.
    return [name for name in expected if release.spell(name) not in listed] if "cse" in listed else []


def _absent_ops(tools: MlirTools, release: Release) -> list[str]:
    """The ops that `release` should have, and the parser calls unknown."""
    from spvcheck.semantics.ops import OPS, unknown_to  # Slow to load, and known releases need no check.

    names = OPS.keys() - unknown_to(release.major) if release.kernels else ()
    expected = {OPS[name].respelled(name, release.major): name for name in sorted(names)}
    chunks = "// -----\n".join(f"{name} ]\n" for name in expected)
    said = process.run([tools.opt, "--split-input-file"], chunks.encode(), seconds=VERSION_SECONDS).stderr
    unknown = diagnostics.unknown_ops(said)
    return [name for spelt, name in expected.items() if spelt in unknown]


def sample(line: str) -> str:
    arguments = "%v: vector<4xi32>, %i: index, %x: i32, %f: f32, %m: memref<4xi32>"
    return f"module {{\nfunc.func @f({arguments}) {{\n{line}\nreturn\n}}\n}}\n"


def _refused_syntax(subject: MlirOpt) -> list[str]:
    from spvcheck.semantics.ops import FORMS

    release = subject.release
    lines = {flag: line for flag, line in SAMPLES.items() if getattr(release, flag)}
    lines |= {
        name: form.sample for name, form in FORMS.items() if form.sample and form.since <= release.major
    }
    lines |= {name: line for name, line in _DIALECT_SAMPLES.items() if release.has_dialect_op(name)}
    flags = list(lines) if release.kernels else []
    sources = [_BASICS, *(sample(lines[flag]) for flag in flags)]
    basics, *traces = subject.run([Recipe(release.spell(source), (Optimize(),)) for source in sources])
    if basics.halt and basics.halt.how in ("unparsed", "invalid-ir"):
        raise ToolError(
            f"{subject.tools.opt} does not read and print a simple function of MLIR {release.major}, "
            f"so it cannot be tested: {_problem(basics)}"
        )
    return [
        flag for flag, trace in zip(flags, traces, strict=True) if trace.halt and trace.halt.how == "unparsed"
    ]


def _problem(trace: Trace) -> str | None:
    halt = trace.halt
    return f"{halt.tool}: {halt.how}: {diagnostics.headline(halt.diagnostic)}" if halt else None
