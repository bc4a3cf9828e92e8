"""The stock commands that show a finding, and how a shell spells them."""

import re
from collections.abc import Sequence

from spvcheck.compilers import iree_stages, shell
from spvcheck.compilers.recipe import Recipe, Serialize
from spvcheck.compilers.releases import release_for
from spvcheck.oracles.verdict import HALTS
from spvcheck.render import markup, symptoms
from spvcheck.triage.finding import Finding

VALIDATOR = "spirv-val"
JUDGED_INPUT = "kernel.mlir"
"""The case as it was judged, where repro.mlir is smaller."""


def of_recipe(finding: Finding, recipe: Recipe, *, upstream: bool = False) -> list[list[str]]:
    """Each reads the output of the one before. With `upstream`, they are LLVM's even for IREE."""
    if is_on_iree(finding) and not upstream:
        return iree_stages.commands(recipe.steps, recipe.source, finding.tools.get("iree_passes_skipped"))
    return shell.commands(recipe, release_for(finding.release))


def pipeline(finding: Finding, *, upstream: bool = False, whole: bool = False) -> list[list[str]]:
    """The commands for the reproducer. With `whole`, or without one, they are those for the judged case."""
    if finding.reproducer and not whole:
        recipe = finding.reproducer.recipe
    else:
        steps = finding.recipe.steps[: finding.steps_needed]
        recipe = Recipe(finding.recipe.source, steps[:-1] if on_cpu(finding) else steps)
    commands, arguments = of_recipe(finding, recipe, upstream=upstream), symptoms.validator_arguments(finding)
    if finding.halting_step is None and arguments is not None and recipe.steps[-1:] == (Serialize(),):
        return [*commands, [VALIDATOR, *arguments, "-"]]
    return commands


def is_on_iree(finding: Finding) -> bool:
    return "iree" in finding.tools


def on_cpu(finding: Finding) -> bool:
    return "on_cpu" in finding.failure.evidence


def command_line(
    finding: Finding, binary: str | None = None, *, upstream: bool = False, whole: bool = False
) -> str:
    """The pipeline from the input, a command a line. If it ends in a binary, `binary` names its file."""
    commands = pipeline(finding, upstream=upstream, whole=whole)
    binary = "output.spv" if binary and finding.recipe.binary else binary
    if binary and finding.kind not in HALTS and commands and "--serialize-spirv" in commands[-1]:
        commands[-1] = [*commands[-1], "-o", binary]
    into = (
        f" >{binary}" if binary and finding.kind not in HALTS and commands and commands[-1][0] == "sh" else ""
    )
    recipe = finding.recipe if whole else symptoms.least(finding).recipe
    return " \\\n  | ".join(spelled(commands, input_file(finding, recipe))) + into


def input_file(finding: Finding, recipe: Recipe | None = None) -> str:
    """The file that holds the input of this recipe: by default, of the smallest."""
    least = symptoms.least(finding).recipe
    if (recipe or least).binary:
        return "repro.spv"
    return "repro.mlir" if (recipe or least).source == least.source else JUDGED_INPUT


def spelled(commands: Sequence[Sequence[str]], file: str) -> list[str]:
    """Each command as a shell reads it. The first reads `file`."""
    words = [list(map(argument, command)) for command in commands or [["mlir-opt"]]]
    words[0].insert(len(words[0]) if words[0][0] == "sed" else 1, file)
    return [" ".join(command) for command in words]


def argument(word: str) -> str:
    """Quote only the value of an option: `--option='value'`."""
    option = re.fullmatch(r"(--[\w-]+=)(.+)", word, re.ASCII)
    return option[1] + markup.shell(option[2]) if option else markup.shell(word)
