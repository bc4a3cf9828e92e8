"""Saying how what is compiled and run differs from the function that the user wrote."""

from collections.abc import Iterator

from spvcheck.families.files.file_case import is_kernel
from spvcheck.families.files.units import Unit
from spvcheck.ir.builtin import MemRefType, MmaMatrixType, TensorType
from spvcheck.ir.kernel import KernelCase, shape_of
from spvcheck.ir.program import walk
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.target import Target
from spvcheck.reference import spaces
from spvcheck.semantics.ops.launch import depends_on_grid
from spvcheck.semantics.ops.memory import PHYSICAL, PUSH_CONSTANT


def of_kernel(unit: Unit, written: KernelCase, case: KernelCase) -> Iterator[str]:
    """`written` is the function before it was wrapped, and `case` is what is run."""
    if is_kernel(unit.op):
        if "interface_var_abi" in (unit.op.get("arg_attrs") or ""):
            yield "its bindings were replaced"
        if case.results or len(case.arguments) > len(written.arguments):
            yield "its unused values are stored"
    else:
        yield "it was wrapped in a kernel that loads its arguments and stores its results"
    spaces_of_arguments = {one.type.space for one in case.arguments if isinstance(one.type, MemRefType)}
    if PHYSICAL in spaces_of_arguments:
        yield "its physical buffers may alias, and their addresses come from uniform blocks"
    if PUSH_CONSTANT in spaces_of_arguments:
        yield "its push constants lost the binding that MLIR gives them"
    yield from swaps(unit, written, case)
    yield from _shapes(unit, written, case)
    if not unit.groups and any(map(depends_on_grid, case.operations)):
        yield f"a grid of {_sizes(case.launch.groups)} workgroups was chosen"
    if dropped := _attributes(unit) - {key for op in walk(case.module) for key, _ in op.properties}:
        yield f"attributes were dropped: {', '.join(sorted(dropped))}"
    if len(written.arguments) > len(function_type(unit.op)[0]):
        yield "its workgroup attributions became allocations"


def swaps(unit: Unit, written: KernelCase, case: KernelCase) -> Iterator[str]:
    """Those that change which code the compiler emits for the user's own ops."""
    if unit.target and (added := _added(unit.target, case.target)):
        yield f"the target also got {', '.join(added)}"
    if case.target.subgroup_size != written.target.subgroup_size:
        yield f"it runs with subgroups of {case.target.subgroup_size}"
    now = {value.id: value.type for value in case.arguments}
    for number, (old, value) in enumerate(zip(function_type(unit.op)[0], written.arguments, strict=False)):
        if isinstance(old, MmaMatrixType):
            yield f"argument {number} is loaded from a buffer"
        elif isinstance(old, MemRefType) and isinstance(new := now.get(value.id), MemRefType):
            before, after = _storage_class(old, case.target), _storage_class(new, case.target)
            if before != after:
                yield f"argument {number} was moved from {before} to {after}"


def _shapes(unit: Unit, written: KernelCase, case: KernelCase) -> Iterator[str]:
    now = {value.id: value.type for value in case.arguments}
    for number, (old, value) in enumerate(zip(function_type(unit.op)[0], written.arguments, strict=False)):
        new = now.get(value.id)
        if isinstance(old, TensorType):
            yield f"argument {number} became a constant"
        elif isinstance(old, MemRefType) and isinstance(new, MemRefType) and None in (old.shape or ()):
            how = "runs with the shape" if None in (new.shape or ()) else "was given the static shape"
            yield f"argument {number} {how} {_sizes(shape_of(new))}"


def _storage_class(memref: MemRefType, target: Target) -> str:
    return spaces.storage_class(memref.space, opencl=target.is_kernel) or f"memory space {memref.space}"


def _added(old: Target, new: Target) -> list[str]:
    return sorted((new.capabilities - old.capabilities) | (new.extensions - old.extensions))


def _attributes(unit: Unit) -> set[str]:
    """The names of those in its body that are not part of an op's meaning."""
    inner = [op for block in unit.op.blocks for op in walk(*block.ops)]
    inherent = any(op.properties for op in walk(unit.op))
    found = {key for op in inner for key, _ in op.attributes if inherent or "." in key}
    return found | {"upper_bound" for op in inner if op.get("upper_bound")}


def _sizes(sizes: tuple[int, ...]) -> str:
    return "x".join(map(str, sizes))
