"""The SPIR-V dialect's branches, selections and loops."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from spvcheck.ir.attribute_values import SEGMENTS, integers, successor_operands
from spvcheck.ir.builtin import I1, IntegerType
from spvcheck.ir.printer import REGION
from spvcheck.ir.program import Operation, Value, listed, types_of
from spvcheck.ir.spirv_module import keyword
from spvcheck.semantics.ops.branches import Edge
from spvcheck.semantics.ops.definition import OpDef
from spvcheck.semantics.ops.syntax import type_list

CONTROLS = {
    "selection": ("None", "Flatten", "DontFlatten"),
    "loop": ("None", "Unroll", "DontUnroll", "DependencyInfinite"),
}
"""The hints that take no further operand."""
MERGE = "spirv.mlir.merge"


def edges(terminator: Operation) -> list[Edge]:
    """A switch's default comes first."""
    passed = successor_operands(terminator) or [()] * len(terminator.successors)
    return list(map(Edge, terminator.successors, passed))


def with_edges(terminator: Operation, targets: Sequence[Edge]) -> Operation:
    """With as many others in the place of its own."""
    passed = tuple(value for edge in targets for value in edge.values)
    own = terminator.operands[: terminator.name != "spirv.Branch"]
    op = replace(terminator, operands=(*own, *passed), successors=tuple(edge.label for edge in targets))
    if not own:
        return op
    first, *others = (len(edge.values) for edge in targets)
    op = op.set(SEGMENTS, f"array<i32: 1, {first}, {sum(others)}>")
    cases = f"array<i32: {listed(others)}>" if others else "array<i32>"
    return op.set("case_operand_segments", cases if op.name == "spirv.Switch" else None)


def branch(*targets: Edge, condition: Sequence[Value] = (), weights: Sequence[int] = ()) -> Operation:
    """To one block, or on a condition to one of two."""
    op = Operation("spirv.BranchConditional" if condition else "spirv.Branch", tuple(condition))
    op = op.set("branch_weights", f"[{listed(f'{one} : i32' for one in weights)}]" if weights else None)
    return with_edges(op, targets)


def switch(selector: Value, default: Edge, cases: Mapping[int, Edge]) -> Operation:
    type = selector.type
    assert isinstance(type, IntegerType)
    numbers = (number % (1 << type.width) if type.signedness == "u" else number for number in cases)
    literals = f"dense<[{listed(numbers)}]> : vector<{len(cases)}x{type}>" if cases else None
    return with_edges(
        Operation("spirv.Switch", (selector,)).set("literals", literals), (default, *cases.values())
    )


def literals(switch: Operation) -> list[int]:
    return integers((switch.get("literals") or "").partition(" : ")[0])


def _spell_edge(edge: Edge) -> str:
    return edge.label + (f"({listed(edge.values)} : {type_list(edge.values)})" if edge.values else "")


def _spell_conditional(op: Operation) -> str:
    weights = f" {integers(op.get('branch_weights'))}" if op.get("branch_weights") else ""
    return f"{op.operands[0]}{weights}, {listed(map(_spell_edge, edges(op)))}"


def _spell_switch(op: Operation) -> str:
    cases = (
        f"{name}: {_spell_edge(edge)}"
        for name, edge in zip(("default", *literals(op)), edges(op), strict=True)
    )
    return f"{op.operands[0]} : {op.operands[0].type}, [{listed(cases)}]"


def _fewer_cases(op: Operation) -> list[Operation]:
    default, *others = edges(op)
    cases = dict(zip(literals(op), others, strict=True))
    return [
        switch(op.operands[0], default, {n: edge for n, edge in cases.items() if n != gone}) for gone in cases
    ]


def _verify_switch(op: Operation) -> bool:
    type = op.operands[0].type
    return (
        isinstance(type, IntegerType)
        and type != I1
        and (op.get("literals") or f"x{type}>").endswith(f"x{type}>")
    )


def _spell_construct(attribute: str, op: Operation) -> str:
    control = f"control({keyword(op, attribute)}) " if op.get(attribute) else ""
    return control + (f"-> {type_list(op.results)} " if op.results else "") + REGION


def passes_fitting_values(op: Operation) -> bool:
    """Whether each branch in its region gives a block of that region the arguments that it takes."""
    takes = {block.label: types_of(block.arguments) for block in op.blocks[1:]}
    ends = (block.ops[-1] for block in op.blocks if block.ops and block.ops[-1].successors)
    return all(takes.get(label) == types_of(values) for end in ends for label, values in edges(end))


def _verify_construct(op: Operation) -> bool:
    """A loop has an exit. Only its first block and its last but one branch to its header, the second."""
    if not op.blocks:
        return True
    *others, last = op.blocks
    if [one.name for one in last.ops] != [MERGE] or types_of(last.yields) != types_of(op.results):
        return False
    if not others or any(one.name == MERGE for block in others for one in block.ops):
        return False
    is_loop = op.name.endswith("loop")
    if (is_loop or last.arguments) and all(last.label not in block.ops[-1].successors for block in others):
        return False
    if is_loop:
        back = [block for block in others if others[1].label in block.ops[-1].successors]
        if len(others) < 3 or back != [others[0], others[-1]] or len(others[0].ops) > 1:
            return False
    elif others[0].ops[-1].name not in ("spirv.BranchConditional", "spirv.Switch"):
        return False
    return passes_fitting_values(op)


def _construct(name: str) -> OpDef:
    attribute = f"{name}_control"
    return OpDef(
        f"spirv.mlir.{name}",
        partial(_spell_construct, attribute),
        _verify_construct,
        features=lambda op: [name],
        plainer=lambda op: [op.set(attribute, None)] if op.get(attribute) else [],
    )


OPS = [
    *map(_construct, CONTROLS),
    OpDef(MERGE, lambda op: f"{listed(op.operands)} : {type_list(op.operands)}" if op.operands else ""),
    OpDef("spirv.Branch", lambda op: _spell_edge(edges(op)[0])),
    OpDef(
        "spirv.BranchConditional",
        _spell_conditional,
        lambda op: op.operands[0].type == I1 and len(op.successors) == 2,
        plainer=lambda op: [op.set("branch_weights", None)] if op.get("branch_weights") else [],
    ),
    OpDef(
        "spirv.Switch", _spell_switch, _verify_switch, plainer=_fewer_cases, features=lambda op: ["switch"]
    ),
    OpDef("spirv.Unreachable", lambda op: ""),
    OpDef("spirv.Kill", lambda op: "", models=("Fragment",)),
]
