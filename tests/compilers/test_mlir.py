import subprocess
from dataclasses import replace

import pytest

from spvcheck.compilers import shell
from spvcheck.compilers.batching import Limits
from spvcheck.compilers.mlir_opt import MlirOpt
from spvcheck.compilers.module_edits import cut_module
from spvcheck.compilers.recipe import CutModule, Deserialize, Optimize, Recipe, Serialize, WrapModule
from spvcheck.errors import ToolError
from spvcheck.ir.binary import Binary
from spvcheck.ir.declarations import variables
from spvcheck.ir.target import PRESETS
from spvcheck.oracles import completion
from spvcheck.tools import process

FINISH = "spirv.module(spirv-lower-abi-attrs,spirv-update-vce)"
ABI = "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>"
ADD = "%y = arith.addi %x, %x : i32"
UNLOWERED = "%y = math.ctpop %x : i32"


def body(type, ops):
    return f"""%i = arith.constant 1 : index
%x = memref.load %a[%i] : {type}
{ops}
memref.store %y, %a[%i] : {type}"""


def gpu_kernel(release, length=4, ops=ADD, target="vulkan1.1"):
    type = f"memref<{length}xi32>"
    source = f"""module attributes {{gpu.container_module, spirv.target_env = {PRESETS[target]}}} {{
gpu.module @m {{
gpu.func @k(%a: {type}) kernel attributes {{{ABI}}} {{
{body(type, ops)}
gpu.return
}}}}}}"""
    passes = release.pipeline("convert-gpu-to-spirv", FINISH, f"gpu.module({FINISH})")
    return Recipe(release.spell(source), (Optimize((passes,)), CutModule(), Serialize()))


def func_kernel(release, length=4, ops=ADD):
    type = f"memref<{length}xi32, #spirv.storage_class<StorageBuffer>>"
    source = f"""module attributes {{spirv.target_env = {PRESETS["vulkan1.1"]}}} {{
func.func @k(%a: {type} {{spirv.interface_var_abi = #spirv.interface_var_abi<(0, 0)>}})
attributes {{{ABI}}} {{
{body(type, ops)}
return
}}}}"""
    passes = [f"convert-{dialect}-to-spirv" for dialect in ("memref", "arith", "func")]
    first = Optimize((release.pipeline(*passes, "reconcile-unrealized-casts"),))
    steps = (first, WrapModule(), Optimize((release.pipeline(FINISH),)), CutModule(), Serialize())
    return Recipe(release.spell(source), steps)


def plain(number):
    return Recipe(f"module attributes {{test.n = {number}}} {{\n}}\n", (Optimize(),))


def endings(traces):
    return [trace.halt and trace.halt.how for trace in traces]


def planted(toolchain, path, limits=None):
    return MlirOpt(replace(toolchain.mlir.tools, opt=path), toolchain.release, limits)


@pytest.fixture
def runs(monkeypatch):
    """The commands that were given input."""
    started = []
    real = process.run

    def counting(command, stdin=b"", **options):
        if stdin:
            started.append(command)
        return real(command, stdin, **options)

    monkeypatch.setattr(process, "run", counting)
    return started


def test_a_batch_gives_what_lone_runs_give(toolchain):
    release = toolchain.release
    recipes = [
        gpu_kernel(release, 5),
        gpu_kernel(release, ops=UNLOWERED),
        gpu_kernel(release, ops="%y = arith.addi %x : i32"),
        (func_kernel if release.major > 15 else gpu_kernel)(release, 6),
        (func_kernel if release.major > 15 else gpu_kernel)(release, ops=UNLOWERED),
        Recipe("module attributes {test.a = affine_map<(d) -> (d * 2)>} {\n}", (Optimize(),)),
        Recipe("module @named {\n}\n", (Optimize(),)),
        plain(1),
    ]  # fmt: skip
    together = toolchain.mlir.run(recipes)
    assert endings(together) == [None, "rejected", "unparsed", None, "rejected", None, None, None]
    assert together == [toolchain.mlir.run([recipe])[0] for recipe in recipes]
    assert "<stdin>:6:" in together[2].halt.diagnostic
    assert "math.ctpop" in together[4].halt.diagnostic
    assert together[5].outputs[0].startswith("#map")


def test_each_step_costs_one_run_and_each_recipe_gets_its_own_output(toolchain, runs):
    recipes = [gpu_kernel(toolchain.release, n, UNLOWERED if n % 5 == 0 else ADD) for n in range(2, 42)]
    traces = toolchain.mlir.run([replace(recipe, steps=(*recipe.steps, Deserialize())) for recipe in recipes])
    assert len(runs) == 3
    for length, trace in enumerate(traces, 2):
        if length % 5 == 0:
            assert trace.halt.how == "rejected"
        else:
            (buffer,) = variables(Binary.decode(trace.binary))
            assert buffer.type.pointee.members[0].type.length == length
            assert f"array<{length} x i32" in trace.outputs[-1]


def test_a_pass_that_breaks_the_verifier_is_told_from_one_that_declines(toolchain):
    release = toolchain.release
    subtract = """%b = arith.trunci %x : i32 to i1
%t = arith.constant true
%c = arith.subi %t, %b : i1
%y = arith.extui %c : i1 to i32"""
    no_target = Recipe(
        release.spell("module {\nspirv.module Logical GLSL450 {\n}\n}"),
        (Optimize((release.pipeline("spirv.module(spirv-update-vce)"),)),),
    )
    unserializable = replace(no_target, steps=(Optimize(), CutModule(), Serialize()))
    unknown_pass = replace(plain(0), steps=(Optimize(("--no-such-pass",)),))
    traces = toolchain.mlir.run(
        [gpu_kernel(release, ops=subtract), no_target, unserializable, unknown_pass] * 2
    )
    assert endings(traces) == ["invalid-ir", "rejected", "rejected", "unparsed"] * 2
    (failure,) = completion.judge(traces[0])
    assert (failure.kind, failure.key) == ("invalid-ir", "an op is given i1, which it does not take")
    assert "'spirv.ISub'" in failure.message
    assert [skip.verdict for trace in traces[1:4] for skip in completion.judge(trace)] == [
        "rejected", "rejected", "error",
    ]  # fmt: skip


def test_passes_that_died_on_invalid_ir_are_given_it_again_only_to_confirm(
    toolchain, wrapper, runs, tmp_path
):
    (deadly := tmp_path / "deadly").touch()
    code = f"""
if "--verify-each=false" in arguments and os.path.exists({str(deadly)!r}): os.abort()
if "--cse" in arguments and "--split-input-file" in arguments: os.abort()
if "--cse" in arguments: sys.exit("<stdin>:1:1: error: planted")
"""
    subject = planted(toolchain, wrapper(code))
    recipes = [replace(plain(number), steps=(Optimize(("--cse",)),)) for number in range(2)]

    def tried(some):
        runs.clear()
        return endings(subject.run(some)), any("--verify-each=false" in command for command in runs)

    assert tried(recipes) == (["invalid-ir"] * 2, True)
    assert tried(recipes) == (["invalid-ir"] * 2, False)
    deadly.unlink()
    assert tried(recipes[:1]) == (["rejected"], True)
    assert tried(recipes) == (["rejected"] * 2, True)


def test_output_that_a_later_step_cannot_read_is_invalid(toolchain, wrapper):
    subject = planted(toolchain, wrapper("out = out.replace('array<7 x', 'array<0 x')"))
    traces = subject.run([gpu_kernel(toolchain.release, length) for length in (6, 7, 8)])
    assert endings(traces) == [None, "invalid-ir", None]
    assert traces[1].halt.step == 2


def test_real_crashes_are_pinned_without_halving(toolchain, runs):
    # Every known release overflows its stack on deep enough nesting.
    deep = Recipe("module attributes {test.n = " + "[" * 400_000 + "} {\n}\n", (Optimize(),))
    traces = toolchain.mlir.run([deep if number in (7, 150) else plain(number) for number in range(200)])
    assert len(runs) <= 7
    for number, trace in enumerate(traces):
        if number in (7, 150):
            (failure,) = completion.judge(trace)
            assert (failure.kind, failure.evidence["ending"]) == ("crash", "SIGSEGV")
        else:
            assert f"test.n = {number} " in trace.outputs[0]


@pytest.mark.parametrize(
    ("fault", "ending", "said"),
    [
        ("os.abort()", "crash", "SIGABRT"),
        ("print(out); sys.stderr.write(done.stderr); sys.exit(70)", "crash", "exit status 70"),
        ("sys.exit('LLVM ERROR: out of memory')", "crash", "GiB of memory"),
        ("sys.exit(0)", "invalid-ir", "missing"),
        ("out = out.replace('= 2 : i64} {\\n}', '= 2 : i64} {\\n}\\njunk')", "invalid-ir", "garbled"),
    ],
)
def test_a_fault_behind_a_buffering_wrapper_costs_one_case(toolchain, wrapper, fault, ending, said):
    subject = planted(toolchain, wrapper(f"if 'test.n = 2' in source: {fault}"))
    traces = subject.run([plain(number) for number in range(4)])
    assert endings(traces) == [None, None, ending, None]
    (failure,) = completion.judge(traces[2])
    assert said in failure.message


def test_a_hang_is_pinned(toolchain, wrapper):
    subject = planted(
        toolchain, wrapper("if 'test.n = 1' in source: time.sleep(600)"), Limits(batch=0.5, lone=5)
    )
    traces = subject.run([plain(number) for number in range(3)])
    assert endings(traces) == [None, "hang", None]
    assert [failure.kind for failure in completion.judge(traces[1])] == ["hang"]
    assert traces[1].halt.diagnostic == "no answer after 5 s"
    assert subject.run([plain(1), plain(1)])[0].halt.diagnostic == "no answer after 1 s"


def test_a_crash_that_does_not_repeat_alone_is_not_reported(toolchain, wrapper):
    subject = planted(toolchain, wrapper("if '--split-input-file' in arguments: os.abort()"))
    assert endings(subject.run([plain(number) for number in range(3)])) == [None] * 3


def test_a_refusal_is_one_even_if_a_wrapper_loses_the_status(toolchain, wrapper):
    subject = planted(toolchain, wrapper("done.returncode = 0"))
    (trace,) = subject.run([gpu_kernel(toolchain.release, ops=UNLOWERED)])
    assert trace.halt.how == "rejected"


def test_a_missing_serializer_is_named(toolchain):
    subject = MlirOpt(replace(toolchain.mlir.tools, translate=None))
    with pytest.raises(ToolError, match="no mlir-translate"):
        subject.run([gpu_kernel(toolchain.release)])


def test_stock_tools_give_the_same_binary(toolchain):
    release, tools = toolchain.release, toolchain.mlir.tools
    recipes = [gpu_kernel(release)]
    if release.major > 15:
        recipes.append(func_kernel(release))
    if release.kernel_module_nested:
        recipes.append(gpu_kernel(release, target="opencl"))
    programs = {"mlir-opt": tools.opt, "mlir-translate": tools.translate, "sed": "sed"}
    for recipe, trace in zip(recipes, toolchain.mlir.run(recipes), strict=True):
        data = recipe.source.encode()
        for program, *arguments in shell.commands(recipe, release):
            data = subprocess.run(
                [programs[program], *arguments], input=data, capture_output=True, check=True
            ).stdout
        assert data == trace.binary


def test_cutting_keeps_just_the_aliases_in_use():
    text = (
        "#a = 1\n#ab = 2\n#b = [#a]\nmodule {\n  spirv.module attributes {x = #b} {\n    y {\n    }\n  }\n}\n"
    )
    assert cut_module(text).output == "#a = 1\n#b = [#a]\nspirv.module attributes {x = #b} {\n  y {\n  }\n}\n"


@pytest.mark.parametrize("neighbour", ["", "nonsense"])
def test_a_batch_does_not_switch_off_a_wrapper_that_acts_only_on_success(
    toolchain, tmp_path, runs, neighbour
):
    script = tmp_path / "mlir-opt"
    script.write_text(
        f'#!/bin/sh\nout=$("{toolchain.mlir.tools.opt}" "$@") || {{ printf "%s\\n" "$out"; exit 1; }}\n'
        'printf "%s\\n" "$out" | sed s/before/after/\n'
    )
    script.chmod(0o755)
    subject = MlirOpt(replace(toolchain.mlir.tools, opt=str(script)), toolchain.release, Limits())
    sources = [f"module attributes {{test.before = {n}}} {{\n}}\n" for n in range(9)]
    sources.append(f"module {{\n{neighbour}\n}}\n")
    *traces, last = subject.run([Recipe(source, (Optimize(),)) for source in sources])
    assert bool(last.halt) == bool(neighbour)
    assert all(f"test.after = {n} " in trace.outputs[0] for n, trace in enumerate(traces))
    assert len(runs) <= 3
