import signal
import sys
import time
from pathlib import Path

import pytest

from spvcheck.errors import ToolError
from spvcheck.tools import child
from spvcheck.tools.process import run


def test_streams_status_and_environment():
    finished = run(
        ["sh", "-c", 'cat; echo "$WORD" >&2; exit 3'], b"\xff\0", seconds=60, env={"WORD": "hello"}
    )
    assert (finished.status, finished.stdout, finished.stderr) == (3, b"\xff\0", "hello\n")
    assert (finished.signal, finished.timed_out) == (None, False)


@pytest.mark.parametrize("script", ["kill -SEGV $$", f"exit {128 + signal.SIGSEGV}"])
def test_a_signal_is_named_even_through_a_wrapper(script):
    assert run(["sh", "-c", script], seconds=60).signal == "SIGSEGV"


def test_a_child_may_leave_its_input_unread():
    assert run(["true"], bytes(1 << 20), seconds=60).status == 0


def test_a_timeout_keeps_the_output_and_kills_grandchildren():
    finished = run(["sh", "-c", "sleep 600 & echo $!; wait"], seconds=2)
    assert finished.timed_out
    stat = Path(f"/proc/{int(finished.stdout)}/stat")
    for _ in range(1200):
        try:
            if stat.read_text().split()[2] == "Z":
                return
        except OSError:
            return
        time.sleep(0.05)
    pytest.fail("the grandchild is still running")


def test_memory_is_limited():
    command = [sys.executable, "-c", "input(); bytes(300 << 20)"]
    assert run(command, b"\n", seconds=60).status == 0
    assert "MemoryError" in run(command, b"\n", seconds=60, memory=200 << 20).stderr


def test_a_missing_program_is_a_tool_error(tmp_path):
    with pytest.raises(ToolError, match=r"cannot run .*absent"):
        run([str(tmp_path / "absent")], seconds=60)


def test_the_last_words_of_a_child_that_ends_before_it_is_asked(monkeypatch):
    monkeypatch.setattr(child, "python_command", lambda module: ["sh", "-c", "echo no such library"])
    ended = child.Child("the child", "")
    assert ended.has_message(60)
    with pytest.raises(child.ChildLostError, match="no such library"):
        ended.ask("anything", 60)
