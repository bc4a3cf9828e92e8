"""The `fastmath` flags of float ops."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from spvcheck.ir.program import Operation
from spvcheck.semantics.ops.definition import Form, OpDef
from spvcheck.semantics.ops.interfaces import Builder
from spvcheck.semantics.ops.reals import Array

_NAME = "fastmath"
_FLAGS = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
"""In the order in which MLIR prints them. `fast` stands for all."""
INEXACT = frozenset({"reassoc", "arcp", "contract", "afn"})
"""They allow another formula, which need not give the same for a NaN or an infinity."""
_DRAWN = (*[""] * 24, "nnan", "nnan", "nnan", "fast", "fast", "nnan,nsz", "nnan,ninf", *_FLAGS)

ON_ARITHMETIC = Form("fastmath flags", 16, "%r = arith.addf %f, %f fastmath<fast> : f32")
ON_OTHER_OPS = Form(
    "fastmath flags beyond arithmetic", 19, "%r = arith.cmpf olt, %f, %f fastmath<fast> : f32"
)


def flagged(entry: OpDef, form: Form = ON_ARITHMETIC, *, keyword: bool = True) -> OpDef:
    """The entry of an op that takes flags. Without a `keyword`, its custom form has them in a dictionary."""

    def spell(op: Operation) -> str:
        if not (flags := flags_of(op)):
            return entry.spell(op)
        written = f"{_NAME}<{_listed(flags)}>" if keyword else f"{{{_NAME} = {op.get(_NAME)}}}"
        return entry.spell(op).replace(" : ", f" {written} : ", 1)

    return replace(
        entry,
        spell=spell,
        plainer=lambda op: (*_with_fewer_flags(op), *entry.plainer(op)),
        features=lambda op: (*(f"`{flag}`" for flag in flags_of(op)), *entry.features(op)),
        forms=(*entry.forms, form),
    )


def takes_flags(entry: OpDef) -> bool:
    return ON_ARITHMETIC in entry.forms or ON_OTHER_OPS in entry.forms


def flags_of(op: Operation) -> frozenset[str]:
    return _parsed((op.get(_NAME) or "").partition("<")[2].rstrip(">"))


def with_flags(op: Operation, flags: Collection[str]) -> Operation:
    others = tuple(pair for pair in op.properties if pair[0] != _NAME)
    own = ((_NAME, f"#arith.fastmath<{_listed(flags)}>"),) if flags else ()
    return replace(op, properties=others + own)


def drawn(b: Builder, entry: OpDef, op: Operation) -> Operation:
    """Now and then with flags, if it takes them."""
    forms = {ON_ARITHMETIC, ON_OTHER_OPS if ON_OTHER_OPS in entry.forms else ON_ARITHMETIC}
    if takes_flags(entry) and all(b.offers(form.name) for form in forms):
        return with_flags(op, _parsed(b.pick(_DRAWN)))
    return op


def forbidden(flags: frozenset[str], values: Array) -> Array:
    """The operands or results that make the op's result poison."""
    return np.asarray((np.isnan(values) & ("nnan" in flags)) | (np.isinf(values) & ("ninf" in flags)))


def _with_fewer_flags(op: Operation) -> Iterator[Operation]:
    flags = flags_of(op)
    alone = [{flag} for flag in _FLAGS if flag in flags and len(flags) > 2]
    fewer = [flags - {flag} for flag in _FLAGS if flag in flags and len(flags) > 1]
    return (with_flags(op, kept) for kept in [(), *alone, *fewer] if flags)


def _listed(flags: Collection[str]) -> str:
    return "fast" if len(flags) == len(_FLAGS) else ",".join(flag for flag in _FLAGS if flag in flags)


@lru_cache(maxsize=256)
def _parsed(text: str) -> frozenset[str]:
    words = text.replace(",", " ").split()
    return frozenset(flag for flag in _FLAGS if flag in words or "fast" in words)
