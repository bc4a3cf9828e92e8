"""What steering learns from the real compiler's answers, and how it mends a kernel."""

from dataclasses import replace
from functools import partial

import pytest
from kernels.building import PLAIN, binary, kernel_of, make

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.builtin import I8, I32
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS
from spvcheck.triage.attribution import Triage
from spvcheck.triage.baseline import Compared
from spvcheck.triage.cause import Signature
from spvcheck.triage.evidence import BatchEvidence, Miss, evidence_of
from spvcheck.triage.family import DrawConfig
from spvcheck.triage.learning import Learner
from spvcheck.triage.steering import Part, Steering, SteeringRule, costly_rules

CONFIG = DrawConfig(0, 0, 1, None)
REFUSED = binary("arith.remui", "i8")
"""MLIR does not emulate it."""


def steered(case, rules, config=CONFIG, **more):
    """Without probes."""
    parts, mended = partial(FAMILY.parts, failure=None), partial(FAMILY.mended, config=config)
    return Steering([replace(one, probes=0, **more) for one in rules], parts, mended, 0, 1).next_of(
        iter([case])
    )


def side_by_side(*uses):
    values = [[Value(3 * place + n, type_) for n in range(3)] for place, (_, type_) in enumerate(uses)]
    ops = [make(name, own[:2], own[2:]) for (name, _), own in zip(uses, values, strict=True)]
    return kernel_of(ops, [op.result for op in ops])


@pytest.fixture(scope="module")
def rules(toolchain):
    outcomes = Triage(FAMILY, toolchain).examine([REFUSED, binary("arith.addi", "i32")])
    assert [one.verdict for one in outcomes] == ["rejected", "pass"]
    learner = Learner()
    learner.add(evidence_of(FAMILY, outcomes))
    return list(learner.rules())


def test_a_refusal_is_learnt_for_its_op_and_its_type_alone(rules):
    assert steered(REFUSED, rules) is None
    assert all(one.probes > 0 for one in rules)
    native = replace(REFUSED, target=PRESETS["vulkan-full"])
    others = binary("arith.remui", "i32"), binary("arith.addi", "i8"), binary("arith.remui", "i16")
    for neighbour in (native, *others):
        assert steered(neighbour, rules, seen=None) is neighbour


def test_a_refused_kernel_is_still_tried_while_another_op_is_on_new_ground(rules):
    case = side_by_side(("arith.remui", I8), ("arith.remui", I8), ("arith.muli", I8))
    assert steered(case, rules) is case
    assert steered(case, rules, seen=None) is None


def test_only_a_crash_or_a_hang_costs_an_op_its_first_test():
    old, new = binary("arith.addi", "i8"), binary("arith.shrui", "i8")

    def rules_after(kind):
        learner, parts = Learner(), FAMILY.parts(old, None)
        loads = tuple(Part(one.subject, frozenset(map(str, one.qualities))) for one in parts[1:3])
        seen = frozenset(str(label) for one in parts for label in one.qualities)
        learner.add(BatchEvidence(misses=(Miss("a finding", loads, kind=kind),) * 3, seen=seen))
        return list(learner.rules())

    assert [steered(case, rules_after(None)) for case in (old, new)] == [None, new]
    assert steered(new, rules_after("hang")) is None


def test_a_mended_kernel_keeps_its_other_ops_and_is_taken(rules, toolchain):
    mended = steered(side_by_side(("arith.remui", I8), ("arith.remui", I32), ("arith.addi", I32)), rules)
    assert [(op.name, op.result.type) for op in mended.ops] == [("arith.remui", I32), ("arith.addi", I32)]
    assert FAMILY.examine([mended], toolchain)[0].verdict == "pass"


def test_a_result_that_cannot_be_stored_is_widened(toolchain):
    storing = SteeringRule(frozenset({"memref.load or store: emulated integers"}), "memref.store")
    mended = steered(binary("arith.addi", "i8"), [storing])
    assert ([op.name for op in mended.ops], mended.target) == (["arith.addi", "arith.extsi"], PLAIN)
    assert FAMILY.examine([mended], toolchain)[0].verdict == "pass"


def test_a_target_is_mended_unless_it_is_the_users():
    case = replace(binary("arith.addi", "i32"), target=replace(PLAIN, version=(1, 6)))
    rule = SteeringRule(frozenset({"SPIR-V 1.5 or later"}), "memref.load")
    assert steered(case, [rule]).target.version == (1, 4)
    assert steered(case, [rule], replace(CONFIG, target=case.target)) is None


def test_a_blame_is_avoided_before_any_case_has_shown_it():
    blame = frozenset({"arith.shrui", "arith.shrui: emulated integers"})
    wrong, hang = (Signature("id", "kernels", kind, "", "", blame) for kind in ("wrong-result", "hang"))
    for rules in (list(Learner().rules([wrong])), costly_rules([hang], "kernels")):
        assert steered(binary("arith.shrui", "i8"), rules) is None
        assert steered(binary("arith.shrui", "i32"), rules)


def test_a_review_is_not_steered_by_refusals():
    assert FAMILY.learns
    assert not Compared(FAMILY).learns
