"""The host cannot pass a matrix to a kernel or take one back, so each goes through a buffer of its own."""

from spvcheck.ir.builtin import INDEX, MemRefType, MmaMatrixType
from spvcheck.ir.kernel import KernelCase
from spvcheck.ir.program import Operation, Value, function
from spvcheck.ir.rewriting import substitute
from spvcheck.semantics.ops import OpWriter
from spvcheck.semantics.ops.matrices import LOAD, STORE, Tile, stored_as


def is_matrix(value: Value) -> bool:
    return isinstance(value.type, MmaMatrixType)


def uses_matrices(case: KernelCase) -> bool:
    return any(isinstance(type_, MmaMatrixType) for type_ in case.types)


def through_buffers(module: Operation) -> Operation:
    """A buffer takes the id of the argument that it stands for. Only accumulators can be stored."""
    kernel = module.entry.ops[-1]
    if not any(map(is_matrix, (*kernel.entry.arguments, *kernel.entry.yields))):
        return module
    writer, arguments, loaded = OpWriter(module), list(kernel.entry.arguments), {}
    origin = [writer.emit("arith.constant", [], INDEX, [0])] * 2
    for place, value in enumerate(arguments):
        if isinstance(matrix := value.type, MmaMatrixType):
            arguments[place] = Value(value.id, _buffer(matrix))
            loaded[value] = writer.emit(LOAD.name, [arguments[place], *origin], matrix, Tile(matrix.shape[1]))
    body = substitute(kernel, loaded).entry
    writer.ops += body.body
    for value in body.yields:
        if isinstance(matrix := value.type, MmaMatrixType) and matrix.operand == "COp":
            arguments.append(writer.value(_buffer(matrix)))
            writer.ops.append(STORE.make([value, arguments[-1], *origin], (), Tile(matrix.shape[1])))
    results = [value for value in body.yields if not is_matrix(value)]
    return module.holding([*module.entry.body, function(kernel.symbol, arguments, writer.ops, results)])


def _buffer(matrix: MmaMatrixType) -> MemRefType:
    return MemRefType(matrix.shape, stored_as(matrix.element))
