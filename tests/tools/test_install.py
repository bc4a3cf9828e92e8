"""Installs a tiny package with the real py-rattler, from a channel that the tests build."""

import functools
import hashlib
import http.server
import io
import json
import socket
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pytest

from spvcheck.errors import ToolError
from spvcheck.tools import child, install

ENSURE = (
    "from spvcheck.tools.install import ensure;"
    "print(ensure('tool', ['tool'], what='the tool', otherwise='build it'))"
)
MANIFEST = "share/vulkan/icd.d/tool.json"


def ensure(spec="tool", **options):
    return install.ensure("tool", [spec], what="the tool", otherwise="build it", **options)


def write_package(folder, name, files, depends=()):
    index = {"name": name, "version": "1.0", "build": "0", "build_number": 0, "depends": list(depends)}
    index["subdir"] = "noarch"
    paths = [{"_path": path, "path_type": "hardlink", "size_in_bytes": len(files[path])} for path in files]
    info = {
        "info/index.json": json.dumps(index),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
    }
    archive = folder / f"{name}-1.0-0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as tar:
        for path, text in {**info, **files}.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    data = archive.read_bytes()
    return archive.name, {**index, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    noarch = tmp_path / "channel/noarch"
    noarch.mkdir(parents=True)
    files = {"bin/tool": "works", MANIFEST: json.dumps({"ICD": {"library_path": "/built/lib/libtool.so"}})}
    packages = [
        write_package(noarch, "tool", files, depends=["llvmdev"]),
        write_package(noarch, "llvmdev", {"bin/bulk": "unwanted"}),
    ]
    (noarch / "repodata.json").write_text(json.dumps({"packages": dict(packages)}))
    monkeypatch.setenv("SPVCHECK_CHANNEL", noarch.parent.as_uri())
    monkeypatch.setenv("SPVCHECK_CACHE", str(tmp_path / "the cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("SPVCHECK_OFFLINE", raising=False)
    return noarch.parent


@pytest.fixture
def stalling_server(channel, monkeypatch):
    """Serves the channel, but holds back packages until `resume` is set. Sets `reached` when asked."""
    reached, resume = threading.Event(), threading.Event()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.endswith(".tar.bz2"):
                reached.set()
                resume.wait()
            super().do_GET()

        def log_message(self, *arguments):
            pass

    handler = functools.partial(Handler, directory=channel)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *arguments: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("SPVCHECK_CHANNEL", f"http://127.0.0.1:{server.server_port}")
        yield reached, resume
        resume.set()
        server.shutdown()


def test_installs_once_with_plain_progress_on_stderr(capfd):
    prefix = ensure()
    assert (prefix / "bin/tool").read_text() == "works"
    assert not (prefix / "bin/bulk").exists()
    assert any((install.cache_folder() / "packages").glob("tool-1.0-0*"))
    output = capfd.readouterr()
    assert output.out == ""
    assert "installing the tool: tool (1/1)\n" in output.err
    assert "\x1b" not in output.err
    assert ensure() == ensure(install=False) == prefix
    assert capfd.readouterr().err == ""


def test_driver_manifests_survive_moving_the_cache():
    manifest = ensure() / MANIFEST
    library = Path(json.loads(manifest.read_text())["ICD"]["library_path"])
    assert not library.is_absolute()
    assert (manifest.parent / library).resolve() == ensure().resolve() / "lib/libtool.so"


def test_workers_that_start_together_install_once():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", ENSURE], **pipes) for _ in range(4)]
    outputs = [worker.communicate() for worker in workers]
    assert {out.strip() for out, _ in outputs} == {str(ensure(install=False))}
    assert sum("fetching" in err for _, err in outputs) == 1


def test_an_installation_killed_midway_is_not_used_and_is_redone(stalling_server):
    reached, resume = stalling_server
    with subprocess.Popen([sys.executable, "-c", ENSURE], stderr=subprocess.DEVNULL) as worker:
        try:
            assert reached.wait(120)
        finally:
            worker.kill()
    assert any(install.cache_folder().glob("partial-*"))
    with pytest.raises(ToolError, match="the tool is missing"):
        ensure(install=False)
    resume.set()
    assert (ensure() / "bin/tool").read_text() == "works"
    assert not any(install.cache_folder().glob("partial-*"))


def test_a_stalled_download_is_given_up(stalling_server, monkeypatch):
    monkeypatch.setattr(install, "SILENT_SECONDS", 1)
    with pytest.raises(ToolError, match="stalled"):
        ensure()
    assert install.installed("*") == []


def test_no_network_says_what_is_missing_and_how_to_get_it(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SPVCHECK_CHANNEL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ToolError, match=r"the tool is missing.*cannot be reached.*--install.*build it"):
            ensure()


def test_offline_uses_the_cache_but_never_fills_it(monkeypatch):
    monkeypatch.setenv("SPVCHECK_OFFLINE", "1")
    with pytest.raises(ToolError, match="SPVCHECK_OFFLINE"):
        ensure()
    assert not install.cache_folder().exists()
    monkeypatch.setenv("SPVCHECK_OFFLINE", "0")
    prefix = ensure()
    monkeypatch.setenv("SPVCHECK_OFFLINE", "1")
    assert ensure() == prefix


def test_a_version_that_the_channel_lacks():
    with pytest.raises(ToolError, match=r"has no tool 2\.\*"):
        ensure("tool 2.*")


def test_a_corrupt_package_installs_nothing(channel):
    (channel / "noarch/tool-1.0-0.tar.bz2").write_bytes(b"not an archive")
    with pytest.raises(ToolError, match="installing it failed"):
        ensure()
    assert install.installed("*") == []


def test_a_cache_that_cannot_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPVCHECK_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(ToolError, match=r"cannot be installed in .*Set SPVCHECK_CACHE"):
        ensure()


def test_a_full_disk(monkeypatch):
    full = ["sh", "-c", "echo 'failed to link: No space left on device (os error 28)'"]
    monkeypatch.setattr(child, "python_command", lambda module: full)
    with pytest.raises(ToolError, match=r"No space left on device. Set SPVCHECK_CACHE"):
        ensure()
