"""Why a subject's type may differ from the reference's although no oracle objects."""

from collections.abc import Iterable
from contextlib import suppress
from enum import StrEnum

from spvcheck.ir.builtin import ComplexType, MemRefType, ScalarType, TensorType, Type, VectorType
from spvcheck.ir.case import TypeCase
from spvcheck.ir.spirv_dialect import SpirvType
from spvcheck.oracles.array_layout import is_valid
from spvcheck.oracles.element_types import image_in
from spvcheck.oracles.lowered_type import compared
from spvcheck.oracles.oracle import Context, Oracle
from spvcheck.oracles.positions import Undecided
from spvcheck.oracles.verdict import Failure, Judgement
from spvcheck.reference import layout, spaces
from spvcheck.reference.elements import Decisions, Refusal, lower_element
from spvcheck.reference.memrefs import image_format
from spvcheck.reference.placement import array_in


class Divergence(StrEnum):
    DECLINED = "the subject refuses a type that the reference lowers"
    INVALID = "the source's layout is invalid"
    UNKNOWN_EXTENT = "the source's layout is dynamic or not strided"
    EMPTY = "the source has no elements"
    STORAGE_CLASS = "the memory space has another meaning in this release"
    IMAGE = "an image is represented differently"
    ELEMENT = "another element type holds the same values"
    WRAPPING = "the array is wrapped differently"
    STRIDE = "the layout decorations differ, and both are valid"
    LENGTH = "the array has another length that is long enough"
    OTHER = "the types differ for a reason that is not listed"


class Divergences(Oracle[TypeCase]):
    """Records both types, and why they differ. It reports no failure."""

    finds = ()

    def check(self, context: Context[TypeCase]) -> Iterable[Judgement]:
        types = compared(context)
        context.details = {"subject_type": types.text, "reference_type": types.expected}
        settled = any(isinstance(one, Failure) or one.verdict == "error" for one in context.judgements)
        if not settled:
            context.divergence = explain(context.case, types.lowered, types.reference)
        return ()


def explain(case: TypeCase, subject: Type | None, reference: Type | None) -> str | None:
    if subject == reference:
        return None
    return (Divergence.DECLINED if subject is None else _classify(case, subject, reference)).value


def _classify(case: TypeCase, subject: Type, reference: Type | None) -> Divergence:
    source = case.type
    if not isinstance(source, MemRefType | TensorType):
        return Divergence.ELEMENT if _is_other_element(case, source, subject, None) else Divergence.OTHER
    with suppress(Undecided):
        if not is_valid(source):
            return Divergence.INVALID
    theirs, ours = array_in(subject), reference and array_in(reference)
    if theirs is None:
        return Divergence.OTHER
    if isinstance(source, MemRefType):
        storage_class = spaces.storage_class(source.space, opencl=case.target.is_kernel)
        image = image_in(subject)
        if storage_class == "Image" and (image or theirs.storage_class == "Image"):
            usual = image and reference and image.format == image_format(image.element)
            return Divergence.OTHER if usual else Divergence.IMAGE
        if theirs.storage_class != storage_class:
            return Divergence.STORAGE_CLASS
        strided = layout.strides_and_offset(source)
        if not ours and source.layout and (not strided or None in (*strided[0], strided[1])):
            return Divergence.UNKNOWN_EXTENT
    if source.shape and 0 in source.shape and not ours:
        return Divergence.EMPTY
    if not ours:
        other = _is_other_element(case, source.element, theirs.slot, theirs.storage_class)
        return Divergence.ELEMENT if other else Divergence.OTHER
    if theirs.slot != ours.slot:
        return Divergence.ELEMENT
    if theirs.in_struct != ours.in_struct or (theirs.length is None) != (ours.length is None):
        return Divergence.WRAPPING
    if theirs._replace(length=ours.length) != ours:
        return Divergence.STRIDE
    return Divergence.LENGTH if theirs.length != ours.length else Divergence.WRAPPING


def _is_other_element(case: TypeCase, element: Type, slot: Type, storage_class: str | None) -> bool:
    if not isinstance(element, ScalarType | VectorType | ComplexType) or isinstance(slot, SpirvType):
        return False  # The oracles have not compared such types.
    try:
        return slot != lower_element(element, Decisions(case.target, case.options, storage_class))
    except Refusal:
        return slot != element or storage_class is not None
