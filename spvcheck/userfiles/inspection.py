"""Asking every oracle that applies about users' files. All chunks share each run of the tools.

A chunk is compiled as it was written, and each of its units alone. A unit is also restated as cases of the
families that campaigns draw: its signature as types, its body as a kernel, a `spirv.module` as a case.
These bring oracles of their own. Where one fails as the file does, it stands for the file, so that the
finding is the one that a campaign makes.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from spvcheck import families
from spvcheck.compilers.batching import USAGE_ERROR
from spvcheck.compilers.recipe import Optimize, Step
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.families.files import FAMILY as FILES
from spvcheck.families.files import authorship, file_pipelines, reading, runline
from spvcheck.families.files.file_case import FileCase, is_kernel, with_target
from spvcheck.families.files.file_pipelines import canonicalized
from spvcheck.families.files.reading import GENERIC, Chunk
from spvcheck.families.files.units import Unit, runnable, units
from spvcheck.families.passes import MAP_SPACES
from spvcheck.ir.case import Json, Options, TypeCase
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.spirv_dialect import SpirvType
from spvcheck.ir.spirv_module import TO_LLVM, is_spirv_module
from spvcheck.oracles.completion import UNPARSED
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Result, Skip
from spvcheck.userfiles import written_modules
from spvcheck.userfiles.faults import Fault, Request, examine
from spvcheck.userfiles.running import Run, run_all
from spvcheck.userfiles.supplying import supplied

# An outline has the file's types but not its ops, so only what is said of types holds for the file too.
_OF_TYPES_ALONE = ("layout", "wrong-type", "portability")
_BEST_FIRST = ("pass", "fail", "inconclusive", "rejected", "error")


@dataclass
class Examined:
    """A unit, or (None) what is left of a chunk."""

    unit: Unit | None
    cases: list[FileCase]
    more: list[FileCase] = field(default_factory=list)
    """Further ways to compile it, of which only the failures count."""
    run_line: tuple[Step, ...] = ()
    """The steps that the file itself names, if they are to be tried too."""
    faults: list[Fault] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    run: Run | None = None
    restated_faults: list[Fault] = field(default_factory=list)
    """Failures of restatements, which count only if the file's own text has them too."""
    readings: list[FileCase] = field(default_factory=list)
    """Those in which mlir-opt parses its own output."""
    best: FileCase | None = None
    """The way to compile it that got furthest."""
    tried: list[str] = field(default_factory=list)
    used: list[str] = field(default_factory=list)
    """Those of the pipelines that were tried on which its verdict rests."""
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_run_at: Json | None = None
    uncompared: dict[str, str] = field(default_factory=dict)
    """Those of a module's functions whose results were never compared, and why."""

    @property
    def checked(self) -> str:
        """The strongest check that ran."""
        run = self.run or Run()
        return "proved" if run.is_proved else "tested" if run.executed else "compiled"


def inspect(
    modules: Mapping[Chunk, Operation], request: Request, toolchain: Toolchain
) -> dict[Chunk, list[Examined]]:
    """For each chunk: its units, and last the chunk itself."""
    release = toolchain.mlir.release
    found = [units(module, release, request.target) for module in modules.values()]
    every = iter(supplied([unit for group in found for unit in group], request, release))
    plans = [
        _plan(chunk, module, list(islice(every, len(group))), request, toolchain)
        for (chunk, module), group in zip(modules.items(), found, strict=True)
    ]
    own = examine(
        FILES, (case for plan in plans for one in plan for case in (*one.cases, *one.more)), toolchain
    )
    named = [one for plan in plans for one in plan if one.unit]
    for one in named:
        one.best, one.skips = _best({case: own[case] for case in one.cases}, request)
    _add_types(named, request, toolchain)
    _add_outlines(named, own, toolchain)
    _add_modules(named, own, request, toolchain)
    _add_binaries(named, request, toolchain)
    _add_runs(named, request, toolchain)
    if not request.steps:
        own |= _add_libraries(named, request, toolchain)
    own |= _add_readings(dict(zip(modules, plans, strict=True)), own, request, toolchain)
    for *members, rest in plans:
        for one in members:
            _add_own(one, own, one.restated_faults, [])
        shown = [
            failure
            for one in members
            for case in (*one.cases, *one.more, *one.readings)
            for failure in own[case].failures
        ]
        _add_own(rest, own, [other for one in members for other in one.restated_faults], shown)
        if not members:
            rest.skips = _best({rest.cases[0]: own[rest.cases[0]]}, request)[1] or [
                Skip("inconclusive", "it holds no kernel, function or spirv.module: judged for crashes")
            ]
    return dict(zip(modules, plans, strict=True))


def choices(module: Operation, request: Request, toolchain: Toolchain) -> list[tuple[Step, ...]]:
    subject = toolchain.mlir
    if request.steps:
        return [file_pipelines.given(request.steps, translate=subject.tools.translate is not None)]
    return file_pipelines.choices(module, subject.release, emulate=request.emulate)


def refuse_unknown_passes(result: Result) -> None:
    for one in result.skips:
        if USAGE_ERROR.search(one.reason):
            raise InputError(f"mlir-opt does not take these passes: {one.reason.partition('input: ')[2]}")


def type_cases(unit: Unit, request: Request, release: Release) -> list[TypeCase]:
    """Its types, each alone under its target. What only the subject can read is left out."""
    cases = []
    for written in unit.types:
        with suppress(InputError):
            type_ = parse_type(release.unspell(str(written)))
            if unit.target and not isinstance(type_, SpirvType):
                cases.append(TypeCase(type_, unit.target, Options(request.emulate)))
    return cases


def reading_faults(chunk: Chunk, flags: tuple[str, ...], toolchain: Toolchain) -> list[Fault]:
    """Of a chunk on which mlir-opt crashed or hung with no pass. There is none if that does not repeat."""
    module = reading.unverified(chunk, toolchain.mlir, flags)
    for arguments in (flags, (*flags, GENERIC, "--mlir-print-local-scope")):
        case = FileCase(module, (Optimize(arguments),), chunk.source)
        if failures := FILES.examine([case], toolchain)[0].failures:
            return [Fault(FILES, case, failures[0])]
    return []


def _plan(
    chunk: Chunk, written: Operation, found: Sequence[Unit], request: Request, toolchain: Toolchain
) -> list[Examined]:
    subject = toolchain.mlir
    module, text = written, chunk.source
    if request.target:
        module, text = with_target(module, request.target, subject.release), ""
    flags = runline.parser_flags(request.steps, chunk.run_lines)
    # Only the first `spirv.module` of a text is serialized, and it may have another's target.
    several = sum(op.is_module and op.dialect != "builtin" for op in walk(module)) > 1

    def cases(module: Operation, text: str = "", *, short: bool = False) -> list[FileCase]:
        ways = (runline.with_flags(steps, flags) for steps in choices(module, request, toolchain))
        return [FileCase(module, steps[:1] if short else steps, text or None) for steps in ways]

    def examined(unit: Unit | None, usual: list[FileCase], steps: tuple[Step, ...] = ()) -> Examined:
        more = [replace(one, steps=runline.with_flags(canonicalized(one.steps), flags)) for one in usual]
        if unit and is_spirv_module(unit.op):
            more = [*written_modules.through_each_pass(unit, flags, toolchain), *more]
        return Examined(unit, usual, [] if request.steps else more, steps)

    whole = cases(module, text, short=several)
    alone = len(found) == 1 and found[0].complete and not several
    steps = _run_line(chunk, request)
    members = [examined(unit, whole if alone else cases(unit.module), steps) for unit in found]
    rest = examined(None, whole)
    if not request.steps and written_modules.has_loose_ops(module, subject.release):
        conversion = (Optimize((subject.release.pipeline(TO_LLVM),)),)
        rest.more.append(FileCase(module, runline.with_flags(conversion, flags), text or None))
    if steps:
        steps = steps[:1] if several else file_pipelines.given(steps, translate=bool(subject.tools.translate))
        rest.cases = [*whole, FileCase(module, steps, text or None)]
    return [*members, rest]


def _run_line(chunk: Chunk, request: Request) -> tuple[Step, ...]:
    """The user's steps replace these. MLIR's test passes may print anything."""
    steps = () if request.steps else runline.read(chunk.run_lines)
    names = [name for name, _ in runline.passes(steps)]
    return steps if names and not any(re.match("test-(?!convert)", name) for name in names) else ()


def _best(results: Mapping[FileCase, Result], request: Request) -> tuple[FileCase, list[Skip]]:
    """The way to compile it that went best. Passes that the user named need not lead to a binary."""
    if request.steps:
        refuse_unknown_passes(next(iter(results.values())))
    counted = [case for case, one in results.items() if one.details.get("serializes")] or list(results)
    best = min(counted, key=lambda case: _BEST_FIRST.index(results[case].verdict))
    return best, [] if request.steps and results[best].details.get("unfinished") else results[best].skips


def read_back(case: FileCase, result: Result, flags: tuple[str, ...]) -> list[FileCase]:
    """The case that has mlir-opt parse what it printed, if that has not been seen to work."""
    unread = result.details.get("unread")
    return [replace(case, steps=(*unread, Optimize(flags)))] if unread else []


def _add_readings(
    plans: Mapping[Chunk, list[Examined]], own: dict[FileCase, Result], request: Request, toolchain: Toolchain
) -> dict[FileCase, Result]:
    added = []
    for chunk, plan in plans.items():
        flags = runline.parser_flags(request.steps, chunk.run_lines)
        for one in plan:
            one.readings = [
                new for case in (*one.cases, *one.more) for new in read_back(case, own[case], flags)
            ]
            added += one.readings
        # Units are compiled as mlir-opt printed them in generic form.
        if any(UNPARSED in skip.reason for one in plan for case in one.cases for skip in own[case].skips):
            steps = (Optimize((*flags, GENERIC)), Optimize(flags))
            added.append(FileCase(plan[-1].cases[0].module, steps, chunk.source))
            plan[-1].readings.append(added[-1])
    return examine(FILES, added, toolchain)


def _add_own(
    one: Examined, own: dict[FileCase, Result], restated_faults: list[Fault], shown: list[Failure]
) -> None:
    """`shown` are failures that have been put down to a unit already."""
    # The many passes that a `spirv.module` goes through may each crash for a reason of their own.
    alike = Fault.is_same_fault if one.unit and is_spirv_module(one.unit.op) else Fault.is_like
    for case in (*one.cases, *one.more, *one.readings):
        for failure in own[case].failures:
            fault = Fault(FILES, file_pipelines.up_to(case, failure), failure)
            if not any(alike(fault, seen) for seen in (*shown, *(other.failure for other in one.faults))):
                one.faults += [other for other in restated_faults if alike(other, failure)] or [fault]


def _add_types(named: Sequence[Examined], request: Request, toolchain: Toolchain) -> None:
    names = " ".join(name for name, _ in runline.passes(request.steps))
    converts = not request.steps or "-to-spirv" in names
    if not converts and MAP_SPACES not in names:
        return
    family, release = families.load("types"), toolchain.mlir.release
    cases = [type_cases(one.unit, request, release) if one.unit else [] for one in named]
    results = examine(family, (case for group in cases for case in group), toolchain)
    for one, group in zip(named, cases, strict=True):
        faults = (Fault(family, case, failure) for case in group for failure in results[case].failures)
        one.faults += [fault for fault in faults if converts or fault.failure.property == "memory-space"]
        if one.unit and not one.unit.op.blocks:
            # A declaration has nothing but its types.
            one.skips += [skip for case in group for skip in results[case].skips][:1]


def _add_outlines(named: Sequence[Examined], own: dict[FileCase, Result], toolchain: Toolchain) -> None:
    written = [(one, one.unit) for one in named if one.unit and is_spirv_module(one.unit.op)]
    if not written:
        return
    # The modules family is slow to load.
    from spvcheck.families.modules.outline import outlines

    family, outlined = families.load("modules"), []
    for one, unit in written:
        for case in one.cases:
            passes = tuple(name for name, _ in runline.passes(case.steps))
            made = outlines(unit.op, unit.target, passes, toolchain.mlir.release, complete=unit.complete)
            # Without passes, the whole module is restated.
            outlined += [(one, own[case], restated) for restated in made if passes]
    results = examine(family, (restated for _, _, restated in outlined), toolchain)
    for one, result, restated in outlined:
        for failure in results[restated].failures:
            # The modules family judges only what it knows to be valid, which settles whose error it is.
            settled = (failure.property, failure.key) in result.details["disowned"]
            counts = settled or failure.kind in _OF_TYPES_ALONE
            (one.faults if counts else one.restated_faults).append(Fault(family, restated, failure))


def _add_modules(
    named: Sequence[Examined], own: dict[FileCase, Result], request: Request, toolchain: Toolchain
) -> None:
    written = [(one, one.unit) for one in named if one.unit and is_spirv_module(one.unit.op)]
    if not written:
        return
    family, release = families.load("modules"), toolchain.mlir.release
    cases = [written_modules.restatements(unit, request, release) for _, unit in written]
    results = examine(family, (case for group in cases for case in group), toolchain)
    for (one, unit), group in zip(written, cases, strict=True):
        for case in group:
            for failure in results[case].failures:
                faults = one.faults if written_modules.holds_for_the_file(failure) else one.restated_faults
                if not any(other.is_same_fault(failure) for other in faults):
                    faults.append(Fault(family, case, failure))
        every = [*(own[case] for case in (*one.cases, *one.more)), *(results[case] for case in group)]
        one.run = written_modules.run_of(every)
        # With passes of the user's, a function that they leave alone needs no comparison.
        one.uncompared = written_modules.uncompared(every, unit.op if one.run.executed and one.more else None)
        one.notes += written_modules.named(one.uncompared) or written_modules.why_not_compared(every)
        if one.more and not any(result.failures for result in every):
            alone, restated = {case: own[case] for case in one.more}, {case: results[case] for case in group}
            one.notes.append(written_modules.summary(alone, restated))
        if one.run.executed:
            # Passes must keep the meaning even of a module that is not yet valid SPIR-V.
            invalid = [skip for skip in one.skips if skip.reason.startswith(authorship.MAY_BE_INVALID)]
            one.skips = [skip for skip in one.skips if skip not in invalid]
            one.notes += [skip.reason for skip in invalid]


def _add_binaries(named: Sequence[Examined], request: Request, toolchain: Toolchain) -> None:
    made = [
        (one, replace(case, origin=None))
        for one in named
        if one.unit and is_spirv_module(one.unit.op) and toolchain.mlir.tools.translate
        for case in written_modules.other_binaries(one.unit, request, toolchain.mlir.release)
    ]
    if not made:
        return
    family = families.load("modules")
    results = examine(family, (case for _, case in made), toolchain)
    for one, case in made:
        for failure in results[case].failures:
            if not any(other.is_like(failure) for other in one.faults):
                said = f"given its binary from {case.producer}: {failure.message}"
                one.faults.append(Fault(family, case, failure, said))


def _add_runs(named: Sequence[Examined], request: Request, toolchain: Toolchain) -> None:
    refused = {id(one) for one in named if request.steps and Result(tuple(one.skips)).verdict == "rejected"}
    bodies = [(one, one.unit) for one in named if one.unit and one.unit.op.is_function]
    bodies = [body for body in bodies if id(body[0]) not in refused]
    runs = run_all([(unit, one.run_line) for one, unit in bodies], request, toolchain)
    for (one, unit), run in zip(bodies, runs, strict=True):
        if is_kernel(unit.op) and Result(tuple(one.skips)).verdict == "rejected" and not run.faults:
            # What was run is a restatement, of which the compiler's refusal leaves nothing to say.
            run.executed, run.proof = False, None
        one.run = run
        one.faults += run.faults
        one.restated_faults += run.restated_faults
        # A plain function is compiled to the end only once it is wrapped, and some arguments once bound.
        is_completed = run.executed and (not is_kernel(unit.op) or run.binds_arguments)
        one.skips = [*([] if is_completed else one.skips), *run.skips]


def _add_libraries(
    named: Sequence[Examined], request: Request, toolchain: Toolchain
) -> dict[FileCase, Result]:
    """A plain function that cannot be wrapped is validated in a module without an entry point."""
    release, added = toolchain.mlir.release, []
    for one in named:
        if not one.run or one.run.kernel or not one.unit or not one.unit.target:
            continue
        if not is_kernel(one.unit.op) and not authorship.is_written(one.unit.module):
            with suppress(InputError):
                module = with_target(one.unit.module, runnable(one.unit.target), release)
                steps = file_pipelines.choices(module, release, emulate=request.emulate, library=True)[-1]
                added.append(FileCase(module, steps))
                one.cases = [*one.cases, added[-1]]
    return examine(FILES, added, toolchain)
