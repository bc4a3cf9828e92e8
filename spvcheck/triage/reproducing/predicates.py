"""What tells that a draft still has the finding's fault."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Literal

from spvcheck.compilers.recipe import Optimize, Recipe, Trace
from spvcheck.ir.binary import Binary, MalformedError
from spvcheck.ir.printer import module_text
from spvcheck.oracles import completion, validity
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import COSTLY, Failure
from spvcheck.reference import deduction
from spvcheck.reference.serializer import UnserializableError, serialize
from spvcheck.tools.validator import ValidatorFailedError
from spvcheck.tools.validator_diagnostic import ValidatorDiagnostic
from spvcheck.triage.cause import addresses, is_nameless
from spvcheck.triage.reproducing import printed_ops
from spvcheck.triage.reproducing.drafts import Draft, unmarked
from spvcheck.triage.reproducing.printed_ops import Line

LOCATIONS = ("--mlir-print-debuginfo", "--mlir-print-local-scope")

_LOWERING = re.compile("convert-|map-|reconcile-")
_PLACE = re.compile(r"#\d+")
_POINTED_AT = (
    re.compile(r"note: see current operation: (.*[^({\n])$", re.M),
    re.compile(r"note: see current operation: \n((?:.*\n)*?\}\).*)"),
    re.compile(r"error: .*\n *(.*)\n *\^"),
)
"""The op that a diagnostic is about: on one line, with regions, or as the source has it."""


class Witness(ABC):
    """It takes the first draft's word for what the fault looks like, and holds the others to that."""

    shows: Literal["halt", "validator", "output"]

    def __init__(self, failure: Failure, toolchain: Toolchain) -> None:
        self.failure, self._toolchain, self._mlir = failure, toolchain, toolchain.mlir
        self._traces: dict[Recipe, Trace] = {}
        self._first: Hashable = None

    def accepts(self, first: Draft) -> bool:
        self._first = self._symptom(first, self._traced([first])(first))
        return bool(self._first)

    def judge(self, drafts: Sequence[Draft]) -> Callable[[Draft], bool]:
        """For a batch, which is asked about in order."""
        trace = self._traced(drafts)
        return lambda draft: self._is_alike(self._symptom(draft, trace(draft)))

    def at_fault(self, draft: Draft, shown: Recipe) -> tuple[str, ...] | None:
        """None unless this spelling of a draft that has the fault has it too, alone in a process."""
        (trace,) = self._mlir.run([shown], explain=False)
        if trace.halt and trace.halt.step < len(shown.steps) - 1:
            return None
        return self._named(trace) if self._is_alike(self._symptom(draft, trace)) else None

    def _is_alike(self, symptom: Hashable) -> bool:
        return symptom == self._first

    def _traced(self, drafts: Sequence[Draft]) -> Callable[[Draft], Trace]:
        new = [draft.recipe for draft in drafts if draft.recipe not in self._traces]
        self._traces.update(zip(new, self._run(new) if new else (), strict=True))
        return lambda draft: self._traces[draft.recipe]

    def _run(self, recipes: Sequence[Recipe]) -> list[Trace]:
        return self._mlir.run(recipes, explain=False)

    @abstractmethod
    def _symptom(self, draft: Draft, trace: Trace) -> Hashable:
        """Something false, if the trace has nothing of the kind."""

    def _named(self, trace: Trace) -> tuple[str, ...]:
        return ()


class Halts(Witness):
    """The last step crashes at the same place, hangs, or gives the very same error."""

    shows = "halt"

    def __init__(self, failure: Failure, toolchain: Toolchain, *, screened: bool = True) -> None:
        """Unless `screened`, each draft runs alone, for a crash that depends on what lies in memory."""
        super().__init__(failure, toolchain)
        self._screened = screened

    def _traced(self, drafts: Sequence[Draft]) -> Callable[[Draft], Trace]:
        """Each crash costs a start of the tool, so the drafts after the first that crashes have to wait."""
        if self.failure.kind not in COSTLY or (self.failure.kind == "crash" and is_nameless(self.failure)):
            return self._with_valid_input(drafts)

        def trace(draft: Draft) -> Trace:
            rest = [one.recipe for one in drafts[drafts.index(draft) :]]
            if rest[0] not in self._traces and not rest[0].steps[1:]:
                survivors, halt = self._mlir.screen(rest)
                self._traces |= dict.fromkeys(rest[:survivors], Trace(()))
                self._traces |= {rest[survivors]: Trace((), halt)} if halt and self._screened else {}
            return super(Halts, self)._traced([draft])(draft)

        return trace

    def _with_valid_input(self, drafts: Sequence[Draft]) -> Callable[[Draft], Trace]:
        """The verifier may have the same words for a draft itself, or the same nameless stack."""
        trace = super()._traced(drafts)
        hits = [draft for draft in drafts if self._symptom(draft, trace(draft))]
        read = self._mlir.printed(
            [(Optimize(one.settings), module_text(unmarked(one.module))) for one in hits]
        )
        valid = {draft for draft, text in zip(hits, read, strict=True) if text}
        return lambda draft: trace(draft) if draft in valid else Trace(())

    def _symptom(self, draft: Draft, trace: Trace) -> Hashable:
        if not trace.halt or trace.halt.how in ("unparsed", "unsupported"):
            return None
        (said,) = completion.judge(trace)
        if isinstance(said, Failure) and said.kind in COSTLY:
            is_ours = said.key in (self.failure.key, self.failure.evidence.get("cause"))
            is_ours &= trace.halt.tool == self.failure.evidence["tool"]
            return is_ours and (said.key, *(addresses(said) if is_nameless(said) else ()))
        words = _PLACE.sub("", said.actual if isinstance(said, Failure) else said.reason)
        return self.failure.kind not in COSTLY and words in _PLACE.sub("", self.failure.message) and words

    def _named(self, trace: Trace) -> tuple[str, ...]:
        said = trace.halt.diagnostic if trace.halt and self.failure.kind == "invalid-ir" else ""
        return refused_op(said)


class Invalid(Witness):
    """spirv-val has the same error for the binary, and none that it did not have before."""

    shows = "validator"

    def __init__(self, failure: Failure, toolchain: Toolchain, *, first: bool, alone: bool) -> None:
        """With `first`, no other error may hide it. Unless `alone`, new errors may come after it."""
        super().__init__(failure, toolchain)
        self._must_be_first, self._alone = first, alone
        self._flags: list[str] = failure.evidence["spirv_val_arguments"]
        self._key = ValidatorDiagnostic.parse(failure.evidence.get("diagnostic", "")).key

    def _error(self, trace: Trace) -> ValidatorDiagnostic | None:
        try:
            said = trace.binary and self._toolchain.validator.first_error(trace.binary, self._flags)
        except ValidatorFailedError:
            return None
        return ValidatorDiagnostic.parse(said) if said else None

    def _symptom(self, draft: Draft, trace: Trace) -> Hashable:
        if not (error := self._error(trace)) or not trace.binary:
            return None
        if not self._key and _opname(error.instruction) == _opname(
            self.failure.evidence.get("instruction", "")
        ):
            self._key = error.key
        keys = {error.key}
        if self._alone or error.key != self._key:
            keys |= self._all_keys(trace.binary)
        if self._alone:
            keys.add(self._error_as_written(draft))
        return (error.key == self._key if self._must_be_first else self._key in keys) and frozenset(keys)

    def _error_as_written(self, draft: Draft) -> str:
        """The first in the reference's binary. The validator may never get past the subject's own error."""
        try:
            data = serialize(draft.module.entry.ops[0])
        except UnserializableError:
            return "the reference cannot tell"
        error = self._error(Trace((data,)))
        return f"as written: {error.key}" if error else self._key

    def _all_keys(self, binary: bytes) -> set[str]:
        try:
            triple = deduction.triple_of(Binary.decode(binary))
        except MalformedError:
            return set()
        vulkan = any("vulkan" in flag for flag in self._flags)
        found = validity.examine(binary, triple, self._toolchain, vulkan=vulkan).judgements
        said = (one.evidence.get("diagnostic", "") for one in found if isinstance(one, Failure))
        return {ValidatorDiagnostic.parse(message).key for message in said}

    def _is_alike(self, symptom: Hashable) -> bool:
        if not isinstance(symptom, frozenset) or not isinstance(self._first, frozenset):
            return False
        return symptom <= self._first or not self._alone

    def _named(self, trace: Trace) -> tuple[str, ...]:
        return (error.instruction,) if (error := self._error(trace)) and error.instruction else ()


class Emits(Witness):
    """The marked ops become the very instructions that were judged wrong. Without marks, all ops do."""

    shows = "output"

    def __init__(self, failure: Failure, toolchain: Toolchain, *, header: bool = False) -> None:
        """With `header`, the fault is in the first line of the `spirv.module`."""
        super().__init__(failure, toolchain)
        self._header = header

    def at_fault(self, draft: Draft, shown: Recipe) -> tuple[str, ...] | None:
        (trace,) = self._mlir.run([shown], explain=False)
        located = printed_ops.lines_of(_text(self._traced([draft])(draft)))
        plain = printed_ops.lines_of(_text(trace))
        if [line.op for line in plain] != [line.op for line in located]:
            return None
        lines = [replace(one, text=shown_as.text) for one, shown_as in zip(located, plain, strict=True)]
        chosen = self._chosen(draft, lines)
        spelled = [replace(one, text=printed_ops.unaliased(one.text, _text(trace))) for one in lines]
        if not self._is_alike(self._instructions(draft, spelled)):
            return None
        if self._header:
            chosen = [line for line in chosen if line.is_module]
        elif not draft.marked:
            chosen = printed_ops.changed(chosen, shown.source)
        elif self.failure.kind == "wrong-result" or self.failure.property == "defined-binary":
            chosen = printed_ops.tied(chosen, lines)
        else:
            chosen = printed_ops.named(chosen, self.failure.evidence.get("instruction", self.failure.message))
        return tuple(line.text for line in chosen)

    def _run(self, recipes: Sequence[Recipe]) -> list[Trace]:
        if any(recipe.steps[1:] for recipe in recipes):
            return self._mlir.run(recipes, explain=False)
        work = [(step, one.source) for one in recipes for step in one.steps if isinstance(step, Optimize)]
        if self._mlir.release.iree:
            return self._mlir.run(
                [Recipe(text, (Optimize((*step.arguments, *LOCATIONS)),)) for step, text in work]
            )
        return [Trace((text,)) for text in self._mlir.printed(work, *LOCATIONS)]

    def _chosen(self, draft: Draft, lines: Sequence[Line]) -> list[Line]:
        counts_all = not draft.marked and self.failure.property != "minimal-triple"

        def counts(line: Line) -> bool:
            if line.is_module:
                return self._header and line.is_spirv
            return not line.is_cast and (line.is_marked or counts_all)

        return list(filter(counts, lines))

    def _symptom(self, draft: Draft, trace: Trace) -> Hashable:
        return self._instructions(draft, printed_ops.lines_of(_text(trace)))

    def _instructions(self, draft: Draft, lines: Sequence[Line]) -> Hashable:
        chosen = self._chosen(draft, lines)
        if not chosen and not all(_LOWERING.match(one.name) for one in draft.passes):
            # A conversion may put an operand in an op's place. Any other pass may just have deleted it.
            return None
        if not chosen and self._mlir.release.iree:
            return None  # A step that takes several runs of iree-opt loses the marks.
        headers = [
            replace(one, text=one.text.partition(" attributes")[0]) if one.is_module else one
            for one in chosen
        ]
        return bool(lines) and ("", *printed_ops.instructions(headers, lines))


def refused_op(diagnostic: str) -> tuple[str, ...]:
    matches = (one.search(diagnostic) for one in _POINTED_AT)
    return next((tuple(found[1].splitlines()) for found in matches if found), ())


def _opname(instruction: str) -> list[str]:
    return re.findall(r"\bOp\w+", instruction)[:1]


def _text(trace: Trace) -> str:
    return "" if trace.halt else str(trace.outputs[-1])
