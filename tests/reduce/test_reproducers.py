"""The least reproducers of real faults, from findings as the last release stored them."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from spvcheck import families
from spvcheck.campaign.replaying import reproduced, stored_case
from spvcheck.compilers.recipe import Optimize, Serialize
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.triage.finding import Where, read_finding
from spvcheck.triage.reproducing import least_reproducer, without_vulkan

FINDINGS = Path(__file__).parents[1] / "released" / "campaign" / "findings"
GPU = "convert-gpu-to-spirv"


def least(id, blamed, toolchain, *, again=False):
    """With `again`, the failure is that of this release, whose words may differ from the stored ones."""
    finding = read_finding(FINDINGS / id / "finding.json")
    family, case = families.load(finding.family), stored_case(finding)
    recipe = family.reproducer(case, toolchain.release)
    failure = reproduced(finding, family.examine([case], toolchain)[0]) if again else finding.failure
    finding = replace(finding, failure=failure, recipe=recipe, where=Where(blamed))
    finding = without_vulkan(finding, recipe, toolchain)
    return least_reproducer(finding, case, recipe, family.ops_at_fault(case, failure), toolchain)


def printed(reproducer, toolchain):
    (trace,) = toolchain.mlir.run([reproducer.recipe])
    return [line.strip() for line in trace.outputs[-1].splitlines()]


@pytest.mark.parametrize("tools", ["toolchain", "old_toolchain"])
def test_a_wrong_result_needs_one_op_and_one_pass(tools, request):
    toolchain = request.getfixturevalue(tools)
    found = least("same-result-9159b82d1e", GPU, toolchain)
    assert found.source == (
        "func.func @f(%arg0: i8) -> f32 {\n  %0 = arith.uitofp %arg0 : i8 to f32\n  return %0 : f32\n}\n"
    )
    assert (found.steps, found.shows) == ((Optimize(("--convert-arith-to-spirv",)),), "output")
    # The cast and the return are there, so that a mask before or after the op changes these lines.
    assert found.at_fault == (
        "%0 = builtin.unrealized_conversion_cast %arg0 : i8 to i32",
        "%1 = spirv.ConvertUToF %0 : i32 to f32",
        "return %1 : f32",
    )
    assert set(found.at_fault) <= set(printed(found, toolchain))


def test_a_form_that_gives_other_instructions_is_not_taken(wrapper, toolchain):
    """Here only the GPU pass has the fault, so the plain function would merely resemble the kernel."""
    opt = wrapper(f'if "{GPU}" not in " ".join(arguments): out = out.replace("ConvertUToF", "ConvertSToF")')
    with Toolchain(make_setup(mlir_opt=str(opt), need_device=False)) as planted:
        found = least("same-result-9159b82d1e", GPU, planted)
    assert found.steps == (Optimize((f"--{GPU}",)),)
    assert "gpu.func" in found.source
    assert "memref" not in found.source
    assert any("spirv.ConvertUToF" in line for line in found.at_fault)


def test_invalid_ir_keeps_only_the_capabilities_that_it_needs(toolchain):
    found = least("valid-ir-7ca49c47c3", GPU, toolchain, again=True)
    assert (found.steps, found.shows) == ((Optimize(("--convert-memref-to-spirv",)),), "halt")
    assert [word for word in found.source.split() if word.startswith(("memref.", "gpu.", "arith."))] == [
        "memref.store"
    ]
    assert "SPV_KHR" not in found.source
    assert found.at_fault[0].startswith('"spirv.Store"')
    assert toolchain.mlir.run([found.recipe])[0].halt.how == "invalid-ir"


def test_a_crash_needs_no_target_and_no_triple(toolchain):
    found = least("no-crash-a3afb27aff", "decorate-spirv-composite-type-layout", toolchain, again=True)
    assert found.source.startswith("spirv.module Logical GLSL450 {\n")
    assert found.steps == (Optimize(("--decorate-spirv-composite-type-layout",)),)
    assert toolchain.mlir.run([found.recipe])[0].halt.how == "crash"


def test_the_serializer_gets_a_lone_module_whose_first_error_is_its_own(toolchain):
    found = least("valid-binary-c4b0bc27de", "serialize-spirv", toolchain, again=True)
    assert (found.steps, found.shows) == ((Serialize(),), "validator")
    assert found.source.startswith("spirv.module ")
    assert "EntryPoint" not in found.source
    assert "Linkage" in found.source
    binary = toolchain.mlir.run([found.recipe])[0].binary
    assert "Id is 0" in toolchain.validator.first_error(binary, ["--target-env", "spv1.5"])


def test_a_conversions_invalid_binary_is_shown_by_what_it_emits(toolchain):
    found = least("valid-binary-4ebab939a0", GPU, toolchain)
    assert found.steps == (Optimize(("--convert-memref-to-spirv",)),)
    assert "memref.load" not in found.source
    assert "spirv.AtomicIAdd <Device> <AcquireRelease> " in found.at_fault[-1]
    assert set(found.at_fault) <= set(printed(found, toolchain))


def test_a_triple_is_shown_without_entry_point_and_with_what_the_target_allows(toolchain):
    found = least("sufficient-triple-ad584c3d45", "spirv-update-vce", toolchain)
    assert "spirv.func" not in found.source
    assert "Float16" in found.source
    (line,) = found.at_fault
    assert "Float16" not in line.partition(" attributes")[0]
    assert line in printed(found, toolchain)


def test_a_wrong_type_is_the_line_of_its_function(toolchain):
    found = least("in-bounds-b100e2ef08", "convert-func-to-spirv", toolchain)
    assert found.source.startswith("func.func @f(%arg0: memref<2xf16, #spirv.storage_class<StorageBuffer>>)")
    assert found.steps == (Optimize(("--convert-func-to-spirv",)),)
    (line,) = found.at_fault
    assert "!spirv.array<1 x f32, stride=4>" in line


def test_what_the_parser_gets_wrong_stays_as_it_was_written(toolchain):
    found = least("refuses-invalid-types-6b6f2ff1ad", "parser", toolchain)
    assert found.source == "func.func private @f(!spirv.array<4294967299 x i32>)\n"
    assert found.at_fault == ("func.func private @f(!spirv.array<3 x i32>)",)


def test_a_crash_that_does_not_show_has_no_reproducer(toolchain):
    finding = read_finding(FINDINGS / "no-crash-a3afb27aff" / "finding.json")
    sound = replace(
        finding.recipe,
        source=finding.recipe.source.replace(
            "PhysicalStorageBuffer>)>, StorageBuffer", "PhysicalStorageBuffer>)>, Private"
        ),
    )
    assert sound != finding.recipe
    assert least_reproducer(finding, stored_case(finding), sound, (), toolchain) is None


def test_an_argument_gives_way_to_a_constant_and_the_pass_is_left_to_lay_out(toolchain):
    found = least("valid-binary-f8fdacb205", "spirv-lower-abi-attrs", toolchain, again=True)
    assert found.source.count("#spirv.interface_var_abi") == 1
    assert not re.search(r"stride=| \[0\]", found.source)
    assert "OpBitcast" in found.at_fault[0]


def test_an_error_that_is_not_vulkans_own_needs_no_entry_point_and_no_binding(toolchain):
    found = least("valid-binary-c7991690f7", "serialize-spirv", toolchain, again=True)
    assert not re.search(r"EntryPoint|spirv\.func|bind\(|array", found.source)
    binary = toolchain.mlir.run([found.recipe])[0].binary
    assert "Block multiple times" in toolchain.validator.first_error(binary, ["--target-env", "spv1.0"])


def test_a_triple_keeps_the_binding_that_needs_the_capability(toolchain):
    assert "bind(" in least("sufficient-triple-fe0342f784", "spirv-update-vce", toolchain).source
