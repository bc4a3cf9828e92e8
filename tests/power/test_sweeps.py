"""A campaign's first kernels reach every op and predicate, and show the faults that are planted there."""

import random
from dataclasses import replace
from functools import partial
from itertools import islice, product

import pytest
from planted.wrapper import install

from spvcheck.families.kernels import FAMILY, schedule
from spvcheck.families.kernels.pipelines import lacking
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import OPS, verifies
from spvcheck.semantics.ops.collectives import FLOAT_KINDS, INTEGER_KINDS, REDUCTION, SUBGROUP_REDUCE
from spvcheck.strategies.launches import launch_kernels
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.sweeps import takes
from spvcheck.triage.family import DrawConfig
from spvcheck.triage.steering import Steering, SteeringRule


def config(toolchain, batch=0, **fields):
    return DrawConfig(batch, batch, FAMILY.batch_size, toolchain.release, **fields)


def first_sweep(op, toolchain):
    without = lacking(toolchain.release)
    place = [name for name, _ in schedule.order(without)].index(op)
    return next(schedule.Sweeps(config(toolchain), without, random.Random(0)).runnable(place))


@pytest.mark.slow
def test_the_first_batches_reach_every_op_and_integer_predicate(toolchain):
    batches = range(-(-512 // FAMILY.batch_size))
    cases = [case for batch in batches for case in FAMILY.draw(config(toolchain, batch))]
    ops = [op for case in cases for op in case.operations]
    assert {op.name for op in ops} >= set(OPS) - lacking(toolchain.release)
    for name in ("arith.cmpi", "index.cmp"):
        assert {OPS[name].variant(op) for op in ops if op.name == name} == set(OPS[name].variants)
    assert all(verifies(case.module) for case in cases)


def test_every_kind_of_kernel_keeps_to_the_users_settings(toolchain):
    target = PRESETS["vulkan1.0"]
    assert not list(FAMILY.opening(config(toolchain, 2, target=target)))
    assert not list(FAMILY.opening(config(toolchain, 2, emulate=False)))
    cases = FAMILY.draw(config(toolchain, target=target, emulate=False))
    assert len(cases) == FAMILY.batch_size
    assert {(case.target, case.options.emulate) for case in cases} == {(target, False)}
    assert cases == FAMILY.draw(config(toolchain, target=target, emulate=False))


def test_the_opening_has_each_reduction_and_each_usual_math_op_for_opencl(toolchain):
    cases = [case for batch in range(5) for case in FAMILY.opening(config(toolchain, batch))]
    assert not list(FAMILY.opening(config(toolchain, 5)))
    assert all(verifies(case.module) for case in cases)
    on_opencl = {op.name for case in cases if case.target.is_kernel for op in case.ops}
    math = {name for name, op in OPS.items() if op.dialect == "math" and not op.rare and takes(name)[1]}
    assert on_opencl >= math - lacking(toolchain.release)
    ops = [op for case in cases for op in case.ops if op.name == SUBGROUP_REDUCE]
    kinds = {*INTEGER_KINDS, *FLOAT_KINDS} - {"and", "or", "xor"}
    assert {REDUCTION.of(op)[:3] for op in ops} == set(product(kinds, (False, True), (None, 2)))


@pytest.mark.parametrize(("kind", "is_kept"), [(None, True), ("crash", False), ("hang", False)])
def test_an_opening_kernel_is_steered_round_crashes_and_hangs_only(kind, is_kept, toolchain):
    small = replace(config(toolchain, 2), count=1)
    first = next(iter(FAMILY.opening(small)))
    rule = SteeringRule(frozenset({first.ops[0].name}), kind=kind)
    steering = Steering([rule], partial(FAMILY.parts, failure=None), lambda case, faults: (), 0, 1)
    assert (FAMILY.draw(small, steering) == [first]) == is_kept


def test_launches_never_race():
    for case in islice(samples(launch_kernels(schedule.NATIVE), 0), 20):
        assert interpret(case).promised.all()


@pytest.mark.parametrize(
    ("fault", "op", "broken"),
    [
        ("arith.vector-ule-is-signed", "arith.cmpi", "same-result"),
        ("arith.float-ule-is-strict", "arith.cmpf", "same-result"),
        ("vector.maxui-reduction-is-signed", "vector.reduction", "same-result"),
        ("memref.atomic-add-spans-one-workgroup", None, "atomic-scope"),
        ("gpu.thread-y-is-x", None, "same-result"),
        ("gpu.fourth-binding-is-third", None, "own-binding"),
    ],
)
def test_a_planted_fault_breaks_a_property_that_holds_without_it(fault, op, broken, toolchain, tmp_path):
    cases = (
        [first_sweep(op, toolchain)] if op else list(islice(samples(launch_kernels(schedule.NATIVE), 0), 24))
    )

    def properties(subject):
        return {failure.property for result in FAMILY.examine(cases, subject) for failure in result.failures}

    with Toolchain(make_setup(mlir_opt=install(fault, toolchain.mlir.tools.opt, tmp_path))) as planted:
        assert broken in properties(planted) - properties(toolchain)
