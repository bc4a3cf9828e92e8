import json

import pytest

from spvcheck.cli import main
from spvcheck.reduce import reducer


@pytest.fixture
def check(tmp_path, capsys, monkeypatch, toolchain):
    """Takes texts, paths and options. Returns the status, the JSON lines and standard error.

    Reducing takes most of the time, so it is done only on request.
    """
    rounds = reducer.MAX_ROUNDS

    def run(*words, opt=toolchain.mlir.tools.opt, reduced=False):
        monkeypatch.setattr(reducer, "MAX_ROUNDS", rounds if reduced else 0)
        arguments = []
        for number, word in enumerate(words):
            if isinstance(word, bytes) or (isinstance(word, str) and "\n" in word):
                path = tmp_path / f"in{number}.mlir"
                path.write_bytes(word if isinstance(word, bytes) else word.encode())
                word = path
            arguments.append(str(word))
        capsys.readouterr()
        status = main(["check", "--reduce-time=1h", *arguments, "--json", "--mlir-opt", opt])
        said = capsys.readouterr()
        return status, [json.loads(line) for line in said.out.splitlines()], said.err

    return run
