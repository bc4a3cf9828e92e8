"""Where invocations communicate across a `gpu.barrier`, the binary's barrier must order that memory.

Running cannot show this: a device may keep memory coherent, or a small workgroup in step, without being told.
The source is interpreted without its barriers, and if it then races on a kind of memory, it needs them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spvcheck.ir.binary import Binary, Instruction, enumerants, name
from spvcheck.ir.builtin import Type
from spvcheck.ir.kernel import KernelCase, is_memref
from spvcheck.ir.program import Operation, Value, walk
from spvcheck.oracles.execution import tested
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Context, Oracle
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.dataflow import accesses, written_arguments
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.invocations import LaunchInterpreter
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.launch import BARRIER
from spvcheck.semantics.ops.memory import WORKGROUP
from spvcheck.semantics.ops.reals import Array

PROPERTY = "barrier-semantics"
MOST_ROWS = 4096
"""Invocations over all the trials that are interpreted again."""

_NARROW_SCOPES = ("Invocation", "Subgroup")
_KEYS = {"WorkgroupMemory": "workgroup memory", "UniformMemory": "buffers", "CrossWorkgroupMemory": "buffers"}


@dataclass(frozen=True)
class _Emitted:
    """A barrier of the binary."""

    scope: str | None
    """That of execution. None for a memory barrier."""
    semantics: frozenset[str]

    @property
    def orders(self) -> bool:
        return bool(self.semantics & {"AcquireRelease", "SequentiallyConsistent", "Acquire", "Release"})


class _Lack(NamedTuple):
    key: str
    sound: int
    """How many of the binary's barriers are free of it."""
    said: str
    may_show: bool = False
    """Whether every device with small subgroups gives a wrong result."""


class BarrierSemantics(Oracle[KernelCase]):
    finds = (PROPERTY,)

    def check(self, context: Context[KernelCase]) -> list[Failure]:
        case = context.case
        barriers = [op for op in walk(case.module) if op.name == BARRIER]
        checked = validated(context) if barriers and case.launch.invocations > 1 else None
        if not checked or not checked.valid or obstacle(case):
            return []
        emitted, found = _emitted(Binary.decode(context.trace.binary or b"")), {}
        for local in (True, False):
            lacks = _lacks(emitted, _storage(case, local=local))
            racing = _racing(case, barriers, min(one.sound for one in lacks), local=local)
            lack = next((one for one in lacks if one.sound < len(racing)), None)
            if lack and not (lack.may_show and tested(context).failures):
                memory = "workgroup memory" if local else "a buffer"
                message = f"invocations share {memory} across {BARRIER}, but {lack.said}"
                expected = f"a Workgroup barrier with AcquireRelease|{_storage(case, local=local)}"
                failure = Failure("requirements", PROPERTY, lack.key, message, expected, lack.said)
                found[lack.key] = failure.with_evidence({"trial": racing[0]})
        return list(found.values())


def why_none_waits(binary: bytes) -> str:
    """Empty if a barrier of the binary waits for the workgroup."""
    lacks = _lacks(_emitted(Binary.decode(binary)), "WorkgroupMemory")
    return next((one.said for one in lacks if one.may_show and not one.sound), "")


def _storage(case: KernelCase, *, local: bool) -> str:
    """The bit of memory semantics for workgroup memory, or else for buffers."""
    return (
        "WorkgroupMemory" if local else "CrossWorkgroupMemory" if case.target.is_kernel else "UniformMemory"
    )


def _emitted(binary: Binary) -> list[_Emitted]:
    constants = {one.operands[1]: one.operands[2] for one in binary.find("OpConstant")}

    def read(one: Instruction) -> _Emitted:
        *execution, _, semantics = (constants.get(id, 0) for id in one.operands)
        names = frozenset(bit.name for bit in enumerants("MemorySemantics", semantics))
        return _Emitted(name("Scope", execution[0]) if execution else None, names)

    return list(map(read, binary.find("OpControlBarrier", "OpMemoryBarrier")))


def _lacks(emitted: Sequence[_Emitted], storage: str) -> list[_Lack]:
    """What may be wrong with the binary's barriers, the gravest first."""
    waiting = [one for one in emitted if one.scope]
    wide = [one for one in waiting if one.scope not in _NARROW_SCOPES]
    ordering = [one for one in emitted if one.orders]
    covering = [one for one in ordering if storage in one.semantics]
    return [
        _Lack("missing", len(waiting), "the binary has no OpControlBarrier for it", may_show=True),
        _Lack("scope", len(wide), "OpControlBarrier does not wait for the workgroup", may_show=True),
        _Lack("ordering", len(ordering), "OpControlBarrier neither acquires nor releases"),
        _Lack(_KEYS[storage], len(covering), f"the semantics of OpControlBarrier lack {storage}"),
    ]


def _racing(case: KernelCase, barriers: Sequence[Operation], present: int, *, local: bool) -> list[int]:
    """For each barrier that must order this memory, a trial that races without it.

    It is worked out only if there may be more than `present`.
    """
    if present >= len(barriers) or not _may_communicate(case, local=local):
        return []
    expectation = interpret(case)
    trials = np.flatnonzero(expectation.defined)[: max(1, MOST_ROWS // case.launch.invocations)]
    if not len(trials):
        return []
    inputs = {id: bits[trials] for id, bits in expectation.inputs.items()}
    omissions = [[one] for one in barriers] if present else [barriers]
    races = (_Unordered(case, inputs, omitted, local=local).execute().races() for omitted in omissions)
    return [int(trials[raced.argmax()]) for raced in races if raced.any()]


def _may_communicate(case: KernelCase, *, local: bool) -> bool:
    """Most kernels only store their results, by one op for each buffer and after all loops."""
    if local:
        return any(memref.space == WORKGROUP for _, memref, _ in accesses(case.operations))
    written = written_arguments(case)
    users = [[op for op in walk(*case.ops) if value in op.operands] for value in written]
    return any(len(ops) > 1 or ops[0] not in case.ops or entry_of(ops[0]).kind != "access" for ops in users)


class _Unordered(LaunchInterpreter):
    """Leaves some barriers out, and looks for races in workgroup memory alone, or else in buffers alone."""

    def __init__(
        self, case: KernelCase, inputs: Inputs, omitted: Collection[Operation], *, local: bool
    ) -> None:
        super().__init__(case, inputs)
        self._omitted, self._local = set(map(id, omitted)), local

    def evaluate(self, op: Operation, operands: list[Array]) -> Array | Sequence[Array]:
        return () if id(op) in self._omitted else super().evaluate(op, operands)

    def supplied(self, argument: Value) -> Array:
        given = super().supplied(argument)
        if self._local and is_memref(argument):
            self._shared.pop()
        return given

    def allocate(self, type_: Type) -> Array:
        watched = len(self._shared)
        memory = super().allocate(type_)
        if not self._local:
            del self._shared[watched:]
        return memory
