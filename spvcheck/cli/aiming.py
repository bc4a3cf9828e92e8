"""Reading `--ops` and `--passes`. What is misspelt is refused, with the nearest names."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from spvcheck import families
from spvcheck.compilers import dialect_passes
from spvcheck.compilers.recipe import Recipe
from spvcheck.errors import InputError
from spvcheck.families.files import runline
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.tools import diagnostics
from spvcheck.triage.family import Aim


def read(ops: Sequence[str], passes: str | None, setup: Setup) -> Aim:
    return Aim(_ops(ops, setup) if ops else (), () if passes is None else _passes(passes, setup))


def _ops(words: Sequence[str], setup: Setup) -> tuple[str, ...]:
    loaded = [families.load(name) for name in (*families.NAMES, *(families.OF_IREE if setup.iree else ()))]
    every, drawn = ({op for one in loaded for op in one.ops(release)} for release in (None, setup.release))
    chosen: set[str] = set()
    for pattern in (part.strip() for word in words for part in word.split(",")):
        if not (matches := {name for name in every if fnmatchcase(name, pattern)}):
            raise InputError(
                f"--ops: no op that is generated is called {pattern!r}{_nearest(pattern, every)}"
            )
        if not matches & drawn:
            raise InputError(f"--ops: this release of MLIR lacks {pattern}, or a pass that lowers it")
        chosen |= matches & drawn
    return tuple(sorted(chosen))


def _passes(text: str, setup: Setup) -> tuple[str, ...]:
    step = runline.given(text)
    if not (names := [name for name, _ in runline.passes([step])]):
        raise InputError("--passes names no pass. Write them like '--convert-gpu-to-spirv --cse'")
    if not setup.mlir:
        raise InputError(f"--passes needs an mlir-opt, and the {setup.subject} subject runs none")
    with Toolchain(setup) as toolchain:
        (trace,) = toolchain.mlir.run([Recipe("module {\n}\n", (step,))])
    said = trace.halt.diagnostic if trace.halt else ""
    if said and (listed := dialect_passes.listed(setup.mlir)):
        for name in (name for name in names if name not in listed and name in said):
            raise InputError(f"--passes: mlir-opt has no pass {name!r}{_nearest(name, listed)}")
    if trace.halt and (trace.halt.how == "unparsed" or "no such option" in said):
        raise InputError(f"--passes: mlir-opt does not take them: {diagnostics.headline(said)}")
    return step.arguments


def _nearest(word: str, names: Collection[str]) -> str:
    """An op's name without its dialect is near to it."""
    bare = sorted(name for name in names if name.lower().endswith(f".{word.lower()}"))
    near = bare[:3] or get_close_matches(word, sorted(names), n=3, cutoff=0.4)
    return f". The nearest: {', '.join(near)}" if near else ""
