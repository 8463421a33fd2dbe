"""Following one running session: when its transcript is read, and when it is signed."""

import math
from dataclasses import replace
from pathlib import Path

from ..drift import DriftReport
from ..errors import TranscriptError
from ..history import History, LocalSession
from ..recording.recorder import Milestone, Recorder
from .mailbox import Mailbox, file_key
from .messages import post_alerts

IDLE_SECONDS = 60.0  # SessionEnd may never come, so a session that is quiet this long is signed and let go

_READ_EVERY_SECONDS = 1.0  # a burst of tool calls costs one reading
_LAG_SECONDS = 0.5  # the transcript lags behind the hook
_END_SECONDS = 3.0


class Follower:
    """Times come from one steady clock, the caller's."""

    def __init__(self, transcript: Path, mailbox: Mailbox) -> None:
        self.transcript = transcript
        self.key = file_key(str(transcript))
        self.session: LocalSession | None = None
        self.report: DriftReport | None = None
        self.receipt_id: str | None = None
        self.warnings: tuple[str, ...] = ()  # what could not be read
        self._mailbox = mailbox
        self._worked = self._turn_over = self._ended = False
        self._unread = self._unsigned = False
        self._stamp: tuple[int, int] | None = None
        self._active_at = self._read_at = -math.inf
        self._milestone = Milestone()

    def hear(self, event: str, now: float) -> None:
        self._worked |= event in ("PostToolUse", "Stop")
        begins = event in ("SessionStart", "UserPromptSubmit")
        self._ended = event == "SessionEnd" or (self._ended and not begins)
        self._turn_over = event == "Stop" or self._ended
        self._unread, self._active_at = True, now

    def advance(self, recorder: Recorder, now: float) -> bool:
        """Do what is due. Returns whether a checkpoint was signed."""
        if (stamp := file_stamp(self.transcript)) != self._stamp:
            self._stamp, self._unread, self._active_at = stamp, True, now
        if self.over(now) or (self._turn_over and now - self._active_at >= _LAG_SECONDS):
            return self.settle(recorder)
        if self._unread and now - self._read_at >= _READ_EVERY_SECONDS:
            self._read_at = now
            self._read(recorder)
        return self._unsigned and self._reached() != self._milestone and self._sign(recorder)

    def settle(self, recorder: Recorder) -> bool:
        """Read and sign all there is. Returns whether a checkpoint was signed."""
        if self._unread:
            self._read(recorder)
        return self._unsigned and self._sign(recorder)

    def over(self, now: float) -> bool:
        if self._ended and self._stamp is None and not self._worked:
            return True  # closed before the first prompt, so it has no transcript
        return now - self._active_at >= (_END_SECONDS if self._ended else IDLE_SECONDS)

    def complaint(self) -> str | None:
        if self._worked and not file_stamp(self.transcript):
            return f"a hook named {self.transcript}, which does not exist: are transcripts being saved?"
        return None

    def _read(self, recorder: Recorder) -> None:
        topic = f"transcript.{self.key}"
        try:
            stamp = file_stamp(self.transcript)
            if stamp and stamp[0]:
                self._take(self._update(recorder), recorder)
                self._mailbox.resolve(topic)
        except TranscriptError as error:
            self.warnings = (str(error),)
            self._mailbox.report(topic, str(error))
        self._unread = False

    def _update(self, recorder: Recorder) -> LocalSession:
        """A session that is signed keeps its name, or the locker would hold it twice."""
        history, project = History(recorder.settings.home), recorder.settings.project
        session = history.update(self.transcript)
        if project in (None, session.snapshot.project_id) or recorder.has_signed(session.snapshot):
            return session
        return history.update(self.transcript, project)

    def _take(self, session: LocalSession, recorder: Recorder) -> None:
        if self.session is None:
            recorder.reload(session.snapshot.project_id)
        if session.warnings and session.warnings != self.warnings:
            self._mailbox.note_error(session.warnings[-1])
        self.session, self.warnings, self._unsigned = session, session.warnings, session.active
        self._judge(session, recorder)

    def _judge(self, session: LocalSession, recorder: Recorder) -> None:
        self.report = recorder.assess(session.snapshot)
        post_alerts(self._mailbox, self.key, session.snapshot.project_id, self.report)

    def _reached(self) -> Milestone:
        if self.session and self.report:
            return self._milestone.after(self.session.snapshot, self.report)
        return self._milestone

    def _sign(self, recorder: Recorder) -> bool:
        assert self.session
        recorder.reload(self.session.snapshot.project_id)  # sessions beside this one have moved on too
        self._judge(self.session, recorder)
        queued = recorder.checkpoint(replace(self.session.snapshot, final=self._ended), self.report)
        self.receipt_id, self._unsigned, self._milestone = queued.receipt_id, False, self._reached()
        return queued.created


def file_stamp(transcript: Path) -> tuple[int, int] | None:
    try:
        status = transcript.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
