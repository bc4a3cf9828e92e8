"""A kernel's parts, by which campaigns learn what to avoid, and the kernel without some of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import count, pairwise

from spvcheck.families.kernels import kernel_traits as traits
from spvcheck.families.kernels.candidates import Candidates
from spvcheck.families.kernels.kernel_avoiding import without
from spvcheck.families.kernels.kernel_shrinking import suspects, type_case
from spvcheck.ir.builtin import I1, I32, IntegerType, MemRefType, Type, VectorType
from spvcheck.ir.kernel import KernelCase, is_memref, kernel, scalar_of
from spvcheck.ir.program import Operation, Value, next_id, types_of, values_of
from spvcheck.ir.target import VERSIONS
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.dataflow import has_effects, written_arguments
from spvcheck.semantics.ops import ENTRIES, fastmath
from spvcheck.semantics.ops.syntax import like
from spvcheck.triage.cause import QUALITY
from spvcheck.triage.family import DrawConfig
from spvcheck.triage.steering import Labels, Part

_FETCH, _RETURN = "memref.load", "memref.store"
"""What the host's values pass through, and so what a diagnostic about them names."""
_HOST = "of the host"
_LEAST = (1, 3)
"""The version that subgroups, matrices and physical buffers need."""
_DETAILS = ("three lanes", "four lanes")
"""Like fastmath flags, these vary from use to use of an op, and seldom make it new ground."""


def parts(case: KernelCase, failure: Failure | None) -> list[Part]:
    """One for each op, and then for each argument and result. With a failure, of those that it suspects."""
    if failure and failure.kind == "layout":
        short, ops = type_case(case, failure).type, [*case.operations, *traits.transfers(case)]
        every = _parts(case, case)
        return [
            part for part, op in zip(every, ops, strict=True) if short in types_of(values_of(op))
        ] or every
    return _parts(case, suspects(case, failure))


@lru_cache(maxsize=256)
def _parts(case: KernelCase, sliced: KernelCase) -> list[Part]:
    ops, target = sliced.operations, case.target
    companions = map(traits.companion, {op.name: op for op in ops}.values())
    shared: set[str] = {*traits.setting_traits(case), *traits.route_traits(case), *companions}
    shared |= {target.vce, *(_since(version) for version in VERSIONS[1:] if version <= target.version)}
    around = _surroundings(sliced)
    hosted = [f"{_HOST}: a buffer" if is_memref(one) else _FETCH for one in sliced.arguments]
    subjects = [*(op.name for op in ops), *hosted, *[_RETURN] * len(sliced.results)]
    made: dict[object, Part] = {}
    found = []
    for place, (op, own) in enumerate(traits.traits_by_op(case, sliced, None)):
        types = [_of_type("takes", value.type) for value in op.operands]
        types += [_of_type("gives", value.type) for value in op.results]
        further = frozenset(around[id(op)] if place < len(ops) else [_HOST]).union(*types)
        # Many ops of a kernel are alike, and then share one part.
        if (key := (subjects[place], own, further)) not in made:
            details = {*_DETAILS, *(f"`{flag}`" for flag in fastmath.flags_of(op))}
            qualities = frozenset(one for one in own if one.role == QUALITY and one.name not in details)
            made[key] = Part(
                subjects[place], qualities, frozenset[str]().union(own, shared, further) - qualities
            )
        found.append(made[key])
    return found


def _since(version: tuple[int, int]) -> str:
    return "SPIR-V {}.{} or later".format(*version)


@lru_cache(maxsize=1024)
def _of_type(side: str, type_: Type) -> Labels:
    """What the traits leave out, as the plainest or as a detail."""
    scalar = scalar_of(type_)
    labels = [str(scalar), type(scalar).__name__, type(type_).__name__]
    labels += [f"memory space {type_.space}"] if isinstance(type_, MemRefType) else []
    return frozenset(f"{side} {label}" for label in labels)


def _surroundings(case: KernelCase) -> dict[int, set[str]]:
    """By the `id()` of each op: what it holds, what holds it, and what uses its results."""
    found: dict[int, set[str]] = defaultdict(set)
    makers = {value: op for op in case.operations for value in op.results}
    for op in case.operations:
        for value in op.operands:
            if maker := makers.get(value):
                found[id(maker)].add(f"before {op.name}")
                found[id(op)].add(f"after {maker.name}")
        for inner in list(case.reached([op]))[:-1] if op.regions or op.callee else ():
            found[id(inner)].add(f"in {op.name}")
            found[id(op)].update([f"around {inner.name}", *["around a region"] * bool(inner.regions)])
    return found


def mended(case: KernelCase, faults: Mapping[int, Labels], config: DrawConfig) -> Iterator[KernelCase]:
    """First what loses nothing. Ops go only while most of them stay, and no invocations can race."""
    ops, matched = case.operations, frozenset[str]().union(*faults.values())
    for earlier, version in pairwise(() if config.target else VERSIONS):
        if _since(version) in matched and all(traits.entry(op).version <= earlier >= _LEAST for op in ops):
            yield replace(case, target=replace(case.target, version=earlier))
    if any(f"with --{name}" in matched for name in case.passes) and not config.aim.passes:
        yield replace(case, passes=())
    if case.launch.invocations > 1:
        return
    results = enumerate(case.results, len(ops) + len(case.arguments))
    if narrow := [value for place, value in results if place in faults and _can_widen(value.type)]:
        yield _widened(case, narrow)
    blamed = [op for place, op in enumerate(ops) if place in faults]
    # Without its stores, local memory would be read before it is written.
    if any(map(has_effects, blamed)) and any(traits.entry(op).kind == "allocation" for op in ops):
        return
    if 0 < 2 * len(blamed) <= len(traits.working_ops(case)):
        rest = Candidates(case, None).of(without(case, blamed), prune=False)
        yield from [rest] if rest and _is_rich(rest) else ()


def _is_rich(case: KernelCase) -> bool:
    kinds = {traits.entry(op).kind for op in case.operations}
    return bool(kinds - {"constant", "allocation"}) and bool(case.results or written_arguments(case))


def _can_widen(type_: Type) -> bool:
    scalar = type_.element if isinstance(type_, VectorType) and len(type_.shape) == 1 else type_
    return isinstance(scalar, IntegerType) and scalar.width < 32 and not scalar.signedness


def _widened(case: KernelCase, narrow: list[Value]) -> KernelCase:
    """The ops that make these results are still tested, where it is storing them that is at fault."""
    ids = count(next_id(case.module))
    casts: dict[Value, Operation] = {}
    for value in narrow:
        entry = ENTRIES["arith.extui" if scalar_of(value.type) == I1 else "arith.extsi"]
        casts[value] = entry.make([value], [Value(next(ids), like(value.type, I32))])
    results = [casts[value].result if value in casts else value for value in case.results]
    return replace(
        case, module=kernel(case.arguments, [*case.ops, *casts.values()], results, case.module.entry.body)
    )
