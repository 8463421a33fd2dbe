import json
import sys
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from nukez_protocol.tokens import parse_read_token
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.signing.keys import load_key
from support.browser import MARKUP
from support.programs import nukez


@pytest.fixture
def key(service, monkeypatch):
    monkeypatch.setenv("NUKEZ_URL", service.url)
    return load_key(load_settings())


def test_the_browser_gets_a_link_that_opens_the_locker(page, service, key, tmp_path):
    name = f"{MARKUP} & #1+"
    service.attest(key, project_id=name)
    service.attest(key, project_id="later", timestamp=time.time())
    recorder = tmp_path / "recorder.py"
    recorder.write_text(f"import sys; open({str(tmp_path / 'link')!r}, 'w').write(sys.argv[1])")

    result = nukez("open", "--project", name, env={"BROWSER": f'"{sys.executable}" "{recorder}" %s'})
    assert result.returncode == 0, result.stderr
    assert "token=" not in result.stdout + result.stderr

    page.add_init_script("delete Crypto.prototype.subtle")  # as on plain http
    page.goto((tmp_path / "link").read_text())
    expect(page.locator(".titled h2")).to_have_text(name)


def test_a_printed_link_lasts_as_long_as_asked(key):
    printed = nukez("open", "--print", "--hours", "2")
    assert "Anyone who has this link" in printed.stderr
    for link, hours in [(printed.stdout.strip(), 2), (json.loads(nukez("open", "--json").stdout)["url"], 12)]:
        grant = parse_read_token(parse_qs(urlsplit(link).fragment)["token"][0])
        assert (grant.signer_identity, grant.expires_at - grant.issued_at) == (key.identity, hours * 3600)


def test_in_the_terminal_no_name_acts_as_markup(service, key):
    service.attest(key, project_id=f"[bold]{MARKUP}\u202e")
    result = nukez("open", "--print", "--project", "\x1b[31mred")
    assert result.returncode == 2
    assert result.stderr == (
        f"nukez: the locker has no project named \\x1b[31mred; it has [bold]{MARKUP}\\u202e\n"
    )


def test_with_no_key_it_makes_none_and_names_the_fix(scratch):
    result = nukez("open", "--print")
    assert (result.returncode, result.stdout) == (2, "")
    assert "nukez init" in result.stderr
    assert not (scratch / "nukez").exists()


def test_a_service_that_is_down_is_one_line(key):
    result = nukez("open", "--print", "--url", "http://127.0.0.1:1")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count("\n") == 1
    assert "http://127.0.0.1:1" in result.stderr
