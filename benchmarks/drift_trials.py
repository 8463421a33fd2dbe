"""What benchmarks/drift.py measures on one history. A measure yields a yes or no for each of its trials."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from random import Random

from drift_injection import Injection, Session, unchanged
from nukez_session_guard.drift.detector import DriftDetector
from nukez_session_guard.drift.pooling import FleetMember, assess_fleet
from nukez_session_guard.drift.report import DriftReport
from nukez_session_guard.drift.thresholds import DriftThresholds
from nukez_session_guard.fleet.monitor import FleetMonitor
from nukez_session_guard.verdicts import Baseline

FLEET_SIZE, FLEET_CALLS = 10, 50
SESSIONS_AFTER_CHANGE = 60
LASTING = 20  # sessions in a row

Level = Callable[[DriftReport], bool]


def drifting(report: DriftReport) -> bool:
    return report.any_alert


def noticed(report: DriftReport) -> bool:
    return report.any_alert or bool(report.notices)


def notice_of(metric: str) -> Level:
    return lambda report: any(notice.metric == metric for notice in report.notices)


class History:
    """One agent's sessions on one project, in one order. `seed` decides every injection."""

    def __init__(self, sessions: Sequence[Session], seed: str, repeats: int) -> None:
        self.sessions, self.seed, self.repeats = sessions, seed, repeats
        self.ordinary = [session.counts(at) for at, session in enumerate(sessions)]

    @cached_property
    def _saved(self) -> list[bytes]:
        """The detector before each session."""
        detector, saved = DriftDetector(), []
        for session in self.ordinary:
            saved.append(detector.save())
            detector.learn(session)
        return saved

    def detector(self, onset: int) -> DriftDetector:
        return DriftDetector.restore(self._saved[onset])

    def starts(self, needed: int) -> Iterator[int]:
        """Every place past learning that has this many sessions from it on."""
        places = range(len(self.sessions) - needed + 1)
        return (onset for onset in places if self.detector(onset).current().state != "learning")

    def dice(self, onset: int, rewrite: Injection) -> list[Random]:
        return [
            Random(f"{self.seed}/{onset}/{n}") for n in range(1 if rewrite is unchanged else self.repeats)
        ]


def false_alarms(level: Level, history: History) -> Iterator[bool]:
    detector = DriftDetector()
    return (level(report) for report in map(detector.add, history.ordinary) if report.state != "learning")


def false_alarms_of_thresholds(history: History) -> Iterator[bool]:
    """On the same sessions as `false_alarms`, though thresholds need less learning."""
    calibrated, fixed = DriftDetector(), DriftDetector(thresholds=DriftThresholds())
    for session in history.ordinary:
        report = fixed.add(session)
        if calibrated.add(session).state != "learning":
            yield report.any_alert


def passing_false_alarms(history: History) -> Iterator[bool]:
    """A running session may cross the line and come back, and its user is told all the same."""
    for at in history.starts(1):
        detector, session = history.detector(at), history.sessions[at]
        moments = (n for n, step in enumerate(session.steps, 1) if step.is_change)
        yield any(detector.assess(session.counts(at, played)).any_alert for played in moments)


def caught(rewrite: Injection, level: Level, within: int, history: History) -> Iterator[bool]:
    """A start at which that level had been reached already is left out."""
    for onset in history.starts(within):
        if level(history.detector(onset).current()):
            continue
        for rng in history.dice(onset, rewrite):
            detector, places = history.detector(onset), range(onset, onset + within)
            yield any(level(detector.add(rewrite(history.sessions[at], rng).counts(at))) for at in places)


def cleared(rewrite: Injection, within: int, history: History) -> Iterator[bool]:
    """Of the drifts that stand after 5 such sessions, those that are gone so many ordinary ones later."""
    for onset in history.starts(5 + within):
        for rng in history.dice(onset, rewrite):
            detector = history.detector(onset)
            for at in range(onset, onset + 5):
                detector.learn(rewrite(history.sessions[at], rng).counts(at))
            if detector.current().any_alert:
                for session in history.ordinary[onset + 5 : onset + 5 + within]:
                    detector.learn(session)
                yield not detector.current().any_alert


def lasting_alert(rewrite: Injection, history: History) -> Iterator[bool]:
    """Something changes for good after the whole history, which goes on with its own sessions, redrawn.

    A history that is still learning, or drifts already, is left out.
    """
    if DriftDetector(history.ordinary).current().state != "steady":
        return
    end = len(history.sessions)
    for repeat in range(history.repeats):
        rng = Random(f"{history.seed}/{repeat}")
        drawn = rng.choices(history.sessions, k=SESSIONS_AFTER_CHANGE)
        later = [rewrite(session, rng).counts(at) for at, session in enumerate(drawn, end)]
        baseline = Baseline([*history.ordinary, *later])
        by_agent = sorted(later, key=lambda session: session.agent or "")
        runs = groupby([(each.agent, baseline.assess_counts(each).any_alert) for each in by_agent])
        yield any(alert and len(list(run)) >= LASTING for (_, alert), run in runs)


def checkpoint_alerts(rewrite: Injection, history: History, *, apart: bool = False) -> Iterator[bool]:
    """`nukez fleet` looks once, at the first checkpoints.

    On one machine, each session is in the next one's past. `apart`, they run on machines of their own.
    """
    for onset, fleet in _fleets(rewrite, history):
        detector = history.detector(onset)
        judge = detector.assess if apart else detector.add
        seen = (each.counts(at, each.steps_to_call(FLEET_CALLS)) for at, each in enumerate(fleet, onset))
        yield assess_fleet(FleetMember.from_report(judge(each)) for each in seen).fleet_alert is not None


def live_alerts(rewrite: Injection, history: History) -> Iterator[bool]:
    """A `FleetMonitor` hears the sessions played at once, a call each in turn."""
    for onset, fleet in _fleets(rewrite, history):
        detector = history.detector(onset)
        yield _alerted([_Replayed(detector, session, at) for at, session in enumerate(fleet, onset)])


def _fleets(rewrite: Injection, history: History) -> Iterator[tuple[int, list[Session]]]:
    for onset in history.starts(FLEET_SIZE):
        for rng in history.dice(onset, rewrite):
            yield onset, [rewrite(session, rng) for session in history.sessions[onset : onset + FLEET_SIZE]]


class _Replayed:
    """Stands in for a `SessionGuard`, without its signing and storage."""

    def __init__(self, detector: DriftDetector, session: Session, position: int) -> None:
        self._detector, self._session, self._position = detector, session, position
        self._played = 0
        self._listeners: list[Callable[[DriftReport], None]] = []

    def current_drift(self) -> DriftReport:
        return self._detector.assess(self._session.counts(self._position, self._played))

    def subscribe(self, listener: Callable[[DriftReport], None]) -> Callable[[], None]:
        self._listeners.append(listener)
        return partial(self._listeners.remove, listener)

    def play_to(self, call: int) -> None:
        if self._played < len(self._session.steps):
            self._played = self._session.steps_to_call(call)
            for listener in self._listeners:
                listener(self.current_drift())


def _alerted(fleet: Sequence[_Replayed]) -> bool:
    messages: list[str] = []
    monitor = FleetMonitor(on_fleet_alert=lambda message, _: messages.append(message))
    for session in fleet:
        monitor.register(session)
    for call in range(1, FLEET_CALLS + 1):
        for session in fleet:
            session.play_to(call)
        if messages:
            return True
    return False
