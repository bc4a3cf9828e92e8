"""The reference lowering of a type: MLIR's answer where that is sound, else a sound one or a refusal."""

from dataclasses import dataclass
from math import prod

from spvcheck.ir.builtin import MemRefType, ScalarType, TensorType, Type, lane_of
from spvcheck.ir.case import Options
from spvcheck.ir.spirv_dialect import ArrayType, MatrixType, PointerType, SpirvType, StructType
from spvcheck.ir.target import Target
from spvcheck.reference import layout
from spvcheck.reference.elements import Decisions, Refusal, is_bool, is_sub_byte, lower_element, lower_scalar
from spvcheck.reference.memrefs import MAX_LENGTH, lower_memref
from spvcheck.reference.requirements import is_spirv_scalar


@dataclass(frozen=True)
class Lowering:
    type: Type | None
    """None if refused."""
    storage_class: str | None
    emulated: bool
    reason: str | None
    """Why it was refused."""
    explanation: tuple[str, ...]
    """A sentence for each decision, in order."""
    bytes: int | None = None
    """The size of the value, or of what it points at. None if it has no size, or a dynamic one."""


def lower(type: Type, target: Target, options: Options = Options()) -> Lowering:  # noqa: B008 (frozen)
    decisions = Decisions(target, options)
    try:
        lowered = lower_type(type, decisions)
    except Refusal as refusal:
        return Lowering(None, decisions.storage_class, False, str(refusal), tuple(decisions.steps))
    dynamic = isinstance(type, MemRefType) and None in (type.shape or ())
    size = None if dynamic else _size(lowered.pointee if isinstance(lowered, PointerType) else lowered)
    return Lowering(lowered, decisions.storage_class, decisions.emulated, None, tuple(decisions.steps), size)


def lower_type(type: Type, decisions: Decisions) -> Type:
    """Raises Refusal."""
    match type:
        case MemRefType():
            return lower_memref(type, decisions)
        case TensorType():
            return _lower_tensor(type, decisions)
        case SpirvType():
            decisions.note("It is a SPIR-V type already, and passes through unchecked.")
            decisions.storage_class = type.storage_class if isinstance(type, PointerType) else None
            return type
    return lower_element(type, decisions)


def _lower_tensor(tensor: TensorType, decisions: Decisions) -> Type:
    element = tensor.element
    if tensor.shape is None or None in tensor.shape:
        raise Refusal("a tensor is a value, so its shape must be static")
    if not isinstance(element, ScalarType) or is_bool(element) or is_sub_byte(element):
        raise Refusal("a tensor's elements must be scalars of whole bytes")
    count = prod(size or 0 for size in tensor.shape)
    if count == 0:
        raise Refusal("the tensor is empty, and a SPIR-V array has at least one element")
    if count > MAX_LENGTH:
        raise Refusal("it has 2^32 elements or more, and a length has 32 bits")
    scalar = lower_scalar(element, decisions)
    decisions.note(f"A tensor is a flat array of its {count} elements, never packed.")
    return ArrayType(count, scalar)


def _size(type: Type) -> int | None:
    match type:
        case ArrayType():
            size = _size(type.element)
            return None if size is None else type.length * (type.stride or size)
        case MatrixType():
            size = _size(type.column)
            return None if size is None else type.columns * size
        case StructType():
            end = 0
            for member in type.members:
                if (size := _size(member.type)) is None:
                    return None
                end = max(end, size + (end if member.offset is None else member.offset))
            return end
    scalar = lane_of(type)
    return layout.byte_size(type) if is_spirv_scalar(scalar) and not is_bool(scalar) else None
