import inspect
import json

import pytest

from spvcheck.cli import main
from spvcheck.oracles import theorems
from spvcheck.reference import layout, packing


def rows(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_every_theorem_is_proved(capsys):
    assert main(["prove", "--json", "--timeout", "5m"]) == 0
    found = {row["theorem"]: row["outcome"] for row in rows(capsys)}
    assert set(found.values()) == {"proved"}
    assert {"size-rank-0", "size-rank-4", "packed-store-i2", "packed-store-i16"} <= found.keys()


@pytest.mark.parametrize(
    ("module", "function", "old", "new", "theorem"),
    [
        (layout, "extent", "offset + 1", "offset", "size-rank-0"),
        (layout, "extent", "(size - 1) * stride", "(size - 1)", "size-rank-1"),
        (layout, "slots", " + (slot_bits - 1)", "", "size-rank-1"),
        (layout, "array_length", "larger(needed, customary)", "customary", "size-rank-2"),
        (packing, "locate", "per_word * bits", "per_word", "packed-store-i4"),
        (packing, "store_masks", "(value & ones)", "value", "packed-store-i8"),
        (packing, "store_masks", "~(low << shift)", "~low", "packed-store-i16"),
    ],
)
def test_breaking_the_code_breaks_the_proof(monkeypatch, capsys, module, function, old, new, theorem):
    source = inspect.getsource(getattr(module, function))
    assert old in source
    names = dict(vars(module))
    exec(source.replace(old, new), names)
    theorems.theorems()  # Finds the widths while the code is still whole.
    monkeypatch.setattr(module, function, names[function])
    assert main(["prove", "--json", theorem]) == 1
    (row,) = rows(capsys)
    assert row["outcome"] == "refuted"
    assert "bits" in row["counterexample"]


def test_a_query_that_runs_out_of_time_is_inconclusive(monkeypatch, capsys):
    x, y, z = theorems.z3.Ints("x y z")
    hard = theorems.Claim({}, (x > 0, y > 0, z > 0), x * x * x + y * y * y != z * z * z, {})
    monkeypatch.setattr(theorems, "theorems", lambda: [theorems.Theorem("cubes", "", lambda: iter([hard]))])
    assert main(["prove", "--json", "--timeout", "0.05s"]) == 3
    assert rows(capsys)[0]["outcome"] == "inconclusive"


def test_a_misspelt_theorem_is_bad_input(capsys):
    assert main(["prove", "size-rank4"]) == 2
    assert "did you mean 'size-rank-4'" in capsys.readouterr().err
