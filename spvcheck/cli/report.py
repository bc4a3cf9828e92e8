"""`spvcheck report`."""

import argparse
from contextlib import closing
from pathlib import Path

from spvcheck.campaign.folder import (
    FINDINGS,
    STORE,
    UNTRIED,
    campaign_findings,
    locked,
    lost_files,
    write_campaign,
    write_finding,
)
from spvcheck.campaign.rebuilding import rebuild
from spvcheck.campaign.store import Store
from spvcheck.campaign.summary import read_summary
from spvcheck.cli import display
from spvcheck.triage.finding import ranked


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a campaign's folder")


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.folder
    with locked(folder):
        _rebuild(folder)
        summary = read_summary(folder)
        findings = ranked(campaign_findings(folder))
        for finding in findings:
            write_finding(folder / FINDINGS / finding.id, finding)
        write_campaign(folder, summary.to_json(findings), findings)
    display.show_campaign(folder, summary, findings, as_json=arguments.json)
    return display.campaign_status(summary, findings)


def _rebuild(folder: Path) -> None:
    """The store is opened only if a file is lost, as opening it may migrate it."""
    if not (folder / STORE).exists():
        return
    if lost_files(folder) or not all(
        (folder / UNTRIED / one["id"]).exists() for one in read_summary(folder).untried
    ):
        with closing(Store(folder)) as store:
            for note in rebuild(folder, store, resuming=False):
                display.note(note)
