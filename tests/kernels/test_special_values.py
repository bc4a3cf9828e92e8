"""NaN, infinities and signed zeros: what is held to the source's meaning, and what is left open."""

from dataclasses import replace

import numpy as np
import pytest
from kernels.building import PLAIN, computing, kernel_of, make

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import F32
from spvcheck.ir.kernel import by_value, from_json, to_json
from spvcheck.ir.program import Value
from spvcheck.oracles.special_values import SPECIAL
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.runtimes.float_controls import preserving
from spvcheck.runtimes.vulkan.needs import read_needs
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import ENTRIES, floats, functions
from spvcheck.semantics.ops.fastmath import flags_of, with_flags
from spvcheck.semantics.ops.reals import format_of
from spvcheck.semantics.ops.specials import FLOAT_CONTROLS

NAN, INF, EXEMPT, POISON = np.nan, np.inf, "exempt", "poison"
CONTROLLED = replace(PLAIN, capabilities=PLAIN.capabilities | {FLOAT_CONTROLS})
ARITY = {"math.fma": 3, "math.powf": 2, "math.atan2": 2, "math.copysign": 2, "arith.negf": 1}


def applied(name, variant=None, flags=(), **settings):
    arity = ARITY.get(name, 2 if name.startswith("arith") else 1)
    result = "i1" if name == "arith.cmpf" or name.startswith("math.is") else F32
    case = computing(name, [F32] * arity, result, variant, seed=1, **settings)
    return kernel_of([with_flags(case.ops[0], flags)], case.results, seed=1, **settings)


def result_of(case, *numbers):
    bits = format_of(F32).to_bits(np.array(numbers, float))
    case = replace(case, seed=None, pinned=by_value({id: [one] for id, one in enumerate(bits)}))
    expectation, (result,) = interpret(case), case.results
    if expectation.exempt(result)[0]:
        return POISON if expectation.exempt(result, only_poison=True)[0] else EXEMPT
    value = expectation.values[result][0]
    return str(value if isinstance(value, int) else value["value"])


@pytest.mark.parametrize(
    ("name", "numbers", "with_controls", "by_ieee"),
    [
        ("arith.addf", (INF, 1), "inf", "inf"),
        ("arith.mulf", (INF, 0), "nan", "nan"),
        ("arith.negf", (-INF,), "inf", "inf"),
        ("arith.mulf", (3e38, 3e38), EXEMPT, EXEMPT),
        ("arith.divf", (1, -0.0), EXEMPT, "-inf"),
        ("arith.divf", (-1, INF), EXEMPT, "-0.0"),
        ("arith.maximumf", (NAN, 1), EXEMPT, "nan"),
        ("arith.maxnumf", (NAN, 1), EXEMPT, "1.0"),
        ("math.absf", (-INF,), EXEMPT, "inf"),
        ("math.copysign", (1, -0.0), EXEMPT, "-1.0"),
        ("math.copysign", (1, NAN), EXEMPT, EXEMPT),
        ("math.powf", (-4, 0.5), EXEMPT, "nan"),
        ("math.powf", (0, 2), EXEMPT, "0.0"),
        ("math.sqrt", (-0.0,), EXEMPT, "-0.0"),
        ("math.log", (0,), EXEMPT, "-inf"),
        ("math.exp", (-INF,), EXEMPT, "0.0"),
        ("math.exp", (200,), EXEMPT, EXEMPT),
        ("math.isinf", (INF,), EXEMPT, "1"),
    ],
)
def test_how_far_each_promise_reaches(name, numbers, with_controls, by_ieee):
    cases = applied(name), applied(name, target=CONTROLLED), applied(name, special_values=True)
    assert [result_of(case, *numbers) for case in cases] == [EXEMPT, with_controls, by_ieee]


@pytest.mark.parametrize(
    ("name", "flag", "numbers", "expected"),
    [
        ("arith.addf", "nnan", (NAN, 1), POISON),
        ("arith.addf", "nnan", (INF, -INF), POISON),
        ("arith.addf", "nnan", (INF, 1), "inf"),
        ("arith.divf", "ninf", (1, 0), POISON),
        ("arith.cmpf", "nnan", (NAN, 1), POISON),
        ("arith.addf", "reassoc", (INF, 1), EXEMPT),
        ("arith.addf", "reassoc", (2, 1), "3.0"),
        ("arith.divf", "nsz", (1, -0.0), EXEMPT),
        ("math.copysign", "nsz", (1, -0.0), EXEMPT),
    ],
)
def test_what_a_flag_gives_up(name, flag, numbers, expected):
    assert result_of(applied(name, flags=[flag], special_values=True), *numbers) == expected


def test_flags_are_reduced_and_blamed():
    (op,) = applied("math.exp", flags=["nnan", "afn"]).ops
    assert list(map(flags_of, ENTRIES[op.name].plainer(op))) == [set(), {"afn"}, {"nnan"}]
    assert set(ENTRIES[op.name].features(op)) == {"`nnan`", "`afn`"}


@pytest.mark.parametrize(("name", "expected"), [("arith.maximumf", "2.0"), ("arith.addf", EXEMPT)])
def test_an_infinite_constant_is_ordinary_only_in_a_comparison(name, expected):
    x, lowest, result = (Value(number, F32) for number in range(3))
    ops = [make("arith.constant", [], [lowest], [0xFF800000]), make(name, [lowest, x], [result])]
    case = kernel_of(ops, [result])
    assert result_of(case, 2) == expected
    if expected == EXEMPT:
        assert interpret(case).exempted.how == f"uses -inf, and the target lacks {FLOAT_CONTROLS}"


def test_the_setting_is_stored():
    case = applied("arith.addf", special_values=True)
    assert from_json(to_json(case)) == case


def wrong_results(cases, toolchain):
    """For each case, None if it passes; else whether only the interpreted binary shows the fault."""
    results = FAMILY.examine(cases, toolchain)
    assert all(result.executed for result in results)
    wrong = ([one for one in result.failures if one.kind == "wrong-result"] for result in results)
    return [SPECIAL in failures[0].evidence if failures else None for failures in wrong]


@pytest.mark.parametrize("subject", ["mlir", "reference"])
def test_no_false_alarm_where_an_instruction_leaves_the_result_open(subject, toolchain):
    names = [op.name for op in (*floats.OPS, *functions.OPS) if not op.rare and op.since <= 19]
    cases = [applied(name, special_values=True, target=CONTROLLED) for name in names]
    cases.append(computing("vector.reduction", ["vector<2xf32>"], F32, "maximumf", special_values=True))
    with Toolchain(
        make_setup(subject, mlir_opt=toolchain.mlir.tools.opt if subject == "mlir" else None)
    ) as own:
        assert wrong_results(cases, own) == [None] * len(cases)


PLANTED = r"""
out = out.replace('spirv.FUnordLessThan ', 'spirv.FOrdLessThan ').replace('spirv.IsNan', 'spirv.IsInf')
out = out.replace('0x7FC00000', '1.0')
out = re.sub(
    r'%(\w+) = spirv.FNegate (%\w+) : f32',
    r'%zero\1 = spirv.Constant 0.0 : f32\n %\1 = spirv.FSub %zero\1, \2 : f32',
    out,
)
"""


def test_faults_that_only_special_values_show(wrapper):
    ordinary = [applied("arith.cmpf", "ult"), applied("arith.maximumf"), applied("math.powf")]
    special = [replace(case, special_values=True) for case in ordinary]
    zeros = [applied("arith.negf", special_values=True, target=target) for target in (PLAIN, CONTROLLED)]
    with Toolchain(make_setup(mlir_opt=wrapper(PLANTED))) as faulty:
        found = wrong_results([*ordinary, *special, *zeros], faulty)
    assert found == [None] * 3 + [True] * 3 + [None, False]


def test_the_execution_mode_is_set_for_each_width(toolchain):
    target = replace(CONTROLLED, capabilities=CONTROLLED.capabilities | {"Float64"})
    (trace,) = FAMILY.compile([computing("arith.extf", [F32], "f64", target=target)], toolchain)
    binary = preserving(trace.binary)
    assert {f"shader{FLOAT_CONTROLS}Float{width}" for width in (32, 64)} <= read_needs(binary, "kernel").names
    assert "SPV_KHR_float_controls" in Binary.decode(binary).extensions


def test_proofs_cover_special_values_where_spir_v_fixes_the_result(toolchain):
    x, lowest, result = (Value(number, F32) for number in range(3))
    ops = [make("arith.constant", [], [lowest], [0xFF800000]), make("arith.maximumf", [lowest, x], [result])]
    cases = [
        applied("arith.minimumf", special_values=True),
        applied("arith.maxnumf", special_values=True),
        computing("vector.reduction", ["vector<2xf32>"], F32, "maximumf", special_values=True),
        kernel_of(ops, [result]),
    ]
    proofs = [
        one.details["proof"] for one in FAMILY.examine([replace(c, prove=True) for c in cases], toolchain)
    ]
    assert [one["answer"] for one in proofs] == ["proved"] * 4
    assert ["zero or normal" in one["detail"] for one in proofs] == [False, False, True, True]
