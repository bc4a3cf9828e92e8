"""Making a `spirv.module` well-formed again, after a pass has taken ops away or changed types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from spvcheck.ir.program import Operation, Value, defined_by, references, symbol, walk
from spvcheck.ir.rewriting import function_type, rewrite
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.spirv_module import is_opencl, members
from spvcheck.reduce.mending import mend
from spvcheck.reference.module_rules import has_entry_point
from spvcheck.semantics.ops import ENTRIES, entry_of, is_well_typed
from spvcheck.strategies.module_builder import ModuleBuilder, literal, spirv


def mended(module: Operation, original: Operation) -> Iterator[Operation]:
    """The mended module, if any. If it has lost its entry point, also variants with a plain entry point."""
    module = mend(_refitted(module, original), lambda value, function: spirv("Undef", results=[value]))
    if not all(map(is_well_typed, walk(module))):
        return
    yield module
    if has_entry_point(module) or not has_entry_point(original):
        return
    functions = members(module, "spirv.func")
    if len(functions) == 1 and not any(function_type(functions[0])):
        yield _entering(module, functions[0].symbol)
    b, name = ModuleBuilder(module), "start" if any(op.symbol == "main" for op in functions) else "main"
    with b.function(name):
        pass
    yield _entering(b.module, name)


def _entering(module: Operation, name: str) -> Operation:
    b = ModuleBuilder(module)
    b.entry_point(name, *(("Kernel", ()) if is_opencl(module) else ()))
    return b.module


def _is_access_chain(op: Operation) -> bool:
    ends = (*op.operands[:1], *op.results)
    return (
        len(op.operands) > 1
        and len(ends) == 2
        and all(isinstance(one.type, PointerType) for one in ends)
        and not op.callee
    )


def _refitted(module: Operation, original: Operation) -> Operation:
    """Drops the ops whose symbol, pointer or index has gone, and adapts those whose types have changed."""
    b, ops, others = ModuleBuilder(module), list(walk(module)), dict[Value, Value]()
    present: set[object] = {name for op in ops for name in (op.symbol, *defined_by(op))}
    retyped = present.difference(*map(defined_by, walk(original)))
    indexing = [op for op in ops if _is_access_chain(op) and op.operands[0] in retyped]
    stale = {index for op in indexing for index in op.operands[1:]}

    def refit(op: Operation) -> Sequence[Operation]:
        needed = (one for one in op.operands if _is_access_chain(op) or isinstance(one.type, PointerType))
        if not op.regions and not present.issuperset((*needed, *references(op.set("interface", None)))):
            present.difference_update(op.results, [op.symbol])
            return ()
        if op in indexing:
            b.ops = []
            others[op.result] = b.last_part(op.operands[0])
            return b.ops
        op = replace(op, operands=tuple(others.get(value, value) for value in op.operands))
        if (
            op.name in ENTRIES
            and entry_of(op).access == "read"
            and isinstance(pointer := op.operands[0].type, PointerType)
        ):
            others[op.result] = Value(op.result.id, pointer.pointee)
            return [replace(op, results=(others[op.result],))]
        if op.get("interface"):
            return [op.set("interface", b.interface(symbol(op.get("fn"))))]
        if op.get("value") and op.result in retyped:
            return [op.set("value", literal(op.result.type))]
        return () if stale.intersection(op.results) else (op,)

    return rewrite(module, refit)
