"""Mechanical mutants, and the oracles that catch those which running a kernel does not show."""

from pathlib import Path

import pytest
from mutators import mutants

from spvcheck.campaign.folder import read_findings
from spvcheck.campaign.replaying import stored_case
from spvcheck.compilers.recipe import Trace
from spvcheck.families.kernels import FAMILY
from spvcheck.oracles.contract import Contract
from spvcheck.oracles.oracle import Context

REPORTS = Path(__file__).parents[2] / "reports"
SUBGROUP, IMAGE, OPENCL = "same-result-16f2ffb402", "same-result-9c8f61d987", "same-result-14cbf010a1"


def compiled(id, toolchain):
    case = stored_case(*read_findings([REPORTS / id]))
    return case, FAMILY.compile([case], toolchain)[0].binary


@pytest.mark.parametrize(
    ("id", "name", "property", "key"),
    [
        (SUBGROUP, "OpGroupNonUniformFMax.Scope Subgroup -> Workgroup", "group-scope", ""),
        (IMAGE, "OpTypeImage.Dim 3D -> 2D", "argument-type", "dimensions"),
        (IMAGE, "OpTypeImage.ImageFormat R32ui -> Rgba8ui", "argument-type", "format"),
        (OPENCL, "OpTypePointer.StorageClass CrossWorkgroup -> Workgroup", "argument-type", "storage class"),
        (OPENCL, "OpMemoryModel.AddressingModel Physical32 -> Logical", "argument-type", "addressing"),
    ],
)
def test_the_contract_catches(id, name, property, key, toolchain, reference_toolchain):
    # Not every release has images.
    toolchain = reference_toolchain if id == IMAGE else toolchain
    case, binary = compiled(id, toolchain)

    def faults(data):
        found = Contract().check(Context(case, Trace((data,)), toolchain))
        return [(one.property, one.key) for one in found]

    (mutant,) = (one for one in mutants([binary]) if one.name == name)
    assert (faults(binary), faults(mutant.applied(binary))) == ([], [(property, key)])


def test_every_mutant_changes_the_binary_in_its_own_way(toolchain):
    _, binary = compiled("same-result-3a87f28d8c", toolchain)
    made = {one.name: one.applied(binary) for one in mutants([binary])}
    assert {
        "opcode OpShiftRightLogical -> OpBitwiseAnd",
        "drop Decoration Block",
        "drop Capability Shader",
    } <= made.keys()
    assert len({binary, *made.values()}) == len(made) + 1
