"""How a campaign ends: its status must never say "nothing new" over a failure that it has seen."""

import json
import re
import shlex
import signal

import pytest
from campaign.toy import ShuffledPool, run_campaign

from spvcheck.campaign import coordinator
from spvcheck.campaign.backlog_work import TimeSplit
from spvcheck.campaign.merging import merge
from spvcheck.campaign.settings import Shard
from spvcheck.campaign.tasks import Batch, Replay
from spvcheck.cli import fuzz
from spvcheck.oracles.verdict import Result, Skip


@pytest.fixture(autouse=True)
def testing_comes_first(monkeypatch):
    monkeypatch.setattr(TimeSplit, "is_due", lambda self, backlog: False)


def test_a_run_with_nothing_new_reduces_past_its_deadline_until_it_has_a_finding(toy, tmp_path):
    toy.plant("")
    pool = ShuffledPool()
    summary, findings = run_campaign(tmp_path, None, pool=pool, seconds=0)
    assert len(findings) == 1
    assert summary["unreduced"] == 0
    assert sum(isinstance(task, Batch) for task in pool.tasks) == 1


def test_failures_that_outlast_the_overtime_are_status_3_and_the_advice_reduces_them(
    toy, command, tmp_path, monkeypatch
):
    toy.plant("")
    out = tmp_path / "a night"
    monkeypatch.setattr(coordinator, "overtime", lambda budget: 0)
    monkeypatch.setattr(fuzz.options, "duration", lambda text: 1e-9)
    status, said = command("fuzz", "--time", "1s", "--subject", "reference", "--out", out)
    assert status == command("report", out)[0] == 3
    assert "not reduced yet" in said
    assert "still to be reduced" in (out / "summary.md").read_text()
    assert 'errors="1"' in (out / "junit.xml").read_text()

    left = json.loads((out / "summary.json").read_text())["unreduced"]
    advice = shlex.split(said.partition("To reduce what is left: spvcheck ")[2].splitlines()[0])
    assert advice == ["fuzz", "--out", str(out), "--subject", "reference", "--cases", "1"]
    assert command(*advice)[0] == 1
    assert json.loads((out / "summary.json").read_text())["verdicts"]["fail"] == left > 1


def test_a_known_failure_of_a_case_does_not_hide_its_unreduced_one(toy, command, tmp_path):
    toy.plant("x")
    _, known = run_campaign(tmp_path / "first", 100)
    toy.plant("xy", key="another")
    shards = [tmp_path / "1", tmp_path / "2"]
    summaries = [
        run_campaign(path, None, known=known, stop_after=60, shard=Shard(int(path.name), 2))[0]
        for path in shards
    ]
    assert all(one["unreduced"] and not one["verdicts"]["inconclusive"] for one in summaries)
    assert merge(shards)[0].unreduced == sum(one["unreduced"] for one in summaries)
    assert command("merge", *shards, "--out", tmp_path / "all")[0] == 3


@pytest.mark.parametrize("cases", [1, 30])
def test_a_campaign_whose_cases_were_all_rejected_is_status_3(toy, command, tmp_path, cases):
    toy.examine = lambda cases, toolchain: [Result((Skip("rejected", "no such op"),)) for _ in cases]
    status, said = command("fuzz", "--cases", cases, "--out", tmp_path)
    assert status == 3
    assert f"none of {cases} cases passed or failed; most were `rejected`: no such op" in said


@pytest.mark.parametrize("verdict", ["rejected", "error"])
def test_the_passes_of_one_family_do_not_cover_for_another(toy, command, tmp_path, monkeypatch, verdict):
    def examine(self, cases, toolchain):
        return [Result((Skip(verdict, "no luck"),) if self.name == "kernels" else ()) for _ in cases]

    monkeypatch.setattr(type(toy), "examine", examine)
    status, said = command("fuzz", "--cases", 200, "--out", tmp_path)
    assert status == command("report", tmp_path)[0] == 3
    assert re.search(r"too little was tested: .*\d+ kernels", said)
    assert "too little was tested" in (tmp_path / "summary.md").read_text()


def test_the_hint_for_resuming_repeats_every_option(toy, command, tmp_path):
    def interrupted(config, draw=toy.strategies):
        signal.raise_signal(signal.SIGINT)
        return draw(config)

    toy.strategies = interrupted
    out, known = tmp_path / "a $night", tmp_path / "it's known"
    known.mkdir()
    options = [
        "--time", "1h", "--cases=900", "--seed", "3", "--jobs", "1", "--family", "types", "--fam", "kernels",
        "--known", str(known), "--shard", "1/2", "--no-prove", "--no-emulate", "--json",
        "--target", "#spirv.vce<v1.3, [Shader], []>", "--mlir-opt", "my build/mlir-opt", "--device", "a GPU",
    ]  # fmt: skip
    _, said = command("fuzz", *options[:5], f"--ou={out}", *options[5:])
    hint = shlex.split(said.partition("To resume: ")[2].splitlines()[0])
    assert hint == ["spvcheck", "fuzz", "--out", str(out), *options]
    del toy.strategies
    assert command(*hint[1:])[0] == 0


@pytest.mark.parametrize("seed", [(), ("--seed", 1)])
def test_a_shard_without_a_seed_gets_a_note(command, tmp_path, seed):
    status, said = command("fuzz", "--cases", 6, "--shard", "1/2", *seed, "--out", tmp_path)
    assert status == 0
    assert ("--shard without --seed" in said) == (not seed)


class SlowToReplay(ShuffledPool):
    """No replay ever ends."""

    def submit(self, task):
        if not isinstance(task, Replay):
            super().submit(task)

    def receive(self, seconds):
        return super().receive(seconds) if self._streams else []


@pytest.mark.parametrize(("cases", "starts"), [(None, True), (100, False)])
def test_only_a_timed_run_starts_while_a_known_hang_is_replayed(toy, tmp_path, cases, starts):
    toy.plant("x", kind="hang")
    _, known = run_campaign(tmp_path / "first", 100)
    summary, _ = run_campaign(tmp_path / "second", cases, pool=SlowToReplay(), known=known, stop_after=20)
    assert (summary["verdicts"]["pass"] > 0) == starts
