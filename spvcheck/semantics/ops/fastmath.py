"""The `fastmath` flags of float ops."""

from functools import lru_cache

import numpy as np

from spvcheck.ir.program import Operation
from spvcheck.semantics.ops.reals import Array

NAME = "fastmath"
FLAGS = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
"""In the order in which MLIR prints them. `fast` stands for all."""
INEXACT = frozenset({"reassoc", "arcp", "contract", "afn"})
"""They allow another formula, which need not give the same for a NaN or an infinity."""


def flags_of(op: Operation) -> frozenset[str]:
    return _parsed(op.get(NAME) or "")


def forbidden(flags: frozenset[str], values: Array) -> Array:
    """The operands or results that make the op's result poison."""
    return np.asarray((np.isnan(values) & ("nnan" in flags)) | (np.isinf(values) & ("ninf" in flags)))


@lru_cache(maxsize=256)
def _parsed(text: str) -> frozenset[str]:
    words = text.partition("<")[2].rstrip(">").replace(",", " ").split()
    return frozenset(flag for flag in FLAGS if flag in words or "fast" in words)
