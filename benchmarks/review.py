"""How soon an aimed `fuzz --baseline` reports a planted fault. A script edits the real compiler's output."""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from spvcheck.tools.discovery import find_mlir

FAULTS = {
    "arith.maxui": r"s/spirv\.GL\.UMax/spirv.GL.SMax/g",
    "arith.mulf": r"s/spirv\.FMul/spirv.FDiv/g",
    "arith.sitofp": r"s/spirv\.ConvertSToF/spirv.ConvertUToF/g",
}
"""The op to aim at, and the edit."""


def cpu_seconds(process: psutil.Process) -> float:
    """Of the process and all that it has started."""
    return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))


def measure(op: str, opt: str, seed: int, folder: Path) -> str:
    patch = folder / "mlir-opt"
    patch.write_text(f"#!/bin/bash\nset -o pipefail\n{opt} \"$@\" | sed '{FAULTS[op]}'\n")
    patch.chmod(0o755)
    words = ["--baseline", opt, "--mlir-opt", patch, "--ops", op, "--seed", seed, "--out", folder / "out"]
    command = [sys.executable, "-m", "spvcheck", "fuzz", "--time", "5m", "--jobs", "1", *map(str, words)]
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        assert run.stderr
        if not any(line.startswith("found") for line in run.stderr):
            return f"{op}: not found"
        seconds = time.monotonic() - started
        while True:
            try:
                used = cpu_seconds(psutil.Process(run.pid))
                break
            except psutil.NoSuchProcess:  # A tool ended meanwhile.
                continue
        run.send_signal(signal.SIGINT)
        run.communicate()
    findings = json.loads((folder / "out/summary.json").read_text())["findings"]
    new = [one["title"] for one in findings if not one["known"]]
    return f"{op}: {seconds:.0f} s, {used:.1f} s of CPU: {new}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlir", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--op", choices=FAULTS, action="append")
    arguments = parser.parse_args()
    for op in arguments.op or FAULTS:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(op, find_mlir(arguments.mlir).opt, arguments.seed, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
