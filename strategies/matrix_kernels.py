"""Kernels on cooperative matrices. Each subgroup keeps to its own part of the buffers that it writes."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from spvcheck.ir.builtin import (
    F16,
    F32,
    I32,
    INDEX,
    FloatType,
    IntegerType,
    MemRefType,
    MmaMatrixType,
    ScalarType,
    StridedLayout,
    Type,
    VectorType,
)
from spvcheck.ir.kernel import KernelCase, Launch
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS, Target
from spvcheck.semantics.ops import matrices
from spvcheck.semantics.ops.launch import BARRIER
from spvcheck.semantics.ops.matrices import SI8, UI8, Tile, stored_as
from spvcheck.semantics.ops.memory import WORKGROUP
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernel_builder import KernelBuilder, choose

_FULL = PRESETS["vulkan-full"]
KHR_TARGET = Target(
    (1, 6),
    _FULL.capabilities | {"CooperativeMatrixKHR", "VulkanMemoryModel"},
    _FULL.extensions | {"SPV_KHR_cooperative_matrix", "SPV_KHR_vulkan_memory_model"},
    subgroup_size=8,
)
EMULATING_TARGET = replace(
    KHR_TARGET, capabilities=frozenset(name for name in KHR_TARGET.capabilities if "Storage" not in name)
)
"""It computes with narrow types, and keeps them in wider elements of its buffers."""
NV_TARGET = replace(
    KHR_TARGET,
    version=(1, 5),
    capabilities=_FULL.capabilities | {"CooperativeMatrixNV"},
    extensions=_FULL.extensions | {"SPV_NV_cooperative_matrix"},
)

_PRODUCTS = (
    (F16, F16, F32), (F16, F16, F16), (SI8, SI8, I32), (UI8, UI8, I32),
    (F16, F16, F32), (F32, F32, F32), (SI8, UI8, I32), (UI8, SI8, I32),
)  # fmt: skip
_SHAPES = ((8, 8, 8),) * 9 + ((16, 16, 16), (16, 8, 16), (8, 16, 4))
"""M, N and K. Lavapipe has the first, and GPUs the next two."""
_CONSTANTS = (F16, F32, I32)
"""No constant has a signedness, and MLIR makes no constant matrix of f64."""
_SELDOM_LOWERED = ("maxf", "minf", "muli")


@st.composite
def matrix_kernels(draw: st.DrawFn, target: Target = KHR_TARGET, without: Collection[str] = ()) -> KernelCase:
    """A product or a loaded matrix, then some ops on its elements, and a store."""
    b = _MatrixBuilder(partial(choose, draw), without=without)
    groups = b.pick((1, 1, 1, 2))
    b.groups, b.size = groups, target.subgroup_size
    m, n, k = b.pick(_SHAPES)
    if b.pick((True, True, False)):
        matrix = b.product(m, n, k)
    else:
        elements = [one for one in matrices.ELEMENT_TYPES if b.has(one)]
        matrix = b.matrix(MmaMatrixType((m, n), b.pick(elements), "COp"))
    for _ in range(b.pick((0, 1, 1, 2))):
        matrix = b.pick((b.elementwise,) * 4 + (b.thread_local, b.through_shared_memory))(matrix)
    b.store(matrix)
    launch = Launch((target.subgroup_size, 1, 1), (groups, 1, 1))
    return b.case((), target, seed=b.pick(range(2**16)), launch=launch)


@st.composite
def each_step(draw: st.DrawFn, target: Target, element: IntegerType | FloatType) -> KernelCase:
    """The ops on elements, each stored apart. Their second operand is uniform, and so seldom has a zero."""
    b = _MatrixBuilder(partial(choose, draw), without=(matrices.FROM_VECTORS.name, matrices.TRANSPOSED.name))
    b.groups, b.size = 1, target.subgroup_size
    type_ = MmaMatrixType(_SHAPES[0][:2], element, "COp")
    operands = [b.load(type_), *b.emit(matrices.CONSTANT.name, [b.argument(element)], [type_])]
    for step in matrices.STEPS:
        if step.endswith("f") == isinstance(element, FloatType) and step not in ("extf", *_SELDOM_LOWERED):
            given = operands[:1] if step in matrices.UNARY else operands
            b.store(*b.emit(matrices.ELEMENTWISE.name, given, [type_], step))
    return b.case((), target, seed=b.pick(range(2**16)), launch=Launch((b.size, 1, 1)))


def _type(value: Value) -> MmaMatrixType:
    assert isinstance(value.type, MmaMatrixType)
    return value.type


class _MatrixBuilder(KernelBuilder):
    groups: int
    size: int
    """Of the one subgroup in each workgroup."""

    def has(self, element: ScalarType) -> bool:
        form = matrices.DOUBLES if isinstance(element, FloatType) else matrices.INTEGERS
        return element in (F16, F32) or self.offers(form.name)

    def matrix(self, type_: MmaMatrixType) -> Value:
        if type_.element in _CONSTANTS and self.pick((False, False, False, True)):
            return self._splat(type_)
        return self.load(type_)

    def product(self, m: int, n: int, k: int) -> Value:
        """Once, or in a loop that carries the sum."""
        left, right, total = self.pick([one for one in _PRODUCTS if all(map(self.has, one))])

        def step(*carried: Value) -> tuple[Value, ...]:
            a, b = (
                self.matrix(MmaMatrixType((m, k), left, "AOp")),
                self.load(MmaMatrixType((k, n), right, "BOp")),
            )
            loads = {
                op.results: matrices.TILE.of(op)
                for op in self._scopes[-1].ops
                if op.name == matrices.LOAD.name
            }
            hints = tuple(
                (f"{name}_transpose", "")
                for name, value in (("a", a), ("b", b))
                if loads.get((value,), Tile(0)).transposed
            )
            return self.emit(matrices.COMPUTE.name, [a, b, carried[-1]], [carried[-1].type], hints)

        start = self.matrix(MmaMatrixType((m, n), total, "COp"))
        if not (self.offers(matrices.IN_LOOPS.name) and self.pick((False, False, False, True))):
            return step(start)[0]
        bounds = [self.constant(INDEX, number) for number in (0, 2, 1)]
        body = self.region([INDEX, start.type], step, "scf.yield")
        return self.emit("scf.for", [*bounds, start], [start.type], None, [body])[0]

    def elementwise(self, matrix: Value) -> Value:
        type_ = _type(matrix)
        steps = [
            step
            for step in matrices.STEPS
            if step.endswith("f") == isinstance(type_.element, FloatType)
            and (step != "extf" or (type_.element == F16 and self.offers(matrices.EXTF.name)))
            and (step in ("addf", "mulf") or self.offers(matrices.MORE_STEPS.name))
            for _ in range(1 if step in _SELDOM_LOWERED else 4)
        ]
        step, operands = self.pick(steps), [matrix]
        if step not in matrices.UNARY:
            # A divisor that varies is zero somewhere in most inputs. MLIR has a pattern for a uniform factor.
            uniform = type_.element in _CONSTANTS and step in ("mulf", "divs", "divu")
            other = self._splat(type_) if uniform and self.pick((True, True, False)) else self.matrix(type_)
            operands.insert(1 if step.startswith("div") else self.pick((1, 0)), other)
        result = replace(type_, element=F32) if step == "extf" else type_
        return self.emit(matrices.ELEMENTWISE.name, operands, [result], step)[0]

    def thread_local(self, matrix: Value) -> Value:
        """Each invocation copies some of its elements to other places of its own."""
        type_ = _type(matrix)
        if not self.offers(matrices.EXTRACT.name) or type_.element in (SI8, UI8):
            return matrix
        places = range(type_.shape[0] * type_.shape[1] // self.size) or [0]
        for _ in range(self.pick((1, 2))):
            source, target = (self.constant(INDEX, self.pick(places)) for _ in range(2))
            (element,) = self.emit(matrices.EXTRACT.name, [matrix, source], [type_.element])
            (matrix,) = self.emit(matrices.INSERT.name, [element, matrix, target], [type_])
        return matrix

    def through_shared_memory(self, matrix: Value) -> Value:
        type_ = _type(matrix)
        rows, columns = type_.shape
        shared = self.argument(MemRefType((rows * columns,), stored_as(type_.element), None, WORKGROUP))
        place = [shared, self.constant(INDEX, 0)]
        self.emit(matrices.STORE.name, [matrix, *place], [], Tile(columns))
        self.emit(BARRIER, [], [])
        tile = Tile(rows, True) if self._transposes() else Tile(columns)
        return self.emit(matrices.LOAD.name, place, [type_], tile)[0]

    def store(self, matrix: Value) -> None:
        place, tile = self._tile(_type(matrix))
        self.emit(matrices.STORE.name, [matrix, *place], [], tile)

    def _splat(self, type_: MmaMatrixType) -> Value:
        scalar = (
            self.argument(type_.element) if self.pick((True, False)) else self.constant(type_.element, None)
        )
        return self.emit(matrices.CONSTANT.name, [scalar], [type_])[0]

    def load(self, type_: MmaMatrixType) -> Value:
        place, tile = self._tile(type_)
        return self.emit(matrices.LOAD.name, place, [type_], tile)[0]

    def _transposes(self) -> bool:
        return self.offers(matrices.TRANSPOSED.name) and self.pick((False, False, True))

    def _tile(self, type_: MmaMatrixType) -> tuple[list[Value], Tile]:
        """A new buffer and a place in it. Margins keep every row aligned."""
        transposed, scalar = self._transposes(), stored_as(type_.element)
        lines, length = type_.shape[:: -1 if transposed else 1]
        lanes = self.pick((1, 1, 1, 1, 1, 2, 4)) if self.offers(matrices.FROM_VECTORS.name) else 1
        element: Type = VectorType((lanes,), scalar) if lanes > 1 else scalar
        length //= lanes
        top, left, gap = self.pick(((0, 0, 0), (0, 0, 0), (0, 0, length), (1, 0, 0), (2, length, 0)))
        width = left + length + gap
        shape = (*[self.groups] * (self.groups > 1), top + lines, width)
        indices = [
            *(self.emit("gpu.block_id", [], [INDEX], "x") if self.groups > 1 else ()),
            self.value(INDEX, (0, top)),
            self.constant(INDEX, left),
        ]
        layout = None
        if len(shape) == 2 and gap and self.pick((False, True)):
            shape, layout = (top + lines, length), StridedLayout((width, 1), self.pick((0, width)))
        return [self.argument(MemRefType(shape, element, layout)), *indices], Tile(width, transposed)
