"""Status 0 says that something was checked, and that nothing was wrong with it."""

import pytest

TARGET = (
    "#spirv.target_env<#spirv.vce<v1.3, [Shader, Float16, StorageBuffer16BitAccess],"
    " [SPV_KHR_storage_buffer_storage_class, SPV_KHR_16bit_storage]>, #spirv.resource_limits<>>"
)
TRUNCATING = f"""module attributes {{gpu.container_module, spirv.target_env = {TARGET}}} {{
  gpu.module @m {{
    gpu.func @k(%in: memref<4xf32>, %out: memref<4xf16>) kernel
        attributes {{spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 1, 1]>}} {{
      %i = gpu.thread_id x
      %x = memref.load %in[%i] : memref<4xf32>
      %r = arith.truncf %x toward_zero : f32 to f16
      memref.store %r, %out[%i] : memref<4xf16>
      gpu.return
    }}
  }}
}}
"""
SHIFT = """func.func @shift(%a: i32) -> i32 {{
  %c = arith.constant {} : i32
  %r = arith.shli %a, %c : i32
  return %r : i32
}}
"""


def properties(answer):
    return {finding["property"] for finding in answer["findings"]}


def test_a_kernel_s_wrong_rounding_mode_is_a_finding(check, wrapper):
    opt = wrapper("out = out.replace('<RTZ>', '<RTE>')")
    status, (answer,), _ = check(TRUNCATING, "--groups=1,1,1", opt=opt, reduced=True)
    assert status == 1
    assert {"rounding-mode", "same-result"} <= properties(answer)


def test_a_binding_that_two_arguments_of_a_kernel_share_is_a_finding(check, wrapper):
    opt = wrapper("out = out.replace('bind(0, 1)', 'bind(0, 0)')")
    status, (answer,), _ = check(TRUNCATING.replace(" toward_zero", ""), opt=opt)
    assert (status, "own-binding" in properties(answer)) == (1, True)


@pytest.mark.parametrize(("bits", "status", "proof"), [(4, 0, "proved"), (40, 3, "inconclusive")])
def test_a_result_that_is_always_poison_is_not_proved(check, bits, status, proof):
    got, (answer,), _ = check(SHIFT.format(bits), "--strict")
    assert (got, answer["units"][0]["proof"]["answer"]) == (status, proof)


def test_a_compiler_that_stores_nothing_does_not_get_status_0(check, wrapper):
    opt = wrapper(r"out = re.sub(r'spirv\.Store .*', '', out)")
    status, (answer,), _ = check(SHIFT.format(4), opt=opt)
    assert (status, answer["verdict"]) == (3, "error")
