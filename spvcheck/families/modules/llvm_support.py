"""What a build's convert-spirv-to-llvm declines. It is asked op by op, as one op stops a whole module."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.ir import spirv_dialect
from spvcheck.ir.builtin import Type
from spvcheck.ir.program import Operation, module
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.spirv_module import TO_LLVM, declared_type
from spvcheck.semantics.kernel_text import text
from spvcheck.tools.discovery import MlirTools

Aspects = frozenset[str]
Sample = tuple[Operation, Callable[[], Operation]]
"""An op, and how to make a module that has little else."""

_ENUMERANT = re.compile(r"#spirv\.\w+<[\w|]+>")
_SAMPLES_OF_EACH = 3


def aspects(op: Operation) -> Aspects:
    """What a pattern may decline an op for: its name, its enumerants, and the kinds of its types."""
    found = {op.name, *(f"{op.name} {one}" for _, one in op.attributes if _ENUMERANT.fullmatch(one))}
    found.update(*(_kinds(one.type) for one in (*op.operands, *op.results)))
    if op.symbol and not op.regions and isinstance(pointer := declared_type(op), PointerType):
        found |= {f"{op.name} in {pointer.storage_class}", *_kinds(pointer)}
        found.update(f"{op.name} with {name}" for name, _ in op.attributes)
    if op.results and isinstance(result := op.result.type, spirv_dialect.SpirvType):
        found.add(f"{op.name} of {type(result).__name__}")
    return frozenset(found)


@lru_cache(maxsize=4096)
def _kinds(whole: Type) -> Aspects:
    parts = spirv_dialect.walk(whole)
    return frozenset(type(part).__name__ for part in parts if isinstance(part, spirv_dialect.SpirvType))


def declined(samples: Iterable[Sample], tools: MlirTools, release: Release) -> Aspects:
    """The fewest aspects that explain the refusals."""
    seen, probes = Counter[str](), list[tuple[Aspects, str]]()
    for op, alone in samples:
        if any(seen[one] < _SAMPLES_OF_EACH for one in aspects(op)):
            seen.update(own := aspects(op))
            probes.append((own, release.spell(text(module([alone()]), NEWEST.major))))
    steps = (Optimize((release.pipeline(TO_LLVM),)),)
    traces = MlirOpt(tools, release).run([Recipe(source, steps) for _, source in probes])
    endings = [(own, trace.halt and trace.halt.how) for (own, _), trace in zip(probes, traces, strict=True)]
    taken = frozenset[str]().union(*(own for own, how in endings if how not in ("rejected", "unparsed")))
    unexplained, found = [own - taken for own, how in endings if how == "rejected"], set[str]()
    while counts := Counter(one for own in unexplained for one in sorted(own)):
        found.add(commonest := counts.most_common(1)[0][0])
        unexplained = [own for own in unexplained if commonest not in own]
    return frozenset(found)
