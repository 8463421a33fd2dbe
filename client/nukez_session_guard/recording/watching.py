"""Follow running sessions by their transcripts alone, and attest them as the hooks would."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..agents.discovery import changed_since
from ..baseline.survey import Judged, judge, name_sessions
from ..errors import NukezError, TranscriptError
from ..history import History, LocalSession
from ..home.settings import Settings
from ..locker.delivery import deliver
from .courier import Courier
from .recorder import Milestone, Recorder, troubles

_RUNNING_SECONDS = 30 * 60  # a session is shown for this long after its last line
_QUIET_SECONDS = 10  # no hook tells us when a turn ends, so a pause stands for that
_RETRY_SECONDS = 30
_NETWORK_SECONDS = 5


@dataclass(slots=True)
class _Running:
    session: LocalSession
    grew_at: float
    unsigned: bool = True
    milestone: Milestone = field(default_factory=Milestone)


class Watcher:
    """Call `poll` as often as you like, then `close`. Only `close` waits for the network."""

    def __init__(self, settings: Settings, paths: list[Path], project: str | None, attest: bool) -> None:
        self.sessions: list[Judged] = []
        self._settings, self._paths, self._project = settings, paths, project
        self._history = History(settings.home)
        self._recorder = Recorder(settings) if attest else None
        self._courier = Courier()
        self._sizes: dict[Path, int] = {}
        self._running: dict[Path, _Running] = {}
        self._past: list[LocalSession] = []
        self._warnings: dict[object, list[str]] = {}
        self._fetched: set[str] = set()
        self._send_at = 0.0

    @property
    def warnings(self) -> list[str]:
        """What is wrong at present."""
        return [line for lines in [*self._warnings.values()] for line in lines]

    def catch_up(self) -> None:
        """Read past sessions, which are the baseline of the running ones."""
        scan = self._history.update_all(path for path in self._paths if path.exists())
        self._past = name_sessions(self._settings, scan.sessions, self._project)

    def poll(self, now: float) -> None:
        sizes = changed_since(self._paths, now - _RUNNING_SECONDS)
        for path, size in sizes.items():
            if size and size != self._sizes.get(path):
                self._read(path, now)
        for path in self._sizes.keys() - sizes.keys():
            if over := self._running.pop(path, None):
                self._past.append(over.session)
            self._warnings.pop(path, None)
        if sizes != self._sizes:
            latest = {each.session.snapshot.session_id: each.session for each in self._running.values()}
            running = sorted(latest.values(), key=lambda each: each.snapshot.start)
            self.sessions = judge(self._settings, running, self._past)
            self._sizes = sizes
        self._attest(now)

    def close(self, now: float) -> None:
        """Sign what is left, and give it a few seconds to arrive."""
        self.poll(now)
        self._attest(now + _RETRY_SECONDS)
        self._courier.wait(_NETWORK_SECONDS)

    def _read(self, path: Path, now: float) -> None:
        try:
            session = name_sessions(self._settings, [self._history.update(path)], self._project)[0]
        except TranscriptError as error:
            self._warnings[path] = [str(error)]
            return
        self._warnings[path] = list(session.warnings)
        if session.active:
            running = self._running.setdefault(path, _Running(session, now))
            running.session, running.grew_at, running.unsigned = session, now, True

    def _attest(self, now: float) -> None:
        if (recorder := self._recorder) is None:
            return
        reports = {each.session.snapshot.session_id: each.report for each in self.sessions}
        for running in self._running.values():
            snapshot = running.session.snapshot
            report = reports[snapshot.session_id]
            if snapshot.project_id not in self._fetched:
                self._fetched.add(snapshot.project_id)
                self._courier.send(snapshot.project_id, partial(self._fetch, recorder, snapshot.project_id))
            reached = running.milestone.after(snapshot, report)
            if running.unsigned and (reached != running.milestone or now - running.grew_at >= _QUIET_SECONDS):
                self._history.keep_names([running.session])
                recorder.checkpoint(snapshot, report)
                running.unsigned, running.milestone, self._send_at = False, reached, now
        if now >= self._send_at:
            self._send_at = now + _RETRY_SECONDS
            self._courier.send(Watcher._deliver, self._deliver)

    def _fetch(self, recorder: Recorder, project: str) -> None:
        try:
            self._warnings["baseline", project] = list(recorder.refresh(project, _NETWORK_SECONDS).problems)
        except NukezError as error:
            self._warnings["baseline", project] = [str(error)]

    def _deliver(self) -> None:
        try:
            self._warnings["outbox"] = troubles(deliver(self._settings, _NETWORK_SECONDS))
        except NukezError as error:
            self._warnings["outbox"] = [str(error)]
