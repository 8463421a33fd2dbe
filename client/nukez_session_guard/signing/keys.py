"""Signing keys, and which one this client uses. No message here ever quotes a key."""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Self

from nukez_protocol import Signer
from nukez_protocol.signatures import Ed25519Key

from ..errors import InputError, StateError
from ..home.damage import parsing
from ..home.files import decode_json, read_text, user_path, write_file
from ..home.settings import Settings

_HEX_SECRET = re.compile(r"0x([0-9a-fA-F]{64})")
_BASE58_PAIR = re.compile(r"[1-9A-HJ-NP-Za-km-z]{64,88}")


class Keypair(Ed25519Key):
    """An Ed25519 key. Its file is the JSON array of 64 numbers that `solana-keygen` writes."""

    def __init__(self, seed: bytes) -> None:
        if not isinstance(seed, bytes) or len(seed) != 32:
            raise InputError("Keypair takes a 32-byte seed: use Keypair.from_file or Keypair.generate")
        super().__init__(seed)

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(32))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        file = user_path(path)
        return cls._from_numbers(decode_json(read_text(file), file), file)

    @classmethod
    def _from_numbers(cls, numbers: object, name: object) -> Self:
        if not (
            isinstance(numbers, list)
            and len(numbers) == 64
            and all(type(number) is int and 0 <= number <= 255 for number in numbers)
        ):
            raise InputError(f"{name} is not a key: it should hold 64 numbers, as `nukez keygen` writes")
        key = cls(bytes(numbers[:32]))
        if key._numbers() != numbers:
            raise InputError(f"{name} is damaged: its public half doesn't match its secret half; restore it")
        return key

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that only its owner can read. Raises FileExistsError rather than replace one."""
        text = json.dumps(self._numbers(), separators=(",", ":")) + "\n"
        write_file(user_path(path), text.encode(), replace=False)

    def _numbers(self) -> list[int]:
        return [*self.secret, *bytes(self._key.verify_key)]

    def __repr__(self) -> str:
        return f"<Keypair {self.identity}>"


class _Secp256k1Key:
    """An Ethereum-style key, which signs as EIP-191 `personal_sign` does."""

    def __init__(self, secret: str, name: object) -> None:
        try:
            from eth_keys.datatypes import PrivateKey
        except ImportError:
            from ..home.installation import without_secp256k1

            raise without_secp256k1() from None

        match = _HEX_SECRET.fullmatch("0x" + secret.removeprefix("0x"))
        try:
            self._secret = PrivateKey(bytes.fromhex(match[1]) if match else b"")
        except Exception:  # eth-keys and its back ends each have their own errors
            raise InputError(f"{name} is not a secp256k1 key: it should be 0x and 64 hex digits") from None
        self.identity: str = self._secret.public_key.to_address()

    def sign(self, message: bytes, /) -> str:
        return self._secret.sign_msg(b"\x19Ethereum Signed Message:\n%d%b" % (len(message), message)).to_hex()


def key_path(settings: Settings) -> Path:
    return settings.key_file or settings.home / "key.json"


def find_key(settings: Settings) -> Signer | None:
    """NUKEZ_KEY, else NUKEZ_KEY_FILE, else our own key, or None if that has not been made yet."""
    if settings.key:
        return _parse_key(settings.key, "NUKEZ_KEY")
    path = key_path(settings)
    if path.exists():
        with contextlib.nullcontext() if settings.key_file else parsing(path):
            return read_key(path)
    if settings.key_file:  # a new key in its place would silently start a new locker
        raise InputError(f"the key file {path} doesn't exist: fix NUKEZ_KEY_FILE, or run `nukez keygen`")
    return None


def load_key(settings: Settings) -> Signer:
    """The configured key. Our own is made on first use."""
    while (key := find_key(settings)) is None:
        try:
            with contextlib.suppress(FileExistsError):  # another process made it first
                Keypair.generate().save(key_path(settings))
            key_path(settings).stat()
        except OSError as error:
            raise StateError(
                f"can't make a key in {settings.home}: {error.strerror}; check NUKEZ_HOME"
            ) from error
    return key


def read_key(path: Path) -> Signer:
    return _parse_key(read_text(path), path)


def _parse_key(text: str, name: object) -> Signer:
    text = text.removeprefix("\ufeff").strip()
    if text.startswith("0x"):
        return _Secp256k1Key(text, name)
    if _BASE58_PAIR.fullmatch(text):  # as wallets export it
        return Keypair._from_numbers(_base58_numbers(text), name)
    document = decode_json(text, name) if text[:1] in ("", "[", "{") else None
    if isinstance(document, dict) and isinstance(document.get("private_key"), str):
        return _Secp256k1Key(document["private_key"], name)
    return Keypair._from_numbers(document, name)


def _base58_numbers(text: str) -> list[int] | None:
    from solders.signature import Signature  # any 64 bytes; solders' Keypair panics on bad input

    try:
        return list(bytes(Signature.from_string(text)))
    except ValueError:
        return None
