"""Pipelines that share a start of mlir-opt must give what each gives by itself."""

from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.tools import process

TARGET = "#spirv.target_env<#spirv.vce<v1.0, [Shader], []>, #spirv.resource_limits<>>"


def recipes(release):
    def module(type):
        body = f"  func.func @f(%a: {type}) {{\n    return\n  }}\n"
        return f"module attributes {{spirv.target_env = {TARGET}}} {{\n{body}}}\n"

    pipelines = (
        "cse",
        "convert-func-to-spirv",
        "convert-func-to-spirv{emulate-lt-32-bit-scalar-types=false}",
    )
    steps = [Optimize(), *(Optimize((release.pipeline(one),)) for one in pipelines)]
    return [Recipe(module(type), (step,)) for type in ("i8", "f32") for step in steps]


def test_one_start_serves_every_pipeline(toolchain, monkeypatch):
    batch = recipes(toolchain.release)
    alone = [toolchain.mlir.run([recipe])[0] for recipe in batch]
    starts, run = [], process.run
    monkeypatch.setattr(process, "run", lambda *given, **named: starts.append(given) or run(*given, **named))
    assert toolchain.mlir.run(batch) == alone
    assert len(starts) == 1
    assert len({trace.outputs for trace in alone[:4]}) == 3


def test_an_unknown_pass_and_a_bad_input_are_told_as_they_are_alone(toolchain):
    good, *_ = batch = recipes(toolchain.release)
    batch += [
        Recipe(good.source, (Optimize((toolchain.release.pipeline("nonsuch"),)),)),
        Recipe(good.source.replace("return", "return %b : i8"), batch[1].steps),
    ]
    traces = toolchain.mlir.run(batch)
    assert [trace.halt and trace.halt.how for trace in traces] == [None] * 8 + ["unparsed"] * 2
    assert traces[-2] == toolchain.mlir.run([batch[-2]])[0]


def test_a_wrapper_still_sees_the_passes_in_its_arguments(toolchain, tmp_path):
    script, log = tmp_path / "mlir-opt", tmp_path / "arguments"
    script.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {toolchain.mlir.tools.opt} "$@"\n')
    script.chmod(0o755)
    with Toolchain(make_setup(mlir_opt=str(script), need_device=False)) as wrapped:
        log.write_text("")
        wrapped.mlir.run(recipes(toolchain.release))
    assert "builtin.module(cse)" in log.read_text()
