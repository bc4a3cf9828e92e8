"""The planted faults are real, and the benchmark gives credit only for them."""

import subprocess

import pytest
from planted import FAULTS
from planted.wrapper import install
from planted_faults import is_planted

from spvcheck.families.types import FAMILY as TYPES
from spvcheck.ir.case import TypeCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.triage.attribution import Triage

pytestmark = pytest.mark.mlir22

AREAS = """types layouts classes requirements constants
arith index math vector memref scf tensor complex ub gpu func"""


def compiled(opt, example):
    return subprocess.run([opt, *example.passes], input=example.source, capture_output=True, text=True)


def test_every_area_has_a_fault():
    assert len(FAULTS) >= 44
    assert {name.partition(".")[0] for name in FAULTS} == set(AREAS.split())


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_changes_its_examples_output(name, toolchain, tmp_path):
    real, example = toolchain.mlir.tools.opt, FAULTS[name].example
    right, wrong = compiled(real, example), compiled(install(name, real, tmp_path), example)
    assert (right.returncode, wrong.returncode) == (0, 0), right.stderr + wrong.stderr
    assert wrong.stdout != right.stdout


def test_only_findings_that_the_real_compiler_lacks_count(toolchain, tmp_path):
    wrapper = install("layouts.pair-has-its-scalars-stride", toolchain.mlir.tools.opt, tmp_path)
    counted = []
    with Toolchain(make_setup(mlir_opt=wrapper)) as planted:
        for type_ in ("memref<4xvector<2xf32>>", "memref<f32, strided<[], offset: 5>>"):
            triage = Triage(TYPES, planted)
            triage.judge([TypeCase(parse_type(type_), PRESETS["vulkan1.1"])])
            counted.append({is_planted(finding, toolchain) for finding in triage.findings.values()})
    assert counted == [{True}, {False}]
