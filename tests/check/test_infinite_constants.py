"""Users' kernels that have an infinite constant are run and compared."""

from pathlib import Path

import pytest

SOFTMAX = (Path(__file__).parents[1] / "real_kernels" / "softmax-from-infinity.mlir").read_text()
MASKED = SOFTMAX.replace(
    "%d = arith.subf %v, %max : f32",
    """%first = arith.cmpi eq, %j, %c0 : index
        %kept = arith.select %first, %lowest, %v : f32
        %d = arith.subf %kept, %max : f32""",
)


@pytest.mark.parametrize("source", [SOFTMAX, MASKED], ids=["plain", "masked"])
def test_a_softmax_passes(check, source):
    status, (unit, *_), _ = check(source)
    assert (status, unit["verdict"]) == (0, "pass")


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [(SOFTMAX, "spirv.GL.Exp", "spirv.GL.Cosh"), (MASKED, "spirv.FSub", "spirv.FAdd")],
    ids=["plain", "masked"],
)
def test_a_wrong_softmax_fails(check, wrapper, source, old, new):
    status, (unit, *_), _ = check(source, opt=wrapper(f"out = out.replace({old!r}, {new!r})"))
    assert (status, unit["verdict"]) == (1, "fail")
