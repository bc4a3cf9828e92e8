"""Kernels as frozen values.

Three pseudo-ops stand at a kernel's top level for its contact with the host, so that generating and
reducing need not care for plumbing. `input` yields a value that the host supplies, within the closed
range in its attributes if it has any. `output` hands a value back. `argument` yields a memref that
the host fills and reads back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from math import prod
from typing import Any, Literal

from spvcheck.ir.builtin import ComplexType, MemRefType, ScalarType, TensorType, Type, VectorType
from spvcheck.ir.case import Json, Options
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.target import Target

INPUT, OUTPUT, ARGUMENT = "input", "output", "argument"

DYNAMIC_EXTENT = 3
"""The size that every dynamic dimension has at run time."""

Route = Literal["gpu", "func", "lean"]
"""The GPU pass; every dialect's own pass on a `func.func`; or only those of the kernel's dialects."""


@dataclass(frozen=True)
class Value:
    id: int
    type: Type

    def __str__(self) -> str:
        return f"%v{self.id}"

    def __hash__(self) -> int:
        return self.id


@dataclass(frozen=True)
class Op:
    name: str
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    attributes: tuple[Any, ...] = ()
    """Integers and strings, whose meaning is the op's own."""
    regions: tuple["Region", ...] = ()

    @property
    def result(self) -> Value:
        return self.results[0]


@dataclass(frozen=True)
class Region:
    arguments: tuple[Value, ...]
    ops: tuple[Op, ...]
    yields: tuple[Value, ...]


@dataclass(frozen=True)
class Launch:
    workgroup: tuple[int, int, int] = (1, 1, 1)
    groups: tuple[int, int, int] = (1, 1, 1)

    @property
    def invocations(self) -> int:
        return prod(self.workgroup) * prod(self.groups)


@dataclass(frozen=True)
class KernelCase:
    ops: tuple[Op, ...]
    target: Target
    options: Options = Options()  # noqa: RUF009 (frozen)
    route: Route = "gpu"
    passes: tuple[str, ...] = ()
    """Passes of the SPIR-V dialect that run after the conversion, and must not change results."""
    seed: int | None = 0
    """Makes up the input vectors. With None, the pinned one is the only one."""
    pinned: tuple[tuple[int, tuple[int, ...]], ...] = ()
    """The first input vector: for a value's id, the bits of its scalars in row-major order."""
    prove: bool = False
    """Whether the prover is asked too."""
    launch: Launch = Launch()
    before: tuple[str, ...] = ()
    """Arguments for a run of mlir-opt ahead of the conversion, which must not change results either."""

    def __hash__(self) -> int:
        """Of a few parts only: caches ask often, and hashing every op costs as much as they save."""
        names = tuple((op.name, op.results, op.attributes) for op in self.ops)
        return hash((names, self.target, self.seed, self.pinned))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How Hypothesis shows it. In full, it would bury the reproducer under pages of fields."""
        printer.text(f"<kernel of {', '.join(op.name for op in walk(self.ops))} for {self.target.vce}>")


def walk(ops: Sequence[Op]) -> Iterator[Op]:
    """Every op, nested ones before the op that holds them."""
    for op in ops:
        for region in op.regions:
            yield from walk(region.ops)
        yield op


def values_of(op: Op) -> list[Value]:
    """The values that an op itself uses or defines."""
    inner = [value for region in op.regions for value in (*region.arguments, *region.yields)]
    return [*op.operands, *op.results, *inner]


def used_values(ops: Sequence[Op]) -> set[Value]:
    """Those that any op, at any depth, takes or that its regions name."""
    return {value for op in walk(ops) for value in values_of(op) if value not in op.results}


def next_id(ops: Sequence[Op]) -> int:
    return 1 + max((value.id for op in walk(ops) for value in values_of(op)), default=-1)


def scalar_of(type_: Type) -> ScalarType:
    while isinstance(type_, VectorType | ComplexType | TensorType | MemRefType):
        type_ = type_.element
    if not isinstance(type_, ScalarType):
        raise TypeError(f"{type_} is not made of scalars")
    return type_


def extents(type_: Type) -> tuple[int, ...]:
    """The shape of the array of scalars that a value of this type is at run time."""
    if isinstance(type_, ComplexType):
        return (2,)
    if isinstance(type_, VectorType | TensorType | MemRefType):
        own = tuple(DYNAMIC_EXTENT if size is None else size for size in type_.shape or ())
        return own + extents(type_.element)
    return ()


def shape_of(memref: MemRefType) -> tuple[int, ...]:
    """At run time, and without the lanes of its elements."""
    return extents(memref)[: len(memref.shape or ())]


def to_json(case: KernelCase) -> Json:
    return {
        "types": {str(value.id): str(value.type) for op in walk(case.ops) for value in values_of(op)},
        "ops": [_op_to_json(op) for op in case.ops],
        "target": str(case.target),
        "emulate": case.options.emulate,
        "index_width": case.options.index_width,
        "route": case.route,
        "passes": list(case.passes),
        "seed": case.seed,
        "pinned": {str(value): list(bits) for value, bits in case.pinned},
        **({"prove": True} if case.prove else {}),
        **({"launch": [*map(list, astuple(case.launch))]} if case.launch != Launch() else {}),
        **({"before": list(case.before)} if case.before else {}),
    }


def _op_to_json(op: Op) -> Json:
    regions = [
        {
            "arguments": [value.id for value in region.arguments],
            "ops": [_op_to_json(inner) for inner in region.ops],
            "yields": [value.id for value in region.yields],
        }
        for region in op.regions
    ]
    fields = {
        "name": op.name,
        "operands": [value.id for value in op.operands],
        "results": [value.id for value in op.results],
        "attributes": list(op.attributes),
        "regions": regions,
    }
    return {name: field for name, field in fields.items() if field}


def from_json(stored: Json) -> KernelCase:
    known = {int(number): Value(int(number), parse_type(text)) for number, text in stored["types"].items()}

    def values(holder: Json, field: str) -> tuple[Value, ...]:
        return tuple(known[number] for number in holder.get(field, ()))

    def ops(holder: Json) -> tuple[Op, ...]:
        return tuple(
            Op(
                op["name"],
                values(op, "operands"),
                values(op, "results"),
                tuple(op.get("attributes", ())),
                tuple(
                    Region(values(r, "arguments"), ops(r), values(r, "yields")) for r in op.get("regions", ())
                ),
            )
            for op in holder["ops"]
        )

    return KernelCase(
        ops(stored),
        parse_target(stored["target"]),
        Options(stored["emulate"], stored["index_width"]),
        stored["route"],
        tuple(stored["passes"]),
        stored["seed"],
        tuple(sorted((int(number), tuple(bits)) for number, bits in stored["pinned"].items())),
        stored.get("prove", False),
        Launch(*((x, y, z) for x, y, z in stored.get("launch", ()))),
        tuple(stored.get("before", ())),
    )
