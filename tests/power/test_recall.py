"""The recall benchmark recognises the known faults, tells them apart, and stops when it has them."""

from contextlib import closing
from math import inf

import pytest
from recall import first_seen, known_faults
from recall_criteria import CRITERIA
from watching import seconds_spent, stored_findings, watch


def test_every_known_fault_has_a_criterion():
    assert [fault.name for fault in known_faults()] == list(CRITERIA)


@pytest.mark.parametrize("name", CRITERIA)
def test_a_criterion_fits_its_own_faults_input_and_few_others(name):
    texts = {one.name: (one.folder / f"{one.name}.mlir").read_text() for one in known_faults()}
    fitting = [other for other, text in texts.items() if CRITERIA[name].fits(text)]
    assert name in fitting
    assert CRITERIA[name].said or len(fitting) <= 3


@pytest.mark.slow
def test_a_campaign_is_stopped_once_its_faults_are_found_and_can_be_scored_again(toolchain, tmp_path):
    faults = {fault.name: fault for fault in known_faults()}
    sought, folder = [faults["uniform-stride"]], tmp_path / "campaign"
    options = ["--mlir-opt", toolchain.mlir.tools.opt, "--family", "types", "--seed", 1, "--jobs", 1]
    with closing(watch(folder, 600, options)) as findings:
        times = first_seen(sought, findings, "live")
    assert times["uniform-stride"] <= seconds_spent(folder) < 600
    again = first_seen([*sought, faults["emulated-shrui"]], stored_findings(folder), "stored")
    assert again == times | {"emulated-shrui": inf}
