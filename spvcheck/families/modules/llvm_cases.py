"""The cases that a campaign draws for convert-spirv-to-llvm."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import islice

from hypothesis.strategies import SearchStrategy

from spvcheck.compilers.releases import Release
from spvcheck.families.modules import llvm_support
from spvcheck.ir.builtin import I32, FloatType, IntegerType, Type, VectorType
from spvcheck.ir.program import Operation, types_of, walk
from spvcheck.ir.rewriting import map_ops, map_types
from spvcheck.ir.spirv_dialect import ArrayType, PointerType, SpirvType, StructType, parts
from spvcheck.ir.spirv_module import TO_LLVM, ModuleCase, declared_type, is_opencl
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.runtimes.cpu_layout import padded
from spvcheck.semantics.dataflow import without_unneeded_symbols
from spvcheck.semantics.ops import SPIRV_OPS
from spvcheck.strategies import combinators as st
from spvcheck.strategies.dialect_types import STORAGE_CLASSES
from spvcheck.strategies.module_builder import ModuleBuilder
from spvcheck.strategies.modules import Scope, modules, odd_modules
from spvcheck.strategies.op_functions import isolated, op_functions, plainest, type_uses
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.spirv_instances import Knows
from spvcheck.tools.discovery import MlirTools

SAMPLED_MODULES = 48
"""The build is asked about the ops of this many."""
_HINTS = ("selection_control", "loop_control", "function_control")


@cache
def strategies(
    tools: MlirTools | None, release: Release, knows: Knows, favoured: tuple[str, ...] = ()
) -> list[tuple[int, SearchStrategy[ModuleCase]]]:
    """Each with its share. Without `tools`, every op is taken to be converted."""
    declined = llvm_support.declined(_samples(knows), tools, release) if tools else frozenset()

    def converts(text: str) -> bool:
        return text.partition(" ")[0] not in declined and knows(text)

    def runs(text: str) -> bool:
        """An op on which invocations meet becomes a call of a function that only a device has."""
        entry = SPIRV_OPS.get(text.partition(" ")[0])
        return converts(text) and not (entry and entry.collective)

    def is_taken(op: Operation) -> bool:
        return bool(op.regions) or declined.isdisjoint(llvm_support.aspects(op))

    plain = modules(knows=runs, scope=Scope(True, entry_points=False, instances=is_taken, favoured=favoured))
    whole = st.one_of(plain, plain, modules(knows=runs, scope=Scope(True, instances=is_taken)))
    declarations = st.one_of(modules(knows=knows, scope=Scope(executable=False)), odd_modules())
    any_op = op_functions(knows=converts, executable=False, favoured=favoured)
    compiled = st.one_of(type_uses(), _one_symbol(declarations), any_op)
    shares = (
        (8, op_functions(knows=runs, count=8, favoured=favoured)),
        (2, _mostly_supported(whole)),
        (2, compiled),
    )
    return [(share, _cases(strategy, release)) for share, strategy in shares]


def _samples(knows: Knows) -> Iterator[llvm_support.Sample]:
    """Each op that computes, a global of each storage class, and other ops as the generator writes them."""
    b = ModuleBuilder.empty()
    ops = [plainest(entry) for name, entry in SPIRV_OPS.items() if knows(name)]
    ops += (ModuleBuilder.empty().variable("g", PointerType(I32, where)) for where in STORAGE_CLASSES)
    yield from ((op, partial(isolated, op, b.module)) for op in ops)
    for module in islice(samples(modules(knows=knows, scope=Scope(executable=True)), 0), SAMPLED_MODULES):
        for block in (block for op in walk(module) for block in op.blocks):
            for op in filter(_is_simple, block.ops):
                ends = op is block.ops[-1] and block is not module.entry
                yield op, partial(isolated, op, module, terminates=ends)


def _is_simple(op: Operation) -> bool:
    """Whether it can stand alone. Nesting and strides are left out too, as they crash many builds."""
    if op.regions or op.callee or op.get("fn") or op.name in SPIRV_OPS:
        return False
    types = [*types_of((*op.operands, *op.results)), *([declared_type(op)] if op.symbol else [])]
    held = [one.pointee if isinstance(one, PointerType) else one for one in types]
    has_stride = any(getattr(one, "stride", None) for one in held)
    return not has_stride and not any(isinstance(part, SpirvType) for one in held for part in parts(one))


@st.composite
def _one_symbol(draw: st.DrawFn, strategy: SearchStrategy[Operation]) -> Operation:
    """With what it refers to. The pass stops at the first symbol that it declines."""
    module = draw(strategy)
    name = draw(st.sampled_from([op.symbol for op in module.entry.ops if op.symbol]))
    return without_unneeded_symbols(module, name)


@st.composite
def _mostly_supported(draw: st.DrawFn, strategy: SearchStrategy[Operation]) -> Operation:
    """The pass's manual rules out hints and all layouts but natural ones, so few modules keep theirs."""

    def plain(op: Operation) -> Operation:
        for name in filter(op.get, _HINTS):
            op = op.set(name, f"#spirv.{name}<None>")
        return op.set("type", str(_natural(declared_type(op))[0])) if op.get("type") else op

    module = draw(strategy)
    return module if draw(st.rarely(6)) else map_types(map_ops(module, plain), lambda one: _natural(one)[0])


@lru_cache(maxsize=1024)
def _natural(type: Type) -> tuple[Type, int, int]:
    """With the least strides and offsets, where it has any. Also gives its size and its alignment."""
    match type:
        case IntegerType() | FloatType():
            return type, max(1, type.width // 8), max(1, type.width // 8)
        case VectorType():
            size = _natural(type.element)[1]
            return type, size * type.lanes, size * min(4, padded(type.lanes, 2))
        case PointerType():
            return replace(type, pointee=_natural(type.pointee)[0]), 8, 8
        case ArrayType():
            element, size, alignment = _natural(type.element)
            return ArrayType(type.length, element, type.stride and size), type.length * size, alignment
        case StructType():
            members, end, widest = [], 0, 1
            for member in type.members:
                inner, size, alignment = _natural(member.type)
                start = padded(end, alignment)
                members.append(replace(member, type=inner, offset=member.offset and start))
                end, widest = start + size, max(widest, alignment)
            return replace(type, members=tuple(members)), padded(end, widest), widest
    return type, 1, 1


@st.composite
def _cases(draw: st.DrawFn, strategy: SearchStrategy[Operation], release: Release) -> ModuleCase:
    module = draw(strategy)
    has_option = release.client_api_option and is_opencl(module) and draw(st.booleans())
    return ModuleCase(module, DEFAULT_TARGET, (TO_LLVM + "{client-api=OpenCL}" * has_option,), "absent")
