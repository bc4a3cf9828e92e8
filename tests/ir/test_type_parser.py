import random
import re
import subprocess
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spvcheck.errors import InputError
from spvcheck.ir import grammar
from spvcheck.ir.builtin import F32
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.spirv_dialect import ArrayType
from spvcheck.ir.target import PRESETS, Target
from spvcheck.oracles.toolchain import make_setup
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.spirv_types import spirv_types
from spvcheck.strategies.targets import targets
from spvcheck.strategies.types import types

TOKEN = re.compile(r"\d+|x(?=\d|[a-z?\[])|[!#]?[A-Za-z_][\w.]*|->|.")


@given(types())
def test_a_printed_type_reads_back(type):
    assert parse_type(str(type)) == type


@given(targets(unusual=True))
def test_a_printed_target_reads_back(target):
    assert parse_target(str(target)) == parse_target(target.vce) == target


@pytest.mark.parametrize(
    ("pasted", "clean"),
    [
        (" memref< 4 x ? x f32 ,\r\n  3 >\n", "memref<4x?xf32, 3>"),
        ("\ufeffvector<[4] x i8> // a comment", "vector<[4]xi8>"),
        ("memref<0x4xf32, 0>", "memref<0x4xf32>"),
        ("memref<2xf32, 0x10 : i64>", "memref<2xf32, 16>"),
        ("memref<2xf32, offset: 2, strides: [1]>", "memref<2xf32, strided<[1], offset: 2>>"),
        ("memref<2x2xf32, affine_map<(i, j) -> (i, j)>>", "memref<2x2xf32>"),
        (
            "memref<2xf32, affine_map<(i)[n] -> (i*2+n)>>",
            "memref<2xf32, affine_map<(d0)[s0] -> (d0 * 2 + s0)>>",
        ),
        ("memref<2xf32, #spv.storage_class<Uniform>>", "memref<2xf32, #spirv.storage_class<Uniform>>"),
        ("!spv.array<4xf32 [4]>", "!spirv.array<4 x f32, stride=4>"),
        ("!spv.struct<f32 [0], i32 [4, NonWritable]>", "!spirv.struct<(f32 [0], i32 [4, NonWritable])>"),
        ("!spv.struct<f32>", "!spirv.struct<(f32)>"),
        (
            "!spv.struct<a, (!spv.ptr<!spv.struct<a>, Uniform>)>",
            "!spirv.struct<a, (!spirv.ptr<!spirv.struct<a>, Uniform>)>",
        ),
        (
            "!spv.image<f32, 2D, NoDepth, Arrayed, MultiSampled, NoSampler, R32f>",
            "!spirv.image<f32, Dim2D, NoDepth, Arrayed, MultiSampled, NoSampler, R32f>",
        ),
    ],
)
def test_pasted_types_read_like_clean_ones(pasted, clean):
    assert parse_type(pasted) == parse_type(clean)
    assert str(parse_type(pasted)) == clean


@pytest.mark.parametrize(
    "text",
    [
        "Vulkan1.1\n",
        "#spv.target_env<#spv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, {}>",
        "#spirv.target_env<\n #spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>,"
        " api=Vulkan, ARM:IntegratedGPU, #spirv.resource_limits<max_compute_workgroup_size = [1, 2, 3]>>",
    ],
)
def test_pasted_targets_read_like_clean_ones(text):
    assert parse_target(text) == PRESETS["vulkan1.1"]


@pytest.mark.parametrize(
    ("parse", "text", "column", "words"),
    [
        (parse_type, "memerf<4xf32>", 1, "did you mean 'memref'"),
        (parse_type, "memref<4xf32", 13, "expected '>', but the text ends"),
        (parse_type, "memref<4xf33>", 10, "did you mean 'f32'"),
        (parse_type, "memref<4xf32, strided<[1, 2]>>", 15, "2 strides, but the rank is 1"),
        (parse_type, "memref<4xf32, #map>", 15, "alias '#map' is not defined"),
        (parse_type, "memref<4xf32, Uniform>", 15, "#spirv.storage_class<Uniform>"),
        (parse_type, "vector<0xf32>", 8, "positive"),
        (parse_type, "!spirv.ptr<f32, StorageBufer>", 17, "did you mean 'StorageBuffer'"),
        (parse_type, "f32 f32", 5, "expected the end"),
        (parse_type, "", 1, "expected a type"),
        (parse_target, "#spirv.vce<v1.3, [Shadr], []>", 19, "did you mean 'Shader'"),
        (parse_target, "#spirv.vce<v1.3, [], [SPV_KHR_8bit_storag]>", 23, "'SPV_KHR_8bit_storage'"),
        (parse_target, "#spirv.vce<v2.0, [], []>", 12, "unknown version"),
        (parse_target, "vulcan1.2", 1, "did you mean 'vulkan1.2'"),
    ],
)
def test_an_error_names_its_cause_and_points_at_it(parse, text, column, words):
    with pytest.raises(InputError) as caught:
        parse(text)
    headline, shown, caret = str(caught.value).split("\n")
    assert f"column {column}:" in headline
    assert words in headline
    assert (shown, caret) == (f"  {text}", " " * (column + 1) + "^")


def test_an_error_in_a_later_line_names_the_line():
    with pytest.raises(InputError, match=r"line 2, column 3: .*\n    f33>\n    \^"):
        parse_type("memref<4x\n  f33>")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tuple<" * 5000, "nested more than 100"),
        ("!spirv.ptr<" * 5000, "nested more than 100"),
        ("(" * 5000, "nested more than 100"),
        ("memref<2xf32, " + "{" * 5000, "nested more than 100"),
        ("memref<2xf32, affine_map<(i) -> " + "(" * 5000, "nested more than 100"),
        ("memref<2xf32, affine_map<(i) -> (" + "i + " * 5000, "at most 256 operators"),
        ("memref<" + "1x" * 5000, "rank is at most 128"),
        ("memref<" + "9" * 50_000, "dimension is at most"),
        ("i" + "9" * 50_000, "width is at most"),
        (" " * 200_000, "the limit is 100,000"),
    ],
    ids=lambda value: value[:20],
)
def test_oversized_input_is_refused_briefly(text, words):
    with pytest.raises(InputError, match=words) as caught:
        parse_type(text)
    assert len(str(caught.value)) < 400


def test_the_deepest_allowed_type_can_be_printed():
    text = "!spirv.struct<(" * 100 + "f32" + ")>" * 100
    assert str(parse_type(text)) == text


def test_only_a_lenient_reading_takes_what_compilers_misprint():
    assert parse_type("!spirv.array<0 x f32>", strict=False) == ArrayType(0, F32)
    with pytest.raises(InputError, match="at least 1"):
        parse_type("!spirv.array<0 x f32>")


@given(types(), st.text(max_size=4), st.integers(0, 200), st.integers(0, 4))
def test_damaged_text_is_read_or_refused(type, noise, place, lost):
    text = str(type)
    place %= len(text)
    try:
        read = parse_type(text[:place] + noise + text[place + lost :])
    except InputError as error:
        assert str(error).endswith("^")  # noqa: PT017 (either outcome is right)
    else:
        assert parse_type(str(read)) == read


@pytest.mark.parametrize("major", [None, pytest.param(22, marks=pytest.mark.mlir22)])
def test_the_parser_agrees_with_mlir_on_what_is_valid(major):
    setup = make_setup(mlir=major, need_device=False)  # Older releases check less.
    drawn = [*islice(samples(types(), 1), 300), *islice(samples(spirv_types(), 1), 100)]
    originals = [text for text in map(str, drawn) if setup.release.can_spell(text)]
    chance, pool = random.Random(1), TOKEN.findall("".join(originals))
    texts = set(originals)
    while len(texts) < 2500:
        tokens = TOKEN.findall(chance.choice(originals))
        place = chance.randrange(len(tokens))
        tokens[place : place + chance.randrange(2)] = chance.choices(pool, k=chance.randrange(2))
        text = "".join(tokens)
        # spvcheck reads a blank before '<' on purpose, and knows the types of every release.
        if " <" not in text and setup.release.can_spell(text):
            texts.add(text)
    ordered = sorted(texts)
    chunks = (
        f"module @m{n} attributes {{a.t = tuple<i1, {text}, i1>}} {{}}" for n, text in enumerate(ordered)
    )
    command = [setup.mlir.opt, "--split-input-file"]
    done = subprocess.run(
        command, input="\n// -----\n".join(chunks), text=True, capture_output=True, timeout=300
    )
    theirs = {ordered[int(number)] for number in re.findall(r"module @m(\d+)", done.stdout)}
    assert len(originals) * 0.9 < len(theirs) < len(ordered) / 2
    ours = set(filter(_parses, ordered))
    assert ours <= theirs
    # MLIR does not check a struct's members, which the modules family reports.
    assert [
        text for text in theirs - ours if "!spirv.struct" not in text or not _parses(text, strict=False)
    ] == []


def _parses(text, strict=True):
    try:
        parse_type(text, strict=strict)
    except InputError:
        return False
    return True


def test_capabilities_imply_others_under_every_name():
    target = parse_target("#spirv.vce<v1.0, [UniformAndStorageBuffer16BitAccess, Vector16], []>")
    assert all(map(target.allows, ("StorageUniform16", "StorageBuffer16BitAccess", "Kernel")))
    assert not target.allows("Shader")
    assert target.is_kernel
    assert "[StorageUniform16, Vector16]" in target.vce


def test_a_version_brings_the_extensions_in_its_core():
    name = "SPV_KHR_8bit_storage"
    assert [Target((1, minor), frozenset()).has_extension(name) for minor in (4, 5)] == [False, True]
    assert not Target((1, 6), frozenset()).has_extension("SPV_KHR_bfloat16")


def test_the_grammar_is_indexed_by_name_alias_and_value():
    assert grammar.enumerant("StorageClass", "PhysicalStorageBufferEXT") == grammar.enumerant(
        "StorageClass", 5349
    )
    assert grammar.instruction(61).name == "OpLoad"
