"""What spvcheck 0.1.0 stored, printed and offered still works. README.md says how it was recorded.

Only the commands and the public API are used here.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from campaign.commands import lines, spvcheck
from released import interface

HERE = Path(__file__).parent
MLIR = "--mlir=21"
FUZZ = ("fuzz", MLIR, "--jobs=1", "--json")
# What a machine may have in another version than the recording's. spvcheck's own version is not among them.
MACHINE = ("mlir", "assertions", "spirv_val", "device", "driver")


def read(path):
    return json.loads(path.read_text())


def stored(folder):
    """Each finding of a folder, under its id and under each of its aliases."""
    findings = map(read, folder.glob("findings/*/finding.json"))
    return {name: one for one in findings for name in (one["id"], *one.get("aliases", ()))}


def state(database, name):
    return json.loads(database.execute("SELECT value FROM state WHERE name = ?", [name]).fetchone()[0])


RECORDED = {name: stored(HERE / name) for name in ("campaign", "checked")}
SUMMARY = read(HERE / "campaign/summary.json")


@pytest.fixture(scope="module")
def todays(tmp_path_factory):
    folder = tmp_path_factory.mktemp("todays")
    assert spvcheck(*FUZZ, "--family=types", "--cases=60", "--seed=12", "--out", folder).returncode in (0, 1)
    return folder


@pytest.fixture
def campaign(todays, tmp_path):
    """A copy of the recorded campaign that names this machine's tools."""
    folder = shutil.copytree(HERE / "campaign", tmp_path / "campaign")
    here = read(todays / "summary.json")["tools"]
    tools = SUMMARY["tools"] | {name: here[name] for name in MACHINE}
    (folder / "summary.json").write_text(json.dumps(SUMMARY | {"tools": tools}))
    with closing(sqlite3.connect(folder / "campaign.sqlite")) as database, database:
        settings = state(database, "settings") | {"tools": tools}
        database.execute("UPDATE state SET value = ? WHERE name = 'settings'", [json.dumps(settings)])
    return folder


def assert_holds_the_recorded_findings(folder):
    now = stored(folder)
    assert set(RECORDED["campaign"]) <= set(now)
    assert {now[id]["id"] for id in now} == {one["id"] for one in read(folder / "summary.json")["findings"]}
    assert [id for id, one in RECORDED["campaign"].items() if now[id]["count"] < one["count"]] == []


def test_the_recording_has_every_form_of_stored_case(campaign):
    findings = [one for folder in RECORDED.values() for one in folder.values()]
    assert {one["format"] for one in (*findings, SUMMARY)} == {1}
    assert {one["case"].get("class", one["family"]) for one in findings} == {
        "types", "kernels", "files", "ModuleCase", "DialectTypeCase", "SpacesCase",
    }  # fmt: skip
    with closing(sqlite3.connect(campaign / "campaign.sqlite")) as database:
        assert {one["family"] for one in state(database, "progress")["backlog"]} == {"kernels", "modules"}


def test_the_campaign_opens(campaign):
    done = spvcheck("report", campaign, "--json")
    summary = lines(done.stdout)[-1]
    assert done.returncode == 1
    for name in ("seed", "cases", "verdicts", "families", "executed", "unreduced"):
        assert summary[name] == SUMMARY[name], name
    assert_holds_the_recorded_findings(campaign)
    page = (campaign / "index.html").read_text()
    for one in stored(campaign).values():
        assert one["id"] in page
        files = {path.name for path in (campaign / "findings" / one["id"]).iterdir()}
        assert files >= {"repro.mlir", "repro.sh", "report.md"}


def test_the_campaign_resumes_its_backlog_and_then_goes_on(campaign):
    def resumed(*words):
        done = spvcheck(*FUZZ, "--out", campaign, *words)
        summary = lines(done.stdout)[-1]
        assert (done.returncode, summary["seed"], summary["unreduced"]) == (1, SUMMARY["seed"], 0), (
            done.stderr
        )
        assert summary["verdicts"]["error"] == SUMMARY["verdicts"]["error"]
        assert_holds_the_recorded_findings(campaign)
        return summary

    def hits(summary, property):
        return sum(one["count"] for one in summary["findings"] if one["property"] == property)

    before = sum(SUMMARY["verdicts"].values())
    reduced = resumed("--cases=1")
    assert sum(reduced["verdicts"].values()) == before
    # What the backlog's kernels break.
    for property in ("valid-ir", "same-result"):
        assert hits(reduced, property) > hits(SUMMARY, property), property
    # Its module needs uniformBufferStandardLayout, which every device for its target has.
    assert hits(reduced, "block-layout") == hits(SUMMARY, "block-layout")
    assert sum(resumed("--cases", before + 2)["verdicts"].values()) == before + 2


@pytest.mark.parametrize("first", [True, False])
def test_the_campaign_merges_with_one_of_today(campaign, todays, tmp_path, first):
    folders = (campaign, todays) if first else (todays, campaign)
    done = spvcheck("merge", *folders, "--out", tmp_path / "both", "--json")
    assert done.returncode == 1, done.stderr
    added = read(todays / "summary.json")["verdicts"]
    assert lines(done.stdout)[-1]["verdicts"] == {
        name: n + added[name] for name, n in SUMMARY["verdicts"].items()
    }
    assert_holds_the_recorded_findings(tmp_path / "both")
    assert set(stored(todays)) <= set(stored(tmp_path / "both"))


@pytest.mark.parametrize("name", RECORDED)
def test_each_finding_replays(name):
    done = spvcheck("replay", HERE / name, MLIR, "--json")
    answers = lines(done.stdout)
    assert [(one["id"], one["reason"]) for one in answers if not one["reproduces"]] == []
    assert {id for one in answers for id in (one["id"], *one.get("aliases", ()))} >= set(RECORDED[name])
    assert done.returncode == 1


def test_the_campaign_is_known_to_a_new_one(tmp_path):
    known = ("--known", HERE / "campaign")
    summary = lines(spvcheck(*FUZZ, *known, "--cases=1", "--seed=1", "--out", tmp_path).stdout)[-1]
    assert (summary["fixed"], summary["untried"]) == ([], [])
    assert set(RECORDED["campaign"]) <= {id for id, one in stored(tmp_path).items() if one["known"]}
    # A larger case of a fault that the campaign holds as a reduced kernel.
    done = spvcheck("check", HERE / "inputs/loop.mlir", MLIR, *known, "--json")
    assert (done.returncode, lines(done.stdout)[0]["verdict"]) == (0, "fail")


def test_checked_findings_are_known_when_their_inputs_are_checked_again():
    inputs = (HERE / "inputs", "memref<4xvector<3xf32>>")
    done = spvcheck("check", *inputs, MLIR, "--known", HERE / "checked", "--json")
    answers = lines(done.stdout)
    assert [one["input"] for one in answers if not one["findings"]] == []
    found = [finding for one in answers for finding in one["findings"]]
    assert [one["title"] for one in found if not one["known"]] == []
    assert {id for one in found for id in (one["id"], *one.get("aliases", ()))} >= set(RECORDED["checked"])
    assert done.returncode == 0


def test_the_api_script_prints_what_it_did(tmp_path):
    done = subprocess.run(
        [sys.executable, HERE / "api_script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == (HERE / "api_script.txt").read_text()


def test_flags_statuses_fields_and_files_are_all_still_there(tmp_path):
    seen = interface.observe(tmp_path)
    recorded = read(HERE / "interface.json")
    assert {name: lost for name, names in recorded.items() if (lost := set(names) - seen[name])} == {}
