"""The log's signed head, as a C2SP signed note, and the keys that sign and check it."""

import base64
import hmac
import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from .errors import InvalidCheckpoint
from .merkle import HASH_SIZE
from .signatures import ed25519_holds

ORIGIN = re.compile(r"[!-*,-~]{1,100}")  # printable ASCII without space or +

_ED25519 = b"\x01"
_SIZE = re.compile(r"0|[1-9][0-9]{0,18}")
_SIGNATURE_LINE = re.compile(r"— ([^\s+]+) (\S+)")
_FORBIDDEN = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")
_MAX_SIGNATURES = 100


@dataclass(frozen=True, slots=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes


@dataclass(frozen=True, slots=True)
class LogKey:
    """A log's public key, under its origin. `str()` gives the form that C2SP tools read."""

    origin: str
    public_key: bytes

    def __post_init__(self) -> None:
        if not ORIGIN.fullmatch(self.origin):
            raise InvalidCheckpoint("an origin is 1 to 100 printable ASCII characters, with no space or +")
        if len(self.public_key) != 32:
            raise InvalidCheckpoint("a log key holds a 32-byte Ed25519 key")

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = text.strip().split("+", 2)  # the base64 may hold more
        if len(parts) != 3 or not (raw := _decode(parts[2], "the log key")).startswith(_ED25519):
            raise InvalidCheckpoint("a log key is written origin+key id+base64 key")
        key = cls(parts[0], raw[1:])
        if key.key_id.hex() != parts[1].lower():
            raise InvalidCheckpoint("the log key's id does not match its origin and key: copy it whole")
        return key

    @property
    def key_id(self) -> bytes:
        return sha256(self.origin.encode() + b"\n" + _ED25519 + self.public_key).digest()[:4]

    def __str__(self) -> str:
        return f"{self.origin}+{self.key_id.hex()}+{_encode(_ED25519 + self.public_key)}"


class LogSigner:
    """Signs checkpoints for one origin."""

    def __init__(self, origin: str, seed: bytes) -> None:
        from nacl.signing import SigningKey

        self._secret = SigningKey(seed)
        self.key = LogKey(origin, bytes(self._secret.verify_key))

    def sign(self, size: int, root: bytes) -> str:
        text = f"{self.key.origin}\n{size}\n{_encode(root)}\n"
        signature = self._secret.sign(text.encode()).signature
        return f"{text}\n— {self.key.origin} {_encode(self.key.key_id + signature)}\n"

    def keyed_hash(self, message: bytes) -> bytes:
        """A hash that only the holder of the log's secret can compute, under whatever origin."""
        return hmac.digest(bytes(self._secret), message, "sha256")


def read_checkpoint(note: str) -> Checkpoint:
    """What a note claims, whoever signed it. Lines after the root are extensions, and are ignored."""
    lines = _split_note(note)[0].split("\n")
    if len(lines) < 4 or not ORIGIN.fullmatch(lines[0]) or not _SIZE.fullmatch(lines[1]):
        raise InvalidCheckpoint("a checkpoint starts with three lines: origin, size and root")
    root = _decode(lines[2], "the checkpoint's root")
    if len(root) != HASH_SIZE:
        raise InvalidCheckpoint(f"the checkpoint's root is not {HASH_SIZE} bytes long")
    return Checkpoint(lines[0], int(lines[1]), root)


def check_checkpoint(note: str, keys: Iterable[LogKey]) -> tuple[Checkpoint, LogKey]:
    """Raise unless one of `keys` signed the note for its own origin. Returns the claim and that key."""
    checkpoint = read_checkpoint(note)
    return checkpoint, check_note(note, [key for key in keys if key.origin == checkpoint.origin])


def check_note(note: str, keys: Iterable[LogKey]) -> LogKey:
    """The first of `keys` that signed the note. Every signature of theirs must hold; others are ignored."""
    text, signatures = _split_note(note)
    known = {(key.origin, key.key_id): key for key in keys}
    signers = []
    for name, signature in signatures:
        if key := known.get((name, signature[:4])):
            if not ed25519_holds(key.public_key, text.encode(), signature[4:]):
                raise InvalidCheckpoint(f"the signature of {key.origin} does not match the checkpoint")
            signers.append(key)
    if not signers:
        raise InvalidCheckpoint("no trusted log key signed the checkpoint")
    return signers[0]


def _split_note(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    text, blank, block = note.rpartition("\n\n")
    if not blank or not block.endswith("\n") or _FORBIDDEN.search(note):
        raise InvalidCheckpoint("a signed note is text, an empty line, then signature lines")
    lines = block[:-1].split("\n")
    if len(lines) > _MAX_SIGNATURES:
        raise InvalidCheckpoint(f"the note has more than {_MAX_SIGNATURES} signatures")
    signatures = []
    for line in lines:
        match = _SIGNATURE_LINE.fullmatch(line)
        if not match:
            raise InvalidCheckpoint("a signature line is a dash (U+2014), a name and base64")
        signatures.append((match[1], _decode(match[2], "a signature")))
    return text + "\n", signatures


def _encode(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def _decode(text: str, what: str) -> bytes:
    try:
        raw = base64.b64decode(text, validate=True)
    except ValueError:
        raw = None
    if raw is None or _encode(raw) != text:
        raise InvalidCheckpoint(f"{what} is not standard base64")
    return raw
