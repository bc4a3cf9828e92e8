"""The identity of a finding, whichever family met it."""

from typing import NamedTuple

from spvcheck.oracles.verdict import Failure
from spvcheck.tools import crashes


class Cause(NamedTuple):
    property: str
    key: str
    traits: frozenset[str] = frozenset()


def cause_of(failure: Failure, blame: frozenset[str]) -> Cause:
    """A stack that names the place of a crash says all. One that names a bystander says little."""
    frames = failure.evidence.get("frames") if failure.kind == "crash" else None
    if not frames:
        return Cause(failure.property, failure.key, blame)
    if place := crashes.place(frames):
        return Cause(failure.property, place)
    return Cause(
        failure.property, failure.key if crashes.is_stated(failure.key) else crashes.site(frames), blame
    )
