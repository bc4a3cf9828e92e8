"""The type that a subject made must be SPIR-V, hold the source's values, and suit the target."""

from collections.abc import Iterable
from dataclasses import replace

from spvcheck.ir.builtin import (
    BF16,
    F32,
    F64,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    ScalarType,
    TensorType,
    Type,
    VectorType,
    lane_of,
)
from spvcheck.ir.case import Options
from spvcheck.ir.spirv_dialect import ImageType, PointerType, SpirvType, parts
from spvcheck.ir.target import Target
from spvcheck.oracles.verdict import Failure, Judgement
from spvcheck.reference import requirements
from spvcheck.reference.elements import VECTOR_LENGTHS, is_bool
from spvcheck.reference.memrefs import image_format
from spvcheck.reference.placement import array_in
from spvcheck.reference.spaces import EXPLICIT_LAYOUT

_Scalar = IntegerType | FloatType


def judge(source: Type, lowered: Type, target: Target, options: Options) -> Iterable[Judgement]:
    """At most one failure, since each property takes the ones before it for granted."""
    element, slot = source, lowered
    if isinstance(source, MemRefType | TensorType):
        if (array := array_in(lowered)) is None:
            return [
                _wrong("valid-type", "container", f"{lowered} is neither an array nor a pointer", lowered)
            ]
        image = image_in(array.slot)
        element, slot = source.element, image.element if image else array.slot
        if image and (failure := image_format_fault(image)):
            return [failure]
    if not isinstance(element, ScalarType | VectorType | ComplexType):
        return []
    storage_class = lowered.storage_class if isinstance(lowered, PointerType) else None
    failure = _validity(element, slot, storage_class) or _values(element, slot, options)
    scalar = lane_of(slot)
    if failure is None and isinstance(scalar, _Scalar):
        failure = (
            _emulation(lane_of(element), scalar, options)
            or _allowed_scalar(scalar, storage_class, target)
            or _allowed_lanes(slot, target)
        )
    return [replace(failure, actual=str(lowered))] if failure else []


def image_in(lowered: Type) -> ImageType | None:
    if isinstance(lowered, ImageType):
        return lowered
    for part in () if isinstance(lowered, _Scalar) else parts(lowered):
        if image := image_in(part):
            return image
    return None


def _wrong(property: str, key: str, message: str, actual: Type, expected: str = "a refusal") -> Failure:
    return Failure("wrong-type", property, key, message, expected, str(actual))


def image_format_fault(image: ImageType) -> Failure | None:
    """A format must be of the element's class, and keep its bits. Signedness is the accessing op's."""
    element, format = image.element, image.format
    if format in ("Unknown", image_format(element)):
        return None
    bits = "".join(filter(str.isdigit, format.partition("G")[0]))[:2]
    fits = isinstance(element, _Scalar) and not is_bool(element) and element.width <= int(bits or 0)
    if (
        fits
        and requirements.is_spirv_scalar(element)
        and isinstance(element, IntegerType) == format.endswith("i")
    ):
        return None
    return _wrong("image-format", "", f"an image of {element} has the format {format}", image)


def _validity(element: Type, slot: Type, storage_class: str | None) -> Failure | None:
    scalar = lane_of(slot)
    if any(isinstance(type, VectorType) and type.scalable for type in (element, slot)):
        key, problem = "scalable", f"SPIR-V has no scalable vectors, yet {element} becomes {slot}"
    elif isinstance(slot, VectorType) and len(slot.shape) != 1:
        key, problem = "rank", f"{slot} is no SPIR-V type: its vectors have one dimension"
    elif isinstance(slot, VectorType) and slot.lanes not in VECTOR_LENGTHS:
        key, problem = "lanes", f"{slot} is no SPIR-V type: its vectors have 2, 3, 4, 8 or 16 lanes"
    elif isinstance(slot, SpirvType):
        return None
    elif isinstance(slot, ComplexType) or not requirements.is_spirv_scalar(scalar):
        key, problem = "float" if isinstance(scalar, FloatType) else "integer", f"{slot} is no SPIR-V type"
    elif is_bool(scalar) and storage_class in EXPLICIT_LAYOUT:
        key, problem = "boolean", f"a boolean has no size, so it cannot be stored in {storage_class}"
    else:
        return None
    return _wrong("valid-type", key, problem, slot, "a SPIR-V type, or a refusal")


def _lanes(type: Type) -> int:
    return type.lanes if isinstance(type, VectorType) else 2 if isinstance(type, ComplexType) else 1


def _values(element: Type, slot: Type, options: Options) -> Failure | None:
    source, held = lane_of(element), lane_of(slot)
    if not isinstance(source, ScalarType) or not isinstance(held, _Scalar):
        return None
    width = options.index_width if isinstance(source, IndexType) else source.width
    if _lanes(element) != _lanes(slot):
        key, problem = "lanes", f"it has {_lanes(element)} lanes, not {_lanes(slot)}"
    elif held.width < width:
        key, problem = "narrowed", f"{width - held.width} of its {width} bits are lost"
    elif isinstance(source, IndexType) and held.width != width:
        key, problem = "index", f"an index has {width} bits"
    elif not _same_kind(source, held):
        key, problem = "kind", "its values mean something else there"
    else:
        return None
    expected = f"a type that holds every {element}, or a refusal"
    return _wrong("keeps-values", key, f"{element} becomes {slot}, but {problem}", slot, expected)


def _same_kind(source: ScalarType, held: _Scalar) -> bool:
    if not isinstance(source, FloatType):
        return isinstance(held, IntegerType)
    if isinstance(held, IntegerType):
        return source.width <= 8  # Tiny floats are carried as their bits.
    return held in (source, F32, F64) or source.width <= 8


def _emulation(source: Type, held: _Scalar, options: Options) -> Failure | None:
    narrow = isinstance(source, _Scalar) and source.width in (1, 8, 16)
    if options.emulate or not narrow or held.width < 32:
        return None
    return _wrong("emulation-off", "", f"{source} becomes {held} although emulation is off", held)


def _allowed_scalar(scalar: _Scalar, storage_class: str | None, target: Target) -> Failure | None:
    missing = [need for need in requirements.scalar_needs(scalar, storage_class) if not need.met_by(target)]
    if not missing or _has_another_way(scalar, storage_class, target):
        return None
    where = f" in {storage_class}" if storage_class else ""
    return _lacking("scalar", f"{scalar}{where}", missing[0])


def _has_another_way(scalar: _Scalar, storage_class: str | None, target: Target) -> bool:
    """What the specifications allow besides the capability that the reference asks for."""
    if scalar == BF16 and not requirements.is_native(scalar, None, target):
        return False
    if storage_class == "PhysicalStorageBuffer":
        return requirements.is_native(scalar, "StorageBuffer", target)
    if storage_class == "Workgroup" and target.allows(
        f"WorkgroupMemoryExplicitLayout{scalar.width}BitAccessKHR"
    ):
        return True
    if target.is_kernel:  # Only Vulkan insists on a storage capability beside the arithmetic one.
        half_buffer = storage_class and scalar == FloatType("f16") and target.allows("Float16Buffer")
        return bool(half_buffer) or requirements.is_native(scalar, None, target)
    return False


def _allowed_lanes(slot: Type, target: Target) -> Failure | None:
    need = requirements.long_vector_need()
    if _lanes(slot) <= 4 or need.met_by(target) or target.allows("LongVectorEXT"):
        return None
    return _lacking("lanes", str(slot), need)


def _lacking(key: str, what: str, need: requirements.Need) -> Failure:
    message = f"{what} needs {need}, which the target lacks"
    return Failure(
        "requirements", "target-allows", key, message, "a type that the target allows, or a refusal"
    )
