"""Where in the compiler a reduced case goes wrong: the pass, its patterns, and the ops before and after."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from spvcheck.compilers import iree_compile
from spvcheck.compilers.iree_stages import MAP_SPACES, OWN_CONVERSION, passes_of
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.pass_log import LoggedOp, PassRun, place_in, read_op
from spvcheck.compilers.recipe import (
    PRINT_GENERIC,
    CompileTensors,
    Deserialize,
    Optimize,
    Recipe,
    Serialize,
    TranslateToLlvm,
)
from spvcheck.errors import InputError
from spvcheck.ir.binary import Binary, MalformedError
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.spirv_module import DECORATE_LAYOUT, UPDATE_VCE, is_spirv_module
from spvcheck.oracles import validity
from spvcheck.oracles.repairs import REQUIREMENT
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import COSTLY, Failure, Kind
from spvcheck.reference import deduction
from spvcheck.reference.op_operands import instruction_name
from spvcheck.reference.serializer import UnserializableError, serialize
from spvcheck.tools import crashes
from spvcheck.triage.finding import Finding, Where

SERIALIZER, DESERIALIZER, TO_LLVM_IR = "serialize-spirv", "deserialize-spirv", "mlir-to-llvmir"
PARSER, VERIFIER, PRINTER, BYTECODE = "parser", "verifier", "printer", "bytecode"

_TRANSLATIONS = {Serialize: SERIALIZER, Deserialize: DESERIALIZER, TranslateToLlvm: TO_LLVM_IR}
_OF_PROPERTY = (
    (r"(accepts-valid|refuses-invalid)-types", PARSER),
    (r"print-then-parse|(custom|generic)-form-.*", PRINTER),
    (r"bytecode-.*", BYTECODE),
    (r"accepts-valid-binaries|valid-deserialized-ir|round-trip-.*|deserialization-keeps-m.*", DESERIALIZER),
    (r"serializ.*", SERIALIZER),
    (r"(sufficient|minimal)-triple|target-lookup", UPDATE_VCE),
    (r"block-layout", DECORATE_LAYOUT),
    (r"memory-space.*", MAP_SPACES),
)  # fmt: skip
"""The properties that only one part of the compiler can break."""
_FRAME = re.compile(r".*\.(?:module|func|[Rr]eturn\w*|yield|condition|merge|unrealized_conversion_cast)")
_CURRENT = re.compile(r"note: see current operation: (.*)")
_INSTRUCTION = re.compile(r"\bOp([A-Z]\w+)")


@dataclass(frozen=True)
class FaultSite:
    pass_: str = ""
    patterns: tuple[str, ...] = ()
    source: LoggedOp | None = None
    """The op at fault, as the pass was given it."""
    emitted: tuple[LoggedOp, ...] = ()
    """What the pass made of it."""
    refused: LoggedOp | None = None
    """The op that the verifier or the validator objects to."""
    erased: tuple[str, ...] = ()
    """The names of the ops of which the pass left fewer."""
    created: tuple[str, ...] = ()
    unparsed: bool = False
    """Whether the output verifies, and it is the next tool's parser that refuses it."""
    least: Operation | None = None
    """The input of the reproducer."""
    instruction: str = ""
    """The one in the reproducer's binary that the validator objects to."""

    @property
    def where(self) -> Where | None:
        return Where(self.pass_, self.patterns) if self.pass_ else None

    def within(self, recipe: Recipe, least: Operation | None) -> "FaultSite":
        """A reproducer may use a narrower conversion than the case, and may do without the suspected op."""
        site, conversions = replace(self, least=least), _conversions(recipe)
        if not self.pass_.startswith("convert-"):
            return site
        if self.source and conversions[1:] and self.pass_ not in conversions:
            conversions = [one for one in conversions if f"-{self.source.name.partition('.')[0]}-" in one]
        if self.source and not _passes(recipe)[1:] and site.lacks(self.source.name):
            site = replace(site, patterns=(), source=None)
        return replace(site, pass_=conversions[0]) if len(conversions) == 1 else site

    def lacks(self, name: str) -> bool:
        """Whether the reproducer has no op of this name."""
        names = {re.sub(r"^spv\.", "spirv.", op.name) for op in walk(self.least)} if self.least else {name}
        return name not in names


def locate(
    finding: Finding, recipe: Recipe, suspects: Sequence[Operation], toolchain: Toolchain, earlier: str = ""
) -> FaultSite:
    """`recipe` is for the toolchain's release, and `suspects` are the ops that the case is about.

    `earlier` is the pass ahead of the lowering that is known to give a wrong result, if any.
    """
    failure = finding.failure
    if finding.culprit == "driver" or not isinstance(toolchain.compiler, MlirOpt):
        return FaultSite()
    if part := next((part for names, part in _OF_PROPERTY if re.fullmatch(names, failure.property)), None):
        return FaultSite(part)
    if finding.halting_step is not None:
        halted = replace(recipe, steps=recipe.steps[: finding.halting_step + 1])
        return (_of_death if failure.kind in COSTLY else _of_invalid_ir)(failure, halted, suspects, toolchain)
    if finding.family == "types" or failure.kind in ("layout", "wrong-type"):
        return FaultSite(next(iter(_conversions(recipe)), ""))
    if "spirv_val_arguments" in failure.evidence:
        return _of_binary(failure, recipe, suspects, toolchain)
    if failure.property == "within-target":
        return FaultSite(UPDATE_VCE)
    runs = _watched(recipe, toolchain)
    if earlier:
        runs = [run for run in runs if run.name == earlier][:1]
        return _of_result(runs, suspects) if runs else FaultSite(earlier)
    return _of_result(runs, suspects) if runs or not _passes(recipe) else _only_pass(recipe)


def _passes(recipe: Recipe) -> list[str]:
    return [one.name for step in recipe.steps if isinstance(step, Optimize) for one in passes_of(step)]


def _conversions(recipe: Recipe) -> list[str]:
    """Those that convert a function's arguments, the last first."""
    return [name for name in reversed(_passes(recipe)) if name.startswith("convert-")]


def _watched(recipe: Recipe, toolchain: Toolchain, kind: Kind | None = None) -> list[PassRun]:
    """The passes that change the IR or fail, and for a crash or a hang the one that does not finish."""
    dies = kind in COSTLY
    if any(isinstance(step, CompileTensors) for step in recipe.steps):
        return iree_compile.watch(toolchain.iree, recipe, dies=dies)
    # IREE reaches some passes through a pipeline of its own, whose other passes are skipped.
    own = {*_passes(recipe), OWN_CONVERSION}
    every = toolchain.mlir.watch(recipe, hangs=kind == "hang")
    runs = (run for run in every if run.name in own or not toolchain.setup.iree)
    return [
        run for run in runs if ((run.before != run.after or "error: " in run.said) if run.finished else dies)
    ]


def _site(run: PassRun, place: str, refused: LoggedOp | None = None, name: str = "") -> FaultSite:
    """What the pass did to the op at that place. Of several there, `name` is the one."""
    given = [op for op in (*run.before, *(one.op for one in run.applied)) if place and op.place == place]
    source = min(
        reversed(given),
        key=lambda op: (
            op.name != name,
            op not in run.before,
            not refused or _mnemonic(op) != _mnemonic(refused),
            op in run.after,
            _is_plumbing(op),
        ),
        default=None,
    )
    names = {source and source.name} | {op.name for op in given if op not in run.before}
    names = {source and source.name} if len(set(given) & set(run.before)) > 1 else names
    applied = [
        one for one in (*run.applied, *run.unfinished) if one.op.place == place and one.op.name in names
    ]
    telling = [one for one in applied if one.op.name == (source and source.name) or not _is_plumbing(one.op)]
    emitted = tuple(op for op in run.after if op.place == place and op not in run.before)
    before, after = (Counter(op.name for op in ops) for ops in (run.before, run.after))
    patterns = tuple(dict.fromkeys(one.pattern for one in telling))
    return FaultSite(
        run.name, patterns, source, emitted, refused, tuple(before - after), tuple(after - before)
    )


def _mnemonic(op: LoggedOp | None) -> str:
    return op.name.rpartition(".")[2].lower() if op and not _is_plumbing(op) else ""


def _is_plumbing(op: LoggedOp) -> bool:
    return bool(_FRAME.fullmatch(op.name)) or op.name.lower().endswith(".constant")


def _suspect(runs: Sequence[PassRun], suspects: Sequence[Operation]) -> LoggedOp | None:
    """The input's op that is most like the first suspect that it has, else its only one that computes."""
    ops = next((run.before or run.after for run in runs), [])[::-1]
    for suspect in suspects:
        types = {str(value.type) for value in (*suspect.operands, *suspect.results)}
        if named := [op for op in ops if op.name == suspect.name]:
            return max(named, key=lambda op: len(types & {*op.operands, *op.results}))
    working = [op for op in ops if not _is_plumbing(op)]
    return working[0] if len({op.name for op in working}) == 1 else None


def _of_death(
    failure: Failure, recipe: Recipe, suspects: Sequence[Operation], toolchain: Toolchain
) -> FaultSite:
    frames = failure.evidence.get("frames", ())
    if crashes.died_reading(frames):
        return FaultSite(VERIFIER if "verify" in frames else PARSER)
    if translation := _TRANSLATIONS.get(type(recipe.steps[-1])):
        return FaultSite(translation)
    runs = _watched(recipe, toolchain, failure.kind)
    if not runs or runs[-1].finished:
        return FaultSite(PRINTER) if any("print" in frame.lower() for frame in frames) else _only_pass(recipe)
    run = runs[-1]
    op = run.unfinished[0].op if run.unfinished else _suspect(runs, suspects)
    return _site(run, op.place, name=op.name) if op else FaultSite(run.name)


def _only_pass(recipe: Recipe) -> FaultSite:
    """Where the tool shows nothing of its passes."""
    passes = _passes(recipe)
    return FaultSite(passes[0]) if len(passes) == 1 else FaultSite()


def _of_invalid_ir(
    failure: Failure, recipe: Recipe, suspects: Sequence[Operation], toolchain: Toolchain
) -> FaultSite:
    if not _passes(recipe) and isinstance(recipe.steps[0], Optimize):
        return FaultSite(PRINTER)
    if not (runs := _watched(recipe, toolchain)):
        return _only_pass(recipe)
    said = next((run for run in runs if "error: " in run.said), None)
    text = said.said[said.said.rfind("\n", 0, said.said.index("error: ")) + 1 :] if said else ""
    if said and (place := place_in(text.partition("\n")[0])):
        current = _CURRENT.search(text)
        refused = read_op(current[1]) if current else None
        if refused and not refused.name:
            refused = None
        op = _suspect(runs, suspects)
        if refused and (moved := _replaced(said, refused.name)) and moved.place != place:
            return replace(_site(said, moved.place, refused, moved.name), patterns=())
        # The op that the verifier names may have been there all along.
        survivor = next((one for one in said.before if one.place == place and f"'{one.name}' op" in text), op)
        return _site(said, place, refused, survivor.name if survivor else "")
    # The verifier let it through, and it is the next tool that refuses it.
    site = FaultSite(said.name) if said else _of_result(runs, suspects)
    is_read = not said and recipe.steps[-1] != TranslateToLlvm() and "' op " not in failure.message
    return replace(site, patterns=(), unparsed=True) if is_read else site


def _replaced(run: PassRun, name: str) -> LoggedOp | None:
    """The one op of this name, if the pass leaves one too. A pattern may give that another op's place."""
    before, after = ([op for op in ops if op.name == name] for ops in (run.before, run.after))
    return before[0] if len(before) == len(after) == 1 else None


def _of_binary(
    failure: Failure, recipe: Recipe, suspects: Sequence[Operation], toolchain: Toolchain
) -> FaultSite:
    if _is_the_serializers(failure, recipe, toolchain):
        return FaultSite(SERIALIZER)
    if recipe.binary:
        return FaultSite(DESERIALIZER)
    if _is_the_deductions(failure, recipe):
        return FaultSite(UPDATE_VCE)
    runs = _watched(recipe, toolchain)
    suspect = _suspect(runs, suspects)
    for run in runs:
        new = [
            op for op in run.after if _becomes(op, failure) and op[:2] not in {one[:2] for one in run.before}
        ]
        if new:
            refused = next((op for op in new if suspect and op.place == suspect.place), new[-1])
            return _site(run, refused.place, refused, suspect.name if suspect else "")
    return _of_result(runs, suspects)


def _becomes(op: LoggedOp, failure: Failure) -> bool:
    """Whether the op is serialized as the instruction that the validator shows."""
    shown = _INSTRUCTION.search(str(failure.evidence.get("instruction")))
    dialect, _, name = op.name.partition(".")
    return shown is not None and dialect == "spirv" and shown[1] == instruction_name(name)


def _is_the_serializers(failure: Failure, recipe: Recipe, toolchain: Toolchain) -> bool:
    """Whether the reference's binary of the same module is free of the error."""
    if Serialize() not in recipe.steps:
        return False
    steps = recipe.steps[: recipe.steps.index(Serialize())]
    (trace,) = toolchain.mlir.run([replace(recipe, steps=(*steps, PRINT_GENERIC))])
    if trace.halt:
        return False
    flags = failure.evidence["spirv_val_arguments"]

    def has_error(data: bytes) -> bool:
        triple = deduction.triple_of(Binary.decode(data))
        found = validity.examine(data, triple, toolchain, vulkan=any("vulkan" in flag for flag in flags))
        return any(isinstance(one, Failure) and one.key == failure.key for one in found.judgements)

    with suppress(UnserializableError, MalformedError, InputError, ValueError, StopIteration):
        top = read_generic(toolchain.mlir.release.unspell(str(trace.outputs[-1])))
        return not has_error(serialize(next(filter(is_spirv_module, walk(top)))))
    return False


def _is_the_deductions(failure: Failure, recipe: Recipe) -> bool:
    """Whether the binary lacks a version, an extension, or a capability that the target has."""
    if Serialize() in recipe.steps and UPDATE_VCE not in _passes(recipe):
        return False
    needs = re.findall(r"\w+", failure.message.rpartition(":")[2]) * bool(REQUIREMENT.search(failure.message))
    is_allowed = any(re.search(rf"\.vce<[^>]*\b{name}\b", recipe.source) for name in needs)
    return is_allowed or bool(re.search(r"or earlier|requires .*(?:extension|version)", failure.message))


def _of_result(runs: Sequence[PassRun], suspects: Sequence[Operation]) -> FaultSite:
    """Reduction has left only the passes that the fault needs, so the last optional one has it, if any.

    Otherwise it is the pass that lowers the op at fault.
    """
    op = _suspect(runs, suspects)
    if not runs:
        return FaultSite(SERIALIZER)  # No pass has changed anything.
    conversions = [run for run in runs if "convert-" in run.name and run.name.endswith("-to-spirv")]
    lowering = [run for run in runs if op and _lowers(run, op.place)] or conversions[-1:]
    later = runs[runs.index(lowering[0]) + 1 :] if lowering else runs
    # Nothing can be left out of iree-compile's pipeline.
    is_fixed = any(run.name.startswith("iree-codegen") for run in runs)
    optional = [run for run in later if not (is_fixed or _is_needed(run))]
    if emulating := [run for run in runs if op and is_fixed and _emulates(run, op)]:
        return FaultSite(emulating[0].name)  # The lowering is given other ops in its place.
    run, *_ = optional[-1:] or lowering or runs[-1:]
    if not op:
        return FaultSite(run.name)
    sites = (
        _site(run, one.place, name=one.name)
        for one in (op, *filter(None, (_suspect(runs, [one]) for one in suspects)))
    )
    return max(sites, key=lambda site: bool(site.patterns))


def _emulates(run: PassRun, op: LoggedOp) -> bool:
    own = [one for one in run.before if (one.name, one.place) == (op.name, op.place)]
    return "-emulate-" in run.name and any(one not in run.after for one in own)


def _is_needed(run: PassRun) -> bool:
    return run.name.startswith(("convert-", "reconcile-", "map-", "spirv-lower-abi", UPDATE_VCE))


def _lowers(run: PassRun, place: str) -> bool:
    """Whether the ops at that place reach the SPIR-V dialect in this pass, or are all gone after it."""
    before, after = (
        {op.name for op in ops if op.place == place and not _is_plumbing(op)}
        for ops in (run.before, run.after)
    )
    pending = {name for name in before if not name.startswith("spirv.")}
    return bool(pending) and "convert-" in run.name and all(name.startswith("spirv.") for name in after)
