"""Passes that make ops' attributes plainer."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from spvcheck.ir.program import Operation, walk
from spvcheck.ir.rewriting import map_ops, swap
from spvcheck.reduce.mending import runs, zero_of
from spvcheck.reduce.simpler_types import LONGEST, lower_numbers, shorter
from spvcheck.reduce.type_passes import TYPED
from spvcheck.semantics.ops import ENTRIES

_STRUCTURAL = re.compile(
    r"function_type|sym_name|workgroup_attributions|(?:operand|result)_?[sS]egment_?[sS]izes"
)


def plainer_forms(module: Operation) -> Iterator[Operation]:
    """Each op in the simpler forms that its entry has. Attributes must be as MLIR 22 writes them."""
    for op in walk(module):
        if entry := ENTRIES.get(op.name):
            earlier = entry.variants[: entry.variants.index(entry.variant(op))] if entry.variants else ()
            others = [entry.make(op.operands, op.results, variant, op.regions) for variant in earlier]
            yield from (swap(module, {id(op): [new]}) for new in (*others, *entry.plainer(op)) if new != op)


def plainer_masks(module: Operation) -> Iterator[Operation]:
    """No control for a function or a construct, and a memory access that needs no alignment beside it."""
    for op in walk(module):
        for name, text in (*op.properties, *op.attributes):
            if name.endswith("_control") and (kind := text.partition("<")[0]) != text:
                yield swap(module, {id(op): [op.set(name, f"{kind}<None>")]})
            elif name.endswith("memory_access") and "Aligned" in text:
                plain = op.set(name, f"{text.partition('<')[0]}<Volatile>")
                yield swap(module, {id(op): [plain.set(name.replace("memory_access", "alignment"), None)]})


def fewer_attributes(
    module: Operation, may_change: Callable[[str], bool] = lambda name: True
) -> Iterator[Operation]:
    """Without some attributes, wherever they occur; then with each one gone, zero or shorter."""

    def changed(op: Operation, name: str, text: str | None) -> Operation:
        return op.set(name, text) if op is module else swap(module, {id(op): [op.set(name, text)]})

    def stripped(names: Sequence[str], op: Operation) -> Operation:
        for name in names:
            op = op.set(name, None)
        return op

    found = [
        (op, name, text)
        for op in walk(module)
        for name, text in (*op.properties, *op.attributes)
        if may_change(name) and not _STRUCTURAL.fullmatch(name) and not text.endswith("<none>")
    ]
    for run in runs(list(dict.fromkeys(name for _, name, _ in found if name not in TYPED))):
        yield map_ops(module, partial(stripped, run))
    for op, name, text in found:
        if name == "value" and op.results:
            yield changed(op, name, zero_of(op.result.type) or text)
        elif name not in TYPED:
            yield changed(op, name, None)
            if len(text) < LONGEST:
                numbers = lower_numbers(text) if "workgroup_size" in text or "local_size" in text else ()
                yield from (changed(op, name, new) for new in (*shorter(text), *numbers))
