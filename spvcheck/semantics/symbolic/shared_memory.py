"""Memory that invocations share, as one of them sees it if it races with no other.

Barriers divide its run into phases. In each it sees what the phase began with, and its own writes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from spvcheck.semantics.ops.interfaces import Poisonable, selected
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, any_of

READ, WRITE = "read", "write"


@dataclass(frozen=True)
class SharedAccess:
    kind: str
    """`READ`, `WRITE`, or the name of an atomic."""
    reached: Term
    address: Term
    phase: int
    left: Term | Poisonable = FALSE
    """What it writes."""
    operands: tuple[Term, ...] = ()
    """Of an atomic instruction."""


@dataclass
class SharedMemory:
    size: int
    is_buffer: bool
    """Else each workgroup has its own."""
    initial: Callable[[int, Term], Term]
    """What a phase begins with, at an address."""
    barriers: list[Term] = field(default_factory=list)
    """When the invocation waits at each barrier so far."""
    orders: list[Term] = field(default_factory=list)
    """When each of them orders accesses to this memory."""
    reads: dict[SharedAccess, None] = field(default_factory=dict)
    writes: list[SharedAccess] = field(default_factory=list)

    def wait(self, reached: Term, *, orders: bool = True) -> None:
        self.barriers.append(reached)
        self.orders.append(reached if orders else FALSE)

    def read(self, reached: Term, address: Term) -> Term | Poisonable:
        self.reads[SharedAccess(READ, reached, address, len(self.barriers))] = None
        return self.at(address, len(self.barriers))

    def write(
        self, kind: str, reached: Term, address: Term, left: Term | Poisonable, *operands: Term
    ) -> None:
        self.writes.append(SharedAccess(kind, reached, address, len(self.barriers), left, operands))

    def at(self, address: Term, phase: int) -> Term | Poisonable:
        """At the end of a phase, or so far in the last."""
        # Memory that no invocation has written yet still holds what the host gave.
        unchanged = self.writes[0].phase if self.writes else phase
        start = next((one for one in range(phase, unchanged, -1) if self.barriers[one - 1] is TRUE), 0)
        value: Term | Poisonable = self.initial(start, address)
        for one in range(max(start, unchanged), phase + 1):
            if one > max(start, unchanged):
                value = selected(self.barriers[one - 1], self.initial(one, address), value)
            for write in self.writes:
                if write.phase == one:
                    value = selected(write.reached & write.address.eq(address), write.left, value)
        return value

    def is_written(self, address: Term, phase: int) -> Term:
        return any_of(one.reached & one.address.eq(address) for one in self.writes if one.phase <= phase)

    def pairs(self) -> Iterator[tuple[SharedAccess, SharedAccess, Term]]:
        """Each write with each access, and when a barrier lies between them."""
        for number, write in enumerate(self.writes):
            others: Sequence[SharedAccess] = [*self.writes[number:], *self.reads]
            for other in others:
                first, last = sorted((write.phase, other.phase))
                between = self.orders[first:last]
                yield write, other, TRUE if TRUE in between else any_of(between)
