"""Which device runs a binary, and under which version of Vulkan. Lavapipe stands in for a GPU."""

from dataclasses import replace

import pytest
from kernels.building import binary, computing, kernel_of, make, store_into

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.builtin import I32, INDEX
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import toolchain as toolchains
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.runtimes.vulkan.runner import Runner


@pytest.fixture
def beside_a_gpu(toolchain, monkeypatch):
    """A toolchain on a machine with two GPUs and lavapipe, and the names of the devices that got jobs."""
    lavapipe, used = replace(toolchain.setup.device, bundled=False), []
    gpus = [replace(lavapipe, name=kind, kind=kind) for kind in ("discrete", "integrated")]

    def run(runner, job, real=Runner.run):
        used.append(runner.device.kind)
        return real(toolchain.runner, job)

    monkeypatch.setattr(toolchains, "list_devices", lambda runtime: [*gpus, lavapipe])
    monkeypatch.setattr(Runner, "run", run)
    with Toolchain(replace(toolchain.setup, device=None, second_device=None)) as chosen:
        yield chosen, used


def test_a_valid_binary_runs_on_the_gpu(beside_a_gpu):
    toolchain, used = beside_a_gpu
    (result,) = FAMILY.examine([binary("arith.xori", I32)], toolchain)
    assert (result.verdict, set(used)) == ("pass", {"discrete"})


def test_a_binary_that_overruns_goes_to_lavapipe_and_is_caught(beside_a_gpu):
    toolchain, used = beside_a_gpu
    (result,) = FAMILY.examine([store_into("memref<i32, strided<[], offset: 5>>")], toolchain)
    assert ({one.property for one in result.failures}, set(used)) == ({"in-bounds", "same-result"}, {"cpu"})


def test_an_invalid_binary_goes_to_lavapipe(beside_a_gpu):
    toolchain, used = beside_a_gpu
    # Vulkan allows no rounding mode on a value that is not stored as it is.
    case = computing(
        "arith.truncf", ["vector<2xf32>"], "vector<2xf16>", "toward_zero", target=PRESETS["vulkan-full"]
    )
    (result,) = FAMILY.examine([case], toolchain)
    assert any("FPRoundingMode" in one.message for one in result.failures)
    assert (result.executed, set(used)) == (True, {"cpu"})


@pytest.mark.parametrize(("target", "portable"), [("vulkan1.1", False), ("vulkan1.2", True)])
def test_a_tight_uniform_array_is_portable_from_vulkan_1_2(toolchain, target, portable):
    memref, index, loaded = Value(0, parse_type("memref<4xi32, 4>")), Value(1, INDEX), Value(2, I32)
    load = make("memref.load", (memref, index), (loaded,))
    (result,) = FAMILY.examine([kernel_of([load], [loaded], PRESETS[target], {index: (0, 3)})], toolchain)
    assert result.executed
    assert all(one.kind != "portability" for one in result.failures) == portable
