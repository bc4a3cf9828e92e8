"""The reference lowering of memrefs."""

from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import (
    F16,
    F32,
    I8,
    INDEX,
    FloatType,
    IntegerType,
    MemRefType,
    Size,
    Type,
    VectorType,
    lane_of,
)
from spvcheck.ir.case import Options
from spvcheck.reference import layout, requirements, spaces
from spvcheck.reference.elements import Decisions, Refusal, is_bool, is_sub_byte, lower_element
from spvcheck.reference.placement import element_bits

MAX_LENGTH = 2**32 - 1


def breaks_layout_rules(memref: MemRefType) -> bool:
    """Whether a stride is not positive or the offset is negative: MLIR parses that, but forbids it."""
    found = memref.layout and layout.strides_and_offset(memref)
    if not found:
        return False
    strides, offset = found
    return any(stride is not None and stride < 1 for stride in strides) or (offset or 0) < 0


def lower_memref(memref: MemRefType, decisions: Decisions) -> Type:
    opencl = decisions.target.is_kernel
    client = "OpenCL" if opencl else "Vulkan"
    storage_class = decisions.storage_class = spaces.storage_class(memref.space, opencl=opencl)
    if storage_class is None:
        raise Refusal(f"memory space {memref.space} has no storage class under {client}")
    if spaces.number(memref.space) is not None:
        space = f"Memory space {memref.space}" if memref.space else "The default memory space"
        decisions.note(f"{space} is {storage_class} under {client}.")
    if memref.shape is None:
        raise Refusal("an unranked memref needs a runtime descriptor, which SPIR-V lacks")
    if breaks_layout_rules(memref):
        raise Refusal("a memref's strides must be positive, and its offset cannot be negative")
    if storage_class == "Image":
        return _lower_image(memref.shape, memref.element, decisions)

    slot = _lower_slot(memref.shape, memref.element, decisions)
    stride = _stride(slot, storage_class, decisions)
    array: Type
    if None in memref.shape:
        if opencl:
            decisions.note("OpenCL points at the first element of a dynamic shape.")
            return spirv.PointerType(slot, storage_class)
        decisions.note("A dynamic shape is a runtime array.")
        array = spirv.RuntimeArrayType(slot, stride)
    else:
        array = spirv.ArrayType(_length(memref, slot, decisions), slot, stride)
    if opencl:
        decisions.note("OpenCL points at the array itself.")
        return spirv.PointerType(array, storage_class)
    decisions.note("Vulkan wraps the array in a struct, and points at that.")
    return spirv.PointerType(
        spirv.StructType((spirv.StructMember(array, None if stride is None else 0),)), storage_class
    )


def _lower_slot(shape: tuple[Size, ...], element: Type, decisions: Decisions) -> Type:
    scalar = lane_of(element)
    if is_bool(element):
        decisions.note("A boolean has no size in SPIR-V, so it is stored as a byte.")
        element = I8
    elif is_bool(scalar):
        raise Refusal("booleans are stored only as scalars")
    elif isinstance(element, VectorType) and (scalar == INDEX or is_sub_byte(scalar)) and None not in shape:
        raise Refusal(f"{element} has no fixed size in bytes")
    slot = lower_element(element, decisions)
    bits, slot_bits = element_bits(element, slot, decisions.options), 8 * layout.byte_size(slot)
    if bits < slot_bits:
        decisions.note(
            f"{slot_bits // bits} elements are packed into each {slot}, the first in the low bits."
        )
    elif layout.storage_bits(element, decisions.options) < slot_bits:
        decisions.note(f"Each element takes a whole {slot}: only scalar integers are packed.")
    return slot


def _stride(slot: Type, storage_class: str, decisions: Decisions) -> int | None:
    if storage_class not in spaces.EXPLICIT_LAYOUT:
        return None
    size = layout.byte_size(slot)
    rule = layout.default_rule(storage_class)
    stride = size if decisions.target.is_kernel else layout.round_up(size, layout.array_alignment(slot, rule))
    padding = f", padded from {size} to Vulkan's {rule} alignment" if stride > size else ""
    decisions.note(f"{storage_class} needs an explicit layout: the stride is {stride} bytes{padding}.")
    return stride


def widths(element: Type, slot: Type, options: Options) -> tuple[int, int, int]:
    """The `bits`, `slot_bits` and `customary_bits` that size an array.

    MLIR allots nothing to the gaps between booleans or sub-byte integers.
    """
    customary = 0 if is_bool(element) or is_sub_byte(element) else layout.storage_bits(element, options)
    return element_bits(element, slot, options), 8 * layout.byte_size(slot), customary


def _length(memref: MemRefType, slot: Type, decisions: Decisions) -> int:
    found = layout.strides_and_offset(memref)
    if found is None:
        raise Refusal("the layout is not strided")
    if found[1] is None or None in found[0]:
        raise Refusal("a static shape with a dynamic stride or offset has no known extent")
    shape, strides = [size or 0 for size in memref.shape or ()], [stride or 0 for stride in found[0]]
    offset, options = found[1], decisions.options
    bits, slot_bits, customary_bits = widths(memref.element, slot, options)

    if 0 in shape:
        length = layout.slots(layout.customary_span(shape, strides, offset), customary_bits, slot_bits)
        if 0 in strides or not 0 < length <= MAX_LENGTH:
            raise Refusal("the memref is empty, and a SPIR-V array has at least one element")
        decisions.note(f"The memref is empty, but its layout spans an array of {length}.")
        return length

    extent = layout.extent(shape, strides, offset)
    if extent > 2**options.index_width:
        raise Refusal(f"its last position does not fit a {options.index_width}-bit index")
    needed = layout.slots(extent, bits, slot_bits)
    if needed > MAX_LENGTH:
        raise Refusal(f"it needs an array of {needed}, and a length has 32 bits")
    length = layout.array_length(
        shape, strides, offset, bits=bits, slot_bits=slot_bits, customary_bits=customary_bits
    )
    if length > MAX_LENGTH:
        length = needed
    padding = f"; with the last row's padding, {length}" if length > needed else ""
    decisions.note(
        f"The last element is at position {extent - 1}, which takes an array of {needed}{padding}."
    )
    if extent > 2 ** (options.index_width - 1):
        decisions.note("Access chains read an index as signed, so the upper positions need a wider one.")
    return length


def image_format(element: Type) -> str | None:
    """The one-channel format that holds this type."""
    if isinstance(element, IntegerType) and element.width in (16, 32):
        return f"R{element.width}{'ui' if element.signedness == 'u' else 'i'}"
    return f"R{element.width}f" if isinstance(element, FloatType) and element in (F16, F32) else None


def _lower_image(shape: tuple[Size, ...], element: Type, decisions: Decisions) -> Type:
    format = image_format(element)
    if not 1 <= len(shape) <= 3:
        raise Refusal("an image has one to three dimensions")
    if format is None or not isinstance(element, IntegerType | FloatType):
        raise Refusal(f"no image format is defined for {element}")
    if not requirements.is_native(element, None, decisions.target):
        raise Refusal(f"{element} is not native here, and images are not emulated")
    decisions.note(f"It becomes a sampled {format} image, whose handle is in UniformConstant.")
    decisions.storage_class = "UniformConstant"
    image = spirv.ImageType(
        element, f"Dim{len(shape)}D", "DepthUnknown", sampler_use="NeedSampler", format=format
    )
    return spirv.PointerType(spirv.SampledImageType(image), "UniformConstant")
