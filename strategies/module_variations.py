"""Changes to a drawn module that leave its meaning alone, but that each round trip has to carry."""

import re
from collections.abc import Callable
from dataclasses import replace
from math import prod

from spvcheck.ir.builtin import F32, I32, IntegerType, Type, lane_of
from spvcheck.ir.program import Block, Operation, Value, listed, next_id, walk
from spvcheck.ir.rewriting import function_type, map_ops, swap
from spvcheck.ir.spirv_dialect import ArrayType, PointerType
from spvcheck.ir.spirv_module import ModuleCase, is_opencl, members
from spvcheck.semantics.ops.spirv_ops import is_specialized
from spvcheck.strategies import combinators as st
from spvcheck.strategies.module_builder import spirv
from spvcheck.strategies.modules import module_cases
from spvcheck.strategies.op_modules import op_cases
from spvcheck.strategies.spirv_instances import Knows

_NAMES = ("a b", "four", "größe", "x.y$z", "0", "spirv_fn_1", "spirv_var_2", "spirv_spec_const_3", "n" * 300)
"""Names that need quotes, fill their last word, or are like those that a deserializer makes up."""
_RELAXED = "{spirv.decoration = #spirv.decoration<RelaxedPrecision>}"


def _is_relaxable(type_: Type) -> bool:
    lane = lane_of(type_.pointee if isinstance(type_, PointerType) else type_)
    return lane == F32 or (isinstance(lane, IntegerType) and lane.width == 32)


def _relaxed_result(draw: st.DrawFn, module: Operation) -> Operation:
    """Any instruction with a result may be decorated, whether or not its op expects it."""
    holders = [block for op in walk(module) if not is_specialized(op) for block in op.blocks]
    ops = (op for block in holders for op in block.ops if op.operands or op.get("storage_class"))
    suitable = {op.name: op for op in ops if op.results and _is_relaxable(op.result.type)}
    if is_opencl(module) or not suitable:
        return module
    op = draw(st.sampled_from(list(suitable.values())))
    return swap(module, {id(op): [op.set("relaxed_precision", "")]})


def _relaxed_signatures(draw: st.DrawFn, module: Operation) -> Operation:
    def relaxed(op: Operation) -> Operation:
        inputs, results = function_type(op)
        if any(map(_is_relaxable, inputs)) and not op.get("arg_attrs") and draw(st.booleans()):
            op = op.set(
                "arg_attrs", f"[{listed(_RELAXED if _is_relaxable(one) else '{}' for one in inputs)}]"
            )
        return op.set("relaxed_precision", "") if any(map(_is_relaxable, results)) else op

    return module if is_opencl(module) else module.holding(map(relaxed, module.entry.ops))


def _renamed_symbol(draw: st.DrawFn, module: Operation) -> Operation:
    symbols = [op.symbol for op in module.entry.ops if op.symbol]
    old, new = draw(st.sampled_from(symbols)), draw(st.sampled_from([n for n in _NAMES if n not in symbols]))
    use = re.compile(rf"@{re.escape(old)}(?![\w.$])")

    def renamed(op: Operation) -> Operation:
        for name, text in (*op.properties, *op.attributes):
            op = op.set(name, use.sub(f'@"{new}"', text))
        return op.set("sym_name", f'"{new}"') if op.symbol == old else op

    return map_ops(module, renamed) if re.fullmatch(r"[a-z]\w*", old) else module


def _late_declarations(draw: st.DrawFn, module: Operation) -> Operation:
    """A symbol may be used before the op that defines it."""
    return module.holding(sorted(module.entry.ops, key=lambda op: not op.get("function_type")))


def _at_the_start(draw: st.DrawFn, module: Operation, *ops: Operation) -> Operation:
    first = draw(st.sampled_from([op for op in members(module, "spirv.func") if op.is_function])).entry.ops[0]
    return swap(module, {id(first): [*ops, first]})


def _empty_construct(draw: st.DrawFn, module: Operation) -> Operation:
    kind = draw(st.sampled_from(("selection", "loop")))
    return _at_the_start(
        draw, module, replace(spirv(f"mlir.{kind}", (), (), **{f"{kind}_control": "None"}), regions=((),))
    )


def _tensor_constant(draw: st.DrawFn, module: Operation) -> Operation:
    """An array's value may be any tensor with as many elements."""
    rows, columns = shape = draw(st.sampled_from(((2, 3), (1, 2), (3, 1))))
    nested = [[row * columns + column for column in range(columns)] for row in range(rows)]
    forms = (
        f"dense<{nested}> : tensor<{rows}x{columns}xi32>",
        f"dense<7> : tensor<{rows}x{columns}xi32>",
        f"dense<{[*range(prod(shape))]}> : tensor<{prod(shape)}xi32>",
    )
    array, part = (
        Value(next_id(module), ArrayType(rows, ArrayType(columns, I32))),
        Value(next_id(module) + 1, I32),
    )
    constant = spirv("Constant", (), [array], value=draw(st.sampled_from(forms)))
    last = spirv("CompositeExtract", [array], [part], indices=f"[{rows - 1} : i32, {columns - 1} : i32]")
    return _at_the_start(draw, module, constant, last)


def _unreachable_block(draw: st.DrawFn, module: Operation) -> Operation:
    function = draw(st.sampled_from([op for op in members(module, "spirv.func") if op.is_function]))
    if any(block.label == "^dead" for block in function.blocks):
        return module
    region = (*function.regions[0], Block((), (spirv("Unreachable"),), "^dead"))
    return swap(module, {id(function): [replace(function, regions=(region,))]})


_VARIATIONS: tuple[Callable[[st.DrawFn, Operation], Operation], ...] = (
    *(_relaxed_result,) * 16,
    *(_relaxed_signatures, _renamed_symbol) * 5,
    *(_tensor_constant, _unreachable_block) * 3,
    _late_declarations,
    _empty_construct,
)


@st.composite
def varied_cases(draw: st.DrawFn, knows: Knows) -> ModuleCase:
    """Modules without passes, each with one variation."""
    case = draw((op_cases if draw(st.rarely(3)) else module_cases)(passes=(), knows=knows))
    variation = draw(st.sampled_from(_VARIATIONS))
    if any(op.is_function for op in case.module.entry.ops):
        return replace(case, module=variation(draw, case.module))
    return case
