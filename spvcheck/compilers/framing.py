"""How many inputs share one `--split-input-file` run, and how their outputs are told apart again.

Between the inputs go marks: chunks that never parse. The tools report each on standard error, which is
unbuffered, so the marks say whose diagnostics are whose, and where a run died.
"""

import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Sequence

Data = str | bytes

SPLIT = b"// -----"
_NAME = "spvcheck_chunk_"
_ALIASES = r"(?:[#!].*\n)*"
_TOP_LEVEL = re.compile(r'(?:builtin\.)?module\b|"(?:builtin\.)?module"|"?sp(?:ir)?v\.module\b')
_HEADER = re.compile(rb"\x03\x02\x23\x07\x00[\x00-\x09]\x01\x00")


class Framing(ABC):
    mark = b"\n] spvcheck mark\n"
    reported_mark = re.compile(r"^.*error: .*\n\] spvcheck mark\n\^\n", re.MULTILINE)

    def pack(self, number: int, data: Data) -> bytes | None:
        """The chunk for an input, or None if it has to run alone."""
        chunk = f"\n{data}\n".encode(errors="replace") if isinstance(data, str) else data
        return None if SPLIT[:-2] in chunk else chunk

    @abstractmethod
    def unpack(self, stdout: bytes, unfailed: Sequence[int], finished: bool) -> dict[int, Data] | None:
        """The complete outputs by number, or None if they cannot be matched to the inputs."""

    def as_diagnostics(self, said: str) -> str:
        """What the tool said of one input, with "error: " before each error."""
        return said

    def whole(self, stdout: bytes) -> Data | None:
        """The output of a lone run, or None if it is missing or garbled."""
        text = stdout.decode(errors="replace").rstrip() + "\n"
        outermost = [line for line in text.splitlines() if line and not line.startswith((" ", "//"))]
        opened = sum(bool(_TOP_LEVEL.match(line)) for line in outermost)
        closed = sum(line.startswith("}") for line in outermost)
        rest = sum(line.startswith(("#", "!", "^", "{-#")) for line in outermost)
        return text if 0 < opened == closed and opened + closed + rest == len(outermost) else None


class NamedModules(Framing):
    """mlir-opt: each top module gets a name for the length of the run."""

    _unnamed = re.compile(r"\A((?:[#!].*\n|//.*\n|\n)*module)(?= +(?:attributes )?\{)")
    _printed = re.compile(
        rf"^({_ALIASES}module) @{_NAME}(\d+)( .*\n(?: .*\n|\n)*\}}(?: loc\(.*\))?\n)"
        r"(?=\n*(?:\Z|// -----|[#!]|module ))",
        re.MULTILINE,
    )

    def pack(self, number: int, data: Data) -> bytes | None:
        text = str(data)
        if re.match(r"sp(?:ir)?v\.module ", text):
            text = f"module {{ {text}\n}}"
        text, named = self._unnamed.subn(rf"\1 @{_NAME}{number}", text)
        return super().pack(number, text) if named else None

    def unpack(self, stdout: bytes, unfailed: Sequence[int], finished: bool) -> dict[int, Data]:
        printed = self._printed.findall(stdout.decode(errors="replace"))
        return {int(number): before + after for before, number, after in printed}


class NamedGenericModules(NamedModules):
    """Also those that are given in generic form, to a release whose ops have properties."""

    _opening = '"builtin.module"() ({'

    def pack(self, number: int, data: Data) -> bytes | None:
        if not str(data).startswith(self._opening):
            return super().pack(number, data)
        return Framing.pack(
            self, number, str(data).replace("({", f'<{{sym_name = "{_NAME}{number}"}}> ({{', 1)
        )


class Binaries(Framing):
    """The serializer: binaries follow each other, in some releases with nothing between them."""

    def unpack(self, stdout: bytes, unfailed: Sequence[int], finished: bool) -> dict[int, Data] | None:
        if not finished:
            return {}
        starts = [header.start() for header in _HEADER.finditer(stdout)]
        pieces = [stdout[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
        binaries = [binary for piece in pieces if (binary := _leading_binary(piece))]
        if not len(unfailed) == len(pieces) == len(binaries):
            return None
        return dict(zip(unfailed, binaries, strict=True))

    def whole(self, stdout: bytes) -> bytes | None:
        return stdout or None


class LlvmModules(Framing):
    """LLVM IR, in which each module starts with the same comment."""

    _start = "; ModuleID = "

    def unpack(self, stdout: bytes, unfailed: Sequence[int], finished: bool) -> dict[int, Data] | None:
        if not finished:
            return {}
        modules = [self._start + one for one in stdout.decode(errors="replace").split(self._start)[1:]]
        return dict(zip(unfailed, modules, strict=True)) if len(modules) == len(unfailed) else None

    def as_diagnostics(self, said: str) -> str:
        """LLVM's verifier prints bare lines."""
        return re.sub(
            r"\A(?!.*(?:error|warning|remark): |PLEASE|Stack dump|LLVM ERROR)(?=.)", "error: ", said
        )

    def whole(self, stdout: bytes) -> str | None:
        return text if (text := stdout.decode(errors="replace")).startswith(self._start) else None


class OrderedModules(Framing):
    """Modules without names, which are matched by their order. These are in generic form."""

    printed = r'^"(?:builtin\.)?module"\(\).*\n(?:[ ^].*\n|\n)*\}\).*\n'

    def unpack(self, stdout: bytes, unfailed: Sequence[int], finished: bool) -> dict[int, Data] | None:
        if not finished:
            return {}
        modules = re.findall(self.printed, stdout.decode(errors="replace"), re.MULTILINE)
        return dict(zip(unfailed, modules, strict=True)) if len(modules) == len(unfailed) else None


class Deserialized(OrderedModules):
    """The deserializer, which drops names."""

    mark = b"mark"
    reported_mark = re.compile(r"^.*error: SPIR-V binary module must have a 5-word header\n", re.MULTILINE)
    printed = rf"^{_ALIASES}(?:sp(?:ir)?v\.)?module .*\n(?: .*\n|\n)*\}}\n"

    def pack(self, number: int, data: Data) -> bytes | None:
        return super().pack(number, data) if len(data) >= 20 else None


def relocate(diagnostics: str, first_line: int) -> str:
    """Diagnostics as a lone run would give them, for a chunk whose text starts at that line of the batch."""

    def place(found: re.Match[str]) -> str:
        return f"<stdin>:{int(found[1]) - 1 if found[1] else int(found[2]) - first_line + 1}"

    diagnostics = re.sub(r"within split at <stdin>:\d+ offset ?\"?:(\d+)|<stdin>:(\d+)", place, diagnostics)
    return re.sub(rf" @{_NAME}\d+", "", diagnostics)


def _leading_binary(piece: bytes) -> bytes | None:
    """The header and whole instructions, if nothing but line breaks follows them."""
    end, content = 20, len(piece.rstrip(b"\n"))
    while end < content and end + 4 <= len(piece):
        (words,) = struct.unpack_from("<H", piece, end + 2)
        if words == 0:
            return None
        end += 4 * words
    return piece[:end] if content <= end <= len(piece) else None
