"""What a user's kernel on cooperative matrices needs before it can run."""

from dataclasses import replace
from math import gcd

from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import types_of
from spvcheck.reduce.setting_passes import equipped
from spvcheck.semantics.matrix_buffers import through_buffers, uses_matrices
from spvcheck.semantics.ops import entry_of


def with_matrices_hosted(case: KernelCase) -> KernelCase:
    """With buffers for those that it takes and gives, and with subgroups that its workgroup fills.

    The new buffers get native elements, so that no fault of emulation is of their making.
    """
    if not uses_matrices(case):
        return case
    hosted = replace(case, module=through_buffers(case.module))
    target, size = case.target, case.target.subgroup_size
    native = equipped(types_of(value for value in hosted.arguments if value not in case.arguments))
    if hosted.module is not case.module and not target.is_kernel:
        capabilities, extensions = (
            target.capabilities | native.capabilities,
            target.extensions | native.extensions,
        )
        target = replace(target, capabilities=capabilities, extensions=extensions)
    # The lowering of matrices does not read the size of a subgroup, as that of other ops does.
    if all(entry_of(op).kind != "subgroup" for op in case.operations):
        size = gcd(size, case.launch.workgroup[0])
    return replace(hosted, target=replace(target, subgroup_size=size))
