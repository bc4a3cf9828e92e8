"""The order in which the reducer's passes are tried on a kernel, and what counts as smaller."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from math import prod

from spvcheck.families.kernels import kernel_traits as traits
from spvcheck.families.kernels import pipelines
from spvcheck.families.kernels.candidates import Candidates, input_oddness, plainer_inputs
from spvcheck.families.kernels.subgroup_shrinking import PLAINEST_SIZE, single_exchanges, with_small_subgroups
from spvcheck.families.types import FAMILY as TYPES
from spvcheck.ir.builtin import BF16, I1, I64, MemRefType, Type, VectorType
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.kernel import KernelCase, Launch, extents, is_memref, is_returnable, kernel, scalar_of
from spvcheck.ir.program import Block, Operation, Value, next_id
from spvcheck.ir.rewriting import swap
from spvcheck.ir.target import DEFAULT_TARGET, Target, with_capabilities
from spvcheck.oracles.array_lengths import memrefs
from spvcheck.oracles.special_values import SPECIAL
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.attribute_passes import plainer_forms
from spvcheck.reduce.block_passes import plainer_branches
from spvcheck.reduce.function_passes import earlier_results, fewer_arguments, fewer_results
from spvcheck.reduce.mending import Pass
from spvcheck.reduce.op_passes import delete_ops, equivalent_ops, forward_values, op_pairs, single_ops
from spvcheck.reduce.reducer import below
from spvcheck.reduce.region_passes import carry_less, inline_calls, open_regions
from spvcheck.reduce.setting_passes import equipped, fewer, plainer_targets
from spvcheck.reduce.simpler_types import oddness
from spvcheck.reduce.type_passes import plainer_elements, plainer_types, plainer_vectors
from spvcheck.reference import spaces
from spvcheck.semantics.dataflow import narrowed, slice_of, uses_subgroups, without_dead_ops
from spvcheck.semantics.interpreter import defined_as_drawn, obstacle
from spvcheck.semantics.machine import MOST_ITERATIONS
from spvcheck.semantics.matrix_buffers import uses_matrices
from spvcheck.semantics.ops import ENTRIES, entry_of, launch
from spvcheck.semantics.ops.memory import allocator_of
from spvcheck.semantics.ops.syntax import like

FEW_ITERATIONS = 24
"""Many cuts leave a loop endless. Where a kernel does with this many iterations, so must its candidates."""
MANY_INVOCATIONS = 32
"""A larger launch is reduced on the failing input vector alone."""

_CUTS = (
    equivalent_ops, delete_ops, fewer_results, earlier_results, forward_values, open_regions, inline_calls,
    carry_less, plainer_branches, fewer_arguments,
)  # fmt: skip
_COMPARISON = ENTRIES["arith.cmpi"]
_ROUTES = ("gpu", "lean", "func")


def suspects(case: KernelCase, failure: Failure | None) -> KernelCase:
    """With just the ops that can have had a part in the failure."""
    number = failure.evidence.get("value") if failure else None
    wrong = next((value for value in (*case.arguments, *case.results) if value.id == number), None)
    ops = slice_of(case.ops, wrong) if wrong else []
    # A store out of bounds lies outside the slice. Local memrefs have no guard bytes to give it away.
    if not wrong or (is_memref(wrong) and not ops) or any(entry_of(op).kind == "allocation" for op in ops):
        return case
    return narrowed(case, ops, [wrong] * is_returnable(wrong))


def smaller(case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
    if failure.kind == "layout":
        return _bare_memrefs(case, failure)
    case = _routed(case)
    return below(case, map(_routed, filter(None, _candidates(case, failure))), weight)


def _routed(case: KernelCase) -> KernelCase:
    """With the route that it really takes, which must not change just because an op goes."""
    return replace(case, route=pipelines.newest_route(case))


def finer(case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
    """Keep just the failing input vector, and make it plain. Until now the others have helped."""
    trial = failure.evidence.get("trial")
    if trial is None or not (pinned := _only_trial(case, trial)):
        return iter(())
    return below(case, chain(plainer_inputs(pinned), [pinned]), weight)


def _only_trial(case: KernelCase, trial: int) -> KernelCase | None:
    pinned = None if obstacle(case) else Candidates(case, trial).of(case.module)
    return pinned and replace(pinned, seed=None)


def stays_defined(case: KernelCase, candidate: KernelCase) -> bool:
    limit = next((limit for limit in (FEW_ITERATIONS, MOST_ITERATIONS) if _is_defined(case, limit)), None)
    return limit is None or _is_defined(candidate, limit)


@lru_cache(maxsize=256)
def _is_defined(case: KernelCase, most_iterations: int) -> bool:
    return obstacle(case) is not None or bool(defined_as_drawn(case, most_iterations).any())


def _candidates(case: KernelCase, failure: Failure) -> Iterator[KernelCase | None]:
    trial = failure.evidence.get("trial")
    if case.special_values and SPECIAL not in failure.evidence:
        ordinary = Candidates(case, trial).of(case.module, prune=False) or case
        yield replace(ordinary, special_values=False)
    # Most faults need neither a launch nor earlier passes, and are then the findings that plain kernels make.
    yield _one_invocation(case)
    yield from single_exchanges(case) if uses_subgroups(case) else ()
    if case.launch.invocations > MANY_INVOCATIONS and case.seed is not None and trial is not None:
        # One input vector takes a fraction of the time. Its bounds also keep each loop short.
        case = _only_trial(case, trial) or case
        trial = 0 if case.seed is None else trial
    if uses_subgroups(case) and case.target.subgroup_size > PLAINEST_SIZE:
        yield with_small_subgroups(case)
    yield from (replace(case, launch=one) for one in _smaller_launches(case.launch))
    yield from (replace(case, before=kept) for kept in fewer(case.before))
    made, sliced, work = Candidates(case, trial), suspects(case, failure), traits.working_ops(case)
    prune = without_dead_ops(case.module) is case.module
    pinned = made.of(case.module, prune=prune) or case
    if len(work) <= 2:
        yield from _plainest(pinned)
    if case.seed is None and case.launch.invocations > 1:
        # These lie all over a kernel, and would take a round each.
        constants = (op for op in work if entry_of(op).kind == "constant")
        yield made.of(swap(case.module, {id(op): () for op in constants}))
    inputs = {value.type: value for value in (*sliced.results, *sliced.arguments) if not is_memref(value)}
    modules = chain(
        (kernel([value], [], [value]) for value in inputs.values()),
        single_ops(sliced.module, returned=True),
        op_pairs(sliced.module, returned=True),
    )
    pieces = []
    for piece in filter(None, map(made.of, modules)):
        pieces.append(piece)
        # With plain settings, pieces share one run of the tools, and most are then as small as they get.
        yield _plainly_set(piece)
    if failure.kind != "wrong-result" and (
        case.route != "gpu" or case.target.version != DEFAULT_TARGET.version
    ):
        yield from pieces
    yield made.of(sliced.module)
    if failure.kind == "wrong-result":
        yield from (_compared(made, op) for op in work[:-1] if traits.wrong_upper_bits(op, case.target))
    if not prune:
        yield from (made.of(module, prune=False) for module in single_ops(case.module))
    yield from (made.of(module, prune=prune) for cut in _CUTS for module in cut(case.module))
    yield from _settings(pinned)
    yield from _retyped(pinned)
    yield from (made.of(module, prune=prune) for module in plainer_forms(case.module))
    if uses_subgroups(case):
        # A plainer form may need other capabilities.
        yield from (replace(one, target=_for_ops(one, one.target)) for one in _changed(pinned, plainer_forms))
    if case.target != DEFAULT_TARGET:
        # An element that is emulated in one storage class may be native in a plainer one.
        yield from (replace(one, target=DEFAULT_TARGET) for one in _changed(pinned, plainer_types))
    yield replace(pinned, route="lean")


def _one_invocation(case: KernelCase) -> KernelCase | None:
    """Any one of them: its ids become inputs."""
    ops = [op for op in case.operations if entry_of(op).kind == "launch"]
    if not ops and case.launch == Launch():
        return None
    made = Candidates(replace(case, launch=Launch(), seed=case.seed or 0), None)
    made.ranges.update((op.result.id, launch.bounds(op, case.launch)) for op in ops if op.results)
    return made.of(swap(case.module, {id(op): () for op in ops}))


def _smaller_launches(launch: Launch) -> Iterator[Launch]:
    """One workgroup; and along each axis, one or half as many."""
    yield Launch(launch.workgroup)
    sizes = (*launch.workgroup, *launch.groups)
    for axis in reversed(range(len(sizes))):
        for size in (1, (sizes[axis] + 1) // 2):
            new = [*sizes[:axis], size, *sizes[axis + 1 :]]
            yield Launch((new[0], new[1], new[2]), (new[3], new[4], new[5]))


def _compared(made: Candidates, op: Operation) -> KernelCase | None:
    """The op alone, and whether its result equals an input that is pinned to the same."""
    number = next_id(made.case.module)
    twin, same = Value(number, op.result.type), Value(number + 1, like(op.result.type, I1))
    made.bits[twin.id] = made.bits.get(op.result.id, (0,))
    return made.of(kernel([], [op, _COMPARISON.make([op.result, twin], [same], "eq")], [same]))


def _changed(case: KernelCase, *passes: Pass) -> Iterator[KernelCase]:
    made = Candidates(case, None)
    return filter(None, (made.of(module, prune=False) for one in passes for module in one(case.module)))


def _retyped(case: KernelCase) -> Iterator[KernelCase]:
    yield from _changed(case, plainer_vectors)
    for one in _changed(case, plainer_elements):
        yield from (one, replace(one, target=_equipped(one)))
    yield from _changed(case, plainer_types)


def _plainest(case: KernelCase) -> list[KernelCase]:
    """Many steps at once, towards where most reductions end."""
    for one in (plainer_types, plainer_forms):
        case = min((case, *_changed(case, one)), key=weight)
    case = min((case, *islice(_changed(case, plainer_vectors), 1)), key=weight)
    others = (case, *_changed(case, plainer_vectors, plainer_elements))
    plain = (one for other in others for one in (other, replace(other, target=_equipped(other))))
    return sorted(dict.fromkeys(map(_plainly_set, plain)), key=weight)[:8]


def _plainly_set(case: KernelCase) -> KernelCase:
    """With no options or passes, and just those of its capabilities that its types use."""
    plain = replace(case, options=Options(), passes=(), route="gpu")
    return replace(plain, target=_equipped(plain, case.target))


def _for_ops(case: KernelCase, target: Target) -> Target:
    return with_capabilities(
        target, {name for op in case.operations for name in entry_of(op).capabilities(op)}
    )


def _equipped(case: KernelCase, within: Target | None = None) -> Target:
    types = [type_ for type_ in case.types if scalar_of(type_) != BF16]
    target = equipped([*types, *([I64] if case.options.index_width == 64 else [])], within)
    target = _for_ops(case, target)
    if uses_matrices(case):
        target = replace(target, version=case.target.version)
    return replace(target, subgroup_size=case.target.subgroup_size) if uses_subgroups(case) else target


def _settings(case: KernelCase) -> Iterator[KernelCase]:
    plain = replace(case, options=Options(), passes=(), route="gpu")
    for one in (plain, case):
        yield from (replace(one, target=_equipped(case, within)) for within in (None, case.target))
    yield from (plain, replace(case, options=Options()), replace(case, route="gpu"))
    yield from (replace(case, passes=kept) for kept in fewer(case.passes))
    yield from (replace(case, target=target) for target in plainer_targets(case.target))


def weight(case: KernelCase) -> tuple[int, ...]:
    """Native types are plainer than emulated ones, so that emulation is blamed only where it matters."""
    work, target = traits.working_ops(case), case.target
    usual = frozenset() if target.is_kernel else DEFAULT_TARGET.extensions
    values = [*case.arguments, *(value for op in case.operations for value in op.results)]
    return (
        sum(entry_of(op).equivalent is not None for op in work),
        len(work),
        sum(len(op.results) + len(op.operands) for op in work if entry_of(op).kind == "control")
        + sum(
            1 + len(block.arguments) + len(block.ops[-1].successors) for op in work for block in _blocks(op)
        )
        + len(case.results),
        len(traits.setting_traits(case)) + (case.options != Options()) + case.special_values,
        sum(other != op for op in work for other in entry_of(op).plainer(op)),
        # One comparison is the plainest way to see an emulated integer's upper bits.
        any(traits.wrong_upper_bits(op, target) for op in work[:-1])
        and entry_of(work[-1]) is not _COMPARISON,
        sum(_plainness(value.type, target) for value in values),
        sum(entry.variants.index(entry.variant(op)) for op in work if (entry := entry_of(op)).variants),
        len(target.capabilities)
        + len(target.extensions ^ usual)
        + (target.version != DEFAULT_TARGET.version),
        _ROUTES.index(case.route),
        len(case.operations) + len(case.arguments),
        case.launch.invocations,
        target.subgroup_size if uses_subgroups(case) else target.subgroup_size != Target.subgroup_size,
        sum(prod(extents(value.type)) for value in values if is_memref(value)),
        case.seed is not None,
        input_oddness(case) if case.seed is None else 0,
    )


def _blocks(op: Operation) -> list[Block]:
    return op.blocks if entry_of(op).stands_for else []


def _plainness(type_: Type, target: Target) -> int:
    scalar = scalar_of(type_)
    # An i1 counts as much as an emulated byte, which is what it is kept in.
    cost = 16 * len(traits.qualities(type_, target)) + oddness(scalar) + 32 * (scalar == I1)
    if isinstance(type_, MemRefType):
        cost += len(str(type_.layout or "")) + (type_.space if isinstance(type_.space, int) else 0)
        type_ = type_.element
    return cost + (type_.lanes if isinstance(type_, VectorType) else 0)


def type_case(case: KernelCase, failure: Failure) -> TypeCase:
    """An array that is too short is its type's fault, so the types family reduces and names it."""
    return TypeCase(memrefs(case)[failure.evidence["argument"]], case.target, case.options)


def _bare_memrefs(case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
    """Kernels that have the one memref, and do nothing."""
    own = type_case(case, failure)
    for one in (own, *TYPES.smaller(own, failure)):
        if isinstance(one.type, MemRefType) and one.type.shape is not None:
            memref, allocator = (
                Value(0, one.type),
                allocator_of(replace(one.type, space=spaces.number(one.type.space))),
            )
            module = kernel([], [allocator.make([], [memref])]) if allocator else kernel([memref], [])
            bare = KernelCase(module, one.target, one.options)
            if bare != case:
                yield bare
