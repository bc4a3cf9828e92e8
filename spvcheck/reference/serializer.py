"""The reference serializer: a `spirv.module` as a binary, without MLIR."""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.ir.attribute_values import enum_value, integers, string
from spvcheck.ir.binary import FULL_INTERFACES, Binary, Instruction, string_words
from spvcheck.ir.parser import parse_target
from spvcheck.ir.program import Operation, symbols_in
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.spirv_module import STAGE_CLASSES, declared_type, is_opencl, members, reached
from spvcheck.ir.target import DEFAULT_TARGET, Target
from spvcheck.reference.deduction import completed, demands, with_triple
from spvcheck.reference.function_section import FunctionSection
from spvcheck.reference.interface_lowering import with_interfaces
from spvcheck.reference.symbol_section import SymbolSection, mnemonic, required
from spvcheck.reference.type_section import UnserializableError, modern
from spvcheck.semantics.symbolic.terms import UnmodelledError

__all__ = ["UnserializableError", "serialize"]

_KERNELS = Target((1, 0), frozenset({"Kernel", "BitInstructions"}))
"""What to prefer to Shader, which would bring the rules of structured control flow."""


def serialize(module: Operation, *, merged_headers: bool = False) -> bytes:
    """Raises UnserializableError, and nothing else, for what it cannot emit.

    A module's triple and its entry points' interfaces are kept as they are written, sufficient or not.
    Without a triple, both are deduced. With `merged_headers`, the header of a selection or a loop is part
    of the block before it wherever that is valid, as in the binaries of other producers.
    """
    try:
        return _binary(with_interfaces(module), merged_headers).encode()
    except UnserializableError as error:
        raise UnserializableError(f"the reference serializer cannot emit {error}") from None
    except (LookupError, ValueError, UnmodelledError, RecursionError) as error:
        raise UnserializableError(f"the reference serializer cannot read the module: {error}") from error


def _binary(module: Operation, merged_headers: bool) -> Binary:
    section = SymbolSection(module)
    for op in module.entry.ops:
        if op.symbol:
            section.symbol(op.symbol)
        elif mnemonic(op) not in ("EntryPoint", "ExecutionMode", "Constant"):
            raise UnserializableError(f"{op.name} outside a function")
    # Declarations come before definitions.
    functions = sorted(members(module, "spirv.func"), key=lambda op: op.is_function)
    bodies = [
        instruction
        for function in functions
        for instruction in FunctionSection(section, function, merged_headers=merged_headers).instructions()
    ]

    def binary(version: tuple[int, int] | None) -> Binary:
        instructions = (*section.sections([*_modes(module, section, version)]), *bodies)
        return Binary((1, 0), next(section.ids), instructions)

    if written := module.get("vce_triple"):
        return with_triple(binary(None), parse_target(written))
    target = module.get("spirv.target_env")
    preferred = parse_target(target) if target else _KERNELS if is_opencl(module) else DEFAULT_TARGET
    triple = completed(Target((1, 0), frozenset()), demands(binary(None)), preferred)
    if not members(module, "spirv.EntryPoint"):
        triple = replace(triple, capabilities=triple.capabilities | {"Linkage"})
    return with_triple(binary(triple.version), triple)


def _modes(
    module: Operation, section: SymbolSection, version: tuple[int, int] | None
) -> Iterator[Instruction]:
    """Given a version, each entry point lists the variables that it must in that version."""
    addressing = enum_value("AddressingModel", required(module, "addressing_model"))
    yield Instruction(
        "OpMemoryModel", (addressing, enum_value("MemoryModel", required(module, "memory_model")))
    )
    for op in members(module, "spirv.EntryPoint"):
        function = section.ops[symbols_in(required(op, "fn"))[0]]
        names = symbols_in(op.get("interface") or "")
        if version:
            names += (one.symbol for one in reached(module, function) if mnemonic(one) == "GlobalVariable")
            names = [name for name in dict.fromkeys(names) if _is_listed(section.ops[name], version)]
        model = enum_value("ExecutionModel", required(op, "execution_model"))
        words = section.symbol(function.symbol), *string_words(string(required(function, "sym_name")))
        yield Instruction("OpEntryPoint", (model, *words, *map(section.symbol, names)))
    for op in members(module, "spirv.ExecutionMode"):
        mode = enum_value("ExecutionMode", required(op, "execution_mode"))
        values = (value % 2**32 for value in integers(op.get("values")))
        yield Instruction("OpExecutionMode", (*section.referred(op.get("fn")), mode, *values))


def _is_listed(variable: Operation, version: tuple[int, int]) -> bool:
    pointer = modern(declared_type(variable))
    return version >= FULL_INTERFACES or (
        isinstance(pointer, PointerType) and pointer.storage_class in STAGE_CLASSES
    )
