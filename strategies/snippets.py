"""Short runs of SPIR-V dialect ops that need capabilities, extensions or versions, or give passes work."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from spvcheck.ir.builtin import I1, I32, Type, VectorType
from spvcheck.ir.program import Block, Operation, Value
from spvcheck.ir.spirv_dialect import ArrayType, PointerType, members_of
from spvcheck.semantics.ops.syntax import like
from spvcheck.strategies.module_builder import ModuleBuilder, literal, spirv

Operands = Literal[
    "any", "constant", "flat", "composite", "integers", "floats", "word", "i32", "f32s", "matrix"
]
"""The types that a snippet takes. `integers`, `floats` and `f32s` include vectors; `word` is i32 or i64."""
Retype = Callable[[Type], Type]


@dataclass(frozen=True)
class Snippet:
    operands: Operands
    write: Callable[[ModuleBuilder, Type], object]
    """Adds its ops to a function. They use no value from outside."""
    flavour: Literal["shader", "kernel"] | None = None


_OPERANDS: Mapping[str, Callable[[ModuleBuilder, Type], Value]] = {
    "x": ModuleBuilder.constant,
    "undef": ModuleBuilder.undef,
    "local": ModuleBuilder.local,
    "one": lambda b, type: b.constant(I32),
    "true": lambda b, type: b.constant(I1),
    "condition": lambda b, type: b.undef(I1),
    "global": lambda b, type: b.undef(PointerType(type, "CrossWorkgroup")),
}


class _OneOp:
    """Its operands are words of `_OPERANDS`. `result` gives its type from the snippet's."""

    def __init__(
        self, name: str, operands: str = "", result: Retype | None = lambda type: type, **more: object
    ):
        self.op, self._words, self._result = spirv(name, (), (), **more), operands.split(), result

    def __call__(self, b: ModuleBuilder, type: Type) -> None:
        values = {word: _OPERANDS[word](b, type) for word in dict.fromkeys(self._words)}
        results = (b.value(self._result(type)),) if self._result else ()
        b.ops.append(replace(self.op, operands=tuple(values[word] for word in self._words), results=results))


def _splat(b: ModuleBuilder, type: Type) -> None:
    """Nested arrays of scalars are written as one tensor."""
    shape, element = "", type
    while isinstance(element, ArrayType):
        shape, element = f"{shape}{element.length}x", element.element
    scalar = literal(element.element if isinstance(element, VectorType) else element).partition(" ")[0]
    if bool(shape) == isinstance(element, VectorType):
        b.constant(type)
    else:
        b.emit("Constant", type, value=f"dense<{scalar}> : {f'tensor<{shape}{element}>' if shape else type}")


def _inserts(b: ModuleBuilder, type: Type) -> None:
    whole = b.undef(type)
    for place, member in enumerate(members_of(type)):
        whole = b.emit("CompositeInsert", type, b.undef(member), whole, indices=f"[{place} : i32]")
    b.store(b.local(type), whole)


def _branch(labels: str, *operands: Value) -> Operation:
    successors = tuple(f"^{label}" for label in labels.split())
    return replace(
        spirv("BranchConditional" if successors[1:] else "Branch", operands), successors=successors
    )


def _construct(name: str, entry: Operation, *blocks: Block) -> Operation:
    region = (Block((), (entry,)), *blocks, Block((), (spirv("mlir.merge"),), "^merge"))
    return replace(spirv(name), regions=(region,))


def _selection(b: ModuleBuilder, type: Type, *, returns: bool = False) -> None:
    then = Block((), (replace(b.terminator) if returns else _branch("merge"),), "^then")
    b.ops.append(_construct("mlir.selection", _branch("then merge", b.undef(I1)), then))


def _loop(b: ModuleBuilder, type: Type, *, breaks: bool = False) -> None:
    step, counter, more, advanced = b.constant(type), b.value(type), b.value(I1), b.value(type)
    blocks = (
        Block(
            (counter,), (spirv("SLessThan", (counter, step), [more]), _branch("body merge", more)), "^header"
        ),
        Block((), (_branch("continue merge", more) if breaks else _branch("continue"),), "^body"),
        Block((), (spirv("IAdd", (counter, step), [advanced]), _branch("header", advanced)), "^continue"),
    )
    b.ops.append(_construct("mlir.loop", _branch("header", step), *blocks))


_test = partial(_OneOp, result=partial(like, element=I1))
_subgroup = partial(_OneOp, execution_scope="Subgroup")
_barrier = partial(
    _OneOp, result=None, memory_scope="Workgroup", memory_semantics="AcquireRelease|WorkgroupMemory"
)
_BALLOT = VectorType((4,), I32)

SNIPPETS: Mapping[str, Snippet] = {
    "undef": Snippet("any", ModuleBuilder.undef),
    "constant": Snippet("constant", ModuleBuilder.constant),
    "dense constant": Snippet("constant", _splat),
    "variable": Snippet("any", lambda b, type: b.emit("Load", type, b.local(type))),
    "volatile store": Snippet("constant", _OneOp("Store", "local x", None, memory_access="Volatile")),
    "aligned load": Snippet("any", _OneOp("Load", "local", memory_access="Aligned", alignment=4)),
    "inserts": Snippet("composite", _inserts),
    "select": Snippet("flat", _OneOp("Select", "condition x x")),
    "add": Snippet("integers", _OneOp("IAdd", "x x")),
    "add without wrapping": Snippet("integers", _OneOp("IAdd", "x x", no_signed_wrap="")),
    "reverse bits": Snippet("integers", _OneOp("BitReverse", "x"), "shader"),
    "count bits": Snippet("integers", _OneOp("BitCount", "x")),
    "extract bits": Snippet("integers", _OneOp("BitFieldUExtract", "x one one"), "shader"),
    "float add": Snippet("floats", _OneOp("FAdd", "x x")),
    "uncontracted": Snippet("floats", _OneOp("FMul", "x x", no_contraction=""), "shader"),
    "relaxed": Snippet("f32s", _OneOp("FMul", "x x", relaxed_precision=""), "shader"),
    "fast math": Snippet("floats", _OneOp("FMul", "x x", fp_fast_math_mode="NotNaN"), "kernel"),
    "is nan": Snippet("floats", _test("IsNan", "x")),
    "is finite": Snippet("floats", _test("IsFinite", "x"), "kernel"),
    "ordered": Snippet("floats", _test("Ordered", "x x"), "kernel"),
    "GLSL root": Snippet("f32s", _OneOp("GL.Sqrt", "x"), "shader"),
    "OpenCL root": Snippet("floats", _OneOp("CL.sqrt", "x"), "kernel"),
    "packed dot": Snippet("word", _OneOp("SDot", "one one", format="PackedVectorFormat4x8Bit")),
    "transpose": Snippet("matrix", _OneOp("Transpose", "undef"), "shader"),
    "generic pointer": Snippet(
        "word", _OneOp("PtrCastToGeneric", "local", lambda type: PointerType(type, "Generic")), "kernel"
    ),
    "atomic": Snippet(
        "word", _OneOp("AtomicIAdd", "global x", memory_scope="Workgroup", semantics="None"), "kernel"
    ),
    "control barrier": Snippet("i32", _barrier("ControlBarrier", execution_scope="Workgroup")),
    "device barrier": Snippet("i32", _barrier("MemoryBarrier", memory_scope="Device")),
    "uniform barrier": Snippet(
        "i32", _barrier("MemoryBarrier", memory_semantics="AcquireRelease|UniformMemory"), "shader"
    ),
    "elect": Snippet("i32", _subgroup("GroupNonUniformElect", "", lambda type: I1)),
    "vote": Snippet("i32", _subgroup("GroupNonUniformAll", "true", lambda type: I1)),
    "ballot": Snippet("i32", _subgroup("GroupNonUniformBallot", "true", lambda type: _BALLOT)),
    "KHR ballot": Snippet("i32", _OneOp("KHR.SubgroupBallot", "true", lambda type: _BALLOT)),
    "shuffle": Snippet("floats", _subgroup("GroupNonUniformShuffle", "x one")),
    "shuffle up": Snippet("floats", _subgroup("GroupNonUniformShuffleUp", "x one")),
    "reduce": Snippet("integers", _subgroup("GroupNonUniformIAdd", "x", group_operation="Reduce")),
    "scan": Snippet("floats", _subgroup("GroupNonUniformFMax", "x", group_operation="InclusiveScan")),
    "clustered reduce": Snippet(
        "integers", _subgroup("GroupNonUniformIAdd", "x one", group_operation="ClusteredReduce")
    ),
    "group reduce": Snippet("word", _subgroup("GroupIAdd", "x", group_operation="Reduce"), "kernel"),
    "emit vertex": Snippet("i32", _OneOp("EmitVertex", "", None), "shader"),
    "selection": Snippet("i32", _selection),
    "return from a selection": Snippet("i32", partial(_selection, returns=True)),
    "loop": Snippet("word", _loop),
    "loop with a break": Snippet("word", partial(_loop, breaks=True)),
}
_NAMES = {one.write.op: name for name, one in SNIPPETS.items() if isinstance(one.write, _OneOp)}


def snippet_of(op: Operation) -> str | None:
    """The name of the snippet that is just this op, with these attributes."""
    return _NAMES.get(Operation(op.name, attributes=op.attributes))
