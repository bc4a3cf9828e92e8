"""The stock commands that show a finding, and how their output tells this fault from others."""

import re
from collections.abc import Sequence

from spvcheck.compilers import shell
from spvcheck.compilers.recipe import Serialize
from spvcheck.compilers.releases import release_for
from spvcheck.oracles.verdict import HALTS
from spvcheck.render import markup
from spvcheck.triage.finding import Finding

REFUSALS = ("invalid-binary", "requirements")
"""The kinds that an error of the validator can show."""
VALIDATOR = "spirv-val"

_INCIDENTAL = re.compile(
    r"'?\d+\[%[^\]]*\]'?|[%@^][\w.$-]+|<id>|(?<![\w-])\d+(?![\w-])|\bspv\.|\bspirv\.|\S*/\S*|\\"
    r"|^.* must follow [\w ]+ layout rules: |(?<=must be) .* or .*|,? but (?:got|found|provided)\b.*"
)


def pipeline(finding: Finding) -> list[list[str]]:
    """The commands up to the one that shows the fault, each reading the output of the one before."""
    steps = finding.recipe.steps
    commands = shell.commands(finding.recipe, release_for(finding.release))
    if (step := halting_step(finding)) is not None:
        return commands[: step + 1]
    arguments = finding.failure.evidence.get("spirv_val_arguments")
    if isinstance(arguments, list) and Serialize() in steps:
        return [*commands[: steps.index(Serialize()) + 1], [VALIDATOR, *map(str, arguments), "-"]]
    return commands


def halting_step(finding: Finding) -> int | None:
    step = finding.failure.evidence.get("step")
    fits = finding.kind in HALTS and type(step) is int and 0 <= step < len(finding.recipe.steps)
    return step if fits else None


def stock_tools_suffice(finding: Finding) -> bool:
    """Whether the last command's status and diagnostic tell if the fault is there."""
    commands, evidence = pipeline(finding), finding.failure.evidence
    if finding.release is None or not commands:
        return False
    if commands[-1][0] == VALIDATOR:
        shown_first = finding.kind in REFUSALS and not evidence.get("hidden_by")
        return shown_first and bool(fragments(finding))
    if finding.kind == "invalid-ir" and ("the tool succeeded" in finding.key or not fragments(finding)):
        return False
    return halting_step(finding) is not None


def fragments(finding: Finding) -> list[str]:
    """The parts of the diagnostic, in order, that stay the same from build to build."""
    said = str(finding.failure.evidence.get("diagnostic", ""))
    parts = (part for piece in _INCIDENTAL.split(said) for part in re.split(r"[^ -~]+", piece))
    return [part.strip() for part in parts if re.search(r"[A-Za-z]{2}", part)]


def lines(commands: Sequence[Sequence[str]], file: str) -> list[str]:
    """A shell pipeline that starts from `file`, a command a line."""
    words = [list(map(argument, command)) for command in commands or [["mlir-opt"]]]
    words[0].insert(len(words[0]) if words[0][0] == "sed" else 1, file)
    spelled = [" ".join(command) for command in words]
    ends = [" \\"] * (len(spelled) - 1) + [""]
    return [
        f"{'  | ' if n else ''}{one}{end}" for n, (one, end) in enumerate(zip(spelled, ends, strict=True))
    ]


def argument(word: str) -> str:
    """Quoted as a person would: `--option='value'`."""
    option = re.fullmatch(r"(--[\w-]+=)(.+)", word, re.ASCII)
    return option[1] + markup.shell(option[2]) if option else markup.shell(word)
