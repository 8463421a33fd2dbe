import gc
import os
import signal

import pytest
from hypothesis import settings

pytest_plugins = [
    "support.browser",
    "support.chains",
    "support.hooks",
    "support.postgres",
    "support.hosted",
    "support.service",
    "support.proxy",
    "support.webhook",
]

# Seeded, so that a failure repeats; and with no deadline, since no test is timed.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job starts with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

_AGENT_SETTINGS = ("CLAUDE", "CODEX", "GEMINI", "OPENCODE", "COPILOT", "APPDATA", "XDG_")
_SETTINGS = (*_AGENT_SETTINGS, "NUKEZ_", "REPLAY_STORE_PATH", "SPONSOR_ADDRESS", "HIRO_API_KEY")
_SLOWEST = ("tests/real_agents/", "tests/test_install.py", "tests/test_light_client.py")


def pytest_collection_modifyitems(items):
    """The slowest files begin first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(_SLOWEST))


def pytest_collection_finish():
    """Most tests run the product in this process, so the collector is set as its commands set it."""
    gc.freeze()
    gc.set_threshold(50_000)


def _isolate(patch, scratch):
    for name in list(os.environ):
        if name.startswith(_SETTINGS):
            patch.delenv(name)
    for folder in ("home", "work"):
        (scratch / folder).mkdir()
    patch.setenv("HOME", str(scratch / "home"))
    patch.setenv("USERPROFILE", str(scratch / "home"))
    patch.setenv("CLAUDE_CONFIG_DIR", str(scratch / "claude"))
    patch.setenv("CLAUDE_CODE_MANAGED_SETTINGS_PATH", str(scratch / "policy"))
    patch.setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", str(scratch / "policy/gemini.json"))
    patch.setenv("CODEX_HOME", str(scratch / "home/.codex"))
    patch.setenv("GEMINI_CLI_HOME", str(scratch / "home"))
    patch.setenv("COPILOT_HOME", str(scratch / "home/.copilot"))
    patch.setenv("NUKEZ_HOME", str(scratch / "nukez"))
    patch.setenv("NUKEZ_URL", "http://127.0.0.1:1")  # never a service that the developer is running
    patch.chdir(scratch / "work")


@pytest.fixture(scope="session", autouse=True)
def _session_scratch(tmp_path_factory):
    """Fixtures wider than one test are kept from the real home folder too."""
    with pytest.MonkeyPatch.context() as patch:
        _isolate(patch, tmp_path_factory.mktemp("session"))
        yield


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """Every test has its own home folder, agents' folders, NUKEZ_HOME and working folder."""
    folder = tmp_path_factory.mktemp("scratch")
    _isolate(monkeypatch, folder)
    return folder
