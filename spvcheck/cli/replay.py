"""`spvcheck replay`."""

import argparse
from pathlib import Path

from rich.text import Text

from spvcheck.campaign.folder import read_findings, read_known
from spvcheck.campaign.replaying import replay, stored_case
from spvcheck.campaign.updating import update
from spvcheck.cli import COULD_NOT, FOUND, NOTHING_NEW, display, options
from spvcheck.errors import InputError
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.triage.joining import find_cause

WORDS = {True: ("reproduces", "bold red"), False: ("gone", "green"), None: ("untried", "yellow")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", metavar="DIR", type=Path, nargs="+", help="a finding, a folder of findings or a campaign"
    )
    parser.add_argument(
        "--update",
        action="store_true",
        help="write those that still show again, as this version would, and join those that have one cause",
    )
    options.add_known_option(parser)
    options.add_tool_options(parser)


def run(arguments: argparse.Namespace) -> int:
    findings = read_findings(arguments.folders)
    baseline = {finding.id: finding for finding in read_known(arguments.known)}
    if not findings:
        raise InputError(f"{', '.join(map(str, arguments.folders))}: there are no findings to replay")
    examples = [example for finding in findings for example in finding.examples]
    for example in examples:
        stored_case(example)
    needed = {example.family for example in examples}
    with Toolchain(options.setup_from(arguments, need_device=False, families=needed)) as toolchain:
        if arguments.update:
            apart = {finding.id for finding in findings}
            findings, answers = update(arguments.folders, toolchain)
            for finding in findings:
                if joined := sorted(apart.intersection(finding.aliases)):
                    display.note(f"Joined into {finding.id}, as they have its cause: {', '.join(joined)}")
        else:
            answers = replay(findings, toolchain)
    known = {finding.id for finding in findings if find_cause(finding, baseline)}
    out = display.console()
    for finding, answer in zip(findings, answers, strict=True):
        if arguments.json:
            said = {"reproduces": answer.reproduces, "rejected": answer.rejected, "reason": answer.reason}
            display.print_json({**finding.overview(), **said, "known": finding.id in known})
        else:
            word, style = ("now rejected", "yellow") if answer.rejected else WORDS[answer.reproduces]
            out.print(Text.assemble((f"{word:<13}", style), display.plain(f"{finding.title} ({finding.id})")))
            out.print(f"{'':<13}{display.plain(answer.reason)}", style="dim")
    if any(answer.reproduces and answer.id not in known for answer in answers):
        return FOUND
    return COULD_NOT if any(answer.reproduces is None for answer in answers) else NOTHING_NEW
