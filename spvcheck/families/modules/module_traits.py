"""What about a case could be to blame for a failure."""

import re
from collections.abc import Iterator
from functools import lru_cache

from spvcheck.compilers.dialect_passes import bare
from spvcheck.families import meaning_causes
from spvcheck.families.modules import llvm_causes
from spvcheck.families.modules.module_recipes import Case
from spvcheck.families.modules.snippets import snippet_of
from spvcheck.ir import brackets, program
from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import BF16, I1, FloatType, IntegerType, Type
from spvcheck.ir.memref_places import memref_places
from spvcheck.ir.program import Operation
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_module import DialectTypeCase, ModuleCase, SpacesCase, written_types
from spvcheck.oracles.verdict import COSTLY, Failure
from spvcheck.reference import spaces
from spvcheck.reference.dialect import broken_rules
from spvcheck.reference.module_rules import MATRIX_LAYOUT
from spvcheck.semantics.ops import ENTRIES, entry_of
from spvcheck.triage.cause import Trait, Traits

FOREIGN = Trait("type", "not of SPIR-V")
SIZELESS = frozenset({Trait("type", "image"), Trait("type", "inner pointer")})
"""The kinds of type to which no layout rule gives a size."""
LINKS = frozenset(
    {Trait("op", "call"), Trait("has", "initializer"), Trait("has", "composite specialization constant")}
)
"""The ways in which one symbol refers to another."""
EMPTY_REGION = Trait("has", "empty region")

_UNREADABLE_OP = re.compile(r".*error: (?!'[\w.]+' op ).*\n *(?:%\S+ = )?sp(?:ir)?v(\.[\w.]+)")
"""A parser's diagnostic, and the line that it quotes."""


def traits(case: Case, failure: Failure | None) -> Traits:
    found = {Trait("cause", failure.evidence["cause"])} if failure and "cause" in failure.evidence else set()
    match case:
        case DialectTypeCase():
            found.update(type_traits(case.type))
        case SpacesCase():
            found.update(_program_traits(case.module))
        case ModuleCase() if failure and failure.kind == "wrong-result":
            found.update(meaning_causes.traits(case.module, case.passes, failure))
            found.update(llvm_causes.layouts(case.module) if case.converts else ())
        case ModuleCase() if case.converts:
            found.update(llvm_causes.traits(case))
        case ModuleCase():
            found.update(_module_traits(case.module), (Trait("pass", bare(name)) for name in case.passes))
            found.update(
                meaning_causes.folding(case.passes) if failure and failure.kind not in COSTLY else ()
            )
            if failure and (quoted := _UNREADABLE_OP.match(failure.evidence.get("stderr", ""))):
                found.add(Trait("printed", f"spirv{quoted[1]}"))
            if case.passes and case.placement != "module":
                found.add(Trait("target", "absent" if case.placement == "absent" else "further out"))
    return frozenset(found)


@lru_cache(maxsize=4096)
def type_traits(type: Type) -> Traits:
    found = {Trait("type", name) for part in spirv.walk(type) for name in _qualities(part, part is not type)}
    return frozenset(found | {FOREIGN} if broken_rules(type) else found)


def _qualities(type: Type, inner: bool) -> Iterator[str]:
    match type:
        case spirv.StructReference():
            yield "recursive struct"
        case spirv.StructType():
            if type.name and spirv.StructReference(type.name) not in spirv.walk(type):
                yield "named struct"
            if not type.members:
                yield "empty struct"
            if any(set(member.decorations) - set(MATRIX_LAYOUT) for member in type.members):
                yield "decorated member"
        case spirv.ArrayType() if type.length > 2**12:
            yield "huge array"
        case spirv.MatrixType():
            yield "matrix"
        case spirv.ImageType():
            yield "image"
        case spirv.RuntimeArrayType():
            yield "runtime array"
        case spirv.PointerType() if inner and not isinstance(type.pointee, spirv.StructReference):
            yield "inner pointer"
        case IntegerType() | FloatType() if type in (I1, BF16):
            yield str(type)


def _module_traits(module: Operation) -> Iterator[Trait]:
    for type in written_types(module):
        yield from type_traits(type)
    for op in program.walk(module):
        features = entry_of(op).features(op) if op.name in ENTRIES else ()
        yield from (Trait("op", name) for name in (*features, snippet_of(op)) if name)
        if not op.is_function and not all(op.regions):
            yield EMPTY_REGION
        if op.get("cooperative_matrix_type"):
            yield Trait("holder", "type in an op's attribute")
    for op in module.entry.ops:
        if op.get("default_value"):
            yield Trait("holder", "specialization constant")
        if op.get("constituents"):
            yield Trait("has", "composite specialization constant")
        if op.get("initializer"):
            yield Trait("has", "initializer")
        if any(function_type(op)):
            yield Trait("holder", "signature")
            notes = brackets.items((op.get("arg_attrs") or "[]")[1:-1])
            bound = (type for type, note in zip(function_type(op)[0], notes, strict=False) if note != "{}")
            if any(
                isinstance(one, spirv.PointerType) and not isinstance(one.pointee, spirv.StructType)
                for one in bound
            ):
                yield Trait("has", "interface argument that points at no struct")


def _program_traits(module: Operation) -> Iterator[Trait]:
    for place, type in memref_places(module):
        if place != "signature":
            yield Trait("place", place)
        if type.shape is None:
            yield Trait("type", "unranked memref")
        if not 0 <= (spaces.number(type.space) or 0) < 2**32:
            yield Trait("space", "beyond 32 bits")
