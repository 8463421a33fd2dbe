"""Pinned service keys, and the last checkpoint seen under each.

A service's keys are pinned when it is first met. After that only `nukez trust` adds one, and none is removed.
"""

import sqlite3
from typing import TYPE_CHECKING

from msgspec import Struct

from nukez_protocol import LogKey, ProtocolError, check_checkpoint
from nukez_protocol.documents import ChainInfo, WellKnown
from nukez_protocol.tokens import is_loopback

from ..errors import InputError, ServiceError, UntrustedKeyError
from ..home.database import Database
from ..home.settings import Settings

if TYPE_CHECKING:
    from ..service.client import ServiceClient

_MIGRATIONS = [
    [
        """CREATE TABLE log_keys (
            service TEXT NOT NULL, key TEXT NOT NULL, first_use INTEGER NOT NULL, UNIQUE (service, key))""",
        """CREATE TABLE anchor_signers (
            service TEXT NOT NULL, chain TEXT NOT NULL, signer TEXT NOT NULL, first_use INTEGER NOT NULL,
            rpc_url TEXT, UNIQUE (service, chain, signer))""",
        "CREATE TABLE last_seen (key TEXT PRIMARY KEY, checkpoint TEXT NOT NULL)",
    ]
]


class LogPin(Struct, frozen=True):
    service: str
    key: LogKey
    first_use: bool
    """Nobody has confirmed it with `nukez trust`."""


class SignerPin(Struct, frozen=True):
    service: str
    chain: str
    signer: str
    first_use: bool
    rpc_url: str | None
    """The advertised node, if it and the service are both on loopback."""


class Pins:
    def __init__(self, settings: Settings, log_key: str | None = None) -> None:
        self._database = Database(settings.home / "trust.db", _MIGRATIONS)
        named = settings.log_key if log_key is None else log_key
        try:
            self.named_key = None if named is None else LogKey.parse(named)
        except ProtocolError as error:
            raise InputError(f"--log-key or NUKEZ_LOG_KEY can't be used: {error}") from None

    def log_keys(self, service: str | None = None) -> list[LogKey]:
        """The keys to believe for one service, or for any. A key that the user named stands alone."""
        return [self.named_key] if self.named_key else [pin.key for pin in self.log_pins(service)]

    def log_pins(self, service: str | None = None) -> list[LogPin]:
        pins = self._database.decoded(
            lambda url, key, first: LogPin(url, LogKey.parse(key), bool(first)),
            "SELECT service, key, first_use FROM log_keys ORDER BY rowid",
        )
        return [pin for pin in pins if service in (None, pin.service)]

    def signer_pins(self, service: str) -> list[SignerPin]:
        query = (
            "SELECT chain, signer, first_use, rpc_url FROM anchor_signers WHERE service = ? ORDER BY rowid"
        )
        rows = self._database.typed(tuple[str, str, int, str | None], query, service)
        return [
            SignerPin(service, chain, signer, bool(first), rpc_url) for chain, signer, first, rpc_url in rows
        ]

    def meet(self, client: "ServiceClient") -> WellKnown:
        """Fetch the service's keys, and pin them if this is their first use."""
        document = client.well_known()
        keys = advertised_keys(client.url, document)
        if not self.log_pins(client.url) and self._may_pin(keys):
            with self._database.writing() as database:
                if not database.execute("SELECT 1 FROM log_keys WHERE service = ?", [client.url]).fetchone():
                    _pin_keys(database, client.url, keys, first_use=True)
        if keys[0] in self.log_keys(client.url):
            self._meet_signers(client.url, document, keys)
        return document

    def current_key(self, client: "ServiceClient") -> LogKey:
        """The key that the service signs with now. Raises `UntrustedKeyError` unless it is trusted."""
        return self.require_trusted(client.url, self.meet(client))

    def require_trusted(self, service: str, document: WellKnown) -> LogKey:
        key = advertised_keys(service, document)[0]
        if key in self.log_keys(service):
            return key
        if self.named_key:
            raise UntrustedKeyError(
                "checkpoint", f"{service} signs with {key}, not with the log key that was named"
            )
        raise UntrustedKeyError(
            "checkpoint",
            f"{service} signs with a new log key, {key}: if its operator confirms that, "
            f"run `nukez trust {service}`",
        )

    def accept(self, service: str, document: WellKnown) -> None:
        """Trust every key in the document, beside those already pinned."""
        keys = advertised_keys(service, document)
        with self._database.writing() as database:
            _pin_keys(database, service, keys, first_use=False)
            _pin_signers(database, service, document.chains, first_use=False)
            _note_nodes(database, service, document)

    def last_seen(self, key: LogKey) -> str | None:
        """The largest checkpoint that was shown to extend every one before it."""

        def signed(note: str) -> str:
            check_checkpoint(note, [key])  # or a damaged one would be blamed on the service, as a fork
            return note

        query = "SELECT checkpoint FROM last_seen WHERE key = ?"
        return self._database.first(signed, query, str(key))

    def advance(self, key: LogKey, old: str | None, new: str) -> str | None:
        """Replace the last checkpoint seen. If another process did so first, return that one's instead."""
        with self._database.writing() as database:
            row = database.execute("SELECT checkpoint FROM last_seen WHERE key = ?", [str(key)]).fetchone()
            if row and row[0] != old:
                return str(row[0])
            database.execute("INSERT OR REPLACE INTO last_seen VALUES (?, ?)", [str(key), new])
        return None

    def _may_pin(self, keys: list[LogKey]) -> bool:
        if self.named_key:
            return self.named_key in keys
        # A stranger's service must not get a key trusted under the name of a log that we already know.
        pinned = self.log_keys()
        origins = {key.origin for key in pinned}
        return all(key in pinned or key.origin not in origins for key in keys)

    def _meet_signers(self, service: str, document: WellKnown, keys: list[LogKey]) -> None:
        pinned = self.signer_pins(service)
        nodes = _usable_nodes(service, document)
        # A service that had not reached its chain when we first met it had no signer to show.
        first_use = [] if pinned else self._first_signers(document, keys)
        if first_use or any(nodes.get(pin.chain, pin.rpc_url) != pin.rpc_url for pin in pinned):
            with self._database.writing() as database:
                if not database.execute(
                    "SELECT 1 FROM anchor_signers WHERE service = ?", [service]
                ).fetchone():
                    _pin_signers(database, service, first_use, first_use=True)
                _note_nodes(database, service, document)

    def _first_signers(self, document: WellKnown, keys: list[LogKey]) -> list[ChainInfo]:
        # A known log that appears at another URL brings no new anchor signer, as no monitor would watch it.
        services = {pin.service for pin in self.log_pins() if pin.key in keys}
        known = {(pin.chain, pin.signer) for service in services for pin in self.signer_pins(service)}
        return [each for each in document.chains if not known or (each.chain, each.signer) in known]


def advertised_keys(service: str, document: WellKnown) -> list[LogKey]:
    """The current log's key, then those of the retired logs."""
    try:
        return [LogKey.parse(log.key) for log in (document.log, *document.retired_logs)]
    except ProtocolError as error:
        raise ServiceError(f"{service} advertises a log key that can't be used: {error}") from None


def _pin_keys(database: sqlite3.Connection, service: str, keys: list[LogKey], *, first_use: bool) -> None:
    database.executemany(
        "INSERT INTO log_keys VALUES (?, ?, ?)"
        " ON CONFLICT (service, key) DO UPDATE SET first_use = excluded.first_use",
        [(service, str(key), first_use) for key in reversed(keys)],
    )


def _pin_signers(
    database: sqlite3.Connection, service: str, chains: list[ChainInfo], *, first_use: bool
) -> None:
    database.executemany(
        "INSERT INTO anchor_signers VALUES (?, ?, ?, ?, NULL)"
        " ON CONFLICT (service, chain, signer) DO UPDATE SET first_use = excluded.first_use",
        [(service, chain.chain, chain.signer, first_use) for chain in chains],
    )


def _note_nodes(database: sqlite3.Connection, service: str, document: WellKnown) -> None:
    database.executemany(
        "UPDATE anchor_signers SET rpc_url = ? WHERE service = ? AND chain = ?",
        [(url, service, chain) for chain, url in _usable_nodes(service, document).items()],
    )


def _usable_nodes(service: str, document: WellKnown) -> dict[str, str]:
    # A remote service must not choose the node that checks it, nor aim our requests at this machine.
    return {
        chain.chain: chain.rpc_url
        for chain in document.chains
        if chain.rpc_url and is_loopback(chain.rpc_url) and is_loopback(service)
    }
