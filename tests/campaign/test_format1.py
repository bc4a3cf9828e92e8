"""Files of format 1. Those in format1/ are a campaign that spvcheck 0.1.0 ran on the toy family."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from campaign.toy import SETUP, Toy, run_campaign

from spvcheck.campaign.folder import read_findings
from spvcheck.campaign.replaying import replay
from spvcheck.campaign.store import Store
from spvcheck.cli import main
from spvcheck.errors import InputError
from spvcheck.families import format1
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Skip

RECORDED = Path(__file__).parent / "format1"
FINDING = json.loads((RECORDED / "finding.json").read_text())
WAITING = 16
"""The cases in the backlog."""


@pytest.fixture
def campaign(toy, tmp_path, monkeypatch):
    """Since it was recorded, the toy's stored case has changed from {"word": …} to {"text": …}."""
    toy.plant("x")
    toy.plant("z", key="third")
    monkeypatch.setattr(Toy, "to_json", lambda self, case: {"text": case})
    monkeypatch.setattr(Toy, "from_json", lambda self, stored: stored["text"])
    monkeypatch.setattr(format1, "upgraded", lambda family, case: {"text": case["word"]})
    folder = tmp_path / "old"
    (folder / "findings" / FINDING["id"]).mkdir(parents=True)
    shutil.copy(RECORDED / "finding.json", folder / "findings" / FINDING["id"])
    shutil.copy(RECORDED / "summary.json", folder)
    with closing(sqlite3.connect(folder / "campaign.sqlite")) as database:
        database.executescript((RECORDED / "campaign.sql").read_text())
    return folder


def stored(folder, id=FINDING["id"]):
    finding = json.loads((folder / "findings" / id / "finding.json").read_text())
    return finding["format"], finding["case"]


def dump(folder):
    with closing(sqlite3.connect(folder / "campaign.sqlite")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0], "\n".join(database.iterdump())


def test_report_and_merge_keep_the_case_and_never_load_the_upgrade(campaign, tmp_path):
    script = (
        "import sys; from spvcheck.cli import main\n"
        "assert main(['report', 'old']) == main(['merge', 'old', '--out', 'merged']) == 1\n"
        "assert 'spvcheck.families.format1' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for folder in (campaign, tmp_path / "merged"):
        assert (folder / "findings" / FINDING["id"] / "report.md").exists()
        assert stored(folder) == (1, FINDING["case"])
        assert json.loads((folder / "summary.json").read_text())["format"] == 1


def test_a_finding_replays_and_is_known(campaign, tmp_path):
    known = read_findings([campaign])
    assert replay(known, Toolchain(SETUP))[0].reproduces
    summary, _ = run_campaign(tmp_path / "next", 200, known=known)
    assert summary["still_there"] == [FINDING["id"]]
    assert stored(tmp_path / "next") == (1, FINDING["case"])


def test_bisect_records_a_release_and_keeps_the_case(campaign, toolchain):
    assert main(["bisect", str(campaign), "--mlir-opt", toolchain.mlir.tools.opt]) == 1
    assert read_findings([campaign])[0].affected == (toolchain.mlir.tools.version,)
    assert stored(campaign) == (1, FINDING["case"])


def test_a_resumed_campaign_reduces_its_backlog(campaign):
    summary, findings = run_campaign(campaign, 1)
    (third,) = [one for one in findings if one.key == "third"]
    assert (third.count, summary["unreduced"], summary["verdicts"]["error"]) == (WAITING, 0, 0)
    assert sum(summary["verdicts"].values()) == 94
    assert stored(campaign) == (1, FINDING["case"])
    assert stored(campaign, third.id) == (2, {"text": "z"})


def test_a_migrated_store_is_like_a_new_one(campaign):
    with closing(Store(campaign)) as store:
        signatures, backlog = store.signatures(), store.load().backlog
        migrated = dump(campaign)
        for signature, batch in signatures.items():
            store.add_signature(signature, batch)
    assert {one.key: one.skip for one in signatures} == {
        "key": None,
        "other": Skip("inconclusive", "the CPU agrees"),
    }
    assert [bool(one.skip) for one in backlog.entries.values()].count(True) == 13
    assert (migrated[0], sorted(migrated[1].splitlines())) == (2, sorted(dump(campaign)[1].splitlines()))
    assert [word for word in ("pattern", "unit", "doubt") if word in migrated[1]] == []


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyError("ops"), InputError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_a_migration_that_stops_changes_nothing(campaign, monkeypatch, error, raised):
    def fail(family, case):
        raise error

    before = dump(campaign)
    with monkeypatch.context() as patch:
        patch.setattr(format1, "upgraded", fail)
        with pytest.raises(raised):
            Store(campaign)
    assert dump(campaign) == before
    with closing(Store(campaign)) as store:
        assert len(store.load().backlog.entries) == WAITING


def test_a_migration_that_is_killed_changes_nothing(campaign):
    script = (
        "import os, pathlib; from spvcheck.campaign.store import Store\n"
        "from spvcheck.families import format1\n"
        "format1.upgraded = lambda *given: os._exit(9)\n"
        "Store(pathlib.Path())"
    )
    before = dump(campaign)
    assert subprocess.run([sys.executable, "-c", script], cwd=campaign).returncode == 9
    assert dump(campaign) == before


def test_a_case_that_cannot_be_upgraded_is_bad_input(campaign, capsys):
    (campaign / "findings" / FINDING["id"] / "finding.json").write_text(json.dumps({**FINDING, "case": {}}))
    assert main(["replay", str(campaign), "--subject", "reference"]) == 2
    assert "its case cannot be read: it lacks the field 'word'" in capsys.readouterr().err
