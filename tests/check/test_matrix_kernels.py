"""Users' kernels on cooperative matrices and images."""

import pytest

TILE = '!gpu.mma_matrix<16x16xf16, "COp">'


def kernel(arguments, body, workgroup="32, 1, 1"):
    return f"""module attributes {{gpu.container_module, spirv.target_env = #spirv.target_env<#spirv.vce<v1.6,
  [Shader, CooperativeMatrixKHR, Float16],
  [SPV_KHR_storage_buffer_storage_class, SPV_KHR_cooperative_matrix]>,
  #spirv.resource_limits<>>}} {{
  gpu.module @kernels {{
    gpu.func @k({arguments}) kernel
        attributes {{spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [{workgroup}]>}} {{
      %zero = arith.constant 0 : index
      {body}
      gpu.return
    }}
  }}
}}
"""


def test_matrix_arguments_and_unused_results_go_through_buffers(check):
    body = f"%r = gpu.subgroup_mma_elementwise negatef %m : ({TILE}) -> {TILE}"
    _, (report,), _ = check(kernel(f"%m: {TILE}", body))
    (unit,) = report["units"]
    assert unit["evidence"]["compared"] > 256
    assert "wrong-result" not in str(report)


def test_the_memory_model_is_the_compilers_fault_and_a_small_workgroup_is_one_subgroup(check):
    tile, memref = '!gpu.mma_matrix<8x8xf32, "COp">', "memref<8x8xf32>"
    body = f"""%m = gpu.subgroup_mma_load_matrix %a[%zero, %zero] {{leadDimension = 8 : index}}
        : {memref} -> {tile}
      gpu.subgroup_mma_store_matrix %m, %b[%zero, %zero] {{leadDimension = 8 : index, transpose}}
        : {tile}, {memref}"""
    status, (report,), _ = check(kernel(f"%a: {memref}, %b: {memref}", body, "8, 1, 1"))
    assert status == 1
    assert "VulkanMemoryModel" in str(report)
    assert "may be invalid" not in str(report)
    assert report["units"][0]["evidence"]["compared"] > 64


@pytest.mark.mlir22
def test_an_image_stays_one(check):
    image = "memref<2x2x2xf32, affine_map<(a, b, c) -> (c, a, b)>, #spirv.storage_class<Image>>"
    status, (report,), _ = check(f"""func.func @f(%image: {image}, %i: index, %j: index, %k: index) -> f32 {{
  %texel = memref.load %image[%i, %j, %k] : {image}
  return %texel : f32
}}""")
    assert status == 1
    assert "wrong-result" in str(report)


def test_a_grid_is_chosen_for_tiles(check):
    tile, memref = '!gpu.mma_matrix<8x8xf32, "COp">', "memref<8x24xf32>"
    body = f"""%x = gpu.block_id x
      %eight = arith.constant 8 : index
      %column = arith.muli %x, %eight : index
      %m = gpu.subgroup_mma_constant_matrix %v : {tile}
      gpu.subgroup_mma_store_matrix %m, %a[%zero, %column] {{leadDimension = 24 : index}}
        : {tile}, {memref}"""
    _, (report,), _ = check(kernel(f"%a: {memref}, %v: f32", body, "8, 1, 1"))
    evidence = report["units"][0]["evidence"]
    assert evidence["compared"] + evidence["exempt"] == 8 * 24 * evidence["inputs"] > 0
