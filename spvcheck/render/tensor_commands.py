"""IREE's own commands that show a finding about a program on tensors."""

import re

from spvcheck.compilers import iree_compile
from spvcheck.compilers.recipe import CompileTensors
from spvcheck.ir.tensor_case import MAIN
from spvcheck.render.commands import spelled
from spvcheck.triage.finding import Finding

_FUNCTION = re.compile(r"^  \w+\.func (?:public )?@([\w.$-]+)\(", re.MULTILINE)


def compile_arguments(finding: Finding) -> list[str]:
    return [
        word for step in finding.recipe.steps if isinstance(step, CompileTensors) for word in step.arguments
    ]


def run_arguments(finding: Finding) -> list[str]:
    inputs = finding.failure.evidence.get("inputs")
    name = [MAIN, *_FUNCTION.findall(finding.recipe.source)][-1]
    given = inputs.values() if isinstance(inputs, dict) else ()
    return [f"--function={name}", *(f"--input={one}" for one in given)]


def validator_arguments(finding: Finding) -> list[str] | None:
    """None unless the validator shows the fault."""
    arguments = finding.failure.evidence.get("spirv_val_arguments")
    return list(map(str, arguments)) if isinstance(arguments, list) else None


def element(finding: Finding) -> dict[str, int] | None:
    """Where the wrong element lies in which result, and the range of its right bits."""
    evidence = finding.failure.evidence
    match evidence.get("result"), evidence.get("element"):
        case int(result), {
            "position": int(at), "bytes": 1 | 2 | 4 | 8 as size, "float": bool(is_float),
            "least": int(least), "greatest": int(greatest),
        }:  # fmt: skip
            magnitude = (1 << 8 * size - 1) - 1 if is_float else 0
            return {
                "result": result, "offset": at * size, "size": size, "magnitude": magnitude,
                "least": least, "greatest": greatest,
            }  # fmt: skip
    return None


def lines(finding: Finding, *, on_cpu: bool = False, file: str = "repro.mlir") -> list[str]:
    """Each is a command for a shell."""
    arguments = compile_arguments(finding)
    if on_cpu:
        arguments = [*iree_compile.FOR_THE_CPU, *(one for one in arguments if "vulkan" not in one)]
    validating = validator_arguments(finding)
    dump = [f"{iree_compile.DUMP}=binaries"] * (validating is not None)
    found = spelled([[iree_compile.TOOL, *arguments, *dump, "-o", "repro.vmfb"]], file)
    if validating is not None:
        (validate,) = spelled([["spirv-val", *validating]], '"$one"')
        found.append(f"for one in binaries/*.spv; do {validate}; done")
    if finding.kind == "wrong-result":
        device = f"--device={'local-sync' if on_cpu else 'vulkan'}"
        found += spelled([["iree-run-module", device, *run_arguments(finding)]], "--module=repro.vmfb")
    return found
