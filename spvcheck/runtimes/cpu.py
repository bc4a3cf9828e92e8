"""MLIR's lowering for the CPU as a runtime. It runs a kernel's source, and ignores the binary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from spvcheck.compilers.releases import Release
from spvcheck.ir.builtin import (
    I1,
    INDEX,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    Type,
    VectorType,
)
from spvcheck.ir.kernel import KernelCase, Op, Value, extents, next_id, scalar_of, shape_of, walk
from spvcheck.runtimes import cpu_lowering
from spvcheck.runtimes.runtime import CannotRunError, Executable, Output, Runtime
from spvcheck.semantics import dataflow, kernel_text
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.definition import listed, types_of, wrap
from spvcheck.semantics.ops.reals import Array, format_of
from spvcheck.semantics.plumbing import Buffer, Program, expand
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

    @property
    def name(self) -> str:
        return "the CPU"

    def refusal(self, executable: Executable) -> str | None:
        return "the CPU runs one invocation only" if executable.case.launch.invocations > 1 else None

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
        ids = count(max(next_id(program.ops), *(buffer.memref.id + 1 for buffer in buffers), 0))
        ops = dataflow.rewrite(dataflow.map_types(program.ops, _plain), partial(_independent, ids))
        main = _Main()
        for row in range(trials):
            main.call(buffers, [bits[row] for bits in inputs])
        functions = kernel_text.plain_functions(Program(tuple(buffers), ops))
        source = "\n".join([_SHOW, *functions, "func.func @main() {", *main.lines, "return }"])
        tensors = any(op.name.startswith("tensor.") for op in walk(case.ops))
        printed = cpu_lowering.run(
            self.release.spell(source), self.tools, index_width=index_width, tensors=tensors
        )
        if len(printed) != 16 * sum(bits.size for bits in inputs) or printed.strip("abcdefghijklmnop"):
            raise CannotRunError("mlir-runner printed something else than the results")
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


def _independent(ids: Iterator[int], op: Op) -> list[Op]:
    """Both lowerings of `index.ceildivs` use one formula, as older ones of `arith.ceildivsi` do."""
    if op.name != "index.ceildivs":
        return [op]
    ops: list[Op] = []

    def emit(name: str, *operands: Value, type_: Type = INDEX, attribute: int | str | None = None) -> Value:
        ops.append(Op(name, operands, (Value(next(ids), type_),), () if attribute is None else (attribute,)))
        return ops[-1].result

    zero, one = (emit("arith.constant", attribute=number) for number in (0, 1))
    quotient, rest = (emit(name, *op.operands) for name in ("arith.divsi", "arith.remsi"))
    inexact = emit("arith.cmpi", rest, zero, type_=I1, attribute="ne")
    positive = emit("arith.cmpi", emit("arith.xori", *op.operands), zero, type_=I1, attribute="sge")
    cut_short = emit("arith.andi", inexact, positive, type_=I1)
    rounded_up = emit("arith.addi", quotient, one, attribute="")
    return [*ops, Op("arith.select", (cut_short, rounded_up, quotient), op.results)]


def _plain(type_: Type) -> Type:
    """Without what changes no result and has no meaning on the CPU: spaces, layouts and signedness."""
    scalar = scalar_of(type_)
    if isinstance(scalar, IntegerType):
        type_ = dataflow.with_scalar(type_, scalar, IntegerType(scalar.width))
    if isinstance(type_, MemRefType):
        return MemRefType(shape_of(type_), type_.element)
    return type_


class _Main:
    """The body of a function that fills the buffers, calls the kernel and prints them."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names = count()

    def _define(self, op: str) -> str:
        name = f"%m{next(self._names)}"
        self.lines.append(f"{name} = {op}")
        return name

    def call(self, buffers: list[Buffer], rows: list[Array]) -> None:
        names = [self._define(f"memref.alloca() : {buffer.memref.type}") for buffer in buffers]
        places = []
        for name, buffer, row in zip(names, buffers, rows, strict=True):
            memref = buffer.memref.type
            assert isinstance(memref, MemRefType)
            for index in np.ndindex(*(size or 0 for size in memref.shape or ())):
                indices = listed(self._define(f"arith.constant {step} : index") for step in index)
                places.append((f"{name}[{indices}] : {memref}", memref.element))
                scalars = tuple(np.ravel(row.reshape(extents(memref))[index]))
                maker = "complex.constant" if isinstance(memref.element, ComplexType) else "arith.constant"
                constant = OPS[maker].spell(Op(maker, (), (Value(0, memref.element),), scalars))
                self.lines.append(f"memref.store {self._define(f'{maker} {constant}')}, {places[-1][0]}")
        self.lines.append(
            f"func.call @kernel({listed(names)}) : ({types_of(b.memref for b in buffers)}) -> ()"
        )
        for place, element in places:
            for scalar in self._scalars(self._define(f"memref.load {place}"), element):
                self.lines.append(f"func.call @show({self._widened(scalar, element)}) : (i64) -> ()")

    def _scalars(self, name: str, type_: Type) -> Iterator[str]:
        if isinstance(type_, ComplexType):
            yield from (self._define(f"complex.{part} {name} : {type_}") for part in ("re", "im"))
        elif isinstance(type_, VectorType):
            for lane in np.ndindex(*type_.shape):
                yield self._define(f"vector.extract {name}[{listed(lane)}] : {type_.element} from {type_}")
        else:
            yield name

    def _widened(self, name: str, type_: Type) -> str:
        scalar = scalar_of(type_)
        if isinstance(scalar, IndexType):
            return self._define(f"arith.index_cast {name} : index to i64")
        if isinstance(scalar, FloatType):
            name = self._define(f"arith.bitcast {name} : {scalar} to i{scalar.width}")
        return name if scalar.width == 64 else self._define(f"arith.extui {name} : i{scalar.width} to i64")
