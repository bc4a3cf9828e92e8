"""A function's blocks, and the states in which control reaches them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from spvcheck.ir.binary import Binary, Instruction
from spvcheck.semantics.spirv.storage import Cells
from spvcheck.semantics.spirv.values import Value, select
from spvcheck.semantics.symbolic.terms import Term


@dataclass
class ControlFlowGraph:
    parameters: list[int] = field(default_factory=list)
    blocks: dict[int, list[Instruction]] = field(default_factory=dict)

    @cached_property
    def order(self) -> dict[int, int]:
        """Each block's index in reverse postorder, with a loop's body before its merge block."""
        entry = next(iter(self.blocks))
        finished: list[int] = []
        seen, path = {entry}, [(entry, self._following(entry))]
        while path:
            label = next((one for one in path[-1][1] if one not in seen), None)
            if label is None:
                finished.append(path.pop()[0])
            else:
                seen.add(label)
                path.append((label, self._following(label)))
        return {label: place for place, label in enumerate(reversed(finished))}

    def _following(self, label: int) -> Iterator[int]:
        """A merge block comes first, as the walk's order is reversed."""
        for one in self.blocks[label][-2:]:
            if one.opname.endswith("Merge"):
                yield from one.operands[: 2 if one.opname == "OpLoopMerge" else 1]
            elif one.opname == "OpSwitch":
                # Its literals take one word or two. One that equals a label only adds an edge.
                yield from (word for word in one.operands[:0:-1] if word in self.blocks)
            elif one.opname.startswith("OpBranch"):
                yield from (one.operands[at] for at in one.uses()[::-1] if one.operands[at] in self.blocks)


def functions(binary: Binary) -> dict[int, ControlFlowGraph]:
    found: dict[int, ControlFlowGraph] = {}
    function, block = ControlFlowGraph(), []
    for one in binary.instructions:
        if one.opname == "OpFunction":
            function = found[one.operands[1]] = ControlFlowGraph()
        elif one.opname == "OpFunctionParameter":
            function.parameters.append(one.operands[1])
        elif one.opname == "OpLabel":
            block = function.blocks[one.operands[0]] = []
        elif one.opname not in ("OpFunctionEnd", "OpLine", "OpNoLine"):
            block.append(one)
    return found


@dataclass
class PathState:
    reached: Term
    values: dict[int, Value]
    memory: dict[int, Cells]

    def fork(self, condition: Term) -> "PathState":
        return PathState(self.reached & condition, dict(self.values), dict(self.memory))


def merge(states: Sequence[PathState]) -> PathState:
    """Join mutually exclusive states. An id that only some of them define is dropped."""
    merged = states[-1]
    for state in reversed(states[:-1]):
        values, memory = (
            {key: select(state.reached, ours[key], value) for key, value in theirs.items() if key in ours}
            for ours, theirs in ((state.values, merged.values), (state.memory, merged.memory))
        )
        merged = PathState(state.reached | merged.reached, values, memory)
    return merged
