"""Where packed elements lie in words, and how to read and write one without touching its neighbours.

The functions use only operators, so the same code runs on ints, on z3 terms and on SPIR-V values.
`>>` may be logical or arithmetic. `bits` divides `word_bits`.
"""

from typing import Any, TypeVar

Value = TypeVar("Value", bound=Any)


def locate(position: Value, bits: int, word_bits: int) -> tuple[Value, Value]:
    """The word that holds the element at a position, and the element's lowest bit in that word."""
    per_word = word_bits // bits
    return position // per_word, position % per_word * bits


def store_masks(value: Value, shift: Value, bits: int) -> tuple[Value, Value]:
    """`keep` and `put`, such that `word & keep | put` stores the low `bits` of `value` at `shift`."""
    ones = (1 << bits) - 1
    low: Any = (shift & 0) | ones
    return ~(low << shift), (value & ones) << shift


def extract(word: Value, shift: Value, bits: int) -> Value:
    """The element at `shift`, zero-extended."""
    element: Value = (word >> shift) & ((1 << bits) - 1)
    return element
