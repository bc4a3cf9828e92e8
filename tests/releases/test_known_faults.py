"""`check` finds each known fault, and that fault, with nothing but its file.

The default release, 17 and 22 are asked about the faults that they are listed with, or lie between, without
the time that reducing takes. Each release in $SPVCHECK_TEST_RELEASES is asked in full about its own.
"""

import csv
import json
import os
import re
from pathlib import Path

import pytest

from spvcheck.cli import main
from spvcheck.reduce import reducer

FOLDER = Path(__file__).parent.parent / "known_faults"
with (FOLDER / "faults.tsv").open() as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))

SIGNS = {
    "odd-width-vector": "crash .*i24",
    "load-bad-length": "crash .*vector.load",
    "load-unit-vector": "crash .*vector.load",
    "dynamic-insert": "crash .*vector.insert",
    "recursive-struct": "crash .*recursive struct",
    "empty-tensor": "layout .*length 0",
    "empty-bool-memref": "layout .*length 0",
    "tensor-length-wraps": "layout .*tensor<.*(cut to 32 bits|length 0)",
    "bool-arith": "invalid-ir .*ISub",
    "i64-truncated": "wrong-type .*i64 becomes i32",
    "narrow-extui": "wrong-result .*arith.extui",
    "narrow-uitofp": "wrong-result .*arith.uitofp",
    "narrow-atomic": "wrong-result .*atomic_rmw",
    "memory-space-int": "wrong-type .*4294967299",
    "logical-pointer-cast": "invalid-binary .*logical pointer",
    "entry-interface": "invalid-binary .*not listed as an interface",
    "duplicate-int-type": "invalid-binary .*Duplicate",
    "binding-capability": "requirements .*lacks Shader",
    "capability-version": "requirements .*lacks v1.3",
    "layout-matrix-member": "(crash|layout) .*matrix",
    "abi-no-target-env": "crash .*no target",
    "rank0-offset": "layout .*element 5",
    "emulated-trunci-compare": "wrong-result .*arith.trunci",
    "emulated-overflow-compare": "wrong-result .*does not wrap its result",
    "emulated-shrui": "wrong-result .*arith.shrui",
    "emulated-f16-overlap": "layout .*array of 4",
    "narrow-store-semantics": "invalid-binary .*Memory Semantics",
    "vec3-stride": "portability .*scalarBlockLayout",
    "uniform-stride": "portability .*uniformBufferStandardLayout",
    "interface-list-version": "invalid-binary .*1.3 or earlier",
    "load-i4-vector": "crash .*vector.(load|store)",
    "vector8-reparse": "invalid-ir .*vector length",
    "interleaved-strides": "layout .*element 10 of an array of 9",
    "strided-bool": "layout .*position 12",
    "memref-length-wraps": "layout .*array of 1",
    "f8-without-int8": "requirements .*f8E4M3FN> into i8 on a target without",
}
# Only a reduction tells which op of a chain is to blame.
UNREDUCED_SIGNS = SIGNS | {"emulated-overflow-compare": "wrong-result .*emulated i8"}


def missed(rows, major, capsys, signs=UNREDUCED_SIGNS):
    assert rows
    assert (
        main(["check", *(str(FOLDER / f"{row['id']}.mlir") for row in rows), "--json", f"--mlir={major}"])
        == 1
    )
    answers = map(json.loads, capsys.readouterr().out.splitlines())
    said = {
        row["id"]: "\n".join("{kind} {title} {message}".format(**one) for one in answer["findings"])
        for row, answer in zip(rows, answers, strict=True)
    }
    return {name: text for name, text in said.items() if not re.search(signs[name], text)}


@pytest.mark.parametrize("release", ["default", pytest.param("22", marks=pytest.mark.mlir22)])
def test_the_default_release_and_22_show_their_faults(release, toolchain, capsys, monkeypatch):
    monkeypatch.setattr(reducer, "MAX_ROUNDS", 0)
    major = toolchain.release.major
    assert missed([row for row in ROWS if str(major) in row["affected"].split()], major, capsys) == {}


def test_an_old_release_shows_the_faults_of_the_releases_around_it(capsys, monkeypatch):
    monkeypatch.setattr(reducer, "MAX_ROUNDS", 0)
    rows = [row for row in ROWS if {"16", "19"} <= set(row["affected"].split()) and row["release"] != "22"]
    assert missed(rows, 17, capsys) == {}


def test_each_listed_release_shows_the_faults_that_were_written_for_it(capsys):
    assert {row["id"] for row in ROWS} == set(SIGNS) == {path.stem for path in FOLDER.glob("*.mlir")}
    for major in os.environ.get("SPVCHECK_TEST_RELEASES", "").split():
        if rows := [row for row in ROWS if row["release"] == major]:
            assert missed(rows, major, capsys, SIGNS) == {}, major
