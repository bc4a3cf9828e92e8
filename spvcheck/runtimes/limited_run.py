"""Running a kernel's binary on a device, whatever its API: with its loops limited, among guard bytes."""

from collections.abc import Callable, Sequence

from spvcheck.ir.kernel import KernelCase
from spvcheck.runtimes import loop_limit
from spvcheck.runtimes.buffers import HostBuffer
from spvcheck.runtimes.driver_process import Trials
from spvcheck.runtimes.runtime import CannotRunError, Output
from spvcheck.runtimes.vulkan.jobs import DriverError, UnsupportedError
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops.reals import Array

MOST_ITERATIONS = 1000

Submit = Callable[[bytes, Sequence[Sequence[bytes]]], Trials]
"""Runs a binary on each trial's initial bytes, and gives the final ones."""


def iteration_limit(case: KernelCase) -> int:
    """The binary's loops are stopped after this many, which no trial that is run comes near in the source."""
    return max(MOST_ITERATIONS, 2 * interpret(case).iterations + 2)


def run_limited(
    case: KernelCase, binary: bytes, hosts: Sequence[HostBuffer], inputs: Sequence[Array], submit: Submit
) -> Output:
    if not hosts:
        raise CannotRunError("the kernel has no buffers")
    given = list(zip(*(host.encode(bits) for host, bits in zip(hosts, inputs, strict=True)), strict=True))
    most = iteration_limit(case)
    limited = loop_limit.limited(binary, most)
    try:
        ran = submit(limited, given)
    except (UnsupportedError, DriverError) as error:
        raise CannotRunError(str(error)) from None

    def stopped() -> dict[int, str]:
        """The trials whose results depend on where the loops are stopped, and not just on a race."""
        try:
            others = ran if limited == binary else submit(loop_limit.limited(binary, most + 1), given)
            again = ran if others == ran else submit(limited, given)
        except (CannotRunError, UnsupportedError, DriverError):
            return {}
        said = f"a loop was stopped after {most:,} iterations"
        return {row: said for row, final in enumerate(ran) if final == again[row] != others[row]}

    finals = list(zip(hosts, zip(*ran, strict=True), strict=True))
    writes = (host.first_out_of_bounds(final) for host, final in finals)
    return Output(
        [host.decode(final) for host, final in finals],
        [(number, *write) for number, write in enumerate(writes) if write],
        stopped,
    )
