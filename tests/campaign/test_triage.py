import random
from dataclasses import replace

import pytest
from campaign.toy import SETUP

from spvcheck.campaign.replaying import replay
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Result, Skip
from spvcheck.reduce.reducer import MAX_HANG_STEPS
from spvcheck.triage import attribution
from spvcheck.triage.attribution import NOT_REPEATED, Triage
from spvcheck.triage.cause import Cause, Signature, Signatures

TOOLCHAIN = Toolchain(SETUP)


def identify(property, key, blame):
    return Cause(property, key, frozenset(blame)).id


def signature(letters, key="key"):
    return Signature(identify("layout", key, letters), "types", "layout", "layout", key, frozenset(letters))


def titles(triage):
    return sorted(finding.title for finding in triage.findings.values())


def test_each_cause_is_one_finding_and_every_failure_has_one(toy):
    toy.plant("xy")
    toy.plant("q")
    triage = Triage(toy, TOOLCHAIN)
    outcomes = triage.judge(["bxcy", "good", "yyxde", "bqcd", "qqq"])
    assert titles(triage) == ["q", "xy"]
    assert [outcome.verdict for outcome in outcomes] == ["fail", "pass", "fail", "fail", "fail"]
    xy, q = signature("xy").id, signature("q").id
    assert [outcome.finding_ids for outcome in outcomes] == [[xy], [], [xy], [q], [q]]


def test_a_flood_is_reduced_once(toy):
    toy.plant("x")
    words = [f"x{a}{b}" for a in "bcdefg" for b in "hijklm"]
    Triage(toy, TOOLCHAIN).judge(words)
    assert sum(map(len, toy.batches[1:])) < len(words) / 2


def test_failures_share_their_batches(toy):
    for letter in "uvwxyz":
        toy.plant(letter, key=letter)
    Triage(toy, TOOLCHAIN).judge(["bcdefgu"])
    alone = len(toy.batches)
    toy.batches.clear()
    Triage(toy, TOOLCHAIN).judge([f"bcdefg{letter}" for letter in "uvwxyz"])
    assert len(toy.batches) == alone + 5  # Each is run once by itself at the end.


def test_a_cause_is_diagnosed_once_and_a_known_one_never(toy, monkeypatch):
    asked = []
    monkeypatch.setattr(attribution, "diagnosed", lambda finding, *_: asked.append(finding.title) or finding)
    toy.plant("x")
    toy.plant("q", key="other")
    toolchain = Toolchain(SETUP)
    for _ in ("a batch", "another that does not know of it"):
        triage = Triage(toy, toolchain, [signature("q", "other")])
        triage.settle(outcomes := triage.examine(["bxc", "dex", "bq"]), at_once=2)
        for audited in outcomes:
            triage.settle([audited], random.Random(0))
        assert titles(triage) == ["x"]
    assert ["q"] in toy.batches  # The audit did reduce it.
    assert asked == ["x"]


def test_a_reduction_ends_once_another_has_found_its_cause(toy):
    toy.plant("x")
    triage = Triage(toy, TOOLCHAIN)
    triage.settle(outcomes := triage.examine(["bx", "cdefghijklmnopqrstx"]), at_once=2)
    assert titles(triage) == ["x"]
    assert [outcome.finding_ids for outcome in outcomes] == [[signature("x").id]] * 2


def test_a_known_signature_explains_without_reduction(toy):
    toy.plant("x")
    (outcome,) = Triage(toy, TOOLCHAIN, [signature("x")]).judge(["bxc"])
    assert (outcome.finding_ids, len(toy.batches)) == ([signature("x").id], 1)


def test_the_most_specific_signature_wins_and_keys_are_kept_apart():
    signatures = Signatures([signature("x"), signature("xy"), signature("xyz", key="other")])
    failure = Failure("layout", "layout", "key", "")
    assert signatures.match(failure, frozenset("xyz")) == signature("xy")
    assert signatures.match(failure, frozenset("yz")) is None


def test_a_reduction_does_not_slip_into_a_known_fault(toy):
    toy.plant("a")
    toy.plant("xy")
    triage = Triage(toy, TOOLCHAIN, [signature("a")])
    triage.judge(["xby"])
    assert titles(triage) == ["xy"]


def test_settled_each_by_itself_no_case_explains_another(toy):
    toy.plant("xy")
    toy.plant("a")
    triage = Triage(toy, TOOLCHAIN)
    outcomes = triage.examine(["yx", "axy", "bxy"])
    triage.settle_each(outcomes)
    for outcome in outcomes:
        assert outcome.finding_ids == Triage(toy, TOOLCHAIN).judge([outcome.case])[0].finding_ids


def test_an_audit_finds_a_fault_that_a_signature_swallowed(toy):
    toy.plant("xyz")
    triage = Triage(toy, TOOLCHAIN, [signature("x")])
    outcomes = triage.examine(["xbyz"])
    triage.settle(outcomes)
    assert titles(triage) == []
    triage.settle(outcomes, random.Random(0))
    assert titles(triage) == ["xyz"]
    assert outcomes[0].finding_ids == [signature("xyz").id]


def test_a_doubted_failure_is_no_finding_and_is_reduced_once(toy):
    toy.plant("x")
    confirmed = []
    toy.confirm = lambda case, failure, toolchain: confirmed.append(case) or Skip("error", "the CPU agrees")
    triage = Triage(toy, TOOLCHAIN)
    outcomes = triage.judge(["bx", "cx"]) + triage.judge(["dx"])
    assert [outcome.verdict for outcome in outcomes] == ["error"] * 3
    assert (confirmed, triage.findings) == (["x"], {})


def test_confirmation_adds_its_evidence(toy):
    toy.plant("x")
    toy.confirm = lambda case, failure, toolchain: replace(failure, evidence={"cpu": "agrees"})
    triage = Triage(toy, TOOLCHAIN)
    triage.judge(["bx"])
    assert [finding.failure.evidence for finding in triage.findings.values()] == [{"cpu": "agrees"}]


def test_a_failure_that_needs_its_batch_is_inconclusive(toy):
    toy.plant("x")
    examine = toy.examine
    toy.examine = lambda cases, toolchain: examine(cases, toolchain) if len(cases) > 1 else [Result()]
    triage = Triage(toy, TOOLCHAIN)
    outcomes = triage.judge(["bx", "cx"])
    assert [(one.verdict, one.skips) for one in outcomes] == [("inconclusive", [NOT_REPEATED])] * 2
    assert not triage.findings


def test_a_hang_is_reduced_by_only_a_few_steps(toy):
    toy.plant("x", kind="hang")
    Triage(toy, TOOLCHAIN).judge(["bcdefghijklmnopqrstuvwx"])
    assert max(map(len, toy.batches)) == 2
    assert len(toy.batches) == MAX_HANG_STEPS + 2


def test_an_id_depends_on_the_cause_alone():
    assert identify("in bounds", "k", ["b", "a"]) == identify("in bounds", "k", {"a", "b"})
    assert len({identify("p", "k", "a"), identify("p", "ka", ""), identify("p", "k", "b")}) == 3
    assert identify("../<b>", "k", []).startswith("b-")


@pytest.mark.parametrize(
    ("kind", "now", "expected"),
    [
        ("layout", Failure("layout", "layout", "key", ""), True),
        ("layout", None, False),
        ("layout", Failure("layout", "layout", "other", ""), False),
        ("layout", Skip("rejected", ""), False),
        ("layout", Skip("error", ""), None),
        ("layout", Skip("inconclusive", ""), None),
        ("layout", Failure("crash", "crash", "key", ""), None),
        ("invalid-ir", Failure("crash", "crash", "key", ""), None),
        ("invalid-ir", Failure("invalid-ir", "invalid-ir", "other", ""), False),
        ("hang", Failure("crash", "crash", "key", ""), None),
        ("crash", Failure("hang", "hang", "key", ""), None),
        ("crash", Failure("invalid-ir", "invalid-ir", "key", ""), False),
        ("crash", Failure("crash", "crash", "other frames", ""), True),
        ("wrong-result", Failure("invalid-binary", "valid", "key", ""), None),
    ],
)
def test_replay_tells_gone_from_untried(toy, kind, now, expected):
    finding = Triage(toy, TOOLCHAIN).describe("x", Failure(kind, kind, "key", ""))
    toy.failures = lambda word: (now,) if now else ()
    assert [answer.reproduces for answer in replay([finding], TOOLCHAIN)] == [expected]


def test_an_unreadable_case_costs_only_its_own_replay(toy):
    toy.plant("x")
    good = Triage(toy, TOOLCHAIN).describe("x", toy.failures("x")[0])
    findings = [replace(good, case={}), good, replace(good, case={"word": 7})]
    assert [answer.reproduces for answer in replay(findings, TOOLCHAIN)] == [None, True, None]
