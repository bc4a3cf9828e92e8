"""Making a kernel that can be run out of a user's function: its arguments, its results and its launch."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import prod

import numpy as np

from spvcheck import families
from spvcheck.compilers.recipe import Step
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.families.files import changes, completing, given_passes, grids, hosting, source_names
from spvcheck.families.files.file_case import is_kernel
from spvcheck.families.files.matrix_hosting import with_matrices_hosted
from spvcheck.families.files.npz import Supplied
from spvcheck.families.files.units import Unit, runnable
from spvcheck.ir import program
from spvcheck.ir.builtin import (
    F32,
    I1,
    I8,
    I32,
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
    is_memref,
    kernel,
    scalar_of,
    shape_of,
)
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Operation, Value, defined_by, used_in, walk
from spvcheck.ir.rewriting import function_type, map_ops, map_types, map_values
from spvcheck.oracles.array_layout import is_valid
from spvcheck.oracles.positions import Undecided
from spvcheck.reference import layout, spaces
from spvcheck.reference.elements import is_f8
from spvcheck.reference.requirements import is_emulated
from spvcheck.semantics import dataflow, push_constants
from spvcheck.semantics.images import IMAGE, is_image
from spvcheck.semantics.inputs import pools
from spvcheck.semantics.interpreter import MOST_SCALARS, interpret, obstacle
from spvcheck.semantics.matrix_buffers import is_matrix
from spvcheck.semantics.ops import ENTRIES, OpWriter, entry_of
from spvcheck.semantics.ops.launch import AXES
from spvcheck.semantics.ops.memory import BUFFER, PHYSICAL, PUSH_CONSTANT, UNIFORM, WORKGROUP, allocator_of
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import lanes_of, like
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.semantics.upgrading import upgraded

ROOMY_EXTENT = 256
MOST_SHOWN_ELEMENTS = 16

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
        single = _Wrapper(unit, replace(written, launch=Launch(unit.workgroup)), release).case()
        unit = replace(unit, workgroup=grids.workgroup(unit, single))
        single = replace(single, launch=Launch(unit.workgroup))
        launches = [Launch(unit.workgroup, groups) for groups in grids.choices(unit, single)]
        choices = [_Wrapper(unit, replace(written, launch=launch), release).case() for launch in launches]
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
            (*limits, *_limits(written, case)),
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


def tensor_bits(case: KernelCase, argument: Value) -> Array:
    """Of the constant that stands for it."""
    bits = dict(case.pinned).get(argument.id, pools(scalar_of(argument.type), 32)["signed"])
    return np.resize(np.array(bits, object), prod(extents(argument.type)))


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


def _limits(case: KernelCase, run: KernelCase) -> Iterator[str]:
    tensors = [value for value in (*case.results, *_unused(case)) if isinstance(value.type, TensorType)]
    if any(isinstance(value.type, TensorType) for value in case.arguments):
        yield "one value of each tensor"
    if any(prod(extents(value.type)) > MOST_SHOWN_ELEMENTS for value in tensors):
        yield f"only the first {MOST_SHOWN_ELEMENTS} elements of a tensor compared"
    if any(is_memref(value) and value not in _views(case) for value in case.results):
        yield "no returned memref compared"
    if _views(case).intersection((*case.results, *_unused(case))):
        yield "only the first elements of a view compared"
    if run.launch == Launch() and any(entry_of(op).kind == "launch" and op.results for op in case.operations):
        yield "a launch of one invocation"


def _unused(case: KernelCase) -> list[Value]:
    """Tests of a conversion drop their results, which are then all that there is to look at."""
    used = used_in(*case.ops)
    return [value for op in case.ops for value in op.results if value not in used]


def _views(case: KernelCase) -> set[Value]:
    """The memrefs that its ops make of others, and whose elements lie at static strides and offsets."""
    return {
        value
        for op in case.ops
        for value in op.results
        if isinstance(value.type, MemRefType) and entry_of(op).moves and any(map(is_memref, op.operands))
        if (place := layout.strides_and_offset(value.type)) and None not in (*place[0], place[1])
    }


def _runs(case: KernelCase) -> bool:
    return not obstacle(case) and (interpret(case).races or bool(interpret(case).defined.any()))


def _roomy(case: KernelCase, type_: Type) -> Type:
    """A dynamic size is small at run time. Where that is too small, a larger static one stands in."""
    if not isinstance(type_, MemRefType) or not type_.shape or type_.shape[0] is not None:
        return type_
    room = min(max(ROOMY_EXTENT, case.launch.invocations), MOST_SCALARS // prod(extents(type_)[1:]))
    return replace(type_, shape=(room, *type_.shape[1:]))


class _Wrapper(OpWriter):
    """Gives a function only such arguments and results as the host can supply and read."""

    def __init__(self, unit: Unit, written: KernelCase, release: Release) -> None:
        super().__init__(written.module)
        self._has_images = release.image_loads and not written.target.is_kernel
        self._unit, self._written = unit, written
        self._arguments: list[Value] = []
        self._results: list[Value] = []
        self._renamed: dict[Value, Value] = {}

    def case(self) -> KernelCase:
        written, declared = self._written, len(function_type(self._unit.op)[0])
        for value in written.arguments[:declared]:
            self._take(value)
        moved = self._renamed | {
            value: self._in_buffer(value) for value in self._arguments if is_memref(value)
        }
        # A gpu.func's workgroup and private memory follows its arguments.
        for value in written.arguments[declared:]:
            allocator = allocator_of(value.type)
            if not allocator or getattr(value.type, "space", None) != WORKGROUP:
                raise UnmodelledError(f"the reference does not model the attribution {value.type}")
            self.ops.append(allocator.make((), [value]))
        self.ops += written.ops
        if written.launch == Launch():
            for value in dict.fromkeys([*written.results, *_unused(written)]):
                self._hand_back(value)
        elif not any(map(dataflow.has_effects, written.ops)):
            self._hand_back_from_each([one for one in _unused(written) if one.type in (INDEX, I1, I32, F32)])
            self._results += filter(is_matrix, _unused(written))
        module = kernel(self._arguments, self.ops, self._results, written.module.entry.body)
        module = map_values(module, lambda value: moved.get(value, value))
        # An argument that is always used as a subscript has to be within that dimension.
        sizes = dataflow.indexed_sizes(written.ops)
        ranges = {value.id: (0, sizes[value] - 1) for value in self._arguments if value in sizes}
        return with_matrices_hosted(replace(written, module=module, ranges=by_value(ranges)))

    def _take(self, value: Value) -> None:
        """No buffer can pass a tensor in, so it is a constant. An 8-bit float comes as its bits."""
        if is_f8(lanes_of(value)[1]):
            self._arguments.append(Value(value.id, like(value.type, I8)))
            self._renamed[value] = self.emit("arith.bitcast", self._arguments[-1:], value.type)
        elif self._is_long(value):
            self._renamed[value] = self._gathered(value)
        elif not isinstance(value.type, TensorType):
            self._arguments.append(value)
        elif None in (value.type.shape or ()) or not extents(value.type) or not prod(extents(value.type)):
            raise UnmodelledError(f"the reference does not model an argument of type {value.type}")
        else:
            self.ops.append(
                ENTRIES["arith.constant"].make((), [value], tensor_bits(self._written, value).tolist())
            )

    def _is_long(self, value: Value) -> bool:
        """Whether it is a vector that the target has, but of which MLIR cannot parse an array."""
        return lanes_of(value)[0] in ((8,), (16,)) and self._written.target.allows("Vector16")

    def _gathered(self, value: Value) -> Value:
        """From a buffer of its lanes, which takes its place among the arguments."""
        (length,), element = lanes_of(value)
        self._arguments.append(buffer := Value(value.id, MemRefType((length,), element)))
        indices = [self.emit("arith.constant", [], INDEX, [lane]) for lane in range(length)]
        first, *others = [self.emit("memref.load", [buffer, index], element) for index in indices]
        vector = self.emit("vector.broadcast", [first], value.type)
        for lane, scalar in enumerate(others, 1):
            vector = self.emit("vector.insert", [scalar, vector], value.type, [lane])
        return vector

    def _in_buffer(self, value: Value) -> Value:
        """A plain function's memory becomes a storage buffer, if its elements are kept alike there."""
        assert isinstance(value.type, MemRefType)
        moved, target = replace(value.type, space=BUFFER), self._unit.target or self._written.target
        if is_image(value.type) and self._has_images:
            return value
        if value.type.space == BUFFER or (value.type.space == UNIFORM and is_kernel(self._unit.op)):
            return value
        if value.type.space == PHYSICAL and target.allows("PhysicalStorageBufferAddresses"):
            return value
        if value.type.space == PUSH_CONSTANT and not (why := push_constants.misuse(self._written)):
            return value
        if value.type.space == PUSH_CONSTANT and is_kernel(self._unit.op):
            raise UnmodelledError(why)
        if is_kernel(self._unit.op) or is_emulated(value.type, target) != is_emulated(moved, target):
            raise UnmodelledError(f"no buffer can stand for an argument of type {value.type}")
        return Value(value.id, moved)

    def _hand_back(self, value: Value) -> None:
        if isinstance(value.type, TensorType):
            for place in islice(np.ndindex(*extents(value.type)), MOST_SHOWN_ELEMENTS):
                indices = [self.emit("arith.constant", [], INDEX, [index]) for index in place]
                self._hand_back(self.emit("tensor.extract", [value, *indices], value.type.element))
        elif is_f8(lanes_of(value)[1]):
            self._results.append(self.emit("arith.bitcast", [value], like(value.type, I8)))
        elif self._is_long(value):
            (length,), element = lanes_of(value)
            self._results += [self.emit("vector.extract", [value], element, [at]) for at in range(length)]
        elif not isinstance(value.type, MemRefType):
            self._results.append(value)
        elif value in _views(self._written):
            sizes = [1 if size is None else size for size in value.type.shape or ()]
            for place in islice(np.ndindex(*sizes), MOST_SHOWN_ELEMENTS):
                indices = [self.emit("arith.constant", [], INDEX, [index]) for index in place]
                self._hand_back(self.emit("memref.load", [value, *indices], value.type.element))

    def _hand_back_from_each(self, values: Sequence[Value]) -> None:
        """Each invocation stores them in elements of its own."""
        sizes = (*self._written.launch.groups, *self._written.launch.workgroup)
        names = [(name, axis) for name in ("gpu.block_id", "gpu.thread_id") for axis in AXES]
        spread = [(name, size) for name, size in zip(names, sizes, strict=True) if size > 1 and values]
        place = [self.emit(name, [], INDEX, axis) for (name, axis), _ in spread]
        for value in values:
            if value.type in (INDEX, I1):
                value = self.emit("arith.extui" if value.type == I1 else "arith.index_cast", [value], I32)
            memref = self.value(MemRefType(tuple(size for _, size in spread), value.type))
            self._arguments.insert(0, memref)
            self.ops.append(ENTRIES["memref.store"].make([value, memref, *place], ()))
