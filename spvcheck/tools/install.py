"""Installing packages into the user's cache: from conda-forge, or with another installer.

Each environment is built in a scratch folder under a lock and then renamed into place, so a folder that
exists is complete. py-rattler works in a child, which can be limited and killed, and which keeps its
threads out of a process that may fork later.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from spvcheck.errors import ToolError
from spvcheck.tools.child import Child, ChildLostError, connect

INSTALL_SECONDS = 3600
SILENT_SECONDS = 300
CONNECT_SECONDS = 10
# mlir depends on these, but runs without them, and they are half of the download.
LEFT_OUT = ("llvmdev", "llvm-tools")

Show = Callable[[str], None]
Fill = Callable[[Path, Show], None]
"""Makes a folder, and shows its steps. Raises OSError where the disk is at fault, else ToolError."""


def cache_folder() -> Path:
    import platformdirs

    given = os.environ.get("SPVCHECK_CACHE")
    return Path(given).expanduser().absolute() if given else platformdirs.user_cache_path("spvcheck")


def installed(pattern: str, holding: str = "conda-meta") -> list[Path]:
    """The complete environments whose names match a glob pattern."""
    try:
        return sorted(meta.parent for meta in (cache_folder() / "tools").glob(f"{pattern}/{holding}"))
    except OSError:
        return []


def ensure(
    name: str, specs: Sequence[str], *, what: str, otherwise: str, install: bool = True, options: str = ""
) -> Path:
    """The environment `name`, installed from conda-forge's `specs` if need be."""

    def fill(staging: Path, show: Show) -> None:
        _install_in_child(staging, cache_folder() / "tools" / name, specs, show)
        _make_manifests_relative(staging)

    return provide(name, fill, "conda-meta", what=what, otherwise=otherwise, install=install, options=options)


def provide(
    name: str, fill: Fill, holding: str, *, what: str, otherwise: str, install: bool = True, options: str = ""
) -> Path:
    """The environment `name`, which `fill` makes if need be. A complete one has the entry `holding`.

    A failure says that `what` is missing, and `otherwise` completes "..., or " with another way to get it.
    `options` are those that `spvcheck doctor --install` needs in order to fetch it.
    """
    prefix = cache_folder() / "tools" / name
    if installed(name, holding):
        return prefix
    command = f"spvcheck doctor --install {options}".strip()
    advice = f"Run `{command}` with network access, or {otherwise}."
    if os.environ.get("SPVCHECK_OFFLINE", "") not in ("", "0"):
        raise ToolError(f"{what} is missing, and SPVCHECK_OFFLINE forbids installing it. {advice}")
    if not install:
        raise ToolError(f"{what} is missing. {advice}")
    try:
        with _locked(what):
            if not installed(name, holding):
                _build(prefix, fill, what)
    except OSError as error:
        raise ToolError(
            f"{what} is missing, and cannot be installed in {cache_folder()}: {error.strerror or error}. "
            f"Set SPVCHECK_CACHE to a writable folder with room, or {otherwise}."
        ) from error
    except ToolError as error:
        raise ToolError(f"{what} is missing, and installing it failed: {error}. {advice}") from error
    return prefix


@contextlib.contextmanager
def _locked(what: str) -> Iterator[None]:
    """Hold the cache's lock. The kernel releases it when its holder dies."""
    import filelock

    (cache_folder() / "tools").mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(cache_folder() / "install.lock")
    try:
        held = lock.acquire(timeout=1)
    except filelock.Timeout:
        print(f"spvcheck: {what}: waiting for another installation", file=sys.stderr, flush=True)
        held = lock.acquire()
    with held:
        yield


def _build(prefix: Path, fill: Fill, what: str) -> None:
    cache = cache_folder()
    # Under the lock, these can only be the remains of an interrupted installation.
    for remains in [*cache.glob("partial-*"), prefix]:
        shutil.rmtree(remains, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="partial-", dir=cache, ignore_cleanup_errors=True) as scratch:
        staging = Path(scratch, prefix.name)
        with _progress(what) as show:
            fill(staging, show)
        staging.rename(prefix)


@contextlib.contextmanager
def _progress(what: str) -> Iterator[Show]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape

        with Console(stderr=True).status(escape(f"installing {what}")) as status:
            yield lambda step: status.update(escape(f"installing {what}: {step}"))
    else:
        yield lambda step: print(f"spvcheck: installing {what}: {step}", file=sys.stderr, flush=True)


def _install_in_child(staging: Path, prefix: Path, specs: Sequence[str], show: Show) -> None:
    deadline = time.monotonic() + INSTALL_SECONDS
    with contextlib.closing(Child("the installer", __name__)) as child:
        child.send((str(staging), str(prefix), specs))
        while time.monotonic() < deadline and child.has_message(SILENT_SECONDS):
            try:
                step = child.receive(0)
            except (ChildLostError, ToolError) as error:
                raise failure(str(error)) from error
            if step is None:
                return
            if step:
                show(step)
    raise ToolError("the download stalled")


def failure(message: str) -> Exception:
    """What a `Fill` raises for an installer's message."""
    disk = ("No space left on device", "Disk quota exceeded", "Read-only file system", "Permission denied")
    for cause in disk:
        if cause in message:
            return OSError(cause)
    # rattler leaves the cause out of some of its messages.
    if shutil.disk_usage(cache_folder()).free < 16 << 20:
        return OSError(disk[0])
    return ToolError(message.rstrip("."))


def _make_manifests_relative(prefix: Path) -> None:
    """Let the Vulkan loader find drivers and layers without a library path, even if the cache is moved."""
    for path in prefix.glob("share/vulkan/*.d/*.json"):
        manifest = json.loads(path.read_text())
        entry = manifest.get("ICD") or manifest.get("layer") or {}
        if "library_path" in entry:
            entry["library_path"] = f"../../../lib/{Path(entry['library_path']).name}"
            path.unlink()  # It may be a hard link into the package cache.
            path.write_text(json.dumps(manifest))


def main() -> None:
    """The child. It sends each step as text, "" while a download goes on, and at last None or a ToolError."""
    import asyncio

    connection = connect()
    try:
        asyncio.run(_fetch(connection.send, *connection.recv()))
    except Exception as error:  # rattler's errors have no common base.
        connection.send(ToolError(" ".join(str(error).split())[:400] or type(error).__name__))
    else:
        connection.send(None)


async def _fetch(report: Callable[[str], None], staging: str, prefix: str, specs: Sequence[str]) -> None:
    import rattler
    from rattler.exceptions import SolverError

    channel = rattler.Channel(os.environ.get("SPVCHECK_CHANNEL") or "conda-forge")
    report(f"looking for {', '.join(specs)}")
    _probe(channel.base_url)
    client = rattler.Client.default_client()
    gateway = rattler.Gateway(cache_dir=cache_folder() / "repodata", client=client)
    try:
        solved = await rattler.solve(
            [channel], specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
    except SolverError as error:
        raise ToolError(f"the channel has no {', '.join(specs)} that installs on this system") from error
    records = [record for record in solved if not record.name.normalized.startswith(LEFT_OUT)]
    report(f"fetching {len(records)} packages, {sum(r.size or 0 for r in records) >> 20} MB")
    reporter: Any = _Reporter(len(records), report)
    await rattler.install(
        records,
        target_prefix=staging,
        alternative_target_prefix=prefix,
        cache_dir=cache_folder() / "packages",
        execute_link_scripts=False,
        show_progress=False,
        reporter=reporter,
        client=client,
    )


def _probe(url: str) -> None:
    """Fail quickly where the channel's host cannot be reached. Any other trouble is left to rattler."""
    import ssl
    import urllib.error
    import urllib.request

    if not url.startswith("http") or "@" in url:
        return
    request = urllib.request.Request(f"{url.rstrip('/')}/noarch/repodata.json", method="HEAD")
    try:
        urllib.request.urlopen(request, timeout=CONNECT_SECONDS).close()
    except OSError as error:
        reason = getattr(error, "reason", error)
        if not isinstance(error, urllib.error.HTTPError) and not isinstance(reason, ssl.SSLError):
            raise ToolError(f"the package channel cannot be reached ({reason})") from error


class _Reporter:
    """Receives rattler's progress callbacks."""

    def __init__(self, total: int, report: Callable[[str], None]) -> None:
        self._total = total
        self._report = report
        self._done = 0
        self._last_report = 0.0

    def on_link_start(self, operation: int, package_name: str) -> int:
        self._done += 1
        self._report(f"{package_name} ({self._done}/{self._total})")
        return operation

    def on_download_progress(self, download: int, progress: int, total: int | None) -> None:
        if time.monotonic() > self._last_report + 1:
            self._last_report = time.monotonic()
            self._report("")

    def __getattr__(self, callback: str) -> Callable[..., int]:
        return lambda *arguments: 0
