"""Workers on a Dask cluster. Each thread of a Dask worker drives one worker process, as a local pool does."""

import contextlib
import logging
import pickle
import queue
import secrets
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from spvcheck.campaign.events import Done, Event, Learned, Task, WorkerLost
from spvcheck.campaign.preflight import working
from spvcheck.campaign.settings import tool_differences
from spvcheck.campaign.worker import Worker
from spvcheck.errors import InputError, ToolError
from spvcheck.ir.case import Json
from spvcheck.oracles.toolchain import Setup, make_setup

CONNECT_SECONDS = 10
POLL_SECONDS = 1
WORKERLESS_SECONDS = 600
IDLE_SECONDS = 60
"""A worker process ends after this long without a task, so that a killed campaign leaves none."""


class ClusterPool:
    """Tasks go only to Dask workers that find, from `request`, tools of the same versions as `setup`."""

    def __init__(self, address: str, setup: Setup, request: Json, families: Sequence[str]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise ToolError("--scheduler needs Dask: pip install 'spvcheck[dask]'") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise InputError(f"--scheduler {address}: {error}") from error
        except OSError as error:
            raise ToolError(f"cannot reach the Dask scheduler at {address}: {error}") from error
        self._address = address
        self._versions = setup.versions()
        self._request = request, families
        self.notes: list[str] = []
        self._name = f"spvcheck-{secrets.token_hex(8)}"
        self._probes: dict[str, Any] = {}
        self._threads: dict[str, int] = {}
        self._refused: dict[str, str] = {}
        self._running: dict[int, tuple[str, Any]] = {}
        self._arrivals: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._polled = -float(POLL_SECONDS)
        self._last_had_workers = time.monotonic()
        self._ever_accepted = False
        self._waiting = False
        self._client.subscribe_topic(
            self._name, lambda event: self._arrivals.put(pickle.loads(zlib.decompress(event[1])))
        )

    def has_room(self) -> bool:
        return bool(self._free_threads())

    def submit(self, task: Task) -> None:
        worker = self._free_threads().most_common(1)[0][0]
        self._running[task.number] = worker, self._send(worker, _run, self._name, pickle.dumps(task))

    def receive(self, seconds: float) -> list[Event]:
        events: list[Event] = []
        with contextlib.suppress(queue.Empty):
            while True:
                if event := self._arrivals.get(timeout=seconds):
                    events.append(event)
                seconds = 0
        if time.monotonic() >= self._polled + POLL_SECONDS or any(f.done() for f in self._probes.values()):
            self._poll_workers()
        for number, (worker, future) in list(self._running.items()):
            if worker not in self._threads:
                events.append(WorkerLost(number, f"the Dask worker {worker} was lost"))
            elif not future.done():
                continue
            else:
                try:
                    events += pickle.loads(future.result(timeout=CONNECT_SECONDS))
                except Exception as error:  # Dask raises whatever the task or its transport did.
                    events.append(WorkerLost(number, f"on the Dask worker {worker}: {error!r}"))
                    del self._threads[worker]  # It may have restarted, so it is registered again.
            del self._running[number]
        return events

    def close(self) -> None:
        if self._client.status == "closed":
            return
        with contextlib.suppress(Exception):
            self._client.run(
                _shut_down, self._name, workers=list(self._threads), on_error="ignore", callback_timeout=2
            )
        with contextlib.suppress(Exception):
            self._client.close(timeout=2)

    def _free_threads(self) -> Counter[str]:
        return Counter(self._threads) - Counter(worker for worker, _ in self._running.values())

    def _send(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            future = self._client.submit(function, *arguments, workers=[worker], pure=False)
        except Exception as error:
            raise self._gone(error) from error
        future.add_done_callback(lambda _: self._arrivals.put(None))
        return future

    def _gone(self, error: Exception) -> ToolError:
        return ToolError(
            f"lost the Dask scheduler at {self._address} ({type(error).__name__}). Resume with --out."
        )

    def _poll_workers(self) -> None:
        """Notice workers that have gone, and ask those that have come for their tools."""
        self._polled = time.monotonic()
        try:
            present: dict[str, int] = self._client.nthreads(callback_timeout=CONNECT_SECONDS)
        except Exception as error:
            raise self._gone(error) from error
        self._threads = {worker: present[worker] for worker in self._threads if worker in present}
        self._probes = {worker: probe for worker, probe in self._probes.items() if worker in present}
        for worker in present.keys() - {*self._threads, *self._probes, *self._refused}:
            self._probes[worker] = self._send(worker, _register, self._name, *self._request)
        for worker in [worker for worker, probe in self._probes.items() if probe.done()]:
            try:
                problem = tool_differences(self._versions, self._probes.pop(worker).result(CONNECT_SECONDS))
            except Exception as error:
                problem = str(error)
            if problem:
                self._refused[worker] = problem
                self.notes.append(f"Refused the Dask worker {worker}, whose tools differ: {problem}")
            else:
                self._threads[worker] = present[worker]
                self._ever_accepted = True
        if self._threads or self._probes:
            self._last_had_workers = self._polled
        elif present and not self._ever_accepted:
            raise ToolError(f"every Dask worker was refused: {self._refused[next(iter(present))]}")
        elif self._polled > self._last_had_workers + WORKERLESS_SECONDS:
            raise ToolError(f"the Dask scheduler has had no worker for {WORKERLESS_SECONDS} s")
        elif not self._waiting:
            self.notes.append("Waiting for a Dask worker to join.")
        self._waiting = not (self._threads or self._probes)


@dataclass
class _WorkerGroup:
    """One campaign's worker processes under one Dask worker."""

    setup: Setup
    idle: list[Worker] = field(default_factory=list)
    closed: bool = False


_groups: dict[str, _WorkerGroup] = {}
_groups_lock = threading.Lock()


def _register(name: str, request: Json, families: Sequence[str]) -> Json:
    setup = working(make_setup(**request), families)
    with _groups_lock:
        _groups.setdefault(name, _WorkerGroup(setup))
    return setup.versions()


def _run(name: str, pickled: bytes) -> bytes:
    """Events are published as they come. Those that must not be lost are returned as well."""
    from distributed import get_worker

    group = _groups[name]
    with _groups_lock:
        worker = group.idle.pop() if group.idle else None
    if worker and not worker.reusable:
        worker.close()
    if not worker or not worker.reusable:
        worker = Worker(group.setup, IDLE_SECONDS)
    kept: list[Event] = []
    try:
        worker.submit(pickle.loads(pickled))
        while worker.number is not None and not group.closed:
            worker.has_message(0.1)
            for event in worker.events():
                if isinstance(event, Learned | Done | WorkerLost):
                    kept.append(event)
                if not isinstance(event, Done | WorkerLost):
                    # The scheduler keeps the last thousand.
                    get_worker().log_event(name, zlib.compress(pickle.dumps(event), 1))
    finally:
        with _groups_lock:
            if group.closed or worker.number is not None:
                worker.close()
            else:
                group.idle.append(worker)
    return pickle.dumps(kept)


def _shut_down(name: str) -> None:
    with _groups_lock:
        if group := _groups.pop(name, None):
            group.closed = True
            for worker in group.idle:
                worker.close()
