"""`nukez hook`: leave a note for the worker, and say what is waiting. It always exits 0."""

import json
import os
import sys

from ..home.folder import home_folder
from .launch import wake_worker
from .mailbox import Mailbox, file_key

STOP_GUARD, NUDGE, DEFAULT_HOME = "--stop-guard", "--nudge", "--default-home="

UNDER_RUN = "NUKEZ_UNDER_RUN"  # `nukez run` follows its command's sessions itself, with its own key

_USAGE = "Claude Code runs `nukez hook` with an event on standard input. See `nukez hooks --help`."
_VARIABLES = ("NUKEZ_PROJECT", "NUKEZ_URL", "NUKEZ_ALLOW_HTTP", "NUKEZ_LOG_KEY", "NUKEZ_KEY_FILE")
_DEADLINE_SECONDS = 5
_MAX_INPUT_BYTES = 64 << 20
# On Stop, words for the model would send it back to work; on SessionEnd, nobody would see them.
_EVENTS_THAT_SPEAK = ("SessionStart", "UserPromptSubmit", "PostToolUse")

Event = dict[str, object]
Reply = dict[str, object]


def main(arguments: list[str]) -> int:
    reply: Reply = {}
    mailbox = Mailbox(_home(arguments))
    try:
        if "--help" in arguments or os.isatty(0):
            print(_USAGE)
            return 0
        _set_deadline(_DEADLINE_SECONDS)
        reply |= _pause(mailbox.home)  # first, so that it holds whatever else goes wrong
        event = _read_event()
        _note(mailbox, event)
        if not reply:
            reply |= _messages(mailbox, event, nudge=NUDGE in arguments)
            reply |= _stop_guard(mailbox.home, event) if STOP_GUARD in arguments else {}
    except BaseException as error:
        _confess(mailbox, error)
    _set_deadline(0)
    _send(reply)
    return 0


def _home(arguments: list[str]) -> str:
    for argument in arguments:
        if argument.startswith(DEFAULT_HOME) and not os.environ.get("NUKEZ_HOME"):
            return os.path.abspath(argument.removeprefix(DEFAULT_HOME))
    return home_folder()


class _Overdue(BaseException):
    """Not an OSError, so that nothing on the way takes it for a missing file."""


def _set_deadline(seconds: int) -> None:
    if sys.platform != "win32":
        import signal

        def give_up(*_: object) -> None:
            raise _Overdue(f"no result within {_DEADLINE_SECONDS} s")

        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(seconds)


def _read_event() -> Event:
    data = bytearray()
    while len(data) < _MAX_INPUT_BYTES and (chunk := os.read(0, 1 << 20)):
        data += chunk
        # A whole object is enough: the sender may never close the pipe.
        if chunk.rstrip().endswith(b"}") and (event := _parse(data)) is not None:
            return event
    if (event := _parse(data)) is None:
        raise ValueError(f"its input ({len(data)} bytes) was not a JSON object")
    return event


def _parse(data: bytearray) -> Event | None:
    try:
        event = json.loads(data.decode("utf-8", "replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


def _text(event: Event, name: str) -> str:
    value = event.get(name)
    return value if isinstance(value, str) else ""


def _transcript(event: Event) -> str:
    if not (path := _text(event, "transcript_path")):
        raise ValueError("its input had no transcript_path")
    return os.path.abspath(os.path.expanduser(path))


def _note(mailbox: Mailbox, event: Event) -> None:
    """A failure here is recorded, and keeps neither a message nor the stop guard from working."""
    try:
        transcript, name = _transcript(event), _text(event, "hook_event_name")
        mailbox.note_fired()
        if os.environ.get(UNDER_RUN):
            return
        note = f"{file_key(transcript)}.{file_key(name)}"
        mailbox.write("queue", note, transcript=transcript, event=name, **_variables())
        wake_worker(mailbox)
    except (OSError, ValueError) as error:
        _confess(mailbox, error)


def _variables() -> dict[str, str]:
    """One worker serves every session, so a note carries its own session's settings, but never a secret."""
    variables = {name: value for name in _VARIABLES if (value := os.environ.get(name, "").strip())}
    if key_file := variables.get("NUKEZ_KEY_FILE"):
        variables["NUKEZ_KEY_FILE"] = os.path.abspath(os.path.expanduser(key_file))
    return variables


def _pause(home: str) -> Reply:
    if not os.path.exists(path := os.path.join(home, "paused")):
        return {}
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            reason = " ".join("".join(c if c.isprintable() else " " for c in file.read(1000)).split())
    except OSError:
        reason = ""
    why = f" ({reason})" if reason else ""
    return {"continue": False, "stopReason": f"Agents are paused{why}. Run `nukez resume` to go on."}


def _messages(mailbox: Mailbox, event: Event, *, nudge: bool) -> Reply:
    """The user hears of an episode once. Each session is a new context, so its model hears of it once."""
    name = _text(event, "hook_event_name")
    if name not in _EVENTS_THAT_SPEAK or event.get("agent_id") or not _text(event, "transcript_path"):
        return {}
    session = file_key(_transcript(event))
    for_user, for_model = [], []
    for episode in mailbox.names("messages", session):
        message = mailbox.read("messages", session, episode)
        if {"user", "model"} <= message.keys() and mailbox.claim("told", f"{episode}.{session}"):
            for_model += [message["model"]] if message["model"] else []
            if mailbox.claim("told", episode):
                for_user.append(message["user"])
        mailbox.remove("messages", session, episode)
    reply: Reply = {"systemMessage": "\n".join(for_user)} if for_user else {}
    if nudge and for_model:
        reply["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": "\n".join(for_model)}
    return reply


def _stop_guard(home: str, event: Event) -> Reply:
    if event.get("hook_event_name") != "Stop" or event.get("stop_hook_active"):
        return {}
    from pathlib import Path

    from ..measure.phrases import Phrases

    if not (found := Phrases.load(Path(home)).find(_text(event, "last_assistant_message"))):
        return {}
    said = ", ".join(f'"{phrase}" ({category})' for phrase, category in found[:3])
    return {
        "decision": "block",
        "reason": f"Your last message says {said}. If the task is unfinished and you can go on, go on. "
        "If it is finished, or you need something that only the user can give, say so and stop.",
    }


def _confess(mailbox: Mailbox, error: BaseException) -> None:
    message = f"a hook failed: {str(error) or type(error).__name__}"
    try:
        mailbox.note_error(message)
    except BaseException:
        _write(2, f"nukez: {message}\n")  # the last place left. It shows in Claude Code's debug log


def _send(reply: Reply) -> None:
    if reply:
        _write(1, json.dumps(reply) + "\n")


def _write(descriptor: int, text: str) -> None:
    # Unbuffered, since a flush that failed at exit would change the exit status.
    try:
        os.write(descriptor, text.encode("utf-8", "backslashreplace"))
    except OSError:
        return
