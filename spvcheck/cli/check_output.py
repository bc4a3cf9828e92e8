"""What `spvcheck check` prints of each input, as JSON and for people."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.text import Text

from spvcheck.campaign.folder import FINDINGS
from spvcheck.campaign.stats import VERDICTS
from spvcheck.cli import display
from spvcheck.families.files.reading import Chunk
from spvcheck.ir.case import Json
from spvcheck.userfiles.checking import Checked, Input
from spvcheck.userfiles.inspection import Examined

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold red"}
_EXTENTS = ("proved", "refuted", "only tested", "only compiled")


def record(name: str, given: Input, answer: Checked, out: Path | None) -> Json:
    findings = [
        {
            **finding.overview(),
            "message": answer.messages[finding.id],
            "folder": str(out / FINDINGS / finding.id) if out else None,
        }
        for finding in answer.findings
    ]
    found: Json = {"input": name, "verdict": answer.verdict, "findings": findings}
    if answer.result:
        found |= {key: answer.result.details.get(key) for key in ("subject_type", "reference_type")}
        found["divergence"] = answer.result.divergence
    if isinstance(given, Chunk):
        found |= {"line": given.line, "units": [_unit(*pair) for pair in answer.units]}
    return found | {"reason": answer.reason}


def _unit(examined: Examined, answer: Checked) -> Json:
    assert examined.unit
    run = examined.run
    proof, launch = run and run.proof, run and run.kernel and run.kernel.launch
    if proof and proof["answer"] == "refuted" and not answer.findings:
        proof = {"answer": "inconclusive", "detail": "a counterexample was not confirmed"}
    proved = proof and proof["answer"] == "proved"
    return {
        "name": examined.unit.op.symbol or None,
        "op": examined.unit.op.name,
        "verdict": answer.verdict,
        "findings": [finding.id for finding in answer.findings],
        "checked": "proved" if proved else "tested" if run and run.executed else "compiled",
        "proof": proof,
        "workgroup": list(launch.workgroup) if launch else None,
        "groups": list(launch.groups) if launch else None,
        "reason": answer.reason,
        "notes": list(dict.fromkeys(one.reason for one in answer.skips if one.reason != answer.reason)),
    }


def show(answer: Json) -> None:
    out = display.console()
    place = " ".join(answer["input"].split()) + (f":{answer['line']}" if answer.get("line", 1) > 1 else "")
    out.print(Text.assemble(_verdict(answer), ": ", display.plain(place)), soft_wrap=True)
    for unit in answer.get("units", ()):
        name = f"{unit['op']} @{unit['name']}" if unit["name"] else unit["op"]
        said = display.plain(f"{name}: {'; '.join(_remarks(unit))}")
        out.print(Text.assemble("  ", _verdict(unit, 15), said), soft_wrap=True)
    lines = [] if answer.get("units") else [("reason", answer["reason"])]
    if "subject_type" in answer:
        lines[:0] = [
            ("subject", answer["subject_type"] or "no type"),
            ("reference", answer["reference_type"] or "refused"),
            ("divergence", answer["divergence"]),
        ]
    for finding in answer["findings"]:
        lines += [
            (finding["kind"], f"{finding['title']} ({'known: ' * finding['known']}{finding['id']})"),
            ("", _beyond_title(finding)),
            ("", finding["folder"]),
        ]
    for label, said in lines:
        if said:
            out.print(f"  {label:<15}{display.plain(said)}", soft_wrap=True)


def _beyond_title(finding: Json) -> str:
    """The message without what the title says already, such as the cause of a crash."""
    ending, _, cause = str(finding["message"]).partition(": ")
    said = ending if finding["kind"] == "crash" and cause in finding["title"] else finding["message"]
    return "" if said in finding["title"] else said


def show_totals(answers: Sequence[Json]) -> None:
    units = [unit for answer in answers for unit in answer.get("units", ())]
    if len(units) > 1:
        verdicts, extents = Counter(unit["verdict"] for unit in units), Counter(map(_extent, units))
        counts = ", ".join(f"{verdicts[name]} {name}" for name in VERDICTS if verdicts[name])
        how = ", ".join(f"{extents[name]} {name}" for name in _EXTENTS)
        display.console().print(f"{len(units)} kernels, functions and modules: {counts}; {how}.")


def _extent(unit: Json) -> str:
    """One of `_EXTENTS`."""
    answer = unit["proof"] and unit["proof"]["answer"]
    return answer if answer in ("proved", "refuted") else f"only {unit['checked']}"


def _verdict(answer: Json, width: int = 0) -> tuple[str, str]:
    return answer["verdict"].ljust(width), _STYLES.get(answer["verdict"], "yellow")


def _remarks(unit: Json) -> Iterator[str]:
    proof, extent, failed = unit["proof"], _extent(unit), unit["verdict"] == "fail"
    yield from unit["findings"]
    if extent == "proved":
        yield f"results proved {proof['detail']}"
    elif extent == "refuted":
        yield f"refuted {proof['detail']}"
    elif not failed or unit["checked"] == "tested":
        yield extent
        yield from [f"not proved: {proof['detail']}"] if proof and unit["checked"] == "tested" else []
    if unit["workgroup"] and {*unit["workgroup"], *unit["groups"]} != {1}:
        yield "{} workgroups of {}".format(
            *("x".join(map(str, unit[key])) for key in ("groups", "workgroup"))
        )
    yield from [] if failed else filter(None, (unit["reason"], *unit["notes"]))
