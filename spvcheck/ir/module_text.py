"""Prints modules as MLIR 22 reads them."""

import re
from collections.abc import Iterator
from itertools import count
from string import Template
from textwrap import indent

from spvcheck.ir.builtin import FloatType, IntegerType, Type, VectorType
from spvcheck.ir.modules import (
    STAGE_CLASSES,
    Argument,
    Call,
    Function,
    Global,
    Module,
    ModuleCase,
    Snippet,
    SpecConstant,
    Use,
)
from spvcheck.ir.snippets import TEMPLATES
from spvcheck.ir.spirv_dialect import (
    ArrayType,
    MatrixType,
    PointerType,
    RuntimeArrayType,
    StructReference,
    StructType,
)
from spvcheck.ir.target import Target

_USELESS_TARGET = Target((1, 0), frozenset())
_LOCAL_VALUE = re.compile(r"%([a-z])\b")


def case_text(case: ModuleCase) -> str:
    attribute = f" attributes {{spirv.target_env = {case.target}}}"
    own = attribute if case.placement in ("module", "shadowing") else ""
    triple = "" if case.deduces else f" requires {case.target.vce}"
    module = case.module
    text = _region(f"spirv.module {module.addressing} {module.memory_model}{triple}{own}", _members(module))
    if case.placement == "distant":
        text = _region("builtin.module", [text])
    outer = {
        "enclosing": attribute,
        "distant": attribute,
        "shadowing": f" attributes {{spirv.target_env = {_USELESS_TARGET}}}",
    }
    return _region("module" + outer.get(case.placement, ""), [text]) + "\n"


def snippet_text(snippet: Snippet, returning: str = "spirv.Return") -> str:
    text = TEMPLATES[snippet.name].text
    if "%x" in text:
        text = "$constant\n" + text
    pieces = {"T": str(snippet.type), "return": returning}
    if "$constant" in text:
        pieces["constant"] = f"%x = spirv.Constant {_constant(snippet.type, count(1))}"
    if "$dense" in text:
        pieces["dense"] = f"%x = spirv.Constant {_dense(snippet.type)}"
    if "$inserts" in text:
        pieces["inserts"] = "\n".join(_inserts(snippet.type))
    return Template(text).substitute(pieces)


def members_of(type: Type) -> list[Type]:
    """The types of the values that a composite value is built from."""
    match type:
        case VectorType():
            return [type.element] * type.lanes
        case ArrayType():
            return [type.element] * type.length
        case MatrixType():
            return [type.column] * type.columns
        case StructType():
            return [member.type for member in type.members]
    return []


def _region(head: str, lines: list[str]) -> str:
    return "\n".join([head + " {", *(indent(line, "  ") for line in lines), "}"])


def _members(module: Module) -> list[str]:
    lines = [line for constant in module.constants for line in _spec_constant(constant)]
    lines += map(_global, module.globals)
    lines += (_function(function, module) for function in module.functions)
    for function in module.functions:
        if function.entry and not function.entry.by_abi:
            interface = (
                used for used in module.used_globals(function) if used.type.storage_class in STAGE_CLASSES
            )
            names = ", ".join([f"@{function.name}", *(f"@{one.name}" for one in interface)])
            lines.append(f'spirv.EntryPoint "{function.entry.model}" {names}')
            for mode, *operands in map(str.split, function.entry.modes):
                lines.append(", ".join([f'spirv.ExecutionMode @{function.name} "{mode}"', *operands]))
    return lines


def _spec_constant(constant: SpecConstant) -> Iterator[str]:
    members = members_of(constant.type)
    name = f"{constant.name}_part" if members else constant.name
    spec_id = "" if constant.spec_id is None else f" spec_id({constant.spec_id})"
    value = _constant(members[0] if members else constant.type, count(1))
    yield f"spirv.SpecConstant @{name}{spec_id} = {value}"
    if members:
        names = ", ".join([f"@{name}"] * len(members))
        yield f"spirv.SpecConstantComposite @{constant.name} ({names}) : {constant.type}"


def _global(variable: Global) -> str:
    words = [f"spirv.GlobalVariable @{variable.name}"]
    if variable.initializer:
        words.append(f"initializer(@{variable.initializer})")
    if variable.binding is not None:
        words.append(f"bind(0, {variable.binding})")
    elif variable.built_in:
        words.append(f'built_in("{variable.built_in}")')
    if variable.decorations:
        words.append(f"{{{', '.join(variable.decorations)}}}")
    return " ".join([*words, f": {variable.type}"])


def _argument(argument: Argument) -> str:
    text = f"%{argument.name}: {argument.type}"
    if argument.binding is None:
        return text
    storage_class = "" if isinstance(argument.type, PointerType) else ", StorageBuffer"
    abi = f"#spirv.interface_var_abi<(1, {argument.binding}){storage_class}>"
    return f"{text} {{spirv.interface_var_abi = {abi}}}"


def _function(function: Function, module: Module) -> str:
    head = f"spirv.func @{function.name}({', '.join(map(_argument, function.arguments))})"
    lines, returning = [], "spirv.Return"
    if function.result is not None:
        head += f" -> {function.result}"
        lines.append(f"%result = spirv.Undef : {function.result}")
        returning = f"spirv.ReturnValue %result : {function.result}"
    head += f' "{function.control}"'
    if function.entry and function.entry.by_abi:
        head += " attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [2, 1, 1]>}"
    for number, statement in enumerate(function.body):
        match statement:
            case Snippet():
                text = snippet_text(statement, returning)
            case Use():
                text = "\n".join(_use(statement, function, module))
            case Call():
                text = "\n".join(_call(next(one for one in module.functions if one.name == statement.name)))
        lines.append(_LOCAL_VALUE.sub(rf"%\1_{number}", text).replace("%part", f"%part{number}_"))
    return _region(head, [*lines, returning])


def _call(callee: Function) -> Iterator[str]:
    types = [argument.type for argument in callee.arguments]
    yield from (f"%part{place} = spirv.Undef : {type}" for place, type in enumerate(types))
    values = ", ".join(f"%part{place}" for place in range(len(types)))
    call = f"spirv.FunctionCall @{callee.name}({values}) : ({', '.join(map(str, types))})"
    yield f"{call} -> ()" if callee.result is None else f"%r = {call} -> {callee.result}"


def _use(use: Use, function: Function, module: Module) -> Iterator[str]:
    named: list[Global | SpecConstant | Argument] = [*function.arguments, *module.globals, *module.constants]
    used = next(one for one in named if one.name == use.name)
    value = "%p"
    match used:
        case Global():
            yield f"%p = spirv.mlir.addressof @{used.name} : {used.type}"
        case SpecConstant():
            yield f"%p = spirv.mlir.referenceof @{used.name} : {used.type}"
        case Argument():
            value = f"%{used.name}"
    if not isinstance(used.type, PointerType):
        yield f"%v = spirv.Variable : !spirv.ptr<{used.type}, Function>"
        yield f'spirv.Store "Function" %v, {value} : {used.type}'
    elif use.how != "mention":
        yield from _access(value, used.type, use)


def _access(value: str, pointer: PointerType, use: Use) -> Iterator[str]:
    path, leaf = ([], pointer.pointee) if use.how == "load whole" else last_leaf(pointer.pointee)
    if path:
        yield from (f"%part{depth} = spirv.Constant {index} : i32" for depth, index in enumerate(path))
        indices = "".join(f", %part{depth}" for depth in range(len(path)))
        signature = f"({pointer}{', i32' * len(path)}) -> {PointerType(leaf, pointer.storage_class)}"
        yield f'%q = "spirv.AccessChain"({value}{indices}) : {signature}'
        value = "%q"
    yield f'%v = spirv.Load "{pointer.storage_class}" {value} : {leaf}'
    if use.how == "store":
        yield f'spirv.Store "{pointer.storage_class}" {value}, %v : {leaf}'


def last_leaf(type: Type, enclosing: tuple[StructType, ...] = ()) -> tuple[list[int], Type]:
    """The indices that lead to the last part of a type that is no array or struct, and that part."""
    match type:
        case ArrayType() | RuntimeArrayType():
            index, part = 0, type.element
        case StructType(members=[*_, last]):
            index, part, enclosing = len(type.members) - 1, last.type, (*enclosing, type)
        case PointerType(pointee=StructReference(name)):
            return [], PointerType(next(one for one in enclosing if one.name == name), type.storage_class)
        case _:
            return [], type
    path, leaf = last_leaf(part, enclosing)
    return [index, *path], leaf


def _literal(scalar: Type, number: int) -> str:
    if isinstance(scalar, FloatType):
        return f"{number % 100}.5"
    if isinstance(scalar, IntegerType) and scalar.width == 1:
        return "true" if number % 2 else "false"
    return str(number % 100)


def _constant(type: Type, numbers: Iterator[int]) -> str:
    match type:
        case ArrayType():
            return f"[{', '.join(_attribute(part, numbers) for part in members_of(type))}] : {type}"
        case _:
            return _attribute(type, numbers)


def _attribute(type: Type, numbers: Iterator[int]) -> str:
    match type:
        case ArrayType():
            return f"[{', '.join(_attribute(part, numbers) for part in members_of(type))}]"
        case VectorType():
            return (
                f"dense<[{', '.join(_literal(part, next(numbers)) for part in members_of(type))}]> : {type}"
            )
        case IntegerType(width=1):
            return _literal(type, next(numbers))
    return f"{_literal(type, next(numbers))} : {type}"


def _dense(type: Type) -> str:
    """A splat. Nested arrays of scalars are written as one tensor."""
    shape, element = [], type
    while isinstance(element, ArrayType):
        shape.append(element.length)
        element = element.element
    if isinstance(type, VectorType):
        return f"dense<{_literal(type.element, 1)}> : {type}"
    if shape and not isinstance(element, VectorType):
        return f"dense<{_literal(element, 1)}> : tensor<{'x'.join(map(str, shape))}x{element}> : {type}"
    return _constant(type, count(1))


def _inserts(type: Type) -> Iterator[str]:
    yield f"%part0 = spirv.Undef : {type}"
    for place, member in enumerate(members_of(type)):
        yield f"%part{place}v = spirv.Undef : {member}"
        operands = f"%part{place}v, %part{place}[{place} : i32]"
        yield f"%part{place + 1} = spirv.CompositeInsert {operands} : {member} into {type}"
    yield f"%p = spirv.Variable : !spirv.ptr<{type}, Function>"
    yield f'spirv.Store "Function" %p, %part{len(members_of(type))} : {type}'
