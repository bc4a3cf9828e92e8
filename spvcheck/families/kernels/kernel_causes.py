"""The cause of a reduced kernel's failure: which traits are to blame, the wider cause, and the title."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain

from spvcheck.families.kernels import kernel_traits as traits
from spvcheck.families.kernels.kernel_traits import ACCESS, LACKING, ON_BYTE_FLOATS, REPACKED, entry
from spvcheck.ir.builtin import I1, INDEX
from spvcheck.ir.kernel import KernelCase, is_memref
from spvcheck.ir.program import Operation, values_of, walk
from spvcheck.oracles import execution, proof
from spvcheck.oracles.verdict import COSTLY, Failure
from spvcheck.reduce.type_passes import plainer_elements, plainer_vectors
from spvcheck.semantics.ops import OPS, collectives, verifies
from spvcheck.semantics.ops.definition import LEAST, NEGATIVE
from spvcheck.semantics.ops.matrices import CONSTANT, TILE
from spvcheck.semantics.ops.memory import LOADS_AND_STORES
from spvcheck.semantics.spirv.instructions import OUT_OF_BOUNDS
from spvcheck.triage.cause import COMPANION, QUALITY, SETTING, SUBJECT, Cause, Trait, Traits, root_of
from spvcheck.triage.finding import Trigger
from spvcheck.triage.titles import phrases

_SYMPTOMS = ("wrong-result", *COSTLY)
_SHAPES = ("one lane", "more than four lanes", "n-D vectors", "0-D vectors", "scalable vectors")
_SIZES = ("one lane", "three lanes", "four lanes", "i16", "bf16")
_WIDTHS = (
    "narrow integers",
    "narrow floats",
    "wide integers",
    "wide floats",
    "sub-byte integers",
    "i16",
    "bf16",
)
_FOLDING = frozenset(
    Trait(SETTING, f"--{name}") for name in ("inline", "canonicalize", "spirv-canonicalize-gl")
)
_REPACKED_ACCESS = Trait(QUALITY, REPACKED, ACCESS)


def cause(case: KernelCase, failure: Failure) -> Cause:
    """A binary that is undefined is blamed as if it had given a wrong result."""
    op = culprit_of(case)
    companions = _companions(case, op, failure)
    particulars = _particulars(case, op, companions, failure)
    emulation = _emulation(case, op, companions, failure)
    if emulation:
        # A crash keeps its op, so that generation steers past just that.
        blame = frozenset([emulation, *([Trait(SUBJECT, op.name)] if failure.kind == "crash" else [])])
    elif failure.kind in _SYMPTOMS:
        blame = _blame_of_symptom(case, particulars, failure)
    else:
        blame = _blame_of_diagnostic(case, op, failure)
    if failure.property == proof.DEFINED:
        # The key says what the operands were like, so neither their signs nor their makers tell causes apart.
        blame = _without(blame, (NEGATIVE, LEAST), COMPANION)
    wording = _wording(failure)
    described = _described(particulars) if wording else _features(case, op)
    if (
        wording
        and emulation
        and companions
        and emulation not in (ON_BYTE_FLOATS, traits.overlooking(op, case.target))
    ):
        wording, described = f"{emulation}, so {wording}", (Trait(SUBJECT, op.name),)
    root = _root(op, emulation, failure, _for_all_targets(op, failure, blame - {traits.BY_DIALECT}))
    return Cause(failure.property, failure.key, blame, root, wording, described)


def ops_at_fault(case: KernelCase, failure: Failure) -> list[Operation]:
    """An op that leaves wrong upper bits goes before the one that shows them."""
    op = culprit_of(case)
    companions = _companions(case, op, failure)
    makers = [one for one in companions if traits.wrong_upper_bits(one, case.target)]
    ordered = (*(makers if failure.kind == "wrong-result" else ()), op, *companions)
    if op not in case.operations:
        # It is the host that passes the value in or reads it back.
        return [replace(op, name=name) for name, one in OPS.items() if one.group == LOADS_AND_STORES]
    return [replace(one, name=entry(one).stands_for or one.name) for one in ordered]


def trigger(case: KernelCase, failure: Failure) -> Trigger:
    op = culprit_of(case)
    companions = _companions(case, op, failure)
    found = _particulars(case, op, companions, failure)
    if found & _FOLDING:
        found = _without(found - _FOLDING, role=COMPANION)  # Other ops only make the operands constant.
    of_types = {one for one in found if one.role == QUALITY}
    of_types -= traits.corners(case, op, failure.evidence.get("trial"))
    return Trigger(
        traits.subject(op),
        # Many ops cannot do without these.
        tuple(sorted({one.name for one in of_types} - {"vectors", str(INDEX), LACKING})),
        tuple(sorted(one.name for one in _without(found - of_types, role=SUBJECT))),
        str(_emulation(case, op, companions, failure) or ""),
    )


def _without(found: Iterable[Trait], qualities: Collection[str] = (), role: str = "") -> Traits:
    return frozenset(
        one for one in found if one.role != role and not (one.role == QUALITY and one.name in qualities)
    )


def _has(found: Iterable[Trait], quality: str) -> bool:
    return any(one.role == QUALITY and one.name == quality for one in found)


def culprit_of(case: KernelCase) -> Operation:
    """The last op that does more than fetch, keep or hand back a value; else the least plain access.

    A barrier or a subgroup op goes before them all, since the other ops are then there only to show it.
    """
    working = traits.working_ops(case)
    if barriers := [op for op in working if entry(op).kind == "launch" and entry(op).effects]:
        return barriers[-1]
    if exchanges := [op for op in working if entry(op) in collectives.OPS]:
        return exchanges[-1]
    # Matrices come and go through memory, so such an access counts only if it is still unusual.
    tiles = [op for op in working if entry(op).attribute is TILE]
    if unusual := [op for op in tiles if any(entry(op).features(op)) or traits.overlooking(op, case.target)]:
        return unusual[-1]
    computing = [op for op in working if traits.group(op) != traits.AMONG_ACCESSES and op not in tiles]
    if computing or not working:
        return (computing or [*case.operations, *traits.transfers(case)])[-1]
    return max(reversed(working), key=lambda op: len(traits.op_traits(op, case.target)))


def _companions(case: KernelCase, culprit: Operation, failure: Failure) -> list[Operation]:
    """The ops beside the culprit that reduction could not remove."""
    ops, routine = case.operations, [culprit]
    routine += [op for op in ops if entry(op).attribute is TILE or entry(op) is CONSTANT]
    accesses = [op for op in ops if any(map(is_memref, op.operands))]
    indices = {value for op in accesses for value in op.operands if value.type == INDEX}
    if entry(culprit).repeats and failure.kind not in COSTLY:
        # Any arithmetic will do to show how often a loop ran, and any ops to end one that has no bounds.
        bounded = set(entry(culprit).controls(culprit)).intersection(culprit.operands)
        routine += [op for op in case.reached([culprit]) if not bounded or entry(op).lanewise]
    if entry(culprit) in collectives.OPS:
        # Its offset and width, what tells invocations apart, and the casts that let its results be stored.
        routine += [op for op in ops if entry(op).kind in ("constant", "launch") or entry(op).converts]
    others = [op for op in traits.working_ops(case) if op not in routine]
    return [op for op in others if not traits.is_plain_access(op) and indices.isdisjoint(op.results)]


def _particulars(case: KernelCase, op: Operation, companions: list[Operation], failure: Failure) -> Traits:
    """The traits that reduction has shown to matter."""
    found = traits.op_traits(op, case.target)
    if not companions and op in case.ops:
        # Only here has reduction tried other values for the very operands.
        found |= traits.corners(case, op, failure.evidence.get("trial"))
    unproven = _fixed_sizes(case, op, found)
    if op.regions or op.callee:
        unproven |= {str(INDEX), str(I1), LACKING}  # Those of its bounds and conditions.
    if entry(op).converts and (_has(found, "emulated floats") or _has(found, "emulated integers")):
        # What a cast gets wrong is the container, whatever it holds and whatever is on the other side.
        unproven.update(_WIDTHS, [LACKING] if failure.kind == "wrong-result" else [])
        unproven.update(["emulated integers"] if _has(found, "emulated floats") else [])
    context = set(map(traits.companion, companions)) | traits.setting_traits(case)
    if entry(op) in collectives.OPS:
        context.discard(traits.LAUNCHED)  # They go without saying, though one may be enough to show a fault.
    return _without(found, unproven) | context


def _fixed_sizes(case: KernelCase, op: Operation, found: set[Trait]) -> set[str]:
    """The lengths and widths that the op has in every well-typed candidate: none was tried without."""
    fixed = {name for name in _SIZES if _has(found, name)}
    if not fixed or op not in case.operations:
        return set()
    for module in filter(verifies, chain(plainer_vectors(case.module), plainer_elements(case.module))):
        for other in (one for one in walk(module) if one.name == op.name):
            fixed &= {name for one in values_of(other) for name in traits.qualities(one.type, case.target)}
    return fixed


def _emulation(
    case: KernelCase, op: Operation, companions: list[Operation], failure: Failure
) -> Trait | None:
    """What a whole class of ops gets wrong about emulated types, if that can explain this kind of failure."""
    rules = (
        (("crash", "invalid-ir"), traits.on_byte_floats, list(case.reached([op]))),
        (("wrong-result", "invalid-ir"), traits.overlooking, [op]),
        (("wrong-result",), traits.wrong_upper_bits, companions),
    )
    found = (rule(one, case.target) for kinds, rule, ops in rules if failure.kind in kinds for one in ops)
    return next(filter(None, found), None)


def _blame_of_symptom(case: KernelCase, particulars: Traits, failure: Failure) -> Traits:
    """A wrong result or a stack trace says little of its cause, so all that mattered is blamed."""
    blame = _without(particulars, [REPACKED])
    if failure.kind == "wrong-result":
        return blame
    blame -= {traits.OPENCL}
    if _has(blame, LACKING):
        # Whichever op had to make the value, and whatever scalar it is.
        others = {one.name for one in blame if one.role == QUALITY} - {LACKING, "vectors", *_SHAPES}
        blame = _without(blame, others, COMPANION)
    # Reduction prefers the GPU route. A crash that needs the other must not steer that one's kernels away.
    return blame.union(traits.route_traits(case) if failure.kind == "crash" else ())


def names_its_cause(failure: Failure) -> bool:
    """Whether a diagnostic has one cause, whichever op it is about.

    One converter lets a wrong type through for all ops. But booleans have instructions of their own, which
    each group of ops must choose.
    """
    if "bb argument" in failure.key:
        return True  # Any op may have become the branch.
    misfit = failure.evidence.get("misfit", str(I1))
    return misfit != str(I1) or failure.kind not in ("invalid-ir", "invalid-binary")


def _blame_of_diagnostic(case: KernelCase, op: Operation, failure: Failure) -> Traits:
    if names_its_cause(failure):
        return frozenset()
    # Every kernel has plain accesses, so they alone would explain any op's breach of the same rule.
    telling = {_REPACKED_ACCESS}
    if entry(op).moves and not op.callee:
        telling.add(
            Trait(QUALITY, LACKING, op.name)
        )  # An op that only moves a value can trip only on its type.
    return frozenset({traits.group(op)} | traits.op_traits(op, case.target) & telling)


def _for_all_targets(op: Operation, failure: Failure, blame: Traits) -> Traits:
    """One pattern lowers a subgroup op for Vulkan and OpenCL, and all reductions lose a NaN alike."""
    if entry(op) not in collectives.OPS:
        return blame
    if failure.expected == "nan":
        return frozenset({traits.group(op), traits.SPECIAL_VALUES})
    return blame - {traits.OPENCL}


def _root(op: Operation, emulation: Trait | None, failure: Failure, blame: Traits) -> Cause:
    """Which symptoms are one finding. Their blame stays narrower, so as to hide no other fault."""
    if failure.property == proof.DEFINED:
        if emulation or any(_has(blame, corner) for corner in entry(op).corners(op, None)):
            return Cause(execution.PROPERTY, "", blame)  # With other inputs it is a wrong result.
        # A short array is one cause, whichever instruction meets it.
        return Cause(
            failure.property, OUT_OF_BOUNDS if failure.key.endswith(OUT_OF_BOUNDS) else failure.key, blame
        )
    if emulation:
        return Cause(failure.property, "", frozenset([emulation]))
    if op.callee and failure.kind == "invalid-ir":
        # The verifier objects to whichever op of the caller or the callee it meets first.
        return Cause(failure.property, "" if blame else failure.key, blame)
    if blame & _FOLDING:
        # Each of these passes folds. Other ops only make the operands constant, and hold their types fast.
        others = {one.name for one in blame if one.role == QUALITY} - {traits.variant(op)}
        return root_of(failure, _without(blame - _FOLDING, others, COMPANION) | {Trait(SUBJECT, "folded")})
    if _has(blame, LACKING) and failure.kind in ("hang", "invalid-ir"):
        # Any op that passes such a value on can leave casts that go round in a circle, or come too late.
        return Cause(failure.property, failure.key, frozenset([Trait(QUALITY, LACKING)]))
    if _has(blame, LACKING) and failure.kind == "crash":
        blame = _without(blame, _SHAPES)  # The scalar alone explains the crash.
    # Every kernel has accesses, so they do not tell its failure from a module's.
    return root_of(
        failure, blame - {_REPACKED_ACCESS, *([traits.AMONG_ACCESSES] * (failure.kind == "invalid-binary"))}
    )


def _wording(failure: Failure) -> str:
    if failure.property == proof.DEFINED:
        return f"{{}} gives an undefined binary: {failure.key}"
    return "{} gives a wrong result" if failure.kind == "wrong-result" else ""


def _features(case: KernelCase, op: Operation) -> tuple[Trait, ...]:
    """The op, and what matters of it that its types do not show."""
    of_types = {name for one in values_of(op) for name in traits.qualities(one.type, case.target)}
    found = _without(traits.op_traits(op, case.target), {*of_types, LACKING, REPACKED, traits.RESIZED})
    types = {*case.types, *(value.type for one in case.operations for value in values_of(one))}
    held = (
        one for one in types if any(phrases.EMULATED in name for name in traits.qualities(one, case.target))
    )
    return (*sorted(found), *sorted({Trait(QUALITY, phrases.emulation(str(one))) for one in held}))


def _described(particulars: Traits) -> tuple[Trait, ...]:
    """Without what goes without saying."""
    implied = {"emulated integers": "narrow integers", "emulated floats": "narrow floats", LEAST: NEGATIVE}
    needless = {LACKING, REPACKED, *(implied[name] for name in implied if _has(particulars, name))}
    return tuple(sorted(_without(particulars, needless)))
