"""RUN lines: writing a recipe's steps as one, and reading steps back. No shell ever runs one."""

import re
import shlex
from collections.abc import Sequence

from spvcheck.compilers import shell
from spvcheck.compilers.dialect_passes import GENERIC
from spvcheck.compilers.recipe import CutModule, Deserialize, Optimize, Recipe, Serialize, Step, WrapModule
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError

UNREGISTERED = "--allow-unregistered-dialect"

_RUN = re.compile(r"^\s*// *RUN:(.*)$", re.MULTILINE)
_PASS = re.compile(
    rf"--(?:pass-pipeline|allow-unregistered-dialect|{'|'.join(GENERIC)}|reconcile-unrealized-casts"
    r"|(?:test-)?convert-[\w-]+|[\w-]*spirv[\w-]*)(?:=.*)?"
)
_OF_TESTS = re.compile(r"--(?:split-input-file|verify-diagnostics)(?:=.*)?")
_OF_OUTPUT = re.compile(r"--(?:o|emit-bytecode|mlir-print-op-generic|help[\w-]*|version)(?:=.*)?")
_WRAP = re.compile(r"sp(?:ir)?v\.module (\w+) (\w+) \{")


def write(recipe: Recipe, release: Release, *last: Sequence[str]) -> str:
    """`last` are commands that follow the recipe's own."""
    first, *others = shell.commands(recipe, release)
    commands = [[first[0], "%s", *first[1:]], *others, *last]
    return "// RUN: " + " \\\n// RUN:   | ".join(map(shlex.join, commands)) + "\n"


def read(text: str) -> tuple[Step, ...]:
    """The steps of the first RUN line, if all its arguments are passes that lead to SPIR-V; else none."""
    joined = "\n".join(line.strip() for line in _RUN.findall(text)).replace("\\\n", " ")
    lexer = shlex.shlex(joined.partition("\n")[0], posix=True, punctuation_chars="|")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == "|":
                commands.append([])
            elif commands[-1] or word not in ("not", "--crash"):
                commands[-1].append(word)
    except ValueError:
        return ()
    steps = steps_of(commands)
    arguments = [argument for step in steps if isinstance(step, Optimize) for argument in step.arguments]
    return steps if all(map(_PASS.fullmatch, arguments)) else ()


def steps_of(commands: Sequence[Sequence[str]]) -> tuple[Step, ...]:
    """Up to the first command that is no step, such as FileCheck."""
    steps: list[Step] = []
    for command in commands:
        tool, line = "".join(command[:1]), " ".join(command)
        if shell.PRINT_AFTER in command and f"module({shell.IDLE_PASS})" in line:
            steps.append(CutModule())
        elif re.fullmatch(r"mlir-opt(?:-\d+)?", tool):
            words = re.sub("\0(?:%s|-o\0(?:-|/dev/null)|2>&1)(?=\0|$)", "", "\0".join(command)).split("\0")
            steps.append(Optimize(_arguments(words[1:])))
        elif tool == "sed":
            steps.append(WrapModule(*found.groups()) if (found := _WRAP.search(line)) else CutModule())
        elif tool.startswith("mlir-translate") and "serialize-spirv" in line:
            steps.append(Deserialize() if "deserialize" in line else Serialize())
        else:
            break
    return tuple(steps)


def given(passes: str) -> Optimize:
    """The step for the user's `--passes`."""
    try:
        arguments = _arguments(shlex.split(passes))
    except ValueError as error:
        raise InputError(f"--passes: {str(error).lower()}") from error
    for argument in arguments:
        if not argument.startswith("--") or _OF_OUTPUT.fullmatch(argument):
            raise InputError(
                f"--passes: {argument!r} is not a pass. Write them like '--convert-gpu-to-spirv --cse'"
            )
    return Optimize(arguments)


def passes(steps: Sequence[Step]) -> list[tuple[str, str]]:
    """Each pass with its options, in order, whether it is a flag or part of a pipeline."""
    found: list[tuple[str, str]] = []
    for argument in (word for step in steps if isinstance(step, Optimize) for word in step.arguments):
        name, _, value = argument.removeprefix("--").partition("=")
        if name == "pass-pipeline":
            found += re.findall(r"([\w.-]++)(?:\s*\{([^}]*)\}|(?!\s*\())", value)
        elif argument != UNREGISTERED and not name.startswith(("mlir-", "verify-")):
            found.append((name, value))
    return found


def parser_flags(steps: Sequence[Step], text: str = "") -> tuple[str, ...]:
    """What the steps, or a RUN line of the text, ask of the parser."""
    asked = any(isinstance(step, Optimize) and UNREGISTERED in step.arguments for step in steps)
    return (UNREGISTERED,) if asked or any(UNREGISTERED[1:] in line for line in _RUN.findall(text)) else ()


def with_flags(steps: Sequence[Step], flags: tuple[str, ...]) -> tuple[Step, ...]:
    return tuple(
        Optimize((*step.arguments, *(flag for flag in flags if flag not in step.arguments)))
        if isinstance(step, Optimize)
        else step
        for step in steps
    )


def _arguments(words: Sequence[str]) -> tuple[str, ...]:
    """Each with two dashes and its value attached, and without those that only serve MLIR's test runner."""
    arguments: list[str] = []
    for word in words:
        if arguments[-1:] == ["--pass-pipeline"]:
            arguments[-1] += f"={word}"
        else:
            arguments.append(re.sub(r"^-(?=\w)", "--", word))
    return tuple(argument for argument in arguments if not _OF_TESTS.fullmatch(argument))
