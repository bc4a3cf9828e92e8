"""The table of ops against what the real mlir-opt lowers, and against the published page."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from spvcheck.semantics.ops import OPS


@pytest.fixture(scope="module")
def coverage():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "op_coverage.py")))


def test_no_omitted_op_is_lowered(coverage, toolchain):
    others = coverage.known_ops(toolchain.mlir) - set(OPS)
    assert {"complex.add", "vector.transfer_read"} < others
    # The parts are lowered, which shows that the question can be answered with yes.
    assert set(coverage.ask(toolchain.mlir, others)) == set(coverage.PARTS)


def test_an_op_without_a_valid_use_is_not_called_unlowered(coverage, toolchain):
    with pytest.raises(coverage.ToolError, match=r"no valid use of math\.nonsense"):
        coverage.ask(toolchain.mlir, {"math.nonsense"})


def test_the_page_says_what_is_done_with_every_op(coverage):
    rows = [line.split(" | ") for line in coverage.PAGE.read_text().splitlines() if line.startswith("| `")]
    said = {name: row[2].removesuffix(" |") for row in rows for name in re.findall(r"`(.+?)`", row[0])}
    assert set(said) == {*OPS, *coverage.uses()}
    assert {name: said[name] for name in OPS} == {name: coverage.treatment(name, set()) for name in OPS}
    assert all(op.why_not_run for op in OPS.values() if op.meaning is None)
