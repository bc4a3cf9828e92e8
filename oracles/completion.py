"""The subject must finish, and what it prints must be valid IR."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from spvcheck.compilers.recipe import Halt, Trace
from spvcheck.ir.spirv_module import BinaryCase, NearMiss
from spvcheck.oracles.oracle import Context, Oracle
from spvcheck.oracles.verdict import COSTLY, HALTS, Failure, Judgement, Skip
from spvcheck.tools import crashes, diagnostics, process

SHOWN_LINES = 40
SHOWN_COLUMNS = 400
UNPARSED = "does not accept its input"
"""In the reason of an error: the tool cannot read the source, or its own arguments."""


class Completion(Oracle[Any]):
    finds = HALTS

    def check(self, context: Context[Any]) -> Iterable[Judgement]:
        return judge(context.trace)


class CompletionByStage(Completion):
    """Keys a crash that states no cause by the stage in which it happens.

    A pass that makes a null type crashes in whatever touches that next, so the stack names unrelated code.
    """

    def check(self, context: Context[Any]) -> Iterable[Judgement]:
        given_binary = isinstance(context.case, BinaryCase) and not context.trace.outputs
        reads_binary = given_binary or bool(context.trace.binary)
        for one in judge(context.trace):
            yield by_stage(one, deserializing=reads_binary) if isinstance(one, Failure) else one


def by_stage(failure: Failure, *, deserializing: bool) -> Failure:
    if failure.kind != "crash" or crashes.is_stated(failure.key):
        return failure
    stage = "a pass" if failure.evidence["tool"] == "mlir-opt" else "serialization"
    key = "deserialization" if deserializing else stage
    return replace(failure, key=key, evidence={**failure.evidence, "cause": failure.key})


class Survival(Oracle[Any]):
    """Any answer to a near miss will do, so long as the tools give one."""

    finds = COSTLY

    def check(self, context: Context[Any]) -> Iterable[Judgement]:
        if not isinstance(context.case, NearMiss):
            return ()
        context.judgements.clear()
        return [one for one in judge(context.trace) if isinstance(one, Failure) and one.kind in COSTLY]


def judge(trace: Trace) -> Iterable[Judgement]:
    return [_judge(trace.halt)] if trace.halt else []


@lru_cache(maxsize=64)
def _refusal(diagnostic: str) -> Skip:
    return Skip("rejected", diagnostics.headline(diagnostic)[:SHOWN_COLUMNS])


def _judge(halt: Halt) -> Judgement:
    if halt.how == "rejected":
        return _refusal(halt.diagnostic)
    headline = diagnostics.headline(halt.diagnostic)[:SHOWN_COLUMNS]
    shown = "\n".join(line[:SHOWN_COLUMNS] for line in halt.diagnostic.splitlines()[:SHOWN_LINES])
    evidence = {"tool": halt.tool, "step": halt.step, "diagnostic": headline, "stderr": shown}
    match halt.how:
        case "unsupported":
            return Skip("inconclusive", halt.diagnostic)
        case "unparsed":
            place = diagnostics.first_error(halt.diagnostic)[:SHOWN_COLUMNS]
            return Skip("error", f"{halt.tool} {UNPARSED}: {place}")
        case "hang":
            message = f"{halt.tool} hangs: {headline}"
            return Failure("hang", "terminates", halt.tool, message, "an answer", headline, evidence)
        case "invalid-ir":
            key = diagnostics.key(halt.diagnostic)
            message = f"the compiler's own output is invalid: {headline}"
            evidence |= {"misfit": given} if (given := diagnostics.misfit(halt.diagnostic)) else {}
            return Failure("invalid-ir", "valid-ir", key, message, "IR that verifies", headline, evidence)
        case "crash":
            key, ending = crashes.key(halt.diagnostic), halt.diagnostic.partition("\n")[0]
            message = f"{halt.tool} crashes with {ending}" + ("" if key == ending else f": {key}")
            if key == crashes.OUT_OF_MEMORY:
                message = f"{halt.tool} runs out of its {process.MEMORY_LIMIT >> 30} GiB of memory"
            evidence |= {"diagnostic": key, "ending": ending, "frames": crashes.frames(halt.diagnostic)[:12]}
            return Failure("crash", "no-crash", key, message, "a result or a diagnostic", ending, evidence)
