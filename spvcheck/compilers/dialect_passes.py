"""The passes that a build has for a `spirv.module`, from its `--help`, and where each must be anchored."""

import re
from collections.abc import Sequence
from functools import cache

from spvcheck.compilers import vocabulary
from spvcheck.compilers.releases import Release
from spvcheck.ir.spirv_module import ASSUME_FINITE, DECORATE_LAYOUT
from spvcheck.tools import process
from spvcheck.tools.discovery import VERSION_SECONDS, MlirTools

CANONICALIZE = "canonicalize"
DORMANT = ("control-flow-sink", "loop-invariant-code-motion", "mem2reg", "sroa")
"""These need interfaces that the dialect lacks up to MLIR 22."""
GENERIC = (CANONICALIZE, "inline", "cse", "sccp", "symbol-dce", *DORMANT)
"""MLIR's own transformations, for any dialect. Nothing in `--help` sets them apart."""

_LISTED = re.compile(r"^ {6}--([\w-]+)", re.MULTILINE)
_OF_THE_DIALECT = re.compile(
    r"(?!convert-|test-|map-memref-|spirv-attach-target)(?:\w+-)*sp(?:ir)?v(?:-\w+)*"
)
_MISPLACED = re.compile(r"restricted to '([\w.]+)'.*?failed to add `([\w-]+)`", re.DOTALL)
_ANCHORED = re.compile(r"([\w.]+)\((.*)\)")
_TOP = "builtin.module"


@cache
def discovered(tools: MlirTools | None, release: Release) -> tuple[str, ...]:
    """A pass that runs on another op than a `spirv.module` comes with that op: "spirv.func(name)"."""
    names = _listed(tools) or [name for name in vocabulary.PASSES if release.has_pass(name)]
    found = {name: name for name in (*GENERIC, *names) if name in names and _applies(name)}
    for _ in found:
        if tools is None:
            break
        arguments = [tools.opt, release.pipeline(*nested(list(found.values())))]
        said = process.run(arguments, b"", seconds=VERSION_SECONDS).stderr
        if not (misplaced := _MISPLACED.search(said)) or misplaced[2] not in found:
            break
        found[misplaced[2]] = f"{release.unspell(misplaced[1])}({misplaced[2]})"
    return tuple(one for one in found.values() if _anchor(one) == _TOP or _anchor(one).startswith("spirv."))


def _listed(tools: MlirTools | None) -> list[str]:
    """Nothing for a wrapper that does not pass `--help` on."""
    if tools is None:
        return []
    listing = process.run([tools.opt, "--help"], seconds=VERSION_SECONDS).stdout.decode(errors="replace")
    return _LISTED.findall(listing)


def _applies(name: str) -> bool:
    return name in GENERIC or bool(_OF_THE_DIALECT.fullmatch(name))


def _anchor(one: str) -> str:
    # Stored cases name the layout pass without its anchor.
    return (
        found[1]
        if (found := _ANCHORED.fullmatch(one))
        else _TOP
        if one == DECORATE_LAYOUT
        else "spirv.module"
    )


def bare(one: str) -> str:
    return found[2] if (found := _ANCHORED.fullmatch(one)) else one


def assume_finite(passes: Sequence[str]) -> bool:
    return not ASSUME_FINITE.isdisjoint(map(bare, passes))


def nested(passes: Sequence[str]) -> list[str]:
    """For `Release.pipeline`. Those that run on the module around the `spirv.module` go first."""
    inner = ",".join(one for one in passes if _anchor(one) != _TOP)
    return [*(bare(one) for one in passes if _anchor(one) == _TOP), *[f"spirv.module({inner})"] * bool(inner)]
