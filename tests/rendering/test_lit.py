"""repro.mlir under the real lit and FileCheck: it fails while the fault is there, and passes without."""

from dataclasses import replace

from rendering import samples
from rendering.samples import COMPILE, SHADER

from spvcheck.compilers.recipe import Optimize, Recipe
from spvcheck.oracles.verdict import Failure
from spvcheck.render import finding_files
from spvcheck.triage.finding import Reproducer

SHIFT = """\
func.func @f(%arg0: i32, %arg1: i32) -> i32 {
  %0 = arith.shrui %arg0, %arg1 : i32
  return %0 : i32
}
"""
SHIFTS_IN_SIGNS = ("%7 = spirv.ShiftRightArithmetic %arg0, %arg1 : i32, i32", "return %7 : i32")
FAULTS = r"""
out = re.sub(r'.*ExecutionMode.*\n', '', out).replace('array<4 x', 'array<3 x')
out = out.replace('ShiftRightLogical', 'ShiftRightArithmetic')
if '--cse' in arguments:
    os.kill(os.getpid(), signal.SIGSEGV)
if 'array<0 x' in source:
    done.returncode, done.stderr, out = 0, '', source
"""


def emitting(id, lines, source=SHIFT):
    reproducer = Reproducer(source, (Optimize(("--convert-arith-to-spirv",)),), lines, "output")
    return samples.written(Failure("wrong-result", "same-result", "", "wrong"), id=id, reproducer=reproducer)


def test_each_kind_fails_with_its_fault_and_passes_without(wrapper, toolchain, saved, lit, repro):
    faulty = wrapper(FAULTS)
    refusable = Recipe("module {\n  func.func private @f(!spirv.array<0 x i32>)\n}\n", (Optimize(),))
    findings = [
        replace(samples.recipe_finding(Recipe(SHADER, COMPILE), faulty), id="invalid-binary"),
        replace(samples.recipe_finding(Recipe(SHADER, (Optimize(("--cse",)),)), faulty), id="crash"),
        samples.type_finding("memref<4xf32>", faulty),
        samples.written(Failure("wrong-type", "refuses-invalid-types", "", "taken"), recipe=refusable),
        emitting("one-line", SHIFTS_IN_SIGNS[:1]),
        emitting("two-lines", SHIFTS_IN_SIGNS),
    ]
    folders = list(map(saved, findings))
    assert not [one for one in folders if "sed" in (one / "repro.mlir").read_text().split()]
    assert "// CHECK: " in (folders[2] / "repro.mlir").read_text(), "the right type is known"
    assert lit(folders, faulty) == [False] * len(folders)
    assert lit(folders) == [True] * len(folders)
    for folder in folders[3:]:
        statuses = [
            repro(folder, MLIR_OPT=one, SPVCHECK="false") for one in (faulty, toolchain.mlir.tools.opt)
        ]
        assert statuses == [1, 0]


def test_a_fix_that_keeps_the_lines_and_changes_what_flows_through_them_passes(saved, lit):
    lines = ("%0 = spirv.ShiftRightLogical %arg0, %arg1 : i32, i32", "return %0 : i32")
    masked = SHIFT.replace("return %0", "%1 = arith.andi %0, %arg1 : i32\n  return %1")
    assert lit([saved(emitting("as-it-was", lines)), saved(emitting("masked", lines, masked))]) == [
        False,
        True,
    ]


def test_emitted_text_means_nothing_to_filecheck_or_the_shell(saved, lit, repro, toolchain, tmp_path):
    odd = "a.b = \"[[x]] {{y}} RUN: touch planted CHECK: z END. '; touch planted; ' $(touch planted) *\""
    source = SHIFT.replace("i32 {", f"i32 attributes {{{odd}}} {{")
    folder = saved(emitting("odd", (source.splitlines()[0], "return %0 : i32"), source))
    assert finding_files(emitting("odd", (odd,), source))["repro.mlir"].count("RUN:") == 2
    assert lit([folder, saved(emitting("absent", (source.splitlines()[0], "return %0 : i32")))]) == [
        False,
        True,
    ]
    assert repro(folder, MLIR_OPT=toolchain.mlir.tools.opt, SPVCHECK="false") == 1
    assert not list(tmp_path.parent.rglob("planted"))
