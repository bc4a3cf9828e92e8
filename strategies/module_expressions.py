"""Ops that compute, in the arrangements that folders and rewrite patterns look for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from spvcheck.ir.builtin import I1, IntegerType, ScalarType, Type, VectorType
from spvcheck.ir.program import Value
from spvcheck.ir.spirv_dialect import CooperativeMatrixType, members_of
from spvcheck.semantics.ops.spirv_ops import SPECIALIZABLE
from spvcheck.strategies.module_builder import spirv
from spvcheck.strategies.module_memory import Variables, indices, paths
from spvcheck.strategies.module_values import UnsuitableError, scalar_in
from spvcheck.strategies.spirv_instances import Choice, Supply

FOLDED_GROUPS = ("arithmetic", "arithmetic", "arithmetic", "bit", "bit", "compare", "logical", "cast")
"""The groups of ops for which the dialect has folders, some more than once."""
_PLAIN_GROUPS = (*FOLDED_GROUPS, "vector", "GL", "GL", "CL", "CL")
_JOINING = '"spirv.CompositeConstruct"(%0, %1) : (vector<2xi32>, i32) -> (vector<3xi32>)'


class Expressions(Variables):
    uniform: bool
    """Whether all invocations reach the block that is being written."""

    def choose(self, groups: tuple[str, ...], first: Type | None = None) -> Choice:
        """An op of one of these groups, or of none but the first's, that takes this type first."""
        for group in self.shuffled(groups)[:4]:
            if found := self.instances.choose(first=first, group=group, uniform=self.uniform):
                return found
        raise UnsuitableError

    def apply(self, choice: Choice, supply: Supply, first: Value | None = None) -> Value | None:
        cooperates = any(isinstance(one, CooperativeMatrixType) for one in choice[1].types)
        if cooperates and not (self.uniform and self.role != "plain" and self.invocations == 8):
            raise UnsuitableError
        result = self.instances.write(*choice, supply, first and self.taken(first))
        self.computed(result)
        return result

    def _operands(self) -> Supply:
        """Any, or constants only, or the same for each of a type."""
        supplies: tuple[Supply, ...] = (
            self.supply,
            self.supply,
            self.supply,
            self.constant,
            cache(self.unknown),
        )
        return self.pick(supplies)

    def operations(self, groups: tuple[str, ...] = _PLAIN_GROUPS) -> None:
        """Each takes the result of the one before."""
        if self.scope.favoured:
            self.rare_operation()
        result = self.apply(self.choose(groups, self.flat_type()), self._operands())
        for _ in self.some(0, 1, 1, 2):
            if result and isinstance(result.type, ScalarType | VectorType):
                supply = self.constant if self.rarely(3) else self.supply
                result = self.apply(self.choose(groups, result.type), supply, result)

    def rare_operation(self, *groups: str) -> None:
        """On whichever types it takes."""
        found = self.instances.choose(group=self.pick(groups) if groups else None, uniform=self.uniform)
        if found is None:
            raise UnsuitableError
        self.apply(found, self._operands())

    def constant_operation(self) -> None:
        self.apply(self.choose(FOLDED_GROUPS, self.flat_type()), self.constant)

    def repeated_operation(self) -> None:
        """One op on its own result, with related constants on one side. Most such ops take two operands."""
        type = self.flat_type()
        for _ in self.some(1, 4, 8, 8):
            entry, signature = self.choose(FOLDED_GROUPS if not self.rarely(8) else _PLAIN_GROUPS, type)
            if signature.result == type and len(signature.operands) == 2:
                break
        value: Value | None = self.unknown(type)
        for _ in self.some(2, 2, 3, 3):
            if value is None:
                break
            if signature.operands[0] != value.type:
                if not (found := self.instances.choose(first=value.type, name=entry.name)):
                    break
                signature = found[1]
            if signature.operands == (value.type,) * 2 and self.rarely(8):
                value = self.apply((entry, signature), _always(self.taken(value)), self.constant(value.type))
            else:
                constants = map(self.constant, signature.operands[1:])
                value = self.instances.write(entry, signature, self.constant, self.taken(value), *constants)
                self.computed(value)
            self.relates = True
        self.relates = False

    def inverse_pair(self) -> None:
        """An op, and then the one that undoes it, with the same other operands."""
        type, others = self.flat_type(), cache(self.supply)
        for _ in range(8):
            entry, signature = self.choose(FOLDED_GROUPS, type)
            if entry.inverse and (result := signature.result):
                back = type if not self.rarely(4) else None
                if inverse := self.instances.choose(first=result, result=back, name=entry.inverse):
                    self.apply(inverse, others, self.apply((entry, signature), others, self.unknown(type)))
                    return
        raise UnsuitableError

    def clamp(self) -> None:
        """Two comparisons that each select one of their operands: mostly a maximum, and then a minimum."""
        type = self.flat_type()
        entry, signature = self.choose(("compare",), type)
        if signature.operands != (type, type):
            raise UnsuitableError
        value, bound = self.unknown(type), self.constant if self.rarely(2) else self.supply
        for is_lower in (True, False):
            limit = bound(type)
            left, right = (limit, value) if is_lower != self.rarely(8) else (value, limit)
            flags = self.instances.write(entry, signature, _always(right), left)
            assert flags
            value = self.b.emit(
                "Select", type, flags, *((limit, value) if self.rarely(8) else (value, limit))
            )
        self.computed(value)

    def condition(self) -> Value:
        """Mostly one that depends on an input."""
        waiting = [one for one in self.unused if one.type == I1]
        if waiting or self.rarely(3):
            return self.supply(I1)
        scalar = scalar_in(self.flat_type())
        if scalar == I1:
            return self.unknown(I1)
        flag = self.apply(self.choose(("compare",), scalar), self.supply, self.unknown(scalar))
        assert flag
        return self.taken(flag)

    def specialized_operation(self) -> None:
        """An op on constants, which the driver is to fold."""
        type, b = scalar_in(self.flat_type()), self.b
        entry, signature = self.choose(FOLDED_GROUPS, type)
        if entry.name not in SPECIALIZABLE or not all(
            isinstance(one, IntegerType) for one in signature.types
        ):
            raise UnsuitableError
        made: list[Value] = []

        def supply(type: Type) -> Value:
            made.append(self.literal(type) if self.rarely(2) else self.reference(self.spec_constant(type)))
            return made[-1]

        start = len(b.ops)
        self.instances.write(entry, signature, supply)
        if any(op.operands for op in b.ops[start:-1]):
            raise UnsuitableError  # An operand needed a guard, which is no constant.
        inner = replace(b.ops.pop(), attributes=())
        self.computed(b.emit("SpecConstantOperation", inner.result.type))
        b.ops[-1] = b.ops[-1].holding((inner, spirv("mlir.yield", inner.results)))

    def composites(self) -> None:
        """One is made, by insertions or at once, and some parts of it are read."""
        visible = [one for one in self.visible if members_of(one.type)]
        type = self.pick(visible).type if visible and self.rarely(3) else self.composite_type()
        makers: tuple[Callable[[Type], Value], ...] = (
            self._filled,
            self._changed,
            self._assembled,
            self.supply,
        )
        self.computed(whole := self.pick(makers)(type))
        for _ in self.some(0, 1, 1, 2):
            self.computed(self.extract(self.taken(whole), *self.pick(list(paths(type))[1:])))

    def insertions(self) -> None:
        self.computed(self.pick((self._filled, self._filled, self._changed))(self.composite_type()))

    def _inserted(self, whole: Value, places: Sequence[tuple[tuple[int, ...], Type]]) -> Value:
        for path, type in places:
            whole = self.b.emit(
                "CompositeInsert", whole.type, self.supply(type), whole, indices=indices(path)
            )
        return whole

    def _filled(self, type: Type) -> Value:
        """Every member of an undefined value is inserted. A few chains then go on, or use a link again."""
        places = [((place,), member) for place, member in enumerate(members_of(type))]
        start = self.supply(type) if self.rarely(4) else self.b.undef(type)
        if start in self.visible and self.rarely(2):
            self.computed(start := self._inserted(start, places[:1]))
            places = places[1:]
        whole = self._inserted(start, self.shuffled(places) if self.rarely(4) else places)
        if self.rarely(4):
            self.computed(whole)
            return self._inserted(whole, [self.pick(list(paths(type))[1:])])
        return whole

    def _changed(self, type: Type) -> Value:
        """Some parts are replaced, at any depth, in their order or not."""
        places = [self.pick(list(paths(type))[1:]) for _ in self.some(1, 2, 2, 3)]
        return self._inserted(
            self.supply(type), places if self.rarely(2) else sorted(places, key=lambda one: one[0])
        )

    def _assembled(self, type: Type) -> Value:
        """A vector may be made of shorter vectors."""
        if not isinstance(type, VectorType) or type.lanes < 3 or self.rarely(2) or not self.knows(_JOINING):
            return self.constructed(type, self._operands())
        parts = [VectorType((2,), type.element), *[type.element] * (type.lanes - 2)]
        return self.b.emit("CompositeConstruct", type, *map(self.supply, self.shuffled(parts)))


def _always(value: Value) -> Supply:
    return lambda type: value
