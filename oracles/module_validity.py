"""A module's blocks must be laid out by Vulkan's rules, and its binary must be valid under its triple."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from spvcheck.errors import InputError
from spvcheck.ir.modules import DECORATE_LAYOUT, ModuleCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.spirv_dialect import PointerType, StructType
from spvcheck.oracles import blocks, round_trip, triple
from spvcheck.oracles.oracle import Context, Oracle, printed, shared
from spvcheck.oracles.verdict import OF_BINARIES, Failure, Judgement, Skip
from spvcheck.reference.module_rules import awaits_layout, flaw
from spvcheck.tools import validator_diagnostic

_LOGICAL_POINTER = re.compile("logical pointer")
_NARROW_ARITHMETIC = re.compile(validator_diagnostic.NARROW_ARITHMETIC)
_LAYOUT_ERROR = re.compile(r"layout rules|explicitly laid out")


class BlockLayout(Oracle[Any]):
    finds = ("layout", "portability")

    def check(self, context: Context[Any]) -> Iterable[Judgement]:
        return _layouts(context)


class ValidModule(Oracle[Any]):
    finds = OF_BINARIES

    def check(self, context: Context[Any]) -> Iterable[Judgement]:
        case, binary, toolchain = context.case, context.trace.binary, context.toolchain
        if binary is None or not round_trip.is_sound_module(context) or flaw(case):
            return ()
        result, layouts = (
            triple.judge(binary, case.target, toolchain, deduced=case.deduces),
            _layouts(context),
        )
        context.divergence = result.divergence
        context.details |= result.details
        # The layouts that z3 has refused need no second finding.
        said = [one for one in result.judgements if not (layouts and _says(one, _LAYOUT_ERROR))]
        if any(_says(one, _LOGICAL_POINTER) for one in said):
            said = [one for one in said if not _says(one, _NARROW_ARITHMETIC)]
        if case.passes == (DECORATE_LAYOUT,) and not (layouts or said or case.target.is_kernel):
            said += triple.judge_under_vulkan(binary, case.target, toolchain, _LAYOUT_ERROR)
        return said


@shared
def _layouts(context: Context[Any]) -> list[Judgement]:
    if round_trip.is_sound_module(context) and DECORATE_LAYOUT in context.case.passes and printed(context):
        return list(_judge_layouts(context.case, printed(context)[0]))
    return []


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
