"""The service's key files. A generated one is readable by its owner alone, and is never replaced."""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nacl.signing import SigningKey

from .errors import SetupError


def read_key_file(path: Path, generate: Callable[[], str] | None = None) -> str:
    """The text of a key file. If there is none, `generate` makes it."""
    try:
        if generate and not path.exists():
            _create(path, generate())
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(4096).strip()  # more than any key, in case a large file was named
    except OSError as error:
        raise SetupError(f"can't use the key file {path}: {error.strerror}") from None


def load_ed25519_seed(path: Path, *, create: bool) -> bytes:
    """The seed in a Solana JSON key file: 64 numbers, the seed and then its public key."""
    text = read_key_file(path, _new_ed25519_key if create else None)
    try:
        numbers = json.loads(text)
        raw = bytes(numbers) if isinstance(numbers, list) else b""
    except (ValueError, TypeError):
        raw = b""
    if len(raw) != 64:
        raise SetupError(f"{path} is not a key file: it must be a JSON list of 64 bytes, as Solana writes")
    if bytes(SigningKey(raw[:32]).verify_key) != raw[32:]:
        raise SetupError(f"{path} is damaged, since its two halves don't match: restore it from a backup")
    return raw[:32]


def _new_ed25519_key() -> str:
    key = SigningKey.generate()
    return json.dumps(list(bytes(key) + bytes(key.verify_key)))


def _create(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(text + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):  # another process made it first, and its key stands
            path.hardlink_to(draft.name)
    # The database is about to remember this key, so its name must outlive a power cut too.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
