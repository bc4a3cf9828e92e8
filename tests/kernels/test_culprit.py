"""Who is wrong: the compiler or the driver. A driver's fault is an edit of the binary that it gets."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from kernels.building import binary, computing, kernel_of, make

from spvcheck.campaign.replaying import replay
from spvcheck.cli import main
from spvcheck.errors import InputError
from spvcheck.families.kernels import FAMILY
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.builtin import F32, I8, I32, I64, INDEX
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.render import finding_files
from spvcheck.runtimes import interpreted
from spvcheck.runtimes.vulkan.runner import Runner
from spvcheck.triage.attribution import Triage
from spvcheck.triage.finding import read_finding, signatures_of

REPORTS = Path(__file__).parents[2] / "reports"
SUBTRACTION = replace(binary("arith.subi", I32), seed=None, pinned=((0, (5,)), (1, (3,))))


@pytest.fixture
def faulty_driver(monkeypatch):
    """Makes the devices of these runners, or else all, take one instruction for another."""
    real = Runner.run

    def plant(old, new, *runners):
        def run(runner, job):
            given = Binary.decode(job.binary)
            edited = (
                Instruction(new, one.operands) if one.opname == old else one for one in given.instructions
            )
            changed = replace(job, binary=replace(given, instructions=tuple(edited)).encode())
            return real(runner, changed if runner in runners or not runners else job)

        monkeypatch.setattr(Runner, "run", run)

    return plant


@pytest.fixture(scope="module")
def two_devices(toolchain):
    with Toolchain(replace(toolchain.setup, second_device=toolchain.setup.device)) as doubled:
        yield doubled


def confirmed(case, toolchain):
    """The finding that the case makes without being reduced."""
    failure = next(one for one in FAMILY.examine([case], toolchain)[0].failures if one.kind == "wrong-result")
    return Triage(FAMILY, toolchain).describe(case, FAMILY.confirm(case, failure, toolchain))


def test_a_wrong_binary_is_the_compiler_s_fault(two_devices):
    finding = confirmed(binary("arith.shrui", I8), two_devices)
    assert finding.to_json()["culprit"] == "compiler"
    assert finding.failure.evidence["interpreted"].startswith("is wrong too")
    assert finding.failure.evidence["second_device"].endswith("is wrong too")
    assert finding_files(finding)["report.md"].startswith("# [mlir][spirv] ")


def test_a_driver_s_fault_is_not_drafted_for_llvm(faulty_driver, toolchain, tmp_path, capsys):
    faulty_driver("OpISub", "OpIAdd")
    source = tmp_path / "k.mlir"
    source.write_text(
        "func.func @k(%a: i32, %b: i32) -> i32 {\n %0 = arith.subi %a, %b : i32\n return %0 : i32\n}"
    )
    options = ("--json", "--mlir-opt", toolchain.mlir.tools.opt, "--out", str(tmp_path / "out"))
    assert main(["check", str(source), *options]) == 1
    (shown,) = json.loads(capsys.readouterr().out)["findings"]
    assert shown["culprit"] == "driver"
    assert shown["title"].startswith("The driver of ")
    folder = Path(shown["folder"])
    assert read_finding(folder / "finding.json").culprit == "driver"
    report = (folder / "report.md").read_text()
    assert "Do not report it to LLVM" in report
    assert "[mlir]" not in report
    assert "git bisect" not in report
    assert all("The driver is wrong" in (folder / name).read_text() for name in ("repro.mlir", "repro.sh"))


def test_a_known_fault_of_a_driver_does_not_excuse_the_compiler(
    faulty_driver, toolchain, wrapper, monkeypatch
):
    faulty_driver("OpISub", "OpIAdd")
    known = confirmed(SUBTRACTION, toolchain)
    monkeypatch.undo()
    with Toolchain(make_setup(mlir_opt=wrapper("out = out.replace('spirv.ISub', 'spirv.IAdd')"))) as faulty:
        (outcome,) = Triage(FAMILY, faulty, signatures_of([known])).examine([SUBTRACTION])
        new = confirmed(SUBTRACTION, faulty)
    assert [suspect.cause for suspect in outcome.suspects] == [None]
    assert (known.culprit, new.culprit) == ("driver", "compiler")
    assert known.id != new.id


def test_a_second_device_bears_the_interpretation_out_or_casts_doubt_on_it(faulty_driver, two_devices):
    faulty_driver("OpISub", "OpIAdd", two_devices.runner)
    assert confirmed(SUBTRACTION, two_devices).culprit == "driver"
    faulty_driver("OpISub", "OpIAdd")
    finding = confirmed(SUBTRACTION, two_devices)
    assert finding.culprit == "unknown"
    report = finding_files(finding)["report.md"]
    assert report.startswith("# [culprit unknown] ")
    assert "Do not report it yet" in report


def test_past_the_step_limit_only_a_second_wrong_device_settles_it(toolchain, two_devices, monkeypatch):
    monkeypatch.setattr(interpreted, "MOST_STEPS", 3)
    alone, doubled = (confirmed(binary("arith.shrui", I8), one) for one in (toolchain, two_devices))
    assert (alone.culprit, doubled.culprit) == ("unknown", "compiler")
    assert "more than 3 steps" in alone.failure.evidence["interpreted"]


def test_a_driver_s_fault_in_floats_is_named(faulty_driver, toolchain):
    faulty_driver("OpFDiv", "OpFMul")
    three, seven = 0x40400000, 0x40E00000
    case = replace(binary("arith.divf", F32), seed=None, pinned=((0, (three,)), (1, (seven,))))
    assert confirmed(case, toolchain).culprit == "driver"


def test_a_driver_is_not_blamed_for_rounding_that_the_binary_allows(wrapper):
    """x + 2^24 - 2^24 is x for x = 2 in IEEE arithmetic. The device is made to be off by one rounding."""
    padded = (
        r"%big = spirv.Constant 16777216.0 : f32\n %sum = spirv.FAdd \2, %big : f32\n"
        r" %back = spirv.FSub %sum, %big : f32\n \1 = spirv.FNegate %back : f32"
    )
    code = f"out = re.sub(r'(%\\w+) = spirv.FNegate (%\\w+) : f32', {padded!r}, out)"
    case = computing("arith.negf", [F32], F32, seed=None, pinned=((0, (0x40000000,)),))
    with Toolchain(make_setup(mlir_opt=wrapper(code))) as lossy:
        real, two, four = lossy.runner.run, b"\0\0\0\xc0", b"\0\0\x80\xc0"
        lossy.runner.run = lambda job: [[one.replace(two, four) for one in trial] for trial in real(job)]
        finding = confirmed(case, lossy)
    assert finding.culprit == "unknown"
    assert "the errors that Vulkan allows" in finding.failure.evidence["interpreted"]


def test_a_symptom_of_an_undefined_binary_joins_the_prover_s_finding(
    faulty_driver, toolchain, tmp_path, capsys
):
    """As on NVIDIA's GPUs, the remainder of -1 by 2 is 1. Vulkan leaves it undefined."""
    faulty_driver("OpSRem", "OpUMod")
    published = read_finding(next(REPORTS.rglob("defined-binary-3a39fb352f/finding.json")))
    triage = Triage(FAMILY, toolchain)
    triage.judge([binary("index.rems", INDEX)])
    (finding,) = triage.findings.values()
    assert (finding.id, finding.kind, finding.culprit) == (published.id, "wrong-result", "compiler")
    assert "index.rems: a negative operand" in finding.blame

    source = tmp_path / "k.mlir"
    source.write_text(
        "func.func @k(%a: index, %b: index) -> index {\n %0 = index.rems %a, %b\n return %0 : index\n}"
    )
    options = ("--json", "--mlir-opt", toolchain.mlir.tools.opt, "--known", str(REPORTS))
    assert main(["check", str(source), *options]) == 0
    assert [one["id"] for one in json.loads(capsys.readouterr().out)["findings"]] == [published.id]


def test_a_stored_finding_needs_no_culprit_but_may_not_have_a_wrong_one(tmp_path):
    stored = json.loads(next(REPORTS.rglob("same-result-*/finding.json")).read_text())
    stored.pop("culprit", None)
    (path := tmp_path / "finding.json").write_text(json.dumps(stored))
    assert read_finding(path).culprit == "compiler"
    path.write_text(json.dumps(stored | {"culprit": "me"}))
    with pytest.raises(InputError, match="culprit"):
        read_finding(path)


def test_a_wrong_fold_that_the_cpu_s_lowering_has_too_is_a_finding(toolchain):
    negative, cast = Value(0, INDEX), Value(1, I64)
    ops = [make("arith.constant", (), (negative,), (-1,)), make("arith.index_castui", (negative,), (cast,))]
    finding = confirmed(kernel_of(ops, [cast], PRESETS["vulkan-full"]), toolchain)
    assert finding.culprit == "compiler"
    assert finding.failure.evidence["cpu"].startswith("agrees with the interpreter")


def test_a_fault_of_both_lowerings_is_a_finding_if_both_of_our_meanings_agree(wrapper, toolchain):
    path = Path(wrapper("out = re.sub(r'spirv.ISub', 'spirv.IAdd', out).replace('llvm.sub', 'llvm.add')"))
    path.with_name(Path(toolchain.mlir.tools.runner).name).symlink_to(toolchain.mlir.tools.runner)
    with Toolchain(make_setup(mlir_opt=str(path))) as faulty:
        finding = confirmed(SUBTRACTION, faulty)
    assert finding.culprit == "compiler"
    assert finding.failure.evidence["cpu"].startswith("is wrong too (8)")


def test_an_undefined_binary_replays_whether_the_device_is_wrong_or_not(
    faulty_driver, toolchain, monkeypatch
):
    faulty_driver("OpSRem", "OpUMod")
    triage = Triage(FAMILY, toolchain)
    triage.judge([binary("index.rems", INDEX)])
    published = read_finding(next(REPORTS.rglob("defined-binary-3a39fb352f/finding.json")))
    findings = [published, *triage.findings.values()]
    assert [one.reproduces for one in replay(findings, toolchain, confirm=False)] == [True, True]
    monkeypatch.undo()
    assert [one.reproduces for one in replay(findings, toolchain, confirm=False)] == [True, True]


def test_check_says_that_the_driver_is_wrong(faulty_driver, toolchain, tmp_path, capsys):
    faulty_driver("OpISub", "OpIAdd")
    source = tmp_path / "k.mlir"
    source.write_text(
        "func.func @k(%a: i32, %b: i32) -> i32 {\n %0 = arith.subi %a, %b : i32\n return %0 : i32\n}"
    )
    assert main(["check", str(source), "--mlir-opt", toolchain.mlir.tools.opt]) == 1
    assert "The driver is wrong, and not MLIR" in capsys.readouterr().out
