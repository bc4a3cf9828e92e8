"""What the passes that a user names mean for the kernel that is run."""

import re
from collections.abc import Sequence
from dataclasses import replace

from spvcheck.compilers.recipe import Step
from spvcheck.families import preparation
from spvcheck.families.files import runline
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.symbolic.terms import UnmodelledError

_CONVERSION = re.compile(r"(?:test-)?convert-(?:(\w+)-)?to-spirv")
_USUAL = re.compile(
    r"map-memref-spirv-storage-class|reconcile-unrealized-casts|spirv-(?:lower-abi|update-vce).*"
)
_AFTERWARDS = re.compile(
    r"canonicalize|cse|inline|spirv-rewrite-inserts|spirv-canonicalize-gl|spirv-webgpu-prepare"
)
_ALSO_LOWERS = {"gpu": ("arith", "memref", "scf", "vector"), "scf": ("arith", "memref", "func")}


def index_width(steps: Sequence[Step]) -> int:
    said = " ".join(options for name, options in runline.passes(steps) if _CONVERSION.fullmatch(name))
    return 64 if re.search(r"use-64bit-index(?!=false|=0)", said) else 32


def applied(case: KernelCase, steps: Sequence[Step]) -> KernelCase:
    """The user's passes decide what is run: their conversions must reach every op, and the others run too."""
    passes = [(name, options) for name, options in runline.passes(steps) if not _USUAL.fullmatch(name)]
    conversions = {
        at: found[1] for at, (name, _) in enumerate(passes) if (found := _CONVERSION.fullmatch(name))
    }
    if not conversions:
        raise UnmodelledError(
            f"no conversion to SPIR-V is among the passes: {' '.join(dict(passes)) or 'none'}"
        )
    if None in conversions.values():
        raise UnmodelledError("kernels are not run through convert-to-spirv")
    lowered = {one for name in conversions.values() for one in (name, *_ALSO_LOWERS.get(name, ()))}
    ahead = [name for name, _ in passes[: min(conversions)]]
    for op in case.operations:
        dialect = entry_of(op).dialect
        if preparation.is_rewritten(op, ahead):
            continue
        # Whichever pass takes a use of an arith constant takes the constant too.
        if dialect not in lowered and (dialect, entry_of(op).kind) != ("arith", "constant"):
            raise UnmodelledError(f"the passes do not lower {entry_of(op).stands_for or op.name}")
    before = [f"--{name}={options}".rstrip("=") for name, options in passes[: min(conversions)]]
    after = [name for name, _ in passes[min(conversions) :] if not _CONVERSION.fullmatch(name)]
    if others := [name for name in after if not _AFTERWARDS.fullmatch(name)]:
        raise UnmodelledError(f"kernels are not run through {others[0]}")
    said = " ".join(passes[at][1] for at in conversions)
    emulate = case.options.emulate and not re.search("(?:scalar-types)=(?:false|0)", said)
    options = Options(emulate, index_width(steps))
    route = "gpu" if options.index_width == 64 else case.route
    return replace(case, options=options, route=route, passes=tuple(after), before=tuple(before))
