"""The hand-written modules in whole/, as the compiler under test reads them."""

from functools import cache
from pathlib import Path

from spvcheck.compilers.recipe import PRINT_GENERIC, Recipe
from spvcheck.ir.reader import read_generic

NAMES = ("control", "operands", "linked")


def read(toolchain, text):
    (trace,) = toolchain.mlir.run([Recipe(f"module {{\n{text}\n}}\n", (PRINT_GENERIC,))])
    assert not trace.halt, trace.halt
    return read_generic(trace.outputs[0]).entry.ops[0]


@cache
def whole(toolchain, name):
    return read(toolchain, (Path(__file__).parent / "whole" / f"{name}.mlir").read_text())
