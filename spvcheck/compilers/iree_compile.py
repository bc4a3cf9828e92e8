"""Running iree-compile on programs on tensors. Those with the same arguments share a run."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from spvcheck.compilers import pass_log
from spvcheck.compilers.batching import USAGE_ERROR
from spvcheck.compilers.recipe import CompileTensors, Halt, Recipe, Trace
from spvcheck.ir.builtin import F64
from spvcheck.ir.tensor_case import BASELINE, MAIN, TensorCase
from spvcheck.tools import crashes, diagnostics, process
from spvcheck.tools.iree import IreeTools

TOOL = "iree-compile"
SECONDS = 60
DUMP = "--iree-hal-dump-executable-binaries-to"

FOR_THE_CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
)
DIRECT_COMMANDS = ("--iree-hal-memoization=false", "--iree-hal-indirect-command-buffers=false")
"""The host program then records its commands at each call. That saves a third of the time to compile it, and
changes no binary."""
_ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=2000:glibc.malloc.top_pad=67108864"}
_HEAD = f"module {{\n  func.func @{MAIN}("
_ERROR = re.compile(r"^<stdin>:(\d+)(:\d+: error: .*)", re.MULTILINE)


def step(case: TensorCase, *, on_cpu: bool = False) -> CompileTensors:
    target = () if case.target == BASELINE else (f"--iree-vulkan-target={case.target}",)
    device = FOR_THE_CPU if on_cpu else ("--iree-hal-target-device=vulkan", *target)
    # By default IREE computes with singles in the place of doubles.
    doubles = ["--iree-input-demote-f64-to-f32=false"] * (F64 in case.scalars)
    return CompileTensors((*device, *doubles, *case.flags))


def run(tools: IreeTools, recipes: Sequence[Recipe]) -> list[Trace]:
    """Half of a lone program's time goes to setting up passes, which a module of several does once."""
    groups: dict[object, list[Recipe]] = {}
    for recipe in dict.fromkeys(recipes):
        is_plain = recipe.source.startswith(_HEAD) and recipe.source.count("@") == 1
        groups.setdefault(recipe.steps if is_plain else recipe, []).append(recipe)
    traces = {recipe: trace for group in groups.values() for recipe, trace in _together(tools, group).items()}
    return [traces[recipe] for recipe in recipes]


def _arguments(recipe: Recipe) -> list[str]:
    return [word for one in recipe.steps if isinstance(one, CompileTensors) for word in one.arguments]


def call(tools: IreeTools, source: str, *arguments: str) -> process.Finished:
    command = [tools.compile, "-", "--mlir-disable-threading", *arguments]
    return process.run(command, source.encode(errors="replace"), seconds=SECONDS, env=_ALLOCATOR)


def watch(tools: IreeTools, recipe: Recipe, *, dies: bool) -> list[pass_log.PassRun]:
    """What each pass does, up to the end of code generation unless the tool dies later."""
    flag = pass_log.BEFORE_EACH if dies else "--compile-to=executable-targets"
    command = [tools.compile, "-", "--mlir-disable-threading", *_arguments(recipe), flag]
    return pass_log.watch(command, recipe.source, seconds=SECONDS, patterns=True)


def _compiled(
    tools: IreeTools, source: str, arguments: list[str]
) -> tuple[process.Finished, dict[str, bytes]]:
    """With the SPIR-V binaries, by the names of their files."""
    with TemporaryDirectory() as folder:
        finished = call(tools, source, *arguments, f"{DUMP}={folder}")
        return finished, {path.name: path.read_bytes() for path in sorted(Path(folder).glob("*.spv"))}


def _together(tools: IreeTools, recipes: list[Recipe]) -> dict[Recipe, Trace]:
    if len(recipes) < 2:
        return {recipe: _alone(tools, recipe) for recipe in recipes}
    names = {recipe: f"program{number}" for number, recipe in enumerate(recipes)}
    lines = [
        (recipe, line)
        for recipe, name in names.items()
        for line in recipe.source.replace(f"@{MAIN}(", f"@{name}(").splitlines(keepends=True)[1:-1]
    ]
    source = "".join(line for _, line in lines)
    finished, binaries = _compiled(tools, source, [*_arguments(recipes[0]), *DIRECT_COMMANDS])
    if finished.status == 0:
        # A dispatch that two programs have is compiled once, and named after the first.
        own = {
            name: [data for file, data in binaries.items() if f"_{name}_" in file] for name in names.values()
        }
        return {recipe: Trace((finished.stdout, name, *own[name])) for recipe, name in names.items()}
    # Each dispatch that fails gets its own errors. Only a verifier's need a closer look.
    errors: dict[Recipe, str] = {}
    for found in _ERROR.finditer(finished.stderr):
        if 0 < (place := int(found[1])) <= len(lines):
            recipe = lines[place - 1][0]
            own_line = 1 + sum(one is recipe for one, _ in lines[:place])
            errors.setdefault(recipe, f"<stdin>:{own_line}{found[2]}")
    traces = {
        recipe: _alone(tools, recipe)
        if _is_a_verifiers(error)
        else Trace((), Halt("rejected", 0, TOOL, error))
        for recipe, error in errors.items()
    }
    if traces and not crashes.is_crash(finished.status, finished.stderr):
        return traces | _together(tools, [recipe for recipe in recipes if recipe not in traces])
    half = len(recipes) // 2
    return _together(tools, recipes[:half]) | _together(tools, recipes[half:])


def error_lines(diagnostic: str) -> list[int]:
    """The line of the source at which the first error is, if any."""
    return [int(line) for line, _ in _ERROR.findall(diagnostic)[:1]]


def _is_a_verifiers(error: str) -> bool:
    return bool(re.match(r"'[\w.]+' op ", diagnostics.headline(error)))


def _alone(tools: IreeTools, recipe: Recipe) -> Trace:
    finished, binaries = _compiled(tools, recipe.source, _arguments(recipe))
    if finished.status == 0:
        return Trace((finished.stdout, "", *binaries.values()))
    return Trace((), _halt(tools, recipe, finished))


def _halt(tools: IreeTools, recipe: Recipe, finished: process.Finished) -> Halt:
    said, error = finished.stderr, diagnostics.first_error(finished.stderr)
    if finished.timed_out:
        return Halt("hang", 0, TOOL, f"no answer after {SECONDS} s")
    if crashes.is_crash(finished.status, said):
        return Halt("crash", 0, TOOL, f"{finished.ending}\n{said}")
    if "error: " not in error and USAGE_ERROR.search(said):
        return Halt("unsupported", 0, TOOL, f"this {TOOL} does not take the options: {error}")
    if _is_a_verifiers(said):
        if error in call(tools, recipe.source, *_arguments(recipe), "--compile-to=input").stderr:
            return Halt("unparsed", 0, TOOL, said)
        # An error that goes away with the verifier is about invalid output. Any other is a refusal.
        if error not in call(tools, recipe.source, *_arguments(recipe), "--verify=false").stderr:
            return Halt("invalid-ir", 0, TOOL, said)
    return Halt("rejected", 0, TOOL, said)
