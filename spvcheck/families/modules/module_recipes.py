"""The text and the steps of each kind of case."""

from functools import lru_cache

from spvcheck.compilers import dialect_passes
from spvcheck.compilers.recipe import (
    CutLlvmModule,
    CutModule,
    Deserialize,
    Optimize,
    Recipe,
    Serialize,
    Step,
    TranslateToLlvm,
)
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.passes import MAP_SPACES
from spvcheck.ir.program import Operation, module
from spvcheck.ir.spirv_module import DialectTypeCase, ModuleCase, SpacesCase
from spvcheck.ir.target import Target
from spvcheck.oracles.meaning import Subject
from spvcheck.semantics.kernel_text import text
from spvcheck.strategies.memref_programs import declaration

Case = DialectTypeCase | ModuleCase | SpacesCase

TARGET = "spirv.target_env"
_USELESS_TARGET = Target((1, 0), frozenset())


@lru_cache(maxsize=256)
def source(case: Case) -> str:
    """As MLIR 22 reads it."""
    return text(_top_module(case), NEWEST.major)


def _top_module(case: Case) -> Operation:
    if isinstance(case, DialectTypeCase):
        return module([declaration("f", [case.type])])
    if isinstance(case, SpacesCase):
        return case.module.set(TARGET, str(case.target) if case.target else None)
    if case.converts:
        return module([case.module])
    inner = case.module.set("vce_triple", None if case.deduces else case.target.vce)
    inner = inner.set(TARGET, str(case.target) if case.placement in ("module", "shadowing") else None)
    outside = {"enclosing": case.target, "distant": case.target, "shadowing": _USELESS_TARGET}
    top = module([module([inner]) if case.placement == "distant" else inner])
    return top.set(TARGET, str(outside[case.placement])) if case.placement in outside else top


def recipe(case: Case, release: Release) -> Recipe:
    return Recipe(release.spell(source(case)), _steps(case, release))


def _steps(case: Case, release: Release) -> tuple[Step, ...]:
    match case:
        case DialectTypeCase():
            return (Optimize(),)
        case SpacesCase():
            return (Optimize(), Optimize((f"--{MAP_SPACES}=client-api={case.client}",)))
    if case.converts:
        return (Optimize((release.pipeline(*case.passes),)), CutLlvmModule(), TranslateToLlvm())
    if not case.passes:
        return (Optimize(), Optimize(), CutModule(), Serialize(), Deserialize())
    passes = dialect_passes.nested(case.passes)
    if case.placement == "distant":
        passes = [f"builtin.module({','.join(passes)})"]
    return (Optimize((release.pipeline(*passes),)), CutModule(), Serialize())


def before_passes(case: Case) -> Subject | None:
    """For the oracle that compares meanings."""
    if isinstance(case, ModuleCase) and case.passes and not case.converts:
        return Subject(case.module, 0, case.passes)
    return None
