"""Kernels of many invocations, as users write them."""

TARGET = (
    "#spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, "
    "#spirv.resource_limits<>>"
)
TILE = "memref<16xi32, #spirv.storage_class<Workgroup>>"


def kernel(body, size="16, 1, 1", a="memref<64xi32>", b="memref<64xi32>"):
    """In the body, A and B are the types of the buffers %a and %b, and TILE is that of a tile."""
    body = body.replace(" A", f" {a}").replace(" B", f" {b}").replace("TILE", TILE)
    constants = "\n".join(f"      %c{n} = arith.constant {n} : index" for n in (0, 1, 2, 15, 16, 64))
    return f"""module attributes {{gpu.container_module, spirv.target_env = {TARGET}}} {{
  gpu.module @m {{
    gpu.func @k(%a: {a}, %b: {b}) kernel
        attributes {{spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [{size}]>}} {{
{constants}
      %t = gpu.thread_id x
      %g = gpu.global_id x
      {body}
      gpu.return
    }}
  }}
}}
"""


ELEMENTWISE = kernel(
    """%x = memref.load %a[%g] : A
      %y = memref.load %b[%g] : B
      %z = arith.xori %x, %y : i32
      memref.store %z, %b[%g] : B""",
    "64, 1, 1",
    "memref<1024xi32>",
    "memref<1024xi32>",
)
STENCIL = kernel(
    """%y = gpu.global_id y
      %right = arith.addi %g, %c1 : index
      %below = arith.addi %y, %c2 : index
      %p = memref.load %a[%y, %right] : A
      %q = memref.load %a[%below, %g] : A
      %sum = arith.addf %p, %q : f32
      memref.store %sum, %b[%y, %g] : B""",
    "6, 6, 1",
    "memref<14x13xf32>",
    "memref<12x12xf32>",
)
BYTES = kernel(
    """%x = memref.load %a[%g] : A
      memref.store %x, %b[%g] : B""",
    a="memref<64xi8>",
    b="memref<64xi8>",
)
BYTES_IN_PLACE = BYTES.replace("%x, %b[", "%x, %a[")
HISTOGRAM = kernel(
    """%x = memref.load %a[%g] : A
      %wide = arith.index_cast %x : i32 to index
      %bin = arith.andi %wide, %c15 : index
      %old = memref.atomic_rmw addi %x, %b[%bin] : (i32, B) -> i32"""
)
STRIDED_LOOP = kernel(
    """%n = arith.constant 200 : index
      scf.for %i = %g to %n step %c64 {
        %x = memref.load %a[%i] : A
        memref.store %x, %b[%i] : B
      }""",
    a="memref<200xi32>",
    b="memref<200xi32>",
)
REVERSAL = kernel(
    """%tile = memref.alloc() : TILE
      %x = memref.load %a[%g] : A
      memref.store %x, %tile[%t] : TILE
      gpu.barrier
      %mirror = arith.subi %c15, %t : index
      %y = memref.load %tile[%mirror] : TILE
      %z = arith.xori %y, %x : i32
      memref.store %z, %b[%g] : B"""
)
TREE = kernel(
    """%tile = memref.alloc() : TILE
      %x = memref.load %a[%g] : A
      memref.store %x, %tile[%t] : TILE
      %c5 = arith.constant 5 : index
      scf.for %level = %c1 to %c5 step %c1 {
        gpu.barrier
        %half = arith.shrui %c16, %level : index
        %works = arith.cmpi ult, %t, %half : index
        scf.if %works {
          %far = arith.addi %t, %half : index
          %p = memref.load %tile[%t] : TILE
          %q = memref.load %tile[%far] : TILE
          %sum = arith.xori %p, %q : i32
          memref.store %sum, %tile[%t] : TILE
        }
      }
      %first = arith.cmpi eq, %t, %c0 : index
      scf.if %first {
        %total = memref.load %tile[%c0] : TILE
        %group = gpu.block_id x
        memref.store %total, %b[%group] : B
      }""",
    b="memref<4xi32>",
)
SCATTER = kernel(
    """%x = memref.load %a[%g] : A
      %zero = arith.constant 12345678 : i32
      %rare = arith.cmpi eq, %x, %zero : i32
      %at = arith.select %rare, %c0, %g : index
      %own = arith.index_cast %g : index to i32
      memref.store %own, %b[%at] : B"""
)
