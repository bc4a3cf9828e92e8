"""The commands' flags, statuses and JSON fields. Run as a script, it prints those of interface.json."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

INPUTS = Path(__file__).parent / "inputs"
COMMANDS = ("fuzz", "check", "lower", "prove", "reduce", "replay", "bisect", "report", "merge", "doctor")
FUZZ = ("fuzz", "--mlir=21", "--family=types", "--jobs=1")
RUNS = {
    "check a type": ("check", "memref<f32, strided<[], offset: 5>>", "--mlir=21"),
    "check a file": ("check", INPUTS / "call.mlir", "--mlir=21", "--out=found"),
    "fuzz": (*FUZZ, "--cases=20", "--known=found", "--out=campaign", "--seed=1"),
    "prove a theorem": ("prove", "size-rank-1"),
    "lower": ("lower", "memref<4xi8>"),
    "prove": ("prove", "--ops", "arith.andi", "--mlir=21", "--jobs=1"),
    "reduce": ("reduce", INPUTS / "bool-arith.mlir", "-o", "small.mlir", "--mlir=21"),
    "replay": ("replay", "found", "--mlir=21"),
    "bisect": ("bisect", "found", "--mlir=21"),
    "report": ("report", "campaign"),
    "merge": ("merge", "campaign", "--out=merged"),
    "doctor": ("doctor", "--mlir=21"),
}
# Their status depends on the cases that were drawn, or on what the machine has.
ANY_STATUS = ("fuzz", "report", "merge", "doctor")
# The keys of these are data, or private.
OPAQUE = ("coverage", "sketches", "divergences", "reasons", "evidence", "case", "steps", "other_signs")


def run(*words, folder=None):
    command = [sys.executable, "-m", "spvcheck", *map(str, words)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def fields(value, prefix=""):
    if isinstance(value, list):
        return {name for one in value for name in fields(one, prefix)}
    if not isinstance(value, dict):
        return set()
    inner = (fields(one, f"{prefix}{key}.") for key, one in value.items() if key not in OPAQUE)
    return {prefix + key for key in value}.union(*inner)


def flags(command):
    """Each flag that the help defines, and each of its choices."""
    found = set()
    for usage in re.findall(r"^  (-\S+(?: \S+)*)", run(command, "--help").stdout, re.MULTILINE):
        names = re.findall(r"(?<![\w'-])--?[a-z][\w-]*", usage)
        choices = "".join(re.findall(r"\{(.*?)\}", usage)).split(",")
        found |= {*names, *(f"{names[-1]}={choice}" for choice in choices if choice)}
    return found


def observe(folder):
    seen = {f"{command} --help": flags(command) for command in COMMANDS}
    for name, words in RUNS.items():
        done = run(*words, "--json", folder=folder)
        seen[name] = fields([json.loads(line) for line in done.stdout.splitlines()])
        if name not in ANY_STATUS:
            seen[name].add(f"status {done.returncode}")
    for pattern in ("campaign/summary.json", "found/findings/*/finding.json"):
        seen[pattern] = fields([json.loads(path.read_text()) for path in folder.glob(pattern)])
    for pattern in ("campaign/*", "found/findings/*/*"):
        seen[pattern] = {path.name for path in folder.glob(pattern)}
    return seen


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(json.dumps({name: sorted(one) for name, one in observe(Path(temporary)).items()}, indent=1))
