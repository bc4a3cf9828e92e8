"""Making sure that the subject and the device work, before anything is concluded from what they do."""

from collections.abc import Collection

from spvcheck.compilers.trivial import require_lowering
from spvcheck.errors import ToolError
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.runtimes.device_loss import why_lost


def working(setup: Setup, families: Collection[str], consequence: str = "nothing was tested") -> Setup:
    """The same setup. Raises ToolError if its tools fail on a trivial case of one of these families."""
    try:
        if setup.mlir and setup.release:
            require_lowering(setup.mlir, setup.release, families)
        if (other := setup.baseline) and other.mlir and other.release:
            require_lowering(other.mlir, other.release, families)
        if setup.device and "kernels" in families:
            with Toolchain(setup) as toolchain:
                if why := why_lost(toolchain.runner):
                    raise ToolError(why)
        if setup.device and setup.iree and "tensors" in families:
            _require_iree_to_run(setup)
    except ToolError as error:
        raise ToolError(f"{consequence}: {error}") from None
    return setup


def _require_iree_to_run(setup: Setup) -> None:
    from spvcheck.families.tensors import why_nothing_runs  # It is slow to import.

    with Toolchain(setup) as toolchain:
        if why := why_nothing_runs(toolchain):
            raise ToolError(f"IREE cannot add two tensors on {toolchain.device.name}: {why}")
