"""Near misses: a module with one op changed in ways that generic form can write, whatever the op."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import TypeVar

from spvcheck.ir.attribute_values import SEGMENTS
from spvcheck.ir.builtin import I32, ScalarType, Type, VectorType
from spvcheck.ir.program import (
    Block,
    Operation,
    Value,
    defined_by,
    free_in,
    listed,
    next_id,
    references,
    signature,
    split_signature,
    walk,
)
from spvcheck.ir.reader import read_type
from spvcheck.ir.rewriting import function_type, swap
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.semantics.ops import ENTRIES
from spvcheck.strategies import combinators as st
from spvcheck.strategies.module_builder import spirv
from spvcheck.strategies.odd_parts import ATTRIBUTE_VALUES, decoration_names, types_near, values_near
from spvcheck.strategies.spirv_instances import constant_text, edge_numbers

T = TypeVar("T")


def around(module: Operation, op: Operation) -> Operation:
    """The module cut down to an op, its neighbours, the control flow around them and the symbols they use.

    Any other value becomes undefined.
    """
    ops = list(walk(module))[1:]
    parents = {id(inner): outer for outer in ops for block in outer.blocks for inner in block.ops}
    makers = {value: one for one in ops if not one.regions for value in one.results}
    symbols = {one.symbol: one for one in module.entry.ops if one.symbol}
    kept: set[int] = set()

    def keep(one: Operation) -> None:
        if id(one) in kept:
            return
        kept.add(id(one))
        feeders = [makers[value] for value in one.operands if value in makers]
        needed = [maker for maker in feeders if one is op or not maker.operands or _gives_pointer(maker)]
        needed += (block.ops[-1] for block in one.blocks if block.ops)
        needed += filter(None, map(symbols.get, references(replace(one, regions=()))))
        needed += (other for other in module.entry.ops if one.symbol and other.get("fn") == f"@{one.symbol}")
        for other in (*needed, *filter(None, [parents.get(id(one))])):
            keep(other)

    def uses(one: Operation) -> bool:
        if op.symbol:
            return not one.regions and op.symbol in references(one)
        return not set(op.results).isdisjoint(one.operands)

    user = next(filter(uses, ops), op)
    last = next((one for one in ops if not set(user.results).isdisjoint(one.operands)), op)
    for one in (op, user, last):
        keep(one)
    return closed(swap(module, {id(one): () for one in ops if id(one) not in kept}))


def _gives_pointer(op: Operation) -> bool:
    return isinstance(op.result.type, PointerType)


def closed(module: Operation) -> Operation:
    """With an undefined value for each that has no definition."""

    def defining(op: Operation) -> list[Operation]:
        missing = [spirv("Undef", (), [value]) for value in free_in(op)]
        if not missing or op.operands or not (op.regions and op.regions[0]):
            return [*missing, op]
        entry, *others = op.regions[0]
        return [replace(op, regions=((replace(entry, ops=(*missing, *entry.ops)), *others), *op.regions[1:]))]

    return module.with_blocks(
        lambda block: replace(block, ops=tuple(new for op in block.ops for new in defining(op)))
    )


@cache
def _op_names() -> list[str]:
    return [name for name, entry in ENTRIES.items() if entry.dialect == "spirv"]


class _Mutation:
    """Each public method changes `op`, and says how."""

    def __init__(
        self, draw: st.DrawFn, module: Operation, op: Operation, donors: Sequence[Operation]
    ) -> None:
        self.draw, self.module, self.old, self.op, self.donors = draw, module, op, op, donors
        self.before: list[Operation] = []
        self.ids = count(next_id(module))

    def choices(self) -> list[Callable[[], str]]:
        """An op with more attributes or blocks has more that can be wrong with them."""
        op, attributes = self.op, len(self.op.attributes) + len(self.op.properties)
        found = [self.add_attribute, self.add_attribute, self.add_part]
        found += [self.retype_attribute, *[self.drop_attribute, self.alter_attribute] * 2] * min(
            attributes, 3
        )
        if self.old is not self.module:
            found += [self.misplace, self.rename, self.add_operand]
        if op.operands:
            found += [
                self.drop_operand,
                self.other_operand,
                *[self.retype_operand, self.constant_operands] * 2,
            ]
        if op.results:
            found += [self.retype_result] * 2
        if op.operands or op.results:
            found += [self.retype_alike] * 3
        if op.successors:
            found += [self.alter_successors] * 2
        if op.blocks:
            found += [self.alter_regions, *[self.alter_blocks, self.alter_arguments] * 3]
        return found

    def result(self) -> Operation:
        if self.old is self.module:
            return closed(self.op)
        return closed(swap(self.module, {id(self.old): [*self.before, self.op]}))

    def add_attribute(self) -> str:
        donated = [pair for one in self.donors for pair in one.attributes if self.op.get(pair[0]) is None]
        alike = [pair for one in self.donors if one.name == self.op.name for pair in one.attributes]
        name, text = self._pick([pair for pair in alike if pair in donated] * 20 + donated or [("a", "")])
        if self.draw(st.rarely(3)):
            name = self._pick(decoration_names())
        self.op = self.op.set(name, text if self.draw(st.booleans()) else self._pick(ATTRIBUTE_VALUES))
        return f"an added {name} attribute"

    def drop_attribute(self) -> str:
        name, _ = self._attribute()
        self.op = self.op.set(name, None)
        return f"no {name} attribute"

    def retype_attribute(self) -> str:
        name, _ = self._attribute()
        self.op = self.op.set(name, self._pick(ATTRIBUTE_VALUES))
        return f"an odd {name} attribute"

    def alter_attribute(self) -> str:
        name, text = self._attribute()
        if "@" in text and self.draw(st.booleans()):
            other = self._pick(["missing", *(one.symbol for one in walk(self.module) if one.symbol)])
            text = f"[@{other}]" if text.startswith("[") else f"@{other}"
        elif text.startswith("("):
            types = [list(map(read_type, side)) for side in split_signature(text)]
            side = self.draw(st.integers(0, 1))
            types[side] = self._edited(types[side], self._near(self._pick(types[side] or [I32])))
            text = signature(*types)
        elif text.startswith(("!", "vector<")):
            text = str(self._near(read_type(text)))
        else:
            text = self.draw(values_near(text))
        self.op = self.op.set(name, text)
        return f"an odd {name} attribute"

    def add_operand(self) -> str:
        self._set_operands([*self.op.operands, self._pick([*self.op.operands, self._value(self._near(I32))])])
        return "an operand too many"

    def drop_operand(self) -> str:
        self._set_operands(self.op.operands[: self.draw(st.integers(0, len(self.op.operands) - 1))])
        return "too few operands"

    def other_operand(self) -> str:
        """Any value of the module, which need not dominate it, and may be its own result."""
        holder = next(one for one in self.module.entry.ops if any(op is self.old for op in walk(one)))
        values = [value for block in holder.blocks for op in block.ops for value in op.results]
        values += (*defined_by(holder), *self.op.results, *self.op.operands)
        return self._replace_operand(lambda old: self._pick(values), "another operand")

    def retype_operand(self) -> str:
        return self._replace_operand(
            lambda old: self._value(self._near(old.type)), "an operand of another type"
        )

    def constant_operands(self) -> str:
        """Also those for which the op is undefined."""
        self._set_operands(
            [one if self.draw(st.rarely(4)) else self._constant(one) for one in self.op.operands]
        )
        return "constant operands"

    def retype_result(self) -> str:
        results = self._edited(self.op.results, self._value(self._near(self.op.result.type)))
        self.op = replace(self.op, results=tuple(results))
        return "other results"

    def retype_alike(self) -> str:
        """Operands and results that had one type still do, which takes them past the declared constraints."""
        old = self._pick([*self.op.operands, *self.op.results]).type
        new = self._near(old)

        def retyped(values: Sequence[Value]) -> tuple[Value, ...]:
            texts = ((one, str(one.type).replace(str(old), str(new))) for one in values)
            return tuple(
                one if text == str(one.type) else self._value(read_type(text)) for one, text in texts
            )

        self.op = replace(self.op, operands=retyped(self.op.operands), results=retyped(self.op.results))
        return "other types"

    def add_part(self) -> str:
        block = Block((), (spirv(self._pick(("Return", "mlir.merge", "Unreachable"))),))
        if self.old is self.module or self.draw(st.booleans()):
            self.op = replace(self.op, regions=(*self.op.regions, self._pick([(), (block,)])))
            return "a region too many"
        self.op = replace(self.op, results=(*self.op.results, self._value(self._near(I32))))
        return "a result too many"

    def alter_successors(self) -> str:
        regions = (region for one in walk(self.module) for region in one.regions)
        own = next(one for one in regions if any(op is self.old for block in one for op in block.ops))
        labels = [block.label for block in own[1:]] or self.op.successors
        self.op = replace(self.op, successors=tuple(self._edited(self.op.successors, self._pick(labels))))
        return "other successors"

    def alter_regions(self) -> str:
        self.op = replace(self.op, regions=self._pick([(), ((),), ((Block(),),)]))
        return "no region, or an empty one"

    def alter_blocks(self) -> str:
        blocks = self.op.blocks
        place = self.draw(st.integers(0, len(blocks) - 1))
        block, ends = blocks[place], [one.ops[-1] for one in blocks if one.ops]
        end = self._pick([*ends, *map(spirv, ("Return", "Unreachable", "mlir.merge"))])
        others = [(), block.body, (*block.body, replace(end, results=()))]
        if self.draw(st.booleans()):
            blocks[place] = replace(block, ops=self._pick(others))
        else:
            # The block is gone, moves, or is joined by one that nothing branches to.
            blocks.insert(self.draw(st.integers(0, len(blocks))), Block((), others[-1][-1:], "^added"))
            blocks = self._edited([one for one in blocks if one is not block], block)
            labels = {one.label for one in blocks}
            blocks = [
                replace(one, ops=(*one.body, spirv("Unreachable")))
                if one.ops and not labels.issuperset(one.ops[-1].successors)
                else one
                for one in blocks
            ]
        self.op = replace(self.op, regions=(tuple(blocks),))
        return "other blocks"

    def alter_arguments(self) -> str:
        block = self._pick(self.op.blocks)
        added = self._value(self._near(self._pick([one.type for one in block.arguments] or [I32])))
        new = replace(block, arguments=tuple(self._edited(block.arguments, added)))
        self.op = self.op.with_blocks(lambda one: new if one is block else one)
        if self.old.is_function and self.draw(st.booleans()):
            inputs = [one.type for one in self.op.blocks[0].arguments]
            self.op = self.op.set("function_type", signature(inputs, function_type(self.old)[1]))
        return "other block arguments"

    def misplace(self) -> str:
        """A copy of it goes before it, or among the module's symbols; or another op takes its place."""
        copy = self._copy(self.op if self.draw(st.booleans()) else self._pick(self.donors))
        if self.draw(st.booleans()):
            self.before.append(copy)
        elif self.draw(st.booleans()) and not any(op is self.old for op in self.module.entry.ops):
            self.module = self.module.holding((copy, *self.module.entry.ops))
        else:
            self.op = copy
        return "an op out of place"

    def rename(self) -> str:
        group = ENTRIES[self.op.name].group if self.op.name in ENTRIES else ""
        names = [name for name in _op_names() if ENTRIES[name].group == group]
        self.op = replace(self.op, name=self._pick(names if self.draw(st.booleans()) else _op_names()))
        return "the operands and attributes of another op"

    def _copy(self, op: Operation) -> Operation:
        """Without regions or successors, and with values of its own."""
        operands, results = ([self._value(one.type) for one in ones] for ones in (op.operands, op.results))
        empty = ((),) * len(op.regions)
        return replace(op, operands=tuple(operands), results=tuple(results), regions=empty, successors=())

    def _set_operands(self, operands: Sequence[Value]) -> None:
        """The sizes of the segments follow half of the time."""
        sizes, more = self.op.get(SEGMENTS) or "", len(operands) - len(self.op.operands)
        self.op = replace(self.op, operands=tuple(operands))
        numbers = [
            int(one) for one in sizes.partition(":")[2].rstrip(">").split(",") if one.strip().isdigit()
        ]
        if more and numbers and self.draw(st.booleans()):
            place = self.draw(st.integers(0, len(numbers) - 1))
            numbers[place] += more
            self.op = self.op.set(SEGMENTS, f"array<i32: {listed(numbers)}>")

    def _replace_operand(self, change: Callable[[Value], Value], description: str) -> str:
        operands, place = list(self.op.operands), self.draw(st.integers(0, len(self.op.operands) - 1))
        operands[place] = change(operands[place])
        self._set_operands(operands)
        return description

    def _constant(self, old: Value) -> Value:
        if not isinstance(old.type, ScalarType | VectorType):
            return old
        text = constant_text(old.type, [self._pick(edge_numbers(getattr(old.type, "element", old.type)))])
        self.before.append(spirv("Constant", (), [self._value(old.type)], value=text))
        return self.before[-1].result

    def _edited(self, items: Sequence[T], new: T) -> list[T]:
        """With one item gone, replaced or added."""
        place = self.draw(st.integers(0, max(len(items) - 1, 0)))
        middle = self._pick([[], [new], [new], [*items[place : place + 1], new]]) if items else [new]
        return [*items[:place], *middle, *items[place + 1 :]]

    def _attribute(self) -> tuple[str, str]:
        return self._pick((*self.op.properties, *self.op.attributes))

    def _near(self, type: Type) -> Type:
        return self.draw(types_near(type))

    def _value(self, type: Type) -> Value:
        return Value(next(self.ids), type)

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[self.draw(st.integers(0, len(choices) - 1))]


@st.composite
def mutants(
    draw: st.DrawFn, module: Operation, op: Operation, *, whole: bool = False
) -> tuple[Operation, str]:
    """The module, or its part `around` the op, with one or two changes to the op; and what they are."""
    donors = list(walk(module))[1:]
    if not whole:
        # An op with regions is rebuilt when they are cut down, so a mark finds it again.
        marked = replace(op, attributes=(*op.attributes, ("marked", "")))
        module = _cut_down(draw, module, op, marked)
        op = next(one for one in walk(module) if one.get("marked") is not None)
    mutation = _Mutation(draw, module, op, donors)
    mutation.op = op.set("marked", None)
    changes = [draw(st.sampled_from(mutation.choices()))() for _ in range(1 + draw(st.rarely(5)))]
    return mutation.result(), " and ".join(dict.fromkeys(changes))


def _cut_down(draw: st.DrawFn, module: Operation, op: Operation, marked: Operation) -> Operation:
    if op is module:
        return around(marked, draw(st.sampled_from(list(walk(marked))[1:])))
    return around(swap(module, {id(op): [marked]}), marked)
