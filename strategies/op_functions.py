"""Small modules that try one thing: an op on a function's parameters, or a type in one place."""

from spvcheck.ir.builtin import Type
from spvcheck.ir.program import Operation, Value, references, types_of, walk
from spvcheck.ir.spirv_dialect import ArrayType, PointerType
from spvcheck.semantics.ops.branches import Edge
from spvcheck.semantics.ops.spirv_branches import branch, edges
from spvcheck.semantics.ops.spirv_signatures import SpirvOp
from spvcheck.strategies import combinators as st
from spvcheck.strategies import dialect_types as dialect
from spvcheck.strategies.module_builder import ModuleBuilder, spirv
from spvcheck.strategies.spirv_instances import Knows, OpInstances

_MODELS = (("Logical", "GLSL450"), ("Physical64", "OpenCL"))
_PLACES = ("global", "global", "parameter", "pointer", "result", "variable")


@st.composite
def op_functions(
    draw: st.DrawFn, *, knows: Knows, count: int = 1, executable: bool = True, favoured: tuple[str, ...] = ()
) -> Operation:
    """Each function returns its op's result, so nothing can hide a wrong one.

    Most operands are not kept within a domain: whoever calls them must leave out the undefined inputs.
    """
    b, parameters = ModuleBuilder.empty(*draw(st.sampled_from(_MODELS))), list[Value]()
    lanes = None if draw(st.rarely(4)) else ()
    ops = OpInstances(draw, b, "", knows, executable=executable, known=lambda value: lanes, favoured=favoured)

    def parameter(type: Type) -> Value:
        parameters.append(b.value(type))
        return parameters[-1]

    for number in range(count):
        if choice := ops.choose():
            b.begin()
            parameters.clear()
            first = next(map(parameter, choice[1].operands), None)
            results = list(filter(None, [ops.write(*choice, parameter, first)]))
            b.end(spirv("ReturnValue" if results else "Return", results))
            b.add(b.define(f"f{number}", parameters, types_of(results)))
    return b.module


def _is_physical(type: Type) -> bool:
    """A physical pointer, or a pointer to one or an array of them."""
    if isinstance(type, PointerType):
        return type.storage_class == "PhysicalStorageBuffer" or _is_physical(type.pointee)
    return isinstance(type, ArrayType) and _is_physical(type.element)


@st.composite
def type_uses(draw: st.DrawFn) -> Operation:
    """Any type of the dialect: of a global, in a signature or of a variable."""
    b, type, place = ModuleBuilder.empty(), draw(dialect.dialect_types()), draw(st.sampled_from(_PLACES))
    pointer = PointerType(type, draw(st.sampled_from(("Private", "StorageBuffer", "Input", "Output"))))
    if place in ("parameter", "pointer") and _is_physical(type):
        place = "result"  # A parameter would have to say whether it aliases.
    inputs = [type] if place == "parameter" else [pointer] if place == "pointer" else []
    variables = [b.variable("g0", pointer)] if place == "global" else []
    with b.function("f", inputs, type if place == "result" else None) as arguments:
        usable: list[Operation | Value] = [*variables, *arguments]
        for used in [b.local(type)] if place == "variable" else usable:
            b.use(used, draw(st.sampled_from(("mention", "load", "load whole"))))
    return b.module


def plainest(entry: SpirvOp) -> Operation:
    """With its first typing, and the first value of each attribute."""
    b, typing = ModuleBuilder.empty(), entry.signatures[0]
    operands, results = (tuple(map(b.value, filter(None, one))) for one in (typing.operands, [typing.result]))
    op = Operation(entry.name, operands, results, attributes=typing.attributes)
    for name, values in entry.choices.items():
        op = op.set(name, next((one.text for one in values if one.accepts(typing)), None))
    return op


def isolated(op: Operation, module: Operation, *, terminates: bool = False) -> Operation:
    """A module of an op without regions, the constants among its operands, and the symbols that it names."""
    b, needed = ModuleBuilder(module.holding([op])), [op]
    symbols = {one.symbol: one for one in module.entry.ops if one.symbol and not one.regions}
    for one in needed:
        needed += [symbols[name] for name in references(one) if name in symbols]
    b.module = module.holding(dict.fromkeys(reversed(needed if op.symbol else needed[1:])))
    if op.symbol:
        return b.module
    constants = [one for one in walk(module) if one.get("value") and one.result in op.operands]
    b.ops = constants
    b.end(branch(Edge("^start", ())))
    b.start("^start")
    b.ops = [] if terminates else [op]
    b.end(op if terminates else spirv("Return"))
    for label, passed in dict(edges(op) if op.successors else ()).items():
        b.start(label, types_of(passed))
        b.end(spirv("Return"))
    given = [one for one in dict.fromkeys(op.operands) if all(one != made.result for made in constants)]
    b.add(b.define("isolated", given, ()))
    return b.module
