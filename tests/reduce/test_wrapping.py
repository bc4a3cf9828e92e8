"""A kernel that is printed, parsed by MLIR and wrapped must be the kernel that it was."""

from itertools import islice

import pytest

from spvcheck.compilers.recipe import Optimize
from spvcheck.families.files import hosting, reading, wrapping
from spvcheck.families.files.units import units
from spvcheck.families.kernels import pipelines
from spvcheck.ir.kernel import ENTRY, KernelCase, kernel
from spvcheck.ir.program import types_of
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops import ENTRIES, verifies
from spvcheck.semantics.ops.fastmath import flags_of
from spvcheck.semantics.symbolic.terms import UnmodelledError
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


def last_unit(source, toolchain):
    return units(reading.normalise(reading.Chunk("a.mlir", source, 1), toolchain.mlir), toolchain.release)[-1]


def wrap(source, steps, toolchain):
    return wrapping.wrap(last_unit(source, toolchain), toolchain.release, steps).kernel


def outline(module, target):
    """Without the numbers of values and the names of callees."""
    return [
        (op.name, op.set("callee", None).properties, types_of((*op.operands, *op.results)))
        for op in KernelCase(module, target).operations
    ]


def test_generated_kernels_come_back(toolchain):
    """Compared before it is wrapped: wrapping rewrites a kernel for which no input is defined."""
    release = toolchain.release
    # The parser rewrites the maps of affine ops, and a region of blocks becomes the function's own.
    restated = {name for name in ENTRIES if name.startswith(("affine.", "cf.", "scf.execute_region"))}
    strategy = kernels(min_ops=10, max_ops=14, without=pipelines.lacking(release) | restated)
    for case in islice(samples(strategy, 3), 12):
        recipe = pipelines.recipe(case, release)
        unit, program = last_unit(recipe.source, toolchain), expand(case)
        printed = kernel([one.memref for one in program.buffers], program.ops, (), program.callees)
        assert outline(wrapping.functions_of(unit, release), case.target) == outline(printed, case.target)
        wrapped = wrapping.wrap(unit, release, recipe.steps).kernel
        assert (wrapped.target.version, wrapped.passes) == (case.target.version, case.passes)


def test_a_tensor_argument_becomes_a_constant(toolchain):
    case = wrap(
        "func.func @k(%t: tensor<2xi32>) -> tensor<2xi32> { return %t : tensor<2xi32> }", (), toolchain
    )
    assert [op.name for op in case.ops] == ["arith.constant", *["arith.constant", "tensor.extract"] * 2]
    assert (case.arguments, case.results) == ((), (case.ops[2].result, case.ops[4].result))


def test_plain_buffers_become_arguments_and_results(toolchain):
    hosted = hosting.hosted(wrap(COPY.replace("FLAGS", ""), (), toolchain))
    (add,) = hosted.ops
    assert (add.name, add.operands, add.results) == ("arith.addf", hosted.arguments * 2, hosted.results)


def test_a_callee_may_have_the_kernels_name(toolchain):
    source = f"""func.func @{ENTRY}(%a: i32) -> i32 {{ return %a : i32 }}
func.func @caller(%a: i32) -> i32 {{
  %0 = call @{ENTRY}(%a) : (i32) -> i32
  return %0 : i32
}}"""
    case = wrap(source, (), toolchain)
    assert case.function.symbol == ENTRY != case.ops[0].callee
    assert verifies(case.module)


def test_what_would_change_the_meaning_is_not_dropped(toolchain, monkeypatch):
    flagged = COPY.replace("FLAGS", "fastmath<nsz,nnan>")
    assert {"nnan", "nsz"} in map(flags_of, wrap(flagged, (), toolchain).operations)
    with pytest.raises(UnmodelledError, match="cse"):
        wrap(flagged, (Optimize(("--cse",)),), toolchain)
    monkeypatch.setattr("spvcheck.semantics.upgrading.takes_flags", lambda entry: False)
    with pytest.raises(UnmodelledError, match="fastmath"):
        wrap(flagged, (), toolchain)
