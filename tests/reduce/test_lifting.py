"""A kernel that is printed, parsed by MLIR and lifted must be the kernel that it was."""

from itertools import islice

import pytest

from spvcheck.compilers.recipe import Optimize
from spvcheck.families.files import hosting, lifting, reading, wrapping
from spvcheck.families.files.units import units
from spvcheck.families.kernels import drawing, pipelines
from spvcheck.ir.kernel import ARGUMENT, INPUT, OUTPUT, walk
from spvcheck.semantics.plumbing import expand
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples

COPY = """func.func @k(%a: memref<4xf32>, %b: memref<4xf32>) {
  %c1 = arith.constant 1 : index
  %x = memref.load %a[%c1] : memref<4xf32>
  %y = memref.load %a[%c1] : memref<4xf32>
  %z = arith.addf %x, %y FLAGS : f32
  memref.store %z, %b[%c1] : memref<4xf32>
  return
}"""


def lift(source, steps, toolchain):
    (parsed,) = reading.parse_all([reading.Chunk("a.mlir", source, 1)], toolchain.mlir)
    return wrapping.wrap(units(parsed, toolchain.release)[-1], parsed, toolchain.release, steps).kernel


def outline(ops):
    return [
        (
            op.name,
            [one for one in op.attributes if one != ""],
            [str(value.type) for value in (*op.operands, *op.results)],
        )
        for op in walk(ops)
        if op.name != ARGUMENT
    ]


def test_generated_kernels_come_back(toolchain):
    """Compared before it is wrapped: wrapping rewrites a kernel for which no input is defined."""
    release = toolchain.release
    strategy = kernels(min_ops=10, max_ops=14, without=drawing.lacking(release))
    for case in islice(samples(strategy, 3), 12):
        recipe = pipelines.recipe(case, release)
        (parsed,) = reading.parse_all([reading.Chunk("a.mlir", recipe.source, 1)], toolchain.mlir)
        unit = units(parsed, release)[-1]
        assert outline(lifting.lift(unit, parsed, release).ops) == outline(expand(case).ops)
        wrapped = wrapping.wrap(unit, parsed, release, recipe.steps).kernel
        assert (wrapped.target.version, wrapped.passes) == (case.target.version, case.passes)


def test_a_tensor_argument_becomes_a_constant(toolchain):
    lifted = lift(
        "func.func @k(%t: tensor<2xi32>) -> tensor<2xi32> { return %t : tensor<2xi32> }", (), toolchain
    )
    assert [op.name for op in lifted.ops] == [
        "arith.constant",
        *["arith.constant", "tensor.extract", OUTPUT] * 2,
    ]


def test_plain_buffers_become_inputs_and_outputs(toolchain):
    hosted = hosting.hosted(lift(COPY.replace("FLAGS", ""), (), toolchain).ops)
    assert [op.name for op in hosted] == [INPUT, "arith.addf", OUTPUT]
    assert hosted[1].operands == hosted[0].results * 2


@pytest.mark.parametrize(
    ("flags", "passes", "reason"), [("fastmath<fast>", (), "fastmath"), ("", ("--cse",), "cse")]
)
def test_what_would_change_the_meaning_is_not_dropped(toolchain, flags, passes, reason):
    with pytest.raises(lifting.UnliftableError, match=reason):
        lift(COPY.replace("FLAGS", flags), (Optimize(passes),) if passes else (), toolchain)
