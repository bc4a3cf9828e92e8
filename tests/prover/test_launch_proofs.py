"""Proofs and refutations of launches, and `prove FILE`."""

import json
from dataclasses import replace

import pytest
from prover import launch_texts as texts
from prover.test_scheduler import reversal

from spvcheck.cli import main
from spvcheck.families.kernels import FAMILY
from spvcheck.oracles import launch_obligations
from spvcheck.oracles.oracle import Context
from spvcheck.oracles.proof import DEFINED, ask_prover
from spvcheck.oracles.toolchain import Toolchain, make_setup
from spvcheck.reduce import reducer
from spvcheck.userfiles import running

NEEDLE = 0x2BADF00D
NEXT_LINE = "\n      "


@pytest.fixture
def prove(tmp_path, capsys, monkeypatch, toolchain):
    """Returns the status, each text's unit, and standard error. Nothing is reduced."""
    monkeypatch.setattr(reducer, "MAX_ROUNDS", 0)

    def run(*kernels, options=(), opt=toolchain.mlir.tools.opt):
        (path := tmp_path / "kernels.mlir").write_text("// -----\n".join(kernels))
        status = main(["prove", str(path), "--json", "--mlir-opt", opt, *options])
        said = capsys.readouterr()
        return status, [json.loads(line)["units"][0] for line in said.out.splitlines()], said.err

    return run


@pytest.fixture(scope="module")
def cases(toolchain, tmp_path_factory):
    """The kernels that `check` makes of the texts."""
    names, found = ("ELEMENTWISE", "STENCIL", "BYTES", "HISTOGRAM", "REVERSAL", "TREE", "BYTES_IN_PLACE"), []
    path = tmp_path_factory.mktemp("launches") / "kernels.mlir"
    path.write_text("// -----\n".join(getattr(texts, name) for name in names))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "_judge", lambda runs, _: found.extend(run.kernel for run in runs))
        patch.setattr(reducer, "MAX_ROUNDS", 0)
        main(["check", str(path), "--mlir-opt", toolchain.mlir.tools.opt])
    return dict(zip(names, found, strict=False))


def proof_of(case, toolchain):
    """Without the device's having had the first word."""
    (trace,) = FAMILY.compile([case], toolchain)
    return ask_prover(Context(case, trace, toolchain))


@pytest.fixture
def planted(wrapper):
    def proof(case, old, new):
        with Toolchain(make_setup(mlir_opt=wrapper(f"out = re.sub({old!r}, {new!r}, out)"))) as faulty:
            return proof_of(case, faulty)

    return proof


@pytest.mark.parametrize("name", ["ELEMENTWISE", "STENCIL", "BYTES", "HISTOGRAM", "REVERSAL", "TREE"])
def test_a_right_binary_is_proved(name, cases, toolchain):
    proof = proof_of(cases[name], toolchain)
    assert proof.answer == "proved", proof.detail
    assert "for every invocation of" in proof.detail


XOR = r"%(\w+) = spirv\.BitwiseXor (%\w+), (%\w+) : i32"
WRONG_FOR_THE_NEEDLE = NEXT_LINE.join(
    [
        rf"%n\1 = spirv.Constant {NEEDLE} : i32",
        r"%h\1 = spirv.IEqual \2, %n\1 : i32",
        r"%x\1 = spirv.BitwiseXor \2, \3 : i32",
        r"%\1 = spirv.Select %h\1, \3, %x\1 : i1, i32",
    ]
)


@pytest.mark.parametrize("name", ["ELEMENTWISE", "TREE"])
def test_a_fault_for_one_value_is_refuted_on_either_side_of_a_barrier(name, cases, planted):
    (failure, *_) = planted(cases[name], XOR, WRONG_FOR_THE_NEEDLE).failures
    assert (failure.property, "device" in failure.evidence) == ("same-result", True)


def test_a_fault_in_one_invocation_is_refuted(cases, planted):
    old = r"%(\w+) = (spirv\.CompositeExtract %\w+\[0 : i32\] : vector<3xi32>)"
    lines = (r"%i\1 = \2", r"%n\1 = spirv.Constant 777 : i32", r"%z\1 = spirv.Constant 1024 : i32")
    lines += (r"%h\1 = spirv.IEqual %i\1, %n\1 : i32", r"%\1 = spirv.Select %h\1, %z\1, %i\1 : i1, i32")
    proof = planted(cases["ELEMENTWISE"], old, NEXT_LINE.join(lines))
    assert proof.answer == "refuted"
    assert "[777]" in proof.detail


def test_an_id_on_the_wrong_axis_is_refuted(cases, planted):
    assert planted(cases["STENCIL"], r"(CompositeExtract %\w+)\[1 :", r"\1[0 :").answer == "refuted"


def test_a_narrow_store_that_is_not_atomic_races(cases, planted):
    old = r"%(\w+) = spirv\.Atomic(And|Or) <\w+> <[\w|]+> (%\w+), (%\w+) : .*"
    lines = (r'%\1 = spirv.Load "StorageBuffer" \3 : i32', r"%w\1 = spirv.Bitwise\2 %\1, \4 : i32")
    new = NEXT_LINE.join([*lines, r'spirv.Store "StorageBuffer" \3, %w\1 : i32'])
    (failure, *_) = planted(cases["BYTES"], old, new).failures
    assert "race on a buffer" in failure.evidence.get("undefined", failure.key)


def test_another_atomic_is_refuted(cases, planted):
    assert planted(cases["HISTOGRAM"], "AtomicIAdd", "AtomicOr").answer == "refuted"


@pytest.mark.parametrize(
    ("old", "new"),
    [(r"spirv\.ControlBarrier.*", ""), (r"(ControlBarrier.*)<[\w|]+>", r"\1<AcquireRelease|UniformMemory>")],
    ids=["dropped", "weak"],
)
def test_a_barrier_that_orders_nothing_leaves_a_race(old, new, planted):
    (failure, *_) = planted(reversal(), old, new).failures
    why = failure.key if failure.property == DEFINED else failure.evidence["undefined"]
    assert why == "two invocations race on workgroup memory, with no barrier between them"


def test_a_race_is_found_again_for_the_one_input_that_a_reduction_keeps(wrapper):
    case = replace(reversal(), seed=None)
    with Toolchain(make_setup(mlir_opt=wrapper("out = re.sub('spirv.ControlBarrier.*', '', out)"))) as faulty:
        (trace,) = FAMILY.compile([case], faulty)
        assert ask_prover(Context(case, trace, faulty), pinned_only=True).answer == "refuted"


def test_a_weak_barrier_is_one_finding_and_refutes_the_kernel(prove, wrapper):
    weak = wrapper("out = out.replace('AcquireRelease|WorkgroupMemory', 'AcquireRelease|UniformMemory')")
    status, (unit,), _ = prove(texts.REVERSAL.replace("memref<64x", "memref<16x"), opt=weak)
    assert (status, unit["proof"]["answer"]) == (1, "refuted")
    assert [id.rpartition("-")[0] for id in unit["findings"]] == ["barrier-semantics"]


def test_a_bound_is_named(cases, toolchain, monkeypatch):
    monkeypatch.setattr(launch_obligations, "MOST_PAIRS", 1)
    proof = proof_of(cases["TREE"], toolchain)
    assert proof.answer == "inconclusive"
    assert "more than 1 pairs of accesses" in proof.detail


def test_prove_takes_files(prove):
    status, units, _ = prove(texts.STRIDED_LOOP, options=["--groups", "4"])
    assert (status, [unit["proof"]["answer"] for unit in units]) == (0, ["proved"])
    assert "4x1x1 workgroups of 16x1x1" in units[0]["proof"]["detail"]
    assert "iterations" not in units[0]["proof"]["detail"]


def test_communication_is_not_assumed_away(prove):
    status, (unit,), said = prove(texts.SCATTER)
    assert (status, unit["proof"]["answer"]) == (3, "inconclusive")
    assert "invocations of the source may communicate" in said


def test_a_load_of_a_word_that_others_update_is_communication(cases, toolchain):
    assert "invocations of the binary may communicate" in proof_of(cases["BYTES_IN_PLACE"], toolchain).detail


def test_prove_exits_with_1_for_a_refutation(prove, wrapper):
    status, (unit,), _ = prove(
        texts.REVERSAL,
        options=["--groups", "1"],
        opt=wrapper(f"out = re.sub({XOR!r}, {WRONG_FOR_THE_NEEDLE!r}, out)"),
    )
    assert (status, unit["proof"]["answer"]) == (1, "refuted")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["missing.mlir"], "missing.mlir"),
        (["a.mlir", "size-rank-0"], "is no file"),
        (["a.mlir", "--timeout", "1"], "resource limit"),
        (["--groups", "2"], "go with a file"),
    ],
)
def test_bad_usage_is_explained(words, said, capsys):
    assert main(["prove", *words]) == 2
    assert said in capsys.readouterr().err
