"""An mlir-opt with one fault: it reads standard input or one file, and passes on all that it leaves alone."""

import os
import subprocess
import sys

from planted import FAULTS

_LAUNCHER = """#!{python} -IS
import sys
sys.path.insert(0, {benchmarks!r})
from planted.wrapper import main
main({real!r}, {name!r})
"""


def install(name: str, real: str, folder: str) -> str:
    """Writes the program to give as `--mlir-opt`, and returns its path."""
    os.makedirs(folder, exist_ok=True)
    path = os.path.abspath(os.path.join(folder, "mlir-opt"))
    benchmarks = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    with open(path, "w") as launcher:
        launcher.write(_LAUNCHER.format(python=sys.executable, benchmarks=benchmarks, real=real, name=name))
    os.chmod(path, 0o755)
    return path


def main(real: str, name: str) -> None:
    fault, arguments = FAULTS[name], sys.argv[1:]
    if not fault.acts_in(arguments):
        os.execv(real, [real, *arguments])

    def rewritten(data: bytes) -> bytes:
        return fault.rewrite(data.decode("latin-1")).encode("latin-1")

    if fault.reads:
        files = [argument for argument in arguments if argument.endswith(".mlir")]
        with open(files[0] if files else sys.stdin.fileno(), "rb") as source:
            text = rewritten(source.read())
        status = subprocess.run(
            [real, *(one for one in arguments if one not in files)], input=text
        ).returncode
    else:
        done = subprocess.run([real, *arguments], stdout=subprocess.PIPE)
        sys.stdout.buffer.write(rewritten(done.stdout))
        sys.stdout.flush()
        status = done.returncode
    if status < 0:
        os.kill(os.getpid(), -status)
    os._exit(status)
