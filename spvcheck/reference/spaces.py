"""From a memref's memory space to a SPIR-V storage class."""

from spvcheck.ir.builtin import MemorySpace, OpaqueAttr, StorageClassAttr

_COMMON = {1: "Generic", 3: "Workgroup", 5: "Private", 6: "Function"}
VULKAN_SPACES = {
    0: "StorageBuffer", **_COMMON, 4: "Uniform", 7: "PushConstant", 8: "UniformConstant", 9: "Input",
    10: "Output", 11: "PhysicalStorageBuffer", 12: "Image",
}  # fmt: skip
OPENCL_SPACES = {0: "CrossWorkgroup", **_COMMON, 4: "UniformConstant", 7: "Image"}

EXPLICIT_LAYOUT = frozenset({"StorageBuffer", "Uniform", "PushConstant", "PhysicalStorageBuffer"})
"""The classes whose arrays need strides, and whose members need offsets."""


def number(space: MemorySpace) -> int | None:
    """A numeric space's value, also where it is written with a type (`3 : i32`). An absent one is 0."""
    if isinstance(space, OpaqueAttr):
        digits, typed, _ = space.text.partition(" : ")
        return int(digits) if typed and digits.removeprefix("-").isdecimal() else None
    return None if isinstance(space, StorageClassAttr) else space or 0


def storage_class(space: MemorySpace, *, opencl: bool) -> str | None:
    """None where the client API gives the space no meaning."""
    if isinstance(space, StorageClassAttr):
        return space.name
    value = number(space)
    return None if value is None else (OPENCL_SPACES if opencl else VULKAN_SPACES).get(value)
