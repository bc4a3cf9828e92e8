"""A family of words, with faults planted by their letters, and a pool that runs in this process."""

import copy
import random
import string
from contextlib import closing

from spvcheck.campaign.coordinator import Campaign
from spvcheck.campaign.events import WorkerLost
from spvcheck.campaign.folder import locked
from spvcheck.campaign.settings import Settings
from spvcheck.campaign.store import Store
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.oracles.verdict import Failure, Result
from spvcheck.triage.cause import SUBJECT, Cause, Trait
from spvcheck.triage.family import Family

SETUP = Setup("reference")


class Toy(Family):
    name = "types"
    batch_size = 64
    learns = False

    def __init__(self):
        self.faults = []
        self.batches = []
        self.drawn = []
        self.triggers = {}
        """By the letters of a reduced word."""

    def named(self, name):
        twin = copy.copy(self)
        twin.name = name
        return twin

    def plant(self, letters, kind="layout", key="key"):
        """Words with all these letters fail."""
        self.faults.append((set(letters), kind, key))

    def supports(self, release):
        return True

    def strategies(self, config):
        chance = random.Random(config.seed)

        def words():
            while True:
                self.drawn.append("".join(chance.choices(string.ascii_lowercase, k=8)))
                yield self.drawn[-1]

        return [(1, words())]

    def examine(self, cases, toolchain):
        self.batches.append(list(cases))
        return [Result(self.failures(word)) for word in cases]

    def attempt(self, cases, toolchain):
        results = dict(zip(cases, self.examine(cases, toolchain), strict=True))
        return lambda case, failure: results[case]

    def failures(self, word):
        broken = {(kind, key) for letters, kind, key in self.faults if letters <= set(word)}
        return tuple(Failure(kind, kind, key, f"{word} fails") for kind, key in sorted(broken))

    def recipe(self, case, release):
        return Recipe(f"module @{case} {{}}\n", (Optimize(("--canonicalize",)),))

    def smaller(self, case, failure):
        yield from (case[:index] + case[index + 1 :] for index in range(len(case)))
        yield from (case.replace(letter, "a") for letter in sorted(set(case) - {"a"}))

    def traits(self, case, failure):
        return frozenset(Trait(SUBJECT, letter) for letter in case)

    def cause(self, case, failure):
        blame = self.traits(case, failure)
        return Cause(failure.property, failure.key, blame, wording="".join(sorted(set(case))))

    def trigger(self, case, failure, toolchain):
        return self.triggers.get(case)

    def coverage(self, case):
        return [("op", letter) for letter in case]

    def to_json(self, case):
        return {"word": case}

    def from_json(self, stored):
        return stored["word"]


class ShuffledPool:
    """Holds up to `jobs` tasks and delivers their events in a random order. `loses` picks tasks to lose."""

    def __init__(self, jobs=1, loses=lambda task: False):
        self.notes = []
        self.tasks = []
        self.most_at_once = 0
        self._jobs = jobs
        self._loses = loses
        self._streams = []
        self._chance = random.Random(jobs)

    def has_room(self):
        return len(self._streams) < self._jobs

    def submit(self, task):
        self.tasks.append(task)
        events = []
        done = task.run(Toolchain(SETUP), events.append)
        self._streams.append(
            [*events, WorkerLost(task.number, "it was killed") if self._loses(task) else done]
        )
        self.most_at_once = max(self.most_at_once, len(self._streams))

    def receive(self, seconds):
        event = self._chance.choice(self._streams).pop(0)
        self._streams = [stream for stream in self._streams if stream]
        return [event]

    def close(self):
        self._streams = []


class Silent:
    def note(self, text): ...

    def found(self, finding): ...

    def advanced(self, verdicts, seconds): ...


def run_campaign(folder, cases, *, pool=None, known=(), stop_after=None, seconds=None, **settings):
    """The summary and the findings. `stop_after` counts events."""
    polls = iter(range(stop_after or 10**9))
    with locked(folder, create=True), closing(Store(folder)) as store:
        campaign = Campaign(folder, store, SETUP, Settings(**{"seed": 1, **settings}), known)
        summary = campaign.run(
            pool or ShuffledPool(),
            Silent(),
            seconds=seconds,
            cases=cases,
            stopped=lambda: next(polls, None) is None,
        )
    return summary.to_json(campaign.findings), campaign.findings
