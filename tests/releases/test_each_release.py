"""Every family on each release: the default and an old one, or those in $SPVCHECK_TEST_RELEASES."""

import os

import pytest

from spvcheck import families
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import Skip
from spvcheck.triage.family import DrawConfig

RELEASES = [int(major) for major in os.environ.get("SPVCHECK_TEST_RELEASES", "").split()] or [None, 17]
COUNTS = {"types": 400, "kernels": 64, "modules": 100}


@pytest.mark.parametrize("major", RELEASES)
@pytest.mark.slow
def test_each_family_passes_fails_and_never_errs(major):
    with Toolchain(make_setup(mlir=major)) as toolchain:
        supported = [name for name in families.NAMES if families.load(name).supports(toolchain.release)]
        assert supported == (["types"] if toolchain.release.major < 15 else list(families.NAMES))
        for family in map(families.load, supported):
            configs = [DrawConfig(batch, batch, COUNTS[family.name], toolchain.release) for batch in range(2)]
            results = family.examine([case for config in configs for case in family.draw(config)], toolchain)
            skips = [one for result in results for one in result.judgements if isinstance(one, Skip)]
            assert [skip.reason for skip in skips if skip.verdict == "error"] == [], family.name
            # Every release has faults in every family.
            assert {"pass", "fail"} <= {result.verdict for result in results}, family.name
            assert any(result.executed for result in results) == (family.name != "types")
