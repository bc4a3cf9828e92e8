"""The charts of index.html, as plain HTML and SVG."""

from collections.abc import Mapping, Sequence

from spvcheck.ir.case import Json
from spvcheck.render import markup
from spvcheck.triage.finding import Finding

OPEN_ROWS = 12

_WIDTH, _HEIGHT = 900, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 870, 14, 190


def verdict_shares(summary: Json) -> str:
    names = list(summary["verdicts"])
    families = {name: family["verdicts"] for name, family in summary["families"].items()}
    head = "".join(f'<th class="n"><i class="key {markup.html(v)}"></i>{markup.html(v)}</th>' for v in names)
    rows = []
    for name, verdicts in [
        *families.items(),
        *([("all", summary["verdicts"])] if len(families) != 1 else []),
    ]:
        total = sum(verdicts.values())
        bar = "".join(
            f'<i class="{markup.html(v)}" style="flex:{verdicts[v]}" title="{markup.html(v)}"></i>'
            for v in names
            if verdicts[v]
        )
        cells = "".join(
            f'<td class="n">{verdicts[v]:,}<small>{_share(verdicts[v], total)}</small></td>' for v in names
        )
        rows.append(f'<tr><th>{markup.html(name)}</th><td><div class="stack">{bar}</div></td>{cells}</tr>')
    return f'<div class="scroll"><table><tr><th>Family</th><th></th>{head}</tr>{"".join(rows)}</table></div>'


def bars(counts: Mapping[str, int]) -> str:
    """The commonest first. The rest of a long list is folded away."""
    most = max(counts.values(), default=0) or 1
    rows = [
        f'<li style="--share:{100 * count / most:.1f}%"><span>{markup.html(name)}</span><b>{count:,}</b></li>'
        for name, count in counts.items()
    ]
    shown, rest = (f'<ul class="bars">{"".join(part)}</ul>' for part in (rows[:OPEN_ROWS], rows[OPEN_ROWS:]))
    more = len(rows) - OPEN_ROWS
    return shown + (f"<details><summary>{more} more</summary>{rest}</details>" if more > 0 else "")


def timeline(findings: Sequence[Finding], seconds: float) -> str:
    """How many causes had been met by each moment. A curve that still climbs calls for a longer run."""
    ordered = sorted(findings, key=lambda finding: finding.first_seen)
    span = max(seconds, ordered[-1].first_seen, 0.01)

    def x(moment: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * moment / span:.1f}"

    def y(count: int) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * count / len(ordered):.1f}"

    parts = []
    for count in sorted({0, len(ordered) // 2, len(ordered)}):
        parts.append(f'<line class="grid" x1="{_LEFT}" x2="{_RIGHT}" y1="{y(count)}" y2="{y(count)}"/>')
        parts.append(f'<text class="axis end" x="{_LEFT - 10}" y="{y(count)}" dy="4">{count}</text>')
    for moment in (span * quarter / 4 for quarter in range(5)):
        parts.append(
            f'<text class="axis" x="{x(moment)}" y="{_BOTTOM + 20}">{markup.duration(moment)}</text>'
        )
    steps = "".join(f"H{x(finding.first_seen)}V{y(n)}" for n, finding in enumerate(ordered, 1))
    parts.append(f'<path class="curve" d="M{_LEFT} {_BOTTOM}{steps}H{_RIGHT}"/>')
    for n, finding in enumerate(ordered, 1):
        parts.append(
            f'<a href="#{markup.html(finding.id)}"><circle class="{"known" if finding.known else "bad"}" '
            f'cx="{x(finding.first_seen)}" cy="{y(n)}" r="3.5"><title>{markup.html(finding.title)}</title>'
            "</circle></a>"
        )
    label = (
        f"{markup.counted(len(ordered), 'finding')}, the last after {markup.duration(ordered[-1].first_seen)}"
    )
    return (
        f'<figure><svg class="timeline" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}">'
        f"{''.join(parts)}</svg><figcaption>{label}. New ones are red.</figcaption></figure>"
    )


def _share(count: int, total: int) -> str:
    if not count:
        return "0%"
    return "&lt;0.1%" if count * 1000 < total else f"{count / total:.1%}"
