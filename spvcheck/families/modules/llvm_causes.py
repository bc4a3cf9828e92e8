"""What is to blame where convert-spirv-to-llvm crashes, gives invalid IR or changes a result."""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.compilers.dialect_passes import CANONICALIZE
from spvcheck.families import meaning_causes
from spvcheck.families.meaning_causes import FRAME, PLUMBING
from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import I1, VectorType
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.spirv_module import TO_LLVM, ModuleCase, written_types
from spvcheck.oracles.meaning import KEEPS_MEANING
from spvcheck.oracles.verdict import Failure
from spvcheck.reference.dialect import broken_rules
from spvcheck.semantics.ops import SPIRV_OPS
from spvcheck.semantics.spirv.byte_layout import has_layout
from spvcheck.triage.cause import QUALITY, SUBJECT, Cause, Trait, Traits

FOLDED = "after_canonicalize_alone"
"""In the evidence of a wrong result that folding gives too."""

_CONTROL_FLOW = "control flow"
_GROUPS = {"compare": "a comparison", "group": "a group op"}
_CONTAINERS = {
    spirv.StructType: "a struct",
    spirv.ArrayType: "an array",
    spirv.RuntimeArrayType: "a runtime array",
}


def traits(case: ModuleCase) -> Traits:
    found = {Trait("pass", name) for name in (TO_LLVM, *case.passes)}
    found.update(Trait(SUBJECT, _pattern(op)) for op in walk(case.module) if not FRAME.fullmatch(op.name))
    return frozenset(found.union(_nestings(case.module)))


def _pattern(op: Operation) -> str:
    """Ops that are converted alike share a name."""
    if op.regions or op.successors:
        return _CONTROL_FLOW
    return _GROUPS.get(SPIRV_OPS[op.name].group, op.name) if op.name in SPIRV_OPS else op.name


def _nestings(module: Operation) -> Iterator[Trait]:
    """A part that does not convert is one fault of its container, whatever the part."""
    for type in (part for whole in written_types(module) for part in spirv.walk(whole)):
        name = _CONTAINERS.get(type.__class__)
        if name and any(isinstance(part, spirv.SpirvType) for part in spirv.parts(type)):
            yield Trait("type", f"{name} of another type of the dialect")


def layouts(module: Operation) -> Traits:
    """What LLVM lays out otherwise than SPIR-V. That tells wrong results of mere loads and stores apart."""
    found = set()
    for type in {part for whole in written_types(module) for part in spirv.walk(whole)}:
        if isinstance(type, VectorType) and type.element == I1:
            found.add("a vector of booleans")
        elif isinstance(type, spirv.StructType | spirv.ArrayType) and (parts := spirv.parts(type)):
            if has_layout(type) and any(isinstance(one, VectorType) and one.lanes == 3 for one in parts):
                found.add("a vector of three lanes in an explicit layout")
            elif isinstance(type, spirv.StructType) and type.members[0].offset is None:
                found.add("a struct without offsets")
    return frozenset(Trait(QUALITY, name) for name in found)


def _of_result(case: ModuleCase, failure: Failure) -> Cause:
    usual, types = meaning_causes.cause(case.module, case.passes, failure), layouts(case.module)
    if FOLDED in failure.evidence:
        folding = replace(failure, property=KEEPS_MEANING, key="")
        return replace(usual, root=meaning_causes.cause(case.module, (CANONICALIZE,), folding))
    if not (usual.root and types):
        return usual
    what = f"a program that is {failure.key}" if failure.key else "wrong loads or stores"
    wording = f"{max(case.passes)} gives {what}, given {{}}"
    blame = usual.root.blame | types
    return Cause(failure.property, failure.key, blame, wording=wording, described=tuple(sorted(types)))


def cause(case: ModuleCase, failure: Failure) -> Cause:
    if failure.kind == "wrong-result":
        return _of_result(case, failure)
    found = traits(case)
    passes, ops, types = ({one for one in found if one.role == role} for role in ("pass", SUBJECT, "type"))
    telling = {one for one in ops if not PLUMBING.fullmatch(one)}
    # A diagnostic names its cause. A crash needs something else to tell it from the next.
    blamed = sorted(telling if failure.kind == "invalid-ir" else telling or types or ops)
    given = (*(written(case.module) if blamed and not telling else ()), *(one.name for one in blamed[:1]))
    return Cause(failure.property, failure.key, frozenset((*passes, *blamed)), given=given)


def written(module: Operation) -> tuple[str, ...]:
    """The one type that a reduced module is about, without a pointer to it if it is a composite."""
    types = set(written_types(module))
    if len(types) != 1:
        return ()
    (whole,) = types
    if isinstance(whole, spirv.PointerType) and not spirv.parts(whole.pointee):
        return (f"a pointer to {whole.pointee}" + ", which is no SPIR-V type" * bool(broken_rules(whole)),)
    text = str(whole.pointee if isinstance(whole, spirv.PointerType) else whole)
    return text, text.replace("!spirv.", "")
