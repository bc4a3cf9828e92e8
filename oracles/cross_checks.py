"""Second opinions on a kernel's wrong result, which may be the interpreter's fault or the driver's."""

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import execution, proof
from spvcheck.oracles.array_lengths import short_arrays
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context, CrossCheck
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.runtimes.runtime import CannotRunError, Executable
from spvcheck.semantics.spirv.invocation import OUT_OF_BOUNDS


class EmittedModule(CrossCheck[KernelCase]):
    """Adds the module that was serialized, so that a reader can rule the driver out."""

    confirms = ("wrong-result", proof.DEFINED)

    def confirm(self, context: Context[KernelCase], failure: Failure) -> Judgement:
        texts = [one for one in context.trace.outputs if isinstance(one, str)]
        return failure.with_evidence({"emitted": texts[-1]}) if texts else failure


class CpuCheck(CrossCheck[KernelCase]):
    """Asks MLIR's lowering for the CPU whether the interpreter is right."""

    confirms = ("wrong-result",)

    def confirm(self, context: Context[KernelCase], failure: Failure) -> Judgement:
        if not (cpu := context.toolchain.cpu):
            return failure
        case, _ = as_tested(context.case, failure)
        try:
            differing, _ = execution.compare(Executable(case), np.array([failure.evidence["trial"]]), cpu)
        except CannotRunError as error:
            return failure.with_evidence({"cpu": f"could not run it: {error}"})
        judge = "the binary" if proof.NOT_RUN in failure.evidence else "the device"
        if any(one.actual == failure.actual for one in differing):
            return Skip("error", f"the CPU agrees with {judge}, not the interpreter: {failure.message}")
        if differing:
            return Skip("inconclusive", f"the interpreter, the CPU and {judge} all differ: {failure.message}")
        return failure.with_evidence({"cpu": f"agrees with the interpreter, and not with {judge}"})


class SecondDevice(CrossCheck[KernelCase]):
    """Asks another device whether the first one's driver is right."""

    confirms = ("wrong-result",)

    def confirm(self, context: Context[KernelCase], failure: Failure) -> Judgement:
        other = context.toolchain.second_device
        if not other or not (checked := validated(context)) or checked.runnable is None:
            return failure
        undefined = str(failure.evidence.get(proof.UNDEFINED))
        overruns = bool(short_arrays(context)) or undefined.endswith(OUT_OF_BOUNDS)
        second = execution.execute(as_tested(context.case, failure)[0], checked, [other], overruns=overruns)
        if not second.executed:
            return failure
        if second.judgements:
            opinion = "is wrong too: the compiler is to blame"
        elif proof.NOT_RUN in failure.evidence:
            opinion = "gives the right result: the binary is undefined, or the prover is wrong"
        else:
            opinion = "gives the right result: a driver is to blame, or the binary is undefined"
        return failure.with_evidence({"second_device": f"{other.name} {opinion}"})
