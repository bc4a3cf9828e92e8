"""What an op's entry holds."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np

from spvcheck.ir.builtin import FloatType
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.program import Attributes, Block, Operation, Region, Value, defined_by, types_of
from spvcheck.semantics.ops.attributes import Attribute, Variant
from spvcheck.semantics.ops.interfaces import Access, Builder, Machine, Symbolic
from spvcheck.semantics.ops.reals import Array, Format, format_of

Meaning = Callable[..., Array | Sequence[Array]]
"""From the machine, the op and its operands to its result or results."""

OpKind = Literal[
    "constant", "elementwise", "cast", "bitcast", "combining", "access", "allocation", "launch", "control",
    "subgroup", "tensor", "other",
]  # fmt: skip
"""`elementwise` ops and casts mean the same for each lane of a vector, of any shape, as for a scalar. A
`bitcast` regroups a vector's bits, and a `combining` op computes on vectors only. The meaning of a
`subgroup` op depends on how invocations are grouped. A `tensor` op is only in programs on tensors."""


class Form(NamedTuple):
    """A form of an op that older releases cannot parse."""

    name: str
    since: int
    sample: str = ""
    """A use of it, on the values that `selfcheck` provides, to try on a build that is not a known release."""


class Spelling(NamedTuple):
    """Up to release `until`, the op's text has `old` in the place of the regular expression `new`."""

    until: float
    new: str
    old: str


NEGATIVE, LEAST = "a negative operand", "the least integer"
RANK_0_VECTORS = Form("rank-0 vectors", 19)
"""In the arith and math dialects."""


@dataclass(frozen=True)
class OpDef:
    name: str
    spell: Callable[[Operation], str]
    """Its custom form after the name, as MLIR 22 reads it, with `printer.REGION` for each region."""
    verify: Callable[[Operation], bool] = lambda op: True
    """Its typing: whether an instance is one that the entry's meanings are for."""
    build: Callable[[Builder, "OpDef"], object] | None = None
    """Generates any well-typed instance. None if it comes with another op, or by another strategy."""
    meaning: Meaning | None = None
    """For the interpreter, which it also tells when it is undefined. None if it is only compiled."""
    symbolic: Symbolic | None = None
    """Likewise for the prover. Without one, no kernel that has the op is proved."""
    kind: OpKind = "other"
    attribute: Attribute | None = None
    """The one that the generator chooses."""
    derived: Callable[[Operation], Attributes] = lambda op: ()
    """Those that follow from its types."""
    access: Access | None = None
    """What it does to the memref among its operands, or for a barrier to all memory."""
    moves: bool = False
    """Whether each scalar of its results is one of its operands'."""
    repeats: bool = False
    """Whether it is a loop."""
    compares: bool = False
    """Whether it orders two integers, so that inputs should give it every order."""
    controls: Callable[[Operation], Iterable[Value]] = lambda op: ()
    """Its indices, bounds or conditions, which do not share the type of its data."""
    constants: Callable[[Operation], Iterable[Value]] = lambda op: ()
    """Its operands that MLIR's verifier takes only from a constant op."""

    expansion: Callable[[Operation, Callable[..., Value]], object] | None = None
    """Emits the same in other ops, for the CPU, if MLIR lowers it by one formula for SPIR-V and the CPU."""

    equivalent: Callable[[Operation, Iterator[int]], Block] | None = None
    """Other ops that are its meaning, for every machine. Their values take these ids."""
    unstructured: bool = False
    """Whether MLIR may lower it to branches without merge instructions."""
    stands_for: str = ""
    """The op that the compiler sees in its place, if another."""

    # For reduction and blame.
    group: str = ""
    """The ops that one helper of the compiler lowers, if they are not all elementwise ops of a dialect."""
    refit: Callable[[Operation, Operation], Operation] = lambda old, new: new
    """Adjusts the attributes and operands of an instance whose types were changed."""
    plainer: Callable[[Operation], Iterable[Operation]] = lambda op: ()
    """The same op in simpler forms, beside those with a plainer variant."""
    features: Callable[[Operation], Iterable[str]] = lambda op: ()
    """What is unusual about an instance, beside its types and its variant."""
    corners: Callable[[Operation, Sequence["Bits"] | None], Iterable[str]] = lambda op, operands: ()
    """The corner cases that these integer operands are in; without operands, all that it has."""

    # For drawing.
    rare: bool = False
    """Whether it appears only in the kernels that look for crashes, because no release gets it to run."""
    why_not_run: str = ""
    """For an op without a meaning: the reason that the coverage table gives."""
    uses: int | None = None
    """How often a sweep uses it on each type, if not the usual number."""
    one_width: bool = False
    """Whether compilers or devices take it at some widths only, so that a sweep gives it one type."""
    narrow_domain: bool = False
    """Whether it is undefined for so many inputs that its uses had better not share one."""
    passes: tuple[str, ...] = ()
    """Passes of the SPIR-V dialect that rewrite what it lowers to."""
    version: tuple[int, int] = (1, 0)
    """The SPIR-V version from which all of its forms lower."""
    capabilities: Callable[[Operation], Iterable[str]] = lambda op: ()
    """Those that a target needs for an instance, beside those of its types."""
    models: tuple[str, ...] = ()
    """The execution models that may reach it, if not all."""

    # Releases.
    since: int = 0
    until: float = float("inf")
    forms: tuple[Form, ...] = ()
    spellings: tuple[Spelling, ...] = ()
    older: tuple[int, Attribute] | None = None
    """The last release that numbers its variants differently, and how."""

    @property
    def dialect(self) -> str:
        return (self.stands_for or self.name).partition(".")[0]

    @property
    def lanewise(self) -> bool:
        return self.kind in ("elementwise", "cast")

    @property
    def converts(self) -> bool:
        return self.kind in ("cast", "bitcast")

    @property
    def computes(self) -> bool:
        return (self.lanewise or self.kind == "combining") and not self.moves

    @property
    def effects(self) -> bool:
        """Whether it may change memory, or order accesses to it."""
        return self.access in ("write", "update")

    @property
    def variants(self) -> tuple[str, ...]:
        return tuple(self.attribute.cases) if isinstance(self.attribute, Variant) else ()

    def indices(self, op: Operation) -> tuple[Value, ...]:
        """Its operands that choose an element or a lane."""
        return tuple(self.controls(op)) if self.kind in ("access", "other") else ()

    def variant(self, op: Operation) -> str:
        return self.attribute.of(op) if isinstance(self.attribute, Variant) else ""

    def make(
        self,
        operands: Sequence[Value],
        results: Sequence[Value],
        attribute: Any = None,
        regions: Sequence[Region] = (),
    ) -> Operation:
        """An instance. Without a value for its attribute, it has the plainest."""
        written = self.attribute.written(attribute, types_of(results)) if self.attribute else ()
        op = Operation(self.name, tuple(operands), tuple(results), written, tuple(regions))
        derived = self.derived(op)
        return Operation(op.name, op.operands, op.results, written + derived, op.regions) if derived else op

    def respelled(self, text: str, release: int) -> str:
        """Its text or its name, as that release has it."""
        for until, new, old in self.spellings:
            text = re.sub(new, old, text) if release <= until else text
        return text


@lru_cache(maxsize=1024)
def equivalent_block(equivalent: Callable[[Operation, Iterator[int]], Block], op: Operation) -> Block:
    """With ids that are neither the kernel's, nor those of an op around this one that still needs them."""
    own = max((value.id for value in defined_by(op)), default=-1)
    return equivalent(op, count(own + 2 << 24))


def moving(
    name: str,
    spell: Callable[[Operation], str],
    verify: Callable[[Operation], bool],
    build: Callable[[Builder, OpDef], object],
    meaning: Meaning,
    **more: Any,
) -> OpDef:
    """An op that only moves scalars about, so that its meaning serves the prover as it is."""
    return OpDef(name, spell, verify, build, meaning, meaning, moves=True, **more)


@dataclass(frozen=True)
class Bits:
    """Integers of one width, read as unsigned (`u`) or signed (`s`)."""

    u: Array
    width: int

    @property
    def s(self) -> Array:
        signed: Array = self.u - (self.u >> (self.width - 1) << self.width)
        return signed


def bits(machine: Machine, value: Value, array: Array) -> Bits:
    return Bits(array, machine.width(value.type))


def sign_corners(op: Operation, operands: Sequence[Bits] | None) -> Iterator[str]:
    """`OpDef.corners` for an op that computes on integers."""
    signed = [(min(one.s), one.width) for one in operands or () if one.width > 1]
    if operands is None or any(least < 0 for least, _ in signed):
        yield NEGATIVE
    if operands is None or any(least == -(1 << width - 1) for least, width in signed):
        yield LEAST


def wrap(numbers: Array, width: int) -> Array:
    """Mathematical integers or truth values as bits of that width."""
    if numbers.dtype != object:
        numbers = numbers.astype(np.int64).astype(object)
    return numbers & ((1 << width) - 1)


def float_format(value: Value) -> Format:
    element = scalar_of(value.type)
    assert isinstance(element, FloatType)
    return format_of(element)
