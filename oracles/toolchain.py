"""What is tested and with which tools: resolved once, and started in each worker as it is needed."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from spvcheck import __version__
from spvcheck.compilers.mlir_opt import MlirSubject, require_translate
from spvcheck.compilers.releases import Release, release_for
from spvcheck.compilers.selfcheck import is_known, self_check
from spvcheck.errors import InputError
from spvcheck.runtimes.vulkan import DeviceInfo, Runner, choose_device, list_devices
from spvcheck.tools import discovery
from spvcheck.tools.discovery import MlirTools, SpirvTools, VulkanRuntime
from spvcheck.tools.validator import Validator

SUBJECTS = ("mlir", "reference")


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
    if subject not in SUBJECTS:
        raise InputError(f"unknown subject {subject!r}: choose {' or '.join(SUBJECTS)}")
    setup = Setup(subject)
    if subject == "mlir":
        tools = discovery.find_mlir(mlir, mlir_opt)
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
    second = min(others, key=lambda other: (other.kind == device.kind, not other.bundled), default=None)
    return replace(setup, vulkan=runtime, device=device, second_device=second)


class Toolchain:
    """One worker's tools. Leaving the context ends the processes that they started."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.release = setup.release
        self.mlir = MlirSubject(setup.mlir, setup.release) if setup.mlir else None
        self._started = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._started.close()

    @cached_property
    def validator(self) -> Validator:
        spirv = self.setup.spirv or discovery.find_spirv_tools()
        self.setup = replace(self.setup, spirv=spirv)
        return self._started.enter_context(closing(Validator(spirv)))

    @cached_property
    def runner(self) -> Runner:
        runner = self._start(self._devices().device)
        assert runner
        return runner

    @cached_property
    def second_runner(self) -> Runner | None:
        """Another device, to tell a driver's fault from the compiler's."""
        return self._start(self._devices().second_device)

    def versions(self) -> dict[str, Any]:
        return self.setup.versions()

    def _devices(self) -> Setup:
        if self.setup.device is None:
            self.setup = _with_devices(self.setup, None)
        return self.setup

    def _start(self, device: DeviceInfo | None) -> Runner | None:
        if device is None or self.setup.vulkan is None:
            return None
        # A GPU's driver may compile by the features that are enabled. Lavapipe compiles by the binary alone.
        runner = Runner(self.setup.vulkan, device, exact_features=device.kind != "cpu")
        return self._started.enter_context(runner)
