"""The MLIR inside one release of IREE, as a subject."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from campaign.commands import lines, spvcheck

from spvcheck.campaign.folder import read_findings, write_finding
from spvcheck.campaign.replaying import replay
from spvcheck.compilers.recipe import CutModule, Deserialize, Optimize, Recipe, Serialize
from spvcheck.errors import InputError, ToolError
from spvcheck.ir.binary import Binary
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.render import commands
from spvcheck.tools.iree import find_iree
from spvcheck.triage.finding import Where

REPORTS = Path(__file__).parents[2] / "reports"
REMSI, EMPTY_LOOP, FLOORDIVS = "same-result-82a30caeea", "same-result-eb03a20841", "same-result-217fee7b05"
DECORATED_CALL = "serialization-keeps-module-bf9be0016e"
MODULE = f"""module attributes {{spirv.target_env = {PRESETS["vulkan-full"]}}} {{
  spirv.module Logical GLSL450 {{
    spirv.func @main() "None" {{
      %dead = spirv.Constant 1 : TYPE
      %twice = spirv.Constant 1 : TYPE
      spirv.Return
    }}
    spirv.func @other() "None" {{
      spirv.Return
    }}
    ENTRIES
  }}
}}
"""
DEDUCE = Optimize(("--pass-pipeline=builtin.module(spirv.module(spirv-update-vce))",))


@pytest.fixture(scope="module")
def iree(iree_tools):
    with Toolchain(make_setup(iree=iree_tools.version, need_device=False)) as toolchain:
        yield toolchain


def published(*ids):
    return [read_findings([REPORTS / id])[0] for id in ids]


def test_a_release_is_found_in_the_cache_and_as_a_folder(iree_tools, monkeypatch):
    monkeypatch.setenv("SPVCHECK_OFFLINE", "1")
    assert (iree_tools.version, iree_tools.llvm) == ("3.14.0", "24.0.0git")
    assert find_iree("3.14") == find_iree(iree_tools.packages[0]) == iree_tools


def test_what_is_no_iree_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="has no iree-opt"):
        find_iree(str(tmp_path))
    with pytest.raises(InputError, match="no such folder"):
        find_iree(str(tmp_path / "build"))
    monkeypatch.setenv("SPVCHECK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SPVCHECK_OFFLINE", "1")
    with pytest.raises(ToolError, match=r"IREE 3\.1 is missing, and SPVCHECK_OFFLINE"):
        find_iree("3.1")


def test_an_unknown_release_names_those_that_pip_offers_and_leaves_nothing(tmp_path, monkeypatch):
    (tmp_path / "iree_base_compiler-1.2.3-py3-none-any.whl").touch()
    settings = {"SPVCHECK_CACHE": tmp_path / "cache", "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}
    for name, value in {**settings, "SPVCHECK_OFFLINE": 0}.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(InputError, match=r"no release 9\.9 .* are 1\.2\.3"):
        find_iree("9.9")
    assert [*tmp_path.glob("cache/partial-*"), *tmp_path.glob("cache/tools/*")] == []


def test_deduction_sees_dead_ops_and_changes_only_the_triple(iree):
    entry = 'spirv.EntryPoint "GLCompute" @{}\n'.format
    shapes = {"i8": entry("main"), "i16": "", "i64": entry("main") + entry("other")}
    sources = [MODULE.replace("TYPE", type).replace("ENTRIES", entries) for type, entries in shapes.items()]
    steps = (DEDUCE, CutModule(), Serialize(), Deserialize())
    traces = iree.mlir.run([Recipe(source, steps) for source in sources])
    for type, trace in zip(shapes, traces, strict=True):
        assert [f"Int{bits}" in trace.outputs[1] for bits in (8, 16, 64)] == [one == type for one in shapes]
        assert trace.outputs[1].count("spirv.Constant") == 2
        assert trace.binary.count(b"main") == 1 + bool(shapes[type])
        assert (trace.halt.how, trace.halt.step) == ("unsupported", 3)


def test_spaces_are_mapped_for_either_client_also_in_a_nested_module(iree):
    source = "module {\n  module {\n    func.func private @f(memref<4xf32>)\n  }\n}\n"
    classes = {"vulkan": "StorageBuffer", "opencl": "CrossWorkgroup"}
    steps = [(Optimize((f"--map-memref-spirv-storage-class=client-api={api}",)),) for api in classes]
    printed = [trace.outputs[0] for trace in iree.mlir.run([Recipe(source, one) for one in steps])]
    assert printed == [source.replace("f32", f"f32, #spirv.storage_class<{one}>") for one in classes.values()]


def test_replay_tells_what_shows_what_is_gone_and_what_was_not_tried(iree):
    expected = {
        REMSI: (True, ""),
        "in-bounds-6b38dd1eeb": (True, ""),
        "memory-space-b90df1b637": (True, ""),
        "valid-ir-d9a96d90c7": (True, ""),
        "same-result-119291ed52": (False, "another way"),
        EMPTY_LOOP: (False, "holds"),
        FLOORDIVS: (None, "lacks the pass convert-index-to-spirv"),
        "block-layout-202d8e1fef": (True, "no multiple of 8"),
        "valid-ir-abfca69186": (None, "lacks the pass decorate-spirv-composite-type-layout"),
        "keeps-meaning-6dc4c9af18": (True, "bounds crossed"),
        DECORATED_CALL: (False, "holds"),
        "deserialization-keeps-module-d79800125f": (None, "lacks the deserializer"),
        "target-allows-e8ca35dc6b": (None, "stands in"),
    }
    answers = replay(published(*expected), iree, confirm=False)
    for answer, (reproduces, reason) in zip(answers, expected.values(), strict=True):
        assert answer.reproduces is reproduces, answer
        assert reason in answer.reason


def test_the_serializers_fault_that_is_called_gone_is_not_in_the_binary(iree):
    (finding,) = published(DECORATED_CALL)
    binary = Binary.decode(iree.mlir.run([finding.recipe])[0].binary)
    (call,) = binary.find("OpFunctionCall")
    assert [one.operands[0] for one in binary.find("OpDecorate")] == [call.result]


def test_irees_conversion_applies_only_mlirs_patterns_or_names_its_own(iree):
    space = "#spirv.storage_class<StorageBuffer>"
    functions = (
        "func.func @f(%a: bf16) -> f32 {\n%r = arith.extf %a : bf16 to f32\nreturn %r : f32\n}",
        f"func.func @f(%m: memref<2x2xf32, {space}>, %i: index) -> f32 {{\n"
        f"%c = memref.collapse_shape %m [[0, 1]] : memref<2x2xf32, {space}> into memref<4xf32, {space}>\n"
        f"%r = memref.load %c[%i] : memref<4xf32, {space}>\nreturn %r : f32\n}}",
    )
    passes = [f"--convert-{name}-to-spirv" for name in ("memref", "arith", "func")]
    extends, collapses = (
        Recipe(
            f"module attributes {{spirv.target_env = {PRESETS['vulkan-full']}}} {{\n{one}\n}}\n",
            (Optimize((*passes, "--reconcile-unrealized-casts")),),
        )
        for one in functions
    )
    # IREE would first expand the op into a shift.
    (trace,) = iree.mlir.run([extends])
    assert "ShiftLeft" not in trace.outputs[0]
    assert iree.mlir.own_patterns(extends) == []
    assert iree.mlir.own_patterns(collapses) == ["iree_compiler::FoldAsNoOp<memref::CollapseShapeOp>"]


def test_the_addressing_of_irees_conversion_is_no_fault_of_mlirs(iree):
    memref = "memref<1xi32, #spirv.storage_class<CrossWorkgroup>>"
    target = "#spirv.target_env<#spirv.vce<v1.3, [Addresses, Kernel], []>, #spirv.resource_limits<>>"
    source = (
        f"module attributes {{spirv.target_env = {target}}} {{\nfunc.func @f(%m: {memref}) -> index {{\n"
        f"%p = memref.extract_aligned_pointer_as_index %m : {memref} -> index\nreturn %p : index\n}}\n}}\n"
    )
    passes = ("--convert-memref-to-spirv", "--convert-func-to-spirv", "--reconcile-unrealized-casts")
    (trace,) = iree.mlir.run([Recipe(source, (Optimize(passes),))])
    assert (trace.halt.how, "Logical addressing" in trace.halt.diagnostic) == ("unsupported", True)


def test_what_main_spells_otherwise_is_respelt_or_left_out(iree):
    a, b, c = (f'!gpu.mma_matrix<16x16xf16, "{one}Op">' for one in "ABC")
    computes = (
        f"%r{at} = gpu.subgroup_mma_compute %a, %b, %c {{{hints}}} : {a}, {b} -> {c}\n"
        for at, hints in enumerate(("a_transpose", "b_transpose", "a_transpose, b_transpose"))
    )
    source = f"func.func @f(%a: {a}, %b: {b}, %c: {c}) {{\n{''.join(computes)}return\n}}\n"
    (trace,) = iree.mlir.run([Recipe(iree.release.spell(source), (Optimize(),))])
    assert trace.outputs[0].count("_transpose") == 4
    assert not iree.release.has_dialect_op("spirv.GroupNonUniformQuadSwap")


def test_bisect_writes_the_answer_into_the_reports(iree_tools, tmp_path):
    for finding in published("in-bounds-6b38dd1eeb", FLOORDIVS):
        write_finding(tmp_path / finding.id, replace(finding, affected=(), clean=(), masked=(), untried=()))
    done = spvcheck("bisect", tmp_path, "--iree", iree_tools.version, "--json")
    assert [one["releases"][0]["reproduces"] for one in lines(done.stdout)] == [True, None]
    shown, untried = (path.read_text() for path in sorted(tmp_path.glob("*/report.md")))
    assert "**On main:** it shows in the development build 24.0.0git (IREE 3.14.0)" in shown
    assert "24.0.0git (IREE 3.14.0): IREE lacks the pass convert-index-to-spirv" in untried


def test_the_commands_of_a_finding_on_iree_work(iree, iree_tools, tmp_path):
    (finding,) = published("valid-binary-d7d94843a4")
    finding = replace(finding, tools=iree.versions())
    write_finding(tmp_path / "one", finding)
    folders = (Path(iree_tools.opt).parent, Path(iree.validator and iree.setup.spirv.val).parent)
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    pasted = commands.command_line(finding)
    assert pasted in (tmp_path / "one/report.md").read_text()
    said = subprocess.run(
        pasted, shell=True, cwd=tmp_path / "one", env={**os.environ, "PATH": path}, capture_output=True
    )
    assert re.search(rb"requires #spirv\.vce<v1\.[0-3],", said.stdout), said.stderr
    alone = {"PATH": path, "SPVCHECK": "false", "SPVCHECK_CACHE": str(tmp_path / "no cache")}
    for variables, status in (({}, 1), ({"IREE": str(folders[0])}, 1), ({"IREE": "0.0.0"}, 125)):
        script = subprocess.run(["sh", tmp_path / "one/repro.sh"], env=alone | variables, capture_output=True)
        assert script.returncode == status, script.stderr
    cached = os.environ | {"SPVCHECK": "false", "IREE": "3.14"}
    assert subprocess.run(["sh", tmp_path / "one/repro.sh"], env=cached, capture_output=True).returncode == 1


def test_a_finding_in_a_pattern_of_irees_own_is_drafted_for_iree(iree, tmp_path):
    (finding,) = published("valid-binary-d7d94843a4")
    for pattern, tag in (
        ("iree_compiler::FoldAsNoOp", "[Vulkan][SPIR-V]"),
        ("LoadOpPattern", "[mlir][spirv]"),
    ):
        where = Where("iree-convert-to-spirv", (pattern,))
        write_finding(tmp_path / tag, replace(finding, tools=iree.versions(), where=where))
        assert (tmp_path / tag / "report.md").read_text().startswith(f"# {tag}")


def test_the_plugin_takes_iree(iree_tools, tmp_path):
    test = "def test_it(spvcheck_checker):\n    assert spvcheck_checker.toolchain.setup.iree\n"
    (tmp_path / "test_it.py").write_text(test)
    command = [sys.executable, "-m", "pytest", "-q", f"--spvcheck-iree={iree_tools.version}"]
    assert "1 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
