"""The benchmarks explain themselves, and refuse bad arguments plainly."""

import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"
MISUSES = {
    "conversion_corpus": ("gone.mlir", "gone.mlir: No such"),
    "distinct_types": ("--types -5", "--types"),
    "feedback": ("--surplus 0", "--surplus"),
    "footprint": ("--out out --time nonsense", "nonsense"),
    "mechanical_mutants": ("--out out --known nowhere", "nowhere: no such"),
    "mutation": ("no-such-kernel", "no-such-kernel"),
    "op_coverage": ("no-such-opt", "no-such-opt"),
    "opencl_cost": ("--kernels 0", "--kernels"),
    "planted_faults": ("--out out --known nowhere", "nowhere: no such"),
    "planted_survey": ("--known nowhere", "nowhere: no such"),
    "proving": ("--mlir-opt no-such-opt", "no-such-opt"),
    "recall": ("--out out no-such-fault", "no fault is chosen"),
    "reduction": ("gone.mlir", "gone.mlir: not a file"),
    "reduction_inputs": ("nonsense", "no nonsense"),
    "review": ("--mlir nonsense", "nonsense"),
    "speed": ("types --jobs 0", "--jobs"),
    "steering": ("nowhere", "nowhere: no such"),
    "tensor_speed": ("--batches 0", "--batches"),
}


def test_every_command_is_tried():
    assert {path.stem for path in FOLDER.glob("*.py") if '"__main__"' in path.read_text()} == set(MISUSES)


@pytest.mark.parametrize("name", MISUSES)
def test_a_bad_argument_is_named(name, tmp_path):
    arguments, named = MISUSES[name]
    command = [sys.executable, FOLDER / f"{name}.py", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, named in done.stderr, "Traceback" in done.stderr) == (2, True, False)
