"""A cause's id and title derive from its fields."""

import pickle
from dataclasses import FrozenInstanceError, replace
from pathlib import Path

import pytest

from spvcheck import families
from spvcheck.campaign.folder import read_findings
from spvcheck.campaign.replaying import stored_case
from spvcheck.oracles.verdict import COSTLY
from spvcheck.triage.cause import QUALITY, SETTING, SUBJECT, Cause, Trait

SHIFT = (Trait(SUBJECT, "arith.shli"), Trait(QUALITY, "vectors", "arith.shli"), Trait(SETTING, "--cse"))
CAUSE = Cause("same-result", "", frozenset(SHIFT), wording="{} gives a wrong result", described=SHIFT)


def test_a_title_is_made_from_traits_whatever_their_text():
    assert CAUSE.title == "arith.shli (vectors), with --cse gives a wrong result"
    odd = (Trait(SUBJECT, "with a: b"), Trait(QUALITY, "{}", "with a: b"))
    assert replace(CAUSE, described=odd).title == "with a: b ({}) gives a wrong result"


def test_the_wording_has_no_part_in_the_identity():
    reworded = replace(CAUSE, wording="{} is wrong", described=SHIFT[:1])
    assert (reworded, reworded.id) == (CAUSE, CAUSE.id)
    assert replace(CAUSE, blame=frozenset(SHIFT[:2])).id != CAUSE.id


def test_symptoms_of_one_root_share_its_id():
    assert Cause("valid-ir", "a key", root=CAUSE).id == CAUSE.id


def test_it_is_frozen_and_crosses_processes():
    with pytest.raises(FrozenInstanceError):
        CAUSE.key = "other"
    again = pickle.loads(pickle.dumps(CAUSE))
    assert (again, again.title) == (CAUSE, CAUSE.title)


@pytest.mark.mlir22
@pytest.mark.parametrize("name", families.NAMES)
def test_a_published_case_has_the_traits_that_its_finding_blames(name, toolchain):
    """So `--known` explains it without reducing it. A crash's stack may differ from run to run."""
    family, published = families.load(name), read_findings([Path(__file__).parents[2] / "reports"])
    examples = (example for finding in published for example in finding.examples)
    findings = [one for one in examples if one.family == name and one.kind not in COSTLY]
    cases = list(map(stored_case, findings))
    assert len(cases) > 10
    for finding, case, result in zip(findings, cases, family.examine(cases, toolchain), strict=True):
        failure = next(
            one for one in result.failures if (one.property, one.key) == (finding.property, finding.key)
        )
        assert set(finding.blame) <= family.traits(case, failure), finding.id
