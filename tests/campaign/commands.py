"""Running spvcheck as a user does, and watching the processes that it starts."""

import json
import os
import subprocess
import sys
import time

import psutil

PATIENCE = 120
"""Seconds. Only a broken run ever waits this long."""

_RELEASE = os.environ.get("SPVCHECK_TEST_MLIR")
TOOLS = ["--mlir", _RELEASE] if _RELEASE else []


def start(*words, **options):
    command = [sys.executable, "-m", "spvcheck", *map(str, words)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.Popen(command, **options)


def finish(process):
    try:
        stdout, stderr = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert "Traceback" not in stderr, stderr
    assert "internal error" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def spvcheck(*words, **options):
    return finish(start(*words, **options))


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def essence(folder):
    """All that must not depend on workers, timing or interruptions."""
    summary = json.loads((folder / "summary.json").read_text())
    findings = {
        path.parent.name: (stored["count"], stored["source"])
        for path in folder.glob("findings/*/finding.json")
        for stored in [json.loads(path.read_text())]
    }
    return {name: summary[name] for name in ("cases", "verdicts", "coverage", "sketches")}, findings


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (met := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return met


def workers_of(pid):
    found = []
    for child in psutil.Process(pid).children():
        try:
            if "spvcheck.campaign.worker" in " ".join(child.cmdline()):
                found.append(child)
        except psutil.Error:
            continue
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
