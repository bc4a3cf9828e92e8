"""The least reproducer of a reduced case: no more input or steps than it takes to see the fault."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from spvcheck.compilers import iree_compile
from spvcheck.compilers.iree_stages import Pass
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import (
    CutModule,
    Deserialize,
    Optimize,
    Recipe,
    Serialize,
    Step,
)
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.printer import module_text
from spvcheck.ir.program import Operation
from spvcheck.ir.spirv_module import LOWER_ABI, UPDATE_VCE
from spvcheck.ir.tensor_case import TensorCase
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.reduce import frame_passes
from spvcheck.semantics import kernel_text
from spvcheck.semantics.function_blocks import opened
from spvcheck.tools import crashes, diagnostics, producers
from spvcheck.tools.validator import ValidatorFailedError
from spvcheck.tools.validator_diagnostic import ValidatorDiagnostic
from spvcheck.triage.departure import departure_of
from spvcheck.triage.finding import Finding, Reproducer
from spvcheck.triage.locating import DESERIALIZER, PARSER, PRINTER, SERIALIZER
from spvcheck.triage.reproducing import drafts, marking, printed_ops
from spvcheck.triage.reproducing.draft_shrinking import DraftPasses, reduced
from spvcheck.triage.reproducing.drafts import Draft
from spvcheck.triage.reproducing.predicates import Emits, Halts, Invalid, Witness, refused_op
from spvcheck.triage.reproducing.spellings import NO_IMPLICIT_MODULE, bare, spellings

_TO_BINARY = (CutModule(), Serialize())
_OF_HEADER = re.compile(r"Op(?:Capability|Extension|MemoryModel)\b")


def least_reproducer(
    finding: Finding, case: object, recipe: Recipe, suspects: Sequence[Operation], toolchain: Toolchain
) -> Reproducer | None:
    """None if no input shows the fault without edits between the tools.

    `recipe` is the case's, for the toolchain's release, and `suspects` are the ops that the case is about.
    """
    if not isinstance(toolchain.compiler, MlirOpt) or finding.culprit == "driver":
        return None
    if isinstance(case, TensorCase):
        return _as_it_is(finding, _without_loops(case, recipe, toolchain), toolchain)
    if isinstance(recipe.steps[0], Deserialize):
        return _as_it_is(finding, recipe, toolchain)
    with toolchain.mlir.hurrying():
        return next(
            filter(None, _ReproducerSearch(finding, case, recipe, suspects, toolchain).results()), None
        )


def without_vulkan(finding: Finding, recipe: Recipe, toolchain: Toolchain) -> Finding:
    """With spirv-val's flags for SPIR-V's own rules, if its first error breaks those.

    Vulkan asks for an entry point and for bindings, which a module that only shows the error can do without.
    """
    evidence = finding.failure.evidence
    flags = evidence.get("spirv_val_arguments", ())
    of_module = finding.where and finding.where.pass_ in (SERIALIZER, UPDATE_VCE, LOWER_ABI)
    if not of_module or finding.family == "tensors" or not any("vulkan" in flag for flag in flags):
        return finding
    if not (binary := toolchain.mlir.run([recipe], explain=False)[0].binary):
        return finding
    plain = [producers.target_env(binary)[-1] if "vulkan" in flag else flag for flag in flags]
    with suppress(ValidatorFailedError):
        said = toolchain.validator.first_error(binary, plain)
        if said and ValidatorDiagnostic.parse(said).key == finding.key:
            return replace(finding, failure=finding.failure.with_evidence({"spirv_val_arguments": plain}))
    return finding


def input_of(finding: Finding, toolchain: Toolchain) -> Operation | None:
    """That of its reproducer, if it is a module that mlir-opt reads and survives."""
    dies_reading = crashes.died_reading(finding.failure.evidence.get("frames", ()))
    if not finding.reproducer or finding.recipe.binary or finding.family == "tensors" or dies_reading:
        return None
    settings = [one for one in drafts.settings_in(finding.reproducer.steps) if one != NO_IMPLICIT_MODULE]
    return drafts.parsed(finding.reproducer.source, settings, toolchain.mlir)


def _without_loops(case: TensorCase, recipe: Recipe, toolchain: Toolchain) -> Recipe:
    """With plain ops on tensors, if IREE makes the very same binaries of those, or has the same error."""
    given = replace(recipe, source=bare(recipe.source))
    module = frame_passes.on_tensors(case.module)
    (text,) = toolchain.mlir.printed([(Optimize(), module_text(module))]) if module != case.module else [""]
    if not text:
        return given
    plain = replace(recipe, source=bare(text))
    before, after = (
        (trace.outputs[1:], trace.halt and diagnostics.headline(trace.halt.diagnostic))
        for trace in iree_compile.run(toolchain.iree, [given, plain])
    )
    return plain if before == after else given


def _as_it_is(finding: Finding, recipe: Recipe, toolchain: Toolchain) -> Reproducer:
    """A binary or a program on tensors has no frame to lose."""
    if finding.halting_step is not None:
        is_refused = finding.family == "tensors" and finding.kind == "invalid-ir"
        named = refused_op(finding.failure.evidence.get("stderr", "")) if is_refused else ()
        return Reproducer(recipe.source, recipe.steps[: finding.halting_step + 1], named, "halt")
    if "spirv_val_arguments" in finding.failure.evidence:
        named = tuple(filter(None, [finding.failure.evidence.get("instruction")]))
        return Reproducer(recipe.source, recipe.steps, named, "validator")
    if recipe.binary is None:
        return Reproducer(recipe.source, recipe.steps)
    (trace,) = toolchain.mlir.run([replace(recipe, steps=recipe.steps[:1])])
    lines = printed_ops.lines_of("".join(map(str, trace.outputs)))
    return Reproducer(recipe.source, recipe.steps[:1], tuple(line.text for line in lines))


class _ReproducerSearch:
    def __init__(
        self,
        finding: Finding,
        case: object,
        recipe: Recipe,
        suspects: Sequence[Operation],
        toolchain: Toolchain,
    ) -> None:
        self._finding, self._case, self._recipe, self._toolchain = finding, case, recipe, toolchain
        self._failure, self._suspects, self._mlir = finding.failure, suspects, toolchain.mlir
        self._blamed = self._mlir.release.spell(finding.where.pass_) if finding.where else ""
        self._is_readable = not crashes.died_reading(self._failure.evidence.get("frames", ()))
        self._settings = drafts.settings_in(recipe.steps)

    def results(self) -> Iterator[Reproducer | None]:
        """The ways to show the fault, the most direct first. One that does not show it gives None."""
        if (step := self._finding.halting_step) is not None:
            yield from self._of_halt(self._recipe.steps[: step + 1])
        elif "spirv_val_arguments" in self._failure.evidence:
            yield from self._of_binary()
        elif self._blamed == PARSER:
            yield self._of_parser()
        elif self._blamed in (SERIALIZER, DESERIALIZER):
            yield self._of_translation()
        else:
            yield from self._of_output()

    def _of_halt(self, steps: tuple[Step, ...]) -> Iterator[Reproducer | None]:
        runs = tuple(takewhile(lambda step: isinstance(step, Optimize), steps))
        passes = drafts.passes_in(runs)
        anything = DraftPasses(anything=True, suspects=frozenset(op.name for op in self._suspects))
        for screened in (True, False)[: 1 + (self._failure.kind == "crash")]:
            witness = Halts(self._failure, self._toolchain, screened=screened)
            if Serialize() in steps:
                yield self._least(self._serialized(*steps[steps.index(Serialize()) :]), anything, witness)
            else:
                yield self._least(self._from_blamed_pass(), anything, witness)
            if runs == steps:
                yield self._least(self._draft(self._recipe.source, passes), anything, witness)
        if steps[1:]:
            # The compiler cannot read what it prints.
            yield self._of_unread_type()
            first = self._draft(self._recipe.source, self._up_to_blamed(passes), Optimize())
            yield self._least(first, anything, Halts(self._failure, self._toolchain))
        if self._failure.kind == "invalid-ir":
            # The pass's own verifier lets it through.
            yield from self._of_output()

    def _of_unread_type(self) -> Reproducer | None:
        """The type alone, if the parser has the same words for that."""
        if not (unread := diagnostics.type_at_caret(str(self._failure.evidence.get("stderr", "")))):
            return None
        shown = Recipe(f"func.func private @f({unread})\n", (Optimize(self._settings),))
        (trace,) = self._mlir.run([shown], explain=False)
        said = trace.halt.diagnostic if trace.halt else ""
        is_same = self._failure.kind == "invalid-ir" and said and diagnostics.key(said) == self._failure.key
        return Reproducer(shown.source, shown.steps, refused_op(said), "halt") if is_same else None

    def _of_binary(self) -> Iterator[Reproducer | None]:
        failure, toolchain = self._failure, self._toolchain
        if self._blamed == UPDATE_VCE:
            first = self._from_blamed_pass(*_TO_BINARY)
            lacks = Invalid(failure, toolchain, first=False, alone=False)
            least = self._reduced(first, DraftPasses(frame=False), lacks) or first
            shown = least and replace(least, module=frame_passes.with_plain_name(least.module), tail=())
            yield self._least(
                shown, DraftPasses(ops=False, frame=False), Emits(failure, toolchain, header=True)
            )
        elif not self._blamed.startswith("convert-"):
            first = (
                self._serialized(Serialize())
                if self._blamed == SERIALIZER
                else self._from_blamed_pass(*_TO_BINARY)
            )
            passes = DraftPasses(frame=False, validated=True)
            yield self._least(first, passes, Invalid(failure, toolchain, first=True, alone=True))
        yield self._of_invalid_output()

    def _of_invalid_output(self) -> Reproducer | None:
        """All ops that the validator's error depends on have to come out as they did."""
        steps, said = self._recipe.steps, self._failure.evidence.get("instruction", "")
        runs = tuple(takewhile(lambda step: isinstance(step, Optimize), steps))
        whole = self._draft(self._recipe.source, drafts.passes_in(runs), *steps[len(runs) :])
        invalid = Invalid(self._failure, self._toolchain, first=False, alone=False)
        if not whole or not (least := self._reduced(whole, DraftPasses(frame=False), invalid) or whole):
            return None
        least = replace(least, passes=self._up_to_blamed(least.passes), tail=())
        ops = [op for op in marking.work(least.module) if op.operands or not op.get("value")]
        ops *= isinstance(self._case, KernelCase)
        witness = Emits(self._failure, self._toolchain, header=bool(_OF_HEADER.search(said)))
        return self._least(
            least.holding(drafts.marking(least.module, ops)), DraftPasses(ops=bool(ops)), witness
        )

    def _of_parser(self) -> Reproducer:
        """What it has read no longer has the fault, so the source stays as it was written."""
        shown = Recipe(bare(self._recipe.source), (Optimize(self._settings),))
        lines = printed_ops.lines_of("".join(map(str, self._mlir.run([shown])[0].outputs)))
        return Reproducer(shown.source, shown.steps, tuple(one.text for one in lines if not one.is_module))

    def _of_translation(self) -> Reproducer | None:
        first = self._serialized(Serialize(), Deserialize())
        return self._least(first, DraftPasses(ops=False, frame=False), Emits(self._failure, self._toolchain))

    def _of_output(self) -> Iterator[Reproducer | None]:
        header = self._blamed == UPDATE_VCE
        witness = Emits(self._failure, self._toolchain, header=header)
        # What a module does not need, it does not need with fewer ops either.
        is_excess, is_run = (self._failure.property == one for one in ("minimal-triple", "same-result"))
        passes = DraftPasses(ops=is_excess, frame=not header, dead=is_run)
        yield self._least(self._ahead_of_lowering(), passes, witness)
        yield self._least(self._from_blamed_pass(), passes, witness)
        first = self._draft(self._recipe.source, self._up_to_blamed(drafts.passes_in(self._recipe.steps)))
        if first and isinstance(self._case, KernelCase) and self._blamed.startswith("convert-"):
            names, departure = [op.name for op in self._suspects], departure_of(self._failure)
            own = marking.own_ops(self._case, names, first.module, departure.op if departure else "")
            yield self._least(first.holding(drafts.marking(first.module, own)), DraftPasses(), witness)
        if first and self._blamed == PRINTER:
            # How an op is printed does not depend on the ops around it.
            name = self._mlir.release.spell(self._failure.expected.partition(" with ")[0])
            if own := [op for op in marking.work(first.module) if op.name == name]:
                yield self._least(first.holding(drafts.marking(first.module, own)), DraftPasses(), witness)
        yield self._least(first, DraftPasses(ops=is_excess), witness)

    def _ahead_of_lowering(self) -> Draft | None:
        """The plain function, whose meaning the blamed pass was seen to change."""
        if not isinstance(case := self._case, KernelCase) or self._failure.kind != "wrong-result":
            return None
        passes = drafts.passes_in([Optimize(case.before)])
        names = {one.name for one in passes} - {*case.passes}
        if self._blamed.startswith("convert-") or self._blamed not in names:
            return None
        release, module = self._mlir.release, case.module.holding(map(opened, case.module.entry.ops))
        return self._draft(release.spell(kernel_text.text(module, release.major)), self._up_to_blamed(passes))

    def _up_to_blamed(self, passes: tuple[Pass, ...]) -> tuple[Pass, ...]:
        """Without the passes that only finish a module, unless one is to blame."""
        finishing = {self._mlir.release.spell(name) for name in (LOWER_ABI, UPDATE_VCE)} - {self._blamed}
        names = [one.name for one in passes]
        is_last = self._blamed in names and not self._blamed.startswith("convert-")
        kept = passes[: len(names) - names[::-1].index(self._blamed)] if is_last else passes
        return tuple(one for one in kept if one.name not in finishing)

    def _draft(self, text: str, passes: tuple[Pass, ...], *tail: Step) -> Draft | None:
        module = drafts.parsed(text, self._settings, self._mlir, verified=self._is_readable)
        plain = module and frame_passes.with_plain_name(module)
        return Draft(plain, self._mlir.release, passes, tail, self._settings) if plain else None

    def _before(self, steps: tuple[Step, ...], passes: tuple[Pass, ...], *tail: Step) -> Draft | None:
        """With the `spirv.module` that these steps leave as its input."""
        text = self._recipe.source
        if drafts.passes_in(steps):
            (trace,) = self._mlir.run([replace(self._recipe, steps=steps)])
            text = "" if trace.halt else str(trace.outputs[-1])
        draft = self._draft(text, passes, *tail) if text else None
        return draft and draft.holding(frame_passes.lone_module(draft.module))

    def _serialized(self, *translations: Step) -> Draft | None:
        steps = self._recipe.steps
        if Serialize() not in steps:
            return None
        return self._before(steps[: steps.index(Serialize())], (), CutModule(), *translations)

    def _from_blamed_pass(self, *tail: Step) -> Draft | None:
        """Where that is a pass on a `spirv.module`."""
        for at, step in enumerate(self._recipe.steps):
            passes = drafts.passes_in([step])
            for place, one in enumerate(passes):
                anchor = f"{self._mlir.release.prefix}.module"
                if one.name == self._blamed and anchor in one.anchors:
                    earlier = Draft(drafts.EMPTY, self._mlir.release, passes[:place], settings=self._settings)
                    alone = replace(one, anchors=one.anchors[one.anchors.index(anchor) :])
                    return self._before((*self._recipe.steps[:at], earlier.step), (alone,), *tail)
        return None

    def _reduced(self, first: Draft | None, passes: DraftPasses, witness: Witness) -> Draft | None:
        return reduced(first, passes, witness) if first and witness.accepts(first) else None

    def _least(self, first: Draft | None, passes: DraftPasses, witness: Witness) -> Reproducer | None:
        if not (least := self._reduced(first, passes, witness)):
            return None
        natural = least.holding(frame_passes.with_plain_name(frame_passes.returning_results(least.module)))
        least = natural if natural != least and witness.judge([natural])(natural) else least
        for shown in spellings(least, self._mlir, printed=self._is_readable and self._blamed != PRINTER):
            if (at_fault := witness.at_fault(least, shown)) is not None:
                return Reproducer(shown.source, shown.steps, at_fault, witness.shows)
        return None
