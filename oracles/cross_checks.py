"""Second opinions on a kernel's wrong result, which may be the interpreter's fault."""

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles import execution, proof
from spvcheck.oracles.oracle import Context, CrossCheck
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.source_terms import agrees_with_interpreter
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.runtimes.runtime import CannotRunError, Executable


class EmittedModule(CrossCheck[KernelCase]):
    """Adds the module that was serialized, so that a reader can rule the driver out."""

    confirms = ("wrong-result", proof.DEFINED)

    def confirm(self, context: Context[KernelCase], failure: Failure) -> Judgement:
        texts = [one for one in context.trace.outputs if isinstance(one, str)]
        return failure.with_evidence({"emitted": texts[-1]}) if texts else failure


class CpuCheck(CrossCheck[KernelCase]):
    """Asks MLIR's lowering for the CPU whether the interpreter is right.

    That lowering may share the fault. So its word counts against the interpreter only if the prover's meaning
    of the ops does not bear the interpreter out.
    """

    confirms = ("wrong-result",)

    def confirm(self, context: Context[KernelCase], failure: Failure) -> Judgement:
        if not (cpu := context.toolchain.cpu):
            return failure
        (case, _), trial = as_tested(context.case, failure), failure.evidence["trial"]
        try:
            differing, _ = execution.compare(Executable(case), np.array([trial]), cpu)
        except CannotRunError as error:
            return failure.with_evidence({"cpu": f"could not run it: {error}"})
        judge = "the binary" if proof.NOT_RUN in failure.evidence else "the device"
        if not differing:
            return failure.with_evidence({"cpu": f"agrees with the interpreter, and not with {judge}"})
        if all(one.value and agrees_with_interpreter(case, trial, one.value) for one in differing):
            said = f"is wrong too ({differing[0].actual}), by both the interpreter's and the prover's meaning"
            return failure.with_evidence({"cpu": said})
        if any(one.actual == failure.actual for one in differing):
            return Skip("error", f"the CPU agrees with {judge}, not the interpreter: {failure.message}")
        return Skip("error", f"the interpreter, the CPU and {judge} all differ: {failure.message}")
