import pytest
from campaign.toy import SETUP, ShuffledPool, Toy

from spvcheck import families
from spvcheck.campaign import replaying
from spvcheck.cli import fuzz, main
from spvcheck.triage.finding import KINDS


@pytest.fixture
def toy(monkeypatch):
    """A family of words with no fault yet, standing in for every family."""
    family = Toy()
    monkeypatch.setattr(families, "load", family.named)
    monkeypatch.setattr(replaying, "PROPERTIES", frozenset(KINDS))
    return family


@pytest.fixture
def command(toy, monkeypatch, capsys):
    """Runs `spvcheck` on the toy family, in this process. Gives the status and standard error."""
    monkeypatch.setattr(fuzz, "LocalPool", lambda setup, jobs: ShuffledPool())
    monkeypatch.setattr(fuzz.options, "setup_from", lambda arguments, **needs: SETUP)
    return lambda *words: (main([*map(str, words)]), capsys.readouterr().err)
