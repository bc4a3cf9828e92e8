"""Control flow against the device, and the instructions that Vulkan lacks against their definitions."""

import random

import pytest
from prover.shaders import Shader, on_device, symbolically

from spvcheck.ir.builtin import I1, I8, I32
from spvcheck.semantics.spirv.extended import EXTENDED
from spvcheck.semantics.spirv.values import Arithmetic, Hazards, Site
from spvcheck.semantics.symbolic.terms import TRUE, constant, signed


def test_a_switch_in_a_loop_takes_the_device_s_paths(toolchain):
    shader = Shader()
    turns, start = shader.operand(I32), shader.operand(I32)
    zero, one = shader.constant(I32, 0).id, shader.constant(I32, 1).id
    before, header, body, first, second, joined, latch, after, counted, summed = shader.fresh(10)
    shader.block(before, from_here=True)
    shader.block(header, from_here=True)
    counter = shader.compute("OpPhi", I32, zero, before, counted, latch)
    total = shader.compute("OpPhi", I32, start.id, before, summed, latch)
    going = shader.compute("OpULessThan", I1, counter.id, turns.id)
    shader.act("OpLoopMerge", after, latch, 0)
    shader.act("OpBranchConditional", going.id, body, after)
    shader.block(body)
    selector = total & 3
    shader.act("OpSelectionMerge", joined, 0)
    shader.act("OpSwitch", selector.id, joined, 1, first, 2, second)
    arms = []
    for label, change in ((first, lambda: total * 5 + 2), (second, lambda: total >> 1)):
        shader.block(label)
        arms += [change().id, label]
        shader.act("OpBranch", joined)
    shader.block(joined)
    chosen = shader.compute("OpPhi", I32, total.id, body, *arms)
    shader.block(latch, from_here=True)
    shader.act("OpIAdd", shader.type(I32), summed, chosen.id, counter.id)
    shader.act("OpIAdd", shader.type(I32), counted, counter.id, one)
    shader.act("OpBranch", header)
    shader.block(after)
    shader.result(total)
    chance = random.Random(0)
    trials = [[[chance.randrange(5)], [chance.getrandbits(32)], [0]] for _ in range(48)]
    assert symbolically(shader, trials)[0] == on_device(shader, trials, toolchain.runner)


@pytest.mark.parametrize(
    ("decoration", "a", "b", "defined"),
    [
        ("NoSignedWrap", 2**31 - 1, 1, False),
        ("NoSignedWrap", 2**32 - 1, 1, True),
        ("NoUnsignedWrap", 2**31 - 1, 1, True),
        ("NoUnsignedWrap", 2**32 - 1, 1, False),
    ],
)
def test_a_wrap_that_a_decoration_rules_out_is_undefined(decoration, a, b, defined):
    shader = Shader()
    total = shader.operand(I32) + shader.operand(I32)
    shader.decorate(total.id, decoration)
    shader.result(total)
    ((*_, (result,)),), _ = symbolically(shader, [[[a], [b], [0]]])
    assert result == ((a + b) % 2**32 if defined else None)


def s(bits):
    return signed(bits, 8)


OPENCL = {
    "s_abs": lambda a: abs(s(a)),
    "clz": lambda a: 8 - a.bit_length(),
    "ctz": lambda a: (a & -a).bit_length() - 1 if a else 8,
    "popcount": lambda a: a.bit_count(),
    "s_max": lambda a, b: max(s(a), s(b)),
    "s_min": lambda a, b: min(s(a), s(b)),
    "u_max": lambda a, b: max(a, b),
    "u_min": lambda a, b: min(a, b),
    "s_mul_hi": lambda a, b: s(a) * s(b) >> 8,
    "u_mul_hi": lambda a, b: a * b >> 8,
    "s_clamp": lambda a, low, high: min(max(s(a), s(low)), s(high)) if s(low) <= s(high) else None,
    "u_clamp": lambda a, low, high: min(max(a, low), high) if low <= high else None,
}


@pytest.mark.parametrize("name", OPENCL)
def test_an_opencl_integer_instruction_follows_its_definition(name):
    meaning, chance = dict(EXTENDED["OpenCL.std"].values())[name], random.Random(name)
    site = Site(name, I8, I8, {}, False, TRUE, Hazards(), Arithmetic())
    for _ in range(200):
        operands = [
            chance.choice((0, 128, chance.getrandbits(8))) for _ in range(OPENCL[name].__code__.co_argcount)
        ]
        expected = OPENCL[name](*operands)
        assert meaning(site, *(constant(bits, 8) for bits in operands)).known == (expected and expected % 256)
