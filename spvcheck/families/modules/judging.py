"""Which oracles are asked about which case."""

import re
from collections.abc import Iterator
from dataclasses import replace

from spvcheck.compilers.recipe import Trace
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.families.modules.recipes import DECLARATION, Case
from spvcheck.ir.memref_programs import SpacesCase
from spvcheck.ir.modules import DECORATE_LAYOUT, DialectTypeCase, ModuleCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.spirv_dialect import PointerType, StructType
from spvcheck.oracles import blocks, completion, round_trip, space_map, triple
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement, Result, Skip
from spvcheck.reference.dialect import broken_rules
from spvcheck.reference.module_rules import awaits_layout, flaw
from spvcheck.tools import complaint, crashes, diagnostics

_PRINTED_TYPE = re.compile(rf"{re.escape(DECLARATION)}(.*)\)$", re.MULTILINE)
_LOGICAL_POINTER = re.compile("logical pointer")
_NARROW_ARITHMETIC = re.compile(complaint.NARROW_ARITHMETIC)
_LAYOUT_ERROR = re.compile(r"layout rules|explicitly laid out")


def judge(case: Case, trace: Trace, toolchain: Toolchain, release: Release) -> Result:
    texts = [release.unspell(output) for output in trace.outputs if isinstance(output, str)]
    match case:
        case DialectTypeCase():
            result = _judge_type(case, trace, texts)
        case SpacesCase():
            result = _judge_spaces(case, trace, texts, release)
        case ModuleCase():
            result = _judge_module(case, trace, texts, toolchain)
    return replace(result, judgements=tuple(_by_cause(one, trace) for one in result.judgements))


def _by_cause(judgement: Judgement, trace: Trace) -> Judgement:
    """Key a failure by what stays the same wherever its cause shows."""
    if not isinstance(judgement, Failure):
        return judgement
    if judgement.kind == "crash" and not crashes.is_stated(judgement.key):
        # A pass that makes a null type is felled by whoever touches it next, so the stack names a bystander.
        stage = "a pass" if judgement.evidence["tool"] == "mlir-opt" else "serialization"
        evidence = {**judgement.evidence, "cause": judgement.key}
        return replace(judgement, key="deserialization" if trace.binary else stage, evidence=evidence)
    return judgement


def _judge_type(case: DialectTypeCase, trace: Trace, texts: list[str]) -> Result:
    if trace.halt and trace.halt.how == "unparsed":
        return round_trip.judge_acceptance(case.type, None, diagnostics.headline(trace.halt.diagnostic))
    if trace.halt:
        return Result(tuple(completion.judge(trace)))
    printed = _PRINTED_TYPE.search(texts[0])
    return round_trip.judge_acceptance(case.type, printed[1] if printed else "nothing")


def _judge_spaces(case: SpacesCase, trace: Trace, texts: list[str], release: Release) -> Result:
    halt, highest = trace.halt, release.highest_memory_space
    if halt is None:
        return Result(tuple(space_map.judge(case, texts[0], texts[1], highest)))
    if halt.step == 1 and halt.how == "rejected":
        return Result(
            tuple(space_map.judge(case, texts[0], None, highest, diagnostics.headline(halt.diagnostic)))
        )
    return Result(tuple(completion.judge(trace)))


def _judge_module(case: ModuleCase, trace: Trace, texts: list[str], toolchain: Toolchain) -> Result:
    odd = any(map(broken_rules, case.module.types()))
    if odd and trace.halt and trace.halt.how == "unparsed":
        return Result((Skip("rejected", "the dialect refuses a type that SPIR-V lacks"),))
    judgements = [*completion.judge(trace), *triple.judge_lookup(case, trace)]
    if odd:
        return Result(tuple(judgements))
    if not case.passes and len(texts) > 1:
        judgements += round_trip.judge_printing(texts[0], texts[1])
        if not trace.halt:
            judgements += round_trip.judge_serialization(texts[2], texts[3])
    layouts = list(_judge_layouts(case, texts[0])) if DECORATE_LAYOUT in case.passes and texts else []
    judgements += layouts
    if trace.binary is None or flaw(case):
        return Result(tuple(judgements))
    result = triple.judge(trace.binary, case.target, toolchain, deduced=case.deduces)
    # The layouts that z3 has refused need no second finding.
    said = [one for one in result.judgements if not (layouts and _says(one, _LAYOUT_ERROR))]
    if any(_says(one, _LOGICAL_POINTER) for one in said):
        said = [one for one in said if not _says(one, _NARROW_ARITHMETIC)]
    if case.passes == (DECORATE_LAYOUT,) and not (layouts or said or case.target.is_kernel):
        said += triple.judge_under_vulkan(trace.binary, case.target, toolchain, _LAYOUT_ERROR)
    return replace(result, judgements=(*judgements, *said))


def _says(judgement: Judgement, pattern: re.Pattern[str]) -> bool:
    return isinstance(judgement, Failure) and bool(pattern.search(judgement.message))


def _judge_layouts(case: ModuleCase, text: str) -> Iterator[Judgement]:
    declared = round_trip.declarations(text)
    for variable in case.module.globals:
        if variable.name not in declared or not awaits_layout(variable.type):
            continue
        try:
            type = parse_type(declared[variable.name], strict=False)
        except InputError as error:
            yield Skip("error", f"the laid-out type cannot be read: {error}")
            continue
        if isinstance(type, PointerType) and isinstance(type.pointee, StructType):
            yield from blocks.judge(type.pointee, type.storage_class)
