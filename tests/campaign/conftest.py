import pytest
from campaign.toy import Toy

from spvcheck import families


@pytest.fixture
def toy(monkeypatch):
    """A family of words with no fault yet, standing in for every family."""
    family = Toy()
    monkeypatch.setattr(families, "load", family.named)
    return family
