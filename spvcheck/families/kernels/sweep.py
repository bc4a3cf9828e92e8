"""Proving each integer op and cast alone: by width, native and emulated, on operands of each origin."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from multiprocessing import get_context

from spvcheck.compilers.recipe import Trace
from spvcheck.compilers.releases import Release
from spvcheck.families.kernels import FAMILY, pipelines
from spvcheck.ir.builtin import I1, I32, I64, INDEX, FloatType, ScalarType
from spvcheck.ir.kernel import KernelCase, kernel, scalar_of
from spvcheck.ir.parser import types_named
from spvcheck.ir.program import Operation, Value, free_in, next_id
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import completion
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.proof import ask_prover
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.oracles.verdict import Skip
from spvcheck.semantics.ops import OPS, entry_of
from spvcheck.semantics.ops.syntax import like
from spvcheck.strategies.instances import instances

_NATIVE = PRESETS["vulkan-full"]
_EMULATING = replace(PRESETS["vulkan1.1"], capabilities=PRESETS["vulkan1.1"].capabilities | {"Int64"})
_BATCH = 128

_TYPES = types_named("i1 i4 i8 i16 i32 i64 index")
COLUMNS = [
    (type_, emulated)
    for type_ in _TYPES
    for emulated in (False, True)
    if type_ in types_named("i4 i8 i16" if emulated else "i1 i8 i16 i32 i64 index")
]
"""Each type, and whether it is emulated."""
ORIGINS = ("load", "truncation", "overflow")
ANSWERS = ("proved", "refuted", "rejected", "inconclusive")

_SUBJECTS = types_named("i4 i8 i16 i32 i64 index i1")
"""An op on two types goes in the column of the one that comes first here."""


@dataclass(frozen=True)
class Cell:
    op: str
    form: str
    """Its predicate, flag or kind, and a cast's other type."""
    type: ScalarType
    emulated: bool
    origin: str
    case: KernelCase


def swept_ops() -> list[str]:
    """Those with a symbolic meaning that compute: lane by lane, or in one of several kinds."""
    computing = (op for op in OPS.values() if op.symbolic and (op.lanewise or op.variants))
    return [op.name for op in computing if op.kind != "control"]


def cells(names: Sequence[str], release: Release) -> Iterator[Cell]:
    without = pipelines.lacking(release)
    for name in (name for name in names if name not in without):
        for op in instances(OPS[name], _TYPES, without):
            yield from _cells_of(op)


def _cells_of(op: Operation) -> Iterator[Cell]:
    entry = entry_of(op)
    operands = op.operands[:1] if entry.access else op.operands
    given, made = scalar_of(operands[-1].type), scalar_of(op.result.type)
    is_cast = entry.converts
    subject = next((one for one in _SUBJECTS if one == given or (is_cast and one == made)), None)
    if subject is None or not {given, made} <= {*_SUBJECTS, *types_named("f32 f16")}:
        return
    words = [entry.variant(op)] if entry.variant(op) else []
    words += [f"to {made}" if subject == given else f"from {given}"] if is_cast else []
    words += ["with a start"] if entry.kind == "combining" and len(operands) > 1 else []
    for origin in ORIGINS:
        if (
            makers := _makers(op, [value for value in operands if scalar_of(value.type) == given], origin)
        ) is None:
            continue
        module = kernel(free_in(*makers, op), [*makers, op], op.results)
        for emulated in (emulated for type_, emulated in COLUMNS if type_ == subject):
            case = KernelCase(module, _EMULATING if emulated else _NATIVE, prove=True)
            yield Cell(op.name, " ".join(words), subject, emulated, origin, case)


def _makers(op: Operation, operands: Sequence[Value], origin: str) -> list[Operation] | None:
    """Truncations or additions that make the operands, and so leave an emulated integer's upper bits."""
    scalar, ids = scalar_of(operands[0].type), count(next_id(op))
    if origin == "load":
        return []
    if isinstance(scalar, FloatType) or scalar == (I64 if origin == "truncation" else I1):
        return None

    def maker(value: Value) -> Operation:
        if origin == "overflow":
            name, types = "arith.addi", [value.type] * 2
        else:
            name = "arith.index_cast" if scalar == INDEX else "arith.trunci"
            types = [like(value.type, I64 if scalar in (I32, INDEX) else I32)]
        return OPS[name].make([Value(next(ids), type_) for type_ in types], [value])

    return list(map(maker, operands))


def answers(cases: Sequence[KernelCase], setup: Setup, jobs: int) -> list[tuple[str, str]]:
    """One of `ANSWERS` for each case, with its detail."""
    jobs = min(jobs, -(-len(cases) // _BATCH))
    if jobs <= 1:
        return _answer_all(setup, cases)
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        shares = list(pool.map(partial(_answer_all, setup), [cases[job::jobs] for job in range(jobs)]))
    return [shares[number % jobs][number // jobs] for number in range(len(cases))]


def _answer_all(setup: Setup, cases: Sequence[KernelCase]) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    with Toolchain(setup) as toolchain:
        for start in range(0, len(cases), _BATCH):
            batch = cases[start : start + _BATCH]
            found += map(partial(_answer, toolchain), batch, FAMILY.compile(batch, toolchain))
    return found


def _answer(toolchain: Toolchain, case: KernelCase, trace: Trace) -> tuple[str, str]:
    for halt in completion.judge(trace):
        if isinstance(halt, Skip):
            return "rejected" if halt.verdict == "rejected" else "inconclusive", halt.reason
        return "inconclusive", halt.message
    proof = ask_prover(Context(case, trace, toolchain))
    return proof.answer, proof.detail
