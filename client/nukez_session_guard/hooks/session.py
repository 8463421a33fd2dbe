"""One session that hooks report on: its notes go to a follower, and what that finds goes to the mailbox."""

import math
from functools import partial
from pathlib import Path

from nukez_analysis.session import Session

from ..agents.discovery import stamp
from ..agents.hooks.payloads import (
    DEFAULT_AGENT,
    PROMPT,
    SESSION_END,
    SESSION_START,
    TOOL_CALL,
    TURN_END,
)
from ..agents.hooks.registry import hooks_of
from ..drift.report import DriftAlert
from ..home.settings import Settings
from ..recording.feed import TranscriptFeed
from ..recording.follower import QUIET_SECONDS, Follower, Stage
from ..verdicts.advising import Advice, own_advice
from .mailbox import Mailbox
from .messages import post_verdict

_END_SECONDS = 3.0  # the transcript may still grow after the last hook
_LATE_NOTE_SECONDS = 5.0
_SEARCH_EVERY_SECONDS = 2.0


class HookedSession:
    def __init__(self, key: str, mailbox: Mailbox) -> None:
        self.key = key
        self.note: dict[str, str] = {}  # the latest
        self.feed: TranscriptFeed | None = None  # none until its settings and key have loaded
        self.has_news = False  # a note has come that `follow` has not passed on
        self.checked_for_model_change = False
        self._mailbox = mailbox
        self._stage = Stage.WORKING
        self._worked = False
        self._noted_at = 0.0  # by the files' clock, unlike the other times
        self._heard_at = self._turn_ended_at = self._searched_at = -math.inf
        self._posted: object = None
        self._advice: dict[object, Advice] = {}

    @property
    def transcript(self) -> Path:
        return self.feed.source if self.feed else Path(self.note["transcript"])

    @property
    def agent(self) -> str:
        return self.note.get("agent", DEFAULT_AGENT)

    def hear(self, note: dict[str, str], noted_at: float, now: float) -> None:
        event = note.get("event")
        self.note, self.has_news, self._noted_at, self._heard_at = note, True, noted_at, now
        self._worked |= event in (TOOL_CALL, TURN_END)
        if event == SESSION_END:
            self._stage = Stage.ENDED
        elif event in (SESSION_START, PROMPT):
            self._stage = Stage.WORKING
        elif self._stage is Stage.ENDED:
            return
        elif event == TURN_END:
            self._stage, self._turn_ended_at = Stage.TURN_OVER, now
        # The agent doesn't wait for a call's hook, so that note may come after the one that ends the turn.
        elif now - self._turn_ended_at > _LATE_NOTE_SECONDS:
            self._stage = Stage.WORKING

    def follow(self, follower: Follower) -> None:
        """Pass the latest note on. A session that has a follower takes only its settings from this one."""
        self.feed = self.feed or TranscriptFeed(self.transcript, follower)
        self.feed.follower.recorder, self.feed.follower.uplink = follower.recorder, follower.uplink
        self.feed.hear(self._stage, self._heard_at)
        self.has_news = False

    def advance(self, now: float, *, settle: bool = False) -> None:
        """Do what is due. With `settle`, or once the session is over, read and sign all that there is."""
        assert self.feed
        if self._worked and (settle or now - self._searched_at >= _SEARCH_EVERY_SECONDS):
            self._searched_at = now
            if stamp(self.transcript) is None:
                self.feed.source = hooks_of(self.agent).find_moved(self.transcript) or self.transcript
        if not settle:
            self.feed.advance(now)
        if settle or self.over(now):
            self.feed.settle(now)
        self._post(self.feed)

    def over(self, now: float) -> bool:
        """Its end may never be announced, so a session that has been quiet for long is let go too."""
        ended = self._stage is Stage.ENDED
        if ended and not self._worked and stamp(self.transcript) is None:
            return True  # closed before the first prompt, so it has no transcript
        active_at = max(self._heard_at, self.feed.active_at if self.feed else -math.inf)
        return now - active_at >= (_END_SECONDS if ended else QUIET_SECONDS)

    def report_if_unsaved(self) -> None:
        """A transcript that is nowhere is a fault, until a later session of that agent has been read."""
        if self._worked and stamp(self.transcript) is None and self._is_later_than("read", self.agent):
            message = f"a hook named {self.transcript}, which does not exist: are transcripts being saved?"
            self._mailbox.report(f"unsaved.{self.agent}", message)
            self._mailbox.touch("problems", f"unsaved.{self.agent}", at=self._noted_at)

    def _is_later_than(self, *names: str) -> bool:
        """Whether this session's latest note is no older than a file in the mailbox, if there is one."""
        return self._noted_at >= (self._mailbox.modified(*names) or 0.0)

    def _post(self, feed: TranscriptFeed) -> None:
        follower, topic = feed.follower, f"transcript.{self.key}"
        if (found := (feed.session, follower.report, feed.warnings, self._noted_at)) == self._posted:
            return
        self._posted = found
        if fault := feed.error or follower.trouble:
            self._mailbox.report(topic, fault)
        elif feed.session and follower.report:
            self._mailbox.resolve(topic)
            if self._is_later_than("problems", f"unsaved.{self.agent}"):
                self._mailbox.resolve(f"unsaved.{self.agent}")
            if self._is_later_than("read", self.agent):
                self._mailbox.touch("read", self.agent, at=self._noted_at)
            if feed.session.warnings:
                self._mailbox.note_error(feed.session.warnings[-1])
            advise = partial(self._advise, follower.recorder.settings, feed.session)
            post_verdict(self._mailbox, self.key, feed.session.snapshot, follower.report, advise)

    def _advise(self, settings: Settings, session: Session, alert: DriftAlert) -> Advice:
        """It reads the other projects' sessions, which is too much to do at every call."""
        if (key := (alert.episode, alert.changes)) not in self._advice:
            self._advice[key] = own_advice(settings, alert, session.project, session.agent)
        return self._advice[key]
