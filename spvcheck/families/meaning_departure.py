"""What a pass did to a SPIR-V function whose result it changed, from the ops before and after it."""

import re
from collections import Counter
from collections.abc import Sequence

from spvcheck.compilers.dialect_passes import bare
from spvcheck.families.meaning_causes import FRAME, PLUMBING
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.rewriting import is_return
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.departure import UNDEFINED, Departure, code_that, enumerated, instead

_OP = re.compile(r'^\s*(?:%[\w:]+ = )?"?(spirv\.[\w.]+)', re.MULTILINE)
_RETURNED = re.compile(r"spirv\.ReturnValue (\S+)")
_CONSTANT = re.compile(r"(%\w+) = spirv\.Constant ([^:\n]*[^:\s])")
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
        kind, said = "", f"rewrites {old} to a {new[-1]}: {instead(failure)}"
    elif returned := _returned(emitted, failure.evidence["function"]):
        inside = (
            op.name
            for op in walk(module)
            if not op.is_function and not op.is_module and any(map(is_return, walk(op))) and op.regions
        )
        given = next((f", past a return inside {name}" for name in inside), "")
        kind, said = "", f"folds {old} to {returned}{given or f': {instead(failure)}'}"
    elif gone:
        kind, said = "", f"removes {old}, which gives {instead(failure)}"
    else:
        return None
    return Departure((gone or ops)[-1].name, actor, said, kind)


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
        return str(constants[names[0]])
    return "an argument" if names[0].startswith("%arg") else ""
