"""Making a kernel that can be run out of a user's function: its arguments, its results and its launch."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from math import prod

import numpy as np

from spvcheck.compilers.recipe import Step
from spvcheck.compilers.releases import Release
from spvcheck.families.files import hosting, lifting, runline, source_names
from spvcheck.families.files.file_case import is_kernel
from spvcheck.families.files.lifting import UnliftableError
from spvcheck.families.files.reading import Parsed
from spvcheck.families.files.units import Unit, runnable
from spvcheck.families.kernels import pipelines
from spvcheck.families.kernels.traits import is_emulated
from spvcheck.ir import program
from spvcheck.ir.builtin import F32, I1, I32, INDEX, MemRefType, TensorType, Type
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import (
    ARGUMENT,
    INPUT,
    OUTPUT,
    KernelCase,
    Launch,
    Op,
    Region,
    Value,
    extents,
    next_id,
    scalar_of,
    shape_of,
    used_values,
    values_of,
    walk,
)
from spvcheck.ir.target import Target
from spvcheck.oracles.array_layout import is_valid
from spvcheck.oracles.positions import Undecided
from spvcheck.semantics import dataflow
from spvcheck.semantics.inputs import pools
from spvcheck.semantics.interpreter import MOST_SCALARS, interpret, obstacle
from spvcheck.semantics.ops.launch import AXES, OF_THE_GRID
from spvcheck.semantics.ops.memory import ALLOCATORS, BUFFER, UNIFORM, WORKGROUP

DEFAULT_GROUPS = 2
"""Along each axis on which a kernel without a known grid asks where it is."""
ROOMY_EXTENT = 256
MOST_SHOWN_ELEMENTS = 16

_CONVERSION = re.compile(r"(?:test-)?convert-(?:(\w+)-)?to-spirv")
_USUAL = re.compile(
    r"map-memref-spirv-storage-class|reconcile-unrealized-casts|spirv-(?:lower-abi|update-vce).*"
)
_AFTERWARDS = re.compile(
    r"canonicalize|cse|inline|spirv-rewrite-inserts|spirv-canonicalize-gl|spirv-webgpu-prepare"
)
_ALSO_LOWERS = {"gpu": ("arith", "memref", "scf", "vector"), "scf": ("arith", "memref", "func")}
_MISFITS = (ValueError, LookupError, TypeError, AssertionError, ArithmeticError, AttributeError)


@dataclass(frozen=True)
class Wrapped:
    kernel: KernelCase
    names: source_names.Names
    limits: tuple[str, ...]
    """In words, how the kernel says less than the function. A proof holds only with these."""


def wrap(
    unit: Unit, parsed: Parsed, release: Release, steps: Sequence[Step] = (), *, emulate: bool = True
) -> Wrapped:
    """`steps` are the user's own, if any. Raises UnliftableError."""
    if unit.target is None:
        raise UnliftableError("the reference does not know all of its target")
    if not release.kernels:
        raise UnliftableError("kernels do not run on this release")
    try:
        body = lifting.lift(unit, parsed, release)
        case = KernelCase(
            (), runnable(unit.target), Options(emulate), "gpu" if is_kernel(unit.op) else "lean"
        )
        case = _with_passes(case, body, steps) if steps else case
        launches = [Launch(unit.workgroup, groups) for groups in _grids(unit, body)]
        choices = [replace(case, ops=_Wrapper(unit, body, one).ops(), launch=one) for one in launches]
        case, limits = next((one for one in _variants(choices) if _runs(one[0])), (choices[0], ()))
        _refuse_undefined_memory(case)
        pipelines.recipe(case, release)
        return Wrapped(case, source_names.names(body), (*limits, *_limits(body)))
    except (*_MISFITS, Undecided) as error:
        raise UnliftableError("it uses a form of an op that the reference does not model") from error


def _refuse_undefined_memory(case: KernelCase) -> None:
    """The interpreter gives these a meaning that the source does not have."""
    for op in walk(case.ops):
        for memref in (value.type for value in values_of(op) if isinstance(value.type, MemRefType)):
            if memref.space == UNIFORM and dataflow.has_effects(replace(op, regions=())):
                raise UnliftableError(f"{op.name} writes to uniform memory")
            if memref.layout and not is_valid(replace(memref, shape=shape_of(memref))):
                raise UnliftableError(f"{memref} has a layout that MLIR documents as invalid")


def _variants(choices: list[KernelCase]) -> Iterator[tuple[KernelCase, tuple[str, ...]]]:
    """As it is, and then in ways that more inputs suit, each with its limits."""
    yield from ((case, ()) for case in choices)
    for case in choices:
        roomy = dataflow.map_types(case.ops, partial(_roomy, case))
        static = ("a static size in the place of a dynamic one",) * (roomy != case.ops)
        yield replace(case, ops=roomy), static
        yield replace(case, ops=tuple(map(_small, roomy))), (*static, "index arguments of 0 or 1")
    if choices[0].launch == Launch():
        hosted = replace(choices[0], ops=hosting.hosted(choices[0].ops))
        yield hosted, ("spvcheck's own loads and stores in the place of those at constant indices",)


def _limits(body: Region) -> Iterator[str]:
    used = {value for op in walk(body.ops) for value in op.operands}
    tensors = [value for op in body.ops for value in op.results if isinstance(value.type, TensorType)]
    if any(isinstance(value.type, TensorType) for value in body.arguments):
        yield "one value of each tensor"
    if any(
        prod(extents(one.type)) > MOST_SHOWN_ELEMENTS
        for one in tensors
        if one in body.yields or one not in used
    ):
        yield f"only the first {MOST_SHOWN_ELEMENTS} elements of a tensor compared"
    if any(isinstance(value.type, MemRefType) for value in body.yields):
        yield "no returned memref compared"
    if any(op.name.startswith("gpu.") and op.results for op in walk(body.ops)):
        yield "a launch of one invocation"


def _runs(case: KernelCase) -> bool:
    return not obstacle(case) and (interpret(case).races or bool(interpret(case).defined.any()))


def _small(op: Op) -> Op:
    """Several free indices that add up to a subscript are seldom all small at once."""
    return (
        replace(op, attributes=op.attributes or (0, 1))
        if op.name == INPUT and op.result.type == INDEX
        else op
    )


def _roomy(case: KernelCase, type_: Type) -> Type:
    """A dynamic size is small at run time. Where that is too small, a larger static one stands in."""
    if not isinstance(type_, MemRefType) or not type_.shape or type_.shape[0] is not None:
        return type_
    room = min(max(ROOMY_EXTENT, case.launch.invocations), MOST_SCALARS // prod(extents(type_)[1:]))
    return replace(type_, shape=(room, *type_.shape[1:]))


def _grids(unit: Unit, body: Region) -> list[tuple[int, int, int]]:
    if unit.groups:
        return [unit.groups]
    if any(op.name in OF_THE_GRID and op.get("upper_bound") for op in program.walk(unit.op)):
        return [(1, 1, 1)]
    asked = {op.attributes[0] for op in walk(body.ops) if op.name in OF_THE_GRID}
    x, y, z = (DEFAULT_GROUPS if axis in asked else 1 for axis in AXES)
    return list(dict.fromkeys([(x, y, z), (1, 1, 1)]))


def _with_passes(case: KernelCase, body: Region, steps: Sequence[Step]) -> KernelCase:
    """The user's passes decide what is run: their conversions must reach every op, and the others run too."""
    passes = [(name, options) for name, options in runline.passes(steps) if not _USUAL.fullmatch(name)]
    conversions = {
        at: found[1] for at, (name, _) in enumerate(passes) if (found := _CONVERSION.fullmatch(name))
    }
    if not conversions:
        raise UnliftableError(
            f"no conversion to SPIR-V is among the passes: {' '.join(dict(passes)) or 'none'}"
        )
    if None in conversions.values():
        raise UnliftableError("kernels are not run through convert-to-spirv")
    lowered = {one for name in conversions.values() for one in (name, *_ALSO_LOWERS.get(name, ()))}
    for op in walk(body.ops):
        if op.name != "arith.constant" and op.name.partition(".")[0] not in lowered:
            raise UnliftableError(f"the passes do not lower {op.name}")
    before = [f"--{name}={options}".rstrip("=") for name, options in passes[: min(conversions)]]
    after = [name for name, _ in passes[min(conversions) :] if not _CONVERSION.fullmatch(name)]
    if others := [name for name in after if not _AFTERWARDS.fullmatch(name)]:
        raise UnliftableError(f"kernels are not run through {others[0]}")
    said = " ".join(passes[at][1] for at in conversions)
    options = Options(
        case.options.emulate and not re.search("(?:scalar-types)=(?:false|0)", said),
        64 if re.search(r"use-64bit-index(?!=false|=0)", said) else 32,
    )
    route = "gpu" if options.index_width == 64 else case.route
    return replace(case, options=options, route=route, passes=tuple(after), before=tuple(before))


class _Wrapper:
    def __init__(self, unit: Unit, body: Region, launch: Launch) -> None:
        assert unit.target
        self._unit, self._target, self._body, self._launch = unit, unit.target, body, launch
        self._ids = count(next_id([Op("", regions=(body,))]))
        self._ops: list[Op] = []

    def ops(self) -> tuple[Op, ...]:
        body, declared = self._body, len(program.split_signature(self._unit.op.get("function_type") or "")[0])
        self._ops += map(self._source, body.arguments[:declared])
        # A gpu.func's workgroup and private memory follows its arguments.
        moved = {op.result: self._in_buffer(op.result) for op in self._ops if op.name == ARGUMENT}
        for value in body.arguments[declared:]:
            assert isinstance(value.type, MemRefType)
            if value.type.space != WORKGROUP:
                raise UnliftableError(f"the reference does not model the attribution {value.type}")
            self._ops.append(Op(ALLOCATORS[WORKGROUP], (), (value,)))
        self._ops += body.ops
        used = used_values(body.ops)
        # Tests of a conversion drop their results, which are then all that there is to look at.
        unused = [(op, value) for op in body.ops for value in op.results if value not in used]
        if self._launch == Launch():
            for value in dict.fromkeys([*body.yields, *(value for _, value in unused)]):
                self._hand_back(value)
        elif not any(map(dataflow.has_effects, body.ops)):
            self._hand_back_from_each([value for _, value in unused if value.type in (INDEX, I1, I32, F32)])
        return dataflow.substitute(self._ops, moved)

    def _source(self, value: Value) -> Op:
        if isinstance(value.type, MemRefType):
            return Op(ARGUMENT, (), (value,))
        if isinstance(value.type, TensorType):
            # No buffer can pass a tensor in, so it is a constant.
            if None in (value.type.shape or ()) or not extents(value.type) or not prod(extents(value.type)):
                raise UnliftableError(f"the reference does not model an argument of type {value.type}")
            pool = pools(scalar_of(value.type), 32)["signed"]
            return Op(
                "arith.constant", (), (value,), tuple(np.resize(pool, prod(extents(value.type))).tolist())
            )
        return Op(INPUT, (), (value,), self._bounds(value))

    def _bounds(self, index: Value) -> tuple[int, ...]:
        """An argument that is always used as a subscript has to be within that dimension."""
        sizes = []
        for op in self._body.ops if index.type == INDEX else ():
            for at, memref in enumerate(value.type for value in op.operands):
                if isinstance(memref, MemRefType) and op.name.endswith((".load", ".store", ".atomic_rmw")):
                    places = zip(op.operands[at + 1 :], shape_of(memref), strict=False)
                    sizes += [size for value, size in places if value == index and size]
        return (0, min(sizes) - 1) if sizes else ()

    def _in_buffer(self, value: Value) -> Value:
        """A plain function's memory becomes a storage buffer, if its elements are kept alike there."""
        assert isinstance(value.type, MemRefType)
        moved = replace(value.type, space=BUFFER)
        if value.type.space == BUFFER or (value.type.space == UNIFORM and is_kernel(self._unit.op)):
            return value
        if is_kernel(self._unit.op) or not _stored_alike(value.type, moved, self._target):
            raise UnliftableError(f"no buffer can stand for {value.type}")
        return Value(value.id, moved)

    def _emit(self, name: str, operands: Sequence[Value], result: Type, *attributes: int | str) -> Value:
        self._ops.append(Op(name, tuple(operands), (Value(next(self._ids), result),), attributes))
        return self._ops[-1].result

    def _hand_back(self, value: Value) -> None:
        if isinstance(value.type, TensorType):
            for place in islice(np.ndindex(*extents(value.type)), MOST_SHOWN_ELEMENTS):
                indices = [self._emit("arith.constant", [], INDEX, index) for index in place]
                self._hand_back(self._emit("tensor.extract", [value, *indices], value.type.element))
        elif not isinstance(value.type, MemRefType):
            self._ops.append(Op(OUTPUT, (value,)))

    def _hand_back_from_each(self, values: Sequence[Value]) -> None:
        """Each invocation stores them in elements of its own."""
        sizes = (*self._launch.groups, *self._launch.workgroup)
        names = [(name, axis) for name in ("gpu.block_id", "gpu.thread_id") for axis in AXES]
        spread = [(name, size) for name, size in zip(names, sizes, strict=True) if size > 1 and values]
        place = [self._emit(name, [], INDEX, axis) for (name, axis), _ in spread]
        for value in values:
            if value.type in (INDEX, I1):
                value = self._emit("arith.extui" if value.type == I1 else "arith.index_cast", [value], I32)
            memref = Value(next(self._ids), MemRefType(tuple(size for _, size in spread), value.type))
            self._ops = [Op(ARGUMENT, (), (memref,)), *self._ops, Op("memref.store", (value, memref, *place))]


def _stored_alike(one: MemRefType, other: MemRefType, target: Target) -> bool:
    return is_emulated(one, target) == is_emulated(other, target)
