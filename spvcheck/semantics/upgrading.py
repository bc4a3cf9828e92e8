"""Bringing a function from any release to the form that the ops' entries are for, or saying why not."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from itertools import count
from math import prod

from spvcheck.ir import program
from spvcheck.ir.builtin import MemRefType, TensorType, Type
from spvcheck.ir.kernel import extents, scalar_of
from spvcheck.ir.program import Operation, defined_by, next_id, walk
from spvcheck.ir.rewriting import is_return, map_ops, map_types
from spvcheck.semantics.function_blocks import enclosed
from spvcheck.semantics.ops import ENTRIES, is_well_typed
from spvcheck.semantics.ops.attributes import Attribute, Variant
from spvcheck.semantics.ops.branches import MOST_BLOCKS
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.fastmath import flags_of, takes_flags, with_flags
from spvcheck.semantics.symbolic.terms import UnmodelledError

MOST_SCALARS = 1 << 16
MOST_VALUES = 20_000
_PROMISES = ("upper_bound", "operand_segment_sizes")
"""Attributes that can be dropped: they restate the op, or only make more inputs undefined."""
PROPERTIES_SINCE = 18
"""From this release on, an op keeps its own attributes apart from the discardable ones."""


class UnmodelledOpError(UnmodelledError):
    def __init__(self, reason: str, op: Operation) -> None:
        super().__init__(reason)
        self.op = op


def upgraded(
    function: Operation,
    functions: Mapping[str, Operation],
    release: int,
    upgrade_type: Callable[[Type], Type],
) -> list[Operation]:
    """Its callees, and last the function, with just their bodies. Raises UnmodelledError."""
    done: dict[str, Operation] = {}
    sizes: dict[str, int] = {}
    ids = count(next_id(function, *functions.values()))

    def visit(one: Operation, callers: tuple[str, ...]) -> None:
        if len(one.blocks) > MOST_BLOCKS:
            raise UnmodelledError(f"it has over {MOST_BLOCKS} blocks")
        if len(one.blocks) > 1 and not any(is_return(block.ops[-1]) for block in one.blocks):
            raise UnmodelledError(f"@{one.symbol} never returns")
        one = enclosed(one, ids)
        for op in walk(*one.entry.body):
            if op.name not in _entries(release):
                raise UnmodelledOpError(f"the reference does not model {op.name}", op)
        typed = map_types(one, lambda type_: _checked(upgrade_type(type_)))
        ops = tuple(map_ops(op, lambda op: _op(op, release)) for op in typed.entry.body)
        size = len(one.entry.arguments) + sum(len(defined_by(op)) for op in walk(*ops))
        for callee in (op.callee for op in walk(*ops) if op.callee):
            if callee in (*callers, one.symbol) or callee not in functions:
                raise UnmodelledError(f"@{callee} is recursive, or has no body")
            if callee not in done:
                visit(functions[callee], (*callers, one.symbol))
            size += sizes[callee]
        if size > MOST_VALUES:
            raise UnmodelledError(f"it has over {MOST_VALUES} values")
        sizes[one.symbol] = size
        done[one.symbol] = program.function(one.symbol, typed.entry.arguments, ops, typed.entry.yields)

    visit(function, ())
    return list(done.values())


def _checked(type_: Type) -> Type:
    try:
        scalar_of(type_)
    except TypeError:
        raise UnmodelledError(f"the reference does not model values of type {type_}") from None
    if isinstance(type_, MemRefType | TensorType) and type_.shape is None:
        raise UnmodelledError(f"{type_} has no rank")
    if prod(extents(type_)) > MOST_SCALARS:
        raise UnmodelledError(f"a value of type {type_} has over {MOST_SCALARS} scalars")
    return type_


def _op(op: Operation, release: int) -> Operation:
    entry = _entries(release)[op.name]
    if op.symbol or entry.dialect == "spirv":
        raise UnmodelledOpError(f"the reference does not model {op.name}", op)
    attribute = _attribute(entry.name, release)
    try:
        made = entry.make(op.operands, op.results, attribute and attribute.of(op), op.regions)
        made = replace(made, successors=op.successors)
        made = with_flags(made, flags_of(op)) if takes_flags(entry) else made
    except ValueError:
        made = None
    known = {*_PROMISES, *(attribute.names if attribute else ()), *dict(made.properties if made else ())}
    for key, text in (*op.properties, *op.attributes) if made else ():
        discardable = "." in key or (release >= PROPERTIES_SINCE and (key, text) in op.attributes)
        if key not in known and not discardable and not text.endswith("<none>"):
            raise UnmodelledOpError(f"the reference does not model `{key}` on {op.name}", op)
    if made is None or not is_well_typed(made):
        types = program.signature(program.types_of(op.operands), program.types_of(op.results))
        raise UnmodelledOpError(f"the reference does not model {op.name} on {types}", op)
    return made


@cache
def _entries(release: int) -> dict[str, OpDef]:
    """By the names that a release has for them."""
    in_kernels = {name: entry for name, entry in ENTRIES.items() if entry.kind != "tensor"}
    return {entry.respelled(name, release): entry for name, entry in in_kernels.items()} | in_kernels


@cache
def _attribute(name: str, release: int) -> Attribute | None:
    """An op's attribute, as a release writes it."""
    entry = ENTRIES[name]
    attribute = entry.older[1] if entry.older and release <= entry.older[0] else entry.attribute
    if not isinstance(attribute, Variant):
        return attribute
    return replace(
        attribute,
        cases={key: text and entry.respelled(text, release) for key, text in attribute.cases.items()},
    )
