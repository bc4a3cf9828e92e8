"""What a kernel computes for one input by the prover's meanings, which are apart from the interpreter's."""

from collections.abc import Sequence

import numpy as np

from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Value
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.symbolic.evaluation import evaluate, ordered
from spvcheck.semantics.symbolic.source import Source
from spvcheck.semantics.symbolic.terms import FALSE, Term, UnmodelledError


class SourceWithPoison(Source):
    poisons = FALSE
    """When some op gives poison, whether it is used or not."""

    def poison(self, when: Term) -> None:
        super().poison(when)
        self.poisons |= self.active & when


def gives_poison(case: KernelCase, trial: int) -> bool:
    """False if the prover cannot tell."""
    source = _source(case)
    return source is not None and _evaluated(source, trial, [source.poisons]) == [1]


def agrees_with_interpreter(case: KernelCase, trial: int, value: Value) -> bool:
    """On an output. False if the prover cannot tell, or has no meaning of its own for some op."""
    entries = (entry_of(op) for op in case.operations)
    if any(one.symbolic is one.meaning and one.kind != "constant" for one in entries):
        return False
    if (source := _source(case)) is None:
        return False
    expected = np.ravel(interpret(case).values[value][trial]).tolist()
    return _evaluated(source, trial, [source.premise, *source.values[value].flat]) == [1, *expected]


@np.errstate(all="ignore")
def _source(case: KernelCase) -> SourceWithPoison | None:
    try:
        return SourceWithPoison(case) if case.launch.invocations == 1 else None
    except (UnmodelledError, RecursionError):
        return None


def _evaluated(source: Source, trial: int, roots: Sequence[Term]) -> list[int | None]:
    given: dict[Term, int] = {}
    for id in source.inputs:
        given |= source.assignment(id, np.ravel(interpret(source.case).inputs[id][trial]).tolist())
    values = evaluate(ordered(roots), given.__getitem__)
    return [values[root] for root in roots]
