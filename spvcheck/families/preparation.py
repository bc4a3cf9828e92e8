"""The passes that rewrite ops which no conversion to SPIR-V takes into ops that one does."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from spvcheck.compilers.releases import Release
from spvcheck.ir.builtin import VectorType
from spvcheck.ir.program import Operation, values_of


@dataclass(frozen=True)
class _Rewrite:
    name: str
    takes: Callable[[Operation], bool]
    makes: str = ""
    """An op of each dialect, and those that later rewrites take."""
    optional: bool = False
    """Whether the conversions are tried without it first."""
    since: int = 0
    until: float = float("inf")


def _named(pattern: str) -> Callable[[Operation], bool]:
    matches = re.compile(pattern).fullmatch
    return lambda op: bool(matches(op.name))


_is_parallel = _named(r"(affine|scf)\.parallel")


def _has_odd_vectors(op: Operation) -> bool:
    shapes = (one.type.shape for one in values_of(op) if isinstance(one.type, VectorType))
    return any(len(shape) > 1 or sum(shape) > 4 for shape in shapes)


_REWRITES = (
    _Rewrite("convert-linalg-to-loops", _named(r"linalg\..*"), "scf.for affine.apply memref.load", since=19),
    _Rewrite(
        "fold-memref-alias-ops",
        _named(r"memref\.(subview|expand_shape|collapse_shape)"),
        "affine.apply affine.delinearize_index",
        optional=True,
    ),
    _Rewrite("scf-forall-to-for", _named(r"scf\.forall")),
    _Rewrite("affine-expand-index-ops", _named(r"affine\.(de)?linearize_index")),
    _Rewrite("lower-affine", _named(r"affine\.(for|if|parallel)"), "scf.for"),
    _Rewrite("lower-affine", _named(r"affine\.vector_.*"), "vector.load"),
    _Rewrite("lower-affine", _named(r"affine\..*"), "arith.addi memref.load"),
    _Rewrite("scf-parallel-for-to-nested-fors", _is_parallel),
    _Rewrite("convert-scf-to-cf", _is_parallel, "cf.br", until=21),
    _Rewrite("convert-scf-to-cf", lambda op: _is_parallel(op) and bool(op.results), "cf.br"),
    _Rewrite("convert-scf-to-cf", _named(r"scf\.execute_region"), "cf.br"),
    _Rewrite(
        "convert-complex-to-standard",
        _named(r"complex\.(?!(create|re|im|constant)$).*"),
        "arith.addf math.sqrt",
        optional=True,
        since=17,
    ),
    _Rewrite("arith-expand", _named(r"affine\.delinearize_index")),
    _Rewrite("arith-expand", _named(r"arith\.(ceildiv[su]i|floordivsi)"), optional=True),
    _Rewrite("test-spirv-vector-unrolling", _has_odd_vectors, "vector.extract ub.poison", optional=True),
)
"""In the order in which they run."""


class Prepared(NamedTuple):
    passes: tuple[str, ...]
    dialects: frozenset[str]
    """Those that the ops have, or that the passes may bring in."""


def prepared(
    ops: Iterable[Operation], release: Release, *, optional: bool = False, also: Collection[str] = ()
) -> Prepared:
    """With `optional`, also the passes that may not be needed. Those in `also` have run already."""
    # Only optional passes look at types.
    present = list(ops if optional else {(op.name, bool(op.results)): op for op in ops}.values())
    passes = []
    for one in _REWRITES:
        available = one.since <= release.major <= one.until and release.has_pass(one.name)
        if one.name in also or (
            available and (optional or not one.optional) and any(map(one.takes, present))
        ):
            present += map(Operation, one.makes.split())
            passes += [] if one.name in also else [one.name]
    return Prepared(tuple(dict.fromkeys(passes)), frozenset(op.dialect for op in present))


def is_rewritten(op: Operation, passes: Collection[str]) -> bool:
    """Whether one of the passes takes the op."""
    return any(one.name in passes and one.takes(op) for one in _REWRITES)
