"""Why a SPIR-V module computes something else after a pass, a round trip or its conversion to LLVM."""

import re
from collections.abc import Sequence

import numpy as np

from spvcheck.families import meaning_departure
from spvcheck.families.modules import llvm_causes
from spvcheck.ir.builtin import FloatType, IntegerType, lane_of
from spvcheck.ir.program import Operation, Value, walk
from spvcheck.ir.spirv_module import TO_LLVM, ModuleCase
from spvcheck.oracles import llvm_conversion
from spvcheck.oracles.llvm_conversion import TriedCall
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.definition import Bits
from spvcheck.semantics.ops.reals import format_of
from spvcheck.triage import input_conditions
from spvcheck.triage.departure import Departure, enumerated, instead
from spvcheck.triage.experiment import FEWEST_VALUES
from spvcheck.triage.input_conditions import Operand

_DECORATION = re.compile(r"^ *OpDecorate \S+ (.*)", re.MULTILINE)


def of_binary(assembly: str, failure: Failure) -> Departure | None:
    decorations = list(dict.fromkeys(_DECORATION.findall(assembly)))
    given = f" that a {decorations[0]} decoration gives" if len(decorations) == 1 else ""
    return meaning_departure.lost("A round trip through MLIR", failure, given)


def of_module(case: ModuleCase, failure: Failure, toolchain: Toolchain) -> Departure | None:
    if not case.converts:
        return meaning_departure.departure(case.module, case.passes, failure)
    if llvm_causes.FOLDED in failure.evidence:
        return None
    if ops := meaning_departure.telling_ops(case.module):
        return _of_op(case, ops[-1], failure, toolchain) if len(ops) == 1 else None
    accesses = [op for op in walk(case.module) if op.name in ENTRIES and ENTRIES[op.name].access]
    if not accesses or not (types := sorted(llvm_causes.layouts(case.module))):
        return None
    name, given, emitted = accesses[-1].name, enumerated(types), failure.evidence["emitted"]
    if not failure.key:
        said = f"gives {name} the wrong address, given {given}"
    elif "SIG" in failure.key and "struct<packed" in emitted and "alignment" not in emitted:
        said = f"packs {given}, but lowers {name} as if its members were aligned"
    else:
        said = f"lowers {name} to code that is {failure.key}, given {given}"
    return Departure(name, TO_LLVM, said, "address")


@np.errstate(all="ignore")
def _of_op(case: ModuleCase, op: Operation, failure: Failure, toolchain: Toolchain) -> Departure:
    name = failure.evidence["function"]
    arguments = next(
        (one.entry.arguments for one in walk(case.module) if one.is_function and one.symbol == name), ()
    )
    calls = llvm_conversion.tried_calls(case.module, failure.evidence["emitted"], name, toolchain)
    operands = [
        _operand(one, [call.arguments[arguments.index(one)] for call in calls]) if one in arguments else None
        for one in op.operands
    ]
    wrong = [call for call in calls if call.wrong]
    condition = input_conditions.condition(np.array([bool(call.wrong) for call in calls]), operands)
    is_fixed = condition and wrong[1:] and len({call.wrong[0] for call in wrong if call.wrong}) == 1
    plain = f"does not give {failure.expected}" if is_fixed else f"gives {instead(failure)}"
    if (
        len(wrong) == 1 and not condition and isinstance(op.result.type, IntegerType)
    ):  # Too few for a condition, so the operands have to speak.
        values = [str(one.s[calls.index(wrong[0])].flat[0]) for one in operands if isinstance(one, Bits)]
        plain += f" for {enumerated(values)}" * (len(values) == len(operands))
    kind, said = _bits_at_fault(wrong) or ("", plain)
    if op.get("fp_rounding_mode") and not re.search("round|constrained", failure.evidence["emitted"]):
        kind, said, condition = "attribute-ignored", "ignores its rounding mode", ""
    subject = f"{op.name}, converted to LLVM,"
    return Departure(op.name, subject, said, kind, condition, (len(wrong), len(calls)))


def _operand(value: Value, rows: Sequence[Sequence[int]]) -> Operand | None:
    scalar, bits = lane_of(value.type), np.array(rows, object)
    if rows and isinstance(scalar, FloatType):
        return format_of(scalar).from_bits(bits)
    return Bits(bits, scalar.width) if rows and isinstance(scalar, IntegerType) else None


def _bits_at_fault(calls: list[TriedCall]) -> tuple[str, str] | None:
    pairs = {call.wrong for call in calls if call.wrong}
    if len({right for right, _ in pairs}) < FEWEST_VALUES:
        return None
    if all(right & got == right for right, got in pairs):
        return "bits-set", "sets bits that it must leave clear"
    if all(right & got == got for right, got in pairs):
        return "bits-cleared", "clears bits that it must set"
    return None
