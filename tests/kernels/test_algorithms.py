"""The strategies for tiled products, reductions, scans, stencils and normalizations."""

from itertools import islice

import numpy as np
import pytest

from spvcheck.families.kernels import FAMILY
from spvcheck.families.kernels.schedule import EMULATING, NATIVE
from spvcheck.ir.kernel import scalar_of
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.semantics.interpreter import interpret
from spvcheck.strategies.algorithms import ALGORITHMS, algorithm_kernels
from spvcheck.strategies.sampling import samples


def drawn(name, target, count):
    return list(islice(samples(algorithm_kernels(target, names=[name]), 0), count))


@pytest.mark.parametrize("name", ALGORITHMS)
def test_they_are_defined_and_the_reference_gets_them_right(reference_toolchain, name):
    cases = [*drawn(name, NATIVE, 3), *drawn(name, EMULATING, 3)]
    assert all(interpret(case).defined.all() for case in cases)
    results = FAMILY.examine(cases, reference_toolchain)
    assert [(result.verdict, result.executed) for result in results] == [("pass", True)] * len(cases)


def test_a_tiled_product_is_the_product():
    cases = [
        case for case in drawn("tiled product", NATIVE, 24) if scalar_of(case.arguments[0].type).width == 32
    ]
    scalar = [case for case in cases if "vector" not in str(case.arguments[0].type)]
    assert scalar
    for case in scalar[:3]:
        values = (interpret(case).values[one][0] for one in case.arguments)
        left, right, result = (one if one.dtype == object else one["value"] for one in values)
        fitting = [one for one in (right, right.T) if len(one) == left.shape[1]]
        assert any(np.array_equal(left @ one, result) for one in fitting)


def test_a_planted_fault_in_a_scan_is_caught(wrapper):
    code = "out = out.replace('spirv.UGreaterThanEqual', 'spirv.UGreaterThan')"
    with Toolchain(make_setup(mlir_opt=wrapper(code))) as faulty:
        results = FAMILY.examine(drawn("scan", NATIVE, 3), faulty)
    assert all("same-result" in {one.property for one in result.failures} for result in results)
