"""The functions and blocks of a valid binary, and the selections and loops that each block lies in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from spvcheck.ir.binary import Binary, Instruction

MERGES = ("OpSelectionMerge", "OpLoopMerge")
TERMINATORS = (
    "OpBranch", "OpBranchConditional", "OpSwitch", "OpReturn", "OpReturnValue", "OpUnreachable", "OpKill",
    "OpTerminateInvocation", "OpIgnoreIntersectionKHR", "OpTerminateRayKHR", "OpEmitMeshTasksEXT",
)  # fmt: skip


@dataclass(frozen=True)
class LabelledBlock:
    label: int
    places: range
    """Of its instructions in the binary, from the label to the terminator."""
    merge: Instruction | None
    end: Instruction
    target_positions: range
    """Of the labels among the terminator's operands."""

    @property
    def targets(self) -> list[int]:
        return [self.end.operands[position] for position in self.target_positions]

    @property
    def exits(self) -> tuple[int, ...]:
        """The merge block of the construct that it heads, and then a loop's continue target."""
        return self.merge.operands[: 1 + (self.merge.opname == "OpLoopMerge")] if self.merge else ()


@dataclass(frozen=True)
class FunctionBody:
    id: int
    places: range
    """From OpFunction to OpFunctionEnd."""
    blocks: Mapping[int, LabelledBlock]

    @cached_property
    def reachable(self) -> set[int]:
        pending = list(self.blocks)[:1]
        found = set(pending)
        while pending:
            new = {one for one in self.blocks[pending.pop()].targets if one in self.blocks} - found
            found |= new
            pending += new
        return found

    @cached_property
    def headers(self) -> dict[int, tuple[LabelledBlock, ...]]:
        """For each block, those of the constructs around it, the innermost last. A header lies in its own."""
        found: dict[int, tuple[LabelledBlock, ...]] = dict.fromkeys(list(self.blocks)[:1], ())
        pending = list(found)
        while pending:
            block = self.blocks[pending.pop()]
            outer = found[block.label]
            inner = found[block.label] = (*outer, block) if block.merge else outer
            for number, label in enumerate((*block.exits, *block.targets)):
                if label not in found and label in self.blocks:
                    found[label] = inner if number else outer
                    pending.append(label)
        return found


def function_bodies(binary: Binary) -> Iterator[FunctionBody]:
    instructions, definitions = binary.instructions, binary.definitions()
    start = head = 0
    blocks: dict[int, LabelledBlock] = {}
    for place, one in enumerate(instructions):
        if one.opname == "OpFunction":
            start, blocks = place, {}
        elif one.opname == "OpLabel":
            head = place
        elif one.opname in TERMINATORS:
            label, before = instructions[head].operands[0], instructions[place - 1]
            merge = before if before.opname in MERGES else None
            blocks[label] = LabelledBlock(
                label, range(head, place + 1), merge, one, _targets(one, definitions)
            )
        elif one.opname == "OpFunctionEnd":
            yield FunctionBody(instructions[start].operands[1], range(start, place + 1), blocks)


def _targets(end: Instruction, definitions: Mapping[int, Instruction]) -> range:
    if end.opname != "OpSwitch":
        return {"OpBranch": range(1), "OpBranchConditional": range(1, 3)}.get(end.opname, range(0))
    selector = definitions.get(end.operands[0])
    type = definitions.get((selector and selector.result_type) or 0)
    return range(1, len(end.operands), 3 if type and type.operands[1:2] == (64,) else 2)


def with_operands(instruction: Instruction, new: Mapping[int, int]) -> Instruction:
    """The instruction with other words at these positions."""
    words = tuple(new.get(position, word) for position, word in enumerate(instruction.operands))
    return replace(instruction, operands=words)
