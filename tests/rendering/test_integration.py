"""A wrong result's integration test, under lit, mlir-runner and FileCheck."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from spvcheck.campaign.folder import read_findings
from spvcheck.campaign.replaying import stored_case
from spvcheck.families.kernels import FAMILY

RUNTIME = Path(__file__).with_name("vulkan_runtime")
REPORTS = Path(__file__).parents[2] / "reports"
LLVM = Path("/usr/lib/llvm-22")

SHRUI, UITOFP, OFFSET = "same-result-3a87f28d8c", "same-result-9159b82d1e", "same-result-662301973d"
MENDED = {
    SHRUI: (
        "%6 = arith.shrui %3, %5 : i8",
        "%a = arith.extui %3 : i8 to i32\n%b = arith.extui %5 : i8 to i32\n"
        "%c = arith.shrui %a, %b : i32\n%6 = arith.trunci %c : i32 to i8",
    ),
    UITOFP: ("%4 = arith.uitofp %3 : i8", "%a = arith.extui %3 : i8 to i32\n%4 = arith.uitofp %a : i32"),
}
"""Other ops with the same meaning, which the compiler gets right."""


def written(id, toolchain):
    (finding,) = read_findings([REPORTS / id])
    return FAMILY.integration_test(stored_case(finding), finding.failure, toolchain)


@pytest.mark.mlir22
def test_it_fails_while_the_fault_is_there_and_else_passes(toolchain, tmp_path):
    runtime = tmp_path / "runtime.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", runtime, RUNTIME / "runtime.c"], check=True)
    for id, (wrong, right) in MENDED.items():
        text = written(id, toolchain)
        assert wrong in text
        (tmp_path / f"{id}.mlir").write_text(text)
        (tmp_path / f"{id}-mended.mlir").write_text(text.replace(wrong, right))
    substitutions = [
        ("%mlir_vulkan_runtime", str(runtime)),
        ("%mlir_c_runner_utils", str(next(LLVM.glob("lib/libmlir_c_runner_utils.so*")))),
    ]
    variables = {
        "PATH": f"{LLVM / 'bin'}:{os.environ['PATH']}",
        "DISPATCH": shlex.join([sys.executable, str(RUNTIME / "dispatch.py")]),
    }
    (tmp_path / "lit.cfg").write_text(
        "import lit.formats, os\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = ['.mlir']\n"
        f"config.substitutions += {substitutions}\nconfig.environment = {{**os.environ, **{variables}}}\n"
    )
    lit = Path(sys.executable).with_name("lit")
    said = subprocess.run([lit, "-j1", "-v", tmp_path], capture_output=True, text=True).stdout
    for id in MENDED:
        assert f"FAIL: <unnamed> :: {id}.mlir" in said
        assert f"PASS: <unnamed> :: {id}-mended.mlir" in said
    assert said.count("expected string not found in input") == len(MENDED)


def test_a_buffer_that_the_runtime_cannot_pass_gives_no_test(toolchain):
    assert written(OFFSET, toolchain) is None
    assert "// CHECK: {{^}}127{{$}}" in written(SHRUI, toolchain)
