"""The oracles of round trips pass what MLIR keeps, and name what a planted fault loses."""

from dataclasses import replace

import pytest
from modules.whole_modules import whole

from spvcheck.compilers.recipe import Halt, Optimize, Trace
from spvcheck.families.modules import FAMILY
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.binary_structure import CONTROL, changes
from spvcheck.ir.parser import parse_target
from spvcheck.ir.spirv_module import ModuleCase
from spvcheck.oracles.deserialization import ACCEPTS
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.reprinting import BYTECODE, CUSTOM, GENERIC, Reprinting
from spvcheck.oracles.serialization import (
    DESERIALIZED,
    ROUND_TRIP_MEANING,
    SERIALIZED,
    SERIALIZED_MEANING,
    SERIALIZES,
    Refusals,
    Serialization,
)
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.reference.serializer import serialize
from spvcheck.strategies import module_variations
from spvcheck.strategies.combinators import composite
from spvcheck.strategies.sampling import samples


def case_of(toolchain, name):
    module = whole(toolchain, name)
    return ModuleCase(module.set("vce_triple", None), parse_target(module.get("vce_triple")))


def said(judgements):
    return [(one.property, one.key) for one in judgements]


@pytest.fixture(scope="module")
def control(toolchain):
    case = case_of(toolchain, "control")
    return case, FAMILY.compile([case], toolchain)[0]


def edited(binary, opname, change):
    """With the words of the first such instruction changed, or without it if that gives None."""
    decoded = Binary.decode(binary)
    at, old = next(pair for pair in enumerate(decoded.instructions) if pair[1].opname == opname)
    words = change(old.operands)
    new = () if words is None else (Instruction(opname, tuple(words)),)
    kept = decoded.instructions
    return replace(decoded, instructions=(*kept[:at], *new, *kept[at + 1 :])).encode()


def test_whole_modules_come_back(toolchain):
    control, linked = (case_of(toolchain, name) for name in ("control", "linked"))
    contexts = [
        Context(case, trace, toolchain)
        for case, trace in zip((control, linked), FAMILY.compile([control, linked], toolchain), strict=True)
    ]
    assert FAMILY.ask(contexts[0]).verdict == "pass"
    assert contexts[0].executed
    assert said(Serialization().check(contexts[1])) == []


def test_the_printer_invents_the_source_access_of_a_copy(toolchain):
    case = case_of(toolchain, "operands")
    (failure,) = Reprinting().check(Context(case, FAMILY.compile([case], toolchain)[0], toolchain))
    assert (
        FAMILY.cause(case, failure).title
        == "The custom form adds source_memory_access to a spirv.CopyMemory that has none"
    )


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("out = out.replace(' control(Flatten)', '')", (CUSTOM, "spirv.mlir.selection")),
        ("out = out.replace(' {no_signed_wrap} : i32', ' : i32')", (CUSTOM, "a decoration")),
        (
            "out = out.replace('<DontUnroll>', '<Unroll>') if '<{' in source else out",
            (GENERIC, "loop_control"),
        ),
        (
            "out = out.replace('value = 7', 'value = 6') if 'mlirbc' in str(arguments) else out",
            (BYTECODE, "value"),
        ),
    ],
)
def test_what_a_form_loses_is_caught(toolchain, wrapper, control, code, found):
    planted = Toolchain(replace(toolchain.setup, mlir=replace(toolchain.setup.mlir, opt=wrapper(code))))
    assert said(Reprinting().check(Context(*control, planted))) == [found]


@pytest.mark.parametrize(
    ("opname", "change", "what"),
    [
        ("OpLoopMerge", lambda words: (*words[:2], 0), CONTROL),
        ("OpSelectionMerge", lambda words: (words[0], 2), CONTROL),
        ("OpFunction", lambda words: (*words[:2], 0, words[3]), "FunctionControl"),
        ("OpLoad", lambda words: words[:3], "MemoryAccess"),
        ("OpBranchConditional", lambda words: words[:3], "branch weights"),
        ("OpExecutionMode", lambda words: (*words[:4], 2), "ExecutionMode"),
        ("OpMemberDecorate", lambda words: (*words[:3], 16), "a type"),
        ("OpConstant", lambda words: (*words[:2], 5), "a type"),
        ("OpSLessThan", lambda words: (*words[:2], words[3], words[2]), "the operands of OpSLessThan"),
        ("OpStore", lambda words: None, "OpStore"),
    ],
)
def test_a_change_of_structure_is_named(toolchain, opname, change, what):
    module = whole(toolchain, "control")
    other = edited(serialize(module, merged_headers=True), opname, change)
    assert [one.what for one in changes(Binary.decode(serialize(module)), Binary.decode(other))] == [what]


@pytest.mark.parametrize(
    ("opname", "change", "found"),
    [
        ("OpLoopMerge", lambda words: (*words[:2], 0), (SERIALIZED, CONTROL)),
        (
            "OpBranchConditional",
            lambda words: (words[0], words[2], words[1], *words[3:]),
            (SERIALIZED_MEANING, ""),
        ),
    ],
)
def test_what_the_serializer_changes_is_caught(toolchain, control, opname, change, found):
    case, trace = control
    outputs = (*trace.outputs[:3], edited(trace.binary, opname, change), trace.outputs[4])
    assert said(Serialization().check(Context(case, replace(trace, outputs=outputs), toolchain))) == [found]


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (" {no_signed_wrap}", "", (DESERIALIZED, "a decoration of a result")),
        ("Constant 3 :", "Constant 5 :", (DESERIALIZED, "a constant")),
        ("[3, 4], ^bb1, ^bb2", "[3, 4], ^bb2, ^bb1", (ROUND_TRIP_MEANING, "")),
    ],
)
def test_what_the_deserializer_changes_is_caught(toolchain, control, old, new, found):
    case, trace = control
    assert old in trace.outputs[4]
    outputs = (*trace.outputs[:4], trace.outputs[4].replace(old, new))
    assert said(Serialization().check(Context(case, replace(trace, outputs=outputs), toolchain))) == [found]


@pytest.mark.parametrize(
    ("step", "diagnostic", "found"),
    [
        (3, "error: operand #0 has a use before def", [SERIALIZES]),
        (3, "error: unhandled decoration Sample", []),
        (4, "error: failed control flow structurization", [ACCEPTS]),
        (4, "error: unhandled opcode 7", []),
    ],
)
def test_a_refusal_is_a_finding_unless_it_says_unsupported(toolchain, control, step, diagnostic, found):
    case, trace = control
    refused = Trace(trace.outputs[:step], Halt("rejected", step, "mlir-translate", diagnostic))
    failures = list(Refusals().check(Context(case, refused, toolchain)))
    assert [one.property for one in failures] == found
    assert all("serializer" in FAMILY.cause(case, one).title for one in failures)


def test_an_invalid_module_may_be_refused(toolchain, control):
    case, trace = control
    invalid = trace.outputs[2].replace("[Shader]", "[Kernel]")
    refused = Trace((*trace.outputs[:2], invalid), Halt("rejected", 3, "mlir-translate", "error: no"))
    assert list(Refusals().check(Context(case, refused, toolchain))) == []


def test_deserialized_text_that_does_not_parse_is_caught(toolchain, control):
    case, trace = control
    garbled = replace(
        trace, outputs=(*trace.outputs[:4], trace.outputs[4].replace("spirv.IMul", "spirv.Mul"))
    )
    (failure,) = Serialization().check(Context(case, garbled, toolchain))
    assert (failure.property, failure.expected) == (DESERIALIZED, "IR that parses")


def test_each_variation_changes_a_module_into_one_that_parses(toolchain, control):
    case, _ = control

    @composite
    def varied(draw, vary):
        return replace(case, module=vary(draw, case.module))

    variations = dict.fromkeys(module_variations._VARIATIONS)
    cases = [next(one for one in samples(varied(vary), 0) if one != case) for vary in variations]
    recipes = [replace(FAMILY.recipe(one, toolchain.release), steps=(Optimize(),)) for one in cases]
    traces = toolchain.mlir.run(recipes)
    assert [trace.halt for trace in traces] == [None] * len(cases)
    assert len({trace.outputs[0] for trace in traces} - {control[1].outputs[0]}) == len(cases)
