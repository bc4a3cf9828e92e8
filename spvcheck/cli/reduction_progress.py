"""A running reduction on standard error, as a line every few seconds."""

import time

from spvcheck.cli import display

PAUSE_SECONDS = 5


class ReductionProgress:
    """`seconds` is the time budget, if there is one."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds
        self._started = self._last = time.monotonic()

    def __call__(self, done: int, total: int, ops: int) -> None:
        now = time.monotonic()
        if now - self._last >= PAUSE_SECONDS and done < total:
            self._last = now
            budget = f" of {self._seconds:g}" if self._seconds else ""
            left = f", {ops} ops left" if ops else ""
            display.note(f"{now - self._started:.0f}{budget} s: reducing failure {done + 1} of {total}{left}")

    @property
    def ran_out(self) -> bool:
        return self._seconds is not None and time.monotonic() - self._started >= self._seconds
