"""Saying what was done to a unit: the pipelines, the changes to its text, and where it was not run."""

from collections.abc import Iterator, Mapping

from spvcheck import families
from spvcheck.compilers.releases import Release
from spvcheck.families.files import file_pipelines, reading, runline
from spvcheck.families.files.reading import Chunk
from spvcheck.ir.program import Operation
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Skip
from spvcheck.semantics.interpreter import interpret
from spvcheck.userfiles.faults import Request
from spvcheck.userfiles.inspection import Examined
from spvcheck.userfiles.running import INPUTS_LEFT_OUT, Run, is_canonicalized


def account(one: Examined, chunk: Chunk, module: Operation, request: Request, toolchain: Toolchain) -> None:
    assert one.unit
    release, run = toolchain.mlir.release, one.run or Run()
    ran = one.checked != "compiled"
    kernels = {_pipeline(each, release): each for each in (run, *run.others) if each.kernel}
    one.tried = [*(file_pipelines.shown(case.steps, release) for case in (*one.cases, *one.more)), *kernels]
    used = (
        [file_pipelines.shown(one.best.steps, release)]
        if one.best and (request.steps or not (ran and kernels))
        else []
    )
    used += [text for text, each in kernels.items() if ran and (each.executed or each.is_proved)]
    for fault in one.faults:
        if fault.family.name in ("files", "kernels") or getattr(fault.case, "converts", False):
            used.append(file_pipelines.shown(fault.family.recipe(fault.case, release).steps, release))
    one.used = list(dict.fromkeys(used))
    one.changes = [*one.unit.changes, *(run.wrapped.changes if ran and run.wrapped else ())]
    if ran:
        _compare_pipelines(one, run, kernels)
        one.notes += [
            *_unwritten(run),
            *_subgroups(run),
            *([run.why_not_run] if run.why_not_run and run.is_proved else []),
        ]
    if request.inputs and one.run and not one.unit.inputs:
        one.notes.append("the arrays of --inputs do not fit its arguments")
    elif one.unit.inputs and run.kernel and run.executed and not interpret(run.kernel).runnable[0]:
        one.skips.append(Skip("inconclusive", INPUTS_LEFT_OUT))
    if (op := run.stopped_at) and not (ran and (one.faults or run.is_proved)):
        flags = runline.parser_flags(request.steps, chunk.run_lines)
        one.not_run_at = {"op": op.name, "line": reading.line_of(op, module, chunk, toolchain.mlir, flags)}


def _unwritten(run: Run) -> Iterator[str]:
    """The parts of its outputs that the launch does not cover."""
    if not (run.kernel and run.wrapped and run.executed) or run.kernel.launch.invocations == 1:
        return
    expectation = interpret(run.kernel)
    for number, value in enumerate(run.wrapped.parameters):
        if value in expectation.outputs and not (written := expectation.written(value).any(axis=0)).all():
            yield f"the launch writes {written.sum()} of the {written.size} scalars of argument {number}"


def _subgroups(run: Run) -> Iterator[str]:
    if run.why_interpreted:
        yield f"its binary was interpreted, as {run.why_interpreted}"
    ran = [one.kernel.target for one in run.resized if one.kernel and one.executed]
    if sizes := [str(target.subgroup_size) for target in ran if run.kernel and target != run.kernel.target]:
        yield f"it also ran with subgroups of {', '.join(sizes)} invocations"


def _pipeline(run: Run, release: Release) -> str:
    return file_pipelines.shown(families.load("kernels").recipe(run.kernel, release).steps, release)


def _compare_pipelines(one: Examined, run: Run, kernels: Mapping[str, Run]) -> None:
    """A proof holds for some of the pipelines. Each that got less far than the first gets a note."""
    for other in run.others:
        how = "with canonicalization" if other is run.others[0] else "with the passes of the RUN line"
        if other.skips and not (run.skips or other.faults):
            one.notes.append(f"{how}: {other.skips[0].reason}")
        elif run.is_proved and other.proof and not other.is_proved:
            one.notes.append(f"{how}: not proved: {other.proof['detail']}")
    if run.proof and run.is_proved:
        proved = {text: each.kernel for text, each in kernels.items() if each.is_proved and each.kernel}
        ways = {"with" if is_canonicalized(kernel) else "without" for kernel in proved.values()}
        detail = f"{run.proof['detail']}; {' and '.join(sorted(ways))} canonicalization"
        run.proof = run.proof | {"detail": detail, "pipelines": list(proved)}
