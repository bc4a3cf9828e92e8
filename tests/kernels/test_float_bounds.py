"""The bounds on floats hold for every form of an expression, and are as narrow as Vulkan's."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import pytest
from kernels.building import computing

from spvcheck.ir.builtin import F16, F32
from spvcheck.semantics.machine import Interpreter
from spvcheck.semantics.ops import OPS, reals

SAMPLES = 20_000

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@dataclass(frozen=True)
class Bounded:
    """Computes as the interpreter does, and keeps what it would leave out."""

    format: reals.Format
    real: reals.Array
    unpromised: reals.Array

    def _then(self, step, other):
        result = step(self.real, other.real)
        left_out = self.unpromised | other.unpromised | self.format.unpromised(result)
        return Bounded(self.format, result, left_out)

    def __add__(self, other):
        return self._then(self.format.add, other)

    def __sub__(self, other):
        return self._then(self.format.subtract, other)

    def __mul__(self, other):
        return self._then(self.format.multiply, other)

    def __truediv__(self, other):
        return self._then(self.format.divide, other)


@dataclass(frozen=True)
class Device:
    """Rounds every step in one direction, overflows to infinity and flushes denormals."""

    format: reals.Format
    upward: bool
    value: reals.Array

    def _rounded(self, exact):
        value = self.format.neighbours(exact)[self.upward]
        value = np.where(abs(exact) > self.format.largest, exact * np.inf, value)
        return Device(self.format, self.upward, np.where(abs(value) < self.format.tiny, 0.0, value))

    def __add__(self, other):
        return self._rounded(self.value + other.value)

    def __sub__(self, other):
        return self._rounded(self.value - other.value)

    def __mul__(self, other):
        return self._rounded(self.value * other.value)

    def __truediv__(self, other):
        return self * self._rounded(1 / other.value)


def bounded(format_, values):
    real = reals.exactly(format_.round(np.asarray(values, float)))
    return Bounded(format_, real, format_.unpromised(real))


def draw(format_, source):
    """A third each of short numbers, ordinary ones, and ones from all over the range."""
    third, reach = SAMPLES // 3, np.log2(format_.largest)
    short = source.integers(-8, 9, third) * 2.0 ** source.integers(-2, 3, third)
    wide = source.uniform(-1, 1, third) * 2 ** source.uniform(-reach, reach, third)
    return format_.round(np.concatenate([short, source.uniform(-4, 4, third), wide]))


FORMS = {
    "factoring": (lambda a, b, c, d: a * c + b * c, lambda a, b, c, d: (a + b) * c),
    "factoring twice": (lambda a, b, c, d: a * c * d - b * c * d, lambda a, b, c, d: (a - b) * c * d),
    "distribution": (lambda a, b, c, d: (a - b) * c + d, lambda a, b, c, d: d + a * c - b * c),
    "expansion": (lambda a, b, c, d: (a + b) * (c - d), lambda a, b, c, d: a * c - a * d + b * c - b * d),
    "sums as factors": (lambda a, b, c, d: (a + b) * (c - a) * d, lambda a, b, c, d: (a + b) * d * (c - a)),
    "order of factors": (lambda a, b, c, d: a * b * c * d, lambda a, b, c, d: (a * d) * (b * c)),
    "order of terms": (lambda a, b, c, d: reduce(add, [b] * 30 + [a]), lambda a, b, c, d: sum([b] * 30, a)),
    "one divisor": (lambda a, b, c, d: a / c + b / c, lambda a, b, c, d: (a + b) / c),
    "two divisors": (lambda a, b, c, d: a / b / c, lambda a, b, c, d: a / (b * c)),
    "a quotient as divisor": (lambda a, b, c, d: a / (b / c), lambda a, b, c, d: a * c / b),
    "a product as divisor": (lambda a, b, c, d: a / (b * c), lambda a, b, c, d: a / b / c),
    "a sum as divisor": (lambda a, b, c, d: a / (b * d + c * d), lambda a, b, c, d: a / d / (b + c)),
    "Horner": (lambda a, b, c, d: (a * d + b) * d + c, lambda a, b, c, d: c + b * d + a * (d * d)),
}  # fmt: skip


@pytest.mark.parametrize("type_", [F16, F32], ids=str)
@pytest.mark.parametrize("name", FORMS)
def test_another_form_of_an_expression_stays_within_its_bound(name, type_):
    format_, source = reals.format_of(type_), np.random.default_rng(0)
    operands, (written, computed) = [draw(format_, source) for _ in range(4)], FORMS[name]
    expected = written(*(bounded(format_, one) for one in operands))
    assert expected.unpromised.mean() < 0.5
    for upward in (False, True):
        got = computed(*(Device(format_, upward, one) for one in operands)).value
        wrong = ~expected.unpromised & ~(abs(got - expected.real["value"]) <= expected.real["error"])
        assert np.transpose(operands)[wrong][:3].tolist() == []


def test_an_average_is_left_out_only_where_the_sum_overflows():
    half = reals.format_of(F16)
    y, quarter = bounded(half, [32768, 16384]), bounded(half, [0.25, 0.25])
    average = y * quarter + y * quarter
    assert (average.unpromised.tolist(), average.real["error"][1]) == ([True, False], 0)


@pytest.mark.parametrize("type_", [F16, F32], ids=str)
def test_a_dot_product_costs_one_rounding_for_each_term_and_none_on_small_integers(type_):
    format_, source = reals.format_of(type_), np.random.default_rng(0)
    pairs = np.stack([source.uniform(0.5, 1, (128, 2)), source.integers(-3, 4, (128, 2))], axis=2)
    total = reduce(add, (bounded(format_, a) * bounded(format_, b) for a, b in pairs)).real
    assert 128 * format_.epsilon < total["error"][0] / total["value"][0] < 150 * format_.epsilon
    assert total["error"][1] == 0


def test_the_start_of_a_maximum_leaves_no_trace():
    lowest, x = reals.exactly(np.array([-3.0e38, -np.inf])), reals.exactly(np.array([0.75, 0.75]))
    assert (reals.either(np.maximum, lowest, x) == x).all()


def applied(name, x):
    case = computing(name, [F32], F32)
    return OPS[name].meaning(Interpreter(case, {}), case.ops[0], x)


def single(value):
    return bounded(reals.format_of(F32), [value])


def test_a_function_has_no_bound_where_its_operand_s_range_hides_a_pole_or_a_peak():
    f32, zero = reals.format_of(F32), np.zeros(1)
    assert f32.unpromised(applied("math.tan", applied("math.atan", single(2.0**24).real)))
    assert not f32.unpromised(applied("math.tan", applied("math.atan", single(2.0).real)))
    assert f32.unpromised(applied("math.sin", f32.approximate(zero, zero, zero + 3)))


def test_a_device_may_rearrange_across_the_rounding_of_a_whole_number():
    f32, a, b, c = reals.format_of(F32), single(-6), single(7), single(0.9595736265182495)
    result = f32.add(applied("math.ceil", (a + b).real), c.real)
    assert 0 < abs((a + c + b).real["value"] - result["value"]) <= result["error"]


def test_a_factor_inside_a_function_may_flush_a_product():
    f32 = reals.format_of(F32)
    product = f32.multiply(single(f32.tiny).real, applied("math.acosh", single(2).real))
    assert product["error"] >= product["value"] > 0
