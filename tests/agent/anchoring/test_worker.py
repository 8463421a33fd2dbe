"""The worker, stepped by hand on a real database and chain, with clocks that move only when told."""

import asyncio
import logging
import os
import socket
import subprocess
from contextlib import AsyncExitStack

import pytest
from sqlalchemy import text

from nukez_agent.anchoring import checks, lease
from nukez_agent.anchoring.running import Runner
from nukez_agent.anchoring.targets import configured_targets
from nukez_agent.anchoring.worker import Worker
from nukez_agent.errors import AuditFailure, LogConflict, SetupError, StorageError
from nukez_agent.keys import load_ed25519_seed
from nukez_agent.log.continuity import Published
from nukez_agent.log.identity import start_new_origin
from nukez_agent.log.sequencer import Sequencer
from nukez_agent.server.serve import prepare_log
from nukez_agent.settings import Settings
from nukez_agent.storage.anchors import list_anchors, list_chains
from nukez_agent.storage.database import Database
from nukez_agent.storage.head import read_head
from nukez_chain import ChainError, solana_reader
from nukez_chain.embedded import EmbeddedChain
from nukez_chain.networks import SOLANA_DEVNET, SOLANA_MAINNET
from nukez_protocol import anchor_text, sign_snapshot
from support import samples
from support.anchoring import audit
from support.chains import Payer, fund
from support.proxy import API_KEY, hang_up, reply, rewrite
from support.waiting import wait_for


class Site:
    """A service without its HTTP."""

    def __init__(self, run, settings, proxy):
        self.run, self.settings, self.proxy = run, settings, proxy
        self.now = 0.0
        self.stack = AsyncExitStack()
        self.signer = run(prepare_log(settings))
        self.database = run(self.stack.enter_async_context(Database(settings)))

    def worker(self, **changes):
        target = configured_targets(self.settings.model_copy(update=changes), None)[-1]
        writer = self.run(self.stack.enter_async_context(target.open_writer()))
        return Worker(self.database, target, writer, lambda: self.now)

    def append(self, count=1):
        key = samples.Key()
        sequencer = Sequencer(
            self.settings, self.database, self.signer, Published(self.settings.data_dir, self.signer.key)
        )
        self.run(sequencer.append([sign_snapshot(samples.snapshot(), key) for _ in range(count)]))

    def step(self, worker, seconds=0):
        self.now += seconds
        return self.run(worker.step())

    def anchor(self, worker):
        """Wait out the interval, send, and wait for finality."""
        assert self.step(worker, 30)
        wait_for(lambda: not self.step(worker, 0.2))

    def read(self, query, *arguments, **options):
        async def read():
            async with self.database.reading() as connection:
                return await query(connection, *arguments, **options)

        return self.run(read())

    def sql(self, statement):
        self.read(lambda connection: connection.execute(text(statement)))

    @property
    def head(self):
        return self.read(read_head)

    @property
    def sizes(self):
        found = self.read(list_anchors, self.head.origin, before=None, limit=99)
        return [anchor.tree_size for _, anchor in reversed(found)]

    @property
    def payer(self):
        """The service's own key, in other hands."""
        return Payer(
            self.proxy.target, load_ed25519_seed(self.settings.data_dir / "solana-payer.json", create=True)
        )

    def memo(self, payer, memo):
        async def send(writer):
            await writer.send(await writer.sign(memo))

        payer.use(send)
        self.now += 1


@pytest.fixture
def site(request, tmp_path, proxy_to):
    on_postgres = getattr(request, "param", None) == "postgres"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    sites = []
    with (
        asyncio.Runner() as loop,
        EmbeddedChain(tmp_path / "node", 0, clock=lambda: sites[0].now if sites else 0) as chain,
    ):
        proxy = proxy_to(chain.url)
        settings = Settings(data_dir=tmp_path / "data", database_url=url, solana_rpc_url=proxy.url)
        sites.append(Site(loop.run, settings, proxy))
        yield sites[0]
        loop.run(sites[0].stack.aclose())


on_both_databases = pytest.mark.parametrize("site", ["sqlite", "postgres"], indirect=True)


@on_both_databases
def test_entries_are_batched_and_an_idle_log_costs_nothing(site, monkeypatch):
    monkeypatch.setattr(checks, "REBUILD_STEP", 4)
    worker = site.worker()
    assert not site.step(worker)
    site.append(3)
    assert site.step(worker), "the first entries after a quiet time wait for no interval"
    assert site.step(worker)
    assert site.sizes == [], "it has landed, but is not final"
    assert not site.step(worker, 1)
    assert site.sizes == [3]

    site.append(18)
    assert not site.step(worker, 28)
    site.anchor(worker)
    assert not site.step(worker, 3600)
    assert site.sizes == [3, 21]
    assert len(site.proxy.calls("sendTransaction")) == 2
    assert audit(site.settings).anchors_confirmed == 2


def test_what_cannot_be_stored_is_never_sent(site):
    site.append()
    worker = site.worker()
    site.sql("CREATE TRIGGER full BEFORE INSERT ON pending_anchors BEGIN SELECT RAISE(ABORT, 'full'); END")
    with pytest.raises(StorageError):
        site.step(worker)
    assert site.proxy.calls("getLatestBlockhash")
    assert site.proxy.calls("sendTransaction") == []
    site.sql("DROP TRIGGER full")
    site.anchor(worker)
    assert site.sizes == [1]


def test_only_the_chain_says_when_to_sign_again(site):
    site.append()
    worker = site.worker()
    site.proxy.faults["sendTransaction"] = reply(result="1" * 63 + "2")
    site.proxy.faults["getBlockHeight"] = rewrite(lambda height: min(height, 100))
    assert all(site.step(worker, hours * 3600) for hours in (0, 1, 24))
    assert len({raw for raw, _ in site.proxy.calls("sendTransaction")}) == 1
    site.proxy.faults.clear()
    assert not site.step(worker)
    site.anchor(worker)
    assert site.sizes == [1]


@on_both_databases
def test_one_worker_anchors_and_another_takes_over_in_mid_flight(site):
    first, second = site.worker(), site.worker(data_dir=site.settings.data_dir / "other")
    site.append()
    assert site.step(first)
    assert not site.step(second, lease.LEASE_SECONDS - 1)
    assert site.sizes == []
    assert {(info.signer, info.active) for info in site.read(list_chains)} == {
        (first.signer, True),
        (second.signer, False),
    }

    site.step(second, 2)
    assert site.sizes == [1]
    site.append()
    assert not site.step(first)
    site.anchor(second)
    assert len(site.proxy.calls("sendTransaction")) == 2
    assert {(info.signer, info.active) for info in site.read(list_chains)} == {
        (first.signer, False),
        (second.signer, True),
    }
    assert audit(site.settings).anchors_confirmed == 2


@on_both_databases
def test_two_workers_that_both_hold_the_lease_send_one_transaction(site):
    workers = [site.worker(), site.worker(data_dir=site.settings.data_dir / "other")]

    async def always():
        return True

    async def race():
        await asyncio.gather(*(worker.step() for worker in workers))

    for worker in workers:
        worker.lease.hold = always
    site.append()
    site.run(race())
    assert len({raw for raw, _ in site.proxy.calls("sendTransaction")}) == 1


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE entries SET entry = zeroblob(32) WHERE log_index = 4",
        "UPDATE entries SET hashes = zeroblob(64) WHERE log_index = 1",
    ],
)
def test_a_root_that_pymerkle_cannot_rebuild_is_not_anchored(site, damage):
    worker = site.worker()
    site.append(3)
    site.anchor(worker)
    site.append(3)
    site.sql(damage)
    with pytest.raises((AuditFailure, LogConflict)):
        site.step(worker, 30)
    assert len(site.proxy.calls("sendTransaction")) == 1


@pytest.mark.parametrize(
    ("size", "complaint"),
    [(3, "holds 2 entries, but 3 were anchored"), (2, "does not begin with")],
)
@pytest.mark.parametrize("when", ["at start-up", "before an anchor"])
def test_another_history_on_the_chain_stops_writes(site, size, complaint, when):
    worker = site.worker()
    if when == "before an anchor":
        site.step(worker)
    site.append(2)
    site.memo(site.payer, anchor_text(site.head.origin, size, bytes(32)))
    with pytest.raises(LogConflict, match=complaint):
        site.step(worker)
    with pytest.raises(LogConflict, match=complaint):
        site.append()
    assert not site.step(worker, 60)
    assert site.proxy.calls("sendTransaction") == []

    site.run(start_new_origin(site.database, site.settings))
    site.anchor(worker)
    assert site.sizes == [2]


def test_a_conflict_is_found_behind_other_transactions_despite_a_rate_limit(site):
    site.append()
    payer = site.payer
    for n in range(3):
        fund(site.proxy.target, payer.signer)
        site.memo(payer, anchor_text("another/log", n, bytes(32)))
    site.memo(payer, anchor_text(site.head.origin, 9, bytes(32)))
    limited = reply(429, {"Retry-After": "40"})
    site.proxy.faults["getTransaction"] = lambda forward: (
        (200, {}, forward()) if len(site.proxy.calls("getTransaction")) % 3 else limited(forward)
    )
    runner = Runner(site.worker())
    assert [site.run(runner.step()) for _ in range(3)] == [40, 40, 40]
    site.run(runner.step())
    assert "9 were anchored" in site.head.conflict


@pytest.mark.parametrize(("anchored_before", "page"), [(True, "first"), (False, "first"), (True, "second")])
def test_an_empty_page_hides_a_conflict_only_until_the_next_anchor(site, monkeypatch, anchored_before, page):
    def end_early(forward):
        is_lost = page == "first" or "before" in site.proxy.calls("getSignaturesForAddress")[-1][1]
        return reply(result=[])(forward) if is_lost else (200, {}, forward())

    monkeypatch.setattr(solana_reader, "PAGE", 1)
    site.append()
    if anchored_before:
        site.anchor(site.worker())
    site.memo(site.payer, anchor_text(site.head.origin, 9, bytes(32)))
    site.memo(site.payer, "a later memo")
    site.proxy.faults["getSignaturesForAddress"] = end_early
    worker = site.worker()
    site.append()
    site.anchor(worker)
    site.proxy.faults.clear()
    site.append()
    with pytest.raises(LogConflict, match="9 were anchored"):
        site.step(worker, 30)


def test_a_strangers_memo_that_names_the_payer_is_ignored(site):
    site.append()
    stranger = Payer(site.proxy.target)
    stranger.name_in_memo(site.payer.signer, anchor_text(site.head.origin, 99, bytes(32)))
    site.anchor(site.worker())
    assert (site.head.conflict, site.sizes) == (None, [1])
    assert len(site.proxy.calls("getTransaction")) == 3, "the airdrop, the stranger's memo, and the anchor"


def test_a_true_anchor_that_the_database_forgot_is_recorded_again(site):
    site.append(2)
    site.memo(site.payer, anchor_text(site.head.origin, 2, site.head.signed.root))
    assert not site.step(site.worker())
    assert site.sizes == [2]
    assert site.proxy.calls("sendTransaction") == []


def test_a_node_without_history_does_not_hold_anchors_back(site):
    site.proxy.faults["getSignaturesForAddress"] = reply(error={"code": -32011, "message": "no history"})
    site.append()
    site.anchor(site.worker())
    assert site.sizes == [1]


@pytest.mark.parametrize(("chain", "again"), [(SOLANA_DEVNET, [1, 1]), (SOLANA_MAINNET, [1])])
def test_only_a_test_network_gets_airdrops_and_is_suspected_of_a_reset(site, tmp_path, chain, again):
    site.proxy.faults["getGenesisHash"] = reply(result=chain.removeprefix("solana:"))
    site.append()
    worker = site.worker()
    if chain == SOLANA_MAINNET:
        with pytest.raises(ChainError, match=f"send SOL to {worker.signer} on Solana mainnet-beta"):
            site.step(worker)
        fund(site.proxy.target, worker.signer)
    site.anchor(worker)
    with EmbeddedChain(tmp_path / "reset", 0, clock=lambda: site.now) as erased:
        site.proxy.target = erased.url
        for seconds in (3600, 1, 3600):
            site.step(worker, seconds)
    assert site.sizes == again
    assert len(site.proxy.calls("requestAirdrop")) == (2 if chain == SOLANA_DEVNET else 0)


def test_an_outage_is_logged_once_and_retried_ever_more_slowly(site, caplog):
    site.proxy.faults["*"] = hang_up
    runner = Runner(site.worker())
    assert [site.run(runner.step()) for _ in range(6)] == [4, 8, 16, 30, 30, 30]
    site.proxy.faults.clear()
    with caplog.at_level(logging.INFO, "nukez_agent"):
        assert site.run(runner.step()) == 2
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"]
    assert API_KEY not in caplog.text


def test_monad_shows_a_lost_tail_by_its_nonces(site, anvil):
    worker = site.worker(monad_rpc_url=anvil.url)
    fund(anvil.url, worker.signer)
    site.append()
    site.anchor(worker)
    secret = bytes.fromhex((site.settings.data_dir / "monad-payer.txt").read_text()[2:])
    Payer(anvil.url, secret).anchor(anchor_text(site.head.origin, 5, bytes(32)))
    with pytest.raises(LogConflict, match="5 were anchored on eip155:10143"):
        site.step(site.worker(monad_rpc_url=anvil.url))


@pytest.mark.parametrize("saved", [b"0x%b\n", b"\xef\xbb\xbf%b\r\n\r\n", b" %b "])
def test_a_monad_key_file_is_read_as_people_save_it(site, tmp_path, saved):
    (tmp_path / "key").write_bytes(saved % (b"0" * 63 + b"1"))
    worker = site.worker(monad_rpc_url="http://127.0.0.1:1", monad_key_file=tmp_path / "key")
    assert worker.signer == "0x7e5f4552091a69125d5dfcb7b8c2659029395bdf"


def test_bad_settings_are_named(site, tmp_path):
    (tmp_path / "key").write_text("f" * 64)
    for changes, complaint in [
        ({"solana_key_file": tmp_path / "missing"}, "can't use the key file"),
        ({"monad_rpc_url": "http://127.0.0.1:1", "monad_key_file": tmp_path / "key"}, "64 hex digits"),
    ]:
        with pytest.raises(SetupError, match=complaint):
            site.worker(**changes)
    assert not (tmp_path / "missing").exists()


@pytest.mark.parametrize("fault", ["an unknown error code", "a bug"])
def test_a_worker_that_fails_gives_up_the_lease(site, fault):
    first, second = site.worker(), site.worker()
    site.append()
    if fault == "a bug":
        first._writer.sign = None
    else:
        site.proxy.faults["getLatestBlockhash"] = reply(error={"code": -32099, "message": "something new"})
    runner = Runner(first)
    site.run(runner.step())
    assert runner.trouble
    assert not site.run(second.lease.is_taken())


def test_a_killed_holder_that_nobody_has_reaped_holds_no_lease(site):
    first, second = site.worker(), site.worker()
    with subprocess.Popen(["sleep", "600"]) as holder:
        first.lease._holder = f"{socket.gethostname()} {holder.pid} token"
        held = site.run(first.lease.hold()), site.run(second.lease.is_taken())
        holder.kill()
        os.waitid(os.P_PID, holder.pid, os.WEXITED | os.WNOWAIT)
        assert (*held, site.run(second.lease.is_taken())) == (True, True, False)
