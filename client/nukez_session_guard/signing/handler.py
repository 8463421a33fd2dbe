"""Signing on this machine. Only signatures leave it."""

import time
from collections.abc import Mapping
from typing import Any

from nukez_analysis.snapshot import BehavioralSnapshot
from nukez_protocol import ProtocolError, Signer, Submission, locker_id, sign_read_token, sign_snapshot
from nukez_protocol.signatures import normal_identity

from ..errors import InputError
from ..home.settings import Settings
from .keys import find_key


class SigningHandler:
    """Signs with any object that has an `identity` and `sign(bytes) -> str`, Ed25519 or secp256k1."""

    def __init__(self, keypair: Signer) -> None:
        identity = getattr(keypair, "identity", None)
        if not isinstance(identity, str) or not callable(getattr(keypair, "sign", None)):
            raise InputError(
                "SigningHandler takes a key with `identity` and `sign`, such as Keypair.from_file(path), "
                f"not a {type(keypair).__name__}"
            )
        try:
            self.identity = normal_identity(identity)
        except ProtocolError as error:
            raise InputError(f"the key's identity can't be used: {error}") from None
        self.locker_id = locker_id(self.identity)
        self._keypair = keypair

    def sign(self, message: bytes, /) -> str:
        return self._keypair.sign(message)

    def sign_snapshot(self, snapshot: BehavioralSnapshot | Mapping[str, Any]) -> Submission:
        """Hash and sign a snapshot. The result's `to_dict()` is the body to send."""
        fields = snapshot.to_dict() if isinstance(snapshot, BehavioralSnapshot) else snapshot
        return sign_snapshot(fields, self)

    def read_token(self, url: str, seconds: int = 3600) -> str:
        """A token that opens this signer's locker at the service `url`, and nowhere else."""
        now = int(time.time())
        return sign_read_token(self, url, now, now + seconds)

    def __repr__(self) -> str:
        return f"<SigningHandler {self.identity}>"


def require_key(settings: Settings, if_none: str = "") -> SigningHandler:
    """The configured key, for a command to which a new one would be of no use."""
    if key := find_key(settings):
        return SigningHandler(key)
    raise InputError(
        if_none or f"there is no key in {settings.home}, and so no locker: set NUKEZ_KEY_FILE to yours"
    )
