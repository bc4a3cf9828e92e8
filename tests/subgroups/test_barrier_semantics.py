"""A barrier or an atomic of the binary must do what the source needs of it, whatever a device shows."""

from dataclasses import replace

import pytest
from kernels.building import kernel_of, make

from spvcheck.compilers.recipe import Trace
from spvcheck.families.kernels import FAMILY
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.builtin import I32, INDEX, MemRefType
from spvcheck.ir.kernel import Launch
from spvcheck.ir.program import Value
from spvcheck.oracles.oracle import Context
from spvcheck.reference.type_section import enum
from spvcheck.semantics.ops.memory import BUFFER, WORKGROUP

OWN, ONE, OTHER, VALUE, TAKEN = (Value(n, one) for n, one in enumerate((INDEX, INDEX, INDEX, I32, I32), 3))
SOURCE, OUTPUT = (Value(number, MemRefType((2,), I32)) for number in range(2))
BOTH = "AcquireRelease WorkgroupMemory UniformMemory"


def exchange(space, read=OTHER, barriers=1):
    """Two invocations, which lavapipe runs in step, store a value each and read one back."""
    shared = Value(2, MemRefType((2,), I32, None, space))
    ops = [
        *([make("memref.alloc", [], [shared])] if space else []),
        make("gpu.thread_id", [], [OWN], "x"),
        make("arith.constant", [], [ONE], [1]),
        make("arith.subi", [ONE, OWN], [OTHER]),
        make("memref.load", [SOURCE, OWN], [VALUE]),
        make("memref.store", [VALUE, shared, OWN]),
        *(make("gpu.barrier") for _ in range(barriers)),
        make("memref.load", [shared, read], [TAKEN]),
        make("memref.store", [TAKEN, OUTPUT, OWN]),
    ]
    return kernel_of(ops, launch=Launch((2, 1, 1)))


def failures(case, toolchain, change):
    """Of the reference's binary, after `change`, which gets its instructions and a maker of constants."""
    binary = Binary.decode(FAMILY.compile([case], toolchain)[0].binary)
    first, added = next(binary.find("OpConstant")), []

    def constant(number):
        added.append(Instruction("OpConstant", (first.result_type, binary.bound + len(added), number)))
        return added[-1].result

    changed = change(binary.instructions, constant)
    instructions = tuple(new for one in changed for new in ([one, *added] if one is first else [one]))
    planted = replace(binary, bound=binary.bound + len(added), instructions=instructions)
    result = FAMILY.ask(Context(case, Trace((planted.encode(),)), toolchain))
    return [(one.property, one.key) for one in result.failures]


def with_barriers(*barriers):
    """Each is a scope of execution, or None for a memory barrier, and semantics. They replace all others."""

    def change(instructions, constant):
        def made(scope, semantics):
            scopes = [constant(enum("Scope", one)) for one in (scope, "Workgroup") if one]
            bits = constant(sum(enum("MemorySemantics", one) for one in semantics.split()))
            return Instruction("OpControlBarrier" if scope else "OpMemoryBarrier", (*scopes, bits))

        place = [one.opname for one in instructions].index("OpControlBarrier")
        rest = [one for one in instructions[place:] if one.opname != "OpControlBarrier"]
        return [*instructions[:place], *(made(*one) for one in barriers), *rest]

    return change


@pytest.mark.parametrize(
    ("case", "barriers", "key"),
    [
        (exchange(BUFFER), [("Workgroup", BOTH)], None),
        (exchange(BUFFER), [("Workgroup", "AcquireRelease WorkgroupMemory")], "buffers"),
        (exchange(BUFFER), [("Workgroup", "AcquireRelease UniformMemory")], None),
        (exchange(BUFFER), [(None, BOTH), ("Workgroup", "")], None),
        (exchange(BUFFER, read=OWN), [("Workgroup", "AcquireRelease WorkgroupMemory")], None),
        (exchange(WORKGROUP), [("Workgroup", "AcquireRelease WorkgroupMemory")], None),
        (exchange(WORKGROUP), [("Workgroup", "AcquireRelease UniformMemory")], "workgroup memory"),
        (exchange(WORKGROUP), [("Workgroup", "")], "ordering"),
        (exchange(WORKGROUP), [("Subgroup", BOTH)], "scope"),
        (exchange(WORKGROUP), [], "missing"),
        (exchange(WORKGROUP, read=OWN), [], None),
        (exchange(WORKGROUP, barriers=2), [("Workgroup", BOTH)], None),
    ],
)
def test_a_barrier_orders_the_memory_that_is_shared_across_it(case, barriers, key, reference_toolchain):
    """The prover sees a race there, which is no second finding."""
    found = failures(replace(case, prove=bool(key)), reference_toolchain, with_barriers(*barriers))
    assert found == ([("barrier-semantics", key)] if key else [])


def test_an_atomic_must_stay_one(reference_toolchain):
    def plain(instructions, constant):
        """Adding zero is as good as a load, if there is one invocation."""
        return [
            Instruction("OpLoad", one.operands[:3]) if one.opname == "OpAtomicIAdd" else one
            for one in instructions
        ]

    ops = [
        make("arith.constant", [], [OWN], [0]),
        make("arith.constant", [], [VALUE], [0]),
        make("memref.atomic_rmw", [VALUE, SOURCE, OWN], [TAKEN], "addi"),
    ]
    case = kernel_of(ops, [TAKEN])
    assert failures(case, reference_toolchain, lambda instructions, constant: instructions) == []
    assert failures(case, reference_toolchain, plain) == [("atomic-update", "")]
