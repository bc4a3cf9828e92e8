"""The entry points and variables that `spirv.entry_point_abi` and `spirv.interface_var_abi` stand for."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from spvcheck.ir.attribute_values import dictionaries, integers
from spvcheck.ir.builtin import I32
from spvcheck.ir.program import Operation, Value, listed, next_id
from spvcheck.ir.spirv_dialect import PointerType, StructMember, StructType
from spvcheck.ir.spirv_module import ENTRY_POINT_ABI, STAGE_CLASSES, is_opencl, members, used_variables
from spvcheck.reference.type_section import UnserializableError, modern

_BINDING = re.compile(r"interface_var_abi<\((\d+), ?(\d+)\)(?:, ?(\w+))?>")
_MODES = {"LocalSize": r"(?:workgroup|local)_size = ([^\]>]*)", "SubgroupSize": r"subgroup_size = (\d+)"}


def with_interfaces(module: Operation) -> Operation:
    """The module as it must behave once its ABI attributes are lowered."""
    if not any(op.get(ENTRY_POINT_ABI) for op in module.entry.ops):
        return module
    ids, ops = count(next_id(module)), list[Operation]()
    for op in module.entry.ops:
        ops += _bound(op, ids) if op.get(ENTRY_POINT_ABI) and op.is_function else [op]
    module = module.holding(ops)
    entered = {op.get("fn") for op in members(module, "spirv.EntryPoint")}
    functions = (op for op in ops if op.get(ENTRY_POINT_ABI) and f"@{op.symbol}" not in entered)
    return module.holding([*ops, *(new for op in functions for new in _entry_point(module, op))])


def _bound(function: Operation, ids: Iterator[int]) -> Iterator[Operation]:
    """Variables for its arguments, and the function without them. An OpenCL kernel keeps its arguments."""
    notes = ("".join(text for _, text in pairs) for pairs in dictionaries(function.get("arg_attrs")))
    bindings = [found for text in notes if (found := _BINDING.search(text))]
    if not bindings:
        yield function
        return
    prologue = []
    for number, (argument, binding) in enumerate(zip(function.entry.arguments, bindings, strict=True)):
        name, address, type_ = f"{function.symbol}_arg_{number}", argument, modern(argument.type)
        if not isinstance(type_, PointerType):
            address = Value(next(ids), PointerType(StructType((StructMember(type_, 0),)), binding[3]))
        elif not isinstance(type_.pointee, StructType):
            raise UnserializableError(f"a bound argument of type {type_}")
        attributes = {"sym_name": f'"{name}"', "type": str(address.type)}
        attributes |= {"descriptor_set": f"{binding[1]} : i32", "binding": f"{binding[2]} : i32"}
        yield Operation("spirv.GlobalVariable", properties=tuple(attributes.items()))
        prologue.append(Operation("spirv.mlir.addressof", (), (address,), (("variable", f"@{name}"),)))
        if address is not argument:
            zero, member = Value(next(ids), I32), Value(next(ids), PointerType(type_, binding[3]))
            prologue += (
                Operation("spirv.Constant", (), (zero,), (("value", "0 : i32"),)),
                Operation("spirv.AccessChain", (address, zero), (member,)),
                Operation("spirv.Load", (member,), (argument,)),
            )
    entry = replace(function.entry, arguments=(), ops=(*prologue, *function.entry.ops))
    function = replace(function, regions=((entry, *function.regions[0][1:]),))
    yield function.set("function_type", "() -> ()").set("arg_attrs", None)


def _entry_point(module: Operation, function: Operation) -> Iterator[Operation]:
    fn = ("fn", f"@{function.symbol}")
    used = used_variables(module, function)
    late = not re.search(r"v1\.[0-3]", module.get("vce_triple") or "v1.0")
    names = (f"@{name}" for name, pointer in used.items() if late or pointer.storage_class in STAGE_CLASSES)
    model = "execution_model", f"#spirv.execution_model<{'Kernel' if is_opencl(module) else 'GLCompute'}>"
    yield Operation("spirv.EntryPoint", properties=(model, fn, ("interface", f"[{listed(names)}]")))
    for mode, pattern in _MODES.items():
        found = re.search(pattern, function.get(ENTRY_POINT_ABI) or "")
        if found and (mode == "LocalSize" or is_opencl(module)):
            values = integers(found[1])
            values *= 3 if mode == "LocalSize" and len(values) == 1 else 1
            named = "execution_mode", f"#spirv.execution_mode<{mode}>"
            yield Operation("spirv.ExecutionMode", properties=(named, fn, ("values", f"[{listed(values)}]")))
