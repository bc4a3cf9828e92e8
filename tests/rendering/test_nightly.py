"""The nightly workflow passes actionlint, and its own commands make a night's report."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from spvcheck.campaign.folder import read_findings
from spvcheck.tools import install

WORKFLOW = Path(__file__).parents[2] / ".github/workflows/nightly.yml"


def test_actionlint_accepts_it():
    prefix = install.ensure("actionlint", ["actionlint"], what="actionlint", otherwise="")
    done = subprocess.run([prefix / "bin/actionlint", WORKFLOW], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "")


def test_it_may_post_nothing():
    workflow = yaml.safe_load(WORKFLOW.read_text())
    assert workflow["permissions"] == {"contents": "read"}
    assert not any("permissions" in job for job in workflow["jobs"].values())


def test_it_tests_the_release_that_its_baseline_is_of():
    workflow = yaml.safe_load(WORKFLOW.read_text())
    steps = {step.get("name"): step for step in workflow["jobs"]["fuzz"]["steps"]}
    assert steps["Fuzz"]["env"]["SUBJECT"] == "--mlir=${{ env.RELEASE }}"
    baseline = read_findings([WORKFLOW.parents[2] / "reports"])
    assert {str(finding.release) for finding in baseline} == {workflow["env"]["RELEASE"]}


@pytest.mark.slow
def test_a_fault_fails_one_night_and_is_known_the_next(wrapper, tmp_path):
    jobs = yaml.safe_load(WORKFLOW.read_text())["jobs"].values()
    scripts = {step["name"]: step["run"] for job in jobs for step in job["steps"] if "run" in step}
    # A night cut down to a few types, so that it does not depend on the clock.
    scripts["Fuzz"] = scripts["Fuzz"].replace(
        "spvcheck fuzz", "spvcheck fuzz --family types --cases 12 --jobs 1"
    )
    faulty = wrapper(r"""out = re.sub(r'(spirv.func @f\d+\(%arg0: ).*?\) "', r'\1i128) "', out)""")
    env = {
        **os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "SEED": "1",
        "TIME": "1h", "SUBJECT": f"--mlir-opt={faulty}", "SHARDS": "2", "GITHUB_STEP_SUMMARY": "step.md",
    }  # fmt: skip

    def step(name, **more):
        command = ["bash", "-eo", "pipefail", "-c", scripts[name]]
        return subprocess.run(command, cwd=tmp_path, env=env | more, timeout=300).returncode

    def night(*shards):
        assert [step("Fuzz", SHARD=shard) for shard in shards] == [0] * len(shards)
        shutil.rmtree(tmp_path / "last-night", ignore_errors=True)
        assert step("Merge") == 0
        shutil.rmtree(tmp_path / "shards")
        return step("Fail on new findings"), json.loads((tmp_path / "last-night/summary.json").read_text())

    status, first = night("1", "2")
    assert (status, first["shards"]) == (1, ["1/2", "2/2"])
    assert first["new"][0] in (tmp_path / "step.md").read_text()
    status, second = night("1")
    assert (status, sorted(second["still_there"])) == (0, sorted(first["new"]))
    assert step("Fuzz", SHARD="1", SUBJECT="--mlir-opt=absent") != 0
