"""Reduces each file of benchmarks/reduction/ with spvcheck and, if asked, with mlir-reduce and Shrink Ray.

    python benchmarks/reduction.py [--mlir-reduce mlir-reduce-22] [--shrinkray PATH] [FILE ...]

The rivals' test is a shell script that asks this process over a pipe. So they have spvcheck's own
oracles, and do not pay for starting Python or a Vulkan device. Prints a JSON line for each run.
"""

import contextlib
import json
import os
import resource
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from command import parser_for, run

from spvcheck.compilers.batching import ENVIRONMENT
from spvcheck.compilers.recipe import Halt, Optimize, Recipe, Trace
from spvcheck.errors import InputError
from spvcheck.families.files import reading, runline
from spvcheck.oracles import completion
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.tools import crashes, diagnostics, process
from spvcheck.triage.cause import same_place
from spvcheck.triage.finding import KINDS
from spvcheck.userfiles import reducing
from spvcheck.userfiles.faults import Fault, Request
from spvcheck.userfiles.reducing import shows

RELEASE = 22
RATIO, MOST_SECONDS = 10, 100

SCRIPT = """#!/bin/sh
cp "$1" {folder}/$$
printf %10d $$ > {folder}/ask
# A test that was cancelled leaves its answer behind.
until [ "$asker" = $$ ]; do read asker answer || exit {boring}; done < {folder}/answer
[ "$answer" = yes ] && exit {interesting}
exit {boring}
"""


class Test:
    """Whether a text shows the fault of the original, through the same passes."""

    def __init__(self, original: str, kind: str, toolchain: Toolchain) -> None:
        self.toolchain, self.subject = toolchain, toolchain.mlir
        self.request, self.kind = Request(runline.read(original)), kind
        self.fault = self._faults(original)[0]

    def _faults(self, text: str) -> list[Fault]:
        return reducing.survey(
            reading.Chunk("input", text, 1), self.request, self.toolchain, self.kind
        ).faults

    def __call__(self, text: str) -> bool:
        """One run of mlir-opt settles nearly every candidate."""
        sought, step = self.fault.failure, self.request.steps[0]
        assert isinstance(step, Optimize)
        command = [self.subject.tools.opt, "--mlir-disable-threading", *step.arguments]
        done = process.run(command, text.encode(), seconds=12, env=ENVIRONMENT)
        if crashes.is_crash(done.status, done.stderr):
            (crash,) = completion.judge(
                Trace((), Halt("crash", 0, "mlir-opt", f"{done.signal}\n{done.stderr}"))
            )
            return same_place(sought, crash)  # type: ignore[arg-type]
        if sought.kind == "crash" or bool(done.status) != (sought.kind == "invalid-ir"):
            return False
        if done.status and diagnostics.key(done.stderr) != sought.key:
            return False
        if sought.kind != "wrong-result":
            return bool(shows(Recipe(text, self.fault.case.steps), self.fault.case, sought, self.toolchain))
        try:
            return bool(self._faults(text))
        except InputError:
            return False


@contextlib.contextmanager
def timed(row: dict[str, object]) -> Iterator[None]:
    def cpu() -> float:
        both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in both)

    wall, spent = time.monotonic(), cpu()
    yield
    row |= {"wall": round(time.monotonic() - wall, 1), "cpu": round(cpu() - spent, 1)}


def size(text: str, toolchain: Toolchain) -> dict[str, object]:
    """Ops, and bytes as mlir-opt prints the text."""
    printed = reading.tidy(text, toolchain.mlir) or text
    return {"ops": reducing.count_ops(Recipe(text, ()), toolchain), "bytes": len(printed.encode())}


def ours(path: Path, kind: str, toolchain: Toolchain) -> dict[str, object]:
    row: dict[str, object] = {"input": path.stem, "tool": "spvcheck"}
    command = [sys.executable, "-m", "spvcheck", "reduce", str(path), "-o", "-", "--kind", kind]
    with timed(row):
        done = subprocess.run([*command, "--mlir", str(RELEASE)], capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(f"{path}: {done.stderr}")
    return row | size(done.stdout, toolchain) | {"before": size(path.read_text(), toolchain)}


def rival(tool: str, program: str, path: Path, test: Test, seconds: float) -> dict[str, object]:
    """Its result is what it writes, or the last text that passed the test if it is stopped or fails."""
    best, tests = path.read_text(), 0
    row: dict[str, object] = {"input": path.stem, "tool": tool}
    with tempfile.TemporaryDirectory() as name, timed(row):
        folder = Path(name)
        script, file = folder / "test.sh", folder / "input.mlir"
        file.write_text(best)
        command = [
            program,
            str(script),
            str(file),
            "--parallelism=1",
            "--ui=basic",
            "--no-history",
            "--input-type=arg",
            "--timeout=0",
        ]
        if tool == "mlir-reduce":
            command = [
                program,
                str(file),
                f"--reduction-tree=traversal-mode=0 test={script}",
                "-o",
                "out.mlir",
            ]
        yes = int(tool == "mlir-reduce")
        script.write_text(SCRIPT.format(folder=shlex.quote(name), interesting=yes, boring=1 - yes))
        script.chmod(0o755)
        for pipe in ("ask", "answer"):
            os.mkfifo(folder / pipe)
        ask, answer = (os.open(folder / pipe, os.O_RDWR) for pipe in ("ask", "answer"))
        quiet, log = subprocess.DEVNULL, os.open(folder / "log", os.O_WRONLY | os.O_CREAT)
        child = subprocess.Popen(
            command, cwd=folder, stdin=quiet, stdout=log, stderr=log, start_new_session=True
        )
        deadline = time.monotonic() + seconds
        while child.poll() is None and time.monotonic() < deadline:
            if select.select([ask], [], [], 0.05)[0]:
                asker = os.read(ask, 10).decode().strip()
                text, tests = (folder / asker).read_text(errors="replace"), tests + 1
                shown = test(text)
                best = text if shown and len(text) < len(best) else best
                os.write(answer, f"{asker} {'yes' if shown else 'no'}\n".encode())
        row |= {"tests": tests, "stopped": child.poll() is None, "status": child.poll()}
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        elif child.returncode == 0:
            best = (folder / "out.mlir" if tool == "mlir-reduce" else file).read_text(errors="replace")
        else:
            row["said"] = (folder / "log").read_text(errors="replace")[-2000:]
        for descriptor in (ask, answer, log):
            os.close(descriptor)
    return row | size(best, test.toolchain)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument(
        "files", type=Path, nargs="*", default=sorted(Path(__file__).with_suffix("").glob("*.mlir"))
    )
    parser.add_argument("--mlir-reduce")
    parser.add_argument("--shrinkray")
    parser.add_argument(
        "--ours", type=Path, help="the output of an earlier run, to take spvcheck's rows from"
    )
    arguments = parser.parse_args()
    for path in arguments.files:
        if not path.is_file() or path.name.partition(".")[0] not in KINDS:
            parser.error(f"{path}: not a file whose name begins with a kind of fault, like crash.a.mlir")
    with Toolchain(make_setup(mlir=RELEASE)) as toolchain:
        rows = {}
        earlier = map(json.loads, arguments.ours.read_text().splitlines() if arguments.ours else ())
        known = {row["input"]: row for row in earlier if row["tool"] == "spvcheck"}
        for path in arguments.files:
            rows[path] = known.get(path.stem) or ours(path, path.name.partition(".")[0], toolchain)
            print(json.dumps(rows[path]), flush=True)
        os.nice(10)
        for tool, program in (("Shrink Ray", arguments.shrinkray), ("mlir-reduce", arguments.mlir_reduce)):
            for path, row in rows.items() if program else ():
                test = Test(path.read_text(), path.name.partition(".")[0], toolchain)
                seconds = min(RATIO * float(str(row["wall"])), MOST_SECONDS)
                print(json.dumps(rival(tool, program, path, test, seconds)), flush=True)


if __name__ == "__main__":
    run(main)
