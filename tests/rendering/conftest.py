import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from spvcheck.campaign.folder import write_finding

TOOL_VARIABLES = ("MLIR_OPT", "MLIR_TRANSLATE", "SPIRV_VAL", "SPVCHECK", "SPVCHECK_SPIRV_VAL")
LLVM = Path("/usr/lib/llvm-22/bin")


@pytest.fixture
def saved(tmp_path):
    """Writes a finding to a folder with an awkward name."""

    def save(finding):
        folder = tmp_path / "a 'finding' $(x)" / finding.id
        write_finding(folder, finding)
        return folder

    return save


@pytest.fixture
def repro(tmp_path):
    """Runs a finding's script from another folder, and returns its status."""

    def run(folder, *arguments, **variables):
        env = {name: value for name, value in os.environ.items() if name not in TOOL_VARIABLES}
        env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
        done = subprocess.run(
            [folder / "repro.sh", *arguments],
            env=env | variables,
            cwd=tmp_path,
            capture_output=True,
            timeout=200,
        )
        print(done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
        return done.returncode

    return run


@pytest.fixture
def lit(toolchain, tmp_path_factory):
    """Runs the test in each folder under the real lit and FileCheck, and says whether it passed."""

    def run(folders, mlir_opt=toolchain.mlir.tools.opt, name="repro.mlir"):
        suite = tmp_path_factory.mktemp("lit")
        validator = Path(toolchain.validator.tools.val)
        tools = {
            "mlir-opt": mlir_opt,
            "mlir-translate": toolchain.mlir.tools.translate,
            "spirv-val": validator,
        }
        tools |= {
            "spirv-as": validator.with_name("spirv-as"),
            "FileCheck": LLVM / "FileCheck",
            "not": LLVM / "not",
        }
        (suite / "bin").mkdir()
        for tool, path in tools.items():
            assert Path(path).exists(), f"{path} is missing. FileCheck and not are in Debian's llvm-22-tools"
            (suite / "bin" / tool).symlink_to(path)
        variables = {"PATH": f"{suite / 'bin'}:{os.environ['PATH']}", "SPVCHECK": "false"}
        (suite / "lit.cfg").write_text(
            "import lit.formats, os\nconfig.test_format = lit.formats.ShTest()\n"
            "config.name, config.suffixes = 'findings', ['.mlir', '.spvasm']\n"
            f"config.environment = {{**os.environ, **{variables}}}\n"
        )
        tests = [shutil.copytree(folder, suite / str(number)) / name for number, folder in enumerate(folders)]
        command = [Path(sys.executable).with_name("lit"), "-j1", "-v", *tests]
        print(said := subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout)
        verdicts = {
            int(number): word for word, number in re.findall(r"^(PASS|FAIL): \S+ :: (\d+)/", said, re.M)
        }
        return [verdicts[number] == "PASS" for number in range(len(tests))]

    return run
