"""What about a case could be to blame for a failure, and how to say so."""

from collections.abc import Iterator

from spvcheck.families.modules.recipes import MAP_SPACES, Case
from spvcheck.ir.memref_programs import PLACES, SpacesCase
from spvcheck.ir.module_text import members_of
from spvcheck.ir.modules import Call, DialectTypeCase, Module, ModuleCase, Snippet, Use
from spvcheck.ir.spirv_types import (
    ArrayType,
    ImageType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    StructReference,
    StructType,
    walk,
)
from spvcheck.ir.types import BF16, I1, FloatType, IntegerType, Type
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import spaces
from spvcheck.reference.dialect import broken_rules

_NAMED_BY_KEY = (
    "sufficient-triple",
    "minimal-triple",
    "within-target",
    "refuses-invalid-types",
    "valid-binary",
)
"""Properties whose keys say where the fault is, so that no trait is needed to tell two apart."""


def traits(case: Case) -> frozenset[str]:
    match case:
        case DialectTypeCase():
            return frozenset(_type_traits(case.type))
        case SpacesCase():
            return frozenset(_program_traits(case))
    found = {*_module_traits(case.module), *(f"pass:{name}" for name in case.passes)}
    if case.passes and case.placement != "module":
        found.add("target:absent" if case.placement == "absent" else "target:further out")
    return frozenset(found)


def blame(case: Case, failure: Failure) -> frozenset[str]:
    if failure.property in _NAMED_BY_KEY:
        return frozenset()
    return traits(case)


def title(case: Case, failure: Failure) -> str:
    return f"{failure.property}: {failure.key} {sorted(traits(case))}"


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
                if part.name:
                    yield "type:named struct"
                if not part.members:
                    yield "type:empty struct"
                if any(member.decorations for member in part.members):
                    yield "type:decorated member"
            case ArrayType() if part.length > 2**12:
                yield "type:huge array"
            case MatrixType():
                yield "type:matrix"
            case ImageType():
                yield "type:image"
            case RuntimeArrayType():
                yield "type:runtime array"
            case PointerType() if part is not type:
                yield "type:inner pointer"
            case IntegerType() | FloatType() if part in (I1, BF16):
                yield f"type:{part}"


def _module_traits(module: Module) -> Iterator[str]:
    for type in module.types():
        yield from _type_traits(type)
    if any(members_of(constant.type) for constant in module.constants):
        yield "has:composite specialization constant"
    for variable in module.globals:
        if variable.initializer:
            yield "has:initializer"
    for function in module.functions:
        for statement in function.body:
            match statement:
                case Snippet():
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
