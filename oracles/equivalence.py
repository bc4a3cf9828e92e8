"""Whether one binary does all that another promises: each function of both is run on the same inputs.

Where the first is undefined, anything goes. Floats are computed to the nearest. If results then differ,
the first binary is run again with the errors that a device may make, to see how far each result can move.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

from spvcheck.ir.builtin import FloatType, IntegerType
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.oracles import distinguishing
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.semantics.spirv.byte_layout import Place, places
from spvcheck.semantics.spirv.call_inputs import calls, spelt
from spvcheck.semantics.spirv.calling import Call, CallableBinary, Observation
from spvcheck.semantics.spirv.concrete import PromisedFloats, UnknownValues, float_of
from spvcheck.semantics.spirv.invocation import StepLimitError
from spvcheck.semantics.symbolic.evaluation import ordered
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError

CALLS = 12
"""For each function. Up to three times as many are tried, to find that many with defined behaviour."""
MOST_STEPS = 4_000
"""Of one invocation of the first binary. The second may take `_SLOWDOWN` times as many as the first took."""
STEPS_IN_ALL = 40_000
"""After these, a function is given no further inputs."""
NOT_COMPARED = "results were not compared"
NOTHING_TO_COMPARE = "no function returns or writes anything"
_SLOWDOWN = 50
_PERTURBED_RUNS = 8
_MARGIN = 4
"""A float may be this many times as far from the nearest result as any perturbed run was."""
_MOST_SHOWN = 8


@dataclass(frozen=True)
class Allowed:
    """What one scalar of the output may be."""

    offset: int
    type: IntegerType | FloatType
    bits: int | None
    """None if it may be anything."""
    tolerance: float = 0.0
    signed_zeros: bool = False

    def admits(self, bits: int) -> bool:
        if self.bits in (None, bits) or not isinstance(self.type, FloatType):
            return self.bits in (None, bits)
        assert self.bits is not None
        expected, actual = float_of(self.type, self.bits), float_of(self.type, bits)
        if expected == actual == 0 and not self.tolerance:
            return not self.signed_zeros
        return abs(actual - expected) <= self.tolerance or (math.isnan(expected) and math.isnan(actual))

    def __str__(self) -> str:
        if self.bits is None:
            return "anything"
        return spelt(self.type, self.bits) + (f" ± {self.tolerance:.2g}" if self.tolerance else "")


class Expected:
    """A call, and what the binary promises for it. Raises UnmodelledError."""

    def __init__(self, program: CallableBinary, call: Call) -> None:
        self.program, self.call = program, call
        self._floats = PromisedFloats(keeps_specials=program.keeps_specials)
        self.nearest = self._run(self._floats)

    def _run(self, floats: PromisedFloats) -> Observation:
        steps = MOST_STEPS if self.call.invocation is not None else STEPS_IN_ALL
        return self.program.run(self.call, UnknownValues(), floats, steps)

    @cached_property
    def _perturbed(self) -> list[Observation] | None:
        """None if rounding decides whether the behaviour is defined, or which imports are called."""
        seeds = range(_PERTURBED_RUNS * self._floats.inexact)
        try:
            runs = [
                self._run(PromisedFloats(seed, keeps_specials=self.program.keeps_specials)) for seed in seeds
            ]
        except UnmodelledError:
            return None
        alike = all(
            one.undefined is FALSE and list(one.outputs) == list(self.nearest.outputs) for one in runs
        )
        return runs if alike else None

    @property
    def is_stable(self) -> bool:
        """Whether rounding leaves all outputs as they are, apart from floats."""
        outputs = [(what, one) for what, memory in self.nearest.outputs.items() for one in memory.written]
        return self._perturbed is not None and all(
            self.allowed(what, one).bits == self.nearest.outputs[what].read(one).known
            for what, one in outputs
        )

    def allowed(self, what: str, place: Place) -> Allowed:
        bits = self.nearest.outputs[what].read(place).known
        others = {one.outputs[what].read(place).known for one in self._perturbed or ()} - {bits}
        if bits is None or self._perturbed is None or None in others:
            return Allowed(*place, None)
        if isinstance(place.type, IntegerType):
            return Allowed(*place, None if others else bits)
        nearest = float_of(place.type, bits)
        numbers = [float_of(place.type, one) for one in others if one is not None]
        errors = [abs(one - nearest) for one in numbers if not (math.isnan(one) and math.isnan(nearest))]
        if not all(map(math.isfinite, errors)):
            return Allowed(*place, None)
        # A minimum or a maximum of two zeros may be either.
        picks = next(self.program.binary.find("OpExtInst"), None) is not None
        return Allowed(
            *place, bits, _MARGIN * max(errors, default=0), self.program.keeps_specials and not picks
        )

    @cached_property
    def outputs(self) -> dict[str, list[Allowed]]:
        layouts = self.nearest.layouts
        return {what: [self.allowed(what, one) for one in found] for what, found in layouts.items() if found}

    def mismatch(self, outputs: Mapping[str, bytes]) -> tuple[str, str, str] | None:
        """The first scalar of a device's outputs that is wrong: which, what it may be, and what it is."""
        for what, content in outputs.items():
            for one in self.outputs.get(what, ()):
                place = Place(one.offset, one.type)
                if not one.admits(bits := int.from_bytes(content[one.offset :][: place.size], "little")):
                    return _named(what, place, self.nearest.layouts[what]), str(one), spelt(one.type, bits)
        return None

    @property
    def inputs(self) -> str:
        """As one line."""
        call, function = self.call, self.program.functions[self.call.function]
        held = (one.pointee if isinstance(one, PointerType) else one for one in function.parameters)
        given = zip(held, call.arguments, strict=True)
        parts = [f"{call.function}({', '.join(_listed(places(one), bits) for one, bits in given if bits)})"]
        for memory, content in call.memory.items():
            view = next(one for one in self.program.views(call.function) if one.memory == memory)
            found = places(view.type, len(content), packed=memory in call.packed)
            bits = [int.from_bytes(content[one.offset :][: one.size], "little") for one in found]
            parts.append(f"{memory} = {_listed(found, bits)}")
        types = self.program.loaded.specializable
        parts += (f"spec_id({id}) = {spelt(types[id], bits)}" for id, bits in call.specialization.items())
        return "; ".join(parts + [f"invocation {call.invocation}"] * bool(call.invocation))


def _listed(found: Sequence[Place], bits: Sequence[int]) -> str:
    shown = [spelt(one.type, number) for one, number in zip(found[:_MOST_SHOWN], bits, strict=False)]
    return shown[0] if len(bits) == 1 else f"[{', '.join(shown + ['…'] * (len(bits) > _MOST_SHOWN))}]"


def expectations(program: CallableBinary, function: str, count: int = CALLS) -> list[Expected]:
    """Calls whose behaviour is defined. Raises UnmodelledError if there are none."""
    return list(_defined(program, calls(program, function), count))


def _defined(program: CallableBinary, candidates: Iterator[Call], count: int) -> Iterator[Expected]:
    found, steps, reason = 0, 0, ""
    tried: list[tuple[object, ...]] = []
    for call in islice(candidates, 3 * count):
        if (key := (call.arguments, call.memory, call.specialization, call.invocation or 0)) in tried:
            continue
        tried.append(key)
        try:
            expected = Expected(program, call)
        except UnmodelledError as error:
            steps, reason = steps + MOST_STEPS, str(error)
        else:
            steps += expected.nearest.steps
            if expected.nearest.undefined is FALSE:
                found += 1
                yield expected
            else:
                why = next(iter(expected.nearest.hazards.behaviour), "a loop depends on an undefined value")
                reason = f"no input has defined behaviour: {why}"
        if found == count or steps > STEPS_IN_ALL:
            break
    if not found:
        raise UnmodelledError(reason)


@dataclass(frozen=True)
class Difference:
    function: str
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

    @property
    def reason(self) -> str | None:
        """Why no fault could have shown."""
        if self.difference or self.compared:
            return None
        nothing = "every result is undefined" if self.exempt else NOTHING_TO_COMPARE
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
) -> Equivalence:
    """Up to the first difference. With `solve`, z3 looks for one more input for each function."""
    first, second, found = CallableBinary(before), CallableBinary(after), Equivalence()
    try:
        functions = [one for one in first.functions if names is None or one in names]
        present = second.functions
    except UnmodelledError as error:
        return Equivalence(skipped={"": str(error)})
    for function in functions:
        if difference := _interface(first, second, function):
            found.difference = difference
        elif function in present:
            try:
                _compare_function(first, second, function, count, solve, found)
            except UnmodelledError as error:
                found.skipped[function] = str(error)
        if found.difference:
            break
    return found


def _interface(first: CallableBinary, second: CallableBinary, name: str) -> Difference | None:
    ours, theirs = first.functions[name], second.functions.get(name)
    if theirs is None:
        is_needed = ours.is_entry or ours.is_exported
        return Difference(name, None, "the function", "defined", "missing") if is_needed else None
    size, other = first.loaded.workgroups.get(ours.id), second.loaded.workgroups.get(theirs.id)
    if size and size != other:
        return Difference(name, None, "the workgroup size", str(size), str(other or "missing"))
    return None


def _compare_function(
    first: CallableBinary, second: CallableBinary, function: str, count: int, solve: bool, found: Equivalence
) -> None:
    def solved() -> Iterator[Expected]:
        if solve and (call := distinguishing.call(first, second, function)):
            expected = Expected(first, call)
            yield from [expected] * (expected.nearest.undefined is FALSE)

    ours, theirs = ({one.memory for one in program.views(function)} for program in (first, second))
    if any(one.startswith("@") for one in theirs - ours) and any(
        one.startswith("@") for one in ours - theirs
    ):
        raise UnmodelledError("the binaries name their global variables differently")
    for expected in chain(_defined(first, calls(first, function), count), solved()):
        found.inputs += 1
        if difference := _difference(expected, second, found):
            found.difference = Difference(function, expected.call, *difference, expected.inputs)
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
                return _named(what, place, ours.layouts[what]), str(allowed), actual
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


def _named(what: str, place: Place, layout: Sequence[Place]) -> str:
    whole = "the result" if what == "result" else what
    if place not in layout:
        return f"byte {place.offset} of {whole}"
    return whole if len(layout) == 1 else f"scalar {layout.index(place)} of {whole}"
