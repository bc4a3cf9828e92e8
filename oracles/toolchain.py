"""What is tested and with which tools: resolved once, and started in each worker as it is needed."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from spvcheck.compilers import COMPILERS
from spvcheck.compilers.compiler import Compiler
from spvcheck.compilers.mlir_opt import MlirOpt, require_translate
from spvcheck.compilers.recipe import Recipe, Trace
from spvcheck.compilers.releases import Release, release_for
from spvcheck.compilers.selfcheck import is_known, self_check
from spvcheck.errors import InputError
from spvcheck.runtimes.vulkan.devices import choose_device, list_devices
from spvcheck.runtimes.vulkan.jobs import DeviceInfo
from spvcheck.runtimes.vulkan.runner import Runner
from spvcheck.tools import discovery
from spvcheck.tools.discovery import MlirTools, SpirvTools, VulkanRuntime
from spvcheck.tools.validator import Validator
from spvcheck.version import __version__

if TYPE_CHECKING:
    from spvcheck.runtimes.runtime import Runtime

RUNTIMES = ["spvcheck.runtimes.shaders:Vulkan"]
"""Those that run a kernel's binary: the first that does not refuse it does. Each is imported on first use,
and is given a function that starts a Vulkan device."""


@dataclass(frozen=True)
class Setup:
    """Picklable. SPIRV-Tools and Vulkan are None until something needs them."""

    subject: str
    mlir: MlirTools | None = None
    release: Release | None = None
    spirv: SpirvTools | None = None
    vulkan: VulkanRuntime | None = None
    device: DeviceInfo | None = None
    second_device: DeviceInfo | None = None
    notes: tuple[str, ...] = ()
    """What the self-check has to say, for the user."""

    def versions(self) -> dict[str, Any]:
        """Names and versions as JSON values, for summaries and reports."""
        versions: dict[str, Any] = {"spvcheck": __version__, "subject": self.subject}
        if self.mlir and self.release:
            versions |= {
                "mlir": self.mlir.version,
                "mlir_opt": self.mlir.opt,
                "release": self.release.major,
                "assertions": self.mlir.assertions,
            }
        if self.spirv:
            versions["spirv_val"] = self.spirv.version
        if self.device:
            versions |= {"device": self.device.name, "driver": self.device.driver}
        return versions


def make_setup(
    subject: str = "mlir",
    mlir: int | None = None,
    mlir_opt: str | None = None,
    device: str | None = None,
    *,
    need_device: bool = True,
) -> Setup:
    """Find or install the tools. Without `need_device`, SPIRV-Tools and Vulkan wait for their first use."""
    if subject not in COMPILERS:
        raise InputError(f"unknown subject {subject!r}: choose {' or '.join(COMPILERS)}")
    setup = Setup(subject)
    if tools := resolve_name(COMPILERS[subject]).find_tools(mlir, mlir_opt):
        if need_device:
            require_translate(tools)
        setup = replace(setup, mlir=tools, release=release_for(tools.major))
        if not is_known(tools):
            check = self_check(tools)
            setup = replace(setup, release=check.release, notes=check.notes)
    if need_device or device is not None:
        setup = _with_devices(replace(setup, spirv=discovery.find_spirv_tools()), device)
    return setup


def _with_devices(setup: Setup, name: str | None) -> Setup:
    runtime = discovery.find_vulkan()
    devices = list_devices(runtime)
    device = choose_device(devices, name)
    others = [other for other in devices if other != device]
    # A GPU is paired with a CPU device, and the other way round.
    on_cpu = device.kind == "cpu"
    second = min(others, key=lambda other: ((other.kind == "cpu") == on_cpu, not other.bundled), default=None)
    return replace(setup, vulkan=runtime, device=device, second_device=second)


class Toolchain(ExitStack):
    """One worker's tools. Leaving the context ends the processes that they started."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup
        self.release = setup.release
        self.compiler: Compiler = resolve_name(COMPILERS[setup.subject])(setup.mlir, setup.release)
        self.recent: dict[Recipe, Trace] = {}
        """The judge's cache."""

    @property
    def mlir(self) -> MlirOpt:
        """The compiler, for what only one that reads MLIR can do, such as parsing a user's file."""
        if not isinstance(self.compiler, MlirOpt):
            raise InputError(f"the {self.setup.subject} subject does not read files")
        return self.compiler

    @cached_property
    def validator(self) -> Validator:
        spirv = self.setup.spirv or discovery.find_spirv_tools()
        self.setup = replace(self.setup, spirv=spirv)
        return self.enter_context(closing(Validator(spirv)))

    @cached_property
    def runner(self) -> Runner:
        device = self._devices().device
        assert device
        return self._start(device)

    @cached_property
    def runtimes(self) -> "list[Runtime]":
        """The second device gets the binaries that are not safe to run on a GPU."""
        runners = (lambda: self.runner, lambda: self._second_runner or self.runner)
        return [resolve_name(name)(runner) for runner in runners for name in RUNTIMES]

    @cached_property
    def _second_runner(self) -> Runner | None:
        return self._start(device) if (device := self._devices().second_device) else None

    @cached_property
    def second_device(self) -> "Runtime | None":
        """Another device, to tell a driver's fault from the compiler's."""
        from spvcheck.runtimes.shaders import Vulkan

        runner = self._second_runner
        return Vulkan(lambda: runner) if runner else None

    @cached_property
    def cpu(self) -> "Runtime | None":
        """MLIR's lowering for the CPU, to tell the interpreter's fault from the compiler's."""
        from spvcheck.runtimes.cpu import Cpu

        return Cpu(self.setup.mlir, self.release) if self.setup.mlir and self.release else None

    def versions(self) -> dict[str, Any]:
        return self.setup.versions()

    def _devices(self) -> Setup:
        if self.setup.device is None:
            self.setup = _with_devices(self.setup, None)
        return self.setup

    def _start(self, device: DeviceInfo) -> Runner:
        assert self.setup.vulkan
        # A GPU's driver may compile by the features that are enabled. Lavapipe compiles by the binary alone.
        runner = Runner(self.setup.vulkan, device, exact_features=device.kind != "cpu")
        return self.enter_context(closing(runner))
