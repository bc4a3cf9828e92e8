"""A line that names the cause of a reduced case's failure."""

import re

from spvcheck.families.modules import traits
from spvcheck.families.modules.recipes import Case
from spvcheck.families.passes import MAP_SPACES
from spvcheck.ir.memref_programs import SpacesCase
from spvcheck.ir.modules import DECORATE_LAYOUT, UPDATE_VCE, ModuleCase
from spvcheck.oracles.verdict import Failure

_PHRASES = {
    "type:not of SPIR-V": "a type that SPIR-V lacks",
    "type:inner pointer": "a pointer inside a composite",
    "type:i1": "a boolean",
    "type:unranked memref": "an unranked memref",
    "type:image": "an image",
    "type:empty struct": "an empty struct",
    "type:bf16": "bf16",
    "target:absent": "no target",
    "target:further out": "a target on an enclosing module",
    "holder:signature": "a type in a function's signature",
    "holder:specialization constant": "the type of a specialization constant",
    "place:indirect": "a memref in an attribute, another type or an unreachable block",
    "space:beyond 32 bits": "a memory space beyond 32 bits",
}
_LAYOUTS = {
    "matrix": "misplaces a matrix or the member after it",
    "beyond 32 bits": "wraps offsets and strides at 32 bits",
    "overlap": "makes members overlap",
}


def title(case: Case, failure: Failure) -> str:
    blamed = sorted(
        trait for trait in traits.blame(case, failure) if not trait.startswith(("pass:", "cause:"))
    )
    things = " and ".join(map(_phrase, blamed))
    given = f", given {things}" if things else ""
    cause, key = failure.evidence.get("cause"), failure.key
    actor = " then ".join(case.passes) if isinstance(case, ModuleCase) else ""
    if isinstance(case, SpacesCase):
        actor = MAP_SPACES
    match failure.property:
        case "refuses-invalid-types":
            return f"The SPIR-V dialect's parser does not check that {key}"
        case "accepts-valid-types":
            return f"The SPIR-V dialect's parser refuses a valid type{given}"
        case "print-then-parse":
            return f"Printing and parsing changes {key}{given}"
        case "serialization-keeps-types" | "serialization-keeps-triple":
            return f"Serializing and deserializing changes {key}{given}"
        case "memory-space-map":
            return f"{MAP_SPACES} {key}{given}"
        case "block-layout":
            return f"{DECORATE_LAYOUT} {_layout_fault(failure)}"
        case "sufficient-triple" if key == "capability":
            return f"{UPDATE_VCE} overlooks the version or extension that a capability needs ({cause})"
        case "sufficient-triple":
            kind = "" if things or key == "type" or key.split()[0] in str(cause) else f" ({key})"
            return f"{UPDATE_VCE} overlooks the needs of {things or cause}{kind}"
        case "minimal-triple":
            return f"{UPDATE_VCE} asks for the needless {key} {cause}{given}"
        case "within-target":
            return f"{UPDATE_VCE} goes beyond the target's {key}"
        case "target-lookup":
            return f"{actor}: {failure.message}"
        case "no-crash" | "terminates":
            if failure.evidence.get("tool") == "mlir-translate":
                actor = "mlir-translate" if cause is None else key.capitalize()
            where = "" if things and cause else f": {cause or key}"
            verb = "hangs" if failure.kind == "hang" else "crashes"
            return f"{actor or 'mlir-opt'} {verb}{given}{where}"
    said = re.sub(r" ?(?:<id> )?(?:'\d+\[%[^']*'|id <\d+>)", "", str(failure.evidence.get("diagnostic", key)))
    what = "IR" if failure.kind == "invalid-ir" else "SPIR-V"
    actor = actor or ("Printing" if failure.kind == "invalid-ir" else "Serialization")
    return f"{actor} gives invalid {what}{given}: {said.partition('. ')[0]}"


def _layout_fault(failure: Failure) -> str:
    if feature := failure.evidence.get("feature"):
        what = {"": "a Uniform block", "matrix": "a matrix"}.get(part := failure.key.partition(": ")[2])
        return f"gives {what + ' a layout' if what else _a(part)} that is valid only with {feature}"
    return _LAYOUTS.get(
        failure.key, f"gives {failure.key if failure.key.startswith('no ') else _a(failure.key)}"
    )


def _phrase(trait: str) -> str:
    kind, _, name = trait.partition(":")
    if kind == "place":
        name = f"memref in {_a(name)}"
    return _PHRASES.get(trait) or _a(name)


def _a(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeio' else 'a'} {noun}"
