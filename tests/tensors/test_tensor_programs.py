"""What is generated is valid, and means what NumPy computes."""

import subprocess
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from spvcheck.campaign.plan import Plan
from spvcheck.families.files import reading
from spvcheck.families.tensors import FAMILY, SWEPT
from spvcheck.ir.builtin import F32, I32, TensorType
from spvcheck.ir.kernel import by_value
from spvcheck.ir.program import walk
from spvcheck.ir.tensor_case import COMPLETE, TensorCase
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.tensor_programs import expected, text
from spvcheck.strategies.kernel_builder import Palette
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.tensor_builder import TensorBuilder
from spvcheck.strategies.tensors import SCALAR_OPS, TENSOR_OPS, tensor_programs
from spvcheck.triage.family import DrawConfig

MOVES = """
func.func @main(%a: tensor<2x?xi8>, %b: tensor<?x3xi8>, %c: tensor<2x3xi32>)
    -> (tensor<2x3xi32>, tensor<3xi32>, tensor<4x4xi32>, tensor<2x2xi32>, tensor<12xi32>, tensor<2xi32>) {
  %seven = arith.constant 7 : i32
  %m = linalg.matmul ins(%a, %b : tensor<2x?xi8>, tensor<?x3xi8>) outs(%c : tensor<2x3xi32>)
    -> tensor<2x3xi32>
  %e = tensor.empty() : tensor<3xi32>
  %f = linalg.fill ins(%seven : i32) outs(%e : tensor<3xi32>) -> tensor<3xi32>
  %r = linalg.reduce {arith.maxsi} ins(%m : tensor<2x3xi32>) outs(%f : tensor<3xi32>) dimensions = [0]
  %u = tensor.empty() : tensor<3x2xi32>
  %t = linalg.transpose ins(%m : tensor<2x3xi32>) outs(%u : tensor<3x2xi32>) permutation = [1, 0]
  %p = tensor.pad %t low[1, 0] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %seven : i32
  } : tensor<3x2xi32> to tensor<4x4xi32>
  %s = tensor.extract_slice %p[1, 0] [2, 2] [2, 1] : tensor<4x4xi32> to tensor<2x2xi32>
  %k = tensor.concat dim(1) %m, %c : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x6xi32>
  %l = tensor.collapse_shape %k [[0, 1]] : tensor<2x6xi32> into tensor<12xi32>
  %row = tensor.extract_slice %m[0, 1] [2, 1] [1, 1] : tensor<2x3xi32> to tensor<2xi32>
  return %m, %r, %p, %s, %l, %row
    : tensor<2x3xi32>, tensor<3xi32>, tensor<4x4xi32>, tensor<2x2xi32>, tensor<12xi32>, tensor<2xi32>
}
"""


@pytest.fixture(scope="module")
def drawn():
    return list(islice(samples(tensor_programs(COMPLETE), 1), 300))


def test_the_interpreter_agrees_with_numpy(iree):
    case = TensorCase(reading.normalise(reading.Chunk("moves", MOVES, 1), iree.mlir), dynamic=5, seed=None)
    a, b, c = np.arange(10).reshape(2, 5) * 23 - 128, np.arange(15).reshape(5, 3) - 9, np.eye(2, 3, dtype=int)
    given = {value.id: array.ravel().tolist() for value, array in zip(case.arguments, (a, b, c), strict=True)}
    case = replace(case, pinned=by_value(given))
    product = a @ b + c
    padded = np.pad(product.T, ((1, 0), (0, 2)), constant_values=7)
    joined = np.concatenate([product, c], 1).ravel()
    wanted = [product, product.max(0, initial=7), padded, padded[1::2, :2], joined, product[:, 1]]
    got = [expected(case).values[value][0].tolist() for value in case.results]
    assert got == [(one % 2**32).tolist() for one in wanted]


def test_a_static_size_stays_static_beside_an_equal_dynamic_one():
    builder = TensorBuilder(lambda count: 0, Palette((I32,), (F32,)), (), (3,), dynamic=4)
    builder.input((4,), I32)
    builder._made("tensor.empty", [], TensorType((4, 3), I32), (4, 3))
    builder.transpose()
    builder.broadcast()
    made = [op.result.type.shape for op in builder.ops if op.name.startswith("linalg.")]
    assert made == [(3, 4), (3, 3, 4)]


def test_programs_and_their_reductions_verify_and_have_every_op(drawn, iree_tools):
    failure = Failure("wrong-result", "same-result", "", "", evidence={"result": 0})
    smaller = [one for case in drawn[:12] for one in FAMILY.smaller(case, failure)]
    assert len(smaller) > 36
    source = "// -----\n".join(text(case.module) for case in (*drawn, *smaller))
    done = subprocess.run(
        [iree_tools.opt, "--split-input-file"], input=source, text=True, capture_output=True
    )
    assert done.stderr == ""
    assert set(TENSOR_OPS) <= {op.name for case in drawn for op in walk(case.module)}


def test_a_stored_case_reads_back(drawn):
    assert [FAMILY.from_json(FAMILY.to_json(case)) for case in drawn[:20]] == drawn[:20]


def test_the_first_batches_try_every_scalar_op():
    assert {str(scalar) for _, scalar in SWEPT[1:5]} == {"i8", "i32", "f32"}
    sweeps = (FAMILY.strategies(DrawConfig(1, number, 16, None))[0][1] for number in range(1, 5))
    assert set(SCALAR_OPS) <= {op.name for sweep in sweeps for case in sweep for op in walk(case.module)}


def test_a_campaign_gives_the_family_its_turns():
    for sizes in ({"tensors": 16}, {"kernels": 96, "tensors": 16}):
        assert "tensors" in {slot.family for slot in Plan().slots(sizes, 400)}
    sizes = {"types": 1000, "kernels": 96, "modules": 64, "tensors": 32}
    assert [slot.family for slot in islice(Plan().slots(sizes, None), 1, 30, 2)] == ["tensors"] * 15
