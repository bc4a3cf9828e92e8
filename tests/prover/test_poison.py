"""Poison in the source may become any value in the binary, but not undefined behaviour."""

import json

import pytest
from kernels.building import computing

from spvcheck.cli import main
from spvcheck.families.kernels import FAMILY
from spvcheck.ir.builtin import F32, I32
from spvcheck.oracles.obligations import OF_POISON
from spvcheck.oracles.toolchain import Toolchain, make_setup

TARGET = (
    "#spirv.target_env<#spirv.vce<v1.4, [Shader], [SPV_KHR_storage_buffer_storage_class, "
    "SPV_KHR_no_integer_wrap_decoration]>, #spirv.resource_limits<>>"
)


def discarding(name, arguments, op, type_="i32"):
    return f"""func.func @{name}({arguments}, %other: {type_}, %keep: i1) -> {type_} {{
  %0 = {op}
  %1 = arith.select %keep, %0, %other : {type_}
  return %1 : {type_}
}}"""


PAIR, LANES = "%a: i32, %b: i32", "%v: vector<3xi32>, %i: index, %x: i32"
FUNCTIONS = [
    discarding("add", PAIR, "arith.addi %a, %b overflow<nsw> : i32"),
    discarding("multiply", PAIR, "arith.muli %a, %b overflow<nuw> : i32"),
    discarding("signed", "%x: f32", "arith.fptosi %x : f32 to i32"),
    discarding("unsigned", "%x: f32", "arith.fptoui %x : f32 to i32"),
    discarding("extract", LANES, "vector.extract %v[%i] : i32 from vector<3xi32>"),
    discarding("insert", LANES, "vector.insert %x, %v[%i] : i32 into vector<3xi32>", "vector<3xi32>"),
    # The lowering masks an index into four lanes.
    discarding("masked", "%v: vector<4xi32>, %i: index", "vector.extract %v[%i] : i32 from vector<4xi32>"),
    discarding("shift", PAIR, "arith.shli %a, %b : i32"),
]


@pytest.mark.mlir22
def test_each_lowering_of_poison_to_undefined_behaviour_is_one_finding(toolchain, tmp_path, capsys):
    source = tmp_path / "poison.mlir"
    source.write_text("\n".join([f"module attributes {{spirv.target_env = {TARGET}}} {{", *FUNCTIONS, "}"]))
    assert main(["check", str(source), "--json", "--mlir-opt", toolchain.mlir.tools.opt]) == 1
    answer = json.loads(capsys.readouterr().out)
    undefined = {one["id"] for one in answer["findings"] if one["property"] == "defined-binary"}
    found = {unit["name"]: undefined.intersection(unit["findings"]) for unit in answer["units"]}
    assert found["add"] == found["multiply"] != set()
    assert found["signed"] == found["unsigned"] != set()
    assert found["extract"] == found["insert"] != set()
    assert found["masked"] == found["shift"] == set()
    assert len(undefined) == 3


def test_stored_poison_may_be_any_value_but_its_making_may_not_be_undefined(toolchain):
    cases = [
        computing("arith.shli", [I32, I32], I32, prove=True),
        computing("arith.fptosi", [F32], I32, prove=True),
    ]
    shift, cast = FAMILY.examine(cases, toolchain)
    assert shift.details["proof"] == {
        "answer": "proved",
        "detail": "for all inputs for which the source is defined",
    }
    assert [one.key for one in cast.failures] == [
        f"OpConvertFToS is given a float that its result cannot hold{OF_POISON}"
    ]


def test_undefined_behaviour_without_poison_comes_first_and_is_another_cause(wrapper, toolchain):
    case = computing("arith.fptosi", [F32], I32, prove=True)
    unsigned = r"%unused = spirv.ConvertFToU \2 : f32 to i32\n \g<0>"
    code = f"out = re.sub(r'(%\\w+) = spirv.ConvertFToS (%\\w+)', {unsigned!r}, out)"
    with Toolchain(make_setup(mlir_opt=wrapper(code))) as faulty:
        (planted,), (real,) = (FAMILY.examine([case], one)[0].failures for one in (faulty, toolchain))
    assert planted.key == "OpConvertFToU is given a float that its result cannot hold"
    assert FAMILY.cause(case, planted).id != FAMILY.cause(case, real).id
