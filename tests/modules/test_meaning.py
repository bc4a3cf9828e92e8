"""Passes must keep a module's meaning: in campaigns, and in users' files."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from spvcheck.cli import main
from spvcheck.compilers.dialect_passes import discovered, nested
from spvcheck.families.files.reading import Chunk, normalise
from spvcheck.families.modules import FAMILY, explored
from spvcheck.ir.program import walk
from spvcheck.ir.spirv_module import ModuleCase
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce import reducer
from spvcheck.triage.family import DrawConfig

NEW_PASS = "spirv-sharpen"
# The new pass runs on functions, and turns the one negation into a complement.
WITH_NEW_PASS = """#!/bin/sh
case "$*" in
  --help) {real} --help; echo "      --{name}   -   A new pass" ;;
  *"spirv.func({name})"*) {real} $(echo "$*" | sed 's/{name}/cse/') | sed 's/spirv.SNegate/spirv.Not/' ;;
  *{name}*) echo "error: Can't add pass 'P' restricted to 'spirv.func' on a PassManager" >&2
            echo 'failed to add `{name}` with options ``' >&2; exit 1 ;;
  *) exec {real} "$@" ;;
esac
"""
MODULE = """spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader, Linkage], []> {
  spirv.func @f(%a: i32, %b: i32) -> i32 "None" {
    %one = spirv.Constant 1 : i32
    %same = spirv.IMul %a, %one : i32
    %negated = spirv.SNegate %same : i32
    %sum = spirv.IAdd %negated, %b : i32
    spirv.ReturnValue %sum : i32
  }
}
"""


@pytest.fixture
def newer_build(toolchain, tmp_path):
    path = tmp_path / "mlir-opt"
    path.write_text(WITH_NEW_PASS.format(real=toolchain.mlir.tools.opt, name=NEW_PASS))
    path.chmod(0o755)
    return replace(toolchain.mlir.tools, opt=str(path))


def checked(capsys, tmp_path, opt, *options):
    (tmp_path / "in.mlir").write_text(MODULE)
    status = main(["check", str(tmp_path / "in.mlir"), "--json", "--mlir-opt", opt, *options])
    return status, json.loads(capsys.readouterr().out)


def test_a_new_pass_is_found_with_its_anchor_and_drawn(newer_build, toolchain):
    passes = discovered(newer_build, toolchain.release)
    assert {f"spirv.func({NEW_PASS})", "spirv-webgpu-prepare", "sccp"} <= set(passes)
    assert not [one for one in passes if "convert" in one or "test" in one]
    assert nested([passes[-1], "decorate-spirv-composite-type-layout", "cse"]) == [
        "decorate-spirv-composite-type-layout",
        f"spirv.module(spirv.func({NEW_PASS}),cse)",
    ]
    configs = (
        DrawConfig(0, number, 1, toolchain.release, tools=newer_build) for number in range(len(passes))
    )
    assert {name for config in configs for _, names in explored(config) for name in names} >= {
        passes[-1],
        "cse",
    }


def test_a_file_that_every_pass_keeps_is_tested(capsys, tmp_path, toolchain):
    status, answer = checked(capsys, tmp_path, toolchain.mlir.tools.opt)
    (unit,) = answer["units"]
    assert (status, unit["verdict"], unit["checked"]) == (0, "pass", "tested")
    assert unit["evidence"]["compared"] > 0
    assert any("spirv-unify-aliased-resource" in one for one in unit["pipelines"])


def test_a_wrong_pass_is_reduced_blamed_and_confirmed(newer_build, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(reducer, "MAX_ROUNDS", 4)
    pipeline = f"--pass-pipeline=builtin.module(spirv.module(spirv.func({NEW_PASS})))"
    status, answer = checked(
        capsys, tmp_path, newer_build.opt, f"--passes={pipeline}", "--out", str(tmp_path)
    )
    (finding,) = answer["findings"]
    assert (status, finding["kind"], finding["culprit"]) == (1, "wrong-result", "compiler")
    assert finding["title"].startswith(f"{NEW_PASS} rewrites spirv.SNegate to a spirv.Not")
    assert "the input is right, and the output is wrong" in Path(finding["folder"], "report.md").read_text()


def test_a_drawn_module_is_compared_after_its_passes(newer_build, toolchain):
    case = ModuleCase(written(toolchain), PRESETS["vulkan-full"], (f"spirv.func({NEW_PASS})",))
    with Toolchain(replace(toolchain.setup, mlir=newer_build)) as planted:
        wrong, right, unchanged = FAMILY.examine(
            [case, replace(case, passes=("canonicalize",)), replace(case, passes=("cse",))], planted
        )
    assert [one.property for one in wrong.failures] == ["keeps-meaning"]
    assert [(one.verdict, one.executed) for one in (right, unchanged)] == [("pass", True), ("pass", False)]


def written(toolchain):
    (module,) = normalise(Chunk("", MODULE, 1), toolchain.mlir).entry.ops
    return module.set("vce_triple", None)


def test_a_module_shrinks_even_if_what_nothing_uses_is_at_fault(toolchain):
    dead = "%unused = spirv.SDiv %a, %b : i32\n%other = spirv.UMod %a, %b : i32\n%one ="
    (module,) = normalise(Chunk("", MODULE.replace("%one =", dead), 1), toolchain.mlir).entry.ops
    case = ModuleCase(module.set("vce_triple", None), PRESETS["vulkan-full"], ("canonicalize",))
    smaller = FAMILY.smaller(case, Failure("wrong-result", "keeps-meaning", "", ""))
    left = [{op.name for op in walk(one.module)} & {"spirv.SDiv", "spirv.UMod"} for one in smaller]
    assert {"spirv.SDiv"} in left
