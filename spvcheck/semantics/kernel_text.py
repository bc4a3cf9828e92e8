"""Kernels in custom form, with their ops as one release spells them."""

from dataclasses import replace
from functools import partial

from spvcheck.ir.kernel import ENTRY
from spvcheck.ir.printer import text_of
from spvcheck.ir.program import Operation, function, listed, module
from spvcheck.ir.target import Target
from spvcheck.semantics.function_blocks import opened
from spvcheck.semantics.host_buffers import Program
from spvcheck.semantics.ops import custom_form


def text(op: Operation, release: int) -> str:
    return text_of(op, partial(custom_form, release=release))


def gpu_module(program: Program, target: Target) -> Operation:
    plain = _entry_point(program, target, ("kernel", ""))
    block = replace(plain.entry, ops=(*plain.entry.body, Operation("gpu.return")))
    kernel = replace(plain, name="gpu.func", regions=((block,),))
    inner = Operation("gpu.module", properties=(("sym_name", '"kernels"'),)).holding(
        map(opened, [*program.callees, kernel])
    )
    return module([inner], (("gpu.container_module", ""), ("spirv.target_env", str(target))))


def function_module(program: Program, target: Target) -> Operation:
    abi = "{{spirv.interface_var_abi = #spirv.interface_var_abi<(0, {})>}}"
    bindings = [] if target.is_kernel else [abi.format(number) for number in range(len(program.buffers))]
    kernel = _entry_point(program, target, ("arg_attrs", f"[{listed(bindings)}]"))
    return module(map(opened, [*program.callees, kernel]), (("spirv.target_env", str(target)),))


def plain_function(program: Program) -> Operation:
    return function(ENTRY, [buffer.memref for buffer in program.buffers], program.ops)


def _entry_point(program: Program, target: Target, attribute: tuple[str, str]) -> Operation:
    size = "" if target.is_kernel else f"workgroup_size = [{listed(program.workgroup)}]"
    abi = "spirv.entry_point_abi", f"#spirv.entry_point_abi<{size}>"
    return replace(function(ENTRY, *program.as_compiled()), attributes=(abi, attribute))
