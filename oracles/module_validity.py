"""A module's blocks must be laid out by Vulkan's rules, and its binary must be valid under its triple."""

import re
from collections.abc import Iterable
from typing import Any, TypeGuard

from spvcheck.errors import InputError
from spvcheck.ir.binary import Binary
from spvcheck.ir.parser import parse_type
from spvcheck.ir.spirv_dialect import PointerType, StructType
from spvcheck.ir.spirv_module import DECORATE_LAYOUT, variables
from spvcheck.oracles import blocks, round_trip, triple, validity
from spvcheck.oracles.oracle import Context, Oracle, printed, shared
from spvcheck.oracles.verdict import OF_BINARIES, Failure, Judgement, Skip
from spvcheck.reference.deduction import triple_of
from spvcheck.reference.module_rules import awaits_layout, flaw
from spvcheck.reference.serializer import UnserializableError, serialize

_LAYOUT_ERROR = re.compile(r"layout rules|explicitly laid out")
_OF_TYPES = re.compile(r"\bOp(?:Type|MemberDecorate)")
"""A module's types are for `flaw` to judge, as a pass may add to them."""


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
        result = triple.judge(binary, case.target, toolchain, deduced=case.deduces)
        layouts = _layouts(context)
        context.divergence = result.divergence
        context.details |= result.details
        # The layouts that `blocks` has refused need no second finding.
        said = [one for one in result.judgements if not (layouts and _says(one, _LAYOUT_ERROR))]
        if case.passes == (DECORATE_LAYOUT,) and not (layouts or said or case.target.is_kernel):
            said += triple.judge_under_vulkan(binary, case.target, toolchain, _LAYOUT_ERROR)
        if any(map(_is_invalid, said)):
            excused = _errors_of_the_input(context)
            return [one for one in said if not (_is_invalid(one) and one.key in excused)]
        return said


def _is_invalid(judgement: Judgement) -> TypeGuard[Failure]:
    return isinstance(judgement, Failure) and judgement.kind == "invalid-binary"


def _errors_of_the_input(context: Context[Any]) -> set[str]:
    """The keys of those that the reference's binary has too, as one of a reduced module may."""
    try:
        data = serialize(context.case.module.set("spirv.target_env", str(context.case.target)))
    except UnserializableError:
        return set()
    checked = validity.examine(data, triple_of(Binary.decode(data)), context.toolchain, vulkan=False)
    errors = filter(_is_invalid, checked.judgements)
    return {one.key for one in errors if not _OF_TYPES.search(str(one.evidence.get("instruction")))}


def _says(judgement: Judgement, pattern: re.Pattern[str]) -> bool:
    return isinstance(judgement, Failure) and bool(pattern.search(judgement.message))


@shared
def _layouts(context: Context[Any]) -> list[Judgement]:
    if not round_trip.is_sound_module(context) or DECORATE_LAYOUT not in context.case.passes:
        return []
    declared = round_trip.declarations(next(iter(printed(context)), ""))
    found: list[Judgement] = []
    for name, pointer in variables(context.case.module).items():
        if name not in declared or not awaits_layout(pointer):
            continue
        try:
            match parse_type(declared[name], strict=False):
                case PointerType(StructType() as block, storage_class):
                    found += blocks.judge(block, storage_class, context.case.target)
        except InputError as error:
            # If MLIR cannot read its own output either, that is already the failure.
            if not (context.trace.halt and context.trace.halt.how == "invalid-ir"):
                found.append(Skip("error", f"the laid-out type cannot be read: {error}"))
    return found
