"""Running users' functions as kernels, without blaming them for what the wrapping does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from spvcheck import families
from spvcheck.compilers.dialect_passes import CANONICALIZE
from spvcheck.compilers.recipe import Step
from spvcheck.families.files import hosting, source_names, wrapping
from spvcheck.families.files.file_case import is_kernel
from spvcheck.families.files.host_interface import tensor_bits
from spvcheck.families.files.units import Unit
from spvcheck.ir.builtin import F32, I32, TensorType
from spvcheck.ir.case import Json
from spvcheck.ir.kernel import KernelCase, Launch
from spvcheck.ir.program import Operation, types_of
from spvcheck.oracles.completion import UNPARSED
from spvcheck.oracles.proof import DEFINED, Proof
from spvcheck.oracles.special_values import suits
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import UNCHANGED, Failure, Result, Skip
from spvcheck.runtimes.subgroup_layout import offered_sizes
from spvcheck.semantics.interpreter import defined_as_drawn, interpret
from spvcheck.semantics.ops import collectives
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.symbolic.source import WITHIN_RANGES, Source
from spvcheck.semantics.symbolic.terms import TRUE, UnmodelledError
from spvcheck.semantics.upgrading import UnmodelledOpError
from spvcheck.userfiles import witnesses
from spvcheck.userfiles.faults import Fault, Request, examine

MOST_PARTS = 64
INPUTS_LEFT_OUT = "the values of --inputs were not run: the source is undefined or unspecified for them"
AS_A_KERNEL = "not run: as a kernel, "

_CHANGED_IN_TRANSIT = Skip(
    "inconclusive", "its results cannot be judged: values of its types come back changed from an empty kernel"
)
_CANNOT_COPY = Skip("error", "the compiler gets even a kernel wrong that only copies 32-bit values")
# The wrapping adds no barrier, no atomic and no rounding mode.
_NEVER_THE_WRAPPING = (
    "atomic-scope",
    "atomic-update",
    "barrier-scope",
    "barrier-semantics",
    "group-scope",
    "rounding-mode",
)
_ANY_WRONG_RESULT = Failure("wrong-result", "same-result", "", "")


@dataclass
class Run:
    kernel: KernelCase | None = None
    wrapped: wrapping.Wrapped | None = None
    is_plain: bool = False
    """Whether it is of a function that is no `gpu.func`."""
    executed: bool = False
    evidence: Json | None = None
    proof: Json | None = None
    faults: list[Fault] = field(default_factory=list)
    restated_faults: list[Fault] = field(default_factory=list)
    """Failures to compile that the wrapping may have caused."""
    skips: list[Skip] = field(default_factory=list)
    stopped_at: Operation | None = None
    """The op of the file because of which it was not run."""
    others: list["Run"] = field(default_factory=list)
    """Through other passes."""
    resized: list["Run"] = field(default_factory=list)
    """With the other subgroup sizes that the device has, and for special values with one workgroup."""
    why_interpreted: str | None = None
    """Why no device ran it, if its binary was interpreted instead."""
    why_not_run: str | None = None
    """Why it was not run, if a proof has settled it all the same."""

    @property
    def binds_arguments(self) -> bool:
        # The kernels family is slow to load.
        from spvcheck.families.kernels import binding

        return bool(self.kernel and binding.steps(self.kernel))

    @property
    def is_proved(self) -> bool:
        return bool(self.proof and self.proof["answer"] == "proved")


def run_all(
    functions: Sequence[tuple[Unit, tuple[Step, ...]]], request: Request, toolchain: Toolchain
) -> list[Run]:
    """Each function comes with the steps of its RUN line."""
    runs = [_with_others(unit, steps, request, toolchain) for unit, steps in functions]
    for run in runs:
        run.resized = [Run(kernel, run.wrapped, run.is_plain) for kernel in _resized(run.kernel, toolchain)]
    _judge([*runs, *(other for run in runs for other in (*run.others, *run.resized))], toolchain)
    for run in runs:
        for other in (*run.others, *run.resized):
            _merge(run, other)
    return runs if request.steps else _with_detours(runs, toolchain)


def _is_refused(run: Run) -> bool:
    return any(one.verdict == "rejected" for one in run.skips)


def _detours(run: Run, toolchain: Toolchain) -> list[Run]:
    # The kernels family is slow to load.
    from spvcheck.families.kernels.pipelines import detours

    kernels = detours(run.kernel, toolchain.mlir.release) if run.kernel else []
    return [Run(kernel, run.wrapped, run.is_plain) for kernel in kernels]


def _with_detours(runs: Sequence[Run], toolchain: Toolchain) -> list[Run]:
    """In the place of a run that was refused, the first that earlier passes get through."""
    tries = [_detours(run, toolchain) if _is_refused(run) else [] for run in runs]
    _judge([one for group in tries for one in group], toolchain)
    chosen = []
    for run, group in zip(runs, tries, strict=True):
        chosen.append(next((one for one in group if not _is_refused(one)), run))
        if chosen[-1] is not run:
            _merge(chosen[-1], run)
    return chosen


def is_canonicalized(kernel: KernelCase) -> bool:
    return CANONICALIZE in kernel.passes or any(CANONICALIZE in one for one in kernel.before)


def _with_others(unit: Unit, steps: tuple[Step, ...], request: Request, toolchain: Toolchain) -> Run:
    """Unless the user names passes, it also runs with canonicalization, and through its RUN line's."""
    run = _wrapped(unit, request, toolchain)
    if run.kernel and not request.steps:
        kernel = replace(run.kernel, before=(f"--{CANONICALIZE}",), passes=(CANONICALIZE,))
        run.others.append(Run(kernel, run.wrapped, run.is_plain))
    own = _wrapped(unit, replace(request, steps=steps), toolchain) if steps else Run()
    if own.kernel and own.kernel not in [one.kernel for one in (run, *run.others)]:
        run.others.append(own)
    return run


def _resized(kernel: KernelCase | None, toolchain: Toolchain) -> list[KernelCase]:
    if not kernel:
        return []
    small = replace(kernel, launch=Launch(kernel.launch.workgroup), special_values=True, prove=False)
    resized = [small] if suits(small) and not kernel.special_values else []
    # An op's width may tie it to the subgroup size of its target.
    if kernel.target.is_kernel or not collectives.suits_any_size(kernel.operations):
        return resized
    sizes = set(offered_sizes(toolchain.runner, kernel.launch.workgroup)) - {kernel.target.subgroup_size}
    targets = (replace(kernel.target, subgroup_size=size) for size in sorted(sizes))
    return [*resized, *(replace(kernel, target=target, prove=False) for target in targets)]


def _merge(run: Run, other: Run) -> None:
    """Other passes add the faults that only they bring on."""

    def is_new(fault: Fault) -> bool:
        if _is_about_results(fault.failure):
            return all(
                one.case.module != fault.case.module for one in run.faults if _is_about_results(one.failure)
            )
        return not any(one.is_like(fault.failure) for one in (*run.faults, *run.restated_faults))

    faults, restated = (list(filter(is_new, group)) for group in (other.faults, other.restated_faults))
    wrong = [any(_is_about_results(one.failure) for one in group) for group in (run.faults, faults)]
    if wrong == [False, True]:
        run.proof = other.proof
    run.faults += faults
    run.restated_faults += restated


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
        if run.kernel is None or run.wrapped is None:
            continue
        whole = results[run.kernel]
        run.executed, run.evidence = whole.executed, whole.details.get("evidence")
        run.why_not_run = whole.details.get("why_not_run")
        run.why_interpreted = whole.details.get("why_interpreted")
        run.stopped_at = run.wrapped.origins.get(whole.details.get("not_run_at", ""))
        run.skips = list(map(_as_ours, whole.skips))
        for case, failure in group:
            _attribute(Fault(family, case, failure), run, results)
        if "proof" in whole.details:
            run.proof = _proof(run, Proof(**whole.details["proof"])).to_json()
        if whole.failures and not (run.executed or run.skips):
            run.skips.append(Skip("inconclusive", AS_A_KERNEL + whole.failures[0].message))


def _proof(run: Run, of_kernel: Proof) -> Proof:
    """What the kernel's proof, and the faults of its parts, say of the function."""
    assert run.wrapped
    for fault in run.faults:
        if fault.witness:
            return Proof("refuted", f"for the finding's witness: {fault.message}")
        if _is_about_results(fault.failure):
            inputs = source_names.inputs(fault.case, fault.failure, run.wrapped.names)
            return Proof("refuted", f"for {inputs}: {fault.message}")
    if _CHANGED_IN_TRANSIT in run.skips:
        return Proof("inconclusive", "a fault cannot be told from the wrapping's")
    if of_kernel.answer != "proved":
        return of_kernel
    # A user declares no ranges: the wrapping keeps subscripts in bounds, or says what more it did.
    detail = of_kernel.detail.replace(WITHIN_RANGES, "subscripts within their bounds")
    return Proof("proved", "; ".join(["; with ".join([detail, *run.wrapped.limits]), *run.wrapped.swaps]))


def first_wrong_result(unit: Unit, request: Request, toolchain: Toolchain) -> Fault | str | None:
    """For a reduction: the smallest part that is wrong, or else undefined; else why none ran, if none did."""
    family, run = families.load("kernels"), _with_others(unit, (), request, toolchain)
    if run.kernel is None:
        return next((one.reason.removeprefix("not run: ") for one in run.skips), None)
    wholes, results = [run.kernel], []
    if run.kernel.launch.invocations == 1:
        wholes.insert(0, hosting.hosted(run.kernel))
    wholes += [other.kernel for other in (*run.others, *_detours(run, toolchain)) if other.kernel]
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
        return INPUTS_LEFT_OUT if unit.inputs and not interpret(run.kernel).runnable[0] else None
    return next((one.reason for one in results[-1].skips), "it does not run")


def _wrapped(unit: Unit, request: Request, toolchain: Toolchain) -> Run:
    release = toolchain.mlir.release
    try:
        wrapped = wrapping.wrap(unit, release, request.steps, emulate=request.emulate)
    except UnmodelledError as error:
        op = error.op if isinstance(error, UnmodelledOpError) else None
        return Run(skips=[Skip("inconclusive", f"not run: {error}")], stopped_at=op)
    kernel = replace(wrapped.kernel, prove=request.prove, special_values=suits(wrapped.kernel))
    return Run(kernel, wrapped, not is_kernel(unit.op))


def _is_about_results(failure: Failure) -> bool:
    return failure.kind == "wrong-result" or failure.property == DEFINED


def _parts(kernel: KernelCase, result: Result) -> list[KernelCase]:
    """One op that is refused, undefined or wrong must not hide what another does."""
    wrong = any(map(_is_about_results, result.failures))
    proved = result.details.get("proof", {}).get("answer") == "proved"
    passed = (result.executed or proved) and not wrong
    if UNCHANGED in result.skips or (passed and not _leaves_inputs_out(kernel, proved=proved)):
        return []
    parts = list(islice(dict.fromkeys(hosting.parts(kernel)), MOST_PARTS))
    return parts if len(parts) > 1 else []


def _leaves_inputs_out(kernel: KernelCase, *, proved: bool) -> bool:
    """Inputs for which one op is undefined are still good for the ops that do not depend on it."""
    if kernel.launch.invocations > 1:
        return False
    return Source(kernel).premise is not TRUE if proved else not defined_as_drawn(kernel).all()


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
    if failure.property in _NEVER_THE_WRAPPING or (failure.property == "own-binding" and not run.is_plain):
        run.faults.append(fault)
    elif not _is_about_results(failure):
        without_outputs, without_ops = shown
        if run.is_plain and without_outputs and not without_ops:
            run.faults.append(Fault(fault.family, hosting.unobserved(case), without_outputs[0]))
        else:
            run.restated_faults.append(fault)
    elif any(shown):
        is_basic = set(types_of(hosting.echo(case).arguments)) <= {I32, F32}
        run.skips += [_CHANGED_IN_TRANSIT, *[_CANNOT_COPY] * is_basic]
    else:
        assert run.wrapped
        message = source_names.message(case, failure, run.wrapped.names)
        run.faults.append(replace(fault, source_message=message, witness=_witness(fault, run.wrapped)))


def _witness(fault: Fault, wrapped: wrapping.Wrapped) -> tuple[Array, ...]:
    if not witnesses.is_large(one for one in fault.case.arguments if one in wrapped.parameters):
        return ()
    tensors = (one for one in wrapped.parameters if isinstance(one.type, TensorType))
    bits = {one.id: tensor_bits(wrapped.kernel, one) for one in tensors}
    bits |= source_names.input_bits(fault.case, fault.failure)
    return witnesses.arrays(wrapped.parameters, bits, fault.case.options.index_width)


def _as_ours(skip: Skip) -> Skip:
    """A user's op can have a form that the reference does not write as the subject reads it."""
    if skip.verdict == "error" and UNPARSED in skip.reason:
        return Skip("inconclusive", f"not run: the reference cannot restate it: {skip.reason}")
    return skip
