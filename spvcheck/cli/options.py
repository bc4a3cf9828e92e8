"""Options that several commands share."""

import argparse
import math
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING

from spvcheck.compilers import COMPILERS
from spvcheck.errors import InputError
from spvcheck.families import NAMES

if TYPE_CHECKING:
    from spvcheck.oracles.toolchain import Setup

STANDARD = "-"
"""In the place of a file: standard input, or standard output."""

_SECONDS_PER = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+\.?\d*|\.\d+)\s*([smhd])"


def add_target_options(parser: argparse.ArgumentParser) -> None:
    """Adds `target` (text, or None) and `emulate`."""
    parser.add_argument(
        "--target",
        metavar="T",
        help="a #spirv.vce<...>, a #spirv.target_env<...> or a preset, like vulkan1.1",
    )
    parser.add_argument(
        "--no-emulate", dest="emulate", action="store_false", help="reject narrow types that the target lacks"
    )


def add_tool_options(parser: argparse.ArgumentParser) -> None:
    """Adds what `setup_from` reads."""
    build = parser.add_mutually_exclusive_group()
    build.add_argument(
        "--mlir", metavar="N", type=whole_number(1), help="use MLIR release N, downloading it if need be"
    )
    build.add_argument("--mlir-opt", metavar="PATH", help="your own build, or a wrapper around it")
    build.add_argument(
        "--iree",
        metavar="VERSION|PATH",
        help="test a release of IREE, downloading it if need be, or the build in a folder",
    )
    parser.add_argument("--mlir-translate", metavar="PATH", help="if it does not lie beside mlir-opt")
    parser.add_argument(
        "--subject", choices=tuple(COMPILERS), default="mlir", help="the compiler to test (default: mlir)"
    )
    add_device_option(parser)


def add_baseline_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline",
        metavar="N|PATH",
        type=lambda text: whole_number(1)(text) if text.isdecimal() else text,
        help="a release or a build to compare with; what it gets wrong too is not new",
    )


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        metavar="NAME",
        action="append",
        help="a Vulkan or OpenCL device (repeatable; default: a real GPU, else lavapipe and PoCL)",
    )


def add_prove_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-prove", dest="prove", action="store_false", help="only test kernels; skip the proofs with z3"
    )


def add_known_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--known",
        metavar="DIR",
        type=Path,
        action="append",
        default=[],
        help="treat the findings of this campaign or folder as known, not new (repeatable)",
    )


def setup_from(
    arguments: argparse.Namespace,
    *,
    need_device: bool = True,
    need_opencl: bool = False,
    families: Collection[str] = NAMES,
) -> "Setup":
    """Find the tools that the options name, installing what is missing. They must work for `families`."""
    from spvcheck.campaign.preflight import working
    from spvcheck.oracles.toolchain import make_setup

    if arguments.subject == "reference" and (arguments.mlir or arguments.mlir_opt):
        raise InputError("--subject reference runs no mlir-opt, so it takes neither --mlir nor --mlir-opt")
    setup = make_setup(
        subject=arguments.subject,
        mlir=arguments.mlir,
        mlir_opt=arguments.mlir_opt,
        device=arguments.device,
        iree=arguments.iree,
        need_device=need_device,
        need_opencl=need_opencl,
        mlir_translate=arguments.mlir_translate,
        baseline=getattr(arguments, "baseline", None),
    )
    return working(setup, families)


def whole_number(least: int, most: int = 2**63 - 1) -> Callable[[str], int]:
    def read(text: str) -> int:
        try:
            number = int(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number") from None
        if not least <= number <= most:
            bound = f"at least {least}" if number < least else f"at most {most}"
            raise argparse.ArgumentTypeError(f"must be {bound}, not {number}")
        return number

    return read


def duration(text: str) -> float:
    """Seconds, from `90`, `90s`, `10m`, `8h` or `1h30m`."""
    spans = text.strip().lower()
    if re.fullmatch(r"[\d.]+", spans):
        spans += "s"
    if not re.fullmatch(rf"({_SPAN}\s*)+", spans):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90s, 10m, 8h or 1h30m")
    seconds = sum(float(number) * _SECONDS_PER[unit] for number, unit in re.findall(_SPAN, spans))
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError("must be more than zero, and finite")
    return seconds
