"""Passes over what surrounds a program's ops: kernels, inner modules and target environments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

from spvcheck.ir.builtin import MemRefType, StorageClassAttr, TensorType, Type
from spvcheck.ir.kernel import is_returnable
from spvcheck.ir.program import Operation, Value, function, references, used_in, walk
from spvcheck.ir.rewriting import (
    is_return,
    map_ops,
    map_types,
    returning,
    rewrite,
    substitute,
    swap,
    with_values,
)
from spvcheck.ir.spirv_module import is_spirv, is_spirv_module
from spvcheck.reduce.simpler_types import shorter
from spvcheck.reference import spaces
from spvcheck.semantics.dataflow import without_dead_ops

TARGET = re.compile(r"sp(?:ir)?v\.target_env")

_REQUIRES = "vce_triple"
_TRIPLE = re.compile(r"(?<=\.vce<)v1\.\d, \[[^\]]*\], \[[^\]]*\]")
_CLIENT = re.compile(r"\b(?:Shader|Kernel|Addresses)\b")
_LIMITS = re.compile(r"(?<=\.resource_limits<)[^<>]+")


def targets(module: Operation) -> list[tuple[Operation, str, str]]:
    """Each op that has a target environment, with the attribute's name and text."""
    return [(op, name, text) for op in walk(module) for name, text in op.attributes if TARGET.fullmatch(name)]


def lesser_targets(module: Operation) -> Iterator[Operation]:
    """Without a target, or with fewer capabilities, extensions or limits."""
    for op, name, text in targets(module):
        for new in (None, *_lesser(text), _LIMITS.sub("", text)):
            yield _with_attribute(module, op, name, new)


def lesser_triples(module: Operation) -> Iterator[Operation]:
    """With fewer capabilities or extensions that a `spirv.module` requires."""
    for op in walk(module):
        yield from (_with_attribute(module, op, _REQUIRES, new) for new in _lesser(op.get(_REQUIRES) or ""))


def _lesser(text: str) -> Iterator[str]:
    """The capability that says whether it is for Vulkan or for OpenCL stays."""
    if triple := _TRIPLE.search(text):
        client = _CLIENT.findall(triple[0])
        yield text.replace(triple[0], f"{triple[0].partition(',')[0]}, [{', '.join(client)}], []")
        for less in shorter(triple[0]):
            yield from [text.replace(triple[0], less)] * (_CLIENT.findall(less) == client)


def _with_attribute(module: Operation, op: Operation, name: str, text: str | None) -> Operation:
    return op.set(name, text) if op is module else swap(module, {id(op): [op.set(name, text)]})


def without_attributes(module: Operation, names: re.Pattern[str]) -> Iterator[Operation]:
    """Without all, or one, of the attributes of such names. The name of a `spirv.module` is among them."""

    def found(op: Operation) -> list[str]:
        own = (name for name, _ in (*op.properties, *op.attributes))
        return [name for name in own if names.fullmatch(name) or (name == "sym_name" and is_spirv_module(op))]

    def without(kept: str, op: Operation) -> Operation:
        return reduce(lambda less, name: less.set(name, None), {*found(op)} - {kept}, op)

    yield from (map_ops(module, partial(without, kept)) for kept in ("", _REQUIRES))
    yield from (_with_attribute(module, op, name, None) for op in walk(module) for name in found(op))


def without_bindings(module: Operation) -> Operation:
    return map_ops(module, lambda op: op.set("binding", None).set("descriptor_set", None))


def without_workgroup_sizes(module: Operation) -> Operation:
    """A `gpu.func` needs its ABI attribute to be converted, but nothing in it."""

    def plain(op: Operation) -> Operation:
        names = [name for name, _ in op.attributes if name.endswith(".entry_point_abi")]
        return op.set(names[0], f"#{names[0]}<>") if names and op.dialect == "gpu" else op

    return map_ops(module, plain)


def is_whole(module: Operation) -> bool:
    """SPIR-V asks for an entry point, or else the Linkage capability."""
    return any(
        op.name.endswith(".EntryPoint")
        or "Linkage" in (op.get(_REQUIRES) or "")
        or any(name.endswith(".entry_point_abi") for name, _ in op.attributes)
        for op in walk(module)
    )


def as_library(module: Operation) -> Operation:
    """With the Linkage capability in the place of its entry points, and without those that do nothing."""
    entries = {name for op in walk(module) if op.name.endswith(".EntryPoint") for name in references(op)}

    def change(op: Operation) -> Sequence[Operation]:
        is_empty = op.is_function and op.symbol in entries and len(op.entry.ops) == 1
        if is_empty or op.name.endswith((".EntryPoint", ".ExecutionMode")):
            return ()
        triple = op.get(_REQUIRES) or "Linkage"
        return (op if "Linkage" in triple else op.set(_REQUIRES, triple.replace("[", "[Linkage, ", 1)),)

    return rewrite(module, change)


def unwrapped(module: Operation) -> Operation:
    """With the ops of its inner modules in their place."""
    return rewrite(module, lambda op: op.entry.ops if op.is_module and op.blocks else (op,))


def without_function(module: Operation) -> Operation:
    """With the ops of a `spirv.func` that takes nothing in its place."""

    def opened(op: Operation) -> Sequence[Operation]:
        is_bare = op.is_function and is_spirv(op) and len(op.blocks) == 1 and not op.entry.arguments
        return op.entry.body if is_bare else (op,)

    return rewrite(module, opened)


def lone_module(module: Operation) -> Operation:
    """With just its first `spirv.module`, which takes over the target."""
    inner = next((op for op in walk(module) if is_spirv_module(op)), None)
    if inner is None:
        return module
    for _, name, text in targets(module)[: not targets(inner)]:
        inner = inner.set(name, text)
    return replace(module, attributes=()).holding([inner])


def as_functions(module: Operation) -> Operation:
    """Each kernel or entry point as a plain `func.func`, outside any `gpu.module`."""

    def plain(op: Operation) -> Sequence[Operation]:
        if op.name == "gpu.module_end":
            return ()
        if is_return(op) and op.dialect == "gpu":
            return (replace(op, name="func.return"),)
        if op.dialect not in ("gpu", "func") or not op.is_function:
            return (op,)
        made = function(op.symbol, op.entry.arguments, (), next(filter(is_return, walk(op)), op).operands)
        return (replace(made, regions=op.regions),)

    return rewrite(unwrapped(module), plain).set("gpu.container_module", None)


def on_tensors(module: Operation) -> Operation:
    """With the ops of each `linalg.generic` applied to its whole inputs. That holds if it is elementwise."""
    results: dict[Value, Value] = {}

    def opened(op: Operation) -> Sequence[Operation]:
        if not op.get("iterator_types") or not isinstance(whole := op.result.type, TensorType):
            return (op,)
        given = dict(zip(op.entry.arguments, op.operands, strict=True))

        def lifted(value: Value) -> Value:
            return given.get(value) or Value(value.id, replace(whole, element=value.type))

        results.update(zip(op.results, map(lifted, op.entry.yields), strict=True))
        return [with_values(inner, lifted) for inner in op.entry.body]

    return without_dead_ops(substitute(rewrite(module, opened), results))


def with_storage_classes(module: Operation, *, opencl: bool) -> Operation:
    """With each memory space as the mapping pass leaves it."""

    def mapped(type_: Type) -> Type:
        name = isinstance(type_, MemRefType) and spaces.storage_class(type_.space, opencl=opencl)
        return (
            replace(type_, space=StorageClassAttr(name)) if name and isinstance(type_, MemRefType) else type_
        )

    return map_types(module, mapped)


def returning_results(module: Operation) -> Operation:
    """Each plain function that returns nothing, returning what its last op computes in vain."""
    called = {op.callee for op in walk(module)}

    def change(op: Operation) -> Operation:
        is_plain = op.is_function and op.dialect == "func" and len(op.blocks) == 1
        if not is_plain or op.entry.yields or op.symbol in called:
            return op
        results = [value for last in op.entry.body[-1:] for value in last.results if value not in used_in(op)]
        return returning(op, results) if results and all(map(is_returnable, results)) else op

    return map_ops(module, change)


def with_plain_name(module: Operation) -> Operation:
    """Its only function as `@f`, unless something refers to it."""
    functions = [op for op in walk(module) if op.get("function_type")]
    if (
        len(functions) != 1
        or functions[0].symbol in references(module)
        or "f" in (op.symbol for op in walk(module))
    ):
        return module
    return swap(module, {id(functions[0]): [functions[0].set("sym_name", '"f"')]})
