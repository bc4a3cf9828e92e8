"""A real mlir-opt and mlir-translate as the subject."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from spvcheck.errors import ToolError
from spvcheck.subjects import editing, shell
from spvcheck.subjects.batch import USAGE_ERROR, Command, History, Limits, Outcome
from spvcheck.subjects.framing import Binaries, Data, Deserialized, NamedModules
from spvcheck.subjects.recipe import (
    CutModule,
    Deserialize,
    Halt,
    Optimize,
    Recipe,
    Serialize,
    Step,
    Trace,
    WrapModule,
)
from spvcheck.toolchain import diagnostics, process
from spvcheck.toolchain.discovery import VERSION_SECONDS, MlirTools
from spvcheck.toolchain.releases import Release, release_for

# A build that takes longer than this to start gets time limits that are longer in proportion.
USUAL_START_SECONDS = 0.2

# Unconverted ops and leftover casts are no fault, even where it is the verifier that notices them.
_DECLINED = re.compile(r"failed to legalize|failed to materialize|can only contain sp(?:ir)?v\.\* ops")
_PARSER_FLAGS = ("allow-unregistered-dialect", "no-implicit-module")

_Cause = Literal["rejected", "usage", "input", "verifier"]


class MlirSubject:
    def __init__(
        self, tools: MlirTools, release: Release | None = None, limits: Limits | None = None
    ) -> None:
        self.tools = tools
        self.release = release or release_for(tools.major)
        self._given_limits = limits
        self._history = History()

    def run(self, recipes: Sequence[Recipe]) -> list[Trace]:
        """Follow every recipe. Those that have reached the same step share one run of the tool."""
        outputs: list[list[Data]] = [[] for _ in recipes]
        halts: dict[int, Halt] = {}
        waiting: dict[Step, list[int]] = defaultdict(list)
        for number, recipe in enumerate(recipes):
            if recipe.steps:
                waiting[recipe.steps[0]].append(number)
        while waiting:
            # The step with the most work after it goes first, so that later ones gather more recipes.
            step = max(
                waiting, key=lambda s: max(len(recipes[n].steps) - len(outputs[n]) for n in waiting[s])
            )
            numbers = waiting.pop(step)
            inputs = [
                outputs[number][-1] if outputs[number] else recipes[number].source for number in numbers
            ]
            places = [len(outputs[number]) for number in numbers]
            for number, result in zip(numbers, self._take(step, inputs, places), strict=True):
                if isinstance(result, Halt):
                    halts[number] = result
                    continue
                outputs[number].append(result)
                if following := recipes[number].steps[len(outputs[number]) :]:
                    waiting[following[0]].append(number)
        return [Trace(tuple(made), halts.get(number)) for number, made in enumerate(outputs)]

    def first_death(self, step: Optimize, sources: Sequence[str]) -> tuple[int, Halt | None]:
        """How many sources one run gets past, and what ends it. For reducers, which need no more."""
        survivors, outcome = self._command(step).first_death(sources)
        if outcome is None:
            return survivors, None
        return survivors, Halt(
            "hang" if outcome.how == "hang" else "crash", 0, "mlir-opt", outcome.diagnostic
        )

    def _take(self, step: Step, inputs: Sequence[Data], places: Sequence[int]) -> list[Data | Halt]:
        if isinstance(step, CutModule | WrapModule):
            return [self._edit(step, str(text), place) for text, place in zip(inputs, places, strict=True)]
        tool = shell.command(step, self.release)[0]
        outcomes = self._command(step).run(inputs)
        failed = {n: outcome.diagnostic for n, outcome in enumerate(outcomes) if outcome.how == "failed"}
        causes = self._causes(step, inputs, failed)
        return [
            _result(outcome, causes.get(number), places[number], tool)
            for number, outcome in enumerate(outcomes)
        ]

    def _edit(self, step: CutModule | WrapModule, text: str, place: int) -> str | Halt:
        try:
            if isinstance(step, CutModule):
                return editing.cut_module(text)
            return editing.wrap_module(text, step, self.release.prefix)
        except editing.UnconvertedError as error:
            return Halt("rejected", place, "mlir-opt", str(error))

    def _causes(self, step: Step, inputs: Sequence[Data], failed: dict[int, str]) -> dict[int, _Cause]:
        """Why each failed. Where the diagnostic does not say, run again without passes, or unverified."""
        causes: dict[int, _Cause] = {}
        for number, said in failed.items():
            if USAGE_ERROR.search(said):
                causes[number] = "usage"
            elif isinstance(step, Deserialize) or not said or _DECLINED.search(diagnostics.first_error(said)):
                causes[number] = "rejected"

        def again(arguments: Sequence[str]) -> list[tuple[int, Outcome]]:
            unclear = [number for number in failed if number not in causes]
            command = Command(self._opt(arguments), NamedModules(), self._limits, wants_output=False)
            return list(zip(unclear, command.run([inputs[number] for number in unclear]), strict=True))

        arguments = step.arguments if isinstance(step, Optimize) else ()
        parsing = tuple(argument for argument in arguments if argument.lstrip("-") in _PARSER_FLAGS)
        if step == Optimize(parsing):
            return {number: causes.get(number, "input") for number in failed}
        causes |= {number: "input" for number, outcome in again(parsing) if outcome.how == "failed"}
        if isinstance(step, Optimize) and not any("verify-each" in argument for argument in arguments):
            for number, outcome in again((*arguments, "--verify-each=false")):
                if diagnostics.headline(outcome.diagnostic) != diagnostics.headline(failed[number]):
                    causes[number] = "verifier"
        return {number: causes.get(number, "rejected") for number in failed}

    def _command(self, step: Optimize | Serialize | Deserialize) -> Command:
        if isinstance(step, Optimize):
            return Command(self._opt(step.arguments), NamedModules(), self._limits, self._history)
        arguments = (require_translate(self.tools), *shell.command(step, self.release)[1:])
        framing = Binaries() if isinstance(step, Serialize) else Deserialized()
        return Command(arguments, framing, self._limits, self._history)

    def _opt(self, arguments: Sequence[str]) -> tuple[str, ...]:
        threading = "--mlir-disable-threading"
        return (self.tools.opt, *arguments, *([] if threading in arguments else [threading]))

    @cached_property
    def _limits(self) -> Limits:
        if self._given_limits:
            return self._given_limits
        started = time.monotonic()
        process.run([self.tools.opt, "--version"], seconds=VERSION_SECONDS)
        return Limits().slowed(max(1, (time.monotonic() - started) / USUAL_START_SECONDS))


def require_translate(tools: MlirTools) -> str:
    if tools.translate is None:
        raise ToolError(
            f"there is no mlir-translate for {tools.opt}. Build the mlir-translate target, "
            "or put one of the same release beside mlir-opt."
        )
    return tools.translate


def _result(outcome: Outcome, cause: _Cause | None, place: int, tool: str) -> Data | Halt:
    if outcome.how == "done":
        return outcome.output
    if outcome.how == "crash" or outcome.how == "hang":
        return Halt(outcome.how, place, tool, outcome.diagnostic)
    if cause == "rejected":
        return Halt("rejected", place, tool, outcome.diagnostic or "a pass failed without a diagnostic")
    ours = cause == "usage" or (cause == "input" and place == 0)
    return Halt("unparsed" if ours else "invalid-ir", place, tool, outcome.diagnostic)
