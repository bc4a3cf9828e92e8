"""A fork gives what a start of its own gives. `tool.c` plants what a real tool cannot be made to do."""

import multiprocessing
import os
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import psutil
import pytest

from spvcheck.oracles.toolchain import Toolchain
from spvcheck.tools import crashes, fork_server, process
from spvcheck.triage.finding import read_finding

PLANTED = Path(__file__).with_name("tool.c")
CRASH = Path(__file__).parents[2] / "reports/no-crash-449138ed8e/finding.json"


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(fork_server, "PLAIN_STARTS", 0)
    fork_server.close_idle()


def built(path, *flags):
    subprocess.run(["cc", PLANTED, "-o", path, "-pthread", *flags], check=True)
    return str(path)


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    return built(tmp_path_factory.mktemp("tool") / "tool")


def forked(*command, stdin=b"", seconds=60, **options):
    return process.run(command, stdin, seconds=seconds, forks=True, **options)


def parent_of(tool):
    return int(forked(tool, "parent").stdout)


def test_the_real_tool_answers_alike_whatever_came_before(toolchain):
    opt, long = toolchain.mlir.tools.opt, "".join(f"func.func private @f{n}()\n" for n in range(5000))
    calls = [([opt], long), ([opt, "--cse"], "module {}"), ([opt], "é ("), ([opt, "--no-such-pass"], "")]
    answers = [forked(*command, stdin=text.encode()) for command, text in calls]
    assert answers == [process.run(command, text.encode(), seconds=60) for command, text in calls]
    assert [one.status for one in answers] == [0, 0, 1, 1]
    assert sum(child.cmdline()[:1] == [opt] for child in psutil.Process().children()) == 1


def test_a_real_crash_has_the_same_frames(toolchain):
    command = [toolchain.mlir.tools.opt, "--decorate-spirv-composite-type-layout"]
    source, env = read_finding(CRASH).reproducer.source.encode(), {"LLVM_DISABLE_SYMBOLIZATION": "1"}
    fork, plain = forked(*command, stdin=source, env=env), process.run(command, source, seconds=60, env=env)
    assert fork.signal == plain.signal == "SIGSEGV"
    assert crashes.frames(fork.stderr) == crashes.frames(plain.stderr)
    assert len(fork.stderr.splitlines()) == len(plain.stderr.splitlines())


def test_one_server_outlives_a_crash_a_hang_and_a_lack_of_memory(tool):
    server = parent_of(tool)
    assert server != os.getpid()
    assert forked(tool, "crash").signal == "SIGABRT"
    hung = forked(tool, "hang", seconds=1)
    assert (hung.timed_out, hung.stdout) == (True, b"waiting")
    assert forked(tool, "allocate", memory=200 << 20).stdout == b"refused"
    assert parent_of(tool) == server


def test_a_lost_server_is_no_crash_of_the_tool(tool):
    os.kill(server := parent_of(tool), signal.SIGKILL)
    assert parent_of(tool) == os.getpid()
    assert parent_of(tool) not in (server, os.getpid())


def test_a_fork_has_the_words_the_variables_and_the_folder_of_its_call(tool, tmp_path, monkeypatch):
    for word in ("", "a b\n", "x" * fork_server.MOST_BYTES):
        assert forked(tool, "echo", word).stdout == word.encode()
    for word in ("one", "two"):
        assert forked(tool, "getenv", "WORD", env={"WORD": word}).stdout == word.encode()
    assert forked(tool, "getenv", "LD_PRELOAD").stdout == b""
    assert int(forked(tool, "parent", env={"LD_PRELOAD": ""}).stdout) == os.getpid()
    monkeypatch.chdir(tmp_path)
    assert forked(tool, "folder").stdout == bytes(tmp_path)


def test_a_rebuilt_tool_gets_a_new_server(tool, tmp_path):
    ours = shutil.copy(tool, tmp_path)
    assert parent_of(ours) != os.getpid()
    built(ours, '-DNAME="rebuilt"')
    assert forked(ours, "name").stdout == b"rebuilt"


def test_a_failure_is_confirmed_at_other_addresses(tool):
    usual = forked(tool, "address").stdout
    with fork_server.other_addresses():
        other = forked(tool, "address").stdout
    assert other != usual == forked(tool, "address").stdout


def test_a_server_is_replaced_in_time_and_ends_with_a_toolchain(tool, toolchain, monkeypatch):
    monkeypatch.setattr(fork_server, "MOST_FORKS", 3)
    with Toolchain(toolchain.setup):
        servers = [parent_of(tool) for _ in range(4)]
    assert servers[0] == servers[2] != servers[3]
    assert not any(map(psutil.pid_exists, servers))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_of_python_leaves_the_servers_of_its_parent_alone(tool):
    server = parent_of(tool)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (
            int(pool.apply(partial(process.run, seconds=60, forks=True), [[tool, "parent"]]).stdout) != server
        )
    assert parent_of(tool) == server


@pytest.mark.parametrize("flag", ["-static", "-DTHREADED", '-DVERSION="another tool"'])
def test_a_program_that_cannot_be_forked_is_started(tmp_path, flag):
    assert parent_of(built(tmp_path / "tool", flag)) == os.getpid()


def test_so_is_a_wrapper(tool, tmp_path):
    (wrapper := tmp_path / "wrapper").write_text(f'#!/bin/sh\nexec {tool} "$@"\n')
    wrapper.chmod(0o755)
    assert parent_of(str(wrapper)) == os.getpid()


def test_so_is_every_program_without_a_c_compiler(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(fork_server, "_library", fork_server._library.__wrapped__)
    assert parent_of(tool) == os.getpid()
