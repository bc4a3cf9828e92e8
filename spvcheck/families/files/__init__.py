"""The files family: modules that users bring, with any ops. They are checked and reduced, and never drawn."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from spvcheck.compilers import shell
from spvcheck.compilers.recipe import Recipe
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families import meaning_causes, meaning_departure
from spvcheck.families.files import authorship, file_shrinking, runline
from spvcheck.families.files.file_case import FileCase
from spvcheck.families.files.file_validity import ValidFile
from spvcheck.families.kernels import kernel_causes, kernel_traits
from spvcheck.families.kernels.kernel_traits import AMONG_ACCESSES
from spvcheck.ir.case import Json
from spvcheck.ir.printer import module_text
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.rewriting import swap
from spvcheck.ir.spirv_module import is_spirv_module
from spvcheck.oracles.completion import Completion
from spvcheck.oracles.meaning import KEEPS_MEANING, KeepsMeaning, Subject, last_pass_step
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.triple import OverlookedRequirement
from spvcheck.oracles.verdict import COSTLY, Failure
from spvcheck.reduce.mending import mend
from spvcheck.semantics.ops import ENTRIES
from spvcheck.triage.cause import SUBJECT, Cause, Trait, Traits, root_of
from spvcheck.triage.departure import Departure
from spvcheck.triage.family import DrawConfig, Family

OPS_PER_ROUND = 6000
"""About this many, so that a large file does not wait for candidates that are never used."""

_FRAME = re.compile(r"\.(?:module(?:_end)?|func|[Rr]eturn(?:Value)?|yield|condition)$")
"""Modules, functions and terminators, of any dialect. They are never to blame."""


def _before_passes(case: FileCase) -> Subject | None:
    """Where the file has a `spirv.module`, and passes that must keep its meaning."""
    last = last_pass_step(case.steps)
    names = _passes(case)
    keeps = names and not any(name.startswith(("convert-", "test-")) for name in names)
    applies = keeps and last >= 0 and any(map(is_spirv_module, walk(case.module)))
    return Subject(case.module, last, names) if applies else None


def _passes(case: FileCase) -> list[str]:
    return [name for name, _ in runline.passes(case.steps[: last_pass_step(case.steps) + 1])]


_MEANING = KeepsMeaning(_before_passes)


class Files(Family[FileCase]):
    name = "files"
    batch_size = 512
    large_cases = True
    oracles = (Completion(), ValidFile(), authorship.Authorship(), _MEANING)
    cross_checks = (OverlookedRequirement(), _MEANING)

    def supports(self, release: Release | None) -> bool:
        return release is not None

    def strategies(self, config: DrawConfig) -> list[tuple[int, Iterator[FileCase]]]:
        return []

    def recipe(self, case: FileCase, release: Release | None) -> Recipe:
        return case.recipe

    smaller = staticmethod(file_shrinking.smaller)

    def round_size(self, case: FileCase) -> int:
        return max(4, min(64, OPS_PER_ROUND // self.bulk(case)))

    def bulk(self, case: FileCase) -> int:
        return sum(1 for _ in walk(case.module))

    def traits(self, case: FileCase, failure: Failure | None) -> Traits:
        if failure and failure.property == KEEPS_MEANING:
            return meaning_causes.traits(case.module, _passes(case), failure)
        return frozenset(trait for op in _ops(case) for trait in (Trait(SUBJECT, op.name), _group(op)))

    def cause(self, case: FileCase, failure: Failure) -> Cause:
        """A crash or a hang is blamed on all ops. A diagnostic is blamed as a kernel's would be."""
        if failure.property == KEEPS_MEANING:
            return meaning_causes.cause(case.module, _passes(case), failure)
        ops = frozenset(Trait(SUBJECT, op.name) for op in _ops(case))
        blame = ops if failure.kind in COSTLY else _blame_of_diagnostic(case, failure)
        return Cause(
            failure.property, failure.key, blame, root_of(failure, blame), described=tuple(sorted(ops))
        )

    def avoiding(self, case: FileCase, failure: Failure, blame: frozenset[str]) -> Iterator[FileCase]:
        blamed = [op for op in _ops(case) if blame & {op.name, _group(op)} and _group(op) != AMONG_ACCESSES]
        if blamed and failure.kind != "hang":
            yield FileCase(mend(swap(case.module, {id(op): () for op in blamed})), case.steps)

    def departure(self, case: FileCase, failure: Failure, toolchain: Toolchain) -> Departure | None:
        return meaning_departure.departure(case.module, _passes(case), failure)

    def coverage(self, case: FileCase) -> Iterable[tuple[str, str]]:
        return {("op", op.name) for op in _ops(case)}

    def to_json(self, case: FileCase) -> Json:
        body = module_text(case.module).split("\n", 1)[1].removesuffix("}\n")
        attributes = [list(pair) for pair in case.module.attributes]
        commands = shell.commands(case.recipe, NEWEST)
        return {"body": body, "attributes": attributes, "commands": commands, "text": case.text}

    def from_json(self, stored: Json) -> FileCase:
        module = read_generic(f'"builtin.module"() ({{\n{stored["body"]}}}) : () -> ()')
        attributes = tuple((name, text) for name, text in stored["attributes"])
        steps = runline.steps_of(stored["commands"])
        return FileCase(replace(module, attributes=attributes), steps, stored.get("text"))


def _ops(case: FileCase) -> list[Operation]:
    return [op for op in walk(case.module) if not _FRAME.search(op.name)]


def _group(op: Operation) -> Trait:
    return kernel_traits.group(op) if op.name in ENTRIES else Trait(SUBJECT, op.name)


def _blame_of_diagnostic(case: FileCase, failure: Failure) -> Traits:
    """In SPIR-V that the user wrote, the diagnostic names the op by itself."""
    if authorship.is_written(case.module) or kernel_causes.names_its_cause(failure):
        return frozenset()
    groups = frozenset(map(_group, _ops(case)))
    return groups - {AMONG_ACCESSES} or (groups if failure.kind == "invalid-ir" else frozenset())


FAMILY = Files()
