"""What a binary needs of an OpenCL device, by the OpenCL SPIR-V Environment Specification."""

from spvcheck.ir.binary import Binary
from spvcheck.runtimes.opencl.messages import OpenClDevice

_ALWAYS = (
    "Addresses",
    "Float16Buffer",
    "GenericPointer",
    "Int8",
    "Int16",
    "Int64",
    "Kernel",
    "Linkage",
    "Vector16",
)
_NEEDS: dict[str, str | None] = {
    **dict.fromkeys(_ALWAYS),
    "Float16": "cl_khr_fp16",
    "Float64": "cl_khr_fp64",
    "Int64Atomics": "cl_khr_int64_extended_atomics",
    "Groups": "cl_khr_subgroups",
    "GroupNonUniform": "cl_khr_subgroups",
    "GroupNonUniformArithmetic": "cl_khr_subgroup_non_uniform_arithmetic",
    "GroupNonUniformBallot": "cl_khr_subgroup_ballot",
    "GroupNonUniformClustered": "cl_khr_subgroup_clustered_reduce",
    "GroupNonUniformRotateKHR": "cl_khr_subgroup_rotate",
    "GroupNonUniformShuffle": "cl_khr_subgroup_shuffle",
    "GroupNonUniformShuffleRelative": "cl_khr_subgroup_shuffle_relative",
    "GroupNonUniformVote": "cl_khr_subgroup_non_uniform_vote",
    "BitInstructions": "cl_khr_extended_bit_ops",
    "ExpectAssumeKHR": "cl_khr_expect_assume",
    **dict.fromkeys(
        ("DotProduct", "DotProductInput4x8Bit", "DotProductInput4x8BitPacked"), "cl_khr_integer_dot_product"
    ),
    **{
        f"AtomicFloat{width}{kind}EXT": "cl_ext_float_atomics"
        for width in (16, 32, 64)
        for kind in ("Add", "MinMax")
    },
}
"""The extension of OpenCL that allows each capability."""


def lack(binary: Binary, device: OpenClDevice) -> str | None:
    """Why the device cannot take the binary, if so."""
    if foreign := sorted(binary.capabilities - _NEEDS.keys()):
        return f"OpenCL has no {foreign[0]} capability"
    needs = {"SPIR-V_{}.{}".format(*binary.version), *filter(None, map(_NEEDS.get, binary.capabilities))}
    if "SPV_KHR_no_integer_wrap_decoration" in binary.extensions:
        needs.add("cl_khr_spirv_no_integer_wrap_decoration")
    missing = sorted(name.replace("SPIR-V_", "SPIR-V ") for name in needs - device.offers)
    return f"the device lacks {', '.join(missing)}" if missing else None
