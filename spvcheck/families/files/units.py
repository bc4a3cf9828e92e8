"""The units of a chunk: its kernels, functions and SPIR-V modules, each in a module of its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from spvcheck.compilers.releases import Release
from spvcheck.families.files.file_case import (
    entry_point_abi,
    integer_constants,
    is_kernel,
    own_target,
    read_target,
    with_buffers_of,
    without_target,
)
from spvcheck.families.files.loose_functions import in_module, is_loose, parts
from spvcheck.families.files.npz import Supplied
from spvcheck.ir import program
from spvcheck.ir.builtin import ScalarType, Type
from spvcheck.ir.program import Operation, references, symbols_in, walk
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_module import is_spirv_module
from spvcheck.ir.target import DEFAULT_TARGET, PRESETS, Target
from spvcheck.semantics.ops import ENTRIES, entry_of

Extent = tuple[int, int, int]

_CONTAINERS = ("builtin.module", "module", "gpu.module")


@dataclass(frozen=True)
class Unit:
    op: Operation
    module: Operation
    """With what the op refers to, its target and, for a kernel, a workgroup size."""
    target: Target | None
    """None if only the subject can read it."""
    complete: bool
    """Whether the file itself gave all that."""
    workgroup: Extent
    groups: Extent | None
    changes: tuple[str, ...] = ()
    """In words, what was added to the file's text or replaced in it."""
    takes_any_workgroup: bool = False
    """Whether the file leaves the workgroup size to the host, as OpenCL may."""
    inputs: tuple[Supplied, ...] = ()
    """The user's values for its arguments, if any."""
    loose: Operation | None = None
    """The file's function, if `op` is the `spirv.module` that it was put into."""

    @property
    def written(self) -> Operation:
        """The file's own op."""
        return self.loose or self.op

    @property
    def name(self) -> str:
        op = self.written
        return f"{op.name} @{op.symbol}" if op.symbol else op.name

    @property
    def types(self) -> list[Type]:
        """Those of its signature, and of the memory that it allocates."""
        inputs, results = function_type(self.op)
        made = (
            op.result.type for op in walk(self.op) if op.name in ENTRIES and entry_of(op).kind == "allocation"
        )
        return list(dict.fromkeys([*inputs, *results, *made]))


def runnable(target: Target) -> Target:
    """Tests name just the capabilities that they are about, and an entry point with buffers needs more."""
    if target.is_kernel:
        return replace(target, capabilities=target.capabilities | {"Addresses"})
    shader = frozenset() if target.allows("Shader") else DEFAULT_TARGET.capabilities
    extensions = target.extensions | DEFAULT_TARGET.extensions
    return replace(target, capabilities=target.capabilities | shader, extensions=extensions)


def units(module: Operation, release: Release, target: Target | None = None) -> list[Unit]:
    """Beside kernels, functions are the host's or callees, and are no units. `target` replaces the file's."""
    moved = with_buffers_of(module, target) if target else module
    places = list(_members(moved, ()))
    changes = () if moved is module else ("its storage buffers were moved to CrossWorkgroup",)
    on_device = any(is_kernel(op) for op, _ in places)
    found = []
    for op, around in places:
        is_alone = op.get("function_type") and not on_device and _is_plain(op)
        if (
            is_alone
            and is_loose(op, release)
            and (held := in_module(op, _referred_to(op, around[0]), release))
        ):
            said = [*changes, "it was put into a spirv.module"]
            if apart := parts(op, held, release):
                held = held.holding([*held.entry.ops, *apart])
                said.append(f"each result is also computed alone, by @{apart[0].symbol} and so on")
            unit = _unit(held, around, release, target, said)
            found.append(replace(unit, complete=False, loose=op))
        elif is_kernel(op) or is_spirv_module(op) or (is_alone and op.dialect == "func"):
            found.append(_unit(op, around, release, target, changes))
    return found


def _is_plain(function: Operation) -> bool:
    return not any(op.name.startswith("gpu.launch") for op in walk(function))


def _members(op: Operation, around: tuple[Operation, ...]) -> Iterator[tuple[Operation, Sequence[Operation]]]:
    """Each with the modules around it, the nearest first."""
    if op.name not in _CONTAINERS:
        yield op, around
        return
    for block in op.blocks:
        for inner in block.ops:
            yield from _members(inner, (op, *around))


def _unit(
    op: Operation,
    around: Sequence[Operation],
    release: Release,
    chosen: Target | None,
    changed: Sequence[str],
) -> Unit:
    own = next(filter(None, map(own_target, (op, *around))), None)
    text = release.spell(str(chosen)) if chosen else own or release.spell(str(_fallback(op)))
    launch = _launch(op, around[0], around[-1])
    stated = (entry_point_abi(op), op.get("known_block_size"), op.get("gpu.known_block_size"))
    workgroup = _extent(*stated) or launch[1] or (1, 1, 1)
    groups = launch[0] or _extent(op.get("known_grid_size"), op.get("gpu.known_grid_size"))
    alone = without_target(op)
    sizeless = is_kernel(op) and not (stated[0] and (_extent(stated[0]) or "Kernel" in text))
    if sizeless:
        abi = release.spell(f"#spirv.entry_point_abi<workgroup_size = {list(workgroup)}>")
        alone = alone.set(f"{release.prefix}.entry_point_abi", abi)
    members = [*_referred_to(op, around[0]), alone]
    attributes = [(f"{release.prefix}.target_env", text)]
    if is_kernel(op):
        ends = [one for one in around[0].entry.ops if one.name == "gpu.module_end"]
        members = [without_target(around[0]).holding([*members, *ends])]
        attributes.insert(0, ("gpu.container_module", ""))
    module = program.module(members, tuple(attributes))
    complete = own is not None and len(around) == 1 + is_kernel(op) and not sizeless
    target = read_target(text)
    changes = list(changed)
    if target and (chosen or not (own or op.get("vce_triple"))):
        name = next((name for name, preset in PRESETS.items() if preset.vce == target.vce), target.vce)
        changes.append(f"{'its target was replaced by' if own else 'it was given the target'} {name}")
    if sizeless:
        changes.append(f"it was given the workgroup size {'x'.join(map(str, workgroup))}")
    takes_any = is_kernel(op) and not (sizeless or _extent(*stated) or launch[1])
    return Unit(op, module, target, complete, workgroup, groups, tuple(changes), takes_any)


def _fallback(op: Operation) -> Target:
    """For a unit without a target: the triple that it requires, else a preset of its flavour."""
    if not is_spirv_module(op):
        return DEFAULT_TARGET
    # Older releases print the memory model as its number.
    preset = "opencl" if re.search(r"<OpenCL>|^2 :", op.get("memory_model") or "") else "vulkan-full"
    return read_target(op.get("vce_triple")) or PRESETS[preset]


def _referred_to(op: Operation, container: Operation) -> list[Operation]:
    """Its callees and globals, and theirs."""
    named = {one.symbol: one for one in container.entry.ops if one is not op}
    found, waiting = [], [] if is_spirv_module(op) else [op]
    while waiting:
        for name in references(waiting.pop()):
            if name in named:
                waiting.append(named.pop(name))
                found.append(waiting[-1])
    return found


def _extent(*texts: str | None) -> Extent | None:
    """From the first attribute with sizes: `[4, 2, 1]`, `dense<4>` or `array<i32: 4, 2, 1>`."""
    for text in texts:
        if found := re.search(r"(?:\[|i32: )(\d+(?:, \d+)*)|dense<(\d+)>", text or ""):
            x, y, z = [*map(int, found[1].split(", ") if found[1] else [found[2]] * 3), 1, 1][:3]
            return (x, y, z) if x * y * z else None
    return None


def _launch(kernel: Operation, container: Operation, module: Operation) -> list[Extent | None]:
    """The grid and the block of the kernel's first `gpu.launch_func`, where they are constants."""
    for op in walk(module) if is_kernel(kernel) else ():
        if symbols_in(op.get("kernel") or "") == [container.symbol, kernel.symbol]:
            constants = integer_constants(module)
            sizes = [constants.get(value, 0) for value in op.operands if isinstance(value.type, ScalarType)]
            return [_extent(str(sizes[:3])), _extent(str(sizes[3:6]))]
    return [None, None]
