"""The symbolic meaning of each SPIR-V instruction, against the Vulkan device."""

import random

import numpy as np
import pytest
from kernels.building import kernel_of, make
from modules.test_instruction_meanings import ON_DEVICE
from prover.shaders import Shader, concretely, on_device, symbolically

from spvcheck.ir.builtin import F16, F32, F64, I1, I8, I16, I32, I64, FloatType, VectorType
from spvcheck.ir.kernel import scalar_of
from spvcheck.ir.program import Value
from spvcheck.ir.spirv_dialect import StructMember, StructType
from spvcheck.oracles import validity
from spvcheck.semantics.inputs import pools
from spvcheck.semantics.interpreter import interpret
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.ops.reals import format_of
from spvcheck.semantics.ops.syntax import like
from spvcheck.semantics.spirv.core import CORE
from spvcheck.semantics.spirv.extended import EXTENDED
from spvcheck.semantics.spirv.storage import ATOMICS
from spvcheck.semantics.spirv.values import size_of

TRIALS = 48
GLSL = {name: number for number, (name, _) in EXTENDED["GLSL.std.450"].items()}
KERNEL_ONLY = {"OpOrdered", "OpUnordered", "OpIsFinite", "OpPtrCastToGeneric", "OpGenericCastToPtr"}
SYNONYMS = {"OpCopyLogical", "OpCompositeConstructReplicateEXT", "OpAtomicCompareExchangeWeak"}
"""They share the entry of an instruction that is tested."""
OF_IMAGES = {"OpImage", "OpImageFetch"}
"""Kernels with images test these."""


def pair(scalar):
    return VectorType((2,), scalar)


def quad(scalar):
    return VectorType((4,), scalar)


WORDS, REALS, TRUTHS = (I32, pair(I32)), (F32, pair(F32)), (I1, pair(I1))
INTEGERS = (I32, pair(I8), I16, I64)
RELATIONS = ("LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual")


def uniform(types, arity):
    return [(type_, *[type_] * arity) for type_ in types]


def predicates(types, arity=2):
    return [(like(type_, I1), *[type_] * arity) for type_ in types]


# Names, and the forms that each is tried in: the result's type, then those of its operands or literal words.
FORMS = [
    (
        "OpIAdd OpISub OpIMul OpUDiv OpUMod OpSDiv OpSRem OpSMod OpBitwiseAnd OpBitwiseOr OpBitwiseXor"
        " UMin SMin UMax SMax",
        uniform(INTEGERS, 2),
    ),
    (
        "OpShiftLeftLogical OpShiftRightLogical OpShiftRightArithmetic",
        [*uniform(INTEGERS, 2), (I8, I8, I32), (I64, I64, I8)],
    ),
    ("OpSNegate OpNot SAbs SSign OpCopyObject", uniform(INTEGERS, 1)),
    ("UClamp SClamp", uniform(INTEGERS, 3)),
    ("OpBitCount OpBitReverse FindILsb FindSMsb FindUMsb", uniform(WORDS, 1)),
    ("OpBitFieldUExtract OpBitFieldSExtract", [(type_, type_, I32, I32) for type_ in WORDS]),
    ("OpBitFieldInsert", [(type_, type_, type_, I32, I32) for type_ in WORDS]),
    (
        "OpIAddCarry OpISubBorrow OpUMulExtended OpSMulExtended",
        [(StructType((StructMember(type_),) * 2), type_, type_) for type_ in WORDS],
    ),
    (
        "OpIEqual OpINotEqual " + " ".join(f"Op{sign}{words}" for sign in "SU" for words in RELATIONS),
        predicates(INTEGERS),
    ),
    ("OpLogicalAnd OpLogicalOr OpLogicalEqual OpLogicalNotEqual", uniform(TRUTHS, 2)),
    ("OpLogicalNot", uniform(TRUTHS, 1)),
    ("OpAny OpAll", [(I1, pair(I1))]),
    ("OpSelect", [(I32, I1, I32, I32), (pair(F32), pair(I1), pair(F32), pair(F32))]),
    ("OpUConvert OpSConvert", [(I32, I8), (I8, I64), (pair(I64), pair(I16))]),
    ("OpFConvert", [(F64, F32), (F32, F64), (F32, F16), (pair(F16), pair(F32))]),
    ("OpConvertSToF OpConvertUToF", [(F32, I32), (F32, I8), (F64, I64), (pair(F16), pair(I16))]),
    ("OpConvertFToS OpConvertFToU", [(I32, F32), (I8, F32), (I64, F64), (pair(I32), pair(F16))]),
    ("OpBitcast", [(I32, F32), (quad(I8), I32), (I64, pair(I32)), (pair(I16), quad(I8))]),
    ("OpCompositeConstruct", [(quad(I32), I32, pair(I32), I32)]),
    ("OpCompositeExtract", [(I32, quad(I32), 2)]),
    ("OpCompositeInsert", [(quad(I32), I32, quad(I32), 1)]),
    ("OpVectorShuffle", [(quad(I32), pair(I32), quad(I32), 5, 0, 0xFFFFFFFF, 2)]),
    ("OpVectorExtractDynamic", [(I32, quad(I32), I32)]),
    ("OpVectorInsertDynamic", [(quad(I32), quad(I32), I32, I32)]),
    (
        " ".join(
            f"OpF{order}{words}" for order in ("Ord", "Unord") for words in ("Equal", "NotEqual", *RELATIONS)
        ),
        predicates((*REALS, F64)),
    ),
    ("OpIsNan OpIsInf", predicates(REALS, 1)),
    ("OpFNegate FAbs", uniform((*REALS, F16), 1)),
    ("FMin FMax NMin NMax", uniform(REALS, 2)),
    ("FClamp", uniform(REALS, 3)),
]
EXACT = {name: forms for names, forms in FORMS for name in names.split()}

# Float arithmetic is uninterpreted, so what is tested is that the device computes the function that it names.
NAMED = {
    **dict.fromkeys(GLSL.keys() - EXACT.keys() - ON_DEVICE - {"Round"}, 1),
    **dict.fromkeys(("OpFAdd", "OpFSub", "OpFMul", "OpFDiv", "OpFRem", "Atan2", "Pow"), 2),
    "Fma": 3,
}
UNMATCHED = {"Round", "OpFMod"}
"""No source op means the same, so a kernel that needs them is never proved."""
COMPOSED = {"OpDot", "OpVectorTimesScalar"}


def apply(shader, name, result, *operands):
    words = [one if isinstance(one, int) else shader.operand(one).id for one in operands]
    head = ("OpExtInst", result, shader.glsl, GLSL[name]) if name in GLSL else (name, result)
    shader.result(shader.compute(*head, *words))


def drawn(shader, seed, *, special=False):
    """Floats are ordinary unless `special`: Vulkan promises nothing of the others."""
    chance = random.Random(seed)

    def scalar(type_, kind):
        bits = chance.choice(pools(type_, 32)[kind])
        if isinstance(type_, FloatType) and not special:
            value = abs(format_of(type_).from_bits(np.array([bits], object))[0])
            return bits if format_of(type_).tiny <= value <= format_of(type_).largest or value == 0 else 0
        return bits

    return [
        [[scalar(scalar_of(type_), kind) for _ in range(size_of(type_))] for type_ in shader.buffers.values()]
        for kind in ("small", "signed", "edge", "mixed") * (TRIALS // 4)
    ]


def check(shader, trials, toolchain, *, rounds=False):
    assert validity.examine(shader.binary().encode(), shader.target, toolchain).judgements == ()
    expected, _ = symbolically(shader, trials)
    actual = on_device(shader, trials, toolchain.runner)
    written = set()
    for given, ours, theirs in zip(trials, expected, actual, strict=True):
        for number, type_ in enumerate(shader.buffers.values()):
            for old, mine, its in zip(given[number], ours[number], theirs[number], strict=True):
                if mine is not None and isinstance(scalar := scalar_of(type_), FloatType):
                    # A zero's sign need not survive, and a conversion may round either way.
                    zeros = (mine | its) % (1 << scalar.width - 1) == 0
                    assert zeros or abs(mine - its) <= rounds, given
                else:
                    assert mine in (None, its), given
                written |= {number} if mine not in (None, old) else set()
    return written


def test_every_instruction_is_tested():
    elsewhere = KERNEL_ONLY | UNMATCHED | COMPOSED | SYNONYMS | OF_IMAGES | ON_DEVICE
    assert {*CORE, *GLSL} - elsewhere == {*EXACT, *NAMED}


@pytest.mark.parametrize("name", EXACT)
def test_an_instruction_gives_what_the_device_does(name, toolchain):
    shader = Shader()
    for form in EXACT[name]:
        apply(shader, name, *form)
    trials = drawn(shader, name, special=name.startswith("OpIs"))
    assert len(check(shader, trials, toolchain, rounds=name.endswith(("ToF", "FConvert")))) >= len(
        EXACT[name]
    )


@pytest.mark.parametrize("name", sorted({*ATOMICS, "OpAtomicStore"} - SYNONYMS))
def test_an_atomic_gives_and_leaves_what_the_device_does(name, toolchain):
    shader = Shader()
    device, relaxed = shader.constant(I32, 1).id, shader.constant(I32, 0).id
    counts = {
        "OpAtomicLoad": 0,
        "OpAtomicIIncrement": 0,
        "OpAtomicIDecrement": 0,
        "OpAtomicCompareExchange": 2,
    }
    values = [shader.operand(I32).id for _ in range(counts.get(name, 1))]
    words = (shader.pointer(I32).id, device, *[relaxed] * max(len(values), 1), *values)
    if name == "OpAtomicStore":
        shader.act(name, *words)
    else:
        shader.result(shader.compute(name, I32, *words))
    assert check(shader, drawn(shader, name), toolchain)


@pytest.mark.parametrize("name", sorted(NAMED))
def test_float_arithmetic_is_named_for_what_the_device_computes(name, toolchain):
    shader = Shader()
    apply(shader, name, F32, *[F32] * NAMED[name])
    trials = drawn(shader, name)
    *_, (term,) = symbolically(shader, [])[1]
    term = term.args[2] if term.op == "ite" else term
    function = term.name.split()[0]
    # A difference is the sum with a negation, which the source's own entry must say as well.
    source = next(one for one in OPS if one.partition(".")[2] == ("subf" if name == "OpFSub" else function))
    assert function == "addf" or name != "OpFSub"
    operands, result = tuple(Value(number, F32) for number in range(NAMED[name])), Value(9, F32)
    ops = [make(source, operands, (result,))]
    compared = 0
    for given, final in zip(trials, on_device(shader, trials, toolchain.runner), strict=True):
        pinned = tuple(enumerate(map(tuple, given[:-1])))
        expectation = interpret(kernel_of(ops, [result], seed=None, pinned=pinned))
        if expectation.promised[0] and (name != "Pow" or 0 < given[0][0] < 1 << 31):
            (wanted,), (got,) = (
                expectation.values[result],
                format_of(F32).from_bits(np.array(final[-1], object)),
            )
            assert abs(got - wanted["value"]) <= wanted["error"], given
            (ours,) = format_of(F32).from_bits(np.array(concretely(shader, given)[-1], object))
            assert abs(ours - wanted["value"]) <= wanted["error"], given
            compared += 1
    assert compared >= 4


@pytest.mark.parametrize(
    ("name", "form", "function"),
    [
        ("OpDot", (F32, pair(F32), pair(F32)), lambda a, b: [a @ b]),
        ("OpVectorTimesScalar", (pair(F32), pair(F32), F32), lambda a, b: a * b),
    ],
)
def test_sums_of_products_are_built_as_the_device_computes_them(name, form, function, toolchain):
    shader = Shader()
    apply(shader, name, *form)
    numbers = [np.array([2.0, 3.0]), np.array([5.0, 7.0][: size_of(form[2])]), np.zeros(size_of(form[0]))]
    ((*_, final),) = on_device(
        shader, [[format_of(F32).to_bits(one).tolist() for one in numbers]], toolchain.runner
    )
    *operands, results = symbolically(shader, [])[1]
    known = {
        t: n for terms, row in zip(operands, numbers, strict=False) for t, n in zip(terms, row, strict=True)
    }

    def value(term):
        return known.get(term) or {"addf f32": np.add, "mulf f32": np.multiply}[term.name](
            *map(value, term.args)
        )

    computed = format_of(F32).from_bits(np.array(final, object)).tolist()
    assert [value(term) for term in results] == computed == list(function(*numbers[:2]))


@pytest.mark.parametrize(
    ("name", "operands", "defined"),
    [
        ("OpShiftLeftLogical", (1, 31), True),
        ("OpShiftLeftLogical", (1, 32), False),
        ("OpUDiv", (1, 0), False),
        ("OpSDiv", (-(2**31), -1), False),
        ("OpSDiv", (-7, -1), True),
        ("OpSRem", (-7, 2), False),
        ("OpSMod", (7, -2), False),
        ("OpBitFieldUExtract", (1, 16, 16), True),
        ("OpBitFieldUExtract", (1, 16, 17), False),
        ("SClamp", (1, 2, 1), False),
    ],
)
def test_what_the_specifications_leave_undefined(name, operands, defined):
    shader = Shader()
    apply(shader, name, I32, *[I32] * len(operands))
    ((*_, (result,)),), _ = symbolically(shader, [[*([number % 2**32] for number in operands), [0]]])
    assert (result is not None) == defined


def test_a_clamp_gives_one_of_its_operands_so_of_nans_a_nan():
    shader, nan, one = Shader(), 0x7FC00000, 0x3F800000
    apply(shader, "FClamp", F32, F32, F32, F32)
    finals, _ = symbolically(shader, [[[nan], [bound], [bound], [0]] for bound in (nan, one)])
    assert [final[-1] for final in finals] == [[nan], [None]]
