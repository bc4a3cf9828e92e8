"""The MLIR inside IREE as a compiler: iree-opt stands for both mlir-opt and mlir-translate."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from spvcheck.compilers import iree_stages, vocabulary
from spvcheck.compilers.batching import ENVIRONMENT, Command, Reply
from spvcheck.compilers.framing import Framing, NamedGenericModules, NamedModules, OrderedModules
from spvcheck.compilers.iree_stages import OWN_CONVERSION, PIPELINE, Edit, LackingError, passes_of
from spvcheck.compilers.mlir_opt import MlirOpt, Work
from spvcheck.compilers.pass_log import PassRun
from spvcheck.compilers.recipe import PRINT_GENERIC, Halt, Optimize, Recipe, Serialize, Step, Trace
from spvcheck.compilers.releases import Release
from spvcheck.compilers.selfcheck import SelfCheck, self_check
from spvcheck.errors import ToolError
from spvcheck.ir.spirv_module import UPDATE_VCE
from spvcheck.tools import process
from spvcheck.tools.discovery import VERSION_SECONDS, MlirTools
from spvcheck.tools.iree import IreeTools

_NO_BINARY = "IREE did not give this module to the serializer"
_LOGICAL = f"{OWN_CONVERSION} makes a module with Logical addressing, where a pointer has no address"
_BETWEEN = "// spvcheck: next input\n"


class IreeOpt(MlirOpt):
    parser_flags = (*MlirOpt.parser_flags, iree_stages.UNVERIFIED_INPUT.lstrip("-"))

    def run(self, recipes: Sequence[Recipe], *, explain: bool = True) -> list[Trace]:
        """A recipe runs up to the first step that IREE cannot take, and then halts as `unsupported`."""
        plans = [self._plan(recipe) for recipe in recipes]
        staged = [
            replace(recipe, steps=tuple(stage for step in steps for stage in step))
            for recipe, (steps, _) in zip(recipes, plans, strict=True)
        ]
        return [
            _by_step(trace, *plan)
            for trace, plan in zip(super().run(staged, explain=explain), plans, strict=True)
        ]

    def watch(self, recipe: Recipe, *, hangs: bool = False) -> list[PassRun]:
        """The log needs a run without debug counters. What they would have idled is left out of it."""
        stages = (iree_stages.for_the_log(stage) for step in self._plan(recipe)[0] for stage in step)
        runs = super().watch(replace(recipe, steps=tuple(stages)), hangs=hangs)
        for run in (run for run in runs if run.name == OWN_CONVERSION):
            converting = run.said.partition("apply-conversion")[2]
            run.applied = [
                one for one in run.applied if one.pattern.split("<")[0].split("::")[-1] in converting
            ]
        return runs

    def own_patterns(self, recipe: Recipe) -> list[str]:
        if self.stand_in(recipe) != iree_stages.STAND_INS[OWN_CONVERSION]:
            return []
        runs = self.watch(replace(recipe, steps=recipe.steps[:1]))
        rewrites = (one for run in runs for one in (*run.applied, *run.unfinished))
        names = (one.pattern for one in rewrites if not one.op.name.startswith("builtin."))
        return [name for name in dict.fromkeys(names) if name.startswith(iree_stages.OWN_PATTERNS)]

    def screen(self, recipes: Sequence[Recipe]) -> tuple[int, Halt | None]:
        """Only a step that is one run of iree-opt can be screened."""
        plain = []
        for recipe in recipes:
            if self._plan(recipe)[0][:1] != [[recipe.steps[0]]]:
                break
            plain.append(recipe)
        return super().screen(plain) if plain else (0, None)

    def stand_in(self, recipe: Recipe) -> str | None:
        taken = self._plan(recipe)[0]
        steps = (*recipe.steps[: len(taken)], *(stage for step in taken for stage in step))
        names = (one.name for step in steps if type(step) is Optimize for one in passes_of(step))
        return next(filter(None, map(iree_stages.STAND_INS.get, names)), None)

    def _plan(self, recipe: Recipe) -> tuple[list[list[Step]], str | None]:
        """The stages of each step that IREE can take, and why it cannot take the next."""
        steps: list[list[Step]] = []
        for step in recipe.steps:
            try:
                stages = iree_stages.stages(step, recipe.source, self.release.iree_passes_skipped)
            except LackingError as error:
                return steps, str(error)
            names = [one.name for stage in stages if type(stage) is Optimize for one in passes_of(stage)]
            if lacking := [name for name in dict.fromkeys(names) if name not in _listed(self.tools.opt)]:
                # The others would have had a stand-in.
                lacking = [name for name in lacking if name not in iree_stages.CONVERSIONS] or lacking
                return steps, f"IREE lacks the pass{'es' * (len(lacking) > 1)} {', '.join(lacking)}"
            steps.append(stages)
        return steps, None

    def _run_step(self, work: Sequence[Work]) -> list[Reply]:
        step, texts = work[0][0], [str(text) for _, text in work]
        if isinstance(step, Edit):
            return _edit(step, texts)
        return self._serialize(texts) if isinstance(step, Serialize) else super()._run_step(work)

    def _serialize(self, texts: Sequence[str]) -> list[Reply]:
        """A binary's file has its executable's name in its own."""
        named = [text.replace("executable @e ", f"executable @e{n} ", 1) for n, text in enumerate(texts)]
        with TemporaryDirectory(prefix="spvcheck-") as folder:
            arguments = (self.tools.opt, *iree_stages.serializing(f'"{folder}"'), "--mlir-disable-threading")
            replies = Command(arguments, NamedModules(), self._limits, self._hung, False).run(named)
            files = {int(re.findall(r"_e(\d+)_", file.name)[0]): file for file in Path(folder).glob("*.spv")}
            for number, reply in enumerate(replies):
                if reply.how == "done" and number in files:
                    replies[number] = Reply("done", files[number].read_bytes())
                elif reply.how == "done":
                    replies[number] = Reply("unconverted", diagnostic=_NO_BINARY)
        return replies

    def _framing(self, step: Optimize) -> Framing:
        return OrderedModules() if PRINT_GENERIC.arguments[0] in step.arguments else NamedGenericModules()


def mlir_inside(tools: IreeTools) -> tuple[MlirTools, SelfCheck]:
    """Its release has every pass, so that no recipe quietly does without one. `unavailable` names them."""
    major = re.match(r"\d+", tools.llvm)
    mlir = MlirTools(tools.opt, tools.opt, None, tools.llvm, major and int(major[0]), tools.assertions)
    release, skipped = self_check(mlir).release, _passes_skipped(tools.opt)
    reached = {iree_stages.MAP_SPACES, *iree_stages.CONVERSIONS}
    reached |= set() if skipped is None else {UPDATE_VCE, iree_stages.UNIFY}
    unlisted = release.missing.intersection(vocabulary.PASSES)
    release = replace(
        release,
        missing=release.missing - unlisted,
        iree=True,
        iree_passes_skipped=skipped,
        unavailable=unlisted - reached,
    )
    lacks = f"Not tested, as IREE lacks them: the deserializer, {', '.join(sorted(release.unavailable))}."
    return mlir, SelfCheck(release, f"IREE {tools.version} contains LLVM {tools.llvm}.", (lacks,))


def text_compiler(tools: MlirTools, release: Release) -> MlirOpt:
    return (IreeOpt if release.iree else MlirOpt)(tools, release)


@cache
def _listed(opt: str) -> frozenset[str]:
    """Its options, which include its passes."""
    listing = process.run([opt, "--help-hidden"], seconds=VERSION_SECONDS).stdout.decode(errors="replace")
    return frozenset(re.findall(r"^ +--([\w-]+)", listing, re.MULTILINE))


def _passes_skipped(opt: str) -> int | None:
    """None unless the pipeline runs on a module, and ends in the passes that the stages count on."""
    asking = [opt, f"--{PIPELINE}", "--dump-pass-pipeline", "--mlir-disable-threading"]
    never = "--mlir-debug-counter=pass-execution-skip=0,pass-execution-count=0"
    said = process.run([*asking, never], seconds=VERSION_SECONDS, env=ENVIRONMENT).stderr
    count = re.search(r"Pass Manager with (\d+) passes", said)
    ending = (
        f",spirv.module({iree_stages.UNIFY},{iree_stages.LOWER_ABI},canonicalize,cse,spirv-rewrite-inserts,"
        f"{iree_stages.CANONICALIZE_GL},{UPDATE_VCE}))"
    )
    # One more bracket would mean that they lie deeper, where no count of passes can start.
    fits = re.search(rf"{re.escape(ending)}(?![),])", re.sub(r"\{[^{}]*\}|\s", "", said))
    return int(count[1]) - 1 if count and fits else None


def _edit(edit: Edit, texts: Sequence[str]) -> list[Reply]:
    """One run of sed, which lets the line between two inputs pass."""
    command = ["sed", "-e", rf"\|^{_BETWEEN.strip()}$|b", *edit.arguments]
    given = _BETWEEN.join(text.rstrip() + "\n" for text in texts).encode(errors="replace")
    finished = process.run(command, given, seconds=VERSION_SECONDS + len(given) / 1e5, env={"LC_ALL": "C"})
    outputs = finished.stdout.decode(errors="replace").split(_BETWEEN)
    if finished.status != 0 or len(outputs) != len(texts) or not all(outputs):
        raise ToolError(f"sed could not edit what iree-opt printed ({finished.ending}) {finished.stderr}")
    return [Reply("done", output) for output in outputs]


def _by_step(trace: Trace, steps: Sequence[Sequence[Step]], lacking: str | None) -> Trace:
    """The trace of the stages as one of the steps."""
    ends = accumulate(map(len, steps))
    outputs = tuple(trace.outputs[end - 1] for end in ends if end <= len(trace.outputs))
    halt = trace.halt or (Halt("unsupported", 0, "", lacking) if lacking else None)
    if halt and halt.diagnostic == _NO_BINARY:
        halt = replace(halt, how="unsupported")
    if halt and halt.how == "invalid-ir" and "must be a physical pointer" in halt.diagnostic:
        stages = (stage for stage in steps[len(outputs)] if type(stage) is Optimize)
        if any(one.name == OWN_CONVERSION for stage in stages for one in passes_of(stage)):
            halt = Halt("unsupported", 0, "", _LOGICAL)
    return Trace(outputs, halt and replace(halt, step=len(outputs)), trace.source)
