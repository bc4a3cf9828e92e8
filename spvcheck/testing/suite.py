"""The built-in properties, and findings as regression tests: `pytest --pyargs spvcheck.testing.suite`."""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import pytest
from hypothesis import settings

from spvcheck import families
from spvcheck.campaign.folder import read_findings
from spvcheck.campaign.replaying import replay, stored_case
from spvcheck.errors import InputError, ToolError
from spvcheck.testing.checker import Checker, FindingError
from spvcheck.triage.family import DrawConfig
from spvcheck.triage.finding import Finding

CASES_PER_EXAMPLE = {"types": 20, "kernels": 2, "modules": 3}
"""For each of the Hypothesis profile's `max_examples`. Batches make these about as costly as one."""


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Every worker must collect the same tests, so nothing here depends on tools or on chance."""
    option = metafunc.config.option
    if metafunc.function is test_properties:
        batches = []
        for name, factor in CASES_PER_EXAMPLE.items():
            total = option.spvcheck_cases
            total = factor * settings().max_examples if total is None else total
            size = families.load(name).batch_size // 4
            for number, start in enumerate(range(0, total, size)):
                batches.append(pytest.param(name, number, min(size, total - start), id=f"{name}-{number}"))
        metafunc.parametrize(("family", "number", "count"), batches)
    elif metafunc.function is test_regression:
        try:
            findings = read_findings(option.spvcheck_findings)
        except InputError as error:
            raise pytest.Collector.CollectError(f"spvcheck: {error}") from None
        none = pytest.param(None, id="none", marks=pytest.mark.skip(reason="no --spvcheck-findings"))
        metafunc.parametrize("finding", [pytest.param(one, id=one.id) for one in findings] or [none])


def test_properties(
    spvcheck_checker: Checker,
    pytestconfig: pytest.Config,
    record_property: Callable[[str, object], None],
    family: str,
    number: int,
    count: int,
) -> None:
    release, loaded = spvcheck_checker.toolchain.release, families.load(family)
    if not loaded.supports(release):
        pytest.skip(f"{family} cannot be tested on this subject")
    seed = pytestconfig.option.spvcheck_seed
    if seed is None:
        seed = 0 if settings().derandomize else random.SystemRandom().getrandbits(31)
    record_property("spvcheck_seed", seed)
    own_seed = random.Random(f"{seed} {family} {number}").getrandbits(63)
    config = DrawConfig(own_seed, number, count, release, tools=spvcheck_checker.toolchain.setup.mlir)
    try:
        verdicts = Counter(answer.verdict for answer in spvcheck_checker.check_all(loaded.draw(config)))
    except (FindingError, ToolError) as error:
        said = f"{error}\nThis test draws the same cases with --spvcheck-seed={seed}."
        raise pytest.fail.Exception(said, pytrace=False) from None
    if not verdicts["pass"] and not verdicts["fail"]:
        pytest.skip(f"no case passed or failed: {dict(verdicts)}")


def test_regression(spvcheck_checker: Checker, finding: Finding) -> None:
    try:
        stored_case(finding)
        spvcheck_checker.require_working(finding.family)
    except (InputError, ToolError) as error:
        raise pytest.fail.Exception(f"spvcheck: {error}", pytrace=False) from None
    (answer,) = replay([finding], spvcheck_checker.toolchain)
    if answer.rejected:
        pytest.skip(f"now {answer.reason}")
    if answer.reproduces is None:
        pytest.skip(f"it could not be tried: {answer.reason}")
    if answer.reproduces and spvcheck_checker.is_known(finding):
        pytest.xfail(f"known: {finding.title}")
    if answer.reproduces:
        now = replace(finding, failure=replace(finding.failure, message=answer.reason))
        pytest.fail(str(FindingError([now])), pytrace=False)
