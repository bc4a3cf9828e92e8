"""The command line. Each command is a module with `add_arguments(parser)` and `run(arguments) -> int`."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from spvcheck.errors import InputError, ToolError
from spvcheck.version import __version__

NOTHING_NEW, FOUND, BAD_INPUT, COULD_NOT = range(4)

COMMANDS = {
    "fuzz": "Run a campaign against an mlir-opt",
    "check": "Check how the given files and types are lowered",
    "lower": "Show the reference lowering of a type, with the reasons for it",
    "prove": "Prove the kernels of files, the layout theorems, or an mlir-opt's integer ops, with z3",
    "reduce": "Shrink a failing input, keeping its fault",
    "replay": "Run findings again",
    "bisect": "Replay findings across releases and name the first bad one",
    "report": "Render a campaign's reports again",
    "merge": "Merge the shards of a campaign",
    "join": "Make one finding of several that have one cause",
    "doctor": "List tools, versions and devices, and what is missing",
}

_EPILOG = "Exit status: 0 nothing new, 1 a new finding, 2 bad usage or input, 3 the job could not be done."


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except ToolError as error:
        return _fail(str(error), COULD_NOT)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}", COULD_NOT)
    except Exception as error:
        if os.environ.get("SPVCHECK_DEBUG"):
            raise
        return _fail(f"internal error: {error!r}. SPVCHECK_DEBUG=1 shows where.", COULD_NOT)


@contextmanager
def handling_signals(numbers: Sequence[int], handler: Callable[..., object]) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, restored in earlier.items():
            signal.signal(number, restored)


def _run(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="spvcheck", description="Finds faults in MLIR's lowering to SPIR-V.", epilog=_EPILOG
    )
    parser.add_argument("--version", action="version", version=f"spvcheck {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    parsers = {
        name: commands.add_parser(name, help=purpose, description=f"{purpose}.", epilog=_EPILOG)
        for name, purpose in COMMANDS.items()
    }
    if not words:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    try:
        if words[0] not in parsers:
            parser.parse_args(words[:1])
            parser.error("the command comes first")
        # Only the chosen command is imported, so that each starts as quickly as it can.
        command = import_module(f"{__name__}.{words[0]}")
        command.add_arguments(chosen := parsers[words[0]])
        chosen.add_argument("--json", action="store_true", help="print only JSON Lines on standard output")
        given = _attach_passes(words[1:])
        arguments = chosen.parse_intermixed_args(given, argparse.Namespace(words=given))
    except SystemExit as stop:
        return int(stop.code or 0)
    return int(command.run(arguments))


def _attach_passes(words: list[str]) -> list[str]:
    """argparse would take the value in `--passes --cse` for an option of ours."""
    attached: list[str] = []
    for word in words:
        if attached[-1:] == ["--passes"]:
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached


def _fail(message: str, status: int) -> int:
    print(f"spvcheck: {message}", file=sys.stderr)
    return status
