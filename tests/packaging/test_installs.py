"""A wheel and a git install both work away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True, **options)


def wheel(folder):
    """Built from the source distribution, which has no symbolic links to lean on."""
    built = run("-m", "build", "--outdir", folder, ROOT)
    assert built.returncode == 0, built.stdout + built.stderr
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(
    "source",
    [wheel, pytest.param(lambda folder: f"git+file://{ROOT}", marks=pytest.mark.slow)],
    ids=["wheel", "git"],
)
def test_an_install_fuzzes(source, tmp_path):
    site = tmp_path / "site"
    installed = run("-m", "pip", "install", "--no-deps", "--target", site, source(tmp_path / "dist"))
    assert installed.returncode == 0, installed.stderr
    assert sorted(path.name for path in site.iterdir() if "dist-info" not in path.name) == ["bin", "spvcheck"]
    templates = [
        sorted(path.relative_to(top) for path in top.glob("spvcheck/render/templates/**/*.*"))
        for top in (site, ROOT)
    ]
    assert templates[0] == templates[1] != []
    assert (site / "spvcheck/tools/fork_server.c").exists()

    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    where = run("-c", "import spvcheck.oracles.verdict as one; print(one.__file__)", **options)
    assert Path(where.stdout.strip()).is_relative_to(site)
    arguments = ["--subject=reference", "--cases=16", "--no-prove", "--seed=1", "--jobs=1", "--out=out"]
    fuzzed = run(site / "bin/spvcheck", "fuzz", *arguments, **options)
    assert fuzzed.returncode == 0, fuzzed.stderr
    assert json.loads((tmp_path / "out/summary.json").read_text())["executed"] > 0
