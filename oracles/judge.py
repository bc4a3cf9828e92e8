"""The one judge: it compiles a family's cases in batches, and asks the oracles that the family declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Generic

from spvcheck.compilers.compiler import RunRecipes
from spvcheck.compilers.recipe import Recipe, Trace
from spvcheck.compilers.releases import Release
from spvcheck.oracles import completion
from spvcheck.oracles.oracle import Case, Context, CrossCheck, Oracle, Peers
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import COSTLY, Failure, Judgement, Result, Skip

MOST_RECENT = 400


class Judge(ABC, Generic[Case]):
    oracles: Sequence[Oracle[Case]] = ()
    """Asked in this order."""
    cross_checks: Sequence[CrossCheck[Case]] = ()
    large_cases = False
    """If so, no trace is cached. A reduction compiles together only candidates that take the same steps,
    screens for hangs too, and does not compile again the candidate that ended a screening run."""

    @abstractmethod
    def recipe(self, case: Case, release: Release | None) -> Recipe:
        """The text and the steps that reproduce one case."""

    def run_recipes(self, cases: Sequence[Case], release: Release, run: RunRecipes) -> list[Trace]:
        """A trace for each case, from a compiler that reads text. Several cases may share a recipe."""
        return run([self.recipe(case, release) for case in cases])

    def compile(
        self, cases: Sequence[Case], toolchain: Toolchain, known: dict[Recipe, Trace] | None = None
    ) -> list[Trace]:
        """As one batch. Recipes in `known` are not run again, and the others are added to it."""
        traces = {} if known is None else known

        def as_text(release: Release, run: RunRecipes) -> list[Trace]:
            def run_new(recipes: Sequence[Recipe]) -> list[Trace]:
                new = [recipe for recipe in dict.fromkeys(recipes) if recipe not in traces]
                traces.update(zip(new, run(new), strict=True))
                return [traces[recipe] for recipe in recipes]

            return self.run_recipes(cases, release, run_new)

        return toolchain.compiler.compile(cases, as_text)

    def examine(self, cases: Sequence[Case], toolchain: Toolchain) -> list[Result]:
        """Compile the cases afresh as one batch, and ask every oracle."""
        compiled: dict[Recipe, Trace] = {}
        traces = self.compile(cases, toolchain, compiled)
        if len(cases) == 1:
            # A lone case is mostly the end of a reduction, whose trace the cross-checks will ask for.
            self._recent(toolchain).update(compiled)
        peers = Peers(dict(zip(cases, traces, strict=True)))
        return [self.ask(Context(*pair, toolchain, peers=peers)) for pair in zip(cases, traces, strict=True)]

    def screens(self, sought: Failure) -> bool:
        kinds = COSTLY if self.large_cases else ("crash",)
        return sought.kind in kinds and sought.evidence.get("step") == 0

    def attempt(self, cases: Sequence[Case], toolchain: Toolchain) -> Callable[[Case, Failure], Result]:
        """For reduction: answers whether one of the cases shows a certain failure.

        Nothing is compiled before the first question. Where a crash in the first step is sought, one run of
        that step clears the cases up to one that crashes, and only that one is judged.
        """
        traces: dict[Case, Trace] = {}
        peers = Peers(traces)
        cleared: set[Case] = set()
        suspects: set[Case] = set()
        recipe = cache(lambda case: self.recipe(case, toolchain.release))

        def pending(case: Case) -> list[Case]:
            rest = [one for one in cases[cases.index(case) :] if one not in traces]
            return [one for one in rest if not self.large_cases or recipe(one).steps == recipe(case).steps]

        def screen(batch: list[Case]) -> None:
            survivors, halt = toolchain.compiler.screen([recipe(one) for one in batch])
            cleared.update(batch[:survivors])
            suspects.update(batch[survivors : survivors + 1] if halt or not survivors else ())
            if halt and self.large_cases:
                traces[batch[survivors]] = Trace((), halt)

        def answer(case: Case, sought: Failure) -> Result:
            screens = self.screens(sought)
            if screens and not (case in traces or case in cleared or case in suspects):
                screen(pending(case))
            if screens and case in cleared:
                return Result()
            if case not in traces:
                batch = [case] if screens else pending(case)
                traces.update(
                    zip(batch, self.compile(batch, toolchain, self._recent(toolchain)), strict=True)
                )
            return self.ask(Context(case, traces[case], toolchain, sought, peers=peers))

        return answer

    def ask(self, context: Context[Case]) -> Result:
        """Every oracle; or, for a sought failure, those up to the last that has a say in it."""
        halt = context.trace.halt
        unsupported = halt if halt and halt.how == "unsupported" else None
        untried = tuple(completion.judge(context.trace)) if unsupported else ()
        if unsupported and context.trace.binary is None:
            return Result(untried, unsupported=unsupported)
        oracles = self.oracles
        if sought := context.sought:
            places = [place for place, oracle in enumerate(oracles) if _is_among(sought, oracle.finds)]
            oracles = oracles[: places[-1] + 1] if places else oracles
        for oracle in oracles:
            said = list(oracle.check(context))
            context.judgements += said
        said = [*context.judgements, *(one for one in untried if one not in context.judgements)]
        return Result(tuple(said), context.executed, context.divergence, context.details, unsupported)

    def confirm(self, case: Case, failure: Failure, toolchain: Toolchain) -> Judgement:
        """Run the cross-checks on a reduced case: the failure with more evidence, or a skip."""
        checks = [check for check in self.cross_checks if _is_among(failure, check.confirms)]
        if not checks:
            return failure
        context = Context(case, self.compile([case], toolchain, self._recent(toolchain))[0], toolchain)
        for check in checks:
            said = check.confirm(context, failure)
            if isinstance(said, Skip):
                return said
            failure = said
        return failure

    def _recent(self, toolchain: Toolchain) -> dict[Recipe, Trace]:
        """Candidates that differ from earlier ones in their inputs alone are not compiled again."""
        if len(toolchain.recent) > MOST_RECENT:
            toolchain.recent.clear()
        return {} if self.large_cases else toolchain.recent


def _is_among(failure: Failure, names: tuple[str, ...]) -> bool:
    return failure.kind in names or failure.property in names
