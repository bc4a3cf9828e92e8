"""`replay --update`: writing stored findings again, as this version would."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spvcheck import families
from spvcheck.campaign.editing import editing
from spvcheck.campaign.replaying import Replayed, overall, replay_leading, stored_case
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import BASELINE
from spvcheck.triage.attribution import CUT_SHORT, DRAFT, Triage
from spvcheck.triage.diagnosis import diagnosed
from spvcheck.triage.finding import Finding


def update(paths: Sequence[Path], toolchain: Toolchain) -> tuple[list[Finding], list[Replayed]]:
    """The findings as they are stored afterwards, and how each replayed. Each is written once it is done."""
    findings, answers = [], []
    with editing(paths) as folders:
        for folder in folders:
            stored = dict(folder.by_place)
            replayed = iter(
                replay_leading([one for each in stored.values() for one in each.examples], toolchain)
            )
            for place, finding in stored.items():
                said = [(example, next(replayed)) for example in finding.examples]
                if any(_is_renewed(*pair, toolchain) for pair in said):
                    first, *others = (_renewed(*pair, toolchain) for pair in said)
                    together = replace(first.filed_as(finding.id, *others), other_examples=tuple(others))
                    folder.replace(place, together)
                findings.append(folder.by_place[place])
                answers.append(overall(finding, [answer for _, answer in said]))
    return findings, answers


def _is_renewed(example: Finding, answer: Replayed, toolchain: Toolchain) -> bool:
    return bool(answer.reproduces) and example.tools.get("subject", "mlir") == toolchain.setup.subject


def _renewed(example: Finding, answer: Replayed, toolchain: Toolchain) -> Finding:
    """What a campaign alone can know is kept: the count, the baseline's answer, an unfinished reduction."""
    if not _is_renewed(example, answer, toolchain):
        return example
    family, case = families.load(example.family), stored_case(example)
    failure = answer.failure or example.failure
    if example.baseline:
        failure = failure.with_evidence({BASELINE: example.baseline})
    new = Triage(family, toolchain).describe(case, failure)
    if unfinished := next(filter(example.title.endswith, (CUT_SHORT, DRAFT)), None):
        new = replace(new, title=new.title + unfinished)
    else:
        new = diagnosed(new, family, case, toolchain)
    return replace(
        new.filed_as(example.id, example).with_releases_of(example),
        tools=new.tools | {name: said for name, said in example.tools.items() if name.startswith(BASELINE)},
        count=example.count,
        known=example.known,
        first_seen=example.first_seen,
    )
