"""What an alert can set off: a post to a webhook, or a command."""

import json
import os
import subprocess
import sys
import sysconfig
from contextlib import closing
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Protocol
from urllib.parse import urlsplit

from nukez_chain.transport import Transport, TransportError, Unreachable, UnusableSetting, is_http_url, quote

from ..errors import AlarmError, InputError

_WEBHOOK_SECONDS = 10.0
_LARGEST_ANSWER = 1 << 20
_COMMAND_SECONDS = 60.0

# Slack reads <...> as links and mentions. Its imitators also read a bare @channel and [text](link),
# which a space of no width breaks.
_AS_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b", "]": "]\u200b"})


@dataclass(frozen=True, slots=True)
class Alert:
    message: str
    lines: tuple[str, ...]
    details: dict[str, Any]


class Alarm(Protocol):
    @property
    def key(self) -> str:
        """The same in every process, so that two watchers don't both sound it."""

    def sound(self, alert: Alert) -> None:
        """Raise AlarmError on failure."""


@dataclass(frozen=True, slots=True)
class Webhook:
    """A Slack-compatible incoming webhook. Its URL is a secret, so no message holds more than the host."""

    url: str = field(repr=False)

    def __post_init__(self) -> None:
        if not is_http_url(self.url):
            raise InputError("the webhook is not a URL: it looks like https://hooks.slack.com/services/...")

    @property
    def key(self) -> str:
        return _digest("webhook", self.url)

    def sound(self, alert: Alert) -> None:
        text = "\n".join((alert.message, *alert.lines)).translate(_AS_TEXT)
        body = {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        where = f"the webhook at {urlsplit(self.url).hostname}"
        try:
            with closing(Transport(self.url)) as transport:
                post = json.dumps(body).encode()
                answer = transport.send(json=post, seconds=_WEBHOOK_SECONDS, limit=_LARGEST_ANSWER)
        except (Unreachable, UnusableSetting) as error:
            raise AlarmError(f"can't reach {where} ({error})", retry=True) from None
        except TransportError as error:
            raise AlarmError(f"{where} {error}", retry=True) from None
        if not 200 <= answer.status < 300:
            reason = quote(
                answer.body.decode(errors="replace"), self.url
            )  # such as Slack's channel_is_archived
            raise AlarmError(
                f"{where} answered {answer.status}" + (f" ({reason})" if reason else ""), retry=True
            )


@dataclass(frozen=True, slots=True)
class Command:
    """A line for the shell. It runs as the user wrote it: the alert is never spliced into it."""

    line: str

    def __post_init__(self) -> None:
        if not self.line.strip():  # an unset variable in a script would switch the alarm off in silence
            raise InputError("the command for --exec is empty: give one, such as 'nukez pause'")

    @property
    def key(self) -> str:
        return _digest("command", self.line)

    def sound(self, alert: Alert) -> None:
        # `nukez pause` must work under cron too, where our folder is not on PATH.
        path = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
        try:
            status = subprocess.run(
                self.line,
                shell=True,
                input=json.dumps(alert.details).encode() + b"\n",
                stdout=sys.__stderr__,  # our own standard output may be JSON
                env={**os.environ, "NUKEZ_ALERT": alert.message, "PATH": path},
                timeout=_COMMAND_SECONDS,
            ).returncode
        except subprocess.TimeoutExpired:
            raise AlarmError(f"the alert's command was stopped after {_COMMAND_SECONDS:.0f} s") from None
        except OSError as error:
            raise AlarmError(f"can't start the alert's command: {error.strerror}", retry=True) from None
        if status:
            raise AlarmError(f"the alert's command ended with status {status}")


def _digest(kind: str, text: str) -> str:
    return sha256(os.fsencode(f"{kind}\n{text}")).hexdigest()
