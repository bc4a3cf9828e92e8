"""Puts what a subject made of a type before every oracle."""

from dataclasses import replace

from spvcheck.compilers.recipe import Trace
from spvcheck.errors import InputError
from spvcheck.families.types import divergences
from spvcheck.families.types.probe import Answer
from spvcheck.ir.builtin import Type
from spvcheck.ir.case import TypeCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.spirv_dialect import SpirvType
from spvcheck.oracles import array_layout, completion, element_types, storage_class
from spvcheck.oracles.positions import Undecided
from spvcheck.oracles.verdict import Failure, Judgement, Result, Skip
from spvcheck.reference.lowering import lower

_BEFORE_LAYOUT = ("memory-space", "valid-type", "keeps-values")


def judge_reference(case: TypeCase) -> Result:
    lowering = lower(case.type, case.target, case.options)
    text = _text(lowering.type)
    details = {"subject_type": text, "reference_type": text}
    if lowering.type is None:
        return Result((Skip("rejected", lowering.reason or ""),), details=details)
    return Result(_judge(case, lowering.type, opencl=case.target.is_kernel), details=details)


def judge_answer(case: TypeCase, answer: Answer, *, opencl: bool) -> Result:
    """`opencl` says which memory-space map the subject was asked to use."""
    reference = lower(case.type, case.target, case.options).type
    expected = _text(reference)
    details = {"subject_type": answer.type, "reference_type": expected}
    lowered: Type | None = None
    judgements: tuple[Judgement, ...]
    if answer.halt:
        judgements = tuple(completion.judge(Trace((), answer.halt)))
        if answer.halt.how == "invalid-ir" and _for_crashes_only(case.type):
            judgements = (Skip("rejected", "the verifier refuses what was made of an invalid type"),)
    elif answer.type is None:
        judgements = (Skip("rejected", "the function was left unconverted"),)
    else:
        try:
            lowered = reference if answer.type == expected else None
            lowered = lowered or parse_type(answer.type, strict=False)
        except InputError as error:
            reason = f"cannot read the subject's type: {str(error).splitlines()[0]}"
            return Result((Skip("error", reason),), details=details)
        shown = {"lowered": answer.type, "reference": expected or "a refusal"}
        judgements = tuple(
            replace(one, evidence={**shown, **one.evidence}) if isinstance(one, Failure) else one
            for one in _judge(case, lowered, opencl=opencl)
        )
    settled = any(isinstance(one, Failure) or one.verdict == "error" for one in judgements)
    divergence = None if settled else divergences.explain(case, lowered, reference)
    return Result(judgements, divergence=divergence, details=details)


def _for_crashes_only(source: Type) -> bool:
    """SPIR-V types pass through unchecked, and a memref with an invalid layout has no meaning."""
    try:
        return isinstance(source, SpirvType) or not array_layout.is_valid(source)
    except Undecided:
        return False  # The layout oracle reports the skip.


def _judge(case: TypeCase, lowered: Type, *, opencl: bool) -> tuple[Judgement, ...]:
    if _for_crashes_only(case.type):
        return ()
    found = [
        *storage_class.judge(case.type, lowered, opencl=opencl),
        *element_types.judge(case.type, lowered, case.target, case.options),
    ]
    # Positions mean nothing in an image, in the wrong memory, or in slots that cannot hold the elements.
    misfit = any(isinstance(one, Failure) and one.property in _BEFORE_LAYOUT for one in found)
    if not misfit and element_types.image_in(lowered) is None:
        found += array_layout.judge(case.type, lowered, case.target, case.options)
    return tuple(found)


def _text(type: Type | None) -> str | None:
    return None if type is None else str(type)
