"""MLIR's lowering for the CPU as a runtime. It runs a kernel's source, and ignores the binary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from spvcheck.compilers.releases import Release
from spvcheck.ir.builtin import (
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    Type,
    VectorType,
    with_lane,
)
from spvcheck.ir.kernel import KernelCase, extents, is_returnable, scalar_of, shape_of
from spvcheck.ir.program import Operation, Value, function, listed, module, next_id, walk
from spvcheck.ir.rewriting import map_types, map_values, rewrite, substitute
from spvcheck.runtimes import cpu_lowering
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.semantics import kernel_text
from spvcheck.semantics.host_buffers import Buffer, expand
from spvcheck.semantics.ops import ENTRIES, OpWriter, custom_form, entry_of
from spvcheck.semantics.ops.casts import ROUNDING
from spvcheck.semantics.ops.definition import wrap
from spvcheck.semantics.ops.reals import Array, format_of
from spvcheck.tools.discovery import MlirTools

# Prints 64 bits as sixteen of the letters a to p, low ones first. It needs no library but libc.
_SHOW = """func.func private @putchar(i32) -> i32
func.func @show(%bits: i64) {
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %count = arith.constant 16 : index
  %four = arith.constant 4 : i64
  %mask = arith.constant 15 : i32
  %a = arith.constant 97 : i32
  %end = scf.for %i = %first to %count step %step iter_args(%rest = %bits) -> (i64) {
    %low = arith.trunci %rest : i64 to i32
    %nibble = arith.andi %low, %mask : i32
    %letter = arith.addi %nibble, %a : i32
    %status = func.call @putchar(%letter) : (i32) -> i32
    %next = arith.shrui %rest, %four : i64
    scf.yield %next : i64
  }
  return
}"""
_LETTERS = str.maketrans("abcdefghijklmnop", "0123456789abcdef")


@dataclass(frozen=True)
class Cpu(Runtime):
    tools: MlirTools
    release: Release
    name: str = "the CPU"

    def refusal(self, executable: Executable) -> str | None:
        case = executable.case
        if case.launch.invocations > 1:
            return "the CPU runs one invocation only"
        modes = {ROUNDING.of(op) for op in case.operations if entry_of(op).attribute is ROUNDING}
        return "the CPU rounds to nearest, whatever the mode" if modes - {"", "to_nearest_even"} else None

    def run(self, executable: Executable, inputs: Sequence[Array]) -> Output:
        case = executable.case
        try:
            return Output(self._contents(case, inputs, case.options.index_width))
        except CannotRunError as error:
            if case.options.index_width == 64:
                raise
            # Some vector ops lower only with a 64-bit index.
            return Output(self._contents(case, inputs, 64), caveat=str(error))

    def _contents(self, case: KernelCase, inputs: Sequence[Array], index_width: int) -> list[Array]:
        program, trials = expand(case), len(inputs[0]) if inputs else 0
        buffers = [replace(b, memref=Value(b.memref.id, _plain(b.memref.type))) for b in program.buffers]
        plain = _with_equivalents(module([*program.callees, kernel_text.plain_function(program)]))
        plain = rewrite(_with_plain_types(plain), partial(_expanded, OpWriter(plain)))
        plain = _unfoldable(plain)
        main = _Main(self.release.major)
        for row in range(trials):
            main.call(buffers, [bits[row] for bits in inputs])
        functions = [kernel_text.text(one, self.release.major) for one in plain.entry.ops]
        source = "\n".join([_SHOW, *functions, "func.func @main() {", *main.lines, "return }"])
        tensors = any(op.dialect == "tensor" for op in case.operations)
        printed = cpu_lowering.run(
            self.release.spell(source), self.tools, index_width=index_width, tensors=tensors
        )
        if len(printed) != 16 * sum(bits.size for bits in inputs) or printed.strip("abcdefghijklmnop"):
            raise CannotRunError("mlir-runner's output is not the contents of the buffers")
        words = [
            int(printed[at : at + 16][::-1].translate(_LETTERS), 16) for at in range(0, len(printed), 16)
        ]
        rows = np.array(words, object).reshape(trials, -1)
        parts = np.split(rows, np.cumsum([bits.shape[1] for bits in inputs])[:-1], axis=1)
        return [
            _numbers(buffer, bits, case.options.index_width)
            for buffer, bits in zip(buffers, parts, strict=True)
        ]


def _numbers(buffer: Buffer, bits: Array, index_width: int) -> Array:
    scalar = scalar_of(buffer.memref.type)
    if isinstance(scalar, FloatType):
        return format_of(scalar).from_bits(bits)
    return wrap(bits, index_width) if isinstance(scalar, IndexType) else bits


def _with_equivalents(functions: Operation) -> Operation:
    """Other ops in the place of affine ones, whose operands may not come from calls."""
    ids, same = count(next_id(functions)), dict[Value, Value]()

    def replaced(op: Operation) -> Sequence[Operation]:
        if not (equivalent := entry_of(op).equivalent):
            return [op]
        block = equivalent(op, ids)
        same.update(zip(op.results, (same.get(one, one) for one in block.yields), strict=True))
        return block.body

    return substitute(rewrite(functions, replaced), same)


def _expanded(writer: OpWriter, op: Operation) -> list[Operation]:
    """In other ops, where the CPU's lowering would share a fault with SPIR-V's."""
    if not (expansion := entry_of(op).expansion):
        return [op]
    writer.ops = []
    expansion(op, writer.emit)
    return [*writer.ops[:-1], replace(writer.ops[-1], results=op.results)]


def _unfoldable(functions: Operation) -> Operation:
    """Every result passes through a call. The conversions fold ops, and would share a wrong fold."""
    writer, identities = OpWriter(functions), dict[Type, Operation]()

    def hidden(op: Operation) -> list[Operation]:
        own = [writer.value(one.type) if is_returnable(one) else one for one in op.results]
        calls = []
        for made, seen in zip(own, op.results, strict=True):
            if made != seen:
                given = writer.value(seen.type)
                identity = function(f"identity.{len(identities)}", [given], [], [given])
                callee = identities.setdefault(seen.type, identity).symbol
                calls.append(ENTRIES["func.call"].make([made], [seen], callee))
        return [replace(op, results=tuple(own)), *calls]

    changed = rewrite(functions, hidden)
    return module([*identities.values(), *changed.entry.ops])


def _with_plain_types(functions: Operation) -> Operation:
    """A view whose op states its offset and sizes keeps them in its type."""
    views = {
        op.result.id: replace(type_, element=_plain(type_.element), space=None)
        for op in walk(functions)
        if op.get("static_offsets") and isinstance(type_ := op.result.type, MemRefType)
    }
    return map_values(map_types(functions, _plain), lambda one: Value(one.id, views.get(one.id, one.type)))


def _plain(type_: Type) -> Type:
    """Without what changes no result and has no meaning on the CPU: spaces, layouts and signedness."""
    type_ = with_lane(type_, lambda lane: IntegerType(lane.width) if isinstance(lane, IntegerType) else lane)
    return MemRefType(shape_of(type_), type_.element) if isinstance(type_, MemRefType) else type_


class _Main:
    """The body of a function that fills the buffers, calls the kernel and prints them."""

    def __init__(self, release: int) -> None:
        self._release = release
        self.lines: list[str] = []
        self._names = count()

    def _define(self, op: str) -> str:
        name = f"%m{next(self._names)}"
        self.lines.append(f"{name} = {op}")
        return name

    def _made(self, op: str, operand: str, given: Type, result: Type, attribute: Sequence[int]) -> str:
        """Defines an op of at most one operand, as its entry spells it."""
        value = Value(0, given)
        made = ENTRIES[op].make([value] if operand else [], [Value(1, result)], attribute)
        return self._define(str(custom_form(made, self._release)).replace(str(value), operand))

    def call(self, buffers: list[Buffer], rows: list[Array]) -> None:
        names = [self._define(f"memref.alloca() : {buffer.memref.type}") for buffer in buffers]
        places = []
        for name, buffer, row in zip(names, buffers, rows, strict=True):
            memref = buffer.memref.type
            assert isinstance(memref, MemRefType)
            for index in np.ndindex(*shape_of(memref)):
                indices = listed(self._define(f"arith.constant {step} : index") for step in index)
                places.append((f"{name}[{indices}] : {memref}", memref.element))
                scalars = tuple(np.ravel(row.reshape(extents(memref))[index]))
                maker = "complex.constant" if isinstance(memref.element, ComplexType) else "arith.constant"
                constant = self._made(maker, "", memref.element, memref.element, scalars)
                self.lines.append(f"memref.store {constant}, {places[-1][0]}")
        self.lines.append(
            f"func.call @kernel({listed(names)}) : ({listed(b.memref.type for b in buffers)}) -> ()"
        )
        for place, element in places:
            for scalar in self._scalars(self._define(f"memref.load {place}"), element):
                self.lines.append(f"func.call @show({self._widened(scalar, element)}) : (i64) -> ()")

    def _scalars(self, name: str, type_: Type) -> Iterator[str]:
        if isinstance(type_, ComplexType):
            yield from (self._define(f"complex.{part} {name} : {type_}") for part in ("re", "im"))
        elif isinstance(type_, VectorType):
            for lane in np.ndindex(*type_.shape):
                yield self._made("vector.extract", name, type_, type_.element, lane)
        else:
            yield name

    def _widened(self, name: str, type_: Type) -> str:
        scalar = scalar_of(type_)
        if isinstance(scalar, IndexType):
            return self._define(f"arith.index_cast {name} : index to i64")
        if isinstance(scalar, FloatType):
            name = self._define(f"arith.bitcast {name} : {scalar} to i{scalar.width}")
        return name if scalar.width == 64 else self._define(f"arith.extui {name} : i{scalar.width} to i64")
