"""IREE's own commands that show a finding about a program on tensors."""

import re

from spvcheck.compilers import iree_compile
from spvcheck.compilers.recipe import CompileTensors
from spvcheck.ir.tensor_case import MAIN
from spvcheck.render.commands import input_file, spelled
from spvcheck.render.markup import SCRATCH, THIS_FILE, THIS_FOLDER
from spvcheck.render.symptoms import validator_arguments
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
    return [f"--function={name}", *(f"--input={_as_read(str(one))}" for one in given)]


def _as_read(tensor: str) -> str:
    """iree-run-module reads a boolean as a byte in hexadecimal."""
    return re.sub(r"(?<=[=,])(?=[01]\b)", "0", tensor) if "i1=" in tensor else tensor


def lines(finding: Finding, *, on_cpu: bool = False) -> list[str]:
    """Each is a command for a shell."""
    arguments = compile_arguments(finding)
    if on_cpu:
        arguments = [*iree_compile.FOR_THE_CPU, *(one for one in arguments if "vulkan" not in one)]
    validating = validator_arguments(finding)
    dump = [f"{iree_compile.DUMP}=binaries"] * (validating is not None)
    found = spelled([[iree_compile.TOOL, *arguments, *dump, "-o", "repro.vmfb"]], input_file(finding))
    if validating is not None:
        (validate,) = spelled([["spirv-val", *validating]], '"$one"')
        found.append(f"for one in binaries/*.spv; do {validate}; done")
    if finding.kind == "wrong-result":
        device = f"--device={'local-sync' if on_cpu else 'vulkan'}"
        found += spelled([["iree-run-module", device, *run_arguments(finding)]], "--module=repro.vmfb")
    return found


def run_lines(finding: Finding) -> list[str]:
    """For lit."""
    is_run = finding.kind == "wrong-result"
    (compiling,) = spelled([[iree_compile.TOOL, *compile_arguments(finding)]], THIS_FILE)
    compiling += f" -o {SCRATCH}.vmfb"
    if (validating := validator_arguments(finding)) is not None:
        dumping = f"rm -rf {SCRATCH} && {compiling} {iree_compile.DUMP}={SCRATCH}"
        return [dumping, *spelled([["spirv-val", *validating]], SCRATCH)]
    return [compiling, *[f"python3 {THIS_FOLDER}/run.py {SCRATCH}.vmfb"] * is_run]
