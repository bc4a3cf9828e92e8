"""Making a `spirv.module` well-formed again, after a pass has taken ops away or changed types."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from spvcheck.ir.builtin import I1, IntegerType, ScalarType, Type, VectorType
from spvcheck.ir.program import Operation, Value, defined_by, references, symbol, types_of, walk
from spvcheck.ir.rewriting import function_type, rewrite
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.spirv_module import ENTRY_POINT_ABI, is_opencl, keyword, members
from spvcheck.reduce.mending import mend
from spvcheck.reference.module_rules import has_entry_point
from spvcheck.semantics.ops import ENTRIES, SPIRV_OPS, entry_of, is_well_typed
from spvcheck.semantics.ops.spirv_ops import is_constant, is_specialized
from spvcheck.strategies.module_builder import ModuleBuilder, literal, spirv
from spvcheck.strategies.module_values import has_constants, scalar_in
from spvcheck.strategies.spirv_instances import constant_text

_FLAT_TYPE = re.compile(r"vector<[^>]*>|\b[su]?i\d+|\bb?f\d+|stride=\d+")
_NUMBER = re.compile(r"true|false|-?\d+(?:\.\d*(?:e[-+]\d+)?)?")


class Mender:
    """For the candidates that passes make of one module. If it is `defined`, no undefined value is added."""

    def __init__(self, original: Operation, *, defined: bool) -> None:
        self._original, self._defined = original, defined
        self._types = {value.id: value.type for op in walk(original) for value in defined_by(op)}
        self._misfits = _misfits(original)

    def __call__(self, rough: Operation) -> Iterator[Operation]:
        """The mended module, if any. If it has lost its entry point, also variants with a plain one."""
        module = self._supplied(self._refitted(rough))
        if (
            not all(map(is_well_typed, walk(module)))
            or _misfits(module) - self._misfits
            or not _calls_fit(module)
        ):
            return
        yield module
        if has_entry_point(module) or not has_entry_point(self._original):
            return
        functions = members(module, "spirv.func")
        if len(functions) == 1 and functions[0].is_function and not any(function_type(functions[0])):
            yield _entering(module, functions[0].symbol)
        b, name = ModuleBuilder(module), "start" if any(op.symbol == "main" for op in functions) else "main"
        with b.function(name):
            pass
        yield _entering(b.module, name)

    def _supplied(self, module: Operation) -> Operation:
        """A defined value is an argument if the function can take one more, and else a constant."""
        ops = list(walk(module))
        fixed = {name for op in ops for name in (op.callee, symbol(op.get("fn")))}
        specialized = (op for op in ops if is_specialized(op))
        constants = {value for op in walk(*specialized) for value in op.operands}

        def supply(value: Value, function: Operation) -> Operation | None:
            is_free = function.symbol not in fixed and not function.get(ENTRY_POINT_ABI)
            if self._defined and is_free and value not in constants:
                return None
            if has_constants(value.type) and (self._defined or value in constants):
                return spirv("Constant", results=[value], value=literal(value.type))
            return spirv("Undef", results=[value])

        return mend(module, supply)

    def _is_retyped(self, value: Value) -> bool:
        return self._types.get(value.id, value.type) != value.type

    def _loses_its_way(self, op: Operation) -> bool:
        """Whether it is an access chain into something whose shape has changed."""
        if not _is_access_chain(op) or not self._is_retyped(base := op.operands[0]):
            return False
        old, new = (_FLAT_TYPE.sub("", str(type)) for type in (self._types[base.id], base.type))
        return old != new or not is_well_typed(op)

    def _refitted(self, module: Operation) -> Operation:
        """Drops the ops whose symbol, pointer or index has gone, and adapts those with new types."""
        b, ops, others = ModuleBuilder(module), list(walk(module)), dict[Value, Value]()
        present: set[object] = {name for op in ops for name in (op.symbol, *defined_by(op))}
        indexing = {id(op): op for op in ops if self._loses_its_way(op)}
        lost = {op.result for op in indexing.values()}
        needed = {value for op in ops if id(op) not in indexing for value in op.operands}
        stale = {index for op in indexing.values() for index in op.operands[1:]} - needed

        def refit(op: Operation) -> Sequence[Operation]:
            if op.get("storage_class") and not present.issuperset(op.operands):
                return [replace(op, operands=())]
            vital = (one for one in op.operands if _is_access_chain(op) or isinstance(one.type, PointerType))
            if not op.regions and not present.issuperset((*vital, *references(op.set("interface", None)))):
                present.difference_update(op.results, [op.symbol])
                return ()
            op = replace(op, operands=tuple(others.get(value, value) for value in op.operands))
            if lost.intersection(op.results) and isinstance(op.operands[0].type, PointerType):
                b.ops = []
                others[op.result] = b.last_part(op.operands[0])
                return b.ops
            reads = op.name in ENTRIES and entry_of(op).access == "read"
            if reads and isinstance(pointer := op.operands[0].type, PointerType):
                others[op.result] = Value(op.result.id, pointer.pointee)
                return [replace(op, results=(others[op.result],))]
            if is_constant(op) and self._is_retyped(op.result):
                return [op.set("value", _converted(op))]
            return () if stale.intersection(op.results) else (op,)

        return rewrite(module, refit)


def lanes_of(constant: Operation) -> list[float]:
    """The numbers that a constant scalar or vector is written with. A splat has one."""
    text = constant.get("value") or ""
    if (
        text.startswith("[")
        or "tensor<" in text
        or "0x" in text
        or not isinstance(constant.result.type, ScalarType | VectorType)
    ):
        return []
    words = _NUMBER.findall(text.partition(" : ")[0])
    return [
        int(word == "true") if word.isalpha() else float(word) if "." in word else int(word) for word in words
    ]


def _converted(constant: Operation) -> str:
    """Its value, as far as its new type can hold that."""
    type, lanes = constant.result.type, lanes_of(constant)
    if not lanes:
        return literal(type)
    count = type.lanes if isinstance(type, VectorType) and lanes[1:] else 1
    return constant_text(type, [_fitted(number, scalar_in(type)) for number in (lanes * count)[:count]])


def _fitted(number: float, scalar: Type) -> float:
    """The extremes of an integer type become those of a narrower one."""
    if not isinstance(scalar, IntegerType) or scalar == I1:
        return float(number)
    half = 1 << scalar.width - 1
    return max(-half, min(half - 1, int(number)))


def _misfits(module: Operation) -> set[str]:
    """The ops that have an instance which their entry does not list."""
    memory_model = keyword(module, "memory_model")
    return {
        op.name
        for op in walk(module)
        if op.name in SPIRV_OPS and not SPIRV_OPS[op.name].fits(op, memory_model)
    }


def _calls_fit(module: Operation) -> bool:
    types = {op.symbol: function_type(op) for op in members(module, "spirv.func")}
    return all(
        types.get(op.callee) == (types_of(op.operands), types_of(op.results))
        for op in walk(module)
        if op.callee
    )


def _entering(module: Operation, name: str) -> Operation:
    b = ModuleBuilder(module)
    b.entry_point(name, *(("Kernel", ()) if is_opencl(module) else ()))
    return b.module


def _is_access_chain(op: Operation) -> bool:
    return op.name.endswith("AccessChain")
