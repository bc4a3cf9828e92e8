"""Kernels on physical buffers and push constants, from the source to the device."""

import random
import subprocess
from dataclasses import replace
from itertools import islice

import pytest
from kernels.building import PLAIN, kernel_of, make, store_into

from spvcheck.compilers import shell
from spvcheck.compilers.recipe import BindArguments
from spvcheck.families.kernels import FAMILY, whole_programs
from spvcheck.ir.builtin import I32, INDEX
from spvcheck.ir.kernel import Launch
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Value
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.semantics import push_constants
from spvcheck.strategies.address_spaces import with_addresses
from spvcheck.triage.family import DrawConfig

TARGET = with_addresses(PLAIN)
STORE = store_into("memref<5xf32, 11>", target=TARGET)
PLACE, LOADED = Value(1, INDEX), Value(2, I32)


def load_from(text, **settings):
    load = make("memref.load", [Value(0, parse_type(text)), PLACE], [LOADED])
    return kernel_of([load], [LOADED], TARGET, {PLACE: (0, 3)}, **settings)


PHYSICAL, PUSHED = load_from("memref<4xi32, 11>"), load_from("memref<4xi32, 7>")


def test_they_run_and_are_proved_on_both_routes(toolchain):
    cases = [
        replace(one, route=route, prove=True)
        for one in (PHYSICAL, PUSHED, STORE)
        for route in ("gpu", "func")
    ]
    results = FAMILY.examine(cases, toolchain)
    assert {(one.verdict, one.executed, one.details["proof"]["answer"]) for one in results} == {
        ("pass", True, "proved")
    }


def test_an_old_release_omits_the_alignment(old_toolchain):
    (result,) = FAMILY.examine([PHYSICAL], old_toolchain)
    (failure,) = result.failures
    assert "must use Aligned" in failure.message
    assert result.executed


@pytest.mark.parametrize(
    ("old", "new", "property"),
    [
        ('"Aligned", 4', '"Aligned", 16', "access-alignment"),
        ("f32, stride=4> \\[0\\]\\)(, Block)?>, Physical", "f32, stride=4> [2])>, Physical", "valid-binary"),
        (r'(?m)^ *spirv.Store "PhysicalStorageBuffer".*$', "", "same-result"),
    ],
)
def test_a_planted_fault_is_caught(wrapper, old, new, property):
    with Toolchain(make_setup(mlir_opt=wrapper(f"out = re.sub({old!r}, {new!r}, out)"))) as faulty:
        (result,) = FAMILY.examine([STORE], faulty)
    assert property in {failure.property for failure in result.failures}


@pytest.mark.parametrize("case", [PHYSICAL, PUSHED])
def test_sed_binds_the_arguments_as_spvcheck_does(toolchain, case):
    recipe = FAMILY.recipe(case, toolchain.release)
    (trace,) = toolchain.mlir.run([recipe])
    step = recipe.steps.index(BindArguments())
    before, after = trace.outputs[step - 1 : step + 1]
    command = shell.command(BindArguments(), toolchain.release)
    assert (
        before
        != after
        == subprocess.run(command, input=before, capture_output=True, text=True, check=True).stdout
    )


def test_the_reference_lowers_what_campaigns_draw(reference_toolchain):
    drawn = whole_programs.on_physical_buffers(DrawConfig(0, 0, 1, None), frozenset(), random.Random(0))
    cases = [replace(case, passes=()) for case in islice(drawn, 16)]
    results = FAMILY.examine(cases, reference_toolchain)
    assert [result.failures for result in results if result.failures] == []
    assert sum(result.executed for result in results) >= len(cases) / 2 > 0


def test_push_constants_that_vulkan_forbids_are_not_held_against_the_compiler(toolchain):
    own = make("gpu.thread_id", [], [PLACE], "x")
    varying = kernel_of([own, *PUSHED.ops], launch=Launch((4, 1, 1)))
    cases = [store_into("memref<4xi32, 7>"), load_from("memref<?xi32, 7>"), varying]
    assert all(map(push_constants.misuse, cases))
    assert {result.verdict for result in FAMILY.examine(cases, toolchain)} == {"inconclusive"}
