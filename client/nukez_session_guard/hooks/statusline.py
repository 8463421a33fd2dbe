"""`nukez statusline`: one short line about a session, from what the worker last found. It always exits 0."""

import json
import os

from ..agents.hooks.payloads import Payload
from .entry import find_mailbox, read_input, set_deadline, write
from .mailbox import DELIVERY, Mailbox, file_key
from .replies import pause_notice

_DEADLINE_SECONDS = 5


def main(arguments: list[str]) -> int:
    state, detail = _state(find_mailbox(arguments), _session())
    line = f"nukez: {state} · {detail}"
    write(1, (json.dumps({"state": state, "line": line}) if "--json" in arguments else line) + "\n")
    return 0


def _session() -> str | None:
    """The session that the agent names on standard input, if it names one."""
    try:
        set_deadline(_DEADLINE_SECONDS)
        return None if os.isatty(0) else file_key(Payload(read_input()).transcript())
    except BaseException:
        return None
    finally:
        set_deadline(0)


def _state(mailbox: Mailbox, session: str | None) -> tuple[str, str]:
    if pause_notice(mailbox.home):
        return "paused", "run `nukez resume`"
    if session is None:
        return "waiting", "no session was named on standard input"
    if any(mailbox.modified("problems", f"{topic}.{session}") for topic in ("session", "transcript")):
        return "stale", "run `nukez hooks status`"
    verdict = mailbox.read("verdicts", session)
    if not {"state", "detail"} <= verdict.keys():
        return "waiting", "nothing recorded yet"
    return verdict["state"], verdict["detail"] + " · not delivered" * bool(
        mailbox.modified("problems", DELIVERY)
    )
