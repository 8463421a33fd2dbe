"""An invite's one-time key: the code that carries it to a newcomer, and the proof that they hold it."""

import base64
import re
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from .checkpoint import LogKey
from .errors import InvalidRequest, ProtocolError
from .records import TEAM_ID, Join, Projects
from .signatures import Ed25519Key, Signer, check_signature, normal_identity
from .snapshot import is_name
from .tokens import audience

_CODE_PREFIX = "invite_"
_URL = re.compile(r"[!-~]+")


class InviteCode(Struct, frozen=True):
    """All that a newcomer needs in order to join. `encode()` gives the word to send them."""

    url: str
    log_key: str
    team: str
    secret: Annotated[bytes, Meta(min_length=32, max_length=32)]
    projects: Projects

    @property
    def key(self) -> Ed25519Key:
        """The invite's one-time key. It can also sign a team token."""
        return Ed25519Key(self.secret)

    def encode(self) -> str:
        return _CODE_PREFIX + base64.urlsafe_b64encode(msgspec.json.encode(self)).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> Self:
        """Ignores white space, because mail and chat programs wrap long words."""
        word = "".join(text.split())
        try:
            document = base64.urlsafe_b64decode(word.removeprefix(_CODE_PREFIX) + "===")
            code = msgspec.json.decode(document, type=cls)
            LogKey.parse(code.log_key)
            if word.startswith(_CODE_PREFIX) and code._is_well_formed():
                return code
        except (ValueError, RecursionError):
            pass
        raise InvalidRequest(f"this is not an invite code: copy the whole word, from {_CODE_PREFIX} on")

    def _is_well_formed(self) -> bool:
        return bool(
            _URL.fullmatch(self.url)
            and audience(self.url) == self.url
            and TEAM_ID.fullmatch(self.team)
            and (self.projects == "all" or all(map(is_name, self.projects)))
        )

    def __repr__(self) -> str:
        return f"<InviteCode for {self.team}>"  # never the secret


def sign_join_proof(invite_key: Signer, team_id: str, identity: str) -> str:
    """The `proof` with which the key `identity` joins."""
    return invite_key.sign(_join_text(team_id, normal_identity(identity)))


def join_proof_holds(join: Join, identity: str) -> bool:
    try:
        _, normal = check_signature(join.invite, _join_text(join.team, identity), join.proof)
    except ProtocolError:
        return False
    return normal == join.proof


def _join_text(team_id: str, identity: str) -> bytes:
    return f"nukez/join/v1\n{team_id}\n{identity}\n".encode()
