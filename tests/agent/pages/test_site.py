"""The front page, the API reference, and what holds for every page."""

import time

import pytest
from playwright.sync_api import expect

from nukez_protocol import sign_read_token
from support.browser import MARKUP, assert_legible, history
from support.samples import Key, submission


@pytest.fixture(scope="module")
def addresses(service):
    """Each page with something that shows once it has drawn. Every name on them is markup, or very long."""
    key, now = Key(), int(time.time())
    sessions = history("W" * 200, 3) + history(MARKUP, 30, regressed=8)
    for session in sessions[-8:]:
        session["agent"]["model"] = MARKUP
    last = sessions[-1]
    last.update(session_id=MARKUP + "W" * 170, final=False, timestamp=now)
    change = dict.fromkeys(["field", "before", "after"], MARKUP)
    last["drift"]["alerts"].append({"metric": MARKUP, "before": 1, "after": 2, "changes": [change]})
    receipt_id = service.attest_batch([submission(key, **each) for each in sessions])[-1]["receipt_id"]
    service.anchored(receipt_id)
    return {
        "home": ("/", "#anchors td"),
        "docs": ("/docs", ".operation"),
        "receipt": (f"/r/{receipt_id}", ".verdict"),
        "lookup": ("/r/", ".state"),
        "dashboard": (f"/dashboard#token={sign_read_token(key, service.url, now, now + 3600)}", ".frame svg"),
    }


def visit(page, service, addresses, name):
    path, drawn = addresses[name]
    response = page.goto(service.url + path)
    expect(page.locator(drawn).first).to_be_visible()
    return response


@pytest.mark.parametrize("name", ["home", "docs", "receipt", "lookup", "dashboard"])
def test_every_page_is_confined_and_legible_at_each_width_in_each_scheme(page, service, addresses, name):
    headers = visit(page, service, addresses, name).headers
    policy = dict(rule.split(" ", 1) for rule in headers["content-security-policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert set(policy.values()) <= {"'none'", "'self'", "'script'"}
    assert headers["referrer-policy"] == "no-referrer"
    assert_legible(page)


def test_the_policy_would_stop_markup(page, service):
    page.goto(f"{service.url}/r/")
    page.expected.append("TrustedHTML")
    refusal = page.evaluate(
        "(markup) => { try { document.body.innerHTML = markup } catch (error) { return error.name } }", MARKUP
    )
    assert refusal == "TypeError"


def test_a_name_that_is_markup_stays_text(page, service, addresses):
    visit(page, service, addresses, "dashboard")
    page.get_by_role("slider").first.focus()
    for part in (".projects", ".titled", ".alerts", ".running", ".tip", ".listing"):
        expect(page.locator(part).first).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0

    page.keyboard.press("Enter")
    for part in (".facts", ".drift-note", ".exact"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0


def test_the_front_page_shows_the_log_and_opens_a_receipt(page, service):
    receipt = service.anchored(service.attest()["receipt_id"])
    page.goto(service.url)
    expect(page.locator(".stat .value").first).to_have_text(f"{service.size:,}")
    expect(page.locator("#stats")).to_contain_text("no entry is waiting")
    expect(page.locator("#key code")).to_have_text(service.well_known["log"]["key"])
    expect(page.locator("#anchors tbody tr").first).to_contain_text(receipt["anchors"][0]["transaction"][:8])
    expect(page.locator(".steps")).to_contain_text(f"nukez init --url {service.url}")

    page.get_by_label("Receipt id").fill("rcpt_12")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("40 hex digits")
    page.get_by_label("Receipt id").fill(f" https://elsewhere.example/r/{receipt['receipt_id']} ")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{service.url}/r/{receipt['receipt_id']}")


def test_the_pages_work_under_a_path_prefix(page, service, addresses):
    def strip_prefix(route):
        assert route.request.url.startswith(f"{service.url}/nukez/")
        route.fulfill(response=route.fetch(url=route.request.url.replace("/nukez/", "/", 1)))

    page.route("**/*", strip_prefix)
    page.goto(f"{service.url}/nukez{addresses['receipt'][0]}")
    expect(page.locator(".command code")).to_contain_text(f"{service.url}/nukez/r/rcpt_")
    page.unroute_all(behavior="wait")


def test_the_reference_lists_every_route_and_its_example_is_accepted(page, service):
    document = service.http.get("/openapi.json").json()
    page.goto(f"{service.url}/docs")
    routes = [method.upper() + path for path, methods in document["paths"].items() for method in methods]
    expect(page.locator(".operation h3")).to_have_count(len(routes))
    assert sorted(page.locator(".operation h3").all_text_contents()) == sorted(routes)
    dead = "[...document.querySelectorAll('a[href^=\"#\"]')].filter((a) => !document.querySelector(a.hash))"
    assert page.evaluate(f"{dead}.map((a) => a.hash)") == []

    body = page.locator(".operation figure pre").first.text_content()
    assert service.http.post("/v1/snapshots", content=body).is_success


def test_static_files_revalidate_and_no_other_file_is_served(service):
    first = service.http.get("/static/charts/dom.js")
    assert first.headers["content-type"].startswith("text/javascript")
    again = service.http.get("/static/charts/dom.js", headers={"If-None-Match": first.headers["etag"]})
    assert again.status_code == 304
    for name in ("pages/%2e%2e/routes.py", "pages/", "charts/missing.js"):
        assert service.http.get(f"/static/{name}").status_code == 404
