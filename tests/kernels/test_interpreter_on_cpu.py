"""The interpreter against MLIR's own lowering for the CPU, op by op."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pytest
from kernels.building import kernel_of, make

from spvcheck.compilers.releases import release_for
from spvcheck.families.kernels.pipelines import lacking
from spvcheck.ir.builtin import BF16, F16, F32, I32, IntegerType, VectorType
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import extents, scalar_of
from spvcheck.ir.program import Value, next_id, values_of
from spvcheck.ir.rewriting import rewrite
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import execution
from spvcheck.runtimes.runtime import CannotRunError, Executable
from spvcheck.semantics.interpreter import _small, interpret
from spvcheck.semantics.ops import ENTRIES, OPS, entry_of, functions, integers, unknown_to
from spvcheck.semantics.ops.fastmath import flags_of
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples
from spvcheck.tools.discovery import find_mlir

# libm's results are not the correctly rounded ones, nor need NumPy's be.
APPROXIMATE = (*(op.name for op in functions.OPS), "math.atan2", "math.powf")
# The CPU may fuse these, or reduce in another order.
REARRANGED = ("vector.fma", "math.fma", "vector.reduction")


def suits_cpu(case, name):
    """x86 has no bf16 without a runtime library, and packs vectors of sub-byte integers but not memrefs."""
    ops, types = case.operations, case.types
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


def without_isinf(case):
    """MLIR cannot lower `math.isinf` for the CPU. It holds where `isfinite` and `isnan` are both false."""
    numbers = count(next_id(case.module))

    def change(op):
        if op.name != "math.isinf":
            return [op]
        finite, nan = (Value(next(numbers), op.result.type) for _ in range(2))
        return [
            make("math.isfinite", op.operands, (finite,)),
            make("math.isnan", op.operands, (nan,)),
            make("arith.cmpi", (finite, nan), op.results, "eq"),
        ]

    return replace(case, module=rewrite(case.module, change))


def differences(case, name, toolchain):
    expectation = interpret(case)
    exact = name not in APPROXIMATE and name not in REARRANGED
    trials = np.flatnonzero(expectation.defined if exact else expectation.promised)[:16]
    cpu = toolchain.cpu
    lowerable = SimpleNamespace(
        refusal=cpu.refusal, run=lambda _, inputs: cpu.run(Executable(without_isinf(case)), inputs)
    )
    return execution.compare(Executable(case), trials, lowerable, exact=exact)[0]


def answers(cases, name, toolchain):
    """The CPU lowering declines some types, such as vectors of a 32-bit index."""
    for case in cases:
        with suppress(CannotRunError):
            yield differences(case, name, toolchain)


def usable(case):
    promised = interpret(case).promised
    return promised.sum() >= min(4, len(promised))


def ops_on_hand():
    """Those with a meaning that the default release has, or else the old one."""
    default = release_for(find_mlir(int(os.environ.get("SPVCHECK_TEST_MLIR") or 0) or None).major)
    unknown = unknown_to(default.major) & unknown_to(17)
    return [name for name, op in OPS.items() if op.meaning and name not in unknown]


@pytest.mark.parametrize("name", ops_on_hand())
@pytest.mark.slow
def test_op_means_what_it_does_on_the_cpu(name, toolchain, old_toolchain):
    toolchain = old_toolchain if name in unknown_to(toolchain.release.major) else toolchain
    cases = islice(filter(usable, islice(instances(name, toolchain.release), 800)), 40)
    assert list(islice(answers(cases, name, toolchain), 2)) == [[], []]


@pytest.mark.parametrize("name", ["index.mul", "index.shru", "arith.index_castui", "index.sizeof"])
def test_a_64_bit_index(name, toolchain):
    case = next(filter(usable, instances(name, toolchain.release, 64)))
    assert differences(case, name, toolchain) == []


@pytest.mark.parametrize(
    ("name", "variant", "feature"),
    [
        ("arith.trunci", "nsw", "truncation flags"),
        ("arith.trunci", "nuw", "truncation flags"),
        ("arith.maximumf", "nnan", "fastmath flags"),
        ("arith.cmpf", "nnan", "fastmath flags beyond arithmetic"),
        ("scf.for", "unsigned", "unsigned loops"),
    ],
)
def test_a_form_is_drawn_only_where_it_parses_and_means_what_it_does_on_the_cpu(
    name, variant, feature, toolchain
):
    drawn = islice(instances(name, toolchain.release), 400)
    showing = (
        case
        for case in drawn
        if any(
            op.name == name and variant in (entry_of(op).variant(op), *flags_of(op)) for op in case.operations
        )
    )
    cases = list(islice(filter(usable, showing), 2))
    assert bool(cases) == (feature not in lacking(toolchain.release))
    assert all(differences(case, name, toolchain) == [] for case in cases)


@pytest.mark.parametrize(
    "name", ["vector.extract_strided_slice", "vector.insert_strided_slice", "vector.shuffle"]
)
def test_vectors_of_rank_two(name, toolchain):
    def suits(case):
        ops = case.operations
        plain = all(scalar_of(value.type) in (I32, F32) for op in ops for value in values_of(op))
        return (
            plain
            and any(op.name == name and extents(op.result.type)[1:] > (1,) for op in ops)
            and usable(case)
        )

    strategy = kernels(ops=[name], max_ops=1, wild=True, without=lacking(toolchain.release))
    assert differences(next(filter(suits, samples(strategy, 1))), name, toolchain) == []


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("to_nearest_even", [2048, -2048, 2052, 2]),
        ("to_nearest_away", [2050, -2050, 2052, 2]),
        ("toward_zero", [2048, -2048, 2050, 2]),
        ("downward", [2048, -2050, 2050, 2]),
        ("upward", [2050, -2048, 2052, 2]),
    ],
)
def test_rounding_modes(mode, expected):
    """By hand, since LLVM takes a mode as a promise about the CPU's state. Above 2048, f16 steps by 2."""
    wide, narrow = Value(0, VectorType((4,), F32)), Value(1, VectorType((4,), F16))
    bits = np.array([2049, -2049, 2051.5, 2], np.float32).view(np.uint32).tolist()
    ops = (make("arith.constant", (), (wide,), bits), make("arith.truncf", (wide,), (narrow,), mode))
    assert interpret(kernel_of(ops)).values[narrow]["value"][0].tolist() == expected


def test_a_wrong_meaning_is_caught(toolchain, monkeypatch):
    unsigned = next(op for op in integers.OPS if op.name == "arith.maxui")
    monkeypatch.setitem(ENTRIES, "arith.maxsi", replace(OPS["arith.maxsi"], meaning=unsigned.meaning))
    _small.cache_clear()
    try:
        cases = islice(filter(usable, instances("arith.maxsi", toolchain.release)), 8)
        assert any(differences(case, "arith.maxsi", toolchain) for case in cases)
    finally:
        _small.cache_clear()
