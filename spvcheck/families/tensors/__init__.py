"""The tensors family: programs in linalg and tensor, which IREE compiles and runs."""

import random
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from spvcheck.compilers import iree_compile
from spvcheck.compilers.recipe import Halt, Recipe, Trace
from spvcheck.compilers.releases import Release
from spvcheck.families.tensors import tensor_causes, tensor_departure, tensor_edits, tensor_shrinking
from spvcheck.ir import tensor_case
from spvcheck.ir.builtin import BF16, I1, I32, I64, IntegerType
from spvcheck.ir.case import Json
from spvcheck.ir.parser import types_named
from spvcheck.ir.program import types_of, walk
from spvcheck.ir.tensor_case import BASELINE, COMPLETE, TensorCase
from spvcheck.oracles.completion import Completion
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.tensor_culprit import CpuControl, FindTensorCulprit
from spvcheck.oracles.tensor_results import SameTensors, ValidDispatches, recipe_of
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement, Result
from spvcheck.semantics.ops import entry_of
from spvcheck.semantics.tensor_programs import expected
from spvcheck.strategies import tensors
from spvcheck.strategies.sampling import Sampler, samples
from spvcheck.triage.departure import Departure
from spvcheck.triage.family import DrawConfig, Family

ODD_BUFFERS = 1 / 12
"""The share that is kept of the programs whose buffers may spoil the result of any op."""
OPS_IN_A_SWEEP = 7
_UNSIGNED = re.compile(r"(?:div|rem|min|max)ui |cmpi [6-9]")
_ARITHMETIC = re.compile(r"math\.|_extended ")
_TURNS = (
    (COMPLETE, "i32"), (BASELINE, "i8 i32 f32"), (COMPLETE, "i8"), (BASELINE, "f32 i64"), ("valhall4", "f16"),
    ("adreno", "i8"), (BASELINE, "i16 bf16 i1"), ("valhall4", "i16 i64"), (COMPLETE, "f16 i64 f64 bf16"),
    ("rdna3", "i32 i1"),
)  # fmt: skip
SWEPT = [(target, scalar) for target, names in _TURNS for scalar in types_named(names)]
"""For each batch in turn: its target, and the type on which it tries every scalar op. A campaign's first
batch is small, and the commonest types come next."""


def _sweep(config: DrawConfig) -> Iterator[TensorCase]:
    (target, scalar), sampler = SWEPT[config.number % len(SWEPT)], Sampler(config.seed)
    names = [name for name in tensors.ops_on(scalar) if name in (config.aim.ops or [name])]
    sampler.shuffle(names)
    for start in range(0, len(names), OPS_IN_A_SWEEP):
        yield sampler.draw(tensors.each_op(names[start : start + OPS_IN_A_SWEEP], scalar, target))


def _chains(config: DrawConfig) -> Iterator[TensorCase]:
    chance, (target, _) = random.Random(config.seed), SWEPT[config.number % len(SWEPT)]
    for case in samples(tensors.tensor_programs(target), config.seed):
        if tensor_causes.of_buffers(case) and chance.random() > ODD_BUFFERS:
            continue
        if not isinstance(known := expected(case), str) and len(known.unchecked) < len(known.outputs):
            yield case


def _without_refused(case: TensorCase, halt: Halt | None) -> list[int]:
    """The results that do not need an op like the one at which the compiler stopped."""
    lines = recipe_of(case).source.splitlines()
    places = iree_compile.error_lines(halt.diagnostic) if halt and halt.how == "rejected" else []
    names = {word for place in places if place <= len(lines) for word in lines[place - 1].split()}
    parts = (tensor_edits.only_result(case, number) for number in range(len(case.results)) if names)
    return [
        number for number, part in enumerate(parts) if names.isdisjoint(op.name for op in walk(part.module))
    ]


def _is_often_refused(case: TensorCase) -> bool:
    """Such programs get a module of their own, since one error has all of a module compiled again."""
    for op in walk(*case.ops):
        name, types = f"{op.name} {op.get('predicate')}", types_of((*op.operands, *op.results))
        emulated = [one for one in types if isinstance(one, IntegerType) and case.emulates(one)]
        is_odd_cast = len(set(types)) > 1 and BF16 in types and "tofp" in name
        is_on_booleans = I1 in types[:1] and _ARITHMETIC.search(name)
        is_odd_op = is_odd_cast or is_on_booleans or entry_of(op).one_width
        if I64 in emulated or (emulated and _UNSIGNED.search(name)) or is_odd_op:
            return True
    return False


def _renumbered(said: Judgement, numbers: Sequence[int]) -> Judgement:
    if isinstance(said, Failure) and "result" in said.evidence:
        return said.with_evidence({"result": numbers[said.evidence["result"]]})
    return said


class Tensors(Family[TensorCase]):
    name = "tensors"
    batch_size = 32
    oracles = (Completion(), ValidDispatches(), SameTensors())
    cross_checks = (CpuControl(), FindTensorCulprit())

    def supports(self, release: Release | None) -> bool:
        return bool(release and release.iree)

    def strategies(self, config: DrawConfig) -> list[tuple[int, Iterator[TensorCase]]]:
        return [(1, _sweep(config)), (1, _chains(config))]

    def ops(self, release: Release | None) -> Collection[str]:
        return (*tensors.SCALAR_OPS, *tensors.TENSOR_OPS) if release is None or release.iree else ()

    def recipe(self, case: TensorCase, release: Release | None) -> Recipe:
        return recipe_of(case)

    def compile(
        self, cases: Sequence[TensorCase], toolchain: Toolchain, known: dict[Recipe, Trace] | None = None
    ) -> list[Trace]:
        traces, recipes = {} if known is None else known, list(map(recipe_of, cases))
        batches: dict[object, list[Recipe]] = {}
        for recipe, case in dict(zip(recipes, cases, strict=True)).items():
            if recipe not in traces:
                # A GPU's driver is not given a module in which another program's binary may be invalid.
                key = _is_often_refused(case) if toolchain.device.kind == "cpu" else recipe
                batches.setdefault(key, []).append(recipe)
        for batch in batches.values():
            traces.update(zip(batch, iree_compile.run(toolchain.iree, batch), strict=True))
        return [traces[recipe] for recipe in recipes]

    def examine(self, cases: Sequence[TensorCase], toolchain: Toolchain) -> list[Result]:
        """A refused op must not hide the others, so the results that do without it are tried too."""
        compiled: dict[Recipe, Trace] = {}
        traces = self.compile(cases, toolchain, compiled)
        if len(cases) == 1:
            self._recent(toolchain).update(compiled)
        results = [self.ask(Context(*pair, toolchain)) for pair in zip(cases, traces, strict=True)]
        kept = {at: _without_refused(cases[at], trace.halt) for at, trace in enumerate(traces)}
        rests = {
            at: tensor_edits.rebuilt(cases[at], cases[at].ops, [cases[at].results[one] for one in numbers])
            for at, numbers in kept.items()
            if 0 < len(numbers) < len(cases[at].results)
        }
        for at, rest in zip(rests, self.examine([*rests.values()], toolchain) if rests else (), strict=True):
            more = (_renumbered(one, kept[at]) for one in rest.failures)
            results[at] = replace(rest, judgements=(*results[at].judgements, *more))
        return results

    def attempt(
        self, cases: Sequence[TensorCase], toolchain: Toolchain
    ) -> Callable[[TensorCase, Failure], Result]:
        """A candidate is compiled only once it is asked about: a batch would save less than it wastes."""

        def answer(case: TensorCase, sought: Failure) -> Result:
            (trace,) = self.compile([case], toolchain, self._recent(toolchain))
            if _without_refused(case, trace.halt):
                return self.examine([case], toolchain)[0]
            return self.ask(Context(case, trace, toolchain, sought))

        return answer

    def screens(self, sought: Failure) -> bool:
        return False

    def round_size(self, case: TensorCase) -> int:
        return 2

    def bulk(self, case: TensorCase) -> int:
        return sum(1 for _ in walk(case.function))

    smaller = staticmethod(tensor_shrinking.smaller)
    finer = staticmethod(tensor_shrinking.finer)
    avoiding = staticmethod(tensor_shrinking.avoiding)
    traits = staticmethod(tensor_causes.traits)
    cause = staticmethod(tensor_causes.cause)

    def departure(self, case: TensorCase, failure: Failure, toolchain: Toolchain) -> Departure | None:
        return tensor_departure.departure(self.compiled(case, toolchain), failure)

    def coverage(self, case: TensorCase) -> Iterable[tuple[str, str]]:
        return {
            *(("op", op.name) for op in walk(*case.ops) if op.results),
            *(("type", str(scalar)) for scalar in case.scalars),
        }

    def to_json(self, case: TensorCase) -> Json:
        return tensor_case.to_json(case)

    def from_json(self, stored: Json) -> TensorCase:
        return tensor_case.from_json(stored)


FAMILY = Tensors()


def why_nothing_runs(toolchain: Toolchain) -> str | None:
    """Why a trivial program gives no result, if it gives none."""
    case = Sampler(0).draw(tensors.each_op(["arith.addi"], I32, BASELINE))
    (result,) = FAMILY.examine([case], toolchain)
    reasons = (*(one.reason for one in result.skips), *(one.message for one in result.failures))
    return None if result.executed else reasons[0]
