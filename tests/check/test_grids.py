"""The grid that is chosen for a kernel covers its buffers, however its ids index them."""

from pathlib import Path

import pytest

from spvcheck.families.files import reading, wrapping
from spvcheck.families.files.units import units
from spvcheck.semantics.interpreter import interpret

MATMUL = Path(__file__).parents[1] / "real_kernels/tiled-matmul-32.mlir"
COPY = "%v = memref.load %a[{0}] : TYPE\nmemref.store %v, %b[{0}] : TYPE"
FLAT = "%row = arith.muli {}, %c12 : index\n%i = arith.addi %row, {} : index\n" + COPY.format("%i")
GUARDED = "%in = arith.cmpi ult, %x, {} : index\nscf.if %in {{\n" + COPY.format("%x") + "\n}}"
KERNELS = {
    "three axes": ("6x4x20", COPY.format("%z, %y, %x"), (5, 2, 6)),
    "rows in one dimension": ("120", FLAT.format("%y", "%x"), (3, 5, 1)),
    "columns in one dimension": ("96", FLAT.format("%x", "%y"), (2, 6, 1)),
    "a guard with a constant": ("50", GUARDED.format("%c50"), (13, 1, 1)),
    "a guard with an argument": ("50", GUARDED.format("%n"), (13, 1, 1)),
    "a row for each workgroup": (
        "7x4",
        "%g = gpu.block_id x\n%t = gpu.thread_id x\n" + COPY.format("%g, %t"),
        (7, 1, 1),
    ),
    "one workgroup is all that fits in y": ("2x12", COPY.format("%y, %x"), (3, 1, 1)),
    "a dynamic size": ("?", COPY.format("%x"), (64, 1, 1)),
}


def source(shape, body):
    """Workgroups are 4x2x1, or 4x1x1 if the kernel does not ask for y."""
    ids = "\n".join(f"%{axis} = gpu.global_id {axis}" for axis in "xyz" if f"%{axis}" in body)
    return f"""gpu.module @m {{
  gpu.func @k(%a: TYPE, %b: TYPE, %n: index) kernel
      attributes {{known_block_size = array<i32: 4, {1 + ("%y" in body)}, 1>}} {{
    %c12 = arith.constant 12 : index
    %c50 = arith.constant 50 : index
    {ids}
    {body}
    gpu.return
  }}
}}""".replace("TYPE", f"memref<{shape}xi32>")


def kernel_of(text, toolchain):
    (unit,) = units(reading.normalise(reading.Chunk("a.mlir", text, 1), toolchain.mlir), toolchain.release)
    return wrapping.wrap(unit, toolchain.release).kernel


@pytest.mark.parametrize("name", KERNELS)
def test_the_whole_output_is_written(toolchain, name):
    shape, body, groups = KERNELS[name]
    kernel = kernel_of(source(shape, body), toolchain)
    assert kernel.launch.groups == groups
    assert interpret(kernel).written(kernel.arguments[1]).any(axis=0).all()


def test_a_tiled_product_gets_a_workgroup_for_each_tile(toolchain):
    assert kernel_of(MATMUL.read_text(), toolchain).launch.groups == (4, 4, 1)


def test_a_fault_in_the_last_workgroup_is_found_and_a_smaller_grid_says_what_it_misses(check, wrapper):
    text = source("48", "%m = arith.remui %x, %c50 : index\n" + COPY.format("%m"))
    opt = wrapper("out = out.replace('spirv.Constant 50 ', 'spirv.Constant 47 ')")
    assert check(text, "--no-prove", opt=opt)[0] == 1
    status, (answer,), _ = check(text, "--no-prove", "--groups", "2,1,1")
    assert (status, answer["units"][0]["groups"]) == (0, [2, 1, 1])
    assert answer["units"][0]["notes"] == ["the launch writes 8 of the 48 scalars of argument 1"]
