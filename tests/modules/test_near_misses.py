"""Near misses: they reach the verifier, and each crash is one small finding."""

import re
from dataclasses import replace
from itertools import islice

import pytest

from spvcheck.families.modules import FAMILY, _near_misses
from spvcheck.ir.builtin import I32, VectorType
from spvcheck.ir.program import Block, Operation, walk
from spvcheck.ir.spirv_module import NearMiss
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.verdict import Failure
from spvcheck.strategies.module_builder import ModuleBuilder, spirv
from spvcheck.strategies.mutations import mutants
from spvcheck.strategies.sampling import samples
from spvcheck.triage.attribution import Triage
from spvcheck.triage.family import DrawConfig

SYNTAX = re.compile(
    r"error: (?:expected (?:'|SSA|non-function|attribute value)|use of undeclared|redefinition of SSA)"
)


def test_they_are_stored_whole_and_most_get_past_the_parser(toolchain):
    release = toolchain.release
    config = DrawConfig(1, 0, 0, release, tools=toolchain.mlir.tools)
    cases = list(islice(_near_misses(config, release), 150))
    assert [FAMILY.from_json(FAMILY.to_json(case)) for case in cases] == cases
    recipes = [FAMILY.recipe(case, release) for case in cases]
    halts = [one.halt for one in toolchain.mlir.run([replace(one, steps=one.steps[:1]) for one in recipes])]
    assert halts.count(None) > 10
    assert sum(bool(halt and SYNTAX.search(halt.diagnostic)) for halt in halts) < 15
    assert sum(bool(halt and halt.how == "unparsed") for halt in halts) > 30


def dangling(type):
    """A composite specialization constant whose parts are gone, beside a function."""
    b = ModuleBuilder.empty()
    b.spec_constant("c", type)
    with b.function("f", [I32]) as (argument,):
        b.emit("IAdd", I32, argument, argument)
    module = b.module.holding(b.module.entry.ops[1:]).set("vce_triple", DEFAULT_TARGET.vce)
    return NearMiss(module, ("canonicalize",), "spirv.SpecConstant", "another name")


def test_a_crash_of_the_verifier_is_one_reduced_finding_and_a_diagnostic_is_none(toolchain):
    cases = [dangling(VectorType((lanes,), I32)) for lanes in (2, 3)]
    refused = NearMiss(cases[0].module.holding([spirv("Return")]))
    triage = Triage(FAMILY, toolchain)
    assert [one.verdict for one in triage.judge([*cases, refused])] == ["fail", "fail", "pass"]
    (finding,) = triage.findings.values()
    reduced = FAMILY.from_json(finding.case)
    assert [op.name for op in walk(reduced.module)] == ["spirv.module", "spirv.SpecConstantComposite"]
    assert reduced.passes == ()
    assert finding.title.endswith(" on spirv.SpecConstantComposite with a dangling symbol")


def test_without_symbols_addresses_tell_crashes_apart_and_stay_out_of_the_id():
    def cause(*addresses):
        stack = "".join(f"{number}  mlir-opt 0x{one:016x}\n" for number, one in enumerate(addresses))
        evidence = {"step": 0, "frames": [], "stderr": stack, "ending": "SIGSEGV"}
        failure = Failure("crash", "no-crash", "SIGSEGV", "", "", "", evidence)
        return FAMILY.cause(dangling(VectorType((2,), I32)), failure)

    first, moved, other = cause(0x1234, 0x1456), cause(0x9234, 0x9456), cause(0x1234, 0x1777)
    assert first.blame == moved.blame != other.blame
    assert first.id == other.id


@pytest.mark.mlir22
def test_mutants_of_a_switch_include_one_without_literals_which_crashes(toolchain):
    b = ModuleBuilder.empty()
    selector = b.value(I32)
    switch = spirv(
        "Switch",
        [selector],
        literals="dense<1> : vector<1xi32>",
        case_operand_segments="array<i32: 0>",
        operandSegmentSizes="array<i32: 1, 0, 0>",
    )
    switch = replace(switch, successors=("^a", "^b"))
    blocks = (
        Block((selector,), (switch,)),
        *(Block((), (spirv("Return"),), one) for one in switch.successors),
    )
    function = spirv("func", sym_name='"f"', function_type="(i32) -> ()", function_control="None")
    module = b.module.holding([Operation(function.name, attributes=function.attributes, regions=(blocks,))])
    drawn = islice(samples(mutants(module, switch), 0), 2000)
    mutant = next(one for one, change in drawn if change == "no literals attribute")
    whole, broken = FAMILY.examine([NearMiss(module), NearMiss(mutant)], toolchain)
    assert whole.verdict == "pass"
    assert "spirv::SwitchOp::verify" in broken.failures[0].key
