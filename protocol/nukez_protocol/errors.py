"""Everything the protocol refuses. `code` is the stable name that the HTTP API reports.

ProtocolError
├── MalformedJson
├── TooLarge
├── InvalidRequest
├── ContentHashMismatch
├── InvalidSignature
├── InvalidToken
├── InvalidRecord
├── NotAMember
├── StaleRoster
├── InvalidCheckpoint
└── InvalidProof
"""

from typing import ClassVar


class ProtocolError(ValueError):
    code: ClassVar[str] = "invalid_request"


class MalformedJson(ProtocolError):
    code = "malformed_json"


class TooLarge(ProtocolError):
    code = "too_large"


class InvalidRequest(ProtocolError):
    """Well-formed JSON of the wrong shape."""


class ContentHashMismatch(ProtocolError):
    code = "content_hash_mismatch"


class InvalidSignature(ProtocolError):
    code = "invalid_signature"


class InvalidToken(ProtocolError):
    code = "invalid_token"


class InvalidRecord(ProtocolError):
    """A record that is malformed, or that breaks a rule of its kind."""

    code = "invalid_record"


class NotAMember(ProtocolError):
    code = "not_a_member"


class StaleRoster(ProtocolError):
    """A record whose `previous` is not its team's newest record. `newest` is the hex entry of that one."""

    code = "stale_roster"

    def __init__(self, newest: str) -> None:
        super().__init__("previous is not the team's newest record: read the roster again, and sign afresh")
        self.newest = newest


class InvalidCheckpoint(ProtocolError):
    """A signed note or a log key that is malformed, or a note that no trusted key signed."""


class InvalidProof(ProtocolError):
    """A merkle proof that does not lead to the root it should."""
