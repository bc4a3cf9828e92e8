"""SPIR-V's group ops, atomics, barriers and cooperative matrices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from spvcheck.ir.builtin import F16, F32, I1, I8, I32, I64, IntegerType, ScalarType, Type, VectorType
from spvcheck.ir.spirv_dialect import MATRIX_USES, PointerType
from spvcheck.semantics.ops.spirv_signatures import (
    ABSENT,
    FLOATS,
    INTEGERS,
    SCALARS,
    UNSIGNED,
    VENDORS,
    Domain,
    Flavour,
    OpSignature,
    cooperative,
    entries,
    enumerants,
    shaped,
    typed,
    within,
)

Typing = Callable[[], Iterator[OpSignature]]

_scopes, _semantics = partial(enumerants, "scope"), partial(enumerants, "memory_semantics")
_SUBGROUP = {"execution_scope": _scopes("Subgroup")}
_GROUPS = {"execution_scope": _scopes("Subgroup Workgroup")}
_SCANS = ("Reduce", "InclusiveScan", "ExclusiveScan")
_MEMORY_SCOPES = [
    *_scopes("Workgroup Device Subgroup"),
    *_scopes("Invocation CrossDevice", "not Vulkan", runs=False),
    *_scopes("QueueFamily", "Vulkan"),
]
_ORDERED = [
    *_semantics("AcquireRelease|WorkgroupMemory Acquire|WorkgroupMemory Release|WorkgroupMemory"),
    *_semantics("AcquireRelease|UniformMemory AcquireRelease|ImageMemory", "shader"),
    *_semantics("AcquireRelease|CrossWorkgroupMemory AcquireRelease|SubgroupMemory", "kernel"),
    *_semantics("SequentiallyConsistent|WorkgroupMemory", "not Vulkan", runs=False),
    *_semantics("AcquireRelease|UniformMemory|AtomicCounterMemory", "shader", runs=False),
    *_semantics(
        "Release|UniformMemory|MakeAvailable Acquire|UniformMemory|MakeVisible AcquireRelease|OutputMemory",
        "Vulkan",
    ),
]
_RELAXED = _semantics("None None None")
_ATOMIC_SEMANTICS = [*_RELAXED, *_ORDERED, *_semantics("Volatile", "Vulkan")]
_ATOMIC = {"memory_scope": _MEMORY_SCOPES, "semantics": _ATOMIC_SEMANTICS}
_EXCHANGE = {
    "memory_scope": _MEMORY_SCOPES,
    "equal_semantics": [*_RELAXED, *_ORDERED],
    "unequal_semantics": _RELAXED,
}
_CONTROL = {
    "execution_scope": _scopes("Workgroup Subgroup"),
    "memory_scope": _MEMORY_SCOPES,
    "memory_semantics": _ORDERED + _RELAXED,
}
_BLOCK = PointerType(I32, "CrossWorkgroup")
_ATOMIC_CLASSES: dict[str, Flavour] = {
    "Workgroup": "any", "StorageBuffer": "shader", "CrossWorkgroup": "kernel", "Function": "kernel",
}  # fmt: skip
_WORDS = [one for one in INTEGERS if one.width >= 32]
_BALLOT = VectorType((4,), I32)
_GROUP_LANES = (1, 2, 3, 4, 8)
_FIRST = Domain(0, 0)
"""The only invocation that every subgroup has, and the only distance that stays within every subgroup."""


def _reductions(scalars: Sequence[ScalarType], *, clusters: bool = True) -> Typing:
    def typing() -> Iterator[OpSignature]:
        for type in shaped(scalars, _GROUP_LANES):
            for operation in _SCANS:
                yield typed(type, type, group_operation=f"#spirv.group_operation<{operation}>")
            if clusters:
                yield typed(type, I32, type, group_operation="#spirv.group_operation<ClusteredReduce>")

    return typing


def _moves(*more: Type) -> Typing:
    return lambda: (typed(type, *more, type) for type in shaped(SCALARS, _GROUP_LANES))


def _atomics(values: int, scalars: Sequence[ScalarType]) -> Typing:
    return lambda: (
        typed(PointerType(scalar, where), *[scalar] * (values + 1), flavour=flavour)
        for scalar, (where, flavour) in product(scalars, _ATOMIC_CLASSES.items())
    )


_MATRICES = [one for use in MATRIX_USES for one in cooperative(F32, F16, I32, I8, use=use)]
_TILES = [
    (PointerType(one.element, where), one) for one in _MATRICES for where in ("StorageBuffer", "Workgroup")
]
_TILE_ACCESS = {
    "matrix_layout": enumerants("coop_matrix_layout_khr", "RowMajor ColumnMajor"),
    "memory_operand": [
        ABSENT,
        ABSENT,
        *enumerants("memory_access", "None Volatile Nontemporal NonPrivatePointer"),
    ],
}
_INTEGER_PRODUCT = [
    ABSENT,
    *(
        replace(one, accepts=lambda signature: signature.result in cooperative(I32))
        for one in enumerants(
            "cooperative_matrix_operands_khr", "ASigned BSigned CSigned|ResultSigned ASigned|BSigned|AccSat"
        )
    ),
]


def _products() -> Iterator[OpSignature]:
    for factor, total in ((F16, F32), (F16, F16), (F32, F32), (I8, I32), (I32, I32)):
        a, b = (cooperative(factor, use=use)[0] for use in MATRIX_USES[:2])
        yield typed(a, b, *cooperative(total, total))


_group = partial(entries, "group", collective=True)
_reduction = partial(_group, choices=_SUBGROUP, domains=within(None, Domain(among=(1, 2, 4))))
_uniform = partial(_group, choices=_GROUPS, runs_in="kernel")
_atomic = partial(entries, "atomic", access="update", choices=_ATOMIC)
_coop = partial(entries, "coop", collective=True, flavour="Vulkan")
_intel = partial(_group, flavour="kernel", access="update", why_not_run=VENDORS)
_tile = partial(_coop, choices=_TILE_ACCESS, why_not_run="it needs a buffer that holds a whole tile")


def _non_uniform(names: str) -> str:
    return " ".join(f"GroupNonUniform{name}" for name in names.split())


OPS = [
    *_group("GroupNonUniformElect", lambda: [typed(I1)], choices=_SUBGROUP),
    *_group(_non_uniform("All Any"), lambda: [typed(I1, I1)], choices=_SUBGROUP),
    *_group(
        "GroupNonUniformAllEqual",
        lambda: (typed(one, I1) for one in shaped(SCALARS, _GROUP_LANES)),
        choices=_SUBGROUP,
    ),
    *_group("GroupNonUniformBallot", lambda: [typed(I1, _BALLOT)], choices=_SUBGROUP),
    *_group("KHR.SubgroupBallot", lambda: [typed(I1, _BALLOT)]),
    *_group(
        _non_uniform("BallotFindLSB BallotFindMSB"),
        lambda: [typed(_BALLOT, one) for one in (I32, I64, IntegerType(32, "u"))],
        choices=_SUBGROUP,
        domains=within(Domain(1, 1)),
    ),
    *_group(
        "GroupNonUniformBallotBitCount",
        lambda: [typed(_BALLOT, I32, group_operation=f"#spirv.group_operation<{one}>") for one in _SCANS],
        choices=_SUBGROUP,
    ),
    *_group(
        "GroupNonUniformBroadcast", _moves(I32), choices=_SUBGROUP, domains=within(None, Domain(among=(0,)))
    ),
    *_group(
        _non_uniform("Shuffle ShuffleXor ShuffleUp ShuffleDown"),
        _moves(I32),
        choices=_SUBGROUP,
        domains=within(None, _FIRST),
    ),
    *_group(
        "GroupNonUniformRotateKHR",
        lambda: (*_moves(I32)(), *_moves(I32, I32)()),
        choices=_SUBGROUP,
        domains=within(None, _FIRST, Domain(among=(1, 2, 4))),
    ),
    *_group(
        "GroupNonUniformQuadSwap",
        _moves(I32),
        domains=within(None, Domain(among=(0, 1, 2))),
        choices=_SUBGROUP,
        why_not_run="it needs four invocations in a quad",
    ),
    *_reduction(_non_uniform("IAdd IMul SMin SMax BitwiseAnd BitwiseOr BitwiseXor"), _reductions(INTEGERS)),
    *_reduction(_non_uniform("UMin UMax"), _reductions(UNSIGNED)),
    *_reduction(_non_uniform("FAdd FMul FMin FMax"), _reductions(FLOATS), exact=False),
    *_reduction(_non_uniform("LogicalAnd LogicalOr LogicalXor"), _reductions([I1])),
    *_uniform(
        "GroupIAdd GroupSMin GroupSMax GroupUMin GroupUMax KHR.GroupIMul",
        _reductions(INTEGERS, clusters=False),
    ),
    *_uniform(
        "GroupFAdd GroupFMin GroupFMax KHR.GroupFMul", _reductions(FLOATS, clusters=False), exact=False
    ),
    *_uniform("GroupBroadcast", _moves(I32), domains=within(None, _FIRST)),
    *_atomic("AtomicIAdd AtomicISub AtomicAnd AtomicOr AtomicXor", _atomics(1, _WORDS)),
    *_atomic("AtomicSMin AtomicSMax AtomicUMin AtomicUMax", _atomics(1, _WORDS)),
    *_atomic("AtomicIIncrement AtomicIDecrement", _atomics(0, _WORDS)),
    *_atomic("AtomicExchange", _atomics(1, [*_WORDS, F32])),
    *_atomic("EXT.AtomicFAdd", _atomics(1, FLOATS), exact=False),
    *_atomic("AtomicCompareExchange", _atomics(2, _WORDS), choices=_EXCHANGE),
    *_atomic(
        "AtomicCompareExchangeWeak",
        _atomics(2, _WORDS),
        choices=_EXCHANGE,
        flavour="kernel",
        why_not_run="SPIR-V 1.4 dropped it",
    ),
    *entries(
        "barrier",
        "ControlBarrier",
        lambda: [typed(None)],
        choices=_CONTROL,
        access="update",
        collective=True,
        models=("GLCompute", "Kernel"),
    ),
    *entries(
        "barrier",
        "MemoryBarrier",
        lambda: [typed(None)],
        choices={"memory_scope": _MEMORY_SCOPES, "memory_semantics": _ORDERED},
        access="update",
    ),
    *_intel("INTEL.ControlBarrierArrive INTEL.ControlBarrierWait", lambda: [typed(None)], choices=_CONTROL),
    *_intel("INTEL.SubgroupBlockRead", lambda: (typed(_BLOCK, one) for one in shaped([I32], (1, 2, 4)))),
    *_intel(
        "INTEL.SubgroupBlockWrite", lambda: (typed(_BLOCK, one, None) for one in shaped([I32], (1, 2, 4)))
    ),
    *_coop(
        "KHR.CooperativeMatrixLength",
        lambda: (typed(I32, cooperative_matrix_type=str(one)) for one in _MATRICES),
        exact=False,
    ),
    *_coop(
        "KHR.CooperativeMatrixMulAdd", _products, choices={"matrix_operands": _INTEGER_PRODUCT}, exact=False
    ),
    *_tile("KHR.CooperativeMatrixLoad", lambda: (typed(pointer, I32, tile) for pointer, tile in _TILES)),
    *_tile(
        "KHR.CooperativeMatrixStore",
        lambda: (typed(pointer, tile, I32, None) for pointer, tile in _TILES),
        access="update",
    ),
]
