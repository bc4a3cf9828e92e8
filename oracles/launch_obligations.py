"""What must hold for a binary to do all that a launch of its kernel says.

One invocation with unknown ids stands for all. In each phase between barriers it must leave shared memory
as the source does, whatever the phase began with. That suffices if no two invocations communicate within a
phase, which is shown for a second invocation with unknown ids of its own.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, starmap, zip_longest

from spvcheck.ir.binary import name
from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Value
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.oracles.launch_source import LaunchSource
from spvcheck.oracles.obligations import SPARE_ITERATIONS, BufferImage, Goal, Obligations
from spvcheck.oracles.shared_images import SharedImage
from spvcheck.runtimes.cells import CellLayout, load
from spvcheck.semantics.host_buffers import ARGUMENT, Buffer
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.interfaces import term_of
from spvcheck.semantics.ops.memory import WORKGROUP
from spvcheck.semantics.spirv.any_invocation import AnyInvocation, instructions_of
from spvcheck.semantics.spirv.launch_state import LaunchState
from spvcheck.semantics.spirv.loading import LoadedBinary
from spvcheck.semantics.spirv.storage import ATOMICS
from spvcheck.semantics.symbolic.any_position import WIDTH, AnyPosition
from spvcheck.semantics.symbolic.evaluation import Substitution
from spvcheck.semantics.symbolic.shared_memory import READ, WRITE, SharedAccess, SharedMemory
from spvcheck.semantics.symbolic.source import MOST_ITERATIONS
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError, all_of, any_of, variable

MOST_PAIRS = 2000
"""Of accesses to one memref that no barrier is sure to order."""
NO_BARRIER = ", with no barrier between them"
"""Ends the reason of a race within a workgroup."""

_BUFFER_CLASSES = ("StorageBuffer", "Uniform", "PushConstant", "CrossWorkgroup", "PhysicalStorageBuffer")
_SOURCE_COMMUNICATES = "invocations of the source may communicate without a barrier between them"
_BINARY_COMMUNICATES = (
    "invocations of the binary may communicate: one reads or updates a word that another updates atomically"
)
_BARRIERS_DIFFER = "the binary does not wait at the same barriers as the source"

Clash = Callable[[SharedAccess, SharedAccess], Term]
"""When the order of a write and another invocation's access to the same place matters."""


class LaunchObligations(Obligations):
    source: LaunchSource

    def __init__(self, case: KernelCase, binary: bytes) -> None:
        if case.results:
            raise UnmodelledError("all invocations store the results in one place")
        self.position, other = AnyPosition(case.launch, "own"), AnyPosition(case.launch, "other")
        loaded, layouts = load(case, binary)
        self.shared = _shared_images(case, loaded, layouts, self.position)
        images = {image.layout.buffer.memref: image for image in self.shared.values()}
        self.source = source = LaunchSource(case, self.position, images)
        inputs = {
            id: BufferImage(id, layout, source).before
            for id, layout in layouts.items()
            if id not in self.shared
        }
        run = LaunchState(loaded, MOST_ITERATIONS + SPARE_ITERATIONS + source.own_iterations)
        AnyInvocation(run, self.position, {id: one.binary for id, one in self.shared.items()}).finish(inputs)

        renamed = dict(zip(self.position.counts, other.counts, strict=True))
        renamed |= {one: variable(f"other {one.name}", one.width) for one in run.hazards.values}
        self._other = Substitution(renamed)
        self._same_group = all_of(map(Term.eq, self.position.group, other.group))
        self._same_thread = all_of(map(Term.eq, self.position.thread, other.thread))
        self._address = variable("address", WIDTH)
        self.choices = [*self.position.counts, *other.counts, self._address]
        """The variables that are no inputs: they choose two invocations, and a place to compare."""

        theirs = next((one.binary.barriers for one in self.shared.values()), source.barriers)
        self._conclude(run, list(self._effects(source.barriers[: len(theirs)])))
        # A loop of the binary is unrolled further, so it may end with barriers that are never reached.
        unmatched = any_of(starmap(Term.__xor__, zip_longest(theirs, source.barriers, fillvalue=FALSE)))
        both = self._other(source.defined)
        in_source = any_of(when for one in images.values() for when in self._meet(one.source, self._conflict))
        if races := list(self._races(both & ~in_source)):
            self.stages.insert(0, races)
        atomics = any_of(when for one in images.values() for when in self._meet(one.binary, self._interferes))
        self.doubts = {
            _SOURCE_COMMUNICATES: both & in_source,
            _BINARY_COMMUNICATES: both & atomics,
            _BARRIERS_DIFFER: unmatched,
            "a barrier of the source may not be reached by its whole workgroup": both
            & self._same_group
            & any_of(one ^ self._other(one) for one in source.barriers),
        }
        self.has_barriers = bool(source.barriers)
        groups, workgroup = ("x".join(map(str, one)) for one in (case.launch.groups, case.launch.workgroup))
        self.extent = f"; for every invocation of {groups} workgroups of {workgroup}, and none races"

    def _effects(self, barriers: Sequence[Term]) -> Iterator[Goal]:
        for phase, reached in enumerate([*barriers, TRUE]):
            is_last = phase == len(barriers)
            for image in self.shared.values():
                if image.binary.is_buffer or not is_last:
                    differs, seen = image.compared(self._address, phase, is_last=is_last)
                    yield Goal(reached & self._address.ult(image.source.size) & differs, seen)

    def _races(self, given: Term) -> Iterator[Goal]:
        found: dict[str, Term] = {}
        for image in self.shared.values():
            place = "a buffer" if image.binary.is_buffer else "workgroup memory"
            reasons = (
                f"two invocations race on {place}{NO_BARRIER}",
                f"two workgroups race on {place}",
            )
            for why, when in zip(reasons, self._meet(image.binary, self._is_race), strict=True):
                found[why] = found.get(why, FALSE) | when
        return (Goal(given & when, when, why) for why, when in found.items() if (given & when) is not FALSE)

    def _meet(self, memory: SharedMemory, clash: Clash) -> tuple[Term, Term]:
        """When the two invocations clash with nothing to order them: in one workgroup, and in two."""
        across_groups = memory.is_buffer and self._same_group is not TRUE
        pairs = (pair for pair in memory.pairs() if across_groups or pair[2] is not TRUE)
        within: dict[Term, None] = {}
        across: dict[Term, None] = {}
        for write, other, is_ordered in islice(pairs, MOST_PAIRS):
            if (matters := clash(write, other)) is not FALSE:
                meet = (
                    write.address.eq(self._other(other.address)) & write.reached & self._other(other.reached)
                )
                within[meet & matters & ~is_ordered] = across[meet & matters] = None
        if next(pairs, None):
            raise UnmodelledError(f"more than {MOST_PAIRS} pairs of accesses to one memref may race")
        return (
            self._same_group & ~self._same_thread & any_of(within),
            ~self._same_group & any_of(across) if across_groups else FALSE,
        )

    def _is_race(self, write: SharedAccess, other: SharedAccess) -> Term:
        """Stores of the same value do not race."""
        if write.kind == other.kind == WRITE:
            return ~term_of(write.left).eq(self._other(term_of(other.left)))
        return TRUE if WRITE in (write.kind, other.kind) else FALSE

    def _conflict(self, write: SharedAccess, other: SharedAccess) -> Term:
        """In the source, which gives a name only to atomics that leave the same in any order."""
        return self._is_race(write, other) if write.kind == other.kind else TRUE

    def _interferes(self, write: SharedAccess, other: SharedAccess) -> Term:
        """When an atomic instruction changes what another access reads, or does not commute with it."""
        if WRITE in (write.kind, other.kind) or (write.kind == other.kind and "Exchange" not in write.kind):
            return FALSE
        if other.kind == READ:
            return TRUE

        def ours(old: Term) -> Term:
            return ATOMICS[write.kind](old, *write.operands)

        def theirs(old: Term) -> Term:
            return ATOMICS[other.kind](old, *map(self._other, other.operands))

        word = variable(f"word of {term_of(write.left).width} bits", term_of(write.left).width)
        return ~ours(theirs(word)).eq(theirs(ours(word)))


def _shared_images(
    case: KernelCase, binary: LoadedBinary, layouts: Mapping[int, CellLayout], position: AnyPosition
) -> dict[int, SharedImage]:
    """By the binary's ids. Allocations and Workgroup variables are paired in order of first use."""
    images = {}
    for id, layout in layouts.items():
        pointer = binary.types.type_of(id)
        if not isinstance(pointer, PointerType) or pointer.storage_class not in _BUFFER_CLASSES:
            raise UnmodelledError(f"an argument that is {pointer} is not modelled in a launch")
        if layout.buffer.role == ARGUMENT:
            images[id] = SharedImage(id, layout, position.group, is_buffer=True)
    made = {
        op.result for op in case.operations if entry_of(op).kind == "allocation" and _is_shared(op.result)
    }
    allocations = dict.fromkeys(one for op in case.operations for one in op.operands if one in made)
    declared = {
        one.operands[1] for one in binary.globals if name("StorageClass", one.operands[2]) == "Workgroup"
    }
    uses = (one.operands[at] for one in instructions_of(binary) for at in one.uses())
    variables = dict.fromkeys(id for id in uses if id in declared)
    if len(variables) != len(allocations):
        raise UnmodelledError("the binary's Workgroup variables do not match the source's allocations")
    for id, value in zip(variables, allocations, strict=True):
        layout = CellLayout(Buffer(value, ARGUMENT, (value,)), binary.types.type_of(id), case.options)
        images[id] = SharedImage(id, layout, position.group, is_buffer=False)
    return images


def _is_shared(allocated: Value) -> bool:
    return isinstance(allocated.type, MemRefType) and allocated.type.space == WORKGROUP
