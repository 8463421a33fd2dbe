"""Sessions' set-ups. Their names stay on this machine, and a snapshot gets only keyed hashes of them."""

import hmac
import secrets
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from nukez_analysis.setups import HASHED_PARTS, INSTRUCTIONS, MCP_SERVERS, PLAIN_PARTS, SKILLS, changed_parts
from nukez_analysis.snapshot import BehavioralSnapshot

from ..home.files import write_file
from ..measure.setup import Items, Setup

_SECRET_FILE = "setup.secret"
_SECRET_BYTES = 32
_JUST_NOW_SECONDS = 120
_FIRST_CALLS = 3
_KINDS = {INSTRUCTIONS: "", MCP_SERVERS: "MCP server ", SKILLS: "skill "}


class KeptSetup(msgspec.Struct, omit_defaults=True):
    """The two sources describe one set-up differently, so a part is only compared with one of its own."""

    in_transcript: Setup = {}
    on_disk: Setup | None = None  # None unless the session was seen as it began

    @classmethod
    def decode(cls, stored: bytes) -> "KeptSetup":
        return msgspec.msgpack.decode(stored, type=cls) if stored else cls()

    def part(self, name: str) -> tuple[str, Items] | None:
        """Its source, and its items."""
        if name in self.in_transcript:
            return "transcript", self.in_transcript[name]
        return ("disk", self.on_disk[name]) if self.on_disk and name in self.on_disk else None


class SetupChange(Struct, frozen=True):
    part: str  # one of HASHED_PARTS or PLAIN_PARTS
    name: str  # of the file, the server or the skill. For a setting, its new value
    how: Literal["added", "removed", "changed"]
    before: str = ""  # a setting's old value

    def __str__(self) -> str:
        if self.part in PLAIN_PARTS:
            return f"{self.part.replace('_', ' ')} changed from {self.before} to {self.name}"
        return f"{_KINDS[self.part]}{self.name} {'' if self.how == 'changed' else 'was '}{self.how}"


class Fingerprinter:
    """Its key is a secret of this machine's own, so that nobody else can test a guess at a name or a text."""

    def __init__(self, home: Path) -> None:
        self._file = home / _SECRET_FILE

    def fingerprint(self, agent: str, setup: KeptSetup) -> dict[str, str] | None:
        """A snapshot's `setup`."""
        hashes = {}
        for name in HASHED_PARTS:
            if part := setup.part(name):
                scope, items = (agent, name, part[0]), sorted(part[1].items())
                hashes[name] = f"{self._hash(scope)[:6]}:{self._hash((scope, items))[:16]}"
        return hashes or None

    def _hash(self, value: object) -> str:
        return hmac.digest(self._secret, msgspec.msgpack.encode(value), "sha256").hex()

    @cached_property
    def _secret(self) -> bytes:
        """Only the process that is writing to history.db asks, so no two can make one at once."""
        if not self._file.exists() or self._file.stat().st_size < 2 * _SECRET_BYTES:
            write_file(self._file, secrets.token_hex(_SECRET_BYTES).encode())
        return self._file.read_bytes()


def is_beginning(snapshot: BehavioralSnapshot, now: float) -> bool:
    """Whether the disk still shows what the session began with. Its first prompt may come late."""
    has_barely_worked = snapshot.total_tool_calls <= _FIRST_CALLS or now - snapshot.start < _JUST_NOW_SECONDS
    return has_barely_worked and abs(now - snapshot.timestamp) < _JUST_NOW_SECONDS


def name_changes(
    before: tuple[BehavioralSnapshot, KeptSetup], after: tuple[BehavioralSnapshot, KeptSetup]
) -> list[SetupChange]:
    plain = [part for part in changed_parts(before[0], after[0]) if part in PLAIN_PARTS]
    changes = []
    for part in HASHED_PARTS:
        old, new = before[1].part(part), after[1].part(part)
        if old and new and old[0] == new[0]:
            for name in sorted({name for name, _ in old[1].items() ^ new[1].items()}):
                if name in old[1] and name in new[1]:
                    changes.append(SetupChange(part, name, "changed"))
                else:
                    changes.append(SetupChange(part, name, "added" if name in new[1] else "removed"))
    return changes + [
        SetupChange(part, after[0].agent[part], "changed", before[0].agent[part]) for part in plain
    ]
