"""index.html: one page that needs no network and runs no script."""

from collections.abc import Iterable, Iterator
from importlib.resources import files

from spvcheck.ir.case import Json
from spvcheck.render import charts, commands, facts, picture
from spvcheck.render.markup import counted, duration, html, shortened
from spvcheck.triage.finding import Finding

_MAIN_AXES = ("op", "type", "storage class")
_FILES = ("report.md", "repro.mlir", "repro.sh", "finding.json")

_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>spvcheck: {title}</title>
<style>
{style}</style>
</head>
<body>
<header>
<p class="brand">spvcheck</p>
<h1>{title}</h1>
<p>{effort}</p>
<nav>{links}</nav>
</header>
<main>
{notes}{sections}
</main>
</body>
</html>
"""


def render(summary: Json, findings: list[Finding]) -> str:
    sections = [
        (title.partition(" (")[0].lower().replace(" ", "-"), title, body)
        for title, body in _sections(summary, findings)
    ]
    return _PAGE.format(
        title=html(facts.headline(summary, findings)),
        style=(files(__package__) / "page.css").read_text(),
        effort=html(facts.effort(summary)),
        links="".join(f'<a href="#{anchor}">{title}</a>' for anchor, title, _ in sections),
        notes="".join(f'<p class="note">{html(note)}</p>\n' for note in summary["notes"]),
        sections="\n".join(
            f'<section id="{anchor}"><h2>{title}</h2>\n{body}\n</section>' for anchor, title, body in sections
        ),
    )


def _sections(summary: Json, findings: list[Finding]) -> Iterator[tuple[str, str]]:
    for title, known in (("New", False), ("Still there", True)):
        if group := [finding for finding in findings if finding.known == known]:
            yield f"{title} ({len(group)})", "\n".join(map(_finding, group))
    for title, key in (("Fixed", "fixed"), ("Not replayed", "untried")):
        if summary[key]:
            yield f"{title} ({len(summary[key])})", "\n".join(map(_mention, summary[key]))
    if findings:
        yield "Findings over time", charts.timeline(findings, summary["seconds"])
    reasons = {f"Why {verdict}": counts for verdict, counts in summary["reasons"].items()}
    reasons["Differences from the reference that are no fault"] = summary["divergences"]
    folded = (
        f"<details><summary>{html(title)}</summary>{charts.bars(counts)}</details>"
        for title, counts in reasons.items()
        if counts
    )
    yield "Verdicts", charts.verdict_shares(summary) + "".join(folded)
    if summary["coverage"]:
        columns = "".join(
            f"<div><h3>By {html(axis)} ({len(counts)})</h3>{charts.bars(counts)}</div>"
            for axis, counts in sorted(
                summary["coverage"].items(), key=lambda item: item[0] not in _MAIN_AXES
            )
        )
        yield "Coverage", f'<p class="meta">Cases that contain each.</p><div class="columns">{columns}</div>'
    yield "Tools", _terms(facts.tools(summary["tools"]))


def _finding(finding: Finding) -> str:
    failure, id, title = finding.failure, html(finding.id), shortened(finding.title)
    links = " ".join(f'<a href="findings/{id}/{name}">{name}</a>' for name in _FILES)
    message = "" if failure.message in title else f"<p>{html(failure.message)}</p>"
    figure = ""
    if drawn := picture.read(finding):
        figure = (
            f"<figure>{picture.as_svg(drawn)}<figcaption>{html(picture.caption(drawn))}</figcaption></figure>"
        )
    terms = [
        ("Input", finding.recipe.source),
        ("Command", "\n".join(commands.lines(commands.pipeline(finding), "repro.mlir"))),
        ("Expected", failure.expected),
        ("Actual", failure.actual),
        *facts.evidence(finding),
        ("Affected", ", ".join(finding.affected)),
        ("Not affected", ", ".join(finding.clean)),
    ]
    return (
        f'<article id="{id}" class="{"known" if finding.known else "new"}">'
        f"<h3>{_kind(finding.kind)} {html(title)}</h3>{message}{figure}"
        f'<p class="meta">{id} \u00b7 {html(finding.family)} \u00b7 {counted(finding.count, "case")}, '
        f"the first after {duration(finding.first_seen)} \u00b7 {links}</p>"
        f"<details><summary>Input and evidence</summary>{_terms(terms)}</details></article>"
    )


def _mention(finding: Json) -> str:
    return (
        f'<article class="past"><h3>{_kind(finding["kind"])} {html(shortened(finding["title"]))}</h3>'
        f'<p class="meta">{html(finding["id"])}</p></article>'
    )


def _kind(kind: str) -> str:
    return f'<span class="kind {html(kind)}">{html(kind)}</span>'


def _terms(terms: Iterable[tuple[str, str]]) -> str:
    rows = (f"<dt>{html(term)}</dt><dd><pre>{html(said.rstrip())}</pre></dd>" for term, said in terms if said)
    return f"<dl>{''.join(rows)}</dl>"
