"""A real service on Postgres, anchoring through a proxy that misbehaves. Every test ends in the audit."""

import time
from contextlib import ExitStack, closing

import pytest

from nukez_chain.embedded import EmbeddedChain
from nukez_chain.nodes import open_reader
from support.anchoring import anchors_of, audit, settings_of
from support.proxy import API_KEY, FaultyProxy, hang_up, lose_reply, reply, rewrite
from support.service import Service
from support.waiting import wait_for

drop = reply(result="1" * 63 + "2")


class Rig:
    def __init__(self, stack, folder, database_url):
        self.stack, self.folder = stack, folder
        self.proxy = stack.enter_context(closing(FaultyProxy(None)))
        self.ahead = 0
        self.new_chain("first")
        self.env = {
            "NUKEZ_DATABASE_URL": database_url,
            "NUKEZ_SOLANA_RPC_URL": self.proxy.url,
            "NUKEZ_ANCHOR_INTERVAL": 0.4,
        }
        self.service = stack.enter_context(Service(folder / "service", self.env))

    def new_chain(self, name):
        self.chain = self.stack.enter_context(EmbeddedChain(self.folder / name, 0, clock=self._clock))
        self.proxy.target = self.chain.url

    def _clock(self):
        """A slot passes each time the worker looks, so a busy machine makes nothing expire."""
        return self.ahead + 0.1 * len(self.proxy.calls("getBlockHeight"))

    def inject(self, method, fault, times=3):
        """Attest under a fault, until it has struck that many times. Returns the receipt's id."""
        strikes = self.strikes = []
        self.proxy.faults[method] = lambda forward: strikes.append(time.monotonic()) or fault(forward)
        receipt_id = self.service.attest()["receipt_id"]
        wait_for(lambda: len(strikes) >= times, f"{times} faults")
        return receipt_id

    def heal(self, receipt_id):
        """End the faults, and return the receipt's first anchor."""
        self.proxy.faults.clear()
        return self.service.anchored(receipt_id)["anchors"][0]

    def status(self, receipt_id):
        return self.service.receipt(receipt_id)["status"]

    def memos(self):
        """Every anchor text that was paid for, newest first."""
        self.ahead += 1
        signer = self.service.well_known["chains"][0]["signer"]
        with open_reader(self.chain.url) as reader:
            found = map(reader.transaction, reader.history(signer))
            return [text for one in found if signer in one.signers for text in one.texts]

    def metric(self, name):
        (line,) = (
            line for line in self.service.http.get("/metrics").text.split("\n") if line.startswith(name)
        )
        return float(line.split()[-1])


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory, postgres):
    with ExitStack() as stack:
        yield Rig(stack, tmp_path_factory.mktemp("rig"), postgres.new_database())


@pytest.fixture
def rig(shared_rig):
    rig, service = shared_rig, shared_rig.service
    yield rig
    rig.proxy.faults.clear()
    report = audit(settings_of(service))
    here = [anchor for anchor in anchors_of(service) if anchor["chain"] == rig.chain.chain]
    assert here[0]["tree_size"] == report.entries, "every entry is anchored"
    assert report.anchors_confirmed == len(here) == len(rig.memos()), "none is unrecorded, or paid for twice"
    shown = [service.http.get(path).text for path in ("/metrics", "/readyz", "/.well-known/nukez.json")]
    assert API_KEY not in "".join([service.banner, service.log, *shown])
    assert "Traceback" not in service.log


def sent(rig, since):
    return [raw for raw, _ in rig.proxy.calls("sendTransaction")[since:]]


@pytest.mark.parametrize("fault", [drop, hang_up, reply(error={"code": -32005, "message": "behind"})])
def test_a_dropped_send_is_repeated_with_the_same_bytes(rig, fault):
    before = len(sent(rig, 0))
    receipt_id = rig.inject("sendTransaction", fault)
    assert rig.status(receipt_id) == "logged"
    rig.heal(receipt_id)
    assert len(set(sent(rig, before))) == 1


def test_a_reply_lost_after_landing_costs_no_second_anchor(rig):
    before = len(sent(rig, 0))
    rig.service.anchored(rig.inject("sendTransaction", lose_reply, times=1))
    assert len(sent(rig, before)) == 1


def test_an_expired_transaction_is_signed_anew(rig):
    before = len(sent(rig, 0))
    receipt_id = rig.inject("sendTransaction", drop)
    rig.ahead += 20
    wait_for(lambda: len(set(sent(rig, before))) == 2)
    rig.heal(receipt_id)


def test_nothing_is_called_anchored_before_it_is_final(rig):
    def unfinal(statuses):
        confirmed = {"confirmationStatus": "confirmed", "confirmations": 31}
        return statuses | {"value": [status and status | confirmed for status in statuses["value"]]}

    listed = anchors_of(rig.service)
    receipt_id = rig.inject("getSignatureStatuses", rewrite(unfinal), times=8)
    assert (rig.status(receipt_id), anchors_of(rig.service)) == ("logged", listed)
    rig.heal(receipt_id)


def test_retry_after_is_honoured(rig):
    receipt_id = rig.inject("*", reply(429, {"Retry-After": "2"}), times=2)
    assert rig.strikes[1] - rig.strikes[0] >= 2
    rig.heal(receipt_id)


def test_an_empty_payer_is_named_and_writes_go_on(rig):
    rig.proxy.faults["requestAirdrop"] = reply(error={"code": -32603, "message": "the faucet is dry"})
    receipt_id = rig.inject("getBalance", rewrite(lambda balance: balance | {"value": 0}))
    assert rig.metric("nukez_payer_balance") == 0
    assert f"send SOL to {rig.service.well_known['chains'][0]['signer']}" in rig.service.log
    assert rig.status(receipt_id) == "logged"
    rig.heal(rig.service.attest()["receipt_id"])
    assert rig.metric("nukez_payer_balance") > 0.9


def test_a_long_outage_stops_no_write_and_no_start(rig):
    first = rig.inject("*", hang_up)
    rig.service.kill()
    rig.service.start()
    assert "once its node answers" in rig.service.banner
    rig.ahead += 86_400
    last = [rig.service.attest()["receipt_id"] for _ in range(20)][-1]
    assert rig.service.http.get("/readyz").status_code == 200
    assert rig.metric("nukez_anchor_lag_seconds") > 0
    assert rig.heal(last)["transaction"] == rig.heal(first)["transaction"]
    assert rig.metric("nukez_anchor_lag_seconds") == 0


@pytest.mark.parametrize(
    ("method", "reaches_node"),
    [
        pytest.param("getLatestBlockhash", True, id="while signing"),
        pytest.param("sendTransaction", False, id="stored, not sent"),
        pytest.param("sendTransaction", True, id="sent, not final"),
        pytest.param("getTransaction", True, id="final, not recorded"),
    ],
)
def test_a_kill_at_each_stage_loses_no_anchor_and_repeats_none(rig, method, reaches_node):
    before, receipts = len(sent(rig, 0)), []

    def kill(forward):
        if method == "getTransaction" and not sent(rig, before):
            return 200, {}, forward()  # The worker is still reading older transactions.
        if reaches_node:
            forward()
        wait_for(lambda: receipts)
        rig.service.process.kill()
        return None

    rig.proxy.faults[method] = kill
    receipts.append(rig.service.attest()["receipt_id"])
    rig.service.process.wait(60)
    rig.proxy.faults.clear()
    rig.service.start()
    rig.heal(receipts[0])
    assert len(set(sent(rig, before))) == 1


def test_when_the_service_that_anchors_dies_the_other_takes_over(rig, proxy_to):
    first, spare_proxy = rig.service, proxy_to(rig.proxy.url)
    keys = {
        "NUKEZ_LOG_KEY_FILE": first.data_dir / "log-key.json",
        "NUKEZ_SOLANA_KEY_FILE": first.data_dir / "solana-payer.json",
        "NUKEZ_SOLANA_RPC_URL": spare_proxy.url,
    }
    before = len(sent(rig, 0))
    with Service(rig.folder / "second", rig.env | keys) as second:
        in_flight = rig.inject("sendTransaction", drop)
        later = [service.attest()["receipt_id"] for service in (second, first, second)][-1]
        assert spare_proxy.calls("sendTransaction") == []
        first.kill()
        rig.proxy.faults.clear()
        second.anchored(later)
        assert second.receipt(in_flight)["anchors"][0]["tree_size"] == second.size - 3
        assert spare_proxy.calls("sendTransaction")[0][0] == sent(rig, before)[0]

        first.start()
        assert second.stop() == 0
    first.anchored(first.attest()["receipt_id"])


def test_after_a_reset_the_whole_log_is_anchored_again_and_old_records_stay(rig):
    old = rig.service.attest()["receipt_id"]
    old_anchor = rig.heal(old)
    in_flight = rig.inject("sendTransaction", drop)
    rig.new_chain("reset")
    assert rig.heal(in_flight)["chain"] == rig.chain.chain
    served = rig.service.anchored(old, chains=2)["anchors"]
    assert old_anchor["transaction"] in [anchor["transaction"] for anchor in served]
    chains = [(info["chain"], info["active"]) for info in rig.service.well_known["chains"]]
    assert chains == [(rig.chain.chain, True), (old_anchor["chain"], False)]
