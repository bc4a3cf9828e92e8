"""The traits of a program on tensors, and the cause that a reduced one stands for."""

from collections.abc import Iterator
from dataclasses import replace

from spvcheck.families.tensors import tensor_edits
from spvcheck.ir.builtin import BF16, F16, F32, F64, I1, I32, INDEX, IntegerType, ScalarType, TensorType
from spvcheck.ir.program import Operation, walk
from spvcheck.ir.tensor_case import BASELINE, COMPLETE, TensorCase
from spvcheck.oracles.tensor_culprit import PADDED, UNPACKED
from spvcheck.oracles.verdict import COSTLY, Failure
from spvcheck.semantics.ops import ENTRIES
from spvcheck.semantics.ops.linalg_ops import is_generic
from spvcheck.semantics.ops.tensor_ops import DIM, EMPTY
from spvcheck.semantics.tensor_programs import has_partial_word, scalar_ops
from spvcheck.triage.cause import QUALITY, SETTING, SUBJECT, Cause, Trait, Traits, root_of

PARTIAL_WORD = Trait(SUBJECT, "a tensor of emulated elements that ends within a 32-bit word")
LACKING_FLOATS = Trait(SUBJECT, "a tensor of floats that the target lacks")
DYNAMIC = Trait(QUALITY, "dynamic shapes")
REDUCTION = Trait(QUALITY, "a reduction")
MOVED = Trait(QUALITY, "operands that are broadcast, transposed or windowed")
ANY = Trait(SUBJECT, "a program on tensors")
"""What every case has, so that a cause never blames nothing."""


def focused(case: TensorCase, failure: Failure | None) -> TensorCase:
    """Just what leads to the result that is wrong."""
    number = failure.evidence.get("result") if failure else None
    return case if number is None or len(case.results) < 2 else tensor_edits.only_result(case, number)


def subject_of(op: Operation) -> Trait | None:
    """None for the ops that every program has."""
    entry = ENTRIES.get(op.name)
    if (
        not op.results
        or is_generic(op)
        or op.name in (EMPTY.name, DIM.name)
        or (entry and entry.kind == "constant")
    ):
        return None
    return Trait(SUBJECT, op.name)


def moving_ops(case: TensorCase) -> list[Operation]:
    """Those that only say where elements lie, such as `tensor.pad`."""
    return [op for op in case.ops if op.name.startswith("tensor.") and subject_of(op)]


def _of_scalar(case: TensorCase, scalar: ScalarType) -> Iterator[Trait]:
    if scalar not in (I32, F32, INDEX):
        is_narrow = isinstance(scalar, IntegerType) and scalar != I1 and scalar.width < 32
        kind = "narrow integers" if is_narrow else str(scalar)
        yield Trait(QUALITY, kind)
        if case.emulates(scalar) and scalar != BF16:
            yield Trait(QUALITY, f"emulation of {kind}")


def _of_loops(op: Operation) -> Iterator[Trait]:
    if loops := tensor_edits.structure(op):
        yield from [REDUCTION] * bool(loops.reduced)
        inputs = loops.maps[: -len(op.results)]
        yield from [MOVED] * any(not one.is_identity for one in inputs if one.results)


def of_buffers(case: TensorCase) -> list[Trait]:
    """What may spoil a result, whichever ops compute it."""
    elements = {one.element for one in case.types if isinstance(one, TensorType)}
    is_lacking = any(case.emulates(one) for one in (F16, F64) if one in elements)
    return [LACKING_FLOATS] * is_lacking + [PARTIAL_WORD] * has_partial_word(case)


def traits(case: TensorCase, failure: Failure | None = None) -> Traits:
    return frozenset(_described(case, failure))


def _described(case: TensorCase, failure: Failure | None) -> list[Trait]:
    case = focused(case, failure)
    found = [ANY, *(of_buffers(case) if failure is None or failure.kind == "wrong-result" else ())]
    found += filter(None, map(subject_of, walk(*case.ops)))
    found += [trait for scalar in case.scalars for trait in _of_scalar(case, scalar)]
    found += [trait for op in case.ops for trait in _of_loops(op)]
    found += [DYNAMIC] * any("?" in str(type_) for type_ in case.types)
    found += [Trait(SETTING, f"the target {case.target}")] * (case.target not in (BASELINE, COMPLETE))
    found += [Trait(SETTING, flag) for flag in case.flags]
    return list(dict.fromkeys(found))


def cause(case: TensorCase, failure: Failure) -> Cause:
    """Reduction has tried to do without each trait, so those that are left are to blame."""
    found = _described(case, failure)
    # Such a tensor overruns its range, into the result that IREE has put beside it.
    if failure.kind == "wrong-result" and LACKING_FLOATS in of_buffers(case):
        found = [LACKING_FLOATS]
    elif PARTIAL_WORD in found and (PADDED in failure.evidence or "interpreted" not in failure.evidence):
        found = [PARTIAL_WORD]
    elif any(one.role == SUBJECT for one in found[1:]):
        found = found[1:]
    emulated = {one.removeprefix("emulation of ") for one in found if one.startswith("emulation of ")}
    described = tuple(
        Trait(QUALITY, one.replace("emulation of", "emulated")) if one.role == QUALITY else one
        for one in found
        if one not in emulated
    )
    blame = frozenset(
        found if failure.kind in ("wrong-result", *COSTLY) else ()
    )  # A diagnostic names its own cause.
    wording = "Wrong result from {}" if failure.kind == "wrong-result" else ""
    own = Cause(failure.property, failure.key, blame, wording=wording, described=described)
    if failure.evidence.get("culprit") == "driver":
        wording = f"The driver of {failure.evidence['device']} gives a wrong result for {{}}"
        return replace(own, root=Cause(failure.property, f"IREE driver {own.id}"), wording=wording)
    ops = scalar_ops(focused(case, failure))
    if failure.kind == "wrong-result" and "narrow integers" in emulated and len(ops) == 2:
        # Neither is wrong alone: the first leaves upper bits that any op which reads them would show.
        blame -= {Trait(SUBJECT, ops[1].name)} - {Trait(SUBJECT, ops[0].name)}
        blame |= {Trait(QUALITY, "upper bits")}
    if UNPACKED in failure.evidence and PARTIAL_WORD not in blame:
        blame = frozenset([LACKING_FLOATS])  # Those too are given a slot of 32 bits in a packed buffer.
    elif failure.kind == "wrong-result" and (moves := set(map(subject_of, moving_ops(case))) & blame):
        # The tensor must be computed in the same dispatch, but it does not matter how.
        blame = frozenset(one for one in blame if one in moves or (one.role != SUBJECT and one != MOVED))
    root = root_of(failure, blame)  # The same in MLIR's own pipeline is another finding.
    return replace(own, root=replace(root, key=f"IREE {root.key}"))
