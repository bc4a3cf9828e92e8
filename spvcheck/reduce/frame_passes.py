"""Passes over what surrounds a program's ops: kernels, inner modules and target environments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from spvcheck.ir.builtin import MemRefType, StorageClassAttr, Type
from spvcheck.ir.kernel import is_returnable
from spvcheck.ir.program import Operation, function, references, used_in, walk
from spvcheck.ir.rewriting import is_return, map_ops, map_types, returning, rewrite, swap
from spvcheck.reduce.simpler_types import shorter
from spvcheck.reference import spaces

TARGET = re.compile(r"sp(?:ir)?v\.target_env")

_TRIPLE = re.compile(r"(?<=\.vce<)v1\.\d, \[[^\]]*\], \[[^\]]*\]")
_LIMITS = re.compile(r"(?<=\.resource_limits<)[^<>]+")


def targets(module: Operation) -> list[tuple[Operation, str, str]]:
    """Each op that has a target environment, with the attribute's name and text."""
    return [(op, name, text) for op in walk(module) for name, text in op.attributes if TARGET.fullmatch(name)]


def lesser_targets(module: Operation) -> Iterator[Operation]:
    """Without a target, or with fewer capabilities, extensions or limits."""
    for op, name, text in targets(module):
        texts: list[str | None] = [None]
        if triple := _TRIPLE.search(text):
            texts += (text.replace(triple[0], less) for less in shorter(triple[0]))
        for new in (*texts, _LIMITS.sub("", text)):
            yield op.set(name, new) if op is module else swap(module, {id(op): [op.set(name, new)]})


def unwrapped(module: Operation) -> Operation:
    """With the ops of its inner modules in their place."""
    return rewrite(module, lambda op: op.entry.ops if op.is_module and op.blocks else (op,))


def lone_module(module: Operation) -> Operation:
    """With just its first `spirv.module`, which takes over the target."""
    inner = next((op for op in walk(module) if op.is_module and op.dialect in ("spirv", "spv")), None)
    if inner is None:
        return module
    for _, name, text in targets(module)[: not targets(inner)]:
        inner = inner.set(name, text)
    return replace(module, attributes=()).holding([inner])


def as_functions(module: Operation) -> Operation:
    """Each kernel or entry point as a plain `func.func`, outside any `gpu.module`."""

    def plain(op: Operation) -> Sequence[Operation]:
        if op.name == "gpu.return":
            return (replace(op, name="func.return"),)
        if op.name not in ("gpu.func", "func.func") or not op.is_function:
            return (op,)
        made = function(op.symbol, op.entry.arguments, (), next(filter(is_return, walk(op)), op).operands)
        return (replace(made, regions=op.regions),)

    return rewrite(unwrapped(module), plain).set("gpu.container_module", None)


def with_storage_classes(module: Operation, *, opencl: bool) -> Operation:
    """With each memory space as the mapping pass leaves it."""

    def mapped(type_: Type) -> Type:
        name = isinstance(type_, MemRefType) and spaces.storage_class(type_.space, opencl=opencl)
        return replace(type_, space=StorageClassAttr(name)) if name and isinstance(type_, MemRefType) else type_

    return map_types(module, mapped)


def returning_results(module: Operation) -> Operation:
    """Each plain function that returns nothing, returning what its last op computes in vain."""
    called = {op.callee for op in walk(module)}

    def change(op: Operation) -> Operation:
        if op.name != "func.func" or len(op.blocks) != 1 or op.entry.yields or op.symbol in called:
            return op
        results = [value for last in op.entry.body[-1:] for value in last.results if value not in used_in(op)]
        return returning(op, results) if results and all(map(is_returnable, results)) else op

    return map_ops(module, change)


def with_plain_name(module: Operation) -> Operation:
    """Its only function as `@f`, unless something refers to it."""
    functions = [op for op in walk(module) if op.get("function_type")]
    if len(functions) != 1 or functions[0].symbol in references(module) or "f" in (op.symbol for op in walk(module)):
        return module
    return swap(module, {id(functions[0]): [functions[0].set("sym_name", '"f"')]})
