"""A campaign's lost files are rebuilt, or else it is refused and left as it is."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from campaign.toy import run_campaign

from spvcheck.oracles.verdict import Result, Skip

RESUME = ("fuzz", "--cases", 60, "--out")


@pytest.fixture
def campaign(toy, tmp_path):
    toy.plant("x")
    toy.plant("y", key="other")
    run_campaign(tmp_path / "campaign", 60)
    return tmp_path / "campaign"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def empty(path):
    for inner in path.iterdir() if path.is_dir() else ():
        remove(inner)
    if path.is_file():
        path.write_bytes(b"")


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def without_copies(folder):
    """As an earlier version left it."""
    with closing(sqlite3.connect(folder / "campaign.sqlite")) as database, database:
        database.execute("DELETE FROM state WHERE name NOT IN ('settings', 'progress')")


LOSSES = [
    *((harm, name) for harm in (remove, empty) for name in ("findings", "findings/*")),
    *((harm, name) for harm in (remove, empty, cut) for name in ("findings/*/finding.json", "summary.json")),
]


@pytest.mark.parametrize("words", [("report",), RESUME], ids=["report", "fuzz"])
@pytest.mark.parametrize(("harm", "name"), [*LOSSES, (remove, "findings/*/repro.sh"), (empty, "*/*/*.md")])
def test_what_is_lost_is_rebuilt(campaign, command, words, harm, name):
    before = contents(campaign)
    for path in list(campaign.glob(name)):
        harm(path)
    left = {contents(campaign).get(str(path.relative_to(campaign))) for path in campaign.glob(name)}
    status, said = command(*words, campaign)
    after = contents(campaign)
    assert (status, "Rebuilt" in said) == (1, (harm, name) in LOSSES)
    assert [path for path in before if "findings/" in path and after[path] != before[path]] == []
    assert summary(campaign)["findings"] == json.loads(before["summary.json"])["findings"]
    assert {data for path, data in after.items() if ".damaged" in path} == (left if harm is cut else set())


@pytest.mark.parametrize(("harm", "name"), LOSSES)
def test_commands_that_only_read_it_refuse(campaign, command, tmp_path, harm, name):
    harm(next(campaign.glob(name)))
    before = contents(tmp_path)
    for words in (
        ("replay", campaign),
        ("bisect", campaign, "--mlir", 21),
        ("merge", campaign, "--out", tmp_path / "merged"),
        ("fuzz", "--known", campaign, "--cases", 1, "--out", tmp_path / "next"),
    ):
        status, said = command(*words)
        assert (status, f"`spvcheck report {campaign}` rebuilds it" in said) == (2, True), said
    assert contents(tmp_path) == before


@pytest.mark.parametrize("names", [["findings"], ["findings", "summary.json"]])
@pytest.mark.parametrize("words", [("report",), RESUME], ids=["report", "fuzz"])
def test_without_copies_lost_findings_are_refused(campaign, command, words, names):
    without_copies(campaign)
    for name in names:
        remove(campaign / name)
    before = contents(campaign)
    status, said = command(*words, campaign)
    assert (status, "is damaged" in said, contents(campaign)) == (2, True, before)


def test_without_a_copy_resuming_rebuilds_the_summary(campaign, command):
    before = summary(campaign)
    without_copies(campaign)
    remove(campaign / "summary.json")
    assert f"spvcheck fuzz --cases 1 --out {campaign}" in command("report", campaign)[1]
    assert command("fuzz", "--cases", 1, "--out", campaign)[0] == 1
    assert summary(campaign) == before


def test_a_merged_campaign_and_a_folder_of_findings_are_checked_too(campaign, command, tmp_path):
    command("merge", campaign, "--out", tmp_path / "merged")
    remove(next(tmp_path.glob("merged/findings/*")))
    status, said = command("report", tmp_path / "merged")
    assert (status, "merge the campaign again" in said) == (2, True)
    empty(next(campaign.glob("findings/*")))
    status, said = command("replay", campaign / "findings")
    assert (status, "finding.json: missing" in said) == (2, True)


def lose_the_rows(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM state")


def cut_the_end(path):
    path.write_bytes(path.read_bytes()[:-100])


@pytest.mark.parametrize("harm", [remove, empty, cut, cut_the_end, lose_the_rows])
def test_a_lost_store_is_refused_and_the_advice_works(campaign, command, tmp_path, harm):
    harm(campaign / "campaign.sqlite")
    before = contents(campaign)
    status, said = command(*RESUME, campaign)
    assert (status, contents(campaign)) == (2, before)
    assert f"a new --out and --known {campaign / 'findings'}" in said
    assert command(*RESUME, tmp_path / "next", "--known", campaign / "findings")[0] == 0
    assert command("report", campaign)[0] == 1


def test_a_run_that_was_killed_before_it_stored_anything_starts_again(command, tmp_path):
    (tmp_path / "campaign.sqlite").touch()
    assert command(*RESUME, tmp_path)[0] == 0


@pytest.fixture
def night(toy, campaign, command, tmp_path):
    """A campaign in which one known finding is fixed, and the other one's case is rejected."""
    toy.faults.clear()
    toy.examine = lambda cases, toolchain: [
        Result((Skip("rejected", "no y"),) if "y" in word else ()) for word in cases
    ]
    assert command(*RESUME, tmp_path / "night", "--known", campaign)[0] == 0
    return tmp_path / "night"


def titles(folder):
    return [[one["title"] for one in summary(folder)[name]] for name in ("fixed", "now_rejected", "untried")]


def test_now_rejected_is_listed_apart_from_fixed(night, command, tmp_path):
    assert command("merge", night, "--out", tmp_path / "merged")[0] == 0
    for folder in (night, tmp_path / "merged"):
        assert titles(folder) == [["x"], ["y"], []]
        assert "## Now rejected (1)" in (folder / "summary.md").read_text()
        assert "<h2>Now rejected (1)</h2>" in (folder / "index.html").read_text()
        assert '<skipped message="now rejected: y"' in (folder / "junit.xml").read_text()


@pytest.mark.parametrize("change", ["none", "no replay", "no summary", "no copies"])
def test_resuming_keeps_the_fixed_findings(night, campaign, command, change):
    remove(campaign)
    if change == "no summary":
        remove(night / "summary.json")
    if change == "no copies":
        without_copies(night)
    families = ("--family", "modules") if change == "no replay" else ()
    assert command("fuzz", "--cases", 90, "--out", night, *families)[0] == 0
    assert titles(night) == [["x"], ["y"], []]


def test_known_findings_outlast_a_run_that_never_replayed_them(toy, campaign, command, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("spvcheck.campaign.coordinator.Campaign.run", lambda *_, **__: 1 / 0)
        assert command(*RESUME, tmp_path / "night", "--known", campaign)[0] == 3
    assert command(*RESUME, tmp_path / "night")[0] == 0
    assert len(summary(tmp_path / "night")["still_there"]) == 2


def test_report_rebuilds_the_untried_findings(campaign, command, tmp_path):
    command(
        *RESUME, tmp_path / "night", "--known", campaign, "--family", "modules", "--cases", 1, "--seed", 1
    )
    before = contents(tmp_path / "night/untried")
    remove(tmp_path / "night/untried")
    command("report", tmp_path / "night")
    assert contents(tmp_path / "night/untried") == before != {}
