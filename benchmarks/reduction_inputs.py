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
from spvcheck.families.kernels import pipelines
from spvcheck.ir.kernel import KernelCase, by_value, is_memref, kernel
from spvcheck.ir.parser import parse_type
from spvcheck.ir.program import Operation, Value, next_id, walk
from spvcheck.ir.rewriting import map_values, substitute
from spvcheck.ir.target import DEFAULT_TARGET
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.semantics.host_buffers import expand
from spvcheck.semantics.ops import OPS
from spvcheck.strategies import combinators as st
from spvcheck.strategies.kernels import kernels
from spvcheck.strategies.sampling import samples

FOLDER = Path(__file__).with_name("reduction")
SIZE = 175
KERNELS = families.load("kernels")

# A file is named for its kind of fault. Its route, then ops: name, operand types, result type, attribute.
FAULTS = {
    "crash.store-i4": ("gpu", [("vector.store", "vector<2xi4> memref<16xi4> index", "")]),
    "crash.shuffle": ("gpu", [("vector.shuffle", "vector<2xi32> vector<1xi32>", "vector<2xi32>", (-1, 2))]),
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
    without = pipelines.lacking(toolchain.release) | {"overflow flags"}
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
    return sum(1 for _ in walk(*expand(case).ops))


def bury(name: str, pieces: list[KernelCase]) -> KernelCase:
    """Pieces feed each other and the fault, except where long chains would leave no input defined."""
    source, (route, faulty) = random.Random(name), FAULTS[name]
    case = KernelCase(kernel((), ()), DEFAULT_TARGET, route=route)  # type: ignore[arg-type]
    middle = source.randrange(SIZE // 4, 3 * SIZE // 4)
    while (size := _size(case)) < SIZE or faulty:
        piece = source.choice(pieces)
        if faulty and size >= middle:
            piece, faulty = replace(case, module=_fault(faulty), ranges=()), []
        piece = _shifted(piece, next_id(case.module))
        earlier = [value for op in case.ops for value in op.results if op.operands]
        fed = {
            value: source.choice(same)
            for value in piece.arguments
            if "wrong" not in name and not is_memref(value) and value.id not in dict(piece.ranges)
            if (same := [one for one in earlier if one.type == value.type])
        }
        body = substitute(piece.function, fed).entry
        arguments = [*case.arguments, *(value for value in piece.arguments if value not in fed)]
        module = kernel(arguments, (*case.ops, *body.body), (*case.results, *body.yields))
        case = replace(case, module=module, ranges=(*case.ranges, *piece.ranges))
    return case


def _shifted(case: KernelCase, base: int) -> KernelCase:
    module = map_values(case.module, lambda value: Value(value.id + base, value.type))
    return replace(case, module=module, ranges=by_value({id + base: bounds for id, bounds in case.ranges}))


def _fault(chain: list) -> Operation:  # type: ignore[type-arg]
    ids, arguments, ops = count(), list[Value](), list[Operation]()
    for name, operand_types, result, *attribute in chain:
        earlier = ops[-1].results if ops else ()
        new = [Value(next(ids), parse_type(type_)) for type_ in operand_types.split()[len(earlier) :]]
        results = [Value(next(ids), parse_type(type_)) for type_ in result.split()]
        arguments += new
        ops.append(OPS[name].make([*earlier, *new], results, *attribute))
    return kernel(arguments, ops, ops[-1].results)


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
