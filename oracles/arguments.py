"""A binary must declare each argument of a kernel as the source does. Else no host could pass it."""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.ir.binary import Binary, name
from spvcheck.ir.builtin import MemRefType, Type
from spvcheck.ir.declarations import TypeReader
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import types_of
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.oracles.element_types import image_format_fault, image_in
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import spaces
from spvcheck.runtimes.buffers import buffer_variables
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.images import is_image

PROPERTY = "argument-type"


def misdeclared(case: KernelCase, binary: Binary) -> Iterator[Failure]:
    if case.target.is_kernel:
        yield from _parameters(case, binary)
    elif any(map(is_image, types_of(case.arguments))):
        for memref, variable in buffer_variables(case, binary):
            if variable and is_image(memref):
                yield from _image(memref, variable.type)


def _failure(key: str, said: str, expected: object, actual: object) -> Failure:
    return Failure("requirements", PROPERTY, key, said, str(expected), str(actual))


def _parameters(case: KernelCase, binary: Binary) -> Iterator[Failure]:
    """OpenCL's kernels take pointers, which need physical addressing."""
    entries, reader = {one.operands[1] for one in binary.find("OpEntryPoint")}, TypeReader(binary)
    function, declared = None, []
    for one in binary.find("OpFunction", "OpFunctionParameter"):
        if one.opname == "OpFunction":
            function = one.result
        elif function in entries:
            declared.append(reader.type_of(one.result or 0))
    for memref, type_ in zip(types_of(expand(case).as_compiled()[0]), declared, strict=False):
        if isinstance(memref, MemRefType) and isinstance(type_, PointerType):
            wanted, given = spaces.storage_class(memref.space, opencl=True), type_.storage_class
            if wanted != given:
                yield _failure("storage class", f"{memref} becomes a pointer into {given}", wanted, given)
    for one in binary.find("OpMemoryModel") if declared and case.target.allows("Addresses") else ():
        if (model := name("AddressingModel", one.operands[0])) not in ("Physical32", "Physical64"):
            yield _failure(
                "addressing", f"a kernel has the addressing model {model}", "a physical one", model
            )


def _image(memref: MemRefType, declared: Type) -> Iterator[Failure]:
    if not (image := image_in(declared)):
        return
    if image.dim != (dim := f"Dim{len(memref.shape or ())}D"):
        yield _failure("dimensions", f"{memref} becomes an image of {image.dim}", dim, image.dim)
    if image_format_fault(replace(image, element=memref.element)):
        said = f"{memref} becomes an image of the format {image.format}"
        yield _failure("format", said, f"a format that holds {memref.element}", image.format)
