"""The findings in reports/iree/ are true and indexed."""

import os
import re
import subprocess
from pathlib import Path

from spvcheck.campaign.folder import read_findings
from spvcheck.campaign.replaying import replay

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
