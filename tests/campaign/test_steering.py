"""Campaigns learn to steer round what fails or is refused, and go on probing it."""

from contextlib import closing

import pytest
from campaign.toy import ShuffledPool, Toy, run_campaign

from spvcheck.campaign.store import Store
from spvcheck.errors import InputError
from spvcheck.oracles.verdict import Result, Skip
from spvcheck.triage.family import Aim


@pytest.fixture
def learning(toy, monkeypatch):
    """Words with a z are refused, and those with an x and a y fail. That is 27% and 6% of them."""
    examine, refused = Toy.examine, Result((Skip("rejected", "no"),))

    def refusing(self, cases, toolchain):
        results = zip(cases, examine(self, cases, toolchain), strict=True)
        return [refused if "z" in word else result for word, result in results]

    monkeypatch.setattr(Toy, "examine", refusing)
    toy.learns = True
    toy.plant("xy", kind="invalid-ir")
    return toy


def words_tested(toy):
    """Without the candidates of reductions."""
    drawn = set(toy.drawn)
    words = [word for batch in toy.batches for word in batch if word in drawn]
    toy.batches.clear()
    return words


def share(words, letters, without=""):
    return sum(set(letters) <= set(word) and set(without).isdisjoint(word) for word in words) / len(words)


def test_a_refusal_and_a_fault_are_avoided_but_probed_and_their_neighbours_stay(learning, tmp_path):
    summary, _ = run_campaign(tmp_path, 7000, families=("kernels",))
    late = words_tested(learning)[-5000:]
    assert 0 < share(late, "z") < 0.03
    assert share(late, "xy", without="z") < 0.015
    assert min(share(late, "x", without="y"), share(late, "y", without="x")) > 0.17
    assert summary["useful"]["kernels"] == round((summary["verdicts"]["pass"] + 1) / 7000, 4) > 0.9
    assert summary["steering"]["kernels"]["probes"] > 0


def test_workers_and_interruptions_change_nothing_that_is_learnt(learning, tmp_path):
    whole, _ = run_campaign(tmp_path / "whole", 1500)
    words = set(words_tested(learning))
    assert all(counts["discarded"] for counts in whole["steering"].values())
    for _ in range(3):
        run_campaign(tmp_path / "parts", 1500, pool=ShuffledPool(5), stop_after=17)
    parts, _ = run_campaign(tmp_path / "parts", 1500, pool=ShuffledPool(3))
    assert set(words_tested(learning)) == words
    assert (parts["verdicts"], parts["steering"]) == (whole["verdicts"], whole["steering"])


def test_aimed_ops_are_tested_in_all_their_forms(learning, tmp_path, monkeypatch):
    monkeypatch.setattr(Toy, "ops", lambda self, release: "z")
    summary, _ = run_campaign(tmp_path, 800, families=("kernels",), aim=Aim(("z",)))
    assert summary["verdicts"]["rejected"] == 800
    assert summary["steering"] == {}


def test_a_batch_is_filled_though_every_case_is_refused(learning, tmp_path, monkeypatch):
    monkeypatch.setattr(
        Toy, "examine", lambda self, cases, _: [Result((Skip("rejected", "no"),))] * len(cases)
    )
    summary, _ = run_campaign(tmp_path, 700, families=("kernels",))
    assert summary["verdicts"]["rejected"] == 700


def test_damaged_evidence_is_named(learning, tmp_path):
    run_campaign(tmp_path, 100, families=("kernels",))
    with closing(Store(tmp_path)) as store:
        store.put("evidence kernels 0", {"data": "AAAA"})
    with pytest.raises(InputError, match="sqlite is damaged"):
        run_campaign(tmp_path, 900, families=("kernels",))
