"""Finding the tools: the user's own where given, else from PATH, else from the cache, else installed."""

import contextlib
import glob
import os
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from spvcheck.errors import InputError, ToolError
from spvcheck.tools import process
from spvcheck.tools.install import ensure, installed

T = TypeVar("T")

# Older releases are used only when asked for.
OLDEST_DEFAULT_MLIR = 15
OLDEST_INSTALLED_MLIR = 17
# Older validators miss rules.
OLDEST_SPIRV_TOOLS = (2026, 1)
VERSION_SECONDS = 30
SYSTEM_LOADER = "libvulkan.so.1"
DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES")

_TRANSLATE = ("mlir-translate",)
_RUNNER = ("mlir-runner", "mlir-cpu-runner")


@dataclass(frozen=True)
class MlirTools:
    opt: str
    translate: str | None
    runner: str | None
    version: str
    major: int | None
    assertions: bool


@dataclass(frozen=True)
class SpirvTools:
    val: str
    version: str

    @property
    def is_recent(self) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.version))) >= OLDEST_SPIRV_TOOLS

    def program(self, name: str) -> str:
        """Another of SPIRV-Tools, such as spirv-as: the one beside spirv-val, else an installed one."""
        return _beside(self.val, [name]) or str(_install_spirv_tools(True) / "bin" / name)


@dataclass(frozen=True)
class Glslang:
    path: str
    version: str


@dataclass(frozen=True)
class VulkanRuntime:
    """A Vulkan loader, and the manifest of the installed lavapipe (None: only the system's drivers)."""

    loader: str
    lavapipe: str | None


def find_mlir(release: int | None = None, path: str | None = None, *, install: bool = True) -> MlirTools:
    """The mlir-opt at `path`, or that of `release`, or the newest; with the tools that belong to it."""
    if path is not None:
        tools = _describe_mlir(_program(path))
    else:
        found = _newest_mlir() if release is None else _mlir_release(release)
        tools = found or _install_mlir(release, install)
    translate = _companion(tools, _TRANSLATE)
    if translate is None and tools.major is not None and install:
        with contextlib.suppress(ToolError):
            translate = _beside(_install_mlir(tools.major, install).opt, _TRANSLATE)
    return replace(tools, translate=translate, runner=_companion(tools, _RUNNER))


def with_translate(tools: MlirTools, path: str | None) -> MlirTools:
    """With the user's own mlir-translate, if one is named."""
    return tools if path is None else replace(tools, translate=_describe_mlir(_program(path)).opt)


def find_spirv_tools(*, install: bool = True) -> SpirvTools:
    if given := os.environ.get("SPVCHECK_SPIRV_VAL"):
        try:
            return _describe_spirv(_program(given))
        except InputError as error:
            raise InputError(f"SPVCHECK_SPIRV_VAL: {error}") from error
    on_path = _usable(_describe_spirv, shutil.which("spirv-val"))
    if on_path and on_path.is_recent:
        return on_path
    return _describe_installed(_describe_spirv, _install_spirv_tools(install) / "bin/spirv-val")


def _install_spirv_tools(install: bool) -> Path:
    oldest = ".".join(map(str, OLDEST_SPIRV_TOOLS))
    return ensure(
        "spirv-tools",
        [f"spirv-tools >={oldest}"],
        what=f"SPIRV-Tools {oldest} or later",
        otherwise="set SPVCHECK_SPIRV_VAL to a spirv-val",
        install=install,
    )


def find_glslang(*, install: bool = True) -> Glslang:
    if on_path := _usable(_describe_glslang, shutil.which("glslang")):
        return on_path
    prefix = ensure(
        "glslang", ["glslang"], what="glslang", otherwise="put a glslang on PATH", install=install
    )
    return _describe_installed(_describe_glslang, prefix / "bin/glslang")


def find_vulkan(*, install: bool = True) -> VulkanRuntime:
    """Our loader and lavapipe, or the system's Vulkan alone where those cannot be had."""
    try:
        prefix = ensure(
            "vulkan",
            ["mesa-lavapipe", "libvulkan-loader"],
            what="Vulkan (the loader and lavapipe)",
            otherwise="install the system's (Debian: libvulkan1 and mesa-vulkan-drivers)",
            install=install,
        )
    except ToolError:
        if _system_has_vulkan():
            return VulkanRuntime(SYSTEM_LOADER, None)
        raise
    loader = prefix / "lib" / SYSTEM_LOADER
    manifest = next(prefix.glob("share/vulkan/icd.d/lvp*.json"), None)
    if manifest is None or not loader.exists():
        raise _damaged("the Vulkan loader or lavapipe is gone", loader)
    return VulkanRuntime(str(loader), str(manifest))


def _program(path: str) -> str:
    """The absolute path of a program that the user named. Links are kept, as a wrapper may read its name."""
    path = os.path.expanduser(path)
    found = shutil.which(path) or shutil.which(os.path.join(os.curdir, path))
    if not found:
        raise InputError(f"{path}: {'not an executable file' if os.path.exists(path) else 'no such file'}")
    return os.path.abspath(found)


def version_text(program: str) -> str:
    try:
        finished = process.run([program, "--version"], seconds=VERSION_SECONDS)
    except ToolError as error:
        raise InputError(str(error)) from error
    if finished.status != 0:
        ending = "it timed out" if finished.timed_out else finished.ending
        said = "".join(f": {line}" for line in finished.stderr.strip().splitlines()[:1])
        raise ToolError(f"{program} --version failed ({ending}){said}")
    return f"{finished.stdout.decode(errors='replace')}\n{finished.stderr}"


def _damaged(cause: object, file: Path) -> ToolError:
    return ToolError(f"{cause}. Delete {file.parents[1]} to have it installed again.")


def _describe_mlir(opt: str) -> MlirTools:
    text = version_text(opt)
    match = re.search(r"LLVM version ((\d+)\S*)", text)
    version, major = (match[1], int(match[2])) if match else ("unknown", None)
    return MlirTools(opt, None, None, version, major, bool(re.search(r"(with |\+)assertions", text)))


def _describe_spirv(val: str) -> SpirvTools:
    match = re.search(r"SPIRV-Tools v?(\d+\.\d+)", version_text(val))
    return SpirvTools(val, match[1] if match else "unknown")


def _describe_glslang(path: str) -> Glslang:
    match = re.search(r"Glslang Version: (?:\d+:)?(\S+)", version_text(path))
    return Glslang(path, match[1] if match else "unknown")


def _usable(describe: Callable[[str], T], program: str | None) -> T | None:
    try:
        return describe(os.path.abspath(program)) if program else None
    except (InputError, ToolError):
        return None


def _describe_installed(describe: Callable[[str], T], program: Path) -> T:
    try:
        return describe(str(program))
    except (InputError, ToolError) as error:
        raise _damaged(error, program) from error


def _cached_mlir() -> dict[int, str]:
    """mlir-opt by release, read from the package records so that nothing has to run."""
    return {
        int(record.name.split("-")[1].split(".")[0]): str(prefix / "bin/mlir-opt")
        for prefix in installed("mlir-*")
        for record in prefix.glob("conda-meta/mlir-[0-9]*.json")
    }


def _mlir_release(release: int) -> MlirTools | None:
    numbered = _usable(_describe_mlir, shutil.which(f"mlir-opt-{release}"))
    if numbered and numbered.major in (release, None):
        return numbered
    plain = _usable(_describe_mlir, shutil.which("mlir-opt"))
    if plain and plain.major == release:
        return plain
    return _usable(_describe_mlir, _cached_mlir().get(release))


def _newest_mlir() -> MlirTools | None:
    plain = _usable(_describe_mlir, shutil.which("mlir-opt"))
    releases = {
        int(match[1])
        for folder in os.get_exec_path()
        for name in glob.glob("mlir-opt-*", root_dir=folder or ".")
        if (match := re.fullmatch(r"mlir-opt-(\d+)", name))
    }
    oldest = max(OLDEST_DEFAULT_MLIR, (plain.major or 0) + 1 if plain else 0)
    for release in sorted(releases, reverse=True):
        if release >= oldest and (tools := _usable(_describe_mlir, shutil.which(f"mlir-opt-{release}"))):
            return tools
    if plain and (plain.major is None or plain.major >= OLDEST_DEFAULT_MLIR):
        return plain
    for release, opt in sorted(_cached_mlir().items(), reverse=True):
        if release >= OLDEST_DEFAULT_MLIR and (tools := _usable(_describe_mlir, opt)):
            return tools
    return None


def _install_mlir(release: int | None, install: bool) -> MlirTools:
    prefix = ensure(
        f"mlir-{'newest' if release is None else release}",
        [f"mlir >={OLDEST_INSTALLED_MLIR}" if release is None else f"mlir {release}.*"],
        what="mlir-opt" if release is None else f"MLIR {release}",
        otherwise=f"install the system's (Debian: mlir-{release or 'N'}-tools), or give --mlir-opt a build",
        install=install,
        options="" if release is None else f"--mlir {release}",
    )
    return _describe_installed(_describe_mlir, prefix / "bin/mlir-opt")


def _beside(program: str, names: Sequence[str]) -> str | None:
    """One of `names`, with the same -N suffix, beside `program` or beside the file that it links to."""
    for path in (Path(program), Path(program).resolve()):
        match = re.search(r"-\d+$", path.name)
        # Beside mlir-opt-N, a tool without the suffix may be of another release. Beside a wrapper it is not.
        suffixes = [match[0]] if match else []
        if not re.fullmatch(r"mlir-opt-\d+", path.name):
            suffixes.append("")
        for candidate in (path.with_name(name + suffix) for suffix in suffixes for name in names):
            if shutil.which(candidate):
                return str(candidate)
    return None


def _companion(tools: MlirTools, names: Sequence[str]) -> str | None:
    """A tool from beside mlir-opt, else one of the same release."""
    if (found := _beside(tools.opt, names)) or tools.major is None:
        return found
    for name in names:
        if found := shutil.which(f"{name}-{tools.major}"):
            return os.path.abspath(found)
    for name in names:
        plain = _usable(_describe_mlir, shutil.which(name))
        if plain and plain.major == tools.major:
            return plain.opt
    cached = _cached_mlir().get(tools.major)
    return _beside(cached, names) if cached else None


def _system_has_vulkan() -> bool:
    from ctypes.util import find_library

    shared = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
    manifests = (any(Path(folder).glob("vulkan/icd.d/*.json")) for folder in ["/etc", *shared.split(":")])
    drivers = any(map(os.environ.get, DRIVER_VARIABLES)) or any(manifests)
    return drivers and find_library("vulkan") is not None
