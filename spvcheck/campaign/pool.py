"""Workers on this machine."""

import os
from multiprocessing.connection import wait

from spvcheck.campaign.events import Event, Task
from spvcheck.campaign.worker import Worker
from spvcheck.oracles.toolchain import Setup


class LocalPool:
    """Starts as many workers at once as there are cores, and more as needed, up to `jobs`.

    Replaces those that die or grow.
    """

    def __init__(self, setup: Setup, jobs: int) -> None:
        self.notes: list[str] = []
        self._setup = setup
        self._jobs = jobs
        self._workers = [Worker(setup) for _ in range(min(jobs, len(os.sched_getaffinity(0))))]

    def has_room(self) -> bool:
        return len(self._busy()) < self._jobs

    def submit(self, task: Task) -> None:
        for worker in [one for one in self._workers if one.number is None]:
            if worker.reusable:
                worker.submit(task)
                return
            worker.close()
            self._workers.remove(worker)
        self._workers.append(Worker(self._setup))
        self._workers[-1].submit(task)

    def receive(self, seconds: float) -> list[Event]:
        busy = self._busy()
        wait([worker.connection for worker in busy], seconds)
        return [event for worker in busy for event in worker.events()]

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        for worker in self._workers:
            worker.close()

    def _busy(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.number is not None]
