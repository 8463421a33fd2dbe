"""Connecting to PostgreSQL through libpq, directly or behind a pooler such as PgBouncer."""

import os
import re
import select
import ssl
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_to_dict

from ..errors import SetupError

WAIT_SECONDS = 20

_BEGIN = f"""
    -- At a stricter level, a writer that waited for the head's lock would fail when it got it.
    BEGIN ISOLATION LEVEL READ COMMITTED;
    -- A frozen process must not hold the head's lock for ever.
    SET LOCAL idle_in_transaction_session_timeout = '{WAIT_SECONDS}s';
"""
# A receipt promises that the entry is stored. Stricter settings are left as they are.
_DURABLE = """
    SELECT set_config('synchronous_commit', 'on', {local})
    WHERE current_setting('synchronous_commit') = 'off';
"""
_PREPARED_PLANS = """
    -- Every query has an index, but a plan made while the log was small would go on scanning the table.
    SET enable_seqscan = off;
    SET jit = off;
    -- Planning these queries anew each time costs more than running them.
    SET plan_cache_mode = force_generic_plan;
"""
_HOW_TO_WRITE_IT = (
    "write it as postgresql://user:password@host/name, with %40 for @, %2F for / and %25 for % in a password"
)


class PostgresConnection(psycopg.AsyncConnection[tuple[Any, ...]]):
    """Gives up on a server that doesn't answer, which libpq alone would wait on for ever."""

    statement_seconds: float | None = None
    begin = _BEGIN + _DURABLE.format(local=True)

    async def wait(self, gen: PQGen[RV], interval: float = 1, timeout: float | None = None) -> RV:
        try:
            return await super().wait(gen, interval, timeout or self.statement_seconds)
        finally:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                await self.close()  # its answer may still come, and be taken for the next statement's

    def is_lost(self) -> bool:
        """For an idle connection. It costs no round trip: a server that hangs up first sends the reason."""
        if self.closed:
            return True
        watcher = select.poll()
        watcher.register(self.pgconn.socket, select.POLLIN)
        return bool(watcher.poll(0))


class PostgresUrl:
    """Raises `SetupError` for a URL that can't work. No message holds the password."""

    def __init__(self, url: str) -> None:
        try:
            options = conninfo_to_dict(re.sub(r"^postgresql\+\w+:", "postgresql:", url))
        except (psycopg.ProgrammingError, UnicodeError) as error:
            raise _invalid(_reason_without_password(url, str(error))) from None
        self._options: dict[str, Any] = options
        # A bare / or @ in a password leaves the rest of it in one of these, which messages show.
        if "@" in str(self) or not re.fullmatch(r"[0-9,]*", self._option("port")):
            raise _invalid(_HOW_TO_WRITE_IT)
        if not self._option("connect_timeout", "PGCONNECT_TIMEOUT"):
            options["connect_timeout"] = 10
        if "," in self._option("host") and not self._option("target_session_attrs"):
            options["target_session_attrs"] = "read-write"  # libpq would take a standby that answers first
        if self._option("sslrootcert") == "system" and self._option("sslmode") != "disable":
            # psycopg's own copy of OpenSSL doesn't know where this system keeps its authorities.
            # They sign for anyone, so the host's name must be checked too.
            authorities = ssl.get_default_verify_paths().cafile or "system"
            options.update(sslrootcert=authorities, sslmode="verify-full")
        elif self._option("sslrootcert") and not self._option("sslmode"):
            options["sslmode"] = "verify-ca"  # libpq would go on without TLS if the check failed

    def __str__(self) -> str:
        host = self._option("host") or self._option("hostaddr") or "local socket"
        return f"{host}:{self._option('port') or 5432}/{self._option('dbname', 'PGDATABASE')}"

    async def connect(self, statement_seconds: float | None) -> PostgresConnection:
        try:
            connection = await PostgresConnection.connect(
                autocommit=True, prepare_threshold=None, **self._options
            )
        except UnicodeError:  # from the resolver
            raise _invalid(f"{self._option('host')} is no host's name") from None
        connection.statement_seconds = statement_seconds
        try:
            # A pooler makes up the process id that it announces. Behind one, a setting or a prepared
            # statement would stay in a session that others use next, so none is made.
            answer = await connection.execute("SELECT pg_backend_pid()")
            if await answer.fetchone() == (connection.info.backend_pid,):
                await connection.execute((_DURABLE.format(local=False) + _PREPARED_PLANS).encode())
                connection.begin, connection.prepare_threshold = _BEGIN, 0
        except BaseException:
            await connection.close()
            raise
        return connection

    def _option(self, name: str, variable: str = "") -> str:
        """From the URL, or else from the environment, as libpq takes it."""
        return str(
            self._options.get(name) or os.environ.get(variable or "PG" + name.upper().replace("_", ""), "")
        )


def _reason_without_password(url: str, message: str) -> str:
    """libpq's messages quote the URL, so only the name of an option is taken from them."""
    unknown = re.search(r'invalid URI query parameter: "(\w+)"', message)
    if not unknown or "@" in url.partition("?")[2]:
        return _HOW_TO_WRITE_IT
    if re.search("ssl|tls", unknown[1], re.IGNORECASE):  # taking it out would allow a plain connection
        return (
            f"{unknown[1]} is not one of libpq's options: write sslmode=MODE, and sslrootcert=FILE for a CA"
        )
    return (
        f"{unknown[1]} is not one of libpq's options: take it out, "
        f"or if it is a server setting, write options=-c%20{unknown[1]}%3DVALUE"
    )


def _invalid(reason: str) -> SetupError:
    return SetupError(f"NUKEZ_DATABASE_URL is not valid: {reason}")
