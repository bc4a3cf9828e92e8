"""Assembles a program on tensors op by op. The builder of kernels fills the scalar bodies."""

from collections.abc import Callable, Collection, Sequence
from itertools import count
from math import prod
from typing import Any

from spvcheck.ir import program
from spvcheck.ir.affine import AffineLayout, BinaryExpression, Dimension
from spvcheck.ir.builtin import I1, I32, INDEX, FloatType, IntegerType, ScalarType, TensorType, Type
from spvcheck.ir.kernel import by_value, scalar_of
from spvcheck.ir.program import Block, Value, used_in
from spvcheck.ir.tensor_case import MAIN, TensorCase
from spvcheck.semantics.ops import ENTRIES, FORMS, OPS
from spvcheck.semantics.ops.linalg_ops import LOOP_INDEX, PRODUCTS, YIELD, Loops, generic_op, projections
from spvcheck.semantics.ops.tensor_ops import array_text, pad_attributes, segments, sizes_of, slice_attributes
from spvcheck.strategies.kernel_builder import KernelBuilder, Palette

Shape = tuple[int, ...]

_INTEGER_REDUCTIONS = ("addi", "addi", "maxsi", "minsi", "maxui", "minui", "muli", "andi", "ori", "xori")
_FLOAT_REDUCTIONS = ("addf", "addf", "maximumf", "minimumf", "maxnumf", "minnumf", "mulf")
"""Associative and commutative, so that the order of a reduction is open."""
_LARGEST, _ATTEMPTS = 2048, 12


class _BodyBuilder(KernelBuilder):
    """A body's arguments become tensors. An index is that of a loop."""

    def __init__(self, outer: "TensorBuilder", rank: int, *, shares: bool = False) -> None:
        super().__init__(outer.choose, outer.palette, outer.names, FORMS)
        self._ids, self._rank, self._shares = outer.ids, rank, shares
        self._shared: dict[object, list[Value]] = {}
        self._taken: list[Value] = []
        self._element = outer.element
        self.inputs: dict[Value, tuple[int, int] | None] = {}

    def scalar(self) -> ScalarType:
        return self._element

    def argument(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        if type_ != INDEX:
            self.inputs[value := super().argument(type_)] = within
            return value
        if not self._rank:
            return self.constant(INDEX, 1)
        return self.emit(LOOP_INDEX.name, [], [INDEX], (("dim", f"{self.choose(self._rank)} : i64"),))[0]

    def value(self, type_: Type, within: tuple[int, int] | None = None) -> Value:
        """With `shares`, all ops take the same few arguments, and none takes another's result."""
        if not self._shares:
            return super().value(type_, within)
        known = self._shared.setdefault((type_, within), [])
        if not (free := [one for one in known if one not in self._taken]):
            known.append(self.argument(type_, within))
        self._taken.append(free[0] if free else known[-1])
        return self._taken[-1]

    def add_named(self, name: str) -> None:
        self._taken = []
        self.add(OPS[name])

    def ends(self) -> list[Value]:
        """The results that nothing uses, as elements."""
        used = used_in(*self.ops)
        unused = [value for op in self.ops if op.operands for value in op.results if value not in used]
        return [self.cast(one, I32) if one.type == INDEX else one for one in unused]

    def cast(self, value: Value, type_: Type) -> Value:
        """As a named op converts its inputs."""
        if value.type == type_:
            return value
        name = "extf" if isinstance(type_, FloatType) else "index_cast" if value.type == INDEX else "extsi"
        return self.emit(f"arith.{name}", [value], [type_])[0]

    def block(self, arguments: Sequence[Value], yields: Sequence[Value]) -> Block:
        return Block(tuple(arguments), (*self.ops, YIELD.make(yields, [])))

    def fresh(self, type_: Type) -> Value:
        return Value(next(self._ids), type_)


class TensorBuilder(KernelBuilder):
    """`sizes` are those to draw dimensions from. An argument's dimensions of size `dynamic` are dynamic."""

    def __init__(
        self,
        choose: Callable[[int], int],
        palette: Palette,
        ops: Sequence[str],
        sizes: Sequence[int],
        dynamic: int | None = None,
    ) -> None:
        super().__init__(choose, palette, ops, FORMS)
        self._sizes, self._dynamic = sizes, dynamic
        self.shapes: dict[Value, Shape] = {}
        """At run time."""
        self.element: ScalarType = I32
        """That of a chain's first tensor."""

    @property
    def ids(self) -> "count[int]":
        return self._ids

    def program(self, target: str, seed: int) -> TensorCase:
        used = used_in(*self.ops)
        results = [one for op in self.ops for one in op.results if one in self.shapes and one not in used]
        module = program.module([program.function(MAIN, self._arguments, self.ops, results)])
        return TensorCase(
            module, target, self._dynamic or TensorCase.dynamic, seed, (), by_value(self._ranges)
        )

    # Tensors.

    def input(self, shape: Shape, element: Type, within: tuple[int, int] | None = None) -> Value:
        sizes = tuple(None if size == self._dynamic else size for size in shape)
        self.shapes[value := self.argument(TensorType(sizes, element), within)] = shape
        return value

    def latest(self, *, ranks: Sequence[int] = (1, 2, 2, 3)) -> Value:
        """The last tensor that was made, or else a new argument."""
        made = [one for op in self.ops for one in op.results if one in self.shapes][-1:]
        if made and len(self.shapes[made[0]]) in ranks:
            return made[0]
        shape = [self.pick(self._sizes) for _ in range(self.pick(ranks))]
        while prod(shape) > _LARGEST and len(shape) > 1:
            shape[shape.index(max(shape))] = min(*self._sizes, 4)
        return self.input(tuple(shape), self.element)

    def _index(self, size: int) -> Value | None:
        """The size as that of a dynamic dimension, if one has it."""
        for value, shape in self.shapes.items():
            for axis, stated in enumerate(sizes_of(value)):
                if stated is None and shape[axis] == size:
                    return self.emit("tensor.dim", [value, self.constant(INDEX, axis)], [INDEX])[0]
        return None

    def _made(self, name: str, operands: Sequence[Value], type_: Type, shape: Shape, *more: Any) -> Value:
        self.shapes[value := self.emit(name, operands, [type_], *more)[0]] = shape
        return value

    def _empty(self, shape: Shape, element: Type, static: Collection[int] = ()) -> Value:
        """The dimensions at the places `static` are so even if another of their size is dynamic."""
        indices = [None if axis in static else self._index(size) for axis, size in enumerate(shape)]
        sizes = tuple(None if index else size for index, size in zip(indices, shape, strict=True))
        return self._made("tensor.empty", [*filter(None, indices)], TensorType(sizes, element), shape)

    def _named(self, name: str, inputs: Sequence[Value], output: Value, attribute: Any, body: Block) -> Value:
        return self._made(name, [*inputs, output], output.type, self.shapes[output], attribute, [(body,)])

    def _copying(
        self, name: str, source: Value, shape: Shape, attribute: tuple[str, str], places: Sequence[int] = ()
    ) -> Value:
        """`places` says where each dimension of the source goes. It must be as static there."""
        body, element = _BodyBuilder(self, 0), scalar_of(source.type)
        arguments = [body.fresh(element), body.fresh(element)]
        static = [place for axis, place in enumerate(places) if sizes_of(source)[axis] is not None]
        output = self._empty(shape, element, static)
        return self._named(name, [source], output, (attribute,), body.block(arguments, arguments[:1]))

    def _accumulator(self, shape: Shape, element: ScalarType) -> Value:
        if self.pick((False, False, True)):
            return self.input(shape, element)
        start = self.constant(element, self.pick((0, 0, None)))
        return self._copying("linalg.fill", start, shape, segments(1, 1))

    def _generic(self, inputs: Sequence[Value], outputs: Sequence[Value], loops: Loops, body: Block) -> None:
        results = [Value(next(self._ids), one.type) for one in outputs]
        self.shapes |= {result: self.shapes[one] for result, one in zip(results, outputs, strict=True)}
        self.ops.append(generic_op([*inputs, *outputs], results, loops, body))

    # Steps.

    def each(self, names: Sequence[str], shape: Shape) -> None:
        """One result for each of these ops, straight from the arguments."""
        body = _BodyBuilder(self, len(shape), shares=True)
        for name in names:
            body.add_named(name)
        self._elementwise(body, shape, [])

    def elementwise(self) -> None:
        source = self.latest(ranks=(1, 2, 2, 3, 0) if self.ops else (1, 2, 2, 3))
        body = self._computing_on(source, self.pick((1, 2, 3, 4)))
        self._elementwise(body, self.shapes[source], [source])

    def _body_on(self, source: Value) -> _BodyBuilder:
        body = _BodyBuilder(self, len(self.shapes[source]))
        body.argument(scalar_of(source.type))
        return body

    def _computing_on(self, source: Value, count: int) -> _BodyBuilder:
        """An op chooses its own types, so the first is drawn until it takes the source."""
        for _ in range(_ATTEMPTS):
            body = self._body_on(source)
            body.add_op()
            if next(iter(body.inputs)) in used_in(*body.ops):
                break
        for _ in range(count - 1):
            body.add_op()
        return body

    def _inputs(self, body: _BodyBuilder, shape: Shape, given: Sequence[Value]) -> dict[Value, Sequence[int]]:
        """A tensor for each of the body's arguments, with its loops. Some are broadcast or transposed."""
        axes = list(range(len(shape)))
        found: dict[Value, Sequence[int]] = dict.fromkeys(given, axes)
        for value, within in list(body.inputs.items())[len(given) :]:
            own = self.pick((axes, axes, axes, axes[1:], axes[:-1], axes[::-1])) if given else axes
            found[self.input(tuple(shape[axis] for axis in own), value.type, within)] = own
        return found

    def _elementwise(self, body: _BodyBuilder, shape: Shape, given: Sequence[Value]) -> None:
        yields, inputs = body.ends(), self._inputs(body, shape, given)
        outputs = [self._empty(shape, one.type) for one in yields]
        loops = projections(len(shape), *inputs.values(), *[range(len(shape))] * len(outputs))
        block = body.block([*body.inputs, *(body.fresh(one.type) for one in yields)], yields)
        self._generic(list(inputs), outputs, loops, block)

    def _combined(self, body: _BodyBuilder, term: Value) -> tuple[Value, Value]:
        """The body's argument for the accumulator, and its next value."""
        names = _FLOAT_REDUCTIONS if isinstance(term.type, FloatType) else _INTEGER_REDUCTIONS
        name, so_far = self.pick(names[-3:] if term.type == I1 else names), body.fresh(term.type)
        return so_far, body.emit(f"arith.{name}", [term, so_far], [term.type])[0]

    def reduction(self) -> None:
        source = self.latest()
        shape, is_fused = self.shapes[source], self.pick((False, True))
        body = self._computing_on(source, 1) if is_fused else self._body_on(source)
        axes = range(len(shape))
        reduced = self.pick(([axes[-1]], [axes[-1]], [0], [*axes] if prod(shape) <= 256 else [0]))
        kept = [axis for axis in axes if axis not in reduced]
        term = body.ends()[-1] if is_fused else next(iter(body.inputs))
        inputs, (so_far, total) = self._inputs(body, shape, [source]), self._combined(body, term)
        output = self._accumulator(tuple(shape[axis] for axis in kept), scalar_of(term.type))
        block = body.block([*body.inputs, so_far], [total])
        if is_fused or sizes_of(output) != tuple(sizes_of(source)[axis] for axis in kept):
            self._generic(list(inputs), [output], projections(len(shape), *inputs.values(), kept), block)
        else:
            self._named("linalg.reduce", [source], output, (("dimensions", array_text(reduced)),), block)

    def window(self) -> None:
        """A convolution along the last dimension, with any combiner."""
        source = self.latest(ranks=(1, 2))
        (*outer, length), element = self.shapes[source], scalar_of(source.type)
        width, stride, rank = min(length, self.pick((2, 3, 4))), self.pick((1, 1, 2)), len(outer) + 2
        loops = projections(rank, range(rank - 1), [rank - 1], range(rank - 1))
        place = Dimension(rank - 2) if stride == 1 else BinaryExpression("*", Dimension(rank - 2), stride)
        indices = (*loops.maps[0].results[:-1], BinaryExpression("+", place, Dimension(rank - 1)))
        body = self._body_on(source)
        body.argument(element)
        name = "arith.mulf" if isinstance(element, FloatType) else "arith.muli"
        so_far, total = self._combined(body, body.emit(name, list(body.inputs), [element])[0])
        output = self._accumulator((*outer, (length - width) // stride + 1), element)
        loops = Loops((AffineLayout(rank, 0, indices), *loops.maps[1:]), loops.reduced)
        block = body.block([*body.inputs, so_far], [total])
        self._generic([source, self.input((width,), element)], [output], loops, block)

    def product(self) -> None:
        name = self.pick((*PRODUCTS, *list(PRODUCTS)[:1] * 4))
        left_axes, *others = (one.results for one in PRODUCTS[name].maps)
        left = self.latest(ranks=[len(left_axes)])
        element = scalar_of(left.type)
        if element == I1:
            return self.reduction()
        sizes = {axis: min(self.pick(self._sizes), 32) for axes in others for axis in axes}
        sizes |= zip(left_axes, self.shapes[left], strict=True)
        right, result = (tuple(sizes[axis] for axis in axes) for axes in others)
        is_float = isinstance(element, FloatType)
        wide: ScalarType = FloatType("f32") if is_float else IntegerType(32)
        total = self.pick((element, wide)) if getattr(element, "width", 32) < 32 else element
        body, kind = _BodyBuilder(self, 0), "f" if is_float else "i"
        arguments = [body.fresh(element), body.fresh(element), body.fresh(total)]
        term = body.emit(f"arith.mul{kind}", [body.cast(one, total) for one in arguments[:2]], [total])
        block = body.block(arguments, body.emit(f"arith.add{kind}", [arguments[2], *term], [total]))
        inputs = [left, self.input(right, element)]
        self._named(name, inputs, self._accumulator(result, total), (segments(2, 1),), block)
        return None

    def transpose(self) -> None:
        source = self.latest(ranks=(2, 2, 3))
        shape = self.shapes[source]
        order = (
            (1, 0) if len(shape) == 2 else self.pick(((0, 2, 1), (1, 0, 2), (2, 0, 1), (1, 2, 0), (2, 1, 0)))
        )
        result = tuple(shape[axis] for axis in order)
        places = [order.index(axis) for axis in range(len(shape))]
        self._copying("linalg.transpose", source, result, ("permutation", array_text(order)), places)

    def broadcast(self) -> None:
        source = self.latest(ranks=(1, 2))
        shape = self.shapes[source]
        axis = self.choose(len(shape) + 1)
        result = (*shape[:axis], min(self.pick(self._sizes), 8), *shape[axis:])
        places = [place for place in range(len(result)) if place != axis]
        self._copying("linalg.broadcast", source, result, ("dimensions", array_text([axis])), places)

    def _part(self, whole: Value) -> tuple[Shape, Shape, Shape]:
        """The offsets, sizes and strides of a slice."""
        rows = []
        for extent in self.shapes[whole]:
            stride = self.pick((1, 1, 1, 2))
            most = (extent - 1) // stride + 1
            size = self.pick([most, max(most - 1, 1), *(one for one in self._sizes if one < most)])
            rows.append((self.choose(extent - (size - 1) * stride), size, stride))
        offsets, sizes, strides = zip(*rows, strict=True)
        return offsets, sizes, strides

    def extract_slice(self) -> None:
        whole = self.latest()
        offsets, shape, strides = self._part(whole)
        indices = [self._index(size) for size in shape]
        sizes = tuple(None if index else size for index, size in zip(indices, shape, strict=True))
        operands, type_ = [whole, *filter(None, indices)], TensorType(sizes, scalar_of(whole.type))
        self._made(
            "tensor.extract_slice", operands, type_, shape, slice_attributes(offsets, sizes, strides, 1)
        )

    def insert_slice(self) -> None:
        whole = self.latest()
        offsets, shape, strides = self._part(whole)
        part = self.input(shape, scalar_of(whole.type))
        sizes = sizes_of(part)
        indices = [self._index(size) for size, stated in zip(shape, sizes, strict=True) if stated is None]
        operands, attributes = (
            [part, whole, *filter(None, indices)],
            slice_attributes(offsets, sizes, strides, 2),
        )
        self._made("tensor.insert_slice", operands, whole.type, self.shapes[whole], attributes)

    def _resized(self, source: Value, shape: Shape) -> TensorType:
        """Dynamic where the source is."""
        sizes = (stated and size for stated, size in zip(sizes_of(source), shape, strict=True))
        return TensorType(tuple(sizes), scalar_of(source.type))

    def pad(self) -> None:
        source = self.latest()
        pairs = [self.pick(((0, 0), (1, 1), (0, 1), (1, 3), (2, 2), (3, 0))) for _ in self.shapes[source]]
        shape = tuple(size + sum(pair) for size, pair in zip(self.shapes[source], pairs, strict=True))
        end = ENTRIES["tensor.yield"].make([self.constant(scalar_of(source.type))], [])
        block = Block(tuple(Value(next(self._ids), INDEX) for _ in shape), (end,))
        attributes = pad_attributes(*zip(*pairs, strict=True))
        self._made("tensor.pad", [source], self._resized(source, shape), shape, attributes, [(block,)])

    def concat(self) -> None:
        first = self.latest()
        shape, element = self.shapes[first], scalar_of(first.type)
        axis = self.choose(len(shape))
        more = self.pick((shape[axis], self.pick(self._sizes)))
        parts = [first, self.input((*shape[:axis], more, *shape[axis + 1 :]), element)]
        joined = (*shape[:axis], shape[axis] + more, *shape[axis + 1 :])
        sizes = list(self._resized(first, joined).shape or ())
        sizes[axis] = sizes_of(parts[1])[axis] and sizes[axis]
        type_, attribute = TensorType(tuple(sizes), element), ("dim", f"{axis} : i64")
        self._made("tensor.concat", self.pick((parts, parts[::-1])), type_, joined, (attribute,))

    def reshape(self) -> None:
        """Splits the last dimension, or joins the last two."""
        source = self.latest()
        (*outer, last), stated, element = self.shapes[source], sizes_of(source), scalar_of(source.type)
        factors = [n for n in (2, 3, 4) if last % n == 0 and None not in stated and len(stated) < 3]
        if factors and (not outer or self.pick((True, False))):
            shape = (*outer, factor := self.pick(factors), last // factor)
            attributes = _grouping(len(shape)), ("static_output_shape", array_text(shape))
            self._made("tensor.expand_shape", [source], TensorType(shape, element), shape, attributes)
        elif outer:
            shape = (*outer[:-1], outer[-1] * last)
            type_ = TensorType((*stated[:-2], None if None in stated[-2:] else shape[-1]), element)
            self._made("tensor.collapse_shape", [source], type_, shape, (_grouping(len(stated)),))
        else:
            self.broadcast()


def _grouping(rank: int) -> tuple[str, str]:
    return "reassociation", str([*([axis] for axis in range(rank - 2)), [rank - 2, rank - 1]])
