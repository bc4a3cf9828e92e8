"""Finding the fault that a user's file shows, and reducing the file to a text that still shows it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from spvcheck import families
from spvcheck.campaign.finding import KINDS, Finding
from spvcheck.campaign.reduction import Reduction, advance, same_fault
from spvcheck.campaign.replay import stored_case
from spvcheck.errors import InputError, ToolError
from spvcheck.families.family import Family
from spvcheck.families.files import FAMILY, judging, pipelines, reading, runline
from spvcheck.families.files.case import FileCase, target_text
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.generic import Operation, walk
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.target import DEFAULT_TARGET, Target
from spvcheck.oracles.bench import Bench
from spvcheck.oracles.verdict import Doubt, Failure, Result
from spvcheck.subjects.batch import USAGE_ERROR
from spvcheck.subjects.recipe import Optimize, Recipe, Step

# A batch holds about this many ops, so that a large file does not wait for candidates that are never used.
OPS_PER_BATCH = 6000
WIDEST = 64

_TYPE_KINDS = ("layout", "wrong-type", "requirements", "portability")
_ANY_WRONG_RESULT = Failure("wrong-result", "same-result", "", "")


@dataclass(frozen=True)
class Request:
    steps: tuple[Step, ...] = ()
    """From `--passes` or a RUN line. With none, they are chosen from the contents."""
    target: Target | None = None
    emulate: bool = True
    kind: str | None = None
    """The only kind of fault that is wanted."""


@dataclass(frozen=True)
class Fault:
    family: Family[Any]
    case: Any
    failure: Failure


@dataclass
class Survey:
    faults: list[Fault] = field(default_factory=list)
    """Those of the wanted kind, the gravest first."""
    notes: list[str] = field(default_factory=list)
    """What could not be judged, and why."""
    ops: int = 0


def survey_finding(finding: Finding, bench: Bench) -> Survey:
    family, case = families.load(finding.family), stored_case(finding)
    if not family.supports(bench.release):
        raise ToolError(f"{finding.family} cannot be tested on this release")
    (result,) = family.examine([case], bench)
    faults = [Fault(family, case, failure) for failure in same_fault(finding.failure, result)]
    return Survey(faults[:1], _reasons(result), count_ops(family.recipe(case, bench.release), bench))


def survey(chunk: reading.Chunk, request: Request, bench: Bench) -> Survey:
    subject = judging.subject_of(bench)
    module = reading.normalise(chunk, subject, _parser_flags(request.steps))
    if request.target:
        module = reading.with_target(module, request.target, subject.release)
    found = Survey(ops=_count(module))
    cases = [FileCase(module, steps) for steps in _choices(module, request, bench)]
    for case in cases:
        (result,) = judging.examine([case], bench)
        for reason in _reasons(result):
            if USAGE_ERROR.search(reason):
                raise InputError(f"mlir-opt does not take these passes: {reason.partition('input: ')[2]}")
        found.faults += [Fault(FAMILY, _up_to(case, one), one) for one in result.failures]
        found.notes += _reasons(result)
        if any(request.kind in (None, one.kind) for one in result.failures):
            break
    halted = any(fault.failure.kind in ("crash", "hang") for fault in found.faults)
    if request.kind == "wrong-result" or (request.kind is None and not halted):
        _run_as_kernel(cases[0], found, bench)
    if request.kind not in ("crash", "hang", "wrong-result") and not halted:
        found.faults += _type_faults(module, request, bench)
    # The file's own faults come before its types', which its passes may never convert.
    found.faults.sort(key=lambda fault: (isinstance(fault.case, TypeCase), KINDS.index(fault.failure.kind)))
    unwanted = [fault for fault in found.faults if request.kind not in (None, fault.failure.kind)]
    found.notes += [f"it shows a fault of kind {one.failure.kind}: {one.failure.message}" for one in unwanted]
    found.faults = [fault for fault in found.faults if fault not in unwanted]
    return found


def _choices(module: Operation, request: Request, bench: Bench) -> list[tuple[Step, ...]]:
    subject = judging.subject_of(bench)
    if not request.steps:
        return pipelines.choices(module, subject.release, emulate=request.emulate)
    lone = len(request.steps) == 1 and isinstance(request.steps[0], Optimize) and subject.tools.translate
    return [(*request.steps, *pipelines.TO_BINARY) if lone else request.steps]


def _up_to(case: FileCase, failure: Failure) -> FileCase:
    """Without the steps after the one that fails."""
    return replace(case, steps=case.steps[: failure.evidence.get("step", len(case.steps)) + 1])


def _reasons(result: Result) -> list[str]:
    return [f"{one.verdict}: {one.reason}" for one in result.judgements if isinstance(one, Doubt)]


def _type_faults(module: Operation, request: Request, bench: Bench) -> Iterator[Fault]:
    """Of the types in its functions' signatures, each lowered alone under the file's target."""
    family, functions = families.load("types"), [op for op in walk(module) if op.is_function]
    cases = []
    for text in dict.fromkeys(value.type for op in functions for value in op.blocks[0].arguments):
        # A type or a target that only the subject can read is left to the other oracles.
        with suppress(InputError):
            target = parse_target(target_text(module) or DEFAULT_TARGET.vce)
            cases.append(TypeCase(parse_type(text), target, Options(request.emulate)))
    for case, result in zip(cases, family.examine(cases, bench), strict=True):
        yield from (Fault(family, case, one) for one in result.failures if one.kind in _TYPE_KINDS)


def _run_as_kernel(case: FileCase, found: Survey, bench: Bench) -> None:
    # NumPy and Vulkan are slow to load, and a crash needs neither.
    from spvcheck.families.files import lifting

    subject, family = judging.subject_of(bench), families.load("kernels")
    if not family.supports(subject.release):
        found.notes.append("results were not checked: kernels do not run on this release")
        return
    try:
        custom = reading.tidy(case.recipe.source, subject, _parser_flags(case.steps))
        wholes = lifting.lift(case, custom or "", subject.release)
        results: list[Result] = []
        # Small kernels reach a device sooner than whole ones, and leave less to reduce.
        for whole in wholes:
            kernels = [*sorted(dict.fromkeys(lifting.parts(whole)), key=lambda one: len(one.ops)), whole]
            judge = family.attempt(list(dict.fromkeys(kernels)), bench)
            for kernel in kernels:
                results.append(judge(kernel, _ANY_WRONG_RESULT))
                if wrong := [one for one in results[-1].failures if one.kind == "wrong-result"]:
                    found.faults.append(Fault(family, kernel, wrong[0]))
                    return
        if not any(result.executed for result in results):
            reasons = _reasons(results[-1]) or ["it does not run"]
            found.notes.append(f"results were not checked: {reasons[0]}")
    except (lifting.UnliftableError, ToolError) as error:
        found.notes.append(f"results were not checked: {error}")


class _FileReduction(Reduction[FileCase]):
    """Candidates are small, and a batch ends at its first crash, so batches are wide from the start."""

    _size = 0

    def _usual_width(self) -> int:
        return max(4, min(WIDEST, OPS_PER_BATCH // self._size))

    def _start(self, place: int) -> None:
        before, self._size = self._size, _count(self.case.module)
        # After a bold step the list of candidates is another one, and the old place in it means nothing.
        super()._start(0 if self._size < before else place)
        if len(self.case.steps) == 1 or self.failure.kind not in ("crash", "hang"):
            self._width = self._usual_width()


class Shrinking:
    """A reduction that can be stopped at any moment, and still gives its best."""

    def __init__(self, fault: Fault, bench: Bench) -> None:
        self._bench = bench
        self._history = [fault]

    def run(self) -> None:
        first = self._history[0]
        reduction: Reduction[Any] = Reduction(first.family, first.case, first.failure)
        if isinstance(first.case, FileCase):
            reduction = _FileReduction(first.family, first.case, first.failure, self._allowed)
        while not reduction.finished:
            advance(first.family, [reduction], self._bench)
            if reduction.case is not self._history[-1].case:
                self._history.append(Fault(first.family, reduction.case, reduction.failure))

    def _allowed(self, case: FileCase, failure: Failure) -> bool:
        """An ill-formed candidate that crashes the parser or the verifier shows another fault."""
        if not judging.same_place(self._history[0].failure, failure):
            return False
        return failure.kind not in ("crash", "hang") or self._tidy(case) is not None

    def _tidy(self, case: FileCase) -> str | None:
        return reading.tidy(case.recipe.source, judging.subject_of(self._bench), _parser_flags(case.steps))

    def best(self) -> tuple[Fault, Recipe]:
        """The smallest case whose very text shows the fault once more, alone."""
        for fault in reversed(self._history):
            for failure, recipe in self._verified(fault):
                return replace(fault, failure=failure), recipe
        raise ToolError(f"the fault does not repeat: {self._history[0].failure.message}")

    def _verified(self, fault: Fault) -> Iterator[tuple[Failure, Recipe]]:
        family, case, bench = fault.family, fault.case, self._bench
        recipe = family.recipe(case, bench.release)
        if isinstance(case, FileCase):
            # Custom form does not always read back.
            for text in (replace(recipe, source=self._tidy(case) or recipe.source), recipe):
                if failure := judging.shows(text, case, fault.failure, bench):
                    yield failure, text
            return
        for failure in same_fault(fault.failure, family.examine([case], bench)[0]):
            judgement = family.confirm(case, failure, bench)
            if isinstance(judgement, Doubt):
                raise ToolError(f"the fault could not be confirmed: {judgement.reason}")
            yield judgement, recipe


def count_ops(recipe: Recipe, bench: Bench) -> int:
    """All of them: modules, functions and terminators too."""
    chunk = reading.Chunk("the reduced module", recipe.source, 1)
    return _count(reading.normalise(chunk, judging.subject_of(bench), _parser_flags(recipe.steps)))


def _count(module: Operation) -> int:
    return sum(1 for _ in walk(module))


def _parser_flags(steps: Sequence[Step]) -> tuple[str, ...]:
    wanted = any(isinstance(step, Optimize) and runline.UNREGISTERED in step.arguments for step in steps)
    return (runline.UNREGISTERED,) if wanted else ()
