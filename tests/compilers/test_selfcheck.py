import json
import pickle
from dataclasses import replace

import pytest

from spvcheck.cli import main
from spvcheck.compilers.releases import NEWEST
from spvcheck.compilers.selfcheck import self_check
from spvcheck.errors import ToolError
from spvcheck.families.kernels.pipelines import lacking
from spvcheck.oracles.toolchain import make_setup


def script(folder, text):
    path = folder / "mlir-opt"
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_a_known_release_is_what_the_table_says(toolchain):
    check = self_check(toolchain.mlir.tools)
    assert (check.release, check.problems) == (toolchain.release, ())


def test_a_newer_build_is_narrowed_to_what_it_has(toolchain, tmp_path):
    if toolchain.release.prefix != NEWEST.prefix:
        with pytest.raises(ToolError, match="cannot be tested"):
            self_check(replace(toolchain.mlir.tools, major=None))
        return
    real = toolchain.mlir.tools.opt
    path = script(
        tmp_path,
        f"""case "$1" in
--version) echo "LLVM version 99.0.0git";;
--help) "{real}" --help | grep -v convert-math-to-spirv;;
*) sed 's/overflow<nsw>/overflow<gone>/' | "{real}" "$@" 2>"$0.$$"; status=$?
   sed "s/^arith.xori ]/custom op 'arith.xori' is unknown/" "$0.$$" >&2; exit $status;;
esac""",
    )
    (tmp_path / "mlir-translate").symlink_to(toolchain.mlir.tools.translate)
    setup = make_setup(mlir_opt=path, need_device=False)
    release = setup.release
    assert release.major == NEWEST.major
    assert lacking(release) & {"arith.xori", "arith.ori", "overflow flags"} == {
        "arith.xori",
        "overflow flags",
    }
    assert (release.has_pass("convert-math-to-spirv"), release.has_pass("convert-arith-to-spirv")) == (
        False,
        True,
    )
    for word in ("99.0.0git", "arith.xori", "convert-math-to-spirv", "overflow flags"):
        assert word in " ".join(setup.notes)
    assert "kernel" not in " ".join(setup.notes)
    assert setup.device is None
    assert pickle.loads(pickle.dumps(setup)) == setup


def test_a_broken_pipeline_is_named(wrapper, capsys):
    assert main(["doctor", "--json", "--mlir-opt", wrapper("if 'gpu.func' in source: os.abort()")]) == 3
    items = {item["name"]: item for item in map(json.loads, capsys.readouterr().out.splitlines())}
    assert items["self-check"]["status"] == "missing"
    assert "an empty kernel: SIGABRT" in items["self-check"]["detail"]


def test_another_program_is_refused(tmp_path):
    with pytest.raises(ToolError, match="cannot be tested"):
        make_setup(mlir_opt=script(tmp_path, "echo hello"), need_device=False)


def test_doctor_lists_tools_and_devices(toolchain, capsys):
    assert main(["doctor", "--json", "--mlir-opt", toolchain.mlir.tools.opt]) == 0
    items = {item["name"]: item for item in map(json.loads, capsys.readouterr().out.splitlines())}
    assert items["mlir-opt"]["version"] == toolchain.mlir.tools.version
    assert {items[name]["status"] for name in ("mlir-translate", "self-check", "spirv-val", "device")} == {
        "ok"
    }


def test_doctor_says_what_is_missing_and_goes_on(toolchain, capsys):
    assert main(["doctor", "--mlir", "12"]) == 3
    shown = capsys.readouterr().out
    assert "Missing: mlir-opt." in shown
    assert toolchain.setup.device.name in shown
