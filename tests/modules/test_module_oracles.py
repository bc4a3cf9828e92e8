"""Each oracle passes what is right, and catches a real or a planted fault."""

from dataclasses import replace
from itertools import islice

import pytest

from spvcheck.compilers.recipe import Halt, Optimize, Recipe, Trace
from spvcheck.families.modules import FAMILY, PIPELINES
from spvcheck.families.modules.module_recipes import source
from spvcheck.families.modules.outline import outlines
from spvcheck.families.modules.snippets import SNIPPETS
from spvcheck.ir.binary import Binary, Instruction, string_words
from spvcheck.ir.builtin import F32, I32, I64, MemRefType
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.reader import read_generic
from spvcheck.ir.rewriting import map_ops
from spvcheck.ir.spirv_dialect import ArrayType, PointerType
from spvcheck.ir.spirv_module import (
    DECORATE_LAYOUT,
    UPDATE_VCE,
    BinaryCase,
    DialectTypeCase,
    ModuleCase,
    SpacesCase,
    variables,
)
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import blocks, round_trip, space_map, triple
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import deduction
from spvcheck.reference.module_rules import flaw, laid_out
from spvcheck.strategies.memref_programs import PLACES, program
from spvcheck.strategies.module_builder import ModuleBuilder
from spvcheck.tools.validator import arguments
from spvcheck.triage.attribution import Triage
from spvcheck.triage.family import DrawConfig

FULL = PRESETS["vulkan-full"]


def holding(text, *passes, how=None, **fields):
    b = ModuleBuilder.empty()
    variable = b.variable("g", parse_type(text), 0 if "Buffer" in text or "Uniform" in text else None)
    with b.function("main"):
        if how:
            b.use(variable, how)
    b.entry_point("main")
    return ModuleCase(b.module, FULL, passes, **fields)


def spaces(*places, type, **fields):
    return SpacesCase(program((place, type) for place in places), **fields)


def said(result):
    return [(failure.property, failure.key) for failure in result.failures]


def examine(case, toolchain):
    return FAMILY.examine([case], toolchain)[0]


def binary_of(case, toolchain):
    return toolchain.mlir.run([FAMILY.recipe(case, toolchain.release)])[0].binary


@pytest.fixture
def planted(wrapper, toolchain):
    """A toolchain whose mlir-opt has its output rewritten."""

    def make(code):
        tools = replace(toolchain.setup.mlir, opt=wrapper(code))
        return Toolchain(replace(toolchain.setup, mlir=tools))

    return make


def test_sound_cases_pass(toolchain):
    buffer = (
        "!spirv.ptr<!spirv.struct<(i16 [0], !spirv.rtarray<ui32, stride=4> [4, NonWritable])>, StorageBuffer>"
    )
    cases = [
        DialectTypeCase(parse_type("!spirv.struct<list, (i32, !spirv.ptr<!spirv.struct<list>, Generic>)>")),
        DialectTypeCase(ArrayType(0, F32)),
        holding("!spirv.ptr<!spirv.struct<(si16 [0], f32 [32, NonWritable])>, StorageBuffer>"),
        holding("!spirv.ptr<!spirv.struct<(i8, vector<3xf32>, f64)>, StorageBuffer>", DECORATE_LAYOUT),
        *(holding(buffer, UPDATE_VCE, placement=where) for where in ("enclosing", "distant", "shadowing")),
        spaces("call", "global", type=MemRefType((2,), F32, space=4), client="opencl"),
        spaces("nested region", type=MemRefType(None, F32, space=2)),
    ]
    assert [result.verdict for result in FAMILY.examine(cases, toolchain)] == ["pass"] * len(cases)


def test_a_length_that_wraps_is_a_finding_and_an_odd_float_is_not(toolchain):
    wraps, odd = FAMILY.examine(
        [DialectTypeCase(ArrayType(2**32 + 1, F32)), DialectTypeCase(ArrayType(2, parse_type("f80")))],
        toolchain,
    )
    assert said(wraps) == [("refuses-invalid-types", "an array's length fits 32 bits")]
    assert (odd.verdict, odd.divergence) == ("pass", round_trip.LEFT_TO_THE_VALIDATOR)


def test_a_refused_type_and_a_misprinted_one_are_caught(toolchain, planted):
    type = ArrayType(2, F32, 8)
    refusal = Trace((), Halt("unparsed", 0, "mlir-opt", "no"))
    refused = round_trip.Acceptance().check(Context(DialectTypeCase(type), refusal, toolchain))
    assert [(one.property, one.key) for one in refused] == [("accepts-valid-types", "refused")]
    result = examine(DialectTypeCase(type), planted("out = out.replace('stride=8', 'stride=4')"))
    assert [failure.property for failure in result.failures] == ["print-then-parse"]


def test_what_serialization_loses_is_caught(toolchain):
    case = holding("!spirv.ptr<!spirv.struct<(i16 [0], f32 [32])>, StorageBuffer>")
    *_, before, _, after = toolchain.mlir.run([FAMILY.recipe(case, toolchain.release)])[0].outputs
    for old, new, property in [
        ("[32]", "[16]", "serialization-keeps-types"),
        ("Int64, ", "", "serialization-keeps-triple"),
    ]:
        assert [one.property for one in round_trip.judge_serialization(before, after.replace(old, new))] == [
            property
        ]


@pytest.mark.parametrize(
    ("type", "expected"),
    [
        ("!spirv.ptr<i16, Private>", "v1.0, [Int16, Shader], []"),
        (
            "!spirv.ptr<vector<2xf16>, Output>",
            "v1.0, [Shader, StorageInputOutput16], [SPV_KHR_16bit_storage]",
        ),
        (
            "!spirv.ptr<!spirv.struct<(i8 [0], f64 [32])>, PushConstant>",
            "v1.0, [Float64, Shader, StoragePushConstant8], [SPV_KHR_8bit_storage]",
        ),
    ],
)
def test_deduction_goes_by_storage_class(toolchain, type, expected):
    binary = Binary.decode(binary_of(holding(type), toolchain))
    deduced = deduction.deduce(binary, FULL)
    assert deduced == parse_target(f"#spirv.vce<{expected}>")
    result = triple.judge(deduction.with_triple(binary, deduced).encode(), deduced, toolchain, deduced=True)
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    ("wrong", "expected"),
    [
        ("v1.0, [Shader], []", ("sufficient-triple", "type")),
        ("v1.0, [Shader, Int64, Float64], []", ("minimal-triple", "capability")),
        ("v1.0, [Shader, Int64], [SPV_KHR_8bit_storage]", ("minimal-triple", "extension")),
        ("v1.2, [Shader, Int64], []", ("minimal-triple", "version")),
        ("v1.0, [Shader, Int64Atomics], []", ("within-target", "capability Int64Atomics")),
        ("v1.0, [Shader, Int64, GroupNonUniform], []", ("sufficient-triple", "capability")),
    ],
)
def test_a_wrong_triple_is_caught(toolchain, planted, wrong, expected):
    faulty = planted(f"out = re.sub(r'requires #spirv.vce<[^>]*>', 'requires #spirv.vce<{wrong}>', out)")
    assert expected in said(examine(holding("!spirv.ptr<i64, Private>", UPDATE_VCE), faulty))


def test_shader_is_needless_only_without_glsls_instructions(toolchain):
    target = parse_target("#spirv.vce<v1.5, [Linkage, Shader, VulkanMemoryModel], []>")
    binary = Binary.decode(binary_of(holding("!spirv.ptr<i32, Workgroup>"), toolchain))
    imported = Instruction("OpExtInstImport", (binary.bound, *string_words("GLSL.std.450")))

    def needless(*imports):
        model = Instruction("OpMemoryModel", (0, 3))
        module = replace(binary, bound=binary.bound + 1, instructions=(*imports, model))
        data = deduction.with_triple(module, target).encode()
        return [one.evidence["cause"] for one in triple.judge(data, target, toolchain, deduced=True).failures]

    assert ("Shader" in needless(), "Shader" in needless(imported)) == (True, False)


def test_a_given_triple_that_is_too_small_is_not_the_compilers_fault(toolchain):
    case = replace(holding("!spirv.ptr<i64, Private>"), target=PRESETS["vulkan1.1"])
    assert examine(case, toolchain).verdict == "pass"


def test_an_invalid_module_is_not_sent_to_the_validator(toolchain):
    case = holding("!spirv.ptr<i1, Input>")
    assert triple.judge(binary_of(case, toolchain), FULL, toolchain, deduced=False).failures
    assert flaw(case)
    assert examine(case, toolchain).verdict == "pass"


def test_the_target_is_looked_up(toolchain):
    absent = holding("!spirv.ptr<i32, Private>", UPDATE_VCE, placement="absent")
    refusal = toolchain.mlir.run([FAMILY.recipe(absent, toolchain.release)])[0]
    assert isinstance(refusal.halt, Halt)
    assert examine(absent, toolchain).verdict == "rejected"
    for case, trace, key in (
        (absent, Trace(("module",)), "absent"),
        (replace(absent, placement="distant"), refusal, "not found"),
    ):
        assert [one.key for one in triple.TargetLookup().check(Context(case, trace, toolchain))] == [key]


@pytest.mark.parametrize(
    ("members", "storage_class", "key"),
    [
        ("i8 [0], vector<3xf32> [16], f32 [28]", "StorageBuffer", None),
        ("!spirv.array<2 x f32, stride=16> [0], f32 [32]", "Uniform", None),
        ("f64 [0], f32 [4]", "StorageBuffer", "overlap"),
        ("!spirv.rtarray<f64, stride=4> [0]", "StorageBuffer", "overlap"),
        ("i8 [0], f32 [2]", "StorageBuffer", "misaligned offset"),
        ("!spirv.array<2 x f32> [0]", "StorageBuffer", "no array stride"),
        ("!spirv.matrix<2 x vector<2xf32>> [0]", "StorageBuffer", "no matrix stride"),
        ("!spirv.array<2 x vector<3xf32>, stride=12> [0]", "StorageBuffer", "scalarBlockLayout: stride"),
        ("!spirv.struct<(f64 [0], f32 [8])> [0], f32 [12]", "StorageBuffer", "scalarBlockLayout: padding"),
        ("!spirv.array<2 x f32, stride=4> [0]", "Uniform", "uniformBufferStandardLayout"),
    ],
)
def test_the_block_rules_and_the_validator_agree_on_layouts(toolchain, members, storage_class, key):
    case = holding(f"!spirv.ptr<!spirv.struct<({members})>, {storage_class}>")
    block = variables(case.module)["g"].pointee
    assert [one.key for one in blocks.judge(block, storage_class, PRESETS["vulkan1.1"])] == (
        [key] if key else []
    )
    assert blocks.judge(laid_out(block), storage_class, PRESETS["vulkan1.0"]) == ()
    error = toolchain.validator.first_error(binary_of(case, toolchain), ["--target-env", "vulkan1.2"])
    assert (error is None) == (key is None)


@pytest.mark.parametrize(
    ("members", "storage_class", "valid_in"),
    [
        ("f32 [0], vector<3xf32> [4]", "StorageBuffer", ("vulkan1.1", "vulkan1.2")),
        ("f32 [0], vector<2xf32> [4]", "Uniform", ("vulkan1.1", "vulkan1.2")),
        ("f32 [0], vector<2xf32> [12]", "StorageBuffer", ()),
        ("f64 [0], vector<3xf64> [8]", "StorageBuffer", ()),
        ("f64 [0], vector<3xf64> [16]", "StorageBuffer", ("vulkan1.1", "vulkan1.2")),
        ("!spirv.array<2 x f32, stride=4> [0]", "Uniform", ("vulkan1.2",)),
    ],
)
def test_layouts_are_judged_by_the_vulkan_that_the_target_needs(toolchain, members, storage_class, valid_in):
    case = holding(f"!spirv.ptr<!spirv.struct<({members})>, {storage_class}>")
    block, binary = variables(case.module)["g"].pointee, binary_of(case, toolchain)
    for name in ("vulkan1.0", "vulkan1.1", "vulkan1.2"):
        kinds = [one.kind for one in blocks.judge(block, storage_class, PRESETS[name])]
        assert kinds == ([] if name in valid_in else ["portability"])
    for name in ("vulkan1.1", "vulkan1.2"):
        error = toolchain.validator.first_error(binary, arguments(binary, PRESETS[name]))
        assert (error is None) == (name in valid_in)


def test_a_wrong_offset_from_the_layout_pass_is_caught(planted):
    case = holding("!spirv.ptr<!spirv.struct<(f64, f32)>, StorageBuffer>", DECORATE_LAYOUT)
    assert said(examine(case, planted("out = out.replace('f32 [8]', 'f32 [4]')"))) == [
        ("block-layout", "overlap")
    ]


@pytest.mark.parametrize(
    ("code", "key"),
    [
        ("out = out.replace('<Workgroup>', '<Private>')", "gives a wrong type"),
        ("out = out.replace('#spirv.storage_class<Workgroup>', '3')", "leaves a space unmapped"),
        ("out = out.replace('xi8', 'xi32') if 'Workgroup' in out else out", "gives a wrong type"),
    ],
)
def test_a_wrong_map_is_caught(planted, code, key):
    case = spaces("result", type=MemRefType((2,), F32, space=3))
    assert said(examine(case, planted(code))) == [("memory-space-map", key)]


def test_an_unmapped_space_must_be_refused_and_a_mapped_one_must_not(toolchain):
    wide, plain = (spaces("argument", type=MemRefType((2,), F32, space=n)) for n in (2**33 + 5, 5))
    assert said(examine(wide, toolchain)) == [("memory-space-map", "maps an unmapped space")]
    refusal = Trace((source(plain),), Halt("rejected", 1, "mlir-opt", "no"))
    refused = space_map.SpaceMap().check(Context(plain, refusal, toolchain))
    assert [one.key for one in refused] == ["refuses a mapped space"]


def test_every_place_is_valid_mlir(toolchain):
    cases = [spaces(place, type=MemRefType((2,), F32, space=3)) for place in PLACES]
    assert {result.verdict for result in FAMILY.examine(cases, toolchain)} <= {"pass", "fail"}


@pytest.mark.slow
def test_generated_cases_are_valid_mlir_and_so_are_most_reduced_ones(toolchain):
    cases = [
        case for n in range(len(PIPELINES)) for case in FAMILY.draw(DrawConfig(n, n, 18, toolchain.release))
    ]
    results = FAMILY.examine(cases, toolchain)
    assert [one.judgements for one in results if one.verdict == "error"] == []
    assert sum(one.verdict == "pass" for one in results) > len(cases) / 2
    failure = Failure("crash", "no-crash", "", "")
    written = [case for case in cases[::7] if not isinstance(case, BinaryCase)]
    smaller = [other for case in written for other in islice(FAMILY.smaller(case, failure), 0, 60, 12)]
    assert sum(one.verdict == "error" for one in FAMILY.examine(smaller, toolchain)) < len(smaller) / 10


def test_a_load_follows_its_variable_as_that_shrinks(toolchain):
    block = "!spirv.struct<(i8 [0], !spirv.array<3 x vector<2xi16>, stride=32> [32])>"
    case = holding(f"!spirv.ptr<{block}, StorageBuffer>", UPDATE_VCE, how="store")
    smaller = FAMILY.smaller(case, Failure("crash", "no-crash", "", ""))
    retyped = [one for one in smaller if block not in source(one) and "spirv.Store" in source(one)]
    assert any("(i8 [0])>" in source(one) for one in retyped)
    assert any("vector<2xi32>" in source(one) for one in retyped)
    assert "error" not in {one.verdict for one in FAMILY.examine(retyped, toolchain)}


@pytest.mark.parametrize(
    "change",
    [
        lambda op: op.set("interface", "[]") if op.get("interface") else op,
        lambda op: op.set("execution_mode", "#spirv.execution_mode<Xfb>") if op.get("values") else op,
        lambda op: replace(op, name="spirv.EmitVertex", results=()) if op.name == "spirv.Load" else op,
    ],
)
def test_an_entry_point_that_breaks_a_rule_is_a_flaw(change):
    case = holding("!spirv.ptr<i32, Input>", how="load")
    assert flaw(case) is None
    assert flaw(replace(case, module=map_ops(case.module, change)))


def test_the_outline_of_a_module_keeps_its_symbols_and_drops_its_other_ops(toolchain):
    loading, mentioning = (holding("!spirv.ptr<i32, Input>", how=how) for how in ("load", "mention"))
    flags = ("--mlir-print-op-generic", "--mlir-print-local-scope")
    (trace,) = toolchain.mlir.run([Recipe(toolchain.release.spell(source(loading)), (Optimize(flags),))])
    (op,) = read_generic(trace.outputs[0]).entry.ops
    assert outlines(op, FULL, (), toolchain.release, complete=True) == [mentioning]


def test_one_cause_is_one_small_finding(toolchain):
    def kernel(*types):
        b = ModuleBuilder.empty("Physical64", "OpenCL")
        for number, type in enumerate(types):
            b.variable(f"g{number}", PointerType(type, "UniformConstant"), number)
        with b.function("main"):
            SNIPPETS["add"](b, I64)
        b.entry_point("main", "Kernel", ())
        return ModuleCase(
            b.module, parse_target("#spirv.vce<v1.0, [Kernel, Addresses, Shader, Int64], []>"), (UPDATE_VCE,)
        )

    triage = Triage(FAMILY, toolchain)
    outcomes = triage.judge([kernel(ArrayType(3, F32), I32), kernel(I64)])
    (finding,) = triage.findings.values()
    assert [outcome.finding_ids for outcome in outcomes] == [[finding.id]] * 2
    assert finding.title.startswith("spirv-update-vce omits ")
    assert len(finding.recipe.source.splitlines()) <= 9
