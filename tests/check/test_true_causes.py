"""A failure is put down to its own cause: not to one that reduction meets, nor to a known one nearby."""

from pathlib import Path

import pytest
from kernels.building import kernel_of, make, region

from spvcheck import families
from spvcheck.campaign.folder import read_findings
from spvcheck.ir.builtin import F32, I1, I8, I32
from spvcheck.ir.kernel import extents, is_memref
from spvcheck.ir.program import Value
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.triage.attribution import CUT_SHORT, Triage
from spvcheck.triage.cause import Signatures
from spvcheck.triage.finding import signatures_of
from spvcheck.userfiles.explaining import explain
from spvcheck.userfiles.faults import Fault

ROOT = Path(__file__).parents[2]
REPORTS, REAL = ROOT / "reports", ROOT / "tests" / "real_kernels"
WIDE = Path(__file__).with_name("blames_nothing")
"""What version 0.1.0 made of `AFTER_A_CALL` with arith.maxui."""
KERNELS = families.load("kernels")
MAXUI, ABSI = "valid-ir-4969c930f2", "valid-ir-d9a96d90c7"
SHRUI, NO_ITERATIONS = "same-result-3a87f28d8c", "same-result-eb03a20841"

AFTER_A_CALL = """func.func private @elsewhere(i32) -> i1
func.func @f(%a: i32, %b: i1) -> i1 {{
  %c = func.call @elsewhere(%a) : (i32) -> i1
  {}
  return %r : i1
}}
"""


@pytest.fixture(scope="module")
def published():
    return read_findings([REPORTS])


@pytest.fixture
def rewriting(wrapper, toolchain):
    """An mlir-opt that edits its output. A shell script starts far sooner than the wrapper's Python."""

    def write(edit):
        path = Path(wrapper(""))
        path.write_text(
            f"#!/bin/bash\nset -o pipefail\n{toolchain.mlir.tools.opt} \"$@\" | sed -e '{edit}'\n"
        )
        return str(path)

    return write


def found(answers):
    return {one["id"]: one for answer in answers for one in answer["findings"]}


def shift_after_a_difference():
    """arith.shrui is known to be wrong on a negative i8."""
    a, b, total, amount, narrow, result = map(Value, range(6), (I32, I32, I32, I8, I8, I8))
    one, other = Value(6, I8), Value(7, I8)
    ops = [
        make("arith.subi", (a, b), (total,)),
        make("arith.cmpi", (total, a), (less := Value(8, I1),), "slt"),
        make("arith.select", (less, one, other), (narrow,)),
        make("arith.shrui", (narrow, amount), (result,)),
    ]
    return kernel_of(ops, [result], ranges={amount: (1, 3), one: (128, 190), other: (200, 255)})


def wrong_result(case, toolchain):
    (result,) = KERNELS.examine([case], toolchain)
    return next(Fault(KERNELS, case, one) for one in result.failures if one.kind == "wrong-result")


def test_a_product_without_its_barriers_is_a_new_finding_about_the_barrier(check, rewriting, tmp_path):
    opt = rewriting("/spirv.ControlBarrier/d")
    options = ("--no-prove", "--groups", "1,1,1", "--known", REPORTS, "--out", tmp_path / "out")
    status, _, _ = check(REAL / "tiled-matmul-32.mlir", *options, opt=opt, reduced=True)
    (finding,) = read_findings([tmp_path / "out"])
    assert (status, "gpu.barrier" in finding.title, finding.known) == (1, True, False)
    case = KERNELS.from_json(finding.case)
    assert len(case.operations) <= 8
    assert case.launch.invocations <= 32


@pytest.mark.parametrize(
    ("edit", "title"),
    [
        ("s/GL.Exp/GL.Cosh/", "math.exp on f32 behaves like math.cosh"),
        ("s/\\.FSub/.FAdd/", "arith.subf on f32 behaves like arith.addf"),
    ],
)
def test_a_wrong_softmax_is_a_new_finding_about_the_op(check, rewriting, edit, title):
    options = ("--no-prove", "--known", REPORTS)
    status, answers, _ = check(REAL / "softmax.mlir", *options, opt=rewriting(edit), reduced=True)
    assert (status, [one["title"] for one in found(answers).values()]) == (1, [title])


def test_a_known_fault_does_not_hide_a_new_one_that_feeds_it(toolchain, rewriting, published):
    def wrong_results(tools):
        triage = Triage(KERNELS, tools, signatures_of(published))
        (outcome,) = triage.judge([shift_after_a_difference()])
        titles = {SHRUI: "known"} | {id: one.title for id, one in triage.findings.items()}
        return [titles[one.cause.id] for one in outcome.suspects if one.failure.kind == "wrong-result"]

    assert wrong_results(toolchain) == ["known"]
    with Toolchain(make_setup(mlir_opt=rewriting("s/\\.ISub/.IAdd/"))) as planted:
        assert wrong_results(planted) == ["known", "arith.subi on i32 behaves like arith.addi"]


def test_a_known_corner_does_not_hide_a_fault_on_other_inputs(rewriting, published):
    """The first input gives the loop no iterations, which is known to go wrong."""
    low, high, step, counter = (Value(number, I32) for number in range(4))
    start, carried, total, result = (Value(number, F32) for number in range(4, 8))
    body = region((counter, carried), [make("arith.addf", (carried, start), (total,))], [total])
    loop = make("scf.for", (low, high, step, start), [result], regions=[body])
    pinned = ((low.id, (1,)), (high.id, (1,)), (step.id, (1,)), (start.id, (0x3F800000,)))
    case = kernel_of([loop], [result], ranges={low: (0, 1), high: (1, 6), step: (1, 1)}, pinned=pinned)
    with Toolchain(make_setup(mlir_opt=rewriting("s/\\.SLessThan /.SLessThanEqual /"))) as planted:
        triage = Triage(KERNELS, planted, signatures_of(published))
        (outcome,) = triage.judge([case])
    assert outcome.finding_ids[0] == NO_ITERATIONS
    assert [one.title.split()[0] for one in triage.findings.values()] == ["scf.for"]


def test_without_time_a_failure_is_reported_as_it_stands_and_known_only_if_shown(rewriting, published):
    heard = []
    with Toolchain(make_setup(mlir_opt=rewriting("s/\\.ISub/.IAdd/"))) as planted:
        fault = wrong_result(shift_after_a_difference(), planted)
        _, findings = explain([fault], planted, published, seconds=0, progressed=lambda *n: heard.append(n))
    known, new = findings.values()
    assert (known.id, known.known, new.known, new.title.endswith(CUT_SHORT)) == (SHRUI, True, False, True)
    assert (heard[0][:2], heard[-1]) == ((0, 1), (1, 1, 0))


@pytest.mark.mlir22
def test_an_unsigned_loop_keeps_its_own_finding(check):
    unsigned = "same-result-d1d33d42f6"
    assert unsigned in found(check(REPORTS / unsigned / "kernel.mlir", reduced=True)[1])


@pytest.mark.slow
def test_a_reduced_wrong_result_has_small_buffers(check, tmp_path):
    text = """func.func @f(%m: memref<64xi8>, %i: index, %v: i8) {
      %old = memref.atomic_rmw addi %v, %m[%i] : (i8, memref<64xi8>) -> i8
      return
    }
    """
    check(text, "--no-prove", "--out", tmp_path / "out", reduced=True)
    (finding,) = [one for one in read_findings([tmp_path / "out"]) if one.kind == "wrong-result"]
    assert max(extents(one.type) for one in KERNELS.from_json(finding.case).arguments if is_memref(one)) <= (
        8,
    )


def test_a_known_finding_is_shown_on_the_users_own_op(check):
    text = AFTER_A_CALL.format("%r = arith.minsi %c, %b : i1")
    status, answers, _ = check(text, "--known", REPORTS, reduced=True)
    assert (status, "arith.minsi" in found(answers)[MAXUI]["title"]) == (0, True)


@pytest.mark.slow
def test_faults_after_a_call_have_the_ids_that_campaigns_give_them(check):
    text = AFTER_A_CALL.format("%m = arith.maxui %c, %b : i1\n  %r = math.absi %m : i1")
    assert set(found(check(text, reduced=True)[1])) == {MAXUI, ABSI}


@pytest.mark.slow
def test_a_fault_of_a_written_module_has_the_id_that_campaigns_give_it(check):
    id = "valid-ir-abfca69186"
    assert id in found(check(REPORTS / id / "repro.mlir", reduced=True)[1])


@pytest.mark.slow
def test_a_stored_finding_that_blames_nothing_excuses_only_its_own_fault(check):
    maxui, absi = (AFTER_A_CALL.format(f"%r = {op} : i1") for op in ("arith.maxui %c, %b", "math.absi %c"))
    assert check(maxui, "--known", WIDE, reduced=True)[0] == 0
    status, answers, _ = check(absi, "--known", WIDE, reduced=True)
    assert (status, list(found(answers))) == (1, [ABSI])
    (stored,) = read_findings([WIDE])
    assert Signatures(stored.signatures).match(stored.failure, frozenset(["math.absi"])) is None
