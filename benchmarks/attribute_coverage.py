"""The attributes of the ops that a build lowers, with their values, and which of them have a meaning.

mlir-opt's parser names an op's attributes, and an enum's keywords, when it is given wrong ones.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby, zip_longest
from typing import NamedTuple

import op_trials
from op_trials import Trial

from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.families.files import reading, wrapping
from spvcheck.families.files.reading import Chunk
from spvcheck.families.files.units import units
from spvcheck.ir.printer import module_text
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.rewriting import swap
from spvcheck.ir.target import Target
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.attributes import Variant
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.tools import process

MODELLED, IGNORED = "Runs the op with it.", "Runs the op without it."
UNMODELLED, DECLINED = "**Does not run the op.**", "Nothing: MLIR declines it."
UNTRIED = "Not tried: no simple value is valid."
_BEST_FIRST = (MODELLED, IGNORED, UNMODELLED, DECLINED)

_ENUM = re.compile(r"(#\w+(?:\.\w+<|<\w+ ))\w[\w, ]*>")
_PLAIN_VALUES = ("", "true", "4 : i64", "4 : i32", "4 : index", "array<i32: 1, 1>", "array<i32: 32, 1, 1>")
_MOST_CASES = 20
_NUMBERED = {"predicate": "i64", "kind": "i64", "roundingmode": "i32"}
"""Enums that the generic form shows as numbers."""
_OPTIONAL = {"fastmath": "#arith.fastmath<none>"}
"""A value of each enum that some ops do not print by default."""


class Row(NamedTuple):
    attribute: str
    values: tuple[str, ...]
    treatment: str


def _diagnostics(subject: MlirOpt, chunks: Sequence[str]) -> str:
    source = "\n// -----\n".join(chunks).encode()
    return process.run([subject.tools.opt, "--split-input-file"], source, seconds=120).stderr


def attribute_names(subject: MlirOpt, binary: bytes, ops: Sequence[str]) -> dict[str, list[str]]:
    """Each op is offered all names with a wrong value, and names one of its own at a time."""
    every = sorted({name.decode() for name in re.findall(rb"Invalid attribute `(\w+)` in property", binary)})
    found: dict[str, list[str]] = {op: [] for op in ops}
    while ops:
        offers = (
            ", ".join(f"{name} = loc(unknown)" for name in every if name not in found[op]) for op in ops
        )
        said = _diagnostics(
            subject, [f'"{op}"() <{{\n{one}}}> : () -> ()' for op, one in zip(ops, offers, strict=True)]
        )
        named = re.findall(r"for op ([\w.]+): Invalid attribute `(\w+)`", said)
        for op, name in named:
            found[op].append(name)
        ops = [op for op, _ in named]
    return found


@cache
def _keywords(subject: MlirOpt, opening: str) -> list[str]:
    said = _diagnostics(subject, [f"module attributes {{any.name = {opening}nonsense>}} {{}}"])
    listed = re.search(r"to be one of: (.*)|enum values for .*\[(.*)\]", said)
    return (listed[1] or listed[2]).split(", ") if listed else []


def _values(subject: MlirOpt, op: Operation, name: str) -> dict[str, str]:
    """The texts to try, each with the word that the page has for it, if it is an enum's."""
    text = op.get(name)
    if enum := _ENUM.fullmatch(text or _OPTIONAL.get(name, "")):
        return {f"{enum[1]}{word}>": word for word in _keywords(subject, enum[1])}
    if name in _NUMBERED:
        attribute = ENTRIES[op.name].attribute if op.name in ENTRIES else None
        words = (
            {text: word for word, text in attribute.cases.items()} if isinstance(attribute, Variant) else {}
        )
        texts = (f"{number} : {_NUMBERED[name]}" for number in range(_MOST_CASES))
        return {text: words.get(text, text.split()[0]) for text in texts}
    return dict.fromkeys(_PLAIN_VALUES if text is None else [text], "")


def _parsed(subject: MlirOpt, texts: Sequence[str]) -> list[Operation | None]:
    modules = reading.parse_all([Chunk("use", text, 1) for text in texts], subject)
    return [one if isinstance(one, Operation) else None for one in modules]


def _variations(
    subject: MlirOpt, given: Sequence[Trial], names: Mapping[str, Sequence[str]]
) -> Iterator[tuple[Trial, str, str]]:
    """Each use with one attribute set to one value, with that attribute and the value's word."""
    for (name, _), module in zip(given, _parsed(subject, [text for _, text in given]), strict=True):
        for op in [op for op in walk(module) if op.name == name][-1:] if module else ():
            for attribute in names[name]:
                for text, word in _values(subject, op, attribute).items():
                    assert module
                    yield (
                        (name, module_text(swap(module, {id(op): [op.set(attribute, text)]}))),
                        attribute,
                        word,
                    )


def _treatment(subject: MlirOpt, module: Operation, name: str, attribute: str) -> str:
    """What `check` does with the attribute, on its way to a kernel that it can run."""
    try:
        restated = wrapping.functions_of(units(module, subject.release)[-1], subject.release)
    except UnmodelledError:
        return UNMODELLED
    written, kept = ([op.get(attribute) for op in walk(one) if op.name == name] for one in (module, restated))
    return IGNORED if kept and set(kept) == {None} and not str(written[-1]).endswith("<none>") else MODELLED


def _rounds(given: Sequence[Trial]) -> Iterator[list[Trial]]:
    """The first use of each op, then the second, and so on. A settled value is not tried again."""
    by_op = [list(group) for _, group in groupby(given, key=lambda trial: trial[0])]
    return (list(filter(None, row)) for row in zip_longest(*by_op))


def survey(
    subject: MlirOpt, binary: bytes, lowered: Mapping[Target, Sequence[Trial]]
) -> dict[Row, list[str]]:
    """The ops of each row. One use that is lowered, or has a meaning, is enough."""
    names = attribute_names(
        subject, binary, sorted({name for given in lowered.values() for name, _ in given})
    )
    found = defaultdict[tuple[str, str], dict[str, str]](dict)
    for target, given in ((target, one) for target, own in lowered.items() for one in _rounds(own)):
        variations = [
            (trial, attribute, word)
            for trial, attribute, word in _variations(subject, given, names)
            if found[trial[0], attribute].get(word) not in (MODELLED, IGNORED)
        ]
        answers = op_trials.lowered(subject, list(dict.fromkeys(one for one, _, _ in variations)), target)
        valid = [one for one in variations if one[0] in answers]
        modules = _parsed(subject, [text for (_, text), _, _ in valid])
        for (trial, attribute, word), module in zip(valid, modules, strict=True):
            said = _treatment(subject, module, trial[0], attribute) if module and answers[trial] else DECLINED
            words = found[trial[0], attribute]
            words[word] = min(said, words.get(word, DECLINED), key=_BEST_FIRST.index)
    rows = defaultdict[Row, list[str]](list)
    for name, attribute in ((name, attribute) for name, own in names.items() for attribute in own):
        words = found[name, attribute] or {"": UNTRIED}
        for said in dict.fromkeys(words.values()):
            rows[Row(attribute, tuple(word for word in words if word and words[word] == said), said)].append(
                name
            )
    return rows
