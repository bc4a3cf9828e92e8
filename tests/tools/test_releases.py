import re

import pytest

from spvcheck.compilers import vocabulary
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.compilers.releases import NEWEST, RELEASES, release_for
from spvcheck.compilers.selfcheck import SAMPLES, sample
from spvcheck.semantics.ops import FORMS, OPS, unknown_to
from spvcheck.tools import process

TYPES = [
    *vocabulary.FLOATS,
    *(f"memref<2x{name}>" for name in vocabulary.FLOATS),
    *(f"!spirv.ptr<f32, {name}>" for name in vocabulary.STORAGE_CLASSES if not name.endswith("NV")),
    *(f"#spirv.vce<v1.0, [{name}], []>" for name in vocabulary.CAPABILITIES),
    *(f"#spirv.vce<v1.0, [], [{name}]>" for name in vocabulary.EXTENSIONS),
    "#spirv.target_env<#spirv.vce<v1.6, [Shader], []>, #spirv.resource_limits<>>",
    "#spirv.target_env<#spirv.vce<v1.5, [Shader], []>, #spirv.resource_limits<>>",
    "#spirv.vce<v1.0, [NoSuchCapability], []>",
    "#spirv.entry_point_abi<workgroup_size = [1, 2, 3]>",
    *("vector<f32>", "vector<[4]xf32>", "vector<2x[4]xf32>", "vector<[4]x2xf32>", "vector<2x2xindex>"),
    "memref<2x2xf32, strided<[?, 10], offset: ?>, #spirv.storage_class<Workgroup>>",
    "memref<f32, strided<[], offset: 5>>",
    "memref<2x2xf32, strided<[10, 0]>>",
    "memref<2xf32, strided<[-1], offset: 1>>",
    "memref<2xf32, #gpu.address_space<workgroup>>",
]


def test_the_table_says_exactly_what_parses(toolchain):
    release = toolchain.release
    sources = [f"module attributes {{test.a = {text}}} {{\n}}" for text in TYPES]
    if release.kernels:
        sources += map(sample, SAMPLES.values())
    traces = toolchain.mlir.run([Recipe(release.spell(source), (Optimize(),)) for source in sources])
    wrong = [
        s for s, trace in zip(sources, traces, strict=True) if release.can_spell(s) != (trace.halt is None)
    ]
    assert wrong == []


def test_the_entries_say_exactly_which_ops_exist(toolchain):
    release = toolchain.release
    names = {name: OPS[name].respelled(name, release.major) for name in OPS if release.kernels}
    names |= {"memref.load": "memref.load", "vector.step": "vector.step"}
    chunks = "// -----\n".join(f"{name} ]\n" for name in names.values())
    said = process.run([toolchain.mlir.tools.opt, "--split-input-file"], chunks.encode(), seconds=60).stderr
    unknown = set(
        re.findall(r"custom op '([\w.]+)'", "\n".join(re.findall(r".*(?:is unknown|not found).*", said)))
    )
    assert {names[name] for name in unknown_to(release.major).intersection(names)} == unknown


def test_the_entries_say_exactly_which_forms_parse(toolchain):
    release = toolchain.release
    forms = [form for form in FORMS.values() if form.sample] if release.kernels else []
    traces = toolchain.mlir.run([Recipe(sample(form.sample), (Optimize(),)) for form in forms])
    refused = {form.name for form, trace in zip(forms, traces, strict=True) if trace.halt}
    assert refused == {form.name for form in forms if release.major < form.since}


@pytest.mark.parametrize(("major", "row"), [(None, NEWEST.major), (99, NEWEST.major), (18, 19), (15, 15)])
def test_unknown_releases_take_the_next_newer_row(major, row):
    assert release_for(major).major == row


@pytest.mark.parametrize(
    ("major", "expected"),
    [
        (21, "builtin.module(convert-func-to-spirv{emulate-lt-32-bit-scalar-types=false},spirv.module(cse))"),
        (15, "convert-func-to-spirv{emulate-non-32-bit-scalar-types=false},spv.module(cse)"),
        (13, "convert-std-to-spirv{emulate-non-32-bit-scalar-types=false},spv.module(cse)"),
    ],
)
def test_pipelines(major, expected):
    options = "{emulate-unsupported-float-types=false emulate-lt-32-bit-scalar-types=false}"
    pipeline = RELEASES[major].pipeline(f"convert-func-to-spirv{options}", "spirv.module(cse)")
    assert pipeline == f"--pass-pipeline={expected}"


def test_the_old_prefix_reads_back():
    text = "!spirv.ptr<!spirv.array<1 x f32>, Private> @__spv__m"
    assert RELEASES[15].spell(text).startswith("!spv.ptr<!spv.array")
    assert RELEASES[15].unspell(RELEASES[15].spell(text)) == text
