"""Which passes reduce a user's module, and which of two modules is the smaller."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from spvcheck.compilers.recipe import Serialize
from spvcheck.families.files import authorship
from spvcheck.families.files.file_case import TARGET, FileCase, integer_constants
from spvcheck.ir.builtin import MemRefType, ScalarType, Type, VectorType
from spvcheck.ir.program import Operation, defined_by, walk
from spvcheck.ir.spirv_dialect import walk as parts_of
from spvcheck.oracles.verdict import Failure
from spvcheck.reduce import attribute_passes, type_passes
from spvcheck.reduce.cutting import cuts
from spvcheck.reduce.mending import mend
from spvcheck.reduce.reducer import below
from spvcheck.reduce.setting_passes import fewer_passes
from spvcheck.reduce.simpler_types import oddness
from spvcheck.semantics.dataflow import accesses
from spvcheck.triage.cause import addresses, is_nameless


def smaller(case: FileCase, failure: Failure) -> Iterator[FileCase]:
    """Only MLIR's verifier knows which of these are valid. The others come back as skips."""
    binary, allowed = Serialize() in case.steps, _overruns(case.module)
    modules = chain(cuts(case.module), _simplified(case.module, failure, binary=binary))
    candidates = chain(
        [FileCase(case.module, case.steps)],
        (FileCase(module, case.steps) for module in modules),
        (replace(case, steps=steps) for steps in fewer_passes(case.steps, finished=binary)),
    )
    return (one for one in below(case, candidates, size) if _overruns(one.module) <= allowed)


def size(case: FileCase) -> tuple[int, ...]:
    ops, source = list(walk(case.module)), case.recipe.source
    types = (part for op in ops for value in defined_by(op) for part in parts_of(value.type))
    return (
        len(ops),
        sum(bool(op.operands) or op.get("value") is None for op in ops),  # All but constants.
        len(repr(case.steps)),
        sum(oddness(type_) for type_ in types if isinstance(type_, ScalarType)),
        case.text is not None,
        len(source),
        sum(int(digits[:30]) for digits in re.findall(r"(?<![%\d])\d+", source)),
    )


def _simplified(module: Operation, failure: Failure, *, binary: bool) -> Iterator[Operation]:
    # Where nothing tells one crash from another, bring in no type and no target that the file lacked.
    located = not is_nameless(failure) or bool(addresses(failure))
    # The capabilities that hand-written SPIR-V needs are the user's to provide, not the compiler's.
    written = binary and authorship.is_written(module)

    def may_change(name: str) -> bool:
        if TARGET.fullmatch(name):
            return located and not written
        return name != "vce_triple" or (located and not binary)

    shapes = chain(
        _without_dimensions(module), type_passes.plainer_vectors(module), type_passes.plainer_types(module)
    )
    yield from (one for one in map(mend, shapes) if located or _value_types(one) <= _value_types(module))
    yield from attribute_passes.fewer_attributes(module, may_change)
    yield from type_passes.plainer_elements(module) if located else ()


def _without_dimensions(module: Operation) -> Iterator[Operation]:
    """A memref of rank 0 needs no indices, which makes the text shorter."""
    for old in type_passes.types_in(module):
        if isinstance(old, MemRefType) and old.shape:
            yield type_passes.with_type(module, old, replace(old, shape=(), layout=None))


def _value_types(module: Operation) -> set[Type]:
    parts = (part for type_ in type_passes.types_in(module) for part in parts_of(type_))
    return {part for part in parts if isinstance(part, ScalarType | VectorType)}


def _overruns(module: Operation) -> int:
    """How many accesses plainly leave their memref. A reduction must not make a file undefined."""
    constants, found = integer_constants(module), 0
    for op, memref, indices in accesses(walk(module)):
        reach, data = [constants.get(index, 0) + 1 for index in indices], (op.results or op.operands)[0].type
        if reach and isinstance(data, VectorType) and data.shape and data != memref.element:
            reach[-1] += data.shape[-1] - 1
        bounds = zip(reach, memref.shape or (), strict=False)
        found += any(size is not None and needed > size for needed, size in bounds)
    return found
