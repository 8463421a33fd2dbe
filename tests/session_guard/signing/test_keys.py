import json
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from solders.keypair import Keypair as WalletKeypair

from nukez_protocol import check_submission
from nukez_session_guard import Keypair, NukezError, SigningHandler
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.signing.keys import find_key, load_key
from support.programs import run
from support.samples import snapshot

SECP256K1_SECRET = "0x" + "03" * 32
SECP256K1_ADDRESS = "0x3325a78425f17a7e487eb5666b2bfd93abb06c70"


def signer_of(handler):
    return check_submission(handler.sign_snapshot(snapshot()).to_dict()).oev.signer_identity


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_wallets_file_is_read_however_it_was_saved(encoding):
    wallet = WalletKeypair()
    text = "\r\n" + json.dumps(list(bytes(wallet)), indent=1).replace("\n", "\r\n") + "\r\n\r\n"
    (Path.home() / "id.json").write_bytes(text.encode(encoding))
    assert signer_of(SigningHandler(Keypair.from_file("~/id.json"))) == str(wallet.pubkey())


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (json.dumps([177] * 64), "doesn't match"),
        (json.dumps([177] * 32), "64 numbers"),
        (json.dumps([1770] * 64), "64 numbers"),
        ("[177, 177,", "not valid JSON"),
        ("", "empty"),
    ],
)
def test_a_bad_key_file_is_named_and_never_quoted(text, complaint):
    Path("id.json").write_text(text)
    with pytest.raises(NukezError, match=f"id.json .*{complaint}") as refusal:
        Keypair.from_file("id.json")
    assert "177" not in str(refusal.value)


def test_a_secret_may_hold_a_key_in_each_usual_form(monkeypatch, scratch):
    wallet = WalletKeypair()
    forms = {
        wallet.to_json(): str(wallet.pubkey()),
        str(wallet): str(wallet.pubkey()),
        SECP256K1_SECRET: SECP256K1_ADDRESS,
        json.dumps({"private_key": SECP256K1_SECRET}): SECP256K1_ADDRESS,
    }
    for secret, identity in forms.items():
        monkeypatch.setenv("NUKEZ_KEY", secret)
        assert signer_of(SigningHandler(load_key(load_settings()))) == identity
    assert not (scratch / "nukez").exists()


@pytest.mark.parametrize("secret", ["hunter2", "0x" + "f" * 64, "0x" + "0" * 64, "0xabc", "z" * 88])
def test_a_bad_secret_is_refused_without_showing_it(monkeypatch, secret):
    monkeypatch.setenv("NUKEZ_KEY", secret)
    with pytest.raises(NukezError, match="NUKEZ_KEY is not a") as refusal:
        load_key(load_settings())
    assert secret not in str(refusal.value)


def test_first_uses_at_once_make_one_private_key(scratch):
    settings = load_settings()
    assert find_key(settings) is None
    with ThreadPoolExecutor(8) as pool:
        assert len({key.identity for key in pool.map(load_key, [settings] * 8)}) == 1
    assert stat.S_IMODE((scratch / "nukez/key.json").stat().st_mode) == 0o600


def test_a_named_key_file_is_not_made_up(monkeypatch):
    monkeypatch.setenv("NUKEZ_KEY_FILE", "mistyped.json")
    with pytest.raises(NukezError, match="NUKEZ_KEY_FILE"):
        load_key(load_settings())
    assert not Path("mistyped.json").exists()


def test_keygen_never_replaces_a_key(cli):
    first, second = cli("keygen", "--json").json(), cli("keygen", "--json").json()
    assert first["created"]
    assert second == {**first, "created": False}
    made = cli("keygen", "ci.json", "--json").json()
    assert cli("keygen", "ci.json").status == 2
    assert Keypair.from_file("ci.json").identity == made["identity"] != first["identity"]


def test_the_handler_takes_pynukez_signers():
    key = Keypair.generate()
    key.save("id.json")
    # In a process of its own, since eth-account raises the recursion limit for good.
    program = f"""
from pynukez.auth import Keypair
from pynukez.signer import EVMSigner
from nukez_protocol import check_submission
from nukez_session_guard import SigningHandler
for key in Keypair("id.json"), EVMSigner({SECP256K1_SECRET!r}):
    print(check_submission(SigningHandler(key).sign_snapshot({snapshot()!r}).to_dict()).oev.signer_identity)
"""
    result = run("python", "-c", program)
    assert result.stdout.split() == [key.identity, SECP256K1_ADDRESS], result.stderr


def test_the_handler_says_what_it_wants_instead_of_a_path():
    with pytest.raises(NukezError, match=r"Keypair\.from_file"):
        SigningHandler("~/.config/solana/id.json")
