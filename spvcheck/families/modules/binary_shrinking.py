"""The reducer's passes for a binary. Only candidates that spirv-val accepts reach the deserializer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from spvcheck.families.modules.binary_causes import shapes
from spvcheck.ir.binary import Binary
from spvcheck.ir.spirv_module import BinaryCase
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.binary_edits import BinaryEditor
from spvcheck.reduce.binary_passes import PASSES, skeletons
from spvcheck.reduce.reducer import below
from spvcheck.tools import producers
from spvcheck.tools.validator import ValidatorFailedError

_OPTIMIZATIONS = (
    ("--inline-entry-points-exhaustive", "--eliminate-dead-functions", "--merge-blocks"),
    ("--scalar-replacement", "--ssa-rewrite", "--eliminate-dead-code-aggressive"),
    ("--eliminate-dead-members",),
)
"""What spirv-opt does better than an edit of one instruction."""


def smaller(case: BinaryCase, failure: Failure) -> Iterator[BinaryCase]:
    serializes = failure.evidence.get("step") != 0
    candidates = (BinaryCase(data, serializes=serializes) for data in _candidates(case.data))
    return (one for one in below(case, candidates, _size) if is_valid(one) and shapes(one) <= shapes(case))


def renumbered(case: BinaryCase) -> Iterator[BinaryCase]:
    """With ids from 1 up, as they read best."""
    compact = producers.optimize(case.data, ("--compact-ids",))
    if not case.origin and compact and Binary.decode(compact).bound < Binary.decode(case.data).bound:
        yield replace(case, data=compact)


def is_valid(case: BinaryCase) -> bool:
    with suppress(ValidatorFailedError):
        return producers.first_error(case.data) is None
    return False


def bulk(case: BinaryCase) -> int:
    """Falls whenever the binary has lost a fifth."""
    return (len(case.data) ** 3).bit_length()


def _candidates(data: bytes) -> Iterator[bytes]:
    binary = Binary.decode(data)
    yield from map(Binary.encode, skeletons(binary))
    # What an edit leaves unused may be the very thing at fault, so edits are tried again without sweeping.
    for sweeps in (True, False):
        for simplify in PASSES:
            yield from map(Binary.encode, simplify(BinaryEditor(binary, sweeps=sweeps)))
    yield from filter(None, (producers.optimize(data, passes) for passes in _OPTIMIZATIONS))


def _size(case: BinaryCase) -> tuple[int, ...]:
    listed = Binary.decode(case.data).instructions
    declarations = next((at for at, one in enumerate(listed) if one.opname == "OpFunction"), len(listed))
    masks = sum(
        bool(one.operands[start]) for one in listed for kind, start, _ in one.fields() if "Control" in kind
    )
    return len(listed) - declarations, declarations, len(case.data), masks
