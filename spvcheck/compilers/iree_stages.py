"""A recipe's steps as runs of iree-opt and sed. Campaigns run these stages, and reports print them.

IREE contains more of MLIR than iree-opt has options for. Such code is reached through an entry that calls
it, with MLIR's debug counters set so that nothing else runs.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from spvcheck.compilers import shell
from spvcheck.compilers.embedding import UNVERIFIED
from spvcheck.compilers.recipe import (
    PRINT_GENERIC,
    Deserialize,
    Optimize,
    Serialize,
    Step,
    TranslateToLlvm,
)
from spvcheck.compilers.releases import NEWEST
from spvcheck.ir.spirv_module import DECORATE_LAYOUT, UPDATE_VCE

MAP_SPACES = "map-memref-spirv-storage-class"
UNIFY = "spirv-unify-aliased-resource"
CANONICALIZE_GL = "spirv-canonicalize-gl"
LOWER_ABI = "spirv-lower-abi-attrs"
GPU_PASS = "convert-gpu-to-spirv"
OWN_CONVERSION = "iree-convert-to-spirv"
PIPELINE = "iree-codegen-linalg-to-spirv-pipeline"
CONVERSIONS = tuple(
    f"convert-{name}-to-spirv"
    for name in ("tensor", "complex", "math", "ub", "vector", "memref", "arith", "cf", "scf", "func")
)
"""Those whose patterns IREE's own conversion applies."""
OWN_PATTERNS = "iree_compiler::"
"""The namespace of the patterns that it adds to theirs."""
STAND_INS = {
    OWN_CONVERSION: f"IREE lacks the conversions of single dialects, and {OWN_CONVERSION} stands in for them",
    DECORATE_LAYOUT: f"IREE lacks the pass {DECORATE_LAYOUT}, and {LOWER_ABI} stands in for it",
    CANONICALIZE_GL: f"IREE runs {CANONICALIZE_GL} only after other passes, which stands in for it",
}
"""What is reached in a way that can hide a fault."""
UNVERIFIED_INPUT = "--mlir-very-unsafe-disable-verifier-on-parsing"

_UNCHECKED = (UNVERIFIED_INPUT, UNVERIFIED, *PRINT_GENERIC.arguments)
_GREEDY = "GreedyPatternRewriteIteration"
_FUNCTIONS = ["convert-func-to-spirv", "reconcile-unrealized-casts"]
_IN_SPIRV_MODULE, _IN_GPU_MODULE = ("spirv.module",), ("gpu.module", "spirv.module")
_SETTING = re.compile(r"--?(?:mlir|allow|verify|no-implicit|split|emit)-|-o$|[^-]")
_TOKEN = re.compile(r"([\w.-]+)(\{[^{}]*\})?(\()?|(\))")
_TARGET = "spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [{}], []>, {}#spirv.resource_limits<>>"


class Edit(Optimize, frozen=True, tag="edit"):
    """Run sed with these arguments. No stored recipe holds one."""


class LackingError(Exception):
    """IREE has no way to take a step."""


@dataclass(frozen=True)
class Pass:
    name: str
    options: str
    anchors: tuple[str, ...]
    """The ops, below the top module, in which it is nested."""
    flag: str | None = None
    """How it was written, if not in a pipeline."""


def passes_of(step: Optimize) -> Iterator[Pass]:
    for argument in step.arguments:
        name, _, value = argument.lstrip("-").partition("=")
        if _SETTING.match(argument):
            continue
        if name != "pass-pipeline":
            yield Pass(name, value, _IN_SPIRV_MODULE * name.startswith("spirv-"), argument)
            continue
        anchors: list[str] = []
        for word, options, opens, closes in _TOKEN.findall(value):
            if opens:
                anchors.append(word)
            elif closes:
                anchors = anchors[:-1]
            else:
                yield Pass(word, options, tuple(anchors[1:]))


def stages(step: Step, source: str, skipped: int | None) -> list[Step]:
    """`skipped` counts the passes of IREE's pipeline ahead of those on the `spirv.module`, if it has any."""
    if isinstance(step, Serialize):
        return [_INTO_EXECUTABLE, step]
    if isinstance(step, Deserialize):
        raise LackingError("IREE lacks the deserializer")
    if isinstance(step, TranslateToLlvm):
        raise LackingError("IREE lacks mlir-translate's --mlir-to-llvmir")
    if not isinstance(step, Optimize):
        return [step]
    passes, settings = list(passes_of(step)), tuple(filter(_SETTING.match, step.arguments))
    parsing = [flag for flag in settings if "-print-" not in flag]
    conversions = _whole_conversion(passes, source)
    made: list[Step] = []
    waiting: list[Pass] = []
    form: tuple[str, ...]
    for one, following in zip(passes[: len(passes) - conversions], [*passes[1:], None], strict=False):
        if one.name == MAP_SPACES and following and following.name == GPU_PASS:
            continue  # That pass starts by doing the same.
        if one.name == MAP_SPACES:
            way, form = _mapping(one, source), PRINT_GENERIC.arguments
        elif one.name == UPDATE_VCE:
            way, form = _deduction(one, source, skipped), PRINT_GENERIC.arguments
        elif one.name == UNIFY:
            way, form = _unification(one, skipped), ()
        elif one.name == CANONICALIZE_GL:
            way, form = _gl_canonicalization(one, skipped), ()
        elif one.name == DECORATE_LAYOUT:
            way, form = _decoration(one, source), ()
        else:
            waiting.append(one)
            continue
        made += [_run(waiting, *parsing, *form), *way]
        waiting = []
    if conversions:
        # It would start by folding ops and expanding some types, which MLIR's conversions do not.
        converting = _run([Pass(OWN_CONVERSION, "", ())], _counters(_GREEDY), *settings)
        return [*made, *[_run(waiting, *parsing)] * bool(waiting), converting, _OUT_OF_SPIRV_MODULE]
    return [*made, _run(waiting, *settings)] if waiting != passes else [step]


def for_the_log(stage: Step) -> Step:
    """IREE's conversion without its debug counter, which rules out the log of patterns."""
    if type(stage) is not Optimize:
        return stage
    return Optimize(tuple(one for one in stage.arguments if one != _counters(_GREEDY)))


def commands(steps: Sequence[Step], source: str, skipped: object) -> list[list[str]]:
    """Those of the steps that IREE can take. `skipped` is as a finding stores it."""
    made: list[list[str]] = []
    with suppress(LackingError):
        for step in steps:
            made += map(command, stages(step, source, skipped if type(skipped) is int else None))
    return made


def command(stage: Step) -> list[str]:
    """It reads standard input and writes standard output. A shell gets iree-opt as its `$0`."""
    if isinstance(stage, Edit):
        return ["sed", *stage.arguments]
    if isinstance(stage, Optimize):
        return ["iree-opt", *stage.arguments]
    if isinstance(stage, Serialize):
        dump = " ".join(f'"{word}"' if " " in word else word for word in serializing("$d"))
        script = f'd=$(mktemp -d); trap "rm -r $d" EXIT; "$0" {dump} && cat $d/*.spv'
        return ["sh", "-c", script, "iree-opt"]
    return shell.command(stage, NEWEST)


def serializing(folder: str) -> tuple[str, ...]:
    """The arguments with which iree-opt leaves the binary of each executable in a folder."""
    paths = f"dump-binaries-path={folder} dump-intermediates-path={folder}"
    pipeline = f"hal.executable(iree-hal-serialize-all-executables{{{paths}}})"
    return f"--pass-pipeline=builtin.module({pipeline})", "-o", "/dev/null"


def _run(passes: Sequence[Pass], *flags: str) -> Optimize:
    if all(one.flag for one in passes):
        return Optimize((*(one.flag for one in passes if one.flag), *flags))
    parts = []
    for anchors, group in groupby(passes, lambda one: one.anchors):
        inner = ",".join(
            one.name + (f"{{{one.options}}}" if one.flag and one.options else one.options) for one in group
        )
        parts.append("".join(f"{anchor}(" for anchor in anchors) + inner + ")" * len(anchors))
    return Optimize((NEWEST.pipeline(*parts), *flags))


def _sed(*script: str) -> Edit:
    return Edit(("-E", *(word for line in script for word in ("-e", line))))


def _counters(*never: str, skip: int | None = None, count: int = -1) -> str:
    """No action with a tag in `never` runs. After `skip` passes, `count` run, or all."""
    limits = [f"{tag}-skip=0,{tag}-count=0" for tag in never]
    limits += [] if skip is None else [f"pass-execution-skip={skip},pass-execution-count={count}"]
    return f"--mlir-debug-counter={','.join(limits)}"


def _whole_conversion(passes: Sequence[Pass], source: str) -> int:
    """How many of the last passes together convert whole functions, which IREE's conversion does in one."""
    idle = () if re.search(r"\bindex\.\w", source) else ("convert-index-to-spirv",)
    count = 0
    for one in reversed(passes):
        if one.options or one.anchors or one.name not in (*CONVERSIONS, *idle, _FUNCTIONS[-1]):
            break
        count += 1
    names = [one.name for one in passes[len(passes) - count :]]
    return count if count > len(_FUNCTIONS) and names[-2:] == _FUNCTIONS else 0


def _mapping(one: Pass, source: str) -> list[Step]:
    """The GPU pass maps the spaces in a copy of each `gpu.module` before it converts that."""
    if one.anchors or re.search(r"\bgpu\.module\b", source):
        raise LackingError(f"IREE lacks the pass {MAP_SPACES}, but for what {GPU_PASS} does of it")
    capabilities = re.search(r"^module .*#spirv\.vce<[^\[]*\[([^\]]*)", source, re.MULTILINE)
    has = re.findall(r"\w+", capabilities[1]) if capabilities else []
    opencl = "Kernel" in has or ("opencl" in one.options and "Shader" not in has)
    # For OpenCL, the copy lies inside the original.
    target, depth = (f" {{{_TARGET.format('Kernel', '')}}}", 4) if opencl else ("", 2)
    return [
        _sed(
            r's/^"builtin.*/& "gpu.module"() <{sym_name = "mapped"}> ({/',
            rf"s/^\}}\)/}}){target} : () -> () &/",
        ),
        Optimize((f"--{GPU_PASS}", _counters("apply-conversion"), *_UNCHECKED)),
        _sed(r'/^ *"gpu\.module"/d', rf"/^ {{{depth}}}\}}/,/^\}}/{{/^\}}/!d;}}"),
    ]


def _deduction(one: Pass, source: str, skipped: int | None) -> list[Step]:
    """IREE's pipeline ends in this pass. It runs on a copy, and the original gets the copy's triple.

    The passes before it must not change what the copy needs. So each value there gets a use, and the ops and
    attributes that those passes look for get other names.
    """
    if skipped is None or one.anchors not in (_IN_SPIRV_MODULE, _IN_GPU_MODULE):
        raise LackingError(f"IREE lacks the pass {UPDATE_VCE}, but on a spirv.module inside the top module")
    if max(len(re.findall(rf"\b{name}\.module\b", source)) for name in ("gpu", "spirv")) > 1:
        raise LackingError(f"IREE lacks the pass {UPDATE_VCE}, but on one spirv.module at a time")
    hoisting = [r'/^  ("gpu\.module"|\}\))/d'] if one.anchors == _IN_GPU_MODULE else []
    return [
        _sed(
            "H",
            r"/^\}\)/{x;p;s/.*//;x;}",
            *hoisting,
            # IREE's pipeline needs a target on the top module, even where a nearer one counts.
            r"s/^\}\) :/}) {own.a} :/",
            rf"/^\}}\)/{{/spirv\.target_env/!s/\{{/{{{_TARGET.format('', '')}, /;}}",
            r"s/spirv\.entry_point_abi =/abi =/",
            r"s/([{ ])aliased([,}])/\1was_aliased\2/",
            r's/^ *(%[0-9]+) = "spirv.*\) -> (.*)/& "vector.print"(\1) : (\2) -> ()/',
            r's/"spirv\.CompositeInsert"(\([^)]*\)) <[^>]*>/"builtin.unrealized_conversion_cast"\1/',
        ),
        Optimize(
            (
                f"--{PIPELINE}",
                _counters("apply-conversion", _GREEDY, skip=skipped),
                *_UNCHECKED,
            )
        ),
        _sed(
            r'/^  "spirv\.module"/{s/.*(, vce_triple = [^>]*>).*/\1/;h;}',
            r'/^  "builtin\.module"/,/^  \}/!d',
            "s/^  //",
            r'/^ *"spirv\.module"/{s/, vce_triple = [^>]*>//;G;s/(\}> \(\{)\n(.*)/\2\1/;}',
        ),
    ]


def _unification(one: Pass, skipped: int | None) -> list[Step]:
    """This is the first pass on the `spirv.module` in IREE's pipeline, where it acts only for Metal."""
    if skipped is None or one.anchors != _IN_SPIRV_MODULE:
        raise LackingError(f"IREE lacks the pass {UNIFY}, but on a spirv.module inside the top module")
    metal = _TARGET.format("Shader", "api=Metal, ")
    return [
        _sed(rf"s/^module( attributes \{{(.*)\}})? \{{$/module attributes {{own.a = {{\2}}, {metal}}} {{/"),
        Optimize((f"--{PIPELINE}", _counters(skip=skipped, count=2))),
        _sed(r"s/^module attributes \{own\.a = (\{.*\}), spirv\.target_env.*/module attributes \1 {/"),
    ]


def _gl_canonicalization(one: Pass, skipped: int | None) -> list[Step]:
    """This is the sixth pass on the `spirv.module`. Of those before it, only `canonicalize` can be idled."""
    if skipped is None or one.anchors != _IN_SPIRV_MODULE:
        raise LackingError(f"IREE lacks the pass {one.name}, but on a spirv.module inside the top module")
    counters = f"{_counters(skip=skipped, count=7)},{_GREEDY}-skip=1,{_GREEDY}-count=-1"
    return [
        _sed(rf"s/^module \{{$/module attributes {{own.a, {_TARGET.format('Shader', '')}}} {{/"),
        Optimize((f"--{PIPELINE}", counters)),
        _sed(r"s/^module attributes \{own\.a, .*/module {/"),
    ]


def _decoration(one: Pass, source: str) -> list[Step]:
    """The ABI pass has the same code lay out a kernel's arguments. So each variable becomes one, and back."""
    if one.anchors or re.search(r"spirv\.(?:func|GlobalVariable @\w+ [^:])", source):
        raise LackingError(f"IREE lacks the pass {one.name}, but for variables that nothing uses")
    classes = "StorageBuffer|Uniform|PushConstant|PhysicalStorageBuffer"
    argument = r"%a: \2 {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 0)>}"
    kernel = "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>"
    return [
        _sed(
            rf"s/spirv\.GlobalVariable (@\w+) : (!spirv\.ptr<!spirv\.struct<.*, ({classes})>)$/"
            rf'spirv.func \1({argument}) "None" attributes {{{kernel}}} {{ spirv.Return }}/'
        ),
        Optimize((f"--{LOWER_ABI}",)),
        _sed(
            r"/^    spirv\.func /,/^    \}/d",
            r"/spirv\.(EntryPoint|ExecutionMode) /d",
            r"s/_arg_0 bind\(0, 0\)//",
        ),
    ]


_OUT_OF_SPIRV_MODULE = _sed(r"/^  (spirv\.module |\}$)/d", "s/^    /  /")

# The Vulkan back end serializes only a module whose entry point is exported. That for Metal takes any, but
# goes on to translate each entry point.
_EXECUTABLE = "module {{ hal.executable @e {{ hal.executable.variant @v target(<{}>) {{{} builtin.module {{"
_EXPORT = r" hal.executable.export \2 ordinal(0) layout(#hal.pipeline.layout<bindings = []>)"
_INTO_EXECUTABLE = _sed(
    "/^[#!]/b",
    "H",
    r"/^\}/!{$!d;}",
    "s/.*//",
    "x",
    r'/spirv\.EntryPoint "/!s/^/' + _EXECUTABLE.format('"metal-spirv", "metal-msl-fb"', "") + "/",
    r's/.*spirv\.EntryPoint "(\w+)" (@"[^"]*"|@[^[:space:],]+)/'
    + _EXECUTABLE.format('"vulkan-spirv", "vulkan-spirv-fb"', _EXPORT)
    + "&/",
    "s/$/ } } } }/",
)
