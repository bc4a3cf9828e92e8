"""Near misses: modules with one op changed. They are cases of the modules family, judged for crashes only."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, chain, islice

from spvcheck.compilers import dialect_passes
from spvcheck.compilers.recipe import CutModule, Deserialize, Optimize, Recipe, Serialize, Step
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.modules import module_causes
from spvcheck.families.modules.module_recipes import TARGET
from spvcheck.ir import program
from spvcheck.ir.attribute_values import SEGMENTS
from spvcheck.ir.builtin import I32
from spvcheck.ir.case import Json
from spvcheck.ir.printer import module_text, stored_text
from spvcheck.ir.program import Operation, Value, next_id, walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.rewriting import map_ops, swap
from spvcheck.ir.spirv_module import TO_LLVM, ModuleCase, NearMiss, is_opencl
from spvcheck.ir.target import DEFAULT_TARGET, PRESETS
from spvcheck.oracles.completion import by_stage
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce import attribute_passes, function_passes, op_passes, region_passes, type_passes
from spvcheck.reduce.mending import Pass, mend, runs
from spvcheck.reduce.reducer import below
from spvcheck.reduce.setting_passes import fewer
from spvcheck.reduce.simpler_types import oddness, replacements
from spvcheck.semantics.ops import SPIRV_OPS
from spvcheck.strategies.mutations import closed, mutants
from spvcheck.strategies.sampling import Sampler
from spvcheck.tools import crashes
from spvcheck.triage.cause import SUBJECT, Cause, Trait, Traits, addresses
from spvcheck.triage.titles.phrases import listed

SEEDS = 24
"""How many modules the near misses of one batch come from."""
_PLAINEST = "spirv.IAdd"
_FRAME = re.compile(r"spirv\.(?:module|func|Return|Undef|Constant|Branch|mlir\.(?:merge|addressof))$")
"""Ops that are there for the sake of others."""


def drawn(seeds: Iterator[ModuleCase], passes: Sequence[str], seed: int) -> Iterator[NearMiss]:
    """Mutants of a few modules. They favour the ops that have many parts, and those that few modules have."""
    sampler, places = Sampler(seed), defaultdict[str, list[tuple[ModuleCase, Operation]]](list)
    for case in islice(seeds, SEEDS):
        triple = PRESETS["opencl"] if is_opencl(case.module) else DEFAULT_TARGET
        case = replace(case, module=map_ops(case.module, _completed).set("vce_triple", triple.vce))
        ops = list(walk(case.module))
        for name, op in {op.name: op for op in sampler.sample(ops, len(ops))}.items():
            places[name].append((case, op))
    pool = [place for found in places.values() for place in found]
    weights = list(accumulate(_parts(op) / len(places[op.name]) ** 1.5 for _, op in pool))
    while True:
        ((case, op),) = sampler.choices(pool, cum_weights=weights)
        mutant, change = sampler.draw(mutants(case.module, op, whole=sampler.random() < 0.05))
        chosen = dict.fromkeys((*case.passes, *(one for one in passes if sampler.random() < 0.25)))
        if sampler.random() < 0.35:
            yield NearMiss(mutant, (), op.name, change)
        else:
            yield NearMiss(mutant.set(TARGET, str(case.target)), tuple(chosen), op.name, change)


def _parts(op: Operation) -> int:
    """The ops that compute have little but declared constraints, which the others check by hand."""
    parts = 1 + len(op.attributes) + len(op.properties) + len(op.successors) + 2 * len(op.regions)
    return parts if op.name in SPIRV_OPS else 3 * parts


def _completed(op: Operation) -> Operation:
    """With the attributes that custom form can leave out, and generic form cannot."""
    if op.successors[1:] and op.get(SEGMENTS) is None:
        return op.set(SEGMENTS, "array<i32: 1, 0, 0>")
    name = f"{op.name.removeprefix('spirv.mlir.')}_control"
    return op.set(name, op.get(name) or f"#spirv.{name}<None>") if op.regions and ".mlir." in op.name else op


def recipe(case: NearMiss, release: Release) -> Recipe:
    steps: tuple[Step, ...] = (Optimize(),)
    if case.passes:
        nested = dialect_passes.nested([one for one in case.passes if one != TO_LLVM])
        steps += (Optimize((release.pipeline(*nested, *[TO_LLVM] * (TO_LLVM in case.passes)),)),)
    if TO_LLVM not in case.passes:
        steps += (CutModule(), Serialize(), Deserialize())
    module = case.module if release.properties else map_ops(case.module, _without_properties)
    return Recipe(release.spell_generic(module_text(program.module([module]))), steps)


def _without_properties(op: Operation) -> Operation:
    return replace(op, properties=(), attributes=(*op.properties, *op.attributes))


def to_json(case: NearMiss) -> Json:
    stored = {"near_miss": stored_text(case.module), "passes": list(case.passes)}
    return {**stored, "op": case.op, "change": case.change}


def from_json(stored: Json) -> NearMiss:
    return NearMiss(
        read_generic(stored["near_miss"]), tuple(stored["passes"]), stored["op"], stored["change"]
    )


def bulk(case: NearMiss) -> int:
    return sum(1 for _ in walk(case.module))


def smaller(case: NearMiss) -> Iterator[NearMiss]:
    passes: Sequence[Pass] = (
        _fewer_ops,
        region_passes.open_regions,
        region_passes.fewer_blocks,
        function_passes.fewer_results,
        function_passes.fewer_arguments,
        attribute_passes.fewer_attributes,
        _plainer_types,
        _plainest_op,
    )
    modules = chain.from_iterable(_mended(one, case.module) for one in passes)
    candidates = chain(
        (replace(case, passes=kept) for kept in fewer(case.passes)),
        (replace(case, module=one) for one in modules),
    )
    return below(case, candidates, _size)


def _size(case: NearMiss) -> tuple[int, ...]:
    types = (value.type for op in walk(case.module) for value in program.defined_by(op))
    unusual = sum(op.name in SPIRV_OPS and op.name != _PLAINEST for op in walk(case.module))
    return len(case.passes), bulk(case), unusual, sum(map(oddness, types)), len(stored_text(case.module))


def _mended(reduce: Pass, module: Operation) -> Iterator[Operation]:
    """The passes expect IR that verifies. Where one trips over a near miss, it has no more to offer."""
    with suppress(LookupError, ValueError):
        for one in reduce(module):
            with suppress(LookupError, ValueError):
                yield mend(one)
            yield closed(one)


def _fewer_ops(module: Operation) -> Iterator[Operation]:
    yield from op_passes.single_ops(module)
    yield from op_passes.delete_ops(module)
    # A branch, or a return with a value, gives way to a plain return.
    for run in runs(
        [block.ops[-1] for op in walk(*module.blocks[0].ops) for block in op.blocks if block.ops]
    ):
        yield swap(module, {id(op): [Operation("spirv.Return")] for op in run})


def _plainer_types(module: Operation) -> Iterator[Operation]:
    for old in type_passes.types_in(module):
        yield from (type_passes.substituted(module, old, new) for new in replacements(old))


def _plainest_op(module: Operation) -> Iterator[Operation]:
    """An addition with the attributes of another op, which may be all that matters of it."""
    operand, result = (Value(next_id(module) + number, I32) for number in range(2))
    for op in (op for op in walk(module) if op.name in SPIRV_OPS):
        yield swap(
            module, {id(op): [replace(op, name=_PLAINEST, operands=(operand, operand), results=(result,))]}
        )


def traits(case: NearMiss, failure: Failure | None) -> Traits:
    """Where the tool died. Addresses tell that also in a build without symbols."""
    if failure is None or crashes.is_stated(failure.key):
        return frozenset()
    return frozenset({Trait("at", " ".join(addresses(failure)))})


def cause(case: NearMiss, failure: Failure) -> Cause:
    """Its id leaves out the addresses, which differ from build to build."""
    names = dict.fromkeys(op.name for op in walk(case.module) if not _FRAME.match(op.name))
    subject = case.op if any(op.name == case.op for op in walk(case.module)) else next(iter(names), case.op)
    # The ops of one group share their verifiers and their folders.
    kind = Trait(SUBJECT, f"{SPIRV_OPS[subject].group} ops" if subject in SPIRV_OPS else subject)
    change = _evident_change(case.module) or case.change
    given = _named(case, subject, change)
    if failure.evidence.get("step") == 0:
        place = crashes.place(failure.evidence.get("frames", ()))
        if place and (found := re.search(r"spirv::\w+Op::", place)) and subject in SPIRV_OPS:
            place = place.replace(found[0], f"{kind}::")
        blame = frozenset(() if place else (kind, Trait("change", change)))
        root = Cause(failure.property, place or "reading a module", blame)
    else:
        root, given = _after_the_verifier(case, failure, kind, given)
    return Cause(failure.property, failure.key, traits(case, failure), root, given=given)


def _named(case: NearMiss, subject: str, change: str) -> tuple[str, ...]:
    """A change of types or of an attribute is better told by what they now are."""
    op = next((op for op in walk(case.module) if op.name == subject), None)
    values = op and {"other results": op.results, "other operands": op.operands}.get(change)
    exact = [f"{subject} of {listed(str(one.type) for one in values)}"] if values else []
    if op and (attribute := re.fullmatch(r"an (?:odd|added) (\w+) attribute", change)):
        exact += [f"{subject} with {_odd(attribute[1], text)}" for text in [op.get(attribute[1])] if text]
    both = [f"{subject} with {case.change} and {change}"] * (change != case.change and subject == case.op)
    return (*exact, *both, f"{subject} with {change}")


def _odd(name: str, text: str) -> str:
    if re.fullmatch(r"array<\w+>|\[\]|\{\}", text):
        return f"an empty {name}"
    is_type = "->" in text and not name.endswith("type")
    return f"{name} of the wrong kind, a type" if is_type else f"{name} = {text}"


def _evident_change(module: Operation) -> str:
    """Many changes lead to these, and reduction shows which of them matters."""
    ops = list(walk(module))
    if not {op.symbol for op in ops}.issuperset(program.references(module)):
        return "a dangling symbol"
    if any(not region for op in ops if not op.get("function_type") for region in op.regions):
        return "an empty region"
    return ""


def _after_the_verifier(
    case: NearMiss, failure: Failure, kind: Trait, given: tuple[str, ...]
) -> tuple[Cause, tuple[str, ...]]:
    """A pass may crash on the valid part of a near miss, so the cause is a generated module's if it can."""
    steps = recipe(case, NEWEST).steps
    staged = by_stage(failure, deserializing=isinstance(steps[failure.evidence["step"]], Deserialize))
    usual = module_causes.cause(ModuleCase(case.module, DEFAULT_TARGET, case.passes), staged)
    evident = _evident_change(case.module)
    if not evident and (staged.key == "a pass" or any(one.role == "type" for one in usual.blame)):
        return usual, usual.given or given
    passes = frozenset(Trait("pass", name) for name in case.passes)
    root = usual.root or Cause(staged.property, staged.key, passes | {kind, Trait("change", evident)})
    return root, given
