"""Marks stand for erased sessions, so that every machine with the key knows what never to send again.

An `erase` record holds its sessions' marks sealed. Without the key, a guess at an id can't be tested.
"""

import base64
from collections.abc import Iterable
from hashlib import sha256

from nacl.exceptions import CryptoError

from .signatures import Signer, normal_identity, normal_signature

ID_PART_BYTES = 8
MARK_BYTES = 12


def session_mark(project_id: str, session_id: str) -> bytes:
    """It begins with the id's part, so a session can be recognized under another project's name."""
    return sha256(session_id.encode()).digest()[:ID_PART_BYTES] + project_part(project_id)


def project_part(project_id: str) -> bytes:
    return sha256(project_id.encode()).digest()[: MARK_BYTES - ID_PART_BYTES]


class MarkSeal:
    """The secret is a signature that is never sent, so any signer that repeats its signatures has one."""

    def __init__(self, signer: Signer) -> None:
        from nacl.secret import SecretBox

        identity = normal_identity(signer.identity)
        signature = normal_signature(identity, signer.sign(f"nukez/marks/v1\n{identity}\n".encode()))
        self._box = SecretBox(sha256(signature.encode()).digest())

    def seal(self, marks: Iterable[bytes], nonce: bytes | None = None) -> str:
        return base64.b64encode(self._box.encrypt(b"".join(sorted(marks)), nonce)).decode()

    def open(self, sealed: str) -> set[bytes] | None:
        """None if this key did not seal them."""
        try:
            joined = self._box.decrypt(base64.b64decode(sealed))
        except (CryptoError, ValueError):
            return None
        return {joined[at : at + MARK_BYTES] for at in range(0, len(joined), MARK_BYTES)}
