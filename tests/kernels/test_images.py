"""Loads from images, on the device and in the interpreted binary."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from kernels.building import kernel_of, make

from spvcheck.families.kernels import FAMILY
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.ir.builtin import INDEX
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Value
from spvcheck.oracles import execution
from spvcheck.reference.emitter import emit
from spvcheck.runtimes.interpreted import Interpreted
from spvcheck.runtimes.runtime import Executable
from spvcheck.strategies.image_kernels import IMAGE_TARGET, image_kernels
from spvcheck.strategies.sampling import samples
from spvcheck.triage.attribution import Triage

TURNED = "memref<3x3x3xf32, affine_map<(d0, d1, d2) -> (d2, d0, d1)>, 12>"


def load(text):
    image = Value(0, parse_type(text))
    texel = Value(1, image.type.element)
    indices = {Value(2 + axis, INDEX): (0, size - 1) for axis, size in enumerate(image.type.shape)}
    return kernel_of([make("memref.load", [image, *indices], [texel])], [texel], IMAGE_TARGET, indices)


def test_the_reference_passes_and_is_proved(reference_toolchain):
    cases = [
        replace(case, prove=not number) for number, case in enumerate(islice(samples(image_kernels(), 0), 16))
    ]
    results = FAMILY.examine([replace(load("memref<2x3xui32, 12>"), prove=True), *cases], reference_toolchain)
    assert {result.verdict for result in results} == {"pass", "rejected"}
    assert results[0].details["proof"]["answer"] == "proved"


@pytest.mark.parametrize("text", ["memref<3x3xui32, 12>", TURNED])
def test_swapped_coordinates_are_seen_by_the_device_and_the_interpreter(text, reference_toolchain):
    case = load(text)
    binary = Binary.decode(emit(case))
    swapped = tuple(
        Instruction(one.opname, (*one.operands[:2], *one.operands[:1:-1]))
        if one.opname == "OpCompositeConstruct"
        else one
        for one in binary.instructions
    )
    for runtime in (reference_toolchain.runtimes[0], Interpreted()):
        found = [
            execution.compare(Executable(case, one.encode()), np.arange(16), runtime)[0]
            for one in (binary, replace(binary, instructions=swapped))
        ]
        assert [bool(one) for one in found] == [False, True]


def test_a_layout_that_no_image_has_is_not_run(reference_toolchain):
    (result,) = FAMILY.examine([load("memref<2xf32, strided<[2]>, 12>")], reference_toolchain)
    assert (result.verdict, result.executed) == ("rejected", False)


@pytest.mark.mlir22
def test_mlir_inverts_the_permutation_of_a_layout(toolchain):
    triage = Triage(FAMILY, toolchain)
    triage.judge([load("memref<2x3x4xf32, 12>"), load(TURNED)])
    (finding,) = (one for one in triage.findings.values() if one.kind == "wrong-result")
    assert "an image with permuted dimensions" in finding.title
