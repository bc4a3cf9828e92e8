"""`fuzz --baseline` and `check --baseline`. Wrappers round one real compiler are the base and the patch."""

import json

import pytest
from campaign.commands import TOOLS, lines
from kernels.building import binary, kernel_of, make

from spvcheck import families
from spvcheck.cli import main
from spvcheck.ir.builtin import I32
from spvcheck.ir.program import Value
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import UNCHANGED
from spvcheck.triage.attribution import Triage

SIGNED_MAX = "out = out.replace('spirv.GL.UMax', 'spirv.GL.SMax')\n"
ADDS = "out = out.replace('spirv.ISub', 'spirv.IAdd')\n"
ORS = "out = out.replace('spirv.BitwiseXor', 'spirv.BitwiseOr')\n"


def test_a_regression_is_found_behind_a_shared_fault_and_what_is_unchanged_is_not_run(wrapper):
    a, b, difference, greater = (Value(number, I32) for number in range(4))
    ops = [make("arith.subi", [a, b], [difference]), make("arith.maxui", [a, b], [greater])]
    both = kernel_of(ops, [difference, greater])
    setup = make_setup(mlir_opt=wrapper(ADDS + SIGNED_MAX), baseline=wrapper(ADDS), need_device=False)
    with Toolchain(setup) as toolchain:
        triage = Triage(families.for_campaign("kernels", toolchain), toolchain)
        masked, unchanged = triage.judge([both, binary("arith.subi", "i32")])
    assert masked.result.failures[0].is_shared
    (regression,) = (one for one in triage.findings.values() if not one.known)
    assert (regression.baseline, regression.blame[0]) == ("passes", "arith.maxui")
    assert (unchanged.result.executed, unchanged.skips) == (False, [UNCHANGED])


def test_the_reduction_of_a_regression_does_not_slip_into_a_shared_fault(wrapper):
    """The base is wrong for `arith.maxui` alone, and right when `arith.xori` is there."""
    a, b, greater, mixed = (Value(number, I32) for number in range(4))
    case = kernel_of(
        [make("arith.maxui", [a, b], [greater]), make("arith.xori", [greater, b], [mixed])], [mixed]
    )
    base = wrapper("""
out = '// -----'.join(
    part if 'BitwiseXor' in part else part.replace('GL.UMax', 'GL.SMax') for part in out.split('// -----')
)""")
    with Toolchain(make_setup(mlir_opt=wrapper(SIGNED_MAX), baseline=base, need_device=False)) as toolchain:
        triage = Triage(families.for_campaign("kernels", toolchain), toolchain)
        triage.judge([case])
    (regression,) = triage.findings.values()
    assert not regression.known
    assert "arith.xori" in regression.recipe.source


def test_check_tells_regressions_unchanged_binaries_fixes_and_refusals_apart(wrapper, tmp_path, capsys):
    names = ("maxui", "subi", "xori", "andi", "minui")
    function = "func.func @f(%a: i32, %b: i32) -> i32 {{\n%r = arith.{} %a, %b : i32\nreturn %r : i32\n}}\n"
    (tmp_path / "ops.mlir").write_text("// -----\n".join(map(function.format, names)))
    leaves = "out = out.replace('spirv.{}', 'arith.{}')\n"
    base = wrapper(ADDS + ORS + leaves.format("GL.UMin", "minui"))
    patch = wrapper(ADDS + SIGNED_MAX + leaves.format("BitwiseAnd", "andi"))
    words = ["check", str(tmp_path / "ops.mlir"), "--no-prove", "--mlir-opt", patch, "--baseline", base]
    assert main([*words, "--json", "--reduce-time", "0.001"]) == 1
    regressed, shared, fixed, rejected, accepted = lines(capsys.readouterr().out)
    assert [(one["known"], one["baseline"]) for one in regressed["findings"]] == [(False, "passes")]
    assert (shared["verdict"], shared["units"][0]["checked"]) == ("inconclusive", "compiled")
    assert "the baseline emits the same" in shared["reason"]
    assert (fixed["verdict"], len(fixed["baseline"]["fixed"])) == ("pass", 1)
    assert [one["baseline"]["newly_rejected"] for one in (fixed, rejected, accepted)] == [False, True, False]
    assert [one["baseline"]["newly_accepted"] for one in (fixed, rejected, accepted)] == [False, False, True]


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def test_a_campaign_lists_each_change_apart_and_keeps_them_through_resume_and_merge(
    wrapper, tmp_path, capsys
):
    """The types family, with a fault in each compiler, and a type that each refuses."""
    retypes = r"out = re.sub(r'(%arg0: ){}\)', r'\1{})', out)" + "\n"
    drops = r"out = re.sub(r'spirv.func (@f\d+\(%arg0: {}\))', r'func.func \1', out)" + "\n"
    base = wrapper(retypes.format("i1", "f32") + drops.format(r"vector<\dxi32>"))
    patch = wrapper(drops.format("f32") + retypes.format("i32", "f32"))
    words = ["fuzz", "--family", "types", "--target", "vulkan1.1", "--seed", "1", "--jobs", "1"]
    words += ["--mlir-opt", patch, "--baseline", base, "--out", str(tmp_path / "out")]
    assert main([*words, "--cases", "300"]) == 1
    first, printed = summary_of(tmp_path / "out"), capsys.readouterr().out
    assert first["regressions"]
    assert set(first["new"]) == {*first["regressions"], *first["in_newly_accepted"]}
    assert first["still_there"]
    assert any("i1" in one["title"] for one in first["fixed"])
    (rejected,), (accepted,) = first["newly_rejected"], first["newly_accepted"]
    assert (rejected["reduced"], accepted["reduced"]) == (True, True)
    assert "%arg0: vector<" in accepted["example"]
    page = (tmp_path / "out/index.html").read_text()
    for heading in ("Regressions", "Known", "Fixed", "Newly rejected", "Newly accepted"):
        assert f"<h2>{heading} (" in page
        assert heading.lower().removesuffix("s") in printed

    assert main([*words, "--cases", "300"]) == 1
    assert main(["merge", str(tmp_path / "out"), "--out", str(tmp_path / "merged")]) == 1
    assert main(["report", str(tmp_path / "merged")]) in (0, 1)
    for again in (summary_of(tmp_path / "out"), summary_of(tmp_path / "merged")):
        for name in ("regressions", "still_there", "fixed", "newly_rejected", "newly_accepted", "unchanged"):
            assert again[name] == first[name]
    assert main([word for word in words if word not in ("--baseline", base)]) == 2
    assert "baseline is absent" in capsys.readouterr().err


def test_a_compiler_against_itself_has_nothing_new(toolchain, tmp_path):
    words = ["fuzz", "--cases", "9", "--jobs", "1", "--out", str(tmp_path), *TOOLS]
    assert main([*words, "--baseline", toolchain.mlir.tools.opt]) == 0
    summary = summary_of(tmp_path)
    assert summary["unchanged"] == 9
    assert not any(summary[name] for name in ("new", "fixed", "newly_rejected", "newly_accepted"))


def test_the_only_regression_of_an_aimed_campaign_is_the_planted_fault(toolchain, wrapper, tmp_path):
    words = [
        "fuzz",
        "--ops",
        "arith.maxui",
        "--cases",
        "8",
        "--no-prove",
        "--jobs",
        "1",
        "--out",
        str(tmp_path),
    ]
    words += ["--seed", "1", "--mlir-opt", wrapper(SIGNED_MAX), "--baseline", toolchain.mlir.tools.opt]
    assert main(words) == 1
    summary = summary_of(tmp_path)
    (regression,) = (one for one in summary["findings"] if not one["known"])
    assert (regression["kind"], summary["regressions"]) == ("wrong-result", [regression["id"]])
    assert "arith.maxui" in regression["title"]
    assert (list(summary["families"]), summary["coverage"]["op"]["arith.maxui"]) == (["kernels"], 8)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--baseline", "/no/such/mlir-opt", *TOOLS], "--baseline: /no/such/mlir-opt: no such file"),
        (["--baseline", "21", "--subject", "reference"], "--baseline needs a compiler"),
        (["--mlir-translate", "/no/such/tool", *TOOLS], "/no/such/tool: no such file"),
    ],
)
def test_bad_tools_are_refused(words, said, capsys):
    assert main(["check", "i32", *words]) == 2
    assert said in capsys.readouterr().err


def test_the_named_mlir_translate_is_the_one_that_runs(toolchain, tmp_path, capsys):
    translate, log = tmp_path / "my-translate", tmp_path / "log"
    translate.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {toolchain.mlir.tools.translate} "$@"\n')
    translate.chmod(0o755)
    (tmp_path / "f.mlir").write_text("func.func @f(%a: i32) -> i32 {\nreturn %a : i32\n}\n")
    assert main(["check", str(tmp_path / "f.mlir"), "--mlir-translate", str(translate), *TOOLS]) == 0
    assert "--serialize-spirv" in log.read_text()
