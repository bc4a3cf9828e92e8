"""The entries of the SPIR-V ops that compute, against the verifier, the interpreter and spirv-val."""

import re

import pytest

from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.families.modules import FAMILY, _knows
from spvcheck.ir.builtin import F64, I8, I64, VectorType
from spvcheck.ir.program import Operation
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.ir.spirv_module import UPDATE_VCE, ModuleCase
from spvcheck.ir.target import Target
from spvcheck.oracles.promises import expectations
from spvcheck.reference.serializer import serialize
from spvcheck.semantics.ops import SPIRV_OPS
from spvcheck.semantics.ops.spirv_signatures import typed
from spvcheck.semantics.spirv.calling import CallableBinary
from spvcheck.strategies.module_builder import ModuleBuilder, spirv
from spvcheck.strategies.op_modules import pointer_to
from spvcheck.strategies.sampling import Sampler
from spvcheck.strategies.spirv_instances import OpInstances, is_flat
from spvcheck.tools import diagnostics, process

MODELS = (("Logical", "Vulkan"), ("Physical64", "OpenCL"))


def anything(thing):
    return True


def add_function(b, instances, name, entry, signature):
    """The op on the function's arguments."""
    with b.function(
        name, signature.operands, signature.result if signature.result and is_flat(signature.result) else None
    ) as arguments:
        unused = list(arguments)
        result = instances.write(
            entry, signature, lambda type: unused.pop([one.type for one in unused].index(type))
        )
        if b.terminator.operands:
            b.terminator = spirv("ReturnValue", [result])


def test_the_verifier_takes_instances_of_every_op_of_the_release(toolchain):
    release, draw, recipes, written = toolchain.release, Sampler(0).draw, [], set()
    for models in MODELS:
        for name in SPIRV_OPS:
            b = ModuleBuilder.empty(*models)
            instances = OpInstances(draw, b, "", _knows(release), executable=False, allows=anything)
            for number in range(3):
                if choice := instances.choose(name=name):
                    add_function(b, instances, f"f{number}", *choice)
                    written.add(name)
            case = ModuleCase(b.module, Target((1, 3), frozenset()))
            recipes.append(Recipe(FAMILY.recipe(case, release).source, (Optimize(),)))
    assert [trace.halt.diagnostic for trace in toolchain.mlir.run(recipes) if trace.halt] == []
    lacking = set(filter(release.has_dialect_op, SPIRV_OPS)) - written
    assert all(SPIRV_OPS[name].group == "coop" and not release.cooperative_matrix_ops for name in lacking)


def test_the_vocabulary_says_exactly_which_ops_the_release_has(toolchain):
    release = toolchain.release
    source = "// -----\n".join(f"{release.spell(name)} =\n" for name in SPIRV_OPS).encode()
    said = process.run([toolchain.mlir.tools.opt, "--split-input-file"], source, seconds=60).stderr
    unknown = set(map(release.unspell, diagnostics.unknown_ops(said)))
    assert unknown == {name for name in SPIRV_OPS if not release.has_dialect_op(name)}


def undefined_ops(models, *, guarded):
    """Of the ops that have a domain, those for which some arguments give no defined result."""
    b, calls = ModuleBuilder.empty(*models), 6
    instances = OpInstances(Sampler(0).draw, b, "", anything, executable=guarded)
    integers = ("arithmetic", "bit", "vector")
    for name, entry in SPIRV_OPS.items():
        choice = instances.choose(name=name, exact=True) if entry.group in integers else None
        if choice and any(entry.domains(choice[1], False)[0]):
            add_function(b, instances, name.removeprefix("spirv."), *choice)
    program, found = CallableBinary(serialize(b.module)), set()
    assert len(program.functions) > 10
    for name in program.functions:
        results = [one.outputs["result"] for one in expectations(program, name, count=calls)]
        if not results or any(lane.bits is None for lanes in results for lane in lanes):
            found.add(name)
    return found


@pytest.mark.parametrize("models", MODELS)
def test_guards_keep_integer_ops_defined(models):
    assert undefined_ops(models, guarded=True) == set()


def test_without_guards_some_are_undefined():
    assert undefined_ops(MODELS[0], guarded=False)


def test_an_instance_fits_only_with_a_typing_and_attributes_for_its_module():
    b = ModuleBuilder.empty()
    wide = b.undef(VectorType((8,), I8))
    b.emit("IAdd", wide.type, wide, wide)
    entry, op = SPIRV_OPS["spirv.IAdd"], b.ops[-1]
    assert entry.fits(op, "OpenCL")
    assert not entry.fits(op, "GLSL450")
    assert not entry.fits(op.set("no_signed_wrap", "1 : i32"), "OpenCL")
    assert not entry.fits(Operation(op.name, (wide, b.undef(I8)), op.results), "OpenCL")


def deducing(name, signature):
    b = ModuleBuilder.empty()
    instances = OpInstances(Sampler(0).draw, b, "", anything, executable=False)
    with b.function("main"):
        pass
    with b.function("f"):
        instances.write(
            SPIRV_OPS[f"spirv.{name}"],
            signature,
            lambda type: pointer_to(b, type) if isinstance(type, PointerType) else b.undef(type),
        )
    b.entry_point("main")
    capabilities = """Shader Int8 Int64 Float64 DotProduct DotProductInputAll
        DotProductInput4x8Bit AtomicFloat32AddEXT AtomicFloat64AddEXT"""
    extensions = frozenset({"SPV_KHR_integer_dot_product", "SPV_EXT_shader_atomic_float_add"})
    return ModuleCase(b.module, Target((1, 6), frozenset(capabilities.split()), extensions), (UPDATE_VCE,))


def test_ops_that_lack_a_capability_for_one_reason_have_one_cause(toolchain):
    """MLIR asks for DotProductInput4x8Bit whatever the lanes, and for the 32-bit atomic at any width."""
    bytes_ = VectorType((2,), I8)
    cases = [deducing(name, typed(bytes_, bytes_, I64)) for name in ("SDot", "UDot", "SUDot")]
    cases.append(deducing("EXT.AtomicFAdd", typed(PointerType(F64, "Workgroup"), F64, F64)))
    lacks = []
    for case, result in zip(cases, FAMILY.examine(cases, toolchain), strict=True):
        (failure,) = (one for one in result.failures if one.key != "capability")
        lacks.append((FAMILY.cause(case, failure).id, re.search(r"lacks (\w+)", failure.message)[1]))
    assert [name for _, name in lacks] == ["DotProductInputAll"] * 3 + ["AtomicFloat64AddEXT"]
    assert len(set(lacks)) == 2
