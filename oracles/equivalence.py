"""Whether one binary does all that another promises: each function of both is run on the same inputs."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from operator import sub

from spvcheck.oracles import distinguishing
from spvcheck.oracles.promises import CALLS, MOST_STEPS, Allowed, Expected, defined, scalar_name
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.semantics.spirv.byte_layout import Place
from spvcheck.semantics.spirv.call_inputs import calls, spelt
from spvcheck.semantics.spirv.calling import Call, CallableBinary, Observation
from spvcheck.semantics.spirv.concrete import PromisedFloats, UnknownValues
from spvcheck.semantics.spirv.launch_state import StepLimitError
from spvcheck.semantics.symbolic.evaluation import ordered
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError

NOT_COMPARED = "results were not compared"
NOTHING_TO_COMPARE = "no function returns or writes anything"
NO_OUTPUT = "it returns and writes nothing"
_ALL_UNDEFINED = "every result is undefined"
_SLOWDOWN = 50
"""The second binary may take this many times the steps of the first."""


@dataclass(frozen=True)
class Difference:
    function: str
    """Its symbol."""
    call: Call | None
    what: str
    """The output, or the part of the interface, that differs."""
    expected: str
    actual: str
    inputs: str = ""

    @property
    def message(self) -> str:
        given = self.inputs or f"@{self.function}"
        return f"{given}: {self.what} should be {self.expected}, but is {self.actual}"


@dataclass
class Equivalence:
    difference: Difference | None = None
    inputs: int = 0
    compared: int = 0
    """Scalars that either binary returned or wrote, and that the first holds to a value or a bound."""
    exempt: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """Why functions were not compared."""
    tallies: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each function that ran: its share of `compared` and of `exempt`."""

    @contextmanager
    def tallying(self, function: str) -> Iterator[None]:
        compared, exempt = map(sub, self.tallies.get(function, (0, 0)), (self.compared, self.exempt))
        try:
            yield
        finally:
            self.tallies[function] = (compared + self.compared, exempt + self.exempt)

    @property
    def functions(self) -> dict[str, str | None]:
        """By symbol: None for one that was compared, else why it was not."""
        found: dict[str, str | None] = {name: why for name, why in self.skipped.items() if name}
        for name, (compared, exempt) in self.tallies.items():
            found[name] = None if compared else found.get(name, _ALL_UNDEFINED if exempt else NO_OUTPUT)
        return found | ({self.difference.function: None} if self.difference else {})

    @property
    def reason(self) -> str | None:
        """Why no fault could have shown."""
        if self.difference or self.compared:
            return None
        nothing = _ALL_UNDEFINED if self.exempt else NOTHING_TO_COMPARE
        return next(iter(self.skipped.values()), nothing)

    @property
    def evidence(self) -> dict[str, int]:
        return {"inputs": self.inputs, "compared": self.compared, "exempt": self.exempt}

    def judgements(self, property: str, key: str = "") -> list[Judgement]:
        if one := self.difference:
            evidence = {"function": one.function, "call": one.inputs}
            return [Failure("wrong-result", property, key, one.message, one.expected, one.actual, evidence)]
        return [Skip("inconclusive", f"{NOT_COMPARED}: {self.reason}")] if self.reason else []


def compare(
    before: bytes,
    after: bytes,
    names: Collection[str] | None = None,
    count: int = CALLS,
    *,
    solve: bool = True,
    finite: bool = False,
) -> Equivalence:
    """Up to the first difference. With `solve`, z3 looks for one more input for each function.

    With `finite`, the second binary may assume that there are no infinities and no NaNs.
    """
    first, second, found = CallableBinary(before, finite=finite), CallableBinary(after), Equivalence()
    try:
        functions = [
            one.name for one in first.functions.values() if names is None or {one.name, one.symbol} & {*names}
        ]
        present = second.functions
    except UnmodelledError as error:
        return Equivalence(skipped={"": str(error)})
    for function in functions:
        symbol = first.functions[function].symbol
        if difference := _interface(first, second, function):
            found.difference = difference
        elif function not in present:
            found.skipped[symbol] = "the second binary has no function of that name"
        else:
            try:
                with found.tallying(symbol):
                    _compare_function(first, second, function, count, solve, found)
            except UnmodelledError as error:
                found.skipped[symbol] = str(error)
        if found.difference:
            break
    return found


def _interface(first: CallableBinary, second: CallableBinary, name: str) -> Difference | None:
    ours, theirs = first.functions[name], second.functions.get(name)
    if theirs is None:
        is_needed = ours.is_entry or ours.is_exported
        return Difference(ours.symbol, None, "the function", "defined", "missing") if is_needed else None
    if ours.is_entry and not theirs.is_entry:
        return Difference(ours.symbol, None, "the entry point", "declared", "missing")
    size, other = first.loaded.workgroups.get(ours.id), second.loaded.workgroups.get(theirs.id)
    if size and size != other:
        return Difference(ours.symbol, None, "the workgroup size", str(size), str(other or "missing"))
    return None


def _compare_function(
    first: CallableBinary, second: CallableBinary, function: str, count: int, solve: bool, found: Equivalence
) -> None:
    def solved() -> Iterator[Expected]:
        if solve and (call := distinguishing.call(first, second, next(calls(first, function, others)))):
            expected = Expected(first, call)
            yield from [expected] * (expected.nearest.undefined is FALSE)

    ours, theirs = ({one.memory for one in program.views(function)} for program in (first, second))
    if any(one.startswith("@") for one in theirs - ours) and any(
        one.startswith("@") for one in ours - theirs
    ):
        raise UnmodelledError("the binaries name their global variables differently")
    others = [one for one in second.views(function) if one.memory not in ours]
    for expected in chain(defined(first, function, count, others), solved()):
        found.inputs += 1
        if difference := _difference(expected, second, found):
            found.difference = Difference(
                first.functions[function].symbol, expected.call, *difference, expected.inputs
            )
            return


def _difference(
    expected: Expected, second: CallableBinary, found: Equivalence
) -> tuple[str, str, str] | None:
    ours, floats = expected.nearest, PromisedFloats(keeps_specials=expected.program.keeps_specials)
    limit = MOST_STEPS + _SLOWDOWN * ours.steps
    try:
        theirs = second.run(expected.call, UnknownValues(), floats, limit)
    except StepLimitError:
        ended = ("the call", f"over after about {ours.steps} steps", f"still running after {limit}")
        return ended if expected.is_stable else None
    if theirs.undefined is not FALSE:
        why = next((why for why, when in theirs.hazards.behaviour.items() if when is TRUE), None)
        return ("the behaviour", "defined", f"undefined: {why}") if why and expected.is_stable else None
    if (lost := [one for one in ours.outputs if one not in theirs.outputs]) and expected.is_stable:
        return lost[0], "there", "missing"
    if (new := [one for one in theirs.outputs if one not in ours.outputs]) and expected.is_stable:
        return new[0], "absent", "there"
    for what, memory in ours.outputs.items():
        other = theirs.outputs.get(what, memory)
        for place in _written(memory.written, other.written):
            before, after = memory.read(place), other.read(place)
            allowed = None if before is after or before.known is None else expected.allowed(what, place)
            if before.known is None or (allowed and allowed.bits is None):
                found.exempt += 1
            elif allowed and (actual := _refused(allowed, after, ours, theirs)):
                return scalar_name(what, place, ours.layouts[what]), str(allowed), actual
            elif after.known is None:
                found.exempt += 1
            else:
                found.compared += 1
    return None


def _written(ours: Collection[Place], theirs: Collection[Place]) -> list[Place]:
    """The first binary's types count, where it has written."""
    covered = {one.offset + at for one in ours for at in range(one.size)}
    return [
        *ours,
        *(one for one in theirs if not covered.issuperset(range(one.offset, one.offset + one.size))),
    ]


def _refused(allowed: Allowed, actual: Term, ours: Observation, theirs: Observation) -> str | None:
    """What the scalar is, if it may not be that."""
    if actual.known is not None:
        return None if allowed.admits(actual.known) else spelt(allowed.type, actual.known)
    reasons = [why for one in ordered([actual]) if (why := theirs.hazards.values.get(one))]
    # A fold may replace an undefined result by OpUndef, which has other bits at each use.
    had_one = any(
        why.startswith(("Op", "GLSL")) and "OpUndef" not in why for why in ours.hazards.values.values()
    )
    return f"undefined: {reasons[0]}" if reasons and not had_one else None
