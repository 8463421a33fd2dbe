"""What a hook says back: a pause, the stop guard, and the messages that the worker has left."""

import os

from ..agents.hooks.payloads import PROMPT, SESSION_START, TOOL_CALL, TURN_END, Payload, Reply
from .mailbox import Mailbox, file_key


def pause_notice(home: str) -> str | None:
    """What a halted agent's user is told, or None if agents are not paused."""
    if not os.path.exists(path := os.path.join(home, "paused")):
        return None
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            reason = " ".join("".join(c if c.isprintable() else " " for c in file.read(1000)).split())
    except OSError:
        reason = ""
    return f"Agents are paused{f' ({reason})' if reason else ''}. Run `nukez resume` to go on."


def reply_to(payload: Payload, mailbox: Mailbox, *, nudge: bool, stop_guard: bool) -> Reply:
    """The user is told at the end of a turn, under the final answer. The model is told while it works."""
    if payload.in_subagent():
        return {}
    session = file_key(payload.transcript())
    if payload.moment == TURN_END:
        if stop_guard and (reason := _reason_to_go_on(mailbox.home, payload.last_message())):
            return payload.send_back(reason)
        if text := _take_for_user(mailbox, session, payload):
            return payload.tell_user(text)
    at_work = payload.moment in (SESSION_START, PROMPT, TOOL_CALL)
    if nudge and at_work and (text := _take_for_model(mailbox, session)):
        return payload.tell_model(text)
    return {}


def _take_for_user(mailbox: Mailbox, session: str, payload: Payload) -> str:
    """A person hears of an episode once. A session that nobody watches says it too, but doesn't use it up."""
    lines = []
    for episode in mailbox.names("messages", session):
        text = mailbox.read("messages", session, episode).get("user")
        if text and not mailbox.modified("told", episode):
            mark = episode if payload.is_attended() else f"{episode}.{session}.unattended"
            if mailbox.claim("told", mark):
                lines.append(text)
    return "\n".join(lines)


def _take_for_model(mailbox: Mailbox, session: str) -> str:
    """Each session is a new context, so each session's model hears of an episode once."""
    lines = []
    for episode in mailbox.names("messages", session):
        text = mailbox.read("messages", session, episode).get("model")
        if text and mailbox.claim("told", f"{episode}.{session}"):
            lines.append(text)
    return "\n".join(lines)


def _reason_to_go_on(home: str, last_message: str) -> str | None:
    from pathlib import Path

    from ..measure.phrases import Phrases

    if not (found := Phrases.load(Path(home)).find(last_message)):
        return None
    said = ", ".join(f'"{phrase}" ({category})' for phrase, category in found[:3])
    return (
        f"Your last message says {said}. If the task is unfinished and you can go on, go on. "
        "If it is finished, or you need something that only the user can give, say so and stop."
    )
