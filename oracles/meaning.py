"""A module must compute after its passes what it did before.

The reference serializes both forms, so a fault of MLIR's serializer is not put down to a pass.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Generic, NamedTuple

from spvcheck.compilers.dialect_passes import assume_finite
from spvcheck.compilers.recipe import Optimize, Recipe, Trace
from spvcheck.errors import ToolError
from spvcheck.ir.printer import stored_text
from spvcheck.ir.program import Operation, symbols_in, walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.spirv_module import is_spirv_module, members
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.equivalence import NOT_COMPARED, NOTHING_TO_COMPARE, Equivalence, compare
from spvcheck.oracles.oracle import Case, Context, CrossCheck, Oracle, batched
from spvcheck.oracles.promises import Expected
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.reference.serializer import UnserializableError, serialize
from spvcheck.runtimes.device_calls import on_device
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.semantics.spirv.calling import CallableBinary
from spvcheck.semantics.symbolic.terms import UnmodelledError

KEEPS_MEANING = "keeps-meaning"
OUTPUT_FLAGS = ("--mlir-print-op-generic", "--mlir-print-local-scope")


class Subject(NamedTuple):
    holder: Operation
    """An op that holds `spirv.module`s."""
    step: int
    """The one whose output has them after their passes."""
    passes: Sequence[str]


class KeepsMeaning(Oracle[Case], CrossCheck[Case], Generic[Case]):
    """`subject` gives None for a case whose passes are not meant to keep a module one."""

    finds = confirms = (KEEPS_MEANING,)

    def __init__(self, subject: Callable[[Case], Subject | None]) -> None:
        self._subject = subject
        self._generic = batched(self._reprinted)

    def _output(self, case: Case, trace: Trace) -> str | None:
        subject = self._subject(case)
        return str(trace.outputs[subject.step]) if subject and subject.step < len(trace.outputs) else None

    def _reprinted(self, traces: dict[Case, Trace], toolchain: Toolchain) -> dict[Case, str | None]:
        texts = {case: self._output(case, trace) for case, trace in traces.items()}
        distinct = list(dict.fromkeys(filter(None, texts.values())))
        read = toolchain.mlir.run([Recipe(text, (Optimize(OUTPUT_FLAGS),)) for text in distinct])
        generic = {
            text: str(one.outputs[0]) for text, one in zip(distinct, read, strict=True) if not one.halt
        }
        return {case: generic.get(text or "") for case, text in texts.items()}

    def _changed(self, context: Context[Case]) -> Iterator[tuple[bytes, bytes, Equivalence]]:
        """Each changed module's two binaries, and how they compare. Raises UnserializableError."""
        subject = self._subject(context.case)
        if subject is None or (text := self._generic(context)) is None:
            return
        before = _binaries(context.release.unspell(stored_text(subject.holder)))
        after = _binaries(context.release.unspell(text))
        if len(before) == len(after):
            for (old, names), (new, _) in zip(before, after, strict=True):
                if old != new:
                    yield old, new, _compared(old, new, names, finite=assume_finite(subject.passes))

    def check(self, context: Context[Case]) -> Iterable[Judgement]:
        if context.sought and context.sought.property != KEEPS_MEANING:
            return []
        try:
            comparisons = [found for _, _, found in self._changed(context)]
        except UnserializableError as error:
            return [Skip("inconclusive", f"{NOT_COMPARED}: {error}")]
        for found in comparisons:
            note_evidence(context, found)
        informative = (one for one in comparisons if one.reason != NOTHING_TO_COMPARE)
        return [said for one in informative for said in one.judgements(KEEPS_MEANING)][:1]

    def confirm(self, context: Context[Case], failure: Failure) -> Judgement:
        subject = self._subject(context.case)
        assert subject
        failure = failure.with_evidence({"emitted": str(context.trace.outputs[subject.step])})
        for before, after, found in self._changed(context):
            if found.difference:
                return failure.with_evidence(device_evidence(before, after, found, context.toolchain))
        return failure


def note_evidence(context: Context[Case], found: Equivalence) -> None:
    earlier = context.details.get("evidence") or {}
    context.details["evidence"] = {key: count + earlier.get(key, 0) for key, count in found.evidence.items()}
    context.details["functions"] = merged([context.details.get("functions", {}), found.functions])
    context.executed |= found.compared > 0


def merged(accounts: Iterable[Mapping[str, str | None]]) -> dict[str, str | None]:
    """Of several `Equivalence.functions`. A function that any of them compared has been compared."""
    found: dict[str, str | None] = {}
    for function, reason in (pair for one in accounts for pair in one.items()):
        found[function] = reason and found.get(function, reason)
    return found


def last_pass_step(steps: Sequence[object]) -> int:
    """The last of the runs of mlir-opt that the steps start with, or -1."""
    return len(list(takewhile(lambda step: isinstance(step, Optimize), steps))) - 1


_compared = lru_cache(maxsize=256)(compare)


@lru_cache(maxsize=256)
def _binaries(text: str) -> list[tuple[bytes, frozenset[str]]]:
    """With one triple for all, as a triple computes nothing."""
    modules = (op for op in walk(read_generic(text)) if is_spirv_module(op))
    return [(serialize(one.set("vce_triple", DEFAULT_TARGET.vce)), _public(one)) for one in modules]


def _public(module: Operation) -> frozenset[str]:
    """A pass may fit a private function to its callers."""
    entries = {name for op in members(module, "spirv.EntryPoint") for name in symbols_in(op.get("fn") or "")}
    functions = members(module, "spirv.func")
    return (
        frozenset(op.symbol for op in functions if op.get("sym_visibility") in (None, '"public"')) | entries
    )


def device_evidence(before: bytes, after: bytes, found: Equivalence, toolchain: Toolchain) -> dict[str, str]:
    """Runs both binaries on the call that tells them apart. The first shows whether the device is sound."""
    assert found.difference
    if (call := found.difference.call) is None:
        return {}
    try:
        expected = Expected(CallableBinary(before), call)
        if call.invocation is not None and set(expected.program.entered(call.function).workgroup or ()) - {1}:
            raise CannotRunError("one invocation of a workgroup cannot run alone")
        old, new = (
            expected.mismatch(
                on_device(CallableBinary(one), [call], toolchain.runner, toolchain.validator)[0]
            )
            for one in (before, after)
        )
    except (CannotRunError, UnmodelledError, ToolError) as error:
        return {"on_a_device": f"not run: {error}"}
    if old and expected.program.keeps_specials:
        return {"on_a_device": "not run: Vulkan does not compute the input as OpenCL must"}
    device = {"device": toolchain.runner.device.name}
    if old:
        return device | {"on_a_device": f"the input is wrong too: {old[0]} is {old[2]}", "culprit": "unknown"}
    if new:
        return device | {"on_a_device": f"the input is right, and the output is wrong: {new[0]} is {new[2]}"}
    if found.difference.actual.startswith("undefined"):
        return device | {"on_a_device": "the undefined output happens to give the input's result"}
    return device | {"on_a_device": "both are right", "culprit": "unknown"}
