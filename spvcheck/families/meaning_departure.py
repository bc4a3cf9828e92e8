"""What a pass did to a SPIR-V function whose result it changed, from the ops before and after it."""

import re
from collections import Counter
from collections.abc import Sequence

from spvcheck.compilers.dialect_passes import bare
from spvcheck.families.meaning_causes import FRAME, PLUMBING
from spvcheck.ir import brackets
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.rewriting import is_return
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.departure import UNDEFINED, Departure, code_that, enumerated

_OP = re.compile(r'^\s*(?:%[\w:]+ = )?"?(spirv\.[\w.]+)', re.MULTILINE)
_RETURNED = re.compile(r"spirv\.ReturnValue (\S+)")
_CONSTANT = re.compile(r"(%\w+) = spirv\.Constant ([^:\n]*[^:\s])")
_BUILT = re.compile(r"spirv\.CompositeConstruct (%[^:\n]*) :")
_PART = re.compile(r".*: (the [\w ]+) should be .*, but is missing")
_MOST_NAMED = 2


def telling_ops(module: Operation) -> list[Operation]:
    return [op for op in walk(module) if not FRAME.fullmatch(op.name) and not PLUMBING.fullmatch(op.name)]


def lost(actor: str, failure: Failure, given: str = "") -> Departure | None:
    """A part of the interface, such as the workgroup size."""
    part = _PART.fullmatch(failure.message)
    return Departure("", actor, f"loses {part[1]}{given}", "lost") if part else None


def departure(module: Operation, passes: Sequence[str], failure: Failure) -> Departure | None:
    actor = " then ".join(bare(one).partition("{")[0] for one in passes) or "A round trip through a binary"
    emitted, ops = failure.evidence.get("emitted"), telling_ops(module)
    if not ops and failure.actual.startswith("undefined: "):
        return Departure("", actor, f"makes {code_that(failure.actual.partition(': ')[2])}", UNDEFINED)
    if not failure.evidence.get("call") or not emitted or not ops:
        return lost(actor, failure)
    before = Counter(op.name for op in walk(module))
    after = Counter(_OP.findall(emitted))
    gone = [op for op in ops if op.name in before - after]
    new = [name for name in after - before if not FRAME.fullmatch(name) and not PLUMBING.fullmatch(name)]
    old = _described(module, gone or ops[-1:])
    if failure.actual.startswith("undefined: "):
        kind, said = UNDEFINED, f"rewrites {old} to {code_that(failure.actual.partition(': ')[2])}"
    elif gone and new:
        is_misplaced = new[-1].endswith("Construct") and _has_both(emitted, failure)
        how = "whose members are in the wrong order" if is_misplaced else "that has another value"
        kind, said = "", f"rewrites {old} to a {new[-1]} {how}"
    elif returned := _returned(emitted, failure.evidence["function"]):
        inside = (
            op.name
            for op in walk(module)
            if not op.is_function and not op.is_module and any(map(is_return, walk(op))) and op.regions
        )
        passed = next((f"a return inside {name}" for name in inside), _last_maker(gone))
        wrong = f"{returned}, past {passed}" if passed else f"the wrong {returned.split()[-1]}"
        kind, said = "", f"folds {gone[-1].name if gone and passed else old} to {wrong}"
    elif gone:
        kind, said = "", f"removes {old}, although a result depends on it"
    else:
        return None
    return Departure((gone or ops)[-1].name, actor, said, kind)


def _has_both(emitted: str, failure: Failure) -> bool:
    """Whether a composite is built of the right scalar as well as of the wrong one."""
    call = str(failure.evidence["call"]).partition(";")[0]
    arguments = brackets.items(call.partition("(")[2].removesuffix(")"))
    values = dict(_CONSTANT.findall(emitted)) | {f"%arg{at}": one for at, one in enumerate(arguments)}
    return any(
        {failure.expected, failure.actual} <= set(map(values.get, members.split(", ")))
        for members in _BUILT.findall(emitted)
    )


def _last_maker(gone: Sequence[Operation]) -> str:
    """The op that gave the last one an operand, with how the places that the two name are related."""
    makers = [op for op in gone[:-1] if set(op.results) & set(gone[-1].operands)]
    if not makers:
        return ""
    inner, outer = ((op.get("indices") or "").rstrip("]") for op in (makers[-1], gone[-1]))
    return f"a {makers[-1].name}" + " into a part of what it takes" * inner.startswith(f"{outer},")


def _described(module: Operation, ops: Sequence[Operation]) -> str:
    """The last op, with the others or with its constant operands."""
    *others, last = dict.fromkeys(op.name for op in ops if op.name != ops[-1].name) | {ops[-1].name: None}
    values = {op.result: op.get("value") for op in walk(module) if op.results and op.get("value")}
    constants = [str(values[one]).partition(" :")[0] for one in ops[-1].operands if one in values]
    if others:
        return f"{last} of {enumerated(others[-_MOST_NAMED:])}"
    return f"{last} with {enumerated(constants)}" if constants and len("".join(constants)) < 24 else last


def _returned(emitted: str, function: str) -> str:
    """What the function returns, if no op computes that."""
    body = emitted.partition(f"@{function}(")[2].partition("spirv.func ")[0]
    names = _RETURNED.findall(body)
    if len(names) != 1:
        return ""
    constants = dict(_CONSTANT.findall(body))
    if names[0] in constants:
        return "a constant"
    return "an argument" if names[0].startswith("%arg") else ""
