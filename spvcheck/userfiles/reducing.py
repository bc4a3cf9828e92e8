"""Finding the fault that a user's file shows, and reducing the file to a text that still shows it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from spvcheck import families
from spvcheck.campaign.replaying import reproduced, stored_case
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.errors import ToolError
from spvcheck.families.files import FAMILY, file_pipelines, reading, runline
from spvcheck.families.files.file_case import FileCase, with_target
from spvcheck.families.files.units import Unit, units
from spvcheck.ir.case import TypeCase
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.spirv_module import BinaryCase, is_spirv_module
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import COSTLY, HALTS, Failure, Result, Skip
from spvcheck.reduce.reducer import Reduction, advance, same_fault
from spvcheck.tools import fork_server
from spvcheck.triage.cause import same_place
from spvcheck.triage.finding import KINDS, Finding
from spvcheck.userfiles import inspection, tensor_files, written_modules
from spvcheck.userfiles.faults import Fault, Request, examine, size
from spvcheck.userfiles.running import first_wrong_result
from spvcheck.userfiles.supplying import supplied

_TYPE_KINDS = ("layout", "wrong-type", "requirements", "portability")


@dataclass
class Survey:
    faults: list[Fault] = field(default_factory=list)
    """Those of the wanted kind, the most severe first."""
    notes: list[str] = field(default_factory=list)
    """What could not be judged, and why."""
    ops: int = 0


def survey_finding(finding: Finding, toolchain: Toolchain) -> Survey:
    family, case = families.load(finding.family), stored_case(finding)
    if not family.supports(toolchain.release):
        raise ToolError(f"{finding.family} cannot be tested on this release")
    (result,) = family.examine([case], toolchain)
    failure = reproduced(finding, result)
    faults = [Fault(family, case, failure)] if failure else []
    if isinstance(case, BinaryCase):
        return Survey(faults, _reasons(result), size(case))
    recipe = family.recipe(case, toolchain.release)
    module = _module(recipe, toolchain)
    if failure and finding.family == "kernels" and finding.kind in HALTS:
        # Such a fault needs no buffers and no entry point, which a kernel always has.
        text = FileCase(module, recipe.steps)
        alike = same_fault(failure, FAMILY.examine([text], toolchain)[0])
        faults = [Fault(FAMILY, file_pipelines.up_to(text, one), one) for one in alike] or faults
    return Survey(faults[:1], _reasons(result), _count(module))


def survey_binary(case: BinaryCase, toolchain: Toolchain, kind: str | None = None) -> Survey:
    family = families.load("modules")
    (result,) = family.examine([case], toolchain)
    faults = [Fault(family, case, failure) for failure in result.failures]
    return _of_kind(Survey(faults, _reasons(result), size(case)), kind)


def survey(chunk: reading.Chunk, request: Request, toolchain: Toolchain, kind: str | None = None) -> Survey:
    """Stops at the first fault that is worth reducing. `kind` is the only one that is wanted."""
    subject = toolchain.mlir
    flags = runline.parser_flags(request.steps)
    try:
        module = written = reading.normalise(chunk, subject, flags)
    except reading.ReadingCrashError as error:
        if not (faults := inspection.reading_faults(chunk, flags, toolchain)):
            raise ToolError(f"the fault does not repeat: {error}") from error
        return _of_kind(Survey(faults, ops=_count(faults[0].case.module)), kind)
    if tensor_files.is_tensor_program(module, toolchain):
        members = tensor_files.inspect(chunk, module, request, toolchain)
        faults = sorted(
            (one for member in members for one in member.faults),
            key=lambda one: KINDS.index(one.failure.kind),
        )
        notes = [f"{one.verdict}: {one.reason}" for member in members for one in member.skips]
        return _of_kind(Survey(faults, notes, _count(module)), kind)
    functions = supplied(units(written, subject.release, request.target), request, subject.release)
    if request.target:
        module = with_target(module, request.target, subject.release)
    found = Survey(ops=_count(module))
    usual = [FileCase(module, steps) for steps in inspection.choices(module, request, toolchain)]
    more = [replace(one, steps=file_pipelines.canonicalized(one.steps)) for one in usual]
    modules = [one for one in functions if is_spirv_module(one.op)]
    more[:0] = (case for one in modules for case in written_modules.through_each_pass(one, flags, toolchain))
    waiting = [*usual, *([] if request.steps else more)]
    while waiting:
        case = waiting.pop(0)
        (result,) = FAMILY.examine([case], toolchain)
        inspection.refuse_unknown_passes(result)
        new = [one for one in result.failures if not any(fault.is_like(one) for fault in found.faults)]
        found.faults += [Fault(FAMILY, file_pipelines.up_to(case, one), one) for one in new]
        found.notes += _reasons(result) if case in usual else []
        if any(kind in (None, one.kind) for one in result.failures):
            break
        waiting += inspection.read_back(case, result, flags)
    halted = any(fault.failure.kind in COSTLY for fault in found.faults)
    shown = any(kind in (None, fault.failure.kind) for fault in found.faults)
    if kind == "wrong-result" or (kind not in COSTLY and not halted and not (shown and kind)):
        # Proving a large kernel takes longer than reducing the fault that is already at hand.
        request = replace(request, prove=request.prove and not shown)
        if kind in (None, "wrong-result", "invalid-binary"):
            _run_as_kernels([one for one in functions if one.op.is_function], request, found, toolchain)
        found.faults += [] if shown else _module_faults(modules, request, toolchain)
        if kind != "wrong-result":
            found.faults += _type_faults(functions, request, toolchain)
    # The file's own faults come before its types', which its passes may never convert.
    found.faults.sort(key=lambda fault: (isinstance(fault.case, TypeCase), KINDS.index(fault.failure.kind)))
    return _of_kind(found, kind)


def _of_kind(found: Survey, kind: str | None) -> Survey:
    unwanted = [fault for fault in found.faults if kind not in (None, fault.failure.kind)]
    found.notes += [f"it shows a fault of kind {one.failure.kind}: {one.failure.message}" for one in unwanted]
    found.faults = [fault for fault in found.faults if fault not in unwanted]
    return found


def _reasons(result: Result) -> list[str]:
    return [f"{one.verdict}: {one.reason}" for one in result.skips]


def _type_faults(functions: Sequence[Unit], request: Request, toolchain: Toolchain) -> Iterator[Fault]:
    family, release = families.load("types"), toolchain.mlir.release
    cases = (case for unit in functions for case in inspection.type_cases(unit, request, release))
    for case, result in examine(family, cases, toolchain).items():
        yield from (Fault(family, case, one) for one in result.failures if one.kind in _TYPE_KINDS)


def _module_faults(modules: Sequence[Unit], request: Request, toolchain: Toolchain) -> Iterator[Fault]:
    release = toolchain.mlir.release
    makers = (written_modules.restatements, written_modules.other_binaries)
    if cases := [case for make in makers for unit in modules for case in make(unit, request, release)]:
        family = families.load("modules")
        for case, result in examine(family, cases, toolchain).items():
            yield from (
                Fault(family, case, one)
                for one in filter(written_modules.holds_for_the_file, result.failures)
            )


def _run_as_kernels(functions: Sequence[Unit], request: Request, found: Survey, toolchain: Toolchain) -> None:
    for unit in functions:
        try:
            outcome = first_wrong_result(unit, request, toolchain)
        except ToolError as error:
            outcome = str(error)
        if isinstance(outcome, Fault):
            found.faults.append(outcome)
            return
        found.notes += [f"results were not checked: {outcome}"] if outcome else []


class Shrinking:
    """A reduction that can be stopped at any moment, and still gives its best."""

    def __init__(self, fault: Fault, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._history = [fault]

    def run(self, progressed: Callable[[int, int, int], None] = lambda done, total, ops: None) -> None:
        first = self._history[0]
        reduction = Reduction(first.family, first.case, first.failure, self._allowed)
        while not reduction.finished:
            advance([reduction], partial(first.family.attempt, toolchain=self._toolchain))
            if reduction.case is not self._history[-1].case:
                self._history.append(Fault(first.family, reduction.case, reduction.failure))
            progressed(0, 1, size(reduction.case))

    def _allowed(self, case: object, failure: Failure) -> bool:
        """A candidate that crashes the parser or the verifier does not show the fault of a pass."""
        if not isinstance(case, FileCase):
            return True
        if not same_place(self._history[0].failure, failure):
            return False
        return failure.kind not in COSTLY or not runline.passes(case.steps) or self._tidy(case) is not None

    def _tidy(self, case: FileCase) -> str | None:
        return reading.tidy(case.recipe.source, self._toolchain.mlir, runline.parser_flags(case.steps))

    def best(self) -> tuple[Fault, Recipe]:
        """The smallest case whose very text shows the fault once more, alone."""
        with fork_server.other_addresses():
            for fault in reversed(self._history):
                for failure, recipe in self._verified(fault):
                    return replace(fault, failure=failure), recipe
        raise ToolError(f"the fault does not repeat: {self._history[0].failure.message}")

    def _verified(self, fault: Fault) -> Iterator[tuple[Failure, Recipe]]:
        family, case, toolchain = fault.family, fault.case, self._toolchain
        recipe = family.reproducer(getattr(case, "origin", None) or case, toolchain.release)
        if isinstance(case, FileCase):
            # Custom form does not always read back.
            for text in (replace(recipe, source=self._tidy(case) or recipe.source), recipe):
                if failure := shows(text, case, fault.failure, toolchain):
                    yield failure, text
            return
        for failure in same_fault(fault.failure, family.examine([case], toolchain)[0]):
            judgement = family.confirm(case, failure, toolchain)
            if isinstance(judgement, Skip):
                raise ToolError(f"the fault could not be confirmed: {judgement.reason}")
            yield judgement, recipe


def least_form(finding: Finding, recipe: Recipe) -> Recipe:
    """Without kernel and outer module, where mlir-opt alone still crashes, hangs or fails on that.

    Other faults keep their form, in which `check` can validate or run them again.
    """
    if finding.kind not in HALTS or not all(isinstance(step, Optimize) for step in recipe.steps):
        return recipe
    least = finding.reproducer
    return least.recipe if least and least.shows == "halt" else recipe


def shows(recipe: Recipe, case: FileCase, sought: Failure, toolchain: Toolchain) -> Failure | None:
    """The fault as another spelling of the case shows it, alone in a process."""
    (result,) = FAMILY.examine([FileCase(case.module, recipe.steps, recipe.source)], toolchain)
    return next((one for one in result.failures if same_place(sought, one)), None)


def count_ops(recipe: Recipe, toolchain: Toolchain) -> int:
    """All of them: modules, functions and terminators too. Of a binary, its instructions."""
    return size(BinaryCase(recipe.binary)) if recipe.binary else _count(_module(recipe, toolchain))


def _module(recipe: Recipe, toolchain: Toolchain) -> Operation:
    chunk = reading.Chunk("the reduced module", recipe.source, 1)
    flags = runline.parser_flags(recipe.steps)
    try:
        return reading.normalise(chunk, toolchain.mlir, flags)
    except reading.ReadingCrashError:
        return reading.unverified(chunk, toolchain.mlir, flags)


def _count(module: Operation) -> int:
    return sum(1 for _ in walk(module))
