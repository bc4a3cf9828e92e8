"""Faults in bindings and scopes, planted in a real binary."""

from dataclasses import replace

import pytest
from kernels.building import kernel_of

from spvcheck.compilers.recipe import Trace
from spvcheck.families.kernels import FAMILY
from spvcheck.ir import grammar
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.builtin import I32
from spvcheck.ir.program import Value
from spvcheck.oracles.contract import Contract
from spvcheck.oracles.oracle import Context

VALUE = Value(0, I32)
COPY = kernel_of([], [VALUE])


@pytest.fixture(scope="module")
def binary(toolchain):
    return Binary.decode(FAMILY.compile([COPY], toolchain)[0].binary)


def faults(binary, instructions, toolchain):
    changed = replace(binary, bound=binary.bound + 2, instructions=tuple(instructions))
    found = Contract().check(Context(COPY, Trace((changed.encode(),)), toolchain))
    return [(one.property, one.key, one.message) for one in found]


@pytest.mark.parametrize(
    ("decoration", "change", "message"),
    [
        ("Binding", {}, None),
        ("Binding", {1: 0}, "2 arguments have the binding 0"),
        ("Binding", {1: 2}, "a variable is at set 0 and binding 2, which is no argument's"),
        ("Binding", {1: None}, "argument 1 has no variable at set 0 and binding 1"),
        ("DescriptorSet", {0: 1}, "a variable is at set 1 and binding 1, which is no argument's"),
    ],
)
def test_each_argument_has_its_own_binding(decoration, change, message, binary, toolchain):
    def changed(one):
        if one.opname != "OpDecorate" or one.operands[1] != grammar.enumerant("Decoration", decoration).value:
            return [one]
        number = change.get(one.operands[2], one.operands[2])
        return [] if number is None else [replace(one, operands=(*one.operands[:2], number))]

    found = faults(binary, (new for one in binary.instructions for new in changed(one)), toolchain)
    assert found == ([("own-binding", "", message)] if message else [])


@pytest.mark.parametrize(
    ("opname", "scope", "broken"),
    [
        ("OpAtomicStore", "Device", None),
        ("OpAtomicStore", "Workgroup", ("atomic-scope", "StorageBuffer")),
        ("OpControlBarrier", "Workgroup", None),
        ("OpControlBarrier", "Subgroup", ("barrier-scope", "Workgroup")),
    ],
)
def test_a_memory_scope_reaches_all_who_share_the_memory(opname, scope, broken, binary, toolchain):
    pointer, stored = next(binary.find("OpStore")).operands
    zero = next(one for one in binary.find("OpConstant") if one.operands[2:] == (0,))
    given, workgroup = binary.bound, binary.bound + 1
    constants = [
        Instruction("OpConstant", (zero.result_type, id, grammar.enumerant("Scope", name).value))
        for id, name in ((given, scope), (workgroup, "Workgroup"))
    ]
    operands = {
        "OpAtomicStore": (pointer, given, zero.result, stored),
        "OpControlBarrier": (workgroup, given, zero.result),
    }
    instructions = []
    for one in binary.instructions:
        instructions += [one, *constants] if one == zero else [one]
        instructions += [Instruction(opname, operands[opname])] if one.opname == "OpStore" else []
    assert [fault[:2] for fault in faults(binary, instructions, toolchain)] == ([broken] if broken else [])
