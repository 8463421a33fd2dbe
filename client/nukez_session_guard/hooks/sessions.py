"""The sessions that hooks have left notes about."""

import os
import time
from pathlib import Path

from ..errors import NukezError
from ..home.settings import Settings, load_settings
from ..recording.recorder import Recorder
from ..signing.keys import load_key
from .follower import Follower
from .launch import hand_over, try_lock
from .mailbox import Mailbox

_RETRY_FOR_SECONDS = 24 * 3600


class NotedSessions:
    """Only the holder of the worker's lock may `take` notes or `close` a session."""

    def __init__(self, mailbox: Mailbox) -> None:
        self.followers: dict[str, Follower] = {}
        self._mailbox = mailbox
        self._notes: dict[str, dict[str, str]] = {}  # each session's latest
        self._recorders: dict[str, Recorder] = {}
        self._unchecked: set[str] = set()

    def take(self, now: float) -> None:
        """Move new notes out of the queue. They are kept until they are dealt with, in case of a crash."""
        if names := self._mailbox.names("queue"):
            self._mailbox.make("open")
            for name in names:
                os.replace(self._mailbox.path("queue", name), self._mailbox.path("open", name))
            self.hear("open", names, now)

    def hear(self, folder: str, names: list[str], now: float) -> None:
        """Pass notes to their sessions, in the order in which they were left."""
        for name in sorted(names, key=lambda name: self._mailbox.modified(folder, name) or 0.0):
            note = self._mailbox.read(folder, name)
            if transcript := note.get("transcript"):
                key, follower = name.partition(".")[0], Follower(Path(transcript), self._mailbox)
                self.followers.setdefault(key, follower).hear(note.get("event", ""), now)
                self._notes[key] = note
                self._unchecked.add(key)

    def recorder(self, key: str) -> Recorder:
        """With the session's own settings, read again after each note, since `nukez init` may change them."""
        if key in self._unchecked:
            environ = {**self._notes[key], "NUKEZ_KEY": os.environ.get("NUKEZ_KEY", "")}
            settings = load_settings(home=Path(self._mailbox.home), environ=environ)
            signer, known = load_key(settings), self._recorders.get(key)
            if known is None or (known.settings, known.signer.identity) != (settings, signer.identity):
                self._recorders[key] = Recorder(settings, signer)
            self._unchecked.remove(key)
        return self._recorders[key]

    def close(self, key: str, *, failed: bool = False) -> None:
        """Let a session go. The notes of one that failed stay a while, for later workers to try."""
        follower = self.followers.pop(key)
        del self._notes[key]
        self._recorders.pop(key, None)
        if complaint := follower.complaint():
            self._mailbox.report(f"transcript.{follower.key}", complaint)
        for name in self._mailbox.names("open"):
            age = time.time() - (self._mailbox.modified("open", name) or 0.0)
            if name.startswith(f"{key}.") and (not failed or age > _RETRY_FOR_SECONDS):
                self._mailbox.remove("open", name)


def catch_up(settings: Settings) -> list[str]:
    """Sign what hooks have noted, as it stands now, and return warnings. A worker may be running too."""
    mailbox = Mailbox(settings.home)
    if not (mailbox.names("queue") or mailbox.names("open")):
        return []
    sessions, warnings = NotedSessions(mailbox), []
    lock = try_lock(mailbox)
    try:
        if lock is not None:
            sessions.take(0.0)
        for folder in ("queue", "open", "queue"):  # notes move from one to the other, and the newest decides
            sessions.hear(folder, mailbox.names(folder), 0.0)
        for key, follower in list(sessions.followers.items()):
            try:
                follower.settle(sessions.recorder(key))
            except NukezError as error:
                warnings.append(f"{follower.transcript} is not recorded: {error}")
            else:
                mailbox.resolve(f"session.{key}")
                if lock is not None:
                    sessions.close(key)
    finally:
        if lock is not None:
            hand_over(mailbox, lock)
    return warnings
