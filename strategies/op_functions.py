"""Modules of one function, which applies one op to its parameters."""

from dataclasses import replace

from spvcheck.ir.builtin import Type
from spvcheck.ir.program import Block, Operation, Value, signature, types_of
from spvcheck.semantics.ops.spirv_signatures import OpSignature, SpirvOp
from spvcheck.strategies import combinators as st
from spvcheck.strategies.module_builder import ModuleBuilder, spirv
from spvcheck.strategies.spirv_instances import Knows, OpInstances

MODELS = (("Logical", "GLSL450"), ("Physical64", "OpenCL"))


def plainest(entry: SpirvOp, typing: OpSignature) -> Operation:
    """With the first value of each attribute."""
    b = ModuleBuilder.empty()
    operands, results = tuple(map(b.value, typing.operands)), map(b.value, filter(None, [typing.result]))
    op = Operation(entry.name, operands, tuple(results), attributes=typing.attributes)
    for name, values in entry.choices.items():
        op = op.set(name, next((one.text for one in values if one.accepts(typing)), None))
    return _holding(b, operands, [op])


@st.composite
def op_functions(draw: st.DrawFn, *, knows: Knows) -> Operation:
    """Nothing follows the op that could hide a wrong result."""
    b, parameters = ModuleBuilder.empty(*draw(st.sampled_from(MODELS))), list[Value]()
    ops = OpInstances(draw, b, "", knows)

    def parameter(type: Type) -> Value:
        parameters.append(b.value(type))
        return parameters[-1]

    if choice := ops.choose(uniform=False):
        ops.write(*choice, parameter)
    return _holding(b, tuple(parameters), b.ops)


def _holding(b: ModuleBuilder, parameters: tuple[Value, ...], ops: list[Operation]) -> Operation:
    results = ops[-1].results if ops else ()
    body = Block(parameters, (*ops, spirv("ReturnValue" if results else "Return", results)))
    type = signature(types_of(parameters), types_of(results))
    b.add(replace(spirv("func", sym_name='"f"', function_type=type, function_control="None"), regions=((body,),)))
    return b.module
