"""The dialect takes the types that it should, and printing and serialization lose none of them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from spvcheck.ir import grammar
from spvcheck.ir.builtin import Type
from spvcheck.ir.modules import DialectTypeCase, ModuleCase
from spvcheck.ir.parser import parse_target
from spvcheck.oracles.oracle import Context, Oracle, printed, shared
from spvcheck.oracles.verdict import Failure, Judgement, Result, Skip
from spvcheck.reference.dialect import broken_rules
from spvcheck.tools import diagnostics

LEFT_TO_THE_VALIDATOR = "the dialect accepts a type that only SPIR-V's own rules forbid"

_DECLARATION = re.compile(
    r"spirv\.(?:GlobalVariable|SpecConstantComposite) @(\w+).* : (.*)|spirv\.func @(\w+)(\(.*?) \"\w+\""
)
_PRINTED_TYPE = re.compile(r"func\.func private @\w+\((.*)\)$", re.MULTILINE)
_SPEC_CONSTANT = re.compile(r"spirv\.SpecConstant @(\w+).*= \S+(?: : (\S+))?")
_TRIPLE = re.compile(r"requires (#spirv\.vce<[^>]*>)")
_LOST_IN_A_BINARY = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?:\b|(?<=\dx))[su](i\d+)", r"\1"),
        (r"struct<[\w.]+, \(", "struct<("),
        (r"struct<[\w.]+>", "struct<itself>"),
        (r"\), Block>", ")>"),
        (r"%\w+: ", ""),
    )
)
_WORD = re.compile(r"[A-Za-z_][\w.]*|\d+|\S")


class Acceptance(Oracle[Any]):
    finds = ("wrong-type",)

    def check(self, context: Context[Any]) -> Iterable[Judgement]:
        case, halt = context.case, context.trace.halt
        if not isinstance(case, DialectTypeCase) or (halt and halt.how != "unparsed"):
            return ()
        if halt:
            context.judgements.clear()
            return judge_acceptance(case.type, None, diagnostics.headline(halt.diagnostic)).judgements
        found = _PRINTED_TYPE.search(printed(context)[0])
        result = judge_acceptance(case.type, found[1] if found else "nothing")
        context.divergence = result.divergence
        return result.judgements


@shared
def is_sound_module(context: Context[Any]) -> bool:
    """Whether the case is a module, and SPIR-V has all of its types."""
    return isinstance(context.case, ModuleCase) and not any(map(broken_rules, context.case.module.types()))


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


def judge_acceptance(type: Type, text: str | None, diagnostic: str = "") -> Result:
    """`text` is the type as the subject printed it, or None if the subject refused it."""
    broken = broken_rules(type)
    if text is None:
        if broken:
            return Result()
        message = f"{type} is a type of the dialect, but is refused: {diagnostic}"
        return Result(
            (Failure("wrong-type", "accepts-valid-types", "refused", message, str(type), diagnostic),)
        )
    if broken and broken[0].binding:
        changed = "" if text == str(type) else f" as {text}"
        message = f"{type} is accepted{changed}, although {broken[0].text}"
        return Result(
            (Failure("wrong-type", "refuses-invalid-types", broken[0].text, message, "a diagnostic", text),)
        )
    judgements = judge_printing(str(type), text)
    return Result(tuple(judgements), divergence=LEFT_TO_THE_VALIDATOR if broken else None)


def judge_printing(before: str, after: str) -> Iterator[Failure]:
    if before != after:
        old, new = next(
            (
                (old, new)
                for old, new in zip(before.splitlines(), after.splitlines(), strict=False)
                if old != new
            ),
            (before, after),
        )
        message = f"parsing and printing turns {old.strip()} into {new.strip()}"
        yield Failure(
            "wrong-type", "print-then-parse", _difference(old, new), message, old.strip(), new.strip()
        )


def judge_serialization(before: str, after: str) -> Iterator[Failure | Skip]:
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
    for pattern, replacement in _LOST_IN_A_BINARY:
        type = pattern.sub(replacement, type)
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
