"""Which batches a campaign runs, in which order, and what each may know of the earlier ones."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from spvcheck.records import Count

CYCLE = ("kernels", "modules", "kernels", "kernels", "types")
OPENING = ("types", "kernels", "types", "modules", "kernels")
"""Types are the quickest to test and to reduce, so they go first."""
RAMP = (8, 2)
"""A family's first batches are this many times smaller, so that the commonest faults are learned soon."""
FIRST_LAG = 6


def horizon(number: int) -> int:
    """Under `--cases`, batch `number` waits for the batches below this number, and is given their signatures.

    The lag grows with the number, so that many workers are soon kept busy. A fault that first shows late
    is rare, and so it is seldom reduced twice during the lag.
    """
    return max(0, number - number // 3 - FIRST_LAG + 1)


@dataclass(frozen=True)
class Slot:
    number: Count
    family: str
    ordinal: Count
    count: Count


@dataclass
class Plan:
    """Batches are numbered as they are first handed out. Those not in `pending` are done."""

    issued: Count = 0
    turn: Count = 0
    """The position in `OPENING`, and then in `CYCLE`."""
    ordinals: Counter[str] = field(default_factory=Counter)
    tested: Counter[str] = field(default_factory=Counter)
    pending: list[Slot] = field(default_factory=list)

    def slots(self, sizes: Mapping[str, int], cases: int | None) -> Iterator[Slot]:
        """The batches to run, first those that an earlier run left. `sizes` has each family's batch size."""
        left = self._fit(sizes, cases)
        assigned = self.tested.copy()
        for slot in left:
            assigned[slot.family] += slot.count
        yield from left
        opening, cycle = _with_others(OPENING, sizes), _with_others(CYCLE, sizes)
        quotas = None if cases is None else _quotas(sizes, cases)
        while cases is None or assigned.total() < cases:
            name = (opening if self.turn < len(opening) else cycle)[self.turn % len(cycle)]
            self.turn += 1
            if name not in sizes:
                continue
            ordinal = self.ordinals[name]
            count = max(1, sizes[name] // (RAMP[ordinal] if ordinal < len(RAMP) else 1))
            if cases is not None and quotas is not None:
                count = min(count, quotas[name] - assigned[name], cases - assigned.total())
            if count > 0:
                slot = Slot(self.issued, name, ordinal, count)
                self.pending.append(slot)
                self.issued += 1
                self.ordinals[name] += 1
                assigned[name] += count
                yield slot

    def finish(self, number: int, tested: int) -> None:
        slot = next(one for one in self.pending if one.number == number)
        self.pending.remove(slot)
        self.tested[slot.family] += tested

    def _fit(self, sizes: Mapping[str, int], cases: int | None) -> list[Slot]:
        """Trim the pending batches to this run's families and total."""
        kept: list[Slot] = []
        for slot in self.pending:
            count = slot.count
            if cases is not None:
                count = min(count, cases - self.tested.total() - sum(one.count for one in kept))
            if slot.family in sizes and count > 0:
                kept.append(replace(slot, count=count))
        self.pending = kept.copy()
        return kept


def _with_others(order: tuple[str, ...], sizes: Mapping[str, int]) -> tuple[str, ...]:
    """A family that only some subjects have is what they are tested for, and gets every other turn."""
    others = [name for name in sizes if name not in order]
    return tuple(name for turn in order for name in (turn, *others))


def _quotas(sizes: Mapping[str, int], cases: int) -> dict[str, int]:
    """Split the cases among the families in proportion to their time. Each family gets some."""
    weights = {name: size * _with_others(CYCLE, sizes).count(name) for name, size in sizes.items()}
    least = min(8, cases // len(sizes))
    rest = cases - least * len(sizes)
    quotas = {name: least + rest * weight // sum(weights.values()) for name, weight in weights.items()}
    quotas[max(sorted(weights), key=weights.__getitem__)] += cases - sum(quotas.values())
    return quotas
