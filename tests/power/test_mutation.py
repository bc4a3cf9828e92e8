"""Realistic kernels get inputs on which a wrong instruction shows."""

from pathlib import Path

import mutation
import pytest

from spvcheck.families.kernels import FAMILY
from spvcheck.oracles.toolchain import Toolchain, make_setup

REAL_KERNELS = Path(__file__).parents[1] / "real_kernels"


@pytest.mark.mlir22
@pytest.mark.parametrize("name", ["gelu", "histogram", "rms-norm", "sparse-product"])
def test_every_mutant_that_changes_the_meaning_is_caught(name, toolchain):
    tally = mutation.measure(mutation.FOLDER / f"{name}.mlir", toolchain)
    assert (tally.missed, tally.problems) == ([], [])
    assert tally.caught >= 10


@pytest.mark.parametrize(
    ("name", "outputs", "pattern", "replacement"),
    [
        ("softmax", 32, r"spirv\.GL\.Exp", "spirv.GL.Cosh"),
        ("softmax", 32, r"spirv\.FSub", "spirv.FAdd"),
        ("tiled-matmul-32", 1024, r".*spirv\.ControlBarrier.*", ""),
    ],
)
def test_a_real_kernel_passes_whole_and_fails_when_miscompiled(
    name, outputs, pattern, replacement, toolchain, wrapper
):
    case = mutation.kernel_in(REAL_KERNELS / f"{name}.mlir", toolchain)
    (result,) = FAMILY.examine([case], toolchain)
    evidence = result.details["evidence"]
    assert result.verdict == "pass"
    assert evidence["compared"] + evidence["exempt"] == outputs * evidence["inputs"]
    assert evidence["compared"] >= 8 * outputs
    with Toolchain(
        make_setup(mlir_opt=wrapper(f"out = re.sub({pattern!r}, {replacement!r}, out)"))
    ) as planted:
        (result,) = FAMILY.examine([case], planted)
    assert [one.kind for one in result.failures] == ["wrong-result"]
