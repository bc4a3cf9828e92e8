"""The reducer's passes that suit each kind of case, and the order in which cases are smaller."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from spvcheck.compilers.dialect_passes import CANONICALIZE
from spvcheck.families.meaning_causes import folding
from spvcheck.families.modules.module_recipes import Case
from spvcheck.families.modules.module_traits import traits
from spvcheck.ir import grammar
from spvcheck.ir.builtin import MemRefType, ScalarType, Type
from spvcheck.ir.memref_places import memref_places
from spvcheck.ir.parser import parse_target
from spvcheck.ir.program import Operation, defined_by, walk
from spvcheck.ir.rewriting import map_ops
from spvcheck.ir.spirv_dialect import PointerType, SpirvType, StructType, parts
from spvcheck.ir.spirv_dialect import walk as parts_of
from spvcheck.ir.spirv_module import (
    BLOCK_CLASSES,
    DECORATE_LAYOUT,
    ENTRY_POINT_ABI,
    LOWER_ABI,
    TO_LLVM,
    DialectTypeCase,
    ModuleCase,
    SpacesCase,
    is_opencl,
    variables,
    written_types,
)
from spvcheck.ir.target import DEFAULT_TARGET, Target
from spvcheck.oracles.verdict import COSTLY, Failure
from spvcheck.reduce import spirv_passes
from spvcheck.reduce.attribute_passes import fewer_attributes, plainer_forms, plainer_masks
from spvcheck.reduce.block_passes import plainer_branches, straight_paths
from spvcheck.reduce.function_passes import arguments_for_sources, fewer_arguments, fewer_results
from spvcheck.reduce.mending import Pass, mend
from spvcheck.reduce.op_passes import chains, delete_ops, forward_values, single_ops, single_symbols
from spvcheck.reduce.reducer import below
from spvcheck.reduce.region_passes import inline_calls
from spvcheck.reduce.setting_passes import fewer, plainer_targets
from spvcheck.reduce.simpler_types import oddness, replacements
from spvcheck.reduce.spirv_mending import Mender
from spvcheck.reduce.type_passes import magnitude, substituted, types_in
from spvcheck.reference.dialect import broken_rules
from spvcheck.reference.module_rules import awaits_layout, is_coherent, laid_out, tightly_laid_out
from spvcheck.semantics.ops import ENTRIES, entry_of
from spvcheck.strategies.memref_programs import program
from spvcheck.strategies.module_builder import with_interfaces

_OPTIONAL = re.compile(
    "binding|built_in|initializer|location|spec_id|alignment|linkage_attributes|sym_visibility"
)
"""The attributes with a value that an op can do without."""


def smaller(case: Case, failure: Failure) -> Iterator[Case]:
    match case:
        case DialectTypeCase():
            types = (one for one in _plainer_types(case.type) if isinstance(one, SpirvType))
            return below(case, map(DialectTypeCase, types), _size)
        case SpacesCase():
            return below(case, _programs(case), _size)
    if case.converts:
        # The conversion reads no target.
        plainer = (one for one in _module_cases(case, failure, []) if one.module != case.module)
        without_options = [replace(case, passes=(TO_LLVM,))] * (case.passes != (TO_LLVM,))
        return chain(without_options, below(case, (one for one in plainer if one.converts), _size))
    if failure.kind not in COSTLY and folding(case.passes):
        # Many passes fold, and a folder's fault is one fault.
        return chain(
            [replace(case, passes=(CANONICALIZE,))], below(case, _module_cases(case, failure, []), _size)
        )
    if failure.property != "sufficient-triple":
        return below(case, _module_cases(case, failure, []), _size)
    # A target that does not allow what the module needs looks like the user's mistake.
    needed = parse_target(failure.expected)
    wider = replace(case, target=_widened(case.target, needed))
    candidates = _module_cases(case, failure, [needed])
    fitting = (one for one in candidates if one.target in (case.target, _widened(one.target, needed)))
    return chain([wider] if wider != case else [], below(case, fitting, _size))


def _size(case: Case) -> tuple[object, ...]:
    if isinstance(case, DialectTypeCase):
        return oddness(case.type), magnitude(case.type)
    ops, unusual = list(walk(case.module)), len(traits(case, None))
    if isinstance(case, SpacesCase):
        memrefs = [type for _, type in memref_places(case.module)]
        return unusual, len(ops), _weight(memrefs), bool(case.target), case.client != "vulkan"
    forms = sum(len(op.attributes) + len([*entry_of(op).plainer(op)]) for op in ops if op.name in ENTRIES)
    values = [value for op in ops for value in defined_by(op)]
    inside = (
        unusual, len(ops), _weight(list(written_types(case.module))), len(values), forms,
        _weight([value.type for value in values]), spirv_passes.constant_weight(case.module),
        sum(len(op.properties) + len(op.attributes) for op in ops),
    )  # fmt: skip
    version, capabilities, extensions = case.target.version, case.target.capabilities, case.target.extensions
    offered = len(capabilities) + len(grammar.implied(capabilities)) + len(extensions)
    return len(case.passes), inside, offered, version != DEFAULT_TARGET.version, case.placement != "module"


def _weight(types: Sequence[Type]) -> tuple[int, int, int]:
    return sum(map(oddness, types)), len(types), sum(map(magnitude, types))


def _programs(case: SpacesCase) -> Iterator[SpacesCase]:
    types = dict.fromkeys(type for _, type in memref_places(case.module))
    yield from (replace(case, module=program([("argument", type)])) for type in types)
    yield from (replace(case, module=mend(one)) for one in delete_ops(case.module))
    yield from (SpacesCase(case.module, None, client) for client in ("vulkan", "opencl"))
    for old in types:
        others = (new for new in replacements(old) if isinstance(new, MemRefType))
        yield from (replace(case, module=substituted(case.module, old, new)) for new in others)


def _module_cases(case: ModuleCase, failure: Failure, likely: list[Target]) -> Iterator[ModuleCase]:
    for one in _candidates(case, failure.kind == "wrong-result", likely):
        yield replace(one, module=with_interfaces(one.module, one.target.version))


def _candidates(case: ModuleCase, runs: bool, likely: list[Target]) -> Iterator[ModuleCase]:
    """If the failure shows only when the module `runs`, what nothing uses is seldom at fault."""
    module, mended = case.module, Mender(case.module, defined=runs)
    client = {"Kernel" if is_opencl(module) else "Shader"} & case.target.capabilities
    optional = {
        name for op in walk(module) for name, text in op.attributes if not text or _OPTIONAL.match(name)
    }

    def holding(*passes: Pass, prunes: bool = runs) -> Iterator[ModuleCase]:
        whole = (one for each in passes for rough in each(module) for one in mended(rough))
        return (replace(case, module=spirv_passes.pruned(one) if prunes else one) for one in whole)

    def targets() -> Iterator[ModuleCase]:
        for one in chain(likely, plainer_targets(case.target)):
            if client <= one.capabilities and (is_coherent(one) or not is_coherent(case.target)):
                yield replace(case, target=one)

    if runs:
        yield from holding(spirv_passes.single_functions, spirv_passes.lone_values)
    else:
        yield from holding(single_symbols, spirv_passes.single_functions, chains, single_ops)
    yield from (one for passes in fewer(case.passes) for one in _with_passes(case, passes, mended))
    yield from islice(targets(), 2)
    yield from holding(straight_paths, spirv_passes.fewer_effects, prunes=True)
    yield from holding(delete_ops, fewer_arguments, fewer_results, plainer_branches, inline_calls)
    yield from holding(spirv_passes.fewer_returns, spirv_passes.stored_values, forward_values)
    yield from holding(_retyped, spirv_passes.plainer_constants, plainer_forms)
    yield from () if runs else holding(spirv_passes.subtractions, arguments_for_sources, plainer_masks)
    yield from holding(partial(fewer_attributes, may_change=optional.__contains__))
    if runs and spirv_passes.pruned(module) != module:
        yield from holding(
            spirv_passes.single_functions, delete_ops, fewer_arguments, forward_values, prunes=False
        )
    yield from targets()
    yield from [replace(case, placement="module")] if case.passes else []


def _with_passes(case: ModuleCase, passes: tuple[str, ...], mended: Mender) -> Iterator[ModuleCase]:
    """What only a removed pass would have lowered is lowered by hand, or dropped."""
    module = case.module
    if LOWER_ABI not in passes:
        module = map_ops(module, lambda op: op.set(ENTRY_POINT_ABI, None).set("arg_attrs", None))
    if DECORATE_LAYOUT in case.passes and DECORATE_LAYOUT not in passes:
        for old in filter(awaits_layout, variables(module).values()):
            module = substituted(module, old, replace(old, pointee=laid_out(old.pointee)))
    placement = case.placement if passes else "absent"
    return (ModuleCase(one, case.target, passes, placement) for one in mended(module))


def _retyped(module: Operation) -> Iterator[Operation]:
    """An array that had no gaps between its elements has none afterwards."""
    tight = [name for name, one in variables(module).items() if one.pointee == tightly_laid_out(one)]
    for changed in chain(spirv_passes.fewer_lanes(module), _with_plainer_type(module)):
        for pointer in filter(None, map(variables(changed).get, tight)):
            if (block := tightly_laid_out(pointer)) and block != pointer.pointee:
                changed = substituted(changed, parts(pointer.pointee)[0], parts(block)[0])
        yield changed


def _with_plainer_type(module: Operation) -> Iterator[Operation]:
    """A pointer keeps its storage class. A block stays a struct, and keeps a valid layout if it has one."""
    scalars = (part for one in types_in(module) for part in parts_of(one) if isinstance(part, ScalarType))
    for old in dict.fromkeys((*written_types(module), *scalars)):
        for new in _plainer_types(old):
            if not isinstance(old, PointerType):
                yield substituted(module, old, new)
            elif isinstance(new, PointerType) and _kind(new) == _kind(old):
                layouts = laid_out(old.pointee), tightly_laid_out(old)
                keeps_layout = old.storage_class in BLOCK_CLASSES and old.pointee in layouts
                pointee = laid_out(new.pointee) if keeps_layout else new.pointee
                yield substituted(module, old, replace(new, pointee=pointee))


def _kind(pointer: PointerType) -> tuple[str, bool]:
    is_block = pointer.storage_class in BLOCK_CLASSES and isinstance(pointer.pointee, StructType)
    return pointer.storage_class, is_block


def _plainer_types(type: Type) -> Iterator[Type]:
    """Its replacements that break no further rule."""
    broken = set(broken_rules(type))
    return (new for new in dict.fromkeys(replacements(type)) if broken.issuperset(broken_rules(new)))


def _widened(target: Target, needed: Target) -> Target:
    return Target(
        max(target.version, needed.version),
        target.capabilities | {name for name in needed.capabilities if not target.allows(name)},
        target.extensions | {name for name in needed.extensions if not target.has_extension(name)},
    )
