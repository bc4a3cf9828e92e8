"""One finding for each cause, on real faults that show in several ways."""

from dataclasses import replace

import pytest
from kernels.building import PLAIN, computing, kernel_of, make, region

from spvcheck import families
from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import I32, INDEX
from spvcheck.ir.case import TypeCase
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.program import Value
from spvcheck.ir.spirv_module import DECORATE_LAYOUT, ModuleCase
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import array_lengths
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.verdict import Failure
from spvcheck.reference.placement import array_in
from spvcheck.strategies.module_builder import ModuleBuilder
from spvcheck.triage.attribution import Triage
from spvcheck.triage.cause import root_of

FULL = PRESETS["vulkan-full"]


def ids(family, case, toolchain, kind):
    """Each case is triaged apart, as two campaigns would meet it."""
    triage = Triage(families.load(family), toolchain)
    triage.judge([case])
    return {finding.id for finding in triage.findings.values() if finding.kind == kind}


def crash(*frames):
    return Failure("crash", "no-crash", " < ".join(frames[:3]), "", evidence={"frames": list(frames)})


def test_an_extension_is_one_finding_for_every_wider_type(toolchain):
    target = parse_target("#spirv.vce<v1.3, [Shader, Int16, Int64], [SPV_KHR_storage_buffer_storage_class]>")
    first, second = (
        ids("kernels", computing("arith.extui", ["i8"], wide, target=target), toolchain, "wrong-result")
        for wide in ("i16", "i64")
    )
    assert len(first) == 1
    assert first == second


@pytest.mark.parametrize(("maker", "space"), [("memref.alloc", ", 3"), ("memref.alloca", ", 6")])
def test_a_short_local_array_is_the_finding_of_its_type(toolchain, maker, space):
    sound, short = (parse_type(f"memref<3x3xi32{layout}{space}>") for layout in ("", ", strided<[2, 3]>"))
    index, value, loaded = Value(0, INDEX), Value(1, sound.element), Value(2, sound.element)
    ops = (
        *(make(maker, (), (one,)) for one in (Value(3, sound), Value(4, short))),
        *(make("memref.store", (value, one, index, index)) for one in (Value(3, sound), Value(4, short))),
        make("memref.load", (Value(4, short), index, index), (loaded,)),
    )
    case = kernel_of(ops, [loaded], ranges={index: (0, 2)})
    of_type = ids("types", TypeCase(replace(short, space=None), PLAIN), toolchain, "layout")
    assert len(of_type) == 1
    assert ids("kernels", case, toolchain, "layout") == of_type
    (result,) = families.load("kernels").examine([case], toolchain)
    assert [failure.kind for failure in result.failures] == ["layout"]


@pytest.mark.parametrize("types", [("i32, strided<[], offset: 5>", "6xi32"), ("6xf16", "6xf32")])
def test_a_short_local_array_does_not_take_its_neighbours_variable(toolchain, types):
    short, sound = (parse_type(f"memref<{one}, 3>") for one in types)
    index, value, made = Value(0, INDEX), Value(1, sound.element), (Value(2, short), Value(3, sound))
    ops = (*(make("memref.alloc", (), (one,)) for one in made), make("memref.store", (value, made[1], index)))
    case = kernel_of(ops, [value], ranges={index: (0, 5)})
    (failure,) = array_lengths.short_arrays(families.load("kernels").compiled(case, toolchain))
    assert array_lengths.memrefs(case)[failure.evidence["argument"]] == short


def test_local_arrays_are_told_apart_in_whatever_order_the_binary_has_them(toolchain):
    made = [Value(1 + size, parse_type(f"memref<{size}xi32, 6>")) for size in (1, 6)]
    index, value = Value(0, INDEX), Value(1, I32)
    ops = [
        op
        for one in made
        for op in (make("memref.alloca", (), (one,)), make("memref.store", (value, one, index)))
    ]
    case, family = kernel_of(ops, [value], ranges={index: (0, 0)}), families.load("kernels")
    swapped = kernel_of([*ops[2:], *ops[:2]], [value], ranges={index: (0, 0)})
    binary = Binary.decode(validated(family.compiled(swapped, toolchain)).runnable)
    lengths = [array_in(variable.type).length for _, variable in array_lengths._local_variables(case, binary)]
    assert lengths == [1, 6]

    failure = Failure(
        "layout", "in-bounds", "", "", "", "an array of 1", {"argument": len(array_lengths.memrefs(case)) - 1}
    )
    bare = families.load("types").traits(TypeCase(made[1].type, PLAIN), failure)
    assert not family.cause(case, failure).blame <= bare


def test_one_overlooked_need_is_one_finding_for_every_op(toolchain):
    target = replace(PLAIN, extensions=PLAIN.extensions | {"SPV_KHR_no_integer_wrap_decoration"})
    cases = [
        computing(name, ["i32", "i32"], "i32", flag, target=target)
        for name, flag in (("arith.addi", "nsw"), ("arith.shli", "nuw"))
    ]
    first, second = (ids("kernels", case, toolchain, "invalid-binary") for case in cases)
    assert [id.rpartition("-")[0] for id in first] == ["sufficient-triple"]
    assert first == second


def test_two_ops_that_break_one_rule_are_two_findings(toolchain):
    memref, index, value = Value(0, parse_type("memref<2xi32>")), Value(1, INDEX), Value(2, parse_type("i32"))
    atomic = make("memref.atomic_rmw", (value, memref, index), (Value(3, value.type),), "addi")
    triage = Triage(families.load("kernels"), toolchain)
    triage.judge([computing("arith.xori", ["i8", "i8"], "i8")])
    triage.judge([kernel_of([atomic], ranges={index: (0, 1)})])
    assert sum("10870" in finding.key for finding in triage.findings.values()) == 2


def test_members_without_a_size_are_one_crash_of_the_layout_code(toolchain):
    members = (
        "!spirv.ptr<i32, PhysicalStorageBuffer>",
        "!spirv.image<f32, Dim2D, NoDepth, NonArrayed, SingleSampled, SamplerUnknown, Unknown>",
    )
    found = []
    for member in members:
        b = ModuleBuilder.empty()
        b.variable("g", parse_type(f"!spirv.ptr<!spirv.struct<({member})>, StorageBuffer>"))
        found.append(ids("modules", ModuleCase(b.module, FULL, (DECORATE_LAYOUT,)), toolchain, "crash"))
    assert len(found[0]) == 1
    assert found[0] == found[1]


def test_a_stack_that_names_the_place_outweighs_the_blame():
    through_a_signature = crash("Type::getContext", "VectorType::get", "TypeConverter::convertType", "f")
    through_an_op = crash("VectorType::get", "TypeConverter::convertType", "g")
    assert root_of(through_a_signature, frozenset("a")) == root_of(through_an_op, frozenset("b"))
    elsewhere = crash("MemRefType::getShape", "TypeConverter::convertType")
    assert root_of(elsewhere, frozenset("b")) != root_of(through_an_op, frozenset("b"))


def test_in_a_nameless_pattern_the_blame_decides():
    checking = ("spirv::SPIRVType::getExtensions", "SPIRVConversionTarget::isLegalOp")
    one, other = crash("spirv::ScalarType::classof", *checking), crash("TypeRange::begin", *checking)
    assert root_of(one, frozenset("a")) == root_of(other, frozenset("a"))
    assert root_of(one, frozenset("a")) != root_of(one, frozenset("b"))


def test_a_wrong_fold_is_one_finding_whatever_makes_the_operand_constant(toolchain):
    x, zero, low, carry = (Value(n, parse_type(text)) for n, text in enumerate(("i32", "i32", "i32", "i1")))
    found = []
    for maker, passes in (("arith.subi", ("inline",)), ("arith.xori", ("canonicalize",))):
        ops = [make(maker, (x, x), (zero,)), make("arith.addui_extended", (x, zero), (low, carry))]
        found.append(ids("kernels", kernel_of(ops, [low], passes=passes), toolchain, "wrong-result"))
    assert len(found[0]) == 1
    assert found[0] == found[1]


def test_an_unwritten_result_of_a_loop_is_one_finding_whether_or_not_the_device_shows_it():
    def ids_of(case):
        wrong = Failure("wrong-result", "same-result", "", "", evidence={"trial": 0})
        undefined = replace(
            wrong, kind="invalid-binary", property="defined-binary", key="a value is undefined"
        )
        return {families.load("kernels").cause(case, failure).id for failure in (wrong, undefined)}

    bound, start, counter, carried, result = (Value(number, I32) for number in range(5))
    loop = make(
        "scf.for", (bound, bound, bound, start), [result], regions=[region((counter, carried), [], [counter])]
    )
    assert len(ids_of(kernel_of([loop], [result], seed=None, pinned=((0, (1,)),)))) == 1
    negative = computing(
        "index.rems", [INDEX, INDEX], INDEX, seed=None, pinned=((0, (2**32 - 1,)), (1, (2,)))
    )
    assert len(ids_of(negative)) == 2


def test_wrong_upper_bits_do_not_excuse_an_op_whose_own_bits_are_wrong(toolchain):
    def compared(name):
        a, b, c, made, same = (Value(n, parse_type("i1" if n == 4 else "i8")) for n in range(5))
        return kernel_of([make(name, [a, b], [made]), make("arith.cmpi", [made, c], [same], "slt")], [same])

    triage = Triage(families.load("kernels"), toolchain)
    blames = []
    for name in ("arith.addi", "arith.shrui"):
        triage.judge([compared(name)])
        blames.append([one.blame[0] for one in triage.findings.values() if one.kind == "wrong-result"])
    upper_bits = "arithmetic leaves wrong upper bits in an emulated integer"
    assert blames == [[upper_bits], [upper_bits, "arith.shrui"]]
