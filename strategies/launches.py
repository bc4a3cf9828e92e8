"""Kernels for several invocations, each of which keeps to its own elements and so races with no other."""

from functools import partial

from spvcheck.ir.builtin import I8, I16, I32, INDEX, MemRefType
from spvcheck.ir.kernel import KernelCase, Launch
from spvcheck.ir.program import Value
from spvcheck.ir.target import Target
from spvcheck.semantics.ops.launch import AXES, BARRIER, IDS
from spvcheck.semantics.ops.memory import WORKGROUP
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernel_builder import KernelBuilder, choose, pick


@st.composite
def launch_kernels(draw: st.DrawFn, target: Target) -> KernelCase:
    """Each invocation stores ids; some also pass a value through their workgroup's memory, or count."""
    b = KernelBuilder(partial(choose, draw))
    (x, y, z), (i, j, k) = ([b.pick(sizes) for _ in AXES] for sizes in ((2, 1, 3, 4), (1, 2, 3)))
    element = b.pick((I32, I32, I16, I8))

    def ids(name: str) -> list[Value]:
        return [b.emit(name, [], [INDEX], axis)[0] for axis in AXES]

    def some_id() -> Value:
        return b.emit("arith.index_cast", b.emit(b.pick([*IDS]), [], [INDEX], b.pick(AXES)), [element])[0]

    own = ids("gpu.global_id")
    values = [some_id() for _ in range(b.pick((1, 2, 3, 4)))]
    if b.pick((False, False, True)):
        shared = b.argument(MemRefType((x, y, z), element, None, WORKGROUP))
        b.emit("memref.store", [some_id(), shared, *ids("gpu.thread_id")], [])
        b.emit(BARRIER, [], [])
        other = [b.argument(INDEX, (0, size - 1)) for size in (x, y, z)]
        values += b.emit("memref.load", [shared, *other], [element])
    for value in values:
        results = b.argument(MemRefType((x * i, y * j, z * k), element))
        b.emit("memref.store", [value, results, *own], [])
    if b.pick((False, False, True)):
        place = [b.argument(MemRefType((2,), I32)), b.argument(INDEX, (0, 1))]
        b.emit("memref.atomic_rmw", [b.argument(I32), *place], [I32], b.pick(("addi", "maxu", "ori")))
    return b.case((), target, seed=pick(draw, range(2**16)), launch=Launch((x, y, z), (i, j, k)))
