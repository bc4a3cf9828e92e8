"""A user's program on tensors: each function is a case of the tensors family, for each Vulkan target."""

import re
from collections.abc import Iterator
from dataclasses import replace

from spvcheck import families
from spvcheck.compilers import iree_compile
from spvcheck.errors import InputError
from spvcheck.families.files.reading import Chunk
from spvcheck.families.files.units import Unit
from spvcheck.ir.builtin import TensorType
from spvcheck.ir.kernel import by_value
from spvcheck.ir.program import Operation, references, types_of, walk
from spvcheck.ir.tensor_case import VULKAN_TARGETS, TensorCase, is_tuning
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Result, Skip
from spvcheck.semantics.ops.tensor_ops import sizes_of
from spvcheck.semantics.tensor_programs import expected, obstacles
from spvcheck.userfiles.faults import Fault, Request, examine
from spvcheck.userfiles.inspection import Examined
from spvcheck.userfiles.running import INPUTS_LEFT_OUT, Run

DYNAMIC_SIZE = 8
FOR_IREE = "no pass of MLIR lowers linalg ops to SPIR-V: --subject iree tests them with IREE"

_FLAG = re.compile(r"--iree-(?!vulkan-target)[^\s|]+")
_TARGET = re.compile(r"--iree-vulkan-target=['\"]?([\w.-]+)")


def is_tensor_program(module: Operation, toolchain: Toolchain) -> bool:
    """Whether it is for iree-compile, and not for the passes of MLIR that IREE contains."""
    if not toolchain.setup.iree or any(op.dialect in ("gpu", "spirv") for op in walk(module)):
        return False
    return any(
        isinstance(value.type, TensorType)
        for function in _exported(module)
        for value in (*function.entry.arguments, *function.regions[0][-1].yields)
    ) or any(op.dialect == "linalg" for op in walk(module))


def _exported(module: Operation) -> list[Operation]:
    return [op for op in module.entry.ops if op.is_function and op.get("sym_visibility") != '"private"']


def inspect(chunk: Chunk, module: Operation, request: Request, toolchain: Toolchain) -> list[Examined]:
    """One for each function that the module exports. Raises InputError."""
    if request.steps or request.target or request.groups or not request.emulate:
        raise InputError(
            f"{chunk.file}: --passes, --target, --groups and --no-emulate are not for a program on tensors. "
            "A RUN line with --iree-vulkan-target names its target"
        )
    functions = _exported(module)
    if not functions:
        raise InputError(f"{chunk.file}: it exports no function")
    ways, flags = _ways(chunk), dict.fromkeys(_FLAG.findall(chunk.run_lines))
    sources = _fitted([_case(module, function) for function in functions], request)
    cases = [[replace(one, target=target, flags=tuning) for target, tuning in ways] for one in sources]
    results = examine(families.load("tensors"), (case for row in cases for case in row), toolchain)
    examined = [_examined({case: results[case] for case in row}) for row in cases]
    for one in examined:
        # A function with doubles has a flag more than the others.
        if left_out := [flag for flag in flags if flag not in " ".join(one.tried).split()]:
            one.changes.append(f"it was compiled without the RUN line's {' '.join(left_out)}")
    return examined


def hints(examined: Examined, toolchain: Toolchain) -> list[str]:
    """For a unit that went to mlir-opt."""
    is_linalg = examined.unit and any(op.dialect == "linalg" for op in walk(examined.unit.op))
    return [FOR_IREE] if is_linalg and not toolchain.setup.iree else []


def _ways(chunk: Chunk) -> list[tuple[str, tuple[str, ...]]]:
    """Each RUN line's targets, with its flags. One that names none has those of the others, or else all."""
    named = list(dict.fromkeys(_TARGET.findall(chunk.run_lines)))
    for name in named:
        if name not in VULKAN_TARGETS:
            raise InputError(
                f"{chunk.file}: its RUN line names the target {name}: choose from {', '.join(VULKAN_TARGETS)}"
            )
    lines = re.sub(r"\\\s*\n.*?RUN:", " ", chunk.run_lines).splitlines()
    ways = (
        (target, tuple(dict.fromkeys(filter(is_tuning, _FLAG.findall(line)))))
        for line in [line for line in lines if "--iree-" in line] or [""]
        for target in _TARGET.findall(line) or named or VULKAN_TARGETS
    )
    return list(dict.fromkeys(ways))


def _case(module: Operation, function: Operation) -> TensorCase:
    """Dynamic dimensions get the first size with which the function's shapes agree."""
    needed = [function]
    for op in needed:
        needed += [one for one in module.entry.ops if one.symbol in references(op) and one not in needed]
    unnamed = [op for op in module.entry.ops if not op.symbol]
    case = TensorCase(replace(module, attributes=()).holding([*unnamed, *needed[::-1]]), dynamic=DYNAMIC_SIZE)
    static = sorted({size for type_ in case.types for size in case.shape(type_)} - {DYNAMIC_SIZE})
    others = static if any("?" in str(value.type) for value in case.arguments) else []
    sized = (replace(case, dynamic=size) for size in (DYNAMIC_SIZE, *others))
    return next((one for one in sized if not isinstance(expected(one), str)), case)


def _fitted(cases: list[TensorCase], request: Request) -> list[TensorCase]:
    """The user's arrays are the first input of each function that they fit."""
    fitted, errors = [], []
    for case in cases:
        try:
            fitted.append(_given(case, request))
        except InputError as error:
            fitted.append(case)
            errors.append(error)
    if len(errors) == len(cases):
        raise errors[0]
    return fitted


def _given(case: TensorCase, request: Request) -> TensorCase:
    if not request.inputs:
        return case
    name = f"@{case.function.symbol}"
    arrays = dict(zip(case.arguments, request.inputs.fitted(name, types_of(case.arguments), 32), strict=True))
    dynamic = {
        size
        for value, array in arrays.items()
        if "?" in str(value.type)
        for stated, size in zip(sizes_of(value), array.shape, strict=True)
        if stated is None
    }
    if len(dynamic) > 1:
        raise InputError(f"{request.inputs.path}: the dynamic dimensions of {name} must all have one size")
    pinned = by_value({value.id: array.bits for value, array in arrays.items()})
    return replace(case, pinned=pinned, dynamic=min(dynamic, default=case.dynamic))


def _skips(results: dict[TensorCase, Result]) -> Iterator[tuple[Skip, str]]:
    """Each with the targets on which it was said."""
    for skip in dict.fromkeys(skip for result in results.values() for skip in result.skips):
        yield (
            skip,
            ", ".join(dict.fromkeys(case.target for case, result in results.items() if skip in result.skips)),
        )


def _examined(results: dict[TensorCase, Result]) -> Examined:
    family, first = families.load("tensors"), next(iter(results))
    ran = [result for result in results.values() if result.executed]
    one = Examined(Unit(first.function, first.module, None, True, (1, 1, 1), None), [])
    one.run = Run(executed=bool(ran), evidence=ran[0].details["evidence"] if ran else None)
    one.faults = [
        Fault(family, case, failure) for case, result in results.items() for failure in result.failures
    ]
    lines = {case: " ".join(iree_compile.step(case).arguments) for case in results}
    one.tried = list(lines.values())
    one.used = [lines[case] for case, result in results.items() if result.executed or result.failures]
    is_settled = any(result.verdict == "pass" for result in results.values())
    for kind in dict.fromkeys(fault.failure.kind for fault in one.faults):
        failing = dict.fromkeys(fault.case.target for fault in one.faults if fault.failure.kind == kind)
        one.notes.append(f"{kind} for {', '.join(failing)}")
    for skip, targets in _skips(results):
        if is_settled and skip.verdict != "error":
            one.notes.append(f"{skip.verdict} for {targets}: {skip.reason}")
        else:
            one.skips.append(skip)
    if first.pinned and not isinstance(known := expected(first), str) and not known.runnable[0]:
        one.skips.append(Skip("inconclusive", INPUTS_LEFT_OUT))
    if any("?" in str(value.type) for value in first.arguments) and ran:
        one.changes.append(f"dynamic dimensions have the size {first.dynamic}")
    one.run.stopped_at = next((op for _, op in obstacles(first)), None)
    return one
