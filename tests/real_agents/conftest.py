import pytest

from support.sandbox import Sandbox


@pytest.fixture
def sandbox(scratch):
    with Sandbox(scratch / "sandbox") as sandbox:
        yield sandbox
