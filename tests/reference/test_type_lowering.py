from itertools import product

import pytest
from hypothesis import given

from spvcheck.ir.case import Options
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.reference import packing
from spvcheck.reference.layout import strides_and_offset
from spvcheck.reference.lowering import lower
from spvcheck.reference.placement import array_in, placement
from spvcheck.reference.requirements import needs
from spvcheck.strategies.targets import targets
from spvcheck.strategies.types import memref_types

INT8_ONLY = "#spirv.vce<v1.3, [Shader, Int8], []>"
NO_EXTENSION = "#spirv.vce<v1.3, [Shader, StorageBuffer8BitAccess], []>"
IN_CORE = "#spirv.vce<v1.5, [Shader, UniformAndStorageBuffer8BitAccess], []>"


def lowered(text, target="vulkan1.1", **options):
    return lower(parse_type(text), parse_target(target), Options(**options))


def buffer(array, storage_class="StorageBuffer"):
    return f"!spirv.ptr<!spirv.struct<(!spirv.array<{array}> [0])>, {storage_class}>"


@pytest.mark.parametrize(
    ("text", "target", "expected", "size", "emulated"),
    [
        ("i1", "vulkan1.1", "i1", None, False),
        ("ui8", "vulkan1.1", "ui32", 4, True),
        ("i8", INT8_ONLY, "i8", 1, False),
        ("i8", IN_CORE, "i32", 4, True),
        ("f8E5M2", "vulkan1.1", "i32", 4, True),
        ("complex<f16>", "vulkan-full", "vector<2xf16>", 4, False),
        ("vector<1xbf16>", "vulkan-full", "f32", 4, True),
        ("vector<8xindex>", "opencl", "vector<8xi32>", 32, False),
        ("tensor<2x3xi8>", "vulkan1.1", "!spirv.array<6 x i32>", 24, True),
        ("memref<5xi8>", INT8_ONLY, buffer("2 x i32, stride=4"), 8, True),
        ("memref<5xi8>", NO_EXTENSION, buffer("2 x i32, stride=4"), 8, True),
        ("memref<5xi8>", IN_CORE, buffer("5 x i8, stride=1"), 5, False),
        ("memref<9xi4>", "vulkan-full", buffer("2 x i32, stride=4"), 8, True),
        ("memref<8xf16>", "vulkan1.1", buffer("8 x f32, stride=4"), 32, True),
        ("memref<2x2xf32, strided<[8, 1]>>", "vulkan1.1", buffer("16 x f32, stride=4"), 64, False),
        ("memref<3x3xf32, strided<[2, 3]>>", "vulkan1.1", buffer("11 x f32, stride=4"), 44, False),
        ("memref<4xi1, strided<[4]>>", "vulkan1.1", buffer("4 x i32, stride=4"), 16, True),
        ("memref<i32, strided<[], offset: 5>>", "vulkan1.1", buffer("6 x i32, stride=4"), 24, False),
        ("memref<1xf32, strided<[4294967296]>>", "vulkan1.1", buffer("1 x f32, stride=4"), 4, False),
        ("memref<2xvector<3xf32>>", "vulkan1.1", buffer("2 x vector<3xf32>, stride=16"), 32, False),
        ("memref<2xf32, 4>", "vulkan1.1", buffer("2 x f32, stride=16", "Uniform"), 32, False),
        (
            "memref<2xf32, 3>",
            "vulkan1.1",
            "!spirv.ptr<!spirv.struct<(!spirv.array<2 x f32>)>, Workgroup>",
            8,
            False,
        ),
        ("memref<2xf32, 4>", "opencl", "!spirv.ptr<!spirv.array<2 x f32>, UniformConstant>", 8, False),
        ("memref<?xi8>", "opencl", "!spirv.ptr<i8, CrossWorkgroup>", None, False),
    ],
)
def test_lowers(text, target, expected, size, emulated):
    lowering = lowered(text, target)
    assert (str(lowering.type), lowering.bytes, lowering.emulated) == (expected, size, emulated)
    assert lowering.explanation


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("i64", {}, "needs Int64"),
        ("index", {"index_width": 64}, "needs Int64"),
        ("i24", {}, "no i24"),
        ("f16", {"emulate": False}, "emulation is off"),
        ("memref<4xi1>", {"emulate": False}, "emulation is off"),
        ("complex<f16>", {}, "not emulated"),
        ("vector<8xf32>", {}, "Vector16"),
        ("vector<[4]xf32>", {}, "scalable"),
        ("tensor<65536x65536xf32>", {}, "32 bits"),
        ("tensor<0xf32>", {}, "empty"),
        ("memref<4294967296xf32>", {}, "32 bits"),
        ("memref<4294967297xi8>", {}, "32-bit index"),
        ("memref<" + "9223372036854775807x" * 128 + "f32>", {}, "32-bit index"),
        ("memref<4xf32, 4294967299>", {}, "no storage class"),
        ("memref<4xf32, strided<[?]>>", {}, "dynamic"),
        ("memref<4xf32, strided<[-1], offset: 3>>", {}, "positive"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refuses(text, options, words):
    lowering = lowered(text, **options)
    assert lowering.type is None
    assert words in lowering.reason


def test_a_wide_index_reaches_more_packed_elements():
    assert array_in(lowered("memref<4294967297xi8>", index_width=64).type).length == 2**30 + 1


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ("(i + 1) * 8 + j - 2", ((8, 1), 6)),
        ("i * n + 2 * j + n", ((None, 2), None)),
        ("(i * 8 + j * 2) floordiv 2", ((4, 1), 0)),
        ("i * 4 + j mod 2", None),
        ("j, i", None),
    ],
)
def test_strides_of_an_affine_map(results, expected):
    memref = parse_type(f"memref<4x4xf32, affine_map<(i, j)[n] -> ({results})>>")
    assert strides_and_offset(memref) == expected


def test_needs_follow_the_storage_class():
    found = map(str, needs(lowered("memref<?xi16, 4>", "vulkan-full").type))
    assert list(found) == ["Shader", "Shader", "StorageUniform16, with v1.3 or SPV_KHR_16bit_storage"]


@given(memref_types(sound=True, small=True).filter(lambda memref: len(memref.shape) <= 2), targets())
def test_every_element_has_bits_of_its_own_by_enumeration(memref, target):
    lowering = lower(memref, target)
    if lowering.type is None or lowering.bytes is None:
        assert lowering.reason or "image" in str(lowering.type)
        return
    placed = placement(memref, array_in(lowering.type), Options())
    starts = sorted(placed.bit(placed.position(index)) for index in product(*map(range, memref.shape)))
    ends = [*starts[1:], 8 * lowering.bytes]
    assert all(start + placed.bits <= end for start, end in zip(starts, ends, strict=True))


def test_packing_on_plain_ints():
    word, shift = packing.locate(6, 8, 32)
    keep, put = packing.store_masks(-2, shift, 8)
    assert (word, 0x11223344 & keep | put) == (1, 0x11FE3344)
    assert packing.extract(0x11FE3344, shift, 8) == 0xFE
