"""Reading an error of spirv-val."""

import re
from dataclasses import dataclass
from typing import Self

from spvcheck.ir.binary import Binary

LOGICAL_POINTER = "not a logical pointer"

_INCIDENTAL = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"'?\d+\[%[^\]]*\]'?|%\w+|'[^' ]*'|\"[^\"]*\"", "X"),
        (r"\s*(?:<id>|\b[Ii][Dd] <\d+>|\b[Ii][Dd]:? \d+|<\d+>|\(\d+\))", ""),
        (r"(VUID-[\w-]+)|\b\d+(?:\.\d+)?(?:st|nd|rd|th)?\b", lambda found: found[1] or "N"),
        (r"^.* must follow [\w ]+ layout rules: | Instantiated via .* layout rules", ""),
        (r"\s+", " "),
    )
)
_SAME_RULE = {
    "Execution scope is limited to Subgroup": (
        "[VUID-StandaloneSpirv-None-04642] in Vulkan environment Execution scope is limited to Subgroup"
    ),
}
"""Rules of SPIR-V that Vulkan repeats in words of its own."""


@dataclass(frozen=True)
class ValidatorDiagnostic:
    message: str
    """The first line, without its place."""
    instruction: str
    """The offending instruction as the validator shows it, if it does."""
    line: int

    @classmethod
    def parse(cls, error: str) -> Self:
        place = re.match(r"error: (?:line (\d+): |\d+: )?", error)
        message, *rest = error[place.end() if place else 0 :].splitlines() or [""]
        shown = next((line.strip() for line in reversed(rest) if re.match(r" +(?:%\S+ = )?Op", line)), "")
        return cls(message.strip(), shown, int(place[1] or 0) if place else 0)

    @property
    def key(self) -> str:
        """The message without ids, names and numbers. Rule numbers, opcodes and capabilities stay."""
        # A broken rule has one key, whichever instruction breaks it.
        text = re.sub(r"^(\[VUID-[\w-]+\]) \w+:|^(?:Op)?(?:Atomic|Group)\w+:", r"\1", self.message)
        # The validator takes a cast of a pointer for arithmetic on the narrow numbers behind it.
        if "logical pointer" in text or (
            "width-only conversions" in text and "OpBitcast %_ptr_" in self.instruction
        ):
            return LOGICAL_POINTER
        for pattern, replacement in _INCIDENTAL:
            text = pattern.sub(replacement, text)
        text = text.strip(" .")[:240]
        return _SAME_RULE.get(text, text)

    @property
    def is_about_layout(self) -> bool:
        return "layout rules" in self.message

    def place(self, binary: Binary) -> int | None:
        """The index of the offending instruction, which the validator counts from 1."""
        shown = re.match(r"(?:%\S+ = )?(Op\w+)", self.instruction)
        if shown and 0 < self.line <= len(binary.instructions):
            return self.line - 1 if binary.instructions[self.line - 1].opname == shown[1] else None
        return None

    def ids(self) -> list[int]:
        return [int(id) for id in re.findall(r"(\d+)\[%", self.message)]
