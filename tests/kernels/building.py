"""Kernels written out op by op."""

from spvcheck.ir.builtin import INDEX
from spvcheck.ir.kernel import KernelCase, by_value, kernel
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Block, Operation, Value, free_in
from spvcheck.ir.target import PRESETS
from spvcheck.semantics.ops import ENTRIES

PLAIN = PRESETS["vulkan1.1"]


def make(name, operands=(), results=(), attribute=None, regions=()):
    return ENTRIES[name].make(operands, results, attribute, regions)


def region(arguments, ops, yields, end="scf.yield"):
    return (Block(tuple(arguments), (*ops, Operation(end, tuple(yields)))),)


def kernel_of(ops, results=(), target=PLAIN, ranges=None, **settings):
    """Its arguments are the values that no op defines. `ranges` confines some of them."""
    arguments = sorted(free_in(*ops, Operation("func.return", tuple(results))), key=lambda value: value.id)
    confined = by_value({value.id: bounds for value, bounds in (ranges or {}).items()})
    return KernelCase(kernel(arguments, ops, results), target, ranges=confined, **settings)


def computing(name, operands, result, attribute=None, **settings):
    """One op, on inputs of these types."""
    *given, made = (Value(number, parse_type(str(one))) for number, one in enumerate([*operands, result]))
    return kernel_of([make(name, given, [made], attribute)], [made], **settings)


def binary(name, type_):
    return computing(name, [type_, type_], type_)


def store_into(text, **settings):
    memref = Value(0, parse_type(text))
    indices = {Value(2 + axis, INDEX): (0, size - 1) for axis, size in enumerate(memref.type.shape)}
    store = make("memref.store", (Value(1, memref.type.element), memref, *indices))
    return kernel_of([store], ranges=indices, **settings)
