from functools import partial
from itertools import islice, product

import pytest
from hypothesis import Phase, find, given, settings

from spvcheck.families.types.type_traits import type_traits
from spvcheck.ir.builtin import F32, FLOAT_WIDTHS, MemRefType
from spvcheck.ir.case import Options
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.reference.layout import strides_and_offset
from spvcheck.strategies.sampling import samples
from spvcheck.strategies.targets import options, targets
from spvcheck.strategies.types import memref_types, scalar_types, shapes, types


@pytest.mark.slow
def test_types_reach_the_edges():
    drawn = list(islice(samples(types(), 0), 20000))
    seen = [type_traits(type, DEFAULT_TARGET, Options()) for type in drawn]
    wanted = [
        "memref, empty", "tensor, empty", "memref, huge", "tensor, huge", "rank 0, layout", "interleaved",
        "boolean, layout", "sub-byte, layout", "memref, 3 lanes", "1 lane", "long vector", "odd length",
        "scalable", "0-D vector", "n-D vector", "vector, odd width", "memref, complex", "memref, index",
        "unranked", "dynamic shape", "dynamic layout", "invalid layout", "affine map", "not strided",
        "unmapped space", "Uniform", "PushConstant", "Image", "f8", "signedness", "StructType", "MatrixType",
    ]  # fmt: skip
    assert [traits for traits in wanted if not any(set(traits.split(", ")) <= one for one in seen)] == []
    sizes = {size for type in drawn for size in getattr(type, "shape", None) or ()}
    assert {0, 1, 5, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**32 + 1} <= sizes
    assert len(set(drawn[:2000])) > 1600


def test_scalars_reach_every_float_kind():
    assert set(FLOAT_WIDTHS) <= set(map(str, islice(samples(scalar_types(), 0), 20000)))


def test_arithmetic_and_storage_capabilities_vary_independently():
    drawn = list(islice(samples(targets(client="vulkan"), 0), 500))
    assert len({(one.allows("Int8"), one.allows("StorageBuffer8BitAccess")) for one in drawn}) == 4
    assert all(
        one.has_extension("SPV_KHR_8bit_storage") for one in drawn if one.allows("StoragePushConstant8")
    )
    assert not any(one.is_kernel for one in drawn)


@settings(max_examples=300)
@given(memref_types(sound=True, small=True).filter(lambda memref: len(memref.shape) <= 3))
def test_sound_layouts_never_alias(memref):
    strides, offset = strides_and_offset(memref)
    indices = list(product(*map(range, memref.shape)))
    assert len({sum(map(int.__mul__, index, strides)) for index in indices}) == len(indices)
    assert min((offset + 1, *strides)) > 0


def test_they_shrink_to_the_plainest_values():
    shrink = partial(find, settings=settings(phases=(Phase.generate, Phase.shrink)))
    assert str(shrink(memref_types(), lambda memref: memref.layout)) == "memref<1xf32, strided<[1]>>"
    assert shrink(memref_types(), lambda memref: len(memref.shape or ()) == 2) == MemRefType((1, 1), F32)
    assert shrink(targets(), lambda target: target.allows("Int16")).capabilities == {"Shader", "Int16"}


@pytest.mark.parametrize(
    "make",
    [
        lambda: shapes(min_rank=3, max_rank=2),
        lambda: targets(client="metal"),
        lambda: options(index_widths=(8,)),
    ],
)
def test_impossible_arguments_raise(make):
    with pytest.raises(ValueError, match=r"rank|client|index_widths"):
        make()
