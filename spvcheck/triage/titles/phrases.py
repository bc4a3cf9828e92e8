"""The parts that titles are made of. Each comes as a list of wordings, the fullest first."""

import re
from collections.abc import Iterable, Iterator

from spvcheck.compilers.pass_log import LoggedOp
from spvcheck.ir.program import walk
from spvcheck.semantics.ops import ENTRIES
from spvcheck.triage import locating
from spvcheck.triage.cause import QUALITY, SUBJECT, Cause
from spvcheck.triage.locating import FaultSite

WIDTH = 104
WIDEST = 140
"""A title may be this long rather than leave out what the fault needs."""
EMULATED = "emulated"
"""Goes before a type that is held in a wider one."""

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
_PLAIN_MEMREF = re.compile(r"memref<(?:\d+x)+[if]32(?:, StorageBuffer)?>")
_SCALAR = re.compile(r"(?:^|[<x])([su]?i\d+|b?f\d+(?:E\w+)?)\b")
_LONGEST_TYPE = 40


def fitting(titles: Iterable[str]) -> str:
    """The first that is short enough, else the shortest. None is ever cut."""
    every = list(titles)
    return next((title for title in every if len(title) <= WIDTH), None) or min(every, key=len)


def actor(site: FaultSite, tool: object = None) -> str:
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


def emulation(type: str) -> str:
    """The quality, for `Cause.described`, of a type that is emulated. Memory and arithmetic may differ."""
    scalar = _SCALAR.search(type)
    return f"{EMULATED} {scalar[1] if scalar else type}{' in memory' * type.startswith('memref<')}"


def subjects(cause: Cause, site: FaultSite) -> list[str]:
    """What the compiler was given: the op at fault with what matters of it, or what the family says."""
    names = [one.name for one in cause.described if one.role == SUBJECT and not site.lacks(one.name)]
    op = site.source or (LoggedOp(listed(names[:3])) if names else None)
    is_guess = not (site.refused or site.patterns or site.pass_.startswith("convert-"))
    if not op or (cause.given and (is_guess or "sym_name" in op.attributes)):
        return [*cause.given] or _lone_argument(site)
    features = listed(one.name.strip("`") for one in cause.described if one.op == op.name)
    types = _types(
        _with_storage_class(op, site), {one.name for one in cause.described if one.role == QUALITY}
    )
    endings = [f" with {features}", ""] if features else [""]
    return [f"{op.name}{one}{ending}" for one in (*types, "") for ending in endings]


def _with_storage_class(op: LoggedOp, site: FaultSite) -> LoggedOp:
    """A kernel has a number for a memory space that its least input has a name for."""
    values = (value for one in walk(site.least) for value in one.operands) if site.least else ()
    memrefs = {str(value.type) for value in values if str(value.type).startswith("memref<")}
    if len(memrefs) != 1:
        return op
    named = (min(memrefs) if re.fullmatch(r"memref<.*, \d+>", one) else one for one in op.operands)
    return op._replace(operands=tuple(named))


def _lone_argument(site: FaultSite) -> list[str]:
    """Its type, if the least input is a function that does nothing with it."""
    functions = [op for op in walk(site.least) if op.is_function] if site.least else []
    is_idle = len(functions) == 1 and len(functions[0].blocks) == 1 and not functions[0].entry.body
    arguments = functions[0].entry.arguments if is_idle and site.pass_.startswith("convert-") else ()
    return [type_name(str(arguments[0].type))] if len(arguments) == 1 else []


def _types(op: LoggedOp, qualities: set[str]) -> list[str]:
    def name(text: str) -> str:
        is_held = emulation(text) in qualities and type_name(text) == text
        return f"{EMULATED} {text}" if is_held else type_name(text)

    every = [*op.operands, *op.results]
    if memrefs := [one for one in every if one.startswith("memref<")]:
        vectors = [one for one in every if one.startswith("vector<")]
        is_plain = _PLAIN_MEMREF.fullmatch(type_name(memrefs[0]))
        return [f" on {name(vectors[0] if vectors and is_plain else memrefs[0])}"]
    is_cast = op.name in ENTRIES and ENTRIES[op.name].converts and len(every) == 2
    cast = [f" from {name(every[0])} to {name(every[1])}"] if is_cast else []
    # A condition or a comparison's result says less than the other types, and a scalar less than a vector.
    is_logical = set(op.operands) <= {"i1"} or is_cast
    unusual = [
        one for one in every if one not in _PLAIN and "ptr<" not in one and (one != "i1" or is_logical)
    ]
    telling = min(unusual, key=lambda one: ("<" not in one, "<1x" not in one), default=None)
    return [*cast, *([f" on {name(telling)}"] if telling else [])]


def making(site: FaultSite, given: list[str], thing: str) -> Iterator[str]:
    """That the compiler made this thing of what it was given. A conversion's name goes without saying."""
    who, is_source = actor(site), bool(given) and not given[-1].startswith("spirv.")
    is_op = bool(given and re.match(r"\w+\.\w", given[-1]))
    for subject in given:
        if site.pass_ == locating.SERIALIZER:
            yield f"Serializing {subject} gives {thing}"
        elif site.pass_ == locating.DESERIALIZER:
            yield f"Deserializing {subject} gives {thing}"
        elif is_op and "convert-" in who and " to " not in subject:
            yield f"{who} lowers {subject} to {thing}"
        elif is_op:
            yield f"{who} turns {subject} into {thing}"
        else:
            yield f"For {subject}, {who[0].lower()}{who[1:]} makes {thing}"
        if is_source and is_op and "convert-" in who:
            yield f"{subject} becomes {thing}"
    if not given or not ((is_source and is_op) or site.pass_ in _ACTORS):
        yield f"{who} {'emits' if site.pass_ == locating.SERIALIZER else 'makes'} {thing}"


def rules(diagnostic: str) -> list[str]:
    """A diagnostic without its op, its numbering and its quotes; then without its last clauses."""
    text = re.sub(
        r"^(?:\[VUID-[\w-]+\] )?(?:'[\w.]+' op |\w+: )?", "", diagnostic.removeprefix("spirv-val: ")
    )
    text = re.sub(
        r" ?(?:<id>(?: \d+)?|'\d+(?:\[%[^']*)?'|id <\d+>|\((?!')[^()]*\))",
        "",
        re.split(r"\. (?=[A-Z(])", text)[0],
    )
    text = re.sub(r"\(?'([^']*)'(?!s)\)?", lambda found: type_name(found[1]), text).strip(" .")
    text = re.sub(r" (?:with|of|for)(?=$|: )|!$", "", text)
    ends = [found.start() for found in re.finditer(r": |,? but | that |; | instead of", text)]
    return [text, *(text[:end] for end in reversed(ends) if text[:end].count(" ") > 2)]
