"""Has mlir-opt convert types as the arguments of functions, many functions to a module."""

import re
from collections import defaultdict
from collections.abc import Sequence

from spvcheck.compilers.compiler import RunRecipes
from spvcheck.compilers.recipe import Halt, Optimize, Recipe, Trace, unsupported
from spvcheck.compilers.releases import Release
from spvcheck.families.passes import ALIASED, space_mapping
from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.spirv_dialect import PointerType, SpirvType, StructType, walk
from spvcheck.ir.target import Target
from spvcheck.reference import spaces

PER_MODULE = 64
INDEX_WIDTH = 32
"""MLIR's function pass has no option for another."""

_CONVERTED = re.compile(r'spirv\.func @f(\d+)\((?:%arg0: )?(.*?)(?: \{spirv\.decoration[^{}]*\})?\) "')
_NOT_EMULATING = "{emulate-lt-32-bit-scalar-types=false}"

_UNCONVERTED = Trace((), Halt("rejected", 0, "mlir-opt", "the function was left unconverted"))
_WIDE_INDEX = unsupported("the function pass has a 32-bit index only")


def recipe(cases: Sequence[TypeCase], release: Release) -> Recipe:
    """One function for each of these cases, which share their target and options."""
    target, options = cases[0].target, cases[0].options
    functions = "".join(
        f"  func.func @f{number}(%arg0: {case.type}{_attributes(case, release)}) {{\n    return\n  }}\n"
        for number, case in enumerate(cases)
    )
    source = f"module attributes {{spirv.target_env = {target}}} {{\n{functions}}}\n"
    conversion = "convert-func-to-spirv" + ("" if options.emulate else _NOT_EMULATING)
    mapping = space_mapping(release, opencl=target.is_kernel)
    return Recipe(release.spell(source), (Optimize((release.pipeline(*mapping, conversion),)),))


def ask(cases: Sequence[TypeCase], release: Release, run: RunRecipes) -> list[Trace]:
    """Each trace has the argument's converted type as its one output.

    If mlir-opt fails on a module, its functions are converted again one by one.
    """
    answers: dict[int, Trace] = {}
    packs = [one for one in pack(cases) if cases[one[0]].options.index_width == INDEX_WIDTH]
    while packs:
        traces = run([recipe([cases[n] for n in one], release) for one in packs])
        halted = []
        for one, trace in zip(packs, traces, strict=True):
            if trace.halt and len(one) > 1:
                halted += [[number] for number in one]
            else:
                answers.update(zip(one, _read(trace, len(one), release), strict=True))
        packs = halted
    return [answers.get(number, _WIDE_INDEX) for number in range(len(cases))]


def _attributes(case: TypeCase, release: Release) -> str:
    """A function may take a physical pointer only if it says whether that aliases."""
    storage_class = case.type.storage_class if isinstance(case.type, PointerType) else None
    if isinstance(case.type, MemRefType):
        storage_class = spaces.storage_class(case.type.space, opencl=case.target.is_kernel)
    return (
        f" {{{ALIASED}}}" if storage_class == "PhysicalStorageBuffer" and release.aliasing_decorations else ""
    )


def pack(cases: Sequence[TypeCase]) -> list[list[int]]:
    """The cases' numbers, grouped into modules."""
    groups: dict[tuple[Target, Options] | int, list[int]] = defaultdict(list)
    for number, case in enumerate(cases):
        groups[number if goes_alone(case) else (case.target, case.options)].append(number)
    return [one[at : at + PER_MODULE] for one in groups.values() for at in range(0, len(one), PER_MODULE)]


def goes_alone(case: TypeCase) -> bool:
    """An unmapped space fails its whole module, and two structs cannot share a name in one."""
    type = case.type
    if isinstance(type, MemRefType):
        unmapped = spaces.storage_class(type.space, opencl=case.target.is_kernel) is None
        return unmapped or (spaces.number(type.space) or 0) > 10
    return isinstance(type, SpirvType) and any(isinstance(one, StructType) and one.name for one in walk(type))


def _read(trace: Trace, count: int, release: Release) -> list[Trace]:
    if trace.halt:
        return [trace] * count
    converted = dict(_CONVERTED.findall(release.unspell(str(trace.outputs[0]))))
    types = (converted.get(str(number)) for number in range(count))
    return [_UNCONVERTED if type is None else Trace((type,)) for type in types]
