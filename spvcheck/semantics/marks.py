"""Scalars that are poison, or whose value Vulkan does not promise.

The mark is kept in the scalar, so that every op which moves data moves the mark too. A marked scalar is
negative where no other can be: an integer in its bits, and a float in its error.
"""

import numpy as np

from spvcheck.semantics.ops.reals import Array

UNPROMISED, POISON = 1, 2
"""The bits of a mark."""


def split(array: Array) -> tuple[Array, Array | None]:
    """The scalars without their marks, and the marks if there are any."""
    is_float = array.dtype != object
    where = (array["error"] if is_float else array) < 0
    if not np.count_nonzero(where):
        return array, None
    plain, marks = array.copy(), np.zeros(array.shape, np.int8)
    if is_float:
        marks[where], plain["error"][where] = -array["error"][where], 0
    else:
        marks[where], plain[where] = ~array[where] & 3, ~array[where] >> 2
    return plain, marks


def marked(array: Array, more: Array) -> Array:
    """With more marks. Those that do not go lane by lane reach every lane of their trial."""
    plain, marks = split(array)
    if more.shape != array.shape:
        more = np.bitwise_or.reduce(more.reshape(len(more), -1), axis=1).reshape(-1, *(1,) * (array.ndim - 1))
    marks = np.broadcast_to(more if marks is None else marks | more, array.shape)
    result, where = plain.copy(), marks != 0
    if array.dtype != object:
        result["error"][where] = -marks[where]
    else:
        result[where] = ~(plain[where] << 2 | marks[where].astype(object))
    return result
