import pytest
from battery.studies import IS_THOROUGH

from bayesift.inference.coefficients import exact


@pytest.fixture(autouse=True)
def short_chains_for_coefficients(monkeypatch):
    """A few mixes use their whole allowance for each model of each fold, which would double the battery's time."""
    if not IS_THOROUGH:
        monkeypatch.setattr(exact, "_SECONDS", 1.5)
