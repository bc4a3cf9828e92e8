"""The stock commands that show a finding, and how their output tells this fault from others."""

import re
from collections.abc import Sequence
from typing import Any

from spvcheck.compilers import iree_stages, shell
from spvcheck.compilers.batching import USAGE_ERROR, Limits
from spvcheck.compilers.recipe import Serialize
from spvcheck.compilers.releases import release_for
from spvcheck.oracles.verdict import COSTLY, HALTS
from spvcheck.render import markup
from spvcheck.render.cpu_script import on_cpu
from spvcheck.tools import crashes, diagnostics, process, producers
from spvcheck.tools.discovery import OLDEST_SPIRV_TOOLS
from spvcheck.triage.finding import Finding

REFUSALS = ("invalid-binary", "requirements")
"""The kinds that an error of the validator can show."""
VALIDATOR = "spirv-val"

_PROGRAMS = {"mlir-opt": '"$opt"', "mlir-translate": '"$translate"', VALIDATOR: '"$val"', "sed": "sed"}
_PARSER_FLAG = re.compile(r"--?(?:allow-unregistered-dialect|no-implicit-module)")
_TYPE = re.compile(r"!spirv\.|memref<")
_STEP_SECONDS = 120
_INCIDENTAL = re.compile(
    r"'?\d+\[%[^\]]*\]'?|[%@^][\w.$-]+|<id>|(?<![\w-])\d+(?![\w-])|\bspv\.|\bspirv\.|\S*/\S*|\\"
    r"|^.* must follow [\w ]+ layout rules: |(?<=must be) .* or .*|,? but (?:got|found|provided)\b.*"
)


def pipeline(finding: Finding, *, upstream: bool = False) -> list[list[str]]:
    """The commands up to the one that shows the fault, each reading the output of the one before.

    With `upstream`, they are mlir-opt's also for a finding on IREE.
    """
    steps = finding.recipe.steps[: finding.steps_needed]
    commands = [shell.command(step, release_for(finding.release)) for step in steps]
    if is_on_iree(finding) and not upstream:
        commands = iree_stages.commands(
            steps, finding.recipe.source, finding.tools.get("iree_passes_skipped")
        )
    if finding.halting_step is not None:
        return commands
    if on_cpu(finding):
        return commands[:-1]
    arguments = finding.failure.evidence.get("spirv_val_arguments")
    if isinstance(arguments, list) and Serialize() in steps:
        return [*commands, [VALIDATOR, *map(str, arguments), "-"]]
    return commands


def is_on_iree(finding: Finding) -> bool:
    return "iree" in finding.tools


def stock_tools_suffice(finding: Finding) -> bool:
    """Whether the last command's status and diagnostic tell if the fault is there."""
    commands, evidence = pipeline(finding), finding.failure.evidence
    if finding.release is None or not commands or is_on_iree(finding):
        return False
    if commands[-1][0] == VALIDATOR:
        shown_first = finding.kind in REFUSALS and not evidence.get("hidden_by")
        return shown_first and bool(fragments(finding))
    if (
        finding.kind not in COSTLY
        and not is_silent(finding)
        and ("the tool succeeded" in finding.key or not fragments(finding))
    ):
        return False
    return finding.halting_step is not None


def is_silent(finding: Finding) -> bool:
    return finding.key == diagnostics.SILENT


def fragments(finding: Finding) -> list[str]:
    """The parts of the diagnostic, in order, that stay the same from build to build."""
    said = str(finding.failure.evidence.get("diagnostic", ""))
    said = re.sub(r"^'[\w.]+' op (?=failed control flow)", "", said)
    parts = (part for piece in _INCIDENTAL.split(said) for part in re.split(r"[^ -~]+", piece))
    return [part.strip() for part in parts if re.search(r"[A-Za-z]{2}", part)]


def wrong_text(finding: Finding) -> str | None:
    """What the last command prints that it should not, if the fault is in printed IR."""
    commands, failure = pipeline(finding), finding.failure
    if finding.kind in HALTS or finding.recipe.binary or not commands or commands[-1][0] == VALIDATOR:
        return None
    release = release_for(finding.release)
    if lowered := failure.evidence.get("lowered"):
        return release.spell(f"spirv.func @f0(%arg0: {lowered}")
    if _TYPE.match(failure.actual) and finding.recipe.steps[-1] != Serialize():
        return release.spell(failure.actual)
    return None


def script_facts(finding: Finding) -> dict[str, Any]:
    """The limits under which repro.sh runs the stock tools, and how it knows this crash from another."""
    hangs = finding.kind == "hang"
    waited = re.search(r"after (\d{1,5}) s", finding.failure.message)
    assertion = re.match(r"assertion `([ -~]+)`", finding.key)
    frames = finding.failure.evidence.get("frames")
    if not (isinstance(frames, list) and frames and finding.key.startswith(str(frames[0]))):
        frames = []
    return {
        "usage_error": USAGE_ERROR.pattern,
        "unsupported": diagnostics.UNSUPPORTED,
        "parser_flags": list(filter(_PARSER_FLAG.fullmatch, pipeline(finding)[0])),
        "oldest_validator": OLDEST_SPIRV_TOOLS,
        "seconds": int(waited[1] if waited else Limits().lone) if hangs else _STEP_SECONDS,
        "memory_kib": process.MEMORY_LIMIT >> 10 if hangs or finding.key == crashes.OUT_OF_MEMORY else None,
        "tries": crashes.TRIES,
        "assertion": assertion and assertion[1],
        "functions": dict.fromkeys(str(frame).rpartition("::")[2] for frame in frames[: crashes.KEY_FRAMES]),
    }


def command_line(finding: Finding, binary: str | None = None, *, upstream: bool = False) -> str:
    """The pipeline from the input, a command a line. If it ends in a binary, `binary` names its file."""
    commands = pipeline(finding, upstream=upstream)
    binary = "output.spv" if binary and finding.recipe.binary else binary
    if binary and finding.kind not in HALTS and commands and "--serialize-spirv" in commands[-1]:
        commands[-1] = [*commands[-1], "-o", binary]
    into = (
        f" >{binary}" if binary and finding.kind not in HALTS and commands and commands[-1][0] == "sh" else ""
    )
    return " \\\n  | ".join(spelled(commands, input_file(finding))) + into


def input_file(finding: Finding) -> str:
    return "repro.spv" if finding.recipe.binary else "repro.mlir"


def assembly_test(finding: Finding) -> str:
    """A binary as one of MLIR's own tests of the deserializer, which fails while the fault is there."""
    assert finding.recipe.binary
    assembling = ["spirv-as", *producers.target_env(finding.recipe.binary), "-o", "-"]
    runs = " \\\n; RUN:   | ".join(
        map(markup.lit_command, spelled([assembling, *pipeline(finding)], markup.THIS_FILE))
    )
    notes = (finding.title, finding.failure.message, f"Generated by spvcheck ({finding.id}).")
    comments = "".join(f"; {markup.lit_comment(note)}\n" for note in notes)
    return f"; RUN: {runs}\n\n{comments}\n{finding.recipe.source}"


def spelled(commands: Sequence[Sequence[str]], file: str) -> list[str]:
    """Each command as a shell reads it. The first reads `file`."""
    words = [list(map(_argument, command)) for command in commands or [["mlir-opt"]]]
    words[0].insert(len(words[0]) if words[0][0] == "sed" else 1, file)
    return [" ".join(command) for command in words]


def shell_call(command: Sequence[str]) -> markup.Escaped:
    """The command in repro.sh, which holds each tool's path in a variable."""
    return markup.Escaped(" ".join([_PROGRAMS[command[0]], *map(_argument, command[1:])]))


def _argument(word: str) -> str:
    """Quote only the value of an option: `--option='value'`."""
    option = re.fullmatch(r"(--[\w-]+=)(.+)", word, re.ASCII)
    return option[1] + markup.shell(option[2]) if option else markup.shell(word)
