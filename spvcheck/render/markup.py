"""Making the text of tools and users safe for each kind of file."""

import re
import shlex
from collections.abc import Iterable, Iterator

# Controls, what XML forbids, and marks that reorder what a reviewer sees.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_DIRECTIVE = re.compile(
    r"(RUN|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|DEFINE|COM|CHECK[\w{},-]*)(?=:)|(END)(?=\.)"
)
# Markdown would read these as markup, or a tracker as a mention, a reference or a link.
_MARKUP = re.compile(r"[\\`*<>&~$@#!|]|\][(\[:]|\[\^|(?<![^\W_])_|_(?![^\W_])|://|www\.|\w::\w|:\w+:|GH-\d")
# A title quotes a name, such as a predicate, as a code span already.
_QUOTED = re.compile(r"\(?`\w+`\)?[,:]?")
_BRACKETS = {"<": 1, ">": -1}
_LONGEST_TITLE = 160

THIS_FILE = "\0"
"""Stands for the test's own file in a command for `lit_command`. No escaped word holds it."""
THIS_FOLDER = "\1"
SCRATCH = "\2"


class Escaped(str):
    """Text that is safe in its file already. Joined to more, it is a plain `str`, and is escaped again."""


def printable(value: object) -> str:
    """Tabs and newlines stay. Other controls are spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(value))


def line(value: object) -> str:
    return " ".join(printable(value).split())


def shell(value: object) -> str:
    """One word on one line."""
    return shlex.quote(printable(value).replace("\n", " "))


def shell_comment(value: object) -> Escaped:
    return Escaped(line(value))


def verbatim(text: str) -> Escaped:
    """For a piece of a template, whose values have been escaped in it."""
    return Escaped(text)


def lit_command(command: str) -> Escaped:
    """A shell command whose words are quoted already, as the rest of a RUN line."""
    return Escaped(
        command.translate(str.maketrans({"%": "%%", THIS_FILE: "%s", THIS_FOLDER: "%S", SCRATCH: "%t"}))
    )


def lit_comment(value: object) -> str:
    """One line that means nothing to lit, FileCheck, --split-input-file or --verify-diagnostics."""
    said = _DIRECTIVE.sub(r"\g<0> ", line(value))
    return re.sub(r"expected-(?=error|warning|remark|note)", "expected ", re.sub("-{3,}", "--", said))


def lit_source(source: str) -> Escaped:
    """The same IR, in whose strings and comments lit and FileCheck find no directive."""

    def defuse(found: re.Match[str]) -> str:
        if found[0].startswith("//"):
            return _DIRECTIVE.sub(r"\g<0> ", found[0])
        return _DIRECTIVE.sub(lambda word: f"{word[0][:-1]}\\{ord(word[0][-1]):02X}", found[0])

    return Escaped(re.sub(r'"(?:[^"\\\n]|\\.)*"|//.*', defuse, source).rstrip("\n"))


def code(value: object) -> Escaped:
    """A Markdown code span."""
    said = line(value)
    ticks = "`" * (_longest_ticks(said) + 1)
    pad = " " if "`" in said else ""
    return Escaped(f"{ticks}{pad}{said}{pad}{ticks}" if said else "")


def prose(value: object) -> str:
    """Markdown for within a line, in which types and all that looks like markup are code spans."""
    return " ".join(map(_as_text, _words(line(value))))


def _as_text(word: str) -> str:
    if word == "<" or _QUOTED.fullmatch(word) or not _MARKUP.search(word):
        return word
    mark = word[-1] * word.endswith((",", "."))
    return code(word.removesuffix(mark)) + mark


def fenced(value: object, language: str = "text") -> Escaped:
    said = printable(value).rstrip("\n")
    ticks = "`" * max(3, _longest_ticks(said) + 1)
    return Escaped(f"{ticks}{language}\n{said}\n{ticks}")


def table_row(cells: Iterable[object]) -> Escaped:
    """In a Markdown table a bar ends the cell, even within a code span."""
    texts = (cell if isinstance(cell, Escaped) else prose(cell) for cell in cells)
    return Escaped("| " + " | ".join(re.sub(r"(\\*)\|", r"\1\1\\|", text) for text in texts) + " |")


def shortened(title: str) -> str:
    """Trackers limit a title, and a diagnostic may make a long one."""
    said = line(title)
    return said if len(said) <= _LONGEST_TITLE else f"{said[:_LONGEST_TITLE].rsplit(' ', 1)[0]} \u2026"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:.3g} h"


def thousands(number: int) -> str:
    return f"{number:,}"


def share(count: int, total: int) -> str:
    return "0%" if not count else "<0.1%" if count * 1000 < total else f"{count / total:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _longest_ticks(said: str) -> int:
    return max(map(len, re.findall("`+", said)), default=0)


def _words(said: str) -> Iterator[str]:
    """Split at spaces, but keep `memref<2xf32, 3>` whole."""
    words = said.split()
    start = depth = 0
    for end, word in enumerate(words, 1):
        if depth or re.search(r"\w<", word):
            depth = max(0, depth + sum(_BRACKETS.get(mark, 0) for mark in word.replace("->", "")))
        if not depth or end == len(words):
            yield " ".join(words[start:end])
            start = end
