"""The version, capabilities and extensions that a SPIR-V type needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from spvcheck.ir import grammar
from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import BF16, FloatType, IntegerType, MemRefType, Type, VectorType
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.target import MLIR_SPELLINGS, Target
from spvcheck.reference import spaces

_STORAGE = {
    ("StorageBuffer", 8): "StorageBuffer8BitAccess",
    ("StorageBuffer", 16): "StorageBuffer16BitAccess",
    ("Uniform", 8): "UniformAndStorageBuffer8BitAccess",
    ("Uniform", 16): "StorageUniform16",
    ("PushConstant", 8): "StoragePushConstant8",
    ("PushConstant", 16): "StoragePushConstant16",
    ("Input", 16): "StorageInputOutput16",
    ("Output", 16): "StorageInputOutput16",
}


@dataclass(frozen=True)
class Need:
    """One requirement: any of `capabilities`, and before `version` any of `extensions`."""

    cause: str
    capabilities: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    version: grammar.Version | None = (1, 0)
    """None if no version does without an extension."""

    def met_by(self, target: Target) -> bool:
        if self.capabilities and not any(map(target.allows, self.capabilities)):
            return False
        in_core = self.version is not None and self.version <= target.version
        return in_core or not self.extensions or any(map(target.has_extension, self.extensions))

    def __str__(self) -> str:
        core = [f"v{self.version[0]}.{self.version[1]}"] if self.version and self.version > (1, 0) else []
        groups = [group for group in (self.capabilities, (*core, *self.extensions)) if group]
        return ", with ".join(" or ".join(group) for group in groups)


@cache
def capability_need(cause: str, name: str) -> Need:
    """A capability, with the version or extension that brings it."""
    entry = grammar.enumerant("Capability", name)
    return Need(cause, (MLIR_SPELLINGS.get(name, name),), entry.extensions, entry.version)


def scalar_needs(scalar: IntegerType | FloatType, storage_class: str | None) -> tuple[Need, ...]:
    """For a scalar of SPIR-V, held in that class or (None) as a value.

    Where a class has a storage capability, that replaces the arithmetic one.
    """
    if scalar.width in (1, 32):
        return ()
    kind, plural = ("Int", "integers") if isinstance(scalar, IntegerType) else ("Float", "floats")
    cause = "bf16" if scalar == BF16 else f"{scalar.width}-bit {plural}"
    stored = _STORAGE.get((storage_class or "", scalar.width))
    if scalar == BF16:
        encoding = capability_need(cause, "BFloat16TypeKHR")
        return (encoding, capability_need(cause, stored)) if stored else (encoding,)
    return (capability_need(cause, stored or f"{kind}{scalar.width}"),)


def is_spirv_scalar(type: Type) -> bool:
    if isinstance(type, IntegerType):
        return type.width in (1, 8, 16, 32, 64)
    return isinstance(type, FloatType) and type.name in ("f16", "bf16", "f32", "f64")


def is_native(scalar: IntegerType | FloatType, storage_class: str | None, target: Target) -> bool:
    return is_spirv_scalar(scalar) and all(
        need.met_by(target) for need in scalar_needs(scalar, storage_class)
    )


def is_emulated(type_: Type, target: Target) -> bool:
    """Whether the target lacks the scalar, as a value or in this memref's storage class."""
    scalar = scalar_of(type_)
    place = (
        spaces.storage_class(type_.space, opencl=target.is_kernel) if isinstance(type_, MemRefType) else None
    )
    return isinstance(scalar, IntegerType | FloatType) and not is_native(scalar, place, target)


def long_vector_need() -> Need:
    return capability_need("vectors of 8 or 16 lanes", "Vector16")


def needs(type: Type) -> tuple[Need, ...]:
    """Everything that a SPIR-V type needs, outermost first."""
    return tuple(dict.fromkeys(_needs(type, None)))


def _needs(type: Type, storage_class: str | None) -> Iterator[Need]:
    match type:
        case IntegerType() | FloatType() if is_spirv_scalar(type):
            yield from scalar_needs(type, storage_class)
        case VectorType() if type.lanes > 4:
            yield long_vector_need()
        case spirv.RuntimeArrayType():
            yield capability_need("runtime arrays", "Shader")
        case spirv.MatrixType():
            yield capability_need("matrices", "Matrix")
        case spirv.CooperativeMatrixType():
            yield capability_need("cooperative matrices", "CooperativeMatrixKHR")
        case spirv.ImageType():
            for kind, name in (("Dim", type.dim.removeprefix("Dim")), ("ImageFormat", type.format)):
                if capabilities := grammar.enumerant(kind, name).capabilities:
                    yield Need(f"{name} images", capabilities)
        case spirv.PointerType():
            storage_class = type.storage_class
            entry = grammar.enumerant("StorageClass", storage_class)
            if entry.capabilities or entry.extensions:
                yield Need(storage_class, entry.capabilities, entry.extensions, entry.version)
    for part in spirv.parts(type):
        yield from _needs(part, storage_class)
