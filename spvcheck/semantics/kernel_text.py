"""Kernels as MLIR 22 text."""

import re
from collections.abc import Iterable, Sequence

from spvcheck.ir.kernel import Op, Region, Value
from spvcheck.ir.target import Target
from spvcheck.semantics.ops import ALL_OPS
from spvcheck.semantics.ops.definition import listed, types_of
from spvcheck.semantics.plumbing import Program


def gpu_module(program: Program, target: Target) -> str:
    printer = Printer()
    body = printer.body(program.ops, "gpu.return")
    arguments = _declare(buffer.memref for buffer in program.buffers)
    kernel = f"gpu.func @kernel({arguments}) kernel attributes {{{_entry_point(program, target)}}} {body}"
    inner = f"gpu.module @kernels {_block([*printer.callees, kernel])}"
    return _renumber(
        f"module attributes {{gpu.container_module, spirv.target_env = {target}}} {_block([inner])}\n"
    )


def function_module(program: Program, target: Target) -> str:
    printer = Printer()
    body = printer.body(program.ops, "return")
    abi = "" if target.is_kernel else " {{spirv.interface_var_abi = #spirv.interface_var_abi<(0, {})>}}"
    arguments = listed(_declare([b.memref]) + abi.format(number) for number, b in enumerate(program.buffers))
    kernel = f"func.func @kernel({arguments}) attributes {{{_entry_point(program, target)}}} {body}"
    return _renumber(
        f"module attributes {{spirv.target_env = {target}}} {_block([*printer.callees, kernel])}\n"
    )


def plain_functions(program: Program) -> list[str]:
    """`@kernel` and its callees, with nothing about SPIR-V."""
    printer = Printer()
    body = printer.body(program.ops, "return")
    return [*printer.callees, f"func.func @kernel({_declare(b.memref for b in program.buffers)}) {body}"]


class Printer:
    def __init__(self) -> None:
        self.callees: list[str] = []

    def body(self, ops: Sequence[Op], terminator: str, label: str = "") -> str:
        return _block([*map(self._op, ops), terminator], label)

    def _op(self, op: Op) -> str:
        text = ALL_OPS[op.name].spell(op)
        if op.regions:
            text = text.format(*(self._region(op, region) for region in op.regions))
        assignment = f"{listed(op.results)} = " if op.results else ""
        return f"{assignment}{op.name}{'' if text.startswith('()') else ' '}{text}".rstrip()

    def _region(self, op: Op, region: Region) -> str:
        if op.name == "func.call":
            body = self.body(region.ops, _terminator("return", region.yields))
            name = f"@callee{len(self.callees)}"
            self.callees.append(
                f"func.func {name}({_declare(region.arguments)}) -> ({types_of(region.yields)}) {body}"
            )
            return name
        if op.name == "scf.while" and region is op.regions[0]:
            return self.body(region.ops, _terminator(f"scf.condition({region.yields[0]})", region.yields[1:]))
        label = f"^bb0({_declare(region.arguments)}):\n" if op.name == "scf.while" else ""
        return self.body(region.ops, _terminator("scf.yield", region.yields), label)


def _entry_point(program: Program, target: Target) -> str:
    size = "" if target.is_kernel else f"workgroup_size = [{listed(program.workgroup)}]"
    return f"spirv.entry_point_abi = #spirv.entry_point_abi<{size}>"


def _terminator(name: str, values: Sequence[Value]) -> str:
    return f"{name} {listed(values)} : {types_of(values)}" if values else name


def _declare(values: Iterable[Value]) -> str:
    return listed(f"{value}: {value.type}" for value in values)


def _block(items: Sequence[str], label: str = "") -> str:
    return "{\n" + label + "".join("  " + item.replace("\n", "\n  ") + "\n" for item in items) + "}"


def _renumber(text: str) -> str:
    numbers: dict[str, int] = {}
    return re.sub(r"%v\d+", lambda name: f"%{numbers.setdefault(name[0], len(numbers))}", text)
