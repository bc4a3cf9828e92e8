"""What `spvcheck check` says of each input, as JSON."""

from pathlib import Path

from spvcheck.campaign.folder import FINDINGS
from spvcheck.families.files import npz
from spvcheck.families.files.binary_reading import BinaryFile
from spvcheck.families.files.reading import Chunk
from spvcheck.ir.case import Json
from spvcheck.userfiles.checking import Checked, Input
from spvcheck.userfiles.inspection import Examined
from spvcheck.userfiles.written_modules import named, uncompared

LONGEST_TEXT = 800


def clipped(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 200]} … {text[-150:]}"


def record(name: str, given: Input, answer: Checked, out: Path | None) -> Json:
    """Large witnesses are written to the findings' folders, or else to temporary ones."""
    findings = []
    for finding in answer.findings:
        fault, folder = answer.shown_by[finding.id], out / FINDINGS / finding.id if out else None
        findings.append(
            {
                **finding.overview(),
                "message": clipped(fault.message),
                "folder": str(folder) if folder else None,
                "witness": str(npz.write(fault.witness, folder)) if fault.witness else None,
            }
        )
    found: Json = {"input": name, "verdict": answer.verdict, "findings": findings}
    if isinstance(given, BinaryFile) and answer.result:
        found["evidence"] = answer.result.details["evidence"] if answer.result.executed else None
        found["notes"] = [*given.notes, *map(clipped, named(uncompared([answer.result])))]
    elif answer.result:
        found |= {key: answer.result.details.get(key) for key in ("subject_type", "reference_type")}
        found["divergence"] = answer.result.divergence
    if isinstance(given, Chunk):
        found |= {"line": given.line, "units": [_unit(*pair) for pair in answer.units]}
        own = (one.reason for one in answer.skips if one.reason != answer.reason and not answer.units)
        found["notes"] = list(map(clipped, own))
    return found | {"reason": answer.reason and clipped(answer.reason)} | _baseline(answer)


def _baseline(answer: Checked) -> Json:
    """Its verdict and reason; how the subject's differ; and its failures that the subject does not have."""
    if not (other := answer.baseline):
        return {}
    ours, theirs = (bool(one.refusal) or one.verdict == "rejected" for one in (answer, other))
    gone = [
        fault
        for fault in other.every_fault
        if not ours and not any(fault.failure.kind == one.failure.kind for one in answer.every_fault)
    ]
    said = {
        "verdict": other.verdict,
        "reason": other.reason and clipped(other.reason),
        "newly_rejected": ours and not theirs,
        "newly_accepted": theirs and not ours,
        "fixed": list(dict.fromkeys(clipped(fault.message) for fault in gone)),
    }
    return {"baseline": said}


def _unit(examined: Examined, answer: Checked) -> Json:
    assert examined.unit
    run = examined.run
    proof, launch = run and run.proof, run and run.kernel and run.kernel.launch
    if proof and proof["answer"] == "refuted" and answer.verdict != "fail":
        proof = {"answer": "inconclusive", "detail": "a counterexample was not confirmed"}
    kinds = list(dict.fromkeys(fault.failure.kind for fault in answer.faults))
    notes = [*(one.reason for one in answer.skips if one.reason != answer.reason), *examined.notes]
    return (
        {
            "name": examined.unit.written.symbol or None,
            "op": examined.unit.written.name,
            "verdict": answer.verdict,
            "findings": [finding.id for finding in answer.findings],
            "checked": examined.checked,
            "proof": proof and proof | {"detail": clipped(proof["detail"])},
            "evidence": run.evidence if run and run.executed else None,
            "pipelines": list(dict.fromkeys([*examined.used, *examined.tried])),
            "pipelines_used": examined.used,
            "changes": examined.changes,
            "workgroup": list(launch.workgroup) if launch else None,
            "groups": list(launch.groups) if launch else None,
            "reason": answer.reason and clipped(answer.reason),
            "not_run_at": examined.not_run_at,
            "notes": list(dict.fromkeys(map(clipped, notes))),
        }
        | ({} if answer.is_concluded else {"unreduced": kinds})
        | _baseline(answer)
    )
