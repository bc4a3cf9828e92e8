"""The cause of a SPIR-V module's wrong result: its passes and ops. A file and a drawn module share it."""

import re
from collections.abc import Iterable

from spvcheck.compilers.dialect_passes import bare
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.spirv_module import reached
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import SUBJECT, Cause, Trait, Traits

_FRAME = re.compile(
    r".*module|spirv\.(?:func|Return(?:Value)?|EntryPoint|ExecutionMode|mlir\.(?:merge|yield))"
)
_PLUMBING = re.compile(
    r"spirv\.(?:Constant|Undef|Load|Store|AccessChain|(?:Global)?Variable|Branch|mlir\.(?:addressof|referenceof))"
)
"""These bring values in and out. They are blamed only if nothing else is left."""
_MOST_NAMED = 4


def traits(module: Operation, passes: Iterable[str], failure: Failure) -> Traits:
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
    ops = (Trait(SUBJECT, name) for name in names if not _FRAME.fullmatch(name))
    return frozenset((*ops, *(Trait("pass", bare(name)) for name in passes)))


def cause(module: Operation, passes: Iterable[str], failure: Failure) -> Cause:
    names = list(map(bare, passes))
    found = traits(module, names, failure)
    ops = sorted(one for one in found if one.role == SUBJECT)
    telling = [one for one in ops if not _PLUMBING.fullmatch(one)]
    blame = found.difference(ops).union(telling or ops)
    root = None if telling else Cause(failure.property, failure.key, found.difference(ops))
    wording = (
        f"{' then '.join(names) or 'Serialization'} changes the result of {'{}' if ops else 'a function'}"
    )
    return Cause(failure.property, failure.key, blame, root, wording, tuple((telling or ops)[:_MOST_NAMED]))
