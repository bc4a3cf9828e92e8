"""What about a case could be to blame for a failure, and how to say so."""

from collections.abc import Iterator

from spvcheck.families.modules.recipes import Case
from spvcheck.families.passes import MAP_SPACES
from spvcheck.ir.builtin import BF16, I1, FloatType, IntegerType, Type
from spvcheck.ir.memref_programs import PLACES, SpacesCase
from spvcheck.ir.module_text import members_of
from spvcheck.ir.modules import LOWER_ABI, UPDATE_VCE, Call, DialectTypeCase, Module, ModuleCase, Snippet, Use
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    ImageType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    StructReference,
    StructType,
    walk,
)
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import spaces
from spvcheck.reference.dialect import broken_rules
from spvcheck.reference.module_rules import MATRIX_LAYOUT
from spvcheck.tools import crashes
from spvcheck.triage.cause import Cause

_SIGNATURE, _SPEC_CONSTANT = "holder:signature", "holder:specialization constant"
_FINISHING = frozenset(f"pass:{name}" for name in (LOWER_ABI, UPDATE_VCE))
_SIZELESS = frozenset({"type:image", "type:inner pointer"})


def traits(case: Case, failure: Failure | None) -> frozenset[str]:
    found = {f"cause:{failure.evidence['cause']}"} if failure and "cause" in failure.evidence else set()
    match case:
        case DialectTypeCase():
            found.update(_type_traits(case.type))
        case SpacesCase():
            found.update(_program_traits(case))
        case ModuleCase():
            found.update(_module_traits(case.module), (f"pass:{name}" for name in case.passes))
            if case.passes and case.placement != "module":
                found.add("target:absent" if case.placement == "absent" else "target:further out")
    return frozenset(found)


def blame(case: Case, failure: Failure) -> frozenset[str]:
    """As few traits as tell causes apart: the more a key says, the less is left to them."""
    found = traits(case, failure)

    def those(*kinds: str) -> frozenset[str]:
        return frozenset(trait for trait in found if trait.partition(":")[0] in kinds)

    match failure.property:
        case "sufficient-triple" if failure.key == "type":
            return those("holder") or those("type") or those("cause")
        case "minimal-triple":
            return those("holder") or those("type") or those("cause")
        case "sufficient-triple" | "within-target" | "refuses-invalid-types" | "block-layout":
            return frozenset()
        case "valid-binary":
            return those("pass") | (found & {"op:call"} or those("type", "has"))
        case "no-crash":
            # Any of the types that SPIR-V lacks will do, and in any composite.
            odd = found & {"type:not of SPIR-V"}
            return those("pass") | (odd or those("type", "op", "has", "target", "place") or those("cause"))
    return those("pass", "type", "op", "has", "target", "place", "space")


def cause(failure: Failure, blame: frozenset[str]) -> Cause:
    if failure.property == "valid-binary":
        # Every kernel goes through these passes too, and one broken rule is then one finding.
        return Cause(failure.property, failure.key, blame - _FINISHING)
    if failure.property == "minimal-triple" and blame and all(one.startswith("type:") for one in blame):
        # One place says what a type needs, whether it says too much or too little.
        return Cause("sufficient-triple", "type", blame)
    if failure.kind == "crash" and (place := crashes.place(failure.evidence["frames"])):
        # Whichever pass got there. Such a place has a branch for each kind of type, and each can be missing.
        kinds = {"type:sizeless" if one in _SIZELESS else one for one in blame if one.startswith("type:")}
        return Cause(
            failure.property, failure.key if crashes.is_stated(failure.key) else place, frozenset(kinds)
        )
    return Cause(failure.property, failure.key, blame)


def coverage(case: Case) -> Iterator[tuple[str, str]]:
    types: list[Type] = []
    match case:
        case DialectTypeCase():
            types.append(case.type)
        case SpacesCase():
            yield "pass", MAP_SPACES
        case ModuleCase():
            types += case.module.types()
            yield from (("pass", name) for name in case.passes)
    for part in {part for type in types if not broken_rules(type) for part in walk(type)}:
        if isinstance(part, PointerType):
            yield "storage class", part.storage_class
        if not isinstance(part, StructReference):
            yield "type", str(part).partition("<")[0]


def _type_traits(type: Type) -> Iterator[str]:
    if broken_rules(type):
        yield "type:not of SPIR-V"
    for part in walk(type):
        match part:
            case StructReference():
                yield "type:recursive struct"
            case StructType():
                if part.name and StructReference(part.name) not in walk(part):
                    yield "type:named struct"
                if not part.members:
                    yield "type:empty struct"
                if any(set(member.decorations) - set(MATRIX_LAYOUT) for member in part.members):
                    yield "type:decorated member"
            case ArrayType() if part.length > 2**12:
                yield "type:huge array"
            case MatrixType():
                yield "type:matrix"
            case ImageType():
                yield "type:image"
            case RuntimeArrayType():
                yield "type:runtime array"
            case PointerType() if part is not type and not isinstance(part.pointee, StructReference):
                yield "type:inner pointer"
            case IntegerType() | FloatType() if part in (I1, BF16):
                yield f"type:{part}"


def _module_traits(module: Module) -> Iterator[str]:
    for type in module.types():
        yield from _type_traits(type)
    if any(members_of(constant.type) for constant in module.constants):
        yield "has:composite specialization constant"
    if module.constants:
        yield _SPEC_CONSTANT
    if any(variable.initializer for variable in module.globals):
        yield "has:initializer"
    for function in module.functions:
        if function.arguments or function.result:
            yield _SIGNATURE
        pointers = (one.type for one in function.arguments if one.binding is not None)
        if any(isinstance(one, PointerType) and not isinstance(one.pointee, StructType) for one in pointers):
            yield "has:interface argument that points at no struct"
        for statement in function.body:
            match statement:
                case Snippet() if statement.name != "undef":
                    yield f"op:{statement.name}"
                case Call():
                    yield "op:call"
                case Use(how="load whole"):
                    yield "op:load of a whole variable"


def _program_traits(case: SpacesCase) -> Iterator[str]:
    for site in case.sites:
        if site.place != "argument":
            yield f"place:{PLACES[site.place].group}"
        if site.type.shape is None:
            yield "type:unranked memref"
        number = spaces.number(site.type.space)
        if number is not None and not 0 <= number < 2**32:
            yield "space:beyond 32 bits"
