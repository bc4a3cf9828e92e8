"""Cooperative matrices: their meaning against NumPy, and real and planted faults."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from kernels.building import kernel_of, make

from spvcheck.families.kernels import FAMILY, kernel_traits, pipelines
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.builtin import F16, F32, I32, INDEX, MemRefType, MmaMatrixType
from spvcheck.ir.kernel import Launch
from spvcheck.ir.program import Value
from spvcheck.oracles import validity
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.verdict import Failure
from spvcheck.reference.emitter import emit
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.matrix_buffers import is_matrix, through_buffers
from spvcheck.semantics.ops import matrices, verifies
from spvcheck.semantics.ops.matrices import SI8, UI8, Tile
from spvcheck.strategies.matrix_kernels import KHR_TARGET, NV_TARGET, matrix_kernels
from spvcheck.strategies.sampling import samples

SUBGROUP = Launch((8, 1, 1))
INTERPRETED = "the interpreted binary"


def hosted(ops, results=(), target=KHR_TARGET, launch=SUBGROUP):
    case = kernel_of(ops, results, target, launch=launch)
    return replace(case, module=through_buffers(case.module))


def product(a=F16, b=F16, c=F32, shape=(8, 8, 8), **settings):
    m, n, k = shape
    types = [MmaMatrixType(*parts) for parts in (((m, k), a, "AOp"), ((k, n), b, "BOp"), ((m, n), c, "COp"))]
    *operands, result = (Value(*pair) for pair in enumerate([*types, types[-1]]))
    return hosted([make(matrices.COMPUTE.name, operands, [result])], [result], **settings)


def copy(shape=(8, 8), stride=32, start=(1, 16), **settings):
    memref, matrix = Value(0, MemRefType((20, 32), I32)), Value(1, MmaMatrixType(shape, I32, "COp"))
    indices = [Value(2, INDEX), Value(3, INDEX)]
    ops = [
        make("arith.constant", [], [index], [number]) for index, number in zip(indices, start, strict=True)
    ]
    return hosted(
        [*ops, make(matrices.LOAD.name, [memref, *indices], [matrix], Tile(stride, True))],
        [matrix],
        **settings,
    )


def elementwise(step, element, shape=(8, 8)):
    a, b, result = (Value(number, MmaMatrixType(shape, element, "COp")) for number in range(3))
    return hosted([make(matrices.ELEMENTWISE.name, [a, b], [result], step)], [result])


def moved_element():
    matrix, changed = (Value(number, MmaMatrixType((8, 8), F32, "COp")) for number in range(2))
    source, target, element = Value(2, INDEX), Value(3, INDEX), Value(4, F32)
    ops = [
        make("arith.constant", [], [source], [7]),
        make("arith.constant", [], [target], [2]),
        make(matrices.EXTRACT.name, [matrix, source], [element]),
        make(matrices.INSERT.name, [element, matrix, target], [changed]),
    ]
    return hosted(ops, [changed])


def buffers(case):
    expectation = interpret(case)
    assert expectation.defined.all()
    return [expectation.values[value] for value in case.arguments]


def wrong(result):
    return [one for one in result.failures if one.kind == "wrong-result"]


@pytest.mark.parametrize(("a", "b"), [(SI8, SI8), (UI8, SI8), (UI8, UI8)])
def test_an_integer_product_reads_each_factor_by_its_signedness(a, b):
    left, right, start, result = buffers(product(a, b, I32, (16, 8, 4)))
    left, right = (
        one.astype(np.uint8).view(np.int8 if type_ == SI8 else np.uint8).astype(np.int64)
        for one, type_ in ((left, a), (right, b))
    )
    assert ((left @ right + start) % 2**32 == result).all()


def test_a_float_product_has_a_bound_that_holds_the_exact_one_and_is_narrow():
    case = product()
    a, b, c, result = buffers(case)
    compared = interpret(case).compared(case.arguments[-1]).reshape(result.shape)
    with np.errstate(invalid="ignore"):
        exact, size = (f(a["value"]) @ f(b["value"]) + f(c["value"]) for f in (np.asarray, abs))
        off = abs(exact - result["value"])
    assert compared.mean() > 0.5
    assert (off[compared] <= result["error"][compared]).all()
    assert np.median(result["error"][compared] / (size[compared] + 1)) < 2**-9


@pytest.mark.parametrize("size", [1, 8, 32, 256])
def test_a_transposed_load_is_the_same_in_subgroups_of_any_size(size):
    case = copy((16, 8), target=replace(KHR_TARGET, subgroup_size=size), launch=Launch((size, 1, 1)))
    source, result = buffers(case)
    assert (result == source[:, 1:9, 16:].transpose(0, 2, 1)).all()


@pytest.mark.parametrize(
    ("case", "why"),
    [
        (copy(start=(0, 1)), "not aligned"),
        (copy(stride=30), "not aligned"),
        (copy(start=(13, 0)), "out of bounds"),
        (copy(launch=Launch((4, 2, 1))), "whole subgroups"),
    ],
)
def test_what_is_undefined_is_not_run(case, why, reference_toolchain):
    (result,) = FAMILY.examine([case], reference_toolchain)
    assert not result.executed
    assert why in result.skips[0].reason


def _operand(opname, place, change):
    def edit(one, constants):
        words = list(one.operands)
        if one.opname == opname:
            words[place] = change(words[place], constants)
        return Instruction(one.opname, tuple(words))

    return edit


def _other_layout(id, constants):
    return constants[1] if id == constants[0] else constants[0]


def _renamed(old, new):
    return lambda one, constants: replace(one, opname=new) if one.opname == old else one


LOAD, STORE, MULADD = (f"OpCooperativeMatrix{name}KHR" for name in ("Load", "Store", "MulAdd"))
PLANTED = {
    "no signedness": (product(SI8, SI8, I32), _operand(MULADD, 5, lambda flags, constants: 0), False),
    "signedness of the other": (
        product(SI8, UI8, I32),
        _operand(MULADD, 5, lambda flags, _: flags ^ 3),
        True,
    ),
    "layout of a load": (copy(), _operand(LOAD, 3, _other_layout), False),
    "layout of a store": (product(shape=(8, 8, 4)), _operand(STORE, 2, _other_layout), True),
    "stride": (copy(), _operand(LOAD, 4, lambda id, constants: constants[8]), False),
    "stride past the end": (copy((16, 8)), _operand(STORE, 3, lambda id, constants: constants[32]), True),
    "elementwise": (elementwise("subf", F16), _renamed("OpFSub", "OpFAdd"), False),
    "elementwise on bytes": (elementwise("addi", SI8), _renamed("OpIAdd", "OpISub"), True),
    "thread-local index": (
        moved_element(),
        _operand("OpCompositeInsert", 4, lambda index, _: index + 1),
        True,
    ),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_shows_on_the_device_or_in_the_interpreted_binary(name, reference_toolchain):
    case, edit, is_interpreted = PLANTED[name]
    binary = Binary.decode(emit(case))
    constants = {one.operands[2]: one.operands[1] for one in binary.find("OpConstant")}
    faulty = replace(binary, instructions=tuple(edit(one, constants) for one in binary.instructions))
    (trace,) = FAMILY.compile([case], reference_toolchain)
    right, planted = (
        FAMILY.ask(Context(case, replace(trace, outputs=(one.encode(),)), reference_toolchain))
        for one in (binary, faulty)
    )
    assert (right.verdict, right.executed) == ("pass", True)
    assert wrong(planted) == planted.failures != []
    if reference_toolchain.runner.device.bundled:
        assert (planted.details["device"] == INTERPRETED) == is_interpreted


def test_the_reference_passes_on_drawn_kernels(reference_toolchain):
    cases = list(islice(samples(matrix_kernels(), 1), 5))
    results = FAMILY.examine(cases, reference_toolchain)
    assert not any(result.failures for result in results)
    assert sum(result.executed for result in results) >= 3


def test_drawn_kernels_verify_and_reach_every_op(toolchain):
    cases = list(islice(samples(matrix_kernels(KHR_TARGET, pipelines.lacking(toolchain.release)), 0), 120))
    assert all(verifies(case.module) for case in cases)
    assert {one.name for one in matrices.OPS} <= {op.name for case in cases for op in case.operations}
    assert {trace.halt.how for trace in FAMILY.compile(cases, toolchain) if trace.halt} <= {"rejected"}


def test_mlir_lacks_the_memory_model_and_a_repair_lets_its_binary_run(toolchain):
    (trace,) = FAMILY.compile([product()], toolchain)
    checked = validity.examine(trace.binary, KHR_TARGET, toolchain)
    assert ["VulkanMemoryModel" in one.message for one in checked.judgements] == [True]
    (result,) = FAMILY.examine([product()], toolchain)
    assert checked.valid
    assert result.executed
    assert not wrong(result)


def test_mlir_drops_the_signedness_and_the_product_is_blamed(toolchain):
    case = product(SI8, SI8, I32)
    (failure,) = wrong(FAMILY.examine([case], toolchain)[0])
    assert {trait.name for trait in FAMILY.cause(case, failure).blame} >= {
        matrices.COMPUTE.name,
        "a signed operand",
    }
    assert "is wrong too" in FAMILY.confirm(case, failure, toolchain).evidence["interpreted"]
    # One step of reduction leaves no matrix for the host to pass.
    smaller = list(islice(FAMILY.smaller(copy((16, 8)), failure), 20))
    assert not any(is_matrix(value) for one in smaller for value in (*one.arguments, *one.results))
    assert any(len(one.ops) < len(copy().ops) for one in smaller)


def test_nvidias_matrices_take_the_signedness_from_their_types(old_toolchain):
    (result,) = FAMILY.examine([product(SI8, UI8, I32, target=NV_TARGET)], old_toolchain)
    assert result.executed
    assert not wrong(result)


def test_avoiding_a_cause_ends_though_a_loop_still_needs_its_matrix():
    drawn = samples(matrix_kernels(KHR_TARGET, {matrices.EXTRACT.name}), 0)
    case = next(one for one in drawn if any(op.regions for op in one.operations))
    failure = Failure("invalid-binary", "valid-binary", "", "")
    blame = frozenset([kernel_traits.group(case.ops[-1])])
    for _ in case.operations:
        case = case and next(FAMILY.avoiding(case, failure, blame), None)
    assert case is None
