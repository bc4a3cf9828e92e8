import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from spvcheck.families.types import FAMILY
from spvcheck.families.types.divergences import Divergence
from spvcheck.ir.case import Options, TypeCase
from spvcheck.ir.parser import parse_target, parse_type
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.triage.family import DrawConfig


def case(text, target="vulkan1.1", **options):
    return TypeCase(parse_type(text), parse_target(target), Options(**options))


def reduced(start, toolchain, property):
    def failure(result):
        return next((one for one in result.failures if one.property == property), None)

    best = start, failure(FAMILY.examine([start], toolchain)[0])
    assert best[1]
    while True:
        candidates = list(FAMILY.smaller(*best))
        found = zip(candidates, map(failure, FAMILY.examine(candidates, toolchain)), strict=True)
        if (better := next((pair for pair in found if pair[1]), None)) is None:
            return best
        best = better


def test_draws_are_distinct_repeatable_and_storable():
    config = DrawConfig(seed=3, number=0, count=500, release=None)
    cases = FAMILY.draw(config)
    assert len(set(cases)) == 500
    assert cases == FAMILY.draw(config) != FAMILY.draw(replace(config, seed=4))
    assert [FAMILY.from_json(json.loads(json.dumps(FAMILY.to_json(one)))) for one in cases] == cases


def test_the_users_target_and_emulation_are_kept(toolchain):
    cases = FAMILY.draw(DrawConfig(1, 0, 50, toolchain.release, PRESETS["opencl"], emulate=False))
    assert len(cases) == 50
    assert {(one.target, one.options) for one in cases} == {(PRESETS["opencl"], Options(emulate=False))}


def test_nothing_is_found_in_the_reference(reference_toolchain):
    results = FAMILY.examine(FAMILY.draw(DrawConfig(1, 0, 4000, None)), reference_toolchain)
    verdicts = [result.verdict for result in results]
    assert set(verdicts) == {"pass", "rejected"}
    assert verdicts.count("pass") > 1500


def test_every_difference_from_mlir_is_a_failure_or_a_listed_divergence(toolchain):
    results = FAMILY.examine(FAMILY.draw(DrawConfig(1, 0, 2000, toolchain.release)), toolchain)
    assert {result.verdict for result in results} == {"pass", "fail", "rejected"}
    for result in results:
        differs = result.details["subject_type"] != result.details["reference_type"]
        assert result.divergence != Divergence.OTHER
        assert result.failures or differs == bool(result.divergence)


@pytest.mark.parametrize("divergence", Divergence)
def test_the_docs_explain_each_divergence(divergence):
    assert f"| {divergence} | " in (Path(__file__).parents[2] / "docs" / "reference.md").read_text()


@pytest.mark.parametrize(
    ("starts", "words"),
    [
        (
            [
                case("memref<9x7x1xi16, strided<[2, 9, 1], offset: 5>, 3>"),
                case("memref<3x3xi64, strided<[3, 2]>>", "opencl"),
            ],
            "is too short, as its strides interleave",
        ),
        (
            [
                case("memref<4xi1, strided<[4]>>"),
                case("memref<2x2xi1, strided<[2, 1], offset: 9>, 6>", "opencl"),
            ],
            "leaves out the (strides|offset)",
        ),
        (
            [
                case("memref<i1, strided<[], offset: 5>>"),
                case("memref<vector<2xi32>, affine_map<() -> (3)>, 5>"),
            ],
            "leaves out the offset at rank 0",
        ),
        (
            [case("memref<65536x65537xi32, 3>"), case("memref<2xf32, strided<[4294967296]>>", "vulkan-full")],
            "has its length cut to 32 bits",
        ),
        (
            [case("memref<3000000000xf16>"), case("memref<3x5xvector<2xf16>, 3>", "vulkan1.0")],
            "is sized for f16, but holds f32",
        ),
    ],
)
def test_cases_of_one_cause_reduce_to_one_blame(toolchain, starts, words):
    ends = [reduced(start, toolchain, "in-bounds") for start in starts]
    assert len({FAMILY.cause(*end).blame for end in ends}) == 1
    assert all(re.fullmatch(f"The array for memref<.*> {words}", FAMILY.cause(*end).title) for end in ends)
    assert all(
        FAMILY.cause(*end).blame <= FAMILY.traits(start, end[1])
        for start, end in zip(starts, ends, strict=True)
    )


def test_a_planted_fault_is_found_in_a_real_run(toolchain, wrapper):
    cases = [case("memref<7xi32>"), case("memref<8xi32>")]
    assert [result.verdict for result in FAMILY.examine(cases, toolchain)] == ["pass", "pass"]
    planted = wrapper("out = out.replace('array<7 x', 'array<6 x')")
    with Toolchain(make_setup(mlir_opt=planted, need_device=False)) as faulty:
        short, whole = FAMILY.examine(cases, faulty)
    assert [failure.message for failure in short.failures] == ["index (6) is element 6 of an array of 6"]
    assert whole.verdict == "pass"


def test_a_crash_costs_only_its_own_type(wrapper):
    planted = wrapper("if 'xi24' in source: os.kill(os.getpid(), signal.SIGSEGV)")
    with Toolchain(make_setup(mlir_opt=planted, need_device=False)) as faulty:
        results = FAMILY.examine([case("f32"), case("tensor<2xi24>"), case("i8")], faulty)
    assert [[failure.kind for failure in result.failures] for result in results] == [[], ["crash"], []]
    assert results[2].details == {"subject_type": "i32", "reference_type": "i32"}


def test_mlir_is_not_judged_at_an_index_width_that_it_was_not_given(toolchain):
    wide, usual = FAMILY.examine([case("index", "opencl", index_width=64), case("index")], toolchain)
    assert (wide.verdict, usual.verdict) == ("inconclusive", "pass")
