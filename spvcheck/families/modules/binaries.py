"""Binaries from other producers: the cases of the modules family that go through the deserializer first."""

import re
from collections.abc import Iterator
from dataclasses import replace

from msgspec import convert, to_builtins

from spvcheck.compilers.recipe import Deserialize, Recipe, Serialize
from spvcheck.errors import InputError
from spvcheck.families.modules.binary_shrinking import is_valid
from spvcheck.ir.binary import Binary
from spvcheck.ir.case import Json
from spvcheck.ir.spirv_module import BinaryCase
from spvcheck.tools import producers


def recipe(case: BinaryCase) -> Recipe:
    return Recipe("", (Deserialize(), Serialize())[: 1 + case.serializes], case.data)


def reproducer(case: BinaryCase) -> Recipe:
    return replace(recipe(BinaryCase(case.data)), source=producers.disassemble(case.data))


def coverage(case: BinaryCase) -> Iterator[tuple[str, str]]:
    yield from (("producer", re.split(",| -", step)[0]) for step in case.producer.split(", then ") if step)
    yield from (("instruction", one.opname) for one in Binary.decode(case.data).instructions)


def to_json(case: BinaryCase) -> Json:
    return {"binary": to_builtins(case.data)}


def from_json(stored: Json) -> BinaryCase:
    case = BinaryCase(convert(stored["binary"], bytes))
    Binary.decode(case.data)
    if not is_valid(case):
        raise InputError("spirv-val does not accept the binary")
    return case
