import sys
from dataclasses import replace

import pytest

from spvcheck.oracles.toolchain import Toolchain, make_setup

WRAPPER = """#!{python}
import pathlib, subprocess, sys

arguments, source = sys.argv[1:], sys.stdin.read()
dump = next((one.partition("=")[2] for one in arguments if "binaries-to=" in one), None)


def run(source, *more):
    own = [one for one in arguments if not (more and "binaries-to=" in one)]
    return subprocess.run([{real!r}, *own, *more], input=source.encode(), stdout=subprocess.PIPE)


{code}
sys.stdout.buffer.write(done.stdout)
sys.exit(done.returncode)
"""


@pytest.fixture(scope="package")
def iree(iree_tools):
    with Toolchain(make_setup(subject="iree", iree=iree_tools.version)) as toolchain:
        yield toolchain


@pytest.fixture
def plant(iree, tmp_path, monkeypatch):
    """Puts a wrapper in the place of iree-compile. Its `code` sets `done` to what `run` gives."""

    def write(code):
        path = tmp_path / "iree-compile"
        path.write_text(WRAPPER.format(python=sys.executable, real=iree.iree.compile, code=code))
        path.chmod(0o755)
        monkeypatch.setattr(iree, "setup", replace(iree.setup, iree=replace(iree.iree, compile=str(path))))
        monkeypatch.setattr(iree, "recent", {})

    return write
