"""What keeps kernels and their inputs from being wasted."""

from dataclasses import replace
from pathlib import Path

import pytest
from kernels.building import PLAIN, computing, kernel_of, make, region, store_into

from spvcheck.campaign.folder import read_findings
from spvcheck.families.kernels import FAMILY, kernel_traits
from spvcheck.ir.builtin import I1, I8, I32, INDEX, MemRefType, VectorType
from spvcheck.ir.program import Value
from spvcheck.oracles import validity
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import COSTLY, Failure
from spvcheck.runtimes import loop_limit
from spvcheck.semantics.inputs import inputs_of
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.machine import Interpreter
from spvcheck.triage.family import DrawConfig
from spvcheck.triage.finding import signatures_of

CRASH = Failure("crash", "no-crash", "", "")


def shift():
    lanes = VectorType((4,), I32)
    return computing("arith.shrsi", [lanes, lanes], lanes, seed=1)


def counting_loop():
    low, high, step, start, counter, carried, total, result = (Value(number, I32) for number in range(8))
    body = region((counter, carried), [make("arith.addi", (carried, step), (total,))], (total,))
    loop = make("scf.for", (low, high, step, start), (result,), regions=[body])
    return kernel_of([loop], [result], ranges={low: (0, 1), high: (2, 5), step: (1, 2)}, seed=1)


def test_only_the_lanes_at_fault_are_replaced():
    case = shift()
    drawn, resampled = inputs_of(case), interpret(case).inputs
    assert Interpreter(case, drawn).execute().expectation().promised.mean() < 0.4
    assert interpret(case).promised.all()
    fitting = drawn[1] < 32
    assert all((resampled[number] == drawn[number])[fitting].all() for number in (0, 1))


def test_a_pinned_input_is_kept_even_if_it_gives_poison():
    expectation = interpret(replace(shift(), pinned=((0, (1, 1, 1, 1)), (1, (0, 0, 0, 40)))))
    assert list(expectation.inputs[1][0]) == [0, 0, 0, 40]
    assert list(expectation.promised[:2]) == [False, True]


def test_a_limited_loop_is_valid_and_gives_the_same_results(toolchain):
    (trace,) = FAMILY.compile([counting_loop()], toolchain)
    limited = loop_limit.limited(trace.binary, 1000)
    assert limited != trace.binary
    assert validity.examine(limited, PLAIN, toolchain).judgements == ()
    (result,) = FAMILY.examine([counting_loop()], toolchain)
    assert (result.verdict, result.executed) == ("pass", True)


@pytest.mark.parametrize(
    ("comparison", "endless"), [(r"SLessThanEqual \1, \1", True), (r"SLessThanEqual \1, \2", False)]
)
def test_a_loop_that_is_made_endless_is_a_wrong_result(wrapper, comparison, endless):
    new = f"spirv.{comparison}"
    with Toolchain(
        make_setup(mlir_opt=wrapper(f"out = re.sub(r'spirv.SLessThan (%\\w+), (%\\w+)', {new!r}, out)"))
    ) as toolchain:
        (result,) = FAMILY.examine([counting_loop()], toolchain)
    assert {(one.kind, "a loop was stopped after" in one.message) for one in result.failures} == {
        ("wrong-result", endless)
    }


def test_an_endless_loop_does_not_cut_the_next_one_short(wrapper):
    (loop,) = counting_loop().ops
    low, high, step, start = loop.operands
    counter, carried, total, result, last = (Value(number, I32) for number in range(8, 13))
    body = region((counter, carried), [make("arith.xori", (carried, high), (total,))], (total,))
    second = make("scf.for", (low, high, step, start), (result,), regions=[body])
    ops = [loop, second, make("arith.xori", (result, low), (last,))]
    case = replace(kernel_of(ops, [loop.result, last], seed=1), ranges=counting_loop().ranges)
    first_is_endless = r"out = re.sub(r'SLessThan (%\w+), %\w+', r'SLessThanEqual \1, \1', out, count=1)"
    with Toolchain(make_setup(mlir_opt=wrapper(first_is_endless))) as toolchain:
        (judged,) = FAMILY.examine([case], toolchain)
    assert [one.evidence["value"] for one in judged.failures] == [loop.result.id]


@pytest.mark.slow
def test_the_published_crashes_steer_a_campaign_past_few_kernels(toolchain):
    """A blame that is too wide hides whole ops, or every launch, from a run with `--known`."""
    known = signatures_of(read_findings([Path(__file__).parents[2] / "reports"]))
    blames = [one.blame for one in known if one.kind in COSTLY and one.family == "kernels"]
    cases = [
        case for number in range(2, 6) for case in FAMILY.draw(DrawConfig(1, number, 96, toolchain.release))
    ]
    avoided = [case for case in cases if any(blame <= FAMILY.traits(case, None) for blame in blames)]
    assert len(avoided) < 0.03 * len(cases)
    assert any(case.launch.invocations > 1 for case in cases if case not in avoided)


def casts_in_both_regions():
    going, start, first, second = (Value(n, type_) for n, type_ in enumerate((I1, INDEX, INDEX, I8)))
    before = region((), [make("index.maxu", (start, start), (first,))], (going,), "scf.condition")
    after = region((), [make("index.castu", (start,), (second,))], ())
    return kernel_of([make("scf.while", regions=(before, after))])


def test_a_crash_in_a_loop_is_not_blamed_on_the_loop_alone():
    blame = FAMILY.cause(casts_in_both_regions(), CRASH).blame
    assert blame == {"scf.while", "with index.maxu", "with index.castu", kernel_traits.BY_DIALECT}


def test_a_crash_that_needs_both_regions_can_be_taken_out_of_its_loop():
    candidates = FAMILY.smaller(casts_in_both_regions(), CRASH)
    assert ["index.maxu", "index.castu"] in [[op.name for op in one.ops] for one in candidates]


def test_a_wrong_loop_is_not_blamed_on_the_operands_in_its_body():
    failure = Failure("wrong-result", "same-result", "", "", evidence={"trial": 0})
    blame = FAMILY.cause(counting_loop(), failure).blame
    assert all(trait.startswith("scf.for") for trait in blame)


def test_reduction_puts_no_index_into_memory():
    """It would bring in another conversion, and so perhaps another fault."""
    elements = {
        type_.element
        for one in FAMILY.smaller(store_into("memref<4xi4>"), CRASH)
        for type_ in one.types
        if isinstance(type_, MemRefType)
    }
    assert I8 in elements
    assert INDEX not in elements
