"""A run without `--cases` leaves failures in a backlog, and reduces them beside its testing."""

from collections import Counter
from itertools import count
from types import SimpleNamespace

from campaign.toy import ShuffledPool, run_campaign

from spvcheck import families
from spvcheck.campaign import backlog_work
from spvcheck.campaign.backlog import Backlog, Symptom, Unreduced, group_of
from spvcheck.campaign.backlog_work import Reduce, TimeSplit
from spvcheck.triage.attribution import IRREDUCIBLE, NOT_REDUCED, NOT_REPEATED
from spvcheck.triage.cause import Signatures


def never_due(monkeypatch):
    monkeypatch.setattr(TimeSplit, "is_due", lambda self, backlog: False)


def test_testing_goes_on_and_a_resumed_run_reduces_the_backlog(toy, tmp_path, monkeypatch):
    toy.plant("x")
    toy.plant("qr", key="another")
    never_due(monkeypatch)
    before, findings = run_campaign(tmp_path, None, stop_after=40)
    assert not findings
    assert before["reasons"]["inconclusive"][NOT_REDUCED.reason] > 50

    after, findings = run_campaign(tmp_path, 1)
    assert sorted(one.title for one in findings) == ["qr", "x"]
    assert after["verdicts"]["inconclusive"] == 0
    tested = toy.drawn[: sum(after["verdicts"].values())]
    assert after["verdicts"]["fail"] == sum(bool(toy.failures(word)) for word in tested)
    assert {one.title: one.count for one in findings}["x"] == sum("x" in word for word in tested)


def test_no_two_workers_reduce_one_cause(toy, tmp_path):
    for letter in "wxyz":
        toy.plant(letter, key=letter)
    pool = ShuffledPool(6)
    _, findings = run_campaign(tmp_path, None, pool=pool, stop_after=400)
    picks = [pick for task in pool.tasks if isinstance(task, Reduce) for pick in task.picks]
    assert len(findings) == 4
    assert len({group_of(pick.symptom) for pick in picks}) == len(picks)


def test_a_long_backlog_goes_before_testing(toy, tmp_path, monkeypatch):
    toy.plant("x")
    monkeypatch.setattr(backlog_work, "SHARE", -1)
    monkeypatch.setattr(backlog_work, "LONGEST_BACKLOG", 10)
    assert [one.title for one in run_campaign(tmp_path, None, stop_after=60)[1]] == ["x"]


def test_a_failure_that_does_not_come_again_is_no_finding(toy, tmp_path, monkeypatch):
    toy.plant("x")
    never_due(monkeypatch)
    run_campaign(tmp_path, None, stop_after=12)
    toy.faults.clear()
    summary, findings = run_campaign(tmp_path, 1)
    assert not findings
    assert list(summary["reasons"]["inconclusive"]) == [NOT_REPEATED.reason]


def test_a_reduction_that_keeps_killing_workers_is_an_error(toy, tmp_path, monkeypatch):
    toy.plant("x")
    never_due(monkeypatch)
    run_campaign(tmp_path, None, stop_after=12)
    toy.faults.clear()
    summary, _ = run_campaign(tmp_path, 1, pool=ShuffledPool(loses=lambda task: isinstance(task, Reduce)))
    assert list(summary["reasons"]["error"]) == [IRREDUCIBLE + "it was killed"]
    assert any("findings may be missing" in note for note in summary["notes"])
    assert summary["verdicts"]["inconclusive"] == 0


def test_tensors_get_as_much_time_as_the_other_families_together_in_narrow_tasks(monkeypatch):
    symptoms = tuple(Symptom("invalid-ir", "valid-ir", key, frozenset()) for key in "abcdefgh")
    names = (*families.NAMES, *families.OF_IREE)
    backlog = Backlog(Unreduced(name, "", symptoms, frozenset(), None) for name in names)
    monkeypatch.setattr(backlog_work, "time", SimpleNamespace(monotonic=count().__next__))
    split, turns = TimeSplit(), Counter()
    for _ in range(12):
        family, picks = split.next_picks(backlog, [], Signatures(), learned=9)
        split.charge([Reduce(-1, family, tuple(picks), ())])
        turns[family, len(picks)] += 1
    assert turns == {("tensors", 2): 6, ("types", 8): 2, ("kernels", 8): 2, ("modules", 8): 2}
