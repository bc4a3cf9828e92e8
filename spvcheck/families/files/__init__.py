"""The files family: modules that users bring, with any ops. They are checked and reduced, and never drawn."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from spvcheck import families
from spvcheck.compilers import shell
from spvcheck.compilers.recipe import Recipe, Serialize
from spvcheck.compilers.releases import NEWEST, Release
from spvcheck.families.files import authorship, runline, simplifying, stacks
from spvcheck.families.files.cutting import Cutter
from spvcheck.families.files.editing import SCALAR
from spvcheck.families.files.file_case import FileCase
from spvcheck.families.files.file_validity import ValidFile
from spvcheck.ir.case import Json
from spvcheck.ir.program import defined_by, module_text, walk
from spvcheck.ir.reader import read_generic
from spvcheck.oracles.completion import Completion
from spvcheck.oracles.triple import OverlookedRequirement
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.cause import Cause
from spvcheck.triage.family import DrawConfig, Family

_FRAME = re.compile(r"\.(?:module(?:_end)?|func|[Rr]eturn(?:Value)?|yield|condition)$")


class Files(Family[FileCase]):
    name = "files"
    batch_size = 512
    large_cases = True
    oracles = (Completion(), ValidFile(), authorship.Authorship())
    cross_checks = (OverlookedRequirement(),)

    def supports(self, release: Release | None) -> bool:
        return release is not None

    def draw(self, config: DrawConfig) -> list[FileCase]:
        raise ValueError("files come from users, and cannot be drawn")

    def recipe(self, case: FileCase, release: Release | None) -> Recipe:
        return case.recipe

    def smaller(self, case: FileCase, failure: Failure) -> Iterable[FileCase]:
        """Only the verifier knows which of these are valid. The others come back as skips."""
        bound, seen, overruns = weight(case), {case}, simplifying.overruns(case.module)
        for candidate in _candidates(case, failure):
            if candidate not in seen and weight(candidate) < bound:
                seen.add(candidate)
                if simplifying.overruns(candidate.module) <= overruns:
                    yield candidate

    def traits(self, case: FileCase, failure: Failure | None) -> frozenset[str]:
        return frozenset(op.name for op in walk(case.module) if not _FRAME.search(op.name))

    def blame(self, case: FileCase, failure: Failure) -> frozenset[str]:
        return self.traits(case, failure) if failure.kind in ("crash", "hang") else frozenset()

    def cause(self, failure: Failure, blame: frozenset[str]) -> Cause:
        """A broken rule is the same finding here as in a drawn kernel."""
        if failure.kind == "invalid-binary":
            return families.load("kernels").cause(failure, blame)
        return super().cause(failure, blame)

    def title(self, case: FileCase, failure: Failure) -> str:
        culprits = ", ".join(sorted(self.traits(case, failure))[:4])
        return f"{culprits}: {failure.message}" if culprits else failure.message

    def coverage(self, case: FileCase) -> Iterable[tuple[str, str]]:
        return {("op", name) for name in self.traits(case, None)}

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


def _candidates(case: FileCase, failure: Failure) -> Iterator[FileCase]:
    module, cutter = case.module, Cutter(case.module)
    # Where nothing tells one crash from another, bring in no type and no target that the file lacked.
    bold = not stacks.is_nameless(failure) or bool(stacks.addresses(failure))
    binary = Serialize() in case.steps
    # The capabilities that hand-written SPIR-V needs are the user's to provide, not the compiler's.
    written = binary and authorship.is_written(module)
    for modules in (
        [module] if case.text else [],
        cutter.isolations(),
        cutter.pairs(),
        cutter.deletions(),
        cutter.shortcuts(),
        cutter.signatures(),
        simplifying.shapes(module, vectors=bold),
        simplifying.attributes(module, targets=bold and not written, requirements=bold and not binary),
        simplifying.elements(module) if bold else (),
    ):
        yield from (FileCase(one, case.steps) for one in modules)
    yield from (replace(case, steps=steps) for steps in simplifying.passes(case.steps, finished=binary))


def weight(case: FileCase) -> tuple[int, ...]:
    ops, source = list(walk(case.module)), case.recipe.source
    types = " ".join(value.type for op in ops for value in defined_by(op))
    return (
        len(ops),
        sum(not op.name.lower().endswith(".constant") for op in ops),
        len(repr(case.steps)),
        sum(map(simplifying.oddness, SCALAR.findall(types))),
        case.text is not None,
        len(source),
        sum(int(digits[:30]) for digits in re.findall(r"(?<![%\d])\d+", source)),
    )


FAMILY = Files()
