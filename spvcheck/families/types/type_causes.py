"""Which traits can be to blame for a failure."""

from dataclasses import replace

from spvcheck.families.types import type_titles
from spvcheck.families.types.type_traits import type_traits
from spvcheck.ir.case import TypeCase
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import Cause, Traits, root_of

_CONTAINERS = frozenset({"memref", "tensor"})
_ONLY = {
    "no-wrap": _CONTAINERS | {"huge"},
    "length": _CONTAINERS | {"huge", "empty", "boolean", "sub-byte"},
    "image-format": frozenset[str](),
    "valid-type": frozenset[str](),
}
"""For some properties, the only traits that tell causes apart."""
_NEVER = {"target-allows": frozenset({"integer", "narrow integer", "narrow float"})}
"""For some properties, the traits that never tell causes apart."""


def traits(case: TypeCase, failure: Failure | None) -> Traits:
    found = type_traits(case.type, case.target, case.options)
    return found - _NEVER.get(failure.property, frozenset()) if failure else found


def cause(case: TypeCase, failure: Failure) -> Cause:
    blame = traits(case, failure)
    if "huge" in blame:  # It does not matter what made the extent so large.
        blame -= {"several dimensions", "layout", "empty", "boolean", "sub-byte"}
    blame = frozenset(one for one in blame if one in _ONLY.get(failure.property, blame))
    # A length that wraps may well wrap to 0.
    wraps = failure.property == "length" and "huge" in blame
    root = root_of(replace(failure, property="in-bounds") if wraps else failure, blame)
    return Cause(
        failure.property, failure.key, blame, root, type_titles.title(case, failure), given=(str(case.type),)
    )
