"""The named runs of ops that a stored module of format 1 consists of. Causes call such ops by these names."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from spvcheck.ir.builtin import I1, I32, Type, VectorType
from spvcheck.ir.program import Block, Operation, Value
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.semantics.ops.syntax import like
from spvcheck.strategies.module_builder import ModuleBuilder, spirv

Retype = Callable[[Type], Type]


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

SNIPPETS: Mapping[str, Callable[[ModuleBuilder, Type], object]] = {
    "undef": ModuleBuilder.undef,
    "constant": ModuleBuilder.constant,
    "dense constant": ModuleBuilder.splat,
    "variable": lambda b, type: b.emit("Load", type, b.local(type)),
    "volatile store": _OneOp("Store", "local x", None, memory_access="Volatile"),
    "aligned load": _OneOp("Load", "local", memory_access="Aligned", alignment=4),
    "inserts": ModuleBuilder.inserts,
    "select": _OneOp("Select", "condition x x"),
    "add": _OneOp("IAdd", "x x"),
    "add without wrapping": _OneOp("IAdd", "x x", no_signed_wrap=""),
    "reverse bits": _OneOp("BitReverse", "x"),
    "count bits": _OneOp("BitCount", "x"),
    "extract bits": _OneOp("BitFieldUExtract", "x one one"),
    "float add": _OneOp("FAdd", "x x"),
    "uncontracted": _OneOp("FMul", "x x", no_contraction=""),
    "relaxed": _OneOp("FMul", "x x", relaxed_precision=""),
    "fast math": _OneOp("FMul", "x x", fp_fast_math_mode="NotNaN"),
    "is nan": _test("IsNan", "x"),
    "is finite": _test("IsFinite", "x"),
    "ordered": _test("Ordered", "x x"),
    "GLSL root": _OneOp("GL.Sqrt", "x"),
    "OpenCL root": _OneOp("CL.sqrt", "x"),
    "packed dot": _OneOp("SDot", "one one", format="PackedVectorFormat4x8Bit"),
    "transpose": _OneOp("Transpose", "undef"),
    "generic pointer": _OneOp("PtrCastToGeneric", "local", lambda type: PointerType(type, "Generic")),
    "atomic": _OneOp("AtomicIAdd", "global x", memory_scope="Workgroup", semantics="None"),
    "control barrier": _barrier("ControlBarrier", execution_scope="Workgroup"),
    "device barrier": _barrier("MemoryBarrier", memory_scope="Device"),
    "uniform barrier": _barrier("MemoryBarrier", memory_semantics="AcquireRelease|UniformMemory"),
    "elect": _subgroup("GroupNonUniformElect", "", lambda type: I1),
    "vote": _subgroup("GroupNonUniformAll", "true", lambda type: I1),
    "ballot": _subgroup("GroupNonUniformBallot", "true", lambda type: _BALLOT),
    "KHR ballot": _OneOp("KHR.SubgroupBallot", "true", lambda type: _BALLOT),
    "shuffle": _subgroup("GroupNonUniformShuffle", "x one"),
    "shuffle up": _subgroup("GroupNonUniformShuffleUp", "x one"),
    "reduce": _subgroup("GroupNonUniformIAdd", "x", group_operation="Reduce"),
    "scan": _subgroup("GroupNonUniformFMax", "x", group_operation="InclusiveScan"),
    "clustered reduce": _subgroup("GroupNonUniformIAdd", "x one", group_operation="ClusteredReduce"),
    "group reduce": _subgroup("GroupIAdd", "x", group_operation="Reduce"),
    "emit vertex": _OneOp("EmitVertex", "", None),
    "selection": _selection,
    "return from a selection": partial(_selection, returns=True),
    "loop": _loop,
    "loop with a break": partial(_loop, breaks=True),
}
"""Each adds its ops to a function, on values of one type."""
_NAMES = {one.op: name for name, one in SNIPPETS.items() if isinstance(one, _OneOp)}


def snippet_of(op: Operation) -> str | None:
    """The name of the snippet that is just this op, with these attributes."""
    return _NAMES.get(Operation(op.name, attributes=op.attributes))
