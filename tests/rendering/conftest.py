import os
import subprocess
import sys
from pathlib import Path

import pytest

from spvcheck.campaign.folder import write_finding

TOOL_VARIABLES = ("MLIR_OPT", "MLIR_TRANSLATE", "SPIRV_VAL", "SPVCHECK", "SPVCHECK_SPIRV_VAL")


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

    def run(folder, **variables):
        env = {name: value for name, value in os.environ.items() if name not in TOOL_VARIABLES}
        env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
        done = subprocess.run(
            [folder / "repro.sh"], env=env | variables, cwd=tmp_path, capture_output=True, timeout=200
        )
        print(done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
        return done.returncode

    return run
