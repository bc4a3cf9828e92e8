import json
import subprocess
import sys

from spvcheck.cli import main


def test_json_has_a_line_for_each_type_in_order(capsys):
    assert main(["lower", "--json", "memref<5 x i8>\n", "i64"]) == 0
    packed, refused = map(json.loads, capsys.readouterr().out.splitlines())
    assert packed["input"] == "memref<5 x i8>\n"
    assert packed["type"] == "!spirv.ptr<!spirv.struct<(!spirv.array<2 x i32, stride=4> [0])>, StorageBuffer>"
    assert [packed[key] for key in ("storage_class", "bytes", "emulated", "reason")] == [
        "StorageBuffer", 8, True, None,
    ]  # fmt: skip
    assert refused["type"] is None
    assert "Int64" in refused["reason"]


def test_options_change_the_answer(capsys):
    main(["lower", "--json", "--no-emulate", "--index-width", "64", "--target", "opencl", "f16", "index"])
    assert [json.loads(line)["type"] for line in capsys.readouterr().out.splitlines()] == [None, "i64"]


def test_it_explains_and_draws(capsys):
    main(["lower", "memref<3xi8, strided<[2], offset: 1>>", "--target", "#spirv.vce<v1.0, [Shader], []>"])
    out = capsys.readouterr().out
    assert "emulated with i32" in out
    assert "SPV_KHR_variable_pointers (the target lacks this)" in out
    assert "0     0  |  .  | (0) |  .  | (1) |\n     1     4  |  .  | (2) |  .  |  .  |" in out


def test_a_huge_shape_is_drawn_in_part(capsys):
    main(["lower", "memref<40000x40000xf32, strided<[1, 40000], offset: 1000000000>>"])
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 40
    assert lines[-1] == "  ... 1599999984 more"


def test_one_bad_type_prints_nothing_but_the_error(capsys):
    assert main(["lower", "--json", "f32", "vectr<2xf32>"]) == 2
    captured = capsys.readouterr()
    assert captured.out == ""
    assert "did you mean 'vector'?\n  vectr<2xf32>\n  ^" in captured.err


def test_it_imports_nothing_slow():
    code = "import sys; from spvcheck.cli import main; main(['lower', 'memref<5xi8>']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "spvcheck.reference.lowering" in loaded
    assert not loaded & {"numpy", "z3", "hypothesis", "rich"}
