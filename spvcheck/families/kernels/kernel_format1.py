"""Kernels as format 1 stored them: a list of ops, among which some stood for inputs, outputs and buffers."""

from typing import Any

from spvcheck.errors import InputError
from spvcheck.ir.case import Json
from spvcheck.ir.kernel import kernel
from spvcheck.ir.parser import parse_type
from spvcheck.ir.printer import stored_text
from spvcheck.ir.program import Block, Operation, Value, function
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.attributes import DYNAMIC, Hints, Variant
from spvcheck.semantics.ops.fastmath import takes_flags, with_flags


def upgraded(case: Json) -> Json:
    known = {int(number): Value(int(number), parse_type(text)) for number, text in case["types"].items()}
    callees: list[Operation] = []

    def values(holder: Json, field: str) -> tuple[Value, ...]:
        return tuple(known[number] for number in holder.get(field, ()))

    def block(region: Json, end: str) -> Block:
        ops = (*map(operation, region["ops"]), Operation(end, values(region, "yields")))
        return Block(values(region, "arguments"), ops)

    def operation(op: Json) -> Operation:
        if op["name"] not in ENTRIES:
            raise InputError(f"there is no op {op['name']}")
        entry, given = ENTRIES[op["name"]], op.get("attributes", [])
        ends = ("scf.condition" if entry.name == "scf.while" else "scf.yield", "scf.yield")
        blocks = list(map(block, op.get("regions", ()), ends))
        attribute: Any = [DYNAMIC if one == "?" else one for one in given]
        if entry.name == "func.call":
            body, attribute = blocks.pop(), f"callee{len(callees)}"
            callees.append(function(attribute, body.arguments, body.body, body.yields))
        elif isinstance(entry.attribute, Variant):
            attribute = given[0] if given else None
        elif isinstance(entry.attribute, Hints):
            attribute = tuple(tuple(text.split(" = ", 1)) for text in given)
        made = entry.make(
            values(op, "operands"), values(op, "results"), attribute, [(one,) for one in blocks]
        )
        return with_flags(made, given) if takes_flags(entry) and not entry.attribute else made

    supplied = [op for op in case["ops"] if op["name"] in ("input", "argument")]
    ops = [operation(op) for op in case["ops"] if op["name"] not in ("input", "argument", "output")]
    results = [value for op in case["ops"] if op["name"] == "output" for value in values(op, "operands")]
    module = kernel([value for op in supplied for value in values(op, "results")], ops, results, callees)
    ranges = {str(op["results"][0]): op["attributes"] for op in supplied if "attributes" in op}
    rest = {name: field for name, field in case.items() if name not in ("types", "ops")}
    return {"program": stored_text(module), "ranges": ranges, **rest}
