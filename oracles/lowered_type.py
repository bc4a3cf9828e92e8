"""The oracles on what a compiler made of a type. Its trace has the lowered type as its one output."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from spvcheck.compilers.reference import reference_type
from spvcheck.errors import InputError
from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.case import TypeCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.spirv_dialect import PointerType, SpirvType
from spvcheck.oracles import array_layout, element_types
from spvcheck.oracles.oracle import Context, Oracle, shared
from spvcheck.oracles.positions import Undecided
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.reference import spaces

_BEFORE_LAYOUT = ("memory-space", "valid-type", "keeps-values")
_UNSETTLED = range(11, 24)
"""Memory spaces that releases have given different meanings."""


class Comparison:
    """The compiler's type and the reference's, as texts and as values."""

    def __init__(self, context: Context[TypeCase]) -> None:
        case, trace = context.case, context.trace
        self.reference, text = reference_type(case)
        self.expected = None if self.reference is None else text
        self.text = None if trace.halt else str(trace.outputs[0])
        self.lowered: Type | None = self.reference if self.text == self.expected else None
        self.unreadable: str | None = None
        try:
            if self.text is not None:
                self.lowered = self.lowered or parse_type(self.text, strict=False)
        except InputError as error:
            self.unreadable = str(error).splitlines()[0]
        self.judged = self.lowered if self.lowered and not _for_crashes_only(case.type) else None
        self.is_image = bool(
            self.judged and "image" in str(self.text) and element_types.image_in(self.judged)
        )

    def shown_in(self, judgements: Iterable[Judgement]) -> Iterator[Judgement]:
        for one in judgements:
            shown = {"lowered": self.text, "reference": self.expected or "a refusal"}
            yield replace(one, evidence={**shown, **one.evidence}) if isinstance(one, Failure) else one


compared = shared(Comparison)


def _for_crashes_only(source: Type) -> bool:
    """SPIR-V types pass through unchecked, and a memref with an invalid layout has no meaning."""
    try:
        return isinstance(source, SpirvType) or not array_layout.is_valid(source)
    except Undecided:
        return False  # The layout oracle reports the skip.


class ReadableType(Oracle[TypeCase]):
    finds = ("invalid-ir",)

    def check(self, context: Context[TypeCase]) -> Iterator[Judgement]:
        halt = context.trace.halt
        if halt and halt.how == "invalid-ir" and _for_crashes_only(context.case.type):
            context.judgements.clear()
            yield Skip("rejected", "the verifier refuses what was made of an invalid type")
        elif reason := compared(context).unreadable:
            yield Skip("error", f"cannot read the subject's type: {reason}")


class MemorySpace(Oracle[TypeCase]):
    """A memref's pointer must be in the storage class that its memory space stands for."""

    finds = ("memory-space",)

    def check(self, context: Context[TypeCase]) -> Iterable[Judgement]:
        case, types = context.case, compared(context)
        source, lowered = case.type, types.judged
        if not isinstance(source, MemRefType) or not isinstance(lowered, PointerType):
            return ()
        # Without that pass there is only Vulkan's map.
        opencl = case.target.is_kernel and context.release.has_pass("map-memref-spirv-storage-class")
        number, expected = spaces.number(source.space), spaces.storage_class(source.space, opencl=opencl)
        actual = "Image" if types.is_image else lowered.storage_class
        # The meaning of other attributes is left to whoever defines them.
        if actual == expected or (number is None and expected is None) or (number or 0) in _UNSETTLED:
            return ()
        key, rule = ("mapped", f"stands for {expected}") if expected else ("unmapped", "has no storage class")
        message = f"memory space {source.space or 0} {rule}, yet it becomes {actual}"
        failure = Failure("wrong-type", "memory-space", key, message, expected or "a refusal", actual)
        return types.shown_in([failure])


class ElementTypes(Oracle[TypeCase]):
    finds = ("wrong-type", "requirements")

    def check(self, context: Context[TypeCase]) -> Iterable[Judgement]:
        case, types = context.case, compared(context)
        if types.judged is None:
            return ()
        return types.shown_in(element_types.judge(case.type, types.judged, case.target, case.options))


class ArrayLayout(Oracle[TypeCase]):
    finds = ("layout", "portability")

    def check(self, context: Context[TypeCase]) -> Iterable[Judgement]:
        case, types = context.case, compared(context)
        # Positions mean nothing in an image, in the wrong memory, or in slots that cannot hold the elements.
        misfit = any(
            isinstance(one, Failure) and one.property in _BEFORE_LAYOUT for one in context.judgements
        )
        if types.judged is None or misfit or types.is_image:
            return ()
        return types.shown_in(array_layout.judge(case.type, types.judged, case.target, case.options))
