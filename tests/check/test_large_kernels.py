"""Large launches, long loops, buffers beyond storage buffers, and the limits on them."""

import pytest

TARGET = (
    "spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader, PhysicalStorageBufferAddresses], "
    "[SPV_KHR_storage_buffer_storage_class, SPV_KHR_physical_storage_buffer]>, #spirv.resource_limits<>>"
)
TRANSPOSE = """%x = gpu.global_id x
      %y = gpu.global_id y
      %v = memref.load %a[%y, %x] : A
      memref.store %v, %b[%x, %y] : B"""
SUM = """%end = arith.constant COUNT : index
      %zero = arith.constant 0 : i32
      %sum = scf.for %i = %c0 to %end step %c1 iter_args(%s = %zero) -> i32 {
        %v = memref.load %a[PLACE] : A
        %t = arith.addi %s, %v : i32
        scf.yield %t : i32
      }
      memref.store %sum, %b[] : B"""


def kernel(a, b, body, size="1, 1, 1"):
    typed = body.replace(": A", f": memref<{a}>").replace(": B", f": memref<{b}>")
    return f"""module attributes {{gpu.container_module, {TARGET}}} {{
  gpu.module @m {{
    gpu.func @k(%a: memref<{a}>, %b: memref<{b}>) kernel
        attributes {{spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [{size}]>}} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {typed}
      gpu.return
    }}
  }}
}}
"""


def unit_of(check, *words, **options):
    _, (answer,), _ = check(*words, "--no-prove", **options)
    (unit,) = answer["units"]
    return unit


def test_the_whole_output_of_a_large_launch_is_compared(check):
    unit = unit_of(check, kernel("200x100xi32", "100x200xi32", TRANSPOSE, "50, 2, 1"))
    assert (unit["verdict"], unit["groups"]) == ("pass", [2, 100, 1])
    assert unit["evidence"]["compared"] == 20_000 * unit["evidence"]["inputs"] > 0


def test_a_loop_may_go_over_a_whole_buffer(check):
    body = SUM.replace("COUNT", "2100").replace("PLACE", "%i")
    unit = unit_of(check, kernel("2100xi32", "i32", body))
    assert (unit["verdict"], unit["checked"]) == ("pass", "tested")


@pytest.mark.parametrize(
    ("text", "words", "limit"),
    [
        (kernel("1024x1024xi32", "1024x1024xi32", TRANSPOSE, "8, 8, 1"), [], 2**16),
        (
            kernel("4xi32", "i32", SUM.replace("COUNT", "1100").replace("PLACE", "%c0"), "64, 1, 1"),
            ["--groups", "1024"],
            2**27,
        ),
    ],
    ids=["scalars", "ops"],
)
def test_what_is_too_large_is_not_run_and_the_limit_is_named(check, text, words, limit):
    unit = unit_of(check, text, *words)
    assert unit["verdict"] == "inconclusive"
    assert str(limit) in unit["reason"]


def test_a_plain_function_keeps_its_physical_buffer(check, old_toolchain):
    memref = "memref<8xf32, #spirv.storage_class<PhysicalStorageBuffer>>"
    function = f"""module attributes {{{TARGET}}} {{
      func.func @put(%m: {memref}, %i: index, %x: f32) {{
        memref.store %x, %m[%i] : {memref}
        return
      }}
    }}"""
    unit = unit_of(check, function)
    assert (unit["verdict"], unit["checked"]) == ("pass", "tested")
    status, (answer,), _ = check(function, "--no-prove", opt=old_toolchain.mlir.tools.opt)
    assert status == 1
    assert "must use Aligned" in answer["findings"][0]["message"]
