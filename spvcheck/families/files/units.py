"""The kernels, functions and SPIR-V modules of a chunk, each in a module of its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from spvcheck.compilers.releases import Release
from spvcheck.errors import InputError
from spvcheck.families.files.file_case import TARGET, entry_point_abi, is_kernel, is_spirv_module, own_target
from spvcheck.families.files.reading import Parsed
from spvcheck.ir.parser import parse_target
from spvcheck.ir.program import Block, Operation, references, split_signature, symbol, symbols_in, walk
from spvcheck.ir.target import DEFAULT_TARGET, PRESETS, Target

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

    @property
    def name(self) -> str | None:
        return symbol(self.op.get("sym_name")) or None

    @property
    def types(self) -> list[str]:
        """Those of its signature, and of the memory that it allocates."""
        inputs, results = split_signature(self.op.get("function_type") or "() -> ()")
        made = (one.results[0].type for one in walk(self.op) if one.name in ("memref.alloc", "memref.alloca"))
        return list(dict.fromkeys([*inputs, *results, *made]))


def runnable(target: Target) -> Target:
    """Tests name just the capabilities that they are about, and an entry point with buffers needs more."""
    if target.is_kernel:
        return replace(target, capabilities=target.capabilities | {"Addresses"})
    shader = frozenset() if target.allows("Shader") else DEFAULT_TARGET.capabilities
    return Target(target.version, target.capabilities | shader, target.extensions | DEFAULT_TARGET.extensions)


def units(parsed: Parsed, release: Release, target: Target | None = None) -> list[Unit]:
    """Beside kernels, functions are the host's or callees, and are no units. `target` replaces the file's."""
    places = list(_members(parsed.module, ()))
    on_device = any(is_kernel(op) for op, _ in places)
    return [
        _unit(op, around, parsed, release, target)
        for op, around in places
        if is_kernel(op)
        or is_spirv_module(op)
        or (op.name == "func.func" and not on_device and _is_plain(op))
    ]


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
    op: Operation, around: Sequence[Operation], parsed: Parsed, release: Release, chosen: Target | None
) -> Unit:
    own = next(filter(None, map(own_target, (op, *around))), None)
    text = release.spell(str(chosen)) if chosen else own or release.spell(str(_fallback(op, parsed)))
    launch = _launch(op, around[0], parsed.module)
    stated = (entry_point_abi(op), op.get("known_block_size"), op.get("gpu.known_block_size"))
    workgroup = _extent(*stated) or launch[1] or (1, 1, 1)
    groups = launch[0] or _extent(op.get("known_grid_size"), op.get("gpu.known_grid_size"))
    alone = _without_target(op)
    sizeless = is_kernel(op) and not (stated[0] and (_extent(stated[0]) or "Kernel" in text))
    if sizeless:
        abi = release.spell(f"#spirv.entry_point_abi<workgroup_size = {list(workgroup)}>")
        alone = alone.set(f"{release.prefix}.entry_point_abi", abi)
    members = [*_referred_to(op, around[0]), alone]
    attributes = [(f"{release.prefix}.target_env", text)]
    if is_kernel(op):
        ends = [one for one in around[0].blocks[0].ops if one.name == "gpu.module_end"]
        members = [_holding(_without_target(around[0]), [*members, *ends])]
        attributes.insert(0, ("gpu.container_module", ""))
    module = _holding(Operation("builtin.module", attributes=tuple(attributes)), members)
    complete = own is not None and len(around) == 1 + is_kernel(op) and not sizeless
    return Unit(op, module, _target(text), complete, workgroup, groups)


def _fallback(op: Operation, parsed: Parsed) -> Target:
    """For a unit without a target: the triple that it requires, else a preset of its flavour."""
    if not is_spirv_module(op):
        return DEFAULT_TARGET
    preset = "opencl" if re.search(r"\bOpenCL\b", parsed.line_of(op)) else "vulkan-full"
    return _target(op.get("vce_triple") or "") or PRESETS[preset]


def _target(text: str) -> Target | None:
    try:
        return parse_target(text)
    except InputError:
        return None


def _without_target(op: Operation) -> Operation:
    kept = tuple((name, text) for name, text in op.attributes if not TARGET.fullmatch(name))
    return replace(op, attributes=kept).set("targets", None)


def _holding(container: Operation, ops: Sequence[Operation]) -> Operation:
    return replace(container, regions=((Block("^bb0", (), tuple(ops)),),))


def _referred_to(op: Operation, container: Operation) -> list[Operation]:
    """Its callees and globals, and theirs."""
    named = {symbol(one.get("sym_name")): one for one in container.blocks[0].ops if one is not op}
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
    name = [symbol(one.get("sym_name")) for one in (container, kernel)]
    for op in walk(module) if is_kernel(kernel) else ():
        if op.name == "gpu.launch_func" and symbols_in(op.get("kernel") or "") == name:
            constants = {
                one.results[0]: (one.get("value") or "").partition(" ")[0]
                for one in walk(module)
                if one.name.endswith(".constant")
            }
            sizes = [constants.get(value, "?") for value in op.operands if not value.type.startswith("!")]
            parts = (sizes[:3], sizes[3:6])
            return [_extent(f"[{', '.join(p)}]") if all(map(str.isdecimal, p)) else None for p in parts]
    return [None, None]
