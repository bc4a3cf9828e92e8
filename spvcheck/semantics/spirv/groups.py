"""The instructions at which the invocations of a subgroup or a workgroup exchange values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from spvcheck.ir.binary import Instruction, name
from spvcheck.ir.builtin import FloatType, lane_of
from spvcheck.semantics.spirv import cooperative
from spvcheck.semantics.spirv.core import CORE
from spvcheck.semantics.spirv.linear_algebra import real
from spvcheck.semantics.spirv.values import Site, Value, build, lanewise, scalars, select
from spvcheck.semantics.symbolic import bitvectors, ieee754
from spvcheck.semantics.symbolic.terms import (
    FALSE,
    TRUE,
    Term,
    UnmodelledError,
    all_of,
    any_of,
    concat,
    constant,
)


@dataclass
class Meeting:
    """One invocation at such an instruction. It goes on when the scheduler has given it its result."""

    at: Instruction
    scope: str
    site: Site
    operands: tuple[Value, ...]
    """Those after the scope, with enumerants as numbers."""
    result: Value = None


Collective = Callable[[Sequence[Meeting | None], int], Value]
"""From the lanes of a group, with None for an inactive one, and one of them to that lane's result."""

_Step = Callable[[Site, Term, Term], Term]


def _own(lanes: Sequence[Meeting | None], lane: int) -> Meeting:
    meeting = lanes[lane]
    assert meeting
    return meeting


def _undefined(site: Site, why: str) -> Value:
    return build(site.type, partial(site.hazards.arbitrary, f"{site.name} {why}"))


def _exchange(source: Callable[..., int]) -> Collective:
    """`source` takes the lane, the size of the group, and the operands after the value."""

    def run(lanes: Sequence[Meeting | None], lane: int) -> Value:
        own = _own(lanes, lane)
        if any(one.known is None for one in own.operands[1:]):
            raise UnmodelledError(f"{own.site.name} with an unknown lane is not modelled")
        place = source(lane, len(lanes), *(one.number for one in own.operands[1:]))
        other = lanes[place] if 0 <= place < len(lanes) else None
        return other.operands[0] if other else _undefined(own.site, "reads a lane that is not active")

    return run


def _rotated(lane: int, size: int, delta: int, cluster: int | None = None) -> int:
    mask = (cluster or size) - 1
    return (lane + delta & mask) + (lane & ~mask)


@lanewise
def _unless_nan(site: Site, x: Term) -> Term:
    return site.undefined_value(site.encoding.is_nan(x), "is given only NaN", x)


def _identity(site: Site, kind: str, width: int) -> Term:
    if kind.startswith("F"):
        return real(site, {"FAdd": 0, "FMul": 1, "FMin": math.inf, "FMax": -math.inf}[kind])
    top = 1 << width - 1
    ones = {"IMul": 1, "SMin": top - 1, "SMax": top, "UMin": -1, "BitwiseAnd": -1, "LogicalAnd": -1}
    return constant(ones.get(kind, 0), width)


def _reduction(kind: str, step: _Step) -> Collective:
    def run(lanes: Sequence[Meeting | None], lane: int) -> Value:
        own = _own(lanes, lane)
        number, _, *cluster = own.operands
        match name("GroupOperation", number), cluster:
            case "Reduce", _:
                members = lanes
            case "InclusiveScan", _:
                members = lanes[: lane + 1]
            case "ExclusiveScan", _ if any(lanes[:lane]):
                members = lanes[:lane]
            case "ExclusiveScan", _:
                return build(own.site.type, partial(_identity, own.site, kind))
            case "ClusteredReduce", [size] if size.number <= len(lanes):
                members = lanes[lane - lane % size.number :][: size.number]
            case "ClusteredReduce", _:
                return _undefined(own.site, "is clustered, without a valid cluster size")
            case operation, _:
                raise UnmodelledError(f"the group operation {operation} is not modelled")
        first = next(one for one in members if one)
        if first is not own and not name("GroupOperation", number).endswith("Scan"):
            return first.result  # Lanes are served in order.
        combined = reduce(partial(lanewise(step), own.site), (one.operands[1] for one in members if one))
        return _unless_nan(own.site, combined) if own.site.name.endswith(("FMin", "FMax")) else combined

    return run


def _extremum(pick: bitvectors.OnTerms) -> _Step:
    """It skips a NaN."""

    def step(site: Site, a: Term, b: Term) -> Term:
        is_nan = site.encoding.is_nan
        chosen: Term = select(is_nan(a), b, select(is_nan(b), a, pick(a, b)))
        return chosen

    return step


def _exact(function: bitvectors.OnTerms) -> _Step:
    return lambda site, a, b: function(a, b)


def _first(lanes: Sequence[Meeting | None]) -> Meeting:
    return next(one for one in lanes if one)


def _vote(decide: Callable[[list[Term]], Term]) -> Collective:
    return lambda lanes, lane: decide([one.operands[0] for one in lanes if one])


def _all_equal(lanes: Sequence[Meeting | None], lane: int) -> Term:
    site, first = _first(lanes).site, _first(lanes).operands[0]
    equal = CORE["OpFOrdEqual" if isinstance(lane_of(site.operand_type), FloatType) else "OpIEqual"]
    return all_of(scalars(tuple(equal(site, one.operands[0], first) for one in lanes if one)))


def _ballot(lanes: Sequence[Meeting | None], lane: int) -> Value:
    whole = concat(one.operands[0] if one else FALSE for one in lanes).zext(128)
    return tuple(whole.bits(at, 32) for at in range(0, 128, 32))


def _count_ballot(lanes: Sequence[Meeting | None], lane: int) -> Term:
    own = _own(lanes, lane)
    number, ballot = own.operands
    count = {"InclusiveScan": lane + 1, "ExclusiveScan": lane}.get(name("GroupOperation", number), len(lanes))
    return bitvectors.population(concat(ballot) & (1 << count) - 1).zext(own.site.width)


def _search_ballot(find: Callable[[Term], Term]) -> Collective:
    def run(lanes: Sequence[Meeting | None], lane: int) -> Term:
        own = _own(lanes, lane)
        bits = concat(own.operands[0]) & (1 << len(lanes)) - 1
        return own.site.undefined_value(bits.eq(0), "finds no bit", find(bits).zext(own.site.width))

    return run


def _broadcast(lanes: Sequence[Meeting | None], lane: int) -> Value:
    if isinstance(_own(lanes, lane).operands[1], tuple):
        raise UnmodelledError("a broadcast from an id of several dimensions is not modelled")
    return _exchange(lambda lane, size, other: other)(lanes, lane)


_BITWISE = {"And": Term.__and__, "Or": lambda a, b: a | b, "Xor": Term.__xor__}
_STEPS: dict[str, _Step] = {
    "IAdd": _exact(Term.__add__),
    "IMul": _exact(Term.__mul__),
    "SMin": _exact(bitvectors.signed_min),
    "SMax": _exact(bitvectors.signed_max),
    "UMin": _exact(bitvectors.unsigned_min),
    "UMax": _exact(bitvectors.unsigned_max),
    "FAdd": lambda site, a, b: site.apply("addf", a, b),
    "FMul": lambda site, a, b: site.apply("mulf", a, b),
    "FMin": _extremum(ieee754.lesser_of),
    "FMax": _extremum(ieee754.greater_of),
    **{kind + name: _exact(step) for kind in ("Bitwise", "Logical") for name, step in _BITWISE.items()},
}

COLLECTIVES: dict[str, Collective] = {
    **dict.fromkeys(cooperative.INSTRUCTIONS, lambda lanes, lane: [one and one.operands for one in lanes]),
    "OpGroupNonUniformShuffle": _exchange(lambda lane, size, other: other),
    **dict.fromkeys(("OpGroupNonUniformBroadcast", "OpGroupBroadcast"), _broadcast),
    "OpGroupNonUniformBroadcastFirst": lambda lanes, lane: _first(lanes).operands[0],
    "OpGroupNonUniformElect": lambda lanes, lane: FALSE if any(lanes[:lane]) else TRUE,
    **dict.fromkeys(("OpGroupNonUniformAll", "OpGroupAll"), _vote(all_of)),
    **dict.fromkeys(("OpGroupNonUniformAny", "OpGroupAny"), _vote(any_of)),
    "OpGroupNonUniformAllEqual": _all_equal,
    **dict.fromkeys(("OpGroupNonUniformBallot", "OpSubgroupBallotKHR"), _ballot),
    "OpGroupNonUniformBallotBitCount": _count_ballot,
    "OpGroupNonUniformBallotFindLSB": _search_ballot(bitvectors.trailing_zeros),
    "OpGroupNonUniformBallotFindMSB": _search_ballot(lambda bits: bitvectors.leading_zeros(bits) ^ 127),
    "OpGroupNonUniformQuadSwap": _exchange(lambda lane, size, direction: lane ^ direction + 1),
    "OpGroupNonUniformShuffleXor": _exchange(lambda lane, size, mask: lane ^ mask),
    "OpGroupNonUniformShuffleUp": _exchange(lambda lane, size, delta: lane - delta),
    "OpGroupNonUniformShuffleDown": _exchange(lambda lane, size, delta: lane + delta),
    "OpGroupNonUniformRotateKHR": _exchange(_rotated),
    **{
        opname: _reduction(kind, step)
        for kind, step in _STEPS.items()
        for opname in (f"OpGroupNonUniform{kind}", f"OpGroup{kind}", f"OpGroup{kind}KHR")
    },
}


def subgroup_built_ins(index: int, invocations: int, size: int | None) -> dict[str, Sequence[int]]:
    """For the invocation with this index in its workgroup."""
    if not size:
        return {}
    return {
        "SubgroupLocalInvocationId": [index % size],
        "SubgroupId": [index // size],
        "SubgroupSize": [size],
        "NumSubgroups": [-(-invocations // size)],
    }


def meet(waits: Sequence[object], subgroup_size: int | None) -> list[int]:
    """From where each invocation of a workgroup waits, to those that now have their results."""
    meetings = [one if isinstance(one, Meeting) else None for one in waits]
    if not (waiting := [one for one in meetings if one]):
        return []
    # Subgroups catch up with each other before their workgroup meets.
    scope = "Subgroup" if any(one.scope == "Subgroup" for one in waiting) else "Workgroup"
    size, served = subgroup_size if scope == "Subgroup" else len(meetings), []
    if not size or all(one.scope != scope for one in waiting):
        raise UnmodelledError(f"{waiting[0].site.name} in the scope {waiting[0].scope} is not modelled")
    for start in range(0, len(meetings), size):
        lanes = [one if one and one.scope == scope else None for one in meetings[start : start + size]]
        lanes += [None] * (size - len(lanes))
        if len({id(one.at) for one in lanes if one}) > 1:
            raise UnmodelledError("invocations that wait at different group instructions are not modelled")
        for lane, one in enumerate(lanes):
            if one:
                one.result = COLLECTIVES[one.at.opname](lanes, lane)
                served.append(start + lane)
    return served
