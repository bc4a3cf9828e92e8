"""Telling crashes that name no cause apart by their stacks."""

import re

from spvcheck.oracles.verdict import Failure

_FRAME = re.compile(r"^\s*#?\d+ +(?:\S+ +)?0x[0-9a-f]*([0-9a-f]{3})\b", re.MULTILINE)
# The signal handler's four frames, and three of the crash itself.
_FRAMES_COMPARED = 7


def same_place(one: Failure, other: Failure) -> bool:
    """Whether two failures are one fault. Crashes that name no cause must have the same stack, too."""
    if (one.property, one.key) != (other.property, other.key):
        return False
    return not is_nameless(one) or addresses(one) == addresses(other)


def is_nameless(failure: Failure) -> bool:
    return failure.kind == "crash" and failure.key == failure.evidence.get("ending")


def addresses(failure: Failure) -> list[str]:
    """The top frames' offsets in their pages: all that address-space randomisation leaves alone."""
    return _FRAME.findall(failure.evidence.get("stderr", ""))[:_FRAMES_COMPARED]
