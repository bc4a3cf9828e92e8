"""Generated functions are valid and defined, reach what passes look for, and reduce to a few ops."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import islice

import pytest
from hypothesis import given, settings

from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.compilers.releases import RELEASES
from spvcheck.families.modules import FAMILY, _knows
from spvcheck.families.modules.module_recipes import source
from spvcheck.ir.builtin import F32, I1, I32, I64, VectorType
from spvcheck.ir.program import defined_by, used_in, walk
from spvcheck.ir.rewriting import map_ops
from spvcheck.ir.spirv_dialect import ArrayType, PointerType
from spvcheck.ir.spirv_module import LOWER_ABI, ModuleCase
from spvcheck.ir.target import PRESETS, Target
from spvcheck.oracles.equivalence import Expected, compare
from spvcheck.oracles.verdict import Failure, Result
from spvcheck.reduce.reducer import Reduction, advance
from spvcheck.reference.module_rules import flaw
from spvcheck.reference.serializer import serialize
from spvcheck.semantics.ops import is_well_typed, spirv_ops
from spvcheck.semantics.spirv.call_inputs import calls
from spvcheck.semantics.spirv.calling import CallableBinary
from spvcheck.semantics.symbolic.terms import FALSE, UnmodelledError
from spvcheck.strategies.module_builder import ModuleBuilder, spirv, with_interfaces
from spvcheck.strategies.modules import Scope, module_cases, modules
from spvcheck.strategies.sampling import samples

EXECUTABLE = Scope(executable=True)
WRONG = Failure("wrong-result", "any", "", "")
CRASH = Failure("crash", "no-crash", "", "")


@cache
def drawn(count, *passes, release=RELEASES[22]):
    return list(
        islice(samples(module_cases(passes=passes, knows=_knows(release), scope=EXECUTABLE), 0), count)
    )


def names(module):
    return {op.name.removeprefix("spirv.") for op in walk(module)}


def first_error(case, toolchain):
    """With the newest version, as a module may need more than its target has."""
    newest = replace(case.target, version=(1, 6))
    data = serialize(with_interfaces(case.module, newest.version).set("vce_triple", newest.vce))
    return toolchain.validator.first_error(data, ["--target-env", "spv1.6"])


def refused(cases, toolchain):
    recipes = [Recipe(toolchain.release.spell(source(case)), (Optimize(),)) for case in cases]
    return [trace.halt for trace in toolchain.mlir.run(recipes) if trace.halt]


def test_mlir_and_the_validator_accept_them(toolchain):
    cases = [
        one for passes in ((), (LOWER_ABI, "inline")) for one in drawn(30, *passes, release=toolchain.release)
    ]
    assert refused(cases, toolchain) == []
    assert [error for case in cases if (error := flaw(case) or first_error(case, toolchain))] == []


def test_every_call_is_defined_and_every_result_is_used():
    ends = Counter()
    for case in drawn(200)[:24]:
        computed = {value for op in walk(case.module) if op.operands for value in op.results}
        assert len(computed - used_in(case.module).keys()) <= len(computed) / 3
        binary = CallableBinary(serialize(case.module))
        for name in binary.functions:
            try:
                for call in islice(calls(binary, name), 1, 7, 5):
                    ends[Expected(binary, call).nearest.undefined is FALSE] += 1
            except UnmodelledError:
                ends["not run"] += 1
    assert ends[False] == 0
    assert ends[True] > 10 * ends["not run"]


def test_they_reach_every_structural_op():
    passes = ("inline", "spirv-rewrite-inserts", "spirv-promote-to-replicated-constants", "cse")
    reached = set().union(*(names(case.module) for case in (*drawn(200), *drawn(200, *passes))))
    every = {entry.name.removeprefix("spirv.") for entry in spirv_ops.OPS}
    assert every - reached <= {"Kill", "EXT.SpecConstantCompositeReplicate", "CopyMemory", "Unreachable"}


def _chains_one_op(module):
    makers = {value: op for op in walk(module) for value in op.results}
    fed = ([makers[one].name for one in op.operands if one in makers] + [op.name] for op in walk(module))
    return any(row[1:-1] == ["spirv.Constant"] and row[0] == row[-1] for row in fed)


def _calls_several_blocks(module):
    several = {op.symbol for op in module.entry.ops if len(op.blocks) > 1}
    return any(op.callee in several for op in walk(module))


def _aliases(module):
    return len({op.get("type") for op in module.entry.ops if op.get("aliased") is not None}) > 1


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("canonicalize", _chains_one_op),
        ("inline", _calls_several_blocks),
        ("spirv-unify-aliased-resource", _aliases),
    ],
)
def test_a_pass_gets_work(name, wanted):
    assert sum(wanted(case.module) for case in drawn(80, name)) >= 3


def test_a_caller_can_restrict_ops_and_types():
    def plain(type):
        return (type.pointee if isinstance(type, PointerType) else type) in (I1, I32, F32)

    def wanted(name):
        return ".GL." not in name and name not in ("spirv.mlir.loop", "spirv.Select", "spirv.GlobalVariable")

    scope = Scope(executable=True, ops=wanted, types=plain, entry_points=False, kernel=False)
    ops = list(walk(*islice(samples(modules(scope=scope), 0), 40)))
    assert all(wanted(op.name) and all(plain(one.type) for one in defined_by(op)) for op in ops)
    assert len({op.name for op in ops}) > 25


@settings(max_examples=5, deadline=None, database=None)
@given(modules(scope=EXECUTABLE))
def test_hypothesis_draws_them_too(module):
    assert all(map(is_well_typed, walk(module)))


def reduced(case, failure, holds):
    reduction = Reduction(FAMILY, case, failure)
    while not reduction.finished:
        advance([reduction], lambda _: lambda one, _: Result((failure,) * bool(holds(one.module))))
    return reduction.case


def _nests(module):
    return any(op.name == "spirv.mlir.loop" and "mlir.selection" in names(op) for op in walk(module))


@pytest.mark.parametrize(
    ("failure", "holds", "most"),
    [(CRASH, _nests, 14), (WRONG, _nests, 14), (WRONG, _calls_several_blocks, 8)],
)
def test_control_flow_reduces_to_a_few_valid_ops(toolchain, failure, holds, most):
    fitting = (one for one in drawn(80, "inline", "sccp", release=toolchain.release) if holds(one.module))
    small = reduced(min(fitting, key=lambda one: len(source(one))), failure, holds)
    assert len(list(walk(small.module))) <= most
    assert refused([small], toolchain) == []
    assert failure is CRASH or "Undef" not in names(small.module)


def test_a_wrong_result_reduces_to_one_op_on_plain_types():
    b, type = ModuleBuilder.empty(), VectorType((4,), I64)
    cell = b.variable("g", PointerType(type, "Private"))
    b.begin()
    x, y = b.value(type), b.value(type)
    total = b.emit("IMul", type, b.emit("ISub", type, b.emit("Not", type, x), b.constant(type, 70)), y)
    b.store(b.emit("mlir.addressof", PointerType(type, "Private"), variable=f"@{cell.symbol}"), total)
    b.end(b.terminator)
    b.add(b.define("work", (x, y), ()))

    def is_miscompiled(module):
        wrong = map_ops(module, lambda op: replace(op, name=op.name.replace("ISub", "IAdd")))
        return wrong != module and compare(serialize(module), serialize(wrong)).difference

    case = ModuleCase(b.module, Target((1, 3), frozenset({"Shader"})))
    module = reduced(case, WRONG, is_miscompiled).module
    assert names(module) == {"module", "func", "ISub", "ReturnValue"}
    assert {value.type for op in walk(module) for value in defined_by(op)} == {I32}


def test_an_error_that_the_input_has_too_is_no_finding(toolchain):
    b, pair = ModuleBuilder.empty(), ArrayType(2, I32)
    with b.function("callee", [PointerType(I32, "Function")]):
        pass
    with b.function("main"):
        element = b.last_part(b.local(pair))
        b.ops.append(spirv("FunctionCall", [element], callee="@callee"))
    b.entry_point("main")
    case = ModuleCase(b.module, PRESETS["vulkan-full"], ("cse",))
    assert flaw(case) is None
    assert "memory object declaration" in first_error(case, toolchain)
    assert FAMILY.examine([case], toolchain)[0].verdict == "pass"
