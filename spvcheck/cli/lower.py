"""`spvcheck lower`: the reference lowering of types, with its reasons. It imports nothing slow."""

import argparse
import json
from collections.abc import Iterator

from spvcheck.cli import NOTHING_NEW
from spvcheck.cli.diagram import draw
from spvcheck.cli.options import add_target_options
from spvcheck.ir.case import Json, Options, TypeCase
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.reference.lowering import Lowering, lower
from spvcheck.reference.requirements import needs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("types", metavar="TYPE", nargs="+", help="an MLIR type, like 'memref<5xi8>'")
    add_target_options(parser)
    parser.add_argument(
        "--index-width", type=int, choices=(32, 64), default=32, help="the bits of an index (default: 32)"
    )


def run(arguments: argparse.Namespace) -> int:
    target = DEFAULT_TARGET if arguments.target is None else parse_target(arguments.target)
    options = Options(arguments.emulate, arguments.index_width)
    cases = [TypeCase(parse_type(text), target, options) for text in arguments.types]
    if not arguments.json:
        print(f"Target: {target.vce}{'' if options.emulate else ', emulation off'}")
    for text, case in zip(arguments.types, cases, strict=True):
        lowering = lower(case.type, target, options)
        if arguments.json:
            print(json.dumps(_row(text, case, lowering)))
        else:
            for line in ("", *_lines(case, lowering)):
                print("".join(letter if letter.isprintable() else "?" for letter in line))
    return NOTHING_NEW


def _row(text: str, case: TypeCase, lowering: Lowering) -> Json:
    return {
        "input": text,
        "type": None if lowering.type is None else str(lowering.type),
        "storage_class": lowering.storage_class,
        "bytes": lowering.bytes,
        "emulated": lowering.emulated,
        "reason": lowering.reason,
        "explanation": lowering.explanation,
        "needs": [
            {
                "for": need.cause,
                "capabilities": need.capabilities,
                "extensions": need.extensions,
                "version": need.version and f"{need.version[0]}.{need.version[1]}",
                "met": need.met_by(case.target),
            }
            for need in (needs(lowering.type) if lowering.type else ())
        ],
    }


def _lines(case: TypeCase, lowering: Lowering) -> Iterator[str]:
    yield str(case.type)
    yield f"  -> {lowering.type}" if lowering.type else f"  refused: {lowering.reason}"
    yield from (f"  - {step}" for step in lowering.explanation)
    if lowering.type is None:
        return
    if lowering.bytes is not None:
        yield f"  Size: {lowering.bytes} byte{'' if lowering.bytes == 1 else 's'}"
    for need in needs(lowering.type):
        lacking = "" if need.met_by(case.target) else " (the target lacks this)"
        yield f"  Needs, for {need.cause}: {need}{lacking}"
    if diagram := draw(case.type, lowering.type, case.options):
        yield ""
        yield from (f"  {line}" for line in diagram)
