"""The prover in `fuzz`, `check` and `reduce`, and `prove --ops`."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from spvcheck import cli
from spvcheck.families.kernels import FAMILY
from spvcheck.triage.family import DrawConfig


def test_a_campaign_proves_a_fixed_share_unless_told_not_to(toolchain):
    config = DrawConfig(3, 1, 96, toolchain.release)
    drawn = FAMILY.draw(config)
    assert 0 < sum(case.prove for case in drawn) < len(drawn) / 3
    assert drawn == FAMILY.draw(config)
    assert FAMILY.draw(replace(config, prove=False)) == [replace(case, prove=False) for case in drawn]


def test_the_sweep_prints_a_matrix_and_its_rows(toolchain, capsys):
    tool = ["prove", "--ops", "--mlir-opt", toolchain.mlir.tools.opt, "--jobs", "1"]
    assert cli.main([*tool, "--json", "arith.shrui"]) == 1
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    answers = {(row["type"], row["emulated"], row["operands"]): row["answer"] for row in rows}
    assert (answers["i8", False, "load"], answers["i8", True, "load"]) == ("proved", "refuted")
    assert {origin for _, _, origin in answers} == {"load", "truncation", "overflow"}
    assert cli.main([*tool, "index.add"]) == 0
    assert ["index.add", "+++"] in [line.split() for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--ops", "arith.shru"], "arith.shrui"),
        (["--jobs", "2"], "goes with --ops"),
        (["--ops", "--timeout", "1"], "resource limit"),
    ],
)
def test_the_sweep_s_bad_usage_is_explained(words, said, capsys):
    assert cli.main(["prove", *words]) == 2
    assert said in capsys.readouterr().err


def test_the_op_table_does_not_import_z3():
    code = "import sys, spvcheck.oracles.proof; sys.exit('z3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_check_and_reduce_keep_an_undefined_binary(toolchain, tmp_path, capsys):
    path, reduced = tmp_path / "rems.mlir", tmp_path / "reduced.mlir"
    path.write_text(
        "func.func @f(%a: index, %b: index) -> index {\n"
        "  %s = index.add %a, %b\n  %r = index.rems %s, %b\n  return %r : index\n}\n"
    )
    tool = ["--mlir-opt", toolchain.mlir.tools.opt]
    assert cli.main(["check", str(path), "--json", *tool]) == 1
    assert [one["property"] for one in json.loads(capsys.readouterr().out)["findings"]] == ["defined-binary"]
    cli.main(["reduce", str(path), "-o", str(reduced), *tool])
    assert "index.rems" in reduced.read_text()
    assert "index.add" not in reduced.read_text()
