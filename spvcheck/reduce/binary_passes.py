"""Passes from a valid binary to simpler ones, not all of which are valid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.binary_flow import MERGES, TERMINATORS, LabelledBlock, with_operands
from spvcheck.reduce.binary_edits import NOTES, BinaryEditor, Changes

BinaryPass = Callable[[BinaryEditor], Iterator[Binary]]

_DEBUG = ("OpName", "OpMemberName", "OpLine", "OpNoLine", "OpString", "OpSource", "OpModuleProcessed")
_FRAME = ("OpFunction", "OpFunctionParameter", "OpFunctionEnd", "OpLabel", *MERGES, *TERMINATORS)
_SCALARS = ("OpTypeBool", "OpTypeInt", "OpTypeFloat")
_MASKS = ("FunctionControl", "SelectionControl", "LoopControl")


def _runs(places: Sequence[int]) -> Iterator[Sequence[int]]:
    """All of them, then halves, quarters and so on to single ones. The last go first."""
    size = len(places)
    while size:
        yield from (places[max(0, end - size) : end] for end in range(len(places), 0, -size))
        size = (size + 1) // 2 if size > 1 else 0


def _capability(name: str) -> Instruction:
    return Instruction("OpCapability", (grammar.enumerant("Capability", name).value,))


def _branch(label: int) -> Instruction:
    return Instruction("OpBranch", (label,))


def _ending(block: LabelledBlock, *instructions: Instruction) -> Changes:
    """In place of its merge instruction and its terminator."""
    return {**({block.places[-2]: ()} if block.merge else {}), block.places[-1]: instructions}


def no_debug_info(editor: BinaryEditor) -> Iterator[Binary]:
    def is_debug(one: Instruction) -> bool:
        imported = one.opname == "OpExtInstImport" and one.string(1).startswith("NonSemantic.")
        return imported or one.opname.startswith(_DEBUG)

    yield editor.without(at for at, one in enumerate(editor.instructions) if is_debug(one))


def fewer_functions(editor: BinaryEditor) -> Iterator[Binary]:
    """One function alone, and then all but one. A binary without an entry point needs Linkage."""
    everything = range(len(editor.functions))
    for kept in (*({n} for n in everything), set[int](), *({*everything} - {n} for n in everything)):
        gone = [function for n, function in enumerate(editor.functions) if n not in kept]
        changes = {at: () for function in gone for at in function.places}
        yield editor.edited(changes)
        yield _as_library(editor, changes)


def _as_library(editor: BinaryEditor, changes: Changes) -> Binary:
    declarations = ("OpEntryPoint", "OpExecutionMode", "OpExecutionModeId")
    entry_points = {at: () for at, one in enumerate(editor.instructions) if one.opname in declarations}
    # Nothing uses the functions that are left, so they must not be swept.
    library = BinaryEditor(editor.binary, sweeps=False).edited({**changes, **entry_points})
    if "Linkage" in library.capabilities:
        return library
    return replace(library, instructions=(_capability("Linkage"), *library.instructions))


def fewer_branches(editor: BinaryEditor) -> Iterator[Binary]:
    """Skips a construct, takes one way through it, or runs a loop's body once."""
    for function in editor.functions:
        for block in function.blocks.values():
            if len(block.exits) == 2:
                yield editor.edited(_ending(block, _branch(block.exits[0])))
                inner = (one for one in function.blocks.values() if one.places.start >= block.places.start)
                back = {
                    one.places[-1]: [_branch(block.exits[0])] for one in inner if block.label in one.targets
                }
                yield editor.edited({**_ending(block, _branch(block.targets[0])), **back})
            if len(block.targets) > 1:
                loop = [block.merge] if block.merge and len(block.exits) == 2 else []
                for label in dict.fromkeys((*block.exits[:1], *block.targets)):
                    yield editor.edited(_ending(block, *loop, _branch(label)))


def fewer_edges(editor: BinaryEditor) -> Iterator[Binary]:
    """Drops a case, or leads an edge straight to the merge block."""
    for function in editor.functions:
        for block in function.blocks.values():
            end, step = block.end, block.target_positions.step
            for position in block.target_positions[1:] if end.opname == "OpSwitch" else ():
                rest = (*end.operands[: position + 1 - step], *end.operands[position + 1 :])
                yield editor.edited({block.places[-1]: [replace(end, operands=rest)]})
            for header in function.headers.get(block.label, ())[-1:]:
                for label in header.exits:
                    for position in block.target_positions:
                        yield editor.edited({block.places[-1]: [with_operands(end, {position: label})]})
                    if not block.targets:
                        yield editor.edited(_ending(block, _branch(label)))


def fewer_blocks(editor: BinaryEditor) -> Iterator[Binary]:
    """Joins a block with its successor, lets branches bypass it, or drops those that nothing reaches."""
    for function in editor.functions:
        exits = {label for block in function.blocks.values() for label in block.exits}
        for block in function.blocks.values():
            if block.label not in function.reachable | exits:
                yield editor.without(block.places)
            if block.end.opname != "OpBranch" or block.targets == [block.label]:
                continue
            after = function.blocks[block.targets[0]]
            if sum(after.label in one.targets for one in function.blocks.values()) == 1:
                moved = [editor.instructions[at] for at in after.places[1:]]
                values = {one.operands[1]: one.operands[2] for one in moved if one.opname == "OpPhi"}
                moved = [one for one in moved if one.opname != "OpPhi"]
                moved[-1:-1] = [block.merge] if block.merge else []
                changes = {**dict.fromkeys(after.places, ()), **_ending(block, *moved)}
                yield editor.renamed({after.label: block.label}, changes, values)
            if len(block.places) == 2:
                yield editor.renamed({block.label: after.label}, dict.fromkeys(block.places, ()))


def fewer_instructions(editor: BinaryEditor) -> Iterator[Binary]:
    start = editor.first_function
    places = [at for at, one in enumerate(editor.instructions[start:], start) if one.opname not in _FRAME]
    return map(editor.without, _runs(places))


def fewer_declarations(editor: BinaryEditor) -> Iterator[Binary]:
    """All that are unused, then runs of those and of decorations, and then each with its users."""
    declarations = dict(enumerate(editor.instructions[: editor.first_function]))
    unused = [at for at, one in declarations.items() if one.result and one.result not in editor.used]
    notes = [at for at, one in declarations.items() if one.opname in NOTES]
    yield editor.without(unused)
    yield from (editor.without(run) for places in (unused, notes) for run in _runs(places) if len(run) > 1)
    yield from (editor.without([at]) for at in reversed(declarations))


def simpler_values(editor: BinaryEditor) -> Iterator[Binary]:
    """A value becomes one of its operands, an earlier value of its type, or a constant one."""
    earlier: dict[int, int] = {}
    for at, one in enumerate(editor.instructions):
        if one.result and one.result_type and one.opname not in _FRAME:
            operands = (editor.definitions.get(one.operands[position]) for position in one.uses())
            alike = [each.result for each in operands if each and each.result_type == one.result_type]
            for value in (*alike, earlier.get(one.result_type), editor.constant(one.result_type, zero=False)):
                if value and value != one.result and one.result in editor.used:
                    yield editor.edited({at: ()}, {one.result: value})
            earlier[one.result_type] = one.result


def simpler_signatures(editor: BinaryEditor) -> Iterator[Binary]:
    """A function loses a parameter, or its result."""
    for function in editor.functions:
        start = function.places.start
        header = editor.instructions[start]
        _, result, *parameters = editor.definitions[header.operands[3]].operands
        calls = {
            at: one
            for at, one in enumerate(editor.instructions)
            if one.opname == "OpFunctionCall" and one.operands[2] == function.id
        }
        places = [at for at in function.places if editor.instructions[at].opname == "OpFunctionParameter"]
        for n, place in enumerate(places):
            type = editor.declared("OpTypeFunction", None, result, *parameters[:n], *parameters[n + 1 :])
            changes = {
                at: [replace(one, operands=one.operands[: 3 + n] + one.operands[4 + n :])]
                for at, one in calls.items()
            }
            yield editor.edited({**changes, start: [with_operands(header, {3: type})], place: []})
        void = editor.declared("OpTypeVoid", None)
        type = editor.declared("OpTypeFunction", None, void, *parameters)
        ends = (block for block in function.blocks.values() if block.end.opname == "OpReturnValue")
        changes = {block.places[-1]: [Instruction("OpReturn")] for block in ends}
        changes |= {at: [with_operands(one, {0: void})] for at, one in calls.items()}
        yield editor.edited({**changes, start: [with_operands(header, {0: void, 3: type})]})


def simpler_types(editor: BinaryEditor) -> Iterator[Binary]:
    """A struct loses its last member, or two types become one."""
    types = {at: one for at, one in enumerate(editor.instructions) if one.opname.startswith("OpType")}
    for at, one in types.items():
        if one.opname == "OpTypeStruct" and len(one.operands) > 2:
            member = (one.operands[0], len(one.operands) - 2)
            notes = (n for n, note in enumerate(editor.instructions) if note.opname.startswith("OpMember"))
            changes = {n: () for n in notes if editor.instructions[n].operands[:2] == member}
            yield editor.edited({**changes, at: [replace(one, operands=one.operands[:-1])]})
        for other in (other for n, other in types.items() if n < at and other.opname == one.opname):
            yield editor.edited({at: ()}, {one.operands[0]: other.operands[0]})
        if one.opname in ("OpTypeArray", "OpTypeStruct", "OpTypeVector", "OpTypeMatrix") and one.operands[1:]:
            yield editor.edited({at: ()}, {one.operands[0]: one.operands[1]})


def fewer_scalars(editor: BinaryEditor) -> Iterator[Binary]:
    """A scalar type and its constants give way to a scalar of another kind, or to an empty struct."""
    listed = dict(enumerate(editor.instructions))

    def constants(type: Instruction) -> dict[int, int]:
        typed = ((at, one) for at, one in listed.items() if one.result_type == type.result)
        return {at: one.operands[1] for at, one in typed if "Constant" in one.opname}

    scalars = [at for at, one in listed.items() if one.opname in _SCALARS]
    empty = [at for at, one in listed.items() if one.opname == "OpTypeStruct" and not one.operands[1:]]
    for at, place in product(scalars, scalars + empty):
        old, new = listed[at], listed[place]
        if old.opname != new.opname:
            gone, kept = constants(old), [*constants(new).values()]
            values = {old.operands[0]: new.operands[0]} | {
                id: one for id in gone.values() for one in kept[:1]
            }
            yield editor.edited({**dict.fromkeys((*gone, at, place), ()), min(at, place): [new]}, values)


def no_samplers(editor: BinaryEditor) -> Iterator[Binary]:
    """An image in the place of a sampled one that is only taken apart."""
    names = ("OpTypeSampledImage", "OpImage")
    if gone := {at: one for at, one in enumerate(editor.instructions) if one.opname in names}:
        images = {one.result or 0: one.operands[-1] for one in gone.values()}
        yield editor.edited(dict.fromkeys(gone, ()), images)


def fewer_operands(editor: BinaryEditor) -> Iterator[Binary]:
    """Without optional operands, and with None for a mask that controls a function, a selection or a loop."""
    for at, one in enumerate(editor.instructions):
        required = sum(not operand.quantifier for operand in grammar.instruction(one.opname).operands)
        for number, (kind, start, end) in enumerate(one.fields()):
            if kind in _MASKS and one.operands[start]:
                rest = one.operands[end:] if one.opname == "OpFunction" else ()
                yield editor.edited({at: [replace(one, operands=(*one.operands[:start], 0, *rest))]})
            elif number == required:
                yield editor.edited({at: [replace(one, operands=one.operands[:start])]})


def plain_memory_model(editor: BinaryEditor) -> Iterator[Binary]:
    """That of a shader, which needs no extension and no capability but Shader."""
    models = (("AddressingModel", "Logical"), ("MemoryModel", "GLSL450"))
    plain = Instruction("OpMemoryModel", tuple(grammar.enumerant(*model).value for model in models))
    changes: dict[int, Sequence[Instruction]] = {}
    for at, one in enumerate(editor.instructions):
        if one.opname == "OpMemoryModel":
            changes[at] = [plain]
        elif one.opname == "OpExtension":
            changes[at] = ()
        elif one.opname == "OpCapability" and one != _capability("Linkage"):
            changes[at] = () if changes else [_capability("Shader")]
    yield editor.edited(changes)


def skeletons(binary: Binary) -> Iterator[Binary]:
    """Several bold steps at once, as most faults lie in the control flow, or else in one declaration."""

    def after(*passes: BinaryPass) -> Binary:
        return reduce(lambda last, one: next(one(BinaryEditor(last, sweeps=True)), last), passes, binary)

    yield after(_no_functions, no_debug_info, _no_entry_points)
    yield after(no_debug_info, fewer_instructions, _no_entry_points, fewer_declarations, fewer_declarations)
    yield after(no_debug_info, fewer_declarations)


def _no_functions(editor: BinaryEditor) -> Iterator[Binary]:
    yield BinaryEditor(editor.binary, sweeps=False).without(
        range(editor.first_function, len(editor.instructions))
    )


def _no_entry_points(editor: BinaryEditor) -> Iterator[Binary]:
    yield _as_library(editor, {})


PASSES: tuple[BinaryPass, ...] = (
    no_debug_info, fewer_functions, fewer_branches, fewer_instructions, fewer_blocks, fewer_edges,
    simpler_values, simpler_signatures, fewer_declarations, simpler_types, fewer_operands, plain_memory_model,
    fewer_scalars, no_samplers,
)  # fmt: skip
