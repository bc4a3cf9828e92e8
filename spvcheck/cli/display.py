"""What commands print about findings and campaigns. Text from tools and files is never taken as markup."""

import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from spvcheck.campaign.folder import FINDINGS
from spvcheck.campaign.stats import VERDICTS
from spvcheck.campaign.summary import Summary
from spvcheck.cli import FOUND, NOTHING_NEW
from spvcheck.errors import ToolError
from spvcheck.ir.case import Json
from spvcheck.render.markup import counted
from spvcheck.triage.finding import Finding, gravity, newest_first, ranked

MOST_SHOWN = 4
"""Findings, and lines of the other lists. With more, a summary would not fit a screen of 24 lines."""


def console(*, stderr: bool = False) -> Console:
    """Wraps lines only on a terminal, so that logs can be searched."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return _Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=False,
        width=None if terminal else 10_000,
    )


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with 1, which here means a finding."""
        raise BrokenPipeError


def plain(text: str) -> str:
    """One line, without terminal control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def print_json(value: Json) -> None:
    print(json.dumps(value), flush=True)


def note(text: str) -> None:
    """The terminal wraps it, so that a command in it can be copied whole."""
    style = "bold red" if text.startswith("WARNING") else None
    console(stderr=True).print(plain(text), style=style, soft_wrap=True)


def kind_style(finding: Finding) -> str:
    return "dim" if finding.known else "yellow" if finding.kind == "portability" else "bold red"


def exit_status(findings: Sequence[Finding]) -> int:
    return NOTHING_NEW if all(finding.known for finding in findings) else FOUND


def describe_tools(tools: Json) -> str:
    subject = f"MLIR {tools['mlir']}" if "mlir" in tools else "the reference"
    subject = f"IREE {tools['iree']} ({subject})" if "iree" in tools else subject
    subject += f" against {tools['baseline']}" if "baseline" in tools else ""
    devices = " and ".join(tools[name] for name in ("device", "opencl_device") if name in tools)
    return f"{subject} on {devices}" if devices else subject


def show_campaign(folder: Path, summary: Summary, findings: Sequence[Finding], *, as_json: bool) -> None:
    stored = summary.to_json(findings)
    if as_json:
        for finding in ranked(findings):
            print_json({**finding.overview(), "folder": str(folder / FINDINGS / finding.id)})
        shown = {
            name: value for name, value in stored.items() if name not in ("sketches", "coverage", "changes")
        }
        print_json({**shown, "folder": str(folder)})
    else:
        _print_campaign(folder, stored, ranked(findings))
    for warning in summary.warnings():
        note(warning)


def campaign_status(summary: Summary, findings: Sequence[Finding]) -> int:
    if exit_status(findings) == FOUND:
        return FOUND
    if summary.unreduced:
        raise ToolError("some failures are not reduced yet and may be new: resume the campaign to find out")
    if why := summary.why_nothing_was_tested():
        raise ToolError(f"nothing was tested: {plain(why)}")
    if why := summary.why_a_family_was_not_tested():
        raise ToolError(f"too little was tested: {plain(why)}")
    return NOTHING_NEW


def _standing(finding: Finding) -> str:
    if not finding.baseline:
        return "new"
    return "in new input," if finding.baseline == "rejects" else "regression,"


def _gravest(new: Sequence[Finding]) -> list[Finding]:
    """Regressions first. Of one kind, those that the most cases hit."""
    return sorted(new, key=lambda one: (newest_first(one), gravity(one), -one.count))[:MOST_SHOWN]


def _other_lists(stored: Json) -> list[tuple[str, list[str]]]:
    """What a campaign tells besides its findings: a label, and a line for each entry."""
    lists = {
        name: [f"{one['title']} ({one['id']})" for one in stored[name]]
        for name in ("fixed", "now_rejected", "untried")
    } | {
        name: [f"{one['reason']} ({counted(one['count'], 'case')})" for one in stored.get(name, ())]
        for name in ("newly_rejected", "newly_accepted")
    }
    return [(name.replace("_", " "), lines) for name, lines in lists.items() if lines]


def _print_campaign(folder: Path, stored: Json, findings: Sequence[Finding]) -> None:
    out = console()
    compared = "baseline" in stored["tools"]
    new, lists = [one for one in findings if not one.known], _other_lists(stored)
    out.print()
    for finding in (shown := _gravest(new)[: max(2, MOST_SHOWN - len(lists))]):
        kind = Text(finding.kind, kind_style(finding))
        _print_line(out, Text.assemble(f"{_standing(finding)} ", kind, f": {plain(finding.title)}"))
        out.print(plain(f"  {folder / FINDINGS / finding.id}"), style="dim", soft_wrap=True)
    if len(new) > len(shown):
        out.print(f"and {len(new) - len(shown)} more, which the report lists")
    if new:
        kinds = Counter(one.kind for one in new)
        out.print(f"New by kind: {', '.join(f'{count} {kind}' for kind, count in kinds.items())}.")
    for label, lines in lists:
        most = max(1, MOST_SHOWN // len(lists))
        for line in lines if len(lines) <= most else lines[: most - 1]:
            _print_line(out, Text(plain(f"{label}: {line}")))
        if len(lines) > most:
            out.print(
                f"{label}: {len(lines) - most + 1}{' more' if most > 1 else ''}, which the report lists"
            )

    table = Table("Family", box=None, pad_edge=False, show_edge=False)
    for heading in ("distinct", *VERDICTS, "executed"):
        table.add_column(heading, justify="right")
    for name, counts in stored["families"].items():
        numbers = [stored["cases"][name], *counts["verdicts"].values(), counts["executed"]]
        table.add_row(plain(name), *(f"{number:,}" for number in numbers))
    if new or lists:
        out.print()
    _print_table(out, table)
    if proofs := stored.get("proofs"):
        out.print(plain(f"Prover: {', '.join(f'{count:,} {answer}' for answer, count in proofs.items())}."))
    standing = f"{len(stored['new'])} new{' so far' if stored['unreduced'] else ''}"
    if compared:
        total = counted(sum(stored["verdicts"].values()), "case")
        out.print(f"Both compilers gave the same for {stored['unchanged']:,} of {total}.")
        standing = (
            f"{counted(len(stored['regressions']), 'regression')}{' so far' if stored['unreduced'] else ''}, "
            f"{len(stored['in_newly_accepted'])} in newly accepted input, {len(stored['fixed'])} fixed, "
            f"{len(stored['still_there'])} known"
        )
    elif stored["still_there"] or stored["fixed"]:
        standing += f", {len(stored['still_there'])} still there, {len(stored['fixed'])} fixed"
    if stored["now_rejected"]:
        standing += f", {len(stored['now_rejected'])} now rejected"
    tested = f"{describe_tools(stored['tools'])}, seed {stored['seed']}, {stored['seconds']:.0f} s"
    out.print(plain(f"Findings: {standing}. Tested {tested}."), style="bold")
    out.print(plain(f"Report: {folder / 'index.html'}"), soft_wrap=True)


def _print_line(out: Console, line: Text) -> None:
    out.print(line, no_wrap=True, overflow="ellipsis")


def _print_table(out: Console, table: Table) -> None:
    for line in out.render_lines(table, pad=False):
        text = Text.assemble(*((part.text, part.style or "") for part in line))
        text.rstrip()
        out.print(text)
