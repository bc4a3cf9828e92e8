"""The options by which `check` and `reduce` are told how to compile and run a file."""

import argparse
from math import prod
from pathlib import Path

from spvcheck.cli import options
from spvcheck.compilers.recipe import Step
from spvcheck.families.files import npz
from spvcheck.families.files.units import Extent
from spvcheck.ir.parser import parse_target
from spvcheck.semantics.invocations import MOST_INVOCATIONS
from spvcheck.userfiles.faults import Request


def add(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--inputs",
        dest="buffers",
        metavar="FILE.npz",
        type=Path,
        help="your own buffers, in argument order, to try beside the generated ones",
    )
    parser.add_argument(
        "--groups",
        metavar="X,Y,Z",
        type=_groups,
        help="the number of workgroups (default: the file's, else enough to cover the buffers)",
    )
    options.add_target_options(parser)


def request_from(arguments: argparse.Namespace, steps: tuple[Step, ...]) -> Request:
    target = None if arguments.target is None else parse_target(arguments.target)
    inputs = None if arguments.buffers is None else npz.read(arguments.buffers)
    return Request(steps, target, arguments.emulate, arguments.prove, inputs, arguments.groups)


def _groups(text: str) -> Extent:
    sizes = [options.whole_number(1)(word) for word in text.split(",")]
    if len(sizes) > 3:
        raise argparse.ArgumentTypeError(f"{text!r} has more than three sizes")
    if prod(sizes) > MOST_INVOCATIONS:
        raise argparse.ArgumentTypeError(f"{text} is past the limit of {MOST_INVOCATIONS} invocations")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z
