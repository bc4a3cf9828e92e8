"""Instructions that take formulas, matrices or a subgroup: the interpreter against the Vulkan device."""

import re

import pytest

from spvcheck.compilers.recipe import CutModule, Optimize, Recipe, Serialize
from spvcheck.ir.binary import Binary, Instruction
from spvcheck.oracles.promises import expectations
from spvcheck.runtimes.device_calls import on_device
from spvcheck.semantics.spirv.calling import CallableBinary
from spvcheck.semantics.spirv.extended import EXTENDED

GLSL = {name: number for number, (name, _) in EXTENDED["GLSL.std.450"].items()}
TYPES = {
    "F2": "vector<2xf32>", "F3": "vector<3xf32>", "F4": "vector<4xf32>", "B4": "vector<4xi8>",
    "I4": "vector<4xi32>", "M23": "!spirv.matrix<2 x vector<3xf32>>",
    "M32": "!spirv.matrix<3 x vector<2xf32>>", "M33": "!spirv.matrix<3 x vector<3xf32>>",
}  # fmt: skip
# Names, and the types of the operands and the result. Each is written over a call with that signature.
FORMS = [
    ("FSign Fract Radians Degrees Normalize", "F3 F3"),
    ("Step Reflect Cross", "F3 F3 F3"),
    ("FMix SmoothStep", "F2 F2 F2 F2"),
    ("Length", "F3 f32"),
    ("Distance", "F2 F2 f32"),
    ("Ldexp", "f32 i32 f32"),
    ("FrexpStruct", "f32 !spirv.struct<(f32,i32)>"),
    ("PackSnorm4x8 PackUnorm4x8", "F4 i32"),
    ("PackSnorm2x16 PackUnorm2x16 PackHalf2x16", "F2 i32"),
    ("UnpackSnorm4x8 UnpackUnorm4x8", "i32 F4"),
    ("UnpackSnorm2x16 UnpackUnorm2x16 UnpackHalf2x16", "i32 F2"),
    ("OpTranspose", "M23 M32"),
    ("OpMatrixTimesScalar", "M23 f32 M23"),
    ("OpMatrixTimesVector", "M23 F2 F3"),
    ("OpVectorTimesMatrix", "F3 M23 F2"),
    ("OpMatrixTimesMatrix", "M23 M32 M33"),
    ("OpOuterProduct", "F3 F2 M23"),
    ("OpSDot OpUDot OpSUDot", "B4 B4 i32"),
    ("OpSDotAccSat OpUDotAccSat OpSUDotAccSat", "B4 B4 i32 i32"),
]
SIGNATURES = {
    name: [TYPES.get(one, one) for one in form.split()] for names, form in FORMS for name in names.split()
}
ON_DEVICE = set(SIGNATURES)

BLOCK = "!spirv.ptr<!spirv.struct<(!spirv.array<8 x i32, stride=4> [0])>, StorageBuffer>"
# From a lane's word %x, whether that is positive %c, and their ballot %b, to the word %r or the truth %t.
COLLECTIVES = {
    "elect": '%t = spirv.GroupNonUniformElect <Subgroup> : i1',
    "all": '%t = spirv.GroupNonUniformAll <Subgroup> %c : i1',
    "any": '%t = spirv.GroupNonUniformAny <Subgroup> %c : i1',
    "equal": '%t = spirv.GroupNonUniformAllEqual <Subgroup> %c : i1, i1',
    "ballot": "%r = spirv.CompositeExtract %b[0 : i32] : I4",
    "lowest": "%r = spirv.GroupNonUniformBallotFindLSB <Subgroup> %b : I4, i32",
    "highest": "%r = spirv.GroupNonUniformBallotFindMSB <Subgroup> %b : I4, i32",
    "count": "%r = spirv.GroupNonUniformBallotBitCount <Subgroup> <ExclusiveScan> %b : I4 -> i32",
    **{
        kind: f"%r = spirv.GroupNonUniform{kind} <Subgroup> <ExclusiveScan> %x : i32 -> i32"
        for kind in ("IAdd", "IMul", "SMin", "UMin", "SMax", "BitwiseAnd")
    },
}  # fmt: skip


def calling(name):
    *operands, result = SIGNATURES[name]
    parameters = ", ".join(f"%a{at}: {one}" for at, one in enumerate(operands))
    values = ", ".join(f"%a{at}" for at in range(len(operands)))
    return f"""spirv.func @{name}({parameters}) -> {result} "None" {{
  %r = spirv.FunctionCall @{name}({values}) : ({", ".join(operands)}) -> {result}
  spirv.ReturnValue %r : {result}
}}"""


def collective(name):
    return re.sub(r"\bI4\b", TYPES["I4"], f"""spirv.func @{name}() "None" {{
  %zero = spirv.Constant 0 : i32
  %id = spirv.mlir.addressof @index : !spirv.ptr<i32, Input>
  %i = spirv.Load "Input" %id : i32
  %w = spirv.mlir.addressof @words : {BLOCK}
  %p = spirv.AccessChain %w[%zero, %i] : {BLOCK}, i32, i32 -> !spirv.ptr<i32, StorageBuffer>
  %x = spirv.Load "StorageBuffer" %p : i32
  %c = spirv.SGreaterThan %x, %zero : i32
  %b = spirv.GroupNonUniformBallot <Subgroup> %c : I4
  {COLLECTIVES[name]}
  {"%r = spirv.Select %t, %x, %zero : i1, i32" * COLLECTIVES[name].startswith("%t")}
  spirv.Store "StorageBuffer" %p, %r : i32
  spirv.Return
}}
spirv.EntryPoint "GLCompute" @{name}, @index
spirv.ExecutionMode @{name} "LocalSize", 8, 1, 1""")  # fmt: skip


@pytest.fixture(scope="module")
def program(toolchain):
    """No release has all these instructions, so each takes the place of a function's call of itself."""
    body = "\n".join([
        'spirv.GlobalVariable @index built_in("LocalInvocationIndex") : !spirv.ptr<i32, Input>',
        f"spirv.GlobalVariable @words bind(0, 0) : {BLOCK}",
        'spirv.func @uses_glsl(%x: f32) "None" {\n%y = spirv.GL.Sin %x : f32\nspirv.Return\n}',
        *map(calling, SIGNATURES),
        *map(collective, COLLECTIVES),
    ])  # fmt: skip
    head = "spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []>"
    text = f"module {{\n{head} {{\n{body}\n}}\n}}\n"
    (trace,) = toolchain.compiler.run([Recipe(text, (Optimize(), CutModule(), Serialize()))])
    assert trace.halt is None
    binary = Binary.decode(trace.binary)
    names = {one.operands[0]: one.string(1) for one in binary.find("OpName")}
    glsl = next(binary.find("OpExtInstImport")).result

    def instruction(call):
        name, head, operands = names[call.operands[2]], call.operands[:2], call.operands[3:]
        if name in GLSL:
            return Instruction("OpExtInst", (*head, glsl, GLSL[name], *operands))
        return Instruction(name, (*head, *operands))

    changed = (instruction(one) if one.opname == "OpFunctionCall" else one for one in binary.instructions)
    return CallableBinary(Binary(binary.version, binary.bound, tuple(changed)).encode())


@pytest.mark.parametrize("name", [*SIGNATURES, *COLLECTIVES])
def test_the_device_gives_what_the_interpreter_allows(name, program, toolchain):
    expected = expectations(program, name, 8)
    expected = [one for one in expected if name in SIGNATURES or one.call.invocation is None]
    outputs = on_device(program, [one.call for one in expected], toolchain.runner, toolchain.validator)
    for one, actual in zip(expected, outputs, strict=True):
        assert one.mismatch(actual) is None, one.inputs
    held = [scalar for one in expected for output in one.outputs.values() for scalar in output]
    assert len({scalar.bits for scalar in held} - {None}) >= 2
