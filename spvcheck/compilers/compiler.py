"""What the judge needs from a compiler."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from spvcheck.compilers.recipe import Halt, Recipe, Trace
from spvcheck.compilers.releases import Release
from spvcheck.tools.discovery import MlirTools

RunRecipes = Callable[[Sequence[Recipe]], list[Trace]]
AsText = Callable[[Release, RunRecipes], list[Trace]]
"""Writes a batch of cases as recipes for a release, has those run, and gives each case's trace."""


class Compiler(Protocol):
    """It is constructed from what `find_tools` found, and the release that those tools are."""

    buffer_arguments_only: bool = True
    """Whether every argument of a kernel gets a binding, which Vulkan allows only on buffers."""

    @staticmethod
    def find_tools(release: int | None, path: str | None) -> MlirTools | None:
        """Find or install the programs that it runs, if any."""
        return None

    def compile(self, cases: Sequence[object], as_text: AsText) -> list[Trace]:
        """A trace for each case. A case that this compiler cannot take halts as `unsupported`."""

    def screen(self, recipes: Sequence[Recipe]) -> tuple[int, Halt | None]:
        """How many recipes finish their first step in one run, and the crash or hang that ends the run."""
        return 0, None

    def stand_in(self, recipe: Recipe) -> str | None:
        """What runs in the place of the recipe's passes, if that can hide a fault of theirs."""
        return None

    def own_patterns(self, recipe: Recipe) -> list[str]:
        """The patterns that such a stand-in applies, and that are not MLIR's."""
        return []

    def hurrying(self) -> AbstractContextManager[None]:
        """Use shorter timeouts, which are enough to confirm a known hang."""
        return nullcontext()
