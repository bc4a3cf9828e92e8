"""From the types and chunks that a user names to an answer for each, by the triage of a campaign."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from spvcheck import families
from spvcheck.errors import InputError
from spvcheck.families.files import reading, runline
from spvcheck.families.files.reading import Chunk
from spvcheck.ir.case import TypeCase
from spvcheck.ir.program import Operation
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Result, Skip, Verdict
from spvcheck.triage.finding import Finding, ranked
from spvcheck.userfiles.explaining import explain
from spvcheck.userfiles.faults import Fault, Request, examine
from spvcheck.userfiles.inspection import Examined, inspect

Input = TypeCase | Chunk | InputError


@dataclass
class Checked:
    """For a type, a chunk or one of a chunk's units."""

    faults: list[Fault] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    messages: dict[str, str] = field(default_factory=dict)
    """By a finding's id: what went wrong with this very input."""
    result: Result | None = None
    """A type's."""
    units: list[tuple[Examined, "Checked"]] = field(default_factory=list)
    refusal: InputError | None = None

    @property
    def verdict(self) -> Verdict:
        return "fail" if self.findings else Result(tuple(self.skips)).verdict

    @property
    def reason(self) -> str | None:
        return next((one.reason for one in self.skips if one.verdict == self.verdict), None)


def check(
    inputs: Sequence[Input], request: Request, toolchain: Toolchain, known: Sequence[Finding]
) -> list[Checked]:
    types = families.load("types")
    results = examine(types, (one for one in inputs if isinstance(one, TypeCase)), toolchain)
    chunks = _check_chunks([one for one in inputs if isinstance(one, Chunk)], request, toolchain)
    answers = []
    for one in inputs:
        if isinstance(one, TypeCase):
            faults = [Fault(types, one, failure) for failure in results[one].failures]
            answers.append(Checked(faults, results[one].skips, result=results[one]))
        else:
            answers.append(chunks.pop(0) if isinstance(one, Chunk) else _refused(one))
    _conclude(answers, toolchain, known)
    return answers


def _refused(error: InputError) -> Checked:
    return Checked(skips=[Skip("error", str(error))], refusal=error)


def _check_chunks(chunks: Sequence[Chunk], request: Request, toolchain: Toolchain) -> list[Checked]:
    if not chunks:
        return []
    subject = toolchain.mlir
    groups: dict[tuple[str, ...], list[Chunk]] = {}
    for chunk in chunks:
        groups.setdefault(runline.parser_flags(request.steps, chunk.run_lines), []).append(chunk)
    read: dict[Chunk, Operation | InputError] = {}
    for flags, group in groups.items():
        read |= zip(group, reading.parse_all(group, subject, flags), strict=True)
    plans = inspect(
        {chunk: one for chunk, one in read.items() if isinstance(one, Operation)}, request, toolchain
    )
    answers = []
    for chunk in chunks:
        if isinstance(error := read[chunk], InputError):
            expected = Checked(skips=[Skip("rejected", "mlir-opt refuses it, as it expects")])
            answers.append(expected if isinstance(error, reading.ExpectedError) else _refused(error))
        else:
            *members, rest = plans[chunk]
            units = [(one, Checked(one.faults, list(one.skips))) for one in members]
            answers.append(Checked(rest.faults, list(rest.skips), units=units))
    return answers


def _conclude(answers: Sequence[Checked], toolchain: Toolchain, known: Sequence[Finding]) -> None:
    every = [*answers, *(unit for answer in answers for _, unit in answer.units)]
    outcomes, findings = explain([fault for answer in every for fault in answer.faults], toolchain, known)
    for answer in every:
        for fault in answer.faults:
            answer.skips += outcomes[fault].skips
            for finding in (findings[id] for id in outcomes[fault].finding_ids):
                answer.messages.setdefault(finding.id, fault.source_message or fault.failure.message)
    for answer in answers:
        for _, unit in answer.units:
            answer.skips += unit.skips
            answer.messages = unit.messages | answer.messages
    counts = Counter(id for answer in answers for id in answer.messages)
    by_id = {finding.id: finding for finding in findings.values()}
    for answer in every:
        answer.findings = ranked(replace(by_id[id], count=counts[id]) for id in answer.messages)
