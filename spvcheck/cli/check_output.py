"""What `spvcheck check` prints for people: the verdicts, then the findings, the pipelines and the totals."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from spvcheck.campaign.stats import VERDICTS
from spvcheck.cli import display
from spvcheck.cli.check_records import clipped
from spvcheck.ir.case import Json
from spvcheck.render.facts import BASELINES, CULPRITS
from spvcheck.render.markup import counted
from spvcheck.userfiles.running import AS_A_KERNEL

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold red"}
_EXTENTS = ("proved", "refuted", "only tested", "only compiled", "rejected")
_LABEL_WIDTH = 15


def show_verdicts(answers: Sequence[Json]) -> None:
    """Of the records as they are before any failure is reduced."""
    numbers = _pipelines(answers)
    for answer in answers:
        _show_heading(answer)
        for unit in answer.get("units", ()):
            _show_unit(unit)
            _show("", _evidence(unit))
            _show("", unit["changes"] and f"changed: {'; '.join(unit['changes'])}")
            _show("", ", ".join(f"pipeline {numbers[one]}" for one in unit["pipelines_used"]))
            _show_changes(unit)
        if "subject_type" in answer:
            _show("subject", answer["subject_type"] or "no type")
            _show("reference", answer["reference_type"] or "refused")
            _show("divergence", answer["divergence"])
        if "evidence" in answer and answer["verdict"] == "pass":
            _show("results", _compared(answer["evidence"]) if answer["evidence"] else "none to compare")
        if not answer.get("units"):
            _show("reason", answer["reason"] or "; ".join(answer.get("notes", ())))
        if not any("baseline" in unit for unit in answer.get("units", ())):
            _show_changes(answer)
    for pipeline, number in numbers.items():
        tool = "iree-compile" if pipeline.startswith("--iree-hal-target-device") else "mlir-opt"
        display.console().print(display.plain(f"pipeline {number}: {tool} FILE {pipeline}"), soft_wrap=True)


def show_findings(before: Sequence[Json], after: Sequence[Json]) -> None:
    """What came of the failures. One that was not confirmed changes its verdict."""
    for early, answer in zip(before, after, strict=True):
        if early["verdict"] != "fail":
            continue
        if len(before) > 1 or _pipelines(before) or answer["verdict"] != "fail":
            _show_heading(answer, ", after reduction")
        units = answer.get("units", ())
        for old, unit in zip(early.get("units", ()), units, strict=True):
            if old["verdict"] != unit["verdict"]:
                _show_unit(unit)
        if not units:
            _show("reason", answer["reason"])
        for finding in answer["findings"]:
            _show(finding["kind"], f"{finding['title']} ({'known: ' * finding['known']}{finding['id']})")
            names = [_name(unit) for unit in units if finding["id"] in unit["findings"]]
            _show("", ": ".join(filter(None, [", ".join(names), _beyond_title(finding)])))
            _show("", BASELINES.get(finding.get("baseline")))
            _show("", CULPRITS.get(finding["culprit"]))
            _show("", finding["witness"] and f"witness, for --inputs: {finding['witness']}")
            _show("", finding["folder"])


def show_totals(answers: Sequence[Json]) -> None:
    if units := [unit for answer in answers for unit in answer.get("units", ())]:
        verdicts, extents = Counter(unit["verdict"] for unit in units), Counter(map(_extent, units))
        counts = ", ".join(f"{verdicts[name]} {name}" for name in VERDICTS if verdicts[name])
        how = ", ".join(f"{extents[name]} {name}" for name in _EXTENTS)
        what = "kernels, functions and modules" if len(units) > 1 else "kernel, function or module"
        display.console().print(f"{len(units)} {what}: {counts}; {how}.")


def place(answer: Json) -> str:
    line = f":{answer['line']}" if answer.get("line", 1) > 1 else ""
    return clipped(" ".join(answer["input"].split())) + line


def _pipelines(answers: Sequence[Json]) -> dict[str, int]:
    used = (one for answer in answers for unit in answer.get("units", ()) for one in unit["pipelines_used"])
    return {pipeline: number for number, pipeline in enumerate(dict.fromkeys(used), 1)}


def _show(label: str, said: str | None) -> None:
    if said:
        text = Text.assemble("  ", _styled(label, _LABEL_WIDTH), clipped(display.plain(said)))
        display.console().print(text, soft_wrap=True)


def _show_heading(answer: Json, when: str = "") -> None:
    heading = Text.assemble(_styled(answer["verdict"]), when, ": ", display.plain(place(answer)))
    display.console().print(heading, soft_wrap=True)


def _show_changes(answer: Json) -> None:
    if other := answer.get("baseline"):
        _show("newly rejected", other["newly_rejected"] and f"the baseline's verdict is {other['verdict']}")
        _show("newly accepted", other["newly_accepted"] and f"the baseline says: {other['reason']}")
        for message in other["fixed"]:
            _show("fixed", message)


def _show_unit(unit: Json) -> None:
    _show(unit["verdict"], f"{_name(unit)}: {'; '.join(_remarks(unit))}")


def _styled(label: str, width: int = 0) -> tuple[str, str]:
    return label.ljust(width), _STYLES.get(label, "yellow" if label in VERDICTS else "")


def _name(unit: Json) -> str:
    return f"{unit['op']} @{unit['name']}" if unit["name"] else str(unit["op"])


def _beyond_title(finding: Json) -> str:
    """The message without what the title says already, such as the cause of a crash."""
    ending, _, cause = str(finding["message"]).partition(": ")
    said = ending if finding["kind"] == "crash" and cause in finding["title"] else finding["message"]
    return "" if said in finding["title"] else said


def _extent(unit: Json) -> str:
    """One of `_EXTENTS`."""
    answer = unit["proof"] and unit["proof"]["answer"]
    if answer in ("proved", "refuted"):
        return str(answer)
    return "rejected" if unit["verdict"] == "rejected" else f"only {unit['checked']}"


def _remarks(unit: Json) -> Iterator[str]:
    proof, extent = unit["proof"], _extent(unit)
    yield from unit.get("unreduced", ())
    if extent == "proved":
        yield f"results proved {proof['detail']}"
    elif extent == "refuted":
        yield f"refuted {proof['detail']}"
    elif extent != "rejected":
        yield extent
        yield from [f"not proved: {proof['detail']}"] if proof and unit["checked"] == "tested" else []
    for reason in filter(None, (unit["reason"], *unit["notes"])):
        explained = unit["verdict"] == "fail" and reason.startswith(AS_A_KERNEL)
        yield "not run, because of the failure" if explained else reason
    if (at := unit["not_run_at"]) and at["line"]:
        yield f"see {at['op']} at line {at['line']}"


def _evidence(unit: Json) -> str:
    said = []
    if unit["workgroup"] and {*unit["workgroup"], *unit["groups"]} != {1}:
        groups, workgroup = ("x".join(map(str, unit[key])) for key in ("groups", "workgroup"))
        said.append(f"{groups} workgroups of {workgroup}")
    if unit["evidence"]:
        said.append(_compared(unit["evidence"]))
    return "; ".join(said)


def _compared(evidence: Json) -> str:
    inputs, compared, exempt = (evidence[key] for key in ("inputs", "compared", "exempt"))
    return f"{counted(inputs, 'input')}, {counted(compared, 'element')} compared, {exempt:,} exempt"
