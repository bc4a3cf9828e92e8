"""The text and the steps of each kind of case."""

from spvcheck.compilers.recipe import CutModule, Deserialize, Optimize, Recipe, Serialize, Step
from spvcheck.compilers.releases import Release
from spvcheck.families.passes import MAP_SPACES
from spvcheck.ir.memref_programs import SpacesCase
from spvcheck.ir.module_text import case_text
from spvcheck.ir.modules import DECORATE_LAYOUT, DialectTypeCase, ModuleCase

Case = DialectTypeCase | ModuleCase | SpacesCase

DECLARATION = "func.func private @f("


def source(case: Case) -> str:
    """As MLIR 22 reads it."""
    match case:
        case DialectTypeCase():
            return f"module {{\n  {DECLARATION}{case.type})\n}}\n"
        case ModuleCase():
            return case_text(case)
    return str(case)


def recipe(case: Case, release: Release) -> Recipe:
    return Recipe(release.spell(source(case)), _steps(case, release))


def _steps(case: Case, release: Release) -> tuple[Step, ...]:
    match case:
        case DialectTypeCase():
            return (Optimize(),)
        case SpacesCase():
            return (Optimize(), Optimize((f"--{MAP_SPACES}=client-api={case.client}",)))
    if not case.passes:
        return (Optimize(), Optimize(), CutModule(), Serialize(), Deserialize())
    # The layout pass runs on the module that encloses the `spirv.module`, and the others on that itself.
    outer = [name for name in case.passes if name == DECORATE_LAYOUT]
    inner = ",".join(name for name in case.passes if name != DECORATE_LAYOUT)
    passes = [*outer, *([f"spirv.module({inner})"] if inner else [])]
    if case.placement == "distant":
        passes = [f"builtin.module({','.join(passes)})"]
    return (Optimize((release.pipeline(*passes),)), CutModule(), Serialize())
