"""The body that each kind of webhook takes. In all of them, names stay text: no mention, link or markup."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import StrEnum
from urllib.parse import urlsplit

Body = dict[str, object]

_LONGEST_LINE = 500  # so that an alert stays under the 28 KB of Teams and the 32 KB of Google Chat
_LONGEST_IN_DISCORD = 2000  # in UTF-16 units
_SUPPRESS_EMBEDS = 4

# Slack reads <...> as links and mentions. Its imitators also read a bare @channel and [text](link),
# and all link a bare URL. A space of no width breaks those.
_SLACK_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b", "]": "]\u200b"})
_GOOGLE_TEXT = str.maketrans({"<": "<\u200b", "`": "`\u200b"})  # it has no escapes
_DISCORD_MARKUP = re.compile(r"[\\*_~`|<>\[\]@]|^[#-]|:(?=//)", re.MULTILINE)


class Format(StrEnum):
    SLACK = "slack"
    GOOGLE_CHAT = "google-chat"
    TEAMS = "teams"
    DISCORD = "discord"
    PLAIN = "plain"

    def body(self, lines: Sequence[str]) -> Body:
        """The first line is the headline."""
        printable = ("".join(c if c.isprintable() else " " for c in line[:_LONGEST_LINE]) for line in lines)
        return _BODIES[self](list(printable))


# Each is sought in a URL's host and path. The paths also fit government clouds, and most proxies.
_KNOWN_BY = {
    Format.GOOGLE_CHAT: r"^chat\.googleapis\.com/|/v1/spaces/[^/]+/messages$",
    Format.TEAMS: (
        r"^[^/]*\.(?:webhook\.office\.com|logic\.azure\.com|api\.powerplatform\.com)/"
        r"|/triggers/manual/paths/invoke$|/webhookb2/"
    ),
    Format.DISCORD: r"(?:^(?:\w+\.)?discord(?:app)?\.com/api/.*webhooks/\d+|/api/webhooks/\d{17,})/[^/]+/?$",
}


def format_of(url: str) -> Format:
    """Slack's, unless the URL shows another. Mattermost, Rocket.Chat and many more take it."""
    where = ""
    with suppress(ValueError):  # whoever posts to it says what is wrong with it
        where = f"{urlsplit(url).hostname}{urlsplit(url).path}"
    return next((format for format, pattern in _KNOWN_BY.items() if re.search(pattern, where)), Format.SLACK)


def _slack(lines: list[str]) -> Body:
    text = "\n".join(lines).translate(_SLACK_TEXT).replace("://", ":\u200b//")
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _google_chat(lines: list[str]) -> Body:
    """It refuses a field that it doesn't know. Only in a block of code do * and _ stay as they are."""
    return {"text": "\n".join(["```", *(line.translate(_GOOGLE_TEXT) for line in lines), "```"])}


def _teams(lines: list[str]) -> Body:
    """A workflow accepts any JSON, and posts only its cards. A TextRun is shown with no Markdown."""
    runs = [{"type": "TextRun", "text": line} for line in lines]
    runs[0]["weight"] = "bolder"
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [run]} for run in runs],
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return {"type": "message", "attachments": [attachment]}


def _discord(lines: list[str]) -> Body:
    text = _DISCORD_MARKUP.sub(r"\\\g<0>", "\n".join(lines))
    content = text.encode("utf-16-le")[: 2 * _LONGEST_IN_DISCORD].decode("utf-16-le", "ignore")
    return {"content": content, "allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS}


def _plain(lines: list[str]) -> Body:
    return {"text": "\n".join(lines)}


_BODIES: dict[Format, Callable[[list[str]], Body]] = {
    Format.SLACK: _slack,
    Format.GOOGLE_CHAT: _google_chat,
    Format.TEAMS: _teams,
    Format.DISCORD: _discord,
    Format.PLAIN: _plain,
}
