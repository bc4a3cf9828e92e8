"""A report says how its values came about, and what its command does not show."""

from dataclasses import replace
from pathlib import Path

import pytest

from spvcheck.render import finding_files
from spvcheck.triage.finding import read_finding

REPORTS = Path(__file__).parents[2] / "reports"
MAIN = "24.0.0git"


def published(id):
    return read_finding(REPORTS / id / "finding.json")


@pytest.mark.parametrize(
    ("id", "said", "unsaid"),
    [
        ("same-result-d1d33d42f6", "but a loop was stopped after 1,000 iterations", " instead of 2"),
        ("same-result-ca2d570572", "no device ran it", "seen on a Vulkan device"),
        ("same-result-68bc119743", "OpShiftRightArithmetic are not in the output above", "altered"),
        ("same-result-82a30caeea", "OpUMod(", "not in the output above"),
        ("valid-binary-42046beb69", "the error from `spirv-val --target-env vulkan1.1`", "| spirv-val"),
    ],
)
def test_a_report_says_where_its_evidence_is_from(id, said, unsaid):
    report = finding_files(published(id))["report.md"]
    assert said in report
    assert unsaid not in report


@pytest.mark.parametrize(("masked", "is_fixed"), [((), True), ((MAIN,), False)])
def test_a_fault_that_main_lacks_is_said_to_be_fixed_at_the_top(masked, is_fixed):
    finding = replace(published("same-result-82a30caeea"), affected=("22.1.8",), clean=(MAIN,), masked=masked)
    assert ("fixed on main" in finding_files(finding)["report.md"].splitlines()[2]) == is_fixed
