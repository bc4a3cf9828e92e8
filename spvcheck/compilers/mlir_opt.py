"""A real mlir-opt and mlir-translate as a compiler."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from tempfile import TemporaryDirectory
from threading import Event
from typing import Literal

from spvcheck.compilers import embedding, module_edits, pass_log, shell
from spvcheck.compilers.batching import USAGE_ERROR, Command, Limits, Reply, is_script
from spvcheck.compilers.compiler import AsText, Compiler
from spvcheck.compilers.framing import (
    Binaries,
    Data,
    Deserialized,
    Framing,
    LlvmModules,
    NamedModules,
    OrderedModules,
)
from spvcheck.compilers.recipe import (
    PRINT_GENERIC,
    BindArguments,
    CutLlvmModule,
    CutModule,
    Deserialize,
    Halt,
    Optimize,
    Recipe,
    Serialize,
    Step,
    Trace,
    TranslateToLlvm,
    Translation,
    WrapModule,
)
from spvcheck.compilers.releases import Release, release_for
from spvcheck.errors import ToolError
from spvcheck.tools import diagnostics, discovery, process
from spvcheck.tools.discovery import VERSION_SECONDS, MlirTools

# A build that takes longer than this to start gets time limits that are longer in proportion.
USUAL_START_SECONDS = 0.2

# Unconverted ops and leftover casts are a rejection and not a fault, even if the verifier reports them.
_DECLINED = re.compile(r"failed to legalize|failed to materialize|can only contain sp(?:ir)?v\.\* ops")
# Only the verifier says this, and passes that go on from such IR tend to hang.
_UNDOMINATED = "does not dominate this use"
_NO_THREADS = "--mlir-disable-threading"
_FRAMINGS = {Serialize: Binaries(), Deserialize: Deserialized(), TranslateToLlvm: LlvmModules()}

_Cause = Literal["rejected", "usage", "input", "verifier"]
Work = tuple[Step, Data]


class MlirOpt(Compiler):
    parser_flags: tuple[str, ...] = ("allow-unregistered-dialect", "no-implicit-module")

    def __init__(
        self, tools: MlirTools, release: Release | None = None, limits: Limits | None = None
    ) -> None:
        self.tools = tools
        self.release = release or release_for(tools.major)
        if limits:
            self._limits = limits
        self._hung = Event()
        self._fatal: set[str] = set()
        """The keys of the verifier's errors after which unverified passes have crashed or hung."""
        # A wrapper may act on the passes that it sees in its arguments.
        self._embeds = self.release.embedded_pipelines and not is_script(tools.opt)

    @staticmethod
    def find_tools(release: int | None, path: str | None) -> MlirTools:
        return discovery.find_mlir(release, path)

    def compile(self, cases: Sequence[object], as_text: AsText) -> list[Trace]:
        return as_text(self.release, self.run)

    def run(self, recipes: Sequence[Recipe], *, explain: bool = True) -> list[Trace]:
        """Run every recipe. Those that have reached the same tool share one run of it, where they can.

        Without `explain`, no failure is run again to learn whether the input or the output is invalid.
        """
        outputs: list[list[Data]] = [[] for _ in recipes]
        stops: dict[int, tuple[Work, Reply]] = {}
        waiting = [number for number, recipe in enumerate(recipes) if recipe.steps]

        def left(number: int) -> tuple[Step, ...]:
            return recipes[number].steps[len(outputs[number]) :]

        while waiting:
            # The step with the most work after it goes first, so that later ones gather more recipes.
            first = self._batch_key(max(map(left, waiting), key=len)[0])
            numbers = [number for number in waiting if self._batch_key(left(number)[0]) == first]
            work = [(left(n)[0], outputs[n][-1] if outputs[n] else recipes[n].input) for n in numbers]
            for number, one, reply in zip(numbers, work, self._run_step(work), strict=True):
                if reply.how == "done":
                    outputs[number].append(reply.output)
                else:
                    stops[number] = one, reply
            waiting = [number for number in waiting if number not in stops and left(number)]
        failed = {n: (*work, stop.diagnostic) for n, (work, stop) in stops.items() if stop.how == "failed"}
        causes = self._causes(failed, alone=len(recipes) == 1) if explain else {}
        halts = {
            number: self._halt(step, stop, causes.get(number), len(outputs[number]))
            for number, ((step, _), stop) in stops.items()
        }
        return [Trace(tuple(made), halts.get(n), recipes[n].source) for n, made in enumerate(outputs)]

    def watch(self, recipe: Recipe, *, hangs: bool = False) -> list[pass_log.PassRun]:
        """What each pass does, up to the last run of mlir-opt."""
        passing = [at for at, step in enumerate(recipe.steps) if type(step) is Optimize and step.arguments]
        (earlier,) = MlirOpt.run(self, [replace(recipe, steps=recipe.steps[: max(passing, default=0)])])
        runs: list[pass_log.PassRun] = []
        seconds = self._limits.batch if hangs else self._limits.lone
        for at, (step, text) in enumerate(zip(recipe.steps, (recipe.input, *earlier.outputs), strict=False)):
            if at in passing and isinstance(step, Optimize):
                own = (one for one in self._command(step).arguments if not one.startswith("--mlir-print-"))
                command = [*own, pass_log.BEFORE_EACH]
                # Debug counters take the place of the log.
                logs = self.release.action_log and not any("debug-counter" in one for one in command)
                ops = runs[-1].after if runs else ()
                runs += pass_log.watch(command, str(text), ops, seconds=seconds, patterns=logs)
        return runs

    def through_bytecode(self, text: str) -> Trace:
        """Writes the text as bytecode, and reads that. The output is in generic form."""
        # In a file, as a wrapper may take what passes through it for text.
        with TemporaryDirectory(prefix="spvcheck-") as folder:
            path = f"{folder}/module.mlirbc"
            write, read = (
                Optimize(("--emit-bytecode", "-o", path)),
                Optimize((*PRINT_GENERIC.arguments, path)),
            )
            (reply,) = replace(self._command(write), wants_output=False).run([text])
            if reply.how == "done":
                (reply,) = self._command(read).run([""])
        halt = None if reply.how == "done" else self._halt(read, reply, "verifier", 0)
        return Trace(() if halt else (reply.output,), halt)

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        usual = self._limits
        self._limits = usual.hurried()
        try:
            yield
        finally:
            self._limits = usual

    def screen(self, recipes: Sequence[Recipe]) -> tuple[int, Halt | None]:
        first = recipes[0].steps[0]
        embeds = self._batch_key(first) is None and any(recipe.steps[0] != first for recipe in recipes)
        sources: list[Data] = []
        for recipe in recipes:
            step = recipe.steps[0]
            if embeds and isinstance(step, Optimize) and (source := embedding.embed(step, recipe.source)):
                sources.append(source)
            elif not embeds and step == first:
                sources.append(recipe.input)
            else:
                break
        if not sources or not isinstance(first, Optimize | Serialize | Deserialize):
            return 0, None
        survivors, end = self._command(embedding.STEP if embeds else first).first_crash(sources)
        if end is None:
            return survivors, None
        return survivors, self._halt(first, end, None, 0)

    def _batch_key(self, step: Step) -> Step | None:
        """Steps with equal keys can share one run of a tool."""
        return None if self._embeds and isinstance(step, Optimize) and embedding.footer(step) else step

    def _run_step(self, work: Sequence[Work]) -> list[Reply]:
        step = work[0][0]
        if isinstance(step, CutModule):
            return [module_edits.cut_module(str(text)) for _, text in work]
        if isinstance(step, CutLlvmModule):
            return [module_edits.cut_llvm_module(str(text)) for _, text in work]
        if isinstance(step, WrapModule):
            return [module_edits.wrap_module(str(text), step, self.release.prefix) for _, text in work]
        if isinstance(step, BindArguments):
            return [module_edits.bind_arguments(str(text)) for _, text in work]
        if isinstance(step, Optimize):
            return self._optimize([(one, str(text)) for one, text in work if isinstance(one, Optimize)])
        assert isinstance(step, Translation)
        return self._command(step).run([data for _, data in work])

    def printed(self, work: Sequence[tuple[Optimize, str]], *flags: str) -> list[str]:
        """What each step prints of its text under these flags. Nothing if it fails, and no word on why."""
        return [str(reply.output) for reply in self._optimize(work, *flags)]

    def _optimize(
        self, work: Sequence[tuple[Optimize, str]], *flags: str, wants_output: bool = True
    ) -> list[Reply]:
        """Starting mlir-opt costs as much as ten kernels, so different pipelines share a start too."""

        def run(step: Optimize, texts: dict[int, str]) -> dict[int, Reply]:
            command = self._command(Optimize((*step.arguments, *flags)))
            if not wants_output:
                # A run that only explains a failure has a short timeout, as passes may hang on unverified IR.
                command = replace(command, limits=self._limits.hurried(), hung=Event(), wants_output=False)
            return dict(zip(texts, command.run(list(texts.values())), strict=True))

        replies: dict[int, Reply] = {}
        if self._embeds:
            embedded = {
                n: whole for n, (step, text) in enumerate(work) if (whole := embedding.embed(step, text))
            }
            if len({work[number][0] for number in embedded}) > 1:
                replies = {
                    number: reply
                    for number, reply in run(embedding.STEP, embedded).items()
                    if not embedding.is_to_blame(reply.diagnostic)
                }
        rest: dict[Optimize, dict[int, str]] = defaultdict(dict)
        for number, (step, text) in enumerate(work):
            if number not in replies:
                rest[step][number] = text
        for step, texts in rest.items():
            replies |= run(step, texts)
        return [replies[number] for number in range(len(work))]

    def _causes(self, failed: dict[int, tuple[Step, Data, str]], *, alone: bool) -> dict[int, _Cause]:
        """Why each failed. Where the diagnostic does not say, run again without passes, and unverified.

        A finding is confirmed `alone`, and then owes nothing to a timeout of an earlier run.
        """
        causes: dict[int, _Cause] = dict.fromkeys(failed, "rejected")
        parses: dict[int, tuple[Optimize, str]] = {}
        unverified: dict[int, tuple[Optimize, str]] = {}
        for number, (step, text, said) in failed.items():
            arguments = step.arguments if isinstance(step, Optimize) else ()
            parsing = Optimize(tuple(one for one in arguments if one.lstrip("-") in self.parser_flags))
            if USAGE_ERROR.search(said):
                causes[number] = "usage"
            elif isinstance(step, TranslateToLlvm):
                causes[number] = "verifier"
            elif isinstance(step, Deserialize) or not said or _DECLINED.search(diagnostics.first_error(said)):
                continue
            elif step == parsing:
                causes[number] = "input"
            else:
                parses[number] = parsing, str(text)
                is_fatal = not alone and diagnostics.key(said) in self._fatal
                if isinstance(step, Optimize) and (is_fatal or _UNDOMINATED in diagnostics.first_error(said)):
                    causes[number] = "verifier"
                elif isinstance(step, Optimize) and not any("verify-each" in one for one in arguments):
                    unverified[number] = Optimize((*arguments, embedding.UNVERIFIED)), str(text)
        again = self._optimize([*parses.values(), *unverified.values()], wants_output=False)
        for number, reply in zip(unverified, again[len(parses) :], strict=True):
            said = failed[number][2]
            if diagnostics.headline(reply.diagnostic) == diagnostics.headline(said):
                self._fatal.discard(diagnostics.key(said))
                continue
            causes[number] = "verifier"
            if reply.how in ("crash", "hang"):
                self._fatal.add(diagnostics.key(said))
        return causes | {n: "input" for n, one in zip(parses, again, strict=False) if one.how == "failed"}

    def _halt(self, step: Step, stop: Reply, cause: _Cause | None, place: int) -> Halt:
        if stop.how == "unconverted":
            return Halt("rejected", place, "mlir-opt", stop.diagnostic)
        tool = shell.command(step, self.release)[0]
        if stop.how == "crash" or stop.how == "hang":
            return Halt(stop.how, place, tool, stop.diagnostic)
        if cause == "rejected":
            return Halt("rejected", place, tool, stop.diagnostic or "a pass failed without a diagnostic")
        ours = cause == "usage" or (cause == "input" and place == 0)
        return Halt("unparsed" if ours else "invalid-ir", place, tool, stop.diagnostic)

    def _command(self, step: Optimize | Translation) -> Command:
        _, *arguments = shell.command(step, self.release)
        if isinstance(step, Optimize):
            if _NO_THREADS not in arguments:
                arguments.append(_NO_THREADS)
            return Command((self.tools.opt, *arguments), self._framing(step), self._limits, self._hung)
        framing = _FRAMINGS[type(step)]
        return Command((require_translate(self.tools), *arguments), framing, self._limits, self._hung)

    def _framing(self, step: Optimize) -> Framing:
        return OrderedModules() if step == PRINT_GENERIC else NamedModules()

    @cached_property
    def _limits(self) -> Limits:
        started = time.monotonic()
        process.run([self.tools.opt, "--version"], seconds=VERSION_SECONDS)
        return Limits().slowed(max(1, (time.monotonic() - started) / USUAL_START_SECONDS))


def require_translate(tools: MlirTools) -> str:
    if tools.translate is None:
        raise ToolError(
            f"there is no mlir-translate for {tools.opt}. Build the mlir-translate target, "
            "or put one of the same release beside mlir-opt, or name it with --mlir-translate."
        )
    return tools.translate
