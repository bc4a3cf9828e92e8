"""The Kernel flavour on PoCL. PoCL takes seconds to start, so most tests share one process."""

import os
import signal
from dataclasses import replace

import pytest
from kernels.building import binary, computing, kernel_of, make, store_into

from spvcheck.campaign.replaying import replay
from spvcheck.errors import InputError
from spvcheck.families.kernels import FAMILY
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.builtin import I32, INDEX, MemRefType
from spvcheck.ir.case import Options
from spvcheck.ir.kernel import Launch
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.render import finding_files
from spvcheck.runtimes.device_choice import OpenClChoice
from spvcheck.runtimes.opencl import platforms
from spvcheck.runtimes.opencl.platforms import OpenClRunner, smallest_job
from spvcheck.runtimes.runtime import DeviceLostError
from spvcheck.runtimes.vulkan.jobs import DriverError
from spvcheck.triage.attribution import Triage

OPENCL = replace(PRESETS["opencl"], capabilities=PRESETS["opencl"].capabilities | {"Float16", "Float64"})
SUBTRACTION = replace(binary("arith.subi", I32), target=OPENCL)


def examined(case, toolchain):
    (result,) = FAMILY.examine([case], toolchain)
    return result


def confirmed(case, toolchain):
    failure = next(one for one in examined(case, toolchain).failures if one.kind == "wrong-result")
    return Triage(FAMILY, toolchain).describe(case, FAMILY.confirm(case, failure, toolchain))


def own_ids(index_width):
    """Each invocation stores its place in the grid."""
    memref, x, y, number = Value(0, MemRefType((2, 6), I32)), Value(1, INDEX), Value(2, INDEX), Value(3, I32)
    ops = [
        make("gpu.global_id", (), [x], "x"),
        make("gpu.block_id", (), [y], "y"),
        make("arith.index_cast", [x], [number]),
        make("memref.store", [number, memref, y, x]),
    ]
    return kernel_of(ops, (), OPENCL, launch=Launch((3, 1, 1), (2, 2, 1)), options=Options(True, index_width))


@pytest.mark.parametrize(
    "case",
    [
        computing("arith.sitofp", ["i8"], "f64", target=OPENCL),
        computing("arith.addi", ["vector<3xi16>"] * 2, "vector<3xi16>", target=OPENCL, route="func"),
        store_into("memref<2x3xvector<3xf32>, strided<[4, 1]>>", target=OPENCL),
        own_ids(32),
        own_ids(64),
    ],
    ids=["a scalar by value", "the route of functions", "padded elements", "Physical32", "Physical64"],
)
def test_a_sound_kernel_is_run_and_passes(case, toolchain):
    result = examined(case, toolchain)
    assert (result.verdict, result.executed) == ("pass", True), result.judgements
    assert "PoCL" in result.details["device"]


def test_scalars_go_by_value_and_are_proved(toolchain):
    assert "(%0: i32, %1: i32, " in FAMILY.recipe(SUBTRACTION, toolchain.release).source
    assert examined(replace(SUBTRACTION, prove=True), toolchain).details["proof"]["answer"] == "proved"


def test_a_wrong_binary_is_the_compiler_s_fault_and_replays(planted, toolchain):
    faulty = planted(r"spirv\.ISub", "spirv.IAdd")
    finding = confirmed(SUBTRACTION, faulty)
    assert (finding.culprit, finding.tools["driver"][:4]) == ("compiler", "PoCL")
    assert finding.failure.evidence["interpreted"].startswith("is wrong too")
    assert "on an OpenCL device" in finding_files(finding)["report.md"]
    assert [replay([finding], one)[0].reproduces for one in (faulty, toolchain)] == [True, False]


def test_a_wrong_id_is_caught_through_the_widened_addresses(planted):
    result = examined(own_ids(32), planted(r'built_in\("WorkgroupId"\)', 'built_in("LocalInvocationId")'))
    assert [one.property for one in result.failures] == ["same-result"]


def test_a_write_past_the_buffer_meets_guard_bytes(planted):
    case = replace(store_into("memref<4xi32>"), target=OPENCL)
    faulty = planted(
        r"(%\w+) = spirv.AccessChain (%\w+)\[(%\w+)\]",
        r"%past = spirv.IAdd \3, \3 : i32\n      \1 = spirv.AccessChain \2[%past]",
    )
    said = [one.message for one in examined(case, faulty).failures]
    assert any("belongs to no element" in one for one in said), said


def test_a_wrong_driver_is_the_culprit(toolchain, monkeypatch):
    def run(job, real=toolchain.opencl_runner.run):
        given = Binary.decode(job.binary)
        edited = (
            Instruction("OpIAdd", one.operands) if one.opname == "OpISub" else one
            for one in given.instructions
        )
        return real(replace(job, binary=replace(given, instructions=tuple(edited)).encode()))

    monkeypatch.setattr(toolchain.opencl_runner, "run", run)
    assert confirmed(SUBTRACTION, toolchain).culprit == "driver"


def test_a_further_device_runs_each_kernel_too(toolchain, monkeypatch):
    other = replace(toolchain.opencl_runner.device, name="an idle device")

    def run(runner, job, real=OpenClRunner.run):
        return list(map(list, job.trials)) if runner.device == other else real(toolchain.opencl_runner, job)

    monkeypatch.setattr(OpenClRunner, "run", run)
    with Toolchain(replace(toolchain.setup, further_devices=(other,))) as both:
        finding = confirmed(SUBTRACTION, both)
    assert (finding.culprit, finding.tools["device"]) == ("driver", other.name)
    assert finding.failure.evidence["second_device"].endswith("(PoCL) gives the right result")


@pytest.mark.parametrize(
    ("case", "lacking", "named"),
    [
        (computing("arith.negf", ["f64"], "f64", target=OPENCL), "cl_khr_fp64", "cl_khr_fp64"),
        (SUBTRACTION, "SPIR-V_1.0", "SPIR-V 1.0"),
    ],
)
def test_a_feature_that_the_device_lacks_is_named(case, lacking, named, toolchain):
    device = toolchain.opencl_runner.device
    choice = OpenClChoice((replace(device, offers=device.offers - {lacking}),))
    with Toolchain(replace(toolchain.setup, opencl=choice)) as poorer:
        result = examined(case, poorer)
    assert [(one.verdict, one.reason) for one in result.skips] == [
        ("inconclusive", f"not run: the device lacks {named}")
    ]


def test_a_campaign_does_not_install_pocl_and_says_how_to(toolchain, monkeypatch, tmp_path):
    setup = make_setup(mlir_opt=toolchain.mlir.tools.opt)
    monkeypatch.setenv("SPVCHECK_CACHE", str(tmp_path))
    monkeypatch.setattr(platforms, "_SYSTEM_DRIVERS", tmp_path)
    with Toolchain(setup) as bare:
        (skip,) = examined(SUBTRACTION, bare).skips
    assert skip.verdict == "inconclusive"
    assert "PoCL (OpenCL on the CPU) is missing. Run `spvcheck doctor --install`" in skip.reason
    assert not list(tmp_path.iterdir())


def test_device_names_choose_one_of_each_api():
    setup = make_setup("reference", device=["PoCL", "lavapipe"])
    assert ("llvmpipe" in setup.device.name, "PoCL" in setup.versions()["opencl_device"]) == (True, True)
    with pytest.raises(InputError, match=r"no Vulkan or OpenCL device matches 'absent'.*llvmpipe.*PoCL"):
        make_setup("reference", device=["lavapipe", "absent"])


def test_a_driver_that_hangs_costs_one_job(toolchain, monkeypatch):
    runner = toolchain.opencl_runner
    job = smallest_job(runner.device)
    right = runner.run(job)
    os.kill(runner.process.child.pid, signal.SIGSTOP)
    with monkeypatch.context() as impatient:
        impatient.setattr(runner.process, "_seconds", 0.1)
        with pytest.raises(DriverError, match="hung"):
            runner.run(job)
    assert runner.run(job) == right != job.trials


def test_a_driver_that_builds_nothing_is_lost(toolchain, monkeypatch):
    device, real = toolchain.opencl_runner.device, platforms.pocl_environment
    broken = {"POCL_PATH_LLVM_SPIRV": "/bin/false"}
    monkeypatch.setattr(platforms, "pocl_environment", lambda prefix: real(prefix) | broken)
    runner = OpenClRunner(device)
    with pytest.raises(DeviceLostError, match="cannot run even a kernel of one store"):
        runner.run(smallest_job(device))
    runner.close()
