"""A `spirv.module` that the user wrote: each pass of the build runs on it, and it is restated as cases of the
modules family, whose oracles make round trips, deduce its requirements and convert it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from spvcheck.compilers import dialect_passes
from spvcheck.compilers.recipe import Optimize
from spvcheck.compilers.releases import Release
from spvcheck.families.files import file_pipelines, runline
from spvcheck.families.files.file_case import FileCase, entry_point_abi
from spvcheck.families.files.units import Unit
from spvcheck.ir.binary import Binary
from spvcheck.ir.parser import parse_target
from spvcheck.ir.printer import stored_text
from spvcheck.ir.program import Operation
from spvcheck.ir.reader import read_generic
from spvcheck.ir.spirv_module import LOWER_ABI, UPDATE_VCE, ModuleCase
from spvcheck.oracles.equivalence import NOT_COMPARED
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Result, Skip
from spvcheck.reference.deduction import triple_of
from spvcheck.reference.serializer import serialize
from spvcheck.userfiles.faults import Request
from spvcheck.userfiles.running import Run

RESTATED: tuple[tuple[str, ...], ...] = ((), (UPDATE_VCE,))
"""The passes of each restatement. Without any, it makes the round trips."""


def through_each_pass(unit: Unit, flags: tuple[str, ...], toolchain: Toolchain) -> list[FileCase]:
    """The output is serialized too, if it has all that a binary needs."""
    release, tools = toolchain.mlir.release, toolchain.mlir.tools
    is_finished = unit.op.get("vce_triple") and not _awaits_abi(unit.op) and tools.translate
    cases = []
    for name in dialect_passes.discovered(tools, release) if release.modules else ():
        first = Optimize((release.pipeline(*dialect_passes.nested([name])),))
        steps = (first, *file_pipelines.TO_BINARY) if is_finished and name != UPDATE_VCE else (first,)
        cases.append(FileCase(unit.module, runline.with_flags(steps, flags)))
    return cases


def _awaits_abi(module: Operation) -> bool:
    return any(map(entry_point_abi, module.entry.ops))


def as_case(unit: Unit, passes: tuple[str, ...], release: Release) -> Iterator[ModuleCase]:
    """Nothing if only the subject can read it."""
    with suppress(ValueError, LookupError):
        written = read_generic(release.unspell(stored_text(unit.op)))
        kept = [pair for pair in (*written.properties, *written.attributes) if pair[0].endswith("_model")]
        module, triple = replace(written, properties=tuple(kept), attributes=()), written.get("vce_triple")
        if UPDATE_VCE in passes:
            target = unit.target
        else:
            target = parse_target(triple) if triple else triple_of(Binary.decode(serialize(written)))
        if target:
            yield ModuleCase(module, target, passes)


def restatements(unit: Unit, request: Request, release: Release) -> list[ModuleCase]:
    """With passes of the user's, only those that have just these."""
    named = tuple(name for name, _ in runline.passes(request.steps))
    first = (LOWER_ABI,) * _awaits_abi(unit.op)
    pipelines = [(*first, *one) for one in RESTATED if not request.steps or (one and one == named)]
    return [case for one in pipelines for case in as_case(unit, one, release)] if release.modules else []


def holds_for_the_file(failure: Failure) -> bool:
    """Of a restatement. Only the file's oracles can tell whose fault an invalid binary is."""
    return failure.kind != "invalid-binary"


def is_noted(skip: Skip) -> bool:
    return skip.reason.startswith(NOT_COMPARED)


def run_of(results: Sequence[Result]) -> Run:
    """The evidence of all comparisons together."""
    found = [evidence for one in results if (evidence := one.details.get("evidence"))]
    total = {key: sum(one[key] for one in found) for key in ("inputs", "compared", "exempt")}
    return Run(executed=total["compared"] > 0, evidence=total)
