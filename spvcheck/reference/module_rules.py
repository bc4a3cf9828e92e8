"""Whether a module is valid SPIR-V, given a triple that is large enough.

Only then is a validator's complaint the compiler's fault. The answer errs on the side of "no".
"""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.ir import grammar
from spvcheck.ir.builtin import I1, FloatType, IntegerType, Type, VectorType
from spvcheck.ir.modules import (
    BLOCK_CLASSES,
    DECORATE_LAYOUT,
    LOWER_ABI,
    STAGE_CLASSES,
    Function,
    Global,
    ModuleCase,
    Snippet,
    Use,
)
from spvcheck.ir.snippets import TEMPLATES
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
from spvcheck.ir.target import Target
from spvcheck.reference.deduction import EXTENSION_VERSIONS
from spvcheck.reference.dialect import broken_rules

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
    """The type with roomy offsets and strides, which are valid in any block."""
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


def in_order(decorations: set[str]) -> tuple[str, ...]:
    """A member's decorations in the order in which MLIR prints them."""
    return tuple(
        sorted(decorations, key=lambda one: grammar.enumerant("Decoration", one.split("=")[0]).value)
    )


def is_coherent(target: Target) -> bool:
    """Whether the version and the extensions can give every capability, and the version every extension."""
    entries = (grammar.enumerant("Capability", name) for name in target.capabilities)
    return all(EXTENSION_VERSIONS.get(name, (1, 0)) <= target.version for name in target.extensions) and all(
        (entry.version is not None and entry.version <= target.version)
        or not target.extensions.isdisjoint(entry.extensions)
        for entry in entries
    )


def flaw(case: ModuleCase) -> str | None:
    """Why the module may be invalid through no fault of the compiler's, or None."""
    return next(_flaws(case), None)


def _flaws(case: ModuleCase) -> Iterator[str]:
    module = case.module
    types = list(module.types())
    yield from (rule.text for type in types for rule in broken_rules(type))
    for part in {part for type in types for part in walk(type)}:
        yield from _type_flaws(part, case)
    if not is_coherent(case.target):
        yield "the target lacks what its own capabilities need"
    if case.target.allows("VulkanMemoryModel") and module.memory_model != "Vulkan":
        yield "only the Vulkan memory model may have its capability"
    if not any(function.entry for function in module.functions):
        yield "a module has an entry point"
    for variable in module.globals:
        yield from _variable_flaws(variable, case)
    for function in module.functions:
        yield from _function_flaws(function, case)


def _type_flaws(type: Type, case: ModuleCase) -> Iterator[str]:
    kernel = case.module.is_kernel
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
        case StructType() if case.module.memory_model == "Vulkan":
            if any({"Coherent", "Volatile"} & set(member.decorations) for member in type.members):
                yield _BANNED
        case ArrayType() if type.length > 2**12:
            yield "the array may exceed a limit"


def _variable_flaws(variable: Global, case: ModuleCase) -> Iterator[str]:
    pointee, storage_class = variable.type.pointee, variable.type.storage_class
    kernel_classes = ("CrossWorkgroup", "UniformConstant", "Workgroup", "Input")
    shader_classes = (*BLOCK_CLASSES, *STAGE_CLASSES, "UniformConstant", "Workgroup", "Private")
    if storage_class not in (kernel_classes if case.module.is_kernel else shader_classes):
        yield "the client API has no variables of that storage class"
    if storage_class in BLOCK_CLASSES:
        if pointee != laid_out(pointee) and not (
            DECORATE_LAYOUT in case.passes and awaits_layout(variable.type)
        ):
            yield "a block has an explicit layout"
        yield from _block_flaws(variable.type, case.module.addressing == "PhysicalStorageBuffer64")
    elif storage_class == "UniformConstant" and not case.module.is_kernel:
        if not isinstance(without_arrays(pointee), ImageType | SampledImageType) or _has_layout(pointee):
            yield "a shader's UniformConstant variables are images"
    else:
        yield from _value_flaws(pointee, case)
        if storage_class not in ("Workgroup", "CrossWorkgroup", "Private") and I1 in walk(pointee):
            yield "booleans have no representation outside the module"
    if case.module.memory_model == "Vulkan" and {"coherent", "volatile"} & set(variable.decorations):
        yield _BANNED
    if variable.initializer and storage_class not in ("Private", "CrossWorkgroup"):
        yield "the storage class takes no initializer"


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


def _value_flaws(type: Type, case: ModuleCase) -> Iterator[str]:
    for part in walk(type):
        if isinstance(part, RuntimeArrayType | ImageType):
            yield "runtime arrays and images are not plain values"
        if isinstance(part, PointerType) and not (
            case.module.is_kernel and part.storage_class == "CrossWorkgroup"
        ):
            yield "logical pointers cannot be stored"
        if _has_layout(part) or (
            isinstance(part, StructType) and any(one.decorations for one in part.members)
        ):
            yield "only blocks have a layout and member decorations"


def _function_flaws(function: Function, case: ModuleCase) -> Iterator[str]:
    module, entry = case.module, function.entry
    by_abi = entry is not None and entry.by_abi
    for argument in function.arguments:
        if not by_abi:
            yield from _value_flaws(argument.type, case)
        elif isinstance(argument.type, PointerType):
            yield from _variable_flaws(Global(argument.name, argument.type), replace(case, passes=()))
        elif not isinstance(argument.type, IntegerType | FloatType) or argument.type == I1:
            yield "an interface argument is a number or a pointer"
    for type in (function.result, *(one.type for one in function.body if isinstance(one, Snippet))):
        if type is not None:
            yield from _value_flaws(type, case)
    types = {one.name: one.type for one in module.globals} | {
        one.name: one.type for one in function.arguments
    }
    for use in (statement for statement in function.body if isinstance(statement, Use)):
        if isinstance(pointer := types.get(use.name), PointerType):
            yield from _access_flaws(use, pointer)
    if entry is None:
        return
    if by_abi and (LOWER_ABI not in case.passes or case.target.is_kernel != module.is_kernel):
        yield "no pass turns the attribute into an entry point of the module's kind"
    if not by_abi:
        if not _REQUIRED_MODES.get(entry.model, set()) <= {mode.split()[0] for mode in entry.modes}:
            yield "the execution model needs more modes"
        if any(used.type.storage_class not in STAGE_CLASSES for used in module.used_globals(function)):
            yield "the interface list would depend on the version"
    for statement in module.reached(function):
        models = TEMPLATES[statement.name].models if isinstance(statement, Snippet) else None
        if models and entry.model not in models:
            yield "the op is not for that execution model"


def _access_flaws(use: Use, pointer: PointerType) -> Iterator[str]:
    if use.how == "store" and pointer.storage_class not in WRITABLE_CLASSES:
        yield "the storage class is read-only"
    if use.how == "load whole" and any(isinstance(part, RuntimeArrayType) for part in walk(pointer.pointee)):
        yield "a runtime array cannot be loaded"


def _has_layout(type: Type) -> bool:
    if isinstance(type, StructType):
        return any(member.offset is not None for member in type.members)
    return isinstance(type, ArrayType | RuntimeArrayType) and type.stride is not None
