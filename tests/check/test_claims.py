"""What `check` says of a function is true of that function, and in its terms."""

import sys

from spvcheck.families.kernels import FAMILY
from spvcheck.oracles.verdict import Skip

NEEDLE = 0x2BADF00D
WRONG_ONCE = "out = re.sub({!r}, {!r}, out)".format(
    r"%(\w+) = spirv\.BitwiseXor (%\w+), (%\w+) : i32",
    "\n    ".join(
        [
            rf"%needle\1 = spirv.Constant {NEEDLE} : i32",
            r"%hit\1 = spirv.IEqual \2, %needle\1 : i32",
            r"%right\1 = spirv.BitwiseXor \2, \3 : i32",
            r"%\1 = spirv.Select %hit\1, \3, %right\1 : i1, i32",
        ]
    ),
)
FAULTY = """
func.func @mixed(%f: f32, %b: i32, %a: i32) -> (f32, i32, i32) {
  %0 = arith.xori %a, %b : i32
  return %f, %b, %0 : f32, i32, i32
}
func.func @beside_a_quotient(%a: i32, %b: i32) {
  %0 = arith.xori %a, %b : i32
  %needle = arith.constant NEEDLE : i32
  %rest = arith.subi %a, %needle : i32
  %1 = arith.divui %b, %rest : i32
  return
}
func.func @lanes(%m: memref<2xi32>, %b: i32) -> (i32, vector<2xi32>) {
  %c1 = arith.constant 1 : index
  %a = memref.load %m[%c1] : memref<2xi32>
  %x = arith.xori %a, %b : i32
  %v = vector.broadcast %b : i32 to vector<2xi32>
  %w = vector.insert %x, %v[1] : i32 into vector<2xi32>
  return %b, %w : i32, vector<2xi32>
}
""".replace("NEEDLE", str(NEEDLE))
GUARDED = """func.func @guarded(%a: i32, %b: i32, %far: i1) -> i32 {
  %s = arith.shli %a, %b : i32
  %0 = arith.select %far, %a, %s : i32
  return %0 : i32
}"""
LIMITED = {
    "a static size in the place of a dynamic one": """func.func @far(%m: memref<?xi32>) -> i32 {
  %c9 = arith.constant 9 : index
  %0 = memref.load %m[%c9] : memref<?xi32>
  return %0 : i32
}""",
    "no returned memref compared": """func.func @back(%m: memref<2xi32>, %x: i32) -> memref<2xi32> {
  %c1 = arith.constant 1 : index
  memref.store %x, %m[%c1] : memref<2xi32>
  return %m : memref<2xi32>
}""",
    "a launch of one invocation": """// -----
gpu.module @m {
  gpu.func @own(%m: memref<8xi32>, %x: i32) kernel {
    %t = gpu.thread_id x
    memref.store %x, %m[%t] : memref<8xi32>
    gpu.return
  }
}""",
}


def test_a_refutation_names_the_functions_own_arguments_and_results(check, wrapper):
    status, (answer,), _ = check(FAULTY, opt=wrapper(WRONG_ONCE))
    proofs = [unit["proof"] for unit in answer["units"]]
    assert (status, [proof["answer"] for proof in proofs]) == (1, ["refuted"] * 3)
    mixed, beside_a_quotient, lanes = (proof["detail"] for proof in proofs)
    assert f"argument 2 = {NEEDLE}: result 2 is " in mixed
    assert beside_a_quotient.startswith(f"for argument 0 = {NEEDLE}, argument 1 = ")
    assert ": the result of arith.xori is " in beside_a_quotient
    assert f", {NEEDLE}], argument 1 = " in lanes
    assert ": result 1 at [1] is " in lanes
    assert answer["findings"][0]["message"].startswith("result 2 is ")


def test_a_counterexample_that_the_cpu_disputes_refutes_nothing(check, wrapper, monkeypatch):
    monkeypatch.setattr(FAMILY, "confirm", lambda *_: Skip("inconclusive", "all differ"))
    _, (answer,), _ = check(FAULTY.partition("func.func @beside")[0], opt=wrapper(WRONG_ONCE))
    (unit,) = answer["units"]
    assert (unit["verdict"], unit["proof"]["answer"]) == ("inconclusive", "inconclusive")


def test_a_proof_names_all_that_it_leaves_out(check):
    _, answers, _ = check("\n".join([GUARDED, *LIMITED.values()]))
    guarded, *proofs = [unit["proof"] for answer in answers for unit in answer["units"]]
    assert (guarded["answer"], "poison" in guarded["detail"]) == ("proved", False)
    assert [proof["answer"] for proof in proofs] == ["proved"] * len(LIMITED)
    assert [[limit for limit in LIMITED if limit in proof["detail"]] for proof in proofs] == [
        [limit] for limit in LIMITED
    ]


def test_a_grid_is_not_made_up_beyond_a_stated_bound(check):
    _, (answer,), _ = check(
        LIMITED["a launch of one invocation"].replace("thread_id x", "block_id x upper_bound 1")
    )
    assert answer["units"][0]["groups"] == [1, 1, 1]


def test_an_entry_point_without_bindings_is_the_authors_omission(check):
    abi = "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>"
    status, (answer,), _ = check(f"func.func @entry(%x: i32) attributes {{{abi}}} {{\n  return\n}}")
    assert (status, answer["findings"]) == (0, [])


def test_a_kernel_that_is_refused_is_not_proved(check):
    abi = "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>"
    bound = "%x: i32 {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 0), StorageBuffer>}"
    half = f"gpu.func @k({bound}, %y: i32) kernel attributes {{{abi}}} {{ gpu.return }}"
    _, (answer,), _ = check(f"gpu.module @m {{\n{half}\n}}")
    assert [(unit["verdict"], unit["checked"]) for unit in answer["units"]] == [("rejected", "compiled")]


def test_closed_standard_input_is_bad_input(check, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    status, _, said = check("-")
    assert (status, "standard input is closed" in said) == (2, True)
