"""The runner, on lavapipe, with shaders assembled by spirv-as."""

import json
import multiprocessing
import os
import re
import signal
import struct
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest
from assembling import assemble

from spvcheck.errors import InputError, ToolError
from spvcheck.ir.binary import Binary
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.runtimes.vulkan import features
from spvcheck.runtimes.vulkan.devices import choose_device, list_devices, start_driver
from spvcheck.runtimes.vulkan.jobs import DeviceInfo, DriverError, Job, Resource, UnsupportedError
from spvcheck.runtimes.vulkan.needs import read_needs
from spvcheck.runtimes.vulkan.runner import Runner
from spvcheck.tools.discovery import find_spirv_tools, find_vulkan
from spvcheck.tools.install import ensure

# Binding 3 is a buffer of one element, to which the body adds a value from `storage`.
SHADER = """
OpCapability Shader
{header}
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize {threads} 1 1
OpDecorate %block Block
OpMemberDecorate %block 0 Offset {offset}
OpDecorate %out DescriptorSet 0
OpDecorate %out Binding 3
{binding}
%void = OpTypeVoid
%function = OpTypeFunction %void
%uint = OpTypeInt 32 0
{types}
%zero = OpConstant %uint 0
%device = OpConstant %uint 1
%block = OpTypeStruct {T}
%out_block = OpTypePointer StorageBuffer %block
%out_pointer = OpTypePointer StorageBuffer {T}
%in_block = OpTypePointer {storage} %block
%in_pointer = OpTypePointer {storage} {T}
%shared_pointer = OpTypePointer Workgroup {T}
%out = OpVariable %out_block StorageBuffer
%in = OpVariable %in_block {storage}
%shared = OpVariable %shared_pointer Workgroup
%main = OpFunction %void None %function
%entry = OpLabel
%to = OpAccessChain %out_pointer %out %zero
%from = OpAccessChain %in_pointer %in %zero
%x = OpLoad {T} %from
{body}
OpReturn
OpFunctionEnd
"""
ADD = "%y = OpLoad {T} %to\n%sum = Op{kind}Add {T} %x %y\nOpStore %to %sum"
ATOMIC = "%old = OpAtomic{kind}Add{suffix} {T} %to %device %zero %x"
SHARED_ATOMIC = "OpStore %shared %x\n" + ATOMIC.replace("%to", "%shared") + "\n" + ADD.replace("%x", "%old")
SUBGROUP = "%scope = OpConstant %uint 3"
KINDS = {"StorageBuffer": "storage", "Uniform": "uniform", "PushConstant": "push"}
TYPES = {"B": "Int 8 0", "H": "Int 16 0", "Q": "Int 64 0", "e": "Float 16", "f": "Float 32", "d": "Float 64"}
GUARD = b"\xa5" * 16


def pack(code, value):
    return (struct.pack(f"<{code}", value) + GUARD)[:16]


@pytest.fixture(scope="module")
def adder():
    """Makes a job whose trial i adds i to 7. `code` is the element's type, as `struct` spells it."""
    tools = find_spirv_tools()

    def make(
        code="I", needs="", storage="StorageBuffer", body=ADD, threads=1, offset=0, types="", element=""
    ):
        names = {"T": element or ("%uint" if code == "I" else "%T"), "kind": "I" if code.isupper() else "F"}
        source = SHADER.format(
            header="\n".join(
                f'OpExtension "{name}"' if name.startswith("SPV") else f"OpCapability {name}"
                for name in needs.split()
            ),
            binding="" if "Push" in storage else "OpDecorate %in DescriptorSet 0\nOpDecorate %in Binding 0",
            types=(f"%T = OpType{TYPES[code]}\n" if code in TYPES else "") + types,
            body=body.format(suffix="" if code.isupper() else "EXT", **names),
            storage=storage,
            threads=threads,
            offset=offset,
            **names,
        )
        resources = (Resource("storage", 3), Resource(KINDS[storage], 0))
        return Job(
            assemble(tools, source), "main", resources, [[pack(code, 7), pack(code, i)] for i in range(20)]
        )

    return make


def sums(code="I", times=1):
    return [[pack(code, 7 + times * i), pack(code, i)] for i in range(20)]


@pytest.fixture(scope="module")
def lavapipe():
    runtime = find_vulkan()
    return runtime, choose_device(list_devices(runtime), "lavapipe")


def layer_folder():
    """Where the manifest of the Khronos validation layer is: in the cache, else in the system's folder."""
    try:
        prefix = ensure(
            "validation-layer",
            ["vulkan-validation-layers"],
            what="the Vulkan validation layer",
            otherwise="install the system's (Debian: vulkan-validationlayers)",
        )
    except ToolError:
        prefix = Path("/usr")
        if not (prefix / "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").exists():
            raise
    return prefix / "share/vulkan/explicit_layer.d"


class ValidatedRunner(Runner):
    """Runs under the validation layer. `run` fails if the layer says anything."""

    def __init__(self, lavapipe, folder, **options):
        super().__init__(*lavapipe, seconds=120, **options)
        self.log = folder / "validation.log"
        self.settings = {
            "VK_LAYER_PATH": str(layer_folder()),
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_KHRONOS_VALIDATION_DEBUG_ACTION": "VK_DBG_LAYER_ACTION_LOG_MSG",
            "VK_KHRONOS_VALIDATION_LOG_FILENAME": str(self.log),
            "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error,warn",
            "VK_KHRONOS_VALIDATION_CHECK_SHADERS_CACHING": "false",
            "VK_KHRONOS_VALIDATION_ENABLE_MESSAGE_LIMIT": "false",
        }

    def run_with_messages(self, job):
        # A new child starts the log again.
        earlier = len(self.log.read_text()) if self.process.child else 0
        with patch.dict(os.environ, self.settings):
            result = super().run(job)
        return result, self.log.read_text()[earlier:].strip()

    def run(self, job):
        result, messages = self.run_with_messages(job)
        assert messages == ""
        return result


@pytest.fixture(scope="module")
def validated(lavapipe, tmp_path_factory):
    with closing(ValidatedRunner(lavapipe, tmp_path_factory.mktemp("layer"), exact_features=True)) as runner:
        yield runner


@pytest.fixture
def runner(lavapipe):
    with closing(Runner(*lavapipe, seconds=120)) as runner:
        yield runner


@pytest.mark.parametrize(
    ("code", "needs", "storage", "body"),
    [
        ("I", "", "StorageBuffer", ADD),
        ("I", "", "Uniform", ADD),
        ("I", "", "PushConstant", ADD),
        ("B", "Int8 StorageBuffer8BitAccess SPV_KHR_8bit_storage", "StorageBuffer", ADD),
        ("B", "Int8 UniformAndStorageBuffer8BitAccess SPV_KHR_8bit_storage", "Uniform", ADD),
        ("B", "Int8 StorageBuffer8BitAccess StoragePushConstant8 SPV_KHR_8bit_storage", "PushConstant", ADD),
        ("H", "Int16 StorageBuffer16BitAccess StoragePushConstant16", "PushConstant", ADD),
        ("e", "Float16 UniformAndStorageBuffer16BitAccess SPV_KHR_16bit_storage", "Uniform", ADD),
        ("d", "Float64", "StorageBuffer", ADD),
        ("Q", "Int64 Int64Atomics", "StorageBuffer", ATOMIC),
        ("Q", "Int64 Int64Atomics", "StorageBuffer", SHARED_ATOMIC),
        ("f", "AtomicFloat32AddEXT SPV_EXT_shader_atomic_float_add", "StorageBuffer", ATOMIC),
        ("f", "AtomicFloat32AddEXT SPV_EXT_shader_atomic_float_add", "StorageBuffer", SHARED_ATOMIC),
        ("I", "VariablePointers SPV_KHR_variable_pointers", "StorageBuffer", ADD),
        ("I", "DotProduct DotProductInputAll SPV_KHR_integer_dot_product", "StorageBuffer", ADD),
        ("I", "RoundingModeRTE SPV_KHR_float_controls", "StorageBuffer", ADD),
        ("I", "AtomicFloat32MinMaxEXT SPV_EXT_shader_atomic_float_min_max", "StorageBuffer", ADD),
    ],
    ids=lambda value: value.partition(" ")[0].strip(),
)
def test_results_are_right_and_clean_under_validation(validated, adder, code, needs, storage, body):
    assert validated.run(adder(code, needs, storage, body)) == sums(code)


def test_subgroup_operations_on_narrow_types_are_clean(validated, adder):
    body = "%all = OpGroupNonUniformIAdd %T %scope Reduce %x\n" + ADD.replace("%x", "%all")
    job = adder("H", "Int16 StorageBuffer16BitAccess GroupNonUniformArithmetic", body=body, types=SUBGROUP)
    assert validated.run(job) == sums("H")


def test_the_no_wrap_extension_runs_although_vulkan_does_not_list_it(validated, adder):
    assert validated.run_with_messages(adder(needs="SPV_KHR_no_integer_wrap_decoration"))[0] == sums()


def test_many_groups_and_threads(validated, adder):
    assert validated.run(replace(adder(body=ATOMIC, threads=5), groups=(2, 3, 4))) == sums(times=120)


def test_validation_hears_a_planted_misuse(validated, adder):
    job = adder()
    as_uniform = replace(job, resources=(job.resources[0], Resource("uniform", 0)))
    assert "VUID-" in validated.run_with_messages(as_uniform)[1]
    assert validated.run(job) == sums()


def test_features_are_enabled_only_for_the_job_that_needs_them(validated, adder):
    # A vector that straddles 16 bytes is valid only under the scalar layout.
    job = adder(element="%vector", types="%vector = OpTypeVector %uint 4", offset=4)
    job = replace(job, trials=[[bytes(32)] * 2])
    assert validated.run(replace(job, features=frozenset({"scalarBlockLayout"}))) == job.trials
    assert "scalarBlockLayout" in validated.run_with_messages(job)[1]


def test_one_device_can_serve_all_feature_sets(lavapipe, adder, tmp_path):
    with closing(ValidatedRunner(lavapipe, tmp_path)) as runner:
        for code, needs in [("Q", "Int64"), ("d", "Float64"), ("I", ""), ("Q", "Int64")]:
            assert runner.run(adder(code, needs)) == sums(code)


def test_a_worker_creates_one_device_on_a_gpu(lavapipe, adder, monkeypatch):
    """Lavapipe passes for a GPU, and the loader reports each call of vkCreateDevice."""
    runtime, device = lavapipe

    def as_gpu(*arguments, **options):
        child, devices = start_driver(*arguments, **options)
        return child, [replace(one, kind="discrete") for one in devices]

    def creations(runner):
        count = 0
        for code, needs in [("I", ""), ("Q", "Int64"), ("d", "Float64"), ("I", "SPV_KHR_shader_ballot")] * 2:
            assert runner.run(adder(code, needs)) == sums(code)
            count += os.pread(runner.process.child._log.fileno(), 1 << 20, 0).count(b"vkCreateDevice layer")
        return count

    monkeypatch.setattr("spvcheck.runtimes.vulkan.runner.start_driver", as_gpu)
    monkeypatch.setenv("VK_LOADER_DEBUG", "layer")
    gpu = replace(device, kind="discrete")
    with Toolchain(Setup("reference", vulkan=runtime, device=gpu)) as toolchain:
        assert creations(toolchain.runner) == 1
    with closing(Runner(runtime, gpu, seconds=120, exact_features=True)) as runner:
        assert creations(runner) == 8


def test_atomics_need_the_feature_of_their_storage_class(adder):
    for body, feature in [(ATOMIC, "shaderBufferInt64Atomics"), (SHARED_ATOMIC, "shaderSharedInt64Atomics")]:
        needs = read_needs(adder("Q", "Int64 Int64Atomics", body=body).binary, "main")
        assert (needs.names, needs.shared_bytes) == ({"shaderInt64", feature}, 8)


def test_capabilities_are_read_under_the_names_that_the_tables_use(adder):
    names = {*features.CAPABILITIES, *features.NOT_VULKAN}
    assert Binary.decode(adder(needs=" ".join(names)).binary).capabilities == names


def test_what_the_device_cannot_do_is_unsupported(runner, adder):
    job, huge = adder(), [[bytes(4), bytes(1 << 24)]]
    reasons = {
        "Kernel": adder(needs="Kernel"),
        "capability Geometry": adder(needs="Geometry"),
        "SPV_AMD_gcn_shader": adder(needs="SPV_AMD_gcn_shader"),
        "lacks noSuchFeature": replace(job, features=frozenset({"noSuchFeature"})),
        "SPIR-V 1.9": replace(job, binary=job.binary[:5] + b"\x09" + job.binary[6:]),
        "maxPushConstantsSize": replace(adder(storage="PushConstant"), trials=huge),
        "maxUniformBufferRange": replace(adder(storage="Uniform"), trials=huge),
        "maxComputeWorkGroupInvocations": adder(threads=1 << 20),
        "maxComputeWorkGroupCount": replace(job, groups=(1, 1 << 31, 1)),
        "entry point": replace(job, entry="other"),
        "SPIR-V header": replace(job, binary=b"text"),
        "truncated": replace(job, binary=job.binary[:24]),
    }
    runner.run(job)
    pid = runner.process.child.pid
    for reason, refused in reasons.items():
        with pytest.raises(UnsupportedError, match=re.escape(reason)):
            runner.run(refused)
    assert (runner.run(job), runner.process.child.pid) == (sums(), pid)


@pytest.mark.parametrize("trials", [[], [[]], [[b""]], [[b"abc"]], [[bytes(4)], [bytes(8)]]])
def test_malformed_jobs_are_refused(trials):
    with pytest.raises(ValueError, match=r"trial|multiples of 4"):
        Job(b"", "main", (Resource("storage", 0),), trials)


def test_a_shader_that_breaks_the_driver_costs_one_job(runner, adder, capfd):
    with pytest.raises(DriverError):
        runner.run(adder(body="OpStore %to %undefined"))
    assert runner.run(adder()) == sums()
    assert capfd.readouterr() == ("", "")


class Crash(str):
    """An entry point's name that aborts the process which unpickles it."""

    def __reduce__(self):
        return os.abort, ()


def test_a_crash_costs_one_job(runner, adder):
    with pytest.raises(DriverError, match=r"^the driver crashed \(SIGABRT\)$"):
        runner.run(replace(adder(), entry=Crash("main")))
    assert runner.run(adder()) == sums()


def test_a_hang_costs_one_job(runner, adder, monkeypatch):
    runner.run(adder())
    hung = runner.process.child.pid
    os.kill(hung, signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(runner.process, "_seconds", 0.2)
        with pytest.raises(DriverError, match="hung"):
            runner.run(adder())
    assert has_ended(hung)
    assert runner.run(adder()) == sums()


def test_the_child_starts_lazily_ignores_ctrl_c_and_ends_on_close(runner, adder):
    assert runner.process.child is None
    runner.run(adder())
    pid = runner.process.child.pid
    os.kill(pid, signal.SIGINT)
    assert (runner.run(adder()), runner.process.child.pid) == (sums(), pid)
    runner.close()
    assert has_ended(pid)


def test_a_child_that_has_grown_is_replaced(runner, adder, monkeypatch):
    monkeypatch.setattr(runner.process, "_growth", 1 << 20)
    runner.run(adder())
    first = runner.process.child.pid
    runner.run(replace(adder(), trials=[[bytes(4), bytes(8 << 20)]]))  # The child holds on to its last job.
    assert runner.run(adder()) == sums()
    assert runner.process.child.pid != first


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


# The child stays in time.sleep, as in a hung driver call, where it cannot notice its socket closing.
ORPHANER = """
import os, time
from spvcheck.tools.discovery import find_vulkan
from spvcheck.runtimes.vulkan.devices import start_driver

class Hang:
    def __reduce__(self):
        return time.sleep, (300,)

runtime = find_vulkan()
child, _ = start_driver(runtime, bundled=runtime.lavapipe is not None)
child.send(Hang())
print(child.pid, flush=True)
os.kill(os.getpid(), 9)
"""


def test_a_busy_child_dies_with_its_parent(lavapipe):
    pid = int(subprocess.run([sys.executable, "-c", ORPHANER], stdout=subprocess.PIPE).stdout)
    deadline = time.monotonic() + 120
    while not has_ended(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert has_ended(pid)


def test_runs_in_a_pool_worker_in_any_folder(lavapipe, adder, tmp_path):
    (tmp_path / "vulkan.py").write_text("raise SystemExit('the working directory was searched')")
    with multiprocessing.get_context("spawn").Pool(1, os.chdir, [tmp_path]) as pool:
        assert pool.apply(Runner(*lavapipe, seconds=120).run, [adder()]) == sums()


def test_the_users_drivers_are_visible_and_a_broken_one_is_harmless(lavapipe, adder, monkeypatch, tmp_path):
    runtime, device = lavapipe
    monkeypatch.setenv("VK_DRIVER_FILES", runtime.lavapipe)
    [theirs] = list_devices(runtime)
    assert theirs == replace(device, bundled=False)
    with closing(Runner(runtime, theirs, seconds=120)) as runner:
        assert runner.run(adder()) == sums()
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "absent.json"))
    assert list_devices(runtime) == [replace(device, bundled=True)]
    with pytest.raises(ToolError, match="no usable Vulkan device"):
        list_devices(replace(runtime, lavapipe=None))


def test_a_portability_driver_is_listed_and_runs(lavapipe, adder, monkeypatch, tmp_path):
    runtime, device = lavapipe
    manifest = json.loads(Path(runtime.lavapipe).read_text())
    library = Path(runtime.lavapipe).parent / manifest["ICD"]["library_path"]
    manifest["file_format_version"] = "1.0.1"
    manifest["ICD"] |= {"library_path": str(library), "is_portability_driver": True}
    (tmp_path / "portable.json").write_text(json.dumps(manifest))
    portable = replace(runtime, lavapipe=str(tmp_path / "portable.json"))
    assert device in list_devices(portable)
    with closing(Runner(portable, device, seconds=120)) as runner:
        assert runner.run(adder()) == sums()


def test_a_device_that_is_gone_is_a_tool_error(lavapipe, adder):
    runtime, device = lavapipe
    with pytest.raises(ToolError, match="unplugged is gone"):
        Runner(runtime, replace(device, name="unplugged")).run(adder())


def test_choosing_a_device():
    kinds = {"SwiftShader": "cpu", "llvmpipe (LLVM 21)": "cpu", "Iris": "integrated", "Radeon": "discrete"}
    devices = [DeviceInfo(name, kind, "", "1.3.0") for name, kind in kinds.items()]
    assert choose_device(devices, None).name == "Radeon"
    assert choose_device(devices[:2], None) == choose_device(devices, "Lavapipe") == devices[1]
    assert choose_device(devices, "IRI").name == "Iris"
    with pytest.raises(InputError, match=r"'voodoo'.*Iris; Radeon"):
        choose_device(devices, "voodoo")
