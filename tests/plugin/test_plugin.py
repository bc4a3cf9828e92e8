"""The installed plugin, as another project meets it."""

import json
import re
import shlex
from pathlib import Path

import pytest
from tools.test_install import write_package

from spvcheck.campaign.folder import read_findings

PAGE = (Path(__file__).parents[2] / "docs/pytest.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
SUITE = ("--pyargs", "spvcheck.testing.suite")
SIMPLEST = """
import spvcheck
from hypothesis import settings
spvcheck.register_profiles()
settings.register_profile("one", settings.get_profile("spvcheck-ci"), max_examples=1)
settings.load_profile("one")
"""


def test_start_up_imports_nothing_heavy(run_pytest, tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import json, sys\ndef test_it():\n    json.dump(list(sys.modules), open('modules.json', 'w'))\n"
    )
    assert run_pytest()[0] == 0
    loaded = set(json.loads((tmp_path / "modules.json").read_text()))
    ours = {name for name in loaded if name.startswith("spvcheck")}
    assert ours == {"spvcheck", "spvcheck.pytest_plugin", "spvcheck.compilers"}  # The last only names them.
    assert not loaded & {"hypothesis.strategies", "numpy", "z3", "rattler", "rich", "vulkan"}


def test_the_documented_properties(run_pytest, wrapper, tmp_path):
    assert len(EXAMPLES[0].splitlines()) <= 10
    for number, example in enumerate(EXAMPLES):
        (tmp_path / f"test_{number}.py").write_text(example)
    (tmp_path / "conftest.py").write_text(SIMPLEST)
    faulty = wrapper("out = out.replace('StorageBuffer>)', 'Workgroup>)')")

    status, said = run_pytest(f"--spvcheck-mlir-opt={faulty}", "--spvcheck-out=known", "test_0.py")
    (finding,) = read_findings([tmp_path / "known"])
    assert status == 1
    for shown in (finding.title, "// RUN: mlir-opt", finding.reproducer.source.splitlines()[0]):
        assert shown in said

    (tmp_path / "pytest.ini").write_text("[pytest]\nspvcheck_known = known\n")
    status, said = run_pytest(f"--spvcheck-mlir-opt={faulty}", "test_0.py")
    assert (status, "1 passed" in said) == (0, True)

    # Whether MLIR has a fault in this kernel is not the question here.
    status, said = run_pytest("--spvcheck-subject=reference")
    assert (status, "2 passed" in said) == (0, True)


def test_the_documented_command(run_pytest, faulty, found, toolchain, tmp_path):
    _, *command = shlex.split(re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1])
    (tmp_path / "known").rename(tmp_path / "fixed")
    (tmp_path / "known").mkdir()
    two = {"PYTEST_XDIST_AUTO_NUM_WORKERS": "2"}
    few = ("--spvcheck-cases=2", "--hypothesis-profile=spvcheck-ci")

    status, said = run_pytest(*command, *few, f"--spvcheck-mlir-opt={faulty}", "--spvcheck-out=new", **two)
    assert status == 1
    assert re.search(rf"FAILED .*test_regression\[{found.id}\]", said)
    assert found.title in said
    assert all(f"test_properties[{family}-0]" in said for family in ("types", "kernels", "modules"))

    known = ("--spvcheck-known=new", "--spvcheck-known=fixed")
    status, said = run_pytest(*command, *few, f"--spvcheck-mlir-opt={faulty}", *known, "-n0")
    assert status == 0
    assert re.search(rf"XFAIL .*test_regression\[{found.id}\]", said)

    real = f"--spvcheck-mlir-opt={toolchain.mlir.tools.opt}"
    status, said = run_pytest(*command, "--spvcheck-cases=0", real, "-n0")
    assert status == 0
    assert re.search(rf"PASSED .*test_regression\[{found.id}\]", said)


def test_the_built_in_properties_catch_a_planted_fault(run_pytest, wrapper):
    faulty = wrapper("out = out.replace('StorageBuffer>)', 'Workgroup>)')")
    status, said = run_pytest(
        *SUITE, "-ktypes-0", "--spvcheck-cases=30", "--spvcheck-seed=5", f"--spvcheck-mlir-opt={faulty}"
    )
    assert status == 1
    assert re.search(r"gives Workgroup to memref<.*>, whose space is StorageBuffer", said)
    assert "--spvcheck-seed=5" in said


@pytest.mark.slow
def test_workers_install_once_and_write_whole_findings(run_pytest, faulty, tmp_path):
    noarch = tmp_path / "channel/noarch"
    noarch.mkdir(parents=True)
    package = write_package(noarch, "tool", {"bin/tool": "works"})
    (noarch / "repodata.json").write_text(json.dumps({"packages": dict([package])}))
    (tmp_path / "test_race.py").write_text(
        """
import pytest, spvcheck
from spvcheck.tools.install import ensure

@pytest.mark.parametrize("again", range(6))
def test_it(spvcheck_checker, again, monkeypatch, pytestconfig):
    with monkeypatch.context() as patch:
        patch.setenv("SPVCHECK_CACHE", str(pytestconfig.rootpath / "cache"))
        patch.delenv("SPVCHECK_OFFLINE", raising=False)
        assert (ensure("tool", ["tool"], what="it", otherwise="") / "bin/tool").read_text() == "works"
    case = spvcheck.TypeCase(spvcheck.parse_type("memref<2xf32>"), spvcheck.parse_target("vulkan1.1"))
    with pytest.raises(spvcheck.FindingError):
        spvcheck_checker.check(case)
"""
    )
    options = (f"--spvcheck-mlir-opt={faulty}", "--spvcheck-out=out")
    status, said = run_pytest("-n2", *options, SPVCHECK_CHANNEL=noarch.parent.as_uri())
    assert (status, said.count("fetching 1 packages")) == (0, 1)
    (folder,) = (tmp_path / "out/findings").glob("no-overlap-*")
    assert not list(folder.parent.glob("**/.*"))
    assert sorted(one.name for one in folder.iterdir()) == [
        "finding.json",
        "report.md",
        "repro.mlir",
        "repro.sh",
    ]


def test_profiles(run_pytest, tmp_path):
    (tmp_path / "test_profile.py").write_text(
        "from hypothesis import settings\n"
        "def test_it():\n"
        "    print('seen', settings().max_examples, settings().derandomize, settings().deadline)\n"
    )
    assert "seen 50 True None" in run_pytest("--hypothesis-profile=spvcheck-ci", CI="")[1]
    assert "seen 5000 False None" in run_pytest("--hypothesis-profile=spvcheck-nightly", CI="true")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--spvcheck-known=absent"], "absent: no such file or folder"),
        (["--spvcheck-mlir=22", "--spvcheck-subject=reference"], "choose one of"),
        (["--spvcheck-mlir-opt=build/absent"], "build/absent: no such file"),
        (["--spvcheck-device=absent"], "absent"),
        (["--spvcheck-findings=broken"], "finding.json: not valid JSON"),
    ],
)
def test_bad_options_get_a_message(options, message, run_pytest, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/finding.json").write_text("{")
    status, said = run_pytest(*SUITE, "--spvcheck-cases=1", "-x", *options)
    assert status != 0
    assert message in said
    assert "Traceback" not in said
    assert "raise " not in said
