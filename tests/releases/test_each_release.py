"""Every family on each release: the default and an old one, or those in $SPVCHECK_TEST_RELEASES."""

import os

import pytest

from spvcheck import families
from spvcheck.families.family import Brief
from spvcheck.oracles.bench import Bench, make_setup
from spvcheck.oracles.verdict import Doubt

RELEASES = [int(major) for major in os.environ.get("SPVCHECK_TEST_RELEASES", "").split()] or [None, 17]
COUNTS = {"types": 400, "kernels": 64, "modules": 100}


@pytest.mark.parametrize("major", RELEASES)
def test_each_family_passes_fails_and_never_errs(major):
    with Bench(make_setup(mlir=major)) as bench:
        supported = [name for name in families.NAMES if families.load(name).supports(bench.release)]
        assert supported == (["types"] if bench.release.major < 15 else list(families.NAMES))
        for family in map(families.load, supported):
            briefs = [Brief(unit, unit, COUNTS[family.name], bench.release) for unit in range(2)]
            results = family.examine([case for brief in briefs for case in family.draw(brief)], bench)
            doubts = [one for result in results for one in result.judgements if isinstance(one, Doubt)]
            assert [doubt.reason for doubt in doubts if doubt.verdict == "error"] == [], family.name
            # Every release has faults in every family.
            assert {"pass", "fail"} <= {result.verdict for result in results}, family.name
            assert any(result.executed for result in results) == (family.name == "kernels")
