"""An oracle, a compiler and a runtime are each one class and one registration. The judge does the rest."""

import json
from dataclasses import replace

import pytest
from kernels.building import kernel_of, make

from spvcheck.cli import main
from spvcheck.compilers import COMPILERS
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.recipe import unsupported
from spvcheck.families.kernels import FAMILY
from spvcheck.ir.binary import Binary
from spvcheck.ir.builtin import I32
from spvcheck.ir.program import Value
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import toolchain as toolchains
from spvcheck.oracles.kernel_validity import validated
from spvcheck.oracles.oracle import Oracle
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.oracles.verdict import Failure
from spvcheck.runtimes.runtime import Output, Runtime
from spvcheck.triage.attribution import Triage


def kernel(*names, target="vulkan1.1"):
    values = [Value(number, I32) for number in range(len(names) + 2)]
    chain = [make(name, (values[0], values[n + 1]), (values[n + 2],)) for n, name in enumerate(names)]
    return kernel_of(chain, values[-1:], PRESETS[target], seed=1)


class NoXor(Oracle):
    finds = ("no-xor",)

    def check(self, context):
        checked = validated(context)
        if checked and any(Binary.decode(checked.runnable).find("OpBitwiseXor")):
            yield Failure("requirements", "no-xor", "", "the binary has an OpBitwiseXor")


class WithoutFunctionPass(MlirOpt):
    def run(self, recipes):
        return [
            unsupported("it lacks convert-func-to-spirv") if "func-to-spirv" in str(recipe.steps) else trace
            for recipe, trace in zip(recipes, super().run(recipes), strict=True)
        ]


class Idle(Runtime):
    """Takes Kernel modules, and leaves their buffers as they were."""

    name = "an idle device"

    def __init__(self, runner): ...

    def refusal(self, executable):
        return None if executable.case.target.is_kernel else "it takes no shaders"

    def run(self, executable, inputs):
        return Output(inputs)


def test_a_new_oracles_failure_is_reduced_to_a_finding(toolchain, monkeypatch):
    monkeypatch.setattr(FAMILY, "oracles", (*FAMILY.oracles, NoXor()))
    triage = Triage(FAMILY, toolchain)
    outcomes = triage.judge([kernel("arith.andi", "arith.xori", "arith.ori"), kernel("arith.ori")])
    assert [outcome.verdict for outcome in outcomes] == ["fail", "pass"]
    (finding,) = triage.findings.values()
    assert finding.failure.property == "no-xor"
    assert "arith.xori" in finding.recipe.source
    assert "arith.andi" not in finding.recipe.source


def test_a_new_compiler_is_a_subject(toolchain, monkeypatch, capsys):
    monkeypatch.setitem(COMPILERS, "partial", f"{__name__}:WithoutFunctionPass")
    main(["check", "i32", "--subject", "partial", "--mlir-opt", toolchain.mlir.tools.opt, "--json"])
    answer = json.loads(capsys.readouterr().out.splitlines()[0])
    assert (answer["verdict"], answer["reason"]) == ("inconclusive", "it lacks convert-func-to-spirv")
    with Toolchain(make_setup("partial", mlir_opt=toolchain.mlir.tools.opt)) as partial:
        (result,) = FAMILY.examine([replace(kernel("arith.xori"), route="gpu")], partial)
    assert (result.verdict, result.executed) == ("pass", True)


def test_a_new_runtime_runs_what_vulkan_refuses(toolchain, monkeypatch):
    cases = [kernel("arith.xori", target="opencl"), kernel("arith.xori")]
    monkeypatch.setitem(toolchains.RUNTIMES, "OpenCL", f"{__name__}:Idle")
    with Toolchain(toolchain.setup) as extended:
        idle, shader = FAMILY.examine(cases, extended)
    assert [one.evidence["device"] for one in idle.failures if one.kind == "wrong-result"] == [Idle.name]
    assert (shader.verdict, shader.executed) == ("pass", True)


@pytest.mark.parametrize(("kind", "executed"), [("invalid-binary", False), ("wrong-result", True)])
def test_a_reduction_asks_only_the_oracles_that_it_needs(kind, executed, toolchain):
    case = kernel("arith.xori")
    assert FAMILY.attempt([case], toolchain)(case, Failure(kind, "", "", "")).executed == executed


def test_candidates_that_survive_a_screening_run_are_not_compiled(wrapper):
    cases = [kernel("arith.andi"), kernel("arith.ori"), kernel("arith.xori")]
    crash = "if 'arith.xori' in source: os.abort()"
    with Toolchain(make_setup(mlir_opt=wrapper(crash))) as planted:
        (sought,) = FAMILY.examine(cases[-1:], planted)[0].failures
        planted.recent.clear()
        judge = FAMILY.attempt(cases, planted)
        assert [judge(case, sought).verdict for case in cases] == ["pass", "pass", "fail"]
        assert list(planted.recent) == [FAMILY.recipe(cases[-1], planted.release)]
