"""`check` on kernels with subgroup ops and barriers, and on the faults that MLIR has in them."""

from pathlib import Path

import pytest

from spvcheck import families
from spvcheck.campaign.folder import read_findings

TESTS = Path(__file__).parents[1]
FAULTS = TESTS / "subgroups" / "faults"


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("all-reduce-workgroup-scope", "whose execution scope is not Subgroup"),
        ("barrier-omits-buffer-memory", "the semantics of OpControlBarrier lack UniformMemory"),
        ("subgroup-maximumf-drops-nan", "gpu.subgroup_reduce maximumf"),
    ],
)
def test_each_fault_is_one_small_finding(name, title, check, tmp_path):
    status, _, _ = check(FAULTS / f"{name}.mlir", "--out", tmp_path / "out", reduced=True)
    (finding,) = read_findings([tmp_path / "out"])
    assert status == 1
    assert title in finding.title
    case = families.load("kernels").from_json(finding.case)
    assert len(case.operations) <= 6
    assert case.launch.invocations <= 2


def test_a_sum_is_compared_at_its_target_s_size_and_at_those_of_the_device(check):
    status, (answer,), _ = check(TESTS / "real_kernels" / "subgroup-sum.mlir", "--strict")
    (unit,) = answer["units"]
    assert (status, unit["evidence"]["exempt"]) == (0, 0)
    assert unit["evidence"]["compared"] >= 32
    assert unit["notes"] == [
        "its binary was interpreted, as the device lacks subgroups of 32 invocations",
        "it also ran with subgroups of 4, 8, 16 invocations",
    ]
