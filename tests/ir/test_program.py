"""The program IR against MLIR's own parser and printer."""

from itertools import islice
from math import prod

import pytest

from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.families.kernels.pipelines import lacking
from spvcheck.ir.builtin import FloatType
from spvcheck.ir.kernel import extents, scalar_of
from spvcheck.ir.printer import module_text, stored_text
from spvcheck.ir.program import walk
from spvcheck.ir.reader import read_generic
from spvcheck.semantics import kernel_text
from spvcheck.semantics.ops import ENTRIES, OPS, reals
from spvcheck.semantics.upgrading import upgraded
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples

BRANCHING = """
func.func @f(%n: i32, %m: memref<4xf32>) -> i32 attributes {note = "a } \\22 {"} {
  %zero = arith.constant 0 : i32
  cf.br ^head(%zero, %n : i32, i32)
^head(%sum: i32, %left: i32):
  %done = arith.cmpi eq, %left, %zero : i32
  cf.cond_br %done, ^exit, ^body
^body:
  %pair:2 = arith.mului_extended %sum, %left : i32
  affine.for %i = 0 to 4 {
    %x = affine.load %m[3 - %i] : memref<4xf32>
    affine.prefetch %m[%i], read, locality<3>, data : memref<4xf32>
  }
  cf.br ^head(%pair#1, %pair#0 : i32, i32)
^exit:
  return %sum : i32
}
"""


def printed(toolchain, sources, *flags):
    traces = toolchain.mlir.run([Recipe(source, (Optimize(flags),)) for source in sources])
    assert [trace.halt.diagnostic for trace in traces if trace.halt] == []
    return [trace.outputs[0] for trace in traces]


def generic(toolchain, sources):
    return list(
        map(read_generic, printed(toolchain, sources, "--mlir-print-op-generic", "--mlir-print-local-scope"))
    )


def has_readable_constants(case):
    """MLIR prints over 100 elements as their packed bytes, and the entries read only some floats."""
    floats = [one for one in map(scalar_of, case.types) if isinstance(one, FloatType)]
    return all(one.name in reals.DTYPES for one in floats) and all(
        prod(extents(one)) <= 100 for one in case.types
    )


@pytest.fixture(scope="module")
def instances(toolchain):
    """Kernels that between them have every op that this release has."""
    without = lacking(toolchain.release)
    streams = [
        samples(kernels(ops=[name], max_ops=2, wild=True, without=without), 0)
        for name in OPS.keys() - without
    ]
    drawn = [case for stream in streams for case in islice(stream, 3)]
    return [
        case
        for case in filter(has_readable_constants, drawn)
        if toolchain.release.can_spell(stored_text(case.module))
    ]


def test_blocks_and_ops_without_an_entry_come_back_unchanged(toolchain):
    source = f"module {{{BRANCHING}}}\n"
    (module,) = generic(toolchain, [source])
    (function,) = module.entry.ops
    assert [len(block.arguments) for block in function.blocks] == [2, 2, 0, 0]
    assert {"affine.prefetch"} == {op.name for op in walk(module)} - set(ENTRIES)
    original, reprinted = printed(toolchain, [source, module_text(module)])
    assert reprinted == original
    assert read_generic(stored_text(module)) == module


def test_mlir_reads_an_entry_s_custom_form_as_the_op_that_it_stands_for(toolchain, instances):
    major = toolchain.release.major
    read = generic(toolchain, [kernel_text.text(case.module, major) for case in instances])
    for case, module in zip(instances, read, strict=True):
        functions = {function.symbol: function for function in module.entry.ops}
        again = upgraded(functions["kernel"], functions, major, lambda type_: type_)
        if any(op.dialect == "affine" for op in case.operations):
            # The parser simplifies maps, and drops operands that they do not use.
            assert [op.name for op in walk(again[-1])] == [op.name for op in walk(case.function)]
        else:
            assert kernel_text.text(again[-1], major) == kernel_text.text(case.function, major)
