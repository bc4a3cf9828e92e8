"""Judging any module for crashes, hangs, invalid IR and invalid binaries."""

import re
from collections.abc import Callable, Sequence

from spvcheck.compilers.mlir_opt import MlirSubject
from spvcheck.compilers.recipe import Optimize, Recipe, Serialize, Trace
from spvcheck.errors import InputError
from spvcheck.families.files import authorship
from spvcheck.families.files.file_case import FileCase, target_text
from spvcheck.ir.binary import Binary, MalformedError
from spvcheck.ir.parser import parse_target
from spvcheck.ir.target import DEFAULT_TARGET, Target
from spvcheck.oracles import completion, triple, validity
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement, Result, Skip

_FRAME = re.compile(r"^\s*#?\d+ +(?:\S+ +)?0x[0-9a-f]*([0-9a-f]{3})\b", re.MULTILINE)
# The signal handler's four frames, and three of the crash itself.
_FRAMES_COMPARED = 7
_UNFINISHED = re.compile(
    r"no spirv\.module was produced|must have 'vce_triple'|unhandled.*(?:entry_point|interface_var)"
)
_NO_ENTRY_POINTS = Skip("inconclusive", "not validated: no pass has made its entry points")


def subject_of(toolchain: Toolchain) -> MlirSubject:
    if toolchain.mlir is None:
        raise InputError("the reference subject does not read files")
    return toolchain.mlir


def examine(cases: Sequence[FileCase], toolchain: Toolchain) -> list[Result]:
    traces = subject_of(toolchain).run([case.recipe for case in cases])
    return [judge(case, trace, toolchain) for case, trace in zip(cases, traces, strict=True)]


def judge(case: FileCase, trace: Trace, toolchain: Toolchain) -> Result:
    """The details say whether the steps ask for a binary, and whether the passes left too much undone
    for one. `disowned` has the property and the key of each error that may be the user's own.
    """
    judgements = list(completion.judge(trace))
    unfinished = bool(trace.halt and _UNFINISHED.search(trace.halt.diagnostic))
    if trace.binary is not None:
        serialized = str(trace.outputs[trace.outputs.index(trace.binary) - 1])
        unfinished = ".entry_point_abi" in serialized and ".EntryPoint " not in serialized
        # A module that cannot be read back has a binary all the same.
        judgements = [one for one in judgements if isinstance(one, Failure) and one.kind != "invalid-ir"]
        judgements += [_NO_ENTRY_POINTS] if unfinished else _validated(case, trace.binary, toolchain)
    skips = {one: authorship.skip(case, one) for one in judgements if isinstance(one, Failure)}
    said = [(skips[one] or one) if isinstance(one, Failure) else one for one in judgements]
    return Result(
        tuple(one for one in said if one is not authorship.LIBRARY),
        details={
            "serializes": Serialize() in case.steps,
            "unfinished": unfinished,
            "disowned": [(one.property, one.key) for one, skip in skips.items() if skip],
        },
    )


def _validated(case: FileCase, binary: bytes, toolchain: Toolchain) -> Sequence[Judgement]:
    if authorship.is_written(case.module):
        return triple.judge(
            binary, _target(case, binary), toolchain, deduced=authorship.deduces(case)
        ).judgements
    return validity.examine(binary, _target(case, binary), toolchain).judgements


def _target(case: FileCase, data: bytes) -> Target:
    """The file's own, else whatever the binary declares."""
    try:
        return parse_target(target_text(case.module) or "")
    except InputError:
        try:
            binary = Binary.decode(data)
        except MalformedError:
            return DEFAULT_TARGET
        return Target(binary.version, frozenset(binary.capabilities), frozenset(binary.extensions))


def attempt(cases: Sequence[FileCase], toolchain: Toolchain) -> Callable[[FileCase, Failure], Result]:
    """Compiles only when asked: that case, and those after it that take the same steps.

    Where a crash or a hang is sought, a run ends at the first one, since they are costly.
    """
    subject = subject_of(toolchain)
    traces: dict[FileCase, Trace] = {}

    def answer(case: FileCase, sought: Failure) -> Result:
        if case not in traces:
            batch = [one for one in cases[cases.index(case) :] if one.steps == case.steps]
            step = case.steps[0]
            if sought.kind in ("crash", "hang") and case.steps == (step,) and isinstance(step, Optimize):
                survivors, halt = subject.first_death(step, [one.recipe.source for one in batch])
                made = [Trace(())] * survivors + ([Trace((), halt)] if halt else [])
            else:
                made = subject.run([one.recipe for one in batch])
            traces.update(zip(batch, made, strict=False))
        return judge(case, traces[case], toolchain)

    return answer


def shows(recipe: Recipe, case: FileCase, sought: Failure, toolchain: Toolchain) -> Failure | None:
    """The fault as another spelling of the case shows it, alone in a process."""
    (trace,) = subject_of(toolchain).run([recipe])
    return next((one for one in judge(case, trace, toolchain).failures if same_place(sought, one)), None)


def same_place(one: Failure, other: Failure) -> bool:
    """Whether two failures are one fault. Crashes that name no cause must have the same stack, too."""
    if (one.property, one.key) != (other.property, other.key):
        return False
    return not is_nameless(one) or addresses(one) == addresses(other)


def is_nameless(failure: Failure) -> bool:
    return failure.kind == "crash" and failure.key == failure.evidence.get("ending")


def addresses(failure: Failure) -> list[str]:
    """The top frames' offsets in their pages: all that address-space randomisation leaves alone."""
    return _FRAME.findall(failure.evidence.get("stderr", ""))[:_FRAMES_COMPARED]
