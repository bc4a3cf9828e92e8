"""A kernel to compile and run: a function, with its inputs, its target and how to compile it.

The host supplies the function's arguments, and reads back its results and the memrefs among its arguments.
"""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from math import prod
from typing import Any, Literal, get_args

from spvcheck.errors import InputError
from spvcheck.ir import program
from spvcheck.ir.builtin import (
    ComplexType,
    IndexType,
    MemRefType,
    MmaMatrixType,
    ScalarType,
    TensorType,
    Type,
    VectorType,
)
from spvcheck.ir.case import Json, Options
from spvcheck.ir.parser import parse_target
from spvcheck.ir.printer import stored_text
from spvcheck.ir.program import Operation, Value
from spvcheck.ir.reader import read_generic
from spvcheck.ir.spirv_module import ASSUME_FINITE
from spvcheck.ir.target import Target

ENTRY = "kernel"
DYNAMIC_EXTENT = 3
"""The size that every dynamic dimension has at run time."""

Route = Literal["gpu", "func", "lean"]
"""The GPU pass; every dialect's own pass on a `func.func`; or only those of the kernel's dialects."""
ByValue = tuple[tuple[int, tuple[int, ...]], ...]
"""Some numbers for each of some values, by their ids."""
_SHAPED = VectorType, TensorType, MemRefType
_HOLDING = VectorType, TensorType, MemRefType, ComplexType, MmaMatrixType


@dataclass(frozen=True)
class Launch:
    workgroup: tuple[int, int, int] = (1, 1, 1)
    groups: tuple[int, int, int] = (1, 1, 1)

    @property
    def invocations(self) -> int:
        return prod(self.workgroup) * prod(self.groups)


@dataclass(frozen=True)
class KernelCase:
    module: Operation
    """Of `func.func`s as MLIR 22 has them. The last is the kernel, and the others are its callees."""
    target: Target
    options: Options = Options()  # noqa: RUF009 (frozen)
    route: Route = "gpu"
    passes: tuple[str, ...] = ()
    """Passes of the SPIR-V dialect that run after the conversion, and must not change results."""
    seed: int | None = 0
    """Makes up the input vectors. With None, the pinned one is the only one."""
    pinned: ByValue = ()
    """The first input vector: the bits of each argument's scalars, in row-major order."""
    ranges: ByValue = ()
    """For some integer arguments, the least and the greatest input."""
    prove: bool = False
    """Whether the prover is asked too."""
    launch: Launch = Launch()
    before: tuple[str, ...] = ()
    """Arguments for a run of mlir-opt ahead of the conversion, which must not change results either."""
    special_values: bool = False
    """Whether it also runs on NaN, infinities and signed zeros, with its binary held to IEEE 754."""
    solved_inputs: bool = True
    """Whether the search for inputs may ask z3."""

    @property
    def assumes_finite(self) -> bool:
        return not ASSUME_FINITE.isdisjoint(self.passes)

    @property
    def function(self) -> Operation:
        return self.module.entry.ops[-1]

    @property
    def arguments(self) -> tuple[Value, ...]:
        return self.function.entry.arguments

    @property
    def ops(self) -> tuple[Operation, ...]:
        """The function's own, without its return."""
        return self.function.entry.body

    @property
    def results(self) -> tuple[Value, ...]:
        return self.function.entry.yields

    @cached_property
    def callees(self) -> dict[str, Operation]:
        return {function.symbol: function for function in self.module.entry.body}

    @cached_property
    def operations(self) -> list[Operation]:
        """All but terminators, at any depth. An op comes after those of its regions or its callee."""
        return list(self.reached(self.ops))

    def reached(self, ops: Sequence[Operation]) -> Iterator[Operation]:
        for op in ops:
            for block in (self.callees[op.callee] if self.callees and op.callee else op).blocks:
                yield from self.reached(block.body)
            yield op

    @cached_property
    def types(self) -> list[Type]:
        """Those of all values, each once."""
        values = (value for op in program.walk(self.module) for value in program.defined_by(op))
        return list(dict.fromkeys(program.types_of(values)))

    def __hash__(self) -> int:
        return hash((self.module, self.target.version, self.route, self.passes, self.seed, self.pinned))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How Hypothesis shows it. In full, it would bury the reproducer under pages of fields."""
        printer.text(f"<kernel of {', '.join(op.name for op in self.operations)} for {self.target.vce}>")


def kernel(
    arguments: Sequence[Value],
    ops: Sequence[Operation],
    results: Sequence[Value] = (),
    callees: Sequence[Operation] = (),
) -> Operation:
    """The module of a `KernelCase`."""
    return program.module([*callees, program.function(ENTRY, arguments, ops, results)])


def is_memref(value: Value) -> bool:
    return isinstance(value.type, MemRefType)


def is_returnable(value: Value) -> bool:
    """Whether a kernel can hand it to the host."""
    return not isinstance(value.type, MemRefType | TensorType)


def scalar_of(type_: Type) -> ScalarType:
    while isinstance(type_, _HOLDING):
        type_ = type_.element
    if not isinstance(type_, ScalarType):
        raise TypeError(f"{type_} is not made of scalars")
    return type_


def width_of(type_: ScalarType, index_width: int) -> int:
    return index_width if isinstance(type_, IndexType) else type_.width


def extents(type_: Type) -> tuple[int, ...]:
    """The shape of the array of scalars that a value of this type is at run time."""
    if isinstance(type_, ComplexType):
        return (2,)
    if isinstance(type_, _SHAPED):
        own = tuple([DYNAMIC_EXTENT if size is None else size for size in type_.shape or ()])
        return own + extents(type_.element)
    return ()


def shape_of(memref: MemRefType | TensorType) -> tuple[int, ...]:
    """At run time, and without the lanes of its elements."""
    return extents(memref)[: len(memref.shape or ())]


def to_json(case: KernelCase) -> Json:
    return {
        "program": stored_text(case.module),
        "target": str(case.target),
        "emulate": case.options.emulate,
        "index_width": case.options.index_width,
        "route": case.route,
        "passes": list(case.passes),
        "seed": case.seed,
        "pinned": {str(value): list(bits) for value, bits in case.pinned},
        "ranges": {str(value): list(bounds) for value, bounds in case.ranges},
        **({"prove": True} if case.prove else {}),
        **({"launch": [*map(list, astuple(case.launch))]} if case.launch != Launch() else {}),
        **({"before": list(case.before)} if case.before else {}),
        **({"special_values": True} if case.special_values else {}),
        **({} if case.solved_inputs else {"solved_inputs": False}),
    }


def from_json(stored: Json) -> KernelCase:
    module = read_generic(stored["program"])
    if not any(op.is_function for block in module.blocks for op in block.ops[-1:]):
        raise InputError("its program does not end in a function")
    if stored["route"] not in get_args(Route) or stored["index_width"] not in (32, 64):
        raise InputError(f"there is no route {stored['route']} with an index of {stored['index_width']} bits")
    return KernelCase(
        module,
        parse_target(stored["target"]),
        Options(stored["emulate"], stored["index_width"]),
        stored["route"],
        tuple(stored["passes"]),
        stored["seed"],
        by_value(stored["pinned"]),
        by_value(stored["ranges"]),
        stored.get("prove", False),
        Launch(*((x, y, z) for x, y, z in stored.get("launch", ()))),
        tuple(stored.get("before", ())),
        special_values=stored.get("special_values", False),
        solved_inputs=stored.get("solved_inputs", True),
    )


def by_value(numbers: dict[Any, Any]) -> ByValue:
    return tuple(sorted((int(id), tuple(each)) for id, each in numbers.items()))
