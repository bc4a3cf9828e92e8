"""From the types and chunks that a user names to an answer for each, by the triage of a campaign."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from spvcheck import families
from spvcheck.errors import InputError
from spvcheck.families.files import reading, runline
from spvcheck.families.files.binary_reading import BinaryFile
from spvcheck.families.files.reading import Chunk
from spvcheck.ir.case import TypeCase
from spvcheck.ir.program import Operation
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Result, Skip, Verdict
from spvcheck.triage.attribution import NOT_REPEATED
from spvcheck.triage.finding import Finding, ranked
from spvcheck.userfiles import tensor_files
from spvcheck.userfiles.accounting import account
from spvcheck.userfiles.explaining import explain
from spvcheck.userfiles.faults import Fault, Request, examine
from spvcheck.userfiles.inspection import Examined, inspect, reading_faults
from spvcheck.userfiles.written_modules import uncompared

Input = TypeCase | Chunk | BinaryFile | InputError

_UNREAD = "nothing in it was compiled or run, as mlir-opt cannot read it"
_ONLY_ONCE = ", but that did not repeat when it was run again, so there is no finding"


@dataclass
class Checked:
    """For a type, a chunk or one of a chunk's units."""

    faults: list[Fault] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    shown_by: dict[str, Fault] = field(default_factory=dict)
    """By a finding's id: what went wrong with this very input."""
    result: Result | None = None
    """A type's, or a binary's."""
    units: list[tuple[Examined, "Checked"]] = field(default_factory=list)
    refusal: InputError | None = None
    is_concluded: bool = False
    """Whether its faults have been reduced and confirmed."""
    baseline: "Checked | None" = None
    """The baseline's answer for the same input."""

    @property
    def every_fault(self) -> list[Fault]:
        return [*(fault for _, unit in self.units for fault in unit.faults), *self.faults]

    @property
    def is_complete(self) -> bool:
        """Whether all its code was run or proved, with nothing left undecided. A declaration has none."""
        if self.result:
            is_whole = self.result.executed and not (self.skips or uncompared([self.result]))
            return "evidence" not in self.result.details or is_whole
        bodies = [(one, unit) for one, unit in self.units if one.unit and one.unit.op.blocks]
        gaps = (one.checked == "compiled" or one.uncompared or unit.skips for one, unit in bodies)
        return bool(self.units) and not any(gaps)

    @property
    def verdict(self) -> Verdict:
        failed = self.findings if self.is_concluded else self.every_fault
        return "fail" if failed else Result(tuple(self.skips)).verdict

    @property
    def reason(self) -> str | None:
        return next((one.reason for one in self.skips if one.verdict == self.verdict), None)


def check(inputs: Sequence[Input], request: Request, toolchain: Toolchain) -> list[Checked]:
    """The verdicts. `conclude` turns the faults into findings."""
    types = families.load("types")
    results = examine(types, (one for one in inputs if isinstance(one, TypeCase)), toolchain)
    chunks = _check_chunks([one for one in inputs if isinstance(one, Chunk)], request, toolchain)
    binaries = _check_binaries([one for one in inputs if isinstance(one, BinaryFile)], toolchain)
    answers = []
    for one in inputs:
        if isinstance(one, TypeCase):
            faults = [Fault(types, one, failure) for failure in results[one].failures]
            answers.append(Checked(faults, results[one].skips, result=results[one]))
        elif isinstance(one, BinaryFile):
            answers.append(binaries.pop(0))
        else:
            answers.append(chunks.pop(0) if isinstance(one, Chunk) else _refused(one))
    return answers


def _refused(error: InputError) -> Checked:
    return Checked(skips=[Skip("error", str(error))], refusal=error)


def _check_binaries(files: Sequence[BinaryFile], toolchain: Toolchain) -> list[Checked]:
    if not files:
        return []
    family = families.load("modules")
    results = examine(family, (one.case for one in files), toolchain)
    answers = []
    for case in (one.case for one in files):
        result = replace(results[case], details={"evidence": None, **results[case].details})
        answers.append(
            Checked([Fault(family, case, one) for one in result.failures], result.skips, result=result)
        )
    return answers


def _check_chunks(chunks: Sequence[Chunk], request: Request, toolchain: Toolchain) -> list[Checked]:
    if not chunks:
        if request.inputs or request.groups:
            raise InputError("--inputs and --groups need a file with a kernel or a function")
        return []
    subject = toolchain.mlir
    groups: dict[tuple[str, ...], list[Chunk]] = {}
    for chunk in chunks:
        groups.setdefault(runline.parser_flags(request.steps, chunk.run_lines), []).append(chunk)
    read: dict[Chunk, Operation | InputError] = {}
    for flags, group in groups.items():
        read |= zip(group, reading.parse_all(group, subject, flags), strict=True)
    modules = {chunk: one for chunk, one in read.items() if isinstance(one, Operation)}
    on_tensors = {
        chunk: _check_tensors(chunk, modules.pop(chunk), request, toolchain)
        for chunk in list(modules)
        if tensor_files.is_tensor_program(modules[chunk], toolchain)
    }
    plans = inspect(modules, request, toolchain) if modules else {}
    for chunk, (*members, _) in plans.items():
        for member in members:
            account(member, chunk, modules[chunk], request, toolchain)
            member.notes += tensor_files.hints(member, toolchain)
    answers = []
    for chunk in chunks:
        if isinstance(error := read[chunk], reading.ReadingCrashError):
            faults = reading_faults(chunk, runline.parser_flags(request.steps, chunk.run_lines), toolchain)
            skip = Skip("inconclusive", _UNREAD) if faults else Skip("error", f"{error}{_ONLY_ONCE}")
            answers.append(Checked(faults, [skip]))
        elif isinstance(error, InputError):
            expected = Checked(skips=[Skip("rejected", "mlir-opt refuses it, as it expects")])
            answers.append(expected if isinstance(error, reading.ExpectedError) else _refused(error))
        elif chunk in on_tensors:
            answers.append(on_tensors[chunk])
        else:
            *members, rest = plans[chunk]
            units = [(one, Checked(one.faults, list(one.skips))) for one in members]
            answers.append(
                Checked(
                    rest.faults, [*rest.skips, *(skip for one in members for skip in one.skips)], units=units
                )
            )
    return answers


def _check_tensors(chunk: Chunk, module: Operation, request: Request, toolchain: Toolchain) -> Checked:
    try:
        members = tensor_files.inspect(chunk, module, request, toolchain)
    except InputError as error:
        return _refused(error)
    for one in members:
        if op := one.run and one.run.stopped_at:
            one.not_run_at = {"op": op.name, "line": reading.line_of(op, module, chunk, toolchain.mlir, ())}
    units = [(one, Checked(one.faults, one.skips)) for one in members]
    return Checked(skips=[skip for one in members for skip in one.skips], units=units)


def conclude(
    answers: Sequence[Checked],
    toolchain: Toolchain,
    known: Sequence[Finding],
    seconds: float,
    progressed: Callable[[int, int, int], None],
) -> None:
    """Reduces the faults for up to `seconds`, and puts each down to a finding or to a skip."""
    faults = [fault for answer in answers for fault in answer.every_fault]
    outcomes, findings = explain(faults, toolchain, known, seconds=seconds, progressed=progressed)
    every = [*answers, *(unit for answer in answers for _, unit in answer.units)]
    for answer in every:
        for fault in answer.every_fault:
            once = Skip("inconclusive", fault.failure.message + _ONLY_ONCE)
            answer.skips[:0] = [once if one == NOT_REPEATED else one for one in outcomes[fault].skips]
            for finding in (findings[id] for id in outcomes[fault].finding_ids):
                answer.shown_by.setdefault(finding.id, fault)
    counts = Counter(id for answer in answers for id in answer.shown_by)
    by_id = {finding.id: finding for finding in findings.values()}
    for answer in every:
        answer.findings = ranked(replace(by_id[id], count=counts[id]) for id in answer.shown_by)
        answer.is_concluded = True
