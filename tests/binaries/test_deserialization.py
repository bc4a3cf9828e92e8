"""The oracles for binaries from other producers, on real faults and on planted ones."""

import os
import subprocess
from dataclasses import replace
from itertools import islice

import pytest
from binaries.assemblies import BREAK, DIFFERENCE, UNSUPPORTED, USED_AFTER_THE_MERGE, case

from spvcheck.campaign.folder import read_findings, write_finding
from spvcheck.campaign.replaying import replay
from spvcheck.families.modules import FAMILY, binary_sources
from spvcheck.ir.binary import Binary
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.strategies.glsl_features import CONTROL_FLOW, DATA
from spvcheck.strategies.glsl_shaders import shader_source
from spvcheck.strategies.modules import module_cases
from spvcheck.strategies.sampling import Sampler, samples
from spvcheck.tools import discovery, producers
from spvcheck.triage.attribution import Triage

WRAPPER = """#!/bin/sh
case "$*" in
  *--deserialize-spirv*) {real} "$@" | {then} ;;
  *) exec {real} "$@" ;;
esac
"""


@pytest.fixture
def planted(toolchain, tmp_path):
    """A toolchain whose deserializer's output goes through a shell command."""

    def make(then):
        path, tools = tmp_path / "mlir-translate", toolchain.setup.mlir
        path.write_text(WRAPPER.format(real=tools.translate, then=then))
        path.chmod(0o755)
        return Toolchain(replace(toolchain.setup, mlir=replace(tools, translate=str(path))))

    return make


def test_a_sound_binary_passes_and_an_unsupported_one_is_rejected(toolchain):
    sound, unsupported = FAMILY.examine([case(DIFFERENCE), case(UNSUPPORTED)], toolchain)
    assert sound.verdict == "pass"
    assert sound.details["evidence"]["compared"] > 0
    assert unsupported.verdict == "rejected"
    assert "unhandled opcode" in unsupported.skips[0].reason


@pytest.mark.parametrize(
    ("then", "kind", "property"),
    [
        ("sed s/spirv.ISub/spirv.IAdd/", "wrong-result", "deserialization-keeps-meaning"),
        (r"sed 's/\[4]/[2]/g; s/\[Shader]/[Matrix]/'", "invalid-binary", "deserialization-keeps-validity"),
        ("sed s/spirv.ISub/spirv.FSub/", "invalid-ir", "valid-ir"),
        ("{ echo 'error: no block for a label' >&2; exit 1; }", "round-trip", "accepts-valid-binaries"),
        (
            r"""{ echo "error: 'spirv.ISub' op needs two operands" >&2; exit 1; }""",
            "invalid-ir",
            "valid-deserialized-ir",
        ),
        ("exit 1", "round-trip", "accepts-valid-binaries"),
        ("kill -SEGV $$", "crash", "no-crash"),
    ],
)
def test_a_planted_fault_is_caught(planted, then, kind, property):
    with planted(then) as broken:
        (result,) = FAMILY.examine([case(DIFFERENCE)], broken)
    assert [(one.kind, one.property) for one in result.failures] == [(kind, property)]


def test_a_wrong_result_is_reduced_to_the_instruction_at_fault(planted):
    with planted("sed s/spirv.ISub/spirv.IAdd/") as broken:
        triage = Triage(FAMILY, broken)
        triage.judge([case(DIFFERENCE)])
    (finding,) = triage.findings.values()
    assert finding.blame == ("computation:OpISub",)
    assert "OpIMul" not in finding.recipe.source


def test_a_refusal_gives_a_small_finding_that_stands_alone(toolchain, old_toolchain, tmp_path):
    triage = Triage(FAMILY, old_toolchain)
    triage.judge([case(USED_AFTER_THE_MERGE)])
    (finding,) = triage.findings.values()
    assert finding.title.endswith("a selection with a value that is used after the merge")
    assert len(Binary.decode(finding.recipe.binary).instructions) <= 24

    write_finding(folder := tmp_path / finding.id, finding)
    assembled = producers.assemble((folder / "repro.spvasm").read_text(), "repro.spvasm")
    assert producers.disassemble(assembled) == producers.disassemble((folder / "repro.spv").read_bytes())
    for tools, shows in ((old_toolchain, True), (toolchain, False)):
        assert replay(read_findings([folder]), tools)[0].reproduces is shows
        environment = {**os.environ, "MLIR_OPT": tools.mlir.tools.opt, "SPVCHECK": "false"}
        assert subprocess.run([folder / "repro.sh"], env=environment, check=False).returncode == shows


def test_every_candidate_is_valid_and_gains_no_shape():
    first = case(BREAK)
    failure = Failure("crash", "no-crash", "", "")
    candidates = list(islice(FAMILY.smaller(first, failure), 60))
    assert len(candidates) == 60
    shapes = {one for one in FAMILY.traits(first, None) if one.role == "shape"}
    for one in candidates:
        assert producers.first_error(one.data) is None
        assert {trait for trait in FAMILY.traits(one, None) if trait.role == "shape"} <= shapes


def test_every_rule_of_the_grammar_compiles_to_a_valid_binary():
    features = [
        replace(one, rules={name: (rule,)}, declarations="", locals="", extension="")
        for one in (*CONTROL_FLOW.values(), *DATA.values())
        for name, rules in one.rules.items()
        for rule in rules
    ]
    source = shader_source(Sampler(0).draw, [*CONTROL_FLOW.values(), *DATA.values(), *features])
    binary = producers.compile_shader(discovery.find_glslang(), source, ("--target-env", "vulkan1.2"))
    assert producers.first_error(binary) is None
    names = {one.opname for one in Binary.decode(binary).instructions}
    assert names >= {"OpLoopMerge", "OpSwitch", "OpPhi", "OpFunctionCall", "OpSpecConstantOp", "OpTypeMatrix"}


def test_drawn_binaries_are_valid_and_depend_on_the_seed_alone():
    first, second = (list(islice(binary_sources.drawn(samples(module_cases(), 1), 1), 5)) for _ in range(2))
    assert first == second
    assert len(first) == 5
    assert all(producers.first_error(one.data) is None for one in first)
