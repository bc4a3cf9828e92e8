"""The reference compiler: kernels as SPIR-V, with the reference's types."""

from spvcheck.ir.binary import Binary
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.memory_model import with_vulkan_memory_model
from spvcheck.reference.elements import Refusal
from spvcheck.reference.emitting import (
    control_ops,
    float_ops,
    group_ops,
    image_ops,
    integer_ops,
    matrix_ops,
    memory_ops,
    vector_ops,
)
from spvcheck.reference.emitting.emission import Emission, Row
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.images import is_image
from spvcheck.semantics.symbolic.terms import UnmodelledError

ROWS: dict[str, Row] = {
    **integer_ops.ROWS, **float_ops.ROWS, **vector_ops.ROWS, **memory_ops.ROWS, **control_ops.ROWS,
    **image_ops.ROWS, **group_ops.ROWS, **matrix_ops.ROWS,
}  # fmt: skip
"""How each op is lowered, by its name."""


def emit(case: KernelCase) -> bytes:
    """Raises Refusal for a kernel with an op or a type that has no lowering."""
    if case.target.is_kernel:
        raise Refusal("the reference emits Vulkan shaders only")
    for op in case.operations:
        if op.name not in ROWS:
            raise Refusal(f"the reference does not emit {op.name}")
    emission, program = Emission(case, ROWS), expand(case)
    for binding, buffer in enumerate(program.buffers):
        declare = image_ops.declare if is_image(buffer.memref.type) else memory_ops.declare
        emission.values[buffer.memref] = declare(emission, buffer.memref, binding)
    has_matrices = matrix_ops.require_matrices(emission)
    try:
        emission.emit(program.ops)
    except UnmodelledError as error:
        raise Refusal(str(error)) from None
    binary = emission.assembler.finish(program.workgroup)
    return with_vulkan_memory_model(Binary.decode(binary)).encode() if has_matrices else binary
