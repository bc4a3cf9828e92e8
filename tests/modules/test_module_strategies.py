"""What the generators reach, and that reduction and storage keep cases intact. No tool is needed."""

import json
from collections import Counter
from itertools import islice

import pytest

from spvcheck.campaign.replaying import reading_case
from spvcheck.compilers.releases import NEWEST, RELEASES
from spvcheck.errors import InputError
from spvcheck.families.format1 import upgraded
from spvcheck.families.modules import FAMILY, PIPELINES
from spvcheck.ir import program
from spvcheck.ir.builtin import F32, MemRefType
from spvcheck.ir.memref_places import memref_places
from spvcheck.ir.spirv_dialect import walk
from spvcheck.ir.spirv_module import LOWER_ABI, DialectTypeCase, ModuleCase
from spvcheck.ir.target import PRESETS
from spvcheck.oracles.verdict import Failure
from spvcheck.reference import dialect
from spvcheck.reference.module_rules import flaw, is_coherent
from spvcheck.strategies import memref_programs as programs
from spvcheck.strategies.dialect_types import dialect_types, near_miss_types
from spvcheck.strategies.memref_programs import PLACES, memref_programs
from spvcheck.strategies.modules import Scope, module_cases
from spvcheck.strategies.sampling import samples
from spvcheck.triage.family import DrawConfig

ANY_FAILURE = Failure("crash", "no-crash", "", "")


def some(strategy, count):
    return list(islice(samples(strategy, 0), count))


def test_dialect_types_reach_every_kind():
    kinds = {type(part).__name__ for drawn in some(dialect_types(), 2000) for part in walk(drawn)}
    assert kinds >= {
        "ArrayType", "RuntimeArrayType", "PointerType", "StructType", "StructReference", "MatrixType",
        "ImageType", "SampledImageType",
    }  # fmt: skip


def test_near_misses_break_every_rule():
    rules = {value for value in vars(dialect).values() if isinstance(value, dialect.Rule)}
    assert {rule for drawn in some(near_miss_types(), 10000) for rule in dialect.broken_rules(drawn)} == rules


def test_programs_reach_every_place():
    def shape(op):
        return tuple(
            (one.name, *(name for name, _ in one.attributes), len(one.blocks)) for one in program.walk(op)
        )

    drawn = [case.module for case in some(memref_programs(), 1500)]
    every = programs.program((place, MemRefType((2,), F32)) for place in PLACES)
    assert {shape(op) for one in drawn for op in one.entry.ops} == set(map(shape, every.entry.ops))


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("result", {"signature"}),
        ("global", {"op"}),
        ("block argument", {"signature", "op", "block"}),
        *((one, {"indirect"}) for one in ("unreachable block", "array attribute", "tuple", "memref element")),
    ],
)
def test_a_memref_is_found_in_its_place(place, expected):
    memref = MemRefType((2,), F32, space=3)
    found = memref_places(programs.program([(place, memref)]))
    assert {where for where, type in found if type == memref} == expected


def test_near_misses_survive_json():
    cases = list(map(DialectTypeCase, some(near_miss_types(), 3000)))
    assert [FAMILY.from_json(FAMILY.to_json(case)) for case in cases] == cases


def test_modules_are_mostly_valid_and_varied():
    cases = some(module_cases(passes=(LOWER_ABI,), scope=Scope(executable=False)), 1500)
    assert Counter(flaw(case) for case in cases)[None] > 0.7 * len(cases)
    assert all(is_coherent(case.target) for case in cases)
    assert {case.placement for case in cases} == {"module", "enclosing", "distant", "shadowing", "absent"}
    ops = {op.name for case in cases for op in program.walk(case.module)}
    assert ops >= {"spirv.Undef", "spirv.CompositeInsert", "spirv.SpecConstantComposite", "spirv.Kill"}


@pytest.mark.parametrize("number", range(len(PIPELINES)))
def test_a_batch_is_distinct_repeatable_and_survives_json(number):
    config = DrawConfig(seed=number, number=number, count=21, release=RELEASES[15] if number % 3 else NEWEST)
    cases = FAMILY.draw(config)
    assert len(set(cases)) == 21
    assert FAMILY.draw(config) == cases
    assert [FAMILY.from_json(json.loads(json.dumps(FAMILY.to_json(case)))) for case in cases] == cases


def test_the_users_target_is_used():
    cases = FAMILY.draw(DrawConfig(0, 0, 12, NEWEST, target=PRESETS["opencl"]))
    assert {case.target for case in cases if isinstance(case, ModuleCase)} == {PRESETS["opencl"]}


@pytest.mark.parametrize(
    "stored", [{"class": "Nothing"}, {"class": "ModuleCase"}, {"class": "IndexType"}, {}]
)
def test_a_malformed_case_of_format_1_is_refused(stored):
    with pytest.raises(InputError, match="stored case"), reading_case("the stored case"):
        upgraded("modules", stored)


@pytest.mark.parametrize("stored", [{}, {"type": "!spirv.ptr<"}, {"module": "module {", "target": None}])
def test_a_malformed_stored_case_is_refused(stored):
    with pytest.raises(InputError, match="stored case"), reading_case("the stored case"):
        FAMILY.from_json(stored)


@pytest.mark.parametrize("choice", [1, 8])
def test_reduction_never_goes_in_circles(choice):
    for case in FAMILY.draw(DrawConfig(1, 0, 6, NEWEST)) + FAMILY.draw(DrawConfig(1, 1, 6, NEWEST)):
        seen = {case}
        while smaller := list(islice(FAMILY.smaller(case, ANY_FAILURE), choice)):
            assert seen.isdisjoint(smaller)
            case = smaller[-1]
            seen.add(case)


def test_only_releases_with_the_dialect_are_supported():
    assert [major for major, row in RELEASES.items() if not FAMILY.supports(row)] == [13, 14]
    assert not FAMILY.supports(None)
