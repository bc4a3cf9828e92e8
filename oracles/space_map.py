"""`map-memref-spirv-storage-class` follows the client API's map everywhere, and changes nothing else."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from spvcheck.ir.builtin import MemRefType, StorageClassAttr, Type
from spvcheck.ir.memref_places import INDIRECT, memref_places
from spvcheck.ir.spirv_module import SpacesCase
from spvcheck.oracles.oracle import Context, Oracle, printed
from spvcheck.oracles.round_trip import changed_lines
from spvcheck.oracles.verdict import Failure, Judgement, Skip
from spvcheck.reference import spaces
from spvcheck.tools import diagnostics

PROPERTY = "memory-space-map"
_failure = partial(Failure, "wrong-type", PROPERTY)


class SpaceMap(Oracle[Any]):
    finds = (PROPERTY,)

    def check(self, context: Context[Any]) -> Iterator[Judgement]:
        case, halt = context.case, context.trace.halt
        if not isinstance(case, SpacesCase) or (halt and (halt.step, halt.how) != (1, "rejected")):
            return
        client, places = "OpenCL" if case.opencl else "Vulkan", memref_places(case.module)
        classes = {
            type: spaces.storage_class(type.space, opencl=case.opencl)
            for _, type in places
            if (spaces.number(type.space) or 0) <= context.release.highest_memory_space
        }
        unmapped = [type for _, type in places if not classes.get(type)]
        if halt:
            context.judgements.clear()
            said = diagnostics.headline(halt.diagnostic)
            if not unmapped and any(place == INDIRECT for place, _ in places):
                yield Skip("rejected", said)
            elif not unmapped:
                message = f"every memory space is in {client}'s map, but the pass refuses: {said}"
                yield _failure("refuses a mapped space", message, "storage classes", said)
        elif unmapped:
            yield _not_refused(str(unmapped[0]), client, *printed(context))
        elif places:
            yield from _wrongly_mapped(classes, client, *printed(context))


def _not_refused(type: str, client: str, before: str, after: str) -> Failure:
    if type in after:
        message = f"{type} has no storage class in {client}, but the pass lets it through"
        return _failure("lets an unmapped space through", message, "a diagnostic", type)
    got = next((new for old, new in changed_lines(before, after) if type in old), after)
    message = f"{type} has no storage class in {client}, but is given one: {got}"
    return _failure("maps an unmapped space", message, "a diagnostic", got)


def _wrongly_mapped(
    classes: dict[MemRefType, str | None], client: str, before: str, after: str
) -> Iterator[Failure]:
    def with_classes(type: Type) -> Type:
        if not isinstance(type, MemRefType):
            return type
        return replace(type, element=with_classes(type.element), space=StorageClassAttr(classes[type] or ""))

    mapped = {str(type): str(with_classes(type)) for type in classes}
    expected = re.sub("|".join(map(re.escape, mapped)), lambda found: mapped[found[0]], before)
    for wanted, got in islice(changed_lines(expected, after), 1):
        if left := next((old for old, new in mapped.items() if old != new and old in got), None):
            yield _failure("leaves a space unmapped", f"{left} keeps its memory space in: {got}", wanted, got)
        else:
            message = f"by {client}'s map this is {wanted}, but the pass gives {got}"
            yield _failure("gives a wrong type", message, wanted, got)
