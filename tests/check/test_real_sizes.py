"""Kernels of the sizes and shapes that users write."""

import numpy as np

BUFFER = "memref<4096xf32>"


def kernel(arguments, body, workgroup):
    abi = f"spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [{workgroup}, 1, 1]>"
    return f"""gpu.module @m {{
  gpu.func @k({arguments}) kernel attributes {{{abi}}} {{
    %t = gpu.global_id x
    {body}
    gpu.return
  }}
}}"""


def test_a_large_launch_gets_a_nan(check, wrapper):
    body = f"""%v = memref.load %a[%t] : {BUFFER}
    %zero = arith.constant 0.0 : f32
    %less = arith.cmpf ult, %v, %zero : f32
    %r = arith.select %less, %zero, %v : f32
    memref.store %r, %b[%t] : {BUFFER}"""
    opt = wrapper("out = out.replace('FUnordLessThan', 'FOrdLessThan')")
    status, (answer,), _ = check(kernel(f"%a: {BUFFER}, %b: {BUFFER}", body, 64), "--no-prove", opt=opt)
    assert (status, [one["kind"] for one in answer["findings"]]) == (1, ["wrong-result"])


def test_a_wide_workgroup_with_a_subgroup_op_gets_several_inputs(check):
    body = """%v = memref.load %a[%t] : memref<512xi32>
    %r = gpu.subgroup_reduce add %v : (i32) -> i32
    memref.store %r, %a[%t] : memref<512xi32>"""
    target = "#spirv.vce<v1.3, [Shader, GroupNonUniformArithmetic], [SPV_KHR_storage_buffer_storage_class]>"
    options = ("--no-prove", "--groups", "1,1,1", "--target", target)
    _, (answer,), _ = check(kernel("%a: memref<512xi32>", body, 512), *options)
    assert (answer["verdict"], answer["units"][0]["evidence"]["inputs"]) == ("pass", 8)


def test_a_kernel_with_a_push_constant_passes(check):
    pushed = "memref<1xi32, #spirv.storage_class<PushConstant>>"
    body = f"""%first = arith.constant 0 : index
    %v = memref.load %p[%first] : {pushed}
    memref.store %v, %a[%t] : memref<4xi32>"""
    _, (answer,), _ = check(kernel(f"%p: {pushed}, %a: memref<4xi32>", body, 4), "--no-prove")
    assert answer["verdict"] == "pass"


def test_a_proof_does_not_hide_that_the_device_could_not_run_it(check):
    body = f"%v = memref.load %a[%t] : {BUFFER}\n memref.store %v, %b[%t] : {BUFFER}"
    _, (answer,), _ = check(kernel(f"%a: {BUFFER}, %b: {BUFFER}", body, 2048), "--groups", "1,1,1")
    (unit,) = answer["units"]
    assert unit["proof"]["answer"] == "proved"
    assert "maxComputeWorkGroup" in " ".join(unit["notes"])


def test_a_function_that_never_returns_is_no_finding(check):
    status, (answer,), _ = check("func.func @f(%a: i32) -> i32 {\n cf.br ^again\n^again:\n cf.br ^again\n}")
    assert (status, answer["findings"]) == (0, [])
    assert "never returns" in answer["units"][0]["reason"]


def test_a_product_may_overflow_before_it_meets_a_zero(check, tmp_path):
    source = """func.func @f(%v: vector<2xf32>, %start: f32) -> f32 {
  %0 = vector.reduction <mul>, %v, %start : vector<2xf32> into f32
  return %0 : f32
}"""
    np.savez(tmp_path / "in.npz", np.float32([1e30, 1e30]), np.float32(0))
    status, (answer,), _ = check(source, "--no-prove", "--inputs", tmp_path / "in.npz")
    assert (status, answer["findings"]) == (0, [])
