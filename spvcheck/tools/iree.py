"""Finding IREE: a build's folder, or a release, which pip installs into the cache."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from spvcheck.errors import InputError, ToolError
from spvcheck.tools import process
from spvcheck.tools.discovery import version_text
from spvcheck.tools.install import INSTALL_SECONDS, Show, failure, installed, provide

PACKAGES = ("iree-base-compiler", "iree-base-runtime")

_RELEASE = re.compile(r"v?(\d+(?:\.\d+)*(?:rc\d+)?)")
# Where a folder has them: as pip installed it, as CMake built it, and as CMake installed it.
_PROGRAMS = ("iree/compiler/_mlir_libs", "iree/_runtime_libs", "tools", "bin", ".")
_PYTHON = (".", "*/bindings/python", "python_packages/*")
# The Python packages hold extension modules, which only one version of Python can load.
_TAG = sys.implementation.cache_tag


@dataclass(frozen=True)
class IreeTools:
    opt: str
    compile: str
    run_module: str | None
    packages: tuple[str, ...]
    """The folders from which `iree.compiler` and `iree.runtime` import. A build may have none."""
    version: str
    llvm: str
    assertions: bool


def find_iree(given: str | None = None, *, install: bool = True) -> IreeTools:
    """The release or the build's folder that `given` names, or the newest in the cache, or on PyPI."""
    named = _RELEASE.fullmatch(given or "")
    if given is not None and not named:
        return _describe(Path(given).expanduser().absolute())
    release = named[1] if named else None
    cached = _cached()
    wanted = _ordered(release) if release else max(cached, default=())
    prefix = cached.get(wanted) or provide(
        f"iree-{release or 'newest'}-{_TAG}",
        partial(_pip_install, release),
        "iree",
        what=f"IREE {release}" if release else "IREE",
        otherwise="give --iree a build's folder",
        install=install,
        options=f"--iree {release}" if release else "--subject iree",
    )
    try:
        return _describe(prefix)
    except (InputError, ToolError) as error:
        raise ToolError(f"{str(error).rstrip('.')}. Delete {prefix} to have it installed again.") from error


def _ordered(release: str) -> tuple[float, ...]:
    """3.14 and 3.14.0 are one release, which is newer than its candidates."""
    numbers, _, candidate = release.partition("rc")
    return (*[*map(int, numbers.split(".")), 0, 0][:3], float(candidate or "inf"))


def _release_in(folder: Path) -> str | None:
    names = (record.stem.partition("-")[2] for record in folder.glob("iree_base_compiler-*.dist-info"))
    return next((found[1] for name in names if (found := _RELEASE.match(name))), None)


def _cached() -> dict[tuple[float, ...], Path]:
    prefixes = installed(f"iree-*-{_TAG}", "iree")
    return {_ordered(release): prefix for prefix in prefixes if (release := _release_in(prefix))}


def _pip_install(release: str | None, staging: Path, show: Show) -> None:
    """Without dependencies: the runtime's are also spvcheck's, and compiling needs none."""
    show(f"fetching {' and '.join(PACKAGES)}")
    pip = [sys.executable, "-m", "pip", "install", "--no-input", "--disable-pip-version-check", "--no-user"]
    options = ["--no-deps", "--only-binary", ":all:", "--no-compile", "--target", str(staging)]
    wanted = [f"{package}=={release}" if release else package for package in PACKAGES]
    finished = process.run(
        [*pip, *options, *wanted], seconds=INSTALL_SECONDS, env={"TMPDIR": str(staging.parent)}
    )
    if finished.status == 0:
        return
    if offered := re.search(r"\(from versions: (\d.*)\)", finished.stderr):
        newest = ", ".join(offered[1].split(", ")[-8:])
        raise InputError(f"IREE has no release {release} for this system. The newest are {newest}.")
    if "(from versions: none)" in finished.stderr:
        raise ToolError("pip's index cannot be reached, or has no IREE for this system and this Python")
    said = finished.stderr.strip().splitlines() or [f"pip ended with {finished.ending}"]
    raise failure("the download stalled" if finished.timed_out else said[-1][:400])


def _describe(folder: Path) -> IreeTools:
    if not folder.is_dir():
        what = "not a folder" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {what}. --iree takes a release, such as 3.14, or a build's folder.")
    places = os.pathsep.join(os.path.normpath(folder / place) for place in _PROGRAMS)
    opt, compile_ = shutil.which("iree-opt", path=places), shutil.which("iree-compile", path=places)
    if opt is None or compile_ is None:
        raise InputError(
            f"{folder} has no {'iree-compile' if opt else 'iree-opt'}: not in itself, in tools/ or in bin/."
        )
    text = version_text(compile_)
    version, llvm = re.search(r"IREE compiler version (\d\S*)", text), re.search(r"LLVM version (\S+)", text)
    candidates = (one for place in _PYTHON for one in sorted(folder.glob(f"{place}/iree")))
    return IreeTools(
        opt,
        compile_,
        shutil.which("iree-run-module", path=places),
        tuple(str(one.parent) for one in candidates if one.is_dir()),
        _release_in(folder) or (version[1] if version else "unknown"),
        llvm[1] if llvm else "unknown",
        bool(re.search(r"(with |\+)assertions", text)),
    )
