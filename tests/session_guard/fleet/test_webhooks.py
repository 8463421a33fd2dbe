"""Each chat gets the body that its documentation asks for, and a busy one is waited for."""

import json
import re
import time

import pytest

from nukez_session_guard.fleet.chat_formats import Format, format_of
from support.machines import HASTY, past, running

NAME = "<users/all> @everyone [a](http://b) ``` *bold*"
DISCORD = "/api/webhooks/223704706495545344/token"
WORKFLOW = "/powerautomate/automations/direct/workflows/1/triggers/manual/paths/invoke?sig=a%2Fb"


@pytest.fixture
def alert(machine, webhook):
    """Looks at a drifting fleet, with the webhook at this path. Returns what was said on standard error."""
    machine.sign(past(project_id=NAME) + running(HASTY, 4, project_id=NAME))
    base = f"http://127.0.0.1:{webhook.server_port}"
    return lambda path="/hook", *options: machine.nukez("fleet", "--webhook", base + path, *options).err


@pytest.mark.parametrize(
    ("url", "format"),
    [
        ("https://hooks.slack.com/services/T0/B0/x", "slack"),
        ("https://chat.example.com/hooks/x", "slack"),
        ("https://example.com/api/webhooks/7/x", "slack"),
        ("https://chat.googleapis.com/v1/spaces/A/messages?key=k&token=t", "google-chat"),
        ("https://a.webhook.office.com/webhookb2/x/IncomingWebhook/y", "teams"),
        ("https://prod-1.westus.logic.azure.com:443/workflows/1/triggers/manual/paths/invoke?sig=s", "teams"),
        (f"https://a.b.environment.api.powerplatform.com:443{WORKFLOW}", "teams"),
        ("https://discord.com/api/v10/webhooks/1/x?thread_id=2", "discord"),
        (f"https://discordapp.com{DISCORD}", "discord"),
        (f"https://discord.com{DISCORD}/slack", "slack"),
    ],
)
def test_a_url_shows_its_format(url, format):
    assert format_of(url) == format


def test_google_chat_gets_only_text(alert, webhook):
    assert alert("/v1/spaces/A/messages?key=k&token=t%3D") == ""
    [post] = webhook.posts
    assert (list(post), webhook.paths) == (["text"], ["/v1/spaces/A/messages?key=k&token=t%3D"])
    assert NAME in post["text"].replace("\u200b", "")
    assert (post["text"].count("```"), "<users" in post["text"]) == (2, False)


def test_teams_gets_a_card_with_no_markdown(alert, webhook):
    assert alert(WORKFLOW) == ""
    [attachment] = webhook.posts[0]["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    runs = [run for block in attachment["content"]["body"] for run in block["inlines"]]
    assert {run["type"] for run in runs} == {"TextRun"}
    assert runs[0]["text"].startswith("CORRELATED DRIFT")
    assert NAME in runs[1]["text"]


def test_discord_gets_content_that_mentions_nobody_and_is_asked_to_confirm_it(alert, webhook):
    assert alert(DISCORD + "?thread_id=2") == ""
    [post] = webhook.posts
    assert (post["allowed_mentions"], webhook.paths) == ({"parse": []}, [DISCORD + "?thread_id=2&wait=true"])
    assert NAME in re.sub(r"\\(.)", r"\1", post["content"])
    assert not re.search(r"(?<!\\)[*`\[<@]", post["content"])


@pytest.mark.parametrize("format", [Format.SLACK, Format.DISCORD])
def test_a_name_that_is_a_url_is_no_link(format):
    assert "http://" not in json.dumps(format.body([NAME]))


def test_a_plain_receiver_gets_the_words_as_they_are(alert, webhook):
    alert("/hook", "--webhook-format", "plain")
    assert list(webhook.posts[0]) == ["text"]
    assert NAME in webhook.posts[0]["text"]


def test_the_longest_alert_fits_each_chat():
    lines = ["\U0001f600\x00\ud800" * 5000, *["\U0001f600" * 5000] * 12]
    assert len(Format.DISCORD.body(lines)["content"].encode("utf-16-le")) <= 2 * 2000
    for format in (Format.TEAMS, Format.GOOGLE_CHAT):
        assert len(json.dumps(format.body(lines), ensure_ascii=False).encode()) < 28_000


@pytest.mark.parametrize(
    "busy", [(429, {"Retry-After": "1"}, ""), (200, {}, "Microsoft Teams endpoint returned HTTP error 429")]
)
def test_a_short_wait_is_sat_out(alert, webhook, busy):
    webhook.answers = [busy]
    assert alert(WORKFLOW) == alert(WORKFLOW) == ""
    assert len(webhook.posts) == 2


def test_a_long_wait_is_kept_by_later_looks(alert, webhook, monkeypatch):
    webhook.answers = [(429, {"Retry-After": "600"}, "rate_limited")]
    assert "answered 429" in alert()
    assert "has asked us to wait" in alert()
    assert len(webhook.posts) == 1
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert alert() == ""
    assert webhook.posts[1] == webhook.posts[0]
