"""The real tools are found; the order of search is tested on scripts that only print a version."""

import pickle
import shutil

import pytest

from spvcheck.errors import InputError, ToolError
from spvcheck.tools import discovery
from spvcheck.tools.discovery import find_mlir, find_spirv_tools, find_vulkan
from spvcheck.tools.process import run


def script(path, body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def llvm(path, version):
    return script(path, f"echo 'LLVM (http://llvm.org/):'; echo '  LLVM version {version}'")


def cached(tmp_path, name, record):
    prefix = tmp_path / "cache/tools" / name
    (prefix / "conda-meta").mkdir(parents=True)
    (prefix / "conda-meta" / f"{record}-0.json").touch()
    return prefix / "bin"


@pytest.fixture
def path(tmp_path, monkeypatch):
    """The only folder on PATH, on a machine that is offline and has an empty cache."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("SPVCHECK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SPVCHECK_OFFLINE", "1")
    monkeypatch.delenv("SPVCHECK_SPIRV_VAL", raising=False)
    monkeypatch.setattr(discovery, "_system_has_vulkan", lambda: False)
    return tmp_path / "bin"


def test_the_real_tools_run():
    mlir, spirv = find_mlir(), find_spirv_tools()
    assert b"module" in run([mlir.opt], b"module {}", seconds=60).stdout
    assert mlir.version.encode() in run([mlir.translate, "--version"], seconds=60).stdout
    assert b"SPIRV-Tools" in run([spirv.val, "--version"], seconds=60).stdout
    found = (mlir, spirv, find_vulkan())
    assert pickle.loads(pickle.dumps(found)) == found


def test_a_wrapper_gets_the_tools_of_the_release_that_it_wraps(tmp_path):
    real = find_mlir()
    wrapper = script(tmp_path / "wrapper", f'exec "{real.opt}" "$@"')
    tools = find_mlir(path=wrapper)
    assert (tools.opt, tools.version) == (wrapper, real.version)
    assert real.version.encode() in run([tools.translate, "--version"], seconds=60).stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Debian LLVM version 19.1.7\n  Optimized build.", ("19.1.7", 19, False)),
        ("LLVM:\n  LLVM version 23.0.0git\n  Optimized build with assertions.", ("23.0.0git", 23, True)),
        ("my compiler 1.2", ("unknown", None, False)),
    ],
)
def test_versions(path, text, expected):
    tools = find_mlir(path=script(path / "opt", f"echo '{text}'"))
    assert (tools.version, tools.major, tools.assertions) == expected
    assert (tools.translate, tools.runner) == (None, None)


def test_bad_paths_are_input_errors(tmp_path):
    (tmp_path / "text").write_text("no program")
    shutil.copy(tmp_path / "text", tmp_path / "garbage")
    (tmp_path / "garbage").chmod(0o755)
    script(tmp_path / "broken", "echo no libLLVM >&2; exit 127")
    causes = {
        "absent": "no such file",
        ".": "not an executable",
        "text": "not an executable",
        "garbage": "cannot run",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            find_mlir(path=str(tmp_path / name))
    with pytest.raises(ToolError, match="no libLLVM"):
        find_mlir(path=str(tmp_path / "broken"))


def test_the_newest_that_runs_is_chosen_without_running_older_ones(path):
    script(path / "mlir-opt-100", "exit 127")
    newest = llvm(path / "mlir-opt-22", "22.1.0")
    script(path / "mlir-opt-19", f": > '{path}/ran'")
    llvm(path / "mlir-opt", "20.1.0")
    assert find_mlir().opt == newest
    assert not (path / "ran").exists()
    plain = llvm(path / "mlir-opt", "23.0.0git")
    assert find_mlir().opt == plain


def test_a_release_comes_from_path_then_from_the_cache(path, tmp_path):
    ours = llvm(cached(tmp_path, "mlir-newest", "mlir-21.1.8") / "mlir-opt", "21.1.8")
    old = llvm(path / "mlir-opt-13", "13.0.1")
    assert find_mlir(21).opt == find_mlir().opt == ours
    assert find_mlir(13).opt == old
    plain = llvm(path / "mlir-opt", "21.1.0")
    assert find_mlir(21).opt == plain
    with pytest.raises(ToolError, match=r"MLIR 18 is missing.*mlir-18-tools"):
        find_mlir(18)


def test_companions_are_of_the_same_release(path, tmp_path):
    llvm(path / "mlir-opt-19", "19.1.7")
    llvm(path / "mlir-translate", "22.1.0")
    runner = script(path / "mlir-cpu-runner-19")
    assert (find_mlir(19).translate, find_mlir(19).runner) == (None, runner)
    translate = script(cached(tmp_path, "mlir-19", "mlir-19.1.7") / "mlir-translate")
    assert find_mlir(19).translate == translate


def test_companions_are_found_beside_the_target_of_a_link(path, tmp_path):
    (tmp_path / "link").symlink_to(llvm(tmp_path / "build/mlir-opt", "23.0.0git"))
    translate = script(tmp_path / "build/mlir-translate")
    tools = find_mlir(path=str(tmp_path / "link"))
    assert (tools.opt, tools.translate) == (str(tmp_path / "link"), translate)


def test_an_old_spirv_val_is_used_only_when_given(path, tmp_path, monkeypatch):
    ours = cached(tmp_path, "spirv-tools", "spirv-tools-2026.2")
    script(ours / "spirv-val", "echo SPIRV-Tools 2026.2")
    old = script(path / "spirv-val", "echo SPIRV-Tools v2023.1 unknown hash")
    assert find_spirv_tools().version == "2026.2"
    monkeypatch.setenv("SPVCHECK_SPIRV_VAL", old)
    assert find_spirv_tools() == discovery.SpirvTools(old, "2023.1")
    monkeypatch.setenv("SPVCHECK_SPIRV_VAL", str(path / "absent"))
    with pytest.raises(InputError, match="SPVCHECK_SPIRV_VAL"):
        find_spirv_tools()


def test_a_current_spirv_val_on_path_needs_no_cache(path):
    script(path / "spirv-val", "echo SPIRV-Tools v2026.10")
    assert find_spirv_tools().val == str(path / "spirv-val")


def test_a_damaged_cache_names_the_folder_to_delete(path, tmp_path):
    cached(tmp_path, "vulkan", "mesa-lavapipe-26.1")
    with pytest.raises(ToolError, match=r"Delete .*tools/vulkan to"):
        find_vulkan()


@pytest.mark.parametrize("find", [find_mlir, find_spirv_tools, find_vulkan])
def test_a_missing_tool_says_how_to_get_it(path, tmp_path, monkeypatch, find):
    monkeypatch.delenv("SPVCHECK_OFFLINE")
    with pytest.raises(ToolError, match=r"is missing\. Run `spvcheck doctor --install`"):
        find(install=False)
    assert not (tmp_path / "cache").exists()


def test_the_advice_for_a_missing_release_installs_that_release(path):
    with pytest.raises(ToolError, match="`spvcheck doctor --install --mlir 21`"):
        find_mlir(21)
