import pytest

from nukez_session_guard.cli.reports import verdict as verdict_report
from support.liar import Liar
from support.machines import Machine


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A loaded machine must not pass for a service that is down."""
    monkeypatch.setattr(verdict_report, "REFRESH_SECONDS", 120.0)


@pytest.fixture
def alone(scratch):
    """A machine with no service."""
    return Machine(scratch / "nukez")


@pytest.fixture
def liar(service):
    with Liar(service.url) as proxy:
        yield proxy


@pytest.fixture
def machine(scratch, liar):
    """A machine that reaches the real service through the liar, which begins honest."""
    return Machine(scratch / "nukez", liar.url)
