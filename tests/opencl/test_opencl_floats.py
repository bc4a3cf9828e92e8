"""OpenCL's precision is tighter than Vulkan's, and PoCL keeps to it."""

from dataclasses import replace

import numpy as np
import pytest
from kernels.building import computing, kernel_of, make

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.builtin import F32, F64, VectorType
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops.reals import format_of

OPENCL = replace(PRESETS["opencl"], capabilities=PRESETS["opencl"].capabilities | {"Float64"})


def error_of(names, numbers, target, type_=F32):
    """Of a chain in which each op takes the last result, and one more input if it needs two."""
    inputs = [Value(number, type_) for number in range(len(numbers))]
    last, rest, ops = inputs[0], iter(inputs[1:]), []
    for number, name in enumerate(names, len(inputs)):
        operands = [last, next(rest)] if name.startswith("arith") else [last]
        ops.append(make(name, operands, [last := Value(number, type_)]))
    bits = format_of(type_).to_bits(np.array(numbers))
    case = kernel_of(
        ops, [last], target, seed=None, pinned=tuple((id, (one,)) for id, one in enumerate(bits))
    )
    return float(interpret(case).values[last]["error"][0])


def test_sums_are_not_rearranged_but_may_take_a_product_unrounded():
    sums, numbers = ["arith.addf", "arith.addf"], [0.1, 1e6, -1e6]
    assert error_of(sums, numbers, OPENCL) == 0 < error_of(sums, numbers, PRESETS["vulkan1.1"])
    tenth = np.float32(0.1)
    fused = float(tenth) ** 2 - float(tenth * tenth)
    assert error_of(["arith.mulf"], [0.1, 0.1], OPENCL) == 0
    assert error_of(["arith.mulf", "arith.subf"], [0.1, 0.1, tenth * tenth], OPENCL) >= abs(fused) > 0


def test_functions_of_doubles_have_the_precision_of_doubles():
    assert error_of(["math.sqrt"], [2.0], OPENCL, F64) == 0
    assert error_of(["math.sin"], [100.0], OPENCL, F64) < 1e-15


@pytest.mark.parametrize("type_", [VectorType((4,), F32), F64], ids=str)
def test_pocl_keeps_to_the_bounds(type_, toolchain):
    x, y = Value(0, type_), Value(1, type_)
    uses = [*((name, [x]) for name in ("erf", "sin", "tan", "log1p", "expm1", "log10")), ("atan2", [x, y])]
    ops = [make(f"math.{name}", operands, [Value(2 + at, type_)]) for at, (name, operands) in enumerate(uses)]
    (result,) = FAMILY.examine(
        [kernel_of(ops, [op.result for op in ops], OPENCL, special_values=True)], toolchain
    )
    assert (result.verdict, result.executed) == ("pass", True), result.judgements


def test_an_error_that_vulkan_would_allow_is_caught(planted):
    faulty = planted(
        r"(%\w+) = (spirv.CL.sin %\w+ : f32)",
        r"%sine = \2\n    %scale = spirv.Constant 1.00001 : f32\n    \1 = spirv.FMul %sine, %scale : f32",
    )
    (result,) = FAMILY.examine([computing("math.sin", ["f32"], "f32", target=OPENCL)], faulty)
    assert [one.property for one in result.failures] == ["same-result"]
