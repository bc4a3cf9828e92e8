"""The ways from a kernel to a binary."""

from functools import lru_cache

from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Serialize, Step
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.kernels import binding
from spvcheck.families.passes import DIALECTS, conversions, module_wrapping, space_mapping
from spvcheck.ir.kernel import KernelCase, Route
from spvcheck.ir.program import walk
from spvcheck.ir.spirv_module import LOWER_ABI, UPDATE_VCE
from spvcheck.semantics import kernel_text
from spvcheck.semantics.host_buffers import Program, expand
from spvcheck.semantics.ops import OPS, unknown_to

_WIDE = "{use-64bit-index=true}"

BEYOND_GPU_PASS = ("tensor", "complex", "math", "func", "ub")


@lru_cache(maxsize=16)
def lacking(release: Release) -> frozenset[str]:
    """The ops and forms of ops that a release cannot parse, or has no pass for."""
    passless = {name for name, op in OPS.items() if not release.has_pass(f"convert-{op.dialect}-to-spirv")}
    return release.missing.union(unknown_to(release.major), passless)


def dialects(program: Program) -> set[str]:
    return {op.dialect for op in walk(*program.ops, *program.callees)}


def route(case: KernelCase, program: Program, release: Release) -> Route:
    """The case's own route, unless the GPU pass cannot take it."""
    if "gpu" in dialects(program):
        return "gpu"
    beyond = {
        *BEYOND_GPU_PASS,
        "index",
        *(() if release.gpu_pass_lowers_scf_and_vector else ("scf", "vector")),
    }
    possible = case.options.emulate and not dialects(program) & beyond
    return "func" if case.route == "gpu" and not possible and case.options.index_width == 32 else case.route


def newest_route(case: KernelCase) -> Route:
    """The route on the newest release, by which reductions and blame are the same on all."""
    return route(case, expand(case), NEWEST)


@lru_cache(maxsize=256)
def recipe(case: KernelCase, release: Release) -> Recipe:
    program = expand(case)
    finishing = f"spirv.module({','.join((*case.passes, LOWER_ABI, UPDATE_VCE))})"
    mapping = space_mapping(release, opencl=case.target.is_kernel)

    def run(*passes: str) -> Step:
        return Optimize((release.pipeline(*passes),))

    chosen = route(case, program, release)
    if chosen == "gpu":
        width = _WIDE if case.options.index_width == 64 else ""
        passes = mapping if case.target.is_kernel else []
        if "index" in dialects(program):
            passes.append(f"gpu.module(convert-index-to-spirv{width})")
        if "gpu" in dialects(program) and (others := dialects(program).intersection(BEYOND_GPU_PASS)):
            passes += [f"gpu.module(convert-{name}-to-spirv)" for name in DIALECTS if name in others]
        if case.target.is_kernel and release.kernel_module_nested:
            finishing = f"gpu.module({finishing})"
        source, steps = (
            kernel_text.gpu_module(program, case.target),
            [run(*passes, f"convert-gpu-to-spirv{width}", finishing)],
        )
    else:
        present = dialects(program) | {"func", "arith"}
        names: tuple[str, ...] = DIALECTS
        if not release.casts_between_passes:
            # The scf pass includes those of memref, arith and func.
            names, present = ("scf", *(name for name in names if name != "scf")), present | {"scf"}
        wanted = (
            name for name in names if name in present or (chosen == "func" and name not in ("scf", "cf"))
        )
        passes = conversions(wanted, release, emulate=case.options.emulate)
        wrap = binding.addressed(case, module_wrapping(opencl=case.target.is_kernel))
        source = kernel_text.function_module(program, case.target)
        steps = [run(*mapping, *passes, "reconcile-unrealized-casts"), wrap, run(finishing)]
    ahead = [Optimize(case.before)] if case.before else []
    return Recipe(
        release.spell(kernel_text.text(binding.declared(case, source, release), release.major)),
        (*ahead, *steps, CutModule(), *binding.steps(case), Serialize()),
    )
