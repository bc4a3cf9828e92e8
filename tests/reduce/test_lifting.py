"""A kernel that is printed, parsed by MLIR and lifted must be the kernel that it was."""

from itertools import islice

import pytest

from spvcheck.families.files import lifting, reading
from spvcheck.families.files.case import FileCase
from spvcheck.families.kernels import drawing, pipelines
from spvcheck.ir.kernel import ARGUMENT, INPUT, OUTPUT, walk
from spvcheck.reference.kernels.plumbing import expand
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples
from spvcheck.subjects.recipe import Optimize

COPY = """func.func @k(%a: memref<4xf32>, %b: memref<4xf32>) {
  %c1 = arith.constant 1 : index
  %x = memref.load %a[%c1] : memref<4xf32>
  %y = memref.load %a[%c1] : memref<4xf32>
  %z = arith.addf %x, %y FLAGS : f32
  memref.store %z, %b[%c1] : memref<4xf32>
  return
}"""


def lift(source, steps, bench):
    module = reading.normalise(reading.Chunk("a.mlir", source, 1), bench.mlir)
    return lifting.lift(FileCase(module, steps), reading.tidy(source, bench.mlir), bench.release)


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


def test_generated_kernels_come_back(bench):
    strategy = kernels(min_ops=10, max_ops=14, without=drawing.lacking(bench.release))
    for case in islice(samples(strategy, 3), 12):
        recipe = pipelines.recipe(case, bench.release)
        lifted = lift(recipe.source, recipe.steps, bench)[-1]
        assert outline(lifted.ops) == outline(expand(case).ops)
        assert (lifted.target.version, lifted.passes) == (case.target.version, case.passes)


def test_a_tensor_argument_is_refused(bench):
    with pytest.raises(lifting.UnliftableError, match="takes a tensor"):
        lift("func.func @k(%t: tensor<4xi32>) {\n  return\n}", (), bench)


def test_plain_buffers_become_inputs_and_outputs(bench):
    hosted, _ = lift(COPY.replace("FLAGS", ""), (), bench)
    assert [op.name for op in hosted.ops] == [INPUT, "arith.addf", OUTPUT]
    assert hosted.ops[1].operands == hosted.ops[0].results * 2


@pytest.mark.parametrize(
    ("flags", "passes", "reason"), [("fastmath<fast>", (), "fastmath"), ("", ("--cse",), "cse")]
)
def test_what_would_change_the_meaning_is_not_dropped(bench, flags, passes, reason):
    with pytest.raises(lifting.UnliftableError, match=reason):
        lift(COPY.replace("FLAGS", flags), (Optimize(passes),), bench)
