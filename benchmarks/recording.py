"""The kernels that a real campaign tests in its first minute."""

import os
import pickle
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from spvcheck.campaign.coordinator import Campaign
from spvcheck.campaign.events import Done, Emit, Task
from spvcheck.campaign.pool import LocalPool
from spvcheck.campaign.settings import Settings
from spvcheck.campaign.stats import Stats
from spvcheck.campaign.store import Store
from spvcheck.campaign.tasks import Batch
from spvcheck.cli.progress import Progress
from spvcheck.families.kernels import FAMILY
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.triage.finding import Finding

SECONDS, TO_REDUCE = 60, 10
"""A kernel counts only if it leaves this much of the minute for its reduction."""


@dataclass(frozen=True)
class Recorded:
    """A batch that writes down its kernels as it tests them."""

    batch: Batch
    folder: Path

    @property
    def number(self) -> int:
        return self.batch.number

    def run(self, toolchain: Toolchain, emit: Emit) -> Done:
        count = Stats.count_cases

        def recording(stats: Stats, family: Any, cases: Sequence[KernelCase]) -> None:
            (self.folder / str(time.time_ns())).write_bytes(pickle.dumps(list(map(FAMILY.to_json, cases))))
            count(stats, family, cases)

        with patch.object(Stats, "count_cases", recording):
            return self.batch.run(toolchain, emit)


class RecordingPool(LocalPool):
    folder: Path

    def submit(self, task: Task) -> None:
        is_wanted = isinstance(task, Batch) and task.family == FAMILY.name
        super().submit(Recorded(task, self.folder) if is_wanted else task)


def recorded(
    out: Path, setup: Setup, known: Sequence[Finding], seed: int, jobs: int
) -> dict[KernelCase, float]:
    """The campaign's kernels, each with the second by which it had been tested."""
    folder, campaign = out / "kernels", out / "campaign"
    if not (out / "started").exists():
        folder.mkdir(parents=True)
        campaign.mkdir()
        os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # The workers unpickle `Recorded`.
        started, pool = time.time_ns(), RecordingPool(setup, jobs)
        pool.folder = folder
        with closing(Store(campaign)) as store:
            Campaign(campaign, store, setup, Settings(seed=seed), known).run(
                pool, Progress(SECONDS), seconds=SECONDS, cases=None
            )
        (out / "started").write_text(str(started))
    started, kernels = int((out / "started").read_text()), {}
    for path in sorted(folder.iterdir()):
        if (second := (int(path.name) - started) / 1e9) <= SECONDS - TO_REDUCE:
            kernels |= dict.fromkeys(map(FAMILY.from_json, pickle.loads(path.read_bytes())), second)
    return kernels
