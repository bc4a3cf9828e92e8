"""What commands print about findings and campaigns. Text from tools and files is never taken as markup."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from rich import box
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
from spvcheck.triage.finding import Finding, ranked

MOST_UNTRIED = 5
"""A run of one family leaves all the others' known findings untried."""
MOST_KNOWN = 10
"""More would push the new findings off the screen."""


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
    if finding.known or not finding.baseline:
        return "known" if finding.known else "new"
    return "in new input" if finding.baseline == "rejects" else "regression"


def _print_campaign(folder: Path, stored: Json, findings: Sequence[Finding]) -> None:
    out = console()
    compared = "baseline" in stored["tools"]
    if compared or len(stored["still_there"]) > MOST_KNOWN:
        findings = [finding for finding in findings if not finding.known]
    if findings:
        table = Table("", "Kind", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        table.add_column("Cases", justify="right")
        table.add_column("Finding, and its folder", overflow="fold")
        for finding in findings:
            place = Text(plain(str(folder / FINDINGS / finding.id)), "dim")
            table.add_row(
                _standing(finding),
                Text(finding.kind, kind_style(finding)),
                f"{finding.count:,}",
                Text.assemble(plain(finding.title), "\n", place),
            )
        out.print()
        _print_table(out, table)
    for one in stored["fixed"]:
        out.print(plain(f"fixed: {one['title']} ({one['id']})"), style="green")
    for one in stored["now_rejected"]:
        out.print(plain(f"now rejected: {one['title']} ({one['id']})"), style="yellow")
    for name in ("newly_rejected", "newly_accepted") if compared else ():
        label = name.replace("_", " ")
        for one in stored[name][:MOST_KNOWN]:
            out.print(plain(f"{label}: {one['reason']} ({counted(one['count'], 'case')})"))
        if (more := len(stored[name]) - MOST_KNOWN) > 0:
            out.print(f"{label}: {more} more, which the report lists")
    for one in stored["untried"][:MOST_UNTRIED]:
        out.print(plain(f"untried: {one['title']} ({one['id']})"))
    if (more := len(stored["untried"]) - MOST_UNTRIED) > 0:
        out.print(f"untried: {more} more, which the report lists")

    table = Table("Family", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in ("distinct", *VERDICTS, "executed"):
        table.add_column(heading, justify="right")
    for name, counts in stored["families"].items():
        numbers = [stored["cases"][name], *counts["verdicts"].values(), counts["executed"]]
        table.add_row(plain(name), *(f"{number:,}" for number in numbers))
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


def _print_table(out: Console, table: Table) -> None:
    for line in out.render_lines(table, pad=False):
        text = Text.assemble(*((part.text, part.style or "") for part in line))
        text.rstrip()
        out.print(text)
    out.print()
