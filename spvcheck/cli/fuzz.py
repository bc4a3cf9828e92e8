"""`spvcheck fuzz`."""

import argparse
import contextlib
import os
import re
import shlex
import signal
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spvcheck import families
from spvcheck.campaign.coordinator import Campaign
from spvcheck.campaign.events import Pool
from spvcheck.campaign.folder import STORE, fresh_folder, locked, read_known
from spvcheck.campaign.pool import LocalPool
from spvcheck.campaign.preflight import working
from spvcheck.campaign.settings import Settings, Shard, StoredSettings, batch_sizes
from spvcheck.campaign.store import Store, require_campaign
from spvcheck.cli import aiming, handling_signals, options
from spvcheck.cli.display import campaign_status, describe_tools, note, show_campaign
from spvcheck.cli.progress import Progress
from spvcheck.errors import InputError, ToolError
from spvcheck.ir.parser import parse_target
from spvcheck.oracles.toolchain import Setup
from spvcheck.tools.discovery import find_glslang
from spvcheck.triage.family import NO_AIM

DEFAULT_SECONDS = 60
MAX_JOBS = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--time", type=options.duration, help="how long to run, like 90s or 8h (default: 60s)"
    )
    parser.add_argument(
        "--cases", metavar="N", type=options.whole_number(1), help="stop at N cases, over all runs and shards"
    )
    parser.add_argument("--seed", metavar="N", type=options.whole_number(0), help="(default: a random seed)")
    parser.add_argument(
        "--jobs", metavar="N", type=options.whole_number(1, MAX_JOBS), help="workers (default: all cores)"
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help="the campaign's folder; one that exists is resumed (default: a new folder in spvcheck-out/)",
    )
    parser.add_argument(
        "--family",
        choices=(*families.NAMES, *families.OF_IREE),
        action="append",
        default=[],
        help="test only this (repeatable)",
    )
    parser.add_argument(
        "--ops",
        metavar="NAME,…",
        action="append",
        default=[],
        help="every program holds one of these ops; globs like 'arith.*' work",
    )
    parser.add_argument("--passes", metavar="'--PASS …'", help="arguments for mlir-opt: your own pipeline")
    options.add_baseline_option(parser)
    options.add_known_option(parser)
    parser.add_argument("--shard", metavar="I/N", type=_shard, help="run shard I of N; see `merge`")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of a Dask scheduler")
    options.add_prove_option(parser)
    options.add_target_options(parser)
    options.add_tool_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.scheduler is not None and arguments.jobs:
        raise InputError("--jobs is for local workers; with --scheduler, each thread of a Dask worker is one")
    settings = Settings(
        seed=arguments.seed,
        shard=arguments.shard,
        target=None if arguments.target is None else parse_target(arguments.target),
        emulate=None if arguments.emulate else False,
        families=tuple(dict.fromkeys(arguments.family)),
        prove=None if arguments.prove else False,
    )
    known = read_known(arguments.known)
    seconds = arguments.time or (None if arguments.cases else DEFAULT_SECONDS)
    remembered = _stored_families(arguments.out) if arguments.out and arguments.out.exists() else ()
    tested = settings.families or remembered or (*families.NAMES, *families.OF_IREE)
    # Check the arguments and the tools before the folder is made.
    for_opencl = bool(settings.target and settings.target.is_kernel and "kernels" in tested)
    setup = options.setup_from(arguments, need_opencl=for_opencl, families=tested)
    settings = replace(settings, aim=aiming.read(arguments.ops, arguments.passes, setup))
    if "modules" in tested and setup.release and setup.release.modules:
        try:
            find_glslang()
        except ToolError as error:
            note(f"The deserializer gets no shaders from glslang: {error}")
    if settings.target and setup.release and not setup.release.can_spell(str(settings.target)):
        raise InputError(f"--target: MLIR {setup.release.major} does not know all of {settings.target.vce}")
    with contextlib.ExitStack() as held:
        progress = Progress(seconds)
        pool = held.enter_context(contextlib.closing(_pool(arguments, setup, tested)))
        if settings.families or settings.aim != NO_AIM:
            batch_sizes(settings, setup)
        folder = arguments.out or fresh_folder()
        held.enter_context(locked(folder, create=True))
        store = held.enter_context(contextlib.closing(Store(folder)))
        campaign = Campaign(folder, store, setup, settings, known)
        # Signals only ask for a stop, so that none can cut a report short.
        stop = threading.Event()
        hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # For nohup.
        held.enter_context(handling_signals([signal.SIGINT, signal.SIGTERM, *hang_up], lambda *_: stop.set()))
        progress.note(
            f"{'Resuming' if campaign.resumed else 'Testing'} {describe_tools(setup.versions())} "
            f"with seed {campaign.settings.seed}, in {folder}"
        )
        if arguments.shard and arguments.seed is None and not campaign.resumed:
            progress.note(
                "--shard without --seed: each shard picks its own seed. They can still be merged, "
                "but only one --seed for all makes the whole campaign repeatable."
            )
        for text in (*campaign.rebuilt, *campaign.notes):
            progress.note(text)
        progress.cases = arguments.cases and campaign.shard.share(arguments.cases)
        with progress:
            summary = campaign.run(
                pool, progress, seconds=seconds, cases=arguments.cases, stopped=stop.is_set
            )
    show_campaign(folder, summary, campaign.findings, as_json=arguments.json)
    if stop.is_set():
        note(f"Stopped. To resume: {_again(arguments.words, folder)}")
    if summary.unreduced and not (stop.is_set() and arguments.cases):
        untimed = _without(arguments.words, "--time", "--cases")
        note(f"To reduce what is left: {_again([*untimed, '--cases', str(arguments.cases or 1)], folder)}")
    if not stop.is_set():
        working(setup, tested, "a tool broke during the campaign, so its results do not count")
    return campaign_status(summary, campaign.findings)


def _stored_families(folder: Path) -> tuple[str, ...]:
    """Refuses a folder that can be neither started in nor resumed."""
    with locked(folder):
        require_campaign(folder)
        if not (folder / STORE).exists():
            return ()
        with contextlib.closing(Store(folder)) as store:
            stored = store.get("settings", StoredSettings)
    return stored.families if stored else ()


def _again(words: list[str], folder: Path) -> str:
    """The command that resumes the campaign with these options."""
    out = f"./{folder}" if str(folder).startswith("-") else str(folder)
    return shlex.join(["spvcheck", "fuzz", "--out", out, *_without(words, "--out")])


def _without(words: list[str], *names: str) -> list[str]:
    """A command line without these options and their values, however they are written."""
    parser = argparse.ArgumentParser(add_help=False)
    for name in names:
        parser.add_argument(name)
    return parser.parse_known_args(words)[1]


def _pool(arguments: argparse.Namespace, setup: Setup, tested: Sequence[str]) -> Pool:
    if arguments.scheduler is None:
        return LocalPool(setup, arguments.jobs or len(os.sched_getaffinity(0)))
    from spvcheck.campaign.cluster import ClusterPool

    # Each machine finds its own tools, as this one did.
    request = {
        "subject": setup.subject,
        "mlir": arguments.mlir,
        "mlir_opt": setup.mlir.opt if setup.mlir and arguments.mlir_opt else None,
        "iree": setup.iree and (arguments.iree or setup.iree.version),
        "device": arguments.device,
        "mlir_translate": setup.mlir.translate if setup.mlir and arguments.mlir_translate else None,
        "baseline": setup.versions()["baseline_opt"]
        if isinstance(arguments.baseline, str) and not setup.iree
        else arguments.baseline,
    }
    return ClusterPool(arguments.scheduler, setup, request, tested)


def _shard(text: str) -> Shard:
    """Shard 0 is shard N, so that matrices that count from 0 work too."""
    match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
    if not match or not int(match[1]) <= int(match[2]) > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return Shard(int(match[1]) or int(match[2]), int(match[2]))
