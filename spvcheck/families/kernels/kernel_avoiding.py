"""A failing kernel without one cause. If it still fails, that cause does not explain the failure."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from spvcheck.families.kernels import kernel_traits as traits
from spvcheck.families.kernels.candidates import Candidates
from spvcheck.families.kernels.kernel_shrinking import suspects
from spvcheck.ir.kernel import KernelCase, is_returnable
from spvcheck.ir.program import Operation, Value, used_in, values_of
from spvcheck.ir.rewriting import returning, substitute, swap
from spvcheck.oracles import proof
from spvcheck.oracles.refinement import as_tested
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.matrix_buffers import is_matrix

OTHER_INPUTS = 2
"""How many input vectors outside a blamed corner are tried."""


def avoiding(case: KernelCase, failure: Failure, blame: frozenset[str]) -> Iterator[KernelCase]:
    """Without the ops that have the blamed traits; and with them, on inputs outside the blamed corner."""
    if failure.kind in ("layout", "hang"):
        return
    proved = failure.property == proof.DEFINED or proof.COUNTEREXAMPLE in failure.evidence
    case, failure = as_tested(case, failure)
    trial, sliced = failure.evidence.get("trial"), suspects(case, failure)
    blamed = _blamed_ops(case, sliced, trial, blame)
    # What the host does cannot be left out.
    if not blamed or not set(map(id, blamed)) <= set(map(id, sliced.operations)):
        return
    others = [Candidates(case, trial).of(without(sliced, blamed), prune=False)]
    # A matrix that loses its op gets a load, which may be blamed in its turn, without end.
    if others[0] and 0 < _matrix_ops(sliced) <= _matrix_ops(others[0]):
        others = []
    # Upper bits matter only to the ops that read them. Without those, their maker must be right.
    made = {
        value for op in blamed if traits.wrong_upper_bits(op, case.target) in blame for value in op.results
    }
    if readers := [op for op in sliced.operations if not made.isdisjoint(op.operands)]:
        others.append(Candidates(case, trial).of(without(sliced, readers), prune=False))
    if trial is not None and case.seed is not None:
        for other in islice(_other_trials(case, blamed, trial, blame), OTHER_INPUTS):
            pinned = Candidates(case, other).of(sliced.module)
            others.append(pinned and replace(pinned, seed=None))
    yield from (replace(one, prove=proved and one.seed is not None) for one in others if one and one.ops)


def _matrix_ops(case: KernelCase) -> int:
    return sum(any(map(is_matrix, values_of(op))) for op in case.operations)


def _blamed_ops(
    case: KernelCase, sliced: KernelCase, trial: int | None, blame: frozenset[str]
) -> list[Operation]:
    """Those with all that the blame says of an op. It may also name settings, and other ops."""
    by_op = list(traits.traits_by_op(case, sliced, trial))
    wanted = {trait for _, own in by_op for trait in own if trait in blame}
    most = max((len(wanted & own) for _, own in by_op), default=0)
    return [op for op, own in by_op if len(wanted & own) == most > 0]


def without(case: KernelCase, blamed: Sequence[Operation]) -> Operation:
    """The ops of their regions stay, and what fed them is still observed.

    A value that the host can read back is returned. Another takes the place of a result of its type.
    """
    module, alone = case.module, case.launch.invocations == 1
    forwarded: dict[Value, Value] = {}
    for op in blamed:
        given = [*(value for block in op.blocks for value in block.yields), *op.operands]
        for result in op.results if not alone or op not in case.ops else ():
            same = next((value for value in given if value.type == result.type), result)
            forwarded[result] = forwarded.get(same, same)
    # Inner ops come first, so an outer one is opened without them.
    bodies: dict[int, Sequence[Operation]] = {}
    for op in blamed:
        bodies[id(op)] = [one for block in swap(op, bodies).blocks for one in block.body]
    module = substitute(swap(module, bodies), forwarded)
    if not alone:
        return module
    function = module.entry.ops[-1]
    used = used_in(function)
    loose = [value for op in function.entry.body for value in op.results if value not in used]
    results = [*function.entry.yields, *filter(is_returnable, loose)]
    return module.holding([*module.entry.body, returning(function, results)])


def _other_trials(
    case: KernelCase, blamed: Sequence[Operation], trial: int, blame: frozenset[str]
) -> Iterator[int]:
    """Later ones, in which no blamed op is in the blamed corner. The earlier ones have passed."""
    corner = {one for op in blamed for one in traits.corners(case, op, trial) if one in blame}
    promised = interpret(case).promised
    for other in range(trial + 1, len(promised)) if corner else ():
        if promised[other] and not any(corner <= traits.corners(case, op, other) for op in blamed):
            yield other
