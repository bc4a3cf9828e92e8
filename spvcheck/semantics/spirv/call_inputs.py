"""Inputs for a function of a binary: small numbers, edges, the binary's own constants, and random bits."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice, pairwise, product

from spvcheck.ir.builtin import FloatType, IntegerType, Type
from spvcheck.semantics.spirv.byte_layout import Place, end_of, has_layout, places, runtime_stride
from spvcheck.semantics.spirv.calling import Call, CallableBinary, View
from spvcheck.semantics.spirv.concrete import float_of, number_as
from spvcheck.semantics.symbolic.ieee754 import encoding_of
from spvcheck.semantics.symbolic.terms import TRUE, UnmodelledError, constant

MOST_INVOCATIONS = 64
"""Of a larger workgroup, only single invocations run."""
MOST_BYTES = 1 << 16
_MIXTURES: tuple[tuple[str, ...], ...] = (
    ("small",), ("moderate",), ("own", "edge"), ("random",), ("index",), ("own", "moderate", "small"),
    ("edge",), ("index", "own", "edge", "random"),
)  # fmt: skip
"""Each call draws its scalars from one of these, in turn."""
_COOPERATION = ("OpGroup", "OpSubgroup", "OpCooperative", "OpControlBarrier")
_SPECIALS = (math.nan, math.inf, -math.inf, 0.0, -0.0)
_TURNS = 4
"""Of more inputs with floats than this, several get a special value at once."""

Scalar = IntegerType | FloatType


class _Numbers:
    def __init__(self, program: CallableBinary) -> None:
        self.chance, self.mixture = random.Random(0), _MIXTURES[0]
        self._keeps_specials = program.keeps_specials
        self._own: dict[Type, list[int]] = defaultdict(list)
        for one in program.binary.find("OpConstant", "OpSpecConstant"):
            bits = sum(word << 32 * at for at, word in enumerate(one.operands[2:]))
            self._own[program.loaded.types.type_of(one.operands[1])].append(bits)
        for one in program.binary.find("OpSwitch"):
            self._own[program.loaded.types.type_of(one.operands[0])] += one.operands[2::2]

    def draw(self, type_: Scalar) -> int:
        kind, mask = self.chance.choice(self.mixture), (1 << type_.width) - 1
        if kind == "own" and (own := self._own[type_]):
            bits = self.chance.choice(own) + self.chance.choice((0, 0, 1, -1)) & mask
        elif isinstance(type_, IntegerType):
            return self._integer(kind, type_.width) & mask
        else:
            bits = number_as(type_, self._float(kind)).number
        return bits if isinstance(type_, IntegerType) or self._is_meaningful(type_, bits) else 0

    def _is_meaningful(self, type_: FloatType, bits: int) -> bool:
        return self._keeps_specials or _is_ordinary(type_, bits)

    def _integer(self, kind: str, width: int) -> int:
        chance, top = self.chance, 1 << width - 1
        if kind == "edge":
            half = 1 << width // 2
            return chance.choice((0, 1, -1, 2, -2, top, top - 1, top + 1, half, half - 1, width, width - 1))
        if kind == "random" or width == 1:
            return chance.getrandbits(width)
        return chance.randint(*{"index": (0, 1), "small": (1, 7)}.get(kind, (-40, 40)))

    def _float(self, kind: str) -> float:
        chance = self.chance
        if kind == "edge":
            specials = (math.inf, -math.inf, math.nan, -0.0) * self._keeps_specials
            return chance.choice((0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 2.5, -1.5, 50.0, -100.0, 6e4, *specials))
        if kind == "random":
            return round(chance.uniform(-2, 2), 3) * 2.0 ** chance.randint(-8, 12)
        low, high, unit = {"index": (1, 15, 16), "small": (1, 24, 4)}.get(kind, (-80, 80, 8))
        return chance.randint(low, high) / unit


@lru_cache(maxsize=4096)
def _is_ordinary(type_: FloatType, bits: int) -> bool:
    return encoding_of(type_).is_ordinary(constant(bits, type_.width)) is TRUE


def calls(program: CallableBinary, function: str, others: Sequence[View] = ()) -> Iterator[Call]:
    """Without end, and the same each time. `others` is further memory to fill. Raises UnmodelledError."""
    numbers, binary, signature = _Numbers(program), program.entered(function), program.functions[function]
    by_memory: dict[str, list[View]] = defaultdict(list)
    for one in (*program.views(function), *others):
        by_memory[one.memory].append(one)
    packed = frozenset(
        memory
        for memory, views in by_memory.items()
        if memory.startswith("@") or not all(has_layout(one.type) for one in views)
    )
    held = list(map(places, signature.held))
    invocations = math.prod(binary.workgroup or (1,))
    cooperates = any(one.opname.startswith(_COOPERATION) for one in binary.reachable(signature.id))
    number = 0
    while True:
        numbers.mixture = _MIXTURES[number % len(_MIXTURES)]
        together = invocations <= MOST_INVOCATIONS and (number % 4 < 3 if cooperates else number == 0)
        yield Call(
            function,
            tuple(tuple(numbers.draw(one.type) for one in scalars) for scalars in held),
            {memory: _filled(views, numbers, memory in packed) for memory, views in by_memory.items()},
            packed,
            {id: numbers.draw(type_) for id, type_ in binary.specializable.items() if number % 3 == 2},
            None if together else numbers.chance.randrange(max(1, min(invocations, 2 + number))),
            tuple(numbers.chance.randint(0, 9) for _ in range(5)),
        )
        number += 1


def corner_calls(program: CallableBinary, function: str, others: Sequence[View] = ()) -> Iterator[Call]:
    """A drawn call with values that are drawn too seldom. Raises UnmodelledError."""
    # The second has both signs, and the first may be of a whole workgroup.
    usual = replace(next(islice(calls(program, function, others), 1, None)), invocation=0)
    held = list(map(places, program.functions[function].held))
    memory = {
        one.memory: places(one.type, len(usual.memory[one.memory]), packed=one.memory in usual.packed)
        for one in program.views(function)
    }
    layouts: dict[int | str, Sequence[Place]] = dict([*enumerate(held), *memory.items()])
    specials = [one for one in _SPECIALS if program.keeps_specials or math.isfinite(one)]
    yield from _with_specials(usual, layouts, specials)
    yield from _with_widths(usual, held)


def _with_specials(
    usual: Call, layouts: Mapping[int | str, Sequence[Place]], specials: Sequence[float]
) -> Iterator[Call]:
    """Each in all floats of one argument or memory. `layouts` has those by their numbers and their names."""
    floats = {
        key: [(at, one, one.type) for at, one in enumerate(found) if isinstance(one.type, FloatType)]
        for key, found in layouts.items()
    }
    holders = [key for key, found in floats.items() if found]
    for special, turn in product(specials, range(min(_TURNS, len(holders)))):
        arguments, memory = list(map(list, usual.arguments)), dict(usual.memory)
        for key in holders[turn::_TURNS]:
            bits = {type_: number_as(type_, special).number for type_ in {one for _, _, one in floats[key]}}
            if isinstance(key, int):
                for at, _, type_ in floats[key]:
                    arguments[key][at] = bits[type_]
            else:
                content = bytearray(memory[key])
                for _, one, type_ in floats[key]:
                    content[one.offset : one.offset + one.size] = bits[type_].to_bytes(one.size, "little")
                memory[key] = bytes(content)
        yield replace(usual, arguments=tuple(map(tuple, arguments)), memory=memory)


def _with_widths(usual: Call, held: Sequence[Sequence[Place]]) -> Iterator[Call]:
    """Neighbouring integers as the offset and the count of a whole value's bits, and of none at its end."""
    widths = {
        at: found[0].type.width
        for at, found in enumerate(held)
        if found and isinstance(found[0].type, IntegerType) and found[0].type.width > 1
    }
    scalars = [at for at in reversed(widths) if len(held[at]) == 1]
    for pair, width in product(pairwise(scalars), sorted({*widths.values()})):
        for whole, none in (pair, pair[::-1]):
            arguments = list(usual.arguments)
            arguments[whole], arguments[none] = (width % (1 << widths[whole]),), (0,)
            yield replace(usual, arguments=tuple(arguments))


def _filled(views: list[View], numbers: _Numbers, packed: bool) -> bytes:
    """A runtime array ends with a whole element in every view."""
    unit = math.lcm(*(runtime_stride(one.type, packed=packed) for one in views))
    size = -(-max(end_of(places(one.type, packed=packed)) for one in views) // unit) * unit
    if size > MOST_BYTES:
        raise UnmodelledError("a variable is too large")
    content = bytearray(size)
    for view in numbers.chance.sample(views, len(views)):
        for one in places(view.type, size, packed=packed):
            content[one.offset : one.offset + one.size] = numbers.draw(one.type).to_bytes(one.size, "little")
    return bytes(content)


def spelt(type_: Scalar, bits: int) -> str:
    if isinstance(type_, FloatType):
        return f"{float_of(type_, bits):.9g}"
    if type_.width == 1:
        return "true" if bits else "false"
    return str(bits - (bits >> type_.width - 1 << type_.width))
