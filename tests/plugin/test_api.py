import pickle
import re
import subprocess
import sys
from importlib import import_module
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings

import spvcheck
from spvcheck import Checker, FindingError, InputError, ToolError, TypeCase, parse_target, parse_type
from spvcheck.strategies.kernels import memory_kernels
from spvcheck.strategies.modules import module_cases
from spvcheck.strategies.sampling import samples

PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text()


def case(text):
    return TypeCase(parse_type(text), parse_target("vulkan1.1"))


def test_the_page_names_what_is_public():
    names, strategies = (PAGE.split(f"## {title}")[1].split("\n## ")[0] for title in ("Names", "Strategies"))
    assert sorted(re.findall(r"^\| `(\w+)`", names, re.MULTILINE)) == sorted(spvcheck.__all__)
    assert all(getattr(spvcheck, name).__name__ == name for name in spvcheck.__all__)
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", strategies, re.MULTILINE)
    assert rows
    for module, listed in rows:
        assert set(re.findall(r"\w+", listed)) <= set(dir(import_module(f"spvcheck.strategies.{module}")))
    assert not hasattr(spvcheck, "absent")


def test_the_example_runs():
    scope = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], scope)
    assert "array<4 x f32" in scope["answer"].subject_type


def test_importing_spvcheck_loads_nothing_else():
    code = "import sys, spvcheck; print(*(name for name in sys.modules if name.startswith('spvcheck')))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["spvcheck"]


def test_a_failure_is_reduced_and_shown(found, tmp_path):
    error = pickle.loads(pickle.dumps(FindingError([found])))
    assert found.title in str(error)
    assert "// RUN: mlir-opt %s" in str(error)
    assert found.reproducer.source in str(error)
    assert "3x5" not in found.recipe.source
    assert (tmp_path / "known/findings" / found.id / "repro.sh").exists()


def test_a_known_finding_excuses_only_itself(found, wrapper, tmp_path):
    both = wrapper(
        "out = out.replace('f32, stride=4>', 'f32, stride=2>').replace('%arg0: i32', '%arg0: f32')"
    )
    with Checker(mlir_opt=both, known=tmp_path / "known") as checker:
        answer = checker.check(case("memref<7xf32>"))
        assert answer.verdict == "fail"
        assert {one.id: one.known for one in answer.findings}[found.id]
        with pytest.raises(FindingError, match="wrong-type"):
            checker.check_all([case("memref<7xf32>"), case("i32")])


def test_a_known_finding_that_is_fixed_excuses_nothing(found, wrapper, tmp_path):
    narrower = wrapper("out = out.replace('<7 x f32, stride=4>', '<7 x f32, stride=2>')")
    with (
        Checker(mlir_opt=narrower, known=[tmp_path / "known"]) as checker,
        pytest.raises(FindingError) as raised,
    ):
        checker.check(case("memref<7xf32>"))
    assert (
        "memref<7xf32"
        in next(one for one in raised.value.findings if one.property == found.property).recipe.source
    )


def test_what_could_not_be_judged_is_no_pass(wrapper):
    with Checker(mlir_opt=wrapper("out = out.replace('%arg0: i32', '%arg0: !odd.type<')")) as checker:
        with pytest.raises(ToolError, match="1 of 2 cases could not be judged"):
            checker.check_all([case("i32"), case("f32")])
        with pytest.raises(InputError, match="not a case: IntegerType"):
            checker.check(parse_type("i32"))


def test_an_old_release_cannot_read_every_case():
    with Checker(mlir=17) as checker:
        answer = checker.check(case("f4E2M1FN"))
    assert answer.verdict == "inconclusive"
    assert "does not accept" in answer.reason


def test_families_mix_in_one_batch():
    kernels, module = list(islice(samples(memory_kernels(), 1), 20)), next(samples(module_cases(), 1))
    with Checker(subject="reference") as checker:
        answers = checker.check_all([case("i32"), module, case("f80"), case("i32"), *kernels])
    assert [one.verdict for one in answers[:4]] == ["pass", "inconclusive", "rejected", "pass"]
    assert "pass" in [one.verdict for one in answers[4:]]


def test_bad_arguments(tmp_path):
    with pytest.raises(InputError, match="choose one"):
        Checker(subject="reference", mlir=22)
    with pytest.raises(InputError, match="no such file"):
        Checker(known=tmp_path / "absent")
    with pytest.raises(InputError, match="excuse themselves"):
        Checker(known=tmp_path, out=tmp_path)
    (tmp_path / "summary.json").touch()
    with pytest.raises(InputError, match="campaign's folder"):
        Checker(out=tmp_path)


def test_hypothesis_shows_a_kernel_briefly():
    @settings(max_examples=1, phases=[Phase.generate])
    @given(memory_kernels())
    def fails(kernel):
        raise LookupError

    with pytest.raises(LookupError) as raised:
        fails()
    assert re.search(r"kernel=<kernel of .*memref\.load.* for #spirv\.vce<", raised.value.__notes__[0])
