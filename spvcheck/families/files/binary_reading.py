"""From a user's .spv or .spvasm file to a binary that spirv-val accepts."""

import re
from array import array
from dataclasses import dataclass
from pathlib import Path

from spvcheck.errors import InputError, ToolError
from spvcheck.families.files import reading
from spvcheck.ir.binary import MAGIC, Binary, MalformedError
from spvcheck.ir.spirv_module import BinaryCase
from spvcheck.tools import producers
from spvcheck.tools.validator import NEWEST_VERSION, ValidatorFailedError
from spvcheck.tools.validator_diagnostic import ValidatorDiagnostic

BINARY, ASSEMBLY = ".spv", ".spvasm"

_HEADER_WORDS = 5
_LITTLE, _BIG = MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big")
_FIRST_INSTRUCTION = re.compile(r"(?:\s|;[^\n]*+)*+OpCapability\b")


@dataclass(frozen=True)
class BinaryFile:
    case: BinaryCase
    suffix: str
    """`BINARY` or `ASSEMBLY`."""
    notes: tuple[str, ...] = ()


def read(path: Path | None) -> BinaryFile | str:
    """A file, or (None) standard input, as a binary or as MLIR text. Its suffix or its start decides."""
    if path and path.name == "repro.mlir" and path.with_suffix(ASSEMBLY).is_file():
        path = path.with_suffix(ASSEMBLY)
    name, suffix = str(path or reading.STANDARD_INPUT), path.suffix.lower() if path else ""
    data = reading.read_bytes(path)
    if suffix == BINARY or data.startswith((_LITTLE, _BIG)):
        notes = ("it is big-endian, and MLIR was given it with its bytes swapped",) * data.startswith(_BIG)
        return BinaryFile(_validated(_little_endian(data, name), name, by_word=True), BINARY, notes)
    text = reading.decoded(data, name, "SPIR-V assembly" if suffix == ASSEMBLY else None)
    if suffix == ASSEMBLY or _FIRST_INSTRUCTION.match(text):
        if not re.sub(r";.*", "", text).strip():
            raise InputError(f"{name}: empty, or only comments")
        return BinaryFile(_validated(producers.assemble(text, name), name, by_word=False), ASSEMBLY)
    return text


def _little_endian(data: bytes, name: str) -> bytes:
    if len(data) >= 4 and not data.startswith((_LITTLE, _BIG)):
        found = int.from_bytes(data[:4], "little")
        raise InputError(f"{name}: word 0: not a SPIR-V binary: 0x{found:08x} is not its magic number")
    if len(data) < 4 * _HEADER_WORDS or len(data) % 4:
        where = "the header" if len(data) < 4 * _HEADER_WORDS else "a word"
        raise InputError(f"{name}: word {len(data) // 4}: truncated: the file ends within {where}")
    words = array("I", data)
    if data.startswith(_BIG):
        words.byteswap()
    return words.tobytes()


def _validated(data: bytes, name: str, *, by_word: bool) -> BinaryCase:
    try:
        binary = Binary.decode(data)
        if not (1, 0) <= binary.version <= NEWEST_VERSION:
            raise InputError("{}: word 1: unknown SPIR-V version {}.{}".format(name, *binary.version))
        error = producers.first_error(data)
    except MalformedError as malformed:
        raise InputError(f"{name}: {malformed}") from malformed
    except ValidatorFailedError as failed:
        raise ToolError(f"{name}: {failed}") from failed
    if error is None:
        return BinaryCase(data)
    found = ValidatorDiagnostic.parse(error)
    # Of a module that lacks a part, spirv-val names no instruction.
    before = binary.instructions[: found.line - 1] if found.line else binary.instructions
    offset = _HEADER_WORDS + sum(1 + len(one.operands) for one in before)
    place = f" word {offset}{'' if found.line else ', its end'}:" if by_word else ""
    shown = f" In: {found.instruction[:200]}" if found.instruction else ""
    said = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", f"{found.message[:400].rstrip('.')}.{shown}")
    raise InputError(f"{name}:{place} spirv-val refuses it, so it says nothing about MLIR: {said}")
