"""`spvcheck doctor`: the tools, their versions, the devices, and what is missing."""

import argparse
import json
import platform
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Literal

from spvcheck import families
from spvcheck.cli import COULD_NOT, NOTHING_NEW
from spvcheck.cli.options import add_tool_options
from spvcheck.compilers.iree_opt import mlir_inside
from spvcheck.compilers.mlir_opt import require_translate
from spvcheck.compilers.selfcheck import self_check
from spvcheck.compilers.trivial import require_lowering
from spvcheck.errors import ToolError
from spvcheck.runtimes.device_choice import choose_opencl, named_devices
from spvcheck.runtimes.device_loss import why_lost
from spvcheck.runtimes.opencl.platforms import OpenClRunner, smallest_job
from spvcheck.runtimes.runtime import DeviceLostError
from spvcheck.runtimes.vulkan.devices import choose_device, list_devices
from spvcheck.runtimes.vulkan.jobs import DriverError
from spvcheck.runtimes.vulkan.runner import Runner
from spvcheck.tools import discovery
from spvcheck.tools.iree import find_iree
from spvcheck.version import __version__

LIBRARIES = ("hypothesis", "z3-solver", "numpy", "ml_dtypes")


@dataclass(frozen=True)
class Item:
    name: str
    status: Literal["ok", "limited", "missing"]
    """Only `missing` stops a campaign."""
    version: str | None = None
    path: str | None = None
    detail: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--install", action="store_true", help="fetch what is missing into the user's cache")
    add_tool_options(parser)


def run(arguments: argparse.Namespace) -> int:
    checks: dict[str, Callable[[argparse.Namespace], Iterator[Item]]] = {
        "python": _python,
        "mlir-opt": _mlir,
        "spirv-val": _spirv_tools,
        "glslang": _glslang,
        "vulkan": _vulkan,
        "opencl": _opencl,
    }
    if arguments.subject == "reference":
        del checks["mlir-opt"], checks["glslang"]
    elif arguments.subject == "iree" or arguments.iree is not None:
        del checks["mlir-opt"], checks["glslang"]
        checks["iree"] = _iree
    items: list[Item] = []
    for name, check in checks.items():
        try:
            for item in check(arguments):
                items.append(item)
        except ToolError as error:
            items.append(Item(name, "missing", detail=str(error)))
    missing = [item.name for item in items if item.status == "missing"]
    if arguments.json:
        print("\n".join(json.dumps(asdict(item)) for item in items))
    else:
        _show(items)
        print(f"\nMissing: {', '.join(missing)}." if missing else "\nEverything that is needed is there.")
    return COULD_NOT if missing else NOTHING_NEW


def _python(arguments: argparse.Namespace) -> Iterator[Item]:
    yield Item("spvcheck", "ok", __version__, detail=f"on Python {platform.python_version()}")
    for library in LIBRARIES:
        try:
            yield Item(library, "ok", metadata.version(library))
        except metadata.PackageNotFoundError:
            yield Item(library, "missing", detail="install spvcheck again with its dependencies")


def _mlir(arguments: argparse.Namespace) -> Iterator[Item]:
    tools = discovery.find_mlir(arguments.mlir, arguments.mlir_opt, install=arguments.install)
    tools = discovery.with_translate(tools, arguments.mlir_translate)
    yield Item("mlir-opt", "ok", tools.version, tools.opt, "with assertions" if tools.assertions else None)
    try:
        yield Item("mlir-translate", "ok", path=require_translate(tools))
    except ToolError as error:
        yield Item("mlir-translate", "missing", detail=str(error))
    if tools.runner:
        yield Item("mlir-runner", "ok", path=tools.runner)
    else:
        yield Item("mlir-runner", "limited", detail="not found, so wrong results are not rerun on the CPU")
    try:
        check = self_check(tools)
        require_lowering(tools, check.release, families.NAMES)
    except ToolError as error:
        yield Item("self-check", "missing", detail=str(error))
    else:
        yield Item("self-check", "limited" if check.problems else "ok", detail="\n".join(check.notes))


def _iree(arguments: argparse.Namespace) -> Iterator[Item]:
    tools = find_iree(arguments.iree, install=arguments.install)
    yield Item("iree-opt", "ok", tools.version, tools.opt, f"with LLVM {tools.llvm}")
    yield Item("iree-compile", "ok", path=tools.compile)
    if tools.run_module:
        yield Item("iree-run-module", "ok", path=tools.run_module)
    else:
        yield Item("iree-run-module", "limited", detail="not found in this build")
    inside, check = mlir_inside(tools)
    require_lowering(inside, check.release, families.NAMES)
    yield Item("self-check", "limited", detail="\n".join(check.notes))


def _spirv_tools(arguments: argparse.Namespace) -> Iterator[Item]:
    tools = discovery.find_spirv_tools(install=arguments.install)
    if tools.is_recent:
        yield Item("spirv-val", "ok", tools.version, tools.val)
    else:
        yield Item(
            "spirv-val", "limited", tools.version, tools.val, "this version accepts some invalid binaries"
        )


def _glslang(arguments: argparse.Namespace) -> Iterator[Item]:
    try:
        glslang = discovery.find_glslang(install=arguments.install)
    except ToolError as error:
        yield Item("glslang", "limited", detail=f"the deserializer gets no shaders: {error}")
    else:
        yield Item("glslang", "ok", glslang.version, glslang.path)


def _vulkan(arguments: argparse.Namespace) -> Iterator[Item]:
    runtime = discovery.find_vulkan(install=arguments.install)
    devices = list_devices(runtime)
    yield Item("vulkan", "ok", path=runtime.loader)
    named = [
        one
        for one in named_devices(arguments.device or (), devices, install=arguments.install)
        if one in devices
    ]
    chosen = named[0] if named else choose_device(devices, None)
    with closing(Runner(runtime, chosen)) as runner:
        lost = why_lost(runner)
    for device in devices:
        detail = f"{device.name}: {device.kind}, {device.driver}{' (chosen)' if device == chosen else ''}"
        if lost and device == chosen:
            yield Item("device", "missing", device.api_version, detail=lost)
        else:
            yield Item("device", "ok", device.api_version, detail=detail)


def _opencl(arguments: argparse.Namespace) -> Iterator[Item]:
    choice = choose_opencl(install=arguments.install)
    if not choice.devices:
        yield Item("opencl", "limited", detail=f"Kernel-flavour binaries are not run: {choice.why_none}")
    for device in choice.devices:
        try:
            with closing(OpenClRunner(device)) as runner:
                runner.run(smallest_job(device))
        except (ToolError, DriverError, DeviceLostError) as error:
            yield Item("opencl", "limited", device.api_version, detail=str(error))
        else:
            yield Item(
                "opencl", "ok", device.api_version, detail=f"{device.name}: {device.kind}, {device.driver}"
            )


def _show(items: list[Item]) -> None:
    name_width = max(len(item.name) for item in items)
    version_width = max(len(item.version or "") for item in items)
    for item in items:
        start = f"{item.status:<7}  {item.name:<{name_width}}  {item.version or '':<{version_width}}  "
        lines = "\n".join(filter(None, (item.path, item.detail)))
        print((start + lines.replace("\n", "\n" + " " * len(start))).rstrip())
