"""Reductions of text: types (the same way wherever they occur), attributes, the target and the passes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from spvcheck.compilers.recipe import Optimize, Step
from spvcheck.families.files import editing
from spvcheck.families.files.cutting import runs
from spvcheck.families.files.editing import SCALAR
from spvcheck.families.files.file_case import TARGET
from spvcheck.ir import brackets
from spvcheck.ir.program import Attributes, Operation, Value, defined_by, walk

_LADDERS = (("i32", "i8", "i16", "i64"), ("f32", "f16", "f64"))
_NUMBER = re.compile(r"(?:(?<![\w.])|(?<=[\d?\]]x))\d+(?![\d.])")
_SHAPE = re.compile(r"\b(vector|memref|tensor)<((?:(?:\d+|\?|\[\d+\])x)*)")
_TYPED = ("value", "function_type", "type", "initial_value", "default_value")
_STRUCTURAL = re.compile(
    r"function_type|sym_name|workgroup_attributions|(?:operand|result)_?[sS]egment_?[sS]izes"
)
_FINISHING = re.compile(r"lower-abi-attrs|update-vce|--pass-pipeline")
_ACCESSES = (".load", ".store", ".atomic_rmw")
# Longer texts are constants, which become zero as a whole or stay.
LONGEST = 2000


def oddness(scalar: str) -> int:
    return next(
        (ladder.index(scalar) for ladder in _LADDERS if scalar in ladder), 0 if scalar == "index" else 4
    )


def shorter(text: str) -> Iterator[str]:
    """Without some items of one of its lists, the outer lists first."""
    for spans in reversed(list(brackets.lists(text))[:-1]):
        for run in runs(spans):
            kept = ",".join(text[start:end] for start, end in spans if (start, end) not in run)
            yield text[: spans[0][0]] + kept.strip() + text[spans[-1][1] :]


def lower_numbers(text: str) -> Iterator[str]:
    for found in _NUMBER.finditer(text):
        number = int(found[0])
        for lower in dict.fromkeys((1, 2, 4, number // 2)):
            if 0 < lower < number:
                yield f"{text[: found.start()]}{lower}{text[found.end() :]}"


def types_in(module: Operation) -> list[str]:
    found = [value.type for op in walk(module) for value in defined_by(op)]
    found += [text for op in walk(module) if (text := op.get("type"))]
    return list(dict.fromkeys(found))


def shapes(module: Operation, *, vectors: bool) -> Iterator[Operation]:
    """Plainer layouts, memory spaces, ranks and sizes."""
    types = [type_ for type_ in types_in(module) if vectors or not type_.startswith("vector")]
    for old in types:
        for new in _plainer(old):
            yield retype(module, lambda text, old=old, new=new: text.replace(old, new))  # type: ignore[misc]
    # Vectors of one shape, whatever their elements, usually have to change together.
    for shape in dict.fromkeys(found[0] for type_ in types for found in _SHAPE.finditer(type_)):
        if vectors and shape.startswith("vector"):
            pattern = re.compile(re.escape(shape) + r"([a-z]\w*)>")
            for template in (r"\1", r"vector<2x\1>", r"vector<1x\1>"):
                yield retype(module, lambda text, old=pattern, new=template: old.sub(new, text))  # type: ignore[misc]


def _plainer(type_: str) -> Iterator[str]:
    if shape := _SHAPE.match(type_):
        sizes, rest = shape[2].split("x")[:-1], type_[shape.end() :]
        element = "".join(brackets.items(rest[:-1])[:1])
        for fewer in ([], ["1"], sizes[1:], [size.strip("[]").replace("?", "1") for size in sizes]):
            for tail in (f"{element}>", rest):
                yield f"{shape[1]}<{''.join(f'{size}x' for size in fewer)}{tail}"
    if "<" in type_ and len(type_) < LONGEST:
        yield from shorter(type_)
        yield from SCALAR.findall(type_)[:1]
        yield from lower_numbers(type_)
        # A nested type, such as a struct's member, may be a scalar instead.
        for found in list(re.finditer(r"(?:![\w.]+|vector|complex)<", type_[1:])):
            yield f"{type_[: found.start() + 1]}f32{type_[brackets.closing(type_, found.end()) :]}"


def overruns(module: Operation) -> int:
    """How many accesses plainly leave their memref. A reduction must not make a file undefined."""
    constants = {
        op.results[0]: int(number[0])
        for op in walk(module)
        if op.results and (number := re.match(r"\d+(?= : index)", op.get("value") or ""))
    }
    found = 0
    for op in walk(module):
        for place, memref in enumerate(op.operands):
            if op.name.endswith(_ACCESSES) and (sizes := _sizes(memref.type, "memref")):
                reach = [constants.get(index, 0) + 1 for index in op.operands[place + 1 :]]
                lanes = _sizes((op.results or op.operands)[0].type, "vector")
                if reach and lanes and "vector" not in memref.type:
                    reach[-1] += lanes[-1] - 1
                found += any(needed > size for needed, size in zip(reach, sizes, strict=False))
    return found


def _sizes(type_: str, kind: str) -> list[int]:
    shape = _SHAPE.match(type_)
    sizes = shape[2].split("x")[:-1] if shape and shape[1] == kind else []
    return [int(size) if size.isdigit() else 2**63 for size in sizes]


def elements(module: Operation) -> Iterator[Operation]:
    for old in dict.fromkeys(scalar for type_ in types_in(module) for scalar in SCALAR.findall(type_)):
        for new in _LADDERS["i" not in old][: oddness(old)]:

            def change(text: str, old: str = old, new: str = new) -> str:
                return SCALAR.sub(lambda found: new if found[0] == old else found[0], text)

            yield retype(module, change)


def retype(module: Operation, change: Callable[[str], str]) -> Operation:
    def values(old: tuple[Value, ...]) -> tuple[Value, ...]:
        return tuple(Value(value.id, change(value.type)) for value in old)

    def typed(pairs: Attributes) -> Attributes:
        return tuple((name, change(text) if name in _TYPED else text) for name, text in pairs)

    def one(op: Operation) -> Operation:
        new = replace(
            op.with_blocks(lambda block: replace(block, arguments=values(block.arguments))),
            operands=_with_fewer_indices(op.operands, values(op.operands)),
            results=values(op.results),
            properties=typed(op.properties),
            attributes=typed(op.attributes),
        )
        if new.results != op.results and (value := op.get("value")) and not re.match(r"[-\d.e+]+ :", value):
            return new.set("value", editing.zero(new.results[0].type) or new.get("value"))
        return new

    return editing.map_ops(module, one)


def _with_fewer_indices(old: tuple[Value, ...], new: tuple[Value, ...]) -> tuple[Value, ...]:
    """A memref or tensor that has lost dimensions loses as many of the indices that follow it."""
    kept, spare = [], 0
    for before, after in zip(old, new, strict=True):
        if spare > 0 and after.type == "index":
            spare -= 1
            continue
        kept.append(after)
        was, now = _SHAPE.match(before.type), _SHAPE.match(after.type)
        spare = was[2].count("x") - now[2].count("x") if was and now and was[1] != "vector" else 0
    return tuple(kept)


def attributes(module: Operation, *, targets: bool, requirements: bool) -> Iterator[Operation]:
    """Fewer and plainer attributes. `targets` and `requirements` say whether those may change too."""

    def may_change(name: str, text: str) -> bool:
        if _STRUCTURAL.fullmatch(name) or text.endswith("<none>"):
            return False
        return targets if TARGET.fullmatch(name) else requirements or name != "vce_triple"

    def changed(op: Operation, new: Operation) -> Operation:
        return new if op is module else editing.rewrite(module, {id(op): [new]})

    found = [
        (op, pair) for op in walk(module) for pair in (*op.properties, *op.attributes) if may_change(*pair)
    ]
    for run in runs(list(dict.fromkeys(name for _, (name, _) in found if name not in _TYPED))):

        def stripped(op: Operation, names: tuple[str, ...] = tuple(run)) -> Operation:
            for name in names:
                op = op.set(name, None)
            return op

        yield editing.map_ops(module, stripped)
    for op, (name, text) in found:
        if name == "value" and op.results:
            yield changed(op, op.set(name, editing.zero(op.results[0].type) or text))
        elif name not in _TYPED:
            yield changed(op, op.set(name, None))
            if len(text) < LONGEST:
                numbers = lower_numbers(text) if "workgroup_size" in text or "local_size" in text else ()
                for new in (*shorter(text), *numbers):
                    yield changed(op, op.set(name, new))


def passes(steps: tuple[Step, ...], *, finished: bool) -> Iterator[tuple[Step, ...]]:
    """Fewer passes and options. A valid binary must be `finished` by the ABI and VCE passes: keep those."""

    def needed(arguments: tuple[str, ...]) -> list[str]:
        return [name for name in _FINISHING.findall(" ".join(arguments)) if finished or name.startswith("-")]

    for number, step in enumerate(steps):
        if isinstance(step, Optimize):
            for arguments in _fewer_arguments(step.arguments):
                if needed(arguments) == needed(step.arguments):
                    yield (*steps[:number], Optimize(arguments), *steps[number + 1 :])


def _fewer_arguments(arguments: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for run in runs(range(len(arguments))):
        yield tuple(argument for number, argument in enumerate(arguments) if number not in run)
    for number, argument in enumerate(arguments):
        name, _, value = argument.partition("=")
        # The brackets make a list of the passes where the release has no anchor around them.
        changed = [f"{name}={new[1:-1]}" for new in shorter(f"({value})")] if "pipeline" in name else [name]
        for new in changed:
            if not new.endswith("=") and "()" not in new:
                yield (*arguments[:number], new.replace("{}", ""), *arguments[number + 1 :])
