"""A program on tensors, with its inputs and the Vulkan target that IREE compiles it for."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

from spvcheck.errors import InputError
from spvcheck.ir import program
from spvcheck.ir.builtin import FloatType, IntegerType, ScalarType, TensorType, Type, lane_of
from spvcheck.ir.case import Json
from spvcheck.ir.kernel import ByValue, KernelCase, by_value
from spvcheck.ir.printer import stored_text
from spvcheck.ir.program import Operation, Value
from spvcheck.ir.reader import read_generic
from spvcheck.ir.rewriting import map_values
from spvcheck.ir.target import DEFAULT_TARGET

MAIN = "main"
WORD_BYTES = 4

_TUNING = re.compile(
    r"--iree-(?:opt|global-opt|global-optimization|dispatch-creation|flow|stream|codegen|spirv)-[\w-]+(?:=[\w-]+)?"
)
_NOT_TUNING = re.compile(
    r"dump|print|trace|break|path|file|library|spec\b|pipeline|param|precision|fast|approx|demote|promote|quant"
)


class VulkanTarget(NamedTuple):
    """What IREE takes a kind of device to have."""

    computes: tuple[str, ...]
    """The types beside i32 and f32."""
    stores: tuple[int, ...]
    """The widths beside 32."""
    subgroup_size: int


BASELINE, COMPLETE = "vp_android_baseline_2022", "ampere"
"""IREE's default, and one that has every type."""
VULKAN_TARGETS = {
    BASELINE: VulkanTarget((), (), 64),
    COMPLETE: VulkanTarget(("i8", "i16", "i64", "f16", "f64"), (8, 16, 64), 32),
    "valhall4": VulkanTarget(("i8", "i16", "f16"), (8, 16, 64), 16),
    "rdna3": VulkanTarget(("i8", "i16", "i64", "f16", "f64"), (8, 16, 64), 32),
    "adreno": VulkanTarget(("i8", "i16", "f16"), (16, 64), 64),
}
"""By the name that `--iree-vulkan-target` takes, the plainest first."""


@dataclass(frozen=True)
class TensorCase:
    module: Operation
    """Its last op is the function that is called."""
    target: str = BASELINE
    dynamic: int = 4
    """The size at run time of each dynamic dimension of an argument."""
    seed: int | None = 0
    pinned: ByValue = ()
    ranges: ByValue = ()
    """These three are as in a `KernelCase`."""
    flags: tuple[str, ...] = ()
    """Further options of iree-compile, each of which `is_tuning`."""

    @property
    def function(self) -> Operation:
        return self.module.entry.ops[-1]

    @property
    def arguments(self) -> tuple[Value, ...]:
        return self.function.entry.arguments

    @property
    def ops(self) -> tuple[Operation, ...]:
        return self.function.entry.body

    @property
    def results(self) -> tuple[Value, ...]:
        return self.function.entry.yields

    @cached_property
    def types(self) -> list[Type]:
        values = (value for op in program.walk(self.module) for value in program.defined_by(op))
        return list(dict.fromkeys(program.types_of(values)))

    @cached_property
    def scalars(self) -> list[ScalarType]:
        elements = (lane_of(one.element if isinstance(one, TensorType) else one) for one in self.types)
        return [one for one in dict.fromkeys(elements) if isinstance(one, ScalarType)]

    @cached_property
    def kernel(self) -> KernelCase:
        """As the interpreter takes it: the arguments have their sizes at run time."""
        sized = {
            value: Value(value.id, replace(value.type, shape=self.shape(value.type)))
            for value in self.arguments
            if isinstance(value.type, TensorType)
        }
        module = map_values(self.module, lambda value: sized.get(value, value))
        return KernelCase(module, DEFAULT_TARGET, seed=self.seed, pinned=self.pinned, ranges=self.ranges)

    def shape(self, type_: Type) -> tuple[int, ...]:
        """Exact for an argument."""
        sizes = type_.shape or () if isinstance(type_, TensorType) else ()
        return tuple(self.dynamic if size is None else size for size in sizes)

    def with_function(self, function: Operation) -> "TensorCase":
        return replace(self, module=self.module.holding((*self.module.entry.body, function)))

    def emulates(self, scalar: ScalarType) -> bool:
        target = VULKAN_TARGETS[self.target]
        if not isinstance(scalar, IntegerType | FloatType) or scalar.width in (1, 32):
            return False
        return str(scalar) not in target.computes or scalar.width not in target.stores

    def __hash__(self) -> int:
        return hash((tuple(op.results for op in self.ops), self.target, self.seed, self.pinned))


def is_tuning(flag: str) -> bool:
    """Whether this option of iree-compile changes only how it compiles: not meaning, files or programs."""
    return bool(_TUNING.fullmatch(flag)) and not _NOT_TUNING.search(flag)


def element_bytes(scalar: Type) -> int:
    """In a buffer, where a boolean takes a byte."""
    return -(-getattr(scalar, "width", 32) // 8)


def ends_in_partial_word(target: str, type_: Type, shape: tuple[int, ...]) -> bool:
    """Whether the target reaches a buffer of this tensor by words, the last of which it does not fill."""
    size = element_bytes(type_.element) if isinstance(type_, TensorType) else WORD_BYTES
    return 8 * size not in VULKAN_TARGETS[target].stores and size * prod(shape) % WORD_BYTES != 0


def to_json(case: TensorCase) -> Json:
    return {
        "program": stored_text(case.module),
        "target": case.target,
        "dynamic": case.dynamic,
        "seed": case.seed,
        "pinned": {str(value): list(bits) for value, bits in case.pinned},
        "ranges": {str(value): list(bounds) for value, bounds in case.ranges},
        **({"flags": list(case.flags)} if case.flags else {}),
    }


def from_json(stored: Json) -> TensorCase:
    module = read_generic(stored["program"])
    if not any(op.is_function for block in module.blocks for op in block.ops[-1:]):
        raise InputError("its program does not end in a function")
    if stored["target"] not in VULKAN_TARGETS:
        raise InputError(f"there is no target {stored['target']}")
    if type(stored["dynamic"]) is not int or stored["dynamic"] < 1:
        raise InputError(f"{stored['dynamic']} is no size for a dynamic dimension")
    flags = tuple(stored.get("flags", ()))
    if others := [flag for flag in flags if not is_tuning(flag)]:
        raise InputError(f"iree-compile is not given {others[0]}")
    inputs = stored["seed"], by_value(stored["pinned"]), by_value(stored["ranges"])
    return TensorCase(module, stored["target"], stored["dynamic"], *inputs, flags)
