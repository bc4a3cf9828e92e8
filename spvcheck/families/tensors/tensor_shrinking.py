"""Simpler programs on tensors. Each costs a run of iree-compile, so they are few, the boldest first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from spvcheck.families.tensors import tensor_edits as edits
from spvcheck.families.tensors.tensor_causes import (
    LACKING_FLOATS,
    MOVED,
    PARTIAL_WORD,
    REDUCTION,
    focused,
    of_buffers,
    subject_of,
    traits,
)
from spvcheck.ir.builtin import F32, I8, I16, I32, INDEX, FloatType, ScalarType, TensorType
from spvcheck.ir.kernel import by_value, scalar_of
from spvcheck.ir.program import Operation, used_in, walk
from spvcheck.ir.tensor_case import COMPLETE, VULKAN_TARGETS, WORD_BYTES, TensorCase
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce.reducer import below
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.linalg_ops import is_generic
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.tensor_programs import expected, has_partial_word, scalar_ops

LONE_SIZE, SMALL_SIZE = 128, 4
"""For scalar ops alone; and the least size while inputs are drawn, as they must meet the fault."""
MOST_LONE_OPS = 8


def _size(case: TensorCase) -> tuple[int, ...]:
    found, ops = traits(case), list(walk(*case.ops))
    return (
        len(of_buffers(case)),
        len(case.results),
        sum(subject_of(op) is not None for op in ops),
        len(found),
        len(ops),
        sum(len(case.shape(value.type)) for value in case.arguments),
        I16 in case.scalars,
        list(VULKAN_TARGETS).index(case.target),
        len(case.flags),
        sum(prod(case.shape(value.type)) for op in ops for value in (*op.operands, *op.results)),
        case.seed is not None,
        sum(len(set(bits)) for _, bits in case.pinned),
    )


def _fit(case: TensorCase, candidates: Iterable[TensorCase]) -> Iterator[TensorCase]:
    """Those that are smaller and bring in no trait, and that can be interpreted if the case can."""
    known, runs = traits(case), not isinstance(expected(case), str)
    for one in below(case, candidates, _size):
        if traits(one) <= known and one.results and not (runs and isinstance(expected(one), str)):
            yield one


def with_plain_buffers(case: TensorCase) -> Iterator[TensorCase]:
    """With sizes that fill the last word of each buffer, or else for a target with all its types."""
    if LACKING_FLOATS in of_buffers(case):
        yield replace(case, target=COMPLETE)
    elif has_partial_word(case):
        odd = [size for size in edits.sizes_in(case) if size % WORD_BYTES]
        rounded: list[dict[int | None, int]] = [{size: size + -size % WORD_BYTES} for size in odd]
        rounded.append({size: size + -size % WORD_BYTES for size in odd})
        rounded.append({size: size * WORD_BYTES for size in edits.sizes_in(case)})
        drawn = replace(case, seed=case.seed or 0, pinned=())
        others = (edits.resized(drawn, sizes) for sizes in rounded)
        whole = (one for one in others if not (has_partial_word(one) or isinstance(expected(one), str)))
        yield next(whole, replace(case, target=COMPLETE))


def smaller(case: TensorCase, failure: Failure) -> Iterator[TensorCase]:
    return _fit(case, _candidates(case, failure))


def _candidates(case: TensorCase, failure: Failure) -> Iterator[TensorCase]:
    part = focused(case, failure)
    if failure.kind == "wrong-result":
        yield from with_plain_buffers(part)
    yield part
    yield from (replace(part, flags=tuple(one for one in part.flags if one != flag)) for flag in part.flags)
    for dropped in case.results if case.results[1:] else ():  # A result may go wrong only beside another.
        yield edits.rebuilt(case, case.ops, [one for one in case.results if one != dropped])
    yield from _lone_scalar_ops(part)
    tensors = [op for op in part.ops if _works_on_tensors(op)]
    if len(tensors) > 1 and not isinstance(expected(part), str):
        yield from (_alone(part, op) for op in reversed(tensors))
    yield from (edits.only_result(part, number) for number in range(len(part.results)))
    yield from (edits.rebuilt(part, part.ops, op.results[:1]) for op in tensors[:-1])
    yield from (edits.with_op(part, op) for op in tensors if not set(op.results) <= set(part.results))
    yield from _plainer_types(part)
    yield from _static(part)
    yield from (edits.with_op(part, op, edits.generalized(op)) for op in tensors if edits.structure(op))
    yield from _forwarded(part, part.ops)
    if _has_structure(part) or failure.kind != "wrong-result":
        yield from _smaller_sizes(part, SMALL_SIZE)


def _has_structure(case: TensorCase) -> bool:
    """If not, one element will do once the inputs are pinned."""
    return bool({REDUCTION, MOVED} & traits(case)) or any(map(subject_of, case.ops))


def _works_on_tensors(op: Operation) -> bool:
    return bool(op.results and isinstance(op.result.type, TensorType) and (is_generic(op) or subject_of(op)))


def _alone(case: TensorCase, op: Operation) -> TensorCase:
    """Its operands become arguments, except those that no op computes."""
    ops = [one for one in case.ops if one is op or not _works_on_tensors(one)]
    return edits.rebuilt(case, ops, op.results[:1])


def _lone_scalar_ops(case: TensorCase) -> Iterator[TensorCase]:
    """Each scalar op by itself, then with its constants, and then with all that feeds it in its body."""
    bodies = [
        [one for one in op.entry.body if one.operands or _is_constant(one)] for op in case.ops if op.blocks
    ]
    known = scalar_ops(case)
    pairs = [(body, op) for body in bodies for op in body if op in known][::-1][:MOST_LONE_OPS]
    for kept in (lambda op: False, _is_constant, lambda op: True):
        for body, op in pairs:
            for result in op.results:
                ops = edits.needed_for([one for one in body if one is op or kept(one)], [result])
                lone = edits.elementwise(case, ops, result, LONE_SIZE)
                if INDEX not in (scalar_of(value.type) for value in (*lone.arguments, *lone.results)):
                    yield lone


def _is_constant(op: Operation) -> bool:
    return op.name in ENTRIES and ENTRIES[op.name].kind == "constant"


def _plainer_types(case: TensorCase) -> Iterator[TensorCase]:
    for scalar in case.scalars:
        plainer: Sequence[ScalarType] = (
            [F32] if isinstance(scalar, FloatType) else [I32, I8][: 1 + (scalar == I16)]
        )
        yield from (edits.retyped(case, scalar, one) for one in plainer if scalar not in (one, INDEX))
    yield from (replace(case, target=name) for name in list(VULKAN_TARGETS)[:2])


def _static(case: TensorCase) -> Iterator[TensorCase]:
    if any("?" in str(type_) for type_ in case.types) and not isinstance(known := expected(case), str):
        yield edits.static(case, {value.id: array.shape[1:] for value, array in known.values.items()})


def _forwarded(case: TensorCase, ops: Iterable[Operation]) -> Iterator[TensorCase]:
    """An operand in the place of a result."""
    for outer in ops:
        for op in (outer, *(outer.entry.body if is_generic(outer) else ())):
            for result in (
                op.results[:1] if op is outer and not op.regions else op.results * (op is not outer)
            ):
                same = [value for value in op.operands if value.type == result.type]
                yield from (edits.with_value(case, result, value) for value in same[:2])


def _smaller_sizes(case: TensorCase, least: int) -> Iterator[TensorCase]:
    sizes = [size for size in edits.sizes_in(case) if size > least]
    yield edits.resized(case, dict.fromkeys(sizes, least))
    for size in sizes:
        yield from (edits.resized(case, {size: one}) for one in (least, max(size // 2, least)))


def finer(case: TensorCase, failure: Failure) -> Iterator[TensorCase]:
    return _fit(case, _last_touches(case, failure))


def _last_touches(case: TensorCase, failure: Failure) -> Iterator[TensorCase]:
    """One input vector, whose tensors then become splats of the elements that give the wrong one."""
    known = expected(case)
    if failure.kind != "wrong-result" or isinstance(known, str):
        yield from _smaller_sizes(case, 1)
        return
    inputs = {value.id: known.inputs[value.id][failure.evidence["trial"], ...] for value in case.arguments}
    index = failure.evidence.get("element", {}).get("index", ())

    def pinned(one: TensorCase, arrays: dict[int, Array]) -> TensorCase:
        sizes = {value.id: prod(one.shape(value.type)) for value in one.arguments}
        bits = {id: np.resize(arrays[id], size).tolist() for id, size in sizes.items()}
        return replace(one, seed=None, pinned=by_value(bits), ranges=())

    splats = {
        id: np.array(
            array[tuple(at % n for at, n in zip((*index, 0, 0, 0, 0), array.shape, strict=False))], object
        )
        for id, array in inputs.items()
    }
    sizes = edits.sizes_in(case)
    for least in (1, WORD_BYTES):
        yield pinned(edits.resized(case, {size: least for size in sizes if size > least}), splats)
    yield pinned(case, splats)
    yield pinned(case, inputs)
    for id, splat in splats.items() if case.seed is None else ():
        yield pinned(case, inputs | {id: splat})


def avoiding(case: TensorCase, failure: Failure, blame: frozenset[str]) -> Iterator[TensorCase]:
    """What leads to the wrong result, without the ops that are blamed, if any other computes."""
    part = focused(case, failure)
    if blame & {PARTIAL_WORD, LACKING_FLOATS}:
        yield from with_plain_buffers(part)
        return
    for op in [op for op in walk(*part.ops) if subject_of(op) in blame and op not in part.ops]:
        part = _without_scalar_op(part, op)
    for op in [op for op in part.ops if subject_of(op) in blame]:
        is_last = not used_in(*part.ops).keys() & set(op.results)
        part = edits.rebuilt(part, part.ops, op.operands[:1]) if is_last else edits.with_op(part, op)
    left = traits(part)
    if not blame <= left and any(map(subject_of, walk(*part.ops))) and not isinstance(expected(part), str):
        yield part


def _without_scalar_op(case: TensorCase, op: Operation) -> TensorCase:
    """Its results become a new input of the op that holds it."""
    holders = [
        one
        for one in case.ops
        if edits.structure(one) and any(inner.results == op.results for inner in one.entry.body)
    ]
    return edits.with_op(case, holders[0], edits.fed(case, holders[0], op.results)) if holders else case
