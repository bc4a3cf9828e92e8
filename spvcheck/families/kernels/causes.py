"""Which traits of a reduced kernel name the cause of its failure, and the title that they give it."""

import re
import textwrap

from spvcheck.families.kernels import traits
from spvcheck.families.kernels.traits import (
    ACCESS,
    LACKING,
    ON_BYTE_FLOATS,
    PLAIN_ACCESSES,
    REPACKED,
    SIGNS,
    SUPPORTING,
)
from spvcheck.ir.builtin import INDEX, MemRefType
from spvcheck.ir.kernel import KernelCase, Op, walk
from spvcheck.oracles.verdict import Failure, Kind
from spvcheck.tools import crashes

_VERBS = {
    "wrong-result": "gives a wrong result",
    "crash": "crashes the compiler",
    "hang": "hangs the compiler",
}
FORMS = ("vectors", "one lane", "more than four lanes", "n-D vectors", "0-D vectors", "scalable vectors")
REPACKED_ACCESS = f"{ACCESS}: {REPACKED}"
_WIDTHS = (
    "narrow integers",
    "narrow floats",
    "wide integers",
    "wide floats",
    "sub-byte integers",
    "i16",
    "bf16",
)


def culprit(case: KernelCase) -> Op:
    """The last op that does more than fetch, keep or hand back a value; else the least plain access."""
    ops = list(walk(case.ops))
    working = [op for op in ops if op.name not in SUPPORTING]
    computing = [op for op in working if op.name not in (*PLAIN_ACCESSES, "arith.constant")]
    if computing or not working:
        return (computing or ops)[-1]
    return max(reversed(working), key=lambda op: len(traits.op_traits(op, case.target)))


def blame(case: KernelCase, failure: Failure) -> frozenset[str]:
    """A diagnostic nearly names its cause by itself. A wrong result or a stack trace does not."""
    root = culprit(case)
    if failure.kind in ("crash", "invalid-ir") and traits.computes_on_byte_floats(root, case.target):
        # A crash keeps its op, so that generation steers past just that.
        return frozenset([ON_BYTE_FLOATS, *([root.name] if failure.kind == "crash" else [])])
    if failure.kind in ("wrong-result", "invalid-ir") and (words := traits.overlooking(root, case.target)):
        return frozenset([words])
    if failure.kind not in _VERBS:
        # A type that should never have been made is one fault, whichever op is then given it.
        by_type = failure.key.startswith("an op is given") and " i1," not in failure.key
        if by_type or not failure.kind.startswith("invalid"):
            return frozenset()
        # Every kernel has plain accesses, so they alone would explain any op's breach of the same rule.
        telling = {REPACKED_ACCESS, *([f"{root.name}: {LACKING}"] if "dominate" in failure.key else [])}
        return frozenset({traits.group(root)} | traits.op_traits(root, case.target) & telling)
    if failure.kind == "wrong-result" and (words := _disorder(case)):
        return frozenset([words])
    found = {trait for trait in _particulars(case, failure) if not trait.endswith(REPACKED)}
    if failure.kind != "wrong-result":
        found.discard("with an OpenCL target")
        if f"{root.name}: {LACKING}" in found:
            # Whichever op had to make the value.
            found -= {f"with {op.name}" for op in _companions(case, failure.kind)}
            found = {one for one in found if one.partition(": ")[2] in ("", LACKING, *FORMS)}
    # Reduction prefers the GPU route. A crash that needs the other must not steer that one's kernels away.
    return frozenset(found | (traits.route_traits(case) if failure.kind == "crash" else set()))


def title(case: KernelCase, failure: Failure) -> str:
    if failure.kind == "wrong-result" and (words := _disorder(case)):
        return f"{words}, so {culprit(case).name} gives a wrong result"
    if failure.kind == "portability":
        return f"A kernel's binary is valid only with {failure.evidence['feature']}"
    subject = _described(_particulars(case, failure))
    if failure.kind == "crash" and (place := crashes.place(failure.evidence["frames"])):
        return f"The compiler crashes in {place.replace(' < ', ', called by ')}, given {subject}"
    if failure.kind in _VERBS:
        return f"{subject} {_VERBS[failure.kind]}"
    # What an operand may be is a long list, and what it was says enough.
    said = (failure.actual or failure.message).removeprefix("spirv-val: ")
    said = re.sub(r"must be .*, but got", "cannot be", said)
    said = re.sub(r" (?:<id> )?'(\d+)(?:\[%\w+\])?'", r" %\1", said)
    return f"{subject}: {textwrap.shorten(said, 120, placeholder=' ...')}"


def _companions(case: KernelCase, kind: Kind) -> list[Op]:
    """The ops beside the culprit that reduction could not remove."""
    root, ops = culprit(case), list(walk(case.ops))
    accesses = [op for op in ops if any(isinstance(value.type, MemRefType) for value in op.operands)]
    indices = {value for op in accesses for value in op.operands if value.type == INDEX}
    # Any arithmetic will do to end a loop, or to show how often it turned. A crash needs neither.
    looped = walk([root]) if root.name in ("scf.for", "scf.while") and kind not in ("crash", "hang") else ()
    routine = [root, *(op for op in looped if root.name == "scf.while" or traits.is_lanewise(op))]
    others = [op for op in ops if op not in routine and op.name not in (*SUPPORTING, *PLAIN_ACCESSES)]
    return [op for op in others if indices.isdisjoint(op.results)]


def _disorder(case: KernelCase) -> str | None:
    companions = _companions(case, "wrong-result")
    return next(filter(None, (traits.disorder(op, case.target) for op in companions)), None)


def _particulars(case: KernelCase, failure: Failure) -> set[str]:
    root, companions = culprit(case), _companions(case, failure.kind)
    found = traits.op_traits(root, case.target)
    if not companions and root in case.ops:
        # Only here has reduction tried other values for the very operands.
        tried = traits.trial_traits(case, [root], failure.evidence.get("trial"))
        found |= {trait for trait in tried if trait.startswith(f"{root.name}: ")}
    if root.name.startswith("vector."):
        # Reduction cannot change the length of most such ops' vectors, so it has not shown that it matters.
        found -= {f"{root.name}: three lanes", f"{root.name}: four lanes"}
    if root.regions:
        # Nor the type of what a loop or branch carries, where that is also the type of its bounds.
        found -= {f"{root.name}: {quality}" for quality in ("index", "i1", "i16", LACKING)}
    if root.name.endswith(".bitcast"):
        # Nor can it change one side's type without the other's.
        found -= {f"{root.name}: {quality}" for quality in ("one lane", "i16", "bf16")}
    emulated = [f"{root.name}: emulated {kind}" for kind in ("floats", "integers")]
    if (traits.is_cast(root) or root.name == "vector.bitcast") and found.intersection(emulated):
        # What a cast gets wrong is the container, whatever it holds and whatever is on the other side.
        found -= {
            f"{root.name}: {quality}"
            for quality in (*_WIDTHS, *([LACKING] if failure.kind == "wrong-result" else []))
        }
        found -= {emulated[1]} if emulated[0] in found else set()
    return found | {f"with {op.name}" for op in companions} | traits.setting_traits(case)


def _described(blamed: set[str]) -> str:
    """Such as "arith.shrui (emulated integers, vectors), with --canonicalize"."""
    (name,) = (trait for trait in blamed if ": " not in trait and not trait.startswith("with "))
    found = {trait.partition(": ")[2] for trait in blamed if ": " in trait} - {LACKING, REPACKED}
    found -= {f"narrow {kind}" for kind in ("integers", "floats") if f"emulated {kind}" in found}
    found -= set(SIGNS[:1] if SIGNS[1] in found else ())
    head = name + (f" ({', '.join(sorted(found))})" if found else "")
    return ", ".join([head, *sorted(trait for trait in blamed if trait.startswith("with "))])
