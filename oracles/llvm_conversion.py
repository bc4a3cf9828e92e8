"""What convert-spirv-to-llvm makes of a function must compute, under mlir-runner, what the source does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from spvcheck.compilers.recipe import Trace
from spvcheck.ir.builtin import Type
from spvcheck.ir.case import Json
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.rewriting import function_type, rewrite
from spvcheck.ir.spirv_dialect import ArrayType, PointerType
from spvcheck.ir.spirv_module import ENTRY_POINT_ABI, ModuleCase, reached, variables
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.equivalence import NOTHING_TO_COMPARE, Difference, Equivalence
from spvcheck.oracles.meaning import note_evidence
from spvcheck.oracles.oracle import Context, Oracle, batched
from spvcheck.oracles.promises import CALLS, Allowed, Expected, expectations
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement
from spvcheck.reference.serializer import UnserializableError, serialize
from spvcheck.runtimes import cpu_functions
from spvcheck.runtimes.cpu_driver import ROW, Bits, Calls, RowSlot
from spvcheck.runtimes.cpu_functions import ConvertedModule, Outcome, Returned
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.semantics.spirv.byte_layout import places
from spvcheck.semantics.spirv.call_inputs import spelt
from spvcheck.semantics.spirv.calling import RESULT, CallableBinary
from spvcheck.semantics.symbolic.terms import UnmodelledError

SAME_RESULT = "same-result-in-llvm"
MOST_CALLS, LANES_IN_ALL = 48, 300
"""A small function gets more than the usual number of calls, as no solver can look for a telling one."""

_IGNORED = (
    "binding", "descriptor_set", "built_in", "location", "linkage_attributes", "spec_id", "arg_attrs",
    ENTRY_POINT_ABI,
)  # fmt: skip
"""By the pass's manual, these have no conversion. So the source is interpreted without them."""


class SameResultInLlvm(Oracle[Any]):
    finds = (SAME_RESULT,)

    def check(self, context: Context[Any]) -> Iterable[Judgement]:
        if not (run := _runs(context)):
            return ()
        found = run.comparison
        note_evidence(context, found)
        if found.reason == NOTHING_TO_COMPARE:
            return ()
        said = found.judgements(SAME_RESULT, run.ending)
        return [one.with_evidence(run.evidence) if isinstance(one, Failure) else one for one in said]


@dataclass(frozen=True)
class _Group:
    """Calls of one function, and what is expected of each."""

    calls: Calls
    outputs: tuple[str, ...]
    """The interpreter's name for each slot."""
    expected: Sequence[Expected]


@dataclass
class _Conversion:
    text: str
    comparison: Equivalence = field(default_factory=Equivalence)
    groups: list[_Group] = field(default_factory=list)
    ending: str = ""
    """Of the call that differs, if it did not return."""
    evidence: dict[str, Any] = field(default_factory=dict)


@batched
def _runs(traces: dict[Any, Trace], toolchain: Toolchain) -> dict[Any, _Conversion | None]:
    runs = {
        case: _planned(case.module, str(trace.outputs[-2]))
        for case, trace in traces.items()
        if isinstance(case, ModuleCase) and case.converts and not trace.halt
    }
    modules = [ConvertedModule(run.text, tuple(one.calls for one in run.groups)) for run in runs.values()]
    for run, outcomes in zip(runs.values(), cpu_functions.run(modules, toolchain.mlir.tools), strict=True):
        for group, outcome in zip(run.groups, outcomes, strict=True):
            if not run.comparison.difference:
                with run.comparison.tallying(group.calls.function):
                    _compare(run, group, outcome)
    return {case: runs.get(case) for case in traces}


class TriedCall(NamedTuple):
    arguments: Sequence[Bits]
    wrong: tuple[int, int] | None
    """The right and the wrong bits of a scalar, if one differs."""


def tried_calls(module: Operation, text: str, function: str, toolchain: Toolchain) -> list[TriedCall]:
    """All of one function's calls that return, and not just the first that goes wrong."""
    groups = [one for one in _planned(module, text).groups if one.calls.function == function]
    converted = ConvertedModule(text, tuple(one.calls for one in groups))
    found = []
    for group, outcome in zip(groups, cpu_functions.run([converted], toolchain.mlir.tools)[0], strict=True):
        returned = outcome.trials if isinstance(outcome, Returned) else ()
        for expected, contents in zip(group.expected, returned, strict=False):
            wrong = _wrong_scalar(group, expected, contents, Equivalence())
            found.append(TriedCall(expected.call.arguments, wrong and (wrong[1]["right"], wrong[1]["wrong"])))
    return found


def _planned(module: Operation, text: str) -> _Conversion:
    run, plain = _Conversion(text), _as_the_pass_sees(module)
    functions = [op for op in plain.entry.ops if op.is_function]
    try:
        program = CallableBinary(serialize(plain)) if functions else None
    except (UnserializableError, UnmodelledError) as error:
        run.comparison.skipped[""] = str(error)
        return run
    for function in functions:
        assert program
        try:
            run.groups += _groups(plain, function, program)
        except (UnmodelledError, CannotRunError) as error:
            run.comparison.skipped[function.symbol] = str(error)
    return run


def _as_the_pass_sees(module: Operation) -> Operation:
    """Plain functions and variables, of one invocation.

    The pass ignores the memory model too. Only GLSL.std.450 keeps infinities and NaNs from being as IEEE 754
    has them, which is how the interpreter treats them under OpenCL's model.
    """

    def plain(op: Operation) -> Sequence[Operation]:
        for name in _IGNORED:
            op = op.set(name, None)
        return () if op.get("fn") else (op,)

    if not any(op.name.startswith("spirv.GL.") for op in walk(module)):
        module = module.set("memory_model", "#spirv.memory_model<OpenCL>")
    return rewrite(module.set("vce_triple", DEFAULT_TARGET.vce), plain)


def _groups(module: Operation, function: Operation, program: CallableBinary) -> Iterator[_Group]:
    name = next((one.name for one in program.functions.values() if one.symbol == function.symbol), None)
    if name is None:
        raise UnmodelledError("the binary does not name it")
    ops = walk(function, *reached(module, function))
    size = sum(max((getattr(one.type, "lanes", 1) for one in op.operands), default=1) for op in ops)
    expected = expectations(program, name, min(MOST_CALLS, max(CALLS, LANES_IN_ALL // size)))
    (parameters, results), first, types = function_type(function), expected[0].call, variables(module)
    names = {one.memory: program.loaded.types.names[one.id] for one in program.views(name)}
    initialized = {op.symbol for op in module.entry.ops if op.get("initializer")} & {*names.values()}

    def held(memory: str, content: bytes) -> Bits:
        found = places(types[names[memory]].pointee, len(content))
        return tuple(int.from_bytes(content[one.offset : one.offset + one.size], "little") for one in found)

    def trial(one: Expected) -> tuple[Bits | None, ...]:
        memory = one.call.memory.items()
        return *one.call.arguments, *(None if names[n] in initialized else held(n, at) for n, at in memory)

    inputs = (
        *(_slot(type_, len(bits)) for type_, bits in zip(parameters, first.arguments, strict=True)),
        *(_slot(types[names[n]], len(held(n, content)), names[n]) for n, content in first.memory.items()),
    )
    result = _slot(results[0], len(places(results[0]))) if results else None
    outputs = (*(f"argument {number}" for number in range(len(parameters))), *first.memory, RESULT)
    # Only a new process gives a global its initial value again.
    for some in ([one] for one in expected) if initialized else [expected]:
        yield _Group(Calls(function.symbol, inputs, result, tuple(map(trial, some))), outputs, some)


def _slot(type_: Type, scalars: int, variable: str = "") -> RowSlot:
    """With a runtime array of such a length that it holds that many scalars."""
    empty, single = (len(RowSlot(type_, variable, length).extent.scalars) for length in (0, 1))
    if isinstance(type_, PointerType) and 0 < single == empty < scalars:
        type_ = replace(type_, pointee=ArrayType(scalars // empty, type_.pointee))
    slot = RowSlot(type_, variable, (scalars - empty) // (single - empty) if single > empty else 0)
    if len(slot.extent.scalars) != scalars:
        raise CannotRunError(f"the CPU cannot be given {scalars} scalars as {type_}")
    return slot


def _compare(run: _Conversion, group: _Group, outcome: Outcome) -> None:
    found, function = run.comparison, group.calls.function
    if not isinstance(outcome, Returned):
        found.skipped[function] = str(outcome)
        return
    for expected, trial, contents in zip(
        group.expected, group.calls.trials, [*outcome.trials, None], strict=False
    ):
        found.inputs += 1
        if contents is not None and (wrong := _wrong_scalar(group, expected, contents, found)):
            texts, printed = wrong
        elif contents is None and expected.is_stable:
            texts, printed, run.ending = ("the call", "done", f"{outcome.ending}"), None, f"{outcome.ending}"
        else:
            continue
        found.compared += 1
        found.difference = Difference(function, expected.call, *texts, expected.inputs)
        driver = cpu_functions.lone_driver(run.text, replace(group.calls, trials=(trial,)))
        script = {"driver": driver, "length": group.calls.length, "scalar": printed}
        run.evidence = {"emitted": run.text.rstrip(), "on_cpu": script}
        return


def _wrong_scalar(
    group: _Group, expected: Expected, contents: Sequence[Bits], found: Equivalence
) -> tuple[tuple[str, str, str], Json] | None:
    """Its name and its two values, and where the driver prints it."""
    calls = group.calls
    for slot, offset, what, scalars in zip(calls.slots, calls.offsets, group.outputs, contents, strict=False):
        if not scalars or (what != RESULT and not isinstance(slot.type, PointerType)):
            continue
        memory, layout = expected.nearest.outputs[what], expected.nearest.layouts[what]
        for number, (place, bits) in enumerate(zip(layout, scalars, strict=True)):
            nearest = memory.read(place).known
            # Bounds take several runs of the interpreter, and most results need none.
            allowed = Allowed(*place, nearest) if nearest in (None, bits) else expected.allowed(what, place)
            if allowed.admits(bits):
                found.compared += allowed.bits is not None and place in memory.written
                found.exempt += allowed.bits is None
                continue
            whole = "the result" if what == RESULT else what
            name = f"scalar {number} of {whole}" if layout[1:] else whole
            start, width = slot.extent.scalars[number]
            printed = {
                "bit": 8 * (len(ROW) + offset) + start,
                "width": width,
                "right": nearest,
                "wrong": bits,
            }
            return (name, str(allowed), spelt(place.type, bits)), printed
    return None
