import argparse
import json
import os
import subprocess
import sys

import pytest
from campaign.commands import TOOLS, finish, lines, spvcheck, start

from spvcheck import __version__
from spvcheck.cli import COMMANDS, main, replay
from spvcheck.cli.options import duration

SOUND = "memref<7xf32, #spirv.storage_class<StorageBuffer>>"
LARGER = "memref<3x5xf32, #spirv.storage_class<StorageBuffer>>"
SHORTENS = r"out = re.sub(r'array<(7|15) x f32', 'array<2 x f32', out)"


def test_version():
    assert spvcheck("--version").stdout == f"spvcheck {__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    assert main([command, "--help"]) == 0
    assert f"usage: spvcheck {command}" in capsys.readouterr().out


def test_lower_imports_nothing_heavy():
    code = "import sys, spvcheck.cli; spvcheck.cli.main(['lower', 'i32']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "spvcheck.cli.lower" in loaded
    assert not {"numpy", "z3", "hypothesis", "spvcheck.campaign"} & set(loaded.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "usage"),
        ("fuz", "invalid choice"),
        ("fuzz --time soon", "not a time"),
        ("fuzz --cases 0", "at least 1"),
        ("fuzz --jobs many", "not a whole number"),
        ("fuzz --shard 3/2", "not I/N"),
        ("fuzz --shard 0/0", "not I/N"),
        ("fuzz --family ops", "invalid choice"),
        ("fuzz --known absent", "absent: no such"),
        ("fuzz --target vulkan9", "vulkan9"),
        ("fuzz --mlir-opt absent", "absent: no such file"),
        ("fuzz --mlir 19 --subject reference", "takes neither"),
        ("fuzz --subject reference --family modules", "cannot be tested on the reference"),
        ("check memref<4xf33>", "^"),
        ("check kernel.mlir", "No such file"),
        ("replay absent", "absent: no such"),
        ("bisect .", "name the builds"),
        ("report .", "not a campaign"),
        ("merge absent --out merged", "absent: no such"),
    ],
)
def test_bad_usage_is_status_2_and_leaves_nothing_behind(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert (out, os.listdir()) == ("", [])


def test_an_unforeseen_error_is_status_3_without_a_traceback(monkeypatch, capsys):
    monkeypatch.delenv("SPVCHECK_DEBUG", raising=False)
    monkeypatch.setattr(replay, "run", lambda arguments: {}["oops"])
    assert main(["replay", "."]) == 3
    assert capsys.readouterr().err.startswith("spvcheck: internal error: KeyError('oops')")


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(form):
    reading, writing = os.pipe()
    os.close(reading)
    done = finish(start("check", "i32", "--subject", "reference", *form, stdout=writing))
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")


def test_durations():
    texts = ["90", "90s", "1.5m", "8h", "1h 30M", ".5s"]
    assert [duration(text) for text in texts] == [90, 90, 90, 28800, 5400, 0.5]
    for text in ["", "0s", "-1s", "1..5", "5ms", "inf", "9" * 400]:
        with pytest.raises(argparse.ArgumentTypeError):
            duration(text)


def test_check_answers_each_type_in_order(capsys):
    assert main(["check", SOUND, "--json", "tuple<>", "i32", *TOOLS]) == 0
    sound, refused, scalar = lines(capsys.readouterr().out)
    assert (sound["input"], sound["verdict"], sound["findings"]) == (SOUND, "pass", [])
    assert "array<7 x f32" in sound["subject_type"]
    assert sound["subject_type"] == sound["reference_type"]
    assert (refused["verdict"], refused["subject_type"], refused["divergence"]) == ("rejected", None, None)
    assert scalar["subject_type"] == "i32"


def test_check_finds_a_planted_fault_that_bisect_pins_on_its_build(wrapper, toolchain, tmp_path, capsys):
    planted = wrapper(SHORTENS)
    assert main(["check", SOUND, "i32", "--mlir-opt", planted, "--out", str(tmp_path), "--json"]) == 1
    faulty, scalar = lines(capsys.readouterr().out)
    (finding,) = faulty["findings"]
    assert (faulty["verdict"], finding["kind"], finding["known"]) == ("fail", "layout", False)
    assert scalar["verdict"] == "pass"

    assert main(["check", LARGER, "--mlir-opt", planted, "--known", str(tmp_path)]) == 0
    assert f"known: {finding['id']}" in capsys.readouterr().out
    assert main(["replay", finding["folder"], "--mlir-opt", planted]) == 1
    assert main(["replay", finding["folder"], *TOOLS]) == 0
    capsys.readouterr()

    good = toolchain.mlir.tools.opt
    assert main(["bisect", str(tmp_path), "--mlir-opt", good, "--mlir-opt", planted, "--json"]) == 1
    (history,) = lines(capsys.readouterr().out)
    assert (history["last_good"], history["first_bad"], history["fixed_in"]) == (good, planted, None)

    assert main(["bisect", str(tmp_path), "--mlir-opt", planted, "--mlir", "17"]) == 1
    stored = json.loads((tmp_path / "findings" / finding["id"] / "finding.json").read_text())
    assert stored["affected"] == [toolchain.mlir.tools.version]
    assert [version[:2] for version in stored["clean"]] == ["17"] or toolchain.release.major == 17
