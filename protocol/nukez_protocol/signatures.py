"""Ed25519 and secp256k1 identities and signatures: their normal forms, and checking them.

This package loads libsodium on first use, so a command that signs and checks nothing starts without it.
"""

import base64
import os
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Protocol

from nacl.exceptions import BadSignatureError

from .errors import InvalidRequest, InvalidSignature

if TYPE_CHECKING:
    from solders.pubkey import Pubkey
    from solders.signature import Signature

_ADDRESS = re.compile(r"0[xX]([0-9a-fA-F]{40})")
_HEX_KEY = re.compile(r"(?:0[xX])?([0-9a-fA-F]{64})")
_HEX_SIGNATURE = re.compile(r"(?:0[xX])?([0-9a-fA-F]{128})")
_BASE64_SIGNATURE = re.compile(r"[A-Za-z0-9+/]{86}==")
_RECOVERABLE_SIGNATURE = re.compile(r"(?:0[xX])?([0-9a-fA-F]{130})")

_SECP256K1_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
_MISMATCH = "the signature is not signer_identity's over the signed text: sign the text itself, not its hash"


class Signer(Protocol):
    """Anything that signs for one identity. Both strings may be in any accepted spelling."""

    @property
    def identity(self) -> str: ...

    def sign(self, message: bytes, /) -> str: ...


class Ed25519Key:
    """A `Signer` made from a 32-byte secret, by default a new one."""

    def __init__(self, secret: bytes | None = None) -> None:
        from nacl.signing import SigningKey

        self.secret = secret or os.urandom(32)
        self._key = SigningKey(self.secret)
        self.identity = ed25519_identity(bytes(self._key.verify_key))

    def sign(self, message: bytes, /) -> str:
        return ed25519_signature(self._key.sign(message).signature)


def normal_identity(identity: str) -> str:
    """Base58 for an Ed25519 key, lower-case `0x` hex for a secp256k1 address."""
    return _read_identity(identity)[0]


def normal_signature(identity: str, signature: str) -> str:
    """The one spelling of a signature by `identity`. Does not check it."""
    if normal_identity(identity).startswith("0x"):
        return "0x" + _read_recoverable(signature).hex()
    return _read_ed25519(signature)[0]


def check_signature(identity: str, message: bytes, signature: str) -> tuple[str, str]:
    """Raise unless `identity` signed `message`. Returns the identity and the signature in normal form."""
    identity, key = _read_identity(identity)
    if identity.startswith("0x"):
        raw = _read_recoverable(signature)
        if _recover_address(message, raw) != key:
            raise InvalidSignature(_MISMATCH)
        return identity, "0x" + raw.hex()
    signature, raw = _read_ed25519(signature)
    if not ed25519_holds(key, message, raw):
        raise InvalidSignature(_MISMATCH)
    return identity, signature


def ed25519_holds(key: bytes, message: bytes, signature: bytes) -> bool:
    import nacl.bindings

    if len(key) != 32 or len(signature) != 64:
        return False
    try:
        nacl.bindings.crypto_sign_open(signature + message, key)
    except BadSignatureError:
        return False
    return True


def ed25519_identity(key: bytes) -> str:
    """The normal form of a 32-byte public key."""
    return str(_base58_types()[0](key))


def ed25519_signature(signature: bytes) -> str:
    """The normal form of a 64-byte signature."""
    return str(_base58_types()[1].from_bytes(signature))


@cache
def _base58_types() -> "tuple[type[Pubkey], type[Signature]]":
    # solders has a fast base58, but is a chain library: importing this package must not load it.
    from solders.pubkey import Pubkey
    from solders.signature import Signature

    return Pubkey, Signature


@lru_cache(maxsize=4096)
def _read_identity(identity: str) -> tuple[str, bytes]:
    if match := _ADDRESS.fullmatch(identity):
        return "0x" + match[1].lower(), bytes.fromhex(match[1])
    if match := _HEX_KEY.fullmatch(identity):
        key = bytes.fromhex(match[1])
        return ed25519_identity(key), key
    try:
        return identity, bytes(_base58_types()[0].from_string(identity))
    except ValueError:
        raise InvalidRequest(
            "signer_identity must be an Ed25519 key (32 bytes in base58 or hex) or a 0x address"
        ) from None


def _read_ed25519(signature: str) -> tuple[str, bytes]:
    if match := _HEX_SIGNATURE.fullmatch(signature):
        raw = bytes.fromhex(match[1])
    elif signature.endswith("==") and _BASE64_SIGNATURE.fullmatch(signature):
        raw = base64.b64decode(signature)
    else:
        try:
            return signature, bytes(_base58_types()[1].from_string(signature))
        except ValueError:
            raise InvalidSignature("an Ed25519 signature must be 64 bytes in base58, hex or base64") from None
    return ed25519_signature(raw), raw


def _read_recoverable(signature: str) -> bytes:
    match = _RECOVERABLE_SIGNATURE.fullmatch(signature)
    if not match:
        raise InvalidSignature("a secp256k1 signature must be 0x and 130 hex digits (r, s, v)")
    raw = bytes.fromhex(match[1])
    if raw[64] not in (0, 1, 27, 28):
        raise InvalidSignature("the signature's v must be 27 or 28 (or 0 or 1)")
    # Anyone can turn s into its twin, which would give one statement a second receipt.
    if int.from_bytes(raw[32:64]) > _SECP256K1_ORDER // 2:
        raise InvalidSignature("the signature has a high s: use its low-s form")
    return raw[:64] + bytes([27 + raw[64] % 27])


def _recover_address(message: bytes, signature: bytes) -> bytes | None:
    """Who signed `message` with EIP-191 `personal_sign`, if anyone."""
    from eth_keys.datatypes import Signature as Recoverable
    from eth_keys.exceptions import BadSignature

    prefixed = b"\x19Ethereum Signed Message:\n%d%b" % (len(message), message)
    try:
        recoverable = Recoverable(signature[:64] + bytes([signature[64] - 27]))
        return bytes(recoverable.recover_public_key_from_msg(prefixed).to_canonical_address())
    except (BadSignature, ValueError):
        return None
