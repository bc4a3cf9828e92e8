"""Simpler versions of modules and of programs of memrefs, the boldest first."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from spvcheck.families.modules.type_reduction import (
    PLAIN_MATRIX,
    smaller_pointers,
    smaller_types,
    with_one_simpler,
    without_one,
)
from spvcheck.ir.builtin import F32, I32, MemRefType
from spvcheck.ir.memref_programs import PLACES, Site, SpacesCase
from spvcheck.ir.module_text import members_of
from spvcheck.ir.modules import (
    DECORATE_LAYOUT,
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
from spvcheck.ir.spirv_dialect import PointerType, parts
from spvcheck.ir.target import Target
from spvcheck.reference.module_rules import awaits_layout, is_coherent, laid_out

_BOLD_TARGETS = 2
_FEW = 6
_PLAIN_ENTRY = Entry("GLCompute", ("LocalSize 2 1 1",))


def smaller_module_cases(case: ModuleCase) -> Iterator[ModuleCase]:
    module = case.module
    yield from (replace(case, module=part) for part in dict.fromkeys(_parts_alone(module)) if part != module)
    for passes in dict.fromkeys(((), *((name,) for name in case.passes), *without_one(case.passes))):
        if passes != case.passes:
            placement = case.placement if passes else "absent"
            lowered = module if LOWER_ABI in passes else _without_abi(module)
            if DECORATE_LAYOUT in case.passes and DECORATE_LAYOUT not in passes:
                lowered = replace(lowered, globals=tuple(map(_with_layout, lowered.globals)))
            yield ModuleCase(lowered, case.target, passes, placement)
    targets = [replace(case, target=one) for one in _smaller_targets(case.target) if _will_do(one, case)]
    yield from targets[:_BOLD_TARGETS]
    yield from (replace(case, module=other) for other in _smaller_modules(module))
    yield from targets
    if case.placement != "module" and case.passes:
        yield replace(case, placement="module")


def smaller_allowing(case: ModuleCase, needed: Target) -> Iterator[ModuleCase]:
    """With a target that allows what the module needs: one that does not looks like the user's mistake."""

    def widened(target: Target) -> Target:
        return Target(
            max(target.version, needed.version),
            target.capabilities | {name for name in needed.capabilities if not target.allows(name)},
            target.extensions | {name for name in needed.extensions if not target.has_extension(name)},
        )

    if widened(case.target) != case.target:
        yield replace(case, target=widened(case.target))
    for one in smaller_module_cases(case):
        if one.target == case.target or widened(one.target) == one.target:
            yield one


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
    """Many go only by halves and quarters, as each step that succeeds costs a round of the tools."""
    ordered, size = sorted(names), len(names)
    yield frozenset()
    if size > _FEW:
        quarters = [frozenset(ordered[size * part // 4 : size * (part + 1) // 4]) for part in range(4)]
        yield from quarters
        yield from (first | second for first, second in combinations(quarters, 2))
        yield from (names - quarter for quarter in quarters)
    elif size > 1:
        yield from (frozenset({name}) for name in ordered)
        yield from (names - {name} for name in ordered)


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


def _with_layout(variable: Global) -> Global:
    pointer = variable.type
    return (
        replace(variable, type=replace(pointer, pointee=laid_out(pointer.pointee)))
        if awaits_layout(pointer)
        else variable
    )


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
    yield from (replace(module, functions=other) for other in with_one_simpler(functions, _smaller_functions))
    yield from (
        replace(module, globals=other) for other in with_one_simpler(module.globals, _smaller_globals)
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
        yield from (replace(variable, type=type) for type in smaller_pointers(variable.type))
    yield from (replace(variable, decorations=fewer) for fewer in without_one(variable.decorations))
    if variable.binding is not None:
        yield replace(variable, binding=None)
    if variable.type.storage_class in ("Uniform", "PushConstant"):
        yield replace(variable, type=replace(variable.type, storage_class="StorageBuffer"))


def _smaller_functions(function: Function) -> Iterator[Function]:
    yield from (replace(function, body=fewer) for fewer in without_one(function.body))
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
            replace(function, entry=replace(entry, modes=fewer)) for fewer in without_one(entry.modes)
        )
    yield from (replace(function, body=body) for body in with_one_simpler(function.body, _smaller_statements))
    for arguments in with_one_simpler(function.arguments, _smaller_arguments):
        yield replace(function, arguments=arguments)


def _smaller_arguments(argument: Argument) -> Iterator[Argument]:
    type = argument.type
    types = smaller_pointers(type) if isinstance(type, PointerType) else smaller_types(type)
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
            plain = PLAIN_MATRIX if operands == "matrix" else F32 if operands in ("floats", "f32s") else I32
            types = [plain, *parts(statement.type)] if operands != "matrix" else [plain]
        yield from (replace(statement, type=type) for type in dict.fromkeys(types) if type != statement.type)


def smaller_programs(case: SpacesCase) -> Iterator[SpacesCase]:
    if len(case.sites) > 1:
        yield from (replace(case, sites=(site,)) for site in case.sites)
    if len(case.sites) > 2:
        yield from (replace(case, sites=fewer) for fewer in without_one(case.sites))
    if case.target:
        yield replace(case, target=None, client="opencl" if case.opencl else "vulkan")
    if case.client != "vulkan":
        yield replace(case, client="vulkan")
    yield from (replace(case, sites=sites) for sites in with_one_simpler(case.sites, _smaller_sites))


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
