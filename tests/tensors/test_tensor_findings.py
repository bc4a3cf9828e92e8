"""Each oracle catches a fault of IREE 3.14 or a planted one, and says who is wrong."""

import json
import os
import subprocess
from dataclasses import replace

import pytest
from campaign.commands import TOOLS

from spvcheck.campaign.folder import write_finding
from spvcheck.campaign.replaying import replay
from spvcheck.cli import main
from spvcheck.errors import InputError
from spvcheck.families.files import reading
from spvcheck.families.tensors import FAMILY
from spvcheck.families.tensors.tensor_causes import PARTIAL_WORD
from spvcheck.families.tensors.tensor_edits import resized
from spvcheck.ir.builtin import I8, I32
from spvcheck.ir.tensor_case import BASELINE, COMPLETE, TensorCase
from spvcheck.oracles.tensor_culprit import CONTROL_IS_WRONG, PADDED, UNPACKED
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import Failure
from spvcheck.strategies.sampling import Sampler
from spvcheck.strategies.tensors import each_op
from spvcheck.triage.attribution import Triage
from spvcheck.triage.baseline import Compared
from spvcheck.triage.finding import read_finding

SUBTRACTING = 'source.replace("arith.addi", "arith.subi")'


def program(names, scalar, size=128):
    case = Sampler(0).draw(each_op([f"arith.{name}" for name in names.split()], scalar, BASELINE))
    *outer, last = case.shape(case.results[0].type)
    return resized(case, dict.fromkeys(outer, 1) | {last: size})


def script_status(folder, **variables):
    return subprocess.run([folder / "repro.sh"], env=os.environ | variables, capture_output=True).returncode


def test_a_wrong_remainder_is_reduced_reported_and_replayed(iree, tmp_path):
    triage = Triage(FAMILY, iree)
    triage.judge([program("remsi", I32)])
    (finding,) = triage.findings.values()
    assert finding.title.startswith("arith.remsi on i32 gives the wrong sign")
    assert finding.culprit == "compiler"
    assert finding.failure.evidence["inputs"]["argument 0"].endswith("1xi32=-2147483648")
    assert finding.failure.evidence["control"] == "gives the expected result"

    write_finding(tmp_path / "one", finding)
    report = (tmp_path / "one" / "report.md").read_text()
    assert "iree-run-module --module=repro.vmfb --device=vulkan --function=main --input=" in report
    assert "iree-compile repro.mlir " in report
    assert not (tmp_path / "one" / "kernel.mlir").exists()
    assert "LLVM's" not in report
    assert replay([read_finding(tmp_path / "one" / "finding.json")], iree, confirm=False)[0].reproduces
    tools = {"IREE_COMPILE": iree.iree.compile, "IREE_RUN_MODULE": iree.iree.run_module}
    assert script_status(tmp_path / "one", **tools) == 1
    assert script_status(tmp_path / "one", IREE_COMPILE="/bin/false") == 125
    mended = tmp_path / "for-the-cpu"
    mended.write_text(
        f'#!/bin/sh\nexec {iree.iree.compile} $(echo "$@" | sed s/=vulkan/=local/) '
        "--iree-hal-local-target-device-backends=llvm-cpu\n"
    )
    mended.chmod(0o755)
    assert (
        script_status(tmp_path / "one", **tools | {"IREE_COMPILE": str(mended), "IREE_DEVICE": "local-sync"})
        == 0
    )


def test_the_last_partial_word_is_the_compiler_s_fault_and_hides_no_other(iree):
    adding, shifting = program("addi", I8, 7), program("shrui", I8, 7)
    (first,), (second,) = (result.failures for result in FAMILY.examine([adding, shifting], iree))
    confirmed = FAMILY.confirm(adding, first, iree)
    assert confirmed.evidence["undefined"].endswith("out of bounds")
    assert PADDED in confirmed.evidence
    assert "culprit" not in confirmed.evidence
    assert FAMILY.blame(adding, confirmed) == {PARTIAL_WORD}

    tries = [
        (case, first) for one in (adding, shifting) for case in FAMILY.avoiding(one, second, {PARTIAL_WORD})
    ]
    nothing, (hidden,) = FAMILY.remaining(tries, iree)
    assert nothing == []
    assert (
        FAMILY.cause(tries[1][0], hidden).title
        == "Wrong result from arith.shrui with emulated narrow integers"
    )


def test_narrow_vectors_in_a_buffer_are_one_cause_whatever_the_op(iree):
    source = """func.func @main(%a: tensor<8x32xi8>, %b: tensor<32x8xi8>) -> tensor<32x8xi8> {
  %0 = linalg.transpose ins(%a : tensor<8x32xi8>) outs(%b : tensor<32x8xi8>) permutation = [1, 0]
  return %0 : tensor<32x8xi8>
}"""
    case = TensorCase(reading.normalise(reading.Chunk("bytes", source, 1), iree.mlir))
    (failure,) = FAMILY.examine([case], iree)[0].failures
    confirmed = FAMILY.confirm(case, failure, iree)
    assert confirmed.evidence[UNPACKED] == "vector<4xi8>"
    assert FAMILY.cause(case, confirmed).id == "same-result-1547475564"


def test_invalid_output_is_not_taken_for_invalid_input_if_doubles_cannot_be_demoted(iree):
    source = """func.func @main(%a: tensor<4xf64>) -> (tensor<4xf64>, tensor<4xi64>) {
  %0 = math.asin %a : tensor<4xf64>
  %1 = arith.bitcast %a : tensor<4xf64> to tensor<4xi64>
  return %0, %1 : tensor<4xf64>, tensor<4xi64>
}"""
    case = TensorCase(reading.normalise(reading.Chunk("doubles", source, 1), iree.mlir), COMPLETE)
    assert FAMILY.compile([case], iree)[0].halt.how == "invalid-ir"


def test_a_refused_op_hides_neither_other_results_nor_other_programs(iree):
    refused, sound = FAMILY.examine([program("divui shrui", I8), program("addi", I8)], iree)
    assert [one.verdict for one in refused.skips] == ["rejected"]
    assert [one.evidence["result"] for one in refused.failures] == [1]
    assert (sound.verdict, sound.executed) == ("pass", True)


def test_what_the_cpu_gets_wrong_too_is_no_finding(iree, plant):
    plant(f"done = run({SUBTRACTING})")
    case = program("addi", I32)
    (failure,) = FAMILY.examine([case], iree)[0].failures
    assert FAMILY.confirm(case, failure, iree) == CONTROL_IS_WRONG


def test_a_device_that_does_not_follow_the_binary_is_blamed(iree, plant, monkeypatch):
    plant(
        "done = run(source)\n"
        "if dump and '--iree-hal-target-device=vulkan' in arguments:\n"
        f"    done = run({SUBTRACTING}, '--verify=false')"
    )
    monkeypatch.setattr(iree, "setup", replace(iree.setup, second_device=None))
    case = program("addi", I32)
    (failure,) = FAMILY.examine([case], iree)[0].failures
    confirmed = FAMILY.confirm(case, failure, iree)
    assert confirmed.evidence["culprit"] == "driver"
    assert FAMILY.cause(case, confirmed).title.startswith("The driver of")


def test_an_invalid_binary_is_found_and_not_run(iree, plant):
    plant(
        "done = run(source)\n"
        "for path in pathlib.Path(dump).glob('*.spv'):\n"
        "    path.write_bytes(path.read_bytes().replace(bytes([128, 0, 5, 0]), bytes([129, 0, 5, 0])))"
    )
    (result,) = FAMILY.examine([program("addi", I32)], iree)
    assert {one.kind for one in result.failures} == {"invalid-binary"}
    assert not result.executed


def test_an_error_that_every_binary_has_hides_no_wrong_result(iree):
    case = replace(program("remsi", I32), target=COMPLETE)
    invalid, *_, wrong = FAMILY.examine([case], iree)[0].failures
    assert (invalid.kind, wrong.kind) == ("invalid-binary", "wrong-result")
    assert FAMILY.blame(case, invalid) == set()


def test_a_crash_costs_one_program_of_a_batch(iree, plant):
    plant("import os\nif 'arith.muli' in source:\n    os.abort()\ndone = run(source)")
    crashing, sound = FAMILY.examine([program("muli", I32), program("addi", I32)], iree)
    assert [one.kind for one in crashing.failures] == ["crash"]
    assert sound.verdict == "pass"


def test_check_takes_a_file(iree, tmp_path, capsys):
    source = FAMILY.recipe(program("remsi", I32), None).source
    on_memrefs = (
        "func.func @f(%a: memref<4xi32>, %b: i32) {\n linalg.fill ins(%b : i32) outs(%a : memref<4xi32>)\n"
    )
    (tmp_path / "a.mlir").write_text(f"// RUN: iree-compile --iree-vulkan-target={BASELINE}\n{source}")
    (tmp_path / "b.mlir").write_text(
        f"// RUN: iree-compile --iree-vulkan-target=none\n{on_memrefs}return\n}}"
    )
    options = ["--iree", iree.iree.version, "--json", "--reduce-time", "0.001"]
    assert main(["check", str(tmp_path), *options]) == 2
    wrong, refused = map(json.loads, capsys.readouterr().out.splitlines())
    assert (wrong["verdict"], wrong["units"][0]["checked"]) == ("fail", "tested")
    assert wrong["findings"][0]["title"].startswith("Wrong result from arith.remsi")
    assert "names the target none" in refused["reason"]


def test_a_named_elementwise_op_is_run_with_the_flags_that_only_tune(iree, tmp_path, capsys):
    left_out = f"--iree-opt-numeric-precision-reduction --iree-hal-dump-executable-files-to={tmp_path}/files"
    (tmp_path / "a.mlir").write_text(f"""// RUN: iree-compile --iree-vulkan-target={BASELINE} \\
// RUN: --iree-opt-level=O3 {left_out}
func.func @f(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {{
  %0 = linalg.elementwise <sub> ins(%a, %b : tensor<4xi32>, tensor<4xi32>)
    outs(%a : tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}}""")
    assert main(["check", str(tmp_path), "--iree", iree.iree.version, "--strict", "--json"]) == 0
    said = capsys.readouterr()
    assert "--iree-hal-target-device=vulkan --iree-opt-level=O3" in said.out
    assert f"without the RUN line's {left_out}" in said.out
    assert not (tmp_path / "files").exists()
    assert "IREE lacks" not in said.err


def test_a_linalg_file_for_mlir_opt_points_to_iree(tmp_path, capsys):
    (tmp_path / "a.mlir").write_text(FAMILY.recipe(program("addi", I32), None).source)
    main(["check", str(tmp_path), "--json", *TOOLS])
    assert "--subject iree tests them" in capsys.readouterr().out


def test_reduction_drops_a_flag_that_the_fault_does_not_need():
    case = replace(program("remsi", I32), flags=("--iree-opt-level=O3",))
    assert FAMILY.from_json(FAMILY.to_json(case)) == case
    assert replace(case, flags=()) in FAMILY.smaller(case, Failure("crash", "no-crash", "", ""))
    with pytest.raises(InputError, match="is not given --iree-load-plugin"):
        FAMILY.from_json(FAMILY.to_json(case) | {"flags": ["--iree-load-plugin=x"]})


def test_two_builds_are_compared(iree, plant):
    base = iree.setup
    plant("done = run(source.replace('arith.addi', 'arith.subi'))")
    cases = [program("addi", I32), program("remsi", I32)]
    with Toolchain(replace(iree.setup, baseline=base)) as both:
        results = Compared(FAMILY).examine(cases, both)
    assert [[one.baseline for one in result.failures] for result in results] == [["passes"], ["fails"]]
    assert make_setup(iree=base.iree.version, baseline=base.iree.version, need_device=False).baseline.iree


@pytest.mark.slow
def test_a_result_that_its_neighbour_overruns_is_not_blamed_on_its_op_or_the_driver(iree, tmp_path, capsys):
    (tmp_path / "a.mlir").write_text(f"""// RUN: iree-compile --iree-vulkan-target={BASELINE}
#same = affine_map<(i) -> (i)>
func.func @f(%a: tensor<132xi32>, %b: tensor<132xi32>) -> (tensor<132xf16>, tensor<132xi32>) {{
  %halves = tensor.empty() : tensor<132xf16>
  %words = tensor.empty() : tensor<132xi32>
  %0:2 = linalg.generic {{indexing_maps = [#same, #same, #same, #same], iterator_types = ["parallel"]}}
    ins(%a, %b : tensor<132xi32>, tensor<132xi32>) outs(%halves, %words : tensor<132xf16>, tensor<132xi32>) {{
  ^bb0(%x: i32, %y: i32, %half: f16, %word: i32):
    %1 = arith.sitofp %x : i32 to f16
    %2 = arith.minsi %x, %y : i32
    linalg.yield %1, %2 : f16, i32
  }} -> (tensor<132xf16>, tensor<132xi32>)
  return %0#0, %0#1 : tensor<132xf16>, tensor<132xi32>
}}""")
    main(["check", str(tmp_path), "--iree", iree.iree.version, "--json", "--reduce-time", "1h"])
    findings = json.loads(capsys.readouterr().out)["findings"]
    assert [one["title"] for one in findings] == [
        "Wrong result from a tensor of floats that the target lacks"
    ]


def test_the_family_needs_iree(tmp_path, capsys):
    assert (
        main(["fuzz", "--subject", "reference", "--family", "tensors", "--out", str(tmp_path / "out")]) == 2
    )
    assert "needs --subject iree" in capsys.readouterr().err
