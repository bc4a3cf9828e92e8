"""What a finding is about. Its id and the failures that it explains derive from this."""

import builtins
import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from spvcheck.ir.case import Json
from spvcheck.oracles.verdict import Baseline, Failure, Kind, Skip
from spvcheck.tools import crashes

SUBJECT, QUALITY, COMPANION, SETTING = "subject", "quality", "companion", "setting"
"""Roles: the op or the container at fault; something about it; another op; an option or a pass."""


class Trait(str):
    """One way in which a case departs from the plainest. As a string it is the label that is stored."""

    role: str
    name: str
    op: str
    """The op that a quality is of, if any."""

    def __new__(cls, role: str, name: str, op: str = "") -> Self:
        prefixes = {SUBJECT: "", QUALITY: f"{op}: " if op else "", COMPANION: "with ", SETTING: "with "}
        trait = super().__new__(cls, prefixes.get(role, f"{role}:") + name)
        trait.role, trait.name, trait.op = role, name, op
        return trait

    def __reduce__(self) -> tuple[Any, ...]:
        return Trait, (self.role, self.name, self.op)


Traits = frozenset[Trait]


@dataclass(frozen=True)
class Cause:
    property: str
    key: str
    blame: Traits = frozenset()
    """A later failure with this property and key, whose case has these traits, is put down to this cause."""
    root: "Cause | None" = None
    """A wider cause that this is one symptom of, since one change to the compiler would mend them all."""
    wording: str = field(default="", compare=False)
    """The title, with `{}` for the case. If empty, it is worded from the evidence and the site."""
    described: tuple[Trait, ...] = field(default=(), compare=False)
    """What the title says of the case, in order."""
    given: tuple[str, ...] = field(default=(), compare=False)
    """Names for what matters in the case, where no op stands for it. The fullest comes first."""

    @builtins.property
    def id(self) -> str:
        """Safe as a folder's name."""
        if self.root:
            return self.root.id
        digest = hashlib.sha256(json.dumps([self.property, self.key, sorted(self.blame)]).encode())
        slug = "-".join(re.findall(r"[a-z0-9]+", self.property.lower()))[:32].strip("-")
        return f"{slug or 'finding'}-{digest.hexdigest()[:10]}"

    @builtins.property
    def title(self) -> str:
        return self.wording.replace("{}", _description(self.described), 1)


def _description(traits: tuple[Trait, ...]) -> str:
    """Such as "arith.shrui (emulated integers, vectors), with --cse", or "a memref with i1 and an offset"."""
    subject = ", ".join(one.name for one in traits if one.role == SUBJECT)
    of_the_op = ", ".join(one.name for one in traits if one.role == QUALITY and one.op)
    context = [one for one in traits if one.role in (COMPANION, SETTING)]
    *first, last = [one.name for one in traits if one.role == QUALITY and not one.op] or [""]
    others = " and ".join(filter(None, (", ".join(first), last)))
    head = " with ".join(filter(None, (subject + (f" ({of_the_op})" if of_the_op else ""), others)))
    return ", ".join([head, *context])


def root_of(failure: Failure, blame: Traits) -> Cause:
    """A stack that names the place of a crash says all. One that names a bystander says little."""
    if failure.evidence.get("overlooked", "type") != "type":
        # The deduction of the triple missed a need, whichever op has it.
        return Cause("sufficient-triple", failure.evidence["overlooked"])
    frames = failure.evidence.get("frames") if failure.kind == "crash" else None
    if not frames:
        return Cause(failure.property, failure.key, blame)
    if place := crashes.place(frames):
        return Cause(failure.property, place)
    key = failure.key if crashes.is_stated(failure.key) else crashes.site(frames)
    return Cause(failure.property, key, blame)


def at_failed_check(cause: Cause, failure: Failure) -> Cause:
    """An assertion or a sanitizer's check is one cause, whatever op, pass or family reached it."""
    if failure.kind == "crash" and crashes.is_check(failure.key):
        return replace(cause, root=Cause(failure.property, failure.key))
    return cause


_EXPLAINS: dict[Baseline, tuple[Baseline, ...]] = {
    "passes": ("passes", "rejects", "fails"),
    "rejects": ("rejects",),
    "fails": ("rejects", "fails", "same"),
    "same": ("same",),
}
"""A fault that the baseline shares never explains a regression."""


@dataclass(frozen=True)
class Signature:
    """One way in which the cause with this id shows."""

    id: str
    family: str
    kind: Kind
    property: str
    key: str
    blame: frozenset[str]
    skip: Skip | None = None
    """Set where the cross-checks did not confirm the failure: the failures that match get this verdict."""
    baseline: Baseline | None = None
    """What the baseline did with the reduced case."""

    def explains(self, failure: Failure, traits: frozenset[str]) -> bool:
        """Of a failure with its property and key."""
        return self.blame <= traits and (not self.baseline or failure.baseline in _EXPLAINS[self.baseline])

    def to_json(self) -> Json:
        """What a failure is matched by."""
        fields = {name: getattr(self, name) for name in ("family", "kind", "property", "key")}
        return {
            **fields,
            "blame": sorted(self.blame),
            **({"baseline": self.baseline} if self.baseline else {}),
        }


class Signatures:
    """Signatures by property and key, the most specific first."""

    def __init__(self, signatures: Iterable[Signature] = ()) -> None:
        self._groups: dict[tuple[str, str], list[Signature]] = {}
        for signature in signatures:
            self.add(signature)

    def add(self, signature: Signature) -> None:
        """One that blames nothing is left out if its key may stand for several causes."""
        if not signature.blame and (signature.family == "files" or signature.kind == "wrong-result"):
            return
        group = self._groups.setdefault((signature.property, signature.key), [])
        if signature not in group:
            group.append(signature)
            group.sort(key=lambda one: (-len(one.blame), one.skip is not None, one.id))

    def __contains__(self, signature: Signature) -> bool:
        return signature in self._groups.get((signature.property, signature.key), ())

    def has_group(self, failure: Failure) -> bool:
        return (failure.property, failure.key) in self._groups

    def match(self, failure: Failure, traits: frozenset[str]) -> Signature | None:
        group = self._groups.get((failure.property, failure.key), ())
        return next((signature for signature in group if signature.explains(failure, traits)), None)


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
