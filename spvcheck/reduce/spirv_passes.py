"""Passes that suit the functions of a `spirv.module`."""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.ir.builtin import I32, ScalarType, Type, VectorType
from spvcheck.ir.program import Operation, Value, free_in, references, types_of, walk
from spvcheck.ir.rewriting import is_return, substitute, swap
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.spirv_dialect import walk as parts_of
from spvcheck.reduce.mending import runs
from spvcheck.reduce.op_passes import removable
from spvcheck.reduce.spirv_mending import lanes_of
from spvcheck.reduce.type_passes import substituted, types_in
from spvcheck.semantics.dataflow import has_effects, without_dead_ops, without_unneeded_symbols
from spvcheck.semantics.ops import SPIRV_OPS, spirv_branches
from spvcheck.semantics.ops.branches import Edge
from spvcheck.semantics.ops.spirv_ops import is_constant
from spvcheck.strategies.module_builder import ModuleBuilder, spirv
from spvcheck.strategies.spirv_instances import constant_text

_DEPTHS = (1, 2, 4)


def pruned(module: Operation) -> Operation:
    """Without dead ops, and without the variables, constants and imports that nothing then refers to."""
    module = without_dead_ops(module)
    while True:
        used = {name for op in module.entry.ops for name in references(op.set("interface", None))}
        kept = [op for op in module.entry.ops if op.is_function or not op.symbol or op.symbol in used]
        if len(kept) == len(module.entry.ops):
            return module
        module = module.holding(kept)


def single_functions(module: Operation) -> Iterator[Operation]:
    """Each with what it refers to. Callees tend to come first."""
    functions = [op for op in module.entry.ops if op.is_function]
    for op in functions if functions[1:] else ():
        yield without_unneeded_symbols(module, op.symbol)


def lone_values(module: Operation) -> Iterator[Operation]:
    """A function that returns one value: from constants, and from arguments a few ops further up."""
    ops = [op for op in walk(module) if len(op.results) == 1 and not op.regions and not has_effects(op)]
    makers = {op.result: op for op in ops if not any(isinstance(one, PointerType) for one in _types(op))}
    order = {value: number for number, value in enumerate(makers)}

    def feeders(value: Value, depth: int) -> set[Value]:
        op = makers.get(value)
        if op is None or (op.operands and not depth):
            return set()
        return {value}.union(*(feeders(one, depth - 1) for one in op.operands))

    b = ModuleBuilder(module)
    for depth in _DEPTHS:
        for value in (value for value, op in makers.items() if op.operands):
            b.begin()
            b.ops = [makers[one] for one in sorted(feeders(value, depth), key=order.__getitem__)]
            arguments = free_in(*b.ops)
            b.end(spirv("ReturnValue", [value]))
            function = b.define("f", arguments, [value.type])
            constants = (op for op in module.entry.ops if op.symbol and not op.regions)
            yield pruned(module.holding((*constants, function)))


def _types(op: Operation) -> list[Type]:
    return types_of((*op.operands, *op.results))


def fewer_effects(module: Operation) -> Iterator[Operation]:
    """Without some stores, calls and constructs, and with an input in the place of a result."""
    for run in runs([op for op in removable(module) if has_effects(op) and not op.is_function]):
        yield swap(module, {id(op): () for op in run})


def fewer_returns(module: Operation) -> Iterator[Operation]:
    """A selection or a loop goes on to its merge block where it returned."""
    for op in walk(module):
        if op.blocks and (merge := op.blocks[-1]).ops and merge.ops[-1].name == spirv_branches.MERGE:
            onward = spirv_branches.branch(Edge(merge.label, ()))
            ends = (block.ops[-1] for block in op.blocks if not merge.arguments)
            yield from (swap(module, {id(end): [onward]}) for end in ends if is_return(end))


def stored_values(module: Operation) -> Iterator[Operation]:
    """A value that is stored through a pointer, in the place of one that is loaded through it."""
    stores, loads = ([op for op in walk(module) if op.name == name] for name in ("spirv.Store", "spirv.Load"))
    for load in loads:
        for store in (op for op in stores if op.operands[0] == load.operands[0]):
            yield substitute(swap(module, {id(load): (), id(store): ()}), {load.result: store.operands[1]})


def fewer_lanes(module: Operation) -> Iterator[Operation]:
    """All vectors as scalars or as pairs, as an op's operands and its result must agree."""
    vectors = {
        part: None for one in types_in(module) for part in parts_of(one) if isinstance(part, VectorType)
    }
    for is_scalar in (True, False) if vectors else ():
        changed = module
        for old in vectors:
            changed = substituted(changed, old, old.element if is_scalar else replace(old, shape=(2,)))
        yield changed


def subtractions(module: Operation) -> Iterator[Operation]:
    """One on i32 in the place of another op that computes, where any op would do."""
    for op in walk(module):
        is_flat = all(isinstance(one, ScalarType | VectorType) for one in _types(op))
        if op.name in SPIRV_OPS and op.operands and op.results and is_flat:
            changed = swap(module, {id(op): [spirv("ISub", (op.operands[-1],) * 2, op.results)]})
            for type in dict.fromkeys((op.operands[-1].type, op.result.type)):
                changed = substituted(changed, type, I32)
            yield changed


def plainer_constants(module: Operation) -> Iterator[Operation]:
    """A vector as a splat of each of its lanes, and any number as a small one."""
    for op in walk(module):
        if is_constant(op) and (lanes := lanes_of(op)):
            for number in dict.fromkeys((*lanes[: len(lanes) * bool(lanes[1:])], 0, 1, 2)):
                yield swap(module, {id(op): [op.set("value", constant_text(op.result.type, [number]))]})


def constant_weight(module: Operation) -> float:
    """It falls with each step of `plainer_constants` that is worth taking."""
    constants = (lanes_of(op) for op in walk(module) if is_constant(op))
    return sum(min(abs(number), 3) + (number < 0) + 4 for lanes in constants for number in lanes)
