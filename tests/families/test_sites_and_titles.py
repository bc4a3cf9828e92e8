"""A finding names the pass and the pattern at fault, and its title says what they did."""

from dataclasses import replace
from pathlib import Path

import pytest
from kernels.building import binary

from spvcheck import families
from spvcheck.campaign.replaying import reproduced, stored_case
from spvcheck.compilers.pass_log import LoggedOp
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.families.kernels import FAMILY as KERNELS
from spvcheck.ir.builtin import I32, MemRefType, OpaqueType
from spvcheck.ir.program import Operation, Value, module
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.ops import is_well_typed
from spvcheck.tools.validator_diagnostic import ValidatorDiagnostic
from spvcheck.triage.attribution import Triage
from spvcheck.triage.cause import Cause
from spvcheck.triage.diagnosis import diagnosed
from spvcheck.triage.finding import Where, read_finding
from spvcheck.triage.locating import FaultSite, locate
from spvcheck.triage.titles import input_types, title
from spvcheck.triage.titles.phrases import WIDTH

REPORTS = Path(__file__).parents[2] / "reports"


def published(id):
    """It may have become an example of another finding."""
    (path,) = [one for one in REPORTS.glob("**/finding.json") if f'"id": "{id}"' in one.read_text()][:1]
    return next(one for one in read_finding(path).examples if one.id == id)


def told(finding, toolchain):
    family, case, failure = families.load(finding.family), stored_case(finding), finding.failure
    earlier = family.earlier_pass_at_fault(case, failure, toolchain) if finding.kind == "wrong-result" else ""
    recipe = family.reproducer(case, toolchain.release)
    site = locate(finding, recipe, family.ops_at_fault(case, failure), toolchain, earlier)
    return site.where, title(failure, family.cause(case, failure), site)


def unreduced(case, kind, toolchain):
    (result,) = KERNELS.examine([case], toolchain)
    return Triage(KERNELS, toolchain).describe(case, next(one for one in result.failures if one.kind == kind))


@pytest.mark.parametrize(
    ("id", "where", "said"),
    [
        (
            "valid-ir-0f1648ddbe",
            Where("convert-math-to-spirv", ("CopySignPattern",)),
            "convert-math-to-spirv lowers math.copysign on emulated f16 to a spirv.Bitcast "
            "with the width of the unconverted f16",
        ),
        (
            "valid-ir-ad242db798",
            Where("canonicalize"),
            "canonicalize erases a spirv.mlir.merge that spirv.mlir.selection still needs",
        ),
        (
            "no-crash-1680f2461a",
            Where("convert-gpu-to-spirv", ("VectorStoreOpConverter",)),
            "convert-gpu-to-spirv crashes in VectorStoreOpConverter on vector.store of emulated memref<3xi4>",
        ),
        (
            "valid-binary-bdfb089cd6",
            Where("convert-gpu-to-spirv", ("GPUAllReduceConversion",)),
            "gpu.all_reduce becomes an OpGroupNonUniformIAdd whose execution scope is not Subgroup",
        ),
        (
            "valid-binary-8c17049c1b",
            Where("serialize-spirv"),
            "Serializing scf.while gives an OpPhi whose incoming basic block is not a predecessor",
        ),
        (
            "valid-binary-d7d94843a4",
            Where("spirv-update-vce"),
            "spirv-update-vce picks SPIR-V 1.3 or earlier, although the OpEntryPoint interfaces need a later "
            "version",
        ),
        (
            "in-bounds-c963d2b22c",
            Where("convert-func-to-spirv"),
            "The array for memref<f32, strided<[], offset: 1>> leaves out the offset at rank 0",
        ),
    ],
)
def test_a_real_fault_has_its_place_and_its_title(id, where, said, toolchain):
    assert told(published(id), toolchain) == (where, said)


@pytest.mark.parametrize(
    ("id", "said"),
    [
        ("valid-binary-e809d41405", "Serializing two edges to one block gives an OpPhi"),
        ("valid-ir-ad242db798", "still needs, given a merge block that nothing reaches"),
        ("serializes-valid-modules-262d8ecabc", ", given a use of a symbol ahead of its definition"),
        ("valid-ir-e7b8cbcf34", "The parser refuses the type !spirv.array<1 x vector<16xf32>> that"),
        ("accepts-valid-binaries-475879ffa2", "two structs with different members that share a name"),
        ("accepts-valid-binaries-491758eb1f", "OpNoLine before a function's first block"),
        ("no-crash-449138ed8e", "that it cannot convert: a named struct inside a struct"),
        ("valid-binary-c4b0bc27de", "gives an OpDecorate with the invalid id 0"),
        ("valid-binary-c7991690f7", "given one struct in both"),
        ("valid-ir-c3f59aeff2", "static in spirv.CompositeExtract without a range check"),
    ],
)
def test_a_title_names_the_condition_that_the_least_input_shows(id, said, toolchain):
    finding = published(id)
    family, case = families.load(finding.family), stored_case(finding)
    failure = reproduced(finding, family.examine([case], toolchain)[0])
    described = Triage(family, toolchain).describe(case, failure)
    assert said in diagnosed(described, family, case, toolchain).title


@pytest.mark.parametrize(
    ("id", "said"),
    [
        ("keeps-meaning-f7e8d389c7", "to a spirv.CompositeConstruct whose members are in the wrong order"),
        ("keeps-meaning-40d05c54b2", "past a spirv.CompositeInsert into a part of what it takes"),
    ],
)
def test_a_wrong_fold_is_told_without_the_values_that_were_tried(id, said, toolchain):
    finding = published(id)
    found = families.load(finding.family).departure(stored_case(finding), finding.failure, toolchain)
    assert found.title.endswith(said)


def test_a_pattern_that_was_only_tried_is_not_named(toolchain):
    """The pattern for OpenCL is tried first."""
    where, said = told(unreduced(binary("arith.maxui", "i1"), "invalid-ir", toolchain), toolchain)
    assert where.patterns == ("spirv::ElementwiseOpPattern<arith::MaxUIOp, spirv::GLUMaxOp>",)
    assert said == "convert-gpu-to-spirv lowers arith.maxui on i1 to spirv.GL.UMax, which takes no booleans"


def test_an_op_that_is_erased_after_all_patterns_failed_has_none(toolchain):
    source = """module {
  func.func @f(%a: i32, %b: i32) -> i32 {
    %0 = arith.addi %a, %b : i32
    %1 = arith.subi %0, %0 : i32
    return %1 : i32
  }
}
"""
    (run,) = toolchain.mlir.watch(Recipe(source, (Optimize(("--canonicalize",)),)))
    assert '"arith.addi"' in run.said.partition("apply-pattern")[2]
    assert run.applied == []


def test_a_wrong_result_is_put_down_to_the_pass_that_spoils_a_right_program(toolchain):
    assert told(published("same-result-5b88fd957e"), toolchain)[0] == Where("inline", ("IAddCarryFold",))


@pytest.mark.parametrize(("fault", "at_fault"), [("--cse", "cse"), ("convert-gpu", "convert-gpu-to-spirv")])
def test_a_pass_ahead_of_the_conversion_is_blamed_only_if_it_is_wrong(fault, at_fault, wrapper):
    edit = "out.replace('arith.addi', 'arith.subi').replace('spirv.IAdd', 'spirv.ISub')"
    case = replace(binary("arith.addi", "i32"), before=("--cse",))
    with Toolchain(make_setup(mlir_opt=wrapper(f"if {fault!r} in str(arguments): out = {edit}"))) as planted:
        assert told(unreduced(case, "wrong-result", planted), planted)[0].pass_ == at_fault


def test_a_planted_fault_gets_its_pass_its_pattern_and_its_title(wrapper):
    code = "out = out.replace('<Subgroup> <Reduce>', '<Workgroup> <Reduce>')"
    case = stored_case(published("same-result-16f2ffb402"))
    with Toolchain(make_setup(mlir_opt=wrapper(code))) as planted:
        assert told(unreduced(case, "invalid-binary", planted), planted) == (
            Where("convert-gpu-to-spirv", ("GPUSubgroupReduceConversion",)),
            "gpu.subgroup_reduce with maximumf becomes an OpGroupNonUniformFMax "
            "whose execution scope is not Subgroup",
        )


@pytest.mark.parametrize(
    ("error", "breach"),
    [
        (
            "[VUID-StandaloneSpirv-Offset-04663] Expected Image Operand Offset to be a constant",
            "an OpImageRead whose Image Operand Offset is not a constant",
        ),
        (
            "OpImageRead Coordinate <id> '7[%7]' is not an integer.",
            "an OpImageRead whose coordinate is not an integer",
        ),
        ("Opcode ImageRead requires one of these capabilities: A B", "OpImageRead, which needs A or B"),
        ("Something odd happened. See above", "an invalid OpImageRead: Something odd happened"),
    ],
)
def test_any_rule_of_the_validator_is_told_as_what_the_compiler_did(error, breach):
    evidence = {"diagnostic": error, "instruction": "%9 = OpImageRead %v4float %8 %7"}
    key = ValidatorDiagnostic.parse(error).key
    failure = Failure("invalid-binary", "valid-binary", key, f"spirv-val: {error}", evidence=evidence)
    site = FaultSite("convert-x-to-spirv", ("P",), LoggedOp("x.read"))
    said = title(failure, Cause("valid-binary", key), site)
    assert (said, len(said) <= WIDTH) == (f"convert-x-to-spirv lowers x.read to {breach}", True)


def test_a_least_input_of_an_old_release_can_still_be_worded_and_printed():
    array, part = Value(0, OpaqueType("!spv.array<2 x !spv.array<2 x i32>>")), Value(1, I32)
    extract = Operation("spv.CompositeExtract", (array,), (part,), (("indices", "[0 : i32, 1 : i32]"),))
    assert list(input_types.oddities(module([extract]))) == []
    assert not is_well_typed(Operation("affine.load", (Value(0, MemRefType((), I32)),), (part,)))
