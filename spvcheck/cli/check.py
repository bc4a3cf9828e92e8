"""`spvcheck check`."""

import argparse
import contextlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

from rich.text import Text

from spvcheck import families
from spvcheck.campaign.finding import Finding, ranked
from spvcheck.campaign.folder import FINDINGS, locked, read_findings, write_finding
from spvcheck.campaign.patterns import Patterns, pattern_of
from spvcheck.campaign.triage import Outcome, Triage
from spvcheck.cli import COULD_NOT, display, options
from spvcheck.errors import InputError
from spvcheck.ir.case import Json, Options, TypeCase
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.bench import Bench

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold red"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="TYPE", nargs="+", help="a type, like 'memref<4xvector<3xf32>>'")
    options.add_target_options(parser)
    options.add_known_option(parser)
    parser.add_argument("--out", metavar="DIR", type=Path, help="write each finding to DIR/findings/ID/")
    options.add_tool_options(parser)
    options.add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    cases = _cases(arguments)
    known = read_findings(arguments.known)
    setup = options.setup_from(arguments, need_device=False)
    for note in setup.notes:
        display.note(note)
    with contextlib.ExitStack() as held:
        if arguments.out:
            held.enter_context(locked(arguments.out, create=True))
        answers = _judge(cases, held.enter_context(Bench(setup)), known)
        findings = {finding.id: finding for _, found in answers for finding in found}
        if arguments.out:
            for finding in findings.values():
                write_finding(arguments.out / FINDINGS / finding.id, finding)
    for text, (outcome, found) in zip(arguments.inputs, answers, strict=True):
        answer = _answer(text, outcome, found, arguments.out)
        if arguments.json:
            display.print_json(answer)
        else:
            _show(answer)
    status = display.exit_status(list(findings.values()))
    return status or (COULD_NOT if any(outcome.verdict == "error" for outcome, _ in answers) else status)


def _cases(arguments: argparse.Namespace) -> list[TypeCase]:
    for text in arguments.inputs:
        if text == "-" or text.strip().endswith(".mlir") or ("/" in text and "<" not in text):
            raise InputError(f"{text}: `check` takes types, and does not read files yet")
    target = DEFAULT_TARGET if arguments.target is None else parse_target(arguments.target)
    return [
        TypeCase(parse_type(text), target, Options(emulate=arguments.emulate)) for text in arguments.inputs
    ]


def _judge(
    cases: list[TypeCase], bench: Bench, known: list[Finding]
) -> list[tuple[Outcome[TypeCase], list[Finding]]]:
    family = families.load("types")
    triage = Triage(family, bench)
    outcomes = triage.examine(cases)
    triage.settle_each(outcomes)

    # Known findings are matched with reduced cases only, so that none can hide another fault.
    patterns = Patterns(map(pattern_of, known))
    known_by_id = {finding.id: replace(finding, known=True, first_seen=0) for finding in known}
    reported = {}
    for id, finding in triage.findings.items():
        pattern = patterns.match(
            finding.failure, family.traits(family.from_json(finding.case), finding.failure)
        )
        reported[id] = known_by_id.get(id) or (known_by_id[pattern.id] if pattern else finding)
    found = [{reported[id].id: reported[id] for id in outcome.finding_ids} for outcome in outcomes]
    counts = Counter(id for findings in found for id in findings)
    return [
        (outcome, ranked(replace(finding, count=counts[id]) for id, finding in findings.items()))
        for outcome, findings in zip(outcomes, found, strict=True)
    ]


def _answer(text: str, outcome: Outcome[TypeCase], found: list[Finding], out: Path | None) -> Json:
    messages = {(one.property, one.key): one.message for one in reversed(outcome.result.failures)}
    return {
        "input": text,
        "verdict": outcome.verdict,
        "findings": [
            {
                **finding.brief(),
                "message": messages.get((finding.property, finding.key), finding.failure.message),
                "folder": str(out / FINDINGS / finding.id) if out else None,
            }
            for finding in found
        ],
        "subject_type": outcome.result.details.get("subject_type"),
        "reference_type": outcome.result.details.get("reference_type"),
        "divergence": outcome.result.divergence,
        "reason": next((one.reason for one in outcome.doubts if one.verdict == outcome.verdict), None),
    }


def _show(answer: Json) -> None:
    out = display.console()
    verdict = (answer["verdict"], _STYLES.get(answer["verdict"], "yellow"))
    out.print(Text.assemble(verdict, ": ", display.plain(" ".join(answer["input"].split()))))
    lines = [
        ("subject", answer["subject_type"] or "no type"),
        ("reference", answer["reference_type"] or "refused"),
        ("divergence", answer["divergence"]),
        ("reason", answer["reason"]),
    ]
    for finding in answer["findings"]:
        lines += [
            (finding["kind"], f"{finding['title']} ({'known: ' * finding['known']}{finding['id']})"),
            ("", finding["message"]),
            ("", finding["folder"]),
        ]
    for label, said in lines:
        if said:
            out.print(f"  {label:<15}{display.plain(said)}", soft_wrap=True)
