"""The reference lowering of scalars, vectors and complex numbers: native, emulated or refused."""

from dataclasses import dataclass, field

from spvcheck.ir.builtin import (
    F32,
    I8,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    ScalarType,
    Type,
    VectorType,
)
from spvcheck.ir.case import Options
from spvcheck.ir.target import Target
from spvcheck.reference import requirements

VECTOR_LENGTHS = (2, 3, 4, 8, 16)


class Refusal(Exception):
    """The type has no sound lowering. The message says why."""


@dataclass
class Decisions:
    """One lowering in progress, and what has been decided so far."""

    target: Target
    options: Options
    storage_class: str | None = None
    emulated: bool = False
    steps: list[str] = field(default_factory=list)

    def note(self, step: str) -> None:
        self.steps.append(step)


def is_sub_byte(type: Type) -> bool:
    return isinstance(type, IntegerType) and type.width in (2, 4)


def is_bool(type: Type) -> bool:
    return isinstance(type, IntegerType) and type.width == 1


def is_f8(type: Type) -> bool:
    return isinstance(type, FloatType) and type.width == 8


def lower_element(type: Type, decisions: Decisions) -> IntegerType | FloatType | VectorType:
    match type:
        case IntegerType() | FloatType() | IndexType():
            return lower_scalar(type, decisions)
        case VectorType():
            return _lower_vector(type, decisions)
        case ComplexType():
            return _lower_complex(type, decisions)
    raise Refusal(f"SPIR-V has nothing like {type}")


def lower_scalar(scalar: ScalarType, decisions: Decisions) -> IntegerType | FloatType:
    if isinstance(scalar, IndexType):
        scalar = IntegerType(decisions.options.index_width)
        decisions.note(f"index is {scalar}.")
    elif is_f8(scalar):
        decisions.note(f"{scalar} is carried as its 8 bits, in an integer.")
        decisions.emulated, scalar = True, I8
    elif isinstance(scalar, IntegerType) and is_sub_byte(scalar):
        decisions.note(f"No target has {scalar.width}-bit integers, so {scalar} is held in 32 bits.")
        decisions.emulated = True
        return IntegerType(32, scalar.signedness)
    if not requirements.is_spirv_scalar(scalar):
        raise Refusal(f"SPIR-V has no {scalar}, and it is not emulated")
    needs = requirements.scalar_needs(scalar, decisions.storage_class)
    where = f" in {decisions.storage_class}" if decisions.storage_class else ""
    missing = [need for need in needs if not need.met_by(decisions.target)]
    if not missing:
        why = f"the target has {'; '.join(map(str, needs))}" if needs else "it needs no capability"
        decisions.note(f"{scalar}{where} is native: {why}.")
        return scalar
    lack = f"{scalar}{where} needs {missing[0]}"
    if scalar.width > 32:
        raise Refusal(f"{lack}, and narrowing it would lose bits")
    if not decisions.options.emulate:
        raise Refusal(f"{lack}, and emulation is off")
    wide = IntegerType(32, scalar.signedness) if isinstance(scalar, IntegerType) else F32
    decisions.note(f"{lack}. The target lacks that, so it is emulated with {wide}.")
    decisions.emulated = True
    return wide


def _lower_vector(vector: VectorType, decisions: Decisions) -> IntegerType | FloatType | VectorType:
    if vector.scalable:
        raise Refusal("SPIR-V has no scalable vectors")
    if len(vector.shape) > 1:
        raise Refusal("SPIR-V vectors have one dimension")
    if vector.lanes == 1:
        decisions.note("A vector of one element is a scalar.")
        return lower_scalar(vector.element, decisions)
    if vector.lanes not in VECTOR_LENGTHS:
        raise Refusal(f"SPIR-V vectors have 2, 3, 4, 8 or 16 lanes, not {vector.lanes}")
    if vector.lanes > 4:
        if is_sub_byte(vector.element):
            raise Refusal("vectors of sub-byte integers are widened only up to four lanes")
        if not (need := requirements.long_vector_need()).met_by(decisions.target):
            raise Refusal(f"a vector of {vector.lanes} lanes needs {need}")
    return VectorType(vector.shape, lower_scalar(vector.element, decisions))


def _lower_complex(number: ComplexType, decisions: Decisions) -> VectorType:
    if not requirements.is_native(number.element, decisions.storage_class, decisions.target):
        raise Refusal(f"{number.element} is not native here, and complex numbers are not emulated")
    decisions.note("A complex number is a vector of its two parts.")
    return VectorType((2,), lower_scalar(number.element, decisions))
