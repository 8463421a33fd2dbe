"""Feeding a follower from a transcript that its agent is still writing."""

import math
from collections.abc import Collection
from pathlib import Path

from ..agents.discovery import stamp
from ..errors import TranscriptError
from ..history import History, LocalSession
from ..verdicts.survey import name_sessions
from .follower import Follower, Stage
from .forks import first_reading

_READ_EVERY_SECONDS = 1.0  # a burst of tool calls costs one reading
_LAG_SECONDS = 0.5  # an agent announces the end of a turn before it has written all of it


class TranscriptFeed:
    """Times come from one steady clock, the caller's.

    `project` renames the session even if it has been signed. If `only` names projects, a session of any
    other is passed over. Where nobody announces the end of a turn, a pause of `turn_pause` seconds stands
    for it.
    """

    def __init__(
        self,
        source: Path,
        follower: Follower,
        project: str | None = None,
        turn_pause: float = math.inf,
        *,
        only: Collection[str] = (),
    ) -> None:
        self.source, self.follower = source, follower
        self.stage = Stage.WORKING
        self.active_at = -math.inf
        self.session: LocalSession | None = None
        self.error: str | None = None  # why the transcript can't be read
        self._project, self._turn_pause = project, turn_pause
        self._only = only
        self._stamp: int | None = None
        self._unread = True
        self._read_at = self._heard_at = -math.inf

    @property
    def warnings(self) -> list[str]:
        unread = self.session.warnings if self.session else ()
        return [line for line in (self.error, *unread, self.follower.trouble) if line]

    def hear(self, stage: Stage, now: float) -> None:
        """Note that the session has done something, and where it stands now."""
        self.stage, self._unread = stage, True
        self.active_at = self._heard_at = now

    def advance(self, now: float) -> None:
        """Read what is new, and let the follower act on it. Call it every second or so."""
        self._check_for_growth(now)
        if self.stage is not Stage.WORKING and now - self._heard_at < _LAG_SECONDS:
            return
        pause, stage = now - self.active_at, Stage.WORKING
        if self.stage is not Stage.WORKING and pause >= _LAG_SECONDS:
            stage = self.stage
        elif pause >= self._turn_pause:
            stage = Stage.TURN_OVER
        if self._unread and (stage is not Stage.WORKING or now - self._read_at >= _READ_EVERY_SECONDS):
            self._read(now)
        self.follower.advance(now, stage)

    def settle(self, now: float, *, ended: bool = False) -> None:
        """Read and sign all that there is, without waiting for a pause."""
        self._check_for_growth(now)
        if self._unread or ended:  # a subagent may have gone on, which the stamp doesn't show
            self._read(now)
        self.follower.advance(now, Stage.ENDED if ended or self.stage is Stage.ENDED else Stage.TURN_OVER)

    def _check_for_growth(self, now: float) -> None:
        if (current := stamp(self.source)) != self._stamp:
            self._stamp, self._unread, self.active_at = current, True, now

    def _read(self, now: float) -> None:
        if self._stamp:  # else it is missing or empty, as it is until the first prompt
            try:
                session, self.error = self._named_session(), None
            except TranscriptError as error:
                self.error, self._read_at = str(error), now
            else:
                # The first entries name no time or folder.
                if session and (session.active or session.snapshot.timestamp):
                    self.session, self._read_at = session, now
                    if self.follower.signs:
                        place = (session.project, session.cwd)
                        self.follower.recorder.exclusions.note_folders([place])
                    self.follower.see(session.snapshot, now, worth_signing=session.active)
        self._unread = False

    def _named_session(self) -> LocalSession | None:
        settings = self.follower.recorder.settings
        history = History(settings.home)
        begun = self.session and self.session.active
        session = history.update(self.source) if begun else first_reading(history, self.source)
        if self._only and not begun and session.project not in self._only:
            return None
        if (self._project or settings.project) in (None, session.project):
            return session
        [named] = name_sessions(settings, [session], self._project)
        if self.follower.signs and named.project != session.project:
            return history.update(self.source, named.project)
        return named
