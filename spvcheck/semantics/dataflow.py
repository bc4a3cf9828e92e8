"""What the ops of a program depend on, and which of them nothing needs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from spvcheck.ir.builtin import MemRefType, MmaMatrixType
from spvcheck.ir.kernel import ENTRY, KernelCase, is_memref, kernel, shape_of
from spvcheck.ir.program import Operation, Value, free_in, references, walk
from spvcheck.ir.rewriting import swap
from spvcheck.semantics.ops import ENTRIES


def has_effects(op: Operation) -> bool:
    """An op without an entry has some, unless it just gives results. A call may write to its memrefs."""

    def own(one: Operation) -> bool:
        if entry := ENTRIES.get(one.name):
            return entry.effects or bool(one.callee and any(map(is_memref, one.operands)))
        return bool(one.regions or not one.results)

    return any(map(own, walk(op)))


def uses_subgroups(case: KernelCase) -> bool:
    has_matrices = any(isinstance(type_, MmaMatrixType) for type_ in case.types)
    return has_matrices or any(ENTRIES[op.name].kind == "subgroup" for op in case.operations)


def without_dead_ops(root: Operation) -> Operation:
    """Without the ops that have no effect and whose results nothing uses, nor those that only fed them."""
    ops = list(walk(root))
    uses = Counter(value for op in ops for value in op.operands)
    dead: dict[int, Sequence[Operation]] = {}
    for op in reversed(ops):
        computes = op.results or (op.name in ENTRIES and ENTRIES[op.name].kind == "control")
        if computes and not any(uses[value] for value in op.results) and not has_effects(op):
            gone = [one for one in walk(op) if id(one) not in dead]
            dead.update((id(one), ()) for one in gone)
            uses.subtract(value for one in gone for value in one.operands)
    return swap(root, dead) if dead else root


def without_unneeded_symbols(module: Operation, root: str) -> Operation:
    """Keeps a symbol, those that it refers to, and the nameless ops that refer to it, like an entry point."""

    def members(op: Operation) -> list[Operation]:
        inner = [one for block in op.blocks for one in block.ops]
        return [m for one in inner for m in (members(one) if one.is_module else [one])]

    if len(listed := members(module)) == 1 and listed[0].symbol == root:
        return module
    outline = [(op, op.symbol, set(references(op))) for op in listed]
    needed: set[str] = set()
    wanted = {root}.union(*(names for _, name, names in outline if not name and root in names))
    while wanted != needed:
        needed = wanted
        wanted = needed.union(*(names for _, name, names in outline if name and name in needed))
    unneeded = [op for op, name, names in outline if (name not in needed if name else not names <= needed)]
    return swap(module, {id(op): () for op in unneeded})


def slice_of(ops: Sequence[Operation], value: Value) -> list[Operation]:
    """Those of a block's ops that a value, or a memref's final contents, can depend on."""
    live, kept = {value}, []
    views = {
        result: op.operands[0] for op in ops for result in op.results if op.operands and is_memref(result)
    }
    for op in reversed(ops):
        used = free_in(op) if op.regions else op.operands
        touched = {views.get(one, one) for one in used if is_memref(one)}
        if live.intersection(op.results) or (touched & live and has_effects(op)):
            live.update(used, touched)
            kept.append(op)
    return kept[::-1]


def narrowed(case: KernelCase, ops: Sequence[Operation], results: Sequence[Value]) -> KernelCase:
    """A kernel of these ops, with just the arguments and the callees that they need."""
    arguments = sorted(free_in(kernel((), ops, results)), key=lambda value: value.id)
    module = without_unneeded_symbols(kernel(arguments, ops, results, case.module.entry.body), ENTRY)
    ids = {value.id for value in arguments}
    return replace(case, module=module, ranges=tuple(pair for pair in case.ranges if pair[0] in ids))


def accesses(ops: Iterable[Operation]) -> Iterator[tuple[Operation, MemRefType, tuple[Value, ...]]]:
    """Each op that reads or writes at a subscript, with the memref's type and the indices."""
    for op in ops:
        if op.name in ENTRIES and ENTRIES[op.name].kind == "access" and not ENTRIES[op.name].equivalent:
            for place, value in enumerate(op.operands):
                if isinstance(value.type, MemRefType):
                    yield op, value.type, op.operands[place + 1 :]


def written_arguments(case: KernelCase) -> list[Value]:
    """The kernel's memrefs that an op may write to, also through a view or in a callee."""
    origins = {value: {value} for value in case.arguments if is_memref(value)}
    written: set[Value] = set()

    def follow(ops: Iterable[Operation]) -> None:
        for op in ops:
            given = [origins.get(value, set()) for value in op.operands]
            if op.callee:
                origins.update(zip(case.callees[op.callee].entry.arguments, given, strict=True))
                follow(walk(*case.callees[op.callee].entry.body))
            elif any(given):
                origins.update((value, set().union(*given)) for value in op.results if is_memref(value))
                if ENTRIES[op.name].kind == "access" and ENTRIES[op.name].effects:
                    written.update(*given)

    follow(walk(*case.ops) if origins else ())
    return [value for value in case.arguments if value in written]


def indexed_sizes(ops: Iterable[Operation]) -> dict[Value, int]:
    """For each index into a memref, the least dimension that it indexes."""
    sizes: dict[Value, int] = {}
    for _, memref, indices in accesses(ops):
        for index, size in zip(indices, shape_of(memref), strict=True):
            sizes[index] = max(1, min(size, sizes.get(index, size)))
    return sizes
