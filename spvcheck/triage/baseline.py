"""Judging a compiler against a baseline: the same cases go to both, and each failure says what the other did.

The comparison is symmetric. What the subject fixed is a regression with the two compilers swapped, and what
it newly accepts is what the baseline then newly rejects.
"""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from spvcheck.compilers.compiler import RunRecipes
from spvcheck.compilers.recipe import Recipe, Trace
from spvcheck.compilers.releases import Release
from spvcheck.ir.case import Json
from spvcheck.ir.program import Operation
from spvcheck.oracles import completion
from spvcheck.oracles.llvm_conversion import SAME_RESULT
from spvcheck.oracles.meaning import KEEPS_MEANING
from spvcheck.oracles.oracle import Context, Peers
from spvcheck.oracles.proof import DEFINED, NOT_RUN
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import (
    BASELINE,
    COSTLY,
    HALTS,
    OF_BINARIES,
    UNCHANGED,
    Baseline,
    Failure,
    Judgement,
    Result,
    Skip,
)
from spvcheck.reduce.reducer import same_fault
from spvcheck.tools import crashes, diagnostics
from spvcheck.triage.cause import Cause, Traits, root_of
from spvcheck.triage.departure import Departure
from spvcheck.triage.family import CHANGES, Case, DrawConfig, Family, How
from spvcheck.triage.finding import Trigger
from spvcheck.triage.steering import Labels, Part, Steering

REFUSED = "accepts"
"""The property of a failure that stands for a refusal, so that it can be reduced like one."""

_RUNNING = frozenset({"wrong-result", SAME_RESULT, KEEPS_MEANING})
"""What the oracles that run a program find."""
_REDUCES_TO: dict[Baseline, dict[Baseline, Baseline]] = {
    "passes": {"passes": "passes"},
    "rejects": {"passes": "passes", "rejects": "rejects", "fails": "fails", "same": "fails"},
    "fails": {"passes": "passes", "fails": "fails", "same": "fails"},
    "same": {"fails": "same", "same": "same"},
}
"""What the baseline may do with a smaller case, and what that counts as. A regression stays one. Where the
outputs differ, a regression may come to light as the ops of a shared fault go. A fault in newly accepted
input is shared if it shows without what is new."""
_GENERATOR = slice(8, 12)
"""The word of a binary's header that holds the compiler's version."""
_OF_THE_CASE = (
    (r"(?<=')(?: that was explicitly marked illegal|: [%\"]).*", ""),
    (r"(left unconverted: )(?:builtin\.unrealized_conversion_cast, )?([\w.]+).*", r"\1\2"),
    (r"'[^' ]*<.*>'|[!#\w.]+<.*>|'(?:[su]?i\d+|b?f\d+\w*|index)'", "T"),
    (r"[%@^][\w.$-]+", "X"),
    (r"(?<![\w.])-?\d+\b", "N"),
)
"""What is taken out of a diagnostic to give the reason of a refusal. The first op that it names stays."""


class Compared(Family[Case]):
    """Unless `thorough`, the same output from both is not run, and the same failure is not reduced."""

    learns = False
    """What the subject refuses or gets wrong is where it may differ from the baseline."""

    def __init__(self, family: Family[Case], *, thorough: bool = False) -> None:
        self._family, self._thorough = family, thorough
        self.name, self.batch_size, self.large_cases = family.name, family.batch_size, family.large_cases
        self._static = _without_running(family)

    def examine(self, cases: Sequence[Case], toolchain: Toolchain) -> list[Result]:
        ours, theirs = (
            dict(zip(cases, self._family.compile(cases, tools), strict=True))
            for tools in (toolchain, toolchain.baseline)
        )
        results: dict[Case, Result] = {}
        for same in (False, True):
            # Some oracles run a tool once for all of a case's peers.
            group = [case for case in ours if _is_same(ours[case], theirs[case]) == same]
            peers, base_peers = (Peers({case: traces[case] for case in group}) for traces in (ours, theirs))
            judge = self._static if same and not self._thorough else self._family
            for case in group:
                result = base = judge.ask(Context(case, ours[case], toolchain, peers=peers))
                if not same or (result.failures and not ours[case].halt):
                    base = judge.ask(Context(case, theirs[case], toolchain.baseline, peers=base_peers))
                result = _with_changes(result, ours[case], base, theirs[case])
                if len(judge.oracles) < len(self._family.oracles) and not ours[case].halt:
                    result = replace(result, judgements=(*result.judgements, UNCHANGED))
                results[case] = replace(result, details={**result.details, "unchanged": same})
        return [results[case] for case in cases]

    def ask(self, context: Context[Case]) -> Result:
        """Of a candidate in a reduction. The baseline is asked only if the subject shows the failure."""
        case, sought, baseline = context.case, context.sought, context.toolchain.baseline
        assert sought
        is_refusal = sought.property == REFUSED
        result = Result(tuple(_refusal(context.trace))) if is_refusal else self._family.ask(context)
        if not any(same_fault(sought, result)):
            return result
        peers: Peers[Case] = context.peers.facts.setdefault((Compared, case), _base_peers(context))
        if case not in peers.traces:
            cases = list(context.peers.traces)
            batch = [case] if sought.kind in COSTLY else cases[cases.index(case) :]
            peers.traces.update(
                zip(batch, self.compile(batch, baseline, self._recent(baseline)), strict=True)
            )
        if is_refusal:
            return Result() if peers.traces[case].halt else result
        base = self._family.ask(Context(case, peers.traces[case], baseline, sought, peers=peers))
        return Result(tuple(_kept(sought, _marked(result, context.trace, base, peers.traces[case]))))

    def alone(self, case: Case, failure: Failure, toolchain: Toolchain) -> Failure | None:
        if self._stays_whole(failure):
            return failure  # It has shown twice already.
        (result,) = Compared(self._family, thorough=True).examine([case], toolchain)
        return next(_kept(failure, result), None)

    def remaining(self, tries: Sequence[tuple[Case, Failure]], toolchain: Toolchain) -> list[list[Failure]]:
        """A regression of any property too, as the shared fault may have stopped the oracles short of it."""
        cases = list(dict.fromkeys(case for case, _ in tries))
        results = dict(zip(cases, self.examine(cases, toolchain), strict=True))
        return [
            [
                one
                for one in results[case].failures
                if one in same_fault(sought, results[case]) or (sought.is_shared and one.baseline == "passes")
            ]
            for case, sought in tries
        ]

    def confirm(self, case: Case, failure: Failure, toolchain: Toolchain) -> Judgement:
        if failure.kind == "crash" and not failure.is_shared:
            # A crash can depend on where memory happens to lie.
            traces = (self.compile([case], toolchain.baseline)[0] for _ in range(crashes.TRIES))
            if any(trace.halt and trace.halt.how == "crash" for trace in traces):
                failure = failure.with_evidence({BASELINE: "fails"})
        said = self._family.confirm(case, failure, toolchain)
        return said if isinstance(said, Skip) else said.with_evidence({BASELINE: failure.baseline})

    def smaller(self, case: Case, failure: Failure) -> Iterable[Case]:
        return () if self._stays_whole(failure) else self._family.smaller(case, failure)

    def finer(self, case: Case, failure: Failure) -> Iterable[Case]:
        return () if self._stays_whole(failure) else self._family.finer(case, failure)

    def avoiding(self, case: Case, failure: Failure, blame: frozenset[str]) -> Iterable[Case]:
        return () if self._stays_whole(failure) else self._family.avoiding(case, failure, blame)

    def cause(self, case: Case, failure: Failure) -> Cause:
        if not self._stays_whole(failure):
            return self._family.cause(case, failure)
        wording = f"{failure.message.replace('{}', '{ }')} (not reduced)"
        return Cause(failure.property, failure.key, root=root_of(failure, frozenset()), wording=wording)

    def earlier_pass_at_fault(self, case: Case, failure: Failure, toolchain: Toolchain) -> str:
        return self._family.earlier_pass_at_fault(case, failure, toolchain)

    def ops_at_fault(self, case: Case, failure: Failure) -> list[Operation]:
        return self._family.ops_at_fault(case, failure)

    def trigger(self, case: Case, failure: Failure, toolchain: Toolchain) -> Trigger | None:
        return None if self._stays_whole(failure) else self._family.trigger(case, failure, toolchain)

    def _stays_whole(self, failure: Failure) -> bool:
        return failure.baseline == "same" and not self._thorough

    def supports(self, release: Release | None) -> bool:
        return self._family.supports(release)

    def strategies(self, config: DrawConfig) -> Sequence[tuple[int, Iterator[Case]]]:
        return self._family.strategies(config)

    def draw(self, config: DrawConfig, steering: Steering[Case] | None = None) -> list[Case]:
        return self._family.draw(config, steering)

    def parts(self, case: Case, failure: Failure | None) -> Sequence[Part]:
        return self._family.parts(case, failure)

    def mended(self, case: Case, faults: Mapping[int, Labels], config: DrawConfig) -> Iterable[Case]:
        return self._family.mended(case, faults, config)

    def recipe(self, case: Case, release: Release | None) -> Recipe:
        return self._family.recipe(case, release)

    def reproducer(self, case: Case, release: Release | None) -> Recipe:
        return self._family.reproducer(case, release)

    def run_recipes(self, cases: Sequence[Case], release: Release, run: RunRecipes) -> list[Trace]:
        return self._family.run_recipes(cases, release, run)

    def compile(
        self, cases: Sequence[Case], toolchain: Toolchain, known: dict[Recipe, Trace] | None = None
    ) -> list[Trace]:
        return self._family.compile(cases, toolchain, known)

    def screens(self, sought: Failure) -> bool:
        return self._family.screens(sought)

    def admits(self, case: Case, failure: Failure, candidate: Case) -> bool:
        return self._family.admits(case, failure, candidate)

    def round_size(self, case: Case) -> int:
        return self._family.round_size(case)

    def bulk(self, case: Case) -> int:
        return self._family.bulk(case)

    def traits(self, case: Case, failure: Failure | None) -> Traits:
        return self._family.traits(case, failure)

    def departure(self, case: Case, failure: Failure, toolchain: Toolchain) -> Departure | None:
        return self._family.departure(case, failure, toolchain)

    def coverage(self, case: Case) -> Iterable[tuple[str, str]]:
        return self._family.coverage(case)

    def to_json(self, case: Case) -> Json:
        return self._family.to_json(case)

    def from_json(self, stored: Json) -> Case:
        return self._family.from_json(stored)


def examine_what_changed(family: Family[Case], cases: Sequence[Case], toolchain: Toolchain) -> list[Result]:
    """The family's own results, but that a case is not run if the baseline emits the same."""
    static = _without_running(family)
    if len(static.oracles) == len(family.oracles):
        return family.examine(cases, toolchain)
    traces = zip(
        cases, *(family.compile(cases, tools) for tools in (toolchain, toolchain.baseline)), strict=True
    )
    same = [case for case, ours, theirs in traces if not ours.halt and _is_same(ours, theirs)]
    results = {
        case: replace(result, judgements=(*result.judgements, UNCHANGED))
        for case, result in zip(same, static.examine(same, toolchain) if same else (), strict=True)
    }
    changed = [case for case in cases if case not in results]
    results |= zip(changed, family.examine(changed, toolchain) if changed else (), strict=True)
    return [results[case] for case in cases]


def _without_running(family: Family[Case]) -> Family[Case]:
    static = copy.copy(family)
    static.oracles = [one for one in family.oracles if _RUNNING.isdisjoint(one.finds)]
    return static


def _base_peers(context: Context[Case]) -> Peers[Case]:
    """One for all the candidates of a round."""
    facts = context.peers.facts
    return next((one for (owner, _), one in facts.items() if owner is Compared), Peers())


def _kept(sought: Failure, result: Result) -> Iterator[Failure]:
    for one in same_fault(sought, result):
        if not sought.baseline or not one.baseline:
            yield one
        elif counted := _REDUCES_TO[sought.baseline].get(one.baseline):
            yield one.with_evidence({BASELINE: counted})


def _is_same(ours: Trace, theirs: Trace) -> bool:
    if ours.halt or theirs.halt:
        return bool(ours.halt and theirs.halt and ours.halt.how == theirs.halt.how)
    return _emitted(ours) == _emitted(theirs)


def _emitted(trace: Trace) -> list[str | bytes]:
    """From the binary on, if there is one: the text before it is spelt otherwise from release to release."""
    if trace.binary is None:
        return list(trace.outputs)
    return [
        one if isinstance(one, str) else one[: _GENERATOR.start] + one[_GENERATOR.stop :]
        for one in trace.outputs[trace.outputs.index(trace.binary) :]
    ]


def _refusal(trace: Trace) -> Iterator[Failure]:
    if trace.halt and trace.halt.how in ("rejected", "unparsed"):
        reason = diagnostics.headline(trace.halt.diagnostic)[: completion.SHOWN_COLUMNS]
        for pattern, general in _OF_THE_CASE:
            reason = re.sub(pattern, general, reason)
        for one in completion.judge(replace(trace, halt=replace(trace.halt, how="invalid-ir"))):
            assert isinstance(one, Failure)
            yield replace(one, property=REFUSED, key=reason)


def _with_changes(ours: Result, our_trace: Trace, theirs: Result, their_trace: Trace) -> Result:
    gone = [one for one in _marked(theirs, their_trace, ours, our_trace).failures if not one.is_shared]
    changes: list[tuple[How, Failure]] = [("fixed", one) for one in gone]
    if not their_trace.halt:
        changes += [("newly_rejected", one) for one in _refusal(our_trace)]
    if not our_trace.halt:
        changes += [("newly_accepted", one) for one in _refusal(their_trace)]
    return replace(_marked(ours, our_trace, theirs, their_trace), details={**ours.details, CHANGES: changes})


def _marked(ours: Result, our_trace: Trace, theirs: Result, their_trace: Trace) -> Result:
    """Our result, in which each failure says what the other compiler did."""

    def standing(failure: Failure) -> Baseline:
        alike = any(same_fault(failure, theirs))
        if our_trace.halt and failure.kind in HALTS and any(one.kind in HALTS for one in theirs.failures):
            return "same"
        if alike:
            # Only the first wrong result is told, and the first error in a binary that cannot be repaired.
            hides = _sort(failure) == "results" or (_sort(failure) == "binaries" and not ours.executed)
            return "fails" if hides and not _is_same(our_trace, their_trace) else "same"
        # One fault may be worded otherwise by the two, and the validator stops at its first error.
        others = [one for one in theirs.failures if not any(same_fault(one, ours))]
        if _sort(failure) in map(_sort, others) or _is_undecided(failure, ours, theirs):
            return "fails"
        if their_trace.halt:
            stopped_later = our_trace.halt and their_trace.halt.step > our_trace.halt.step
            return "passes" if stopped_later else "rejects"
        if _sort(failure) == "results" and not theirs.executed and (others or theirs.skips):
            return "rejects"
        return "passes"

    marked = (
        one.with_evidence({BASELINE: standing(one)}) if isinstance(one, Failure) else one
        for one in ours.judgements
    )
    return replace(ours, judgements=tuple(marked))


def _sort(failure: Failure) -> str:
    """Failures of one sort can stand for each other."""
    if failure.kind == "wrong-result" or failure.property == DEFINED:
        return "results"
    return "binaries" if failure.kind in OF_BINARIES else failure.kind


def _is_undecided(failure: Failure, ours: Result, theirs: Result) -> bool:
    """Whether only the prover can show it, and the prover gave up on the other binary."""
    answers = [one.details.get("proof", {}).get("answer") for one in (ours, theirs)]
    only_proved = failure.property == DEFINED or NOT_RUN in failure.evidence
    return only_proved and theirs.executed and answers == ["refuted", "inconclusive"]
