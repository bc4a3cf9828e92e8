import json

import pytest

from spvcheck.campaign import reduction
from spvcheck.cli import main


@pytest.fixture
def check(tmp_path, capsys, monkeypatch, bench):
    """Takes texts, paths and options. Returns the status, the JSON lines and standard error.

    Reducing takes most of the time, so it is done only on request.
    """
    rounds = reduction.MAX_ROUNDS

    def run(*words, opt=bench.mlir.tools.opt, reduced=False):
        monkeypatch.setattr(reduction, "MAX_ROUNDS", rounds if reduced else 0)
        arguments = []
        for number, word in enumerate(words):
            if isinstance(word, bytes) or (isinstance(word, str) and "\n" in word):
                path = tmp_path / f"in{number}.mlir"
                path.write_bytes(word if isinstance(word, bytes) else word.encode())
                word = path
            arguments.append(str(word))
        capsys.readouterr()
        status = main(["check", *arguments, "--json", "--mlir-opt", opt])
        said = capsys.readouterr()
        return status, [json.loads(line) for line in said.out.splitlines()], said.err

    return run
