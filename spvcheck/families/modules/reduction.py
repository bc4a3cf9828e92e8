"""Simpler versions of the family's cases, the boldest first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from spvcheck.ir.memref_programs import PLACES, Site, SpacesCase
from spvcheck.ir.module_text import members_of
from spvcheck.ir.modules import (
    BLOCK_CLASSES,
    LOWER_ABI,
    Argument,
    Entry,
    Function,
    Global,
    Module,
    ModuleCase,
    Snippet,
    Statement,
    Use,
)
from spvcheck.ir.snippets import TEMPLATES
from spvcheck.ir.spirv_types import (
    ArrayType,
    ImageType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    SampledImageType,
    SpirvType,
    StructMember,
    StructType,
    parts,
)
from spvcheck.ir.target import Target
from spvcheck.ir.types import F32, I32, FloatType, IntegerType, MemRefType, Type, VectorType
from spvcheck.reference.dialect import broken_rules
from spvcheck.reference.modules import is_coherent, laid_out

T = TypeVar("T")

_BOLD_TARGETS = 2
_PLAIN_ENTRY = Entry("GLCompute", ("LocalSize 2 1 1",))
_PLAIN_MATRIX = MatrixType(2, VectorType((2,), F32))


def _without_one(items: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    return (items[:place] + items[place + 1 :] for place in range(len(items)))


def _with_one_simpler(items: tuple[T, ...], simpler: Callable[[T], Iterator[T]]) -> Iterator[tuple[T, ...]]:
    for place, item in enumerate(items):
        yield from ((*items[:place], other, *items[place + 1 :]) for other in simpler(item))


def smaller_dialect_types(type: Type) -> Iterator[Type]:
    return (other for other in smaller_types(type) if isinstance(other, SpirvType))


def smaller_types(type: Type) -> Iterator[Type]:
    """They break no rule that the type does not."""
    broken = set(broken_rules(type))
    return (other for other in _simpler(type) if other != type and broken.issuperset(broken_rules(other)))


def _simpler(type: Type) -> Iterator[Type]:
    if type != I32:
        yield I32
    yield from parts(type)
    match type:
        case FloatType() if type != F32:
            yield F32
        case IntegerType(width, "s" | "u"):
            yield from (other for other in (IntegerType(width), replace(type, width=32)) if other != type)
        case VectorType():
            if type.lanes > 2:
                yield VectorType((2,), type.element)
            yield from (replace(type, element=one) for one in _simpler(type.element))  # type: ignore[arg-type]
        case ArrayType() | RuntimeArrayType():
            if isinstance(type, RuntimeArrayType) or type.length > 1:
                yield ArrayType(1, type.element, type.stride)
            if isinstance(type, ArrayType) and type.length > 2:
                yield replace(type, length=2)
            if type.stride is not None:
                yield replace(type, stride=None)
            yield from (replace(type, element=one) for one in _simpler(type.element))
        case PointerType():
            yield from (replace(type, pointee=one) for one in _simpler(type.pointee))
        case StructType():
            yield from _simpler_structs(type)
        case MatrixType() if type != _PLAIN_MATRIX:
            yield _PLAIN_MATRIX
        case ImageType():
            plain = ImageType(F32)
            for name in ("element", "dim", "depth", "arrayed", "sampling", "sampler_use", "format"):
                if getattr(type, name) != getattr(plain, name):
                    yield replace(type, **{name: getattr(plain, name)})
        case SampledImageType():
            yield from (SampledImageType(one) for one in _simpler(type.image) if isinstance(one, ImageType))


def _simpler_structs(type: StructType) -> Iterator[Type]:
    def simpler_member(member: StructMember) -> Iterator[StructMember]:
        yield from (replace(member, decorations=fewer) for fewer in _without_one(member.decorations))
        yield from (replace(member, type=one) for one in _simpler(member.type))

    if len(type.members) > 1:
        yield from (replace(type, members=fewer) for fewer in _without_one(type.members))
    if type.name:
        yield replace(type, name=None)
    if type.decorations:
        yield replace(type, decorations=())
    if any(member.offset is not None for member in type.members):
        yield replace(type, members=tuple(replace(member, offset=None) for member in type.members))
    yield from (replace(type, members=members) for members in _with_one_simpler(type.members, simpler_member))


def _smaller_pointers(pointer: PointerType) -> Iterator[PointerType]:
    """A block stays a struct, and keeps a valid layout if it has one."""
    is_block = pointer.storage_class in BLOCK_CLASSES and isinstance(pointer.pointee, StructType)
    keeps_layout = is_block and pointer.pointee == laid_out(pointer.pointee)
    for other in smaller_types(pointer):
        if isinstance(other, PointerType) and other.storage_class == pointer.storage_class:
            other = replace(other, pointee=laid_out(other.pointee)) if keeps_layout else other
            if other != pointer and (isinstance(other.pointee, StructType) or not is_block):
                yield other


def smaller_module_cases(case: ModuleCase) -> Iterator[ModuleCase]:
    module = case.module
    yield from (replace(case, module=part) for part in dict.fromkeys(_parts_alone(module)) if part != module)
    for passes in dict.fromkeys(((), *((name,) for name in case.passes), *_without_one(case.passes))):
        if passes != case.passes:
            placement = case.placement if passes else "absent"
            lowered = module if LOWER_ABI in passes else _without_abi(module)
            yield ModuleCase(lowered, case.target, passes, placement)
    targets = [replace(case, target=one) for one in _smaller_targets(case.target) if _will_do(one, case)]
    yield from targets[:_BOLD_TARGETS]
    yield from (replace(case, module=other) for other in _smaller_modules(module))
    yield from targets[_BOLD_TARGETS:]
    if case.placement != "module" and case.passes:
        yield replace(case, placement="module")


def _will_do(target: Target, case: ModuleCase) -> bool:
    """A reproducer's target should still make sense."""
    client = "Kernel" if case.module.is_kernel else "Shader"
    keeps_client = client in target.capabilities or client not in case.target.capabilities
    return target != case.target and keeps_client and (is_coherent(target) or not is_coherent(case.target))


def _smaller_targets(target: Target) -> Iterator[Target]:
    capabilities, extensions = target.capabilities, target.extensions
    basic = capabilities & {"Shader", "Kernel", "Addresses"}
    for kept in (basic, capabilities & {*basic, "Int8", "Int16", "Int64", "Float16", "Float64"}):
        yield Target(target.version, kept, extensions & {"SPV_KHR_storage_buffer_storage_class"})
    yield from (replace(target, capabilities=basic | fewer) for fewer in _subsets(capabilities - basic))
    yield from (replace(target, extensions=fewer) for fewer in _subsets(extensions))
    yield from (replace(target, capabilities=capabilities - {name}) for name in sorted(basic))
    yield from (replace(target, version=(1, minor)) for minor in range(target.version[1]))


def _subsets(names: frozenset[str]) -> Iterator[frozenset[str]]:
    """None, each quarter alone, then all but a half, a quarter and so on."""
    ordered, size = sorted(names), len(names)
    yield frozenset()
    if size > 4:
        yield from (frozenset(ordered[size * part // 4 : size * (part + 1) // 4]) for part in range(4))
    while size := size // 2:
        yield from (names - set(ordered[start : start + size]) for start in range(0, len(names), size))


def _parts_alone(module: Module) -> Iterator[Module]:
    """The entry points with nothing, or with one declaration or statement and what that mentions."""
    declared = [one.name for group in (module.globals, module.constants) for one in group]
    entries = {function.name for function in module.functions if function.entry}
    everything = {*declared, *(function.name for function in module.functions)}

    def keeping(names: set[str], owner: str = "", *body: Statement) -> Module:
        functions = tuple(replace(one, body=body if one.name == owner else ()) for one in module.functions)
        return _without(replace(module, functions=functions), everything - entries - names)

    yield keeping(set())
    yield from (keeping({name}) for name in sorted(everything - entries))
    for function in module.functions:
        for statement in function.body:
            yield keeping({function.name, statement.name}, function.name, statement)


def _without_abi(module: Module) -> Module:
    """Entry points that waited for the ABI pass become plain functions, beside an empty entry point."""
    if not any(function.entry and function.entry.by_abi for function in module.functions):
        return module
    functions = (
        replace(
            one, entry=None, arguments=tuple(replace(argument, binding=None) for argument in one.arguments)
        )
        for one in module.functions
    )
    entry = Entry("Kernel") if module.is_kernel else _PLAIN_ENTRY
    return replace(module, functions=(*functions, Function("start", entry=entry)))


def _smaller_modules(module: Module) -> Iterator[Module]:
    functions = module.functions
    names = [one.name for group in (functions, module.globals, module.constants) for one in group]
    yield from (_without(module, {name}) for name in names)
    yield from (
        replace(module, functions=other) for other in _with_one_simpler(functions, _smaller_functions)
    )
    yield from (
        replace(module, globals=other) for other in _with_one_simpler(module.globals, _smaller_globals)
    )
    initializers = {variable.initializer for variable in module.globals}
    for place, constant in enumerate(module.constants):
        simpler = [replace(constant, spec_id=None)] if constant.spec_id is not None else []
        if constant.name not in initializers:
            simpler += (replace(constant, type=type) for type in smaller_types(constant.type))
        for other in simpler:
            yield replace(
                module, constants=(*module.constants[:place], other, *module.constants[place + 1 :])
            )
    if module.addressing != "Logical" and not module.is_kernel:
        yield replace(module, addressing="Logical")
    if module.memory_model not in ("GLSL450", "OpenCL"):
        yield replace(module, memory_model="GLSL450")


def _without(module: Module, names: set[str]) -> Module:
    return replace(
        module,
        constants=tuple(one for one in module.constants if one.name not in names),
        globals=tuple(
            replace(one, initializer=None) if one.initializer in names else one
            for one in module.globals
            if one.name not in names
        ),
        functions=tuple(_without_mentions(one, names) for one in module.functions if one.name not in names),
    )


def _without_mentions(function: Function, names: set[str]) -> Function:
    return replace(
        function,
        body=tuple(one for one in function.body if isinstance(one, Snippet) or one.name not in names),
    )


def _smaller_globals(variable: Global) -> Iterator[Global]:
    if variable.initializer:
        yield replace(variable, initializer=None)
    elif not variable.built_in:
        yield from (replace(variable, type=type) for type in _smaller_pointers(variable.type))
    yield from (replace(variable, decorations=fewer) for fewer in _without_one(variable.decorations))
    if variable.binding is not None:
        yield replace(variable, binding=None)
    if variable.type.storage_class in ("Uniform", "PushConstant"):
        yield replace(variable, type=replace(variable.type, storage_class="StorageBuffer"))


def _smaller_functions(function: Function) -> Iterator[Function]:
    yield from (replace(function, body=fewer) for fewer in _without_one(function.body))
    for argument in function.arguments:
        fewer = tuple(other for other in function.arguments if other is not argument)
        yield _without_mentions(replace(function, arguments=fewer), {argument.name})
    if function.result is not None:
        yield from (replace(function, result=type) for type in (None, *smaller_types(function.result)))
    if function.control != "None":
        yield replace(function, control="None")
    if (entry := function.entry) and not entry.by_abi:
        if entry.model not in ("GLCompute", "Kernel"):
            yield replace(function, entry=_PLAIN_ENTRY)
        yield from (
            replace(function, entry=replace(entry, modes=fewer)) for fewer in _without_one(entry.modes)
        )
    yield from (
        replace(function, body=body) for body in _with_one_simpler(function.body, _smaller_statements)
    )
    for arguments in _with_one_simpler(function.arguments, _smaller_arguments):
        yield replace(function, arguments=arguments)


def _smaller_arguments(argument: Argument) -> Iterator[Argument]:
    type = argument.type
    types = _smaller_pointers(type) if isinstance(type, PointerType) else smaller_types(type)
    return (replace(argument, type=other) for other in types)


def _smaller_statements(statement: Statement) -> Iterator[Statement]:
    if isinstance(statement, Use):
        uses = [Use(statement.name), Use(statement.name, "load")]
        yield from uses[: uses.index(statement)] if statement in uses else uses
    elif isinstance(statement, Snippet):
        if statement.name != "undef":
            yield replace(statement, name="undef")
        operands = TEMPLATES[statement.name].operands
        if operands in ("any", "constant", "composite", "flat"):
            types = [
                one for one in smaller_types(statement.type) if operands != "composite" or members_of(one)
            ]
        else:
            plain = _PLAIN_MATRIX if operands == "matrix" else F32 if operands in ("floats", "f32s") else I32
            types = [plain, *parts(statement.type)] if operands != "matrix" else [plain]
        yield from (replace(statement, type=type) for type in dict.fromkeys(types) if type != statement.type)


def smaller_programs(case: SpacesCase) -> Iterator[SpacesCase]:
    if len(case.sites) > 1:
        yield from (replace(case, sites=(site,)) for site in case.sites)
    if len(case.sites) > 2:
        yield from (replace(case, sites=fewer) for fewer in _without_one(case.sites))
    if case.target:
        yield replace(case, target=None, client="opencl" if case.opencl else "vulkan")
    if case.client != "vulkan":
        yield replace(case, client="vulkan")
    yield from (replace(case, sites=sites) for sites in _with_one_simpler(case.sites, _smaller_sites))


def _smaller_sites(site: Site) -> Iterator[Site]:
    if site.place != "argument":
        yield replace(site, place="argument")
        first = next(name for name, place in PLACES.items() if place.group == PLACES[site.place].group)
        if first not in (site.place, "argument"):
            yield replace(site, place=first)
    type = site.type
    simpler = [
        MemRefType((2,), F32, None, type.space),
        replace(type, element=F32),
        replace(type, layout=None),
    ]
    if type.space is not None:
        simpler += (replace(type, space=space) for space in (None, 2))
    yield from (replace(site, type=other) for other in dict.fromkeys(simpler) if other != type)
