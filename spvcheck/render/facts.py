"""What every report says of a finding or a campaign, as plain text."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from spvcheck.ir.case import Json
from spvcheck.ir.parser import parse_target
from spvcheck.oracles.proof import DEFINED
from spvcheck.oracles.verdict import BASELINE
from spvcheck.render import markup
from spvcheck.triage.departure import DEPARTURE
from spvcheck.triage.finding import Finding, build_version

BASELINES = {
    "passes": "A regression: the baseline does not have this fault on this input.",
    "rejects": "In newly accepted input: the baseline refuses it, or stops before it could show this fault.",
    "fails": "The baseline gets this input wrong too.",
    "same": "The baseline gets this input wrong too.",
}
CULPRITS = {
    "driver": "The driver is wrong, and not MLIR: tell the driver's maker.",
    "unknown": "It is not known whether the compiler or the driver is wrong.",
}
"""What to say of a finding that is not, or not surely, the compiler's."""

_LABELS = {
    "lowered": "Lowered type",
    "reference": "A sound lowering",
    "diagnostic": "Diagnostic",
    "instruction": "Instruction",
    "hidden_by": "Errors that spirv-val stops at first",
    "feature": "Device feature needed",
    "inputs": "Inputs",
    "call": "The call",
    "undefined": "Undefined in the binary",
    "not_run": "Not run on a device",
    "device": "Device",
    "cpu": "MLIR's CPU lowering",
    "lanes": "Size of the device's subgroups",
    "control": "IREE's llvm-cpu back end",
    "interpreted": "The binary, as SPIR-V specifies it",
    "with_whole_words": "With each buffer's range rounded up to whole words",
    "second_device": "Second device",
    "emitted": "What the compiler emits",
    "frames": "Stack, innermost first",
    "stderr": "Standard error",
}
_SHOWN_ELSEWHERE = {
    "function",
    "on_cpu",
    "picture",
    "index",
    "tool",
    "step",
    "ending",
    "spirv_val_arguments",
    "value",
    "trial",
    "result",
    "results",
    "element",
    "counterexample",
    "culprit",
    "only_undefined",
    "special_values",
    "misfit",
    "own_binary",
    DEPARTURE,
}


class Versions(NamedTuple):
    affected: list[str]
    """Oldest first."""
    sound: list[str]
    """Those that accept the input and get it right."""
    last_good: str | None
    """The newest of them before the first that is affected."""
    main: str | None
    """The newest development build that was tried."""


def versions(finding: Finding) -> Versions:
    found = [build_version(finding.tools)] if "mlir" in finding.tools else []
    affected = list(dict.fromkeys([*finding.affected, *found]))
    sound = [version for version in finding.clean if version not in finding.masked]
    first = min(map(_number, affected), default=())
    return Versions(
        sorted(affected, key=_number),
        sound,
        max((version for version in sound if _number(version) < first), key=_number, default=None),
        max((one for one in (*affected, *finding.clean) if "git" in one), key=_number, default=None),
    )


def is_undefined_in_binary(finding: Finding) -> bool:
    return finding.property == DEFINED


def evidence(finding: Finding, without: Collection[str] = ()) -> Iterator[tuple[str, str]]:
    """Labelled pieces, some of several lines. A key that is new here is shown under its own name."""
    found = finding.failure.evidence
    for key in dict.fromkeys([*_LABELS, *found]):
        shown = _shown(BASELINES.get(found.get(key, "")) if key == BASELINE else found.get(key))
        shown = "gives the expected result" if key == "cpu" and shown.startswith("agrees") else shown
        repeats = key in ("diagnostic", "stderr") and shown in finding.failure.message
        if shown.strip() and key not in _SHOWN_ELSEWHERE and key not in without and not repeats:
            yield _LABELS.get(key, key.replace("_", " ").capitalize()), shown


def tools(found: Json) -> list[tuple[str, str]]:
    rows = []
    if "mlir" in found:
        build = "with" if found.get("assertions") else "without"
        rows.append(("MLIR", f"{found['mlir']}, {build} assertions"))
        rows += [("IREE", str(found["iree"]))] if "iree" in found else []
    elif found.get("subject") == "reference":
        rows.append(("Subject", "spvcheck's reference lowering"))
    names = {
        "baseline": "Baseline",
        "spirv_val": "SPIRV-Tools",
        "device": "Device",
        "driver": "Driver",
        "spvcheck": "spvcheck",
    }
    return rows + [(label, str(found[key])) for key, label in names.items() if key in found]


def is_for_opencl(finding: Finding) -> bool:
    return finding.family == "kernels" and parse_target(finding.case["target"]).is_kernel


def tools_involved(finding: Finding) -> list[tuple[str, str]]:
    """The device is left out unless the case ran on it."""
    judged_by_running = finding.kind == "wrong-result" or is_undefined_in_binary(finding)
    judged_by_running &= "call" not in finding.failure.evidence or "device" in finding.failure.evidence
    unused = () if judged_by_running and "not_run" not in finding.failure.evidence else ("device", "driver")
    return tools({name: said for name, said in finding.tools.items() if name not in unused})


def headline(summary: Json, findings: list[Finding]) -> str:
    new = sum(not finding.known for finding in findings)
    version = "mlir" in summary["tools"] and build_version(summary["tools"])
    subject = f"MLIR {version}" if version else "the reference lowering"
    if baseline := summary["tools"].get("baseline"):
        subject += f", against {baseline}"
    if undecided(summary, findings):
        return f"{markup.counted(summary['unreduced'], 'failing case')} still to be reduced in {subject}"
    if not new and not tested_anything(summary):
        return f"Nothing was tested on {subject}"
    return f"{markup.counted(new, 'new finding') if new else 'No new findings'} in {subject}"


def undecided(summary: Json, findings: list[Finding]) -> bool:
    """Whether nothing is new so far, but unreduced failures may be."""
    return bool(summary.get("unreduced")) and all(finding.known for finding in findings)


def tested_anything(summary: Json) -> bool:
    return bool(summary["verdicts"]["pass"] or summary["verdicts"]["fail"] or summary.get("unchanged"))


def groups(summary: Json, findings: list[Finding]) -> list[tuple[str, str, list[Finding]]]:
    """The findings under each heading, with its anchor."""
    new, known = ([one for one in findings if one.known == known] for known in (False, True))
    if "baseline" not in summary["tools"]:
        return [("new", "New", new), ("still-there", "Still there", known)]
    accepted = [one for one in new if one.baseline == "rejects"]
    return [
        ("regressions", "Regressions", [one for one in new if one not in accepted]),
        ("in-newly-accepted", "Faults in newly accepted input", accepted),
        ("still-there", "Known", known),
    ]


def refusals(summary: Json) -> list[tuple[str, str, list[Json]]]:
    """Input that only one of the two compilers takes, under each heading that has some, with its anchor."""
    names = (name for name in ("newly_rejected", "newly_accepted") if summary.get(name))
    return [(name.replace("_", "-"), name.replace("_", " ").capitalize(), summary[name]) for name in names]


def effort(summary: Json) -> str:
    shards = f", shards {' '.join(summary['shards'])}" if set(summary["shards"]) - {"1/1"} else ""
    return (
        f"{markup.counted(sum(summary['cases'].values()), 'distinct case')} in "
        f"{markup.duration(summary['seconds'])}, {summary['executed']:,} run on a device. "
        f"Seed {summary['seed']}{shards}."
    )


def _number(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", version)))


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key} = {_flat(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return "\n".join(map(_flat, value))
    return "" if value is None else str(value)


def _flat(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
