import re

import pytest

from spvcheck.compilers import vocabulary
from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.compilers.releases import NEWEST, RELEASES, release_for
from spvcheck.compilers.selfcheck import SAMPLES, sample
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
RENAMED = """module {
func.func @f(%v: vector<4xf32>, %x: f32, %m: memref<4xf32>, %i: index) {
%a = arith.maximumf %x, %x : f32
%b = math.absf %x : f32
%c = vector.extract %v[1] : f32 from vector<4xf32>
%d = vector.reduction <minimumf>, %v : vector<4xf32> into f32
%e = memref.atomic_rmw maximumf %x, %m[%i] : (f32, memref<4xf32>) -> f32
func.return
}
}"""


def test_the_table_says_exactly_what_parses(toolchain):
    release = toolchain.release
    sources = [f"module attributes {{test.a = {text}}} {{\n}}" for text in TYPES]
    if release.kernels:
        sources += [RENAMED, *map(sample, SAMPLES)]
    traces = toolchain.mlir.run([Recipe(release.spell(source), (Optimize(),)) for source in sources])
    wrong = [
        s for s, trace in zip(sources, traces, strict=True) if release.can_spell(s) != (trace.halt is None)
    ]
    assert wrong == []


def test_the_table_says_exactly_which_ops_exist(toolchain):
    release = toolchain.release
    names = vocabulary.OPS if release.kernels else ["memref.load", "vector.step"]
    chunks = "// -----\n".join(f"{release.spell(name)} ]\n" for name in names)
    said = process.run([toolchain.mlir.tools.opt, "--split-input-file"], chunks.encode(), seconds=60).stderr
    unknown = set(
        re.findall(r"custom op '([\w.]+)'", "\n".join(re.findall(r".*(?:is unknown|not found).*", said)))
    )
    assert {release.spell(name) for name in names if not release.has_op(name)} == unknown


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
