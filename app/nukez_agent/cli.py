"""The `nukez-agent` command. Each subcommand imports what it needs, so that `--help` is quick."""

import asyncio
import gc
import json
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from nukez_analysis.words import count
from nukez_chain import ChainError
from nukez_protocol import ProtocolError
from nukez_protocol.records import TEAM_ID
from nukez_protocol.signatures import normal_identity
from nukez_terminal import JsonOption, YesOption, complain, confirm

from .errors import AuditFailure, ServiceError, SetupError
from .server import GC_THRESHOLD
from .settings import load_settings

if TYPE_CHECKING:
    from .storage.database import Database

T = TypeVar("T")

_PROJECTS_SHOWN = 20

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

SignerOrTeam = Annotated[str, typer.Argument(metavar="ID", help="A signer's identity, or a team's id.")]


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    try:
        sys.exit(app(prog_name="nukez-agent", standalone_mode=False))
    except typer.TyperException as error:
        message = f"{error.format_message().rstrip('.') or 'name a command'} (see --help)"
    except typer.Abort:
        message = "cancelled"
    except (ServiceError, ChainError, OSError) as error:
        message = str(error)
    print(f"nukez-agent: {message}", file=sys.stderr)
    sys.exit(2)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nukez-agent {version('nukez-agent')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Run and look after the attestation service. Its settings are NUKEZ_* environment variables."""


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes that answer requests.")] = 1,
    chain_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The embedded chain's port. 0 picks a free one.")
    ] = 8899,
    tls_cert: Annotated[
        Path | None, typer.Option(help="Serve HTTPS with this PEM certificate chain.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The certificate's PEM key.")] = None,
) -> None:
    """Migrate the database, then serve. With no settings: SQLite and the embedded chain."""
    if (tls_cert is None) != (tls_key is None):
        raise SetupError("HTTPS needs both --tls-cert and --tls-key")
    settings = load_settings()
    from .server import serve as server
    from .server.workers import Tls

    server.serve(
        settings, host, port, workers, chain_port, Tls(tls_cert, tls_key) if tls_cert and tls_key else None
    )


@app.command()
def migrate(as_json: JsonOption = False) -> None:
    """Bring the database's schema up to date."""
    from .storage import migrate as migrations
    from .storage.database import Database, describe_database

    async def run() -> tuple[str | None, str | None]:
        async with Database(settings, create=True, statement_seconds=None) as database:
            return await migrations.migrate(database)

    settings = load_settings()
    before, after = asyncio.run(run())
    verb = "is already at" if before == after else "is now at"
    line = f"{describe_database(settings)} {verb} revision {after}."
    print(json.dumps({"before": before, "revision": after}) if as_json else line)


@app.command()
def audit(
    offline: Annotated[bool, typer.Option("--offline", help="Ask no chain node about the anchors.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Verify every entry again, rebuild the tree and the teams, and check the anchors. Exits 1 at a fault."""
    from .audit import audit_log, progress_bar

    try:
        with progress_bar() as progress:
            report = asyncio.run(audit_log(load_settings(), progress, ask_chains=not offline))
    except AuditFailure as failure:
        print(json.dumps({"result": "failed", "detail": str(failure)}) if as_json else f"FAILED: {failure}")
        raise typer.Exit(1) from None
    print(json.dumps({"result": "passed", **report._asdict()}) if as_json else report.summary())


@app.command()
def doctor(as_json: JsonOption = False) -> None:
    """Check the database, the log and each chain: the payer, its balance and the days that it will last."""
    from .doctor import command

    command(as_json)


@app.command()
def new_origin(as_json: JsonOption = False) -> None:
    """Carry the log on under a new origin, after a restore that may have lost commits, or a lost key.

    The origin is NUKEZ_LOG_ORIGIN, or a random one. Stop the service first.
    """
    from .log.identity import start_new_origin

    old, new = _with_database(lambda database: start_new_origin(database, load_settings()))
    if as_json:
        print(json.dumps({"retired": old.origin, "origin": new.origin, "key": new.log_key, "size": new.size}))
        return
    print(f"{old.origin} is retired. The log goes on, with {count(new.size, 'stored entry')}, under the key")
    print(f"  {new.log_key}")
    print("Start the service, and give your users that key.")
    print("Each of them runs `nukez trust URL`, then `nukez flush --all`.")


@app.command()
def allow(given: SignerOrTeam, as_json: JsonOption = False) -> None:
    """Let a signer, or every key of a team, write to a closed service, and exempt it from the daily quota."""
    _set_access(given, as_json, allowed=True)
    if not as_json and load_settings().named_signers is None:
        print("NUKEZ_ALLOWED_SIGNERS names no key here, so the service also takes writes from anyone else.")


@app.command()
def block(given: SignerOrTeam, as_json: JsonOption = False) -> None:
    """Refuse a signer's writes. A blocked team admits no key to a closed service, and can only shrink."""
    _set_access(given, as_json, allowed=False)


@app.command()
def access(as_json: JsonOption = False) -> None:
    """List the signers and teams that are allowed or blocked."""
    from .storage.access import Listed, read_access

    async def read(database: "Database") -> list[Listed]:
        async with database.reading() as connection:
            return await read_access(connection)

    lines, named = _with_database(read), sorted(load_settings().named_signers or ())
    if as_json:
        listed = [line._asdict() for line in lines]
        print(json.dumps({"closed": bool(named), "allowed_signers": named, "list": listed}))
        return
    print(
        "Closed: only those allowed below may write."
        if named
        else "Open: any key that is not blocked may write."
    )
    for identity in named:
        if identity not in {line.id for line in lines}:
            print(f"allowed  {identity}  in NUKEZ_ALLOWED_SIGNERS")
    for line in lines:
        since = f"since {datetime.fromtimestamp(line.changed_at, UTC):%Y-%m-%d}"
        print(f"{_verdict(line.allowed)}  {line.id}  {since}{', taken down' if line.taken_down else ''}")


@app.command()
def erase(
    signer: Annotated[str, typer.Option(metavar="KEY", help="The identity whose snapshots go.")],
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take a locker down, for good: block its key, and erase all its snapshots. Its records stay."""
    from .log.operator import take_down
    from .storage.lockers import count_snapshots

    async def read(database: "Database") -> dict[str, int]:
        async with database.reading() as connection:
            return await count_snapshots(connection, identity)

    identity = _identity(signer, "--signer takes a signer's identity")
    held = _with_database(read)
    complain(f"The locker of {identity} holds {count(sum(held.values()), 'snapshot')}.")
    for project, snapshots in Counter(held).most_common(_PROJECTS_SHOWN):
        complain(f"  {snapshots:>6}  {project}")
    if len(held) > _PROJECTS_SHOWN:
        complain(f"  and those of {count(len(held) - _PROJECTS_SHOWN, 'more project')}")
    confirm("Block that key, and erase them for good?", yes, "Nothing was erased.")
    erased = _with_database(lambda database: take_down(database, identity))
    line = f"{identity} is blocked. Snapshots erased: {erased}. Their receipts now answer 410 `removed`."
    print(json.dumps({"signer": identity, "erased": erased}) if as_json else line)


def _set_access(given: str, as_json: bool, *, allowed: bool) -> None:
    from .log.operator import set_access

    name = given.strip()
    if not TEAM_ID.fullmatch(name):
        name = _identity(name, "ID is a team's id (team_ and 32 hex digits) or a signer's identity")
    _with_database(lambda database: set_access(database, name, allowed=allowed))
    print(json.dumps({"id": name, "allowed": allowed}) if as_json else f"{name} is {_verdict(allowed)}.")


def _verdict(allowed: bool) -> str:
    return "allowed" if allowed else "blocked"


def _identity(given: str, rule: str) -> str:
    try:
        return normal_identity(given.strip())
    except ProtocolError:
        raise SetupError(f"{rule}: an Ed25519 key in base58 or hex, or a 0x address") from None


def _with_database(work: Callable[["Database"], Awaitable[T]]) -> T:
    """Run `work` on the service's database, which must exist and be up to date."""
    from .storage.database import Database
    from .storage.migrate import require_current_schema

    async def run() -> T:
        async with Database(load_settings()) as database:
            await require_current_schema(database)
            return await work(database)

    return asyncio.run(run())
