"""Giving a user's function only such arguments and results as the host can supply and read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import prod

import numpy as np

from spvcheck.compilers.releases import Release
from spvcheck.families.files.file_case import is_kernel
from spvcheck.families.files.matrix_hosting import with_matrices_hosted
from spvcheck.families.files.units import Unit
from spvcheck.ir.builtin import (
    F32,
    I1,
    I8,
    I32,
    INDEX,
    MemRefType,
    TensorType,
)
from spvcheck.ir.kernel import (
    KernelCase,
    Launch,
    by_value,
    extents,
    is_memref,
    kernel,
    scalar_of,
)
from spvcheck.ir.program import Value, used_in
from spvcheck.ir.rewriting import function_type, map_values
from spvcheck.reference import layout
from spvcheck.reference.elements import is_f8
from spvcheck.reference.requirements import is_emulated
from spvcheck.semantics import dataflow, push_constants
from spvcheck.semantics.images import is_image
from spvcheck.semantics.inputs import pools
from spvcheck.semantics.matrix_buffers import is_matrix
from spvcheck.semantics.ops import ENTRIES, OpWriter, entry_of
from spvcheck.semantics.ops.launch import AXES
from spvcheck.semantics.ops.memory import BUFFER, PHYSICAL, PUSH_CONSTANT, UNIFORM, WORKGROUP, allocator_of
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import lanes_of, like
from spvcheck.semantics.symbolic.terms import UnmodelledError

MOST_SHOWN_ELEMENTS = 16


class HostInterface(OpWriter):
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


def tensor_bits(case: KernelCase, argument: Value) -> Array:
    """Of the constant that stands for it."""
    bits = dict(case.pinned).get(argument.id, pools(scalar_of(argument.type), 32)["signed"])
    return np.resize(np.array(bits, object), prod(extents(argument.type)))


def limits_of(case: KernelCase, run: KernelCase) -> Iterator[str]:
    """In words, how the kernel that is run says less than the one that was written."""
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
