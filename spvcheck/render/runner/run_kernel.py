"""A kernel's arguments, laid out as the emitted module declares them."""

from __future__ import annotations

import math
import random
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spvcheck.render.runner.run_basics import output_of

FLOAT_CODES = {"f16": "<e", "f32": "<f", "f64": "<d"}


@dataclass
class HostArgument:
    scalar: str  # Its type in the source.
    positions: Sequence[int]  # Of its elements in row-major order, by the memref's offset and strides.
    values: Sequence[float] = ()  # Of its scalars. An output has none.
    lanes: int = 1
    extent: tuple[int, ...] = ()  # Of an image, from x on.


@dataclass
class RightScalar:
    argument: int
    index: int | None = None  # Among its scalars. None: what belongs to no element must stay as it is.
    value: float = 0
    tolerance: float = 0
    signed_zero: bool = False


def width_in(scalar: str) -> int:
    return int(re.findall(r"\d+", scalar)[0])


class HostMemory:
    """Emulation packs narrow integers into words and widens floats, so the layout is read from the type."""

    def __init__(self, argument: HostArgument, declared: str) -> None:
        self.declared, self.bits = declared, width_in(argument.scalar)
        self.stored = re.findall(r"(?:\b|x)(bf16|[su]?i\d+|f\d+)\b", declared)[0]
        if texel := re.search(r"R(\d+)u?([fi])>", declared):
            self.stored = texel[2] + texel[1]
        self.is_float = "f" in argument.scalar
        self.width = width_in(self.stored)
        slot = self.width * argument.lanes
        stride, length = (re.search(one, declared) for one in (r"stride=(\d+)", r"array<(\d+) x"))
        pitch = 8 * int(stride[1]) if stride else self.width * (4 if argument.lanes == 3 else argument.lanes)
        element = 8 if self.bits == 1 else self.bits
        if "i" in self.stored and not (texel or "vector" in declared) and 2 * element <= slot:
            self.width = element
        packed = slot // (self.width * argument.lanes)
        firsts = [at // packed * pitch + at % packed * self.width for at in argument.positions]
        self.starts = [first + lane * self.width for first in firsts for lane in range(argument.lanes)]
        slots = max(int(length[1]) if length else 0, max(argument.positions) // packed + 1)
        size = -(-(slots * pitch // 8 + (0 if "PushConstant" in declared else 64)) // 16) * 16
        # What belongs to no element holds noise.
        content, self.elements = int.from_bytes(random.Random(size).randbytes(size), "little"), 0
        for number, start in enumerate(self.starts):
            bits = self.encoded(argument.values[number]) if argument.values else 0x5A5A5A5A5A5A5A5A
            mask = (1 << self.width) - 1 << start
            content, self.elements = content & ~mask | bits << start & mask, self.elements | mask
        self.initial = content.to_bytes(size, "little")

    def encoded(self, value: float) -> int:
        if self.stored == "bf16":
            return int.from_bytes(struct.pack("<f", value)[2:], "little")
        if self.is_float:
            return int.from_bytes(struct.pack(FLOAT_CODES[self.stored], value), "little")
        return int(value)

    def scalar(self, content: bytes, index: int) -> float:
        bits = int.from_bytes(content, "little") >> self.starts[index] & (1 << self.width) - 1
        if self.stored == "bf16":
            return float(struct.unpack("<f", (bits << 16).to_bytes(4, "little"))[0])
        if self.is_float:
            return float(struct.unpack(FLOAT_CODES[self.stored], bits.to_bytes(self.width // 8, "little"))[0])
        half = 1 << self.bits - 1
        return int(bits != 0) if self.bits == 1 else (bits + half) % (2 * half) - half

    def difference(self, final: bytes, right: RightScalar) -> str | None:
        if right.index is None:
            changed = int.from_bytes(final, "little") ^ int.from_bytes(self.initial, "little")
            return "what belongs to no element is overwritten" if changed & ~self.elements else None
        got, wanted = self.scalar(final, right.index), right.value
        same = got == wanted or abs(got - wanted) <= right.tolerance or (got != got and wanted != wanted)
        if same and not (right.signed_zero and math.copysign(1, got) != math.copysign(1, wanted)):
            return None
        return f"scalar {right.index} is {got}, and must be {wanted}"


def check_kernel(
    emitted: Path,
    device: str,
    *,
    run: Callable[..., list[tuple[HostMemory, bytes]]],
    arguments: list[HostArgument],
    right: RightScalar,
    serializer: list[list[str]],
    edits: Sequence[tuple[str, str]] = (),
    **launch: object,
) -> str | None:
    module = emitted.read_text()
    for pattern, replacement in edits:
        module = re.sub(pattern, replacement, module)
    binary = module.encode()
    for command in serializer:
        binary = output_of(command, binary)
    memory, final = run(module, binary, arguments, device, **launch)[right.argument]
    wrong = memory.difference(final, right)
    return wrong and f"in argument {right.argument}, {wrong}"
