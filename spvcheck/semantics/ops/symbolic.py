"""What an op's symbolic meaning talks to. Its values are the interpreter's arrays, of one trial, of terms."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Protocol

import numpy as np

from spvcheck.ir.builtin import Type
from spvcheck.ir.kernel import Op, Region, Value, scalar_of
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.symbolic.bitvectors import is_oversized
from spvcheck.semantics.symbolic.ieee754 import Encoding, encoding_of
from spvcheck.semantics.symbolic.terms import FALSE, Term, all_of, ite


class Prover(Protocol):
    """Runs all inputs at once. Floats are their bits."""

    trials: int
    active: Term
    """When control comes to the current op."""

    def width(self, type_: Type) -> int: ...

    def undefined(self, when: Term) -> None:
        """Leave out the inputs for which this op is undefined."""

    def poison(self, when: Term) -> None:
        """Leave out those for which it gives poison. The source may yet be defined, so a proof says so."""

    def unpromised(self, when: Term, limit: str = ...) -> None:
        """Leave out the inputs of which Vulkan promises nothing. `limit` says what is left."""

    def turns(self) -> Callable[[Term], Term]:
        """For one run of a loop: from when it wants one more turn to when it gets it, within a bound."""

    def allocate(self, type_: Type) -> Array: ...

    def written(self, memory: Array) -> Array:
        """When each of a memref's scalars holds a value."""

    def run(self, region: Region, arguments: Sequence[Array], when: Term = ...) -> list[Array]: ...


Symbolic = Callable[..., Array | Sequence[Array]]
"""From the prover, the op and its operands to its result or results."""


def lanewise(meaning: Callable[..., Term | tuple[Term, ...]]) -> Symbolic:
    """From a meaning that takes the prover, the op and one lane of each operand."""

    def run(m: Prover, op: Op, *operands: Array) -> Array | Sequence[Array]:
        each = np.frompyfunc(lambda *lanes: meaning(m, op, *lanes), len(operands), len(op.results))
        results: Array | Sequence[Array] = each(*operands)
        return results

    return run


def encoding(value: Value) -> Encoding:
    return encoding_of(scalar_of(value.type))


def held(term: Term) -> Array:
    """A scalar value."""
    return np.full(1, term, object)


def either(condition: Term, yes: Array, no: Array) -> Array:
    return np.asarray(np.frompyfunc(lambda a, b: ite(condition, a, b), 2, 1)(yes, no))


def read(m: Prover, array: Array, indices: Sequence[Array]) -> Array:
    """The part that the indices select. Those out of bounds are undefined."""
    part = None
    for where, when in _places(m, array, indices):
        part = array[where].copy() if part is None else either(when, array[where], part)
    first: tuple[slice | int, ...] = (slice(None), *[0] * len(indices))
    return array[first].copy() if part is None else part


def write(m: Prover, array: Array, indices: Sequence[Array], part: Array, condition: Term) -> None:
    for where, when in _places(m, array, indices):
        array[where] = either(condition & when, part, array[where])


def _places(
    m: Prover, array: Array, indices: Sequence[Array]
) -> Iterator[tuple[tuple[slice | int, ...], Term]]:
    axes = []
    for (index,), size in zip(indices, array.shape[1:], strict=False):
        m.undefined(is_oversized(index, size))
        reach = range(min(size, 1 << index.width))
        choices = ((at, index.eq(at)) for at in (reach if index.known is None else reach[index.known :][:1]))
        axes.append([(at, when) for at, when in choices if when is not FALSE])
    for steps in product(*axes):
        yield (slice(None), *(at for at, _ in steps)), all_of(when for _, when in steps)
