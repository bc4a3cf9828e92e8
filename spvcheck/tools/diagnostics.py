"""Reading MLIR's diagnostics."""

import re
from contextlib import suppress

from spvcheck.ir import brackets

UNSUPPORTED = (
    "unhandled|unsupported|unimplemented|not (yet |currently )?(supported|implemented|handled)|NYI"
    "|right now|for now"
    "|only ([a-z]+ )*support|support(s|ed)? only|unknown (capability|extension|decoration)|invalid decoration"
)
"""How the deserializer says that it lacks something, in either case. grep reads this pattern too."""
SILENT = "no diagnostic"
"""The key of a refusal without one."""
UNCONVERTED = "a value whose type was not converted"

_TYPE = r"(?:!\w+\.\w+|\b(?:vector|memref|tensor|complex))(?:<>)?|\b(?:[su]?i\d+|b?f\d+\w*|tf32|index)\b"
_MISFIT = re.compile(r"op (?:operand|result) #\d+ must be .* but got '(vector<[\d\[\]x]*x)?([a-z]\w*)>?'$")
_UNCONVERTED = re.compile(r"'llvm\.\S+' op \w+ #\d+ must be .* but got '(?:!sp(?:ir)?v\.|.*[su]i\d)")


def first_error(diagnostics: str) -> str:
    """The first error's line, with its place; else the first line."""
    lines = diagnostics.strip().splitlines() or [""]
    return next((line for line in lines if "error: " in line), lines[0])


def headline(diagnostics: str) -> str:
    """The first error, without its place."""
    return first_error(diagnostics).split("error: ", 1)[-1].strip()


def misfit(diagnostics: str) -> str | None:
    """The kind of type that an op was given, if the first error is that it does not take it."""
    if _UNCONVERTED.match(headline(diagnostics)):
        return UNCONVERTED
    found = _MISFIT.search(headline(diagnostics))
    if not found:
        return None
    vector, scalar = found.groups("")
    if "[" in vector:
        return "a scalable vector"
    return scalar if re.fullmatch(r"i(1|8|16|32|64)|b?f(16|32|64)", scalar) else "a scalar that SPIR-V lacks"


def key(diagnostics: str) -> str:
    """The first error, free of the case's own types, names and numbers."""
    if given := misfit(diagnostics):
        # Whole groups of ops are sent a type that they cannot take by one and the same mistake.
        return f"an op is given {given}, which it does not take"
    text = re.split(r",? but (?:got|found|provided)\b|: '?[!(]", headline(diagnostics))[0]
    text = text.replace("->", "to")
    while (flatter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = flatter
    text = re.sub(r"\bspv\.", "spirv.", text)
    text = re.sub(r"'spirv\.Atomic\w+'", "an atomic", text)
    # Long lists of what an operand may be change from release to release.
    text = re.sub(r"(#\d+ must be) .*", r"\1 of another type", text)
    text = re.sub(_TYPE, "T", text)
    text = re.sub(r"[%@^][\w.$-]+", "X", text)
    return re.sub(r"(?<![A-Za-z])-?\d+", "N", text)[:200]


def type_at_caret(stderr: str) -> str:
    """The innermost dialect type around the place that a diagnostic marks."""
    if not (found := re.search(r"(.*)\n( *)\^", stderr)):
        return ""
    line, column = found[1], len(found[2])
    for start in reversed(list(re.finditer(r"![\w.]+<", line[: column + 1]))):
        with suppress(ValueError):
            if (end := brackets.closing(line, start.end() - 1)) > column:
                return line[start.start() : end]
    return ""


def unknown_ops(diagnostics: str) -> set[str]:
    """The ops that the parser does not know, or whose dialect it does not."""
    patterns = (r"custom op '([\w.]+)' is unknown", r"not found for custom op '([\w.]+)'")
    return {name for pattern in patterns for name in re.findall(pattern, diagnostics)}
