"""What an invocation of a kernel must do, whichever of the launch's it is."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, cast

import numpy as np

from spvcheck.ir.builtin import I1
from spvcheck.ir.kernel import KernelCase, extents, shape_of
from spvcheck.ir.program import Operation, Value, used_in
from spvcheck.oracles.shared_images import SharedImage
from spvcheck.oracles.source_terms import SourceWithPoison
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.ops.interfaces import held, poison_of, term_of, with_poison
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.symbolic.any_position import AnyPosition
from spvcheck.semantics.symbolic.bitvectors import is_oversized
from spvcheck.semantics.symbolic.shared_memory import WRITE
from spvcheck.semantics.symbolic.source import WITHIN_RANGES
from spvcheck.semantics.symbolic.terms import FALSE, TRUE, Term, UnmodelledError, constant

MOST_BARRIERS = 64


class _SharedMemRef:
    """In the place of a memref's array. Ops can only read and write its elements."""

    size = 0

    def __init__(self, image: SharedImage, bounds: tuple[int, ...] | None = None) -> None:
        self.image, self.bounds = image, bounds

    def __getattr__(self, _: object) -> NoReturn:
        raise UnmodelledError(f"of {self.image.memref}, only loads and stores are modelled in a launch")

    __getitem__ = __getattr__


class LaunchSource(SourceWithPoison):
    """`images` are for the arguments and the allocations that invocations share."""

    def __init__(self, case: KernelCase, position: AnyPosition, images: Mapping[Value, SharedImage]) -> None:
        self.barriers: list[Term] = []
        self.own_iterations = 0
        """The most iterations of a loop that depend on the ids alone. The bound on loops leaves them out."""
        self._position, self._images = position, images
        self._used = used_in(case.module)
        self._kind, self._reads = WRITE, True
        super().__init__(case)
        self.undefined(~position.exists)

    def position(self, axis: int) -> tuple[Any, Any, int, int]:
        at, launch = self._position, self.case.launch
        return at.thread[axis], at.group[axis], launch.workgroup[axis], launch.groups[axis]

    def barrier(self) -> None:
        if len(self.barriers) == MOST_BARRIERS:
            raise UnmodelledError(f"an invocation waits at more than {MOST_BARRIERS} barriers")
        self.barriers.append(self._position.settled(self.active, TRUE))
        for image in self._images.values():
            image.source.wait(self.barriers[-1])

    def update(self, op: Operation, meaning: Callable[..., Array], *operands: Array, commutes: bool) -> Array:
        if commutes:
            self._kind, self._reads = f"{op.name} {entry_of(op).variant(op)}", op.result in self._used
        old = meaning(self, op, *operands)
        self._kind, self._reads = WRITE, True
        return old

    def iterations(self) -> Callable[[Term], Term]:
        bounded, own = super().iterations(), set[Term]()

        def grant(wanted: Term) -> Term:
            if not self._position.decides(wanted):
                return bounded(wanted)
            own.add(wanted := self._position.settled(wanted, self.active))
            self.own_iterations = max(self.own_iterations, len(own - {TRUE, FALSE}))
            return wanted

        return grant

    def demanded(self, array: Array) -> Array:
        plain = super().demanded(array)
        is_condition = plain.shape == (1,) and plain[0].width == I1.width
        return held(self._position.settled(plain[0], self.active)) if is_condition else plain

    def evaluate(self, op: Operation, operands: list[Array]) -> Array | Sequence[Array]:
        if op.results and op.results[0] in self._images:
            return cast(Array, _SharedMemRef(self._images[op.result]))
        return super().evaluate(op, operands)

    def define(self, value: Value, array: Array) -> None:
        if _shared(array):
            self.values[value] = array
        else:
            super().define(value, array)

    def written(self, memory: Array) -> Array:
        """Workgroup memory that was never written holds anything, but the same as the binary's."""
        return memory if _shared(memory) else super().written(memory)

    def read(self, array: Array, indices: Sequence[Array], written: Array | None = None) -> Array:
        if not (shared := _shared(array)):
            return super().read(array, indices, written)
        image, scalars = shared.image, []
        for address in self._addresses(image, indices):
            memory = image.source
            field = (
                memory.read(self.active, address) if self._reads else memory.at(address, len(self.barriers))
            )
            self.undefined(~image.is_well_formed(term_of(field)) & ~poison_of(field))
            scalars.append(with_poison(scalar := image.decoded(term_of(field)), poison_of(field)))
            if shared.bounds and not memory.writes:
                low, high = shared.bounds
                self.limits[WITHIN_RANGES] = None
                self.undefined(
                    constant(min(high - low, (1 << scalar.width) - 1), scalar.width).ult(scalar - low)
                )
        return np.array(scalars, object).reshape(1, *extents(image.memref.element))

    def write(
        self, array: Array, indices: Sequence[Array], part: Array, written: Array | None = None
    ) -> None:
        if not (shared := _shared(array)):
            super().write(array, indices, part, written)
            return
        image = shared.image
        for address, scalar in zip(self._addresses(image, indices), part.flat, strict=True):
            field = with_poison(image.stored(term_of(scalar)), poison_of(scalar))
            image.source.write(self._kind, self.active, address, field)

    def _addresses(self, image: SharedImage, indices: Sequence[Array]) -> list[Term]:
        self._spend(len(image.source.writes) // 8)
        for (index,), size in zip(indices, shape_of(image.memref), strict=True):
            self.undefined(is_oversized(index, size))
        return image.addresses([index for (index,) in indices])

    def _supplied(self, value: Value, bounds: tuple[int, ...] | None) -> Array:
        if value not in self._images:
            return super()._supplied(value, bounds)
        if None in (self._images[value].memref.shape or ()):
            self.limits["dynamic dimensions of the size that is run"] = None
        return cast(Array, _SharedMemRef(self._images[value], bounds))


def _shared(array: object) -> _SharedMemRef | None:
    return array if isinstance(array, _SharedMemRef) else None
