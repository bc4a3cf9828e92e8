"""A replay calls a finding fixed only if it could have shown, and did not."""

from dataclasses import replace

from campaign.toy import SETUP, run_campaign

from spvcheck.campaign.replaying import replay
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Result


def answer(toy, finding, *failures):
    toy.examine = lambda cases, toolchain: [Result(failures, executed=True)]
    return replay([finding], Toolchain(SETUP))[0].reproduces


def test_the_same_message_under_another_key_is_the_same_fault(toy, tmp_path):
    toy.plant("x", kind="invalid-binary")
    _, (finding,) = run_campaign(tmp_path, 60)
    assert answer(toy, finding, replace(finding.failure, key="new")) is True
    assert answer(toy, finding, replace(finding.failure, key="new", message="another rule")) is False


def test_a_wrong_result_behind_a_short_array_is_not_fixed(toy, tmp_path):
    toy.plant("x", kind="wrong-result")
    _, (finding,) = run_campaign(tmp_path, 60)
    assert answer(toy, finding, Failure("layout", "in-bounds", "", "too short")) is None
    assert answer(toy, finding) is False
