"""`spvcheck merge`."""

import argparse
from pathlib import Path

from spvcheck.campaign.folder import (
    FINDINGS,
    UNTRIED,
    campaign_findings,
    keep_untried,
    locked,
    write_campaign,
    write_finding,
)
from spvcheck.campaign.merging import merge
from spvcheck.cli import display
from spvcheck.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", metavar="DIR", type=Path, nargs="+", help="a shard's or a campaign's folder"
    )
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="a new or empty folder")


def run(arguments: argparse.Namespace) -> int:
    out = arguments.out
    summary, findings = merge(arguments.folders)
    with locked(out, create=True):
        if any(out.iterdir()):
            raise InputError(f"{out} is not empty. Give --out a new folder.")
        for finding in findings:
            write_finding(out / FINDINGS / finding.id, finding)
        untried = {one.id: one for folder in arguments.folders for one in campaign_findings(folder, UNTRIED)}
        keep_untried(out, [untried[one["id"]] for one in summary.untried if one["id"] in untried])
        write_campaign(out, summary.to_json(findings), findings)
    for note in summary.notes:
        display.note(note)
    display.show_campaign(out, summary, findings, as_json=arguments.json)
    if summary.unreduced:
        display.note(
            "To reduce what is left, resume each shard with the command it printed, and merge again."
        )
    return display.campaign_status(summary, findings)
