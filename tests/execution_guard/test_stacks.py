"""The `stacks` profile's scores, from sources that answer."""

import time

import pytest

from nukez_execution_guard import ReplayStore, diagnose, stacks_layers
from nukez_execution_guard.sources import Answer, Findings
from nukez_session_guard.errors import InputError
from support.stacks import AGENT, SECOND_SPONSOR, SPONSOR, TESTNET_AGENT, Wallet, answer, hang_up, stuck

both_generations = pytest.mark.usefixtures("either_generation")


@both_generations
def test_all_is_well(judge):
    result = judge()
    assert (result["verdict"], result["quorum"], result["degradedLayers"]) == ("RUN", "4/4", [])
    names = ["chain_liveness", "payment_health", "app_signal", "internal_sanity"]
    assert [layer["name"] for layer in result["layers"]] == names
    assert [result[name]["score"] for name in names[:3]] == [100, 100, 100]


@both_generations
@pytest.mark.parametrize(("address", "quorum"), [(None, "2/4"), (AGENT, "3/4")])
def test_a_relay_that_says_ok_with_seven_missing_nonces_gives_caution(stacks, judge, address, quorum):
    stacks.wallets[SPONSOR] = stuck(missing=7, ahead=25)
    result = judge(address=address)
    assert (result["verdict"], result["quorum"]) == ("CAUTION", quorum)
    assert "7 missing nonces" in result["reason"]
    signals = result["payment_health"]["signals"]
    assert (signals["relayStatus"], signals["nonceGap"], signals["noncesAhead"]) == ("ok", 7, 25)


def test_both_chains_down_gives_hard_stop_whatever_else_holds(stacks, judge):
    stacks.fail(hang_up, "bitcoin", "info")
    result = judge()
    assert (result["verdict"], result["quorum"]) == ("HARD_STOP", "2/4")
    assert result["reason"].startswith("chain_liveness: bitcoin: ")


@pytest.mark.parametrize(("apart", "score"), [(4, 100), (-4, 100), (5, 60), (-5, 60)])
def test_chains_out_of_step(stacks, judge, apart, score):
    stacks.burn_height += apart
    assert judge()["chain_liveness"]["score"] == score


@both_generations
@pytest.mark.parametrize(
    ("wallet", "score"),
    [
        (stuck(missing=2, ahead=10), 100),
        (stuck(missing=3, ahead=10), 60),
        (stuck(missing=5, ahead=10), 60),
        (stuck(missing=6, ahead=10), 25),
        (stuck(missing=0, ahead=11), 40),
        (Wallet(executed=None, pending=None), 100),
        (Wallet(executed=None, pending=9), 100),
        (Wallet(executed=None, pending=10), 40),
        (Wallet(executed=0, pending=10), 100),
    ],
)
def test_nonces(stacks, judge, wallet, score):
    stacks.wallets[SPONSOR] = wallet
    assert judge()["payment_health"]["score"] == score


def test_the_worst_sponsor_decides_and_they_may_come_from_the_environment(stacks, judge, monkeypatch):
    stacks.wallets[SECOND_SPONSOR] = stuck(missing=6, ahead=7)
    monkeypatch.setenv("SPONSOR_ADDRESS", f" {SPONSOR}, {SECOND_SPONSOR}\r\n")
    payment = judge(sponsor_addresses=None)["payment_health"]
    assert (payment["score"], payment["signals"]["reason"]) == (
        25,
        f"sponsor {SECOND_SPONSOR}: 6 missing nonces",
    )
    assert judge(sponsor_addresses=SPONSOR)["payment_health"]["score"] == 100


def test_with_no_sponsor_the_nonce_check_fails_unless_it_is_skipped_on_purpose(stacks, judge):
    blind = judge(sponsor_addresses=None)
    assert (blind["verdict"], "add --sponsor-address" in blind["reason"]) == ("CAUTION", True)
    payment = judge(sponsor_addresses=[])["payment_health"]
    assert payment["score"] == 100
    assert "skipped" in payment["signals"]["note"]
    assert not [path for _, path, _ in stacks.requests if "nonces" in path]


def test_the_relay_s_bad_news_is_believed(stacks, judge):
    stacks.relay_status = "degraded"
    assert judge()["payment_health"]["score"] == 50
    stacks.fail(hang_up, "relay")
    assert judge()["payment_health"]["score"] == 15
    stacks.fail(hang_up, "info")
    assert judge(sponsor_addresses=[])["payment_health"]["score"] == 0


@both_generations
@pytest.mark.parametrize(("hours", "score"), [([], 100), ([3.9], 100), ([4.1], 50), ([-24], 50)])
def test_the_age_of_the_newest_transaction(stacks, judge, hours, score):
    stacks.transaction_times = [int(time.time() - each * 3600) for each in hours]
    assert judge()["app_signal"]["score"] == score


def test_no_address_scores_50(judge):
    assert judge(address=None)["app_signal"]["score"] == 50


@pytest.mark.parametrize(
    ("probe", "percent", "store", "score"),
    [
        (Answer(1, 3.0), 90, Answer(0, 0), 100),
        (Answer(1, 3.1), 90, Answer(0, 0), 80),
        (Answer(None, 5, "timed out"), 90, Answer(0, 0), 50),
        (Answer(1, 0), 90.1, Answer(0, 0), 75),
        (Answer(1, 0), 90, Answer(None, 0, "damaged"), 50),
        (Answer(None, 5, "timed out"), 99, Answer(None, 0, "damaged"), 0),
    ],
)
def test_internal_sanity(stacks, probe, percent, store, score):
    layer = stacks_layers(**stacks.urls)[3]
    answers = dict(zip(layer.sources, [probe, Answer(percent, 0)], strict=True))
    assert layer.read(Findings(answers, store, 0)).score == score


def test_sanity_looks_at_the_real_store_and_memory(judge, memory):
    store = ReplayStore()
    store.check("one")
    assert judge()["antiReplay"]["tracked"] == 1
    store.path.write_text("damaged")
    memory.percent = 95.0
    result = judge()
    assert result["antiReplay"]["tracked"] is None
    assert result["internal_sanity"]["score"] <= 25
    assert "95% used; anti-replay: the replay store" in result["internal_sanity"]["signals"]["reason"]


def test_sources_on_another_network_are_not_believed(stacks, judge):
    stacks.network = "testnet"
    result = judge()
    assert result["chain_liveness"]["signals"]["reason"] == "hiro: it serves testnet, not mainnet"
    assert (result["chain_liveness"]["score"], result["payment_health"]["score"]) == (30, 0)
    assert judge(network="testnet", address=TESTNET_AGENT, sponsor_addresses=[])["quorum"] == "4/4"


def test_the_network_chooses_every_default_host():
    def hosts(network):
        return {source.location for layer in stacks_layers(network=network) for source in layer.sources} - {
            None
        }

    assert len(hosts("mainnet")) == len(hosts("testnet")) == 3
    assert hosts("mainnet").isdisjoint(hosts("testnet"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"address": "../../v2/info"}, "not a Stacks address"),
        ({"address": AGENT + "?x=1"}, "not a Stacks address"),
        ({"sponsor_addresses": [SPONSOR[:-1] + "Q"]}, "checksum"),
        ({"sponsor_addresses": [SPONSOR[:-1]]}, "checksum"),
        ({"address": TESTNET_AGENT}, "not a mainnet address"),
        ({"network": "devnet"}, "mainnet or testnet"),
        *[
            ({"hiro_url": url}, "must be a URL")
            for url in ("", "hiro", "ftp://h", "http://h:99999", "http://a..b")
        ],
    ],
)
def test_bad_input_is_refused(stacks, options, words):
    with pytest.raises(InputError, match=words):
        stacks_layers(**stacks.urls | options)


def test_addresses_as_people_paste_them_and_contracts(stacks, judge):
    assert judge(address=f" {AGENT.lower()}.My-vault\n")["app_signal"]["score"] == 100
    assert any(f"/{AGENT}.My-vault/transactions?limit=1" in path for _, path, _ in stacks.requests)


def test_secrets_go_only_to_their_host_and_are_never_shown(stacks, judge, monkeypatch):
    monkeypatch.setenv("HIRO_API_KEY", "s3cret-key\n")
    url = stacks.urls["hiro_url"].replace("//", "//me:s3cret-word@") + "/base/?token=s3cret-token"
    assert judge(hiro_url=url)["quorum"] == "4/4"
    for server, path, headers in stacks.requests:
        sent = (headers["x-api-key"], "token=s3cret-token" in path, "authorization" in headers)
        assert sent == (("s3cret-key", True, True) if server == "hiro" else (None, False, False))
    stacks.fail(answer("", 302, location=stacks.urls["relay_url"] + "/elsewhere"))
    shown = f"{judge(hiro_url=url)} {diagnose(stacks_layers(**stacks.urls | {'hiro_url': url}), timeout=60)}"
    assert "redirect" in shown
    assert "s3cret" not in shown
    assert "/elsewhere" not in [path for _, path, _ in stacks.requests]
