"""A finding's title: what the compiler did, as upstream would put it.

A family words the faults that need no further look at the compiler. The others are worded here, by the shape
of their evidence, and as far as the site is known.
"""

import re
from collections.abc import Iterator

from spvcheck.ir.program import Operation, walk
from spvcheck.oracles.verdict import COSTLY, Failure
from spvcheck.tools import crashes
from spvcheck.triage.cause import Cause
from spvcheck.triage.locating import PRINTER, SERIALIZER, FaultSite
from spvcheck.triage.titles import binary_titles, input_shapes, input_types, ir_titles
from spvcheck.triage.titles.phrases import WIDEST, actor, fitting, making, rules, subjects

_COMPOSITE = re.compile(r"(?:Array|Struct|Vector)Type::get$")


def title(failure: Failure, cause: Cause, site: FaultSite) -> str:
    shape = next(input_shapes.shapes(site.least), "") if site.least else ""
    is_erasure = site.refused and site.source and site.refused.name == site.source.name and not site.created
    if site.least and not (shape or cause.wording or is_erasure):
        shape = next(input_types.oddities(site.least), "")
    given = subjects(cause, site)
    is_of_op = site.source and "sym_name" not in site.source.attributes
    if shape and (site.pass_ in (SERIALIZER, PRINTER) or (failure.kind in COSTLY and not is_of_op)):
        given = [shape]
    elif shape and failure.kind == "invalid-binary" and not is_of_op:
        given = []
    said = cause.title if cause.wording else _worded(failure, site, given)
    if given[1:] and not cause.wording and not shape:
        fuller = _worded(failure, site, given[:1])
        said = fuller if given[0] not in said and given[0] in fuller and len(fuller) <= WIDEST else said
    is_told = not shape or shape in said or failure.kind == "wrong-type"
    return said if is_told else f"{said}, given {shape}"


def of_wrong_result(said: str, op: str, site: FaultSite) -> str:
    """A departure's title, in the terms of the least input. `op` is the one that it blames, if any."""
    if not op and site.least:
        return said + next((f", given {one}" for one in input_types.oddities(site.least)), "")
    if site.source and site.lacks(op) and not site.lacks(site.source.name):
        # The least input is what an earlier pass made of that op.
        return said.replace(op, f"{site.source.name} (of {op})", 1)
    return said


def _worded(failure: Failure, site: FaultSite, given: list[str]) -> str:
    if failure.kind in COSTLY:
        return fitting(_of_death(failure, site, given))
    if failure.kind == "invalid-ir":
        return fitting(ir_titles.titles(failure, site, given))
    if failure.message.startswith("spirv-val: ") or failure.kind == "portability":
        return fitting(binary_titles.titles(failure, site, given))
    return fitting(_of_any(failure, site, given))


def _of_death(failure: Failure, site: FaultSite, given: list[str]) -> Iterator[str]:
    who, frames = actor(site, failure.evidence.get("tool")), failure.evidence.get("frames", ())
    said = str(failure.evidence.get("cause", failure.key))
    places = [*_functions(frames), *(one.partition("<")[0] for one in site.patterns[-1:])]
    verbs = [*(f"crashes in {place}" for place in places), "crashes"]
    if failure.kind == "hang":
        verbs = ["does not terminate"]
    elif said.startswith("endless recursion in "):
        verbs = [f"recurses without end in {_short(said.rpartition(' ')[2])}", "recurses without end"]
    elif said == crashes.OUT_OF_MEMORY:
        verbs = ["runs out of memory"]
    elif "SIGFPE" in failure.message and site.least and any(map(_is_zero, walk(site.least))):
        verbs = [verb.replace("crashes", "divides by zero") for verb in verbs]
    elif said.startswith("assertion"):
        check, _, place = said.rpartition("` in ") if "` in " in said else (said[:-1], "", "")
        verbs = [
            f"fails the {check}`",
            f"fails an assertion in {_short(place)}" if place else "fails an assertion",
        ]
    elif crashes.is_stated(said):
        verbs = [f"stops with {said}", f"stops with {said.partition(':')[0]}"]
    elif frames[:1] == ["Type::getContext"] and _COMPOSITE.search("".join(frames[1:2])) and given:
        # It is built of a null type.
        yield f"{who} crashes on a nested type that it cannot convert: {given[0]}"
        return
    elif "verify" in frames and not crashes.died_reading(frames):
        yield from making(site, given, "IR that crashes the verifier")
        return
    for subject in given or [""]:
        ending = f" on {subject.replace(' on ', ' of ')}" if subject else ""
        for other in (_neighbour(site), ""):
            yield from (f"{who} {verb}{ending}{other}" for verb in verbs)


def _is_zero(op: Operation) -> bool:
    return (op.get("value") or "").startswith(("0 :", "dense<0>"))


def _neighbour(site: FaultSite) -> str:
    """The one other op that it takes."""
    if not (site.least and site.source and (chain := input_shapes.chain(site.least))):
        return ""
    first, second = chain
    return (
        f" after {first}" if second == site.source.name else f" before {second}" * (first == site.source.name)
    )


def _functions(frames: list[str]) -> list[str]:
    """The function at fault, unless it is one of the drivers that run any pattern."""
    if frames and frames[0].endswith("Op::fold"):
        return [_short(frames[0])]
    place = (crashes.place(frames) or "").rpartition(" < ")[2]
    if re.search("Conver(?:ter|sion)|Applicator", place):
        place = frames[max(0, frames.index(place) - 1)]
    return [_short(place)] if place and "detail::" not in place and "_impl::" not in place else []


def _short(function: str) -> str:
    return "::".join(function.split("::")[-2:])


def _of_any(failure: Failure, site: FaultSite, given: list[str]) -> Iterator[str]:
    """An oracle's own message is a sentence about the output."""
    for rule in (*rules(failure.message)[:1], *[failure.actual] * (failure.actual.count(" ") > 3)):
        for subject in given:
            yield from (f"{actor(site)} lowers {subject}, but {rule}", f"After lowering {subject}, {rule}")
        if not given:
            yield f"{actor(site)}: {rule}"
