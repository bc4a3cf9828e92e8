"""Calling the functions that convert-spirv-to-llvm has made. Many modules share one run of mlir-runner."""

import os
import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO

from spvcheck.ir.program import symbols_in
from spvcheck.runtimes import cpu_driver, cpu_lowering
from spvcheck.runtimes.cpu_driver import END, ROW, Bits, Calls
from spvcheck.runtimes.runtime import CannotRunError
from spvcheck.tools import diagnostics
from spvcheck.tools.discovery import MlirTools

HANGS = "still running at the time limit"
LONE_PREFIX = "m."

_MEMBER = re.compile(r"^  llvm\.\S+ [^@\n]*(@.*)\n(?:(?:  [ ^}].*)?\n)*", re.MULTILINE)
_DECLARATION = re.compile(r"  llvm\.func .*[^{]\n\s*")


@dataclass(frozen=True)
class ConvertedModule:
    text: str
    """A module of the LLVM dialect, as mlir-opt prints it."""
    calls: tuple[Calls, ...]


@dataclass(frozen=True)
class Returned:
    trials: tuple[tuple[Bits, ...], ...]
    """The call's slots after each trial that finished."""
    ending: str | None
    """How the next trial ended, if there is one: with a signal, or as `HANGS`."""


Outcome = Returned | CannotRunError


def run(modules: Sequence[ConvertedModule], tools: MlirTools) -> list[list[Outcome]]:
    """For each call of each module."""
    parts = [_Linked(module, f"m{number}.") for number, module in enumerate(modules)]
    _run_together([part for part in parts if part.drivers], tools)
    return [[part.outcomes[call] for call in one.calls] for one, part in zip(modules, parts, strict=True)]


def lone_driver(text: str, calls: Calls) -> list[str]:
    """The lines that make a program of the module, once it has had its `edits`."""
    part = _Linked(ConvertedModule(text, (calls,)), LONE_PREFIX)
    return "\n".join([*part.lines, *cpu_driver.main(list(part.drivers))]).splitlines()


def edits(prefix: str, length: int) -> tuple[tuple[str, str], ...]:
    """What links a module with the driver, as Python and `sed -E` both read it.

    Symbols get a prefix. Globals that the host would supply get storage, with `length` for runtime arrays.
    An oversized shift gives poison, which code generation may turn into just the value that was meant. So
    counts wrap around, which is as right as any other result.
    """
    return (
        (r'@("?)', rf"@\1{prefix}"),
        (r"(llvm\.mlir\.global) external( constant)?", r"\1 internal"),
        ("array<0 x", f"array<{length} x"),
        (
            r"%([0-9]+) = (llvm\.(shl|lshr|ashr) %[a-z0-9]+), (%[a-z0-9]+) : i(8|16|32|64)",
            r"%w\1 = llvm.mlir.constant(\5 : i\5) : i\5 %n\1 = llvm.urem \4, %w\1 : i\5 "
            r"%\1 = \2, %n\1 : i\5",
        ),
    )


class _Linked:
    """One module's share of a run."""

    def __init__(self, module: ConvertedModule, prefix: str) -> None:
        text = module.text
        for pattern, replacement in edits(prefix, max((one.length for one in module.calls), default=0)):
            text = re.sub(pattern, replacement, text)
        members = {symbols_in(found[1])[0]: found[0] for found in _MEMBER.finditer(text)}
        self.outcomes: dict[Calls, Outcome] = {}
        self.drivers: dict[str, Calls] = {}
        self.lines: list[str] = []
        needed: dict[str, None] = {}
        for call in module.calls:
            name = f"call.{prefix}{len(self.drivers)}"
            try:
                lines = list(cpu_driver.driver(name, call, text, prefix))
                needed |= dict.fromkeys(_reached(members, prefix, lines))
            except CannotRunError as error:
                self.outcomes[call] = error
            else:
                self.drivers[name] = call
                self.lines += lines
        self.members = [members[name] for name in needed]


def _reached(members: dict[str, str], prefix: str, driver: list[str]) -> Iterator[str]:
    """One symbol that nothing defines would keep mlir-runner from running any function."""
    names = [name for name in dict.fromkeys(symbols_in("\n".join(driver[1:]))) if name in members]
    for name in names:
        if _DECLARATION.fullmatch(members[name]):
            raise CannotRunError(f"it calls @{name.removeprefix(prefix)}, which the module only declares")
        names += [one for one in dict.fromkeys(symbols_in(members[name])) if one in members.keys() - names]
        yield name


def _run_together(parts: Sequence[_Linked], tools: MlirTools) -> None:
    if not parts:
        return
    calls = [(part, call) for part in parts for call in part.drivers.values()]
    lines = [line for part in parts for line in (*part.members, *part.lines)]
    main = cpu_driver.main([name for part in parts for name in part.drivers])
    try:
        done = cpu_lowering.run_main("\n".join([*lines, *main]).encode(), tools)
        if done.status != 0 and parts[1:]:
            _run_together(parts[: len(parts) // 2], tools)
            _run_together(parts[len(parts) // 2 :], tools)
            return
        if done.status != 0:
            raise CannotRunError(f"mlir-runner fails: {diagnostics.headline(done.stderr) or done.ending}")
        printed = BytesIO(done.stdout)
        for part, call in calls:
            part.outcomes[call] = _read(printed, call)
    except CannotRunError as error:
        for part, call in calls:
            part.outcomes.setdefault(call, error)


def _read(printed: BytesIO, call: Calls) -> Returned:
    trials = []
    while (mark := printed.read(1)) == ROW:
        trials.append(call.unpacked(printed.read(call.offsets[-1])))
    status = int.from_bytes(printed.read(4), "little")
    if mark != END or os.WIFSIGNALED(status) != (len(trials) < len(call.trials)):
        raise CannotRunError("mlir-runner's output is not that of the driver")
    if not os.WIFSIGNALED(status):
        return Returned(tuple(trials), None)
    ending = signal.Signals(os.WTERMSIG(status))
    return Returned(tuple(trials), HANGS if ending == signal.SIGVTALRM else f"ended by {ending.name}")
