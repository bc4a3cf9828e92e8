"""Replaying findings on several builds, to name the first bad one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from spvcheck.campaign.replaying import Replayed, overall, replay_examples
from spvcheck.oracles.toolchain import Setup, Toolchain
from spvcheck.triage.finding import Finding, age, build_version


@dataclass(frozen=True)
class BuildResult:
    version: str
    mlir_opt: str
    name: str
    """The version, or the path where versions do not tell the builds apart."""
    replayed: Replayed

    @property
    def is_good(self) -> bool:
        return self.replayed.reproduces is False and not self.replayed.masked


@dataclass(frozen=True)
class Bisection:
    finding: Finding
    builds: tuple[BuildResult, ...]
    """Oldest first."""
    other_examples: tuple["Bisection", ...] = ()

    def where(self, reproduces: bool | None) -> list[BuildResult]:
        return [build for build in self.builds if build.replayed.reproduces is reproduces]

    @property
    def first_bad(self) -> BuildResult | None:
        """The oldest that shows the fault. It may have come in with any build after `last_good`."""
        return next(iter(self.where(True)), None)

    @property
    def last_good(self) -> BuildResult | None:
        """The last build before the first bad one that compiles the case correctly."""
        return next((build for build in reversed(self._earlier) if build.is_good), None)

    @property
    def undecided(self) -> tuple[BuildResult, ...]:
        """The builds between those two. None of them can say whether it has the fault."""
        return self._earlier[self._earlier.index(self.last_good) + 1 :] if self.last_good else self._earlier

    @property
    def fixed_in(self) -> BuildResult | None:
        """The first build after the last bad one that compiles the case correctly."""
        return next((build for build in self._later if build.is_good), None)

    @property
    def rejected_in(self) -> BuildResult | None:
        """The first build after the last bad one that refuses the case."""
        return next((build for build in self._later if build.replayed.rejected), None)

    @property
    def _earlier(self) -> tuple[BuildResult, ...]:
        return self.builds[: self.builds.index(self.first_bad)] if self.first_bad else ()

    @property
    def _later(self) -> tuple[BuildResult, ...]:
        return self.builds[self.builds.index(self.where(True)[-1]) :] if self.first_bad else ()

    def recorded(self) -> Finding:
        """The finding with the affected and clean versions recorded.

        A version with both good and bad builds is affected.
        """
        bad, good = ({build.version for build in self.where(answer)} for answer in (True, False))
        affected = (set(self.finding.affected) - good) | bad
        clean = (set(self.finding.clean) | good) - affected
        masked = {one.version for one in self.builds if one.replayed.masked}
        masked = (masked | (set(self.finding.masked) - good)) & clean
        why = dict(self.finding.untried)
        why |= {one.version: one.replayed.reason for one in self.where(None) if "git" in one.version}
        return replace(
            self.finding,
            other_examples=tuple(one.recorded() for one in self.other_examples),
            affected=_by_age(affected),
            clean=_by_age(clean),
            masked=_by_age(masked),
            untried=tuple((version, why[version]) for version in _by_age(why.keys() - affected - clean)),
        )


def bisect(findings: Sequence[Finding], setups: Sequence[Setup]) -> list[Bisection]:
    """Every build is tried, as a fault may come and go. Builds of one version keep their order."""
    versions = [build_version(setup.versions()) for setup in setups]
    columns = []
    for version, setup in sorted(zip(versions, setups, strict=True), key=lambda pair: age(pair[0])):
        path = setup.versions()["mlir_opt"]
        name = version if versions.count(version) == 1 else path
        with Toolchain(setup) as toolchain:
            columns.append(((version, path, name), replay_examples(findings, toolchain)))

    def bisection(at: int, finding: Finding) -> Bisection:
        builds = tuple(BuildResult(*build, overall(finding, said[at])) for build, said in columns)
        others = (
            Bisection(example, tuple(BuildResult(*build, said[at][number]) for build, said in columns))
            for number, example in enumerate(finding.other_examples, 1)
        )
        return Bisection(finding, builds, tuple(others))

    return [bisection(*pair) for pair in enumerate(findings)]


def _by_age(versions: set[str]) -> tuple[str, ...]:
    return tuple(sorted(versions, key=age))
