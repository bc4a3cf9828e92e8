"""The findings in reports/iree/ are true and indexed."""

import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from spvcheck.campaign.folder import read_findings
from spvcheck.campaign.replaying import replay, stored_case
from spvcheck.families.tensors import FAMILY
from spvcheck.triage.diagnosis import diagnosed

FOLDER = Path(__file__).parents[2] / "reports/iree"


def test_each_replays_and_has_a_row(iree):
    findings = read_findings([FOLDER])
    rows = re.findall(r"\[([\w-]+)\]\(([\w-]+)/report\.md\)", (FOLDER / "README.md").read_text())
    assert sorted(rows) == sorted((one.kind, one.id) for one in findings)
    assert [one.id for one in replay(findings, iree, confirm=False) if not one.reproduces] == []


def test_a_script_gives_booleans_to_irees_runtime(iree):
    tools = {"IREE_COMPILE": iree.iree.compile, "IREE_RUN_MODULE": iree.iree.run_module}
    script = FOLDER / "same-result-1547475564/example-2/repro.sh"
    assert subprocess.run([script], env=os.environ | tools, capture_output=True).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "id",
    ["same-result-a36e00122e", "same-result-30437664cc", "same-result-164034d011", "valid-ir-9560abb0a1"],
)
def test_neither_an_op_nearby_nor_its_pattern_gets_the_blame(iree, id):
    (finding,) = read_findings([FOLDER / id])
    again = diagnosed(replace(finding, title="", where=None), FAMILY, stored_case(finding), iree)
    assert (again.title, again.where) == (finding.title, finding.where)
