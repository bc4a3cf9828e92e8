"""Running a campaign: handing out batches, and keeping what comes back."""

import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from itertools import count, product
from pathlib import Path

from spvcheck.campaign.backlog import group_of
from spvcheck.campaign.backlog_work import Reduce, TimeSplit, overtime
from spvcheck.campaign.change_work import ReduceChanges
from spvcheck.campaign.events import Done, Event, Learned, PartialResult, Pool, Task, Watcher, WorkerLost
from spvcheck.campaign.experience import TEACHING_BATCHES, Experience
from spvcheck.campaign.finding_store import FindingStore
from spvcheck.campaign.folder import FINDINGS, damaged, keep_untried, remove_drafts, write_campaign
from spvcheck.campaign.plan import Slot, horizon
from spvcheck.campaign.rebuilding import rebuild
from spvcheck.campaign.running_batches import RunningBatches
from spvcheck.campaign.settings import Settings, Shard, StoredSettings, batch_sizes, tool_differences
from spvcheck.campaign.sketch import fingerprint
from spvcheck.campaign.stats import Stats
from spvcheck.campaign.store import Store
from spvcheck.campaign.summary import Summary, mention
from spvcheck.campaign.tasks import Batch, Replay
from spvcheck.errors import InputError, ToolError
from spvcheck.oracles.toolchain import Setup
from spvcheck.oracles.verdict import COSTLY
from spvcheck.triage.cause import Signature, Signatures
from spvcheck.triage.finding import FILE, KINDS, Finding, find_same, ranked

POLL_SECONDS = 0.1
SAVE_SECONDS = 1
PUBLISH_SECONDS = 30
WRITING_SHARE = 1 / 50
"""No task is handed out meanwhile, so saving and publishing each wait longer if they would take more."""
ATTEMPTS = 3
MOST_ERROR_BATCHES = 15
"""A run stops if this many batches, from the first on, give nothing but errors."""
REPLAYS_PER_TASK = 16
"""Few, so that all workers share them."""
_REPLAYED_TOGETHER = (set(KINDS) - set(COSTLY), *({kind} for kind in COSTLY))


def _do_and_plan(write: Callable[[], object], seconds: float) -> float:
    """Returns the time at which to write again."""
    started = time.monotonic()
    write()
    return started + max(seconds, (time.monotonic() - started) / WRITING_SHARE)


class Campaign:
    """Starts or resumes the campaign in a folder. The caller holds the folder's lock."""

    def __init__(
        self, folder: Path, store: Store, setup: Setup, settings: Settings, known: Sequence[Finding] = ()
    ) -> None:
        self.folder = folder
        self._store = store
        self._setup = setup
        stored = store.get("settings", StoredSettings)
        self.resumed = stored is not None
        self.settings = settings.resumed(stored, folder) if stored else settings.started()
        if stored and (changed := tool_differences(stored.tools, setup.versions())):
            raise InputError(
                f"{folder} was started with other tools: {changed}. "
                f"To compare the two, give another --out with --known {folder}."
            )
        self.shard = self.settings.shard or Shard()
        self.sizes, left_out = batch_sizes(self.settings, setup)
        self.notes = [*setup.notes, *left_out]
        self._state = store.load()
        self.rebuilt = rebuild(folder, store, resuming=True) if stored else []
        """Notes for this run only."""
        self._findings = FindingStore(folder, store, known)
        held = self._findings.known | self._findings.by_id
        if lost := [id for id in self._state.stats.hits if not find_same([id], held)]:
            raise damaged(folder, [folder / FINDINGS / id / FILE for id in lost])
        self._signatures = {
            signature: batch
            for signature, batch in store.signatures().items()
            if signature.skip or find_same([signature.id], self._findings.by_id)
        }
        self._experience = Experience(store)
        self._waiting: deque[Task] = deque()
        self._running: dict[int, Task] = {}
        self._attempts: Counter[int] = Counter()
        self._unfinished = RunningBatches(self._state)
        self._replays: set[int] = set()
        self._negative_numbers = count(-1, -1)
        self._time_split = TimeSplit()
        self._matcher = Signatures(self._signatures)
        self._error_batches: int | None = 0
        self._earlier_seconds = self._state.seconds
        remove_drafts(folder)
        store.put("settings", self.settings.stored(setup.versions()))
        self._findings.save()

    @property
    def findings(self) -> list[Finding]:
        return ranked(self._findings.by_id.values())

    def run(
        self,
        pool: Pool,
        watcher: Watcher,
        *,
        seconds: float | None,
        cases: int | None,
        stopped: Callable[[], bool] = lambda: False,
    ) -> Summary:
        """Test until the time is up, the cases are done or `stopped` says so. Closes the pool."""
        try:
            with contextlib.closing(pool):
                self._work(pool, watcher, seconds, cases, stopped)
        except (OSError, ToolError):
            # On a full disk this fails too, and the first error is the one to report.
            with contextlib.suppress(OSError, ToolError):
                self._store.save(self._state)
                self._publish()
            raise
        drafts = [] if stopped() else self._unfinished.drafts
        if cases is None:
            self._unfinished.keep_failures(self._matcher)
        self._store.save(self._state)
        for finding in self._findings.keep_drafts(drafts, self._state.seconds):
            watcher.found(finding)
        summary = self._publish()
        keep_untried(self.folder, self._findings.untried())
        return summary

    def _work(
        self,
        pool: Pool,
        watcher: Watcher,
        seconds: float | None,
        cases: int | None,
        stopped: Callable[[], bool],
    ) -> None:
        started = time.monotonic()
        next_save, next_publication = started + SAVE_SECONDS, started
        exact, late = cases is not None, False
        self._queue_replays(exact=exact)
        self._state.backlog.match(self._matcher, self._state.stats)
        slots = self._state.plan.slots(self.sizes, None if cases is None else self.shard.share(cases))
        slot = next(slots, None)
        backlog, changes = self._state.backlog, self._state.stats.changes
        while (
            slot or self._waiting or self._running or backlog.entries or changes.waiting
        ) and not stopped():
            while pool.has_room():
                ready = slot is not None and self._ready(slot, exact=exact)
                task: Task | None = self._waiting.popleft() if self._waiting else None
                if task is None and (backlog.may_be_new or not late):
                    task = self._reduction(urgent=exact or not ready)
                if task is None and (not slot or self._time_split.changes_are_due):
                    task = self._change_reduction()
                if task is None and slot and ready:
                    task, slot = self._batch(slot, exact=exact), next(slots, None)
                if task is None:
                    break
                self._running[task.number] = task
                pool.submit(task)
            events = pool.receive(POLL_SECONDS)
            self._time_split.charge(self._running.values())
            elapsed = time.monotonic() - started
            self._state.seconds = self._earlier_seconds + elapsed
            for event in events:
                self._take(event, watcher)
            while pool.notes:
                self.notes.append(pool.notes.pop(0))
                watcher.note(self.notes[-1])
            watcher.advanced(self._unfinished.verdicts(self.sizes), elapsed)
            if self._error_batches == MOST_ERROR_BATCHES:
                return
            if seconds is not None and elapsed >= seconds:
                if elapsed >= seconds + overtime(seconds) or not self._undecided():
                    return
                if not late:
                    watcher.note(f"Time is up. Reducing failures for up to {overtime(seconds):.0f} s more.")
                slot, late = None, True
            if events and time.monotonic() >= next_save:
                next_save = _do_and_plan(lambda: self._store.save(self._state), SAVE_SECONDS)
            if time.monotonic() >= next_publication:
                next_publication = _do_and_plan(self._publish, PUBLISH_SECONDS)

    def _undecided(self) -> bool:
        """Whether the exit status depends on failures that are not reduced yet, or a review's lists do."""
        if self._setup.baseline:
            return bool(
                self._unfinished.unreduced(self._matcher)
                or self._unfinished.stats(self._matcher).changes.waiting
            )
        new = self._unfinished.drafts or any(not one.known for one in self._findings.by_id.values())
        return not new and self._unfinished.unreduced(self._matcher) > 0

    def _queue_replays(self, *, exact: bool) -> None:
        """Replay the known findings before any batch. A timed run does not wait for the replays of hangs."""
        known = self._findings.known.values()
        for family, kinds in product(self.sizes, _REPLAYED_TOGETHER):
            alike = [one for one in known if one.family == family and one.kind in kinds]
            for start in range(0, len(alike), REPLAYS_PER_TASK):
                part = tuple(alike[start : start + REPLAYS_PER_TASK])
                self._waiting.append(task := Replay(next(self._negative_numbers), part))
                if exact or "hang" not in kinds:
                    self._replays.add(task.number)

    def _reduction(self, *, urgent: bool) -> Reduce | None:
        backlog, running = self._state.backlog, self._running.values()
        if self._replays or not backlog.entries or not (urgent or self._time_split.is_due(backlog)):
            return None
        signatures = self._all_signatures()
        family, picks = self._time_split.next_picks(backlog, running, self._matcher, len(signatures))
        return Reduce(next(self._negative_numbers), family, tuple(picks), signatures) if picks else None

    def _change_reduction(self) -> ReduceChanges | None:
        changes = self._state.stats.changes
        if not changes.waiting or any(isinstance(task, ReduceChanges) for task in self._running.values()):
            return None
        return ReduceChanges.next_of(next(self._negative_numbers), changes)

    def _all_signatures(self) -> tuple[Signature, ...]:
        return (*self._findings.known_signatures(), *self._signatures)

    def _ready(self, slot: Slot, *, exact: bool) -> bool:
        """In a timed run, no batch waits for another."""
        below = horizon(slot.number) if exact else 0
        return not self._replays and all(one.number >= below for one in self._state.plan.pending)

    def _batch(self, slot: Slot, *, exact: bool) -> Batch:
        below = horizon(slot.number)
        signatures = self._findings.known_signatures()
        signatures += [one for one, batch in self._signatures.items() if batch < below or not exact]
        crashing = any(one.kind in COSTLY and one.family == slot.family for one in self._signatures)
        return Batch(
            number=slot.number,
            family=slot.family,
            seed=fingerprint([self.settings.seed, str(self.shard), slot.number]) >> 1,
            ordinal=slot.ordinal * self.shard.count + self.shard.index - 1,
            count=slot.count,
            signatures=tuple(signatures),
            target=self.settings.target,
            emulate=self.settings.emulate,
            prove=self.settings.prove is not False,
            early=below == 0 and (exact or not self._state.plan.tested[slot.family] or crashing),
            exact=exact,
            audits=exact or (below > 0 and not self._state.backlog.entries),
            aim=self.settings.aim,
            fixed=tuple(self._state.stats.changes.fixed),
            rules=self._experience.rules(slot, below if exact else slot.number, signatures),
            teaches=slot.ordinal < TEACHING_BATCHES,
        )

    def _take(self, event: Event, watcher: Watcher) -> None:
        if event.number not in self._running:
            return
        met: list[str] = []
        match event:
            case PartialResult():
                self._unfinished.batches[event.number] = event
                met = list(event.stats.hits)
            case Learned():
                self._learn(event, watcher)
            case Done():
                self._finish(event)
                met = [*event.stats.hits, *(one.id for one in event.replayed if one.reproduces)]
            case WorkerLost():
                self._retry(event)
        for finding in self._findings.add_known(met, self._state.seconds):
            watcher.found(finding)

    def _learn(self, event: Learned, watcher: Watcher) -> None:
        if event.finding and (finding := self._findings.add(event.finding, self._state.seconds)):
            watcher.found(finding)
        if event.number < self._signatures.get(event.signature, event.number + 1):
            self._signatures[event.signature] = event.number
            self._store.add_signature(event.signature, event.number)
            self._matcher.add(event.signature)
            self._state.backlog.match(self._matcher, self._state.stats, group_of(event.signature))

    def _finish(self, done: Done) -> None:
        task = self._running.pop(done.number)
        self._unfinished.batches.pop(done.number, None)
        if isinstance(task, Replay):
            self._findings.add_replays(done.replayed)
            self._replays.discard(done.number)
            if not self._replays:
                self._matcher = Signatures(self._all_signatures())
                self._state.backlog.match(self._matcher, self._state.stats)
            return
        if isinstance(task, Reduce):
            for pick, cause in zip(task.picks, done.causes, strict=True):
                self._state.backlog.settle(pick, cause, self._state.stats)
            return
        if isinstance(task, ReduceChanges):
            self._state.stats.changes.stop_waiting(task.changes)
            self._state.stats.add(done.stats)
            self._findings.add_fixed(done.stats.changes)
            return
        if done.evidence and isinstance(task, Batch):
            self._experience.add(done.number, task.family, done.evidence)
        self._state.finish(done.number, done.stats, done.unreduced, self._matcher)
        if done.stats.total("error") < done.stats.total():
            self._error_batches = None
        elif self._error_batches is not None:
            self._error_batches = min(MOST_ERROR_BATCHES, self._error_batches + 1)

    def _retry(self, lost: WorkerLost) -> None:
        task = self._running[lost.number]
        self._attempts[lost.number] += 1
        if self._attempts[lost.number] < ATTEMPTS:
            self._waiting.append(self._running.pop(lost.number))
            return
        stats = Stats()
        if isinstance(task, Batch):
            stats.count_errors(task.family, task.count, lost.reason)
        self._finish(task.failed(lost.reason) if isinstance(task, Reduce) else Done(lost.number, stats))

    def _publish(self) -> Summary:
        stats = self._unfinished.stats(self._matcher)
        self._findings.add_known(stats.hits, self._state.seconds)
        summary = Summary(
            seed=self.settings.seed or 0,
            shards=(str(self.shard),),
            seconds=self._state.seconds,
            subject=self._setup.subject,
            tools=self._setup.versions(),
            stats=stats,
            fixed=self._findings.fixed(),
            now_rejected=self._findings.now_rejected(),
            untried=[mention(finding) for finding in self._findings.untried()],
            notes=tuple(self.notes),
            unreduced=self._unfinished.unreduced(self._matcher),
        )
        self._findings.write_counts(stats.hits)
        stored = summary.to_json(self.findings)
        write_campaign(self.folder, stored, self.findings)
        self._store.put("summary", stored)
        self._findings.remove_absorbed()
        return summary
