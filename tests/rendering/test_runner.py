"""run.py runs what the given compiler emits, without spvcheck."""

import ast
import sys
from pathlib import Path

import pytest

from spvcheck.campaign.folder import read_findings
from spvcheck.render import finding_files, scripts

REPORTS = Path(__file__).parents[2] / "reports"
SHOWS, GONE, UNKNOWN = 1, 0, 125

SHRUI, ADD_CARRY = "same-result-3a87f28d8c", "keeps-meaning-f7e8d389c7"
SHIFTS_ITS_BYTE = r"""out = re.sub(
    r'(%\d+) = spirv.ShiftRightLogical (%\d+),',
    r'%m = spirv.Constant 255 : i32 %b = spirv.BitwiseAnd \2, %m : i32 \1 = spirv.ShiftRightLogical %b,',
    out,
)"""


def published(id):
    findings = (one for finding in read_findings([REPORTS]) for one in reversed(finding.examples))
    return next(one for one in findings if id in one.ids)


@pytest.fixture
def alone(toolchain):
    return {"MLIR_TRANSLATE": toolchain.mlir.tools.translate, "SPVCHECK": "false", "PYTHON": sys.executable}


def test_a_wrong_result_is_shown_by_running_it(toolchain, wrapper, saved, repro, alone, tmp_path, capsys):
    folder, real = saved(published(SHRUI)), toolchain.mlir.tools.opt
    assert repro(folder, MLIR_OPT=real, **alone) == SHOWS
    assert "is -1, and must be 127" in capsys.readouterr().out
    assert repro(folder, MLIR_OPT=wrapper(SHIFTS_ITS_BYTE), **alone) == GONE
    assert repro(folder, "--device", "no such device", MLIR_OPT=real, **alone) == UNKNOWN
    (tmp_path / "vulkan.py").write_text("raise ModuleNotFoundError('absent', name='vulkan')")
    assert repro(folder, MLIR_OPT=real, PYTHONPATH=str(tmp_path), **alone) == UNKNOWN
    assert "pip install vulkan" in capsys.readouterr().out


def test_a_fix_may_change_the_layout_of_the_buffers(toolchain, saved, repro, alone, tmp_path):
    """With 8-bit types nothing is emulated, so the bytes are not packed into words."""
    native = tmp_path / "mlir-opt"
    edit = r"s/\[Shader\], \[/[Shader, Int8, StorageBuffer8BitAccess], [SPV_KHR_8bit_storage, /"
    native.write_text(f"#!/bin/sh\nsed '{edit}' | '{toolchain.mlir.tools.opt}' \"$@\"\n")
    native.chmod(0o755)
    assert repro(saved(published(SHRUI)), MLIR_OPT=str(native), **alone) == GONE


def test_a_function_is_called_from_an_entry_point(toolchain, wrapper, saved, repro, alone):
    folder = saved(published(ADD_CARRY))
    assert repro(folder, MLIR_OPT=toolchain.mlir.tools.opt, **alone) == SHOWS
    unfolded = f"out = subprocess.check_output([{toolchain.mlir.tools.opt!r}], input=source, text=True)"
    assert repro(folder, MLIR_OPT=wrapper(unfolded), **alone) == GONE


def test_the_runner_imports_only_the_packages_that_it_names():
    findings = [one for one in read_findings([REPORTS, REPORTS / "iree"]) if one.kind == "wrong-result"]
    runners = {run.parts: one for one in findings if (run := scripts.script(one).execution)}
    assert len(runners) >= 4
    for finding in runners.values():
        text = finding_files(finding)["run.py"]
        nodes = list(ast.walk(ast.parse(text, feature_version=(3, 9))))
        imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        imported |= {node.module.partition(".")[0] for node in nodes if isinstance(node, ast.ImportFrom)}
        named = ast.literal_eval(text.partition("# dependencies = ")[2].partition("\n")[0])
        assert imported - sys.stdlib_module_names == set(named)
