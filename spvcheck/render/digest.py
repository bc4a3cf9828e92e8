"""summary.md: a campaign in a few lines, for the page of a CI job."""

from collections.abc import Iterator

from spvcheck.ir.case import Json
from spvcheck.render import facts, markup
from spvcheck.triage.finding import Finding

MOST_ROWS = 200
"""GitHub drops a job summary of more than 1 MiB."""


def render(summary: Json, findings: list[Finding]) -> str:
    return "\n\n".join(_blocks(summary, findings)) + "\n"


def _blocks(summary: Json, findings: list[Finding]) -> Iterator[str]:
    yield f"# spvcheck: {markup.prose(facts.headline(summary, findings))}"
    yield markup.prose(facts.effort(summary))
    yield from (f"> **Note:** {markup.prose(note)}" for note in summary["notes"])
    groups = {
        "New": [finding.brief() for finding in findings if not finding.known],
        "Still there": [finding.brief() for finding in findings if finding.known],
        "Fixed": summary["fixed"],
        "Could not be replayed": summary["untried"],
    }
    for heading, group in groups.items():
        if group:
            yield f"## {heading} ({len(group)})"
            yield markup.table(["Kind", "Finding", "Cases", "Id"], map(_row, group[:MOST_ROWS]))
        if len(group) > MOST_ROWS:
            yield f"index.html has {len(group) - MOST_ROWS} more."
    yield "## Verdicts"
    rows = [
        [markup.prose(name), *(f"{family['verdicts'][verdict]:,}" for verdict in summary["verdicts"])]
        for name, family in summary["families"].items()
    ]
    yield markup.table(["Family", *summary["verdicts"]], rows)
    yield "; ".join(f"{name}: {markup.prose(said)}" for name, said in facts.tools(summary["tools"]))


def _row(finding: Json) -> list[str]:
    count = f"{finding['count']:,}" if "count" in finding else ""
    return [
        markup.prose(finding["kind"]),
        markup.prose(markup.shortened(finding["title"])),
        count,
        markup.code(finding["id"]),
    ]
