"""What is unusual about the types and operands of a least input. Reduction kept it, so the fault needs it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from spvcheck.ir import spirv_dialect as spirv
from spvcheck.ir.builtin import F64, I1, I32, I64, FloatType, IntegerType, Type, VectorType
from spvcheck.ir.program import Operation, defined_by, walk
from spvcheck.ir.spirv_module import is_spirv, variables
from spvcheck.triage.titles.phrases import a, listed, type_name

_ARRAYS = spirv.ArrayType | spirv.RuntimeArrayType
_NOUNS = {spirv.StructType: "struct", spirv.ArrayType: "array", spirv.RuntimeArrayType: "runtime array"}


def oddities(module: Operation) -> Iterator[str]:
    """The most telling first."""
    ops = list(walk(module))
    declared = [one for op in ops if op.is_module and op.blocks for one in variables(op).values()]
    written = [*declared, *(value.type for op in ops for value in defined_by(op))]
    types = list(dict.fromkeys(part for whole in written for part in spirv.walk(whole)))
    yield from _of_aliases(ops)
    yield from _of_sharing(types, ops)
    for type in types:
        yield from _of_nesting(type)
    for op in ops:
        yield from _of_op(op)
    targets = "".join(op.get("spirv.target_env") or "" for op in ops)
    is_source = not any(map(is_spirv, ops))
    for type, capability in ((I64, "Int64"), (F64, "Float64")):
        if is_source and type in types and capability not in targets:
            yield f"a target without {capability}"


def _of_aliases(ops: Sequence[Operation]) -> Iterator[str]:
    for module in (op for op in ops if op.is_module and op.blocks):
        aliased = {op.symbol for op in module.entry.ops if op.get("aliased") is not None}
        pointers = [one for name, one in variables(module).items() if name in aliased]
        if pointers[1:]:
            yield f"aliased buffers of {listed(str(spirv.last_leaf(one.pointee)[1]) for one in pointers)}"


def _of_sharing(types: Sequence[Type], ops: Sequence[Operation]) -> Iterator[str]:
    """Types that are one in a binary, or one type in two roles."""
    for type in types:
        if isinstance(type, VectorType) and isinstance(type.element, IntegerType):
            signless = replace(type, element=IntegerType(type.element.width))
            if type.element.signedness == "u" and signless in types:
                yield f"both {type} and {signless}"
    classes = defaultdict(list)
    for type in types:
        if isinstance(type, spirv.PointerType) and isinstance(type.pointee, spirv.StructType):
            classes[type.pointee].append(type.storage_class)
    yield from (f"one struct in both {listed(names)}" for names in classes.values() if names[1:])
    # A scalar argument of an entry point becomes a block of one member.
    arguments = (
        one.type for op in ops if op.is_function and op.get("arg_attrs") for one in op.entry.arguments
    )
    blocks = {*classes, *(spirv.StructType((spirv.StructMember(one, 0),)) for one in arguments)}
    if any(spirv.without_arrays(part) in blocks for block in classes for part in spirv.parts(block)):
        yield "one struct that is both a block and a part of another"


def _of_nesting(type: Type) -> Iterator[str]:
    if not (outer := _NOUNS.get(type.__class__)):
        return
    for part in spirv.parts(type):
        if isinstance(spirv.without_arrays(part), spirv.StructReference):
            yield "a struct that holds itself by value"
        elif isinstance(part, spirv.PointerType):
            is_own = isinstance(part.pointee, spirv.StructReference)
            yield "a recursive struct" if is_own else f"a pointer inside {a(outer)}"
        elif isinstance(part, spirv.StructType) and part.name:
            yield f"a named struct inside {a(outer)}"
        elif isinstance(part, spirv.StructType) and any(one.decorations for one in part.members):
            yield f"a struct with a decorated member inside {a(outer)}"
        elif isinstance(part, _ARRAYS) and isinstance(type, _ARRAYS) and _is_padded(part):
            yield f"an array with a padded stride inside {a(outer)}"


def _is_padded(array: spirv.ArrayType | spirv.RuntimeArrayType) -> bool:
    element = array.element
    return isinstance(element, IntegerType | FloatType) and 8 * (array.stride or 0) > element.width


def _of_op(op: Operation) -> Iterator[str]:
    made = op.result.type if op.results else None
    tensor = re.search(r"tensor<((?:\d+x)+)[a-z]\w*>$", op.get("value") or "")
    if tensor and isinstance(made, spirv.ArrayType) and isinstance(made.element, spirv.ArrayType):
        rank = tensor[1].count("x")
        yield f"a {'flat' if rank == 1 else f'{rank}-D'} tensor as the constant of a nested array"
    if op.successors[1:] and op.operands and op.operands[0].type not in (I1, I32):
        sign = " with a negative literal" * ("-" in (op.get("literals") or ""))
        yield f"{op.name} on {op.operands[0].type}{sign}"
    if (indices := op.get("indices")) and op.operands:
        outer = part = op.operands[-1].type
        for index in map(int, re.findall(r"(\d+) :", indices)[:-1]):
            if inner := spirv.parts(part):  # A type in an older release's spelling is kept as its text.
                part = inner[index if isinstance(part, spirv.StructType) else 0]
        if isinstance(part, VectorType) and outer.__class__ in _NOUNS:
            yield f"an index into a vector inside {a(_NOUNS[outer.__class__])}"
    if op.is_function and "<Import>" in (op.get("linkage_attributes") or ""):
        yield "an imported function with a body"
    is_idle = op.is_function and not op.blocks[1:] and not op.entry.body
    if is_idle and (control := re.search(r"<(?!None)(.+)>", op.get("function_control") or "")):
        yield f"a function that is {control[1]}"
    if op.is_function and len(op.blocks) == 3 and op.blocks[1].ops == op.blocks[2].ops:
        yield "two equal blocks"
    passed = (one.type for block in op.blocks[1:] for one in block.arguments) if op.is_function else ()
    yield from (f"a block argument of type {type_name(str(one))}" for one in passed if one not in (I1, I32))
