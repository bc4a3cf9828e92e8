"""What must hold for a binary to do all that its kernel says: both run on terms, over the same buffers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spvcheck.ir.builtin import FloatType, ScalarType
from spvcheck.ir.kernel import KernelCase, scalar_of
from spvcheck.oracles.source_terms import SourceWithPoison
from spvcheck.runtimes.buffers import HostBuffer
from spvcheck.runtimes.cells import CellLayout, load
from spvcheck.semantics.host_buffers import OUTPUT
from spvcheck.semantics.spirv import scheduler
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.storage import Cells
from spvcheck.semantics.symbolic import ieee754
from spvcheck.semantics.symbolic.source import MOST_ITERATIONS, Source
from spvcheck.semantics.symbolic.terms import FALSE, Term, UnmodelledError, concat, variable

OF_POISON = ", where the source only gives poison"
"""Ends the reason of undefined behaviour on inputs for which an op of the source gives poison."""

SPARE_ITERATIONS = 2
"""A binary may test its loops' conditions elsewhere than the source does."""


@dataclass(frozen=True)
class Goal:
    broken: Term
    seen: Term
    """What the binary gives, which an undefined value may or may not reach."""
    undefined: str | None = None
    """The undefined behaviour that this goal rules out; None for one about the buffers."""


class Obligations:
    """Raises UnmodelledError or CannotRunError for a kernel or binary that the prover does not support."""

    extent = ""
    """What a proof says of the launch."""
    has_barriers = False

    def __init__(self, case: KernelCase, binary: bytes) -> None:
        self.source = source = SourceWithPoison(case)
        loaded, layouts = load(case, binary)
        images = [BufferImage(number, layout, source) for number, layout in enumerate(layouts.values())]
        run = LaunchState(loaded, MOST_ITERATIONS + SPARE_ITERATIONS)
        before = {id: image.before for id, image in zip(layouts, images, strict=True)}
        after = zip(images, scheduler.launch(run, before).values(), strict=True)
        self._conclude(run, [goal for image, cells in after for goal in image.goals(cells)])

    @property
    def goals(self) -> list[Goal]:
        return [goal for stage in self.stages for goal in stage]

    def _conclude(self, run: LaunchState, effects: Sequence[Goal]) -> None:
        source, hazards = self.source, run.hazards.behaviour.items()
        goals = [*(Goal(when & ~source.poisons, when, why) for why, when in hazards), *effects]
        of_poison = [Goal(when & source.poisons, when, why + OF_POISON) for why, when in hazards]
        self.stages = [[goal for goal in stage if goal.broken is not FALSE] for stage in (goals, of_poison)]
        """Undefined behaviour for poison comes last. It is common, and would hide other faults."""
        self.undefined_values = run.hazards.values
        self.unfinished = run.unfinished


class BufferImage:
    """One buffer's cells as terms. Bits that belong to no element may be anything, and so may poison."""

    def __init__(self, number: int, layout: CellLayout, source: Source) -> None:
        self.layout, self.host = layout, layout.host
        self._number, self._buffer, self._places, self._source = number, layout.buffer, layout.places, source
        if len(set(self._places)) < len(self._places) or max(self._places)[0] >= layout.count:
            raise UnmodelledError(
                f"the elements of {self._buffer.memref.type} overlap, or overrun their array"
            )
        self._gaps: list[tuple[int, int, Term]] = []
        self.before = self._fill(layout.count)

    def _fill(self, count: int) -> Cells:
        given = [
            stored_form(self.host, term, scalar_of(value.type))
            for value in self._buffer.values
            for term in self._source.inputs.get(value.id, ())
        ]
        if self._buffer.role == OUTPUT:
            width = self.host.stored.width
            given = [variable(f"old {self._number}.{at}", width) for at in range(len(self._places))]
        held: list[dict[int, Term]] = [{} for _ in range(count)]
        for (cell, low), term in zip(self._places, given, strict=True):
            held[cell][low] = term
        for cell, pieces in enumerate(held):
            low = 0
            for end in [*sorted(pieces), self.layout.width]:
                if low < end:
                    pieces[low] = variable(f"gap {self._number}.{cell}.{low}", end - low)
                    self._gaps.append((cell, low, pieces[low]))
                low = end + self.host.stored.width
        return tuple(concat(pieces[low] for low in sorted(pieces)) for pieces in held)

    def goals(self, after: Cells) -> Iterator[Goal]:
        expected = (
            (*_as_kept(self.host, term, scalar_of(value.type)), poison)
            for value in self._buffer.values
            for term, poison in zip(
                self._source.values[value].flat, self._source.poisoned[value].flat, strict=True
            )
        )
        for (cell, low), (wanted, scalar, poison) in zip(self._places, expected, strict=True):
            stored = after[cell].bits(low, self.host.stored.width)
            seen = ~stored.eq(0) if wanted.width == 1 else stored.zext(wanted.width)
            encoding = ieee754.ENCODINGS.get(str(scalar))
            same = encoding.same if encoding else Term.eq
            yield Goal(~same(seen, wanted) & ~poison, seen)
        for cell, low, gap in self._gaps:
            seen = after[cell].bits(low, gap.width)
            yield Goal(~seen.eq(gap), seen)


def stored_form(host: HostBuffer, term: Term, scalar: ScalarType) -> Term:
    """The bits that the host writes for a scalar."""
    term, _ = _as_kept(host, term, scalar)
    return (term.zext if term.width == 1 else term.sext)(host.stored.width)


def _as_kept(host: HostBuffer, term: Term, scalar: ScalarType) -> tuple[Term, ScalarType]:
    """A float may travel in, and be stored as, a wider one."""
    kept = host.stored if isinstance(host.stored, FloatType) else host.source
    if isinstance(scalar, FloatType) and kept != scalar:
        return ieee754.encoding_of(kept).from_float(term, ieee754.encoding_of(scalar)).value, kept
    return term, scalar
