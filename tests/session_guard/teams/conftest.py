import pytest

from support.teams import Crew


@pytest.fixture
def crew(machine, scratch):
    return Crew(machine, scratch)
