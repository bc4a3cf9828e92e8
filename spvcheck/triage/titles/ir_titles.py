"""Titles for IR that does not verify: what the pass did, and what the verifier has against it."""

import re
from collections.abc import Iterator

from spvcheck.compilers.pass_log import LoggedOp
from spvcheck.oracles.verdict import Failure
from spvcheck.tools import diagnostics
from spvcheck.triage.locating import DESERIALIZER, PRINTER, FaultSite
from spvcheck.triage.titles.phrases import EMULATED, a, actor, making, rules, type_name

MIXED_SIGNEDNESS = "with mixed signedness"

_NAMED = re.compile(r"'([\w.]+)' op ")
_MISFIT = re.compile(r"op (operand|result) #\d+ must be .* but got '(.*)'$|op expected .* type, got: '(.*)'$")
_OF_ANY_OP = {
    "does not dominate this use": "{op} that uses a value before its definition",
    r"branch has \d+ operands for successor": "a branch with the wrong number of operands",
    "type mismatch for bb argument": "a branch whose operands differ in type from its block's arguments",
    "expects a non-empty block": "{op} with an empty block",
}
"""What MLIR demands of all ops, and what breaks it."""


def titles(failure: Failure, site: FaultSite, given: list[str]) -> Iterator[str]:
    said, who = str(failure.evidence.get("diagnostic") or failure.actual), actor(site)
    named = _NAMED.match(said)
    refused = site.refused or (LoggedOp(named[1]) if named else None)
    if site.pass_ == DESERIALIZER:
        yield from _of_deserialized(said, refused, given)
    elif site.pass_ == PRINTER and not named:
        yield f"The custom form that is printed for {[*given, 'a valid module'][0]} does not parse"
    elif given and not (site.pass_ or named) and failure.evidence.get("tool") == "mlir-translate":
        yield f"The custom form that is printed for {given[0]} does not parse: {rules(said)[-1]}"
    elif failure.evidence.get("tool") == "mlir-translate" and "LLVM" in who.upper():
        yield from (f"{who} gives invalid LLVM IR: {rule}" for rule in rules(said))
    elif not given and not site.unparsed:
        yield from (
            f"{who} gives {a(f'invalid {refused.name}') if refused else 'invalid IR'}: {rule}"
            for rule in rules(said)
        )
    elif site.unparsed:
        makers = (who, "a pass")
        if unread := diagnostics.type_at_caret(str(failure.evidence.get("stderr", ""))):
            yield f"The parser refuses the type {unread} that {who} prints"
        yield from (f"The parser refuses what {one} prints: {rule}" for rule in rules(said) for one in makers)
    elif refused and site.source and refused.name == site.source.name:
        yield from _of_survivor(said, who, refused, site, given)
    else:
        yield from _of_new_op(said, who, refused, site, given)


def _of_new_op(said: str, who: str, op: LoggedOp | None, site: FaultSite, given: list[str]) -> Iterator[str]:
    misfit = _MISFIT.search(said)
    if op and misfit and site.source and diagnostics.misfit(said) == diagnostics.UNCONVERTED:
        yield f"{who} passes the unconverted {misfit[2]} operand of {site.source.name} to {op.name}"
        yield f"{who} passes an unconverted operand of {site.source.name} to {op.name}"
        return
    last = site.emitted[-1] if site.emitted else None
    if last and site.source and "out of bounds" in said and site.source.operands[len(last.operands) :]:
        yield f"{who} makes {site.source.name}'s constant index static in {last.name} without a range check"
        return
    if op and site.source and (narrow := _unconverted(site.source, op, said, given)):
        yield f"{who} lowers {given[0]} to {a(op.name)} with the width of the unconverted {narrow}"
        return
    for made in _descriptions(said, op):
        yield from making(site, given, made)


def _unconverted(source: LoggedOp, made: LoggedOp, said: str, given: list[str]) -> str:
    """The source's one type, if that is emulated, and yet the new op has a type of its width."""
    types = {*source.operands, *source.results}
    if len(types) != 1 or f"{EMULATED} {(own := min(types))}" not in "".join(given[:1]):
        return ""
    width = re.fullmatch(r"[a-z]+(\d+)", own)
    has_it = width and re.search(rf"\b[if]{width[1]}\b", " ".join((*made.operands, *made.results, said)))
    return own if has_it and not _MISFIT.search(said) else ""


def common_breach(said: str, op: str) -> str:
    return next((phrase.format(op=op) for sign, phrase in _OF_ANY_OP.items() if re.search(sign, said)), "")


def _descriptions(said: str, op: LoggedOp | None) -> Iterator[str]:
    """The op with what is wrong about it."""
    name = op.name if op else "op"
    quoted = list(dict.fromkeys(re.findall(r"'([!\w][^']*)'", _NAMED.sub("", said))))
    if phrase := common_breach(said, a(name.replace("builtin.unrealized_conversion_", ""))):
        yield phrase
    elif misfit := _MISFIT.search(said):
        wrong = type_name(misfit[2] or misfit[3])
        kind = "booleans" if wrong == "i1" else "scalable vectors" if "[" in wrong else wrong
        is_scalar = "<" not in wrong and "composite" in f"{said} {name}".lower()
        verb = "gives" if misfit[1] == "result" else "takes"
        yield f"{name}, which {verb} no {'scalar' if is_scalar else kind}"
    elif op and "type" in said and (types := _mismatch(op, quoted)):
        yield f"{a(name)} {types}"
    else:
        yield from (f"{a(f'invalid {name}') if op else 'invalid IR'}: {rule}" for rule in rules(said))


def _mismatch(op: LoggedOp, quoted: list[str]) -> str:
    """The two types of an op that do not go together."""
    types = [*op.operands, *op.results]
    if len(quoted) == 2:
        return f"that mixes {type_name(quoted[0])} and {type_name(quoted[1])}"
    if len(types) != 2:
        return ""
    first, second = map(type_name, types)
    if types[0] == types[1]:
        return f"from {'a pointer' if '!spirv.ptr' in types[0] else first} to its own type"
    is_access = "!spirv.ptr" in types[0] and "!spirv.ptr" not in types[1]
    return f"of {second} through {first}" if is_access else f"from {first} to {second}"


def _of_survivor(said: str, who: str, op: LoggedOp, site: FaultSite, given: list[str]) -> Iterator[str]:
    """The op was there before, so the pass has changed something around it."""
    assert site.source
    gone = [name for name in site.erased if name in _NAMED.sub("", said)] or site.erased
    if "expects parent op" in said:
        yield from (f"{who} leaves {subject} unconverted in a converted parent" for subject in given)
    elif op.operands != site.source.operands and op.results and op.results == site.source.results:
        yield f"{who} changes the operand type of {op.name}, but not its result type"
    elif common_breach(said, op.name):
        yield from (f"{who} leaves {common_breach(said, subject)}" for subject in given)
    elif len(site.created) == 1 and site.erased:
        yield f"{who} makes {a(site.created[0])} that {op.name} refuses"
    elif gone and gone[0] != op.name and not site.created:
        yield f"{who} erases {a(gone[0])} that {op.name} still needs"
    else:
        yield from (f"{who} makes {op.name} invalid: {rule}" for rule in rules(said))


def _of_deserialized(said: str, op: LoggedOp | None, given: list[str]) -> Iterator[str]:
    name = op.name if op else "op"
    if misfit := _MISFIT.search(said):
        wrong = f"{type_name(misfit[2] or misfit[3])} {misfit[1] or 'operand'}"
        yield f"{name} refuses the {wrong} that the deserializer takes from a valid binary"
    if given and given[0].endswith(MIXED_SIGNEDNESS):
        yield f"{name} refuses the mixed signedness that SPIR-V allows, so deserializing fails"
    if given and (attribute := re.search(r"attribute '(\w+)' failed to satisfy", said)):
        yield f"Deserializing {given[0]} gives {a(name)} with an invalid {attribute[1]}"
        return
    if given and given[0].count(" ") > 2:
        yield f"The deserializer makes {a(f'invalid {name}')} of {given[0]}"
        return
    for rule in rules(said):
        if rule.startswith("requires") and "type" in rule:
            yield f"{name} {rule}, which a valid binary need not have"
        yield from (f"Deserializing {subject} gives {a(f'invalid {name}')}: {rule}" for subject in given[:1])
    yield from (f"The deserializer makes {a(f'invalid {name}')}: {rule}" for rule in rules(said))
