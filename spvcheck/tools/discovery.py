"""Finding the tools: the user's own where given, else from PATH, else from the cache, else installed."""

import glob
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spvcheck.errors import InputError, ToolError
from spvcheck.tools import process
from spvcheck.tools.install import ensure, installed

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
    assembler: str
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
        try:
            translate = _beside(_install_mlir(tools.major, install).opt, _TRANSLATE)
        except ToolError:
            translate = None
    return replace(tools, translate=translate, runner=_companion(tools, _RUNNER))


def find_spirv_tools(*, install: bool = True) -> SpirvTools:
    def ours(name: str) -> str:
        oldest = ".".join(map(str, OLDEST_SPIRV_TOOLS))
        prefix = ensure(
            "spirv-tools",
            [f"spirv-tools >={oldest}"],
            what=f"SPIRV-Tools {oldest} or later",
            otherwise="set SPVCHECK_SPIRV_VAL to a spirv-val with spirv-as beside it",
            install=install,
        )
        return str(prefix / "bin" / name)

    given = os.environ.get("SPVCHECK_SPIRV_VAL")
    if given:
        try:
            val = _program(given)
            version = _spirv_version(val)
        except InputError as error:
            raise InputError(f"SPVCHECK_SPIRV_VAL: {error}") from error
    elif current := _current_spirv_val():
        val, version = current
    else:
        val = ours("spirv-val")
        try:
            version = _spirv_version(val)
        except InputError as error:
            raise _damaged(error, val) from error
    return SpirvTools(val, _beside(val, ["spirv-as"]) or ours("spirv-as"), version)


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
        raise _damaged("the Vulkan loader or lavapipe is gone", str(loader))
    return VulkanRuntime(str(loader), str(manifest))


def find_validation_layer() -> str:
    """The folder that holds the manifest of the Khronos validation layer."""
    try:
        prefix = ensure(
            "validation-layer",
            ["vulkan-validation-layers"],
            what="the Vulkan validation layer",
            otherwise="install the system's (Debian: vulkan-validationlayers)",
        )
    except ToolError:
        for manifest in _system_manifests("explicit_layer.d/VkLayer_khronos_validation.json"):
            return os.path.dirname(manifest)
        raise
    return str(prefix / "share/vulkan/explicit_layer.d")


def _program(path: str) -> str:
    """The absolute path of a program that the user named. Links are kept, as a wrapper may read its name."""
    path = os.path.expanduser(path)
    found = (os.sep not in path and shutil.which(path)) or path
    if not _executable(found):
        raise InputError(f"{path}: {'not an executable file' if os.path.exists(found) else 'no such file'}")
    return os.path.abspath(found)


def _executable(path: str | Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _version_text(program: str) -> str:
    try:
        finished = process.run([program, "--version"], seconds=VERSION_SECONDS)
    except ToolError as error:
        raise InputError(str(error)) from error
    if finished.status != 0:
        ending = "it timed out" if finished.timed_out else finished.ending
        said = "".join(f": {line}" for line in finished.stderr.strip().splitlines()[:1])
        raise InputError(f"{program} --version failed ({ending}){said}")
    return f"{finished.stdout.decode(errors='replace')}\n{finished.stderr}"


def _damaged(cause: object, file: str) -> ToolError:
    return ToolError(f"{cause}. Delete {Path(file).parents[1]} to have it installed again.")


def _describe_mlir(opt: str) -> MlirTools:
    text = _version_text(opt)
    match = re.search(r"LLVM version ((\d+)\S*)", text)
    version, major = (match[1], int(match[2])) if match else ("unknown", None)
    return MlirTools(opt, None, None, version, major, bool(re.search(r"(with |\+)assertions", text)))


def _usable_mlir(program: str | None) -> MlirTools | None:
    try:
        return _describe_mlir(os.path.abspath(program)) if program else None
    except InputError:
        return None


def _cached_mlir() -> dict[int, str]:
    """mlir-opt by release, read from the package records so that nothing has to run."""
    return {
        int(record.name.split("-")[1].split(".")[0]): str(prefix / "bin/mlir-opt")
        for prefix in installed("mlir-*")
        for record in prefix.glob("conda-meta/mlir-[0-9]*.json")
    }


def _mlir_release(release: int) -> MlirTools | None:
    numbered = _usable_mlir(shutil.which(f"mlir-opt-{release}"))
    if numbered and numbered.major in (release, None):
        return numbered
    plain = _usable_mlir(shutil.which("mlir-opt"))
    if plain and plain.major == release:
        return plain
    return _usable_mlir(_cached_mlir().get(release))


def _newest_mlir() -> MlirTools | None:
    plain = _usable_mlir(shutil.which("mlir-opt"))
    releases = {
        int(match[1])
        for folder in os.get_exec_path()
        for name in glob.glob("mlir-opt-*", root_dir=folder or ".")
        if (match := re.fullmatch(r"mlir-opt-(\d+)", name))
    }
    oldest = max(OLDEST_DEFAULT_MLIR, (plain.major or 0) + 1 if plain else 0)
    for release in sorted(releases, reverse=True):
        if release >= oldest and (tools := _usable_mlir(shutil.which(f"mlir-opt-{release}"))):
            return tools
    if plain and (plain.major is None or plain.major >= OLDEST_DEFAULT_MLIR):
        return plain
    for release, opt in sorted(_cached_mlir().items(), reverse=True):
        if release >= OLDEST_DEFAULT_MLIR and (tools := _usable_mlir(opt)):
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
    opt = str(prefix / "bin/mlir-opt")
    try:
        return _describe_mlir(opt)
    except InputError as error:
        raise _damaged(error, opt) from error


def _beside(program: str, names: Sequence[str]) -> str | None:
    """One of `names`, with the same -N suffix, beside `program` or beside the file that it links to."""
    for path in (Path(program), Path(program).resolve()):
        match = re.search(r"-\d+$", path.name)
        # A plain name beside mlir-opt-N may well be of another release. Beside wrapper-N it is meant.
        suffixes = [match[0]] if match else []
        if not re.fullmatch(r"mlir-opt-\d+", path.name):
            suffixes.append("")
        for candidate in (path.with_name(name + suffix) for suffix in suffixes for name in names):
            if _executable(candidate):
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
        plain = _usable_mlir(shutil.which(name))
        if plain and plain.major == tools.major:
            return plain.opt
    cached = _cached_mlir().get(tools.major)
    return _beside(cached, names) if cached else None


def _spirv_version(val: str) -> str:
    match = re.search(r"SPIRV-Tools v?(\d+\.\d+)", _version_text(val))
    return match[1] if match else "unknown"


def _current_spirv_val() -> tuple[str, str] | None:
    """The spirv-val on PATH and its version, if it is recent enough."""
    val = shutil.which("spirv-val")
    try:
        version = _spirv_version(val) if val else "unknown"
    except InputError:
        return None
    if val and version != "unknown" and tuple(map(int, version.split("."))) >= OLDEST_SPIRV_TOOLS:
        return os.path.abspath(val), version
    return None


def _system_manifests(pattern: str) -> Iterator[str]:
    shared = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
    for folder in ["/etc", *shared.split(":")]:
        yield from glob.glob(f"{glob.escape(folder)}/vulkan/{pattern}")


def _system_has_vulkan() -> bool:
    from ctypes.util import find_library

    drivers = any(map(os.environ.get, DRIVER_VARIABLES)) or any(_system_manifests("icd.d/*.json"))
    return drivers and find_library("vulkan") is not None
