"""The inputs for which a kernel goes wrong: in words, or as arrays if those would be too many."""

from collections.abc import Iterable, Mapping
from math import prod

import numpy as np

from spvcheck.errors import InputError
from spvcheck.families.files import npz
from spvcheck.ir.kernel import KernelCase, extents
from spvcheck.ir.program import Value
from spvcheck.oracles import comparison
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops.reals import Array

MOST_SHOWN_SCALARS = 40


def is_large(values: Iterable[Value]) -> bool:
    return sum(prod(extents(value.type)) for value in values) > MOST_SHOWN_SCALARS


def arrays(values: Iterable[Value], bits: Mapping[int, Array], index_width: int) -> tuple[Array, ...]:
    """As `--inputs` takes them, with zeros where there are no bits. None if NumPy lacks one of the types."""
    try:
        return tuple(
            npz.array_of(bits.get(one.id, np.zeros(extents(one.type), object)), one.type, index_width)
            for one in values
        )
    except InputError:
        return ()


def of_buffers(case: KernelCase, failure: Failure) -> tuple[Array, ...]:
    """For the kernel as it is printed, with only buffers as arguments. None if they are small."""
    buffers = expand(case).buffers
    if not is_large(one.memref for one in buffers):
        return ()
    case, failure = as_tested(case, failure)
    trials = np.array([failure.evidence["trial"]])
    bits = {one.memref.id: comparison.initial_bits(case, one, trials) for one in buffers}
    return arrays((one.memref for one in buffers), bits, case.options.index_width)
