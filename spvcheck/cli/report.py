"""`spvcheck report`."""

import argparse
from pathlib import Path

from spvcheck.campaign.folder import FINDINGS, campaign_findings, locked, write_campaign, write_finding
from spvcheck.campaign.summary import read_summary
from spvcheck.cli import display
from spvcheck.triage.finding import ranked


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a campaign's folder")


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.folder
    with locked(folder):
        summary = read_summary(folder)
        findings = ranked(campaign_findings(folder))
        for finding in findings:
            write_finding(folder / FINDINGS / finding.id, finding)
        write_campaign(folder, summary.to_json(findings), findings)
    display.show_campaign(folder, summary, findings, as_json=arguments.json)
    return display.campaign_status(summary, findings)
