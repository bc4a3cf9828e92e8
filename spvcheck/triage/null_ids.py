"""Finding the instruction that has the id 0. spirv-val stops at it while parsing, and does not show it."""

from contextlib import suppress
from dataclasses import replace

from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction, MalformedError, enumerants
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.validity import NO_ID, user_of_no_id
from spvcheck.triage.finding import Finding, Reproducer


def with_id_zero(finding: Finding, least: Reproducer, toolchain: Toolchain) -> str:
    """The first in the reproducer's binary, as assembly, if that is the validator's error."""
    if least.at_fault or NO_ID not in finding.failure.message or finding.family == "tensors":
        return ""
    (trace,) = toolchain.mlir.run([replace(least.recipe, binary=finding.recipe.binary)])
    with suppress(MalformedError):
        if one := user_of_no_id(Binary.decode(trace.binary or b"")):
            return _assembly(one)
    return ""


def _assembly(one: Instruction) -> str:
    words = [one.opname]
    for kind, start, end in one.fields():
        if kind == "IdResult":
            words.insert(0, f"%{one.operands[start]} =")
        elif grammar.category(kind) == "Id":
            words.append(f"%{one.operands[start]}")
        elif kind == "LiteralString":
            words.append(f'"{one.string(start)}"')
        else:
            names = "|".join(entry.name for entry in enumerants(kind, one.operands[start]))
            words.append(names or " ".join(map(str, one.operands[start:end])))
    return " ".join(words)
