"""The table of ops. One entry has an op's typing, its text, its meanings, and how to generate it."""

from collections.abc import Mapping, Sequence
from itertools import count

from spvcheck.ir import cfg
from spvcheck.ir.builtin import Type
from spvcheck.ir.program import Block, Operation, Region, Value, next_id, types_of, walk
from spvcheck.semantics.ops import (
    affine_ops,
    branches,
    casts,
    collectives,
    constants,
    control,
    floats,
    functions,
    integers,
    launch,
    linalg_ops,
    matrices,
    memory,
    printing,
    slices,
    spirv_arithmetic,
    spirv_concurrency,
    spirv_extended,
    spirv_graphics,
    spirv_ops,
    structure,
    tensor_ops,
    vectors,
    views,
)
from spvcheck.semantics.ops.definition import RANK_0_VECTORS, OpDef
from spvcheck.semantics.ops.spirv_signatures import generic

SPIRV_OPS = {
    op.name: op
    for op in (*spirv_arithmetic.OPS, *spirv_extended.OPS, *spirv_concurrency.OPS, *spirv_graphics.OPS)
}
"""The SPIR-V dialect's ops that compute."""
ENTRIES: dict[str, OpDef] = {
    op.name: op
    for op in (
        *integers.OPS, *casts.OPS, *floats.OPS, *functions.OPS, *constants.OPS, *vectors.OPS, *slices.OPS,
        *memory.OPS, *views.OPS, *memory.VECTOR_OPS, *control.OPS, *launch.OPS, *structure.OPS,
        *spirv_ops.OPS, *collectives.OPS, *matrices.OPS, printing.PRINTF,
        *branches.OPS, *affine_ops.OPS, *SPIRV_OPS.values(), *tensor_ops.OPS, *linalg_ops.OPS,
    )
}  # fmt: skip
OPS = {name: op for name, op in ENTRIES.items() if op.build}
"""Those that kernels are drawn from."""
FORMS = {form.name: form for op in ENTRIES.values() for form in (RANK_0_VECTORS, *op.forms)}


class OpWriter:
    """Appends ops of one result each, whose values are new to a program."""

    def __init__(self, program: Operation) -> None:
        self.ops: list[Operation] = []
        self._ids = count(next_id(program))

    def value(self, type_: Type) -> Value:
        return Value(next(self._ids), type_)

    def emit(self, name: str, operands: Sequence[Value], result: Type, attribute: object = None) -> Value:
        self.ops.append(ENTRIES[name].make(operands, [self.value(result)], attribute))
        return self.ops[-1].result


def entry_of(op: Operation) -> OpDef:
    return ENTRIES[op.name]


def unknown_to(release: int) -> set[str]:
    """The ops and the forms of ops that a release cannot parse."""
    ops = {name for name, op in ENTRIES.items() if not op.since <= release <= op.until}
    return ops | {name for name, form in FORMS.items() if release < form.since}


def is_well_typed(op: Operation) -> bool:
    """An op without an entry is left to MLIR's verifier."""
    try:
        return op.name not in ENTRIES or ENTRIES[op.name].verify(op)
    except (ValueError, IndexError, TypeError):  # It has other parts than it should, or lacks an attribute.
        return False


def runs_under(op: Operation, model: str) -> bool:
    """Whether an entry point of that execution model may reach the op."""
    return op.name not in ENTRIES or model in (ENTRIES[op.name].models or (model,))


def custom_form(op: Operation, release: int) -> str | None:
    """For `ir.printer`."""
    if (entry := ENTRIES.get(op.name)) is None or entry.spell is generic:
        return None
    text = entry.spell(op)
    if op.dialect == "spirv" and not spirv_ops.says_all(text, op):
        return None
    return entry.respelled(f"{op.name}{'' if text.startswith('()') else ' '}{text}".rstrip(), release)


def verifies(module: Operation) -> bool:
    """For functions of one block: ops are well-typed, see their operands, and call earlier functions."""
    earlier: dict[str, Block] = {}
    for function in module.entry.ops:
        if not function.is_function or not _block_verifies(function.entry, set(), earlier):
            return False
        earlier[function.symbol] = function.entry
    return _has_its_constants(module)


def _has_its_constants(module: Operation) -> bool:
    known = [(op, ENTRIES[op.name]) for op in walk(module) if op.name in ENTRIES]
    needed = {value for op, entry in known for value in entry.constants(op)}
    return not needed or needed <= {op.result for op, entry in known if entry.kind == "constant"}


def _region_verifies(region: Region, outer: set[Value], functions: Mapping[str, Block]) -> bool:
    above = cfg.dominators(region) if region[1:] else {}
    return all(
        _block_verifies(block, outer.union(*map(cfg.defined_in, above.get(block.label, ()))), functions)
        for block in region
    )


def _block_verifies(block: Block, outer: set[Value], functions: Mapping[str, Block]) -> bool:
    visible = outer.union(block.arguments)
    for op in block.ops:
        if not visible.issuperset(op.operands) or not is_well_typed(op):
            return False
        if op.callee and not _calls(op, functions.get(op.callee)):
            return False
        if not all(_region_verifies(region, visible, functions) for region in op.regions):
            return False
        visible.update(op.results)
    return True


def _calls(op: Operation, callee: Block | None) -> bool:
    given = types_of(op.operands), types_of(op.results)
    return callee is not None and given == (types_of(callee.arguments), types_of(callee.yields))
