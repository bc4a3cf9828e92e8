"""Reading a function as ops that the reference knows, so that its results can be judged."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from math import prod

import numpy as np

from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.families.files.editing import SCALAR
from spvcheck.families.files.reading import Parsed
from spvcheck.families.files.units import Unit
from spvcheck.ir import program
from spvcheck.ir.builtin import FloatType, IndexType, MemRefType, TensorType, Type
from spvcheck.ir.kernel import Op, Region, Value, extents, scalar_of
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import symbol
from spvcheck.reference import spaces
from spvcheck.semantics.ops import ALL_OPS, reals
from spvcheck.semantics.ops.memory import ALLOCATORS
from spvcheck.semantics.ops.vectors import DYNAMIC

_POSITIONS = ("static_position", "position", "mask", "offsets")
_UNDERSTOOD = re.compile(
    r"value|pred(?:icate)?|kind|overflowFlags|callee|sizes|strides|nontemporal|operand_?[sS]egment_?[sS]izes"
    r"|roundingmode|unsignedCmp|dimension|upper_bound|alignment"
)
_OF_TENSORS = ("arith.constant", "tensor.extract")
_SPACES: dict[str | None, int | None] = {
    **{name: number or None for number, name in spaces.VULKAN_SPACES.items()},
    "CrossWorkgroup": None,
}
_LITERAL = re.compile(r"true|false|0x[0-9A-F]+|-?\d[\d.]*(?:[eE][-+]?\d+)?")
MOST_SCALARS = 1 << 16
MOST_VALUES = 20_000


class UnliftableError(Exception):
    """Why a file's results cannot be judged."""


def lift(unit: Unit, parsed: Parsed, release: Release) -> Region:
    """The function's body, with those of its callees inside their calls."""
    return _Lifter(unit, parsed, release).region(unit.op.regions[0], {})


class _Lifter:
    def __init__(self, unit: Unit, parsed: Parsed, release: Release) -> None:
        self._names = {old: new for new, old in release.renamed}
        self._parsed, self._release, self._ids = parsed, release, count()
        functions = (op for op in program.walk(unit.module) if op.is_function)
        self._functions = {symbol(op.get("sym_name")): op for op in functions}
        self._calling: list[str] = []

    def region(self, blocks: Sequence[program.Block], values: dict[int, Value]) -> Region:
        if not blocks:
            return Region((), (), ())
        if len(blocks) > 1:
            raise UnliftableError("it branches between blocks")
        *ops, last = blocks[0].ops
        arguments = self._define(blocks[0].arguments, values)
        body = tuple(self._op(op, values) for op in ops)
        return Region(arguments, body, tuple(values[value.id] for value in last.operands))

    def _define(self, new: Sequence[program.Value], values: dict[int, Value]) -> tuple[Value, ...]:
        for value in new:
            values[value.id] = Value(next(self._ids), self._type(value.type))
            if values[value.id].id > MOST_VALUES or prod(extents(values[value.id].type)) > MOST_SCALARS:
                raise UnliftableError(
                    f"it has over {MOST_VALUES} values, or one of over {MOST_SCALARS} scalars"
                )
        return tuple(values[value.id] for value in new)

    def _type(self, text: str) -> Type:
        try:
            type_ = parse_type(self._release.unspell(text))
            scalar_of(type_)
        except (InputError, TypeError):
            raise UnliftableError(f"the reference does not model values of type {text}") from None
        if isinstance(type_, MemRefType | TensorType) and type_.shape is None:
            raise UnliftableError(f"{text} has no rank")
        if isinstance(type_, MemRefType):
            return replace(
                type_, space=_SPACES.get(spaces.storage_class(type_.space, opencl=False), type_.space)
            )
        return type_

    def _op(self, op: program.Operation, values: dict[int, Value]) -> Op:
        name = self._names.get(op.name, op.name)
        if name not in ALL_OPS:
            raise UnliftableError(f"the reference does not model {op.name}")
        flags = tuple(f"<{flag}>" for flag in ("none", *ALL_OPS[name].variants))
        for key, text in (*op.properties, *op.attributes):
            if not (_UNDERSTOOD.fullmatch(key) or key in _POSITIONS or text.endswith(flags)):
                raise UnliftableError(f"the reference does not model `{key}` on {op.name}")
        regions = tuple(self.region(blocks, values) for blocks in op.regions)
        if name == "func.call":
            callee = symbol(op.get("callee"))
            if callee in self._calling or callee not in self._functions:
                raise UnliftableError(f"@{callee} is recursive, or has no body")
            self._calling.append(callee)
            regions = (self.region(self._functions[callee].regions[0], {}),)
            self._calling.pop()
        operands, results = tuple(values[value.id] for value in op.operands), self._define(op.results, values)
        types = [value.type for value in (*operands, *results)]
        if name not in _OF_TENSORS and any(isinstance(type_, TensorType) for type_ in types):
            raise UnliftableError(f"the reference does not model {op.name} on tensors")
        if not name.startswith("memref.") and any(isinstance(one.type, MemRefType) for one in results):
            raise UnliftableError(f"the reference does not model a memref that {op.name} gives")
        if name in ALLOCATORS.values() and operands:
            raise UnliftableError(f"the reference does not model {op.name} of a dynamic size")
        return Op(name, operands, results, self._attributes(op, name, results), regions)

    def _attributes(
        self, op: program.Operation, name: str, results: Sequence[Value]
    ) -> tuple[int | str, ...]:
        if variants := ALL_OPS[name].variants:
            words = [
                self._names.get(word, word) for word in re.findall(r"(?<![%\w])\w+", self._parsed.line_of(op))
            ]
            named = [word for word in [*words, ""] if word in variants]
            if not named or (len(named) > 1 and named[1]) or (not named[0] and "overflow" in words):
                raise UnliftableError(f"the reference does not model this kind of {name}")
            return (named[0],)
        if (value := op.get("value")) is not None and name.endswith(".constant"):
            return _bits(value, results[0].type)
        position = next((text for key in _POSITIONS if (text := op.get(key))), "")
        numbers = [int(number) for number in re.findall(r"-?\d+", re.sub(r"\bi\d+", "", position))]
        if op.get("offsets") and len(extents(results[0].type)) != 1:
            raise UnliftableError(f"the reference models {name} only for rank 1")
        return tuple(DYNAMIC if number == -(2**63) else number for number in numbers)


def _bits(text: str, type_: Type) -> tuple[int, ...]:
    scalar, lanes = scalar_of(type_), prod(extents(type_))
    if packed := re.match(r'dense<"0x([0-9A-F]*)">', text):
        # Large constants are printed as their bytes.
        data, size = bytes.fromhex(packed[1]), 8 if isinstance(scalar, IndexType) else scalar.width // 8
        if size and len(data) == size * lanes:
            return tuple(int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size))
    literals = _LITERAL.findall(SCALAR.sub("", re.sub(r" : \w+<.*", "", text)))
    if '"' in text or "resource" in text or "sparse" in text or len(literals) not in (1, lanes):
        raise UnliftableError("a constant is not written out element by element")

    def bits(literal: str) -> int:
        if isinstance(scalar, FloatType) and not literal.startswith("0x"):
            if scalar.name not in reals.DTYPES:
                raise UnliftableError(f"{scalar} is only compiled")
            return int(reals.format_of(scalar).to_bits(np.array([float(literal)]))[0])
        number = int({"true": "1", "false": "0"}.get(literal, literal), 0)
        return number if isinstance(scalar, IndexType) else number % (1 << scalar.width)

    return tuple(map(bits, literals)) * (lanes // len(literals))
