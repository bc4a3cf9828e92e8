"""What the kernel strategies reach, and that it is valid."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import find, given, settings

from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.families.kernels import FAMILY
from spvcheck.families.kernels.pipelines import lacking
from spvcheck.ir.builtin import F16, F32
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.ops import OPS, reals, verifies
from spvcheck.strategies.kernels import kernels, memory_kernels
from spvcheck.strategies.sampling import samples
from spvcheck.triage.family import DrawConfig

CRASH = Failure("crash", "no-crash", "", "")


def unparsed(cases, toolchain):
    recipes = [Recipe(FAMILY.recipe(case, toolchain.release).source, (Optimize(),)) for case in cases]
    return [trace.halt.diagnostic for trace in toolchain.mlir.run(recipes) if trace.halt]


@pytest.mark.parametrize("which", ["toolchain", "old_toolchain"])
@pytest.mark.slow
def test_campaigns_draw_valid_mlir(which, request):
    toolchain = request.getfixturevalue(which)
    cases = [
        case for batch in range(10) for case in FAMILY.draw(DrawConfig(batch, batch, 40, toolchain.release))
    ]
    assert len(set(cases)) == 400
    assert unparsed(cases, toolchain) == []


def test_every_op_can_be_drawn_and_is_valid_in_its_unrestricted_forms(toolchain):
    cases, without = [], lacking(toolchain.release)
    for name in OPS:
        stream = islice(samples(kernels(ops=[name], max_ops=2, wild=True, without=without - {name}), 0), 400)
        drawn = list(islice((case for case in stream if any(op.name == name for op in case.operations)), 4))
        assert drawn, name
        known = [] if name in without else drawn
        cases += [case for case in known if toolchain.release.can_spell(FAMILY.recipe(case, None).source)]
    assert unparsed(cases, toolchain) == []


@pytest.mark.slow
def test_reductions_stay_valid(toolchain):
    cases = [
        case for batch in range(2) for case in FAMILY.draw(DrawConfig(batch, batch, 64, toolchain.release))
    ]
    smaller = [one for case in cases[::3] for one in islice(FAMILY.smaller(case, CRASH), 0, 60, 3)]
    assert len(smaller) > 150
    assert unparsed(smaller, toolchain) == []


def test_most_kernels_run(toolchain):
    configs = (DrawConfig(batch, batch, 40, toolchain.release, prove=False) for batch in range(4))
    cases = [case for config in configs for case in FAMILY.draw(config)]
    assert sum(result.executed for result in FAMILY.examine(cases, toolchain)) > 0.6 * len(cases)


@settings(max_examples=60)
@given(kernels(wild=True) | memory_kernels(push_constants=True))
def test_kernels_are_well_typed_and_survive_storage(case):
    assert verifies(case.module)
    assert FAMILY.from_json(FAMILY.to_json(case)) == case


def test_kernels_shrink_to_one_op():
    case = find(kernels(max_ops=4), lambda case: any(op.name == "arith.muli" for op in case.ops))
    assert [op.name for op in case.ops] == ["arith.muli"]


@pytest.mark.parametrize(
    "arguments", [{"ops": ["arith.nonsense"]}, {"ops": []}, {"min_ops": 3, "max_ops": 2}]
)
def test_impossible_arguments_raise(arguments):
    with pytest.raises(ValueError, match="op"):
        kernels(**arguments)


def test_a_product_is_promised_only_if_no_order_of_it_overflows():
    half = reals.format_of(F16)
    zero, large = (reals.exactly(np.array([value])) for value in (0.0, 300.0))
    assert not half.unpromised(half.multiply(zero, large))
    assert half.unpromised(half.multiply(half.multiply(zero, large), large))


def test_a_sum_is_exact_only_if_every_order_of_it_is():
    single = reals.format_of(F32)
    big, minus_big, one, two = (reals.exactly(np.array([value])) for value in (2.0**30, -(2.0**30), 1.0, 2.0))
    assert single.add(one, two)["error"] == 0
    # (big - big) + 1 is 1, but a device may compute big + (1 - big), which is 0.
    assert single.add(single.add(big, minus_big), one)["error"] >= 1
