"""Writes benchmarks/reduction/: generated kernels of about 200 ops, each hiding a fault of MLIR 22.

python benchmarks/reduction_inputs.py [NAME ...]
"""

import random
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from command import parser_for, run

from spvcheck import families
from spvcheck.families.files import runline
from spvcheck.families.kernels import drawing
from spvcheck.ir.builtin import MemRefType
from spvcheck.ir.kernel import ARGUMENT, INPUT, OUTPUT, KernelCase, Op, Value, next_id, walk
from spvcheck.ir.parser import parse_type
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.semantics import dataflow
from spvcheck.semantics.ops import OPS
from spvcheck.semantics.plumbing import expand
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples

FOLDER = Path(__file__).with_name("reduction")
SIZE = 175
KERNELS = families.load("kernels")

# A file is named for its kind of fault. Its route, then ops: name, operand types, result type, attributes.
FAULTS = {
    "crash.store-i4": ("gpu", [("vector.store", "vector<2xi4> memref<16xi4> index", "")]),
    "crash.shuffle": ("gpu", [("vector.shuffle", "vector<2xi32> vector<1xi32>", "vector<2xi32>", -1, 2)]),
    "invalid-ir.bool-subi": ("gpu", [("arith.subi", "i1 i1", "i1", "")]),
    "invalid-ir.bool-reduction": ("gpu", [("vector.reduction", "vector<4xi1>", "i1", "mul")]),
    "invalid-ir.powf-bf16": ("func", [("math.powf", "bf16 bf16", "bf16")]),
    "invalid-ir.load-vectors": ("gpu", [("vector.load", "memref<3xvector<4xf32>> index", "vector<4xf32>")]),
    "invalid-binary.pointer-cast": ("gpu", [("vector.load", "memref<8xf32> index", "vector<4xf32>")]),
    "invalid-binary.narrow-store": ("gpu", [("memref.store", "i8 memref<8xi8> index", "")]),
    "wrong-result.shrui": ("gpu", [("arith.shrui", "i8 i8", "i8"), ("arith.extui", "i8", "i32")]),
    "wrong-result.uitofp": ("gpu", [("arith.uitofp", "i16", "f32")]),
}  # fmt: skip


def clean_pieces(toolchain: Toolchain) -> list[KernelCase]:
    """Generated kernels that show no fault of their own."""
    assert toolchain.release
    without = drawing.lacking(toolchain.release) | {"overflow flags"}
    names = [
        name for name, op in OPS.items() if name.startswith(("arith.", "vector.", "scf.")) and not op.rare
    ]
    strategy = kernels(ops=names, targets=st.just(DEFAULT_TARGET), min_ops=3, max_ops=6, without=without)
    drawn = [replace(case, route="gpu", passes=()) for case in islice(samples(strategy, 1), 100)]
    return [
        c
        for c, result in zip(drawn, KERNELS.examine(drawn, toolchain), strict=True)
        if result.verdict == "pass" and _size(c) < 40
    ]


def _size(case: KernelCase) -> int:
    return sum(1 for _ in walk(expand(case).ops))


def bury(name: str, pieces: list[KernelCase]) -> KernelCase:
    """Pieces feed each other and the fault, except where long chains would leave no input defined."""
    source, (route, faulty) = random.Random(name), FAULTS[name]
    case = KernelCase((), DEFAULT_TARGET, route=route)  # type: ignore[arg-type]
    middle = source.randrange(SIZE // 4, 3 * SIZE // 4)
    while (size := _size(case)) < SIZE or faulty:
        new = source.choice(pieces).ops
        if faulty and size >= middle:
            new, faulty = _fault(faulty), []
        base = next_id(case.ops)
        new = dataflow.map_values(new, lambda value, base=base: Value(value.id + base, value.type))  # type: ignore[misc]
        earlier = [value for op in case.ops for value in op.results if op.operands]
        for op in [op for op in new if op.name == INPUT and not op.attributes and "wrong" not in name]:
            if same := [value for value in earlier if value.type == op.result.type]:
                new = dataflow.substitute([one for one in new if one != op], {op.result: source.choice(same)})
        case = replace(case, ops=(*case.ops, *new))
    return case


def _fault(chain: list) -> tuple[Op, ...]:  # type: ignore[type-arg]
    ids, ops = count(), list[Op]()
    for name, operand_types, result, *attributes in chain:
        operands = list(ops[-1].results) if ops else []
        for type_ in map(parse_type, operand_types.split()[len(operands) :]):
            operands.append(Value(next(ids), type_))
            ops.append(Op(ARGUMENT if isinstance(type_, MemRefType) else INPUT, (), (operands[-1],)))
        results = tuple(Value(next(ids), parse_type(type_)) for type_ in result.split())
        ops.append(Op(name, tuple(operands), results, tuple(attributes)))
    return (*ops, *(Op(OUTPUT, (value,)) for value in ops[-1].results))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="(default: all)")
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in FAULTS]:
        parser.error(f"there is no {unknown[0]}. The inputs are: {', '.join(FAULTS)}")
    with Toolchain(make_setup(mlir=22)) as toolchain:
        assert toolchain.release
        pieces = clean_pieces(toolchain)
        for name in names or FAULTS:
            case = bury(name, pieces)
            (result,) = KERNELS.examine([case], toolchain)
            print(name, [f"{one.kind}: {one.key}" for one in result.failures] or result.judgements)
            recipe = KERNELS.recipe(case, toolchain.release)
            (FOLDER / f"{name}.mlir").write_text(
                f"{runline.write(recipe, toolchain.release)}\n{recipe.source}"
            )


if __name__ == "__main__":
    run(main)
