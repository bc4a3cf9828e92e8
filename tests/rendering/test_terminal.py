"""What `fuzz`, `merge` and `report` print at their end."""

from pathlib import Path

import pytest
from rendering import samples
from rich.console import Console

from spvcheck.cli import display
from spvcheck.oracles.verdict import Failure
from spvcheck.triage.finding import KINDS, ranked


@pytest.mark.parametrize("others", [0, 1, 2, 3])
def test_the_summary_of_many_findings_fits_a_screen(monkeypatch, capsys, others):
    findings = [
        samples.written(Failure(kind, "p", "", ""), id=f"{kind}-{count}", title="long " * 30, count=count)
        for kind in KINDS
        for count in range(1, 11)
    ]
    stored = samples.summary(findings, fixed=findings)
    stored |= {
        name: stored["fixed"] * (at < others) for at, name in enumerate(("fixed", "now_rejected", "untried"))
    }
    for name in ("kernels", "modules", "tensors"):
        stored["families"][name], stored["cases"][name] = stored["families"]["types"], 50
    stored["proofs"] = {"proved": 9}
    monkeypatch.setattr(display, "console", lambda: Console(width=80, markup=False))
    display._print_campaign(Path("out"), stored, ranked(findings))
    said = capsys.readouterr().out
    lines = said.splitlines()
    assert len(lines) <= 24, said
    assert lines[2] == "  out/findings/wrong-result-10"
    assert "New by kind: 10 wrong-result, 10 crash, 10 hang" in said
    assert lines[-1] == "Report: out/index.html"
