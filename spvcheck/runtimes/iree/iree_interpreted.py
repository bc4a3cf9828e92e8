"""The specifications as a runtime for IREE: it follows the host's commands, and interprets each dispatch.

The host program is read from the HAL dialect, with its buffers bound directly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from spvcheck.compilers.iree_compile import DIRECT_COMMANDS
from spvcheck.ir.binary import Binary, name
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Operation, Value, symbols_in
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.runtimes.interpreted import MOST_STEPS
from spvcheck.semantics.machine import Interpreter
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.tensor_ops import numbers_in, segments
from spvcheck.semantics.spirv import byte_layout, scheduler
from spvcheck.semantics.spirv.concrete import ChosenValues, ComputedFloats
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.loading import LoadedBinary
from spvcheck.semantics.symbolic.terms import FALSE, UnmodelledError, constant

TO_HAL = (
    "--compile-to=hal", *DIRECT_COMMANDS,
    "--mlir-print-op-generic", "--mlir-print-local-scope", "--mlir-elide-elementsattrs-if-larger=16",
)  # fmt: skip
"""What makes iree-compile print such a program."""

_NOISE = b"\x5a"
_WITHOUT_DATA = ("create", "finalize", "execution_barrier", "execute", "barrier", "dealloca")
"""The commands that move no bytes."""


@dataclass
class FollowedModule:
    """Raises UnmodelledError, or UndefinedBehaviourError for what a binary does."""

    function: Operation
    binaries: Sequence[bytes]
    subgroup_size: int
    hazards: ChosenValues = field(default_factory=ChosenValues)
    floats: ComputedFloats = field(default_factory=ComputedFloats)
    padding: int = 0
    """Ranges of buffers are rounded up to a multiple of this many bytes, if any."""

    def call(self, arguments: Sequence[np.ndarray[Any, Any]]) -> list[bytes]:
        known: dict[Value, Any] = dict(zip(self.function.entry.arguments, arguments, strict=True))
        host = KernelCase(self.function, DEFAULT_TARGET, Options(index_width=64))
        self._scalars = Interpreter(replace(host, seed=None), {})
        for op in self.function.entry.ops:
            if op.regions or op.successors:
                raise UnmodelledError("the host program branches")
            operands = [known.get(value) for value in op.operands]
            try:
                made = self._step(op, operands)
            except (TypeError, ValueError):  # It got a value that is not followed, such as a global's.
                raise UnmodelledError(f"an operand of the host's {op.name} is not modelled") from None
            known.update(zip(op.results, [made], strict=False))
        if not all(isinstance(one, memoryview) for one in operands):
            raise UnmodelledError("a result is not computed on the device")
        return [bytes(one) for one in operands if one is not None]

    def _step(self, op: Operation, operands: list[Any]) -> Any:
        if op.name in ENTRIES and (ENTRIES[op.name].lanewise or ENTRIES[op.name].kind == "constant"):
            if None in operands:
                return None
            return int(self._scalars.evaluate(op, [np.array([one], object) for one in operands])[0])
        match op.name.split(".")[-2:], operands:
            case ["util", "align"], [size, alignment]:
                return -(-size // alignment) * alignment
            case ["buffer_view", "dim"], [array]:
                return array.shape[numbers_in(op, "index")[0]]
            case ["buffer_view", "buffer"], [array]:
                return memoryview(bytearray(array.tobytes() + _NOISE * self.padding))
            case ["queue", "alloca"], [*_, size]:
                return memoryview(bytearray(_NOISE * (size + self.padding)))
            case ["buffer_view", "create"], [buffer, offset, length, *_]:
                return buffer[offset : offset + length]
            case ["command_buffer", "fill_buffer"], [_, buffer, offset, length, pattern]:
                size = getattr(op.operands[-1].type, "width", 32) // 8
                buffer[offset : offset + length] = pattern.to_bytes(size, "little") * (length // size)
            case ["command_buffer", "copy_buffer"], [_, source, start, target, offset, length]:
                target[offset : offset + length] = source[start : start + length]
            case ["command_buffer", "dispatch"], _:
                bounds = pairwise([0, *accumulate(numbers_in(op, segments()[0]))])
                _, _, (entry,), *groups, constants, buffers, offsets, lengths = (
                    operands[a:b] for a, b in bounds
                )
                lengths = [size + -size % (self.padding or 1) for size in lengths]
                bound = [one[at : at + size] for one, at, size in zip(buffers, offsets, lengths, strict=True)]
                self._dispatch(entry, [int(count) for (count,) in groups], constants, bound)
            case ["command_buffer" | "queue", command], _ if command not in _WITHOUT_DATA:
                raise UnmodelledError(f"the host's {op.name} is not modelled")
            case _:  # Such as the look-up of an entry point, which a dispatch needs by name.
                return next((found[-1] for _, said in op.properties if (found := symbols_in(said))), None)
        return None

    def _dispatch(self, entry: str, groups: list[int], constants: list[int], bound: list[memoryview]) -> None:
        decoded = map(Binary.decode, self.binaries)
        found = [one for one in decoded if any(at.string(2) == entry for at in one.find("OpEntryPoint"))]
        if not found:
            raise UnmodelledError(f"no binary has the entry point {entry}")
        binary, memory = LoadedBinary(found[0], self.subgroup_size), {}
        for variable in binary.globals:
            id, storage = variable.operands[1], name("StorageClass", variable.operands[2])
            if storage == "PushConstant":
                memory[id] = memoryview(b"".join(one.to_bytes(4, "little") for one in constants))
            elif (binding := binary.types.decoration(id, "Binding")) is not None:
                memory[id] = bound[binding]
        places = {
            id: byte_layout.places(binary.pointee(id), len(one), packed=False) for id, one in memory.items()
        }
        before = {
            id: tuple(
                constant(int.from_bytes(one[at.offset : at.offset + at.size], "little"), at.type.width)
                for at in places[id]
            )
            for id, one in memory.items()
        }
        run = LaunchState(binary, 0, MOST_STEPS, self.hazards, self.floats, subgroup_size=self.subgroup_size)
        for id, after in scheduler.launch(run, before, groups).items():
            for at, old, new in zip(places[id], before[id], after, strict=True):
                if new.known is None:
                    raise UnmodelledError("a result depends on an undefined value")
                if new.known != old.known:
                    memory[id][at.offset : at.offset + at.size] = new.number.to_bytes(at.size, "little")
        if run.unfinished is not FALSE:
            raise UnmodelledError("a loop depends on an undefined value")
