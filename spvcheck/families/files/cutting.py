"""Reductions that take ops, regions, blocks, results and arguments out of generic IR."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from spvcheck.families.files import editing
from spvcheck.families.files.editing import mend, rewrite, substitute
from spvcheck.ir.program import Block, Operation, Value, references, symbol, walk

T = TypeVar("T")

# Up to this many ops, every pair of them and every value in another's place is worth a try.
FEW = 12


def runs(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """All, halves, quarters and so on down to each item, the later ones first."""
    size = 2 * len(items)
    while size > 1:
        size = (size + 1) // 2
        for start in reversed(range(0, len(items), size)):
            yield items[start : start + size]


def removable(op: Operation, *, in_function: bool = False) -> list[Operation]:
    """The ops inside this one, except terminators."""
    found = []
    in_function = in_function or op.is_function
    for block in op.blocks:
        for inner in block.ops:
            if inner is not block.ops[-1] or not (in_function or inner.name.endswith("_end")):
                found.append(inner)
            found += removable(inner, in_function=in_function)
    return found


class Cutter:
    def __init__(self, module: Operation) -> None:
        self.module = module
        self.ops = list(walk(module))
        self.functions = [op for op in self.ops if op.is_function]
        self.work = [(function, op) for function in self.functions for op in removable(function)]
        self.makers = {value: op for op in self.ops for value in op.results}
        self.order = {id(op): number for number, op in enumerate(self.ops)}

    def isolations(self) -> Iterator[Operation]:
        """Each op alone, its operands as arguments. Then each end of a chain with all that feeds it."""
        if len(self.work) < 2:
            return
        forms = {
            (op.name, *(v.type for v in (*op.operands, *op.results)), op.properties): (f, op)
            for f, op in self.work
        }
        # The odd one out is the likeliest.
        counts = Counter(word for form in forms for word in set(form[:-1]))
        for form in sorted(
            forms, key=lambda form: (bool(forms[form][1].regions), min(map(counts.__getitem__, form[:-1])))
        ):
            yield self._only(forms[form][0], [forms[form][1]])
        used = editing.used_in(self.module)
        ends = [
            (function, op)
            for function in self.functions
            for block in function.blocks
            for op in block.ops
            if (op.operands or op.regions) and not any(value in used for value in op.results)
        ]
        for function, ops in sorted(
            ((f, self._feeders(op)) for f, op in ends), key=lambda pair: len(pair[1])
        ):
            yield self._only(function, ops)

    def _feeders(self, last: Operation) -> list[Operation]:
        found, waiting = {id(last): last}, [last]
        while waiting:
            for value in editing.lacking(waiting.pop()):
                if (maker := self.makers.get(value)) and id(maker) not in found:
                    found[id(maker)] = maker
                    waiting.append(maker)
        return sorted(found.values(), key=lambda op: self.order[id(op)])

    def _only(self, function: Operation, ops: Sequence[Operation], *, constants: bool = False) -> Operation:
        """The module with one function of just these ops, and the symbols that it needs."""
        ends = [block.ops[-1] for block in function.blocks if block.ops and not block.ops[-1].successors]
        returned = ops[-1].operands if editing.is_return(ops[-1]) else ()
        body = (*(op for op in ops if not editing.is_return(op) and not op.successors), *ends[:1])
        lone = replace(function, regions=((replace(function.blocks[0], ops=body),),))
        lone = editing.without_unused_arguments(mend(editing.returning(lone, returned), constants=constants))
        return _without_unneeded(
            rewrite(self.module, {id(function): [lone]}), symbol(function.get("sym_name"))
        )

    def pairs(self) -> Iterator[Operation]:
        """Each op on zeros, and with one op that feeds it."""
        if len(self.work) <= 4 * FEW:
            for function, op in self.work:
                yield self._only(function, [op], constants=True)
            for function, op in self.work:
                for value in dict.fromkeys(op.operands):
                    if value in self.makers:
                        yield self._only(function, [self.makers[value], op])

    def deletions(self) -> Iterator[Operation]:
        for run in runs(removable(self.module)):
            cut = rewrite(self.module, {id(op): () for op in run})
            lean = editing.without_dead_ops(cut)
            yield editing.map_ops(mend(lean), _lean_function)
            yield mend(lean, constants=True)
            yield mend(cut)
            yield mend(cut, constants=True)

    def shortcuts(self) -> Iterator[Operation]:
        """Open a region up, follow a branch, or use another value in a result's place."""
        for op in self.ops[1:]:
            for region in op.regions:
                if len(region) == 1 and not op.is_function:
                    yield from self._opened(op, region[0])
            if op.regions and not op.is_function:
                yield from self._narrowed(op)
            for number, region in enumerate(op.regions):
                for blocks in ((), *_straightened(region)):
                    regions = (*op.regions[:number], blocks, *op.regions[number + 1 :])
                    yield mend(rewrite(self.module, {id(op): [replace(op, regions=regions)]}))
        for function, op in self.work:
            for result in op.results[:FEW]:
                for other in self._same_typed(function, op, result):
                    changed = substitute(self.module, {result: other})
                    yield (
                        changed
                        if op.results[1:]
                        else substitute(rewrite(self.module, {id(op): ()}), {result: other})
                    )

    def _same_typed(self, function: Operation, op: Operation, result: Value) -> list[Value]:
        values = [*op.operands, *function.blocks[0].arguments]
        if len(self.work) <= FEW:
            values += [value for one in self.ops[: self.order[id(op)]] for value in one.results]
        return [value for value in dict.fromkeys(values) if value.type == result.type][:3]

    def _opened(self, op: Operation, block: Block) -> Iterator[Operation]:
        yielded = block.ops[-1].operands if block.ops else ()
        others = {
            old: new
            for old, new in zip(op.results[::-1], yielded[::-1], strict=False)
            if old.type == new.type
        }
        for body in (block.ops[:-1], block.ops):
            yield mend(substitute(rewrite(self.module, {id(op): body}), others))

    def _narrowed(self, op: Operation) -> Iterator[Operation]:
        """Without one result and what its regions yield for it; for a loop, without what it carries too."""
        for place in range(-len(op.results), 0):

            def drop(values: tuple[Value, ...], place: int = place) -> tuple[Value, ...]:
                return values[:place] + values[place:][1:]

            fewer = replace(op, results=drop(op.results)).with_blocks(
                lambda b: replace(
                    b, ops=(*b.ops[:-1], *(replace(o, operands=drop(o.operands)) for o in b.ops[-1:]))
                )
            )
            loop = replace(fewer, operands=drop(op.operands))
            for changed in (fewer, loop.with_blocks(lambda b: replace(b, arguments=drop(b.arguments)))):
                yield mend(rewrite(self.module, {id(op): [changed]}))

    def signatures(self) -> Iterator[Operation]:
        """Fewer results and arguments, and one argument in the place of another."""
        for function in self.functions:
            arguments = function.blocks[0].arguments
            changed = [editing.without_unused_arguments(editing.returning(function))]
            for op in walk(function):
                if editing.is_return(op):
                    changed += [
                        editing.returning(function, [value]) for value in op.operands[1:] + op.operands[:1]
                    ]
            used = editing.used_in(function)
            for run in runs([value for value in arguments if value not in used]):
                changed.append(editing.with_arguments(function, (set(arguments) - set(run)).__contains__))
            first = {value.type: value for value in reversed(arguments)}
            for run in runs([value for value in arguments if value != first[value.type]]):
                merged = substitute(function, {value: first[value.type] for value in run})
                changed.append(editing.with_arguments(merged, (set(arguments) - set(run)).__contains__))
            for one in changed:
                yield rewrite(self.module, {id(function): [one]})


def _lean_function(op: Operation) -> Operation:
    return editing.without_unused_arguments(op) if op.is_function else op


def _straightened(region: tuple[Block, ...]) -> Iterator[tuple[Block, ...]]:
    """With a branch replaced by the ops of one of its successors, and without the blocks then unreachable."""
    by_label = {block.label: block for block in region}
    for block in region:
        for label in dict.fromkeys(block.ops[-1].successors if block.ops else ()):
            blocks = by_label | {block.label: replace(block, ops=(*block.ops[:-1], *by_label[label].ops))}
            reached = [region[0].label]
            for one in reached:
                reached += [
                    new for new in dict.fromkeys(blocks[one].ops[-1].successors) if new not in reached
                ]
            if label not in reached:
                yield tuple(blocks[one.label] for one in region if one.label in reached)


def _without_unneeded(module: Operation, root: str) -> Operation:
    """Keeps a symbol, those that it refers to, and the nameless ops that refer to it, like an entry point."""

    def members(op: Operation) -> list[Operation]:
        inner = [one for block in op.blocks for one in block.ops]
        return [m for one in inner for m in (members(one) if one.name.endswith(".module") else [one])]

    outline = [(op, symbol(op.get("sym_name")), set(references(op))) for op in members(module)]
    needed: set[str] = set()
    wanted = {root}.union(*(names for _, name, names in outline if not name and root in names))
    while wanted != needed:
        needed = wanted
        wanted = needed.union(*(names for _, name, names in outline if name and name in needed))
    unneeded = [op for op, name, names in outline if (name not in needed if name else not names <= needed)]
    return rewrite(module, {id(op): () for op in unneeded})
