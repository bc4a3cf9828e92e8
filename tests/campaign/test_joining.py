"""One finding for each cause: the rule, and campaigns, `merge`, `join` and `replay --update` under it."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from campaign import toy as toys
from campaign.commands import TOOLS, essence, lines
from campaign.toy import SETUP, ShuffledPool
from rendering.samples import written

from spvcheck.campaign import editing, finding_store
from spvcheck.campaign.folder import read_findings, write_finding
from spvcheck.campaign.replaying import replay
from spvcheck.cli import main
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.finding import Trigger, Where
from spvcheck.triage.joining import find_cause

run_campaign = partial(toys.run_campaign, families=("types",))
RELEASED = Path(__file__).parents[1] / "released" / "campaign" / "findings"
NARROW = ("emulated integers",)
NO_STORAGE = "spirv-val: Memory Semantics must have a storage class"


def symptom(kind, op, pattern, condition=NARROW, inputs=(), root="", key="", message="", **fields):
    property = "valid-binary" if kind == "invalid-binary" else kind
    return written(
        Failure(kind, property, key, message),
        where=Where("convert", (pattern,) if pattern else ()),
        trigger=Trigger(op, condition, inputs, root),
        **fields,
    )


def explained(hypothesis, explanation="", condition=NARROW):
    departure = {"op": "arith.a", "subject": "", "explanation": explanation, "hypothesis": hypothesis}
    wrong = symptom("wrong-result", "arith.a", "P<A>", condition)
    return replace(wrong, failure=wrong.failure.with_evidence({"departure": departure}))


WRONG = symptom("wrong-result", "arith.a", "P<A>")
PLAIN = symptom("wrong-result", "arith.a", "P<A>", ())
INVALID = symptom("invalid-binary", "memref.a", "P", key="k", message=NO_STORAGE)
FIXED = replace(WRONG, affected=("21.1",), clean=("22.1",))
PAIRS = {
    "one template and condition": (True, WRONG, symptom("wrong-result", "arith.b", "P<B>")),
    "one template and no condition": (False, PLAIN, symptom("wrong-result", "arith.b", "P<B>", ())),
    "one template in two dialects": (False, WRONG, symptom("wrong-result", "math.b", "P<B>")),
    "one template and some values": (
        False,
        *(symptom("wrong-result", f"arith.{op}", f"P<{op}>", inputs=("a negative operand",)) for op in "ab"),
    ),
    "a halt on more types": (
        False,
        symptom("wrong-result", "arith.a", "P<A>", (*NARROW, "i4")),
        symptom("crash", "arith.a", "P<A>"),
    ),
    "one way to go wrong": (True, explained("swapped"), explained("swapped")),
    "two ways to go wrong": (False, explained("swapped"), explained("unmasked")),
    "one explanation on more types": (
        True,
        explained("swapped", "swaps"),
        explained("swapped", "swaps", (*NARROW, "four lanes")),
    ),
    "two explanations on more types": (
        False,
        explained("other-variant", "behaves like b"),
        explained("other-variant", "behaves like c", (*NARROW, "four lanes")),
    ),
    "two templates": (False, WRONG, symptom("wrong-result", "arith.b", "Q<B>")),
    "other inputs": (
        False,
        WRONG,
        symptom("wrong-result", "arith.a", "P<A>", inputs=("a negative operand",)),
    ),
    "other types": (False, WRONG, symptom("wrong-result", "arith.a", "P<A>", (*NARROW, "one lane"))),
    "a halt on some such types": (True, WRONG, symptom("invalid-ir", "arith.a", "P<A>", (*NARROW, "i4"))),
    "a halt on other types": (False, WRONG, symptom("invalid-ir", "arith.a", "P<A>", ("i1",))),
    "a halt without a condition": (False, PLAIN, symptom("crash", "arith.a", "P<A>")),
    "a halt of another op": (False, WRONG, symptom("invalid-ir", "arith.b", "P<B>", key="k")),
    "a halt in the op's other pattern": (False, WRONG, symptom("invalid-ir", "arith.a", "Q")),
    "a build that names no pattern": (
        True,
        WRONG,
        replace(symptom("invalid-ir", "arith.a", ""), tools={"mlir": "16.0.6"}),
    ),
    "a halt outside the op's pattern": (False, WRONG, symptom("hang", "arith.a", "")),
    "a validator's error beside it": (False, WRONG, symptom("invalid-binary", "arith.a", "P<A>")),
    "one repair": (True, INVALID, symptom("invalid-binary", "memref.b", "Q", key="k", message=NO_STORAGE)),
    "one repair in two dialects": (False, INVALID, replace(INVALID, trigger=Trigger("gpu.barrier"))),
    "two rules": (False, INVALID, symptom("invalid-binary", "memref.a", "P", key="another")),
    "a type and its crash": (True, written(), symptom("crash", "vector.a", "P", root="sample-1")),
    "another type's crash": (False, written(), symptom("crash", "vector.a", "P", root="sample-9")),
    "fixed apart": (False, FIXED, replace(WRONG, affected=("21.1", "22.1"))),
    "one is younger": (
        True,
        replace(WRONG, affected=("22.1",), clean=("21.1",)),
        replace(WRONG, affected=("21.1",)),
    ),
    "a regression": (
        False,
        WRONG,
        replace(WRONG, failure=WRONG.failure.with_evidence({"baseline": "passes"})),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_rule(name):
    expected, one, other = PAIRS[name]
    other = replace(other, id="sample-2")
    assert [bool(find_cause(a, {b.id: b})) for a, b in ((one, other), (other, one))] == [expected] * 2


@pytest.fixture
def twofold(toy):
    """x gives a wrong result, and y invalid IR for the same reason. z has a fault of its own."""
    toy.plant("x", "wrong-result")
    toy.plant("y", "invalid-ir")
    toy.plant("z", "invalid-ir", "other")
    toy.triggers |= {"x": Trigger("op", NARROW), "y": Trigger("op", NARROW), "z": Trigger("op", ("i1",))}
    return toy


def titles(findings):
    return sorted("".join(example.title for example in finding.examples) for finding in findings)


def only(toy, letters):
    toy.faults[:] = [fault for fault in toy.faults if fault[0] <= set(letters)]


def test_a_campaign_gives_one_folder_whichever_symptom_comes_first(twofold, tmp_path):
    faults = list(twofold.faults)
    summary, findings = run_campaign(tmp_path / "both", 200, pool=ShuffledPool(3))
    assert titles(findings) == ["xy", "z"] == titles(read_findings([tmp_path / "both"]))
    only(twofold, "yz")
    _, early = run_campaign(tmp_path / "late", 100)
    twofold.faults[:] = faults
    later, findings = run_campaign(tmp_path / "late", 300)
    assert (later["new"], titles(findings)) == (summary["new"], ["xy", "z"])
    assert sorted(essence(tmp_path / "late")[1]) == sorted(summary["new"])
    assert findings[0].count > early[0].count
    assert early[0].id in findings[0].aliases
    assert "@y" in (tmp_path / "late/findings" / findings[0].id / "example-2/repro.mlir").read_text()


def test_a_run_that_is_killed_between_two_folders_is_mended_by_the_next(twofold, tmp_path, monkeypatch):
    faults = list(twofold.faults)
    only(twofold, "y")
    run_campaign(tmp_path, 100)
    twofold.faults[:] = faults[:2]
    with monkeypatch.context() as patch:
        patch.setattr(finding_store.FindingStore, "remove_absorbed", lambda self: None)
        run_campaign(tmp_path, 200)
    assert titles(read_findings([tmp_path])) == ["xy", "y"]
    run_campaign(tmp_path, 200)
    assert titles(read_findings([tmp_path])) == ["xy"]


def test_a_known_cause_is_there_while_any_example_shows(twofold, tmp_path):
    _, known = run_campaign(tmp_path / "first", 200)
    only(twofold, "y")
    summary, findings = run_campaign(tmp_path / "second", 100, known=known)
    assert (summary["new"], summary["still_there"]) == ([], [known[0].id])
    assert findings[0].count == summary["verdicts"]["fail"]
    only(twofold, "")
    assert [one.reproduces for one in replay(known, Toolchain(SETUP))] == [False, False]


def test_a_new_symptom_is_known_only_while_the_known_one_shows(twofold, tmp_path):
    faults = list(twofold.faults)
    only(twofold, "y")
    _, known = run_campaign(tmp_path / "first", 100)
    twofold.faults[:] = faults[:2]
    summary, findings = run_campaign(tmp_path / "both", 100, known=known)
    assert (summary["new"], summary["still_there"], titles(findings)) == ([], [known[0].id], ["yx"])
    only(twofold, "x")
    summary, findings = run_campaign(tmp_path / "other", 100, known=known)
    assert (len(summary["new"]), len(summary["fixed"]), titles(findings)) == (1, 1, ["x"])


def test_merge_joins_the_symptoms_of_two_shards(twofold, command, tmp_path):
    faults, counts = list(twofold.faults), 0
    for seed, fault in enumerate(reversed(faults[:2])):
        twofold.faults[:] = [fault]
        counts += run_campaign(tmp_path / str(seed), 100, seed=seed)[1][0].count
    command("merge", tmp_path / "0", tmp_path / "1", "--out", tmp_path / "out")
    (finding,) = read_findings([tmp_path / "out"])
    assert (titles([finding]), finding.count) == (["xy"], counts)


@pytest.fixture
def apart(twofold, tmp_path):
    """The campaign of a version that knew no triggers, and its findings' folders by title."""
    triggers = dict(twofold.triggers)
    twofold.triggers.clear()
    _, findings = run_campaign(tmp_path, 200)
    twofold.triggers |= triggers
    return {one.title: tmp_path / "findings" / one.id for one in findings}


def test_update_joins_a_campaign_that_then_resumes(apart, command, tmp_path):
    count = sum(one.count for one in read_findings([tmp_path]))
    (apart["y"] / "notes.txt").write_text("mine")
    status, said = command("replay", tmp_path, "--update")
    assert (status, f"have its cause: {apart['y'].name}" in said) == (1, True)
    findings = read_findings([tmp_path])
    assert (titles(findings), sum(one.count for one in findings)) == (["xy", "z"], count)
    assert [path.read_text() for path in apart["x"].glob("from-*/*")] == ["mine"]
    assert json.loads((tmp_path / "summary.json").read_text())["new"] == [apart["x"].name, apart["z"].name]
    shutil.rmtree(apart["x"])
    command("report", tmp_path)
    assert read_findings([tmp_path]) == findings
    assert titles(run_campaign(tmp_path, 300)[1]) == ["xy", "z"]


def test_an_interrupted_update_loses_nothing_and_counts_nothing_twice(apart, command, tmp_path, monkeypatch):
    def interrupt(*given, **named):
        raise KeyboardInterrupt

    count = sum(one.count for one in read_findings([tmp_path]))
    with monkeypatch.context() as patch:
        patch.setattr(editing, "remove_finding", interrupt)
        assert command("replay", tmp_path, "--update")[0] == 130
    assert titles(read_findings([tmp_path])) == ["xy", "y", "z"]
    command("replay", tmp_path, "--update")
    findings = read_findings([tmp_path])
    assert (titles(findings), sum(one.count for one in findings)) == (["xy", "z"], count)


def test_update_leaves_what_is_gone_or_another_subjects(twofold, apart, command, tmp_path):
    (other,) = read_findings([apart["z"]])
    write_finding(apart["z"], replace(other, tools={"subject": "iree"}))
    only(twofold, "xz")
    before = {title: (place / "finding.json").read_text() for title, place in apart.items()}
    command("replay", tmp_path, "--update")
    changed = [
        title for title, place in apart.items() if (place / "finding.json").read_text() != before[title]
    ]
    assert changed == ["x"]


def test_join_takes_a_maintainers_word(apart, command, tmp_path):
    assert command("join", apart["z"], apart["x"]) == (0, "")
    summary, findings = run_campaign(tmp_path / "next", 100, known=read_findings([tmp_path]))
    assert (titles(findings), summary["new"]) == (["y", "zx"], [])
    for words in (["replay", apart["x"], "--known", apart["x"]], ["replay", apart["x"], "--update"]):
        assert command(*words) == (int("--update" in words), "")
    assert titles(read_findings([apart["x"]])) == ["zx"]
    elsewhere = tmp_path / "next/findings" / apart["y"].name
    for other, said in (
        (tmp_path, "not a finding's"),
        (apart["x"], "twice"),
        (apart["z"], "twice"),
        (elsewhere, "beside"),
    ):
        status, error = command("join", apart["z"], other)
        assert (status, said in error) == (2, True)


def test_join_hides_no_regression_and_leaves_a_damaged_campaign_alone(apart, command, tmp_path):
    (one,) = read_findings([apart["x"]])
    write_finding(apart["x"], replace(one, failure=one.failure.with_evidence({"baseline": "passes"})))
    status, said = command("join", apart["z"], apart["x"])
    assert (status, "the baseline treats" in said) == (2, True)
    (apart["x"] / "finding.json").write_text("")
    status, said = command("join", apart["z"], apart["y"])
    assert (status, "spvcheck report" in said) == (2, True)
    assert titles(read_findings([apart["y"], apart["z"]])) == ["y", "z"]


def test_a_restored_copy_is_joined_again_with_its_own_files(apart, command, tmp_path):
    shutil.copytree(apart["y"], tmp_path / ".copy")
    for note in ("first", "second"):
        shutil.copytree(tmp_path / ".copy", apart["y"], dirs_exist_ok=True)
        (apart["y"] / "notes.txt").write_text(note)
        assert command("join", apart["z"], apart["y"])[0] == 0
    assert sorted(path.read_text() for path in apart["z"].glob("from-*/*")) == ["first", "second"]


def test_update_joins_released_findings_by_their_repair_and_their_type(tmp_path, capsys):
    pairs = [
        ["alignment-57414f684d", "portable-layout-d4122d04ef"],
        ["valid-binary-42046beb69", "valid-binary-4ebab939a0"],
        ["valid-binary-c4b0bc27de"],
    ]
    for id in (id for pair in pairs for id in pair):
        shutil.copytree(RELEASED / id, tmp_path / id)
    assert main(["replay", str(tmp_path), "--update", "--known", str(RELEASED), "--json", *TOOLS]) == 0
    assert [[one["id"], *one["aliases"]] for one in lines(capsys.readouterr().out)] == pairs
    assert [[one.id for one in finding.examples] for finding in read_findings([tmp_path])] == pairs


def test_check_gives_one_finding_for_two_ops_of_a_template(tmp_path, capsys):
    for op in ("mului", "mulsi"):
        (tmp_path / f"{op}.mlir").write_text(
            "func.func @f(%a: i8, %b: i8) -> i8 {\n"
            f"  %low, %high = arith.{op}_extended %a, %b : i8\n  return %high : i8\n}}\n"
        )
    files = map(str, sorted(tmp_path.glob("*.mlir")))
    options = ["--target", "vulkan1.1", "--no-prove", "--out", str(tmp_path / "out"), "--json"]
    assert main(["check", *files, *options, *TOOLS]) == 1
    (finding,) = [one for one in read_findings([tmp_path / "out"]) if one.kind == "wrong-result"]
    assert {one.trigger.op for one in finding.examples} == {"arith.mului_extended", "arith.mulsi_extended"}
    assert all(
        finding.id in [one["id"] for one in line["findings"]] for line in lines(capsys.readouterr().out)
    )
