"""How a finding shows to someone without spvcheck: which input, which steps, and what to look for."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from spvcheck.compilers.recipe import CompileTensors, Optimize, Recipe, Serialize, Step
from spvcheck.compilers.releases import release_for
from spvcheck.oracles.verdict import HALTS
from spvcheck.tools import diagnostics
from spvcheck.triage.finding import Finding

Shows = Literal["crash", "hang", "error", "validator", "acceptance", "lines", "result"]
"""`acceptance`: the tool takes what it must refuse. `result`: it takes running the output."""

_TYPE = re.compile(r"!spirv\.|memref<|func\.func ")
_INCIDENTAL = re.compile(
    r"'?\d+\[%[^\]]*\]'?|[%@^][\w.$-]+|<id>|(?<![\w-])\d+(?![\w-])|\bspv\.|\bspirv\.|\S*/\S*|\\"
    r"|^.* must follow [\w ]+ layout rules: |(?<=must be) .* or .*|,? but (?:got|found|provided)\b.*"
)


@dataclass(frozen=True)
class Showing:
    recipe: Recipe
    """Its steps end at the one that shows the fault."""
    shows: Shows | None
    """None if only spvcheck can tell."""
    lines: tuple[str, ...] = ()
    """What the last step prints while the fault is there, in order."""
    match: Literal["parts", "whole", "adjacent"] = "whole"
    """Whether those are parts of lines, whole lines, or whole lines with no others between them."""


def least(finding: Finding) -> Showing:
    """On the smallest input, without running what is emitted."""
    if (reproducer := finding.reproducer) is None:
        return stored(finding)
    recipe = replace(reproducer.recipe, binary=finding.recipe.binary if _reads_binary(finding) else None)
    if finding.property == "refuses-invalid-types":
        return Showing(recipe, "acceptance")
    if reproducer.shows == "output":
        return Showing(recipe, "lines" if reproducer.at_fault else None, reproducer.at_fault)
    if reproducer.shows == "validator":
        return Showing(recipe, "validator" if fragments(finding) else None)
    return Showing(recipe, _halt(finding))


def stored(finding: Finding) -> Showing:
    """On the case as it was judged."""
    evidence = finding.failure.evidence
    recipe = replace(finding.recipe, steps=finding.recipe.steps[: finding.steps_needed])
    if finding.release is None and finding.family != "tensors":
        return Showing(recipe, None)
    if finding.halting_step is not None:
        return Showing(recipe, _halt(finding))
    if finding.property == "refuses-invalid-types":
        return Showing(replace(recipe, steps=recipe.steps[:1]), "acceptance")
    if validator_arguments(finding) is not None and ends_in_binary(recipe.steps):
        first = finding.kind != "wrong-result" and not evidence.get("hidden_by") and fragments(finding)
        return Showing(recipe, "validator" if first else None)
    spell, printing = release_for(finding.release).spell, _printing(recipe)
    if finding.kind in HALTS or not printing.steps:
        return Showing(recipe, None)
    if lowered := evidence.get("lowered"):
        return Showing(printing, "lines", (spell(f"spirv.func @f0(%arg0: {lowered}"),), "parts")
    if _TYPE.match(finding.failure.actual) and isinstance(recipe.steps[0], Optimize):
        return Showing(printing, "lines", (spell(finding.failure.actual),), "parts")
    if emitted := _inside_modules(str(evidence.get("emitted", ""))):
        return Showing(printing, "lines", emitted, "adjacent")
    return Showing(recipe, None)


def right_line(finding: Finding, symptom: Showing) -> str | None:
    """The start of the line at fault as it should be, if the reference lowering says."""
    wrong, right = (str(finding.failure.evidence.get(key, "")) for key in ("lowered", "reference"))
    if not wrong or not re.match(r"!spirv\.|vector<|b?[fi]\d", right) or len(symptom.lines) != 1:
        return None
    spell = release_for(finding.release).spell
    before, found, _ = symptom.lines[0].partition(f": {spell(wrong)}")
    return f"{before}: {spell(right)}" if found and not right.startswith(wrong) else None


def validator_arguments(finding: Finding) -> list[str] | None:
    arguments = finding.failure.evidence.get("spirv_val_arguments")
    return list(map(str, arguments)) if isinstance(arguments, list) else None


def ends_in_binary(steps: tuple[Step, ...]) -> bool:
    return bool(steps) and isinstance(steps[-1], Serialize | CompileTensors)


def fragments(finding: Finding) -> list[str]:
    """The parts of the diagnostic, in order, that stay the same from build to build."""
    said = str(finding.failure.evidence.get("diagnostic", ""))
    said = re.sub(r"^'[\w.]+' op (?=failed control flow)", "", said)
    parts = (part for piece in _INCIDENTAL.split(said) for part in re.split(r"[^ -~]+", piece))
    return [part.strip() for part in parts if re.search(r"[A-Za-z]{2}", part)]


def is_silent(finding: Finding) -> bool:
    return finding.key == diagnostics.SILENT


def _reads_binary(finding: Finding) -> bool:
    assert finding.reproducer
    return finding.reproducer.steps[:1] == finding.recipe.steps[:1]


def _halt(finding: Finding) -> Shows | None:
    if finding.kind == "crash" or finding.kind == "hang":
        return finding.kind
    told = is_silent(finding) or ("the tool succeeded" not in finding.key and fragments(finding))
    return "error" if told else None


def _printing(recipe: Recipe) -> Recipe:
    """Up to the last run of mlir-opt. Without one, up to the first step that gives a binary."""
    ends = [at for at, step in enumerate(recipe.steps, 1) if isinstance(step, Optimize)]
    return replace(recipe, steps=recipe.steps[: max(ends, default=bool(recipe.binary))])


def _inside_modules(emitted: str) -> tuple[str, ...]:
    """From the first function on, as what a module requires differs from release to release."""
    lines = [line.strip() for line in emitted.splitlines() if line.strip()]
    first = next((at for at, line in enumerate(lines) if re.match(r"\w+\.func ", line)), len(lines))
    return tuple(lines[first:])
