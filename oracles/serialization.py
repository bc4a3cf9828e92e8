"""MLIR's binary of a module, and the module that it reads back, must hold and do what the module does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from spvcheck.compilers.recipe import PRINT_GENERIC, Halt, Recipe, Trace
from spvcheck.ir.binary import Binary
from spvcheck.ir.binary_structure import TYPE, Change, changes
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.spirv_module import ENTRY_POINT_ABI, ModuleCase, is_spirv_module
from spvcheck.oracles.deserialization import ACCEPTS, VERIFIES, refusal
from spvcheck.oracles.equivalence import NOT_COMPARED, Equivalence, compare
from spvcheck.oracles.meaning import device_evidence, note_evidence
from spvcheck.oracles.oracle import Context, CrossCheck, Oracle, batched
from spvcheck.oracles.reprinting import CUSTOM, Reprinting
from spvcheck.oracles.round_trip import is_round_trip
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.reference.serializer import UnserializableError, serialize
from spvcheck.tools import diagnostics
from spvcheck.tools.producers import target_env
from spvcheck.tools.validator import ValidatorFailedError
from spvcheck.tools.validator_diagnostic import ValidatorDiagnostic

SERIALIZED, DESERIALIZED = "serialization-keeps-module", "deserialization-keeps-module"
SERIALIZED_MEANING, ROUND_TRIP_MEANING = "serialization-keeps-meaning", "round-trip-keeps-meaning"
SERIALIZES = "serializes-valid-modules"
OWN_BINARY = "own_binary"
"""In the evidence: the deserializer refuses what the serializer wrote."""

_CALLS = 4
"""Of each function. Once the structures agree, only the order of instructions and the branches are left."""
_GIVEN, _READ_BACK = 2, 4
"""The outputs of a round trip's recipe that are the serializer's input and the deserializer's output."""


class Serialization(Oracle[Any], CrossCheck[Any]):
    """Both sides go through the reference serializer, which drops what no binary can carry."""

    finds = (SERIALIZED, DESERIALIZED, SERIALIZED_MEANING, ROUND_TRIP_MEANING)
    confirms = (SERIALIZED_MEANING, ROUND_TRIP_MEANING)

    def confirm(self, context: Context[Any], failure: Failure) -> Judgement:
        ours, back = _references(context)
        after = context.trace.binary if failure.property == SERIALIZED_MEANING else back
        if (
            isinstance(ours, bytes)
            and isinstance(after, bytes)
            and (found := _compared(ours, after)).difference
        ):
            return failure.with_evidence(device_evidence(ours, after, found, context.toolchain))
        return failure

    def check(self, context: Context[Any]) -> Iterator[Judgement]:
        theirs, sought = context.trace.binary, context.sought
        if not is_round_trip(context) or theirs is None or (sought and sought.property not in self.finds):
            return
        ours, back = _references(context)
        if not isinstance(ours, bytes):
            yield Skip(
                "inconclusive", f"{NOT_COMPARED}: {ours if isinstance(ours, str) else ours.diagnostic}"
            )
            return
        legs = [_Leg(SERIALIZED, SERIALIZED_MEANING, "is serialized as", ours, theirs)]
        if isinstance(back, bytes) and back != ours:
            legs.append(_Leg(DESERIALIZED, ROUND_TRIP_MEANING, "is deserialized as", ours, back))
        elif isinstance(back, Halt) and not _error(theirs, context.toolchain):
            said = diagnostics.headline(back.diagnostic)[:400]
            message = f"mlir-opt cannot read what the deserializer prints: {said}"
            key = f"the text into one that does not parse: {diagnostics.key(back.diagnostic)}"
            yield Failure("round-trip", DESERIALIZED, key, message, "IR that parses", said)
        elif back and isinstance(back, str):
            yield Skip("inconclusive", f"{NOT_COMPARED}: {back}")
        known = {one.property for one in context.judgements if isinstance(one, Failure)}
        # What was wrong already on the way there is not blamed on the way back.
        seen = {TYPE} if "serialization-keeps-types" in known else set()
        # An error that only MLIR's binary has is `ValidModule`'s to report, and such a binary means nothing.
        error = _error(theirs, context.toolchain)
        invalid = error is not None and error != _error(ours, context.toolchain)
        for leg in legs:
            found = leg.changes()
            new = (one for one in found if one.what not in seen and (one.hint or not invalid))
            yield from map(leg.failure, new)
            seen |= {change.what for change in found}
            if invalid or not all(change.hint for change in found):
                return
            runs = not sought or sought.property in (SERIALIZED_MEANING, ROUND_TRIP_MEANING)
            if runs and (differences := list(leg.meaning(context, explained=bool(seen)))):
                yield from differences
                return


class Misprint(CrossCheck[Any]):
    """The serializer reads the custom form. It is not to blame for an error that this brought in."""

    confirms = ("invalid-binary",)

    def confirm(self, context: Context[Any], failure: Failure) -> Judgement:
        ours = is_round_trip(context) and _references(context)[0]
        if not isinstance(ours, bytes) or _error(ours, context.toolchain) != failure.key:
            return failure
        changed = (one for one in Reprinting().check(context) if isinstance(one, Failure))
        return next((one for one in changed if one.property == CUSTOM), failure)


class Refusals(Oracle[Any]):
    """MLIR must write a valid module, and read its own binary, or say what it does not support."""

    finds = (SERIALIZES, ACCEPTS, VERIFIES)

    def check(self, context: Context[Any]) -> Iterator[Judgement]:
        halt, theirs = context.trace.halt, context.trace.binary
        if not (is_round_trip(context) and halt and halt.how == "rejected" and halt.step > _GIVEN):
            return
        failure = refusal(halt) if theirs else _of_the_serializer(halt, context.case.module)
        witness = failure and (theirs or _references(context)[0])
        if failure and isinstance(witness, bytes) and not _error(witness, context.toolchain):
            context.judgements[:] = [one for one in context.judgements if isinstance(one, Failure)]
            yield failure.with_evidence({OWN_BINARY: True} if theirs else {})


def _of_the_serializer(halt: Halt, module: Operation) -> Failure | None:
    said = diagnostics.headline(halt.diagnostic)[:400]
    if re.search(diagnostics.UNSUPPORTED, said, re.IGNORECASE):
        return None
    named = max((op.symbol for op in module.entry.ops if said.endswith(f" {op.symbol}")), key=len, default="")
    key = " ".join(diagnostics.key(said.removesuffix(named).replace("<id>", "id")).split())
    message, expected = f"the serializer refuses a valid module: {said}", "a binary"
    evidence = {"tool": halt.tool, "step": halt.step, "diagnostic": said}
    return Failure("round-trip", SERIALIZES, key, message, expected, said, evidence)


def _error(binary: bytes, toolchain: Toolchain) -> str | None:
    """The kind of the validator's first."""
    try:
        error = toolchain.validator.first_error(binary, target_env(binary))
    except ValidatorFailedError as failed:
        return str(failed)
    return error and ValidatorDiagnostic.parse(error).key


@dataclass(frozen=True)
class _Leg:
    of_structure: str
    of_meaning: str
    verb: str
    before: bytes
    after: bytes

    def changes(self) -> list[Change]:
        try:
            return changes(Binary.decode(self.before), Binary.decode(self.after))
        except (LookupError, ValueError, RecursionError):
            return [Change("the binary's form", "a module", "words that are no module")]

    def failure(self, change: Change) -> Failure:
        message = f"{change.before} {self.verb} {change.after}"
        return Failure("round-trip", self.of_structure, change.what, message, change.before, change.after)

    def meaning(self, context: Context[Any], *, explained: bool) -> Iterator[Judgement]:
        """A module with nothing to run has still had its structure compared."""
        comparison = _compared(self.before, self.after)
        note_evidence(context, comparison)
        if comparison.difference and not explained:
            yield from comparison.judgements(self.of_meaning)


def _compared(before: bytes, after: bytes) -> Equivalence:
    return compare(before, after, count=_CALLS, solve=False)


@batched
def _references(traces: dict[Any, Trace], toolchain: Toolchain) -> dict[Any, list[bytes | str | Halt]]:
    """Our binaries of the serializer's input and of the deserializer's output, or why there is none."""
    texts = {
        (case, place): str(trace.outputs[place])
        for case, trace in traces.items()
        if isinstance(case, ModuleCase) and not case.passes and len(trace.outputs) > _GIVEN
        for place in (_GIVEN, _READ_BACK)
        if place < len(trace.outputs)
    }
    printed = toolchain.mlir.run([Recipe(text, (PRINT_GENERIC,)) for text in texts.values()])
    found: dict[Any, list[bytes | str | Halt]] = {case: ["", ""] for case in traces}
    for (case, place), trace in zip(texts, printed, strict=True):
        found[case][place == _READ_BACK] = _reference(trace, toolchain)
    return found


def _reference(trace: Trace, toolchain: Toolchain) -> bytes | str | Halt:
    if trace.halt:
        return trace.halt
    top = read_generic(toolchain.mlir.release.unspell(str(trace.outputs[0])))
    module = next(op for op in walk(top) if is_spirv_module(op))
    try:
        # It is for a pass to lower the ABI attributes, and not for the serializer.
        return serialize(module.holding(op.set(ENTRY_POINT_ABI, None) for op in module.entry.ops))
    except UnserializableError as error:
        return str(error)
