"""Reading `--ops` and `--passes`. What is misspelt is refused, with the nearest names."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from spvcheck import families
from spvcheck.compilers import dialect_passes, vocabulary
from spvcheck.compilers.recipe import Halt, Recipe, Step
from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.families.files import runline
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.tools import diagnostics
from spvcheck.triage.family import Aim


def read(ops: Sequence[str], passes: str | None, setup: Setup) -> Aim:
    return Aim(_ops(ops, setup) if ops else (), () if passes is None else _passes(passes, setup))


def _generated(names: Sequence[str], release: Release | None) -> set[str]:
    return {op for name in names for op in families.load(name).ops(release)}


def _ops(words: Sequence[str], setup: Setup) -> tuple[str, ...]:
    ours = _generated(families.NAMES, None)
    every = ours | _generated(families.OF_IREE, None)
    drawn = _generated((*families.NAMES, *(families.OF_IREE if setup.iree else ())), setup.release)
    chosen: set[str] = set()
    for pattern in (part.strip() for word in words for part in word.split(",")):
        if not (matches := {name for name in every if fnmatchcase(name, pattern)}):
            raise InputError(
                f"--ops: no op that is generated is called {pattern!r}{_nearest(pattern, every)}"
            )
        if not matches & drawn:
            if not matches & ours:
                raise InputError(f"--ops: {pattern} is generated only for --subject iree")
            raise InputError(f"--ops: this release of MLIR lacks {pattern}, or a pass that lowers it")
        chosen |= matches & drawn
    return tuple(sorted(chosen))


def _passes(text: str, setup: Setup) -> tuple[str, ...]:
    step = runline.given(text)
    if not any(runline.passes([step])):
        raise InputError("--passes names no pass. Write them like '--convert-gpu-to-spirv --cse'")
    if not setup.mlir:
        raise InputError(f"--passes needs an mlir-opt, and the {setup.subject} subject runs none")
    halt = refuse_misspelt(step, setup)
    if halt and (halt.how == "unparsed" or "no such option" in halt.diagnostic):
        raise InputError(f"--passes: mlir-opt does not take them: {diagnostics.headline(halt.diagnostic)}")
    return step.arguments


def refuse_misspelt(step: Step, setup: Setup) -> Halt | None:
    """How the passes stop on an empty module, if all their names exist. IREE lacks some that do."""
    if not setup.mlir or not setup.release:
        return None
    with Toolchain(setup) as toolchain:
        (trace,) = toolchain.mlir.run([Recipe("module {\n}\n", (step,))])
    if trace.halt and (listed := dialect_passes.listed(setup.mlir)):
        known = {*listed, *(vocabulary.PASSES if setup.iree else ())}
        for name, _ in runline.passes([step]):
            if name not in known and name in trace.halt.diagnostic:
                raise InputError(f"--passes: mlir-opt has no pass {name!r}{_nearest(name, known)}")
    return trace.halt


def _nearest(word: str, names: Collection[str]) -> str:
    """An op's name without its dialect is near to it."""
    bare = sorted(name for name in names if name.lower().endswith(f".{word.lower()}"))
    near = bare[:3] or get_close_matches(word, sorted(names), n=3, cutoff=0.4)
    return f". The nearest: {', '.join(near)}" if near else ""
