"""Changing generic IR so that values stay defined. Whether it is well-typed is left to the verifier."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from spvcheck.ir import brackets
from spvcheck.ir.program import Operation, Value, defined_by, signature, split_signature, walk

SCALAR = re.compile(
    r"(?:(?<![\w.@\"#!])|(?<=[\d?*\]]x))(?:[su]?i\d+|b?f\d+(?:E\d+M\d+[A-Z\d]*)?|tf32|index)\b(?![.:<])"
)
_ABI = re.compile(r"(sp(?:ir)?v)\.interface_var_abi<\(\d+, (\d+)\)")


def rewrite(root: Operation, changes: Mapping[int, Sequence[Operation]]) -> Operation:
    """Put other ops, or none, in the place of those whose `id()` is listed. Equal ops are told apart."""

    def each(op: Operation) -> Sequence[Operation]:
        return changes[id(op)] if id(op) in changes else (rewrite(op, changes),)

    return root.with_blocks(lambda block: replace(block, ops=tuple(n for op in block.ops for n in each(op))))


def map_ops(op: Operation, change: Callable[[Operation], Operation]) -> Operation:
    return change(
        op.with_blocks(lambda block: replace(block, ops=tuple(map_ops(o, change) for o in block.ops)))
    )


def substitute(root: Operation, others: Mapping[Value, Value]) -> Operation:
    def change(op: Operation) -> Operation:
        if not any(value in others for value in op.operands):
            return op
        return replace(op, operands=tuple(others.get(value, value) for value in op.operands))

    return map_ops(root, change)


def used_in(op: Operation) -> dict[Value, None]:
    return {value: None for inner in walk(op) for value in inner.operands}


def lacking(op: Operation) -> list[Value]:
    """The values that an op and its regions take from outside."""
    defined = {value for inner in walk(op) for value in defined_by(inner)}
    return [value for value in used_in(op) if value not in defined]


def zero(type_: str) -> str | None:
    """A constant's value, for the builtin types that have one."""
    scalars = SCALAR.findall(type_)
    if (
        len(scalars) != 1
        or "?" in type_
        or not (type_ == scalars[0] or type_.startswith(("vector", "tensor")))
    ):
        return None
    literal = "false" if scalars[0] == "i1" else "0" if "i" in scalars[0] else "0.0"
    if type_ == scalars[0]:
        return literal if type_ == "i1" else f"{literal} : {type_}"
    return f"dense<{literal}> : {type_}"


def constant(value: Value, function: Operation) -> Operation | None:
    dialect = function.name.partition(".")[0]
    name = f"{dialect}.Constant" if dialect in ("spirv", "spv") else "arith.constant"
    text = zero(value.type)
    return Operation(name, results=(value,), attributes=(("value", text),)) if text else None


def mend(root: Operation, *, constants: bool = False) -> Operation:
    """Values that have lost their op become arguments of their function, or zeros."""

    def mended(op: Operation) -> Operation:
        missing = lacking(op) if op.is_function else []
        if not missing:
            return op
        made = [one for value in missing if constants and (one := constant(value, op))]
        entry, *others = op.regions[0]
        op = replace(op, regions=((replace(entry, ops=(*made, *entry.ops)), *others), *op.regions[1:]))
        supplied = {one.results[0] for one in made}
        return with_arguments(op, lambda _: True, [value for value in missing if value not in supplied])

    return map_ops(root, mended)


def with_arguments(
    function: Operation, keep: Callable[[Value], bool], added: Sequence[Value] = ()
) -> Operation:
    """A function with fewer or more arguments, and its type and its arguments' attributes to match."""
    entry, *others = function.regions[0]
    inputs, results = split_signature(function.get("function_type") or "")
    listed = function.get("arg_attrs") or "[]"
    notes = brackets.items(listed[1:-1]) or ["{}"] * len(inputs)
    kept = [(value, note) for value, note in zip(entry.arguments, notes, strict=False) if keep(value)]
    bindings = _ABI.findall(listed)
    for number, value in enumerate(added, 1 + max((int(binding) for _, binding in bindings), default=0)):
        abi = f"{bindings[0][0]}.interface_var_abi" if bindings else None
        storage = ", StorageBuffer" if SCALAR.fullmatch(value.type) else ""
        kept.append((value, f"{{{abi} = #{abi}<(0, {number}){storage}>}}" if abi else "{}"))
    # A gpu.func's workgroup and private memory follows its arguments, and is not in its type.
    arguments = (*(value for value, _ in kept), *entry.arguments[len(inputs) :])
    function = replace(
        function, regions=((replace(entry, arguments=arguments), *others), *function.regions[1:])
    )
    notes = [note for _, note in kept]
    function = function.set("arg_attrs", f"[{', '.join(notes)}]" if set(notes) - {"{}"} else None)
    return function.set("function_type", signature([value.type for value, _ in kept], results))


def without_unused_arguments(function: Operation) -> Operation:
    return with_arguments(function, used_in(function).__contains__)


def is_return(op: Operation) -> bool:
    return op.name.lower().endswith((".return", ".returnvalue"))


def returning(function: Operation, values: Sequence[Value] = ()) -> Operation:
    """The function, with each of its returns giving these values."""

    def change(op: Operation) -> Operation:
        if not is_return(op):
            return op
        return replace(op, name=op.name if values else op.name.removesuffix("Value"), operands=tuple(values))

    inputs, _ = split_signature(function.get("function_type") or "")
    function = map_ops(function, change).set("res_attrs", None)
    return function.set("function_type", signature(inputs, [value.type for value in values]))


def without_dead_ops(root: Operation) -> Operation:
    """Without the ops whose results nothing uses, nor those that only fed them."""
    uses: dict[Value, int] = {}
    ops = list(walk(root))
    for op in ops:
        for value in op.operands:
            uses[value] = uses.get(value, 0) + 1
    dead: dict[int, Sequence[Operation]] = {}
    for op in reversed(ops):
        if op.results and not op.regions and not any(uses.get(value) for value in op.results):
            dead[id(op)] = ()
            for value in op.operands:
                uses[value] -= 1
    return rewrite(root, dead)
