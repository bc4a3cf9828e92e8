"""One root cause with its smallest case, and its file, finding.json."""

import builtins
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, to_builtins

from spvcheck.compilers.recipe import Recipe, Serialize, Step
from spvcheck.ir.case import Json
from spvcheck.oracles.verdict import HALTS, Baseline, Failure, Kind
from spvcheck.records import Count, Seconds, checked, read_record
from spvcheck.triage.cause import Signature

KINDS: tuple[Kind, ...] = get_args(Kind)
FILE = "finding.json"
FORMAT = 2
EXAMPLES = "other_examples"

Culprit = Literal["compiler", "driver", "unknown"]

_Id = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,99}\Z")]
"""Safe as a folder's name."""


class Where(Struct, frozen=True, rename={"pass_": "pass"}):
    """The place in the compiler."""

    pass_: str
    """The first pass after which the fault shows, or the translation that has it."""
    patterns: tuple[str, ...] = ()
    """The rewrite patterns that touched the op at fault, as far as the build tells."""


class Reproducer(Struct, frozen=True):
    """The least input and command that show the fault, without what it takes to run or judge the case."""

    source: str
    steps: tuple[Step, ...]
    at_fault: tuple[str, ...] = ()
    """The lines of the last step's output that are wrong, as it prints them; or what an error names."""
    shows: Literal["halt", "validator", "output"] = "output"
    """The last step crashes, hangs or fails; spirv-val refuses its binary; or it prints `at_fault`."""

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.source, self.steps)


class Trigger(Struct, frozen=True):
    """What a reduced case needs in order to fail, in terms that other ops and other symptoms can share."""

    op: str = ""
    condition: tuple[str, ...] = ()
    """What is unusual about its types and attributes."""
    inputs: tuple[str, ...] = ()
    """What is unusual about its run: the values that it is given, the ops that make them, the settings."""
    root: str = ""
    """What the failure follows from: the id of a finding about a type, or a fault of a whole class of ops."""


@dataclass(frozen=True)
class Finding:
    id: _Id
    family: str
    blame: tuple[str, ...]
    """The traits of the reduced case that name the cause, sorted."""
    title: str
    case: Json = field(hash=False)
    failure: Failure
    recipe: Recipe
    release: int | None
    """The release whose syntax the recipe is in. None for the reference subject."""
    tools: Json = field(hash=False)
    """`Toolchain.versions()` where it was found."""
    count: Count = 1
    known: bool = False
    first_seen: Seconds = 0.0
    """Seconds into the campaign."""
    affected: tuple[str, ...] = ()
    """The versions, like "19.1.7", on which `bisect` saw it, oldest first."""
    clean: tuple[str, ...] = ()
    """The versions on which `bisect` did not."""
    masked: tuple[str, ...] = ()
    """Those of `clean` that refuse the case, or fail on it in another way."""
    untried: tuple[tuple[str, str], ...] = ()
    """The development builds on which `bisect` could not try it, oldest first, each with the reason."""
    other_signatures: tuple[Signature, ...] = ()
    """The signatures of other reduced cases that had this id, sorted."""
    aliases: tuple[_Id, ...] = ()
    """Other ids that the same cause has had."""
    other_examples: tuple["Finding", ...] = ()
    """Other symptoms of the same cause, each under the id that it has by itself, and with none of its own."""
    where: Where | None = None
    reproducer: Reproducer | None = None
    trigger: Trigger | None = None
    integration_test: str | None = None
    format: int = FORMAT
    """The format that `case` is in, and so that of its finding.json."""

    @builtins.property
    def ids(self) -> tuple[str, ...]:
        return (self.id, *self.aliases)

    @builtins.property
    def examples(self) -> tuple["Finding", ...]:
        """Itself first, without the ids and the signatures that it has from the others."""
        others = self.other_examples
        ids = {id for one in others for id in one.ids}
        theirs = {replace(signature, id=self.id) for signature in signatures_of(others)}
        own = replace(
            self,
            aliases=tuple(id for id in self.aliases if id not in ids),
            other_signatures=tuple(one for one in self.other_signatures if one not in theirs),
            other_examples=(),
        )
        return (own, *others)

    @builtins.property
    def signatures(self) -> tuple[Signature, ...]:
        own = Signature(self.id, self.family, self.kind, self.property, self.key, frozenset(self.blame))
        # Such a case may not be reduced, so its blame says too little to explain any other failure.
        return (replace(own, baseline="same") if self.baseline == "same" else own, *self.other_signatures)

    def filed_as(self, id: str, *others: "Finding") -> "Finding":
        """This finding under `id`, with the ids and the signatures of the `others` too."""
        every = (self, *others)
        own, *rest = (replace(signature, id=id) for one in every for signature in one.signatures)
        return replace(
            self,
            id=id,
            aliases=tuple(sorted({alias for one in every for alias in one.ids} - {id})),
            other_signatures=tuple(sorted(set(rest) - {own}, key=lambda one: [*one.to_json().values()])),
        )

    def with_releases_of(self, other: "Finding") -> "Finding":
        return replace(
            self, affected=other.affected, clean=other.clean, masked=other.masked, untried=other.untried
        )

    @builtins.property
    def kind(self) -> Kind:
        return self.failure.kind

    @builtins.property
    def property(self) -> str:
        return self.failure.property

    @builtins.property
    def key(self) -> str:
        """A driver's fault has its own, so that it neither excuses the compiler's nor passes for one."""
        return self.culprit if self.culprit == "driver" else self.failure.key

    @builtins.property
    def baseline(self) -> Baseline | None:
        return self.failure.baseline

    @builtins.property
    def culprit(self) -> Culprit:
        """Only a wrong result can be another's fault than the compiler's."""
        culprit: Culprit = self.failure.evidence.get("culprit", "compiler")
        return culprit

    @builtins.property
    def halting_step(self) -> int | None:
        """The step that crashes, hangs or fails, if that is the fault."""
        step = self.failure.evidence.get("step")
        fits = (
            self.kind in (*HALTS, "round-trip") and type(step) is int and 0 <= step < len(self.recipe.steps)
        )
        return step if fits else None

    @builtins.property
    def steps_needed(self) -> int:
        """How many of the recipe's steps it takes to show the fault."""
        steps = self.recipe.steps
        if self.halting_step is not None:
            return self.halting_step + 1
        validated = isinstance(self.failure.evidence.get("spirv_val_arguments"), list)
        return steps.index(Serialize()) + 1 if validated and Serialize() in steps else len(steps)

    def overview(self) -> Json:
        """Its fields in `--json` output and in summary.json."""
        return {
            "id": self.id,
            "aliases": list(self.aliases),
            "kind": self.kind,
            "property": self.property,
            "title": self.title,
            "where": to_builtins(self.where),
            "culprit": self.culprit,
            "count": self.count,
            "known": self.known,
            "family": self.family,
            "first_seen": round(self.first_seen, 2),
            **({"baseline": self.baseline} if self.baseline else {}),
        }

    def to_json(self) -> Json:
        return {
            "format": self.format,
            **self.overview(),
            "key": self.failure.key,
            "blame": list(self.blame),
            "other_signs": [signature.to_json() for signature in self.other_signatures],
            "message": self.failure.message,
            "expected": self.failure.expected,
            "actual": self.failure.actual,
            "evidence": {key: said for key, said in self.failure.evidence.items() if key != "culprit"},
            "release": self.release,
            "tools": self.tools,
            "affected": list(self.affected),
            "clean": list(self.clean),
            "masked": list(self.masked),
            **({"untried": list(map(list, self.untried))} if self.untried else {}),
            "reproducer": to_builtins(self.reproducer),
            "trigger": to_builtins(self.trigger),
            **({"integration_test": self.integration_test} if self.integration_test else {}),
            "case": self.case,
            "source": self.recipe.source,
            "steps": list(to_builtins(self.recipe.steps)),
            **({"binary": to_builtins(self.recipe.binary)} if self.recipe.binary else {}),
            **({EXAMPLES: [one.to_json() for one in self.other_examples]} if self.other_examples else {}),
        }


def build_version(tools: Json) -> str:
    """Several releases of IREE have one version of LLVM."""
    return f"{tools['mlir']} (IREE {tools['iree']})" if "iree" in tools else str(tools["mlir"])


def age(version: str) -> list[int]:
    """A build that does not say its version is taken for the newest."""
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:6]] or [10**9]


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """New before known, the gravest kind first."""
    return sorted(findings, key=lambda one: (one.known, gravity(one), one.title, one.id))


def gravity(finding: Finding) -> int:
    """The gravest is the least. A wrong result comes before a crash, as nothing warns of it."""
    return -1 if finding.kind == "wrong-result" else KINDS.index(finding.kind)


def newest_first(finding: Finding) -> int:
    """Of findings with one id: a regression goes before a fault that the baseline shows too."""
    return (*get_args(Baseline), None).index(finding.baseline)


def find_same(ids: Sequence[str], stored: Mapping[str, Finding]) -> Finding | None:
    """Which of the `stored`, by id, is the finding with this id and these aliases.

    It is the one with that id, else one whose id is among the aliases, else one that shares any.
    """
    if ids[0] in stored:
        return stored[ids[0]]
    same = (one for one in stored.values() if any(id in ids for id in one.ids))
    return min(same, key=lambda one: (one.id not in ids, one.id), default=None)


def signatures_of(findings: Iterable[Finding]) -> list[Signature]:
    return [signature for finding in findings for signature in finding.signatures]


class _Stored(Struct):
    """What a stored finding or signature is checked for beyond its own fields."""

    family: Literal["types", "kernels", "modules", "files", "tensors"]
    other_signs: tuple[Json, ...] = ()
    other_examples: tuple[Json, ...] = ()
    culprit: Culprit = "compiler"


class _Evidence(Struct):
    baseline: Baseline | None = None


def read_finding(path: Path) -> Finding:
    return _from_json(read_record(path, FORMAT), path)


def _from_json(stored: Json, path: Path) -> Finding:
    """The fields of the failure and of the recipe lie at the top level."""
    failure, more = checked(stored, Failure, path), checked(stored, _Stored, path)
    if more.culprit != "compiler" or "culprit" in failure.evidence:
        failure = failure.with_evidence({"culprit": more.culprit})
    checked(failure.evidence, _Evidence, path)
    parts = {"failure": failure, "recipe": checked(stored, Recipe, path), EXAMPLES: ()}
    finding = checked({"release": None, "tools": {}, **stored, **parts}, Finding, path)
    signatures = tuple(
        read_signature({**one, "id": finding.id, "skip": None}, path) for one in more.other_signs
    )
    examples = tuple(_from_json({**one, EXAMPLES: ()}, path) for one in more.other_examples)
    return replace(
        finding, blame=tuple(sorted(finding.blame)), other_signatures=signatures, other_examples=examples
    )


def read_signature(stored: Json, file: Path) -> Signature:
    checked(stored, _Stored, file)
    return checked(stored, Signature, file)
