"""Users' files for an OpenCL target."""

import json
from pathlib import Path

import pytest

from spvcheck.cli import main
from spvcheck.families.files import reading, wrapping
from spvcheck.families.files.units import units

RELU = Path(__file__).parents[1] / "real_kernels/branching-relu.mlir"
SIZELESS = """module attributes {gpu.container_module,
    spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Kernel, Addresses], []>,
    #spirv.resource_limits<>>} {
  gpu.module @m {
    gpu.func @k(%a: memref<24xf32>, %x: f32) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %i = ID x
      memref.store %x, %a[%i] : memref<24xf32>
      gpu.return
    }
  }
}
"""


def test_unstructured_control_flow_is_run_and_compared(toolchain, monkeypatch, capsys):
    monkeypatch.setattr(type(toolchain), "opencl_runner", toolchain.opencl_runner)
    words = ["check", str(RELU), "--target", "opencl", "--no-prove", "--strict", "--json"]
    assert main([*words, "--mlir-opt", toolchain.mlir.tools.opt]) == 0
    (unit,) = json.loads(capsys.readouterr().out.splitlines()[0])["units"]
    assert unit["evidence"]["compared"] == 16 * unit["evidence"]["inputs"] > 0


@pytest.mark.parametrize(("id", "size", "count"), [("gpu.thread_id", 24, 1), ("gpu.global_id", 4, 6)])
def test_the_host_chooses_a_launch_that_covers_the_buffer(id, size, count, toolchain):
    (unit,) = units(
        reading.normalise(reading.Chunk("a.mlir", SIZELESS.replace("ID", id), 1), toolchain.mlir),
        toolchain.release,
    )
    launch = wrapping.wrap(unit, toolchain.release).kernel.launch
    assert (launch.workgroup, launch.groups) == ((size, 1, 1), (count, 1, 1))
