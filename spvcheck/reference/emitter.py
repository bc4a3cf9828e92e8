"""The reference compiler: kernels as SPIR-V, with the reference's types."""

from spvcheck.ir.kernel import KernelCase
from spvcheck.reference.elements import Refusal
from spvcheck.reference.emitting import control_ops, float_ops, integer_ops, memory_ops, vector_ops
from spvcheck.reference.emitting.emission import Emission, Row
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.symbolic.terms import UnmodelledError

ROWS: dict[str, Row] = {
    **integer_ops.ROWS, **float_ops.ROWS, **vector_ops.ROWS, **memory_ops.ROWS, **control_ops.ROWS,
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
        emission.values[buffer.memref] = memory_ops.declare(emission, buffer.memref, binding)
    try:
        emission.emit(program.ops)
    except UnmodelledError as error:
        raise Refusal(str(error)) from None
    return emission.assembler.finish(program.workgroup)
