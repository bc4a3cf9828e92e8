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
        case CutModule() | CutLlvmModule():
            start = rf"{release.prefix}\.module" if isinstance(step, CutModule) else " module"
            # Print aliases. Gather lines up to the brace indented like the module, then skip the rest.
            script = (
                "/^[#!]/p", f"/^ *{start} /!d", ":a", "N", r"/^\( *\)[^ ].*\n\1}$/!ba", "p", ":b", "n", "bb",
            )  # fmt: skip
            return ["sed", "-n", *(word for line in script for word in ("-e", line))]
