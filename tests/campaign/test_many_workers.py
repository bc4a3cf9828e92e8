"""Many workers, on a family whose cases only sleep. The clock is simulated, so a minute takes no time."""

import heapq
import random
from itertools import count, pairwise
from types import SimpleNamespace

import pytest
from campaign.toy import SETUP, run_campaign

from spvcheck.campaign import backlog, backlog_work, coordinator
from spvcheck.campaign.backlog_work import Reduce
from spvcheck.campaign.coordinator import Campaign
from spvcheck.campaign.tasks import Batch, Replay
from spvcheck.oracles.toolchain import Toolchain

BATCH_SECONDS = 3


class SleepingPool:
    """A full batch sleeps 3 s on average, and each round of a reduction 0.5 s."""

    def __init__(self, toy, monkeypatch, jobs):
        self.notes, self.tasks, self.ends = [], [], {}
        self.now = self._slept = self._busy = 0.0
        self._jobs, self._events, self._order = jobs, [], count()
        chance, real = random.Random(0), type(toy).examine

        def examine(family, cases, toolchain):
            self._slept += 0.5 + (BATCH_SECONDS - 0.5) * chance.uniform(0, 2) * (len(cases) > 12)
            return real(family, cases, toolchain)

        monkeypatch.setattr(type(toy), "examine", examine)
        for module in (coordinator, backlog_work):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: self.now))

    @property
    def load(self):
        """The share of the time for which workers had a task."""
        return (
            (self._busy - sum(max(0, end - self.now) for end in self.ends.values())) / self._jobs / self.now
        )

    def has_room(self):
        return sum(end > self.now for end in self.ends.values()) < self._jobs

    def submit(self, task):
        def emit(event):
            heapq.heappush(self._events, (self.now + self._slept, next(self._order), event))

        self._slept = 0.0
        emit(task.run(Toolchain(SETUP), emit))
        self.tasks.append((self.now, task))
        self._busy += self._slept
        self.ends[task.number] = self.now + self._slept

    def receive(self, seconds):
        self.now, events = max(self.now, self._events[0][0]), []
        while self._events and self._events[0][0] <= self.now:
            events.append(heapq.heappop(self._events)[2])
        return events

    def close(self): ...


@pytest.fixture
def sleepy(toy):
    toy.batch_size = 16
    for letters in ("ab", "cd", "ef", "ghi"):
        toy.plant(letters, kind="crash", key=letters)
    toy.plant("xy")
    return toy


def test_no_worker_waits_in_a_timed_run_and_each_crash_is_reduced_once(sleepy, tmp_path, monkeypatch):
    pool = SleepingPool(sleepy, monkeypatch, 16)
    _, findings = run_campaign(tmp_path, None, pool=pool, seconds=60)
    assert pool.load > 0.99
    assert {"ab", "cd", "ef", "xy"} <= {one.title for one in findings}
    picks = [pick.symptom.key for _, task in pool.tasks for pick in getattr(task, "picks", ())]
    assert [picks.count(key) for key in ("ab", "cd", "ef")] == [1, 1, 1]


@pytest.mark.parametrize("key", ["", "one key"])
def test_the_causes_of_one_group_are_reduced_side_by_side(toy, tmp_path, monkeypatch, key):
    monkeypatch.setattr(backlog, "MOST_PER_GROUP", 1)
    for letter in "stuvwxyz":
        toy.plant(letter, key=key)
    pool = SleepingPool(toy, monkeypatch, 8)
    _, findings = run_campaign(tmp_path, None, pool=pool, seconds=40, families=("types",))
    assert len(findings) == 8
    reducing = [(start, pool.ends[task.number]) for start, task in pool.tasks if type(task) is Reduce]
    assert any(start < end for (_, end), (start, _) in pairwise(reducing))


def test_workers_seldom_wait_in_a_long_run_of_exactly_that_many_cases(sleepy, tmp_path, monkeypatch):
    pool = SleepingPool(sleepy, monkeypatch, 12)
    run_campaign(tmp_path, 500 * sleepy.batch_size, pool=pool)
    assert pool.load > 0.8


def test_workers_share_the_replay_of_known_findings(toy, tmp_path, monkeypatch):
    for letter in "wxyz":
        toy.plant(letter, key=letter)
    _, known = run_campaign(tmp_path / "first", 64, families=("types",))
    monkeypatch.setattr(coordinator, "REPLAYS_PER_TASK", 2)
    pool = SleepingPool(toy, monkeypatch, 4)
    summary, _ = run_campaign(tmp_path / "second", None, pool=pool, known=known, seconds=1)
    assert [(start, len(task.findings)) for start, task in pool.tasks if type(task) is Replay] == [(0, 2)] * 2
    assert min(start for start, task in pool.tasks if type(task) is Batch) > 0
    assert not summary["new"]


def test_slow_reports_are_written_less_often(toy, tmp_path, monkeypatch):
    pool, publish, times = SleepingPool(toy, monkeypatch, 1), Campaign._publish, []

    def slowly(campaign):
        times.append(pool.now)
        pool.now += 2
        return publish(campaign)

    monkeypatch.setattr(Campaign, "_publish", slowly)
    run_campaign(tmp_path, None, pool=pool, seconds=150)
    assert len(times) == 3  # At the start, after 100 s, and at the end.
