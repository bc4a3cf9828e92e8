"""A cause whose id has changed is still the finding that was stored under the earlier id."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from campaign.commands import lines
from campaign.toy import ShuffledPool, run_campaign
from rendering.samples import VULKAN, written

from spvcheck import Checker, FindingError, TypeCase, parse_type
from spvcheck.campaign.folder import read_findings, write_finding
from spvcheck.cli import main
from spvcheck.triage.attribution import Triage
from spvcheck.triage.finding import find_same

TYPE = "i32"
CASE = TypeCase(parse_type(TYPE), VULKAN)


@pytest.fixture
def rename(monkeypatch):
    """From the call on, triage gives every finding the id "new" and these aliases."""
    made = Triage._finding

    def patch(*aliases):
        monkeypatch.setattr(
            Triage, "_finding", lambda *given: replace(made(*given), id="new", aliases=aliases)
        )

    return patch


def folders(campaign):
    return sorted(path.name for path in (campaign / "findings").iterdir())


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["b"], "b"),
        (["b", "a"], "b"),
        (["new", "b"], "b"),
        (["new", "c", "b"], "b"),
        (["old"], "c"),
        (["new", "old"], "c"),
        (["new", "other"], None),
    ],
)
def test_an_id_goes_before_an_alias(ids, expected):
    stored = [written(id="c", aliases=("old",)), written(id="b"), written(id="a", aliases=("b",))]
    same = find_same(ids, {one.id: one for one in stored})
    assert (same and same.id) == expected


@pytest.mark.parametrize("cases", [600, None], ids=["exact", "timed"])
def test_fuzz_knows_a_finding_by_its_alias(toy, rename, tmp_path, cases):
    toy.plant("x")
    _, (old,) = run_campaign(tmp_path / "first", 100)
    known = replace(old, blame=("a label that no case has",))
    rename(old.id)
    summary, (finding,) = run_campaign(
        tmp_path / "second", cases, known=[known], pool=ShuffledPool(3), stop_after=None if cases else 80
    )
    assert (summary["new"], summary["still_there"], summary["fixed"]) == ([], [old.id], [])
    assert (finding.aliases, folders(tmp_path / "second")) == (("new",), [old.id])
    assert finding.count == summary["verdicts"]["fail"] > 1


def test_a_resumed_campaign_keeps_the_folder_and_adds_up_the_cases(toy, rename, tmp_path):
    toy.plant("x")
    _, (old,) = run_campaign(tmp_path, 100)
    toy.plant("y")
    rename(old.id)
    for cases in (600, 1200):
        summary, (finding,) = run_campaign(tmp_path, cases)
        assert (folders(tmp_path), finding.aliases) == ([old.id], ("new",))
        assert finding.count == summary["verdicts"]["fail"] > old.count
    assert {"".join(one.blame) for one in read_findings([tmp_path])[0].signatures} == {"x", "y"}


def test_a_stored_finding_is_known_if_the_baseline_has_it_under_a_later_id(toy, tmp_path):
    toy.plant("x")
    _, (old,) = run_campaign(tmp_path, 100)
    summary, (finding,) = run_campaign(tmp_path, 300, known=[old.filed_as("new")])
    assert (folders(tmp_path), finding.known) == ([old.id], True)
    assert (summary["fixed"], summary["untried"]) == ([], [])
    assert finding.count == summary["verdicts"]["fail"]


def test_two_known_findings_that_now_have_one_cause_both_stay(toy, rename, tmp_path):
    toy.plant("x")
    toy.plant("y")
    _, known = run_campaign(tmp_path / "first", 300)
    ids = sorted(one.id for one in known)
    toy.plant("z")
    rename(*ids)
    for night in ("second", "third"):
        summary, known = run_campaign(tmp_path / night, 600, known=known)
        assert (folders(tmp_path / night), summary["new"]) == (ids, [])
        assert sum(one.count for one in known) == summary["verdicts"]["fail"]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_merge_joins_them_under_the_earlier_id(toy, rename, tmp_path, capsys, order):
    toy.plant("x")
    _, (old,) = run_campaign(tmp_path / "a", 100)
    rename(old.id)
    _, (new,) = run_campaign(tmp_path / "b", 100, seed=2)
    assert (
        main(["merge", *(str(tmp_path / one) for one in order), f"--out={tmp_path / 'out'}", "--json"]) == 1
    )
    line, _ = lines(capsys.readouterr().out)
    assert (line["id"], line["aliases"], line["count"]) == (old.id, ["new"], old.count + new.count)
    assert json.loads((tmp_path / "out/findings" / old.id / "finding.json").read_text())["aliases"] == ["new"]


@pytest.fixture
def faulty(wrapper):
    return wrapper("out = out.replace('%arg0: i32', '%arg0: f32')")


@pytest.fixture
def known(faulty, tmp_path):
    """A folder with that build's fault as "old", under a key that no failure matches."""
    with Checker(mlir_opt=faulty) as checker:
        (found,) = checker.judge([CASE])[0].findings
    write_finding(tmp_path / "new", replace(found, id="new", aliases=("old",)))
    write_finding(tmp_path / "old", replace(found, id="old", failure=replace(found.failure, key="earlier")))
    return str(tmp_path / "old")


def test_check_knows_it(faulty, known, rename, capsys):
    command = ["check", TYPE, "--mlir-opt", faulty, "--known", known, "--json"]
    assert main(command) == 1
    rename("old")
    assert main(command) == 0
    assert [one["id"] for one in lines(capsys.readouterr().out)[-1]["findings"]] == ["old"]


def test_replay_knows_it(faulty, known, tmp_path, capsys):
    command = ["replay", str(tmp_path / "new"), "--mlir-opt", faulty, "--json"]
    assert (main(command), main([*command, "--known", known])) == (1, 0)
    line = lines(capsys.readouterr().out)[-1]
    assert (line["id"], line["aliases"], line["known"]) == ("new", ["old"], True)


def test_a_checker_knows_it_while_it_replays(faulty, known, rename, tmp_path):
    with Checker(mlir_opt=faulty, known=known) as checker, pytest.raises(FindingError):
        checker.check(CASE)
    rename("old")
    with Checker(mlir_opt=faulty, known=known) as checker:
        assert [(one.id, one.known) for one in checker.check(CASE).findings] == [("old", True)]

    (old,) = read_findings([tmp_path / "old"])
    write_finding(
        tmp_path / "old", replace(old, failure=replace(old.failure, message="a fault that is gone"))
    )
    with Checker(mlir_opt=faulty, known=known) as checker, pytest.raises(FindingError):
        checker.check(CASE)


def test_the_pytest_plugin_knows_it(faulty, known, tmp_path):
    options = [f"--spvcheck-mlir-opt={faulty}", f"--spvcheck-known={known}", "--spvcheck-findings=new"]
    command = [sys.executable, "-m", "pytest", "--pyargs", "spvcheck.testing.suite", "-kregression", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "1 xfailed" in done.stdout) == (0, True), done.stdout
