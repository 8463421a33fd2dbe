"""Chromium, driven by Playwright, and sessions for it to draw."""

import base64
import json
import os
import random
import shutil
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from nukez_session_guard.drift.detector import DriftDetector

from .programs import need
from .samples import snapshot
from .sessions import counts_of

MARKUP = "<img src=x onerror=alert(1)>"

_PATIENCE_MS = 15_000  # only ends a failure
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Tabs take turns in one renderer, since starting another costs as much as a page.
_WARM = ["--renderer-process-limit=1", "--disable-site-isolation-trials", "--disable-software-rasterizer"]

# Whether the page is light, and each text whose contrast with what is behind it is below WCAG's level AA.
_CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const luminance = (colour) => channels(colour).slice(0, 3)
    .map((c) => c / 255).map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4))
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour).length === 3 ? luminance(colour) : behind(element.parentElement);
  };
  const faint = [...document.body.querySelectorAll("*")].filter((element) => {
    const hasText = [...element.childNodes].some((node) => node.data?.trim());
    if (!hasText || !element.checkVisibility()) return false;
    const ratio = luminance(getComputedStyle(element)[element instanceof SVGElement ? "fill" : "color"])
      / behind(element);
    return Math.max(ratio, 1 / ratio) < 4.5;
  });
  return [behind(document.body) > 0.5, faint.map((element) => element.textContent)];
}"""


@pytest.fixture(scope="module")
def window():
    """One window for a module's tabs, since each new one costs a second.

    Not for the whole session: while Playwright runs, no other test could start an event loop.
    """
    # The headless shell is Chromium without its user interface, which is most of what a tab costs.
    path = os.environ.get("CHROMIUM") or shutil.which("chromium-headless-shell") or need("chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=QUIET + _WARM, timeout=2 * _PATIENCE_MS
        )
        context = browser.new_context(timezone_id="UTC", reduced_motion="reduce", has_touch=True)
        context.set_default_timeout(_PATIENCE_MS)
        context.new_page()  # the window would close with its last tab
        yield context
        browser.close()


@pytest.fixture
def page(window):
    """A tab. An error, a dialog, a Referer or a request to another host fails the test.

    Chromium itself logs every request that fails. A test that causes some names them in `page.expected`.
    """
    page, faults = window.new_page(), []
    page.expected, page.requests = [], []

    def logged(message):
        if message.type in ("error", "warning") and not any(words in message.text for words in page.expected):
            faults.append(f"logged: {message.text}")

    def requested(request):
        page.requests.append(request)
        if request.headers.get("referer"):
            faults.append(f"sent a Referer to {request.url}")
        if urlsplit(request.url).netloc != urlsplit(page.requests[0].url).netloc:
            faults.append(f"asked another host for {request.url}")

    page.on("console", logged)
    page.on("request", requested)
    page.on("pageerror", lambda error: faults.append(f"threw: {error.stack}"))
    page.on("dialog", lambda dialog: (faults.append("opened a dialog"), dialog.dismiss()))
    yield page
    page.close()
    assert not faults


def drop_files(page, files):
    """Drop these files on the page together. Each is given by its name, as bytes or as JSON data."""
    contents = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in files.values()]
    transfer = page.evaluate_handle(
        """([names, contents]) => {
            const transfer = new DataTransfer();
            const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
            names.forEach((name, index) => transfer.items.add(new File([bytes(contents[index])], name)));
            return transfer;
        }""",
        [[*files], [base64.b64encode(each).decode() for each in contents]],
    )
    page.dispatch_event("body", "drop", {"dataTransfer": transfer})


def assert_legible(page):
    """Nothing runs off the side at any width, and all text can be read in the light and in the dark."""
    for width in (360, 800, 1440):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(_CONTRAST) == [scheme == "light", []]


def history(project, count, regressed=0):
    """Sessions up to now, judged by the real detector. The last `regressed` are on a worse model."""
    chance, detector, now = random.Random(project), DriftDetector(), time.time()
    sessions = []
    for number in range(count):
        worse = number >= count - regressed
        edits = chance.randint(8, 14) * (2 if worse else 1)
        reads = chance.randint(55, 85) // (2 if worse else 1)
        start = now - 6 * 3600 * (count - number)
        session = snapshot(
            project_id=project,
            session_id=f"session-{number}",
            started_at=start,
            timestamp=start + 1200,
            total_reads=reads,
            total_edits=edits,
            total_writes=0,
            edits_without_prior_read=edits // 3 if worse else chance.randint(0, 1),
            total_interrupts=int(chance.random() < 0.15),
            total_tool_calls=reads + edits + 40,
            agent={"model": "claude-opus-9" if worse else "claude-opus-8", "version": f"2.1.{number // 25}"},
            final=True,
        )
        session["drift"] = detector.add(counts_of(session)).to_field()
        sessions.append(session)
    return sessions
