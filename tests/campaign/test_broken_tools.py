"""A broken compiler or device is status 3, and a refusal is no fix."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
from campaign.commands import TOOLS, lines

from spvcheck import Checker, ToolError, TypeCase, families, parse_target, parse_type
from spvcheck.campaign.folder import read_findings
from spvcheck.campaign.preflight import working
from spvcheck.campaign.replaying import stored_case
from spvcheck.cli import fuzz, main
from spvcheck.oracles.properties import PROPERTIES
from spvcheck.oracles.toolchain import make_setup
from spvcheck.oracles.verdict import Kind
from spvcheck.runtimes.device_loss import diagnosed
from spvcheck.runtimes.vulkan.jobs import DriverError
from spvcheck.runtimes.vulkan.runner import Runner

ROOT = Path(__file__).parents[2]
REMSI = ROOT / "reports/same-result-82a30caeea"
WORKS = 'exec "$real" "$@"'
FAILS = "echo 'error: the licence has expired' >&2; exit 1"
NO_GPU_PASS = 'exec "$real" "${@//convert-gpu-to-spirv/convert-gpu-to-nothing}"'
IDLE_GPU_PASS = 'exec "$real" "${@//convert-gpu-to-spirv/cse}"'
REJECTS_REMSI = 'sed s/arith.remsi/arith.ceildivsi/ | "$real" "$@"'


@pytest.fixture
def build(toolchain, tmp_path):
    """Writes an mlir-opt and an mlir-translate that know their version, and otherwise run this shell code."""

    def write(opt, translate=WORKS, name="build"):
        (tmp_path / name).mkdir(exist_ok=True)
        tools = toolchain.mlir.tools
        for program, real, code in (
            ("mlir-opt", tools.opt, opt),
            ("mlir-translate", tools.translate, translate),
        ):
            path = tmp_path / name / program
            path.write_text(f'#!/bin/bash\nreal="{real}"\n[ "$1" = --version ] && {WORKS}\n{code}\n')
            path.chmod(0o755)
        return str(tmp_path / name / "mlir-opt")

    return write


@pytest.fixture
def run(capsys):
    return lambda *words: (main([*map(str, words)]), *capsys.readouterr())


@pytest.fixture
def finding(tmp_path):
    return shutil.copytree(REMSI, tmp_path / "finding")


def edit(finding, change):
    stored = json.loads((finding / "finding.json").read_text())
    change(stored)
    (finding / "finding.json").write_text(json.dumps(stored))


@pytest.mark.parametrize(
    ("opt", "translate", "message"),
    [
        (FAILS, WORKS, "the licence has expired"),
        ("cat", WORKS, "no spirv.module was produced"),
        ("true", WORKS, "its output is missing"),
        ("kill -SEGV $$", WORKS, "SIGSEGV"),
        (NO_GPU_PASS, WORKS, "convert-gpu-to-nothing"),
        (IDLE_GPU_PASS, WORKS, "no spirv.module was produced"),
        (WORKS, FAILS, "mlir-translate cannot serialize .* the licence has expired"),
        (WORKS, "cat", "no SPIR-V binary"),
        (WORKS, "true", "its output is missing"),
    ],
    ids=range(9),
)
def test_a_broken_compiler_is_not_a_fixed_one(build, run, opt, translate, message):
    status, out, err = run("replay", REMSI, "--mlir-opt", build(opt, translate))
    assert (status, out) == (3, "")
    assert re.search(message, err)


@pytest.mark.parametrize("family", ["types", "kernels", "modules", "files"])
def test_each_family_has_a_case_that_an_echo_fails(build, toolchain, family):
    assert working(make_setup(mlir_opt=build(WORKS), need_device=False), [family])
    with pytest.raises(ToolError, match="nothing was tested"):
        working(make_setup(mlir_opt=build("cat"), need_device=False), [family])


@pytest.mark.parametrize(
    "words",
    [
        "fuzz --cases 9 --out out",
        "check finding/repro.mlir --out out",
        "check i32",
        "reduce finding -o out",
        "prove --ops arith.addi",
        "bisect finding",
        "doctor",
    ],
)
def test_every_command_notices_and_writes_nothing(build, run, finding, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(*words.split(), "--mlir-opt", build(FAILS))
    assert (status, "the licence has expired" in out + err) == (3, True)
    assert sorted(os.listdir()) == ["build", "finding"]
    assert read_findings([finding]) == read_findings([REMSI])


def test_a_program_that_fails_even_on_version_is_status_3(run):
    assert run("replay", REMSI, "--mlir-opt", shutil.which("false"))[0] == 3


def test_the_api_asks_for_each_family_as_it_comes(build):
    with pytest.raises(ToolError, match="licence"):
        Checker(mlir_opt=build(FAILS))
    with Checker(mlir_opt=build(IDLE_GPU_PASS)) as checker:
        assert checker.check(TypeCase(parse_type("i32"), parse_target("vulkan1.1"))).verdict == "pass"
        with pytest.raises(ToolError, match="an empty kernel"):
            checker.check(stored_case(*read_findings([REMSI])))


def test_a_regression_test_fails_on_a_broken_compiler(build, tmp_path):
    options = [f"--spvcheck-mlir-opt={build(IDLE_GPU_PASS)}", f"--spvcheck-findings={REMSI}", "-kregression"]
    command = [sys.executable, "-m", "pytest", "--pyargs", "spvcheck.testing.suite", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "cannot lower an empty kernel" in done.stdout) == (1, True), done.stdout


def test_a_campaign_needs_only_its_families_but_needs_them_to_the_end(build, run, tmp_path, monkeypatch):
    words = ("fuzz", "--cases", 2, "--jobs", 1, "--out", tmp_path / "out", "--mlir-opt", build(NO_GPU_PASS))
    assert run(*words, "--family", "types", "--seed", 1, "--target", "vulkan1.1")[0] in (0, 1)
    monkeypatch.setattr(fuzz, "show_campaign", lambda *_, **__: build(FAILS))
    status, _, err = run(*words)
    assert (status, "Resuming" in err, "broke during the campaign" in err) == (3, True, True)
    status, _, err = run(*words)
    assert (status, "Resuming" in err) == (3, False)


@pytest.fixture
def lost_device(monkeypatch):
    def lose(runner, job):
        raise DriverError("vkQueueSubmit failed with VK_ERROR_DEVICE_LOST")

    monkeypatch.setattr(Runner, "run", lose)


@pytest.mark.parametrize(
    "words", ["fuzz --cases 9 --out out", "fuzz --subject reference --out out", "doctor"]
)
def test_a_lost_device_is_status_3(lost_device, run, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(*words.split(), *([] if "reference" in words else TOOLS))
    assert (status, "VK_ERROR_DEVICE_LOST" in out + err, os.listdir()) == (3, True, [])


def test_replay_lists_a_refusal_apart(build, run):
    rejecting = build(REJECTS_REMSI)
    (answer,) = lines(run("replay", REMSI, "--mlir-opt", rejecting, "--json")[1])
    assert (answer["reproduces"], answer["rejected"]) == (False, True)
    assert run("replay", REMSI, "--mlir-opt", rejecting)[1].startswith("now rejected ")


def test_a_build_that_rejects_the_case_is_neither_good_nor_a_fix(build, run, finding):
    before, bad, after = (
        build(REJECTS_REMSI, name="a"),
        build(WORKS, name="b"),
        build(REJECTS_REMSI, name="c"),
    )
    builds = [f"--mlir-opt={one}" for one in (before, bad, after)]
    (said,) = lines(run("bisect", finding, *builds, "--json")[1])
    fields = ("last_good", "undecided", "first_bad", "rejected_in", "fixed_in")
    assert [said[name] for name in fields] == [None, [before], bad, after, None]
    assert "First bad: not known." in run("bisect", finding, *builds[:2])[1]


@pytest.mark.parametrize("command", [["replay"], ["bisect", "--mlir=21"]])
@pytest.mark.parametrize("inside", ["", "findings"])
def test_a_folder_without_findings_is_status_2(run, tmp_path, command, inside):
    (tmp_path / inside).mkdir(exist_ok=True)
    status, _, err = run(*command, tmp_path)
    assert (status, "there are no findings" in err) == (2, True)


def test_an_unknown_property_is_untried(run, finding):
    edit(finding, lambda stored: stored.update(property="of-a-later-version"))
    status, out, _ = run("replay", finding, "--json", *TOOLS)
    (answer,) = lines(out)
    assert (status, answer["reproduces"], "of-a-later-version" in answer["reason"]) == (3, None, True)


def test_every_property_that_an_oracle_names_is_listed():
    naming = r'(?:Failure\(\s*[^,()]+,\s*|_wrong\(|property, key = |^(?:PROPERTY|DEFINED) = )"([a-z-]+)"'
    paths = (path for folder in ("oracles", "spvcheck") for path in (ROOT / folder).rglob("*.py"))
    sources = "".join(path.read_text() for path in paths if path.name != "properties.py")
    families_find = {
        name for family in families.NAMES for one in families.load(family).oracles for name in one.finds
    }
    named = {*re.findall(naming, sources, re.MULTILINE), *(families_find - set(get_args(Kind)))}
    assert named - PROPERTIES == set()
    assert [name for name in PROPERTIES if f'"{name}"' not in sources] == []


def test_an_edit_that_drops_an_operand_is_named(run, tmp_path):
    finding = shutil.copytree(ROOT / "tests/released/campaign/findings" / REMSI.name, tmp_path / "finding")
    edit(finding, lambda stored: stored["case"]["ops"][2]["operands"].pop())
    status, _, err = run("replay", finding, *TOOLS)
    assert (status, "arith.remsi : (i32) -> (i32) lacks an operand" in err, "Error" in err) == (
        2,
        True,
        False,
    )


def test_a_driver_that_fails_on_one_kernel_is_not_lost(toolchain):
    assert diagnosed(DriverError("the driver crashed"), toolchain.runner).verdict == "inconclusive"


def test_a_release_that_lacks_a_type_is_not_good_for_refusing_it(run, tmp_path):
    finding = shutil.copytree(ROOT / "reports/refuses-invalid-types-6b6f2ff1ad", tmp_path / "finding")
    edit(finding, lambda stored: stored.update(format=2, case={"type": "!spirv.array<4294967299 x bf16>"}))
    (said,) = lines(run("bisect", finding, "--mlir", 17, "--mlir", 21, "--json")[1])
    assert (said["last_good"], [one["reproduces"] for one in said["releases"]]) == (None, [None, True])


def test_a_device_that_is_lost_on_every_job_is_an_error(lost_device, run, finding):
    edit(finding, lambda stored: stored["case"].update(prove=False))
    for words in (("replay", finding), ("check", finding / "repro.mlir", "--no-prove")):
        status, out, _ = run(*words, *TOOLS)
        assert (status, "cannot run even an empty shader" in out) == (3, True)
