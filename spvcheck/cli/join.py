"""`spvcheck join`."""

import argparse
from pathlib import Path

from spvcheck.campaign.editing import editing
from spvcheck.campaign.folder import unaliased
from spvcheck.cli import NOTHING_NEW, display
from spvcheck.errors import InputError
from spvcheck.render.markup import counted
from spvcheck.triage.finding import FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="FINDING", type=Path, help="the folder of the one that keeps its id")
    parser.add_argument(
        "others", metavar="OTHER", type=Path, nargs="+", help="a finding beside it that becomes its example"
    )


def run(arguments: argparse.Namespace) -> int:
    given = list(map(unaliased, (arguments.first, *arguments.others)))
    for path in given:
        if not (path / FILE).is_file():
            raise InputError(f"{path}: not a finding's folder (it has no {FILE})")
        if path.resolve().parent != given[0].resolve().parent:
            raise InputError(f"{path} does not lie beside {arguments.first}. Copy it there first.")
    if len({path.resolve() for path in given}) < len(given):
        raise InputError("a finding is named twice")
    with editing(given) as (folder,):
        if len({one.baseline for one in folder.by_place.values()}) > 1:
            raise InputError("the baseline treats these findings differently, so joining would hide a change")
        folder.join(list(folder.by_place))
        (finding,) = folder.by_place.values()
    if arguments.json:
        display.print_json(finding.overview())
    else:
        said = f"{finding.title} ({finding.id}) now has {counted(len(finding.examples), 'example')}."
        display.console().print(display.plain(said))
    return NOTHING_NEW
