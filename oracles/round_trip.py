"""The dialect takes the types that it should, and printing and serialization lose none of them."""

import re
from collections.abc import Iterator
from typing import Any

from spvcheck.ir import grammar
from spvcheck.ir.parser import parse_target
from spvcheck.ir.spirv_module import DialectTypeCase, ModuleCase, written_types
from spvcheck.oracles.oracle import Context, Oracle, printed, shared
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.reference.dialect import broken_rules
from spvcheck.tools import diagnostics

LEFT_TO_THE_VALIDATOR = "the dialect accepts a type that only SPIR-V's own rules forbid"

_DECLARATION = re.compile(
    r"spirv\.(?:GlobalVariable|SpecConstantComposite) @(\w+).* : (.*)|spirv\.func @(\w+)(\(.*?) \"[\w|]+\""
)
_PRINTED_TYPE = re.compile(r"func\.func private @\w+\((.*)\)$", re.MULTILINE)
_SPEC_CONSTANT = re.compile(r"spirv\.SpecConstant @(\w+).*= \S+(?: : (\S+))?")
_TRIPLE = re.compile(r"requires (#spirv\.vce<[^>]*>)")
_LOST_IN_A_BINARY = {
    r"(?:\b|(?<=\dx))[su](i\d+)": r"\1",
    r"struct<[\w.]+, \(": "struct<(",
    r"struct<[\w.]+>": "struct<itself>",
    r"\), Block>": ")>",
    r"%\w+: ": "",
}
_WORD = re.compile(r"[A-Za-z_][\w.]*|\d+|\S")


class Acceptance(Oracle[Any]):
    finds = ("wrong-type",)

    def check(self, context: Context[Any]) -> Iterator[Judgement]:
        case, halt = context.case, context.trace.halt
        if not isinstance(case, DialectTypeCase) or (halt and halt.how != "unparsed"):
            return
        type, broken = str(case.type), broken_rules(case.type)
        if halt:
            context.judgements.clear()
            if not broken:
                said = diagnostics.headline(halt.diagnostic)
                message = f"{type} is a type of the dialect, but is refused: {said}"
                yield Failure("wrong-type", "accepts-valid-types", "refused", message, type, said)
            return
        text = found[1] if (found := _PRINTED_TYPE.search(printed(context)[0])) else "nothing"
        if broken and broken[0].binding:
            message = f"{type} is accepted{'' if text == type else f' as {text}'}, although {broken[0].text}"
            yield Failure(
                "wrong-type", "refuses-invalid-types", broken[0].text, message, "a diagnostic", text
            )
        else:
            context.divergence = LEFT_TO_THE_VALIDATOR if broken else None
            yield from judge_printing(type, text)


@shared
def is_sound_module(context: Context[Any]) -> bool:
    """Whether the case is a module, and SPIR-V has all of its types."""
    return isinstance(context.case, ModuleCase) and not any(
        map(broken_rules, written_types(context.case.module))
    )


def is_round_trip(context: Context[Any]) -> bool:
    return is_sound_module(context) and not context.case.passes


class RoundTrip(Oracle[Any]):
    finds = ("wrong-type", "requirements")

    def check(self, context: Context[Any]) -> Iterator[Judgement]:
        case, halt = context.case, context.trace.halt
        if is_sound_module(context):
            if not case.passes and len(texts := printed(context)) > 1:
                yield from judge_printing(texts[0], texts[1])
                yield from () if halt else judge_serialization(texts[2], texts[3])
        elif isinstance(case, ModuleCase) and halt and halt.how == "unparsed":
            context.judgements.clear()
            yield Skip("rejected", "the dialect refuses a type that SPIR-V lacks")


def changed_lines(before: str, after: str) -> Iterator[tuple[str, str]]:
    old, new = ([*map(str.strip, text.strip().splitlines()), "the end"] for text in (before, after))
    return (pair for pair in zip(old, new, strict=False) if pair[0] != pair[1])


def judge_printing(before: str, after: str) -> Iterator[Failure]:
    if before != after:
        old, new = next(changed_lines(before, after), (before, after))
        message = f"parsing and printing turns {old} into {new}"
        yield Failure("wrong-type", "print-then-parse", _difference(old, new), message, old, new)


def judge_serialization(before: str, after: str) -> Iterator[Failure]:
    """Compare a module with what came back from its binary, which has no signedness and no struct names."""
    old, new = declarations(before), declarations(after)
    for name, type in old.items():
        expected, actual = _comparable(type), _comparable(new.get(name, "nothing"))
        if expected != actual:
            message = f"@{name} is serialized as {type} and comes back as {new.get(name, 'nothing')}"
            key = _difference(expected, actual)
            yield Failure("wrong-type", "serialization-keeps-types", key, message, expected, actual)
            break
    was, now = (_triple(text) for text in (before, after))
    for part, lost, gained in zip(("version", "capabilities", "extensions"), was, now, strict=True):
        if lost != gained:
            message = f"the {part} change by {', '.join(sorted(lost ^ gained))} through serialization"
            expected, actual = (", ".join(sorted(names)) for names in (lost, gained))
            yield Failure("requirements", "serialization-keeps-triple", part, message, expected, actual)


def declarations(text: str) -> dict[str, str]:
    """The type of each global, specialization constant and function of a printed module."""
    found = {one[1] or one[3]: one[2] or one[4] for one in _DECLARATION.finditer(text)}
    return found | {name: type or "i1" for name, type in _SPEC_CONSTANT.findall(text)}


def _triple(text: str) -> tuple[frozenset[str], ...]:
    if not (found := _TRIPLE.search(text)):
        return (frozenset(),) * 3
    triple = parse_target(found[1])
    capabilities = frozenset(grammar.enumerant("Capability", name).name for name in triple.capabilities)
    return frozenset({"v{}.{}".format(*triple.version)}), capabilities, triple.extensions


def _comparable(type: str) -> str:
    for pattern, replacement in _LOST_IN_A_BINARY.items():
        type = re.sub(pattern, replacement, type)
    # The order of a member's decorations means nothing.
    return re.sub(r"\[([^\[\]]*)\]", lambda notes: f"[{', '.join(sorted(notes[1].split(', ')))}]", type)


def _difference(before: str, after: str) -> str:
    """What kind of word is the first to change."""
    old, new = ([*_WORD.findall(text), "the end"] for text in (before, after))
    changed = next((pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]), ("spacing",))
    words = {re.sub(r"\d+", "N", word) for word in changed if word[0].isalnum()}
    if not words.isdisjoint(grammar.names("Decoration")):
        return "a decoration"
    return " or ".join(sorted(words)) or "a decoration"
