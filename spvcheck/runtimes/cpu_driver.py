"""The `@main` that calls converted functions. It is in the LLVM dialect, and so owes nothing to the pass.

Each trial is a row of bytes in a table, with a slot for each argument, global and result. The driver calls
the function on it, and prints it. Each function runs in a process of its own, which may crash or hang.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from spvcheck.ir import brackets
from spvcheck.ir.builtin import Type
from spvcheck.ir.program import listed
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.spirv_module import BLOCK_CLASSES
from spvcheck.runtimes.cpu_layout import Extent, extent, padded
from spvcheck.runtimes.runtime import CannotRunError

ROW, END = b"R", b"E"
"""In the output, these come before each row, and before the four bytes of a process's status."""
MICROSECONDS = 250_000
"""Of CPU time, for all trials of one function. The interpreter has finished them, so this is ample."""
ALIGNMENT = 128
"""That of the widest vector."""

_POINTER = "!llvm.ptr"
_SHARED_WITH_HOST = (*BLOCK_CLASSES, "PhysicalStorageBuffer")
_LIBC = {
    "fork": "() -> i32", "waitpid": "(i32, i64, i32) -> i32", "_exit": "(i32) -> ()",
    "setitimer": "(i32, i64, i64) -> i32", "write": "(i32, i64, i64) -> i64",
    "memmove": f"({_POINTER}, {_POINTER}, i64) -> {_POINTER}",
}  # fmt: skip
_CPU_TIMER = 1

Bits = tuple[int, ...]
"""Of each scalar of a value, in the order of its type."""


@dataclass(frozen=True)
class RowSlot:
    """An argument, a result or a global. That of a pointer holds what it points at."""

    type: Type
    variable: str = ""
    """A global's name."""
    length: int = 0
    """Of the runtime array in it."""

    @cached_property
    def extent(self) -> Extent:
        if not isinstance(self.type, PointerType):
            return extent(self.type)
        declared = self.type.storage_class in _SHARED_WITH_HOST
        return extent(self.type.pointee, declared=declared, length=self.length)


@dataclass(frozen=True)
class Calls:
    """One function, on several trials."""

    function: str
    inputs: tuple[RowSlot, ...]
    """Its parameters, then the globals that it reaches."""
    result: RowSlot | None
    trials: tuple[tuple[Bits | None, ...], ...]
    """For each input. None leaves a global as it is."""

    @property
    def slots(self) -> tuple[RowSlot, ...]:
        return (*self.inputs, self.result) if self.result else self.inputs

    @property
    def length(self) -> int:
        """Of the longest runtime array."""
        return max((slot.length for slot in self.inputs), default=0)

    @cached_property
    def offsets(self) -> list[int]:
        """Of each slot in a row, and of the row's end."""
        offsets = [0]
        for slot in self.slots:
            offsets.append(offsets[-1] + padded(slot.extent.size, ALIGNMENT))
        return offsets

    def packed(self, trial: Sequence[Bits | None]) -> bytes:
        row = 0
        for slot, offset, scalars in zip(self.inputs, self.offsets, trial, strict=False):
            for (start, _), bits in zip(slot.extent.scalars, scalars or (), strict=False):
                row |= bits << 8 * offset + start
        return row.to_bytes(self.offsets[-1], "little")

    def unpacked(self, printed: bytes) -> tuple[Bits, ...]:
        """For each slot."""
        row = int.from_bytes(printed, "little")
        return tuple(
            tuple(row >> 8 * offset + start & (1 << width) - 1 for start, width in slot.extent.scalars)
            for slot, offset in zip(self.slots, self.offsets, strict=False)
        )


def table(name: str, contents: bytes) -> str:
    escaped = "\\" + contents.hex("\\") if contents else "\\00"
    return f'llvm.mlir.global internal @{name}("{escaped}") {{alignment = {ALIGNMENT} : i64}}'


class _LlvmFunction:
    """The text of one function without parameters. Addresses are integers, as pointers vary by release."""

    def __init__(self, name: str) -> None:
        self.lines = [f"llvm.func @{name}() {{"]
        self._names = count()

    def define(self, op: str) -> str:
        name = f"%{next(self._names)}"
        self.lines.append(f"  {name} = {op}")
        return name

    def number(self, number: int, type_: str = "i64") -> str:
        return self.define(f"llvm.mlir.constant({number} : {type_}) : {type_}")

    def plus(self, address: str, offset: int) -> str:
        return self.define(f"llvm.add {address}, {self.number(offset)} : i64")

    def address(self, symbol: str, type_: str = _POINTER) -> str:
        pointer = self.define(f"llvm.mlir.addressof @{symbol} : {type_}")
        return self.define(f"llvm.ptrtoint {pointer} : {type_} to i64")

    def pointer(self, address: str, type_: str = _POINTER) -> str:
        return self.define(f"llvm.inttoptr {address} : i64 to {type_}")

    def call(self, name: str, *operands: str, signature: str = "") -> str:
        op = f"llvm.call @{name}({listed(operands)}) : {signature or _LIBC[name]}"
        if not op.endswith("()"):
            return self.define(op)
        self.lines.append(f"  {op}")
        return ""

    def copy(self, to: str, source: str, size: int) -> None:
        self.call("memmove", self.pointer(to), self.pointer(source), self.number(size))

    def write(self, address: str, size: int) -> None:
        self.call("write", self.number(1, "i32"), address, self.number(size))


def main(drivers: Sequence[str]) -> Iterator[str]:
    """Runs each of these in a child process."""
    for name, signature in _LIBC.items():
        yield f"llvm.func @{name}{signature.removesuffix(' -> ()')}"
    yield table("row", ROW)
    yield table("status", END + bytes(7))
    yield table("timer", bytes(24) + MICROSECONDS.to_bytes(8, "little"))
    f = _LlvmFunction("main")
    zero, status = f.number(0, "i32"), f.address("status")
    for number, driver in enumerate(drivers):
        child = f.call("fork")
        is_child = f.define(f'llvm.icmp "eq" {child}, {zero} : i32')
        f.lines += [f"  llvm.cond_br {is_child}, ^child{number}, ^parent{number}", f"^child{number}:"]
        f.call("setitimer", f.number(_CPU_TIMER, "i32"), f.address("timer"), f.number(0))
        f.call(driver, signature="() -> ()")
        f.call("_exit", zero)
        f.lines += ["  llvm.unreachable", f"^parent{number}:"]
        f.call("waitpid", child, f.plus(status, 4), zero)
        f.write(status, 1)
        f.write(f.plus(status, 4), 4)
    yield from (*f.lines, "  llvm.return", "}")


def driver(name: str, call: Calls, converted: str, prefix: str) -> Iterator[str]:
    """`converted` holds the function, and each of its symbols starts with `prefix`."""
    symbol, parameters, result = _declaration(converted, prefix + call.function)
    if len(parameters) != sum(not one.variable for one in call.inputs) or bool(result) != bool(call.result):
        raise CannotRunError("the conversion passes its arguments or its result in an unknown way")
    size, f = call.offsets[-1], _LlvmFunction(name)
    yield table(f"{name}.rows", b"".join(map(call.packed, call.trials)))
    first = f.address(f"{name}.rows")
    f.lines += [f"  llvm.br ^trial({f.number(0)} : i64)", "^trial(%trial: i64):"]
    row = f.define(f"llvm.add {first}, {f.define(f'llvm.mul %trial, {f.number(size)} : i64')} : i64")
    places = [f.plus(row, offset) for offset in call.offsets[:-1]]
    arguments = [
        f.pointer(place, type_)
        if isinstance(slot.type, PointerType)
        else f.define(f'"llvm.load"({f.pointer(place)}) : ({_POINTER}) -> {type_}')
        for slot, place, type_ in zip(call.inputs, places, parameters, strict=False)
    ]
    copies = []
    for slot, place, given in zip(call.inputs, places, call.trials[0], strict=False):
        if slot.variable and (used := _use(converted, prefix, slot.variable)):
            copies.append((place, f.address(*used), slot.extent.size))
            if given is not None:
                f.copy(copies[-1][1], place, slot.extent.size)
    returned = f.call(symbol, *arguments, signature=f"({listed(parameters)}) -> {result or '()'}")
    if result:
        f.lines.append(f'  "llvm.store"({returned}, {f.pointer(places[-1])}) : ({result}, {_POINTER}) -> ()')
    for copy in copies:
        f.copy(*copy)
    f.write(f.address("row"), 1)
    f.write(row, size)
    following = f.plus("%trial", 1)
    more = f.define(f'llvm.icmp "ult" {following}, {f.number(len(call.trials))} : i64')
    yield from (*f.lines, f"  llvm.cond_br {more}, ^trial({following} : i64), ^end", "^end:")
    yield from ("  llvm.return", "}")


def _declaration(converted: str, name: str) -> tuple[str, list[str], str]:
    """The function's symbol as it is written, and the types of its parameters and of its result."""
    found = re.search(rf'^ *llvm\.func [\w ]*@("?{re.escape(name)}"?)(\(.*) \{{$', converted, re.MULTILINE)
    if not found:
        raise CannotRunError("the converted module does not define it")
    end = brackets.closing(found[2], 0)
    parameters = [one.partition(": ")[2].partition(" {")[0] for one in brackets.items(found[2][1 : end - 1])]
    result = re.split(r" attributes | \{", found[2][end:])[0].removeprefix(" -> ").removeprefix("(")
    return found[1], parameters, result


def _use(converted: str, prefix: str, variable: str) -> tuple[str, str] | None:
    """The global's symbol and the type of its address. The pass puts a binding into the name."""
    start, name, binding = re.escape(prefix), re.escape(variable), r"_descriptor_set\d+_binding\d+"
    for pattern in (name, name + binding, f".*_{name}{binding}"):
        if found := re.search(rf'llvm\.mlir\.addressof @("?{start}{pattern}"?) : (.*)', converted):
            return found[1], found[2]
    return None
