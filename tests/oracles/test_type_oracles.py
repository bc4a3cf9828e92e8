import pytest

from spvcheck.compilers.recipe import Halt, Trace
from spvcheck.families.types import FAMILY
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.oracles import positions
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.toolchain import Setup, Toolchain


def judged(source, answer, target="vulkan1.1", **options):
    case = TypeCase(parse_type(source), parse_target(target), Options(**options))
    trace = Trace((answer,)) if answer else Trace((), Halt("rejected", 0, "mlir-opt", "left unconverted"))
    return FAMILY.ask(Context(case, trace, Toolchain(Setup("reference"))))


def buffer(array, storage_class="StorageBuffer", offset=" [0]"):
    kind = "array" if array[0].isdigit() else "rtarray"
    return f"!spirv.ptr<!spirv.struct<(!spirv.{kind}<{array}>{offset})>, {storage_class}>"


def image(element, format):
    inner = f"!spirv.image<{element}, Dim1D, DepthUnknown, NonArrayed, SingleSampled, NeedSampler, {format}>"
    return f"!spirv.ptr<!spirv.sampled_image<{inner}>, UniformConstant>"


@pytest.mark.parametrize(
    ("source", "answer", "kind", "property", "words"),
    [
        (
            "memref<3x3xf32, strided<[2, 3]>>", buffer("9 x f32, stride=4"),
            "layout", "in-bounds", "index (2, 2) is element 10 of an array of 9",
        ),
        ("memref<5xi8>", buffer("1 x i32, stride=4"), "layout", "in-bounds", "position 4, in element 1"),
        ("memref<2xf16>", buffer("1 x f32, stride=4"), "layout", "in-bounds", "index (1) is element 1"),
        ("memref<?xf32>", buffer("9 x f32, stride=4"), "layout", "in-bounds", "of an array of 9"),
        ("memref<4xf32, strided<[1], offset: ?>>", buffer("3 x f32, stride=4"), "layout", "in-bounds", "(3)"),
        ("tensor<4xi8>", "!spirv.array<1 x i32>", "layout", "in-bounds", "index (3) is element 3"),
        ("tensor<0xf32>", "!spirv.array<0 x f32>", "layout", "length", "length 0"),
        ("tensor<2xf32>", "!spirv.array<2 x f32, stride=2>", "layout", "no-overlap", "(0) and (1) overlap"),
        ("memref<4294967297xi8>", buffer("1073741825 x i32, stride=4"), "layout", "no-wrap", "wraps to 0"),
        ("memref<2xf32>", buffer("2 x f32, stride=6"), "layout", "alignment", "scalar alignment of 4"),
        ("memref<2xf32>", buffer("2 x f32, stride=4", offset=" [2]"), "layout", "alignment", "offset 2"),
        ("memref<2xf32>", buffer("2 x f32"), "layout", "explicit-layout", "no stride"),
        (
            "memref<2xvector<3xf32>>", buffer("2 x vector<3xf32>, stride=12"),
            "portability", "alignment", "scalarBlockLayout",
        ),
        (
            "memref<?xf32, 4>", buffer("f32, stride=4", "Uniform"),
            "portability", "alignment", "uniformBufferStandardLayout",
        ),
        ("memref<2xf32, 3>", buffer("2 x f32", "Private", ""), "wrong-type", "memory-space", "for Workgroup"),
        (
            "memref<2xf32, 4294967299>", buffer("2 x f32", "Workgroup", ""),
            "wrong-type", "memory-space", "has no storage class",
        ),
        ("i64", "i32", "wrong-type", "keeps-values", "32 of its 64 bits"),
        ("f32", "i32", "wrong-type", "keeps-values", "mean something else"),
        ("vector<3xf32>", "vector<4xf32>", "wrong-type", "keeps-values", "3 lanes, not 4"),
        ("vector<2x2xi4>", "vector<2x2xi32>", "wrong-type", "valid-type", "one dimension"),
        ("tf32", "tf32", "wrong-type", "valid-type", "no SPIR-V type"),
        ("memref<2xi1>", buffer("2 x i1, stride=1"), "wrong-type", "valid-type", "boolean"),
        ("memref<2xf64, 12>", image("f64", "R32i"), "wrong-type", "image-format", "R32i"),
        ("memref<2xf8E5M2, 12>", image("f8E5M2", "R16f"), "wrong-type", "image-format", "R16f"),
        ("memref<4xf8E5M2>", buffer("4 x i8, stride=1"), "requirements", "target-allows", "8BitAccess"),
        ("vector<8xf32>", "vector<8xf32>", "requirements", "target-allows", "Vector16"),
    ],
)  # fmt: skip
def test_a_wrong_answer_fails_one_property(source, answer, kind, property, words):
    result = judged(source, answer)
    (failure,) = result.failures
    assert (failure.kind, failure.property, result.divergence) == (kind, property, None)
    assert words in failure.message


def test_widening_is_a_fault_only_with_emulation_off():
    assert judged("i16", "i32").verdict == "pass"
    assert [failure.property for failure in judged("i16", "i32", emulate=False).failures] == ["emulation-off"]


@pytest.mark.parametrize(
    ("source", "answer", "target", "words"),
    [
        ("memref<5xi8>", buffer("5 x i32, stride=4"), "vulkan1.1", "another length"),
        ("memref<2xf32>", buffer("2 x f32, stride=8"), "vulkan1.1", "decorations differ"),
        ("memref<2xf32>", None, "vulkan1.1", "subject refuses"),
        ("i8", "i32", "vulkan-full", "another element type"),
        ("memref<2xf32>", buffer("2 x f32", "CrossWorkgroup", ""), "opencl", "wrapped differently"),
        ("memref<2xf32, 11>", buffer("2 x f32", "CrossWorkgroup", ""), "vulkan1.1", "another meaning"),
        ("memref<3x3xf32, strided<[1, 1]>>", buffer("3 x f32, stride=4"), "vulkan1.1", "invalid"),
        ("memref<4x4xf32, strided<[2, 3]>>", buffer("12 x f32, stride=4"), "vulkan1.1", "invalid"),
        ("memref<3xf32, strided<[-1]>>", buffer("0 x f32, stride=4"), "vulkan1.1", "invalid"),
        ("memref<8xi1, strided<[?]>>", buffer("2 x i32, stride=4"), "vulkan1.1", "dynamic"),
        ("memref<0xf32>", buffer("1 x f32, stride=4"), "vulkan1.1", "no elements"),
        ("memref<2xf32, 12>", buffer("2 x f32", "AtomicCounter", ""), "vulkan1.1", "another meaning"),
        ("memref<2xi8, 12>", image("i8", "R32i"), "vulkan-full", "image"),
        ("!spirv.rtarray<f32>", "!spirv.rtarray<i32>", "vulkan1.1", "not listed"),
    ],
)
def test_a_difference_without_evidence_is_a_divergence(source, answer, target, words):
    result = judged(source, answer, target)
    assert not result.failures
    assert words in result.divergence


def test_opencl_is_not_held_to_vulkans_alignment():
    source = "memref<2xvector<3xf32>, #spirv.storage_class<StorageBuffer>>"
    result = judged(source, "!spirv.ptr<!spirv.array<2 x vector<3xf32>, stride=12>, StorageBuffer>", "opencl")
    assert (result.verdict, result.divergence) == ("pass", None)


def test_an_unreadable_answer_is_our_own_error():
    assert judged("f32", "!spirv.novelty<f32>").verdict == "error"


def test_the_picture_of_a_huge_shape_is_small_and_shows_the_witness():
    (failure,) = judged("memref<65536x65537xf32>", buffer("65536 x f32, stride=4")).failures
    picture = failure.evidence["picture"]
    assert (picture["array_bytes"], picture["slot_bytes"], len(picture["elements"])) == (262144, 4, 64)
    assert [one["index"] for one in picture["elements"] if one["bad"]] == [[65535, 65536]]


def test_a_query_that_z3_gives_up_on_is_inconclusive(monkeypatch):
    monkeypatch.setattr(positions, "RESOURCE_LIMIT", 1)
    positions._solver.cache_clear()
    try:
        result = judged("memref<101x103xf32, strided<[103, 101]>>", buffer("77 x f32, stride=4"))
    finally:
        positions._solver.cache_clear()
    assert result.verdict == "inconclusive"
