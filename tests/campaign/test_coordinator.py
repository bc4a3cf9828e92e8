import errno
import json
from collections import Counter
from dataclasses import replace

import pytest
from campaign.toy import ShuffledPool, run_campaign

from spvcheck.campaign import folder
from spvcheck.campaign.coordinator import ATTEMPTS, MOST_ERROR_BATCHES
from spvcheck.campaign.merging import merge
from spvcheck.campaign.plan import Plan, horizon
from spvcheck.campaign.settings import Shard
from spvcheck.campaign.summary import read_summary
from spvcheck.errors import InputError
from spvcheck.triage.cause import Cause, Signatures
from spvcheck.triage.finding import signatures_of

COUNTS = ("cases", "verdicts", "families", "coverage", "sketches", "new")


@pytest.fixture
def faulty(toy):
    toy.plant("xy")
    toy.plant("qrs")
    toy.plant("zw", kind="crash")
    return toy


def essence(summary, findings):
    return {name: summary[name] for name in COUNTS}, [(one.id, one.count, one.case) for one in findings]


def test_workers_and_timing_change_nothing(faulty, tmp_path):
    one = run_campaign(tmp_path / "one", 2500)
    drawn = sorted(faulty.drawn)
    faulty.drawn.clear()
    many = run_campaign(tmp_path / "many", 2500, pool=ShuffledPool(9))
    assert sorted(faulty.drawn) == drawn
    assert essence(*one) == essence(*many)
    assert [finding.title for finding in one[1]] == ["wz", "qrs", "xy"]
    assert run_campaign(tmp_path / "other", 2500, seed=2)[0]["coverage"] != one[0]["coverage"]


@pytest.mark.parametrize("cases", [1, 2, 3, 50, 777])
def test_exactly_that_many_cases_over_all_families(toy, tmp_path, cases):
    summary, _ = run_campaign(tmp_path, cases)
    assert summary["verdicts"]["pass"] == sum(summary["cases"].values()) == cases
    assert len(summary["cases"]) == 3 or cases < 3


def test_the_schedule_starts_with_types_and_favours_kernels():
    slots = Plan().slots({"types": 1000, "kernels": 50, "modules": 200}, None)
    names = [next(slots).family for _ in range(105)]
    assert names[:5] == ["types", "kernels", "types", "modules", "kernels"]
    assert Counter(names[5:]) == {"kernels": 60, "types": 20, "modules": 20}


def test_the_horizon_lets_many_workers_run(toy, tmp_path):
    assert all(horizon(n) <= horizon(n + 1) <= n for n in range(1000))
    pool = ShuffledPool(32)
    run_campaign(tmp_path, 8000, pool=pool)
    assert pool.most_at_once == 32


@pytest.mark.parametrize("stop_after", [1, 9, 40])
def test_a_resumed_campaign_equals_an_unbroken_one(faulty, tmp_path, stop_after):
    _, before = run_campaign(tmp_path / "broken", 1500, pool=ShuffledPool(3), stop_after=stop_after)
    resumed = run_campaign(tmp_path / "broken", 1500, seed=None)
    assert essence(*resumed) == essence(*run_campaign(tmp_path / "whole", 1500))
    assert {finding.id for finding in before} <= set(resumed[0]["new"])


def test_cases_is_the_total_across_resumptions(toy, tmp_path):
    run_campaign(tmp_path, None, pool=ShuffledPool(4), stop_after=6)
    for total, expected in [(150, 150), (400, 400), (100, 400)]:
        summary, _ = run_campaign(tmp_path, total)
        assert summary["verdicts"]["pass"] == sum(summary["cases"].values()) == expected


@pytest.mark.parametrize("change", [{"seed": 2}, {"shard": Shard(1, 2)}, {"emulate": False}])
def test_resuming_with_other_settings_is_refused(toy, tmp_path, change):
    run_campaign(tmp_path, 10)
    with pytest.raises(InputError, match="was started with"):
        run_campaign(tmp_path, 20, **change)


def test_generation_is_steered_past_a_known_crash(toy, tmp_path):
    toy.plant("z", kind="crash")
    summary, (crash,) = run_campaign(tmp_path, 6000)
    assert sum(summary["verdicts"].values()) == 6000
    assert crash.count < 6000 * 0.27 / 10  # 27% of words have a z.


def test_a_flood_of_crashes_with_no_blame_does_not_hold_up_a_timed_run(toy, tmp_path):
    toy.batch_size = 5000
    toy.plant("", kind="crash")
    pool = ShuffledPool()
    summary, (crash,) = run_campaign(tmp_path, None, pool=pool, stop_after=100)
    assert len(pool.tasks) > 20
    assert crash.blame == ()
    assert summary["verdicts"]["fail"] < sum(task.count for task in pool.tasks) / 5


def test_a_hang_is_reported_even_if_there_is_no_time_to_reduce_it(toy, tmp_path):
    toy.plant("", kind="hang")
    summary, (hang,) = run_campaign(tmp_path, None, seconds=0)
    assert hang.title.endswith("(not reduced)")
    assert any("not yet reduced" in note for note in summary["notes"])


def test_known_findings_are_still_there_or_fixed(faulty, tmp_path):
    _, known = run_campaign(tmp_path / "first", 2000)
    faulty.faults.pop(0)
    faulty.plant("uv")
    summary, findings = run_campaign(tmp_path / "second", 2000, seed=2, known=known)
    assert [(one.title, one.known) for one in findings] == [("uv", False), ("wz", True), ("qrs", True)]
    assert [one["title"] for one in summary["fixed"]] == ["xy"]
    assert {one.id for one in folder.read_findings([tmp_path / "second"])} == {one.id for one in findings}

    _, replayed = run_campaign(tmp_path / "third", 3, seed=3, known=findings)
    assert [(one.known, one.count) for one in replayed] == [(True, 0)] * 3


def test_a_fixed_finding_no_longer_swallows_failures(toy, tmp_path):
    toy.plant("x")
    _, known = run_campaign(tmp_path / "first", 100)
    toy.faults[:] = [(set("xy"), "layout", "key")]
    _, findings = run_campaign(tmp_path / "second", 600, known=known)
    assert [one.title for one in findings if not one.known] == ["xy"]


def test_a_lost_task_runs_again(faulty, tmp_path):
    seen = set()
    pool = ShuffledPool(3, loses=lambda task: task.number not in seen and not seen.add(task.number))
    assert essence(*run_campaign(tmp_path / "a", 600, pool=pool)) == essence(
        *run_campaign(tmp_path / "b", 600)
    )


def test_a_task_that_keeps_killing_workers_is_an_error(toy, tmp_path):
    pool = ShuffledPool(2, loses=lambda task: task.number == 2)
    summary, _ = run_campaign(tmp_path, 600, pool=pool)
    fatal = [task for task in pool.tasks if task.number == 2]
    assert len(fatal) == ATTEMPTS
    assert summary["reasons"]["error"] == {"it was killed": fatal[0].count}
    assert sum(summary["verdicts"].values()) == 600


def test_an_exception_costs_one_batch_and_is_said_loudly(toy, tmp_path):
    draw = toy.strategies
    toy.strategies = lambda brief: draw(brief) if brief.number != 1 else 1 / 0
    summary, _ = run_campaign(tmp_path, 600, families=("types",))
    assert summary["verdicts"]["error"] == 32
    assert summary["verdicts"]["pass"] == 568
    assert any("WARNING" in note and "ZeroDivisionError" in note for note in summary["notes"])


def test_a_campaign_of_errors_alone_gives_up(toy, tmp_path):
    toy.strategies = lambda brief: 1 / 0
    pool = ShuffledPool()
    run_campaign(tmp_path, None, pool=pool)
    assert len(pool.tasks) == MOST_ERROR_BATCHES
    assert "ZeroDivisionError" in read_summary(tmp_path).why_nothing_was_tested()


def test_a_full_disk_loses_no_finding(faulty, tmp_path, monkeypatch):
    write = folder.write_text

    def fills_up(path, text):
        if len(folder.campaign_findings(tmp_path / "full")) == 2 and path.name == "finding.json":
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        write(path, text)

    with monkeypatch.context() as patch:
        patch.setattr(folder, "write_text", fills_up)
        with pytest.raises(OSError, match="No space"):
            run_campaign(tmp_path / "full", 1500)
    assert len(list((tmp_path / "full/findings").iterdir())) == 2
    assert essence(*run_campaign(tmp_path / "full", 1500)) == essence(*run_campaign(tmp_path / "whole", 1500))


def test_shards_split_the_cases_and_merge(faulty, tmp_path):
    folders = [tmp_path / str(index) for index in (1, 2, 3)]
    shards = [run_campaign(path, 2000, shard=Shard(int(path.name), 3)) for path in folders]
    summary, findings = merge(folders)
    merged = json.loads(json.dumps(summary.to_json(findings)))
    assert sum(merged["verdicts"].values()) == sum(merged["cases"].values()) == 2000
    assert (merged["shards"], merged["notes"]) == (["1/3", "2/3", "3/3"], [])
    assert len(findings) == 3
    assert sum(one.count for one in findings) == sum(one.count for _, found in shards for one in found)
    assert merge(folders[:2])[0].notes == ("Missing shards: only 2 of 3 were merged.",)
    with pytest.raises(InputError, match="counted twice"):
        merge([folders[0], folders[0]])


def test_at_a_stop_other_batches_findings_explain_unreduced_failures(toy, tmp_path):
    toy.plant("x")
    for stop_after in range(1, 25):
        summary, findings = run_campaign(
            tmp_path / str(stop_after), 600, pool=ShuffledPool(4), stop_after=stop_after
        )
        assert sum(one.count for one in findings) == summary["verdicts"]["fail"]
        assert not (findings and summary["verdicts"]["inconclusive"])
    assert findings


def test_a_known_finding_explains_every_way_in_which_its_cause_has_shown(toy, tmp_path, monkeypatch):
    toy.plant("xy", key="one")
    toy.plant("qr", key="other")
    cause, root = type(toy).cause, Cause("layout", "")
    monkeypatch.setattr(type(toy), "cause", lambda *given: replace(cause(*given), root=root))
    run_campaign(tmp_path / "first", 2000)
    (finding,) = folder.campaign_findings(tmp_path / "first")
    assert {(one.key, *sorted(one.blame)) for one in finding.signatures} == {
        ("one", "x", "y"),
        ("other", "q", "r"),
    }

    known = Signatures(signatures_of([finding]))
    assert {known.match(toy.failures(word)[0], frozenset(word)).id for word in ("bxy", "bqr")} == {finding.id}
    _, (carried,) = run_campaign(tmp_path / "second", 2000, known=[finding], seed=2)
    assert (carried.known, set(carried.signatures)) == (True, set(finding.signatures))
