"""`--ops` and `--passes`."""

import pytest

from spvcheck import families
from spvcheck.campaign.settings import Settings, batch_sizes
from spvcheck.cli import aiming
from spvcheck.compilers import shell
from spvcheck.errors import InputError
from spvcheck.triage.family import DrawConfig


def drawn(toolchain, ops=(), passes=None, count=6):
    """The recipes of one batch, by family."""
    aim, release = aiming.read(ops, passes, toolchain.setup), toolchain.release
    config = DrawConfig(1, 2, count, release, tools=toolchain.setup.mlir, aim=aim)
    sizes, _ = batch_sizes(Settings(aim=aim), toolchain.setup)
    loaded = {name: families.load(name) for name in sizes}
    return {name: [one.recipe(case, release) for case in one.draw(config)] for name, one in loaded.items()}


@pytest.mark.parametrize(
    ("ops", "words"),
    [
        ("arith.sh*i", {"kernels": "arith.sh"}),
        ("gpu.subgroup_reduce", {"kernels": "gpu.subgroup_reduce"}),
        ("scf.while,spirv.GL.FMix", {"kernels": "scf.while", "modules": "spirv.GL.FMix"}),
        ("spirv.AccessChain", {"modules": "spirv.AccessChain"}),
    ],
)
def test_every_program_holds_an_aimed_op_and_other_families_are_left_out(toolchain, ops, words):
    recipes = drawn(toolchain, [ops])
    assert recipes.keys() == words.keys()
    for name, word in words.items():
        assert len(recipes[name]) == 6
        assert all(word in recipe.source or recipe.binary for recipe in recipes[name])


@pytest.mark.parametrize(
    ("passes", "tested", "order"),
    [
        ("--arith-expand", ["kernels"], ["arith-expand", "-to-spirv"]),
        ("--spirv-webgpu-prepare", ["kernels", "modules"], ["spirv-webgpu-prepare"]),
        ("--cse --convert-gpu-to-spirv --inline", ["kernels"], ["cse", "convert-gpu-to-spirv", "inline"]),
    ],
)
def test_every_program_goes_through_the_users_passes(toolchain, passes, tested, order):
    recipes = drawn(toolchain, passes=passes, count=4)
    assert list(recipes) == tested
    for group in recipes.values():
        assert len(group) == 4
        for recipe, trace in zip(group, toolchain.mlir.run(group), strict=True):
            command = str(shell.commands(recipe, toolchain.release))
            assert sorted(order, key=command.index) == order
            assert not trace.halt or trace.halt.how != "unparsed"


@pytest.mark.parametrize(
    ("ops", "passes", "said"),
    [
        (["arith.adi"], None, "nearest: .*arith.addi"),
        (["shrui"], None, "nearest: arith.shrui"),
        (["spirv.IAdd,spirv.Imul"], None, "nearest: spirv.IMul"),
        (["linalg.matmul"], None, "only for --subject iree"),
        (["arith.addi,"], None, "called ''"),
        ([], "--canonicalise", "nearest: canonicalize"),
        ([], "--pass-pipeline=builtin.module(convert-gpu-to-spriv)", "nearest: convert-gpu-to-spirv"),
        ([], "--canonicalize=bogus=1", "does not take them"),
        ([], "", "names no pass"),
    ],
)
def test_what_is_misspelt_is_refused_with_the_nearest_names(toolchain, ops, passes, said):
    with pytest.raises(InputError, match=said):
        aiming.read(ops, passes, toolchain.setup)


def test_a_family_that_was_asked_for_and_cannot_be_aimed_is_refused(toolchain):
    settings = Settings(families=("types",), aim=aiming.read(["arith.addi"], None, toolchain.setup))
    with pytest.raises(InputError, match="types hold none of --ops"):
        batch_sizes(settings, toolchain.setup)
