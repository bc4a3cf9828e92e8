"""Reductions for what few kernels have: a launch, and passes before the conversion."""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.ir.kernel import INPUT, KernelCase, Launch, Op, walk
from spvcheck.semantics import dataflow
from spvcheck.semantics.ops.launch import AXES, BARRIER, IDS


def plainer(case: KernelCase) -> Iterator[KernelCase]:
    """Most faults need neither, and are then the very findings that plain kernels make."""
    if case.launch != Launch() or any(op.name in (*IDS, BARRIER) for op in walk(case.ops)):
        yield _one_invocation(case)
    if case.before:
        yield replace(case, before=())
        for name in case.before:
            yield replace(case, before=tuple(other for other in case.before if other != name))


def traits(case: KernelCase) -> set[str]:
    several = {"with several invocations"} if case.launch != Launch() else set()
    return several | {f"with {flag} first" for flag in case.before}


def _one_invocation(case: KernelCase) -> KernelCase:
    """Any one of them: its ids become inputs."""
    inputs = []
    for op in walk(case.ops):
        if op.name in IDS:
            axis = AXES.index(op.attributes[0])
            size, count = case.launch.workgroup[axis], case.launch.groups[axis]
            ranges = ((0, size - 1), (0, count - 1), (0, size * count - 1), (size, size), (count, count))
            inputs.append(Op(INPUT, (), op.results, ranges[IDS.index(op.name)]))
    rest = dataflow.rewrite(case.ops, lambda op: [] if op.name in (*IDS, BARRIER) else [op])
    return replace(case, ops=(*inputs, *rest), launch=Launch())
