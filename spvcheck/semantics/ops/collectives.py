"""Ops on subgroups and workgroups: ids, sizes, shuffles and reductions. `subgroup_kernels` draws them.

A subgroup is as many consecutive invocations as the target says, and a workgroup's last one may have fewer.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from spvcheck.ir.builtin import I1, I32, FloatType, IntegerType, Type
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.program import Attributes, Operation, listed, types_of
from spvcheck.semantics.marks import POISON, marked
from spvcheck.semantics.ops import specials
from spvcheck.semantics.ops.attributes import Hints, keywords
from spvcheck.semantics.ops.definition import Bits, Form, OpDef, Spelling, bits, float_format, wrap
from spvcheck.semantics.ops.floats import FLOAT_MEANINGS
from spvcheck.semantics.ops.integers import INTEGER_MEANINGS, choose
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.syntax import is_lanewise
from spvcheck.semantics.symbolic.terms import UnmodelledError

SHUFFLE, ROTATE, SUBGROUP_REDUCE, ALL_REDUCE = (
    f"gpu.{name}" for name in ("shuffle", "rotate", "subgroup_reduce", "all_reduce")
)
INTEGER_KINDS = {"add": "addi", "mul": "muli", "and": "andi", "or": "ori", "xor": "xori"} | {
    kind: kind for kind in ("maxsi", "minsi", "maxui", "minui")
}
FLOAT_KINDS = {"add": "addf", "mul": "mulf"} | {
    kind: kind for kind in ("maxnumf", "minnumf", "maximumf", "minimumf")
}

UNIFORM = Form("uniform reductions", 16)
MORE_EXTREMA = Form("reductions to an unsigned extremum or to a NaN", 19)
CLUSTERS = Form("clustered reductions", 20)
ANY_SHUFFLES = Form("shuffles of any width, and of vectors", 20)
CONSTANT_ROTATION = Form("rotation by attributes", 22)


@dataclass(frozen=True)
class GroupLanes:
    """The machine's rows as the lanes of groups of one size."""

    size: int
    index: Array
    """Each row's place in its workgroup."""
    invocations: int
    """Those of a workgroup."""

    @property
    def lane(self) -> Array:
        return self.index % self.size

    @property
    def count(self) -> Array:
        """How many lanes each row's group has."""
        return np.asarray(np.minimum(self.size, self.invocations - (self.index - self.lane)))

    def taken(self, array: Array, lane: Array | int) -> Array:
        """For each row, what that lane of its group has. Where there is no such lane, what it has itself."""
        step = np.where((lane >= 0) & (lane < self.count), lane - self.lane, 0).astype(np.intp)
        return np.asarray(array[np.arange(len(self.index)) + step])

    def among(self, rows: Array, width: Array | int) -> Array:
        """How many of the first lanes of each row's group are among these rows."""
        first = np.arange(len(self.index)) - self.lane
        return np.bincount(first[rows & (self.lane < width)], minlength=len(first))[first]


def lanes(m: Machine, size: int | None = None) -> GroupLanes:
    """Of subgroups, unless a size is given."""
    size = size or m.case.target.subgroup_size
    if size.bit_count() != 1:
        m.undefined(True, f"has subgroups of {size} invocations, which is no power of two")
    index = 0
    for axis in (2, 1, 0):
        thread, _, extent, _ = m.position(axis)
        index = index * extent + thread
    return GroupLanes(
        size or 1, np.broadcast_to(index, m.trials).astype(np.intp), prod(m.case.launch.workgroup)
    )


def _id(
    name: str, formula: Callable[[GroupLanes], Array | int], custom: str = ": index", since: int = 0
) -> OpDef:
    return OpDef(
        name,
        lambda op: custom,
        meaning=lambda m, op: np.broadcast_to(formula(lanes(m)), m.trials).astype(object),
        kind="subgroup",
        capabilities=lambda op: ["GroupNonUniform"],
        since=since,
    )


IDS = [
    _id("gpu.lane_id", lambda group: group.lane, "", since=15),
    _id("gpu.subgroup_id", lambda group: group.index // group.size),
    _id("gpu.num_subgroups", lambda group: -(-group.invocations // group.size)),
    _id("gpu.subgroup_size", lambda group: group.size),
]


def _poisoned(array: Array, rows: Array) -> Array:
    return marked(array, rows * np.int8(POISON))


def _exchange(
    m: Machine, group: GroupLanes, value: Array, source: Array, width: Array
) -> tuple[Array, Array]:
    """What the source lanes have, and where both they and their readers are among the first `width`."""
    m.undefined(width != group.taken(width, 0), "has a width that differs between lanes")
    m.undefined(group.among(m.active, width) != width, "is not reached by all the lanes of its width")
    valid = (group.lane < width) & (source >= 0) & (source < width)
    return choose(valid, group.taken(m.doubted(value), source), m.poisoned_lane(value)), valid


_MODE = keywords("mode", "#gpu<shuffle_mode {}>", ("xor", "idx", "down", "up"))
_SOURCES: dict[str, Callable[[Array, Array], Array]] = {
    "xor": np.bitwise_xor, "idx": lambda lane, offset: offset, "down": np.add, "up": np.subtract,
}  # fmt: skip
_RELATIVE = ("down", "up")


def _shuffle(m: Machine, op: Operation, value: Array, *controls: Array) -> tuple[Array, Array]:
    """MLIR does not say what `valid` is after a negative offset, or an `xor` or `idx` past the width."""
    offset, width = (Bits(m.demanded(one), 32).s.astype(np.int64) for one in controls)
    group, mode = lanes(m), _MODE.of(op)
    moved, valid = _exchange(m, group, value, _SOURCES[mode](group.lane, offset), width)
    unspecified = (offset < 0) if mode in _RELATIVE else ~valid
    unspecified &= group.lane < width
    return _poisoned(moved, unspecified), _poisoned(wrap(valid, 1), unspecified)


ROTATION = Hints(("offset", "width"))
"""Up to MLIR 21 they are operands."""


def _number(op: Operation, name: str) -> int | None:
    return int(text.split()[0]) if (text := op.get(name)) else None


def _rotate(m: Machine, op: Operation, value: Array, *controls: Array) -> tuple[Array, Array]:
    given: Sequence[object] = [*map(m.demanded, controls)] or [_number(op, name) for name in ROTATION.names]
    offset, width = (np.broadcast_to(np.asarray(one, np.int64), m.trials) for one in given)
    m.undefined((offset >= width) | (width & width - 1 != 0), "has an offset or a width out of range")
    group = lanes(m)
    moved, valid = _exchange(m, group, value, (group.lane + offset) & width - 1, width)
    return moved, wrap(valid, 1)


def _spell_rotate(op: Operation) -> str:
    controls = op.operands[1:] or [_number(op, name) for name in ROTATION.names]
    return f"{op.operands[0]}, {listed(controls)} : {op.operands[0].type}"


def _verify_exchange(op: Operation) -> bool:
    value, *controls = op.operands
    moved, valid = op.results
    return (
        is_lanewise([value], IntegerType | FloatType, [moved])
        and valid.type == I1
        and types_of(controls) == ([] if op.get("width") else [I32, I32])
    )


class GroupReduction(NamedTuple):
    kind: str = "add"
    uniform: bool = False
    size: int | None = None
    """That of a cluster."""
    stride: int = 1


class _ReductionAttributes:
    names = ("op", "uniform", "cluster_size", "cluster_stride")

    def of(self, op: Operation) -> GroupReduction:
        if not (found := re.fullmatch(r"#gpu<all_reduce_op (\w+)>", op.get("op") or "")):
            raise UnmodelledError(f"the reference does not model {op.name} with a region")
        kind = found[1]
        if kind in ("max", "min"):  # Up to MLIR 17.
            kind += "numf" if isinstance(scalar_of(op.result.type), FloatType) else "si"
        uniform, stride = op.get("uniform") is not None, _number(op, "cluster_stride")
        return GroupReduction(kind, uniform, _number(op, "cluster_size"), stride or 1)

    def written(self, value: GroupReduction | None, results: Sequence[Type]) -> Attributes:
        kind, uniform, size, stride = value or GroupReduction()
        cluster = (("cluster_size", f"{size} : i32"), ("cluster_stride", f"{stride} : i32")) if size else ()
        return (*cluster, ("op", f"#gpu<all_reduce_op {kind}>"), *[("uniform", "")] * uniform)


REDUCTION = _ReductionAttributes()


def kinds_of(type_: Type) -> dict[str, str]:
    """The arith op of each kind of reduction that the type has, the plainest first."""
    return FLOAT_KINDS if isinstance(scalar_of(type_), FloatType) else INTEGER_KINDS


def _settled(m: Machine, op: Operation, result: Array, *operands: Array) -> Array:
    orders = REDUCTION.of(op).kind not in ("add", "mul")
    return specials.settled(m, op, result, operands or [result], orders=orders, by_sign=True)


def _step(m: Machine, op: Operation, a: Array, b: Array) -> Array:
    name = kinds_of(op.result.type)[REDUCTION.of(op).kind]
    if name in FLOAT_MEANINGS:
        return _settled(m, op, FLOAT_MEANINGS[name](float_format(op.result), a, b), a, b)
    return wrap(INTEGER_MEANINGS[name](bits(m, op.result, a), bits(m, op.result, b)), m.width(op.result.type))


def _depends_on_order(op: Operation, value: Array, group: GroupLanes) -> Array:
    """Where finite lanes may overflow or underflow before they meet an infinity, or a factor of zero."""
    sizes = abs(value["value"]).reshape(len(value), -1)
    limit = float_format(op.result).tiny ** (-1 / max(group.size, 2))
    extreme = np.isfinite(sizes) & (sizes != 0) & ((sizes > limit) | (sizes < 1 / limit))
    absorbing = np.isinf(sizes) | ((sizes == 0) & (REDUCTION.of(op).kind == "mul"))
    first, second = (group.among(rows.any(axis=1), group.size) > 0 for rows in (extreme, absorbing))
    return np.asarray(first & second)


def _reduce(m: Machine, op: Operation, value: Array, group: GroupLanes) -> Array:
    """Pair by pair. Vulkan does not promise which lanes meet at an op that only some of them reach."""
    kind, uniform, size, stride = REDUCTION.of(op)
    span = stride * size if size else group.size
    m.undefined(span > group.size, "has clusters that do not fit a subgroup")
    divergent = group.among(m.active, group.size) != group.count
    m.undefined(divergent & uniform, "is `uniform`, but only some invocations reach it")
    m.unpromised(divergent)
    if isinstance(scalar_of(op.result.type), FloatType):
        m.unpromised(kind in ("add", "mul") and _depends_on_order(op, value, group))
        value = m.computed(partial(_settled, m, op), value)  # A lone lane goes through the op too.
    value, distance = m.doubted(value), stride
    while distance < min(span, group.size):
        # The first lane of the other half exists if any does.
        other = (group.lane ^ distance) & ~(distance - stride)
        combined = m.computed(partial(_step, m, op), value, group.taken(value, other))
        value, distance = choose(other < group.count, combined, value), 2 * distance
    return value


def _all_reduce(m: Machine, op: Operation, value: Array) -> Array:
    return _reduce(m, op, value, lanes(m, 1 << (prod(m.case.launch.workgroup) - 1).bit_length()))


def _spell_reduction(op: Operation) -> str:
    kind, uniform, size, stride = REDUCTION.of(op)
    words = [kind, str(op.operands[0]), *["uniform"] * uniform, *["{}"] * len(op.regions)]
    if size:
        words.append(f"cluster(size = {size}, stride = {stride})")
    return f"{' '.join(words)} : ({op.result.type}) -> {op.result.type}"


def _verify_reduction(op: Operation) -> bool:
    typed = len(op.operands) == 1 and is_lanewise(op.operands, IntegerType | FloatType, op.results)
    shaped = not op.regions or op.result.type == scalar_of(op.result.type)
    return typed and shaped and REDUCTION.of(op).kind in kinds_of(op.result.type)


def _plainer_reductions(op: Operation) -> Iterator[Operation]:
    own, kinds = REDUCTION.of(op), [*kinds_of(op.result.type)]
    if op.regions:
        yield replace(op, name=SUBGROUP_REDUCE, regions=())
    earlier = (own._replace(kind=kind) for kind in kinds[: kinds.index(own.kind)])
    for other in (own._replace(uniform=False), own._replace(size=None), own._replace(stride=1), *earlier):
        yield replace(op, properties=REDUCTION.written(other, ()))


def _features(op: Operation) -> list[str]:
    kind, uniform, size, stride = REDUCTION.of(op)
    present = {f"`{kind}`": kind != "add", "`uniform`": uniform, "clusters": size, "a stride": stride > 1}
    return [name for name, has in present.items() if has]


def _capabilities(op: Operation) -> list[str]:
    kind, uniform, size, _ = REDUCTION.of(op)
    needed = {
        "GroupNonUniformArithmetic": True,  # A shader needs it to name `Reduce`.
        "GroupNonUniformClustered": size,
        "Groups": uniform,
        "GroupUniformArithmeticKHR": uniform and kind in ("mul", "and", "or", "xor"),
    }
    return [name for name, needs in needed.items() if needs]


def _reduction(name: str, meaning: Callable[..., Array], since: int = 0) -> OpDef:
    return OpDef(
        name,
        _spell_reduction,
        _verify_reduction,
        meaning=meaning,
        kind="subgroup",
        attribute=REDUCTION,
        group="reductions across invocations",
        plainer=_plainer_reductions,
        features=_features,
        capabilities=_capabilities,
        since=since,
        forms=(UNIFORM, MORE_EXTREMA, CLUSTERS),
        spellings=(Spelling(17, r"\b(max|min)(?:si|numf)\b", r"\1"),),
    )


OPS = [
    *IDS,
    OpDef(
        SHUFFLE,
        lambda op: f"{_MODE.of(op)} {listed(op.operands)} : {op.operands[0].type}",
        _verify_exchange,
        meaning=_shuffle,
        kind="subgroup",
        attribute=_MODE,
        controls=lambda op: op.operands[1:],
        capabilities=lambda op: ["GroupNonUniformShuffle" + "Relative" * (_MODE.of(op) in _RELATIVE)],
        forms=(ANY_SHUFFLES,),
    ),
    OpDef(
        ROTATE,
        _spell_rotate,
        _verify_exchange,
        meaning=_rotate,
        kind="subgroup",
        attribute=ROTATION,
        controls=lambda op: op.operands[1:],
        constants=lambda op: op.operands[1:],
        capabilities=lambda op: ["GroupNonUniform", "GroupNonUniformRotateKHR"],
        since=21,
        forms=(CONSTANT_ROTATION,),
    ),
    _reduction(SUBGROUP_REDUCE, lambda m, op, value: _reduce(m, op, value, lanes(m)), since=16),
    _reduction(ALL_REDUCE, _all_reduce),
]


def suits_any_size(ops: Sequence[Operation]) -> bool:
    """Whether some depend on the size of subgroups, and none has a width that must equal it."""
    names = {op.name for op in ops}
    return SHUFFLE not in names and any(entry.name in names for entry in OPS if entry.name != ALL_REDUCE)
