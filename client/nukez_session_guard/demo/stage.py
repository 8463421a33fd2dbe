"""A real service and an empty home in a scratch folder, all gone afterwards."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from ..errors import ServiceError
from ..home.settings import Settings, load_settings, save_settings

_START_SECONDS = 120.0
_STOP_SECONDS = 10.0


@contextmanager
def stage() -> Iterator[Settings]:
    """Until this ends, the process sees none of the user's settings, keys or transcripts."""
    with tempfile.TemporaryDirectory(prefix="nukez-demo-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        environment = {
            key: value for key, value in os.environ.items() if not key.upper().startswith("NUKEZ_")
        }
        environment |= {
            "NUKEZ_HOME": str(folder / "client"),
            "NUKEZ_DATA_DIR": str(folder / "service"),
            "NUKEZ_RATE_LIMIT": "0",
            "CLAUDE_CONFIG_DIR": str(folder / "claude"),
            "NO_PROXY": "127.0.0.1",
        }
        with patch.dict(os.environ, environment, clear=True), _service(folder) as url:
            save_settings(folder / "client", url=url)
            yield load_settings()


@contextmanager
def empty_home(settings: Settings) -> Iterator[None]:
    """On the stage, be someone else: with no key, no receipt and no pinned service."""
    home = settings.home.with_name("stranger")
    with patch.dict(os.environ, NUKEZ_HOME=str(home), NUKEZ_URL=settings.url):
        yield


@contextmanager
def _service(folder: Path) -> Iterator[str]:
    """A process of its own, since the client may hold nothing of the service."""
    log = folder / "service.log"
    command = [sys.executable, "-P", "-m", "nukez_agent", "serve", "--port", "0", "--chain-port", "0"]
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        yield _announced_url(process, log)
    finally:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _announced_url(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        ended = process.poll() is not None
        said = log.read_text(errors="replace")
        if match := re.search(r"serving at (\S+)\n", said):
            return match[1]
        if ended or time.monotonic() > deadline:
            last_words = said.strip().rpartition("\n")[2] or "it said nothing"
            raise ServiceError(f"the demo's service did not start ({last_words}): try `nukez-agent serve`")
        time.sleep(0.05)
