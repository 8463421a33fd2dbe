"""Connecting by a PostgreSQL URL as libpq defines it, which is the form that providers hand out.

asyncpg knows only some of libpq's options, and sends the others to the server as settings, which fails.
So those are carried out here, or refused by name if asyncpg can't do what they demand.
"""

import os
import random
import re
import socket
import ssl
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import parse_qsl, quote, unquote, urlencode

import asyncpg

from ..errors import SetupError, StorageError

Driver: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

# Not urlsplit, which takes no list of hosts, and no password with a bare "/", "?" or "#".
_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://"
    r"(?:(?P<user>[^:/]*)(?::(?![0-9]+/[^@]*\?)(?P<password>[^@]*))?@)?"  # ":5432/name?" is no password
    r"(?P<hosts>[^/?@]*)(?:/(?P<database>[^?]*))?(?:\?(?P<options>.*))?"
)
_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]*))(?::(?P<port>.*))?")

_CONNECT_SECONDS = 10
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")  # weakest first
_SSL_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_SSL_VERSIONS = {"ssl_min_protocol_version": "minimum_version", "ssl_max_protocol_version": "maximum_version"}
_DRIVER_SSL_OPTIONS = (*_SSL_FILES, *_SSL_VERSIONS, "sslmode", "sslpassword", "sslnegotiation")
_TCP_OPTIONS = {
    "keepalives_idle": "TCP_KEEPIDLE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}
# Options that asyncpg lacks, each with the values that ask for nothing more than it does anyway.
_LACKING = {
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "gssdelegation": ("0",),
    "sslcertmode": ("allow",),
    "sslcompression": ("0",),
    "sslsni": ("1",),
    "hostaddr": (),
    "replication": (),
    "require_auth": (),
    "requirepeer": (),
    "sslcrldir": (),
}
# libpq also reads these from the environment, as PGSSLMODE, PGCHANNELBINDING and so on.
_FROM_ENVIRONMENT = (
    *_SSL_FILES,
    *_SSL_VERSIONS,
    *("sslmode", "requiressl", "sslcertmode", "sslcrldir"),
    *("channel_binding", "gssencmode", "require_auth", "requirepeer", "target_session_attrs"),
)
_TRY_NEXT_HOST = (OSError, asyncpg.CannotConnectNowError, asyncpg.TargetServerAttributeNotMatched)


class _Host(NamedTuple):
    name: str | None
    port: int | None

    def __str__(self) -> str:
        name = self.name or "local socket"
        return f"{f'[{name}]' if ':' in name else name}:{self.port or 5432}"


class PostgresUrl:
    """Raises `SetupError` for a URL that can't work. No message holds the password."""

    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url)
        if not parts:
            raise _invalid("write it as postgresql://user:password@host/name, with %40 for @ in a password")
        # Each step takes out the options that it handles. What is left goes to asyncpg.
        options = _environment_options() | dict(parse_qsl(parts["options"] or ""))
        _refuse_lacking(options)
        self._hosts = _take_hosts(parts["hosts"], options)
        self._shuffle = _take_choice(options, "load_balance_hosts", ("disable", "random")) == "random"
        self._timeout = _take_timeout(options)
        self._socket_options = _take_socket_options(options)
        self._tls = _take_tls(options)
        if name := options.pop("fallback_application_name", None):
            options.setdefault("application_name", name)
        if len(self._hosts) > 1:  # libpq would take the first that answers, even a standby
            options.setdefault("target_session_attrs", "read-write")
        self._options = options
        self._database = unquote(parts["database"] or "")
        user, password = (quote(unquote(parts[name] or ""), safe="") for name in ("user", "password"))
        self._dsn = f"postgresql://{user}:{password}@/{quote(self._database)}".removesuffix("/")
        self._dsn += f"?{urlencode(options)}"

    def __str__(self) -> str:
        place = f"{','.join(map(str, self._hosts))}/{self._database}"
        if "sslrootcert" in self._options and not _demands_tls(self._options):
            return f"{place} (its certificate is NOT checked: sslrootcert needs sslmode=verify-full)"
        return place

    async def connect(self, statement_seconds: float | None) -> Driver:
        """Try each host in turn. As in libpq, each has the whole timeout, and a refused login is final."""
        failures = []
        for host in random.sample(self._hosts, len(self._hosts)) if self._shuffle else self._hosts:
            try:
                return await self._connect_to(host, statement_seconds)
            except _TRY_NEXT_HOST as error:
                failures.append(f"{host}: {str(error) or 'no answer in time'}")
            except asyncpg.UndefinedObjectError as error:
                if unknown := [name for name in self._options if f'"{name}"' in str(error)]:
                    raise _unknown(unknown[0]) from None
                raise
        raise StorageError(f"can't connect to the database at {'; '.join(failures)}")

    async def _connect_to(self, host: _Host, statement_seconds: float | None) -> Driver:
        arguments: dict[str, Any] = {"host": host.name, "port": host.port, "ssl": self._tls}
        arguments |= {"timeout": self._timeout, "command_timeout": statement_seconds}
        connection: Driver = await asyncpg.connect(self._dsn, **arguments)
        # asyncpg has no public way to its socket.
        sock = connection._transport.get_extra_info("socket")  # type: ignore[attr-defined]
        for name, (level, option, value) in self._socket_options.items():
            try:
                if sock.family != socket.AF_UNIX:
                    sock.setsockopt(level, option, value)
            except OSError:
                connection.terminate()
                raise _invalid(f"this system doesn't take {name}={value}") from None
        return connection


def _environment_options() -> dict[str, str]:
    variables = {name: "PG" + name.upper().replace("_", "") for name in _FROM_ENVIRONMENT}
    return {name: os.environ[variable] for name, variable in variables.items() if os.environ.get(variable)}


def _refuse_lacking(options: dict[str, str]) -> None:
    for name, harmless in _LACKING.items():
        value = options.pop(name, None)
        if value is None or value in harmless:
            continue
        advice = "take it out, here or in its PG variable"
        if name == "channel_binding":
            advice += ", and use sslmode=verify-full&sslrootcert=system to be sure of the server"
        raise _invalid(f"the driver, asyncpg, can't do {name}={value}: {advice}")


def _take_hosts(authority: str, options: dict[str, str]) -> list[_Host]:
    named, ports = options.pop("host", ""), options.pop("port", "").split(",")
    specs = (authority or named).split(",")
    if len(ports) not in (1, len(specs)):
        raise _invalid("port must be one number, or one for each host")
    hosts = []
    for n, spec in enumerate(specs):
        parts = _HOST.fullmatch(spec)
        assert parts  # the pattern matches any line
        port = parts["port"] or ports[n % len(ports)]
        if port and not (port.isdecimal() and 0 < int(port) < 65536):
            raise _invalid("a port is a number from 1 to 65535, and an IPv6 address goes in brackets")
        hosts.append(_Host(unquote(parts["ipv6"] or parts["name"]) or None, int(port) if port else None))
    return hosts


def _take_timeout(options: dict[str, str]) -> int | None:
    seconds = _take_integer(options, "connect_timeout", _CONNECT_SECONDS)
    return seconds if seconds > 0 else None


def _take_socket_options(options: dict[str, str]) -> dict[str, tuple[int, int, int]]:
    keepalives = int(_take_integer(options, "keepalives", 1) != 0)
    found = {"keepalives": (socket.SOL_SOCKET, socket.SO_KEEPALIVE, keepalives)}
    for name, constant in _TCP_OPTIONS.items():
        if (value := _take_integer(options, name, 0)) > 0:  # 0 leaves the system's default
            if not hasattr(socket, constant):
                raise _invalid(f"this system can't set {name}: take it out")
            found[name] = (socket.IPPROTO_TCP, getattr(socket, constant), value)
    return found


def _take_tls(options: dict[str, str]) -> ssl.SSLContext | None:
    """Settles `sslmode`. Returns a context for the one case in which asyncpg can't make its own."""
    if mode := _take_choice(options, "sslmode", _SSL_MODES):
        options["sslmode"] = mode
    # `ssl=true` is JDBC's spelling, and `ssl=require` is SQLAlchemy's for this driver.
    if (asked := _take_choice(options, "ssl", ("true", "false", *_SSL_MODES[2:])) or "false") != "false":
        _raise_mode(options, "require" if asked == "true" else asked, f"ssl={asked}")
    if _take_choice(options, "requiressl", ("0", "1")) == "1":
        _raise_mode(options, "require", "requiressl=1")
    system = options.get("sslrootcert") == "system"
    if system:  # a public authority signs for anyone, so the host's name must be checked too
        del options["sslrootcert"]
        _raise_mode(options, "verify-full", "sslrootcert=system")
    for name, value in options.items():
        # The server would refuse a misspelled option too, but only after the password had been sent.
        if name.lower().startswith("ssl") and name not in _DRIVER_SSL_OPTIONS:
            raise _unknown(name)
        if name in _SSL_FILES and _demands_tls(options) and not Path(value).is_file():
            raise _invalid(f"{name} names {value}, which is not a file")
    return _system_context(options) if system else None


def _raise_mode(options: dict[str, str], least: str, cause: str) -> None:
    if options.get("sslmode") == "disable":
        raise _invalid(f"{cause} contradicts sslmode=disable")
    options["sslmode"] = max(options.get("sslmode", least), least, key=_SSL_MODES.index)


def _demands_tls(options: dict[str, str]) -> bool:
    return _SSL_MODES.index(options.get("sslmode", "prefer")) >= _SSL_MODES.index("require")


def _system_context(options: dict[str, str]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["postgresql"])  # sslnegotiation=direct needs it
    try:
        if certificate := options.get("sslcert"):
            context.load_cert_chain(certificate, options.get("sslkey"), options.get("sslpassword", ""))
        if revoked := options.get("sslcrl"):
            context.load_verify_locations(revoked)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
    except ssl.SSLError as error:
        raise _invalid(f"can't load sslcert, sslkey or sslcrl: {error}") from None
    for name, attribute in _SSL_VERSIONS.items():
        if version := _take_choice(options, name, ("TLSv1.2", "TLSv1.3")):
            setattr(context, attribute, ssl.TLSVersion[version.replace(".", "_")])
    return context


def _take_choice(options: dict[str, str], name: str, choices: tuple[str, ...]) -> str | None:
    value = options.pop(name, None)
    if value is not None and value not in choices:
        raise _invalid(f"{name} must be one of {', '.join(choices)}")
    return value


def _take_integer(options: dict[str, str], name: str, default: int) -> int:
    value = options.pop(name, str(default))
    if not re.fullmatch(r"-?[0-9]{1,9}", value):
        raise _invalid(f"{name} must be a whole number")
    return int(value)


def _unknown(name: str) -> SetupError:
    return _invalid(f"{name} is neither a connection option nor a server setting: correct it or take it out")


def _invalid(reason: str) -> SetupError:
    return SetupError(f"NUKEZ_DATABASE_URL is not valid: {reason}")
