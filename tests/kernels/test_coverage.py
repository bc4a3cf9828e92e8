"""The table of ops against what the real mlir-opt lowers, and against the published page."""

import re

import attribute_coverage
import op_coverage
import op_trials
import option_coverage
import pytest

from spvcheck.errors import ToolError
from spvcheck.semantics.ops import OPS


def test_no_omitted_op_is_lowered(toolchain):
    others = op_coverage.known_ops(toolchain.mlir) - set(OPS)
    assert {"complex.add", "vector.transfer_read", "gpu.cluster_id", "cf.assert"} < others
    lowered = set(op_coverage.names_of(op_coverage.ask(toolchain.mlir, others)))
    # Ops that are not drawn on their own are lowered, which shows that the answer can be yes.
    assert {"func.func", "scf.yield", "gpu.thread_id"} < lowered <= set(op_coverage.SOURCE_OPS)


def test_an_op_without_a_valid_use_is_not_called_unlowered(toolchain):
    with pytest.raises(ToolError, match=r"no valid use of math\.nonsense"):
        op_coverage.ask(toolchain.mlir, {"math.nonsense"})


def test_the_page_says_what_is_done_with_every_op():
    table = op_coverage.PAGE.read_text().partition("## Attributes")[0]
    rows = [line.split(" | ") for line in table.splitlines() if line.startswith("| `")]
    said = {name: row[2].removesuffix(" |") for row in rows for name in re.findall(r"`(.+?)`", row[0])}
    assert set(said) == {*op_coverage.SOURCE_OPS, *op_trials.uses(), *op_trials.untried()}
    assert said == {name: op_coverage.treatment(name, is_lowered=False) for name in said}
    assert all(op.why_not_run for op in OPS.values() if op.meaning is None)


def test_attributes_and_their_keywords_come_from_the_binary(toolchain):
    lowered = op_coverage.ask(toolchain.mlir, {"gpu.thread_id", "memref.atomic_rmw"})
    rows = [line.split(" | ") for line in op_coverage.attribute_rows(toolchain.mlir, lowered).splitlines()]
    said = {
        (attribute.strip("|` "), value): treatment.removesuffix(" |")
        for attribute, values, _, treatment in rows
        for value in values.split(", ")
    }
    assert said["dimension", "z"] == said["kind", "addi"] == attribute_coverage.MODELLED
    assert said["kind", "muli"] == attribute_coverage.DECLINED
    assert said["upper_bound", ""] == attribute_coverage.IGNORED


def test_options_come_from_the_binary(toolchain):
    options = option_coverage.options(toolchain.mlir)
    assert options["convert-memref-to-spirv"] == ["bool-num-bits", "use-64bit-index"]
    assert options["convert-math-to-spirv"] == []
