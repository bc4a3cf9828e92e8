"""What is unusual about a binary, and which of it is to blame for the deserializer's failure."""

from collections.abc import Iterator
from functools import lru_cache

from spvcheck.ir.binary import Binary, BinaryCase, Instruction, enumerants
from spvcheck.ir.binary_flow import MERGES, TERMINATORS, FunctionBody, function_bodies
from spvcheck.oracles.deserialization import ACCEPTS, KEEPS_MEANING, KEEPS_VALIDITY
from spvcheck.oracles.verdict import Failure
from spvcheck.tools import crashes
from spvcheck.triage.cause import QUALITY, Cause, Trait, Traits

_CONSTRUCT, _SHAPE, _INSTRUCTION, _FILLER = "construct", "shape", "instruction", "filler"
"""Roles: a selection, a loop or a switch; something about its control flow; a rarer instruction or operand;
an instruction that any other could stand in for."""

_EVERYWHERE = frozenset([
    "OpCapability", "OpExtension", "OpExtInstImport", "OpMemoryModel", "OpEntryPoint", "OpExecutionMode",
    "OpDecorate", "OpMemberDecorate", "OpTypeVoid", "OpTypeBool", "OpTypeInt", "OpTypeFloat", "OpTypeFunction",
    "OpTypePointer", "OpConstant", "OpConstantTrue", "OpConstantFalse", "OpFunction", "OpFunctionEnd",
    "OpLabel", "OpPhi", "OpVariable", "OpLoad", "OpStore", "OpAccessChain", "OpTypeStruct", "OpName",
    "OpFunctionParameter", *MERGES, *TERMINATORS,
    "Block", "Offset", "Binding", "DescriptorSet", "ArrayStride", "LocalSize",
])  # fmt: skip
_DECLARING = ("OpType", "OpConstant", "OpSpecConstant", "OpUndef", "OpFunctionCall", "OpLine", "OpSource")
_NAMED_KINDS = ("Decoration", "ExecutionMode", "MemoryAccess", "LoopControl", "SelectionControl")


def traits(case: BinaryCase) -> Traits:
    return _traits(case.data)


@lru_cache(maxsize=64)
def _traits(data: bytes) -> Traits:
    binary = Binary.decode(data)
    found = {trait for one in binary.instructions for trait in _instruction_traits(one)}
    for function in function_bodies(binary):
        found |= {*_constructs(function), *(Trait(_SHAPE, name) for name in _shapes(function, binary))}
    return frozenset(found)


def _instruction_traits(one: Instruction) -> Iterator[Trait]:
    if one.opname not in _EVERYWHERE:
        computes = one.result_type is not None and not one.opname.startswith(_DECLARING)
        yield Trait(_FILLER if computes else _INSTRUCTION, one.opname)
    for kind, start, _ in one.fields():
        for entry in enumerants(kind, one.operands[start]) if kind in _NAMED_KINDS else ():
            if entry.name not in _EVERYWHERE:
                yield Trait(_INSTRUCTION, entry.name)


def _constructs(function: FunctionBody) -> Iterator[Trait]:
    for block in function.blocks.values():
        if block.merge:
            selection = "a switch" if block.end.opname == "OpSwitch" else "a selection"
            yield Trait(_CONSTRUCT, "a loop" if len(block.exits) == 2 else selection)


def _shapes(function: FunctionBody, binary: Binary) -> Iterator[str]:
    headers = function.headers
    exits = {label for block in function.blocks.values() for label in block.exits}
    defined_in = {
        binary.instructions[at].result: block.label
        for block in function.blocks.values()
        for at in block.places[1:]
    }
    for block in function.blocks.values():
        around = headers.get(block.label, ())
        if block.label not in function.reachable | exits:
            yield "an unreachable block"
        if len(block.targets) > 1 and not block.merge and not around:
            yield "a branch without a merge"
        for label in block.targets:
            if any(label == header.exits[0] for header in around[:-1]):
                yield "a break from a nested construct"
            elif any(label in header.exits[1:] for header in around[:-1]):
                yield "a continue from a nested construct"
            elif any(label == header.label for header in around) and len(block.targets) > 1:
                yield "a conditional back edge"
        if block.exits[1:] == (block.label,):
            yield "a header that is its own continue target"
        for one in (binary.instructions[at] for at in block.places):
            if one.opname == "OpPhi":
                yield "OpPhi"
                continue
            homes = (defined_in[word] for n in one.uses() if (word := one.operands[n]) in defined_in)
            if any(header not in around for home in homes for header in headers.get(home, ())):
                yield "a value that is used after the merge"


def cause(case: BinaryCase, failure: Failure) -> Cause:
    found = traits(case)

    def those(*roles: str) -> Traits:
        return frozenset(trait for trait in found if trait.role in roles)

    flow = those(_CONSTRUCT, _SHAPE)
    # A diagnostic names its own cause, but one about control flow has many.
    is_named = failure.kind not in ("crash", "hang", "wrong-result")
    blame = flow if flow or is_named else those(_INSTRUCTION)
    if not is_named and (failure.kind == "wrong-result" or not blame):
        blame |= those(_INSTRUCTION) or those(_FILLER)
    order = sorted(blame, key=lambda trait: (trait.role != _CONSTRUCT, trait))
    shown = tuple(Trait(QUALITY, trait.name) for trait in order)
    place = crashes.place(failure.evidence.get("frames", ())) if failure.kind == "crash" else None
    root = Cause(failure.property, place) if place and not crashes.is_stated(failure.key) else None
    return Cause(failure.property, failure.key, blame, root, _wording(failure, bool(shown)), shown)


def _wording(failure: Failure, has_traits: bool) -> str:
    given = "a valid binary with {}" if has_traits else "a valid binary"
    if failure.property == ACCEPTS:
        return f"The deserializer refuses {given}: {failure.key}"
    if failure.property == KEEPS_MEANING:
        return f"Deserializing and serializing changes the results of {given}"
    if failure.property == KEEPS_VALIDITY:
        return f"Deserializing and serializing {given} makes it invalid: {failure.key}"
    if failure.kind == "invalid-ir":
        return f"The deserializer makes invalid IR of {given}: {failure.key}"
    ending = "hangs" if failure.kind == "hang" else "crashes"
    why = f": {failure.key}" if crashes.is_stated(failure.key) else ""
    if failure.evidence.get("step"):
        return f"The serializer {ending} on what the deserializer makes of {given}{why}"
    return f"The deserializer {ending} on {given}{why}"
