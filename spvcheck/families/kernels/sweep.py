"""Proving each integer op and cast alone: by width, native and emulated, on operands of each origin."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from multiprocessing import get_context

from spvcheck.compilers.recipe import Trace
from spvcheck.compilers.releases import Release
from spvcheck.families.kernels import FAMILY, drawing
from spvcheck.ir.builtin import (
    F16,
    F32,
    I1,
    I8,
    I16,
    I32,
    I64,
    INDEX,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    ScalarType,
)
from spvcheck.ir.kernel import INPUT, OUTPUT, KernelCase, Op, Value, next_id, scalar_of
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import completion
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.refinement import ask_prover
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.oracles.verdict import Skip
from spvcheck.semantics import dataflow
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.definition import like
from spvcheck.strategies.instances import instances

_I4 = IntegerType(4)
_NATIVE = PRESETS["vulkan-full"]
_EMULATING = replace(PRESETS["vulkan1.1"], capabilities=PRESETS["vulkan1.1"].capabilities | {"Int64"})
_BATCH = 128

COLUMNS: tuple[tuple[IntegerType | IndexType, bool], ...] = (
    (I1, False), (_I4, True), (I8, False), (I8, True), (I16, False), (I16, True),
    (I32, False), (I64, False), (INDEX, False),
)  # fmt: skip
"""Each type, and whether it is emulated."""
ORIGINS = ("load", "truncation", "overflow")
ANSWERS = ("proved", "refuted", "rejected", "inconclusive")

_SUBJECTS = (_I4, I8, I16, I32, I64, INDEX, I1)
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
    return [op.name for op in computing if not op.name.startswith("scf.")]


def cells(names: Sequence[str], release: Release) -> Iterator[Cell]:
    without = drawing.lacking(release)
    for name in (name for name in names if name not in without):
        for ops in instances(OPS[name], list(dict.fromkeys(type_ for type_, _ in COLUMNS)), without):
            yield from _cells_of(ops)


def _cells_of(ops: tuple[Op, ...]) -> Iterator[Cell]:
    op = ops[-1]
    accesses = any(isinstance(value.type, MemRefType) for value in op.operands)
    operands = op.operands[:1] if accesses else op.operands
    given, made = scalar_of(operands[-1].type), scalar_of(op.result.type)
    is_cast = len(operands) == 1 and given != made and not op.name.startswith("math.")
    subject = next((one for one in _SUBJECTS if one == given or (is_cast and one == made)), None)
    if subject is None or not {given, made} <= {*_SUBJECTS, F32, F16}:
        return
    words = [str(word) for word in op.attributes if word]
    words += [f"to {made}" if subject == given else f"from {given}"] if is_cast else []
    words += ["with a start"] if op.name == "vector.reduction" and len(operands) > 1 else []
    for origin in ORIGINS:
        if (
            body := _fed(ops, [value for value in operands if scalar_of(value.type) == given], origin)
        ) is None:
            continue
        shown = (*body, *(Op(OUTPUT, (value,)) for value in op.results))
        for emulated in (emulated for type_, emulated in COLUMNS if type_ == subject):
            case = KernelCase(shown, _EMULATING if emulated else _NATIVE, prove=True)
            yield Cell(op.name, " ".join(words), subject, emulated, origin, case)


def _fed(ops: tuple[Op, ...], operands: Sequence[Value], origin: str) -> tuple[Op, ...] | None:
    """With the operands made by a truncation or an addition, which leave an emulated integer's upper bits."""
    scalar, ids = scalar_of(operands[0].type), count(next_id(ops))
    if origin == "load":
        return ops
    if isinstance(scalar, FloatType) or scalar == (I64 if origin == "truncation" else I1):
        return None

    def made(op: Op) -> list[Op]:
        if op.name != INPUT or op.result not in operands:
            return [op]
        if origin == "overflow":
            name, types = "arith.addi", [op.result.type] * 2
        else:
            name = "arith.index_cast" if scalar == INDEX else "arith.trunci"
            types = [like(op.result.type, I64 if scalar in (I32, INDEX) else I32)]
        inputs = tuple(Value(next(ids), type_) for type_ in types)
        maker = Op(name, inputs, op.results, OPS[name].variants[:1])
        return [*(Op(INPUT, (), (value,)) for value in inputs), maker]

    return dataflow.rewrite(ops, made)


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
