"""Running findings again, on whatever tools a toolchain has."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

from spvcheck import families
from spvcheck.compilers.recipe import Serialize
from spvcheck.compilers.releases import NEWEST
from spvcheck.errors import InputError
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import types_of, walk
from spvcheck.ir.spirv_module import ModuleCase
from spvcheck.oracles.equivalence import NOT_COMPARED
from spvcheck.oracles.proof import DEFINED, ONLY_UNDEFINED
from spvcheck.oracles.properties import PROPERTIES
from spvcheck.oracles.reprinting import BYTECODE, CUSTOM, GENERIC
from spvcheck.oracles.serialization import SERIALIZED, SERIALIZED_MEANING
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import COSTLY, HALTS, Failure, Judgement, Kind, Result, Skip
from spvcheck.reduce.reducer import same_fault
from spvcheck.semantics.ops import is_well_typed
from spvcheck.tools import crashes
from spvcheck.triage.family import Family
from spvcheck.triage.finding import Finding

_UP_TO_THE_BINARY = (CUSTOM, GENERIC, BYTECODE, SERIALIZED, SERIALIZED_MEANING)
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Replayed:
    id: str
    reproduces: bool | None
    """None if it could not be tried."""
    reason: str
    masked: bool = False
    """Whether it no longer shows only because the case is refused, or fails in another way."""
    rejected: bool = False
    """Whether the case is refused. That is no fix: the fault may still be there behind the refusal."""
    failure: Failure | None = field(default=None, compare=False)
    """The finding's failure as today's oracles give it."""


def replay(findings: Sequence[Finding], toolchain: Toolchain, *, confirm: bool = True) -> list[Replayed]:
    """A result for each finding, in order. Without `confirm`, the costly cross-checks are not run again.

    A finding is still there while any of its examples shows, and gone only if all are.
    """
    answers = _replay_leading(findings, toolchain, confirm=confirm)
    others = [
        (index, example)
        for index, finding in enumerate(findings)
        if not answers[index].reproduces
        for example in finding.other_examples
    ]
    for (index, _), answer in zip(
        others, _replay_leading([one for _, one in others], toolchain, confirm=confirm), strict=True
    ):
        answers[index] = overall(findings[index], [answers[index], answer])
    return answers


def replay_examples(findings: Sequence[Finding], toolchain: Toolchain) -> list[list[Replayed]]:
    """For each finding, a result for each of its examples."""
    answers = iter(_replay_leading([one for finding in findings for one in finding.examples], toolchain))
    return [[next(answers) for _ in finding.examples] for finding in findings]


def overall(finding: Finding, answers: Sequence[Replayed]) -> Replayed:
    """Of the answers for its examples, the first of those that leave the least hope of a fix."""
    worst = max(answers, key=lambda one: (one.reproduces is True, one.reproduces is None, one.masked))
    return replace(worst, id=finding.id)


def _replay_leading(
    findings: Sequence[Finding], toolchain: Toolchain, *, confirm: bool = True
) -> list[Replayed]:
    """Of each finding's first example. Each family runs as one batch, but crashes and hangs run alone."""
    answers: dict[int, Replayed] = {}
    batches: dict[tuple[int, str], dict[int, Any]] = defaultdict(dict)
    for index, finding in enumerate(findings):
        try:
            if not families.load(finding.family).supports(toolchain.release):
                raise InputError(f"{finding.family} cannot be tested on this subject")
            case = stored_case(finding)
            if ONLY_UNDEFINED in finding.failure.evidence:
                case = replace(case, prove=True)
            batches[index if finding.kind in COSTLY else -1, finding.family][index] = case
        except InputError as error:
            answers[index] = Replayed(finding.id, None, str(error))
    for (_, name), cases in sorted(batches.items()):
        family = families.load(name)
        for index, result in zip(cases, _examine(family, list(cases.values()), toolchain), strict=True):
            if findings[index].kind == "crash":
                result = _until_crash(family, cases[index], toolchain, result)
            check = partial(family.confirm, cases[index], toolchain=toolchain) if confirm else None
            finding, case = findings[index], cases[index]
            answer = _answer(finding, result, check)
            if not answer.reproduces and (other := _other_symptom(finding, family, case, result, toolchain)):
                answer = Replayed(finding.id, True, other.message)
            if answer.reproduces is False and not answer.masked and _is_too_new(family, case, toolchain):
                answer = Replayed(
                    finding.id, None, "the case uses an op, a type or an attribute that this release lacks"
                )
            if not answer.reproduces and (why := _why_untried(finding, family, case, result, toolchain)):
                answer = Replayed(finding.id, None, why)
            if answer.reproduces and (own := _foreign_patterns(finding, family, case, toolchain)):
                answer = Replayed(finding.id, None, f"it shows, but with IREE's own pattern {own[0]}")
            answers[index] = answer
    return [answers[index] for index in range(len(findings))]


def stored_case(finding: Finding) -> Any:
    with reading_case(f"{finding.id}: its case"):
        read = families.load(finding.family).from_json(families.current_case(finding))
        for op in walk(read.module) if isinstance(read, KernelCase | ModuleCase) else ():
            if not is_well_typed(op):
                given = ", ".join(map(str, types_of(op.operands)))
                made = ", ".join(map(str, types_of(op.results)))
                raise InputError(
                    f"{op.name} : ({given}) -> ({made}) lacks an operand or a result, or one has a wrong type"
                )
        return read


@contextmanager
def reading_case(what: str) -> Iterator[None]:
    """Raise InputError for whatever a damaged case raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{what} cannot be read: {describe_error(error)}") from error
    except KeyError as error:
        raise InputError(f"{what} cannot be read: it lacks the field {error}") from error
    except _UNREADABLE as error:
        raise InputError(f"{what} cannot be read: a part is missing or malformed ({error})") from error


def describe_error(error: Exception) -> str:
    said = " ".join(str(error).split())
    return said if type(error).__module__ == InputError.__module__ else f"{type(error).__name__}: {said}"


def _examine(family: Family[Any], cases: list[Any], toolchain: Toolchain) -> list[Result]:
    """If a case raises, as one from an edited file may, only that case gets the verdict `error`."""
    try:
        return family.examine(cases, toolchain)
    except Exception as error:
        if len(cases) == 1:
            return [Result((Skip("error", describe_error(error)),))]
    return [_examine(family, [case], toolchain)[0] for case in cases]


def _is_too_new(family: Family[Any], case: Any, toolchain: Toolchain) -> bool:
    """An older release refuses what it does not know, which is no sign that it checks it."""
    if (release := toolchain.release) is None:
        return False
    has_ops = all(map(release.has_dialect_op, family.ops_of(case)))
    return not (has_ops and release.can_spell(family.recipe(case, NEWEST).source))


def _why_untried(
    finding: Finding, family: Family[Any], case: Any, result: Result, toolchain: Toolchain
) -> str | None:
    """Why the fault may be there although it does not show: the code that has it may not have run."""
    if (halt := result.unsupported) and halt.step < _steps_judged(finding, result):
        return halt.diagnostic
    if finding.tools.get("subject") == toolchain.setup.subject or toolchain.release is None:
        return None
    stand_in = toolchain.compiler.stand_in(family.recipe(case, toolchain.release))
    return stand_in and f"it does not show, but {stand_in}"


def _steps_judged(finding: Finding, result: Result) -> int:
    """A round trip is judged leg by leg, and some legs end at the binary."""
    steps = finding.recipe.steps
    is_compared = not any(one.reason.startswith(NOT_COMPARED) for one in result.skips)
    if finding.property in _UP_TO_THE_BINARY and is_compared and Serialize() in steps:
        return steps.index(Serialize()) + 1
    return finding.steps_needed


def _foreign_patterns(finding: Finding, family: Family[Any], case: Any, toolchain: Toolchain) -> list[str]:
    """With one of these, what shows on another subject need not be the finding's fault."""
    if finding.tools.get("subject") == toolchain.setup.subject or toolchain.release is None:
        return []
    return toolchain.compiler.own_patterns(family.recipe(case, toolchain.release))


def _until_crash(family: Family[Any], case: Any, toolchain: Toolchain, result: Result) -> Result:
    for _ in range(crashes.TRIES - 1):
        if any(one.kind in COSTLY for one in result.failures):
            break
        (result,) = _examine(family, [case], toolchain)
    return result


def reproduced(finding: Finding, result: Result) -> Failure | None:
    """The failure that is this finding's, on whichever build gave the result."""
    # Another version of spvcheck may have given the same message another key.
    said = finding.property, finding.failure.message
    same_message = (one for one in result.failures if one.message and (one.property, one.message) == said)
    # Frames and assertions differ from build to build, and the case is as small as can be.
    any_crash = (one for one in result.failures if one.kind == finding.kind == "crash")
    return next(chain(same_fault(finding.failure, result), same_message, any_crash), None)


def _other_symptom(
    finding: Finding, family: Family[Any], case: Any, result: Result, toolchain: Toolchain
) -> Failure | None:
    """An undefined binary gives a wrong result on some devices. On the others only the prover sees it."""
    if finding.property != DEFINED and ONLY_UNDEFINED not in finding.failure.evidence:
        return None
    said = (family.confirm(case, failure, toolchain) for failure in result.failures)
    failures = (one for one in said if isinstance(one, Failure))
    return next((one for one in failures if family.cause(case, one).id in finding.ids), None)


def _answer(finding: Finding, result: Result, confirm: Callable[[Failure], Judgement] | None) -> Replayed:
    if finding.property not in PROPERTIES.union(one.property for one in result.failures):
        return Replayed(finding.id, None, f"this spvcheck does not check the property {finding.property!r}")
    if failure := reproduced(finding, result):
        judgement = confirm(failure) if confirm else failure
        if isinstance(judgement, Skip):
            return Replayed(finding.id, None, judgement.reason)
        return Replayed(finding.id, True, judgement.message, failure=judgement)

    skips = {one.verdict: one.reason for one in result.judgements if isinstance(one, Skip)}
    if "error" in skips:
        return Replayed(finding.id, None, skips["error"])
    if "rejected" in skips:
        return Replayed(finding.id, False, f"rejected: {skips['rejected']}", masked=True, rejected=True)
    answer = result.details.get("proof", {})
    if finding.property == DEFINED and answer.get("answer") != "proved":
        return Replayed(finding.id, None, answer.get("detail", "the prover was not asked"))
    not_run = finding.kind == "wrong-result" and not result.executed and answer.get("answer") != "proved"
    if "inconclusive" in skips and (not_run or finding.kind == "layout"):
        return Replayed(finding.id, None, skips["inconclusive"])
    for other in result.failures:
        if not_run or _hides(other.kind, finding.kind):
            return Replayed(finding.id, None, f"another fault comes first: {other.message}")
    if result.failures:
        reason = f"it fails in another way: {result.failures[0].message}"
        return Replayed(finding.id, False, reason, masked=True)
    return Replayed(finding.id, False, "the property holds")


def _hides(other: Kind, wanted: Kind) -> bool:
    """Whether a fault of the `other` kind can keep the `wanted` one from showing."""
    if (other, wanted) == ("layout", "wrong-result"):
        return True  # Wrong results are attributed to an array that is too short, if there is one.
    if other in COSTLY:
        return other != wanted
    return other == "invalid-ir" and wanted not in HALTS
