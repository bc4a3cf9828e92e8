"""Uses of each source op, and whether a release's conversions lower them."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from spvcheck.compilers import vocabulary
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.compilers.releases import RELEASES, Release
from spvcheck.families.kernels.pipelines import lacking
from spvcheck.families.passes import space_mapping
from spvcheck.ir.target import Target
from spvcheck.semantics import kernel_text
from spvcheck.semantics.host_buffers import Program, expand
from spvcheck.semantics.ops import ENTRIES, OPS
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples

KERNEL_RELEASES = [release for release in RELEASES.values() if release.kernels]
INSTANCES = 6
VULKAN = Target((1, 3), frozenset(("Shader", "Int64")))
OPENCL = Target((1, 3), frozenset(("Kernel", "Addresses", "GenericPointer", "Int64", "Int8")))

Trial = tuple[str, str]
"""An op's name, and a module that uses it."""

_OPTIONAL = re.compile(r"Group|CooperativeMatrix|Float16$|AtomicFloat32")
_SOURCE_OP = re.compile(r"(?<![\w.#@])(?:affine|arith|memref|scf|vector)\.[a-z]")


@cache
def uses() -> dict[str, list[str]]:
    """For each op of the data file, its uses as functions, or for the gpu dialect as GPU modules."""
    arguments, found = {}, dict[str, list[str]]()
    for line in _lines():
        if line.startswith("%"):
            arguments[line.partition(":")[0]] = line
        elif " |" in line:
            names, _, body = line.partition(" |")
            taken = ", ".join(arguments[name] for name in sorted(set(re.findall(r"%[a-z]+", body))))
            function = f"func.func @use({taken}) {{\n{body}\nreturn\n}}"
            if names.startswith("gpu."):
                abi = "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [32, 1, 1]>"
                kernel = f"gpu.func @use({taken}) kernel attributes {{{abi}}} {{\n{body}\ngpu.return\n}}"
                function = f"gpu.module @device {{\n{kernel}\n}}"
            if "@global" in body:
                function += '\nmemref.global "private" @global : memref<4xf32>'
            for name in names.split():
                found.setdefault(name, []).append(function)
    return found


@cache
def untried() -> dict[str, str]:
    """The ops for which the data file gives a reason in the place of a use."""
    pairs = (line.split(" ! ") for line in _lines() if " ! " in line)
    return {name: reason for names, reason in pairs for name in names.split()}


def _lines() -> list[str]:
    lines = Path(__file__).with_name("op_uses.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def spelled(name: str, release: Release) -> str:
    return ENTRIES[name].respelled(name, release.major) if name in ENTRIES else name


@cache
def _instances(name: str) -> list[Program]:
    """The data file has those of the gpu dialect, whose ops come in launches."""
    if name not in OPS or OPS[name].dialect == "gpu":
        return []
    without = lacking(KERNEL_RELEASES[0]) - {name}
    strategy = kernels(ops=[name], targets=st.just(VULKAN), max_ops=1, without=without)
    return [expand(case) for case in islice(samples(strategy, 0), INSTANCES)]


@cache
def _widened(target: Target, release: Release) -> Target:
    """With what the release knows of subgroups, cooperative matrices and float atomics."""
    capabilities = filter(_OPTIONAL.match, vocabulary.CAPABILITIES)
    return Target(
        release.newest_version,
        target.capabilities.union(
            name for name in capabilities if release.can_spell(str(Target((1, 0), frozenset([name]))))
        ),
        frozenset(
            name
            for name in vocabulary.EXTENSIONS
            if release.can_spell(str(Target((1, 0), frozenset(), frozenset([name]))))
        ),
    )


def trials(name: str, target: Target, release: Release) -> list[Trial]:
    modules = (kernel_text.function_module(program, target) for program in _instances(name))
    texts = [kernel_text.text(module, release.major) for module in modules]
    head = f"module attributes {{gpu.container_module, spirv.target_env = {_widened(target, release)}}}"
    texts += [f"{head} {{\n{use}\n}}\n" for use in uses().get(name, ())]
    return [(name, release.spell(text)) for text in texts]


def _count(name: str, output: str) -> int:
    """Inside functions, ops of the func dialect are printed without its name."""
    pattern = re.escape(name).replace(r"func\.", r"(?:func\.)?", 1)
    return len(re.findall(rf"(?<![\w.#@!]){pattern}(?![\w.])", output))


def _outputs(subject: MlirOpt, jobs: Sequence[tuple[Trial, Sequence[str]]]) -> list[str | None]:
    release = subject.release
    recipes = [Recipe(text, (Optimize((release.pipeline(*passes),)),)) for (_, text), passes in jobs]
    return [None if trace.halt else str(trace.outputs[0]) for trace in subject.run(recipes)]


def _conversions(name: str) -> list[list[str]]:
    """The scf pass includes several others."""
    dialect = name.partition(".")[0]
    if dialect == "affine":
        return [["lower-affine", "convert-vector-to-spirv", "convert-scf-to-spirv"]]
    own = [f"convert-{dialect}-to-spirv"]
    return [own] if dialect in ("gpu", "scf") else [own, ["convert-scf-to-spirv"]]


def _is_gone(name: str, before: int, output: str) -> bool:
    if name.startswith("gpu."):  # The pass keeps its input, and fails unless it converts every op.
        return True
    return not _SOURCE_OP.search(output) if name.startswith("affine.") else _count(name, output) < before


def lowered(subject: MlirOpt, given: Sequence[Trial], target: Target) -> dict[Trial, bool]:
    """For the uses that are valid and do not fold away."""
    release = subject.release
    # Every conversion pass folds what it can. One without a pattern for the op does only that.
    folding = [(one, [f"convert-{'math' if one[0].startswith('cf.') else 'cf'}-to-spirv"]) for one in given]
    before = {
        trial: count
        for trial, output in zip(given, _outputs(subject, folding), strict=True)
        if output and (count := _count(spelled(trial[0], release), output))
    }
    answers = dict.fromkeys(before, False)
    for attempt in (0, 1):
        jobs = [
            (trial, [*space_mapping(release, opencl=target.is_kernel), *passes])
            for trial in before
            for passes in _conversions(trial[0])[attempt : attempt + 1]
            if not answers[trial] and all(map(release.has_pass, passes))
        ]
        for (trial, _), output in zip(jobs, _outputs(subject, jobs), strict=True):
            answers[trial] = bool(output and _is_gone(spelled(trial[0], release), before[trial], output))
    return answers
