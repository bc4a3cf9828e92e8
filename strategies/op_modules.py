"""Modules of one or two ops that compute, with any of their typings and attributes. They are not run."""

from dataclasses import replace

from spvcheck.ir.builtin import Type
from spvcheck.ir.program import Operation, Value, walk
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    ImageType,
    PointerType,
    SampledImageType,
    StructMember,
    StructType,
)
from spvcheck.ir.spirv_module import BLOCK_CLASSES, ModuleCase
from spvcheck.reference.module_rules import laid_out
from spvcheck.semantics.ops import SPIRV_OPS
from spvcheck.strategies import combinators as st
from spvcheck.strategies.module_builder import LOCAL_SIZE, ModuleBuilder
from spvcheck.strategies.module_parts import known_part, module_targets
from spvcheck.strategies.spirv_instances import Knows, OpInstances, is_flat

_MODELS = (
    ("Logical", "GLSL450"), ("Logical", "GLSL450"), ("Logical", "Vulkan"), ("Logical", "Vulkan"),
    ("Physical64", "OpenCL"), ("Physical64", "OpenCL"), ("Physical32", "OpenCL"),
)  # fmt: skip
_IMAGE_LOAD = 'spirv.Load "UniformConstant" %p : !spirv.image'


def _any_type(type: Type) -> bool:
    return True


def pointer_to(b: ModuleBuilder, pointer: PointerType) -> Value:
    """To an element of an array of its own, or to a local variable."""
    where, name = pointer.storage_class, f"g{len(b.module.entry.ops)}"
    if where == "Generic":
        return b.emit("PtrCastToGeneric", pointer, pointer_to(b, replace(pointer, storage_class="Workgroup")))
    if where == "Function":
        # A function's variables come before its other ops.
        local = b.local(pointer.pointee)
        b.ops.insert(0, b.ops.pop())
        return local
    held: Type = ArrayType(64, pointer.pointee)
    if where in BLOCK_CLASSES:
        held = laid_out(StructType((StructMember(held),)))
    b.use(
        b.variable(
            name, PointerType(held, where), len(b.module.entry.ops) if where in BLOCK_CLASSES else None
        )
    )
    return b.last_part(b.ops[-1].result)


@st.composite
def op_modules(draw: st.DrawFn, knows: Knows, favoured: tuple[str, ...] = ()) -> Operation:
    """No entry point reaches the ops, so that those of any stage are valid."""
    addressing, memory_model = draw(st.sampled_from(_MODELS))
    b = ModuleBuilder.empty(addressing, memory_model)
    instances = OpInstances(draw, b, "", knows, executable=False, allows=_any_type, favoured=favoured)

    def supply(type: Type) -> Value:
        if isinstance(type, PointerType):
            return pointer_to(b, type)
        if isinstance(type, ImageType | SampledImageType) and knows(_IMAGE_LOAD):
            b.use(b.variable(f"g{len(b.module.entry.ops)}", PointerType(type, "UniformConstant")), "load")
            return b.ops[-1].result
        if isinstance(type, ImageType):
            return b.emit("Image", type, b.undef(SampledImageType(type)))
        return instances.constant(type) if is_flat(type) and draw(st.booleans()) else b.undef(type)

    with b.function("f"):
        for _ in range(draw(st.integers(1, 2))):
            # Ops that differ in their attributes and needs are few beside those of arithmetic.
            group = draw(
                st.sampled_from((None, None, None, None, "group", "atomic", "barrier", "image", "coop"))
            )
            choice = instances.choose(group=group) or instances.choose()
            assert choice
            instances.write(*choice, supply)
    with b.function("main"):
        pass
    b.entry_point("main", *(("Kernel", ()) if memory_model == "OpenCL" else ("GLCompute", (LOCAL_SIZE,))))
    return b.module


@st.composite
def op_cases(
    draw: st.DrawFn, *, passes: tuple[str, ...], knows: Knows, favoured: tuple[str, ...] = ()
) -> ModuleCase:
    module = draw(op_modules(knows, favoured))
    newest = 6 if knows("#spirv.vce<v1.6, [], []>") else 5
    target = draw(module_targets(module, (*[newest] * 5, 5, 4, 3, 0), odd=draw(st.rarely(4))))
    if any(op.name in SPIRV_OPS and SPIRV_OPS[op.name].runs_in == "kernel" for op in walk(module)):
        target = replace(target, capabilities=target.capabilities | {"Kernel"})
    return ModuleCase(module, known_part(target, knows), passes, "module" if passes else "absent")
