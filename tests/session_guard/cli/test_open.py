import json
import sys
import time
import webbrowser
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from nukez_protocol.tokens import parse_read_token
from nukez_session_guard.home.settings import load_settings
from nukez_session_guard.signing.keys import load_key
from support.browser import MARKUP
from support.programs import nukez
from support.records import retire
from support.transcripts import MARCH, Transcript


@pytest.fixture
def key(service, monkeypatch):
    monkeypatch.setenv("NUKEZ_URL", service.url)
    return load_key(load_settings())


def test_the_browser_gets_a_link_that_opens_the_locker(window, service, key, tmp_path):
    name = f"{MARKUP} & #1+"
    service.attest(key, project_id=name)
    service.attest(key, project_id="later", timestamp=time.time())
    recorder = tmp_path / "recorder.py"
    recorder.write_text(f"import sys; open({str(tmp_path / 'link')!r}, 'w').write(sys.argv[1])")

    result = nukez("open", "--project", name, env={"BROWSER": f'"{sys.executable}" "{recorder}" %s'})
    assert result.returncode == 0, result.stderr
    assert "token=" not in result.stdout + result.stderr + (tmp_path / "link").read_text()
    assert Path(urlsplit((tmp_path / "link").read_text()).path).stat().st_mode & 0o077 == 0

    page = window.new_page()  # the `page` fixture allows one host, and this goes from a file to the service
    page.add_init_script("delete Crypto.prototype.subtle")  # as on plain http
    page.goto((tmp_path / "link").read_text())
    expect(page.locator(".titled h2")).to_have_text(name)
    page.close()


def test_a_printed_link_lasts_as_long_as_asked(key):
    printed = nukez("open", "--print", "--hours", "2")
    assert "Anyone who has this link" in printed.stderr
    for link, hours in [(printed.stdout.strip(), 2), (json.loads(nukez("open", "--json").stdout)["url"], 12)]:
        grant = parse_read_token(parse_qs(urlsplit(link).fragment)["token"][0])
        assert (grant.signer_identity, grant.expires_at - grant.issued_at) == (key.identity, hours * 3600)


def test_in_the_terminal_no_name_acts_as_markup(service, key):
    service.attest(key, project_id=f"[bold]{MARKUP}\u202e")
    result = nukez("open", "--print", "--project", "[red]")
    assert result.returncode == 2
    assert result.stderr == (
        f"nukez: no session belongs to a project named [red]: there are [bold]{MARKUP}\\u202e\n"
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


@pytest.fixture
def opened(monkeypatch):
    """The addresses that a browser was given."""
    links = []
    monkeypatch.setattr(webbrowser, "open", lambda link: links.append(link) or True)
    return links


def test_with_no_service_it_opens_the_offline_report_which_agrees_with_status(page, cli, scratch, opened):
    folder = scratch / "claude/projects/work"
    for day in range(28):
        Transcript(start=MARCH + day * 86400).work(*((40, 6) if day < 20 else (8, 24))).save(folder)
    Transcript("/work/a #1").work(3, 1).save(folder)

    first = cli("open", "--project", "a #1")
    assert (first.status, str(scratch / "nukez/report.html") in first.out) == (0, True)
    assert not (scratch / "nukez/key.json").exists()
    page.goto(opened[0])
    expect(page.locator(".titled h2")).to_have_text("a #1")
    expect(page.locator(".projects .badge")).to_have_text(["Drifting", "Learning"])

    cli("baseline", "reset", "--project", "shop")
    load_key(load_settings())
    assert "can't reach http://127.0.0.1:1" in cli("open", "--project", "shop").err
    page.goto(opened[1])
    page.reload()
    expect(page.locator(".titled")).to_have_text("shopLearning")
    expect(page.locator(".standing")).to_contain_text("The baseline was reset")
    assert "there are a #1, shop" in cli("open", "--project", "shoq").err
    assert [cli("open", flag).status for flag in ("--print", "--json")] == [2, 2]


def test_with_no_service_and_no_history_it_says_so(cli, opened):
    result = cli("open")
    assert (result.status, opened) == (2, [])
    assert "no agent's history was found" in result.err


def test_a_refusal_is_not_hidden_behind_the_report(cli, service, key, opened):
    service.http.post("/v1/records", json=retire(key).to_dict()).raise_for_status()
    result = cli("open")
    assert (result.status, opened) == (2, [])
    assert "key_retired" in result.err
    assert "history" not in result.err
