"""The reference's lowering of loads from images."""

from dataclasses import replace
from typing import NamedTuple

from spvcheck.ir.builtin import I32, IntegerType, MemRefType, VectorType
from spvcheck.ir.program import Operation, Value
from spvcheck.ir.spirv_dialect import PointerType, SampledImageType
from spvcheck.reference.elements import Refusal
from spvcheck.reference.emitting import memory_ops
from spvcheck.reference.emitting.emission import Emission, Lanes, Row
from spvcheck.reference.emitting.scalars import Scalar
from spvcheck.reference.lowering import lower
from spvcheck.semantics.images import image_axes

_LOAD = "memref.load"


class BoundImage(NamedTuple):
    variable: int
    type: SampledImageType
    axes: list[int]


def declare(e: Emission, memref: Value, binding: int) -> BoundImage:
    """Integers get the unsigned format, as the assembler declares all of them unsigned."""
    assert isinstance(memref.type, MemRefType)
    texel, axes = e.sized(memref.type), image_axes(memref.type)
    if axes is None or texel.width != 32:
        raise Refusal("an image has texels of 32 bits, and a layout that orders its dimensions")
    if any(op.name != _LOAD for op in e.case.operations if memref in op.operands):
        raise Refusal("an image can only be loaded from")
    element = IntegerType(32, "u") if isinstance(texel, IntegerType) else texel
    plain = replace(
        memref.type, element=element if texel == memref.type.element else memref.type.element, layout=None
    )
    lowering = lower(plain, e.case.target, e.case.options)
    if not isinstance(pointer := lowering.type, PointerType) or not isinstance(
        pointer.pointee, SampledImageType
    ):
        raise Refusal(lowering.reason or f"{memref.type} is no image")
    variable = e.assembler.variable(pointer)
    e.assembler.decorate(variable, "DescriptorSet", 0)
    e.assembler.decorate(variable, "Binding", binding)
    return BoundImage(variable, pointer.pointee, axes)


def _load(e: Emission, op: Operation, memory: BoundImage | memory_ops.Memory, *indices: Lanes) -> object:
    if not isinstance(memory, BoundImage):
        return memory_ops.ROWS[_LOAD](e, op, memory, *indices)
    compute, texel = e.assembler.compute, e.sized(op.result.type)
    image = compute("OpImage", memory.type.image, compute("OpLoad", memory.type, memory.variable).id)
    place, *others = (indices[axis].item().register.converted(I32).id for axis in memory.axes)
    if others:
        place = compute("OpCompositeConstruct", VectorType((len(memory.axes),), I32), place, *others).id
    return Scalar.of(texel, compute("OpImageFetch", VectorType((4,), texel), image.id, place).part(0, texel))


ROWS: dict[str, Row] = {_LOAD: _load}
