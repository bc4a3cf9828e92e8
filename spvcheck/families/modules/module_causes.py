"""Which traits of a reduced case are to blame for its failure, and the title that they give it."""

import re
from collections.abc import Iterator

from spvcheck.compilers.dialect_passes import bare
from spvcheck.families import meaning_causes
from spvcheck.families.modules import llvm_causes
from spvcheck.families.modules.llvm_causes import written
from spvcheck.families.modules.module_recipes import Case
from spvcheck.families.modules.module_traits import EMPTY_REGION, FOREIGN, LINKS, SIZELESS, traits
from spvcheck.families.passes import MAP_SPACES
from spvcheck.ir import grammar
from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.program import walk
from spvcheck.ir.spirv_module import DECORATE_LAYOUT, LOWER_ABI, UPDATE_VCE, ModuleCase, written_types
from spvcheck.oracles.reprinting import BYTECODE, CUSTOM, GENERIC
from spvcheck.oracles.serialization import DESERIALIZED, SERIALIZED, SERIALIZES
from spvcheck.oracles.verdict import Failure
from spvcheck.tools import crashes
from spvcheck.triage.cause import Cause, Trait, Traits
from spvcheck.triage.titles.phrases import a, fitting, listed, type_name

_FINISHING = frozenset(Trait("pass", name) for name in (LOWER_ABI, UPDATE_VCE))

_PHRASES = {
    "type:not of SPIR-V": "a type that SPIR-V lacks",
    "type:inner pointer": "a pointer inside a composite",
    "type:i1": "a boolean",
    "type:unranked memref": "an unranked memref",
    "type:image": "an image",
    "type:empty struct": "an empty struct",
    "type:bf16": "bf16",
    "target:absent": "a module with no target",
    "target:further out": "a target on an enclosing module",
    "holder:signature": "a type in a function's signature",
    "holder:specialization constant": "the type of a specialization constant",
    "place:op": "in an op",
    "place:block": "in a block",
    "place:indirect": "in an attribute, a type or a dead block",
    "space:beyond 32 bits": "beyond 32 bits",
}
_ABSENT = re.compile(r"none$|no ")
_CHANGERS = {
    "print-then-parse": "Printing and parsing",
    "serialization-keeps-types": "Serializing and deserializing",
    "serialization-keeps-triple": "Serializing and deserializing",
    CUSTOM: "The custom form",
    GENERIC: "The generic form",
    BYTECODE: "Bytecode",
    SERIALIZED: "The serializer",
    DESERIALIZED: "The deserializer",
}
_TITLES = {
    "refuses-invalid-types": "The type parser does not check that {key}",
    "accepts-valid-types": "The type parser refuses a valid type{given}",
    SERIALIZES: "The serializer refuses a valid module: {key}",
    "memory-space-map": MAP_SPACES + " {key}{where}",
    "beyond 32 bits": DECORATE_LAYOUT + " wraps offsets and strides at 32 bits",
    "overlap": DECORATE_LAYOUT + " makes members overlap",
    "matrix": DECORATE_LAYOUT + " misplaces a matrix or the member after it",
    "layout": DECORATE_LAYOUT + " gives an invalid layout: {key}",
    "minimal-triple": UPDATE_VCE + " asks for the needless {key} {cause}{given}",
    "within-target": UPDATE_VCE + " goes beyond the target's {key}",
    "target-lookup": "{passes}: {message}",
}
"""By the failure's property, or else by its key or its kind."""


def cause(case: Case, failure: Failure) -> Cause:
    if isinstance(case, ModuleCase) and case.converts:
        return llvm_causes.cause(case, failure)
    if isinstance(case, ModuleCase) and failure.kind == "wrong-result":
        return meaning_causes.cause(case.module, case.passes, failure)
    blame = _blame(traits(case, failure) - meaning_causes.folding(getattr(case, "passes", ())), failure)
    things = listed(_phrase(one) for one in sorted(blame) if one.role not in ("pass", "cause"))
    given = (
        *(written(case.module) if FOREIGN in blame and isinstance(case, ModuleCase) else ()),
        *filter(None, [things]),
    )
    wording = _wording(case, failure, things)
    return Cause(failure.property, failure.key, blame, _root(failure, blame), wording, given=given)


def _blame(found: Traits, failure: Failure) -> Traits:
    """Only the traits that tell causes apart. A key that names the cause needs none."""

    def those(*roles: str) -> Traits:
        return frozenset(trait for trait in found if trait.role in roles)

    if failure.property in (CUSTOM, GENERIC, BYTECODE, SERIALIZED, DESERIALIZED, SERIALIZES):
        return frozenset()
    match failure.property, failure.key:
        case ("sufficient-triple", "type") | ("minimal-triple", _):
            return those("holder") or those("type") or those("cause")
        case "sufficient-triple" | "within-target" | "refuses-invalid-types" | "block-layout", _:
            return frozenset()
        case "valid-binary", _:
            # The key names the op. If the error needs one symbol to refer to another, types do not matter.
            return those("pass") | (found & LINKS or those("type", "has"))
        case "no-crash", _:
            # All types that SPIR-V lacks count as one cause, whichever composite holds them.
            return those("pass") | (
                found & {FOREIGN, EMPTY_REGION}
                or those("type", "op", "has", "target", "place")
                or those("cause")
            )
    if those("printed") and not those("pass", "type"):
        return those("printed")
    return those("pass", "type", "op", "has", "target", "place", "space")


def _root(failure: Failure, blame: Traits) -> Cause | None:
    types = frozenset(one for one in blame if one.role == "type")
    if failure.property == "valid-binary":
        # Kernels always run these passes, so leaving them out gives both families the same id.
        return Cause(failure.property, failure.key, blame - _FINISHING)
    if failure.property == "minimal-triple" and types:
        # One function in MLIR lists what a type needs, so too much and too little are one fault.
        return Cause("sufficient-triple", "type", types)
    if EMPTY_REGION in blame and failure.kind == "crash":
        # Whatever first asks for one of its blocks crashes.
        return Cause(failure.property, "", blame)
    if failure.kind == "crash" and (place := crashes.place(failure.evidence["frames"])):
        # The pass does not matter. The type does, as the function has a branch for each kind of type.
        kinds = frozenset(Trait("type", "sizeless") if one in SIZELESS else one for one in types)
        return Cause(failure.property, failure.key if crashes.is_stated(failure.key) else place, kinds)
    return None


def _wording(case: Case, failure: Failure, things: str) -> str:
    """Empty for a crash, a hang or an invalid output, whose titles need the site."""
    if failure.property == "minimal-triple" and isinstance(case, ModuleCase) and not things:
        own = (one for one in written_types(case.module) if isinstance(one, spirv.SpirvType))
        things = listed(str(one).partition("<")[0] for one in own if not isinstance(one, spirv.PointerType))
    given = f" for {things}" if things else ""
    cause, key = failure.evidence.get("cause"), failure.key
    passes = " then ".join(map(bare, case.passes)) if isinstance(case, ModuleCase) else ""
    if who := _CHANGERS.get(failure.property):
        return fitting(f"{who} {change}" for change in _changes(failure))
    if failure.property == "sufficient-triple":
        need = failure.message.partition("> lacks ")[2].rpartition(", for ")[0].partition(", with ")[0]
        user = things if key == "type" and "type " in things else _user(case, key, str(cause))
        return f"{UPDATE_VCE} omits {need}, which {user} needs"
    if failure.property == "block-layout" and failure.kind == "portability":
        feature, _, part = key.partition(": ")
        if array := re.fullmatch(r"!spirv\.\w*array<(?:\d+ x )?(.*), stride=(\d+)>", failure.actual):
            place = " in a Uniform block" * feature.startswith("uniform")
            stride = f"an array of {type_name(array[1])}{place} stride {array[2]}"
            return f"{DECORATE_LAYOUT} gives {stride}, which needs {feature}"
        return f"{DECORATE_LAYOUT} underaligns {a(part or 'block')}, which then needs {feature}"
    title = _TITLES.get(failure.property) or _TITLES.get(key) or _TITLES.get(failure.kind, "")
    where = f" {things}" if things.startswith(("in ", "beyond ")) else given
    texts = {"key": key, "cause": cause, "passes": passes, "message": failure.message}
    return fitting(
        (title.format(given=given, where=where, **texts), title.format(given="", where="", **texts))
    )


def _user(case: Case, key: str, cause: str) -> str:
    """What has a requirement, as the module writes it. The grammar's name alone may just repeat the need."""
    if key == "built-in":
        return f"the built-in {cause}"
    if key != "type" and cause in grammar.names("Decoration"):
        return f"the {cause} decoration"
    if not isinstance(case, ModuleCase):
        return cause
    if cause.startswith("Op") and " " not in cause:
        ops = (op for op in walk(case.module) if op.name == f"spirv.{cause[2:]}" and op.operands)
        return next((f"{cause} on {type_name(str(op.operands[0].type))}" for op in ops), cause)
    pointers = [one for one in written_types(case.module) if isinstance(one, spirv.PointerType)]
    if key == "type" and " " not in cause and len(pointers) == 1:
        return f"{type_name(str(spirv.last_leaf(pointers[0].pointee)[1]))} in {pointers[0].storage_class}"
    return cause


def _changes(failure: Failure) -> Iterator[str]:
    """What a round trip did, from the two descriptions of an op that differ."""
    (op, _, old), (same, _, new) = (one.partition(" with ") for one in (failure.expected, failure.actual))
    if op == same and old and new:
        if _ABSENT.match(new):
            yield f"drops {old.partition(' = ')[0]} from {op}"
        elif _ABSENT.match(old):
            yield f"adds {new.partition(' = ')[0]} to {a(op)} that has none"
        elif old == f"{new} (the second)":
            yield f"writes the second {failure.key} of {op} in the place of an absent first"
        else:
            yield f"turns {old} into {new} in the {failure.key} of {op}"
            yield f"turns {old} into {new} on {op}"
    elif failure.expected and failure.actual:
        yield f"turns {failure.expected} into {failure.actual}"
    yield f"changes {failure.key}"


def _phrase(trait: Trait) -> str:
    if trait.role == "printed":
        return trait.name
    return _PHRASES.get(trait) or a(trait.name)
