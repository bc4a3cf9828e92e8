"""The parts that titles are made of. Each comes as a list of wordings, the fullest first."""

import re
from collections.abc import Iterable

from spvcheck.compilers.pass_log import LoggedOp
from spvcheck.triage import locating
from spvcheck.triage.cause import QUALITY, SUBJECT, Cause
from spvcheck.triage.locating import Site

WIDTH = 104
EMULATED = "emulated"
"""As a quality in `Cause.described`: the op's narrow types are held in wider ones."""

_ACTORS = {
    locating.SERIALIZER: "The serializer",
    locating.DESERIALIZER: "The deserializer",
    locating.TO_LLVM_IR: "The translation to LLVM IR",
    locating.PARSER: "The parser",
    locating.VERIFIER: "The verifier",
    locating.PRINTER: "The printer",
    locating.BYTECODE: "Bytecode",
}
_PLAIN = {"i32", "f32", "index"}
_NARROW = re.compile(r"(?:[su]?i(?:[2-9]|[12]\d)|b?f(?:[468]E\w+|16))\b")
_LONGEST_TYPE = 40


def fitting(titles: Iterable[str]) -> str:
    """The first that is short enough, else the shortest. None is ever cut."""
    every = list(titles)
    return next((title for title in every if len(title) <= WIDTH), None) or min(every, key=len)


def actor(site: Site, tool: object = None) -> str:
    return _ACTORS.get(site.pass_, site.pass_) or str(tool or "The compiler")


def a(noun: str) -> str:
    return f"{'an' if re.match('[aeioAEIO]|ll', noun) else 'a'} {noun}"


def listed(names: Iterable[str], word: str = "and") -> str:
    *first, last = [*dict.fromkeys(names)] or [""]
    return f" {word} ".join(filter(None, (", ".join(first), last)))


def type_name(text: str) -> str:
    """A long type goes by its kind."""
    text = re.sub(r"#spirv\.storage_class<(\w+)>", r"\1", text)
    if pointer := re.fullmatch(r"!spirv\.ptr<(.*), \w+>", text):
        return f"a pointer to {type_name(pointer[1])}"
    return text if len(text) <= _LONGEST_TYPE else a(re.sub(r"^!\w+\.|<.*", "", text))


def subjects(cause: Cause, site: Site) -> list[str]:
    """What the compiler was given: the op at fault with what matters of it, or what the family says."""
    names = [one.name for one in cause.described if one.role == SUBJECT]
    op = site.source or (LoggedOp(listed(names[:3])) if names else None)
    is_declaration = op and not (op.operands or op.results)
    if not op or (is_declaration and cause.given):
        return [*cause.given]
    qualities = [one.name for one in cause.described if one.role == QUALITY]
    types = _types(op, emulated=EMULATED in qualities)
    features = listed(one.name.strip("`") for one in cause.described if one.op == op.name and one.name != EMULATED)
    more = f" with {features}" if features else ""
    return list(dict.fromkeys([f"{op.name}{types}{more}", f"{op.name}{types or more}", f"{op.name}{more}", op.name]))


def _types(op: LoggedOp, *, emulated: bool) -> str:
    def name(text: str) -> str:
        is_held = emulated and _NARROW.search(text) and type_name(text) == text
        return f"{EMULATED} {text}" if is_held else type_name(text)

    every = [*op.operands, *op.results]
    if memrefs := [one for one in every if one.startswith("memref<")]:
        return f" on {name(memrefs[0])}"
    if len(op.operands) == len(op.results) == 1 and op.operands != op.results and "!" not in op.operands[0]:
        return f" from {name(op.operands[0])} to {name(op.results[0])}"
    unusual = [one for one in every if one not in _PLAIN and not one.startswith("!spirv.ptr")]
    # A condition says less than what it chooses, and a scalar less than a vector.
    telling = min(unusual, key=lambda one: (one == "i1", "<" not in one, "<1x" not in one), default=None)
    is_condition = telling == "i1" and len(set(op.operands)) != 1
    return f" on {name(telling)}" if telling and not is_condition else ""


def rules(diagnostic: str) -> list[str]:
    """A diagnostic without its op, its numbering and its quotes; then without its last clauses."""
    text = re.sub(r"^(?:\[VUID-[\w-]+\] )?(?:'[\w.]+' op |\w+: )?", "", diagnostic.removeprefix("spirv-val: "))
    text = re.sub(r" ?(?:<id>(?: \d+)?|'\d+(?:\[%[^']*)?'|id <\d+>|\((?!')[^()]*\))", "", text.partition(". ")[0])
    text = re.sub(r"\(?'([^']*)'(?!s)\)?", lambda found: type_name(found[1]), text).strip(" .")
    text = re.sub(r"^[A-Z](?=[a-z]* [a-z])", lambda found: found[0].lower(), text)
    ends = [found.start() for found in re.finditer(r": |,? but | that |; | instead of", text)]
    return [text, *(text[:end] for end in reversed(ends) if text[:end].count(" ") > 2)]
