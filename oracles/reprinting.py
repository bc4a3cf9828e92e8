"""A module must come back the same from its custom form, from its generic form and from bytecode."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

from spvcheck.compilers.recipe import PRINT_GENERIC, Optimize, Recipe, Trace
from spvcheck.compilers.releases import Release
from spvcheck.ir.attribute_values import decoration_of
from spvcheck.ir.printer import module_text
from spvcheck.ir.program import Operation, defined_by, module, walk
from spvcheck.ir.reader import read_generic
from spvcheck.ir.rewriting import map_ops
from spvcheck.ir.spirv_module import ModuleCase
from spvcheck.oracles import completion
from spvcheck.oracles.oracle import Context, Oracle, batched
from spvcheck.oracles.round_trip import is_round_trip
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Failure, Judgement

CUSTOM, GENERIC, BYTECODE = "custom-form-keeps-module", "generic-form-keeps-module", "bytecode-keeps-module"

_FORMS = {CUSTOM: "its custom form", GENERIC: "its generic form", BYTECODE: "bytecode"}
_STRUCT_NAME = re.compile(r"(?<=\.struct<)[A-Za-z_][\w$.]*")
_DECORATION = "a decoration"

_Trips = dict[str, tuple[str, str | Trace]]
"""By property: the generic form at the start, and that at the end or the trace that halted."""


class _TextChange(NamedTuple):
    op: str
    what: str
    before: str
    after: str


class Reprinting(Oracle[Any]):
    finds = tuple(_FORMS)

    def check(self, context: Context[Any]) -> Iterator[Judgement]:
        # A module that cannot be printed and parsed at all is `Completion`'s.
        if not is_round_trip(context) or len(context.trace.outputs) < 2:
            return
        if context.sought and context.sought.property not in _FORMS:
            return
        if any(isinstance(one, Failure) and one.property == "print-then-parse" for one in context.judgements):
            return
        for property, (before, after) in _trips(context).items():
            failures = {one.key: one for one in _judged(property, before, after, context.release)}
            yield from failures.values()
            if failures and property == GENERIC:
                # The other forms hold the same text of types and attributes.
                return


def _judged(property: str, before: str, after: str | Trace, release: Release) -> Iterator[Failure]:
    form = _FORMS[property]
    if isinstance(after, Trace):
        for one in completion.judge(after):
            if isinstance(one, Failure):
                evidence = {name: value for name, value in one.evidence.items() if name != "step"}
                kind = "round-trip" if one.kind == "invalid-ir" else one.kind
                message = f"the module does not come back from {form}: {one.message}"
                yield replace(one, kind=kind, property=property, message=message, evidence=evidence)
    elif before != after:
        for change in _changes(*(read_generic(release.unspell(text)) for text in (before, after))):
            # Each op has a custom form of its own, and the other forms are the same for all ops.
            key = change.op if property == CUSTOM and change.what != _DECORATION else change.what
            message = f"{change.before} comes back from {form} as {change.after}"
            yield Failure("round-trip", property, key, message, change.before, change.after)


def _changes(before: Operation, after: Operation) -> Iterator[_TextChange]:
    """Values may be renamed."""
    numbers = [{value: at for at, value in enumerate(_values(top))} for top in (before, after)]
    for old, new in zip_longest(walk(before), walk(after), fillvalue=Operation("nothing")):
        if old.name != new.name:
            yield _TextChange(old.name, "an op", old.name, new.name)
            return
        was, now = _attributes(old), _attributes(new)
        for name in sorted(name for name in was.keys() | now.keys() if was.get(name) != now.get(name)):
            first, second = (f"{old.name} with {one.get(name, f'no {name}')}" for one in (was, now))
            general = decoration_of(name) and name not in dict(old.properties) and not old.symbol
            yield _TextChange(old.name, _DECORATION if general else name, first, second)
        first, second = (_signature(op, known) for op, known in zip((old, new), numbers, strict=True))
        if first != second:
            yield _TextChange(old.name, "operands or types", first, second)
            return


def _attributes(op: Operation) -> dict[str, str]:
    """The type of a decoration's number means nothing."""
    pairs = (*op.properties, *op.attributes)
    plain = ((name, re.sub(r" : i\d+$", "", text) if decoration_of(name) else text) for name, text in pairs)
    return {name: f"{name} = {text}" if text else name for name, text in plain}


def _values(top: Operation) -> Iterator[object]:
    return (value for op in walk(top) for value in defined_by(op))


def _signature(op: Operation, numbers: Mapping[object, int]) -> str:
    operands = ", ".join(f"%{numbers[value]}" for value in op.operands)
    types = ", ".join(str(value.type) for value in defined_by(op))
    return f"{op.name}({operands}){''.join(op.successors)} : ({types})"


def _generic_source(case: ModuleCase, toolchain: Toolchain) -> str:
    """It passes by the custom parsers, so that what they lose is seen. It has no properties, as MLIR 16."""

    def plain(op: Operation) -> Operation:
        return replace(op, properties=(), attributes=(*op.properties, *op.attributes))

    top = module([map_ops(case.module.set("vce_triple", case.target.vce), plain)])
    return toolchain.mlir.release.spell_generic(module_text(top))


@batched
def _trips(traces: dict[Any, Trace], toolchain: Toolchain) -> dict[Any, _Trips]:
    mlir = toolchain.mlir
    cases = [
        case
        for case, trace in traces.items()
        if isinstance(case, ModuleCase) and not case.passes and len(trace.outputs) > 1
    ]
    twice = (PRINT_GENERIC, PRINT_GENERIC)
    sources = {case: _generic_source(case, toolchain) for case in cases}
    generic = dict(zip(cases, mlir.run([Recipe(sources[case], twice) for case in cases]), strict=True))
    # An older release may name an attribute otherwise.
    others = [case for case in cases if not generic[case].outputs]
    sources |= {case: traces[case].source for case in others}
    generic |= zip(others, mlir.run([Recipe(sources[case], twice) for case in others]), strict=True)
    starts = {case: str(generic[case].outputs[0]) for case in cases if generic[case].outputs}
    custom = mlir.run([Recipe(sources[case], (Optimize(), PRINT_GENERIC)) for case in starts])
    found: dict[Any, _Trips] = {case: {} for case in traces}
    for (case, start), reprinted in zip(starts.items(), custom, strict=True):
        found[case] = {GENERIC: (start, _end(generic[case])), CUSTOM: (start, _end(reprinted))}
    if mlir.release.bytecode:
        sound = {case: start for case, start in starts.items() if found[case][GENERIC][1] == start}
        for case, after in _through_bytecode(sound, toolchain).items():
            found[case][BYTECODE] = starts[case], after
    return found


def _end(trace: Trace) -> str | Trace:
    return trace if trace.halt else str(trace.outputs[-1])


def _through_bytecode(texts: dict[Any, str], toolchain: Toolchain) -> dict[Any, str | Trace]:
    """Those that do not come back the same. A file of bytecode cannot be split, so one module holds many."""
    if len(texts) < 2:
        return {case: _end(toolchain.mlir.through_bytecode(text)) for case, text in texts.items()}
    apart = (_STRUCT_NAME.sub(rf"\g<0>_{number}", text) for number, text in enumerate(texts.values()))
    whole = f'"builtin.module"() ({{\n{"".join(apart)}}}) : () -> ()\n'
    after = _end(toolchain.mlir.through_bytecode(whole))
    if isinstance(after, str) and not any(_changes(read_generic(whole), read_generic(after))):
        return {}
    pairs = list(texts.items())
    halves = dict(pairs[: len(pairs) // 2]), dict(pairs[len(pairs) // 2 :])
    return _through_bytecode(halves[0], toolchain) | _through_bytecode(halves[1], toolchain)
