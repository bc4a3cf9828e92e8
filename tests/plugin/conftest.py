import os
import subprocess
import sys

import pytest

from spvcheck import Checker, FindingError, TypeCase, parse_target, parse_type


@pytest.fixture
def faulty(wrapper):
    """A build that makes one element of an array of f32 overlap the next."""
    return wrapper("out = out.replace('f32, stride=4>', 'f32, stride=2>')")


@pytest.fixture
def found(faulty, tmp_path):
    """That fault, whose findings are written to `tmp_path/known`."""
    case = TypeCase(parse_type("memref<3x5xf32>"), parse_target("vulkan1.1"))
    with Checker(mlir_opt=faulty, out=tmp_path / "known") as checker, pytest.raises(FindingError) as raised:
        checker.check(case)
    return next(one for one in raised.value.findings if one.property == "no-overlap")


@pytest.fixture
def run_pytest(tmp_path):
    """Runs pytest in another project, and returns its status and what it printed."""

    def run(*arguments, **variables):
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-rA", f"--basetemp={tmp_path / '.temp'}", *arguments],
            cwd=tmp_path, env=env | variables, capture_output=True, text=True, timeout=600,
        )  # fmt: skip
        print(done.stdout, done.stderr)
        return done.returncode, done.stdout + done.stderr

    return run
