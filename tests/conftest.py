import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.tools.iree import find_iree
from spvcheck.tools.pocl import find_pocl

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

WRAPPER = """#!{python} -S
import os, re, signal, subprocess, sys, time
arguments = sys.argv[1:]
if "--version" in arguments or "--help" in arguments:
    os.execv({real!r}, [{real!r}, *arguments])
files = [argument for argument in arguments if argument.endswith(".mlir")]
source = open(files[0]).read() if files else sys.stdin.read()
done = subprocess.run([{real!r}, *arguments], input=source, capture_output=True, text=True)
out = done.stdout
{code}
sys.stdout.write(out)
sys.stdout.flush()
sys.stderr.write(done.stderr)
sys.stderr.flush()
if done.returncode < 0:
    os.kill(os.getpid(), -done.returncode)
sys.exit(done.returncode)
"""


def pytest_sessionstart():
    """Campaigns use PoCL if it is there, which must not depend on the order of the tests."""
    find_pocl()


@pytest.fixture(scope="session")
def toolchain():
    """The default release, or the one that $SPVCHECK_TEST_MLIR names."""
    release = os.environ.get("SPVCHECK_TEST_MLIR")
    with Toolchain(make_setup(mlir=int(release) if release else None)) as toolchain:
        yield toolchain


@pytest.fixture(autouse=True)
def _marked_release(request):
    if request.node.get_closest_marker("mlir22"):
        major = request.getfixturevalue("toolchain").release.major
        assert major == 22, f"this test needs MLIR 22, not {major}: install it and run `make test-mlir22`"


@pytest.fixture(scope="session")
def old_toolchain():
    with Toolchain(make_setup(mlir=17)) as toolchain:
        yield toolchain


@pytest.fixture(scope="session")
def reference_toolchain():
    with Toolchain(make_setup(subject="reference")) as toolchain:
        yield toolchain


@pytest.fixture(scope="session")
def iree_tools():
    return find_iree("3.14.0")


@pytest.fixture
def wrapper(toolchain, tmp_path_factory):
    """Plants a fault: `code` may rewrite `out`, or crash or hang on `source`. Returns the wrapper's path."""

    def write(code):
        path = tmp_path_factory.mktemp("planted") / "mlir-opt"
        path.write_text(WRAPPER.format(python=sys.executable, real=toolchain.mlir.tools.opt, code=code))
        path.chmod(0o755)
        return str(path)

    return write
