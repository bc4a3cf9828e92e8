"""Finding the lists in the text of a type, an attribute or a pass pipeline, whatever its dialect."""

import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|->|[<>]= |[<>()\[\]{},]')
_OPENERS, _CLOSERS = frozenset("<([{"), frozenset(">)]}")


def closing(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in _OPENERS) - (token[0] in _CLOSERS)
        if depth == 0:
            return token.end()
    raise ValueError(f"unclosed bracket in {text[start : start + 80]!r}")


def lists(text: str) -> Iterator[list[Span]]:
    """The items of each bracketed list, inner lists first, and last those of the text itself."""
    open_lists: list[list[int]] = [[-1]]
    for token in _TOKEN.finditer(text):
        if token[0] in _OPENERS:
            open_lists.append([token.start()])
        elif token[0] == ",":
            open_lists[-1].append(token.start())
        elif token[0] in _CLOSERS and len(open_lists) > 1:
            yield _between(text, [*open_lists.pop(), token.start()])
    yield _between(text, [*open_lists[0], len(text)])


def items(text: str) -> list[str]:
    """The text, split at the commas that are outside all brackets."""
    *_, outermost = lists(text)
    return [text[start:end].strip() for start, end in outermost]


def _between(text: str, marks: list[int]) -> list[Span]:
    spans = [(before + 1, after) for before, after in pairwise(marks)]
    return [(start, end) for start, end in spans if text[start:end].strip()]
