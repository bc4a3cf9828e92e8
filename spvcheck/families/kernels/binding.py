"""What a recipe needs for physical buffers and push constants, which MLIR's ABI pass does not bind."""

from dataclasses import replace

from spvcheck.compilers.recipe import BindArguments, Step, WrapModule
from spvcheck.compilers.releases import Release
from spvcheck.families.passes import ALIASED
from spvcheck.ir import brackets
from spvcheck.ir.builtin import MemRefType, StorageClassAttr, Type
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Operation, listed
from spvcheck.ir.rewriting import map_ops, map_types
from spvcheck.semantics.ops.memory import PHYSICAL, PUSH_CONSTANT


def declared(case: KernelCase, source: Operation, release: Release) -> Operation:
    """The source with its physical buffers as the release takes them."""
    if PHYSICAL not in _spaces(case):
        return source
    return map_types(map_ops(source, _aliased) if release.aliasing_decorations else source, _named)


def steps(case: KernelCase) -> tuple[Step, ...]:
    """The steps between cutting the module out and serializing it."""
    return (BindArguments(),) if _spaces(case) & {PHYSICAL, PUSH_CONSTANT} else ()


def addressed(case: KernelCase, wrap: WrapModule) -> WrapModule:
    return WrapModule("PhysicalStorageBuffer64") if PHYSICAL in _spaces(case) else wrap


def _spaces(case: KernelCase) -> set[object]:
    memrefs = (one.type for one in case.arguments if isinstance(one.type, MemRefType))
    return set() if case.target.is_kernel else {memref.space for memref in memrefs}


def _is_physical(type_: Type) -> bool:
    return isinstance(type_, MemRefType) and type_.space == PHYSICAL


def _named(type_: Type) -> Type:
    if isinstance(type_, MemRefType) and _is_physical(type_):
        return replace(type_, space=StorageClassAttr("PhysicalStorageBuffer"))
    return type_


def _aliased(op: Operation) -> Operation:
    if not op.is_function:
        return op
    arguments = op.entry.arguments
    notes = brackets.items((op.get("arg_attrs") or "[]")[1:-1]) or ["{}"] * len(arguments)
    notes = [
        f"{{{listed(filter(None, (note[1:-1], ALIASED)))}}}" if _is_physical(value.type) else note
        for value, note in zip(arguments, notes, strict=True)
    ]
    return op.set("arg_attrs", f"[{listed(notes)}]")
