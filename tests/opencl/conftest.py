from contextlib import ExitStack
from dataclasses import replace

import pytest

from spvcheck.oracles.toolchain import Toolchain, make_setup


@pytest.fixture
def planted(wrapper, toolchain):
    """A compiler with one replacement in its output, and the session's PoCL."""
    with ExitStack() as toolchains:

        def plant(old, new):
            setup = make_setup(mlir_opt=wrapper(f"out = re.sub({old!r}, {new!r}, out)"), need_device=False)
            faulty = toolchains.enter_context(Toolchain(setup))
            faulty.opencl_runner, faulty.setup = (
                toolchain.opencl_runner,
                replace(setup, opencl=toolchain.setup.opencl),
            )
            return faulty

        yield plant
