"""repro.sh against real tools, and real tools with a planted fault."""

import os
import shutil
from dataclasses import replace

import pytest
from rendering import samples
from rendering.samples import COMPILE, SHADER

from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.oracles.verdict import Failure

SHOWS, GONE, UNKNOWN = 1, 0, 125
RECIPE = Recipe(SHADER, COMPILE)

IN_PASS = "if '--symbol-dce' in arguments:\n    "
SEGFAULT = IN_PASS + "os.kill(os.getpid(), signal.SIGSEGV)"
REFUSAL = IN_PASS + "sys.exit(\"x.mlir:1:1: error: failed to legalize operation 'x'\")"
NO_SUCH_PASS = IN_PASS + "sys.exit(\"mlir-opt: Unknown command line argument '--symbol-dce'\")"
NO_LOCAL_SIZE = "out = re.sub(r'.*ExecutionMode.*\\n', '', out)"
NO_ENTRY_POINT = "out = re.sub(r'.*(ExecutionMode|EntryPoint).*\\n', '', out)"
SHORT_ARRAYS = r"out = re.sub(r'array<(\d+) x', lambda m: f'array<{max(1, int(m[1]) - 1)} x', out)"

# MLIR 19 to 22 crash on this.
LOAD_OF_NIBBLES = f"""\
module attributes {{gpu.container_module, spirv.target_env = {samples.VULKAN}}} {{
  gpu.module @kernels {{
    gpu.func @kernel(%from: memref<2xi4>, %to: memref<2xi4>) kernel
        attributes {{spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>}} {{
      %zero = arith.constant 0 : index
      %pair = vector.load %from[%zero] : memref<2xi4>, vector<2xi4>
      vector.store %pair, %to[%zero] : memref<2xi4>, vector<2xi4>
      gpu.return
    }}
  }}
}}
"""


def aborting(said):
    return IN_PASS + f"print({said!r}, file=sys.stderr, flush=True); os.abort()"


def verifier_error(said):
    return IN_PASS + f"'--verify-each=false' in arguments or sys.exit({f'<stdin>:5:3: error: {said}'!r})"


@pytest.fixture
def real(toolchain):
    return toolchain.mlir.tools.opt


@pytest.fixture
def bare_path(tmp_path):
    """A folder of the usual shell tools, with no MLIR, no Python and no spvcheck."""
    folder = tmp_path / "bare"
    folder.mkdir()
    for name in ("cat", "chmod", "dirname", "grep", "mktemp", "mv", "readlink", "rm", "sed", "timeout"):
        (folder / name).symlink_to(shutil.which(name))
    return {"PATH": str(folder), "SPVCHECK_CACHE": str(tmp_path / "no cache")}


def test_a_crash_needs_only_mlir_opt(wrapper, real, saved, repro, bare_path):
    faulty = wrapper(SEGFAULT)
    folder = saved(samples.recipe_finding(RECIPE, faulty))
    assert repro(folder, MLIR_OPT=faulty, **bare_path) == SHOWS
    assert repro(folder, MLIR_OPT=real, **bare_path) == GONE
    assert repro(folder, MLIR_OPT=wrapper(REFUSAL), **bare_path) == GONE
    assert repro(folder, MLIR_OPT=wrapper(NO_SUCH_PASS), **bare_path) == UNKNOWN
    assert repro(folder, MLIR_OPT=str(folder / "absent"), **bare_path) == UNKNOWN
    assert repro(folder, **bare_path) == UNKNOWN
    (folder / "repro.mlir").write_text("module { nonsense.op }")
    assert repro(folder, MLIR_OPT=real) == UNKNOWN
    (folder / "repro.mlir").unlink()
    assert repro(folder, MLIR_OPT=faulty) == UNKNOWN


def test_a_real_crash(saved, repro):
    step = Optimize(("--convert-gpu-to-spirv",))
    finding = samples.recipe_finding(Recipe(LOAD_OF_NIBBLES, (step,)), None)
    assert finding.kind == "crash"
    folder, default = saved(finding), finding.tools["mlir_opt"]
    assert repro(folder, MLIR_OPT=default) == SHOWS
    (folder / "repro.mlir").write_text(LOAD_OF_NIBBLES.replace("xi4", "xi32"))
    assert repro(folder, MLIR_OPT=default) == GONE


@pytest.mark.parametrize(
    "said",
    [
        "mlir-opt: /src/A.cpp:1: void f(): Assertion `{} && \"it's so\"' failed.",
        "Stack dump:\n#0 0x1 mlir::spirv::{}(int) (/lib/libMLIR.so+0x1)",
    ],
)
def test_a_crash_that_names_another_cause_is_not_this_one(said, wrapper, saved, repro):
    faulty = wrapper(aborting(said.format("first")))
    folder = saved(samples.recipe_finding(RECIPE, faulty))
    assert repro(folder, MLIR_OPT=faulty) == SHOWS
    assert repro(folder, MLIR_OPT=wrapper(aborting(said.format("second")))) == UNKNOWN
    assert repro(folder, MLIR_OPT=wrapper(SEGFAULT)) == SHOWS


def test_a_hang(wrapper, real, saved, repro):
    failure = Failure("hang", "terminates", "mlir-opt", "no answer after 12 s", evidence={"step": 0})
    folder = saved(samples.written(failure))
    assert repro(folder, MLIR_OPT=wrapper(IN_PASS + "time.sleep(600)"), TIMEOUT="1") == SHOWS
    assert repro(folder, MLIR_OPT=real) == GONE
    assert repro(folder, MLIR_OPT=wrapper(SEGFAULT)) == UNKNOWN


def test_invalid_ir_from_a_pass(wrapper, real, saved, repro, bare_path):
    faulty = wrapper(verifier_error("'spirv.IAdd' op has 2 results"))
    finding = samples.recipe_finding(RECIPE, faulty)
    assert finding.kind == "invalid-ir"
    folder = saved(finding)
    assert repro(folder, MLIR_OPT=faulty, **bare_path) == SHOWS
    assert repro(folder, MLIR_OPT=wrapper(verifier_error("'spirv.IAdd' op has 3 results"))) == SHOWS
    assert repro(folder, MLIR_OPT=wrapper(verifier_error("'spirv.ISub' op has 2 results"))) == UNKNOWN
    assert repro(folder, MLIR_OPT=wrapper(IN_PASS + "sys.exit('x:1:1: error: not supported')")) == GONE
    assert repro(folder, MLIR_OPT=real) == GONE


def test_invalid_ir_that_the_next_tool_cannot_read(wrapper, real, saved, repro):
    faulty = wrapper(IN_PASS + "out = re.sub(r'(IAdd .*) i32', r'\\1 i64', out)")
    finding = samples.recipe_finding(RECIPE, faulty)
    assert (finding.kind, finding.failure.evidence["tool"]) == ("invalid-ir", "mlir-translate")
    assert repro(saved(finding), MLIR_OPT=faulty) == SHOWS
    assert repro(saved(finding), MLIR_OPT=real) == GONE


def test_an_invalid_binary_needs_only_stock_tools(
    wrapper, toolchain, real, saved, repro, bare_path, tmp_path
):
    faulty = wrapper(NO_LOCAL_SIZE)
    finding = samples.recipe_finding(RECIPE, faulty)
    assert finding.kind == "invalid-binary"
    folder = saved(finding)
    tools = {
        **bare_path,
        "MLIR_TRANSLATE": toolchain.mlir.tools.translate,
        "SPIRV_VAL": toolchain.validator.tools.val,
    }
    assert repro(folder, MLIR_OPT=faulty, **tools) == SHOWS
    assert repro(folder, MLIR_OPT=real, **tools) == GONE
    for in_the_way in (NO_ENTRY_POINT, SEGFAULT):
        assert repro(folder, MLIR_OPT=wrapper(in_the_way), **tools) == UNKNOWN
    for missing in ("MLIR_TRANSLATE", "SPIRV_VAL"):
        assert repro(folder, MLIR_OPT=faulty, **tools | {missing: ""}) == UNKNOWN

    old = tmp_path / "old-val"
    old.write_text("#!/bin/sh\necho SPIRV-Tools v2023.1\n")
    old.chmod(0o755)
    assert repro(folder, MLIR_OPT=faulty, **tools | {"SPIRV_VAL": str(old)}) == UNKNOWN


def test_where_tools_are_looked_for(wrapper, toolchain, real, saved, repro, bare_path, tmp_path):
    faulty = wrapper(NO_LOCAL_SIZE)
    folder = saved(samples.recipe_finding(RECIPE, faulty))
    major, translate = toolchain.release.major, toolchain.mlir.tools.translate

    def place(path, program):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f'#!/bin/sh\nexec "{program}" "$@"\n')
        (tmp_path / path).chmod(0o755)

    place("no cache/tools/spirv-tools/bin/spirv-val", toolchain.validator.tools.val)
    place(f"no cache/tools/mlir-{major}/bin/mlir-opt", faulty)
    place(f"no cache/tools/mlir-{major}/bin/mlir-translate", translate)
    assert repro(folder, **bare_path) == SHOWS
    shutil.rmtree(tmp_path / f"no cache/tools/mlir-{major}")

    place(f"bare/mlir-opt-{major}", faulty)
    place("bare/mlir-opt", real)
    place(f"bare/mlir-translate-{major}", translate)
    assert repro(folder, **bare_path) == SHOWS
    (tmp_path / f"bare/mlir-translate-{major}").unlink()

    place("build/mlir-opt", real)
    place("build/mlir-translate", translate)
    assert repro(folder, **bare_path | {"PATH": f"{tmp_path}/build:{bare_path['PATH']}"}) == GONE
    assert repro(folder, MLIR_OPT="build/mlir-opt", **bare_path) == GONE


def test_a_layout_shows_in_the_emitted_lines(wrapper, real, saved, repro, bare_path):
    faulty = wrapper(SHORT_ARRAYS)
    finding = samples.type_finding("memref<4xf32>", faulty)
    assert finding.kind == "layout"
    folder = saved(finding)
    assert repro(folder, MLIR_OPT=faulty, **bare_path) == SHOWS
    assert repro(folder, MLIR_OPT=real, **bare_path) == GONE
    assert repro(folder, MLIR_OPT=str(folder / "absent"), **bare_path) == UNKNOWN
    # Other lines may be as wrong, which spvcheck sees.
    assert repro(folder, MLIR_OPT=wrapper(SHORT_ARRAYS.replace("- 1", "- 2"))) == SHOWS


def test_what_no_stock_tool_shows_is_replayed(wrapper, toolchain, saved, repro, bare_path):
    faulty = wrapper(NO_LOCAL_SIZE)
    finding = samples.recipe_finding(RECIPE, faulty)
    evidence = {**finding.failure.evidence, "hidden_by": ["an earlier error"]}
    folder = saved(replace(finding, failure=replace(finding.failure, evidence=evidence)))
    stand_in = folder / "spvcheck"
    stand_in.write_text('#!/bin/sh\n[ "$1" = replay ] && echo \'{"id": "x", "reproduces": false}\'\n')
    stand_in.chmod(0o755)
    assert repro(folder, MLIR_OPT=faulty, SPVCHECK=str(stand_in)) == GONE
    assert repro(folder, MLIR_OPT=faulty, **bare_path) == UNKNOWN
    assert "an earlier error" in (folder / "report.md").read_text()


@pytest.mark.parametrize("kind", ["invalid-ir", "crash"])
def test_hostile_text_is_not_run(kind, wrapper, real, saved, repro, tmp_path):
    folder = saved(samples.hostile(kind))
    assert repro(folder, MLIR_OPT=real) == GONE
    assert repro(folder, MLIR_OPT=wrapper(aborting("Stack dump: mlir::other"))) == UNKNOWN
    odd = Recipe(SHADER, (Optimize((f"--pass-pipeline={samples.HOSTILE}",)),))
    assert repro(saved(samples.hostile(kind, recipe=odd)), MLIR_OPT=real) == UNKNOWN
    assert not [name for _, _, names in os.walk(tmp_path) for name in names if name == "planted"]
