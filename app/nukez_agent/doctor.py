"""`nukez-agent doctor`: whether the service can go on writing and anchoring, and for how long."""

import asyncio
import time
from typing import Literal

import msgspec
import typer

from nukez_analysis.words import count
from nukez_chain import ChainError
from nukez_chain.reader import Funds

from .anchoring.hosting import reach_targets
from .anchoring.targets import Target
from .errors import ServiceError
from .log.continuity import WAY_ON
from .log.status import STALLED_SECONDS
from .settings import Settings, load_settings
from .storage.anchors import newest_anchor
from .storage.database import Database, describe_database
from .storage.entries import read_logged_at
from .storage.head import Head, find_head
from .storage.migrate import require_current_schema

LOW_DAYS = 7


class Payer(msgspec.Struct):
    chain: str
    signer: str
    balance: float
    coin: str
    anchors_left: int
    days_left: float
    """If the log is never idle."""


class Check(msgspec.Struct, omit_defaults=True):
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    payer: Payer | None = None


def command(as_json: bool) -> None:
    checks = diagnose(load_settings())
    failed = any(check.status == "failed" for check in checks)
    if as_json:
        print(msgspec.json.encode({"result": "failed" if failed else "passed", "checks": checks}).decode())
    else:
        print(*(f"{check.status:8}{check.name:16}{check.detail}" for check in checks), sep="\n")
    raise typer.Exit(int(failed))


def diagnose(settings: Settings) -> list[Check]:
    with reach_targets(settings) as targets:
        return asyncio.run(_diagnose(settings, targets))


async def _diagnose(settings: Settings, targets: list[Target]) -> list[Check]:
    payers = await asyncio.gather(*map(_check_payer, targets))
    try:
        async with Database(settings) as database:
            await require_current_schema(database)
            async with database.reading() as connection:
                head = await find_head(connection)
            checks = [Check("database", "ok", describe_database(settings)), _check_log(head)]
            for target, check in zip(targets, payers, strict=True):
                checks.append(check)
                if head and check.payer:
                    checks.append(await _check_lag(database, head, target, check.payer.chain))
    except ServiceError as error:
        return [Check("database", "failed", str(error)), *payers]
    return checks


def _check_log(head: Head | None) -> Check:
    if head is None:
        return Check("log", "warning", "there is none yet: `nukez-agent serve` begins one")
    if head.conflict:
        return Check("log", "failed", f"writes are stopped, because {head.conflict}: {WAY_ON}")
    return Check("log", "ok", f"{head.origin} holds {count(head.size, 'entry')}")


async def _check_payer(target: Target) -> Check:
    name = f"{target.name.lower()}_payer"
    # A key made here, perhaps in the wrong folder, would be an address that swallows the operator's coins.
    if target.generates_key and not target.key_file.exists():
        return Check(name, "failed", f"{target.key_file} doesn't exist yet: `nukez-agent serve` makes it")
    try:
        async with target.open_writer() as writer:
            reader = await writer.connect()
            funds = await asyncio.to_thread(reader.funds, writer.signer)
    except (ChainError, ServiceError) as error:
        return Check(name, "failed", str(error))
    return _judge_funds(name, target, reader.chain, writer.signer, funds)


def _judge_funds(name: str, target: Target, chain: str, signer: str, funds: Funds) -> Check:
    days = round(funds.anchors_left * target.interval / 86_400, 1)
    payer = Payer(chain, signer, funds.coins, funds.coin, funds.anchors_left, days)
    detail = (
        f"{signer} has {funds.coins:.6g} {funds.coin} on {target.describe(chain)}: "
        f"{count(funds.anchors_left, 'anchor')}, or {days:,} days at one every {target.interval:g} s"
    )
    if target.public_url and funds.anchors_left:
        return Check(name, "ok", f"{detail}; the service tops it up", payer)
    if days >= LOW_DAYS:
        return Check(name, "ok", detail, payer)
    return Check(
        name, "warning" if funds.anchors_left else "failed", f"{detail}; send it {funds.coin}", payer
    )


async def _check_lag(database: Database, head: Head, target: Target, chain: str) -> Check:
    name = f"{target.name.lower()}_anchors"
    async with database.reading() as connection:
        newest = await newest_anchor(connection, head.origin, chain)
        size = newest.tree_size if newest else 0
        waiting_since = await read_logged_at(connection, size)
    if waiting_since is None:
        return Check(name, "ok", "no entry is waiting for an anchor")
    lag = time.time() - waiting_since
    detail = f"anchors cover {size:,} of {count(head.size, 'entry')}, and the next has waited {lag:,.0f} s"
    if lag > target.interval + STALLED_SECONDS:
        return Check(name, "failed", f"{detail}: start the service, or read its log")
    return Check(name, "ok", detail)
