"""Choosing the steps for a module whose user named none."""

import re
import shlex
from collections.abc import Collection
from dataclasses import replace

from spvcheck.compilers import shell
from spvcheck.compilers.dialect_passes import CANONICALIZE
from spvcheck.compilers.recipe import CutModule, Deserialize, Optimize, Serialize, Step
from spvcheck.compilers.releases import Release
from spvcheck.families import preparation
from spvcheck.families.files.file_case import (
    FileCase,
    entry_point_abi,
    is_kernel,
    target_text,
)
from spvcheck.families.passes import DIALECTS, conversions, module_wrapping, space_mapping
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.spirv_module import DECORATE_LAYOUT, LOWER_ABI, UPDATE_VCE, is_spirv_module
from spvcheck.oracles.meaning import KEEPS_MEANING, last_pass_step
from spvcheck.oracles.verdict import Failure

Steps = tuple[Step, ...]

TO_BINARY = (CutModule(), Serialize())

_FINISHING = f"spirv.module({LOWER_ABI},{UPDATE_VCE})"
_BLOCK = re.compile(r"!\w+\.ptr<!\w+\.struct<.*, (?:StorageBuffer|Uniform|PushConstant)>")


def choices(
    module: Operation, release: Release, *, emulate: bool = True, library: bool = False
) -> list[Steps]:
    """Each way to compile what the module holds, the likeliest first.

    Plain functions become a binary only if one is an entry point, or as a `library`.
    """
    ops = list(walk(module))
    ways = dict.fromkeys(preparation.prepared(ops, release, optional=more) for more in (False, True))
    found = (steps for way in ways for steps in _choices(module, release, way, emulate, library))
    return list(dict.fromkeys(found))


def _choices(
    module: Operation, release: Release, way: preparation.Prepared, emulate: bool, library: bool
) -> list[Steps]:
    ops, (first, dialects) = list(walk(module)), way
    opencl = "Kernel" in (target_text(module) or "")
    mapping = space_mapping(release, opencl=opencl)

    def run(*passes: str) -> Step:
        if not release.kernels and not any("(" in name for name in passes):
            # Here some conversions run on functions, and only as flags are they nested for us.
            flags = map(release.flag, passes)
            return Optimize(tuple(flag for flag in flags if release.has_pass(flag.lstrip("-"))))
        return Optimize((release.pipeline(*passes),))

    def passes_of(wanted: Collection[str]) -> list[str]:
        return conversions((name for name in DIALECTS if name in wanted), release, emulate=emulate)

    on_device = any(op.is_module and op.dialect == "gpu" for op in ops)
    functions = {op.dialect for op in ops if op.get("function_type")}
    found: list[Steps] = []
    if on_device:
        finishing = f"gpu.module({_FINISHING})" if opencl and release.kernel_module_nested else _FINISHING
        beyond = {"tensor", "complex", "math", "index", "func", "ub", "cf"}
        older = set() if release.gpu_pass_lowers_scf_and_vector else {"scf", "vector"}
        for wanted in (dialects & {"cf"}, dialects & beyond, dialects & (beyond | older)):
            before = [f"gpu.module({','.join(passes)})"] if (passes := passes_of(wanted)) else []
            mapped = mapping if opencl or wanted & older else []
            found.append((run(*first, *mapped, *before, "convert-gpu-to-spirv", finishing), *TO_BINARY))
    if written := [op for op in ops if is_spirv_module(op)]:
        found += _for_spirv_modules(written, release)
    # Beside a kernel, functions are the host's or its callees.
    if ("func" in functions and not any(map(is_kernel, ops))) or not found:
        wrap = module_wrapping(opencl=opencl)
        entry = library or any(map(entry_point_abi, ops))
        rest = (wrap, run(_FINISHING), *TO_BINARY) if entry and not on_device else ()
        for wanted in (dialects | {"arith", "func"}, dialects | set(DIALECTS) - {"scf", "cf", "ub"}):
            found.append((run(*first, *mapping, *passes_of(wanted), "reconcile-unrealized-casts"), *rest))
        if dialects & {"scf", "cf"} == {"scf"} and release.kernels and emulate:
            # After the others, the scf pass refuses most uses of a loop's counter.
            passes = [*passes_of({"scf"}), *passes_of(dialects - {"scf"})]
            found.append((run(*first, *mapping, *passes, "reconcile-unrealized-casts"), *rest))
    return found


def _for_spirv_modules(modules: list[Operation], release: Release) -> list[Steps]:
    """A triple that the user gave is kept. The passes that would replace it run too, but make no binary."""
    ops = [op for module in modules for op in walk(module)]
    pointers = [op.get("type") or "" for op in ops if op.name.endswith(".GlobalVariable")]
    bare = any(_BLOCK.fullmatch(one) and not re.search(r"\[\d", one) for one in pointers)
    layouts = [[DECORATE_LAYOUT], []] if bare and release.has_pass(DECORATE_LAYOUT) else [[]]

    def run(*passes: str) -> Steps:
        return (Optimize((release.pipeline(*passes),)), *TO_BINARY)

    if not all(module.get("vce_triple") for module in modules):
        return [run(*first, _FINISHING) for first in layouts]
    abi = [f"spirv.module({LOWER_ABI})"] if any(map(entry_point_abi, ops)) else []
    as_written = (Optimize(), *TO_BINARY, Deserialize())
    return [*(run(*first, *abi) if first or abi else as_written for first in layouts), run(_FINISHING)[:1]]


def canonicalized(steps: Steps) -> Steps:
    """Of one of `choices`: with canonicalization first, and again ahead of the ABI pass."""

    def again(argument: str) -> str:
        return re.sub(rf"(?={LOWER_ABI})", f"{CANONICALIZE},", argument)

    later = (
        Optimize(tuple(map(again, one.arguments))) if isinstance(one, Optimize) else one for one in steps
    )
    return (Optimize((f"--{CANONICALIZE}",)), *later)


def passes_only(steps: Steps) -> Steps:
    """Up to the last run of mlir-opt."""
    return steps[: max((at + 1 for at, one in enumerate(steps) if isinstance(one, Optimize)), default=0)]


def shown(steps: Steps, release: Release) -> str:
    """What to type after `mlir-opt FILE`. If there is one run of mlir-opt, `--passes` takes it too."""
    commands = [shell.command(step, release) for step in passes_only(steps)]
    return " | ".join(map(shlex.join, commands)).removeprefix("mlir-opt").strip()


def given(steps: Steps, *, translate: bool) -> Steps:
    """The user's own steps. After a lone run of mlir-opt, a `spirv.module` that it made is serialized."""
    return (*steps, *TO_BINARY) if len(steps) == 1 and isinstance(steps[0], Optimize) and translate else steps


def up_to(case: FileCase, failure: Failure) -> FileCase:
    """Without the steps after the one that fails."""
    if failure.property == KEEPS_MEANING:
        return replace(case, steps=case.steps[: last_pass_step(case.steps) + 1])
    return replace(case, steps=case.steps[: failure.evidence.get("step", len(case.steps)) + 1])
