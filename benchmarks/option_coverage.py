"""The options of a build's passes towards SPIR-V, and which of them campaigns set."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.families.files import runline
from spvcheck.families.kernels import FAMILY
from spvcheck.tools import process
from spvcheck.triage.family import DrawConfig

BATCHES, BATCH_SIZE = 120, 8

_PASS = re.compile(r"(?:test-)?convert-(?:\w+-)?to-spirv|lower-affine|map-memref-spirv.*|spirv-attach-target")
_NOT_YET = "**not yet**"
_REASONS = {
    "bool-num-bits": "MLIR declines memrefs of `i1` at any value but the default",
    "use-64bit-index": "the arith and func passes lack it, so a 64-bit index goes through the GPU pass",
    "spirv-attach-target": "it only writes a target, and kernels carry their own",
    "test-convert-to-spirv": "it is a test pass, which many builds lack",
}


def options(subject: MlirOpt) -> dict[str, list[str]]:
    """By pass, as `--help` lists them."""
    listing = process.run([subject.tools.opt, "--help"], seconds=60).stdout.decode()
    sections = re.split(r"(?m)^ {6}--", listing)[1:]
    found = {section.split()[0]: re.findall(r"(?m)^ {8}--([\w-]+)", section) for section in sections}
    return {name: own for name, own in found.items() if _PASS.fullmatch(name)}


def _used(subject: MlirOpt) -> set[tuple[str, str]]:
    """Each pass that some drawn kernel goes through, with each option that it gets and with none."""
    release = subject.release
    batches = (FAMILY.draw(DrawConfig(n, n, BATCH_SIZE, release, prove=False)) for n in range(BATCHES))
    passes = (runline.passes(FAMILY.recipe(case, release).steps) for case in chain.from_iterable(batches))
    return {
        (name, option)
        for name, given in chain.from_iterable(passes)
        for option in ("", *re.findall(r"([\w-]+)=", given))
    }


def rows(subject: MlirOpt) -> Iterator[str]:
    used = _used(subject)
    for name, own in options(subject).items():
        taken = [option for option in own if (name, option) in used]
        left = [option for option in own if option not in taken]
        if (name, "") not in used:
            yield f"| `{name}` | No: {_REASONS.get(name, _NOT_YET)} | | {_listed(left)} |\n"
        else:
            reasons = "; ".join(f"`{option}`: {_REASONS.get(option, _NOT_YET)}" for option in left)
            yield f"| `{name}` | Yes | {_listed(taken)} | {reasons} |\n"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
