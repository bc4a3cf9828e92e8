"""The findings in reports/ are true, indexed, and a baseline for `--known`."""

import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from campaign.commands import TOOLS, lines, spvcheck

from spvcheck.campaign.folder import read_findings, write_finding
from spvcheck.campaign.replaying import replay, stored_case
from spvcheck.compilers.releases import RELEASES
from spvcheck.families.modules import FAMILY as MODULES
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.render import facts
from spvcheck.triage.joining import by_cause

FOLDER = Path(__file__).parents[2] / "reports"
FINDINGS = read_findings([FOLDER])


def majors(versions):
    return {int(version.partition(".")[0]) for version in versions if "git" not in version}


def test_each_replays_where_it_is_affected_and_nowhere_that_is_clean(toolchain):
    major = toolchain.release.major
    judged = [one for one in FINDINGS if major in majors((*one.affected, *one.clean))]
    assert len(judged) > 0.8 * len(FINDINGS)
    answers = {answer.id: answer.reproduces for answer in replay(judged, toolchain, confirm=False)}
    assert answers == {one.id: major in majors(one.affected) for one in judged}


def test_the_index_has_each_once_with_its_kind_and_releases():
    index = (FOLDER / "README.md").read_text()
    rows = re.findall(r"\| \[([\w-]+)\]\(([\w-]+)/report\.md\) \| ([\d, ]+) \|", index)
    listed = [(id, kind, {int(major) for major in releases.split(",")}) for kind, id, releases in rows]
    assert sorted(listed) == sorted((one.id, one.kind, majors(one.affected)) for one in FINDINGS)


def test_a_script_that_needs_only_mlir_translate_takes_no_other_for_a_missing_build():
    script = FOLDER / "no-crash-007bbe6c3c/repro.sh"
    done = subprocess.run([script], env=os.environ | {"MLIR_OPT": "biuld/mlir-opt"}, capture_output=True)
    assert (done.returncode, b"there is no biuld" in done.stderr) == (125, True)


def test_each_row_has_a_cause_of_its_own():
    causes = re.findall(r"^\| (.*?) \| \[[\w-]+\]\(", (FOLDER / "README.md").read_text(), re.M)
    assert len(set(causes) - {"The same"}) == len(FINDINGS)
    assert [[one.id for one in group] for group in by_cause(FINDINGS) if group[1:]] == []


def test_each_id_that_was_ever_published_names_one_finding():
    held = Counter(id for one in FINDINGS for id in one.ids)
    published = Path(__file__).with_name("ids.txt").read_text().split()
    assert {id: held[id] for id in published if held[id] != 1} == {}
    assert {one.id for one in FINDINGS} <= set(published), "add a new finding's id to ids.txt"


def on_main(finding):
    main = facts.versions(finding).main
    if main is None:
        return "cannot be tried" if finding.untried else "not tried"
    return "shows" if main in finding.affected else "masked" if main in finding.masked else "gone"


def test_the_index_says_what_each_does_on_main_if_it_has_that_column():
    index = (FOLDER / "README.md").read_text()
    cells = dict(
        re.findall(r"\(([\w-]+)/report\.md\) \| [\d, ]+ \| ([^|:]*?)(?::[^|]*)? \|[^|\n]*\|$", index, re.M)
    )
    assert cells == ({one.id: on_main(one) for one in FINDINGS} if "| On main |" in index else {})


@pytest.mark.mlir22
def test_all_replay_and_are_known():
    done = spvcheck("replay", FOLDER, "--known", FOLDER, "--json", *TOOLS)
    answers = lines(done.stdout)
    assert [(one["id"], one["reason"]) for one in answers if not (one["reproduces"] and one["known"])] == []
    assert (done.returncode, len(answers)) == (0, len(list(FOLDER.glob("*/finding.json"))))


@pytest.mark.mlir22
def test_as_known_they_explain_what_a_campaign_meets(tmp_path):
    options = ("--family", "types", "--cases", 1500, "--seed", 4, "--jobs", 1, "--json", *TOOLS)
    *findings, summary = lines(spvcheck("fuzz", "--known", FOLDER, "--out", tmp_path, *options).stdout)
    assert sum(one["known"] and one["count"] > 0 for one in findings) >= 8
    closing = spvcheck("report", tmp_path).stdout
    assert (" still there" in closing, "\nknown " in closing) == (True, False)
    assert ([one["title"] for one in findings if not one["known"]], summary["fixed"]) == ([], [])


def test_a_crash_that_shows_only_now_and_then_is_not_taken_for_fixed(wrapper, tmp_path):
    (finding,) = read_findings([FOLDER / "no-crash-449138ed8e"])
    tally = tmp_path / "runs"
    seldom = wrapper(
        f"""if "decorate" in " ".join(arguments):
    print(file=open({str(tally)!r}, "a"), flush=True)
    done.returncode, done.stderr, out = -11 * (os.path.getsize({str(tally)!r}) % 5 == 0), "", source"""
    )
    with Toolchain(make_setup(mlir_opt=seldom)) as flaky:
        assert replay([finding], flaky)[0].reproduces
    tally.unlink()
    script = subprocess.run(["sh", FOLDER / finding.id / "repro.sh"], env={**os.environ, "MLIR_OPT": seldom})
    assert (script.returncode, tally.stat().st_size) == (1, 5)


@pytest.mark.mlir22
@pytest.mark.parametrize("id", ["no-crash-ecfead4c72", "same-result-14cbf010a1", "same-result-82a30caeea"])
def test_a_script_needs_no_spvcheck(id, toolchain):
    """A crash that moves from run to run, a kernel for OpenCL, and a shader."""
    tools = {"MLIR_OPT": str(toolchain.mlir.tools.opt), "PYTHON": sys.executable, "SPVCHECK": "false"}
    done = subprocess.run(["sh", FOLDER / id / "repro.sh"], env=os.environ | tools, capture_output=True)
    assert (done.returncode, done.stdout[:15]) == (1, b"The fault shows")


def test_a_release_that_refuses_the_input_is_no_ground_for_a_regression(toolchain, tmp_path):
    """MLIR 17 has no pass for the index dialect."""
    (finding,) = read_findings([FOLDER / "same-result-217fee7b05"])
    write_finding(tmp_path / "one", replace(finding, affected=(), clean=(), masked=()))
    done = spvcheck("bisect", tmp_path / "one", "--mlir", 17, "--mlir", toolchain.release.major)
    assert "not shown: rejected" in done.stdout
    report = (tmp_path / "one" / "report.md").read_text()
    assert "**Refuse this input, or fail on it in another way:** 17." in report
    assert "**Regressed:** not known" in report
    assert "Not affected" not in report


def test_a_release_that_lacks_the_op_is_no_ground_for_a_regression(old_toolchain):
    (answer,) = replay(read_findings([FOLDER / "no-crash-2c6a6454f6"]), old_toolchain)
    assert (answer.reproduces, "this release lacks" in answer.reason) == (None, True)


def test_a_near_miss_is_spelt_without_properties_for_a_release_that_has_none():
    (finding,) = read_findings([FOLDER / "no-crash-fb4316a6c1"])
    texts = (MODULES.recipe(stored_case(finding), RELEASES[major]).source for major in (16, 17))
    assert [("<{" in text, "sym_name" in text) for text in texts] == [(False, True), (True, True)]


def test_reducing_a_crashing_kernel_takes_its_buffers_away(tmp_path):
    (finding,) = read_findings([FOLDER / "no-crash-1680f2461a"])
    done = spvcheck("reduce", FOLDER / finding.id, "-o", tmp_path / "small", "--json", *TOOLS)
    (answer,) = lines(done.stdout)
    assert answer["ops"] <= 5 < answer["ops_before"]


def test_a_wrong_result_shows_what_was_emitted():
    for finding in (one for one in FINDINGS if one.kind == "wrong-result"):
        emitted = "\n".join(finding.reproducer.at_fault)
        is_lowered = "spirv" in str(finding.reproducer.steps) + finding.reproducer.source
        assert re.search(r"spirv\.|llvm\.|_cast " if is_lowered else r"\w\.\w|return %", emitted), finding.id
        assert emitted in (FOLDER / finding.id / "report.md").read_text()
