"""Running users' functions as kernels, without blaming them for what the wrapping does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from spvcheck import families
from spvcheck.compilers.recipe import Step
from spvcheck.families.files import hosting, source_names, wrapping
from spvcheck.families.files.file_case import is_kernel
from spvcheck.families.files.units import Unit
from spvcheck.ir.case import Json
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.completion import UNPARSED
from spvcheck.oracles.proof import DEFINED, Proof
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Result, Skip
from spvcheck.semantics.interpreter import defined_as_drawn
from spvcheck.semantics.symbolic.source import WITHIN_RANGES, Source
from spvcheck.semantics.symbolic.terms import TRUE, UnmodelledError
from spvcheck.userfiles.faults import Fault, Request, examine

MOST_PARTS = 64

_CHANGED_IN_TRANSIT = Skip(
    "inconclusive", "its results cannot be judged: values of its types come back changed from an empty kernel"
)
_ANY_WRONG_RESULT = Failure("wrong-result", "same-result", "", "")


@dataclass
class Run:
    kernel: KernelCase | None = None
    names: source_names.Names = field(default_factory=dict)
    limits: tuple[str, ...] = ()
    is_plain: bool = False
    """Whether it is of a function that is no `gpu.func`."""
    executed: bool = False
    proof: Json | None = None
    faults: list[Fault] = field(default_factory=list)
    restated_faults: list[Fault] = field(default_factory=list)
    """Failures to compile that the wrapping may have caused."""
    skips: list[Skip] = field(default_factory=list)


def run_all(
    functions: Sequence[tuple[Unit, tuple[Step, ...]]], request: Request, toolchain: Toolchain
) -> list[Run]:
    """Each function comes with the steps of its RUN line. Where those do more, it is run through them too."""
    runs = [_wrapped(unit, request, toolchain) for unit, _ in functions]
    seconds = {
        number: second
        for number, (unit, steps) in enumerate(functions)
        if steps and (second := _wrapped(unit, replace(request, steps=steps), toolchain)).kernel
        if second.kernel != runs[number].kernel
    }
    _judge([*runs, *seconds.values()], toolchain)
    for number, second in seconds.items():
        run = runs[number]
        if wrong := [one for one in second.faults if _is_about_results(one.failure)]:
            run.faults += wrong
            run.proof = second.proof
    return runs


def _judge(runs: Sequence[Run], toolchain: Toolchain) -> None:
    """Three batches: the kernels, the parts of those that did not do well, and controls for failures."""
    family = families.load("kernels")
    results = examine(family, (run.kernel for run in runs if run.kernel), toolchain)
    parts = [_parts(run.kernel, results[run.kernel]) if run.kernel else [] for run in runs]
    results |= examine(family, (part for group in parts for part in group), toolchain)
    failed = [_failures(run.kernel, group, results) for run, group in zip(runs, parts, strict=True)]
    controls = (one for group in failed for case, failure in group for one in _controls(case, failure))
    results |= examine(family, (one for one in controls if one not in results), toolchain)
    for run, group in zip(runs, failed, strict=True):
        if run.kernel is None:
            continue
        whole = results[run.kernel]
        run.executed = whole.executed
        run.skips = list(map(_as_ours, whole.skips))
        for case, failure in group:
            _attribute(Fault(family, case, failure), run, results)
        if "proof" in whole.details:
            run.proof = _proof(run, Proof(**whole.details["proof"])).to_json()
        if whole.failures and not (run.executed or run.skips):
            run.skips.append(Skip("inconclusive", f"not run: as a kernel, {whole.failures[0].message}"))


def _proof(run: Run, of_kernel: Proof) -> Proof:
    """What the kernel's proof, and the faults of its parts, say of the function."""
    for fault in run.faults:
        if _is_about_results(fault.failure):
            return Proof(
                "refuted",
                f"for {source_names.inputs(fault.case, fault.failure, run.names)}: {fault.source_message}",
            )
    if _CHANGED_IN_TRANSIT in run.skips:
        return Proof("inconclusive", "a fault cannot be told from the wrapping's")
    if of_kernel.answer != "proved":
        return of_kernel
    # A user declares no ranges: the wrapping keeps subscripts in bounds, or says what more it did.
    detail = of_kernel.detail.replace(WITHIN_RANGES, "subscripts within their bounds")
    return Proof("proved", "; with ".join([detail, *run.limits]))


def first_wrong_result(unit: Unit, request: Request, toolchain: Toolchain) -> Fault | str | None:
    """For a reduction: the smallest part that is wrong, or else undefined; else why none ran, if none did."""
    family, run = families.load("kernels"), _wrapped(unit, request, toolchain)
    if run.kernel is None:
        return next((one.reason.removeprefix("not run: ") for one in run.skips), None)
    wholes, results = [run.kernel], []
    if run.kernel.launch.invocations == 1:
        wholes.insert(0, hosting.hosted(run.kernel))
    undefined: list[Fault] = []
    # Small kernels reach a device sooner than whole ones, and leave less to reduce.
    for whole in dict.fromkeys(wholes):
        kernels = list(dict.fromkeys([*sorted(hosting.parts(whole), key=lambda one: len(one.ops)), whole]))
        judge = family.attempt(kernels, toolchain)
        for kernel in kernels:
            results.append(judge(kernel, _ANY_WRONG_RESULT))
            if wrong := [one for one in results[-1].failures if one.kind == "wrong-result"]:
                return Fault(family, kernel, wrong[0])
            undefined += [
                Fault(family, kernel, one) for one in results[-1].failures if one.property == DEFINED
            ]
    if undefined:
        return undefined[0]
    if any(result.executed for result in results):
        return None
    return next((one.reason for one in results[-1].skips), "it does not run")


def _wrapped(unit: Unit, request: Request, toolchain: Toolchain) -> Run:
    release = toolchain.mlir.release
    try:
        wrapped = wrapping.wrap(unit, release, request.steps, emulate=request.emulate)
    except UnmodelledError as error:
        return Run(skips=[Skip("inconclusive", f"not run: {error}")])
    if not (wrapped.kernel.ops or wrapped.kernel.arguments):
        return Run()
    return Run(
        replace(wrapped.kernel, prove=request.prove), wrapped.names, wrapped.limits, not is_kernel(unit.op)
    )


def _is_about_results(failure: Failure) -> bool:
    return failure.kind == "wrong-result" or failure.property == DEFINED


def _parts(kernel: KernelCase, result: Result) -> list[KernelCase]:
    """One op that is refused, undefined or wrong must not hide what another does."""
    compiled_only = kernel.target.is_kernel and result.verdict == "inconclusive"
    wrong = any(map(_is_about_results, result.failures))
    proved = result.details.get("proof", {}).get("answer") == "proved"
    passed = (result.executed or proved) and not wrong
    if compiled_only or (passed and not _leaves_inputs_out(kernel, proved=proved)):
        return []
    parts = list(islice(dict.fromkeys(hosting.parts(kernel)), MOST_PARTS))
    return parts if len(parts) > 1 else []


def _leaves_inputs_out(kernel: KernelCase, *, proved: bool) -> bool:
    """Inputs for which one op is undefined are still good for the ops that do not depend on it."""
    if proved:
        return Source(kernel).premise is not TRUE
    return kernel.launch.invocations == 1 and not defined_as_drawn(kernel).all()


def _failures(
    kernel: KernelCase | None, parts: list[KernelCase], results: dict[KernelCase, Result]
) -> list[tuple[KernelCase, Failure]]:
    """One of each property and key from each part, and from the whole where no part shows it."""
    found = {(part, one.property, one.key): one for part in parts for one in results[part].failures[::-1]}
    shown = {(property, key) for _, property, key in found}
    for one in results[kernel].failures[::-1] if kernel else ():
        if kernel and (one.property, one.key) not in shown:
            found[kernel, one.property, one.key] = one
    return [(case, failure) for (case, _, _), failure in found.items()]


def _controls(case: KernelCase, failure: Failure) -> list[KernelCase]:
    if _is_about_results(failure):
        return [echo] if (echo := hosting.echo(case)).arguments else []
    return [hosting.unobserved(case), hosting.arguments_only(case)]


def _attribute(fault: Fault, run: Run, results: dict[KernelCase, Result]) -> None:
    """A `gpu.func` has a binary of its own, so only a plain function's is judged in its place."""
    case, failure = fault.case, fault.failure
    shown = [[one for one in results[c].failures if fault.is_like(one)] for c in _controls(case, failure)]
    if not _is_about_results(failure):
        without_outputs, without_ops = shown
        if run.is_plain and without_outputs and not without_ops:
            run.faults.append(Fault(fault.family, hosting.unobserved(case), without_outputs[0]))
        else:
            run.restated_faults.append(fault)
    elif any(shown):
        run.skips.append(_CHANGED_IN_TRANSIT)
    else:
        run.faults.append(replace(fault, source_message=source_names.message(case, failure, run.names)))


def _as_ours(skip: Skip) -> Skip:
    """A user's op can have a form that the reference does not write as the subject reads it."""
    if skip.verdict == "error" and UNPARSED in skip.reason:
        return Skip("inconclusive", f"not run: the reference cannot restate it: {skip.reason}")
    return skip
