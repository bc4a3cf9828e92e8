"""The reference's lowering of the ops on subgroups and workgroups."""

from functools import partial, reduce
from math import prod

import numpy as np

from spvcheck.ir.builtin import I32, INDEX
from spvcheck.ir.program import Operation
from spvcheck.ir.spirv_dialect import ArrayType, PointerType
from spvcheck.reference.assembler import Register
from spvcheck.reference.elements import Refusal
from spvcheck.reference.emitting.emission import Emission, Lanes, Row, attribute
from spvcheck.reference.emitting.scalars import Scalar
from spvcheck.reference.requirements import Need
from spvcheck.reference.type_section import enum
from spvcheck.semantics.ops import ENTRIES, collectives
from spvcheck.semantics.ops.launch import BARRIER

_SHUFFLES = {"xor": "ShuffleXor", "idx": "Shuffle", "down": "ShuffleDown", "up": "ShuffleUp"}
_REDUCTIONS = {
    "addi": "IAdd", "muli": "IMul", "andi": "BitwiseAnd", "ori": "BitwiseOr", "xori": "BitwiseXor",
    "maxsi": "SMax", "minsi": "SMin", "maxui": "UMax", "minui": "UMin", "addf": "FAdd", "mulf": "FMul",
    "maxnumf": "FMax", "minnumf": "FMin", "maximumf": "FMax", "minimumf": "FMin",
}  # fmt: skip


def _require(e: Emission, capability: str, *extensions: str) -> None:
    target = e.case.target
    if (
        target.version < (1, 3)
        or not target.allows(capability)
        or not all(map(target.has_extension, extensions))
    ):
        raise Refusal(f"the reference needs SPIR-V 1.3 and {' and '.join((capability, *extensions))}")
    e.assembler.require(Need(capability, (capability,), extensions, None))


def _built_in(e: Emission, name: str) -> Register:
    _require(e, "GroupNonUniform")
    return e.assembler.built_in(name, I32)


def _id(name: str) -> Row:
    return lambda e, op: Scalar.of(e.sized(INDEX), _built_in(e, name))


def _in_subgroup(
    name: str, x: Scalar, *after: int, before: tuple[int, ...] = (), signed: bool = False
) -> Scalar:
    scope = x.assembler.constant(I32, enum("Scope", "Subgroup"))
    operands = (scope.id, *before, x.read(signed=signed).id, *after)
    return Scalar.of(x.type, x.assembler.compute(f"OpGroupNonUniform{name}", x.held, *operands))


def _moved(name: str, value: Lanes, *controls: Scalar) -> list[Scalar]:
    return [_in_subgroup(name, lane, *(one.read().id for one in controls)) for lane in np.ravel(value)]


def _shuffle(e: Emission, op: Operation, value: Lanes, offset: Lanes, width: Lanes) -> tuple[object, Scalar]:
    mode, lane, step = attribute(op), Scalar(I32, _built_in(e, "SubgroupLocalInvocationId")), offset.item()
    _require(e, *ENTRIES[op.name].capabilities(op))
    source = lane + step if mode == "down" else lane - step if mode == "up" else lane
    valid = lane.test("OpULessThan", width.item()) & source.test("OpULessThan", width.item())
    return _moved(_SHUFFLES[mode], value, step), valid


def _rotate(e: Emission, op: Operation, value: Lanes, *controls: Lanes) -> tuple[object, Scalar]:
    if controls:
        raise Refusal("the reference takes the offset and the width of a rotation as attributes")
    _require(e, "GroupNonUniformRotateKHR", "SPV_KHR_subgroup_rotate")
    offset, width = (e.constant(I32, int(text.split()[0])) for _, text in attribute(op))
    lane = Scalar(I32, _built_in(e, "SubgroupLocalInvocationId"))
    return _moved("RotateKHR", value, offset, width), lane.test("OpULessThan", width)


def _subgroup_reduce(e: Emission, op: Operation, value: Lanes) -> list[Scalar]:
    kind, _, size, stride = attribute(op)
    if stride > 1 or (size or 1) > e.case.target.subgroup_size:
        raise Refusal("SPIR-V has only clusters of consecutive lanes within a subgroup")
    _require(e, "GroupNonUniformArithmetic")
    if size:
        _require(e, "GroupNonUniformClustered")
    cluster = [e.assembler.constant(I32, size).id] if size else []
    operation = enum("GroupOperation", "ClusteredReduce" if size else "Reduce")

    def reduced(name: str, x: Scalar) -> Scalar:
        return _in_subgroup(name, x, *cluster, before=(operation,), signed=name in ("SMin", "SMax"))

    def lane(x: Scalar) -> Scalar:
        result = reduced(_REDUCTIONS[collectives.kinds_of(x.type)[kind]], x)
        if kind in ("maximumf", "minimumf"):  # The instruction skips a NaN.
            return reduced("UMax", x.test("OpIsNan")).choose(x.like(np.nan), result)
        return result

    return list(map(lane, np.ravel(value)))


def _all_reduce(e: Emission, op: Operation, value: Lanes) -> Lanes:
    """Each invocation reads the values of all from workgroup memory."""
    own, count, assembler = value.item(), prod(e.case.launch.workgroup), e.assembler
    shared = assembler.variable(PointerType(ArrayType(count, own.held), "Workgroup"))
    element = partial(assembler.compute, "OpAccessChain", PointerType(own.held, "Workgroup"), shared)
    assembler.store(element(assembler.built_in("LocalInvocationIndex", I32).id), own.read())
    e.rows[BARRIER](e, op)
    places = (element(assembler.constant(I32, index).id) for index in range(count))
    values = [np.asarray(Scalar(own.type, assembler.compute("OpLoad", own.held, one.id))) for one in places]
    e.rows[BARRIER](e, op)
    step = ENTRIES[f"arith.{collectives.kinds_of(own.type)[attribute(op).kind]}"].make(
        op.operands * 2, op.results
    )
    return reduce(lambda a, b: np.asarray(e.rows[step.name](e, step, a, b)), values)


_BUILT_INS = ("SubgroupLocalInvocationId", "SubgroupId", "NumSubgroups", "SubgroupSize")

ROWS: dict[str, Row] = {
    **{entry.name: _id(name) for entry, name in zip(collectives.IDS, _BUILT_INS, strict=True)},
    collectives.SHUFFLE: _shuffle,
    collectives.ROTATE: _rotate,
    collectives.SUBGROUP_REDUCE: _subgroup_reduce,
    collectives.ALL_REDUCE: _all_reduce,
}
