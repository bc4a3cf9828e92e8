"""Choosing the steps for a module whose user named none."""

from spvcheck.families.files.case import target_text
from spvcheck.ir.generic import Operation, walk
from spvcheck.subjects.recipe import CutModule, Optimize, Serialize, Step, WrapModule
from spvcheck.toolchain.releases import Release

Steps = tuple[Step, ...]

TO_BINARY = (CutModule(), Serialize())

_DIALECTS = ("tensor", "complex", "math", "index", "vector", "memref", "arith", "scf", "cf", "ub", "func")
_NOT_EMULATING = "{emulate-lt-32-bit-scalar-types=false emulate-unsupported-float-types=false}"
_MAPPING = "map-memref-spirv-storage-class"
_FINISHING = "spirv.module(spirv-lower-abi-attrs,spirv-update-vce)"


def choices(module: Operation, release: Release, *, emulate: bool = True) -> list[Steps]:
    """Each way to compile what the module holds, the likeliest first."""
    ops = list(walk(module))
    names = {release.unspell(op.name) for op in ops}
    dialects = {name.partition(".")[0] for name in names}
    opencl = "Kernel" in (target_text(module) or "")
    mapping = [_MAPPING + ("{client-api=opencl}" if opencl else "")] if release.has_pass(_MAPPING) else []

    def run(*passes: str) -> Step:
        return Optimize((release.pipeline(*passes),))

    def conversions(wanted: set[str]) -> list[str]:
        return [
            f"convert-{name}-to-spirv"
            + ("" if emulate or name not in ("tensor", "arith", "func") else _NOT_EMULATING)
            for name in _DIALECTS
            if name in wanted and release.has_pass(f"convert-{name}-to-spirv")
        ]

    found: list[Steps] = []
    if "gpu.module" in names:
        finishing = f"gpu.module({_FINISHING})" if opencl and release.kernel_module_nested else _FINISHING
        beyond = conversions(dialects & {"tensor", "complex", "math", "index", "func"})
        for before in ([], [f"gpu.module({','.join(beyond)})"])[: 1 + bool(beyond)]:
            found.append(
                (run(*(mapping if opencl else []), *before, "convert-gpu-to-spirv", finishing), *TO_BINARY)
            )
    if "spirv.module" in names:
        if all(op.get("vce_triple") for op in ops if op.name == f"{release.prefix}.module"):
            found.append((Optimize(), *TO_BINARY))
        found.append((run(_FINISHING), *TO_BINARY))
    if "func.func" in names or not found:
        wrap = WrapModule("Physical32", "OpenCL") if opencl else WrapModule()
        entry = any(op.get(f"{release.prefix}.entry_point_abi") is not None for op in ops)
        rest = (wrap, run(_FINISHING), *TO_BINARY) if entry and "gpu.module" not in names else ()
        for wanted in (dialects | {"arith", "func"}, dialects | set(_DIALECTS) - {"scf", "cf", "ub"}):
            found.append((run(*mapping, *conversions(wanted), "reconcile-unrealized-casts"), *rest))
    return list(dict.fromkeys(found))
