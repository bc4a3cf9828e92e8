"""What `check --baseline` says of an input beside its findings."""

from collections.abc import Sequence

from spvcheck.oracles.toolchain import Toolchain
from spvcheck.userfiles.checking import Checked, Input, check
from spvcheck.userfiles.faults import Request


def compare(
    inputs: Sequence[Input], answers: Sequence[Checked], request: Request, toolchain: Toolchain
) -> None:
    """Gives each answer, and each of its units, the baseline's. Its faults are not reduced."""
    for ours, theirs in zip(answers, check(inputs, request, toolchain.baseline), strict=True):
        ours.baseline = theirs
        if len(ours.units) == len(theirs.units):
            for (_, unit), (_, other) in zip(ours.units, theirs.units, strict=True):
                unit.baseline = other
