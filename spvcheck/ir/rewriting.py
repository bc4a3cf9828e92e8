"""Changing the program IR. Whether the result is well-typed is for the caller to find out."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from spvcheck.ir import brackets
from spvcheck.ir.builtin import ScalarType, Type
from spvcheck.ir.program import Block, Operation, Value, signature, split_signature, types_of, walk
from spvcheck.ir.reader import read_type

_BINDING = re.compile(r"(sp(?:ir)?v)\.interface_var_abi<\(\d+, (\d+)\)")


def rewrite(root: Operation, change: Callable[[Operation], Sequence[Operation]]) -> Operation:
    """Replaces each op inside `root`, inner ones first, by those that `change` gives."""

    def block(old: Block) -> Block:
        ops = tuple([new for op in old.ops for new in change(op.with_blocks(block))])
        return Block(old.arguments, ops, old.label)

    return root.with_blocks(block)


def map_ops(root: Operation, change: Callable[[Operation], Operation]) -> Operation:
    return change(rewrite(root, lambda op: (change(op),)))


def swap(root: Operation, changes: Mapping[int, Sequence[Operation]]) -> Operation:
    """Puts other ops, or none, in the place of those whose `id()` is listed. Equal ops are told apart."""

    def block(old: Block) -> Block:
        ops = (changes[id(op)] if id(op) in changes else (op.with_blocks(block),) for op in old.ops)
        return Block(old.arguments, tuple([new for group in ops for new in group]), old.label)

    return root.with_blocks(block)


def substitute(root: Operation, others: Mapping[Value, Value]) -> Operation:
    """Replaces the uses of some values."""

    def change(op: Operation) -> Operation:
        if others.keys().isdisjoint(op.operands):
            return op
        return replace(op, operands=tuple(others.get(value, value) for value in op.operands))

    return map_ops(root, change)


def with_values(op: Operation, change: Callable[[Value], Value]) -> Operation:
    """Replaces the values that this one op uses and defines. A function's type follows."""
    new = op.with_blocks(lambda block: replace(block, arguments=tuple(map(change, block.arguments))))
    new = replace(new, operands=tuple(map(change, op.operands)), results=tuple(map(change, op.results)))
    if not op.is_function:
        return new
    inputs, results = function_type(op)
    returned = next((types_of(map(change, one.operands)) for one in walk(op) if is_return(one)), results)
    return new.set("function_type", signature(types_of(new.entry.arguments[: len(inputs)]), returned))


def map_values(root: Operation, change: Callable[[Value], Value]) -> Operation:
    def block(old: Block) -> Block:
        return replace(old, ops=tuple(map_values(op, change) for op in old.ops))

    return with_values(root, change).with_blocks(block)


def map_types(root: Operation, change: Callable[[Type], Type]) -> Operation:
    return map_values(root, lambda value: Value(value.id, change(value.type)))


def function_type(function: Operation) -> tuple[list[Type], list[Type]]:
    inputs, results = split_signature(function.get("function_type") or "() -> ()")
    return list(map(read_type, inputs)), list(map(read_type, results))


def is_return(op: Operation) -> bool:
    return op.name.endswith((".return", ".Return", ".ReturnValue"))


def with_arguments(
    function: Operation, dropped: Collection[Value] = (), added: Sequence[Value] = ()
) -> Operation:
    """A function with fewer or more arguments, and its type and its arguments' attributes to match."""
    entry, *others = function.regions[0]
    inputs, results = split_signature(function.get("function_type") or "")
    listed = function.get("arg_attrs") or "[]"
    notes = brackets.items(listed[1:-1]) or ["{}"] * len(inputs)
    kept = [
        (value, note) for value, note in zip(entry.arguments, notes, strict=False) if value not in dropped
    ]
    bindings = _BINDING.findall(listed)
    for number, value in enumerate(added, 1 + max((int(binding) for _, binding in bindings), default=0)):
        abi = f"{bindings[0][0]}.interface_var_abi" if bindings else None
        storage = ", StorageBuffer" if isinstance(value.type, ScalarType) else ""
        kept.append((value, f"{{{abi} = #{abi}<(0, {number}){storage}>}}" if abi else "{}"))
    # A gpu.func's workgroup and private memory follows its arguments, and is not in its type.
    arguments = (*(value for value, _ in kept), *entry.arguments[len(inputs) :])
    function = replace(
        function, regions=((replace(entry, arguments=arguments), *others), *function.regions[1:])
    )
    notes = [note for _, note in kept]
    function = function.set("arg_attrs", f"[{', '.join(notes)}]" if set(notes) - {"{}"} else None)
    return function.set("function_type", signature([value.type for value, _ in kept], results))


def returning(function: Operation, values: Sequence[Value] = ()) -> Operation:
    """The function, with each of its returns giving these values."""

    def change(op: Operation) -> Sequence[Operation]:
        if not is_return(op):
            return (op,)
        name = op.name.removesuffix("Value")
        return (
            replace(
                op, name=name + "Value" * bool(values and name.endswith(".Return")), operands=tuple(values)
            ),
        )

    inputs, _ = split_signature(function.get("function_type") or "")
    function = rewrite(function, change).set("res_attrs", None)
    return function.set("function_type", signature(inputs, types_of(values)))
