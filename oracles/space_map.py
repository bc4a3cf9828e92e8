"""`map-memref-spirv-storage-class` follows the client API's map everywhere, and changes nothing else."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from spvcheck.ir.builtin import MemRefType, StorageClassAttr
from spvcheck.ir.memref_programs import PLACES, SpacesCase
from spvcheck.oracles.oracle import Context, Oracle, printed
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.reference import spaces
from spvcheck.tools import diagnostics

PROPERTY = "memory-space-map"


class SpaceMap(Oracle[Any]):
    finds = (PROPERTY,)

    def check(self, context: Context[Any]) -> Iterable[Judgement]:
        case, halt, highest = context.case, context.trace.halt, context.release.highest_memory_space
        if not isinstance(case, SpacesCase) or (halt and (halt.step, halt.how) != (1, "rejected")):
            return ()
        texts = printed(context)
        if halt:
            context.judgements.clear()
            return judge(case, texts[0], None, highest, diagnostics.headline(halt.diagnostic))
        return judge(case, texts[0], texts[1], highest)


def storage_class(case: SpacesCase, type: MemRefType, highest: int) -> str | None:
    """`highest` is the last number in the subject's map."""
    if (spaces.number(type.space) or 0) > highest:
        return None
    return spaces.storage_class(type.space, opencl=case.opencl)


def judge(
    case: SpacesCase, before: str, after: str | None, highest: int, diagnostic: str = ""
) -> Iterator[Judgement]:
    """`before` and `after` are the program as the subject prints it; `after` is None if the pass refused."""
    client = "OpenCL" if case.opencl else "Vulkan"
    classes = {site.type: storage_class(case, site.type, highest) for site in case.sites}
    unmapped = [type for type, found in classes.items() if found is None]
    if after is None:
        if not unmapped and any(PLACES[site.place].group == "indirect" for site in case.sites):
            yield Skip("rejected", diagnostic)
        elif not unmapped:
            message = f"every memory space is in {client}'s map, but the pass refuses: {diagnostic}"
            yield Failure(
                "wrong-type", PROPERTY, "refuses a mapped space", message, "storage classes", diagnostic
            )
        return
    for type in unmapped:
        if str(type) in after:
            message = f"{type} has no storage class in {client}, but the pass lets it through"
            yield Failure(
                "wrong-type", PROPERTY, "lets an unmapped space through", message, "a diagnostic", str(type)
            )
        else:
            got = next((new for old, new in _changes(before, after) if str(type) in old), after)
            message = f"{type} has no storage class in {client}, but is given one: {got}"
            yield Failure("wrong-type", PROPERTY, "maps an unmapped space", message, "a diagnostic", got)
        return
    mapped = {
        str(type): str(replace(type, space=StorageClassAttr(found or ""))) for type, found in classes.items()
    }
    expected = re.sub("|".join(map(re.escape, mapped)), lambda found: mapped[found[0]], before)
    for wanted, got in _changes(expected, after):
        if left := next((old for old, new in mapped.items() if old != new and old in got), None):
            message = f"{left} keeps its memory space in: {got}"
            yield Failure("wrong-type", PROPERTY, "leaves a space unmapped", message, wanted, got)
        else:
            message = f"by {client}'s map this is {wanted}, but the pass gives {got}"
            yield Failure("wrong-type", PROPERTY, "gives a wrong type", message, wanted, got)
        return


def _changes(before: str, after: str) -> Iterator[tuple[str, str]]:
    old, new = ([*map(str.strip, text.strip().splitlines()), "the end"] for text in (before, after))
    return (pair for pair in zip(old, new, strict=False) if pair[0] != pair[1])
