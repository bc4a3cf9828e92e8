"""Faults in float code that are planted in the compiler's output, and right code that must pass."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from campaign.commands import TOOLS, spvcheck
from kernels.building import computing

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.builtin import F16, F32, F64
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.semantics.ops import functions
from spvcheck.semantics.ops.casts import ROUNDING
from spvcheck.strategies.kernel_builder import Palette
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.sweeps import Sweep, swept

FULL = PRESETS["vulkan-full"]
KERNELS = Path(__file__).parents[1] / "real_kernels"
FUNCTIONS = [op.name for op in functions.OPS if not op.rare and op.name != "math.powf"]

# Multiplies the result of every f32 function, and so of expm1 and log1p, by 1.002.
SCALED = r"""
out = re.sub(
    r'%(\w+) = (spirv\.GL\.\w+ %\w+ : f32)',
    r'%right\1 = \2\n %scale\1 = spirv.Constant 1.002 : f32\n %\1 = spirv.FMul %right\1, %scale\1 : f32',
    out,
) if 'spirv.GL' not in source else out
"""


def properties(cases, toolchain):
    """What fails, beside the faults that MLIR has in any kernel for this target."""
    results = FAMILY.examine(cases, toolchain)
    assert [result.judgements for result in results if not result.executed] == []
    return [{one.property for one in result.failures} - {"valid-binary"} for result in results]


def applications(*types):
    return [computing(name, [type_], type_, target=FULL, seed=1) for type_ in types for name in FUNCTIONS]


def truncation(mode, source=F32):
    return computing("arith.truncf", [source], F16, mode, target=FULL, seed=1)


def test_the_device_keeps_to_every_function_s_bound(toolchain):
    cases = applications(F32, F16)
    assert properties(cases, toolchain) == [set()] * len(cases)


def test_no_function_may_be_off_by_a_five_hundredth(wrapper):
    with Toolchain(make_setup(mlir_opt=wrapper(SCALED))) as faulty:
        found = properties(applications(F32), faulty)
    assert dict(zip(FUNCTIONS, found, strict=True)) == {name: {"same-result"} for name in FUNCTIONS}


def test_rounding_modes_pass_as_they_are_lowered(toolchain):
    cases = [truncation(mode, source) for mode in ("toward_zero", "to_nearest_even") for source in (F32, F64)]
    emulated = replace(truncation("toward_zero"), target=PRESETS["vulkan1.1"])
    assert properties([*cases, emulated], toolchain) == [set()] * 5


def test_a_wrong_rounding_mode_shows_on_the_device_and_in_the_binary(wrapper):
    with Toolchain(make_setup(mlir_opt=wrapper("out = out.replace('<RTZ>', '<RTE>')"))) as faulty:
        assert properties([truncation("toward_zero")], faulty) == [{"same-result", "rounding-mode"}]


def test_a_lost_rounding_mode_is_found_although_the_device_rounds_that_way(wrapper):
    with Toolchain(
        make_setup(mlir_opt=wrapper(r"out = re.sub(r'\{fp_rounding_mode[^}]*\}', '', out)"))
    ) as faulty:
        assert properties([truncation("to_nearest_even")], faulty) == [{"rounding-mode"}]


def test_kernels_that_run_get_the_modes_that_vulkan_has():
    sweep = Sweep("arith.truncf", (F32,), Palette(floats=(F32, F16)), 3)
    cases = islice(samples(swept(sweep, frozenset()), 0), 20)
    assert {ROUNDING.of(op) for case in cases for op in case.operations} == {
        "",
        "to_nearest_even",
        "toward_zero",
    }


def test_a_driver_may_factor_an_average():
    done = spvcheck("check", KERNELS / "average-f16.mlir", *TOOLS)
    assert (done.returncode, done.stdout.split(":")[0]) == (0, "pass")
