"""Reading the ops at fault off what mlir-opt prints in custom form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from spvcheck.ir import brackets
from spvcheck.triage.reproducing.drafts import MARK

_OP = re.compile(r'(?:(%[^="(]*) = )?"?([A-Za-z_][\w.]*)')
_VALUE = re.compile(r"%[\w.$-]+")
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
    def values(self) -> list[str]:
        return _VALUE.findall(self.text)


def lines_of(output: str) -> list[Line]:
    """One for each op or block. What the GPU pass leaves of its input, beside its output, is left out."""
    found, skipped = [], None
    for whole in output.splitlines():
        text, indent = _without_locations(whole.strip()), len(whole) - len(whole.lstrip())
        if skipped is not None and indent > skipped and not re.match(r"sp(?:ir)?v\.module", text):
            continue
        skipped = indent if text.startswith("gpu.module") else None
        if head := _OP.match(text):
            found.append(Line(text, head[2], MARK in whole))
        elif text.startswith("^"):
            found.append(Line(text.partition("//")[0].rstrip(), "", False))
    return found


def _without_locations(text: str) -> str:
    while (start := text.find(" loc(")) >= 0:
        text = text[:start] + text[brackets.closing(text, start + len(" loc")) :]
    return text


def instructions(chosen: Sequence[Line], lines: Sequence[Line]) -> tuple[str, ...]:
    """The chosen ops and how they feed each other, whatever their values and functions are called."""
    sources = {line.values[0]: line.values[1] for line in lines if line.is_cast and len(line.values) == 2}
    numbers: dict[str, int] = {}

    def renamed(found: re.Match[str]) -> str:
        name = found[0]
        for _ in sources:
            name = sources.get(name, name)
        return f"%{numbers.setdefault(name, len(numbers))}"

    return tuple(_VALUE.sub(renamed, _ABI.sub("", line.text)) for line in chosen)


def tied(chosen: Sequence[Line], lines: Sequence[Line]) -> list[Line]:
    """With the casts and the return around them, so that an op put before or after them makes a difference."""
    values = {value for line in chosen for value in line.values}
    values |= {value for line in lines if line.is_cast and values & {*line.values} for value in line.values}
    ends = [line for line in lines if line.is_cast or "return" in line.op.lower()]
    wanted = {*map(id, chosen), *(id(line) for line in ends if values & {*line.values})}
    return [line for line in lines if id(line) in wanted]


def changed(chosen: Sequence[Line], source: str) -> list[Line]:
    """Those that the source lacks; or all, if it has them all, as then something is lost."""
    given = {_VALUE.sub("%", line.text) for line in lines_of(source)}
    return [line for line in chosen if _VALUE.sub("%", line.text) not in given] or list(chosen)


def named(chosen: Sequence[Line], words: str) -> list[Line]:
    """Those that become an instruction which these words name, if any does."""
    names = set(re.findall(r"\bOp([A-Z]\w+)", words))
    return [line for line in chosen if "".join(line.op.split(".")[:0:-1]) in names] or list(chosen)
