"""The ways from a kernel to a binary."""

from functools import lru_cache

from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Serialize, Step
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.passes import DIALECTS, conversion, module_wrapping, space_mapping
from spvcheck.ir.kernel import KernelCase, Route, walk
from spvcheck.ir.modules import LOWER_ABI, UPDATE_VCE
from spvcheck.semantics import kernel_text
from spvcheck.semantics.plumbing import Program, expand

_WIDE = "{use-64bit-index=true}"

BEYOND_GPU_PASS = ("tensor", "complex", "math", "func", "ub")


def dialects(program: Program) -> set[str]:
    return {op.name.partition(".")[0] for op in walk(program.ops)}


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
        passes = [
            conversion(name, emulate=case.options.emulate)
            for name in names
            if release.has_pass(f"convert-{name}-to-spirv")
            and (name in present or (chosen == "func" and name not in ("scf", "cf")))
        ]
        wrap = module_wrapping(opencl=case.target.is_kernel)
        source = kernel_text.function_module(program, case.target)
        steps = [run(*mapping, *passes, "reconcile-unrealized-casts"), wrap, run(finishing)]
    ahead = [Optimize(case.before)] if case.before else []
    return Recipe(release.spell(source), (*ahead, *steps, CutModule(), Serialize()))
