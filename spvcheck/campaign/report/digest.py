"""summary.md: a campaign in a few lines, for the page of a CI job."""

from collections.abc import Iterator

from spvcheck.campaign.finding import Finding
from spvcheck.campaign.report import facts, text
from spvcheck.ir.case import Json

MOST_ROWS = 200
"""GitHub drops a job summary of more than 1 MiB."""


def render(summary: Json, findings: list[Finding]) -> str:
    return "\n\n".join(_blocks(summary, findings)) + "\n"


def _blocks(summary: Json, findings: list[Finding]) -> Iterator[str]:
    yield f"# spvcheck: {text.prose(facts.headline(summary, findings))}"
    yield text.prose(facts.effort(summary))
    yield from (f"> **Note:** {text.prose(note)}" for note in summary["notes"])
    groups = {
        "New": [finding.brief() for finding in findings if not finding.known],
        "Still there": [finding.brief() for finding in findings if finding.known],
        "Fixed": summary["fixed"],
        "Could not be replayed": summary["untried"],
    }
    for heading, group in groups.items():
        if group:
            yield f"## {heading} ({len(group)})"
            yield text.table(["Kind", "Finding", "Cases", "Id"], map(_row, group[:MOST_ROWS]))
        if len(group) > MOST_ROWS:
            yield f"index.html has {len(group) - MOST_ROWS} more."
    yield "## Verdicts"
    rows = [
        [text.prose(name), *(f"{family['verdicts'][verdict]:,}" for verdict in summary["verdicts"])]
        for name, family in summary["families"].items()
    ]
    yield text.table(["Family", *summary["verdicts"]], rows)
    yield "; ".join(f"{name}: {text.prose(said)}" for name, said in facts.tools(summary["tools"]))


def _row(finding: Json) -> list[str]:
    count = f"{finding['count']:,}" if "count" in finding else ""
    return [
        text.prose(finding["kind"]),
        text.prose(text.shortened(finding["title"])),
        count,
        text.code(finding["id"]),
    ]
