"""What is unusual about a binary, and which of it is to blame for the deserializer's failure."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import combinations, product

from spvcheck.ir.binary import Binary, Instruction, enumerants
from spvcheck.ir.binary_flow import MERGES, TERMINATORS, FunctionBody, function_bodies
from spvcheck.ir.spirv_module import BinaryCase
from spvcheck.oracles.deserialization import ACCEPTS, KEEPS_MEANING, KEEPS_VALIDITY, STRUCTURIZATION
from spvcheck.oracles.verdict import COSTLY, Failure
from spvcheck.tools import crashes
from spvcheck.tools.diagnostics import SILENT
from spvcheck.triage.cause import Cause, Trait, Traits
from spvcheck.triage.titles.ir_titles import MIXED_SIGNEDNESS, common_breach
from spvcheck.triage.titles.phrases import a, fitting, listed, rules

_CONSTRUCT, _SHAPE = "construct", "shape"
"""Roles: a selection, a loop or a switch; something about the control flow."""
_FEATURE, _NAME, _TYPE, _COMPUTATION = "feature", "name", "declaration", "computation"
"""Roles: a decoration, a mask or a line; OpName; a rarer type or constant; an instruction that computes."""
_EARLY_EXIT = Trait(_SHAPE, "a break or a continue inside a selection")

_EVERYWHERE = frozenset([
    "OpCapability", "OpExtension", "OpExtInstImport", "OpMemoryModel", "OpEntryPoint", "OpExecutionMode",
    "OpDecorate", "OpMemberDecorate", "OpTypeVoid", "OpTypeBool", "OpTypeInt", "OpTypeFloat", "OpTypeStruct",
    "OpTypeFunction", "OpTypePointer", "OpConstant", "OpConstantTrue", "OpConstantFalse", "OpFunction",
    "OpFunctionParameter", "OpFunctionEnd", "OpLabel", "OpPhi", "OpVariable", "OpLoad", "OpStore",
    "OpAccessChain", *MERGES, *TERMINATORS,
    "Block", "Offset", "Binding", "DescriptorSet", "ArrayStride", "LocalSize",
])  # fmt: skip
_DECLARING = ("OpType", "OpConstant", "OpSpecConstant", "OpUndef")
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


def shapes(case: BinaryCase) -> Traits:
    """A reduction adds none, as each may be a fault of its own with the same diagnostic."""
    return frozenset(trait for trait in traits(case) if trait.role == _SHAPE)


def _instruction_traits(one: Instruction) -> Iterator[Trait]:
    if one.opname not in _EVERYWHERE:
        role = _COMPUTATION if one.result_type else _NAME if one.opname.endswith("Name") else _FEATURE
        yield Trait(_TYPE if one.opname.startswith(_DECLARING) else role, one.opname)
    for kind, start, _ in one.fields():
        for entry in enumerants(kind, one.operands[start]) if kind in _NAMED_KINDS else ():
            if entry.name not in _EVERYWHERE:
                yield Trait(_FEATURE, entry.name)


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
        if block.exits[1:] and block.exits[1] not in function.reachable:
            yield "an unreachable continue target"
        if block.end.opname == "OpBranchConditional" and len({*block.targets}) == 1:
            yield "a branch whose targets are the same"
        for label in block.targets:
            if any(label in header.exits for header in around[:-1]):
                yield _EARLY_EXIT.name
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
    if failure.kind == "wrong-result":
        blame = flow | those(_FEATURE, _TYPE, _COMPUTATION)
    elif failure.kind in COSTLY or failure.key == SILENT:
        blame = flow | those(_FEATURE) or those(_NAME, _TYPE, _COMPUTATION)
    else:
        # A diagnostic names its own cause, but one about control flow has many.
        blame = flow and flow | those(_FEATURE)
    telling = blame or those(_FEATURE, _NAME) or those(_COMPUTATION) or found
    given = (*_particulars(Binary.decode(case.data), telling, failure), *_named(telling))
    wording = _wording(failure, given)
    return Cause(failure.property, failure.key, blame, _root(failure, blame), wording, given=given)


def _particulars(binary: Binary, telling: Traits, failure: Failure) -> Iterator[str]:
    """How the instructions that are to blame refer to others. That is for the title alone."""
    names, definitions = {one.name for one in telling}, binary.definitions()
    yield from _of_names(binary) if "OpName" in names else ()
    for function in function_bodies(binary):
        head = binary.instructions[function.places.start : min(_starts(function), default=0)]
        yield from (f"{one.opname} before a function's first block" for one in head if one.opname in names)
        yield from _of_places(function, any(one.opname == "OpFunctionParameter" for one in head))
    for block in (block for function in function_bodies(binary) for block in function.blocks.values()):
        if block.exits[1:] and block.exits[1] in block.targets and set(block.targets) - set(block.exits):
            yield "a loop whose header branches both to its body and to its continue target"
        if block.end.opname == "OpSwitch" and len(set(block.targets)) < len(block.targets):
            yield "a switch's two edges to one block"
        for one in (binary.instructions[at] for at in block.places):
            taken = (definitions[id] for id in one.operands[2::2]) if one.opname == "OpPhi" else ()
            if any(
                own.opname == "OpPhi" and binary.instructions.index(own) > block.places[-1] for own in taken
            ):
                yield "an OpPhi that takes the OpPhi of a later block"
    blamed = [one for one in binary.instructions if one.opname in names and one.result_type]
    if blamed and failure.kind == "crash":
        makers = (definitions[blamed[-1].operands[at]].opname for at in blamed[-1].uses())
        if operands := listed(name for name in makers if not name.startswith("OpType")):
            yield f"{blamed[-1].opname} of {operands}"
    elif blamed[1:] and failure.property == ACCEPTS:
        masks = [(kind, blamed[-1].operands[start]) for kind, start, _ in blamed[-1].fields()]
        if flags := listed(one.name for pair in masks if "Operands" in pair[0] for one in enumerants(*pair)):
            yield f"{blamed[-1].opname} with {flags}"
        yield blamed[-1].opname
    elif blamed and _mixes_signedness(blamed[-1], definitions):
        yield f"{blamed[-1].opname} {MIXED_SIGNEDNESS}"


def _of_places(function: FunctionBody, has_parameters: bool) -> Iterator[str]:
    """Where its selections and loops lie, if there is little else to it."""
    headers = [block for block in function.blocks.values() if block.merge]
    for block in headers:
        noun = "loop" if block.exits[1:] else "selection"
        lost = [one for one in block.exits if one not in function.reachable]
        if lost and len(headers) == len(function.headers.get(block.label, ())) == 2:
            part = "merge block" if lost[0] == block.exits[0] else "continue target"
            yield f"a nested {noun} with an unreachable {part}"
        if has_parameters and not headers[1:] and block.places.start == min(_starts(function)):
            yield f"a {noun} in the first block of a function with parameters"


def _starts(function: FunctionBody) -> Iterator[int]:
    return (block.places.start for block in function.blocks.values())


def _of_names(binary: Binary) -> Iterator[str]:
    definitions = binary.definitions()
    names = {one.operands[0]: one.string(1) for one in binary.find("OpName")}
    for first, second in combinations(names, 2):
        if names[first] == names[second]:
            one, other = definitions[first], definitions[second]
            are_structs = one.opname == other.opname == "OpTypeStruct"
            bodies = " with different members" * (one.operands[1:] != other.operands[1:])
            yield f"two {f'structs{bodies}' if are_structs else 'ids'} that share a name"
    for entry in binary.find("OpEntryPoint"):
        if names.get(entry.operands[1], entry.string(2)) != entry.string(2):
            yield "an entry point whose name is not its function's OpName"


def _mixes_signedness(one: Instruction, definitions: Mapping[int, Instruction]) -> bool:
    types = [one.result_type, *(definitions[one.operands[at]].result_type for at in one.uses())]
    found = (definitions[id] for id in types if id)
    scalars = (definitions[own.operands[1]] if own.opname == "OpTypeVector" else own for own in found)
    return len({own.operands[2] for own in scalars if own.opname == "OpTypeInt"}) > 1


def _named(found: Traits) -> tuple[str, ...]:
    """The rarest trait says most: a shape or a feature, in its construct. Types are mostly incidental."""
    constructs = sorted(one.name for one in found if one.role == _CONSTRUCT)
    others = [one for one in sorted(found) if one.role != _CONSTRUCT]
    rest = listed(one.name for one in [one for one in others if not one.name.startswith("OpType")] or others)
    whole = f"{constructs[0]} with {rest}" if constructs and rest else listed(constructs)
    return tuple(filter(None, (whole, rest)))


def _root(failure: Failure, blame: Traits) -> Cause | None:
    if failure.property == KEEPS_VALIDITY:
        # It is mostly the serializer's fault, which generated modules show too.
        return Cause("valid-binary", failure.key)
    if _EARLY_EXIT in blame and failure.kind != "wrong-result":
        # A branch is left to a block that has been freed, which shows in many ways, in any construct.
        return Cause("no-crash" if failure.kind in COSTLY else ACCEPTS, "", frozenset([_EARLY_EXIT]))
    if failure.kind == "crash" and (place := crashes.place(failure.evidence["frames"])):
        return Cause(failure.property, failure.key if crashes.is_stated(failure.key) else place)
    is_vague = failure.kind in (*COSTLY, "wrong-result") or failure.key.startswith((SILENT, STRUCTURIZATION))
    return None if is_vague else Cause(failure.property, failure.key)


def _wording(failure: Failure, given: tuple[str, ...]) -> str:
    """Empty for a crash, a hang or an invalid output, whose titles need the site."""
    given = given or ("a valid binary",)
    if failure.key.startswith(STRUCTURIZATION):
        return fitting(f"The deserializer cannot structurize {one}" for one in given)
    if failure.key == SILENT:
        return fitting(
            f"The deserializer refuses {a(one) if one.startswith('Op') else one}, without a diagnostic"
            for one in given
        )
    if failure.property == ACCEPTS and (breach := common_breach(failure.actual, "an op")):
        return fitting(f"The deserializer turns {one} into {breach}" for one in given)
    if failure.property == ACCEPTS and not given[0].startswith("a valid") and given[0].count(" ") > 1:
        return f"The deserializer refuses {given[0]}"  # That says more than its diagnostic.
    if failure.property == ACCEPTS:
        pairs = product(rules(failure.actual), (*given, "a valid binary"))
        return fitting(f"The deserializer refuses {one}: {rule}" for rule, one in pairs)
    if failure.property == KEEPS_MEANING:
        return f"Deserializing and serializing changes the results of a valid binary with {given[0]}"
    return ""
