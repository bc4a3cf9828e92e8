"""`check` and `reduce` on .spv and .spvasm files, and on a module whose other binaries fail."""

import codecs
import json
from array import array

import pytest
from binaries.assemblies import DIFFERENCE, USED_AFTER_THE_MERGE, case

from spvcheck.cli import main
from spvcheck.errors import InputError
from spvcheck.families.files import binary_reading
from spvcheck.families.files.reading import MAX_BYTES
from spvcheck.ir.binary import Binary

LATE_USE = """
spirv.module Logical GLSL450 {
  spirv.func @f(%a: f32, %c: i1) -> f32 "None" {
    %b = spirv.FNegate %a : f32
    spirv.mlir.selection {
      spirv.BranchConditional %c, ^then, ^end
    ^then:
      spirv.Branch ^end
    ^end:
      spirv.mlir.merge
    }
    spirv.ReturnValue %b : f32
  }
}
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, data):
        (tmp_path / name).write_bytes(data)
        return binary_reading.read(tmp_path / name)

    return write_and_read


def test_every_spelling_gives_the_same_binary(read):
    data, swapped = case(DIFFERENCE).data, array("I", case(DIFFERENCE).data)
    swapped.byteswap()
    windows = DIFFERENCE.replace("\n", " ; 注释 شرح\r\n")
    spellings = {
        "little.spv": data,
        "big.SPV": swapped.tobytes(),
        "no suffix": data,
        "windows.spvasm": codecs.BOM_UTF8 + windows.encode(),
        "wide.spvasm": windows.encode("utf-16"),
        "listing.txt": DIFFERENCE.encode(),
    }
    assert {read(name, content).case.data for name, content in spellings.items()} == {data}


def test_a_binary_that_is_cut_anywhere_is_refused_with_its_word(read):
    data = case(DIFFERENCE).data
    for length in (*range(24), *range(24, len(data), 4)):
        with pytest.raises(InputError, match=r"cut\.spv: word \d+"):
            read("cut.spv", data[:length])


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("a.spv", lambda data: b"\x7fELF" + data[4:], "word 0: not a SPIR-V binary"),
        ("a.spv", lambda data: data[:5] + b"\x09" + data[6:], "word 1: unknown SPIR-V version 1.9"),
        ("a.spv", lambda data: data[:32], "word 7: truncated: OpMemoryModel has 3 words"),
        ("a.spv", lambda data: data[:28] + b"\xff\xff" + data[30:], "word 7: unknown opcode 65535"),
        ("a.spv", lambda data: data + bytes(MAX_BYTES), "larger than the limit"),
        ("a.spvasm", lambda data: data, "a binary"),
    ],
)
def test_bad_binaries(read, name, edit, message):
    with pytest.raises(InputError, match=message):
        read(name, edit(case(DIFFERENCE).data)[name == "a.spvasm" :])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DIFFERENCE.replace("OpSource", "OpSauce"), r"a\.spvasm:6:1: .*OpSauce"),
        (DIFFERENCE.replace("OpISub", "OpFSub"), r"spirv-val refuses it.*OpFSub"),
        ("; nothing\n", "empty, or only comments"),
    ],
)
def test_bad_assembly(read, text, message):
    with pytest.raises(InputError, match=message):
        read("a.spvasm", text.encode())


def test_check_answers_for_each_file(old_toolchain, tmp_path, capsys):
    (tmp_path / "a.spv").write_bytes(case(DIFFERENCE).data)
    (tmp_path / "b.spvasm").write_text(USED_AFTER_THE_MERGE)
    (tmp_path / "c.spv").write_bytes(case(DIFFERENCE).data[:-2])
    assert (
        main(
            [
                "check",
                *sorted(map(str, tmp_path.iterdir())),
                "--json",
                "--mlir-opt",
                old_toolchain.mlir.tools.opt,
            ]
        )
        == 2
    )
    sound, refused, cut = map(json.loads, capsys.readouterr().out.splitlines())
    assert sound["verdict"] == "pass"
    assert sound["evidence"]["compared"] > 0
    assert [one["property"] for one in refused["findings"]] == ["accepts-valid-binaries"]
    assert cut["verdict"] == "error"
    assert "truncated" in cut["reason"]


def test_reduce_writes_the_kind_of_file_that_it_was_given(old_toolchain, tmp_path):
    (tmp_path / "a.spv").write_bytes(case(USED_AFTER_THE_MERGE).data)
    tools = ("--mlir-opt", old_toolchain.mlir.tools.opt)
    assert main(["reduce", str(tmp_path / "a.spv"), "-o", str(tmp_path / "small"), *tools]) == 1
    small = Binary.decode((tmp_path / "small").read_bytes())
    assert len(small.instructions) <= 24
    assert any(small.find("OpSelectionMerge"))
    assert main(["reduce", str(tmp_path / "small"), "-o", str(tmp_path / "small.spvasm"), *tools]) == 1
    assert (tmp_path / "small.spvasm").read_text().startswith("; RUN: spirv-as %s --target-env spv1.3")


def test_a_module_is_also_checked_as_other_producers_write_it(old_toolchain, tmp_path, capsys):
    (tmp_path / "a.mlir").write_text(LATE_USE)
    assert (
        main(["check", str(tmp_path / "a.mlir"), "--json", "--mlir-opt", old_toolchain.mlir.tools.opt]) == 1
    )
    titles = [one["title"] for one in json.loads(capsys.readouterr().out)["findings"]]
    assert any("a value that is used after the merge" in title for title in titles)
