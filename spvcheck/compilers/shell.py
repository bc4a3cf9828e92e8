"""A recipe's steps as commands of stock tools, each of which reads the output of the one before."""

from spvcheck.compilers import module_edits
from spvcheck.compilers.recipe import (
    BindArguments,
    CompileTensors,
    CutLlvmModule,
    CutModule,
    Deserialize,
    Optimize,
    Recipe,
    Serialize,
    Step,
    TranslateToLlvm,
    WrapModule,
)
from spvcheck.compilers.releases import Release

IDLE_PASS, PRINT_AFTER = "strip-debuginfo", "--mlir-print-ir-after-all"


def commands(recipe: Recipe, release: Release) -> list[list[str]]:
    """One command for each step. The programs are named `mlir-opt`, `mlir-translate` and `sed`."""
    return [command(step, release) for step in recipe.steps]


def command(step: Step, release: Release) -> list[str]:
    match step:
        case Optimize():
            return ["mlir-opt", *step.arguments]
        case CompileTensors():
            return ["iree-compile", *step.arguments]
        case Serialize():
            return ["mlir-translate", *release.translate_flags, "--serialize-spirv"]
        case Deserialize():
            return ["mlir-translate", *release.translate_flags, "--deserialize-spirv"]
        case TranslateToLlvm():
            return ["mlir-translate", "--mlir-to-llvmir"]
        case WrapModule():
            opening = module_edits.opening(step, release.prefix)
            return ["sed", "-e", f"/^module /s/$/ {opening}/", "-e", "s/^}$/} }/"]
        case BindArguments():
            edits = (f"s/{pattern}/{replacement}/" for pattern, replacement in module_edits.BINDING_EDITS)
            return ["sed", "-E", *(word for edit in edits for word in ("-e", edit))]
        case CutLlvmModule():
            return ["sed", "-n", "/^  module /,/^  }/p"]
        case CutModule():
            # Aliases, and the module: in the top one, or a level deeper.
            ranges = (f"/^{indent}{release.prefix}.module /,/^{indent}}}/p" for indent in ("  ", "    "))
            return ["sed", "-n", "; ".join(["/^[#!]/p", *ranges])]


def printing_module(step: CutModule | CutLlvmModule, source: str, release: Release) -> list[str]:
    """The step without sed: mlir-opt prints the op that a pass ran on. That goes to its standard error."""
    nested = f"{'spirv' if isinstance(step, CutModule) else 'builtin'}.module({IDLE_PASS})"
    passes = [nested, *[f"gpu.module({nested})"] * ("gpu." in source and "Kernel" in source)]
    return ["mlir-opt", release.pipeline(*passes), PRINT_AFTER, "-o", "/dev/null"]
