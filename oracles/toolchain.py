"""What is tested and with which tools: resolved once, and started in each worker as it is needed."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from spvcheck.compilers import COMPILERS
from spvcheck.compilers.compiler import Compiler
from spvcheck.compilers.iree_opt import mlir_inside
from spvcheck.compilers.mlir_opt import MlirOpt, require_translate
from spvcheck.compilers.recipe import Recipe, Trace
from spvcheck.compilers.releases import Release, release_for
from spvcheck.compilers.selfcheck import is_known, self_check
from spvcheck.errors import InputError, ToolError
from spvcheck.ir.target import Target
from spvcheck.runtimes.device_choice import OpenClChoice, choose_opencl, named_devices
from spvcheck.runtimes.iree.iree_runner import IreeRunner
from spvcheck.runtimes.opencl.messages import OpenClDevice
from spvcheck.runtimes.opencl.platforms import OpenClRunner
from spvcheck.runtimes.vulkan.devices import choose_device, list_devices
from spvcheck.runtimes.vulkan.jobs import DeviceInfo
from spvcheck.runtimes.vulkan.runner import Runner
from spvcheck.tools import discovery, fork_server
from spvcheck.tools.discovery import MlirTools, SpirvTools, VulkanRuntime
from spvcheck.tools.iree import IreeTools, find_iree
from spvcheck.tools.validator import Validator
from spvcheck.version import __version__

if TYPE_CHECKING:
    from spvcheck.runtimes.runtime import Runtime

RUNTIMES = {
    "Vulkan": "spvcheck.runtimes.shaders:Vulkan",
    "OpenCL": "spvcheck.runtimes.opencl.kernel_flavour:OpenCl",
}
"""Those that run a kernel's binary, by their API: the first that does not refuse it does. Each is imported on
first use, and is given a function that starts a device."""


@dataclass(frozen=True)
class Setup:
    """Picklable. SPIRV-Tools, Vulkan and OpenCL are None until something needs them."""

    subject: str
    mlir: MlirTools | None = None
    release: Release | None = None
    spirv: SpirvTools | None = None
    vulkan: VulkanRuntime | None = None
    device: DeviceInfo | None = None
    second_device: DeviceInfo | None = None
    notes: tuple[str, ...] = ()
    """What the self-check has to say, for the user."""
    opencl: OpenClChoice | None = None
    installs_opencl: bool = True
    """Whether the first binary of the Kernel flavour installs PoCL."""
    further_devices: tuple[DeviceInfo, ...] = ()
    """Those that the user named after the first of their API."""
    baseline: "Setup | None" = None
    """The compiler to compare with. It has no devices of its own."""
    iree: IreeTools | None = None

    def versions(self, ran_on: str | None = None) -> dict[str, Any]:
        """Names and versions as JSON values, for summaries and reports. `ran_on` names a finding's device."""
        versions: dict[str, Any] = {"spvcheck": __version__, "subject": self.subject}
        if self.mlir and self.release:
            versions |= {
                "mlir": self.mlir.version,
                "mlir_opt": self.mlir.opt,
                "release": self.release.major,
                "assertions": self.mlir.assertions,
            }
        if self.iree and self.release:
            versions |= {"iree": self.iree.version, "iree_passes_skipped": self.release.iree_passes_skipped}
        if self.baseline and self.baseline.mlir:
            versions |= {"baseline": self.baseline.mlir.version, "baseline_opt": self.baseline.mlir.opt}
        if self.baseline and self.baseline.iree:
            versions["baseline"] += f" (IREE {self.baseline.iree.version})"
        if self.spirv:
            versions["spirv_val"] = self.spirv.version
        opencl = self.opencl.devices if self.opencl else ()
        if device := next(
            (one for one in (*opencl, *self.further_devices) if one.name == ran_on), self.device
        ):
            versions |= {"device": device.name, "driver": device.driver}
        if opencl:
            versions["opencl_device"] = opencl[0].name
        return versions


def make_setup(
    subject: str = "mlir",
    mlir: int | None = None,
    mlir_opt: str | None = None,
    device: str | Sequence[str] | None = None,
    *,
    iree: str | None = None,
    need_device: bool = True,
    need_opencl: bool = False,
    mlir_translate: str | None = None,
    baseline: int | str | None = None,
) -> Setup:
    """Find or install the tools. Without `need_device`, all but MLIR's wait for their first use.

    With it, PoCL is used if it is there, and installed only for `need_opencl`. `baseline` is a release, or
    the path of an mlir-opt; for IREE, it is as `iree` is.
    """
    if subject not in COMPILERS:
        raise InputError(f"unknown subject {subject!r}: choose {' or '.join(COMPILERS)}")
    if mlir_translate and (subject != "mlir" or iree is not None):
        raise InputError("--mlir-translate needs an mlir-opt as the subject")
    if baseline is not None and subject == "reference":
        raise InputError("--baseline needs a compiler as the subject: an mlir-opt, or IREE")
    setup = Setup(subject)
    if subject == "iree" or iree is not None:
        if subject == "reference" or mlir or mlir_opt:
            raise InputError("choose one of IREE, an MLIR release, an mlir-opt and the reference subject")
        found = find_iree(iree)
        inside, check = mlir_inside(found)
        setup = Setup("iree", inside, check.release, notes=(check.identity,), iree=found)
    elif tools := resolve_name(COMPILERS[subject]).find_tools(mlir, mlir_opt):
        tools = discovery.with_translate(tools, mlir_translate)
        if need_device:
            require_translate(tools)
        setup = replace(setup, mlir=tools, release=release_for(tools.major))
        if not is_known(tools):
            check = self_check(tools)
            setup = replace(setup, release=check.release, notes=check.notes)
    if baseline is not None:
        setup = _with_baseline(setup, baseline, need_translate=need_device)
    names = [device] if isinstance(device, str) else device or ()
    if need_device or names:
        setup = _with_devices(replace(setup, spirv=discovery.find_spirv_tools()), names)
    if need_opencl and not setup.opencl:
        setup = replace(setup, opencl=choose_opencl(install=True))
    return replace(setup, installs_opencl=not need_device)


def _with_baseline(setup: Setup, baseline: int | str, *, need_translate: bool) -> Setup:
    release, path = (baseline, None) if isinstance(baseline, int) else (None, baseline)
    try:
        if setup.iree:
            other = make_setup(iree=str(baseline), need_device=False)
        else:
            other = make_setup("mlir", release, path, need_device=False)
        if need_translate and other.mlir:
            require_translate(other.mlir)
    except (InputError, ToolError) as error:
        raise type(error)(f"--baseline: {error}") from error
    notes = [f"The baseline: {note}" for note in other.notes if note not in setup.notes]
    return replace(setup, baseline=other, notes=(*setup.notes, *notes))


def _with_devices(setup: Setup, names: Sequence[str] = ()) -> Setup:
    runtime = discovery.find_vulkan()
    devices = list_devices(runtime)
    named = named_devices(names, devices)
    vulkan, opencl = [one for one in named if one in devices], [one for one in named if one not in devices]
    device = vulkan[0] if vulkan else choose_device(devices, None)
    others = [other for other in devices if other != device]
    # A GPU is paired with a CPU device, and the other way round.
    on_cpu = device.kind == "cpu"
    second = min(others, key=lambda other: ((other.kind == "cpu") == on_cpu, not other.bundled), default=None)
    return replace(
        setup,
        vulkan=runtime,
        device=device,
        second_device=second,
        opencl=choose_opencl(install=False, named=opencl) if opencl else setup.opencl,
        further_devices=(*vulkan[1:], *opencl[1:]),
    )


def _runtime(api: str, runner: Callable[[], object]) -> "Runtime":
    runtime: Runtime = resolve_name(RUNTIMES[api])(runner)
    return runtime


class Toolchain(ExitStack):
    """One worker's tools. Leaving the context ends the processes that they started."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.callback(fork_server.close_idle)
        self.setup = setup
        self.release = setup.release
        self.compiler: Compiler = resolve_name(COMPILERS[setup.subject])(setup.mlir, setup.release)
        self.recent: dict[Recipe, Trace] = {}
        """The judge's cache."""
        self.diagnosed: dict[object, Any] = {}
        """Triage's cache of findings."""

    @property
    def mlir(self) -> MlirOpt:
        """The compiler, for what only one that reads MLIR can do, such as parsing a user's file."""
        if not isinstance(self.compiler, MlirOpt):
            raise InputError(f"the {self.setup.subject} subject does not read files")
        return self.compiler

    @cached_property
    def baseline(self) -> "Toolchain":
        """The same tools with the two compilers swapped."""
        return self.enter_context(_Swapped(self))

    @cached_property
    def validator(self) -> Validator:
        spirv = self.setup.spirv or discovery.find_spirv_tools()
        self.setup = replace(self.setup, spirv=spirv)
        return self.enter_context(closing(Validator(spirv)))

    @property
    def device(self) -> DeviceInfo:
        device = self._devices().device
        assert device
        return device

    @cached_property
    def runner(self) -> Runner:
        return self._start(self.device)

    @property
    def iree(self) -> IreeTools:
        if self.setup.iree is None:
            raise InputError("programs on tensors need --subject iree")
        return self.setup.iree

    @cached_property
    def iree_runner(self) -> IreeRunner:
        vulkan = self._devices().vulkan
        assert vulkan
        return self.enter_context(closing(IreeRunner(self.iree, vulkan)))

    @cached_property
    def runtimes(self) -> "list[Runtime]":
        """The second device gets the binaries that are not safe to run on a GPU."""
        return [
            _runtime("Vulkan", lambda: self.runner),
            _runtime("Vulkan", lambda: self._second_runner or self.runner),
            _runtime("OpenCL", lambda: self.opencl_runner),
        ]

    @cached_property
    def further_runtimes(self) -> "list[Runtime]":
        """Each also runs what it does not refuse."""
        return list(map(self._runtime_on, self.setup.further_devices))

    @cached_property
    def opencl_runner(self) -> OpenClRunner:
        """Raises ToolError if there is no device."""
        if not (choice := self._opencl()).devices:
            raise ToolError(choice.why_none)
        return self.enter_context(closing(OpenClRunner(choice.devices[0])))

    @cached_property
    def _second_runner(self) -> Runner | None:
        return self._start(device) if (device := self._devices().second_device) else None

    def second_device(self, target: Target, ran_on: str | None) -> "Runtime | None":
        """Another device than the one of this name, to tell a driver's fault from the compiler's."""
        first = self.runtimes[-1 if target.is_kernel else 0]
        if any(device.name == ran_on for device in self.setup.further_devices):
            return first
        if target.is_kernel:
            return self._second_opencl
        runner = self._second_runner
        return _runtime("Vulkan", lambda: runner) if runner else None

    @cached_property
    def _second_opencl(self) -> "Runtime | None":
        return next(map(self._runtime_on, self._opencl().devices[1:]), None)

    @cached_property
    def cpu(self) -> "Runtime | None":
        """MLIR's lowering for the CPU, to tell the interpreter's fault from the compiler's."""
        from spvcheck.runtimes.cpu import Cpu

        return Cpu(self.setup.mlir, self.release) if self.setup.mlir and self.release else None

    def versions(self, ran_on: str | None = None) -> dict[str, Any]:
        return self.setup.versions(ran_on)

    def _devices(self) -> Setup:
        if self.setup.device is None:
            self.setup = _with_devices(self.setup)
        return self.setup

    def _opencl(self) -> OpenClChoice:
        choice = self.setup.opencl or choose_opencl(install=self.setup.installs_opencl)
        self.setup = replace(self.setup, opencl=choice)
        return choice

    def _runtime_on(self, device: DeviceInfo) -> "Runtime":
        if isinstance(device, OpenClDevice):
            opencl = self.enter_context(closing(OpenClRunner(device)))
            return _runtime("OpenCL", lambda: opencl)
        vulkan = self._start(device)
        return _runtime("Vulkan", lambda: vulkan)

    def _start(self, device: DeviceInfo) -> Runner:
        assert self.setup.vulkan
        return self.enter_context(closing(Runner(self.setup.vulkan, device)))


class _Swapped(Toolchain):
    """The validator and the devices are those of the subject. Only IREE's runtime is its own."""

    def __init__(self, subject: Toolchain) -> None:
        ours, other = subject.setup, subject.setup.baseline
        assert other
        super().__init__(
            replace(ours, mlir=other.mlir, release=other.release, iree=other.iree, baseline=ours)
        )
        self.baseline = subject

    @cached_property
    def validator(self) -> Validator:
        return self.baseline.validator

    @cached_property
    def runtimes(self) -> "list[Runtime]":
        return self.baseline.runtimes

    @cached_property
    def further_runtimes(self) -> "list[Runtime]":
        return self.baseline.further_runtimes

    @cached_property
    def runner(self) -> Runner:
        return self.baseline.runner

    @cached_property
    def opencl_runner(self) -> OpenClRunner:
        return self.baseline.opencl_runner

    def second_device(self, target: Target, ran_on: str | None) -> "Runtime | None":
        return self.baseline.second_device(target, ran_on)
