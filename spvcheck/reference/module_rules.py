"""Whether a module is valid SPIR-V, given a triple that is large enough.

Only then is a validator's complaint the compiler's fault. The answer errs on the side of "no".
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeGuard

from spvcheck.ir import grammar, program
from spvcheck.ir.builtin import I1, FloatType, IntegerType, Type, VectorType
from spvcheck.ir.program import Operation, symbol
from spvcheck.ir.rewriting import function_type
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    ImageType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    SampledImageType,
    StructMember,
    StructReference,
    StructType,
    parts,
    walk,
    without_arrays,
)
from spvcheck.ir.spirv_module import (
    BLOCK_CLASSES,
    DECORATE_LAYOUT,
    ENTRY_POINT_ABI,
    LOWER_ABI,
    STAGE_CLASSES,
    ModuleCase,
    declared_type,
    interface_of,
    is_opencl,
    keyword,
    local_types,
    members,
    reached,
    variables,
    written_types,
)
from spvcheck.ir.target import Target
from spvcheck.reference.deduction import own_demands
from spvcheck.reference.dialect import broken_rules
from spvcheck.semantics.ops import ENTRIES, entry_of, runs_under

WRITABLE_CLASSES = ("StorageBuffer", "Workgroup", "CrossWorkgroup", "Private", "Function", "Output")

_SLOT = 32
"""A multiple of every alignment under every set of rules."""
MATRIX_LAYOUT = ("ColMajor", f"MatrixStride={_SLOT}")
_BANNED = "the Vulkan memory model has no Coherent or Volatile"
_REQUIRED_MODES = {
    "GLCompute": {"LocalSize"},
    "Fragment": {"OriginUpperLeft"},
    "Geometry": {"InputPoints", "OutputPoints", "OutputVertices"},
}


def laid_out(type: Type) -> Type:
    """The type with offsets and strides that are large enough to be valid in any block."""
    return _laid_out(type)[0]


def _laid_out(type: Type) -> tuple[Type, int]:
    match type:
        case ArrayType() | RuntimeArrayType():
            element, size = _laid_out(type.element)
            return replace(type, element=element, stride=size), size * getattr(type, "length", 1)
        case StructType():
            members, offset = [], 0
            for member in type.members:
                inner, size = _laid_out(member.type)
                notes = {note for note in member.decorations if note not in MATRIX_LAYOUT}
                if isinstance(without_arrays(inner), MatrixType):
                    notes.update(MATRIX_LAYOUT)
                members.append(StructMember(inner, offset, in_order(notes)))
                offset += size
            return replace(type, members=tuple(members)), offset or _SLOT
        case MatrixType():
            return type, type.columns * _SLOT
    return type, _SLOT


def tightly_laid_out(pointer: PointerType) -> StructType | None:
    """A storage buffer of one array of scalars or vectors, with nothing between them; else None."""
    match pointer.storage_class, parts(pointer.pointee):
        case "StorageBuffer", (ArrayType() | RuntimeArrayType() as array,):
            element, block = array.element, pointer.pointee
            scalar, lanes = (
                (element.element, element.lanes) if isinstance(element, VectorType) else (element, 1)
            )
            if isinstance(scalar, IntegerType | FloatType) and isinstance(block, StructType):
                tight = replace(array, stride=scalar.width // 8 * (4 if lanes == 3 else lanes))
                return replace(block, members=(replace(block.members[0], type=tight, offset=0),))
    return None


def in_order(decorations: set[str]) -> tuple[str, ...]:
    """A member's decorations in the order in which MLIR prints them."""
    return tuple(
        sorted(decorations, key=lambda one: grammar.enumerant("Decoration", one.split("=")[0]).value)
    )


def is_coherent(target: Target) -> bool:
    """Whether it has the version and the extensions that its own capabilities and extensions need."""
    return all(demand.met_by(target) for demand in own_demands(target))


def flaw(case: ModuleCase) -> str | None:
    """Why the module may be invalid through no fault of the compiler's, or None."""
    return next(_flaws(case), None)


def _flaws(case: ModuleCase) -> Iterator[str]:
    module = case.module
    types, vulkan = set(written_types(module)), keyword(module, "memory_model") == "Vulkan"
    yield from (rule.text for type in types for rule in broken_rules(type))
    for part in {part for type in types for part in walk(type)}:
        yield from _type_flaws(part, case)
    if not is_coherent(case.target):
        yield "the target lacks what its own capabilities need"
    if case.target.allows("VulkanMemoryModel") and not vulkan:
        yield "only the Vulkan memory model may have its capability"
    if not (
        has_entry_point(module) or (case.target.allows("Linkage") and not case.deduces) or _links(module)
    ):
        yield "a module has an entry point, or is for linking"
    symbols = {op.symbol: op for op in module.entry.ops}
    for name, pointer in variables(module).items():
        yield from _variable_flaws(pointer, case)
        if vulkan and {"coherent", "volatile"} & dict(symbols[name].attributes).keys():
            yield _BANNED
        if initializer := symbol(symbols[name].get("initializer")):
            fits = declared_type(symbols[initializer]) == pointer.pointee
            if not fits or pointer.storage_class not in ("Private", "CrossWorkgroup"):
                yield "the variable takes no such initializer"
    for function in members(module, "spirv.func"):
        yield from _function_flaws(function, case)
        yield from _entry_flaws(function, case)


def has_entry_point(module: Operation) -> bool:
    return any(op.get("execution_model") or op.get(ENTRY_POINT_ABI) for op in module.entry.ops)


def _links(module: Operation) -> bool:
    return any(op.get("linkage_attributes") for op in module.entry.ops)


def _type_flaws(type: Type, case: ModuleCase) -> Iterator[str]:
    kernel = is_opencl(case.module)
    match type:
        case IntegerType(signedness="s") if kernel or case.target.is_kernel:
            yield "with the Kernel capability, integers have no sign"
        case VectorType((8 | 16,)) if not kernel:
            yield "long vectors are for kernels"
        case MatrixType() | ImageType() | RuntimeArrayType() if kernel:
            yield "matrices, typed images and runtime arrays are for shaders"
        case MatrixType(column=VectorType(element=FloatType("bf16"))):
            yield "matrices are of IEEE floats"
        case ImageType():
            if type.dim == "SubpassData" and (type.sampler_use, type.format) != ("NoSampler", "Unknown"):
                yield "subpass data has no sampler and no format"
            if type.sampling == "MultiSampled" and type.dim != "Dim2D":
                yield "multisampled images are 2-D"
            if getattr(type.element, "width", 0) != 32:
                yield "texels have 32 bits"
        case SampledImageType(ImageType(sampler_use="NoSampler")):
            yield "a sampled image has a sampler"
        case StructType() if keyword(case.module, "memory_model") == "Vulkan":
            if any({"Coherent", "Volatile"} & set(member.decorations) for member in type.members):
                yield _BANNED
        case ArrayType() if type.length > 2**12:
            yield "the array may exceed a limit"


def _variable_flaws(pointer: PointerType, case: ModuleCase) -> Iterator[str]:
    pointee, storage_class, kernel = pointer.pointee, pointer.storage_class, is_opencl(case.module)
    kernel_classes = ("CrossWorkgroup", "UniformConstant", "Workgroup", "Input")
    shader_classes = (*BLOCK_CLASSES, *STAGE_CLASSES, "UniformConstant", "Workgroup", "Private")
    if storage_class not in (kernel_classes if kernel else shader_classes):
        yield "the client API has no variables of that storage class"
    if storage_class in BLOCK_CLASSES:
        if pointee not in (laid_out(pointee), tightly_laid_out(pointer)) and not (
            DECORATE_LAYOUT in case.passes and awaits_layout(pointer)
        ):
            yield "a block has an explicit layout"
        physical = keyword(case.module, "addressing_model") == "PhysicalStorageBuffer64"
        yield from _block_flaws(pointer, physical)
    elif storage_class == "UniformConstant" and not kernel:
        if not isinstance(without_arrays(pointee), ImageType | SampledImageType) or _has_layout(pointee):
            yield "a shader's UniformConstant variables are images"
    else:
        yield from _value_flaws(pointee, kernel)
        if storage_class not in ("Workgroup", "CrossWorkgroup", "Private") and I1 in walk(pointee):
            yield "booleans have no representation outside the module"


def awaits_layout(pointer: PointerType) -> bool:
    """Whether it points at a block that has no layout at all, and could be given a valid one."""
    bare = not any(map(_has_layout, walk(pointer.pointee)))
    return pointer.storage_class in BLOCK_CLASSES and bare and not any(_block_flaws(pointer, physical=True))


def _block_flaws(pointer: PointerType, physical: bool) -> Iterator[str]:
    block = pointer.pointee
    if not isinstance(block, StructType) or not block.members:
        yield "a block is a struct"
        return
    *others, last = parts(block)
    if isinstance(last, RuntimeArrayType) and pointer.storage_class == "StorageBuffer":
        last = last.element
    for part in (part for member in (*others, last) for part in walk(member)):
        if part == I1 or isinstance(part, RuntimeArrayType | ImageType) or part == StructType(()):
            yield "the members of a block have a size"
        if isinstance(part, PointerType):
            simple = isinstance(part.pointee, IntegerType | FloatType | StructReference)
            if not (physical and simple and part.storage_class == "PhysicalStorageBuffer"):
                yield "a block holds only physical pointers"


def _value_flaws(type: Type, kernel: bool) -> Iterator[str]:
    for part in walk(type):
        if isinstance(part, RuntimeArrayType | ImageType):
            yield "runtime arrays and images are not plain values"
        if isinstance(part, PointerType) and not (kernel and part.storage_class == "CrossWorkgroup"):
            yield "logical pointers cannot be stored"
        if _has_layout(part) or (isinstance(part, StructType) and any(m.decorations for m in part.members)):
            yield "only blocks have a layout and member decorations"


def _is_local(type: Type) -> TypeGuard[PointerType]:
    return isinstance(type, PointerType) and type.storage_class == "Function"


def _function_flaws(function: Operation, case: ModuleCase) -> Iterator[str]:
    inputs, results = function_type(function)
    by_abi = bool(function.get(ENTRY_POINT_ABI))
    passed = (one.pointee if _is_local(one) else one for one in (() if by_abi else inputs))
    for type in (*passed, *results, *local_types(function)):
        yield from _value_flaws(type, is_opencl(case.module))
    for type in inputs if by_abi else ():
        if isinstance(type, PointerType):
            yield from _variable_flaws(type, replace(case, passes=()))
        elif not isinstance(type, IntegerType | FloatType) or type == I1:
            yield "an interface argument is a number or a pointer"
    if function in reached(case.module, function):
        yield "no function is recursive"
    is_shader = case.target.allows("Shader") or not is_opencl(case.module)
    if is_shader and any(block.ops[-1].successors[1:] for block in function.blocks):
        yield "a shader's control flow is structured"
    for op in program.walk(function):
        access = entry_of(op).access if op.name in ENTRIES else None
        if op.operands and isinstance(pointer := op.operands[0].type, PointerType):
            if access == "write" and pointer.storage_class not in WRITABLE_CLASSES:
                yield "the storage class is read-only"
            if access == "read" and any(isinstance(part, RuntimeArrayType) for part in walk(pointer)):
                yield "a runtime array cannot be loaded"


def _entry_flaws(function: Operation, case: ModuleCase) -> Iterator[str]:
    module, kernel = case.module, is_opencl(case.module)
    about = [op for op in module.entry.ops if symbol(op.get("fn")) == function.symbol]
    models, modes = (
        {keyword(op, name) for op in about} - {""} for name in ("execution_model", "execution_mode")
    )
    if (modes and not models) or any(_REQUIRED_MODES.get(model, set()) - modes for model in models):
        yield "the modes do not suit the execution model"
    if models:
        versions = (case.target.version, *([(1, 0)] if case.deduces else []))
        listed = {name for op in about for name in program.symbols_in(op.get("interface") or "")}
        if any(listed != set(interface_of(module, function, version)) for version in versions):
            yield "the interface list is wrong, or would depend on the version"
    if function.get(ENTRY_POINT_ABI):
        models.add("Kernel" if kernel else "GLCompute")
        if LOWER_ABI not in case.passes or case.target.is_kernel != kernel:
            yield "no pass turns the attribute into an entry point of the module's kind"
    ops = program.walk(function, *reached(module, function)) if models else ()
    if not all(runs_under(op, model) for op in ops for model in models):
        yield "the op is not for that execution model"


def _has_layout(type: Type) -> bool:
    if isinstance(type, StructType):
        return any(member.offset is not None for member in type.members)
    return isinstance(type, ArrayType | RuntimeArrayType) and type.stride is not None
