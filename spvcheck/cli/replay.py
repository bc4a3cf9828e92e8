"""`spvcheck replay`."""

import argparse
from pathlib import Path

from rich.text import Text

from spvcheck.campaign.folder import read_findings, read_known
from spvcheck.campaign.replaying import replay, stored_case
from spvcheck.cli import COULD_NOT, FOUND, NOTHING_NEW, display, options
from spvcheck.errors import InputError
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.triage.finding import find_same

WORDS = {True: ("reproduces", "bold red"), False: ("gone", "green"), None: ("untried", "yellow")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", metavar="DIR", type=Path, nargs="+", help="a finding, a folder of findings or a campaign"
    )
    options.add_known_option(parser)
    options.add_tool_options(parser)


def run(arguments: argparse.Namespace) -> int:
    findings = read_findings(arguments.folders)
    baseline = {finding.id: finding for finding in read_known(arguments.known)}
    known = {finding.id for finding in findings if find_same(finding.ids, baseline)}
    if not findings:
        raise InputError(f"{', '.join(map(str, arguments.folders))}: there are no findings to replay")
    for finding in findings:
        stored_case(finding)
    needed = {finding.family for finding in findings}
    with Toolchain(options.setup_from(arguments, need_device=False, families=needed)) as toolchain:
        answers = replay(findings, toolchain)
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
