"""`spvcheck bisect`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spvcheck.campaign.bisection import Bisection, BuildResult, bisect
from spvcheck.campaign.folder import (
    FINDINGS,
    SUMMARY,
    campaign_findings,
    finding_paths,
    locked,
    write_campaign,
    write_finding,
)
from spvcheck.campaign.preflight import working
from spvcheck.campaign.replaying import stored_case
from spvcheck.campaign.summary import read_summary
from spvcheck.cli import COULD_NOT, FOUND, NOTHING_NEW, display, options
from spvcheck.cli.replay import WORDS
from spvcheck.errors import InputError
from spvcheck.oracles.toolchain import make_setup
from spvcheck.triage.finding import FILE, read_finding


class _Translate(NamedTuple):
    path: str


class _Iree(NamedTuple):
    given: str | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", type=Path, help="a finding, a folder of findings or a campaign"
    )
    parser.add_argument(
        "--mlir",
        dest="builds",
        metavar="N",
        type=options.whole_number(1),
        action="append",
        help="a release to try (repeatable)",
    )
    parser.add_argument(
        "--mlir-opt",
        dest="builds",
        metavar="PATH",
        action="append",
        help="a build to try (repeatable; builds of one version oldest first)",
    )
    parser.add_argument(
        "--mlir-translate",
        dest="builds",
        metavar="PATH",
        type=_Translate,
        action="append",
        help="that of the build before it, if it does not lie beside mlir-opt",
    )
    parser.add_argument(
        "--iree",
        dest="builds",
        metavar="VERSION|PATH",
        type=_Iree,
        action="append",
        help="a release of IREE, or a build's folder, to try (repeatable)",
    )
    parser.add_argument(
        "--subject",
        choices=("mlir", "iree"),
        default="mlir",
        help="iree, without --iree: try the newest IREE",
    )
    parser.add_argument("--no-write", action="store_true", help="do not record the releases in the findings")
    options.add_device_option(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.subject == "iree" and not any(isinstance(one, _Iree) for one in arguments.builds or ()):
        arguments.builds = [*(arguments.builds or ()), _Iree(None)]
    if not arguments.builds:
        raise InputError("name the builds to try, like --mlir 19 --mlir 22 --mlir-opt build/bin/mlir-opt")
    if isinstance(arguments.builds[0], _Translate):
        raise InputError("--mlir-translate must follow the --mlir or the --mlir-opt that it belongs to")
    builds = [
        (build, after.path if isinstance(after, _Translate) else None)
        for build, after in zip(arguments.builds, [*arguments.builds[1:], None], strict=True)
        if not isinstance(build, _Translate)
    ]
    paths = finding_paths(arguments.folder)
    findings = [read_finding(path) for path in paths]
    if not findings:
        raise InputError(f"{arguments.folder}: there are no findings to bisect")
    for finding in findings:
        stored_case(finding)
    setups = [
        make_setup(
            subject="iree" if isinstance(build, _Iree) else "mlir",
            iree=build.given if isinstance(build, _Iree) else None,
            mlir=build if isinstance(build, int) else None,
            mlir_opt=build if isinstance(build, str) else None,
            device=arguments.device,
            need_device=False,
            mlir_translate=translate,
        )
        for build, translate in dict.fromkeys(builds)
    ]
    needed = {finding.family for finding in findings}
    bisections = bisect(findings, [working(setup, needed) for setup in setups])
    if not arguments.no_write:
        try:
            _record(arguments.folder, paths, bisections)
        except (InputError, OSError) as error:
            display.note(f"The releases were not recorded: {error}")
    for bisection in bisections:
        (_print_json if arguments.json else _show)(bisection)
    if any(bisection.first_bad for bisection in bisections):
        return FOUND
    return NOTHING_NEW if all(bisection.where(False) for bisection in bisections) else COULD_NOT


def _record(folder: Path, paths: list[Path], bisections: list[Bisection]) -> None:
    home = paths[0].resolve().parent.parent
    campaign = home.parent if home.name == FINDINGS and (home.parent / SUMMARY).exists() else None
    with locked(campaign or (folder if folder.is_dir() else folder.parent)):
        for path, bisection in zip(paths, bisections, strict=True):
            if path.name == FILE and bisection.recorded() != bisection.finding:
                write_finding(path.parent, bisection.recorded())
        if campaign:
            findings = campaign_findings(campaign)
            write_campaign(campaign, read_summary(campaign).to_json(findings), findings)


def _name(build: BuildResult | None) -> str | None:
    return build.name if build else None


def _print_json(bisection: Bisection) -> None:
    display.print_json(
        {
            **bisection.finding.overview(),
            "first_bad": _name(bisection.first_bad),
            "last_good": _name(bisection.last_good),
            "undecided": [build.name for build in bisection.undecided],
            "fixed_in": _name(bisection.fixed_in),
            "rejected_in": _name(bisection.rejected_in),
            "releases": [
                {
                    "version": build.version,
                    "mlir_opt": build.mlir_opt,
                    "reproduces": build.replayed.reproduces,
                    "rejected": build.replayed.rejected,
                    "reason": build.replayed.reason,
                }
                for build in bisection.builds
            ],
        }
    )


def _show(bisection: Bisection) -> None:
    out = display.console()
    out.print(display.plain(f"{bisection.finding.title} ({bisection.finding.id})"), style="bold")
    width = max(len(build.name) for build in bisection.builds)
    for build in bisection.builds:
        replayed = build.replayed
        word, style = WORDS[replayed.reproduces]
        said = "not shown" if replayed.masked else "clean" if replayed.reproduces is False else word
        if replayed.reproduces is None or replayed.masked:
            said += f": {replayed.reason}"
        out.print(display.plain(f"  {build.name:<{width}}  {said}"), style=style)
    out.print(display.plain(f"  {' '.join(_conclusions(bisection))}"))


def _conclusions(bisection: Bisection) -> Iterator[str]:
    if bisection.first_bad is None:
        yield "No build that was tried shows it."
    elif undecided := ", ".join(build.name for build in bisection.undecided):
        yield f"First bad: not known. {bisection.first_bad.name} shows it, and {undecided} cannot tell."
    else:
        yield f"First bad: {bisection.first_bad.name}{'' if bisection.last_good else ', or an earlier one'}."
    if bisection.last_good:
        yield f"Last good: {bisection.last_good.name}."
    if bisection.rejected_in:
        yield f"Rejected in {bisection.rejected_in.name}."
    if bisection.fixed_in:
        yield f"Fixed in {bisection.fixed_in.name}."
