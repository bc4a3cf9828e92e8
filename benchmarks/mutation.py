"""How many mutants of realistic kernels' binaries are caught as wrong results.

Each arithmetic instruction is replaced in turn by each of its near relatives. A mutant that is not caught
counts as missed, unless mutation/equivalent.toml says why it has the same meaning. Exits 1 if under 95% are
caught, if a kernel does not pass unchanged, or if a mutant that is listed as equivalent is caught.
"""

import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from command import parser_for, run
from mutators import Mutant, sites

from spvcheck.cli import options
from spvcheck.errors import InputError
from spvcheck.families.files import reading, units, wrapping
from spvcheck.families.kernels import FAMILY
from spvcheck.ir.kernel import KernelCase
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.special_values import suits
from spvcheck.oracles.toolchain import Toolchain
from spvcheck.oracles.verdict import Result

FOLDER = Path(__file__).with_suffix("")
TARGET = 0.95

RELATIVES = {
    "IAdd": "ISub BitwiseOr", "ISub": "IAdd BitwiseXor", "IMul": "IAdd",
    "UDiv": "UMod SDiv", "SDiv": "SRem UDiv", "UMod": "UDiv SRem", "SRem": "SDiv UMod",
    "BitwiseAnd": "BitwiseOr", "BitwiseOr": "BitwiseAnd BitwiseXor", "BitwiseXor": "BitwiseOr IAdd",
    "ShiftLeftLogical": "ShiftRightLogical",
    "ShiftRightLogical": "ShiftLeftLogical ShiftRightArithmetic",
    "ShiftRightArithmetic": "ShiftLeftLogical ShiftRightLogical",
    "IEqual": "INotEqual", "LogicalAnd": "LogicalOr",
    "SLessThan": "SLessThanEqual SGreaterThan", "ULessThan": "ULessThanEqual UGreaterThan",
    "SGreaterThanEqual": "SGreaterThan SLessThan",
    "FAdd": "FSub FMul", "FSub": "FAdd FMul", "FMul": "FAdd FDiv", "FDiv": "FMul FSub",
    "FNegate": "CopyObject",
    "FOrdLessThan": "FOrdLessThanEqual FOrdGreaterThan",
    "FOrdGreaterThan": "FOrdGreaterThanEqual FOrdLessThan",
    "ConvertFToS": "ConvertFToU Bitcast", "ConvertSToF": "ConvertUToF Bitcast",
    "Exp": "Cosh Exp2", "Log": "Log2 Sqrt", "Sqrt": "InverseSqrt FAbs", "InverseSqrt": "Sqrt",
    "Tanh": "Sinh Atan", "Sin": "Cos Tan", "Cos": "Sin Cosh", "FAbs": "FSign", "Floor": "Ceil Trunc",
    "FMax": "FMin", "FMin": "FMax", "SMax": "SMin UMax", "SMin": "SMax UMin", "Fma": "FMix",
}  # fmt: skip


@dataclass
class Tally:
    caught: int = 0
    equivalent: int = 0
    missed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def mutants(data: bytes) -> Iterator[tuple[str, bytes]]:
    """`FAdd 2 FSub` is the binary whose second FAdd has become an FSub."""
    opcodes = {at: site for site, places in sites(data).items() if site.part == "opcode" for at, _ in places}
    seen = Counter[str]()
    for at, site in sorted(opcodes.items()):
        seen[name := site.value.removeprefix("Op")] += 1
        for relative in RELATIVES.get(name, "").split():
            mutant = Mutant(frozenset([site]), site.value.replace(name, relative))
            yield f"{name} {seen[name]} {relative}", mutant.applied(data, only=at)


def kernel_in(path: Path, toolchain: Toolchain) -> KernelCase:
    """As `check` runs it, without the prover."""
    (chunk,) = reading.chunks(reading.read_text(path), path.name)
    (unit,) = units.units(reading.normalise(chunk, toolchain.mlir), toolchain.mlir.release)
    kernel = wrapping.wrap(unit, toolchain.mlir.release).kernel
    return replace(kernel, special_values=suits(kernel))


def measure(path: Path, toolchain: Toolchain) -> Tally:
    case, tally = kernel_in(path, toolchain), Tally()
    (trace,) = FAMILY.compile([case], toolchain)
    equivalent = tomllib.loads((FOLDER / "equivalent.toml").read_text()).get(path.stem, {})

    def judged(binary: bytes) -> Result:
        outputs = tuple(binary if isinstance(one, bytes) else one for one in trace.outputs)
        return FAMILY.ask(Context(case, replace(trace, outputs=outputs), toolchain))

    if (unchanged := FAMILY.ask(Context(case, trace, toolchain))).verdict != "pass" or not trace.binary:
        return Tally(problems=[f"it does not pass unchanged: {unchanged.judgements}"])
    for name, binary in mutants(trace.binary):
        result = judged(binary)
        if any(one.kind != "wrong-result" for one in result.failures):
            tally.problems.append(f"{name} is invalid: {result.failures[0].message}")
        elif result.failures and name in equivalent:
            tally.problems.append(f"{name} is listed as equivalent, and is caught")
        elif result.failures:
            tally.caught += 1
        elif name in equivalent:
            tally.equivalent += 1
        else:
            tally.missed.append(" ".join([name, *(f"({skip.reason})" for skip in result.skips)]))
    return tally


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("kernels", nargs="*", help="names of files in benchmarks/mutation (default: all)")
    options.add_tool_options(parser)
    given, known = parser.parse_args(), {path.stem: path for path in sorted(FOLDER.glob("*.mlir"))}
    if unknown := [name for name in given.kernels if name not in known]:
        raise InputError(f"there is no kernel {unknown[0]}: choose from {', '.join(known)}")
    tallies = []
    with Toolchain(options.setup_from(given)) as toolchain:
        print(f"MLIR {toolchain.versions().get('mlir')} on {toolchain.runner.device.name}")
        for name in given.kernels or known:
            tallies.append(tally := measure(known[name], toolchain))
            print(f"{name}: {tally.caught} caught, {len(tally.missed)} missed, {tally.equivalent} equivalent")
            for line in (*(f"missed {one}" for one in tally.missed), *tally.problems):
                print(f"  {line}", flush=True)
    caught = sum(tally.caught for tally in tallies)
    changed = caught + sum(len(tally.missed) for tally in tallies)
    print(f"caught {caught} of {changed} that change the meaning: {caught / max(changed, 1):.1%}")
    print(f"equivalent: {sum(tally.equivalent for tally in tallies)}")
    return int(caught < TARGET * changed or any(tally.problems for tally in tallies))


if __name__ == "__main__":
    run(main)
