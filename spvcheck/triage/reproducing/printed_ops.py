"""Reading the ops at fault off what mlir-opt prints in custom form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from spvcheck.ir import brackets
from spvcheck.triage.reproducing.drafts import MARK

_OP = re.compile(r'(?:(%[^="(]*) = )?"?([A-Za-z_][\w.]*)')
_VALUE = re.compile(r"%[\w.$-]+")
_NAME = re.compile(r"[%@][\w.$-]+")
_NUMBERED = re.compile(r"%\d+")
_ALIAS = re.compile(r"^([#!]\w+) = (.*)$", re.M)
_ABI = re.compile(r" \{\w+\.interface_var_abi[^{}]*\}|(?: attributes \{.*\})(?= \{$)")
_CAST = "unrealized_conversion_cast"


@dataclass(frozen=True)
class Line:
    text: str
    """Without its indentation and its locations."""
    op: str
    is_marked: bool

    @property
    def is_module(self) -> bool:
        return self.op.rpartition(".")[2] == "module"

    @property
    def is_cast(self) -> bool:
        return self.op.endswith(_CAST)

    @property
    def is_spirv(self) -> bool:
        return self.op.startswith(("spirv.", "spv."))

    @property
    def is_return(self) -> bool:
        return self.op.rpartition(".")[2] in ("return", "Return", "ReturnValue")

    @property
    def values(self) -> list[str]:
        return _VALUE.findall(self.text)


def lines_of(output: str) -> list[Line]:
    """One for each op or block. What the GPU pass leaves of its input, beside its output, is left out."""
    found, skipped, is_lowered = [], None, re.search(r"sp(?:ir)?v\.module", output)
    for whole in output.splitlines():
        text, indent = _without_locations(whole.strip()), len(whole) - len(whole.lstrip())
        if skipped is not None and indent > skipped and not re.match(r"sp(?:ir)?v\.module", text):
            continue
        skipped = indent if is_lowered and text.startswith("gpu.module") else None
        if head := _OP.match(text):
            found.append(Line(text, head[2], MARK in whole))
        elif text.startswith("^"):
            found.append(Line(text.partition("//")[0].rstrip(), "", False))
    return found


def _without_locations(text: str) -> str:
    while (start := text.find(" loc(")) >= 0:
        text = text[:start] + text[brackets.closing(text, start + len(" loc")) :]
    return text


def unaliased(text: str, output: str) -> str:
    """With what the output's aliases stand for."""
    aliases = dict(_ALIAS.findall(output))
    return re.sub(r"[#!]\w+(?![\w.<])", lambda found: aliases.get(found[0], found[0]), text)


def instructions(chosen: Sequence[Line], lines: Sequence[Line]) -> tuple[str, ...]:
    """The chosen ops and how they feed each other, whatever their values and symbols are called."""
    sources = {line.values[0]: line.values[1] for line in lines if line.is_cast and len(line.values) == 2}
    numbers: dict[str, int] = {}

    def renamed(found: re.Match[str]) -> str:
        name = found[0]
        for _ in sources:
            name = sources.get(name, name)
        return f"%{numbers.setdefault(name, len(numbers))}"

    return tuple(_NAME.sub(renamed, _ABI.sub("", line.text)) for line in chosen)


def tied(chosen: Sequence[Line], lines: Sequence[Line]) -> list[Line]:
    """With the casts and the return around them, so that an op put before or after them shows."""
    ends = [line for line in lines if line.is_cast or (line.is_return and line.values)]
    values = {value for line in chosen or ends for value in line.values}
    values |= {value for line in ends if values & {*line.values} for value in line.values}
    wanted = {*map(id, chosen), *(id(line) for line in ends if values & {*line.values})}
    places = [at for at, line in enumerate(lines) if id(line) in wanted] or [0]
    # Branches say nothing without their labels and their regions.
    inner = lines[places[0] : places[-1]]
    wanted |= {id(line) for line in inner if not line.op or (".mlir." in line.op and line.text.endswith("{"))}
    return [line for line in lines if id(line) in wanted]


def changed(chosen: Sequence[Line], source: str) -> list[Line]:
    """Those that differ from the source's, and those around what is gone. If none does, all of them."""
    before, after = ([_NUMBERED.sub("%", one.text) for one in lines] for lines in (lines_of(source), chosen))
    places: set[int] = set()
    for how, _, _, start, end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if how != "equal":
            places.update(range(start, end) or (start - 1, start) * (0 < start < len(after)))
    found = [line for at, line in enumerate(chosen) if at in places] or chosen
    return [line for line in found if line.values or not line.is_return] or list(found)


def named(chosen: Sequence[Line], words: str) -> list[Line]:
    """Those that become an instruction which these words name, and what they take. If none does, all."""
    names = set(re.findall(r"\bOp([A-Z]\w+)", words))
    found = [line for line in chosen if "".join(line.op.split(".")[:0:-1]) in names]
    used = {value for line in found for value in line.values}
    taken = [line for line in chosen if line.text.partition(" = ")[0] in used]
    return [line for line in chosen if line in (*found, *taken)] or list(chosen)
