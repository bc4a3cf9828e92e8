"""The programs beside MLIR that write and read binaries: spirv-as, spirv-dis, spirv-opt and glslang."""

import re
from collections.abc import Sequence
from functools import cache

from spvcheck.errors import InputError, ToolError
from spvcheck.ir.binary import is_framed
from spvcheck.tools import discovery, process
from spvcheck.tools.validator import NEWEST_VERSION, Validator, environment

SECONDS = 60

_STATED_VERSION = re.compile(r"^[ \t]*; *Version: *1\.(\d)\b|--target-env[ =]spv1\.(\d)\b", re.MULTILINE)


@cache
def _validator() -> Validator:
    """Drawing and reduction have no toolchain, so each process has one of its own for them."""
    return Validator(discovery.find_spirv_tools())


def _run(name: str, arguments: Sequence[str], data: bytes) -> process.Finished:
    return process.run([_validator().tools.program(name), *arguments, "-o", "-", "-"], data, seconds=SECONDS)


def target_env(binary: bytes) -> list[str]:
    """The flags for SPIR-V's own rules, in the binary's version."""
    return ["--target-env", environment((1, binary[5]), vulkan=False)]


def first_error(binary: bytes) -> str | None:
    """None for a binary that spirv-val accepts."""
    return _validator().first_error(binary, target_env(binary))


def assemble(text: str, name: str) -> bytes:
    """In the version that spirv-dis's heading or a RUN line states, else in the newest."""
    stated = _STATED_VERSION.search(text)
    version = (1, int(stated[1] or stated[2])) if stated else NEWEST_VERSION
    flags = ("--target-env", environment(version, vulkan=False))
    finished = _run("spirv-as", flags, text.encode(errors="replace"))
    if finished.status == 0:
        return finished.stdout
    if place := re.search(r"error: (\d+): (\d+): (.*)", finished.stderr):
        raise InputError(f"{name}:{place[1]}:{place[2]}: {place[3][:300]}")
    raise InputError(f"{name}: spirv-as fails with {finished.ending}: {finished.stderr.strip()[:300]}")


def disassemble(binary: bytes) -> str:
    """Of spirv-dis's heading only the version stays, which is all that `assemble` needs."""
    finished = _run("spirv-dis", ("--no-header", "--no-indent"), binary)
    if finished.status != 0:
        raise ToolError(f"spirv-dis fails with {finished.ending}: {finished.stderr.strip()[:300]}")
    return f"; Version: 1.{binary[5]}\n{finished.stdout.decode(errors='replace')}"


def optimize(binary: bytes, passes: Sequence[str]) -> bytes | None:
    """None if spirv-opt refuses the binary, or fails on it."""
    finished = _run("spirv-opt", (f"--target-env={target_env(binary)[1]}", *passes), binary)
    return finished.stdout if finished.status == 0 and is_framed(finished.stdout) else None


def compile_shader(glslang: discovery.Glslang, source: str, options: Sequence[str]) -> bytes:
    """A compute shader in GLSL, for Vulkan."""
    # Debug information quotes the command, so that must not name a temporary file.
    command = [glslang.path, "-V", "--quiet", "--stdin", "-S", "comp", *options, "-o", "/dev/stdout"]
    finished = process.run(command, source.encode(), seconds=SECONDS)
    if finished.status != 0 or not is_framed(finished.stdout):
        said = re.findall(r"ERROR: (.*)", finished.stdout.decode(errors="replace"))
        raise ToolError(f"glslang fails with {finished.ending}: {''.join(said[:1])}")
    return finished.stdout
