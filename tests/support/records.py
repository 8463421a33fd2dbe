"""Signing a team's records as a client would, for tests of the rules and of the service."""

import time
import uuid

from nukez_protocol.invites import sign_join_proof
from nukez_protocol.records import Erase, Found, Invite, Join, Plan, Remove, Retire, Share, sign_record
from nukez_protocol.signatures import Ed25519Key

from .samples import Key

AUDIENCE = "http://127.0.0.1"  # a service with no public URL accepts any loopback audience


class Team:
    """Each method signs the next record. `add` makes a record the newest, after passing it to `send`."""

    def __init__(self, admin=None, *, send=None, audience=AUDIENCE, projects="all", nonce=None):
        self.admin, self.audience, self._send = admin or Key(), audience, send
        self.records = []
        found = Found(audience, "Orchard", "lead", projects, nonce or uuid.uuid4().hex)
        self.id = self.add(sign_record(found, self.admin)).team_id

    def add(self, record):
        if self._send:
            self._send(record)
        self.records.append(record)
        return record

    def invite(self, one_time, member="newcomer", role="member", *, by=None, expires_at=None):
        expires_at = int(time.time()) + 3600 if expires_at is None else expires_at
        return self._sign(Invite, by or self.admin, one_time.identity, member, role, expires_at)

    def join(self, key, one_time, projects="all", *, proof=None):
        proof = proof or sign_join_proof(one_time, self.id, key.identity)
        return self._sign(Join, key, one_time.identity, proof, projects)

    def share(self, key, projects, *line):
        return self._sign(Share, key, projects, *[line] * bool(line))

    def remove(self, key, from_index=None, *, by=None):
        return self._sign(Remove, by or self.admin, key.identity, from_index)

    def admit(self, member="newcomer", role="member", projects="all", *, key=None):
        """Invite a key and let it join. Returns the key."""
        key, one_time = key or Key(), Ed25519Key()
        self.add(self.invite(one_time, member, role))
        self.add(self.join(key, one_time, projects))
        return key

    def _sign(self, kind, key, *fields):
        return sign_record(kind(self.audience, self.id, self.records[-1].oev.entry.hex(), *fields), key)


def retire(key, audience=AUDIENCE, **heir):
    return sign_record(Retire(audience, **heir), key)


def erase(key, entries, audience=AUDIENCE, **more):
    return sign_record(Erase(audience, tuple(entry.hex() for entry in entries), **more), key)


def plan(key, number, audience=AUDIENCE, hash="ab" * 32, runs=4):
    return sign_record(Plan(audience, hash, runs, number), key)
