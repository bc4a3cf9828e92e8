"""Functions of SPIR-V ops outside any `spirv.module`, as MLIR's own tests have them, put into one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from spvcheck.compilers.releases import Release
from spvcheck.families.files.file_case import entry_point_abi
from spvcheck.ir import grammar
from spvcheck.ir.builtin import (
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    TensorType,
    Type,
    VectorType,
)
from spvcheck.ir.printer import stored_text
from spvcheck.ir.program import (
    Operation,
    Value,
    next_id,
    references,
    signature,
    types_of,
    used_in,
    values_of,
    walk,
)
from spvcheck.ir.reader import read_generic, read_type
from spvcheck.ir.rewriting import function_type, map_ops, rewrite, with_arguments
from spvcheck.ir.spirv_dialect import ArrayType, MatrixType, StructType
from spvcheck.ir.spirv_dialect import walk as parts_of
from spvcheck.semantics.dataflow import without_dead_ops

MOST_PARTS = 16

_COUNTERPARTS = {"func.func": "func", "func.call": "FunctionCall", "arith.constant": "Constant"}
_RETURN = "func.return"


def is_loose(function: Operation, release: Release) -> bool:
    """Whether it is a function with an op of SPIR-V."""
    return function.is_function and any(op.dialect == release.prefix for op in walk(function))


def in_module(function: Operation, others: Sequence[Operation], release: Release) -> Operation | None:
    """With the symbols that it refers to. None if a `spirv.module` cannot hold them."""
    symbols = [*others, function]
    inner = list(walk(*symbols))
    if not all(_fits(op, release) for op in inner) or any(function_type(op)[1][1:] for op in others):
        return None
    if function.symbol not in (name for op in symbols for name in references(op)):
        symbols[-1] = _with_outputs(function, release)
    opencl = any(op.name.startswith(f"{release.prefix}.CL.") for op in inner)
    models = (
        _enumerant("addressing_model", "Physical64" if opencl else "Logical", release),
        _enumerant("memory_model", "OpenCL" if opencl else "GLSL450", release),
    )
    module = Operation(f"{release.prefix}.module", attributes=models).holding(symbols)
    return map_ops(module, lambda op: _counterpart(op, release))


def parts(function: Operation, module: Operation, release: Release) -> list[Operation]:
    """If it has several outputs, a function for each, with only the ops that it depends on.

    An undefined op then hides no other result. `module` is the one that holds the function.
    """
    if not all(_is_data(one, release) for one in function_type(function)[1]):
        return []
    whole = _with_outputs(function, release, returns_nothing=True).set("linkage_attributes", None)
    outputs = whole.entry.arguments[len(function.entry.arguments) :]
    taken, found = {op.symbol for op in module.entry.ops}, []
    first, span = next_id(module), next_id(whole)
    for number, output in enumerate(outputs[:MOST_PARTS] if outputs[1:] else ()):
        part = _without(whole, {*outputs} - {output})
        part = part.set("sym_name", f'{(function.get("sym_name") or "")[:-1]}.{number}"')
        if part.symbol not in taken:
            part = _renumbered(part, first + number * span)
            found.append(map_ops(part, lambda op: _counterpart(op, release)))
    return found


def _without(function: Operation, outputs: set[Value]) -> Operation:
    kept = rewrite(function, lambda op: (op,) if outputs.isdisjoint(op.operands) else ())
    return with_arguments(without_dead_ops(kept), dropped=outputs)


def _renumbered(op: Operation, by: int) -> Operation:
    return read_generic(re.sub(r"(?<=%v)\d+", lambda id: str(int(id[0]) + by), stored_text(op)))


def _fits(op: Operation, release: Release) -> bool:
    """A declared function would need a linkage. An entry point is for convert-func-to-spirv to take."""
    if any(isinstance(one.type, MemRefType | TensorType | IndexType | ComplexType) for one in values_of(op)):
        return False
    if op.get("function_type") and (not op.is_function or entry_point_abi(op)):
        return False
    return op.dialect == release.prefix or op.name in (*_COUNTERPARTS, _RETURN)


def _enumerant(name: str, word: str, release: Release) -> tuple[str, str]:
    if release.scope_attributes:
        return name, f"#{release.prefix}.{name}<{word}>"
    return name, f"{grammar.enumerant(name.title().replace('_', ''), word).value} : i32"


def _counterpart(op: Operation, release: Release) -> Operation:
    if op.name == _RETURN:
        return replace(op, name=f"{release.prefix}.Return{'Value' if op.operands else ''}")
    if op.name not in _COUNTERPARTS:
        return op
    name, attributes = f"{release.prefix}.{_COUNTERPARTS[op.name]}", (*op.properties, *op.attributes)
    op = replace(op, name=name, properties=(), attributes=attributes).set("sym_visibility", None)
    return op.set(*_enumerant("function_control", "None", release)) if op.is_function else op


def _with_outputs(function: Operation, release: Release, *, returns_nothing: bool = False) -> Operation:
    """Results that nothing uses, and all that it returns if those are several, go to new parameters."""
    ids, used, results = count(next_id(function)), used_in(function), function_type(function)[1]
    outputs: list[Value] = []

    def output(type_: Type) -> Value:
        outputs.append(Value(next(ids), read_type(f"!{release.prefix}.ptr<{type_}, Function>")))
        return outputs[-1]

    def store(pointer: Value, value: Value) -> Operation:
        return Operation(f"{release.prefix}.Store", (pointer, value))

    def kept(op: Operation) -> Sequence[Operation]:
        if op.name in (_RETURN, f"{release.prefix}.ReturnValue") and returned:
            return (*map(store, returned, op.operands), Operation(_RETURN))
        unused = (one for one in op.results if one not in used and _is_data(one.type, release))
        return (op, *(store(output(one.type), one) for one in unused))

    returned = [output(type_) for type_ in results] if results[1:] or returns_nothing else []
    function = with_arguments(rewrite(function, kept), added=outputs)
    if not returned:
        return function
    without_results = signature(types_of(function.entry.arguments), ())
    return function.set("function_type", without_results).set("res_attrs", None)


def _is_data(type_: Type, release: Release) -> bool:
    parts = parts_of(read_type(release.unspell(str(type_))))
    kinds = IntegerType, FloatType, VectorType, ArrayType, StructType, MatrixType
    return all(isinstance(part, kinds) for part in parts)
