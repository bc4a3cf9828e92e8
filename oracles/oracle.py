"""What the judge needs from an oracle, and what oracles share about one case."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Generic, Protocol, TypeVar

from spvcheck.compilers.recipe import Trace
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement

Case = TypeVar("Case")
Fact = TypeVar("Fact")


@dataclass
class Peers(Generic[Case]):
    """Cases that were compiled together."""

    traces: dict[Case, Trace] = field(default_factory=dict)
    facts: dict[tuple[object, Case], Any] = field(default_factory=dict)


@dataclass(slots=True)
class Context(Generic[Case]):
    """One compiled case. The fields from `judgements` to `details` become its `Result`."""

    case: Case
    trace: Trace
    toolchain: Toolchain
    sought: Failure | None = None
    """The failure that a reduction is after."""
    judgements: list[Judgement] = field(default_factory=list)
    """What earlier oracles have said. One that knows better may withdraw some."""
    executed: bool = False
    divergence: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    facts: dict[object, Any] = field(default_factory=dict)
    peers: Peers[Case] = field(default_factory=Peers)

    @property
    def release(self) -> Release:
        """The reference follows the newest."""
        return self.toolchain.release or NEWEST


def shared(compute: Callable[[Context[Case]], Fact]) -> Callable[[Context[Case]], Fact]:
    """For what several oracles need: it is computed once for each case, when the first of them asks."""

    @wraps(compute)
    def get(context: Context[Case]) -> Fact:
        if compute not in context.facts:
            context.facts[compute] = compute(context)
        fact: Fact = context.facts[compute]
        return fact

    return get


def batched(
    compute: Callable[[dict[Case, Trace], Toolchain], dict[Case, Fact]],
) -> Callable[[Context[Case]], Fact]:
    """For what takes a run of a tool: it is computed for the whole batch, when the first case asks."""

    @wraps(compute)
    def get(context: Context[Case]) -> Fact:
        facts = context.peers.facts
        if (compute, context.case) not in facts:
            traces = {**context.peers.traces, context.case: context.trace}
            new = {case: trace for case, trace in traces.items() if (compute, case) not in facts}
            found = compute(new, context.toolchain)
            facts |= {(compute, case): found[case] for case in new}
        fact: Fact = facts[compute, context.case]
        return fact

    return get


@shared
def printed(context: Context[Any]) -> list[str]:
    """The texts that the steps printed, in the newest release's spelling."""
    return [context.release.unspell(one) for one in context.trace.outputs if isinstance(one, str)]


class Oracle(Protocol[Case]):
    finds: tuple[str, ...]
    """The kinds, or the properties, of the failures that it reports or withdraws."""

    def check(self, context: Context[Case]) -> Iterable[Judgement]:
        """Nothing, where its property holds or does not apply."""


class CrossCheck(Protocol[Case]):
    """A second opinion that is too costly for any but a reduced case."""

    confirms: tuple[str, ...]
    """The kinds, or the properties, of the failures that it is asked about."""

    def confirm(self, context: Context[Case], failure: Failure) -> Judgement:
        """The failure with more evidence, or a skip if it is not the compiler's."""
