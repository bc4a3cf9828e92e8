"""`spvcheck prove`: the reference's layout theorems, or with `--ops` an mlir-opt's integer ops."""

import argparse
import json
import time

from spvcheck.cli import COULD_NOT, FOUND, NOTHING_NEW
from spvcheck.cli.options import add_tool_options, duration, whole_number
from spvcheck.errors import InputError
from spvcheck.ir.scanner import suggestion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", metavar="NAME", nargs="*", help="the theorems or ops to prove (default: all)"
    )
    parser.add_argument(
        "--timeout", metavar="TIME", type=duration, help="z3's time limit for each query (default: 30s)"
    )
    parser.add_argument(
        "--ops", action="store_true", help="prove how an mlir-opt lowers each integer op and cast"
    )
    parser.add_argument(
        "--jobs", metavar="N", type=whole_number(1, 1024), help="workers for --ops (default: all cores)"
    )
    add_tool_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.ops:
        from spvcheck.cli import matrix

        if arguments.timeout:
            raise InputError("--timeout applies only to theorems: --ops gives z3 a resource limit instead")
        return matrix.run(arguments)
    for option in ("mlir", "mlir_opt", "device", "jobs"):
        if getattr(arguments, option):
            raise InputError(f"--{option.replace('_', '-')} goes with --ops: the theorems need no tool")
    from spvcheck.oracles.theorems import prove, theorems

    known = {theorem.name: theorem for theorem in theorems()}
    for name in arguments.names:
        if name not in known:
            hint = suggestion(name, known) or f"; choose from {', '.join(known)}"
            raise InputError(f"unknown theorem {name!r}{hint}")
    outcomes = set()
    for name in arguments.names or known:
        started = time.monotonic()
        proof = prove(known[name], arguments.timeout or 30.0)
        seconds = round(time.monotonic() - started, 2)
        outcomes.add(proof.outcome)
        if arguments.json:
            row = {
                "theorem": name, "statement": known[name].statement, "outcome": proof.outcome,
                "queries": proof.queries, "seconds": seconds,
                "counterexample": dict(proof.counterexample) or None, "reason": proof.reason,
            }  # fmt: skip
            print(json.dumps(row), flush=True)
            continue
        print(f"{proof.outcome:<12} {name:<16} {known[name].statement} ({seconds:.1f} s)", flush=True)
        if proof.counterexample:
            print("  for", ", ".join(f"{key} = {value}" for key, value in proof.counterexample.items()))
        if proof.reason:
            print(f"  z3 gave up: {proof.reason}")
    return FOUND if "refuted" in outcomes else COULD_NOT if "inconclusive" in outcomes else NOTHING_NEW
