"""Short runs of SPIR-V dialect ops that need capabilities, extensions or versions, or give passes work.

In a template `$T` is the snippet's type, `$return` the function's
return, and `%x` a constant of type `$T`. Ops whose own syntax varies by release are in generic form.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Operands = Literal[
    "any", "constant", "flat", "composite", "integers", "floats", "word", "i32", "f32s", "matrix"
]
"""The types that a template takes. `integers`, `floats` and `f32s` include vectors; `word` is i32 or i64."""


@dataclass(frozen=True)
class Template:
    operands: Operands
    text: str
    flavour: Literal["shader", "kernel"] | None = None
    models: tuple[str, ...] | None = None
    """The execution models that may reach it; None is all."""


def _subgroup(op: str, arguments: str, signature: str, operation: str = "") -> str:
    attributes = "execution_scope = #spirv.scope<Subgroup>"
    if operation:
        attributes += f", group_operation = #spirv.group_operation<{operation}>"
    return f'%r = "spirv.{op}"({arguments}) {{{attributes}}} : {signature}'


def _barrier(scope: str, semantics: str) -> str:
    return (
        f'"spirv.MemoryBarrier"() {{memory_scope = #spirv.scope<{scope}>,'
        f" memory_semantics = #spirv.memory_semantics<{semantics}>}} : () -> ()"
    )


_TRUE = "%c = spirv.Constant true\n"
_ONE = "%i = spirv.Constant 1 : i32\n"
_LOCAL = "%p = spirv.Variable : !spirv.ptr<$T, Function>\n"
_COMPUTE = ("GLCompute", "Kernel")

_SELECTION = """%c = spirv.Undef : i1
spirv.mlir.selection {
  spirv.BranchConditional %c, ^then, ^merge
^then:
  BODY
^merge:
  spirv.mlir.merge
}"""

_LOOP = """spirv.mlir.loop {
  spirv.Branch ^header(%x : $T)
^header(%i: $T):
  %c = spirv.SLessThan %i, %x : $T
  spirv.BranchConditional %c, ^body, ^merge
^body:
  BODY
^continue:
  %j = spirv.IAdd %i, %x : $T
  spirv.Branch ^header(%j : $T)
^merge:
  spirv.mlir.merge
}"""

TEMPLATES: Mapping[str, Template] = {
    "undef": Template("any", "%r = spirv.Undef : $T"),
    "constant": Template("constant", "$constant"),
    "dense constant": Template("constant", "$dense"),
    "variable": Template("any", _LOCAL + '%r = spirv.Load "Function" %p : $T'),
    "volatile store": Template("constant", _LOCAL + 'spirv.Store "Function" %p, %x ["Volatile"] : $T'),
    "aligned load": Template("any", _LOCAL + '%r = spirv.Load "Function" %p ["Aligned", 4] : $T'),
    "inserts": Template("composite", "$inserts"),
    "select": Template("flat", "%c = spirv.Undef : i1\n%r = spirv.Select %c, %x, %x : i1, $T"),
    "add": Template("integers", "%r = spirv.IAdd %x, %x : $T"),
    "add without wrapping": Template("integers", "%r = spirv.IAdd %x, %x {no_signed_wrap} : $T"),
    "reverse bits": Template("integers", "%r = spirv.BitReverse %x : $T", "shader"),
    "count bits": Template("integers", "%r = spirv.BitCount %x : $T"),
    "extract bits": Template(
        "integers", _ONE + "%r = spirv.BitFieldUExtract %x, %i, %i : $T, i32, i32", "shader"
    ),
    "float add": Template("floats", "%r = spirv.FAdd %x, %x : $T"),
    "uncontracted": Template("floats", "%r = spirv.FMul %x, %x {no_contraction} : $T", "shader"),
    "relaxed": Template("f32s", "%r = spirv.FMul %x, %x {relaxed_precision} : $T", "shader"),
    "fast math": Template(
        "floats", "%r = spirv.FMul %x, %x {fp_fast_math_mode = #spirv.fastmath_mode<NotNaN>} : $T", "kernel"
    ),
    "is nan": Template("floats", "%r = spirv.IsNan %x : $T"),
    "is finite": Template("floats", "%r = spirv.IsFinite %x : $T", "kernel"),
    "ordered": Template("floats", "%r = spirv.Ordered %x, %x : $T", "kernel"),
    "GLSL root": Template("f32s", "%r = spirv.GL.Sqrt %x : $T", "shader"),
    "OpenCL root": Template("floats", "%r = spirv.CL.sqrt %x : $T", "kernel"),
    "packed dot": Template(
        "word",
        _ONE + '%r = "spirv.SDot"(%i, %i) {format = #spirv.packed_vector_format<PackedVectorFormat4x8Bit>}'
        " : (i32, i32) -> $T",
    ),
    "transpose": Template(
        "matrix", '%m = spirv.Undef : $T\n%r = "spirv.Transpose"(%m) : ($T) -> $T', "shader"
    ),
    "generic pointer": Template(
        "word",
        _LOCAL + "%r = spirv.PtrCastToGeneric %p : !spirv.ptr<$T, Function> to !spirv.ptr<$T, Generic>",
        "kernel",
    ),
    "atomic": Template(
        "word",
        '%p = spirv.Undef : !spirv.ptr<$T, CrossWorkgroup>\n%r = "spirv.AtomicIAdd"(%p, %x)'
        " {memory_scope = #spirv.scope<Workgroup>, semantics = #spirv.memory_semantics<None>}"
        " : (!spirv.ptr<$T, CrossWorkgroup>, $T) -> $T",
        "kernel",
    ),
    "control barrier": Template(
        "i32",
        "spirv.ControlBarrier <Workgroup>, <Workgroup>, <AcquireRelease|WorkgroupMemory>",
        None,
        _COMPUTE,
    ),
    "device barrier": Template("i32", _barrier("Device", "AcquireRelease|WorkgroupMemory")),
    "uniform barrier": Template("i32", _barrier("Workgroup", "AcquireRelease|UniformMemory"), "shader"),
    "elect": Template("i32", _subgroup("GroupNonUniformElect", "", "() -> i1")),
    "vote": Template("i32", _TRUE + _subgroup("GroupNonUniformAll", "%c", "(i1) -> i1")),
    "ballot": Template("i32", _TRUE + _subgroup("GroupNonUniformBallot", "%c", "(i1) -> vector<4xi32>")),
    "KHR ballot": Template("i32", _TRUE + "%r = spirv.KHR.SubgroupBallot %c : vector<4xi32>"),
    "shuffle": Template("floats", _ONE + _subgroup("GroupNonUniformShuffle", "%x, %i", "($T, i32) -> $T")),
    "shuffle up": Template(
        "floats", _ONE + _subgroup("GroupNonUniformShuffleUp", "%x, %i", "($T, i32) -> $T")
    ),
    "reduce": Template("integers", _subgroup("GroupNonUniformIAdd", "%x", "($T) -> $T", "Reduce")),
    "scan": Template("floats", _subgroup("GroupNonUniformFMax", "%x", "($T) -> $T", "InclusiveScan")),
    "clustered reduce": Template(
        "integers", _ONE + _subgroup("GroupNonUniformIAdd", "%x, %i", "($T, i32) -> $T", "ClusteredReduce")
    ),
    "group reduce": Template("word", _subgroup("GroupIAdd", "%x", "($T) -> $T", "Reduce"), "kernel"),
    "emit vertex": Template("i32", "spirv.EmitVertex", "shader", ("Geometry",)),
    "selection": Template("i32", _SELECTION.replace("BODY", "spirv.Branch ^merge")),
    "return from a selection": Template("i32", _SELECTION.replace("BODY", "$return")),
    "loop": Template("word", _LOOP.replace("BODY", "spirv.Branch ^continue")),
    "loop with a break": Template(
        "word", _LOOP.replace("BODY", "spirv.BranchConditional %c, ^continue, ^merge")
    ),
}
