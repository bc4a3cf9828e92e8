"""The symbolic meaning of each source op, against the interpreter."""

import re
from dataclasses import replace
from itertools import islice
from zlib import crc32

import numpy as np
import pytest

from spvcheck.ir.builtin import FloatType
from spvcheck.ir.kernel import is_memref, scalar_of
from spvcheck.semantics.interpreter import interpret, obstacle
from spvcheck.semantics.ops import ENTRIES, OPS
from spvcheck.semantics.ops.reals import format_of
from spvcheck.semantics.symbolic.evaluation import evaluate, ordered
from spvcheck.semantics.symbolic.source import Source
from spvcheck.semantics.symbolic.terms import UnmodelledError
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples

MODELLED = [name for name, op in OPS.items() if op.symbolic]


def compare(case):
    """How many scalars were compared. Where the interpreter computes floats, the prover may know none."""
    source, expectation = Source(case), interpret(case)
    shown = [*case.results, *filter(is_memref, case.arguments)]
    premise = source.premise
    arrays = (array for value in shown for array in (source.values[value], source.poisoned[value]))
    terms = ordered([premise, *(term for array in arrays for term in array.flat)])
    floats = any(isinstance(scalar_of(type_), FloatType) for type_ in case.types)
    compared = 0
    for trial in range(0, len(expectation.defined), 1 if len(terms) < 60 else 5):
        given = {}
        for id in source.inputs:
            given |= source.assignment(id, np.ravel(expectation.inputs[id][trial]).tolist())
        values = evaluate(terms, given.__getitem__)
        if values[premise] == 0:
            assert floats or not expectation.defined[trial] or any("loop" in one for one in source.limits)
            continue
        assert expectation.defined[trial] or values[premise] is None
        for value in shown if values[premise] or expectation.promised[trial] else ():
            scalar, expected = scalar_of(value.type), expectation.values[value][trial : trial + 1].ravel()
            poisoned = expectation.exempt(value, only_poison=True)[trial : trial + 1].ravel()
            lanes = zip(
                source.values[value].flat, expected, source.poisoned[value].flat, poisoned, strict=True
            )
            for term, wanted, when, is_poison in lanes:
                assert values[when] in (is_poison, None)
                if is_poison:
                    continue
                if (bits := values[term]) is not None and isinstance(scalar, FloatType):
                    (got,) = format_of(scalar).from_bits(np.array([bits], object))
                    assert got == wanted["value"] or np.isnan([got, wanted["value"]]).all()
                elif bits is not None:
                    assert bits == wanted
                compared += bits is not None or term.op == "opaque"
    return compared


def test_every_op_that_is_interpreted_has_a_symbolic_meaning():
    unproved = [op for op in ENTRIES.values() if op.meaning and not op.symbolic and op.kind != "tensor"]
    assert [op.name for op in unproved if op.kind != "subgroup" and op.group != "matrix ops"] == []


@pytest.mark.parametrize("name", MODELLED)
def test_an_op_means_the_same_to_prover_and_interpreter(name):
    count, compared = 3 + len(OPS[name].variants) + 8 * (OPS[name].spell is OPS["arith.extf"].spell), 0
    for unrestricted in (False, True):
        drawn = islice(samples(kernels(ops=[name], max_ops=1, wild=unrestricted), crc32(name.encode())), 200)
        for number, case in enumerate(drawn):
            if number >= count and compared:
                break
            try:
                with np.errstate(all="ignore"):
                    compared += 0 if obstacle(case) else compare(case)
            except UnmodelledError as error:
                # Only some draws have such floats, or a view at a dynamic offset.
                assert re.search("computing with f8|static offset", str(error))  # noqa: PT017
    assert compared


def test_a_wrong_symbolic_meaning_would_be_noticed(monkeypatch):
    wrong = replace(OPS["arith.divui"], symbolic=OPS["arith.divsi"].symbolic)
    monkeypatch.setitem(ENTRIES, "arith.divui", wrong)
    with pytest.raises(AssertionError):
        sum(map(compare, islice(samples(kernels(ops=["arith.divui"], max_ops=1), 0), 100)))
