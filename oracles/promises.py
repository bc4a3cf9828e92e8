"""What a binary promises for a call: each scalar of its outputs, exactly, within a bound, or not at all.

Floats are computed to the nearest. For a bound, the call is made again with the errors that a device may
make, to see how far each result can move.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, takewhile

from spvcheck.ir.builtin import FloatType, IntegerType
from spvcheck.semantics.spirv.byte_layout import Place, places
from spvcheck.semantics.spirv.call_inputs import calls, corner_calls, spelt
from spvcheck.semantics.spirv.calling import Call, CallableBinary, Observation, View
from spvcheck.semantics.spirv.concrete import PromisedFloats, UnknownValues, float_of
from spvcheck.semantics.spirv.launch_state import StepLimitError
from spvcheck.semantics.symbolic.terms import FALSE, UnmodelledError

CALLS = 12
"""For each function. Up to three times as many are tried, to find that many with defined behaviour."""
MOST_STEPS = 4_000
"""Of one invocation of a binary."""
STEPS_IN_ALL = 40_000
"""After these, a function is given no further inputs."""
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
                    return (
                        scalar_name(what, place, self.nearest.layouts[what]),
                        str(one),
                        spelt(one.type, bits),
                    )
        return None

    @property
    def inputs(self) -> str:
        """As one line."""
        call, function = self.call, self.program.functions[self.call.function]
        given = zip(function.held, call.arguments, strict=True)
        parts = [f"{call.function}({', '.join(_listed(places(one), bits) for one, bits in given if bits)})"]
        for memory, view in {one.memory: one for one in self.program.views(call.function)}.items():
            content = call.memory[memory]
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
    return list(defined(program, function, count))


def defined(
    program: CallableBinary, function: str, count: int, others: Sequence[View] = ()
) -> Iterator[Expected]:
    """Up to `count` drawn calls, and then up to twice as many corner cases."""
    found, steps, reason = 0, 0, ""
    tried: list[tuple[object, ...]] = []
    is_alone = math.prod(program.entered(function).workgroup or (1,)) == 1
    drawn = takewhile(lambda _: found < count, islice(calls(program, function, others), 3 * count))
    for call in chain(drawn, islice(corner_calls(program, function, others), 2 * count)):
        if (key := (call.arguments, call.memory, call.specialization, call.invocation or 0)) in tried:
            continue
        tried.append(key)
        try:
            expected = Expected(program, call)
        except UnmodelledError as error:
            # The first inputs are small, so a function that is too long for them is so for most.
            if isinstance(error, StepLimitError) and not found and (is_alone or call.invocation is not None):
                raise
            steps, reason = steps + MOST_STEPS, str(error)
        else:
            steps += expected.nearest.steps
            if expected.nearest.undefined is FALSE:
                found += 1
                yield expected
            else:
                why = next(iter(expected.nearest.hazards.behaviour), "a loop depends on an undefined value")
                reason = f"no input has defined behaviour: {why}"
        if steps > STEPS_IN_ALL:
            break
    if not found:
        raise UnmodelledError(reason)


def scalar_name(what: str, place: Place, layout: Sequence[Place]) -> str:
    whole = "the result" if what == "result" else what
    if place not in layout:
        return f"byte {place.offset} of {whole}"
    return whole if len(layout) == 1 else f"scalar {layout.index(place)} of {whole}"
