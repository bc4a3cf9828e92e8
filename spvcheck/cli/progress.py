"""A running campaign on standard error: live on a terminal, and as occasional lines elsewhere."""

import contextlib
from collections import Counter
from datetime import timedelta
from typing import Self

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from spvcheck.cli.display import console, kind_style, plain
from spvcheck.triage.finding import Finding

REFRESH_SECONDS = 0.2
FIRST_LINE_SECONDS = 10
LONGEST_PAUSE = 600


class Progress:
    """Watches a campaign. `seconds` and `cases` are its limits."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self.cases: int | None = None
        self._console = console(stderr=True)
        self._live = Live(console=self._console, transient=True, auto_refresh=False, redirect_stdout=False)
        self._is_live = self._console.is_interactive and self._console.file.isatty()
        self._due = 0.0 if self._is_live else FIRST_LINE_SECONDS
        self._found: Counter[bool] = Counter()

    def __enter__(self) -> Self:
        if self._is_live:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(OSError):
            self._live.stop()

    def note(self, text: str | Text) -> None:
        # A closed terminal or pipe must not end the campaign.
        with contextlib.suppress(OSError):
            self._console.print(plain(text) if isinstance(text, str) else text)

    def found(self, finding: Finding) -> None:
        self._found[finding.known] += 1
        if not finding.known:
            self.note(
                Text.assemble("found ", (finding.kind, kind_style(finding)), f": {plain(finding.title)}")
            )

    def advanced(self, verdicts: dict[str, Counter[str]], seconds: float) -> None:
        if seconds < self._due:
            return
        tested = ", ".join(f"{counts.total():,} {name}" for name, counts in verdicts.items())
        line = Text(f"{timedelta(seconds=int(seconds))}  {tested}; {self._found[False]} new")
        if self._found[True]:
            line.append(f", {self._found[True]} known")
        if errors := sum(counts["error"] for counts in verdicts.values()):
            line.append(f"; {errors:,} errors", "bold red")
        if not self._is_live:
            self._due = seconds + min(LONGEST_PAUSE, max(FIRST_LINE_SECONDS, seconds / 2))
            self.note(line)
            return
        self._due = seconds + REFRESH_SECONDS
        total = sum(counts.total() for counts in verdicts.values())
        share = max(seconds / self._seconds if self._seconds else 0, total / self.cases if self.cases else 0)
        with contextlib.suppress(OSError):
            self._live.update(Group(line, ProgressBar(1, share, width=60)), refresh=True)
