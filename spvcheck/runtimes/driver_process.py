"""The child process in which a driver runs. It is replaced whenever it is lost or has grown."""

from collections.abc import Callable

from spvcheck.runtimes.vulkan.jobs import DriverError, UnsupportedError
from spvcheck.tools.child import Child, ChildLostError

Trials = list[list[bytes]]
"""The bytes of each argument in each trial."""


class DriverProcess:
    """It has `seconds` for each job, and may grow by `growth` bytes after its first one. Drivers leak."""

    def __init__(self, start: Callable[[], Child], seconds: float, growth: int) -> None:
        self._start, self._seconds, self._growth = start, seconds, growth
        self.child: Child | None = None
        self._ceiling: int | None = None

    def run(self, job: object) -> Trials:
        """Raises UnsupportedError if the child answers with a text, and DriverError if it is lost."""
        if not (self.child and self.child.alive):
            self.close()
            self.child = self._start()
        try:
            answer: Trials | str = self.child.ask(job, self._seconds)
        except ChildLostError as error:
            raise DriverError(str(error)) from None
        if isinstance(answer, str):
            raise UnsupportedError(answer)
        resident = self.child.resident_bytes
        self._ceiling = self._ceiling or resident + self._growth
        if resident > self._ceiling:
            self.close()
        return answer

    def close(self) -> None:
        if self.child:
            self.child.close()
        self.child = self._ceiling = None
