"""The order in which a kernel's reductions are tried, and what counts as smaller."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from spvcheck.families.kernels import launching, pipelines, resizing, simplifying, traits
from spvcheck.families.kernels.cutting import Cutter
from spvcheck.ir.builtin import I1, MemRefType, Type, VectorType
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import ARGUMENT, INPUT, OUTPUT, KernelCase, Op, Value, scalar_of, walk
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics import dataflow
from spvcheck.semantics.inputs import width_of
from spvcheck.semantics.interpreter import defined_as_drawn, obstacle
from spvcheck.semantics.machine import MOST_TURNS
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.memory import ALLOCATORS
from spvcheck.semantics.ops.vectors import DYNAMIC

FEW_TURNS = 24
"""Many cuts leave a loop endless. Where a kernel does with this many turns, so must its candidates."""

_HOST = (INPUT, OUTPUT, ARGUMENT, *ALLOCATORS.values())
_HINTED = ("memref.load", "memref.store")
_ROUTES = ("gpu", "lean", "func")


def suspects(case: KernelCase, failure: Failure | None) -> tuple[Op, ...]:
    """The ops that can have had a part in the failure."""
    number = failure.evidence.get("value") if failure else None
    wrong: list[Value] = [value for op in case.ops for value in op.results if value.id == number]
    ops = dataflow.slice_of(case.ops, wrong[0]) if wrong else ()
    # A stray store lies outside the slice. Local memrefs have no guard bytes to give it away.
    exposed = len(ops) <= 1 or any(op.name in ALLOCATORS.values() for op in ops)
    return case.ops if exposed else ops


def smaller(case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
    case = _routed(case)
    return _lighter(case, map(_routed, _candidates(case, failure)))


def _routed(case: KernelCase) -> KernelCase:
    """With the route that it really takes, which must not change just because an op goes."""
    return replace(case, route=pipelines.newest_route(case))


def finer(case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
    """Keep just the failing input vector, and make it plain. Until now the others have helped."""
    cutter = Cutter(case, failure.evidence.get("trial"))
    if not cutter.bits:
        return iter(())
    pinned = replace(cutter.finish(case.ops), seed=None)
    return _lighter(case, chain(simplifying.inputs(pinned), [pinned]))


def _lighter(case: KernelCase, candidates: Iterable[KernelCase]) -> Iterator[KernelCase]:
    bound, seen = weight(case), {case}
    turns = next((turns for turns in (FEW_TURNS, MOST_TURNS) if _is_defined(case, turns)), None)
    for candidate in candidates:
        if candidate not in seen and candidate.ops and dataflow.is_scoped(candidate.ops):
            seen.add(candidate)
            if weight(candidate) < bound and (turns is None or _is_defined(candidate, turns)):
                yield candidate


def _is_defined(case: KernelCase, most_turns: int) -> bool:
    return obstacle(case) is not None or bool(defined_as_drawn(case, most_turns).any())


def _candidates(case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
    yield from launching.plainer(case)
    cutter, ops = Cutter(case, failure.evidence.get("trial")), suspects(case, failure)
    pinned = cutter.finish(case.ops) if cutter.bits else case
    if len(cutter.work) <= 2:
        yield from _plainest(pinned)
    inputs = {op.result.type: op for op in ops if op.name == INPUT}
    pieces = [*map(cutter.alone, inputs.values()), *(cutter.isolations(ops) if len(cutter.work) > 1 else ())]
    # With plain settings, pieces share one run of the tools, and most are then as small as they get.
    yield from map(simplifying.plainly_set, pieces)
    unusual = case.route != "gpu" or case.target.version != DEFAULT_TARGET.version
    if unusual and failure.kind != "wrong-result":
        yield from pieces
    yield cutter.finish(ops)
    if failure.kind == "wrong-result":
        yield from (cutter.compared(op) for op in cutter.work[:-1] if traits.disorder(op, case.target))
    if dataflow.prune(case.ops) != case.ops:
        cutter = Cutter(case, failure.evidence.get("trial"), keep_unused=True)
        yield from (cutter.alone(op) for op in cutter.work if op.regions)
    yield from cutter.deletions()
    yield from cutter.shortcuts()
    for simplify in (simplifying.settings, simplifying.types, simplifying.memrefs, simplifying.attributes):
        yield from simplify(pinned)
    yield from resizing.shorter(pinned)
    if case.target != DEFAULT_TARGET:
        # An element that is emulated in one storage class may be native in a plainer one.
        yield from (replace(one, target=DEFAULT_TARGET) for one in simplifying.memrefs(pinned))
    yield replace(pinned, route="lean")


def _plainest(case: KernelCase) -> list[KernelCase]:
    """Many steps at once, towards where most reductions end."""
    for simplify in (simplifying.memrefs, simplifying.attributes):
        case = min((case, *simplify(case)), key=weight)
    scalar = min((case, *islice(simplifying.types(case), 1)), key=weight)
    return sorted(
        dict.fromkeys(map(simplifying.plainly_set, (scalar, *simplifying.types(scalar)))), key=weight
    )[:8]


def weight(case: KernelCase) -> tuple[int, ...]:
    """Native types are plainer than emulated ones, so that emulation is blamed only where it matters."""
    ops, target = list(walk(case.ops)), case.target
    work = [op for op in ops if op.name not in _HOST]
    return (
        len(work),
        sum(len(op.results) + len(op.operands) for op in ops if op.regions)
        + sum(op.name == OUTPUT for op in ops),
        len(traits.setting_traits(case)) + (case.options != Options()),
        sum(DYNAMIC in op.attributes or (op.name in _HINTED and bool(op.attributes)) for op in ops),
        # One comparison is the plainest way to see an emulated integer's upper bits.
        any(traits.disorder(op, target) for op in work[:-1]) and work[-1].name != "arith.cmpi",
        sum(_plainness(value.type, case) for op in ops for value in op.results),
        sum(
            OPS[op.name].variants.index(op.attributes[0])
            for op in ops
            if op.name in OPS and OPS[op.name].variants
        ),
        len(target.capabilities) + len(target.extensions) + (target.version != DEFAULT_TARGET.version),
        _ROUTES.index(case.route),
        len(ops),
        case.seed is not None,
        sum(_oddness(op, case) for op in case.ops if op.name in (INPUT, ARGUMENT) and case.seed is None),
    )


def _oddness(op: Op, case: KernelCase) -> int:
    """Of the pinned input. Positive numbers are plainer than negative ones, and the least is the oddest."""
    scalar = scalar_of(op.result.type)
    plain, sign = (
        simplifying.plain_bits(scalar, case.options.index_width),
        1 << width_of(scalar, case.options.index_width) - 1,
    )
    return sum(
        (plain.index(bits) if bits in plain else 8) + 16 * (bits >= sign > 1) + 16 * (bits == sign > 1)
        for bits in dict(case.pinned).get(op.result.id, ())
    )


def _plainness(type_: Type, case: KernelCase) -> int:
    scalar = scalar_of(type_)
    ladder = simplifying.INTEGERS if scalar in simplifying.INTEGERS else simplifying.FLOATS
    cost = 16 * len(traits.qualities(type_, case.target)) + (ladder.index(scalar) if scalar in ladder else 8)
    if scalar == I1:
        cost += 32  # As much as an emulated byte, which is what it is kept in.
    if isinstance(type_, MemRefType):
        cost += len(str(type_.layout or "")) + (type_.space if isinstance(type_.space, int) else 0)
        type_ = type_.element
    return cost + (type_.lanes if isinstance(type_, VectorType) else 0)
