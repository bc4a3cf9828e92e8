"""A cursor over MLIR text, whose errors show the place."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from spvcheck.errors import InputError

T = TypeVar("T")

MAX_CHARACTERS = 100_000
MAX_DEPTH = 100
INT64_MAX = 2**63 - 1

_BLANK = re.compile(r"(?:\s|//[^\n]*)*")
_WORD = re.compile(r"[!#]?[A-Za-z_][A-Za-z0-9_$.]*")
_DECIMAL = re.compile(r"[0-9]+")
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|[0-9]+")
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_BRACKETED = re.compile(rf"{_STRING.pattern}|->|[^\"]", re.DOTALL)
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}
_CONTEXT = 60


class Scanner:
    """Always rests on the start of a token: blanks and comments are skipped after each step."""

    def __init__(self, text: str, what: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"the {what} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
        self.text = text
        self.position = 0
        self._what = what
        self._depth = 0
        self._move(1 if text.startswith("\ufeff") else 0)

    def fail(self, problem: str, at: int | None = None) -> NoReturn:
        """Raise an InputError that shows the line, with a caret under the place."""
        at = min(self.position if at is None else at, len(self.text.rstrip()))
        start = self.text.rfind("\n", 0, at) + 1
        line = self.text[start:].partition("\n")[0].rstrip()
        column = at - start
        place = f"column {column + 1}"
        if "\n" in self.text.strip():
            place = f"line {self.text.count(chr(10), 0, at) + 1}, {place}"
        before = line[:column] if column <= _CONTEXT else "..." + line[column - _CONTEXT : column]
        after = line[column : column + _CONTEXT] + ("..." if len(line) > column + _CONTEXT else "")
        shown = "".join(letter if letter.isprintable() else " " for letter in before + after)
        raise InputError(f"bad {self._what} at {place}: {problem}\n  {shown}\n  {' ' * len(before)}^")

    def unknown(self, what: str, name: str, known: Collection[str], at: int) -> NoReturn:
        self.fail(f"unknown {what} '{name[:_CONTEXT]}'{suggestion(name, known)}", at)

    def expected(self, what: str) -> NoReturn:
        if self.position == len(self.text):
            self.fail(f"expected {what}, but the text ends")
        self.fail(f"expected {what}, found {(self.peek_word() or self.text[self.position])[:_CONTEXT]!r}")

    def at(self, token: str) -> bool:
        return self.text.startswith(token, self.position)

    def accept(self, token: str) -> bool:
        found = self.text.startswith(token, self.position)
        if found:
            self._move(self.position + len(token))
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.expected(f"'{token}'")

    def finish(self) -> None:
        if self.position < len(self.text):
            self.expected(f"the end of the {self._what}")

    def match(self, pattern: re.Pattern[str]) -> str | None:
        found = pattern.match(self.text, self.position)
        if not found:
            return None
        self._move(found.end())
        return found.group()

    def peek_word(self) -> str:
        found = _WORD.match(self.text, self.position)
        return found.group() if found else ""

    def accept_word(self, word: str) -> bool:
        return self.peek_word() == word and self.accept(word)

    def word(self, what: str) -> str:
        return self.match(_WORD) or self.expected(what)

    def choice(self, what: str, known: Collection[str]) -> str:
        start = self.position
        name = self.word(f"{'an' if what[0] in 'aeiou' else 'a'} {what}")
        return name if name in known else self.unknown(what, name, known, start)

    def at_digit(self) -> bool:
        return _DECIMAL.match(self.text, self.position) is not None

    def natural(self, what: str, most: int = INT64_MAX, *, decimal: bool = False) -> int:
        start = self.position
        digits = self.match(_DECIMAL if decimal else _NUMBER) or self.expected(what)
        base = 16 if digits.startswith("0x") else 10
        digits = digits.removeprefix("0x").lstrip("0") or "0"
        if len(digits) > 20 or int(digits, base) > most:
            self.fail(f"{what} is at most {most}", start)
        return int(digits, base)

    def integer(self, what: str, most: int = INT64_MAX) -> int:
        return -self.natural(what) if self.accept("-") else self.natural(what, most)

    def items(self, opener: str, item: Callable[[], T]) -> list[T]:
        """A comma-separated list in brackets, which may be empty."""
        self.expect(opener)
        closer = _CLOSERS[opener]
        if self.accept(closer):
            return []
        found = [item()]
        while not self.accept(closer):
            if not self.accept(","):
                self.expected(f"',' or '{closer}'")
            found.append(item())
        return found

    def attribute_text(self) -> str:
        """The text up to a comma or an outer bracket, or to the end of its own brackets or quotes."""
        start = end = self.position
        awaited: list[str] = []
        while found := _BRACKETED.match(self.text, end):
            token = found.group()
            if not awaited and token in (",", ">", ")", "]", "}"):
                break
            if token in _CLOSERS:
                awaited.append(_CLOSERS[token])
                if len(awaited) > MAX_DEPTH:
                    self.fail(f"nested more than {MAX_DEPTH} deep", end)
            elif token in _CLOSERS.values() and token != awaited.pop():
                self.fail(f"unbalanced '{token}'", end)
            end = found.end()
            if not awaited and token[-1] in '>)]}"':
                break
        self._move(end)
        if self.at('"') and (awaited or end == start):
            self.fail("this string never ends")
        if awaited or end == start:
            self.expected(f"'{awaited[-1]}'" if awaited else "an attribute")
        return re.sub(r"\s*\n\s*", " ", self.text[start:end].strip())

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self.fail(f"nested more than {MAX_DEPTH} deep")
        yield
        self._depth -= 1

    def _move(self, position: int) -> None:
        blank = _BLANK.match(self.text, position)
        self.position = blank.end() if blank else position


def suggestion(name: str, known: Collection[str]) -> str:
    """A clause that offers the nearest known name, or nothing."""
    from difflib import get_close_matches

    folded = {option.lower(): option for option in sorted(known)}
    nearest = get_close_matches(name[:_CONTEXT].lower(), folded, n=1)
    return f"; did you mean '{folded[nearest[0]]}'?" if nearest else ""
