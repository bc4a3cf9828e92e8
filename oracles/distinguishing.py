"""Asking z3 for a call on which two binaries differ. Its answer is only an input, which is then run."""

from dataclasses import replace

from spvcheck.ir.builtin import IntegerType
from spvcheck.semantics.spirv.byte_layout import Place, places
from spvcheck.semantics.spirv.calling import Call, CallableBinary
from spvcheck.semantics.spirv.values import Arithmetic, Hazards
from spvcheck.semantics.symbolic.evaluation import ordered
from spvcheck.semantics.symbolic.smt import Solver
from spvcheck.semantics.symbolic.terms import Term, UnmodelledError, any_of, concat, constant, variable

MOST_STEPS = 300
MOST_TERMS = 1_500
EFFORT = 100_000
"""In z3's units: a few hundredths of a second."""


def _byte(memory: str, at: int) -> Term:
    return variable(f"{memory.encode().hex()} {at}", 8)


def _unknown(memory: str, place: Place, bits: int) -> Term:
    """Floats keep their bits, as the solver knows nothing of their arithmetic."""
    if not isinstance(place.type, IntegerType):
        return constant(bits, place.type.width)
    return concat(_byte(memory, place.offset + at) for at in range(place.size)).zext(place.type.width)


def call(first: CallableBinary, second: CallableBinary, usual: Call) -> Call | None:
    """One with the floats of the `usual` call. None if there is none, or if that is not cheap to tell."""
    start = replace(usual, invocation=0)
    try:
        ours, theirs = (
            one.run(start, Hazards(), Arithmetic(), MOST_STEPS, _unknown) for one in (first, second)
        )
    except UnmodelledError:
        return None
    pairs = [
        (memory.read(place), other.read(place))
        for what, memory in ours.outputs.items()
        if (other := theirs.outputs.get(what))
        for place in (*memory.written, *other.written)
    ]
    differs = any_of(~a.eq(b) for a, b in pairs if a is not b and not _is_opaque(a, b))
    claim = ~ours.undefined & (differs | theirs.undefined)
    if len(ordered([claim])) > MOST_TERMS or not (model := Solver(EFFORT).check(claim).model):
        return None

    def solved(memory: str, place: Place, bits: int) -> int:
        usual = bits.to_bytes(place.size, "little")
        chosen = bytes(model.get(_byte(memory, place.offset + at), byte) for at, byte in enumerate(usual))
        return int.from_bytes(chosen, "little") & (1 << place.type.width) - 1

    arguments = tuple(
        tuple(solved(f"argument {number}", *one) for one in zip(places(type_), bits, strict=True))
        for number, (type_, bits) in enumerate(
            zip(first.functions[start.function].held, start.arguments, strict=True)
        )
    )
    memory = {
        name: bytes(model.get(_byte(name, at), byte) for at, byte in enumerate(content))
        for name, content in start.memory.items()
    }
    return replace(start, arguments=arguments, memory=memory)


def _is_opaque(*outputs: Term) -> bool:
    return any(one.op == "opaque" for one in ordered(outputs))
