"""`--inputs` and `--groups`, and the witnesses that `--inputs` takes back."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from spvcheck.cli import main
from spvcheck.errors import InputError
from spvcheck.families.files import npz
from spvcheck.ir.parser import parse_type
from spvcheck.reduce import reducer

SOFTMAX = Path(__file__).parents[1] / "real_kernels/softmax.mlir"
NEEDLE = 0x2BADF00D
XOR = """gpu.module @m {
  gpu.func @k(%a: memref<?xi32>, %b: memref<?xi32>, %key: i32) kernel
      attributes {known_block_size = array<i32: 8, 1, 1>} {
    %i = gpu.global_id x
    %x = memref.load %a[%i] : memref<?xi32>
    %y = arith.xori %x, %key : i32
    memref.store %y, %b[%i] : memref<?xi32>
    gpu.return
  }
}
"""
WRONG_ONCE = "out = re.sub({!r}, {!r}, out)".format(
    r"%(\w+) = spirv\.BitwiseXor (%\w+), (%\w+) : i32",
    rf"%needle\1 = spirv.Constant {NEEDLE} : i32 %hit\1 = spirv.IEqual \2, %needle\1 : i32 "
    r"%right\1 = spirv.BitwiseXor \2, \3 : i32 %\1 = spirv.Select %hit\1, \3, %right\1 : i1, i32",
)


@pytest.fixture
def needle(tmp_path):
    a = np.arange(48, dtype=np.int32)
    a[47] = NEEDLE
    np.savez(tmp_path / "needle.npz", a=a, b=np.zeros(48, np.uint32), key=np.int32(5))
    return tmp_path / "needle.npz"


@pytest.mark.slow
def test_a_fault_that_only_the_users_buffers_show_has_a_witness_that_shows_it_again(
    check, wrapper, needle, tmp_path
):
    opt = wrapper(WRONG_ONCE)
    status, (answer,), _ = check(XOR, "--inputs", needle, "--out", tmp_path / "out", opt=opt)
    (unit,), (finding,) = answer["units"], answer["findings"]
    assert (status, unit["groups"]) == (1, [6, 1, 1])
    assert "argument 0 was given the static shape 48" in unit["changes"]
    assert finding["message"].startswith("argument 1 at [47] is 5,")
    assert len(unit["proof"]["detail"]) < 200
    assert Path(finding["witness"]).parent == Path(finding["folder"])
    again = check(XOR, "--inputs", finding["witness"], "--out", tmp_path / "again", opt=opt)[1][0]
    assert again["findings"][0]["message"] == finding["message"]


def test_reduce_takes_them_too(wrapper, needle, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(reducer, "MAX_ROUNDS", 0)
    (source := tmp_path / "in.mlir").write_text(XOR)
    words = ["reduce", str(source), "-o", str(tmp_path / "out.mlir"), "--inputs", str(needle), "--json"]
    assert main([*words, "--groups", "6", "--mlir-opt", wrapper(WRONG_ONCE)]) == 1
    witness, text = Path(json.loads(capsys.readouterr().out)["witness"]), (tmp_path / "out.mlir").read_text()
    assert f"// Given --inputs {witness.name}\n// Given --groups 6,1,1\n" in text
    assert np.load(witness)["arr_0"][47] == NEEDLE
    assert max(map(len, text.splitlines())) < 1000


def test_inputs_for_which_the_source_is_undefined_are_not_passed_over(check, tmp_path):
    quotient = "func.func @f(%a: i32, %b: i32) -> i32 {\n%0 = arith.divui %a, %b : i32\nreturn %0 : i32\n}"
    np.savez(tmp_path / "zero.npz", np.int32(1), np.int32(0))
    (unit,) = check(quotient, "--inputs", tmp_path / "zero.npz", "--no-prove")[1][0]["units"]
    assert (unit["verdict"], unit["checked"]) == ("inconclusive", "tested")
    assert "--inputs were not run" in unit["reason"]


ROWS = np.zeros((8, 4), np.float32)


@pytest.mark.parametrize(
    ("arrays", "words", "message"),
    [
        ([ROWS], [], "the number of arrays is 1, but gpu.func @softmax takes 2"),
        ([ROWS, ROWS.T], [], r"'arr_1', for argument 1 .* has the shape \(4, 8\), and must have \(8, 4\)"),
        ([ROWS.astype(float), ROWS], [], "argument 0 .* has the dtype float64, and must have float32"),
        ([np.array([{}]), ROWS], [], "pickled"),
        ([ROWS, ROWS], ["--groups", "8193"], "65544 invocations, and the limit is 65536"),
        ([ROWS, ROWS], ["--groups", "99,99,99"], "limit of 65536"),
        ([ROWS, ROWS], ["--groups", "1,0,1"], "at least 1"),
        ([ROWS, ROWS], ["--groups", "1,1,1,1"], "more than three"),
    ],
)
def test_what_does_not_fit_is_refused(check, tmp_path, arrays, words, message):
    np.savez(tmp_path / "in.npz", *arrays)
    status, answers, said = check(SOFTMAX, "--inputs", tmp_path / "in.npz", *words)
    assert (status, answers) == (2, [])
    assert re.search(message, said)


def test_a_damaged_file_is_refused(tmp_path):
    np.savez_compressed(path := tmp_path / "in.npz", np.arange(64))
    whole = path.read_bytes()
    for damaged in (b"", b"text", whole[:-30], whole[:70] + bytes(20) + whole[90:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"in\.npz: not a \.npz file"):
            npz.read(path)


@pytest.mark.parametrize(
    ("type_", "array", "bits"),
    [
        ("memref<2xi8>", np.array([-1, 7], np.int8), (255, 7)),
        ("memref<?xi4>", np.array([-8, 7], np.int64), (8, 7)),
        ("vector<2xi1>", np.array([True, False]), (1, 0)),
        ("index", np.int64(9), (9,)),
        ("i64", np.uint64(2**64 - 1), (2**64 - 1,)),
        ("memref<1xf16>", np.array([1], ">f2"), (0x3C00,)),
        ("complex<f32>", np.complex64(2j), (0, 0x40000000)),
    ],
)
def test_arrays_become_bits_and_back(type_, array, bits):
    def fitted(array):
        archive = npz.Archive(Path("a.npz"), {"a": np.asarray(array)})
        return archive.fitted("@f", [parse_type(type_)], 32)[0].bits

    assert fitted(array) == bits
    assert fitted(npz.array_of(np.array(bits, object), parse_type(type_.replace("?", "2")), 32)) == bits
