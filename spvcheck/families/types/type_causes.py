"""Which traits can be to blame for a failure, and the title that they give it."""

from dataclasses import replace

from spvcheck.families.types.type_traits import type_traits
from spvcheck.ir import grammar
from spvcheck.ir.case import TypeCase
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import QUALITY, SUBJECT, Cause, Trait, Traits, root_of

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

_HEADLINES = {
    "in-bounds": "The array is too short",
    "no-overlap": "Elements overlap",
    "no-wrap": "Positions wrap at the index width",
    "length": "The array has length 0",
    "alignment": "The array is misaligned",
    "explicit-layout": "A layout decoration is missing",
    "valid-type": "The result is no SPIR-V type",
    "keeps-values": "The result cannot hold every value",
    "emulation-off": "A type is widened although emulation is off",
    "image-format": "The image's format does not fit its elements",
    "memory-space": "The storage class is wrong",
    "target-allows": "The result needs a capability that the target lacks",
    "no-crash": "Type conversion crashes",
    "terminates": "Type conversion hangs",
    "valid-ir": "Type conversion makes invalid IR",
}

# Each phrase, with the more general traits that it makes needless. Other traits are shown as they are.
_PHRASES: dict[str, tuple[str, tuple[str, ...]]] = {
    "boolean": ("i1 elements", ("integer", "narrow integer")),
    "sub-byte": ("sub-byte integers", ("integer", "narrow integer", "not native")),
    "odd width": ("a scalar width that SPIR-V lacks", ("not native", "integer")),
    "f8": ("8-bit floats", ("narrow float", "not native")),
    "bf16": ("bf16", ("narrow float",)),
    "narrow float": ("16-bit floats", ()),
    "narrow integer": ("narrow integers", ("integer",)),
    "index": ("index elements", ("integer",)),
    "integer": ("integers", ()),
    "wide": ("more than 32 bits a scalar", ()),
    "signedness": ("signed or unsigned elements", ()),
    "1 lane": ("one-element vectors", ("vector",)),
    "3 lanes": ("3-lane vectors", ("vector",)),
    "long vector": ("vectors of 8 or 16 lanes", ("vector",)),
    "odd length": ("a vector length that SPIR-V lacks", ("vector",)),
    "scalable": ("scalable vectors", ("vector",)),
    "n-D vector": ("n-D vectors", ("vector",)),
    "0-D vector": ("0-D vectors", ("vector", "1 lane")),
    "vector": ("vectors", ()),
    "complex": ("complex numbers", ()),
    "empty": ("no elements", ()),
    "huge": ("a huge extent", ()),
    "dynamic shape": ("a dynamic shape", ()),
    "unranked": ("no rank", ()),
    "interleaved": ("interleaved strides", ("layout", "several dimensions")),
    "not strided": ("a layout that is not strided", ("layout", "affine map")),
    "dynamic layout": ("a dynamic layout", ("layout",)),
    "invalid layout": ("an invalid layout", ("layout",)),
    "affine map": ("an affine map", ("layout",)),
    "layout": ("a stride or offset", ()),
    "unmapped space": ("a memory space that has no storage class", ()),
    **{
        name: (f"the {name} class", ("no explicit layout",))
        for name in (*sorted(grammar.names("StorageClass")), "Input or Output")
    },
    "no explicit layout": ("a class that has no explicit layout", ()),
    "not native": ("no native support", ()),
    "OpenCL": ("an OpenCL target", ()),
}


def traits(case: TypeCase, failure: Failure | None) -> Traits:
    found = type_traits(case.type, case.target, case.options)
    return found - _NEVER.get(failure.property, frozenset()) if failure else found


def cause(case: TypeCase, failure: Failure) -> Cause:
    blame = kept = traits(case, failure)
    if "huge" in blame:  # It does not matter what made the extent so large.
        blame -= {"several dimensions", "layout", "empty", "boolean", "sub-byte"}
    blame = frozenset(one for one in blame if one in _ONLY.get(failure.property, blame))
    # A length that wraps may well wrap to 0.
    wraps = failure.property == "length" and "huge" in blame
    root = root_of(replace(failure, property="in-bounds") if wraps else failure, blame)
    headline = _HEADLINES.get(failure.property, failure.property)
    if failure.kind == "portability":
        headline = f"The stride is valid only with {failure.key}"
    described = _described(kept) or (Trait(SUBJECT, str(case.type)),)
    return Cause(failure.property, failure.key, blame, root, f"{headline} for {{}}", described)


def _described(kept: Traits) -> tuple[Trait, ...]:
    shown = kept - {general for trait in kept for general in _PHRASES.get(trait, ("", ()))[1]}
    others = [
        Trait(SUBJECT, f"a {one}") if one.role == SUBJECT else one
        for one in sorted(shown)
        if one not in _PHRASES
    ]
    return (*others, *(Trait(QUALITY, words) for name, (words, _) in _PHRASES.items() if name in shown))
