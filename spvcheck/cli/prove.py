"""`spvcheck prove`: the kernels of files, the reference's layout theorems, or an mlir-opt's integer ops."""

import argparse
import json
import time
from collections.abc import Iterator, Sequence

from spvcheck.cli import COULD_NOT, FOUND, NOTHING_NEW, check, check_output, display
from spvcheck.cli.options import STANDARD, add_tool_options, duration, whole_number
from spvcheck.errors import InputError, ToolError
from spvcheck.ir.case import Json
from spvcheck.ir.scanner import suggestion
from spvcheck.userfiles.checking import Checked


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        metavar="NAME",
        nargs="*",
        help="the .mlir files, theorems or ops to prove (default: all theorems, or all ops)",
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
    check.add_shared_options(parser)
    add_tool_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from spvcheck.oracles.theorems import prove, theorems

    known = {theorem.name: theorem for theorem in theorems()}
    files = [
        name for name in arguments.names if name not in known and (name == STANDARD or check.is_path(name))
    ]
    if files and not arguments.ops:
        return _prove_files(arguments, files)
    check.add_shared_options(for_files := argparse.ArgumentParser())
    if any(getattr(arguments, name) != default for name, default in vars(for_files.parse_args([])).items()):
        raise InputError("the options that prove shares with check go with a file")
    if arguments.ops:
        from spvcheck.cli import matrix

        if arguments.timeout:
            raise InputError("--timeout applies only to theorems: --ops gives z3 a resource limit instead")
        return matrix.run(arguments)
    for option in ("mlir", "mlir_opt", "mlir_translate", "device", "jobs"):
        if getattr(arguments, option):
            raise InputError(f"--{option.replace('_', '-')} goes with --ops: the theorems need no tool")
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


def _prove_files(arguments: argparse.Namespace, files: Sequence[str]) -> int:
    """It is `check`, for which only a proof or a refutation is an answer."""
    if others := [name for name in arguments.names if name not in files]:
        raise InputError(f"{others[0]!r} is no file: files and theorems are proved apart")
    if arguments.timeout or arguments.jobs:
        raise InputError("--timeout and --jobs do not go with files: z3 has a resource limit instead")
    return check.examine(argparse.Namespace(**vars(arguments), inputs=files, prove=True), _demand_proofs)


def _demand_proofs(records: Sequence[Json], said: Sequence[Checked]) -> None:
    if undecided := [one for pair in zip(records, said, strict=True) for one in _undecided(*pair)]:
        more = f" (and {len(undecided) - 1} more)" if undecided[1:] else ""
        raise ToolError(display.plain(f"not proved: {undecided[0]}{more}"))


def _undecided(record: Json, answer: Checked) -> Iterator[str]:
    """Each unit with a body that is neither proved nor refuted, and why."""
    place = check_output.place(record)
    units = zip(record["units"], answer.units, strict=True)
    bodies = [unit for unit, (examined, _) in units if examined.unit and examined.unit.op.blocks]
    if not bodies:
        yield f"{place}: {record['reason'] or 'it has no kernel or function'}"
    for unit in bodies:
        proof = unit["proof"] or {"answer": "inconclusive", "detail": "the prover was not asked"}
        if proof["answer"] == "inconclusive":
            why = unit["reason"] or proof["detail"]
            yield f"{place}: {unit['op']} @{unit['name'] or ''}: {why}"
