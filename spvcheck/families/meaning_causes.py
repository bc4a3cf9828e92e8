"""The cause of a SPIR-V module's wrong result: its passes and ops. A file and a drawn module share it."""

import re
from collections.abc import Sequence

from spvcheck.compilers.dialect_passes import CANONICALIZE, bare
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.spirv_module import DECORATE_LAYOUT, LOWER_ABI, TO_LLVM, UPDATE_VCE, reached
from spvcheck.oracles.serialization import ROUND_TRIP_MEANING
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import SUBJECT, Cause, Trait, Traits

FRAME = re.compile(
    r".*module|spirv\.(?:func|Return(?:Value)?|EntryPoint|ExecutionMode|mlir\.(?:merge|yield))"
)
PLUMBING = re.compile(
    r"spirv\.(?:Constant|Undef|Load|Store|AccessChain|(?:Global)?Variable|Branch|mlir\.(?:addressof|referenceof))"
)
"""These bring values in and out. They are blamed only if nothing else is left."""
_NOT_FOLDING = frozenset({DECORATE_LAYOUT, LOWER_ABI, TO_LLVM, UPDATE_VCE})
_UNDEFINED = re.compile(r"undefined: (?:GLSL\.std\.450|OpenCL\.std) \w+ (.*)")
_MOST_NAMED = 4


def folding(passes: Sequence[str]) -> Traits:
    """Most passes also fold, so a fault of canonicalization explains their failures too."""
    folds = CANONICALIZE not in passes and not _NOT_FOLDING.issuperset(map(bare, passes))
    return frozenset({Trait("pass", CANONICALIZE)} if folds else ())


def traits(module: Operation, passes: Sequence[str], failure: Failure) -> Traits:
    """Of the function that is wrong, and of what it refers to."""
    wrong = [
        one
        for inner in walk(module)
        if inner.is_module
        for op in inner.entry.ops
        if op.is_function and op.symbol == failure.evidence.get("function")
        for one in (op, *reached(inner, op))
    ]
    names = {re.sub(r"^spv\.", "spirv.", op.name) for op in walk(*wrong or [module])}
    ops = (Trait(SUBJECT, name) for name in names if not FRAME.fullmatch(name))
    # A pass with options is also that pass without them.
    run = (Trait("pass", one) for name in map(bare, passes) for one in (name, name.partition("{")[0]))
    return frozenset((*ops, *run, *folding(passes)))


def cause(module: Operation, passes: Sequence[str], failure: Failure) -> Cause:
    names = list(map(bare, passes))
    found = traits(module, names, failure) - folding(names)
    ops = sorted(one for one in found if one.role == SUBJECT)
    telling = [one for one in ops if not PLUMBING.fullmatch(one)]
    blame = found.difference(ops).union(telling or ops)
    # A rewrite that ignores where its new op is undefined has one fault, whichever ops it starts from.
    undefined = _UNDEFINED.fullmatch(failure.actual) if CANONICALIZE not in names else None
    key = undefined[1] if undefined else failure.key
    root = None if telling and not undefined else Cause(failure.property, key, found.difference(ops))
    actor = " then ".join(names) or (
        "Deserialization" if failure.property == ROUND_TRIP_MEANING else "Serialization"
    )
    wording = f"{actor} changes the result of {'{}' if ops else 'a function'}"
    return Cause(failure.property, failure.key, blame, root, wording, tuple((telling or ops)[:_MOST_NAMED]))
