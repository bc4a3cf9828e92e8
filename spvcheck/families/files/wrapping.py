"""Making a kernel that can be run out of a user's function: its ops, its inputs and its launch."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import prod

from spvcheck import families
from spvcheck.compilers.recipe import Step
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.families.files import changes, completing, given_passes, grids, hosting, source_names
from spvcheck.families.files.file_case import is_kernel
from spvcheck.families.files.host_interface import HostInterface, limits_of
from spvcheck.families.files.npz import Supplied
from spvcheck.families.files.units import Unit, runnable
from spvcheck.ir import program
from spvcheck.ir.builtin import (
    INDEX,
    MemRefType,
    MmaMatrixType,
    OpaqueType,
    TensorType,
    Type,
)
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import (
    ENTRY,
    KernelCase,
    Launch,
    Route,
    by_value,
    extents,
    shape_of,
)
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Operation, Value, defined_by, walk
from spvcheck.ir.rewriting import function_type, map_ops, map_types, map_values
from spvcheck.oracles.array_layout import is_valid
from spvcheck.oracles.positions import Undecided
from spvcheck.reference import spaces
from spvcheck.semantics import dataflow
from spvcheck.semantics.images import IMAGE, is_image
from spvcheck.semantics.interpreter import MOST_SCALARS, interpret, obstacle
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.memory import UNIFORM
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.semantics.upgrading import upgraded

ROOMY_EXTENT = 256

_SPACES: dict[str | None, int | None] = {
    **{name: number or None for number, name in spaces.VULKAN_SPACES.items()},
    "CrossWorkgroup": None,
}
_STATIC = "a static size in the place of a dynamic one"
_SILENT = "no printing"
_MISFITS = (ValueError, LookupError, TypeError, AssertionError, ArithmeticError, AttributeError)


@dataclass(frozen=True)
class Wrapped:
    kernel: KernelCase
    names: source_names.Names
    limits: tuple[str, ...]
    """In words, how the kernel says less than the function. A proof holds only with these."""
    changes: tuple[str, ...]
    """In words, each way in which the kernel differs from the function."""
    swaps: tuple[str, ...]
    """Those of the changes that make the compiler emit other code for the function's own ops."""
    parameters: tuple[Value, ...]
    """The function's arguments, as the kernel has them."""
    origins: Mapping[int | str, Operation]
    """The file's ops: by the id that the kernel gives their result, and by a name that only one has."""


def wrap(unit: Unit, release: Release, steps: Sequence[Step] = (), *, emulate: bool = True) -> Wrapped:
    """`steps` are the user's own, if any. Raises UnmodelledError."""
    try:
        return _wrap(unit, release, steps, emulate=emulate)
    except UnmodelledError:
        plainer, numbers = completing.without_unused_arguments(unit)
        if not numbers or unit.inputs:
            raise
    wrapped = _wrap(plainer, release, steps, emulate=emulate)
    changed = [f"argument {number} is unused, and became an i32" for number in numbers]
    return replace(wrapped, changes=(*wrapped.changes, *changed), swaps=(*wrapped.swaps, *changed))


def _wrap(unit: Unit, release: Release, steps: Sequence[Step], *, emulate: bool) -> Wrapped:
    if unit.target is None:
        raise UnmodelledError("the reference does not know all of its target")
    if not release.kernels:
        raise UnmodelledError(f"kernels do not run on MLIR {release.major}")
    try:
        route: Route = "gpu" if is_kernel(unit.op) else "lean"
        whole = KernelCase(functions_of(unit, release), runnable(unit.target), Options(emulate), route)
        written = completing.without_printing(whole)
        silenced = (_SILENT,) * (len(written.operations) < len(whole.operations))
        written = given_passes.applied(written, steps) if steps else written
        written = _supplied(written, unit.inputs) if unit.inputs else written
        single = HostInterface(unit, replace(written, launch=Launch(unit.workgroup)), release).case()
        unit = replace(unit, workgroup=grids.workgroup(unit, single))
        single = replace(single, launch=Launch(unit.workgroup))
        launches = [Launch(unit.workgroup, groups) for groups in grids.choices(unit, single)]
        choices = [
            HostInterface(unit, replace(written, launch=launch), release).case() for launch in launches
        ]
        # The user's inputs fit only the function's own arguments.
        variants = islice(_variants(choices), len(choices) if unit.inputs else None)
        case, limits = next((one for one in variants if _runs(one[0])), (choices[0], ()))
        if _STATIC in limits and case.launch != Launch():
            wider = replace(case, launch=Launch(unit.workgroup, grids.choices(unit, case)[0]))
            case = wider if _runs(wider) else case
        case, limits = grids.with_lengths(case), (*limits, *silenced)
        _refuse_undefined_memory(case)
        families.load("kernels").recipe(case, release)
        now = {value.id: value for value in case.arguments}
        return Wrapped(
            case,
            source_names.names(written),
            (*limits, *limits_of(written, case)),
            (
                *changes.of_kernel(unit, written, case),
                *(f"it runs with {one}" for one in limits if one != _STATIC),
            ),
            tuple(changes.swaps(unit, written, case)),
            tuple(now.get(value.id, value) for value in written.arguments[: len(function_type(unit.op)[0])]),
            _origins(unit.op, whole.function),
        )
    except (*_MISFITS, Undecided) as error:
        names = ", ".join(sorted({op.name for block in unit.op.blocks for op in walk(*block.body)}))
        raise UnmodelledError(f"the reference does not model this form of one of {names}") from error


def argument_types(unit: Unit, release: Release) -> list[Type]:
    return [_upgraded_type(release, type_) for type_ in function_type(unit.op)[0]]


def _origins(function: Operation, restated: Operation) -> dict[int | str, Operation]:
    counts = Counter(op.name for op in walk(restated))
    pairs = list(zip(walk(function), walk(restated), strict=False))
    by_name: dict[int | str, Operation] = {new.name: old for old, new in pairs if counts[new.name] == 1}
    return by_name | {new.result.id: old for old, new in pairs if new.results}


def _supplied(case: KernelCase, inputs: Sequence[Supplied]) -> KernelCase:
    """With the user's values as its first input. Their shapes take the place of dynamic ones."""
    given = dict(zip(case.arguments, inputs, strict=False))
    shaped = {
        value: replace(type_, shape=one.shape[: len(type_.shape or ())])
        for value, one in given.items()
        if isinstance(type_ := value.type, MemRefType | TensorType) and one.shape != extents(type_)
    }
    # A callee's arguments follow those of their type.
    alike = {value.type: type_ for value, type_ in shaped.items()}
    module = map_values(
        case.module,
        lambda one: Value(
            one.id, shaped.get(one, one.type) if one in given else alike.get(one.type, one.type)
        ),
    )
    return replace(case, module=module, pinned=by_value({value.id: one.bits for value, one in given.items()}))


def functions_of(unit: Unit, release: Release) -> Operation:
    """The unit and its callees as a kernel's module. Where the file had them changes no name and no id."""
    known = {op.symbol: op for op in walk(unit.module) if op.is_function}
    *callees, last = upgraded(unit.op, known, release.major, partial(_upgraded_type, release))
    names = {callee.symbol: f"callee{number}" for number, callee in enumerate(callees)} | {last.symbol: ENTRY}
    ids = {
        value: id for id, value in enumerate(value for op in walk(last, *callees) for value in defined_by(op))
    }

    def renamed(op: Operation) -> Operation:
        if op.callee:
            return op.set("callee", f"@{names[op.callee]}")
        return op.set("sym_name", f'"{names[op.symbol]}"') if op.is_function else op

    return map_values(
        map_ops(program.module([*callees, last]), renamed), lambda one: Value(ids[one], one.type)
    )


def _upgraded_type(release: Release, type_: Type) -> Type:
    """As MLIR 22 spells it, and with a memory space by its number."""
    if isinstance(type_, MmaMatrixType):
        return type_
    try:
        type_ = parse_type(release.unspell(str(type_)))
    except InputError:
        return OpaqueType(str(type_))
    if isinstance(type_, MemRefType):
        return replace(type_, space=_SPACES.get(spaces.storage_class(type_.space, opencl=False), type_.space))
    return type_


def _refuse_undefined_memory(case: KernelCase) -> None:
    """The interpreter gives these a meaning that the source does not have."""
    for op, memref, _ in dataflow.accesses(case.operations):
        if memref.space in (UNIFORM, IMAGE) and entry_of(op).effects:
            raise UnmodelledError(
                f"{op.name} writes to {'an image' if is_image(memref) else 'uniform memory'}"
            )
    for type_ in case.types:
        if (
            isinstance(type_, MemRefType)
            and type_.layout
            and not is_valid(replace(type_, shape=shape_of(type_)))
        ):
            raise UnmodelledError(f"{type_} has a layout that MLIR documents as invalid")


def _variants(choices: list[KernelCase]) -> Iterator[tuple[KernelCase, tuple[str, ...]]]:
    """As it is, and then in ways that more inputs suit, each with its limits."""
    yield from ((case, ()) for case in choices)
    for case in choices:
        roomy = replace(case, module=map_types(case.module, partial(_roomy, case)))
        static = (_STATIC,) * (roomy.types != case.types)
        yield roomy, static
        # Several free indices that add up to a subscript are seldom all small at once.
        ranges = {value.id: (0, 1) for value in case.arguments if value.type == INDEX} | dict(case.ranges)
        yield replace(roomy, ranges=by_value(ranges)), (*static, "index arguments of 0 or 1")
    if choices[0].launch == Launch():
        yield completing.with_filled_allocations(choices[0]), ("its allocations filled from inputs",)
    if choices[0].launch == Launch() and (hosted := hosting.hosted(choices[0])).ops:
        yield hosted, ("spvcheck's own loads and stores in the place of those at constant indices",)


def _runs(case: KernelCase) -> bool:
    return not obstacle(case) and (interpret(case).races or bool(interpret(case).defined.any()))


def _roomy(case: KernelCase, type_: Type) -> Type:
    """A dynamic size is small at run time. Where that is too small, a larger static one stands in."""
    if not isinstance(type_, MemRefType) or not type_.shape or type_.shape[0] is not None:
        return type_
    room = min(max(ROOMY_EXTENT, case.launch.invocations), MOST_SCALARS // prod(extents(type_)[1:]))
    return replace(type_, shape=(room, *type_.shape[1:]))
