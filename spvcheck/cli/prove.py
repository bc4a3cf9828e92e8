"""`spvcheck prove`: the reference's layout theorems."""

import argparse
import json
import time

from spvcheck.cli import COULD_NOT, FOUND, NOTHING_NEW
from spvcheck.cli.options import add_json_option, duration
from spvcheck.errors import InputError
from spvcheck.ir.scanner import suggestion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="THEOREM", nargs="*", help="those to prove (default: all)")
    parser.add_argument(
        "--timeout", metavar="TIME", type=duration, default=30.0, help="for each query (default: 30s)"
    )
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    from spvcheck.oracles.theorems import prove, theorems

    known = {theorem.name: theorem for theorem in theorems()}
    for name in arguments.names:
        if name not in known:
            hint = suggestion(name, known) or f"; choose from {', '.join(known)}"
            raise InputError(f"unknown theorem {name!r}{hint}")
    outcomes = set()
    for name in arguments.names or known:
        started = time.monotonic()
        proof = prove(known[name], arguments.timeout)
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
