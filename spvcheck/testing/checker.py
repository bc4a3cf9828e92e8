"""Judging cases from Python, by the same triage as a campaign."""

import fcntl
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from hypothesis import currently_in_test_context, event

from spvcheck import families
from spvcheck.campaign.folder import FINDINGS, SUMMARY, read_known, write_finding
from spvcheck.campaign.preflight import working
from spvcheck.campaign.replaying import replay
from spvcheck.compilers.releases import NEWEST
from spvcheck.errors import InputError, ToolError
from spvcheck.ir.case import TypeCase
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.spirv_module import BinaryCase, DialectTypeCase, ModuleCase, NearMiss, SpacesCase
from spvcheck.oracles.completion import UNPARSED
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import Verdict
from spvcheck.render import finding_files
from spvcheck.triage.attribution import Outcome, Triage
from spvcheck.triage.finding import Finding, ranked, signatures_of
from spvcheck.triage.joining import find_cause

Case = TypeCase | KernelCase | ModuleCase | DialectTypeCase | SpacesCase | NearMiss | BinaryCase
Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Answer:
    """What the oracles said of one case."""

    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    reason: str | None = None
    """Why the verdict is neither `pass` nor `fail`."""
    subject_type: str | None = None
    """For a type: what the subject made of it, as MLIR 22 prints that. None if it refused."""
    reference_type: str | None = None
    divergence: str | None = None
    """Why the two differ without a finding."""


class FindingError(AssertionError):
    """Faults that are not known. The message has the title and the reproducer of each."""

    def __init__(self, findings: Sequence[Finding], folder: Path | None = None) -> None:
        super().__init__(findings, folder)
        self.findings = tuple(findings)
        self._folder = folder

    def __str__(self) -> str:
        return "\n".join(map(self._describe, self.findings))

    def _describe(self, finding: Finding) -> str:
        written = f"Written to {self._folder / finding.id}\n" if self._folder else ""
        return f"{finding.kind}: {finding.title}\n\n{finding_files(finding)['repro.mlir']}{written}"


class Checker:
    """A subject, its tools, and the findings that are known. The arguments are the commands' options.

    Tools are found, or installed, once. Close it, or use it in a `with`, to end their processes.
    """

    def __init__(
        self,
        *,
        subject: str = "mlir",
        mlir: int | None = None,
        mlir_opt: Folder | None = None,
        mlir_translate: Folder | None = None,
        iree: Folder | None = None,
        device: str | None = None,
        known: Folder | Iterable[Folder] = (),
        out: Folder | None = None,
    ) -> None:
        if (mlir is not None) + (mlir_opt is not None) + (subject == "reference") > 1:
            raise InputError("choose one of a release, an mlir-opt and the reference subject")
        folders = [Path(known)] if isinstance(known, str | os.PathLike) else [Path(one) for one in known]
        self._known = {one.id: replace(one, known=True) for one in read_known(folders)}
        self._out = None if out is None else _findings_folder(Path(out), folders)
        opt, translate, build = (
            None if one is None else os.fspath(one) for one in (mlir_opt, mlir_translate, iree)
        )
        self.toolchain = Toolchain(
            make_setup(subject, mlir, opt, device, iree=build, need_device=False, mlir_translate=translate)
        )
        self._working: set[str] = set()
        self.require_working("types")
        self._triages: dict[str, Triage[Any]] = {}
        self._replayed: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.toolchain.close()

    def check(self, case: Case) -> Answer:
        """Ask every oracle. Raises FindingError for a new fault, and ToolError if it could not be judged."""
        __tracebackhide__ = True
        return self.check_all([case])[0]

    def check_all(self, cases: Iterable[Case]) -> list[Answer]:
        """`check` for a batch, which shares each start of the tools."""
        __tracebackhide__ = True
        answers = self.judge(cases)
        if currently_in_test_context():
            for verdict in {answer.verdict for answer in answers}:
                event(f"spvcheck: {verdict}")
        if new := {one.id: one for answer in answers for one in answer.findings if not one.known}:
            self._keep(new.values())
            raise FindingError(ranked(new.values()), self._out)
        if errors := [answer.reason for answer in answers if answer.verdict == "error"]:
            raise ToolError(f"{len(errors)} of {len(answers)} cases could not be judged: {errors[0]}")
        return answers

    def judge(self, cases: Iterable[Case]) -> list[Answer]:
        """An answer for each case, in order, whatever the verdicts."""
        listed = list(cases)
        by_family: dict[str, list[Case]] = {}
        for case in listed:
            by_family.setdefault(_family_of(case), []).append(case)
        answers: dict[Case, Answer] = {}
        for name, group in by_family.items():
            distinct = list(dict.fromkeys(group))
            answers.update(zip(distinct, self._judge(name, distinct), strict=True))
        return [answers[case] for case in listed]

    def is_known(self, finding: Finding) -> bool:
        return find_cause(finding, self._known) is not None

    def require_working(self, family: str) -> None:
        """Raises ToolError if the subject cannot lower a trivial case of the family."""
        if family not in self._working:
            working(self.toolchain.setup, [family])
            self._working.add(family)

    def _judge(self, name: str, cases: list[Case]) -> list[Answer]:
        family = families.load(name)
        if not family.supports(self.toolchain.release):
            return [Answer("inconclusive", reason=f"{name} cannot be tested on this subject")] * len(cases)
        self.require_working(name)
        if name not in self._triages:
            signatures = [one for one in signatures_of(self._known.values()) if one.family == name]
            self._triages[name] = Triage(family, self.toolchain, signatures)
        triage = self._triages[name]
        outcomes = triage.judge(cases)
        if self._forget_fixed({id for outcome in outcomes for id in self._findings(outcome, triage)}):
            self._triages.clear()
            return self._judge(name, cases)
        return [self._answer(outcome, triage) for outcome in outcomes]

    def _findings(self, outcome: Outcome[Any], triage: Triage[Any]) -> dict[str, Finding]:
        """By id. A known finding stands for the one that triage made of the same cause."""
        made = (self._known.get(id) or triage.findings[id] for id in outcome.finding_ids)
        return {one.id: one for one in (find_cause(one, self._known) or one for one in made)}

    def _forget_fixed(self, met: set[str]) -> bool:
        """A known finding that no longer replays excuses no failure. Returns whether there was one."""
        unsure = [self._known[id] for id in sorted(met - self._replayed) if id in self._known]
        self._replayed |= met
        fixed = [answer.id for answer in replay(unsure, self.toolchain) if answer.reproduces is False]
        for id in fixed:
            del self._known[id]
        return bool(fixed)

    def _answer(self, outcome: Outcome[Any], triage: Triage[Any]) -> Answer:
        verdict, result, release = outcome.verdict, outcome.result, self.toolchain.release
        reason = next((skip.reason for skip in outcome.skips if skip.verdict == verdict), None)
        if verdict == "error" and UNPARSED in (reason or "") and release and release.major < NEWEST.major:
            # Strategies know no release, and may draw what an older one has no syntax for.
            verdict = "inconclusive"
        return Answer(
            verdict,
            tuple(ranked(self._findings(outcome, triage).values())),
            reason,
            result.details.get("subject_type"),
            result.details.get("reference_type"),
            result.divergence,
        )

    def _keep(self, findings: Iterable[Finding]) -> None:
        """Other processes may be writing the same findings, so they take turns."""
        if self._out is None:
            return
        descriptor = os.open(self._out, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            for finding in findings:
                write_finding(self._out / finding.id, finding)
        finally:
            os.close(descriptor)


def _family_of(case: object) -> str:
    if not isinstance(case, Case):
        raise InputError(
            f"not a case: {type(case).__name__}. Give TypeCase(type, target), a kernel or a module case."
        )
    return "types" if isinstance(case, TypeCase) else "kernels" if isinstance(case, KernelCase) else "modules"


def _findings_folder(out: Path, known: Sequence[Path]) -> Path:
    folder = out.absolute() / FINDINGS
    if (out / SUMMARY).exists():
        raise InputError(f"{out} is a campaign's folder. Write the findings of tests elsewhere.")
    if any(one.resolve() in (out.resolve(), folder.resolve()) for one in known):
        raise InputError(f"{out} holds known findings, so new ones written there would excuse themselves")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}") from error
    return folder
