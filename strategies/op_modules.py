"""Modules of one or two ops that compute, with any of their typings and attributes. They are not run."""

from dataclasses import replace

from spvcheck.ir.builtin import Type
from spvcheck.ir.program import Operation, Value
from spvcheck.ir.spirv_dialect import ArrayType, PointerType, StructMember, StructType
from spvcheck.ir.spirv_module import BLOCK_CLASSES, ModuleCase
from spvcheck.reference.module_rules import laid_out
from spvcheck.strategies import combinators as st
from spvcheck.strategies.module_builder import LOCAL_SIZE, ModuleBuilder
from spvcheck.strategies.module_parts import module_targets
from spvcheck.strategies.spirv_instances import Knows, OpInstances, is_flat

_MODELS = (
    ("Logical", "GLSL450"), ("Logical", "GLSL450"), ("Logical", "Vulkan"), ("Logical", "Vulkan"),
    ("Physical64", "OpenCL"), ("Physical64", "OpenCL"), ("Physical32", "OpenCL"),
)  # fmt: skip


def _any_type(type: Type) -> bool:
    return True


def _pointer(b: ModuleBuilder, pointer: PointerType) -> Value:
    """To a variable of its own, or to an element of a buffer."""
    where, name = pointer.storage_class, f"g{len(b.module.entry.ops)}"
    if where == "Generic":
        return b.undef(pointer)
    if where == "Function":
        # A function's variables come before its other ops.
        local = b.local(pointer.pointee)
        b.ops.insert(0, b.ops.pop())
        return local
    if where in BLOCK_CLASSES:
        block = laid_out(StructType((StructMember(ArrayType(64, pointer.pointee)),)))
        b.use(b.variable(name, replace(pointer, pointee=block), len(b.module.entry.ops)))
        return b.last_part(b.ops[-1].result)
    b.use(b.variable(name, pointer))
    return b.ops[-1].result


@st.composite
def op_modules(draw: st.DrawFn, knows: Knows) -> Operation:
    """No entry point reaches the ops, so that those of any stage are valid."""
    addressing, memory_model = draw(st.sampled_from(_MODELS))
    b = ModuleBuilder.empty(addressing, memory_model)
    instances = OpInstances(draw, b, "", knows, executable=False, allows=_any_type)

    def supply(type: Type) -> Value:
        if isinstance(type, PointerType):
            return _pointer(b, type)
        return instances.constant(type) if is_flat(type) and draw(st.booleans()) else b.undef(type)

    with b.function("f"):
        for _ in range(draw(st.integers(1, 2))):
            # Ops that differ in their attributes and needs are few beside those of arithmetic.
            group = draw(st.sampled_from((None, None, None, None, "group", "atomic", "barrier", "image", "coop")))
            choice = instances.choose(group=group) or instances.choose()
            assert choice
            instances.write(*choice, supply)
    with b.function("main"):
        pass
    b.entry_point("main", *(("Kernel", ()) if memory_model == "OpenCL" else ("GLCompute", (LOCAL_SIZE,))))
    return b.module


@st.composite
def op_cases(draw: st.DrawFn, *, passes: tuple[str, ...], knows: Knows) -> ModuleCase:
    module = draw(op_modules(knows))
    return ModuleCase(module, draw(module_targets(module, knows)), passes, "module" if passes else "absent")
