"""Reading a module as a kernel of the ops that the reference knows, so that its results can be judged."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from math import prod

import numpy as np

from spvcheck.errors import InputError
from spvcheck.families.files.case import FileCase, target_text
from spvcheck.families.files.editing import SCALAR
from spvcheck.ir import generic
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import (
    ARGUMENT,
    INPUT,
    OUTPUT,
    KernelCase,
    Op,
    Region,
    Value,
    extents,
    scalar_of,
    walk,
)
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.ir.types import (
    FloatType,
    IndexType,
    MemRefType,
    ScalarType,
    StorageClassAttr,
    TensorType,
    Type,
    VectorType,
)
from spvcheck.reference import spaces
from spvcheck.reference.kernels import editing
from spvcheck.reference.kernels.interpreter import interpret, obstacle
from spvcheck.reference.ops import OPS, reals
from spvcheck.reference.ops.vectors import DYNAMIC
from spvcheck.subjects.recipe import Optimize
from spvcheck.toolchain.releases import Release

_DIALECT_PASSES = ("canonicalize", "inline", "spirv-rewrite-inserts")
_USUAL_PASSES = re.compile(
    r"convert-\w+-to-spirv|map-memref-spirv-storage-class|reconcile-unrealized-casts|spirv-lower-abi-attrs"
    r"|spirv-update-vce|pass-pipeline|\w+\.module"
)
_POSITIONS = ("static_position", "position", "mask", "offsets")
_UNDERSTOOD = re.compile(
    r"value|pred(?:icate)?|kind|overflowFlags|callee|sizes|strides|nontemporal|operand_?[sS]egment_?[sS]izes"
    r"|roundingmode|unsignedCmp"
)
_LITERAL = re.compile(r"true|false|0x[0-9A-F]+|-?\d[\d.]*(?:[eE][-+]?\d+)?")
MOST_SCALARS = 1 << 16
MOST_VALUES = 20_000


class UnliftableError(Exception):
    """Why a file's results cannot be judged."""


def lift(case: FileCase, custom: str, release: Release) -> list[KernelCase]:
    """The kernel with plain buffers as inputs and outputs, then as it is. `custom` is its custom form."""
    try:
        lifter = _Lifter(case.module, custom, release)
        literal = _settings(case, lifter.kernel(), lifter.entry, release)
        if reason := obstacle(literal):
            raise UnliftableError(reason)
        interpret(literal)
    except InputError as error:
        raise UnliftableError(str(error)) from error
    except (ValueError, IndexError, KeyError, AssertionError) as error:
        raise UnliftableError("it uses a form of an op that the reference does not model") from error
    return list(dict.fromkeys([replace(literal, ops=_hosted(literal.ops)), literal]))


def parts(case: KernelCase) -> Iterator[KernelCase]:
    """What feeds each result, alone: a long kernel is undefined for most inputs, and its parts are not."""
    for op in case.ops:
        if op.name == OUTPUT or op.name == ARGUMENT:
            ops = editing.slice_of(case.ops, (op.operands or op.results)[0])
            if any(map(editing.has_effects, ops)):
                yield replace(case, ops=ops)


def _settings(case: FileCase, ops: tuple[Op, ...], entry: generic.Operation, release: Release) -> KernelCase:
    text = " ".join(word for step in case.steps if isinstance(step, Optimize) for word in step.arguments)
    names = re.findall(r"\w[\w.-]*", re.sub(r"\{[^}]*\}|(?<!pass-pipeline)=\S*", "", text))
    if others := [
        name for name in names if name not in _DIALECT_PASSES and not _USUAL_PASSES.fullmatch(name)
    ]:
        raise UnliftableError(f"kernels are not run through {others[0]}")
    target = target_text(case.module)
    return KernelCase(
        ops,
        parse_target(target) if target else DEFAULT_TARGET,
        Options(
            "scalar-types=false" not in text, 64 if re.search(r"use-64bit-index(?!=false)", text) else 32
        ),
        "gpu" if entry.name == "gpu.func" else "lean",
        tuple(name for name in names if name in _DIALECT_PASSES),
    )


class _Lifter:
    def __init__(self, module: generic.Operation, custom: str, release: Release) -> None:
        self._names = {old: new for new, old in release.renamed}
        self._release, self._ids = release, count()
        ops = list(generic.walk(module))
        self._functions = {op.get("sym_name"): op for op in ops if op.is_function}
        called = {self._callee(op) for op in ops if op.name == "func.call"}
        entries = [op for name, op in self._functions.items() if name not in called]
        if len(entries) != 1 or entries[0].name not in ("gpu.func", "func.func"):
            raise UnliftableError("it does not hold exactly one gpu.func or func.func kernel")
        self.entry = entries[0]
        size = re.search(r"\[(.*?)\]", self.entry.get(f"{release.prefix}.entry_point_abi") or "")
        if size and set(size[1].split(", ")) != {"1"}:
            raise UnliftableError("its workgroup has more than one invocation")
        # Generic form numbers predicates and kinds differently in each release. Custom form names them.
        self._lines: dict[int, str] = {}
        for name in {op.name for op in ops}:
            lines = re.findall(rf"^ *(?:%.* = )?{re.escape(name)}[ (](.*)", custom, re.MULTILINE)
            self._lines |= zip((id(op) for op in ops if op.name == name), lines, strict=False)
        self._calling: list[str] = []

    def kernel(self) -> tuple[Op, ...]:
        body = self._region(self.entry.regions[0], {})
        sources = [
            Op(ARGUMENT if isinstance(v.type, MemRefType) else INPUT, (), (v,)) for v in body.arguments
        ]
        if any(isinstance(v.type, TensorType) for v in body.arguments):
            raise UnliftableError("it takes a tensor, which no buffer can pass in")
        if not all(isinstance(v.type, ScalarType | VectorType) for v in body.yields):
            raise UnliftableError("it returns more than scalars and vectors")
        return (*sources, *body.ops, *(Op(OUTPUT, (value,)) for value in body.yields))

    def _region(self, blocks: Sequence[generic.Block], values: dict[int, Value]) -> Region:
        if not blocks:
            return Region((), (), ())
        if len(blocks) > 1:
            raise UnliftableError("it branches between blocks")
        *ops, last = blocks[0].ops
        arguments = self._define(blocks[0].arguments, values)
        body = tuple(self._op(op, values) for op in ops)
        return Region(arguments, body, tuple(values[value.id] for value in last.operands))

    def _define(self, new: Sequence[generic.Value], values: dict[int, Value]) -> tuple[Value, ...]:
        for value in new:
            values[value.id] = Value(next(self._ids), self._type(value.type))
            if values[value.id].id > MOST_VALUES or prod(extents(values[value.id].type)) > MOST_SCALARS:
                raise UnliftableError(
                    f"it has over {MOST_VALUES} values, or one of over {MOST_SCALARS} scalars"
                )
        return tuple(values[value.id] for value in new)

    def _type(self, text: str) -> Type:
        type_ = parse_type(self._release.unspell(text))
        scalar_of(type_)
        if isinstance(type_, MemRefType) and isinstance(type_.space, StorageClassAttr):
            numbers = {name: number for number, name in spaces.VULKAN_SPACES.items()}
            return replace(type_, space=numbers[type_.space.name] or None)
        return type_

    @staticmethod
    def _callee(op: generic.Operation) -> str:
        return '"' + (op.get("callee") or "").removeprefix("@").strip('"') + '"'

    def _op(self, op: generic.Operation, values: dict[int, Value]) -> Op:
        name = self._names.get(op.name, op.name)
        if name not in OPS:
            raise UnliftableError(f"the reference does not model {op.name}")
        flags = tuple(f"<{flag}>" for flag in ("none", *OPS[name].variants))
        for key, text in (*op.properties, *op.attributes):
            if not (_UNDERSTOOD.fullmatch(key) or key in _POSITIONS or text.endswith(flags)):
                raise UnliftableError(f"the reference does not model `{key}` on {op.name}")
        regions = tuple(self._region(blocks, values) for blocks in op.regions)
        if name == "func.call":
            callee = self._callee(op)
            if callee in self._calling or callee not in self._functions:
                raise UnliftableError(f"{callee} is recursive, or has no body")
            self._calling.append(callee)
            regions = (self._region(self._functions[callee].regions[0], {}),)
            self._calling.pop()
        operands, results = tuple(values[value.id] for value in op.operands), self._define(op.results, values)
        return Op(name, operands, results, self._attributes(op, name, results), regions)

    def _attributes(
        self, op: generic.Operation, name: str, results: Sequence[Value]
    ) -> tuple[int | str, ...]:
        if variants := OPS[name].variants:
            words = [
                self._names.get(word, word) for word in re.findall(r"(?<![%\w])\w+", self._lines[id(op)])
            ]
            named = [word for word in [*words, ""] if word in variants]
            if not named or (len(named) > 1 and named[1]) or (not named[0] and "overflow" in words):
                raise UnliftableError(f"the reference does not model this kind of {name}")
            return (named[0],)
        if (value := op.get("value")) is not None:
            return _bits(value, results[0].type)
        position = next((text for key in _POSITIONS if (text := op.get(key))), "")
        numbers = [int(number) for number in re.findall(r"-?\d+", re.sub(r"\bi\d+", "", position))]
        if op.get("offsets") and len(extents(results[0].type)) != 1:
            raise UnliftableError(f"the reference models {name} only for rank 1")
        return tuple(DYNAMIC if number == -(2**63) else number for number in numbers)


def _bits(text: str, type_: Type) -> tuple[int, ...]:
    scalar, lanes = scalar_of(type_), prod(extents(type_))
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


def _hosted(ops: Sequence[Op]) -> tuple[Op, ...]:
    """A buffer that is only loaded from, or only stored to, at constant indices becomes inputs or outputs."""
    constants = {op.result: op.attributes[0] for op in ops if op.name == "arith.constant" and op.attributes}
    uses = Counter(
        value for op in walk(ops) for value in (*op.operands, *(v for r in op.regions for v in r.yields))
    )
    accesses: dict[tuple[str, Value], dict[int, tuple[int, ...]]] = {}
    for number, op in enumerate(ops):
        if op.name in ("memref.load", "memref.store"):
            memref, *indices = op.operands[op.name == "memref.store" :]
            if all(index in constants for index in indices):
                accesses.setdefault((op.name, memref), {})[number] = tuple(constants[i] for i in indices)
    arguments = {op.result for op in ops if op.name == ARGUMENT}
    changed: dict[int, list[Op]] = {}
    same: dict[Value, Value] = {}
    for (name, memref), places in accesses.items():
        if memref in arguments and len(places) == uses[memref]:
            first: dict[tuple[int, ...], Value] = {}
            for number, place in places.items():
                if name == "memref.store":
                    changed[number] = [Op(OUTPUT, ops[number].operands[:1])]
                else:
                    result = ops[number].result
                    same[result] = first.setdefault(place, result)
                    changed[number] = [Op(INPUT, (), (result,))] if same[result] == result else []
    hosted = [new for number, op in enumerate(ops) for new in changed.get(number, [op])]
    return editing.prune(editing.substitute(hosted, same))
