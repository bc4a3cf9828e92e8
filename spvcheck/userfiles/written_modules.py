"""A `spirv.module` that the user wrote: each pass of the build runs on it, and it is restated as cases of the
modules family, whose oracles make round trips, deduce its requirements and convert it."""

from collections.abc import Iterator, Mapping, Sequence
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
from spvcheck.ir.spirv_module import LOWER_ABI, TO_LLVM, UPDATE_VCE, BinaryCase, ModuleCase, is_spirv_module
from spvcheck.oracles.equivalence import NO_OUTPUT, NOT_COMPARED, NOTHING_TO_COMPARE
from spvcheck.oracles.meaning import merged
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Result, Skip
from spvcheck.reference.deduction import triple_of
from spvcheck.reference.serializer import serialize
from spvcheck.semantics.dataflow import without_unneeded_symbols
from spvcheck.userfiles.faults import Request
from spvcheck.userfiles.running import Run

RESTATED: tuple[tuple[str, ...], ...] = ((), (UPDATE_VCE,))
"""The passes of each restatement. Without any, it makes the round trips."""
MOST_NAMED = 5
_NO_SECOND_FORM = "the passes gave no changed spirv.module to compare it with"
_NOT_TRIED = "no pass changed it, and neither a round trip nor a run in LLVM reached it"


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


def has_loose_ops(op: Operation, release: Release) -> bool:
    """Whether it holds ops of SPIR-V outside any `spirv.module`."""
    inner = (one for block in op.blocks for one in block.ops if not is_spirv_module(one))
    return any(one.dialect == release.prefix or has_loose_ops(one, release) for one in inner)


def _awaits_abi(module: Operation) -> bool:
    return any(map(entry_point_abi, module.entry.ops))


def as_case(unit: Unit, passes: tuple[str, ...], release: Release) -> Iterator[ModuleCase]:
    """Nothing if only the subject can read it."""
    with suppress(ValueError, LookupError):
        written = read_generic(release.unspell(stored_text(unit.op)))
        kept = [pair for pair in (*written.properties, *written.attributes) if pair[0].endswith("_model")]
        module, triple = replace(written, properties=tuple(kept), attributes=()), written.get("vce_triple")
        if UPDATE_VCE in passes or TO_LLVM in passes:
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
    if unit.op.get("vce_triple") and not unit.complete:
        # Nothing can deduce the triple of a module that has no target, and its author has stated one.
        pipelines = [one for one in pipelines if UPDATE_VCE not in one]
    cases = [case for one in pipelines for case in as_case(unit, one, release)]
    if not request.steps or named[:1] == (TO_LLVM,):
        cases += (part for case in as_case(unit, (TO_LLVM,), release) for part in _with_parts(case))
    return cases if release.modules else []


def _with_parts(case: ModuleCase) -> list[ModuleCase]:
    """Each symbol is also converted alone, as the pass refuses a whole module for one op."""
    names = (op.symbol for op in case.module.entry.ops if op.symbol)
    parts = [case.module, *(without_unneeded_symbols(case.module, name) for name in names)]
    return [replace(case, module=part, placement="absent") for part in dict.fromkeys(parts)]


def other_binaries(unit: Unit, request: Request, release: Release) -> list[BinaryCase]:
    """What other producers make of the module, for the deserializer. Each has the module as its origin."""
    from spvcheck.families.modules.binary_sources import of_module  # The family is slow to load.

    origins = as_case(unit, (), release) if release.modules and not request.steps else ()
    return [replace(case, origin=origin) for origin in origins for case in of_module(origin)]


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


def uncompared(results: Sequence[Result], module: Operation | None = None) -> dict[str, str]:
    """Why each function with an output was never compared. `module` has those that none may have tried."""
    found = merged(one.details.get("functions", {}) for one in results)
    if module and not any(one.failures for one in results):
        public = (op for op in module.entry.ops if op.get("sym_visibility") in (None, '"public"'))
        found = {op.symbol: _NOT_TRIED for op in public if op.is_function} | found
    return {name: why for name, why in found.items() if why and why != NO_OUTPUT}


def named(functions: Mapping[str, str]) -> list[str]:
    """The notes for `uncompared`."""
    notes = [f"@{name} was not compared: {why}" for name, why in functions.items()]
    more = len(notes) - MOST_NAMED
    return notes[:MOST_NAMED] + [f"nor were {more} more functions"] * (more > 0)


def why_not_compared(results: Sequence[Result]) -> list[str]:
    """Where that is not down to single functions."""
    reasons = [skip.reason for one in results for skip in one.skips if is_noted(skip)]
    functions = merged(one.details.get("functions", {}) for one in results)
    if any("functions" in one.details for one in results):
        return reasons[:1] or [NOTHING_TO_COMPARE] * ({*functions.values()} <= {NO_OUTPUT})
    return reasons[:1] or [_NO_SECOND_FORM] * (not any(one.failures for one in results))


def summary(alone: Mapping[FileCase, Result], restated: Mapping[ModuleCase, Result]) -> str:
    """What came of each pass `alone`, of the round trips and of the conversion."""
    passes = ((runline.passes(case.steps), one) for case, one in alone.items())
    changing = [names[0][0] for names, one in passes if len(names) == 1 and "functions" in one.details]
    trips = [one for case, one in restated.items() if not case.passes]
    conversions = [one for case, one in restated.items() if case.converts]
    declined = [one for one in conversions if one.verdict == "rejected"]
    if any(one.executed for one in conversions):
        in_llvm = "run in LLVM" + " in part" * bool(declined)
    else:
        in_llvm = "conversion to LLVM declined" if declined else "not run in LLVM"
    if trips:
        trip = "binary round trip declined" if trips[0].verdict == "rejected" else "round trips made"
    else:
        trip = "no round trips"
    return f"changed by {', '.join(dict.fromkeys(changing)) or 'no pass'}; {trip}; {in_llvm}"
