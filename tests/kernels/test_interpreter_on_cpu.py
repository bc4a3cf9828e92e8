"""The interpreter against MLIR's own lowering for the CPU, op by op."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import strategies as st

from spvcheck.families.kernels.drawing import lacking
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import scalar_of, values_of, walk
from spvcheck.ir.target import PRESETS
from spvcheck.ir.types import BF16, IntegerType
from spvcheck.oracles import cpu
from spvcheck.reference.kernels.interpreter import interpret
from spvcheck.reference.ops import OPS, integers
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples

# libm's results are not the correctly rounded ones, nor need NumPy's be.
APPROXIMATE = """sqrt rsqrt exp exp2 log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh asinh
acosh atanh expm1 log1p erf powf""".split()
# The CPU may fuse these, or reduce in another order.
REARRANGED = ("vector.fma", "math.fma", "vector.reduction")


def suits_cpu(case, name):
    """x86 has no bf16 without a runtime library, and packs vectors of sub-byte integers but not memrefs."""
    ops = list(walk(case.ops))
    types = {value.type for op in ops for value in values_of(op)}
    tiny = {t for t in types if isinstance(scalar_of(t), IntegerType) and scalar_of(t).width < 8}
    if any(scalar_of(t) == BF16 for t in types) or not any(op.name == name for op in ops):
        return False
    in_memory = name in ("vector.load", "vector.store", "memref.atomic_rmw")
    return not (in_memory and tiny)


def instances(name, release, index_width=32):
    strategy = kernels(
        ops=[name],
        targets=st.just(PRESETS["vulkan-full"]),
        options=st.just(Options(index_width=index_width)),
        min_ops=3,
        max_ops=4,
        without=lacking(release) - {name},
    )
    return (case for case in samples(strategy, 1) if suits_cpu(case, name))


def differences(case, name, bench):
    expectation = interpret(case)
    exact = name.removeprefix("math.") not in APPROXIMATE and name not in REARRANGED
    trials = np.flatnonzero(expectation.defined if exact else expectation.promised)[:16]
    return cpu.mismatches(case, expectation, trials, bench.mlir, exact=exact)


def usable(case):
    promised = interpret(case).promised
    return promised.sum() >= min(4, len(promised))


def bench_with(name, bench, old_bench):
    return bench if bench.release.has_op(name) else old_bench


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if op.meaning])
def test_op_means_what_it_does_on_the_cpu(name, bench, old_bench):
    bench = bench_with(name, bench, old_bench)
    cases = list(islice(filter(usable, islice(instances(name, bench.release), 400)), 2))
    assert len(cases) == 2
    for case in cases:
        assert differences(case, name, bench) == []


@pytest.mark.parametrize("name", ["index.mul", "index.shru", "arith.index_castui", "index.sizeof"])
def test_a_64_bit_index(name, bench):
    case = next(filter(usable, instances(name, bench.release, 64)))
    assert differences(case, name, bench) == []


def test_a_wrong_meaning_is_caught(bench, monkeypatch):
    floored = next(op for op in integers.OPS if op.name == "arith.floordivsi")
    monkeypatch.setitem(OPS, "arith.divsi", replace(OPS["arith.divsi"], meaning=floored.meaning))
    interpret.cache_clear()
    try:
        cases = islice(filter(usable, instances("arith.divsi", bench.release)), 4)
        assert any(differences(case, "arith.divsi", bench) for case in cases)
    finally:
        interpret.cache_clear()
