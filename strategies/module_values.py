"""The values that a function of a generated module can see, and how its operands are chosen among them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from math import prod
from typing import TypeVar

from spvcheck.ir.builtin import (
    BF16,
    F16,
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    IntegerType,
    ScalarType,
    Type,
    VectorType,
)
from spvcheck.ir.program import Operation, Value, defined_by, listed, walk
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    CooperativeMatrixType,
    MatrixType,
    PointerType,
    StructMember,
    StructType,
    members_of,
)
from spvcheck.ir.spirv_dialect import walk as parts_of
from spvcheck.ir.spirv_module import declared_type, is_opencl
from spvcheck.semantics.ops.spirv_signatures import of_lanes
from spvcheck.strategies import combinators as st
from spvcheck.strategies.module_builder import ModuleBuilder, spirv
from spvcheck.strategies.spirv_instances import Knows, OpInstances, constant_text, edge_numbers, number_text

T = TypeVar("T")

OWN_CLASSES = ("Function", "Workgroup", "StorageBuffer", "CrossWorkgroup")
"""The storage classes in which an op that takes a pointer can be given one."""
_SCALARS: tuple[ScalarType, ...] = (*(I32,) * 8, *(F32,) * 4, I64, I64, I16, I8, F16, F64, I1, I1)


def anything(_: object) -> bool:
    return True


@dataclass(frozen=True)
class Scope:
    """What a caller wants of modules. Its predicates are keys of caches, so make each only once."""

    executable: bool | None = None
    """True: functions are defined for all inputs. False: any declarations and ops, only to compile."""
    ops: Callable[[str], bool] = anything
    """Of the names of the ops in executable modules."""
    types: Callable[[Type], bool] = anything
    """Of the types of their values."""
    entry_points: bool = True
    """If not, executable modules have only plain functions, and no buffers."""
    kernel: bool | None = None
    """True or False fixes the flavour."""
    instances: Callable[[Operation], bool] = anything
    """Of each op as it is written, with its types and attributes."""
    favoured: tuple[str, ...] = ()
    """The names of ops that should be common."""


class UnsuitableError(Exception):
    """What is being written cannot be completed, and is taken back."""


def scalar_in(type: Type) -> Type:
    return list(parts_of(type))[-1]


def is_number(type: Type) -> bool:
    """Whether it is a scalar or a vector that a buffer can hold."""
    return isinstance(type, ScalarType | VectorType) and scalar_in(type) != I1


def has_constants(type: Type) -> bool:
    return all(isinstance(part, ScalarType | VectorType | ArrayType) for part in parts_of(type))


@cache
def _operand_types(wanted: Callable[[Type], bool], signs: bool) -> Callable[[Type], bool]:
    def allows(type: Type) -> bool:
        if isinstance(type, PointerType) and type.storage_class not in OWN_CLASSES:
            return False
        scalars = [part for part in parts_of(type) if isinstance(part, ScalarType)]
        signed = any(isinstance(one, IntegerType) and one.signedness for one in scalars)
        is_long = any(isinstance(part, VectorType) and part.lanes > 4 for part in parts_of(type))
        return BF16 not in scalars and not is_long and (signs or not signed) and wanted(type)

    return allows


@cache
def _known_ops(wanted: Callable[[str], bool], knows: Knows) -> Knows:
    return cache(lambda text: (not text.startswith("spirv.") or wanted(text.split()[0])) and knows(text))


class Values(ABC):
    """Each result is used by a later op, or else handed to `observe`."""

    def __init__(self, draw: st.DrawFn, b: ModuleBuilder, model: str, knows: Knows, scope: Scope) -> None:
        self.draw, self.b, self.scope, self.kernel = draw, b, scope, is_opencl(b.module)
        self.knows = _known_ops(scope.ops, knows)
        self.has_signs = self.rarely(12)
        self.allows = _operand_types(scope.types, self.has_signs)
        self.lanes: dict[Value, Sequence[float]] = {}
        """Of each constant scalar and vector."""
        self.instances = OpInstances(
            draw, b, model, self.knows, allows=self.allows, known=self.lanes.get, favoured=scope.favoured
        )
        self.palette = [
            one for one in (self.drawn_type() for _ in self.some(1, 2, 2, 3)) if self.allows(one)
        ] or [I32]
        """The few types that most values of this module have, so that they can meet."""
        self.specializes = self.rarely(6)
        self.numbers = [2, 3]
        """Integers that its constants have held."""
        self.relates = False
        """Whether most new integers are related to the last, and not just a few."""
        self.visible: list[Value] = []
        self.unused: list[Value] = []
        self.shared: dict[object, Value] = {}
        """Visible addresses and indices, which need not be made again."""

    @abstractmethod
    def fresh(self, type: Type) -> Value:
        """A value that comes from outside the function."""

    @abstractmethod
    def observe(self, value: Value) -> None:
        """Makes it an output."""

    def pick(self, choices: Sequence[T]) -> T:
        if not choices:
            raise UnsuitableError
        return choices[self.draw(st.integers(0, len(choices) - 1))]

    def rarely(self, one_in: int) -> bool:
        return self.draw(st.rarely(one_in))

    def some(self, *counts: int) -> range:
        return range(self.pick(counts))

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.draw(st.permutations(items))

    def attempt(self, write: Callable[[], object]) -> bool:
        """Keeps what it writes only if the release and the caller take all of it."""
        saved = [
            (
                one,
                {name: copy(held) for name, held in vars(one).items() if isinstance(held, list)},
                dict(vars(one)),
            )
            for one in (self, self.b)
        ]
        self.shared, symbols = dict(self.shared), len(self.b.module.entry.ops)
        try:
            write()
            written = (*self.b.module.entry.ops[symbols:], *self.b.prologue, *self.b.ops)
            if all(map(self._is_wanted, walk(*written, *(op for one in self.b.blocks for op in one.ops)))):
                return True
        except UnsuitableError:
            pass
        for one, lists, others in saved:
            vars(one).update(others | lists)
        return False

    def _is_wanted(self, op: Operation) -> bool:
        wanted = self.scope.types
        if not self.scope.instances(op):
            return False
        return self.knows(op.name) and (wanted is anything or all(wanted(one.type) for one in defined_by(op)))

    @contextmanager
    def nested(self) -> Iterator[None]:
        """For blocks whose values later ones cannot use."""
        outer = self.visible, self.unused, self.shared
        self.visible, self.unused, self.shared = list(self.visible), [], dict(self.shared)
        yield
        self.visible, self.unused, self.shared = outer

    def drawn_type(self) -> Type:
        scalar = self.pick(_SCALARS)
        if self.has_signs and isinstance(scalar, IntegerType) and scalar != I1:
            scalar = replace(scalar, signedness="u" if self.kernel or self.rarely(2) else "s")
        lanes = self.pick((1, 1, 1, 1, 1, 2, 2, 3, 4, 4))
        return of_lanes(scalar, lanes)

    def flat_type(self) -> Type:
        """A scalar or a vector: mostly that of the value that waits to be used."""
        waiting = [one.type for one in self.unused if isinstance(one.type, ScalarType | VectorType)]
        return waiting[-1] if waiting and not self.rarely(3) else self.pick(self.palette)

    def composite_type(self, depth: int = 2) -> Type:
        def part() -> Type:
            return self.composite_type(depth - 1) if depth > 1 and self.rarely(3) else self.flat_type()

        match self.pick(("vector", "vector", "array", "array", "struct", "struct", "matrix")):
            case "array":
                return ArrayType(self.pick((2, 1, 2, 3)), part())
            case "struct":
                return StructType(tuple(StructMember(part()) for _ in self.some(2, 1, 2, 3)))
            case "matrix" if not self.kernel:
                return MatrixType(self.pick((2, 3)), VectorType((self.pick((2, 3)),), F32))
        scalar = scalar_in(self.flat_type())
        assert isinstance(scalar, ScalarType)
        return VectorType((self.pick((2, 3, 4)),), scalar)

    def any_type(self) -> Type:
        return self.composite_type() if self.rarely(4) else self.flat_type()

    def integer_type(self) -> Type:
        own = [one for one in map(scalar_in, self.palette) if isinstance(one, IntegerType) and one != I1]
        return self.pick([I32, *own])

    def computed(self, value: Value | None) -> None:
        if value and not isinstance(value.type, PointerType):
            self.visible.append(value)
            self.unused.append(value)

    def taken(self, value: Value) -> Value:
        self.unused = [one for one in self.unused if one.id != value.id]
        return value

    def supply(self, type: Type) -> Value:
        """Any operand."""
        waiting = [one for one in self.unused if one.type == type]
        if waiting and not self.rarely(4):
            return self.taken(waiting[-1])
        return self.constant(type) if self.rarely(3) else self.unknown(type)

    def unknown(self, type: Type) -> Value:
        """An operand that is no constant."""
        fitting = [one for one in self.visible if one.type == type]
        if fitting and not self.rarely(3):
            return self.taken(self.pick(fitting))
        self.visible.append(value := self.fresh(type))
        return value

    def settle(self) -> None:
        """Observes what is still unused. Integers of one type go out together."""
        while self.unused:
            value = self.unused.pop()
            others = [one for one in self.unused if one.type == value.type]
            if others and is_number(value.type) and isinstance(scalar_in(value.type), IntegerType):
                self.computed(self.b.emit("IAdd", value.type, value, self.taken(others[-1])))
            else:
                self.observe(value)

    def constructed(self, type: Type, part: Callable[[Type], Value]) -> Value:
        members = [type.element] if isinstance(type, CooperativeMatrixType) else members_of(type)
        return self.b.emit("CompositeConstruct", type, *map(part, members))

    def constant(self, type: Type) -> Value:
        """Or the nearest thing, for a type that has no constants."""
        if isinstance(type, PointerType):
            return self.fresh(type)
        if self.specializes and self.rarely(3) and not isinstance(type, CooperativeMatrixType):
            return self.reference(self.spec_constant(type))
        if (
            isinstance(type, VectorType | ArrayType)
            and has_constants(type)
            and self.rarely(12)
            and self.knows("spirv.EXT.ConstantCompositeReplicate")
        ):
            return self.b.emit("EXT.ConstantCompositeReplicate", type, value=self._text(type.element))
        return self.literal(type) if has_constants(type) else self.constructed(type, self.constant)

    def literal(self, type: Type) -> Value:
        if isinstance(type, ScalarType | VectorType):
            return self.exactly(type, *self._numbers(type))
        return self.b.emit("Constant", type, value=self._text(type, whole=True))

    def exactly(self, type: Type, *lanes: float) -> Value:
        value = self.b.emit("Constant", type, value=constant_text(type, lanes))
        self.lanes[value] = lanes
        return value

    def index(self, number: int, type: Type = I32) -> Value:
        if (number, type) not in self.shared:
            self.shared[number, type] = self.exactly(type, number)
        return self.shared[number, type]

    def _text(self, type: Type, *, whole: bool = False) -> str:
        """A whole array of scalars may be written as a tensor."""
        if not isinstance(type, ArrayType):
            return constant_text(type, self._numbers(type))
        *arrays, scalar = parts_of(type)
        shape = [one.length for one in arrays if isinstance(one, ArrayType)]
        if whole and len(shape) == len(arrays) and self.rarely(2):
            texts = [number_text(scalar, self._number(scalar)) for _ in self.some(1, prod(shape))]
            for length in reversed(shape if texts[1:] else ()):
                texts = [f"[{listed(texts[at : at + length])}]" for at in range(0, len(texts), length)]
            return f"dense<{texts[0]}> : tensor<{'x'.join(map(str, (*shape, scalar)))}>"
        texts = [self._text(type.element) for _ in self.some(1, type.length)]
        return f"[{listed((texts * type.length)[: type.length])}]"

    def _numbers(self, type: Type) -> list[float]:
        """Most vectors are splats, as folders want them."""
        lanes = type.lanes if isinstance(type, VectorType) and self.rarely(3) else 1
        return [self._number(scalar_in(type)) for _ in range(lanes)]

    def _number(self, scalar: Type) -> float:
        """An edge, or a number that is related to an earlier one."""
        number = self.pick(edge_numbers(scalar))
        if not isinstance(scalar, IntegerType) or scalar == I1:
            return number
        if self.rarely(4) != self.relates:
            earlier, half = self.numbers[-1], 1 << scalar.width - 1
            multiples = (earlier * self.pick((1, 2, 2, 3, 4)),) * 4
            related = (*multiples, earlier // 2, earlier // 3, -earlier, ~earlier, earlier + 1, earlier - 1)
            number = (self.pick(related) + half) % (2 * half) - half
        self.numbers.append(int(number))
        return number

    def spec_constant(self, type: Type) -> Operation:
        """A new one. The parts of a composite come before it, and may be the same."""
        members = members_of(type)
        if any(map(members_of, members)) or not (members or isinstance(type, ScalarType)):
            raise UnsuitableError  # The dialect's constituents are scalars.
        same = members[1:] and len(set(members)) == 1 and self.rarely(3)
        parts = [f"@{self.spec_constant(one).symbol}" for one in members[: 1 if same else None]]
        number = len(self.b.module.entry.ops)
        name = f'"c{number}"'
        if not members:
            spec_id = 16 + number if self.rarely(2) else None
            return self.b.add(
                spirv("SpecConstant", sym_name=name, default_value=self._text(type), spec_id=spec_id)
            )
        if same and self.rarely(2) and self.knows("spirv.EXT.SpecConstantCompositeReplicate"):
            # The dialect has no way to refer to one.
            self.b.add(
                spirv(
                    "EXT.SpecConstantCompositeReplicate",
                    sym_name=f'"r{number}"',
                    type=type,
                    constituent=parts[0],
                )
            )
        constituents = f"[{listed((parts * len(members))[: len(members)])}]"
        return self.b.add(spirv("SpecConstantComposite", sym_name=name, type=type, constituents=constituents))

    def reference(self, constant: Operation) -> Value:
        return self.b.emit("mlir.referenceof", declared_type(constant), spec_const=f"@{constant.symbol}")
