from dataclasses import replace

import pytest
from assembling import assemble

from spvcheck.ir.binary import Binary, Instruction, MalformedError
from spvcheck.ir.declarations import variables
from spvcheck.ir.target import Target
from spvcheck.oracles import excision, validity
from spvcheck.tools.validator import arguments

TARGET = Target((1, 3), frozenset({"Shader", "Int16", "Int64"}))
SHADER = """
OpCapability Shader
;capabilities
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %id
OpExecutionMode %main LocalSize 1 1 1
OpName %buffer "buffer"
OpDecorate %id BuiltIn GlobalInvocationId
OpDecorate %array ArrayStride 16
OpMemberDecorate %block 0 Offset 0
OpDecorate %block Block
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 2
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 0
%float = OpTypeFloat 32
%vector = OpTypeVector %int 3
%zero = OpConstant %int 0
%one = OpConstant %int 1
%order = OpConstant %int 72
;types
%array = OpTypeArray %vector %order
%block = OpTypeStruct %array
%to_block = OpTypePointer StorageBuffer %block
%to_int = OpTypePointer StorageBuffer %int
%to_id = OpTypePointer Input %vector
%buffer = OpVariable %to_block StorageBuffer
%id = OpVariable %to_id Input
%action = OpTypeFunction %void
%unary = OpTypeFunction %int %int
%double = OpFunction %int None %unary
%argument = OpFunctionParameter %int
%start = OpLabel
%twice = OpIAdd %int %argument %argument
OpReturnValue %twice
OpFunctionEnd
%main = OpFunction %void None %action
%entry = OpLabel
%ids = OpLoad %vector %id
%x = OpCompositeExtract %int %ids 0
%slot = OpAccessChain %to_int %buffer %zero %x %one
%old = OpAtomicOr %int %slot %one %order %x
%older = OpAtomicAnd %int %slot %one %order %x
%small = OpULessThan %bool %old %one
OpSelectionMerge %end None
OpBranchConditional %small %then %end
%then = OpLabel
%called = OpFunctionCall %int %double %old
OpBranch %end
%end = OpLabel
%result = OpPhi %int %called %then %old %entry
;code
OpStore %slot %result
OpReturn
OpFunctionEnd
"""
# Each fault is an edit of the shader, with a word that its key must have.
REPAIRABLE = {
    "Semantics": ("%int 72", "%int 8"),
    "Int16": (";types", ";types\n%short = OpTypeInt 16 0"),
    "Duplicate": (";types", ";types\n%again = OpTypeInt 32 0\n%two = OpConstant %again 2"),
    "multiple times": ("OpDecorate %block Block", "OpDecorate %block Block\n" * 2),
    "interface": ('"main" %id', '"main"'),
    "scalarBlockLayout": ("ArrayStride 16", "ArrayStride 12"),
}
BEYOND_REPAIR = {
    "FAdd": (";code", ";code\n%bad = OpFAdd %int %x %x\n%user = OpIAdd %int %bad %bad"),
    "LogicalNot": (";code", ";code\n%wrong = OpLogicalNot %bool %x"),
    "OpStore": (";code", ";code\nOpStore %slot %small"),
}


def build(toolchain, *edits, version=(1, 3)):
    text = SHADER
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return assemble(toolchain.validator.tools, text, version)


def keys(result):
    return [judgement.key for judgement in result.judgements]


def test_a_valid_binary_passes_untouched(reference_toolchain):
    binary = build(reference_toolchain)
    assert validity.examine(binary, TARGET, reference_toolchain) == validity.Validity(
        (), binary, frozenset(), True
    )


@pytest.mark.parametrize("word", REPAIRABLE)
def test_a_repair_costs_one_more_run_and_gives_a_valid_binary(reference_toolchain, monkeypatch, word):
    tool, runs = reference_toolchain.validator, []
    real = tool.first_error
    monkeypatch.setattr(tool, "first_error", lambda *given: runs.append(given) or real(*given))
    binary = build(reference_toolchain, REPAIRABLE[word])
    result = validity.examine(binary, TARGET, reference_toolchain)
    (failure,) = result.judgements
    assert word in failure.key
    assert failure.kind == ("portability" if result.features else "invalid-binary")
    assert (result.valid, len(runs)) == (True, 2)
    assert real(result.runnable, arguments(binary, TARGET, result.features)) is None
    assert failure.evidence["diagnostic"] in real(binary, failure.evidence["spirv_val_arguments"])


def test_id_0_is_one_fault_whichever_instruction_uses_the_value(reference_toolchain):
    binary, found = Binary.decode(build(reference_toolchain)), []
    for opname in ("OpDecorate", "OpPhi", "OpStore", "OpLoad"):
        one = next(binary.find(opname))
        at = one.uses()[-1]
        broken = replace(one, operands=(*one.operands[:at], 0, *one.operands[at + 1 :]))
        edited = replace(binary, instructions=tuple(broken if i is one else i for i in binary.instructions))
        found += keys(validity.examine(edited.encode(), TARGET, reference_toolchain))
    assert found == ["Id is N", "Id is N in OpPhi", "Id is N in an operand", "Id is N in an operand"]


def test_a_switch_with_narrow_literals_is_one_fault_however_it_is_misread(reference_toolchain):
    def switching(*cases):
        parts = [
            *(("OpCapability", (number,)) for number in (4, 5, 6, 11)),
            ("OpMemoryModel", (2, 2)),
            ("OpTypeVoid", (1,)),
            ("OpTypeInt", (2, 64, 0)),
            ("OpTypeFunction", (3, 1, 2)),
            ("OpFunction", (1, 4, 0, 3)),
            ("OpFunctionParameter", (2, 5)),
            ("OpLabel", (6,)),
            ("OpSwitch", (5, 7, *cases)),
            ("OpLabel", (7,)),
            ("OpReturn", ()),
            ("OpFunctionEnd", ()),
        ]
        binary = replace(sound, instructions=tuple(Instruction(*one) for one in parts))
        return keys(validity.examine(binary.encode(), TARGET, reference_toolchain, vulkan=False))

    sound = Binary.decode(build(reference_toolchain))
    assert not any("OpSwitch" in key for key in switching(1, 0, 7))
    for cases in ((1, 7), (5, 7, 1, 7, 2, 7), (5, 7, 0, 7, 2, 7)):
        assert switching(*cases)[-1] == "OpSwitch has literals that are narrower than its selector"


def test_no_error_hides_another_and_none_is_made_up(reference_toolchain):
    faults = REPAIRABLE | BEYOND_REPAIR
    binary = build(reference_toolchain, *faults.values())
    result = validity.examine(binary, TARGET, reference_toolchain)
    alone = [
        keys(validity.examine(build(reference_toolchain, edit), TARGET, reference_toolchain))
        for edit in faults.values()
    ]
    assert all(word in key for word, (key,) in zip(faults, alone, strict=True))
    assert sorted(keys(result)) == sorted(key for (key,) in alone)
    assert (result.valid, result.runnable) == (False, binary)


def test_cutting_any_instruction_out_of_a_valid_binary_leaves_it_valid(reference_toolchain):
    data = build(reference_toolchain)
    binary = Binary.decode(data)
    cuts = list(filter(None, (excision.excise(binary, [n]) for n in range(len(binary.instructions)))))
    assert len(cuts) > 30
    for cut in cuts:
        assert cut != binary
        assert reference_toolchain.validator.first_error(cut.encode(), arguments(data, TARGET)) is None


def test_a_flood_of_one_error_does_not_use_up_the_rounds(reference_toolchain):
    flood = "".join(f"%bad{n} = OpFAdd %int %x %x\n" for n in range(3 * validity.MOST_ROUNDS))
    binary = build(reference_toolchain, (";code", f"{flood}%wrong = OpLogicalNot %bool %x"))
    assert len(keys(validity.examine(binary, TARGET, reference_toolchain))) == 2


def test_an_overlap_is_a_fault_under_every_layout(reference_toolchain):
    result = validity.examine(
        build(reference_toolchain, ("ArrayStride 16", "ArrayStride 4")), TARGET, reference_toolchain
    )
    assert [failure.kind for failure in result.judgements] == ["invalid-binary"]
    assert (result.valid, result.features) == (False, frozenset())


def test_missing_requirements_have_their_own_kind_on_request(reference_toolchain):
    target = replace(TARGET, capabilities=TARGET.capabilities | {"GroupNonUniform"})
    edits = (REPAIRABLE["Int16"], (";capabilities", "OpCapability GroupNonUniform"))
    binary = build(reference_toolchain, *edits, version=(1, 0))
    result = validity.examine(binary, target, reference_toolchain, requirements=True)
    assert [failure.kind for failure in result.judgements] == ["requirements"] * len(result.judgements)
    assert any("version" in key for key in keys(result))
    assert any("Int16" in key for key in keys(result))
    assert result.valid


def test_computing_with_a_storage_only_type_is_repaired(reference_toolchain):
    edits = (
        (";capabilities", "OpCapability StorageBuffer16BitAccess"),
        (";types", "%short = OpTypeInt 16 0"),
        (";code", "%narrow = OpUConvert %short %x\n%sum = OpIAdd %short %narrow %narrow"),
    )
    target = replace(TARGET, capabilities=frozenset({"Shader", "StorageBuffer16BitAccess"}))
    result = validity.examine(build(reference_toolchain, *edits), target, reference_toolchain)
    assert (len(result.judgements), result.valid) == (1, True)
    assert "Int16" in Binary.decode(result.runnable).capabilities


def test_what_vulkan_forbids_is_a_fault_only_outside_the_target(reference_toolchain):
    binary = build(reference_toolchain, (";capabilities", "OpCapability Linkage"))
    allowing = replace(TARGET, capabilities=TARGET.capabilities | {"Linkage"})
    assert validity.examine(binary, allowing, reference_toolchain).judgements == ()
    (failure,) = validity.examine(binary, TARGET, reference_toolchain).judgements
    assert (failure.kind, failure.property, failure.key) == (
        "requirements",
        "within-target",
        "capability Linkage",
    )


def test_a_version_or_extension_beyond_the_target_is_reported(reference_toolchain):
    binary = build(reference_toolchain, (";capabilities", 'OpExtension "SPV_KHR_8bit_storage"'))
    result = validity.examine(binary, replace(TARGET, version=(1, 1)), reference_toolchain)
    assert keys(result) == ["extension SPV_KHR_8bit_storage", "version"]


def test_damaged_binaries_never_raise(reference_toolchain):
    data = build(reference_toolchain)
    for damaged in (b"junk", data[:-6], data[:20] + b"\0\0\0\0"):
        with pytest.raises(MalformedError):
            Binary.decode(damaged)
        result = validity.examine(damaged, TARGET, reference_toolchain)
        assert (result.runnable, [failure.kind for failure in result.judgements]) == (
            None,
            ["invalid-binary"],
        )
    binary = Binary.decode(data)
    for place, instruction in enumerate(binary.instructions):
        shortened = replace(instruction, operands=instruction.operands[:1])
        instructions = (*binary.instructions[:place], shortened, *binary.instructions[place + 1 :])
        result = validity.examine(
            replace(binary, instructions=instructions).encode(), TARGET, reference_toolchain
        )
        expected = {"invalid-binary"} if shortened != instruction else set()
        assert {failure.kind for failure in result.judgements} == expected, instruction
        assert result.valid or expected


def test_binaries_read_back(reference_toolchain):
    data = build(reference_toolchain)
    binary = Binary.decode(data)
    assert binary.encode() == data
    assert (binary.version, binary.capabilities) == ((1, 3), {"Shader"})
    buffer, invocation = variables(binary)
    assert (buffer.name, buffer.binding, invocation.binding) == ("buffer", 2, None)
    array = "!spirv.array<72 x vector<3xi32>, stride=16>"
    assert str(buffer.type) == f"!spirv.ptr<!spirv.struct<({array} [0]), Block>, StorageBuffer>"
    kinds = [field.kind for field in next(binary.find("OpEntryPoint")).fields()]
    assert kinds == ["ExecutionModel", "IdRef", "LiteralString", "IdRef"]
