"""`replay --update`: writing stored findings again, as this version would."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spvcheck import families
from spvcheck.campaign.editing import editing
from spvcheck.campaign.replaying import Replayed, overall, replay_examples, stored_case
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import BASELINE
from spvcheck.triage.attribution import CUT_SHORT, DRAFT, Triage
from spvcheck.triage.diagnosis import diagnosed
from spvcheck.triage.finding import Finding
from spvcheck.triage.joining import of_examples


def update(paths: Sequence[Path], toolchain: Toolchain) -> tuple[list[Finding], list[Replayed]]:
    """The findings as they are stored afterwards, and how each replayed. Each is written once it is done."""
    findings: list[Finding] = []
    answers: dict[str, Replayed] = {}
    with editing(paths) as folders:
        for folder in folders:
            stored = dict(folder.by_place)
            replayed = replay_examples(list(stored.values()), toolchain)
            for (place, finding), said in zip(stored.items(), replayed, strict=True):
                pairs = list(zip(finding.examples, said, strict=True))
                if any(_is_renewed(*pair, toolchain) for pair in pairs):
                    folder.replace(place, of_examples([_renewed(*pair, toolchain) for pair in pairs]))
                answers[finding.id] = overall(finding, said)
            renewed = [place for place, one in stored.items() if _is_renewed(one, answers[one.id], toolchain)]
            folder.join_causes(renewed)
            findings += folder.by_place.values()
    return findings, [answers[finding.id] for finding in findings]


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
    if new.kind == "crash" and not new.reproducer and new.release == example.release:
        new = replace(new, reproducer=example.reproducer)  # It may show only now and then.
    return replace(
        new.filed_as(example.id, example).with_releases_of(example),
        tools=new.tools | {name: said for name, said in example.tools.items() if name.startswith(BASELINE)},
        count=example.count,
        known=example.known,
        first_seen=example.first_seen,
    )
