"""Reading files as people save them, and writing them so that a crash leaves the old or the new."""

import codecs
import os
import re
import secrets
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from nukez_protocol import ProtocolError
from nukez_protocol.jsontext import parse_json

from ..errors import InputError

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
# Each form of key file that `signing/keys.py` reads.
_KEY = re.compile(
    r'\[(\s*\d+\s*,){63}\s*\d+\s*]|0x[0-9a-fA-F]{64}|[1-9A-HJ-NP-Za-km-z]{64,88}|\{.*"private_key"\s*:\s*".*}',
    re.DOTALL,
)
_LARGEST_KEY_FILE = 4096
_LARGEST_TEXT_MIB = 16


def user_path(name: str | os.PathLike[str]) -> Path:
    """With `~` expanded as a shell does it: `~x.json` stays as it is, unless a user is called that."""
    return Path(os.path.expanduser(name))


def decode_text(data: bytes, name: object) -> str:
    """UTF-8 with or without a byte-order mark, or the UTF-16 that PowerShell's `>` writes."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text (byte {error.start}): save it as UTF-8") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read((_LARGEST_TEXT_MIB << 20) + 1)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    if len(data) > _LARGEST_TEXT_MIB << 20:
        raise InputError(f"{path} is over {_LARGEST_TEXT_MIB} MiB, which no key, task or settings file is")
    return decode_text(data, path)


def decode_json(text: str, name: object, *, unique: bool = False) -> Any:
    if not text.strip():
        raise InputError(f"{name} is empty: it should hold JSON")
    try:
        return parse_json(text.encode(), unique=unique)
    except ProtocolError as error:
        raise InputError(f"{name} is {error}") from None


def read_json(path: Path) -> Any:
    return decode_json(read_text(path), path)


def refuse_key_file(path: Path) -> None:
    """Call before writing to a path that the user has named."""
    if _holds_key(path):
        raise InputError(f"{path} holds a key, which is never overwritten: choose another name")


def _holds_key(path: Path) -> bool:
    with suppress(OSError, InputError):
        return (
            path.is_file()
            and path.stat().st_size <= _LARGEST_KEY_FILE
            and bool(_KEY.fullmatch(read_text(path).strip()))
        )
    return False


def write_file(path: Path, data: bytes, *, private: bool = True, replace: bool = True) -> None:
    """Write all of `data` or nothing. Without `replace`, an existing file raises FileExistsError.

    A file that is not `private` keeps the mode that it has, and a new one gets what the umask allows.
    """
    path = path.resolve()  # a link, as dotfile managers make, stays a link
    if replace:
        refuse_key_file(path)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(8)}")
    descriptor = os.open(draft, _NEW_FILE, 0o600 if private else 0o666)
    try:
        if not private:
            with suppress(FileNotFoundError):
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        if replace:
            draft.replace(path)
        else:
            path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)
