"""The ways from a kernel to a binary."""

import re
from dataclasses import replace
from functools import lru_cache

from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Serialize, Step
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families import preparation
from spvcheck.families.kernels import binding
from spvcheck.families.passes import DIALECTS, conversions, module_wrapping, space_mapping
from spvcheck.ir.kernel import KernelCase, Route
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.rewriting import is_return
from spvcheck.ir.spirv_module import LOWER_ABI, UPDATE_VCE
from spvcheck.semantics import kernel_text
from spvcheck.semantics.function_blocks import opened
from spvcheck.semantics.host_buffers import Program, expand
from spvcheck.semantics.ops import OPS, unknown_to

_CONVERSION = re.compile(r"--convert-(\w+)-to-spirv")
_WIDE = "{use-64bit-index=true}"

BEYOND_GPU_PASS = ("tensor", "complex", "math", "func", "ub", "cf")


@lru_cache(maxsize=16)
def lacking(release: Release) -> frozenset[str]:
    """The ops and forms of ops that a release cannot parse, or has no pass for."""
    passless = {
        name
        for name, op in OPS.items()
        if not (op.equivalent or release.has_pass(f"convert-{op.dialect}-to-spirv"))
    }
    return release.missing.union(unknown_to(release.major), passless)


def ops_in_text(program: Program) -> list[Operation]:
    """Those of the text, without its functions and their returns."""
    functions = map(opened, (*program.callees, kernel_text.plain_function(program)))
    return [op for op in walk(*functions) if not (op.is_function or is_return(op))]


@lru_cache(maxsize=256)
def prepared(case: KernelCase, release: Release) -> preparation.Prepared:
    return preparation.prepared(
        ops_in_text(expand(case)), release, also=[flag.lstrip("-") for flag in case.before]
    )


def route(case: KernelCase, release: Release) -> Route:
    """The case's own route, unless the GPU pass cannot take it."""
    dialects = prepared(case, release).dialects
    if "gpu" in dialects:
        return "gpu"
    beyond = {
        *BEYOND_GPU_PASS,
        "index",
        *(() if release.gpu_pass_lowers_scf_and_vector else ("scf", "vector")),
        *(() if release.kernels_are_affine_scopes else ("affine",)),
    }
    possible = case.options.emulate and not dialects & beyond
    return "func" if case.route == "gpu" and not possible and case.options.index_width == 32 else case.route


def _suits_scf_first(case: KernelCase, release: Release) -> bool:
    return case.options.emulate and prepared(case, release).dialects & {"scf", "cf"} == {"scf"}


def newest_route(case: KernelCase) -> Route:
    """The route on the newest release, by which reductions and blame are the same on all."""
    return route(case, NEWEST)


@lru_cache(maxsize=256)
def recipe(case: KernelCase, release: Release) -> Recipe:
    program, (first, dialects) = expand(case), prepared(case, release)
    finishing = f"spirv.module({','.join((*case.passes, LOWER_ABI, UPDATE_VCE))})"
    mapping = space_mapping(release, opencl=case.target.is_kernel)

    def run(*passes: str) -> Step:
        return Optimize((release.pipeline(*passes),))

    chosen = route(case, release)
    if chosen == "gpu":
        width = _WIDE if case.options.index_width == 64 else ""
        passes = mapping if case.target.is_kernel else []
        if "index" in dialects:
            passes.append(f"gpu.module(convert-index-to-spirv{width})")
        if "gpu" in dialects and (others := dialects.intersection(BEYOND_GPU_PASS)):
            passes += [f"gpu.module(convert-{name}-to-spirv)" for name in DIALECTS if name in others]
        if case.target.is_kernel and release.kernel_module_nested:
            finishing = f"gpu.module({finishing})"
        source, steps = (
            kernel_text.gpu_module(program, case.target),
            [run(*first, *passes, f"convert-gpu-to-spirv{width}", finishing)],
        )
    else:
        present = dialects | {"func", "arith"}
        names: tuple[str, ...] = DIALECTS
        if not release.casts_between_passes or (first and _suits_scf_first(case, release)):
            # The scf pass includes those of memref, arith and func. Later, it refuses most uses of a counter.
            names, present = ("scf", *(name for name in names if name != "scf")), present | {"scf"}
        wanted = (
            name for name in names if name in present or (chosen == "func" and name not in ("scf", "cf"))
        )
        passes = conversions(wanted, release, emulate=case.options.emulate)
        wrap = binding.addressed(case, module_wrapping(opencl=case.target.is_kernel))
        source = kernel_text.function_module(program, case.target)
        steps = [run(*first, *mapping, *passes, "reconcile-unrealized-casts"), wrap, run(finishing)]
    ahead = [Optimize(_with_settings(case, [*first, *mapping], release))] if case.before else []
    return Recipe(
        release.spell(kernel_text.text(binding.declared(case, source, release), release.major)),
        (*ahead, *steps, CutModule(), *binding.steps(case), Serialize()),
    )


def _with_settings(case: KernelCase, needed: list[str], release: Release) -> tuple[str, ...]:
    """The earlier passes. A conversion among them gets the case's options, and follows the `needed` ones."""
    flags: list[str] = []
    for flag in case.before:
        if found := _CONVERSION.fullmatch(flag):
            passes = [*needed, *conversions([found[1]], release, emulate=case.options.emulate)]
            flags += map(release.flag, passes)
            needed = []
        else:
            flags.append(flag)
    return tuple(flags)


def detours(case: KernelCase, release: Release) -> list[KernelCase]:
    """With earlier passes that may help, where the conversions refuse the kernel as it is."""
    ops = ops_in_text(expand(case))
    needed, helpful = (preparation.prepared(ops, release, optional=more).passes for more in (False, True))
    ways = [()] if helpful == needed else [(), helpful]
    if route(case, release) != "gpu" and _suits_scf_first(case, release):
        ways += [(*way, "convert-scf-to-spirv") for way in ways]
    return [replace(case, before=tuple(map(release.flag, way))) for way in ways[1:]]
