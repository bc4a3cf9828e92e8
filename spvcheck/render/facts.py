"""What every report says of a finding or a campaign, as plain text."""

import json
from collections.abc import Iterator
from typing import Any

from spvcheck.ir.case import Json
from spvcheck.render import markup
from spvcheck.triage.finding import Finding

_LABELS = {
    "lowered": "Lowered type",
    "reference": "The reference gives",
    "diagnostic": "Diagnostic",
    "instruction": "Instruction",
    "hidden_by": "Errors that spirv-val stops at first",
    "feature": "Device feature needed",
    "inputs": "Inputs",
    "undefined": "Undefined in the binary",
    "not_run": "Not run on a device",
    "device": "Device",
    "cpu": "MLIR's CPU lowering",
    "second_device": "Second device",
    "emitted": "What the compiler emits",
    "frames": "Stack, innermost first",
    "stderr": "Standard error",
}
_TOLD_ELSEWHERE = {
    "picture",
    "index",
    "tool",
    "step",
    "ending",
    "spirv_val_arguments",
    "value",
    "trial",
    "counterexample",
}


def evidence(finding: Finding) -> Iterator[tuple[str, str]]:
    """Labelled pieces, some of several lines. A key that is new here is shown under its own name."""
    found = finding.failure.evidence
    for key in dict.fromkeys([*_LABELS, *found]):
        shown = _shown(found.get(key))
        repeats = key in ("diagnostic", "stderr") and shown in finding.failure.message
        if shown.strip() and key not in _TOLD_ELSEWHERE and not repeats:
            yield _LABELS.get(key, key.replace("_", " ").capitalize()), shown


def tools(versions: Json) -> list[tuple[str, str]]:
    rows = []
    if "mlir" in versions:
        build = "with" if versions.get("assertions") else "without"
        rows.append(("MLIR", f"{versions['mlir']}, {build} assertions"))
    elif versions.get("subject") == "reference":
        rows.append(("Subject", "spvcheck's reference lowering"))
    names = {"spirv_val": "SPIRV-Tools", "device": "Device", "driver": "Driver", "spvcheck": "spvcheck"}
    return rows + [(label, str(versions[key])) for key, label in names.items() if key in versions]


def subject(summary: Json) -> str:
    version = summary["tools"].get("mlir")
    return f"MLIR {version}" if version else "the reference lowering"


def headline(summary: Json, findings: list[Finding]) -> str:
    new = sum(not finding.known for finding in findings)
    if undecided(summary, findings):
        waiting = markup.counted(summary["unreduced"], "failing case")
        return f"{waiting} still to be reduced in {subject(summary)}"
    if not new and not tested_anything(summary):
        return f"Nothing was tested on {subject(summary)}"
    return f"{markup.counted(new, 'new finding') if new else 'No new findings'} in {subject(summary)}"


def undecided(summary: Json, findings: list[Finding]) -> bool:
    """Whether nothing is new so far, but unreduced failures may be."""
    return bool(summary.get("unreduced")) and all(finding.known for finding in findings)


def tested_anything(summary: Json) -> bool:
    return bool(summary["verdicts"]["pass"] or summary["verdicts"]["fail"])


def effort(summary: Json) -> str:
    shards = f", shards {' '.join(summary['shards'])}" if set(summary["shards"]) - {"1/1"} else ""
    return (
        f"{markup.counted(sum(summary['cases'].values()), 'distinct case')} in "
        f"{markup.duration(summary['seconds'])}, {summary['executed']:,} run on a device. "
        f"Seed {summary['seed']}{shards}."
    )


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key} = {_flat(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return "\n".join(map(_flat, value))
    return "" if value is None else str(value)


def _flat(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
