"""The machine that gives ops their meaning, for all of a kernel's input vectors at once."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from math import prod
from typing import Any, Self

import numpy as np

from spvcheck.ir.builtin import FloatType, Type
from spvcheck.ir.kernel import KernelCase, extents, is_memref, scalar_of
from spvcheck.ir.program import Operation, Region, Value
from spvcheck.semantics.dataflow import written_arguments
from spvcheck.semantics.expectation import Expectation, Loss, Outcome, by_trial
from spvcheck.semantics.inputs import Inputs
from spvcheck.semantics.marks import POISON, UNPROMISED, marked, split
from spvcheck.semantics.ops import ENTRIES, reals, specials
from spvcheck.semantics.ops.casts import from_bits
from spvcheck.semantics.ops.definition import wrap
from spvcheck.semantics.ops.integers import choose
from spvcheck.semantics.ops.interfaces import Machine
from spvcheck.semantics.ops.reals import Array
from spvcheck.semantics.ops.specials import FLOAT_CONTROLS
from spvcheck.semantics.outcomes import has_outcomes, outcomes_of

MOST_ITERATIONS = 200
"""Of all loops together. Trials that need more are dropped: some drivers cut long loops short silently."""
FIXED_ITERATIONS = 10
"""This many count as one in a loop whose bounds are the same for all inputs."""
PASSES, MOST_DATA_ITERATIONS = 4, 30_000
"""Loops that all trials run alike may also go over the kernel's buffers this often, up to this many steps."""

UNWRITTEN, SUPPLIED, STORED = map(np.int8, range(3))
"""What `written` says of a scalar in memory."""

_MARKING = {POISON: "gives poison", UNPROMISED: "gives a result that Vulkan does not specify"}
_Losses = dict[tuple[int, str], tuple[Loss, Array]]
"""By the `id` of the op and what it does: the rows that it happens in."""


class Interpreter(Machine):
    """A row of an array is one invocation in one trial."""

    false, true = UNWRITTEN, SUPPLIED
    notes_outcomes = True

    def __init__(
        self, case: KernelCase, inputs: Inputs, copies: int = 1, most_iterations: int = MOST_ITERATIONS
    ) -> None:
        super().__init__(case)
        self.inputs = inputs
        self._vectors = max(map(len, inputs.values()), default=1)
        self.trials = self._vectors * copies
        self.active: Array = np.ones(self.trials, bool)
        self.is_undefined: Array = np.zeros(self.trials, bool)
        self.is_unpromised: Array = np.zeros(self.trials, bool)
        self.spoiled: dict[int, list[Array]] = {}
        """By the `id` of an argument or an outermost op: the trials or lanes that it spoiled."""
        self.loops_too_long = False
        self._most_iterations, self._iterations = most_iterations, np.zeros(self.trials, np.intp)
        self._steps = np.zeros(self.trials, np.intp)
        """How many iterations each row has run. `_iterations` has what they count as."""
        self._doubtful: Array = np.zeros(self.trials, bool)
        """The rows in which the device may have taken another branch than the source."""
        self._bypassed: Array = np.zeros(self.trials, bool)
        """Those of them in which the source does not come here."""
        self._has_marks = False
        self._operand_marks: list[Array | None] = []
        self._result_marks: list[Array] = []
        self._outcomes: dict[Outcome, Array] = {}
        self._observed: set[int] = set()
        """The ops, by `id`, that have reached every outcome in every trial."""
        self._indices: deque[tuple[Array, Array]] = deque(maxlen=8)
        self._dropped: _Losses = {}
        self._exempted: _Losses = {}
        self._op: Operation | None = None
        self._depth = 0
        self._outermost: Operation | Value | None = None

    def execute(self) -> Self:
        """Runs the kernel."""
        with np.errstate(all="ignore"):
            for value in self.case.arguments:
                self._outermost = value
                self.define(value, self.supplied(value))
            self.run(self.case.function.regions[0], [self.values[value] for value in self.case.arguments])
        return self

    def expectation(self) -> Expectation:
        """After the run."""
        values = {value: self.per_trial(array) for value, array in self.values.items()}
        parts = {value: self._split(array) for value, array in values.items()}
        outputs = {value: np.ones(values[value].shape, bool) for value in self.case.results}
        for value in written_arguments(self.case):
            outputs[value] = self.per_trial(self.written(self.values[value])) == STORED
        undefined = self._in_trials(self.is_undefined)
        racing = self.races() & ~undefined
        return Expectation(
            self.inputs,
            {value: plain for value, (plain, _) in parts.items()},
            {value: marks for value in outputs if (marks := parts[value][1]) is not None},
            outputs,
            ~undefined & ~racing,
            ~undefined & ~racing & ~self._in_trials(self.is_unpromised),
            self._outcomes,
            self._commonest(self._dropped),
            self._commonest(self._exempted),
            bool(racing.any()),
            iterations=int(self._steps[~self.is_undefined].max(initial=0)),
        )

    def per_trial(self, array: Array) -> Array:
        """One row of it for each trial."""
        return array

    def races(self) -> Array:
        """The trials in which invocations race."""
        return np.zeros(self._vectors, bool)

    def supplied(self, argument: Value) -> Array:
        return self._given(argument.type, self.inputs[argument.id].copy())

    def evaluate(self, op: Operation, operands: list[Array]) -> Array | Sequence[Array]:
        entry = ENTRIES[op.name]
        assert entry.meaning is not None
        self._outermost = self._outermost if self._depth else op
        self._op, self._depth = op, self._depth + 1
        computes = entry.computes or entry.converts
        if self._has_marks and (indices := entry.indices(op)):
            pairs = zip(op.operands, operands, strict=True)
            operands = [self.demanded(array) if value in indices else array for value, array in pairs]
        meaning = partial(entry.meaning, self, op)
        # An op that only moves scalars takes them with their marks.
        results: Array | Sequence[Array] = (
            self.computed(meaning, *operands) if computes else self.computed(partial(meaning, *operands))
        )
        if computes and entry.lanewise and self._vectors > 1 and self.notes_outcomes:
            self._observe(op, operands, results)
        self._op, self._depth = op, self._depth - 1
        return results

    def run(self, region: Region, arguments: Sequence[Array], where: Array | None = None) -> list[Array]:
        holder = self._op
        results = super().run(region, arguments, where)
        self._op = holder
        return results

    def define(self, value: Value, array: Array) -> None:
        scalar = scalar_of(value.type)
        if isinstance(scalar, FloatType) and not is_memref(value):
            array = self.in_range(scalar, array)
        self.values[value] = array

    def in_range(self, type_: FloatType, array: Array) -> Array:
        beyond = reals.format_of(type_).unpromised(array) & ~(array["error"] < 0)
        if not np.count_nonzero(beyond):
            return array
        self._has_marks = True
        self._note(self._exempted, beyond, "gives a NaN, an infinity or a denormal, or may overflow")
        return marked(array, beyond * np.int8(UNPROMISED))

    def computed(self, meaning: Callable[..., Any], *operands: Array) -> Any:
        outer = self._operand_marks, self._result_marks
        parts = [self._split(operand) for operand in operands]
        self._operand_marks = [marks for _, marks in parts]
        self._result_marks = [marks for marks in self._operand_marks if marks is not None]
        results = meaning(*(plain for plain, _ in parts))
        for marks in self._result_marks:
            several = isinstance(results, list | tuple)
            results = [marked(one, marks) for one in results] if several else marked(results, marks)
        self._operand_marks, self._result_marks = outer
        return results

    def poison(self, where: Array | bool) -> None:
        self._mark(where, POISON)

    def unpromised(self, where: Array | bool) -> None:
        self._mark(where, UNPROMISED)

    def not_preserved(self, values: Array, where: Array) -> None:
        if np.count_nonzero(where):
            lack = f"the target lacks {FLOAT_CONTROLS}"
            if self.case.target.allows(FLOAT_CONTROLS):
                lack = f"{FLOAT_CONTROLS} does not cover it"
            self._mark(where, UNPROMISED, f"uses {values[where][0]}, and {lack}")

    def poisoned_lane(self, lane: Array) -> Array:
        self._has_marks = True
        self._note(self._exempted, self.active, _MARKING[POISON])
        return marked(lane, np.full(self.trials, POISON, np.int8))

    def undefined(self, where: Array | bool, how: str = "is undefined") -> None:
        if np.count_nonzero(where):  # It is several times as fast as `any`.
            rows = self._note(self._dropped, where, how)
            self.is_undefined |= rows & ~self._bypassed
            self.is_unpromised |= rows & self._bypassed

    def demanded(self, array: Array) -> Array:
        plain, marks = self._split(array)
        self._demand(marks)
        return plain

    def demand_operand(self, place: int, where: Array | bool = True) -> None:
        if (marks := self._operand_marks[place]) is not None:
            self._demand(marks * where)

    def branches(self, condition: Array, yes: Region, no: Region) -> tuple[Array, list[Array], list[Array]]:
        plain, marks = self._split(condition)
        taken = plain.astype(bool)
        if marks is None:
            return taken, self.run(yes, [], taken), self.run(no, [], ~taken)
        self._demand(marks & POISON)
        doubtful, outer, results = marks == UNPROMISED, (self._doubtful, self._bypassed), []
        for region, where in ((yes, taken), (no, ~taken)):
            self._doubtful, self._bypassed = outer[0] | doubtful, outer[1] | (doubtful & ~where)
            results.append(self.run(region, [], where | doubtful))
        self._doubtful, self._bypassed = outer
        self._result_marks.append(marks)
        return taken, results[0], results[1]

    def iterate(self, wanted: Array, *, fixed: bool = False) -> Array:
        going: Array = wanted & self.active & ~self.is_undefined & ~(self.is_unpromised & self._bypassed)
        self._steps += going
        over_data = self._data_iterations * (fixed or self._all_trials_go(going))
        self._iterations += (going & (self._steps > over_data)) * (1 if fixed else FIXED_ITERATIONS)
        if (beyond := going & (self._iterations > self._most_iterations * FIXED_ITERATIONS)).any():
            self.loops_too_long = True
            limit = over_data + self._most_iterations * (FIXED_ITERATIONS if fixed else 1)
            self.undefined(beyond, f"passes the limit of {limit} loop iterations")
        return np.asarray(going & ~beyond)

    @cached_property
    def _data_iterations(self) -> int:
        scalars = sum(prod(extents(value.type)) for value in self.case.arguments if is_memref(value))
        return min(PASSES * scalars, MOST_DATA_ITERATIONS) if scalars > MOST_ITERATIONS else 0

    def _all_trials_go(self, going: Array) -> bool:
        return bool((self._in_trials(going) | self._in_trials(self.is_undefined)).all())

    def constant(self, type_: Type, bits: Sequence[int]) -> Array:
        scalars = self._given(type_, wrap(np.array(bits, object), self.width(type_)), constant=True)
        return np.repeat(scalars.reshape(1, *extents(type_)), self.trials, axis=0)

    def lane_index(self, index: Array, size: int) -> Array:
        self.poison(index >= size)
        return index % size

    def subscript(self, array: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
        """NumPy's, for one element in each trial. Indices out of bounds are undefined."""
        inside = []
        for index, size in zip(indices, array.shape[1:], strict=False):
            places = self._as_floats(index)
            if np.count_nonzero(outside := places >= size):
                self.undefined(outside, "is out of bounds")
                places = index % size
            inside.append(places.astype(np.intp))
        return (np.arange(self.trials), *inside)

    def read(self, array: Array, indices: Sequence[Array], written: Array | None = None) -> Array:
        where = self.subscript(array, indices)
        if written is not None:
            self.undefined(written[where] == UNWRITTEN, "reads memory that was not written")
        return array[where]

    def write(
        self, array: Array, indices: Sequence[Array], part: Array, written: Array | None = None
    ) -> None:
        where, storing = self.subscript(array, indices), self.active & ~self._bypassed
        if written is None:
            array[where] = choose(self.active, part, array[where])
        else:
            array[where] = self.doubted(choose(storing, part, array[where]))
            written[where] = choose(self.active, np.full(part.shape, STORED), written[where])

    def doubted(self, stored: Array) -> Array:
        """Marked in the rows in which the device may or may not store it."""
        doubtful = self._doubtful & self.active
        return marked(stored, doubtful * np.int8(UNPROMISED)) if doubtful.any() else stored

    def _given(self, type_: Type, bits: Array, *, constant: bool = False) -> Array:
        scalars = from_bits(scalar := scalar_of(type_), bits)
        if isinstance(scalar, FloatType):
            return specials.given(self.case, reals.format_of(scalar), scalars, constant=constant)
        return scalars

    def _as_floats(self, index: Array) -> Array:
        """Exact within any bounds, and never an overflow. An index is often used again soon."""
        known = next((floats for one, floats in self._indices if one is index), None)
        if known is None:
            self._indices.appendleft((index, known := index.astype(np.float64)))
        return known

    def _split(self, array: Array) -> tuple[Array, Array | None]:
        return split(array) if self._has_marks else (array, None)

    def _mark(self, where: Array | bool, mark: int, how: str = "") -> None:
        if np.count_nonzero(where):
            lanes = np.asarray(where, bool) if np.ndim(where) else self.active
            self._has_marks = True
            self._result_marks.append(lanes * np.int8(mark))
            self._note(self._exempted, lanes, how or _MARKING[mark])

    def _demand(self, marks: Array | None) -> None:
        if marks is not None:
            self.undefined(marks & POISON != 0, "depends on poison")
            self.is_unpromised |= self._note(
                self._dropped, marks == UNPROMISED, "depends on a value that Vulkan does not specify"
            )

    def _note(self, losses: _Losses, where: Array | bool, how: str) -> Array:
        """Blames the current op, and returns the active rows among these rows or lanes."""
        lanes = np.asarray(where, bool)
        rows: Array = self.active & (by_trial(lanes).any(axis=1) if lanes.ndim > 1 else lanes)
        if np.count_nonzero(rows):
            spoiled = lanes if lanes.ndim > 1 and self.active.all() else rows
            self.spoiled.setdefault(id(self._outermost), []).append(spoiled)
            loss, earlier = losses.get((id(self._op), how), (Loss(self._op, how), False))
            losses[id(self._op), how] = loss, earlier | (rows & ~self.is_undefined)
        return rows

    def _commonest(self, losses: _Losses) -> Loss | None:
        counts = [(int(self._in_trials(rows).sum()), loss) for loss, rows in losses.values()]
        return max(counts, key=lambda pair: pair[0])[1] if counts else None

    def _in_trials(self, rows: Array) -> Array:
        """The trials that have one of these rows, or a lane of one."""
        return np.asarray(rows.reshape(self._vectors, -1).any(axis=1))

    def _observe(self, op: Operation, operands: list[Array], results: Array | Sequence[Array]) -> None:
        if not isinstance(results, np.ndarray) or not has_outcomes(op):
            return
        if id(op) in self._observed:
            return
        operands = [self._split(one)[0] for one in operands]
        vectors = [
            (one if one.dtype == object else one["value"]).reshape(self._vectors, -1) for one in operands
        ]
        if all((one == one[0]).all() for one in vectors):
            return
        plain, marks = self._split(results)
        counted = self.active.reshape(-1, *(1,) * (plain.ndim - 1)) & (marks is None or marks == 0)
        is_complete = True
        for name, reached in outcomes_of(self, op, operands, plain):
            key = op.result.id, name
            self._outcomes[key] = self._outcomes.get(key, False) | self._in_trials(reached & counted)
            is_complete = is_complete and bool(self._outcomes[key].all())
        if is_complete:
            self._observed.add(id(op))
