"""The default method: evidence is weighed across the sessions of one agent on one project."""

from msgspec import Struct, field

from .findings import Finding, findings
from .recounting import is_recounted
from .report import WORST_SESSIONS, Band, DriftAlert, DriftReport, Explanation
from .rules import ONLY_NOTICED, RULES, weigh
from .sessions import SessionCounts
from .signals import (
    BLIND_EDITS,
    COST,
    COST_OF_CALLS,
    ERRORS,
    INTERRUPTS,
    READS,
    RESEARCH,
    STOP_PHRASES,
    THINKING,
    Signal,
)
from .suspicion import Suspicion
from .window import Window

_MOST_HELD = 200

# Each baseline, and the signals that it serves. It is named by the metric whose suspicion holds it back.
_BASELINES: dict[str, tuple[Signal, ...]] = {
    RESEARCH.metric: (READS, RESEARCH),
    BLIND_EDITS.metric: (BLIND_EDITS,),
    THINKING.metric: (THINKING,),
    INTERRUPTS.metric: (INTERRUPTS, STOP_PHRASES),
    ERRORS.metric: (ERRORS,),
    COST.metric: (COST, COST_OF_CALLS),
}
_BASELINE_OF = {signal.metric: name for name, signals in _BASELINES.items() for signal in signals}


def _fresh_suspicions() -> dict[str, Suspicion]:
    return {rule.name: Suspicion() for rule in RULES}


class Calibrated(Struct, tag=True):
    """Keeps the sums, and decides which sessions may join each baseline."""

    windows: dict[str, Window] = field(default_factory=lambda: {metric: Window() for metric in _BASELINES})
    held: dict[str, list[SessionCounts]] = {}  # for each baseline, the sessions that are under suspicion
    suspicions: dict[str, Suspicion] = field(default_factory=_fresh_suspicions)
    episodes: dict[str, str] = {}  # for each signal with an alert, the session that its episode is named by
    last: SessionCounts | None = None

    @property
    def baseline(self) -> Window:
        return self.windows[RESEARCH.metric]

    def trust(self, session: SessionCounts) -> None:
        """Take a session into every baseline without judging it."""
        self.last = session
        for metric, signals in _BASELINES.items():
            self.windows[metric].admit(session, signals)

    def add(self, session: SessionCounts, *, pinned: bool) -> None:
        """Weigh a session. Unless the baseline is pinned, it joins as soon as it is above suspicion."""
        self.suspicions, self.last = self._with(session), session
        found = self._findings(self.suspicions)
        alerts = [finding for finding in found if finding.is_alert]
        self.episodes = {
            each.lead.metric: self.episodes.get(each.lead.metric, each.suspicion.onset.session_id)
            for each in alerts
        }
        if not pinned:
            for metric in _BASELINES:
                self._offer(session, metric, [each for each in found if each.is_alert or each.by_reader])

    def report(self, running: SessionCounts | None) -> DriftReport:
        found = self._findings(self._with(running))
        alerts = tuple(self._describe(each) for each in found if each.is_alert)
        notices = tuple(self._describe(each) for each in found if not each.is_alert)
        first_recounted = running and self.last and is_recounted(running) > is_recounted(self.last)
        return DriftReport(
            "drifting" if alerts else "steady",
            alerts,
            running,
            alerts[0].against if alerts else tuple(self.baseline.sessions),
            self._bands(running or self.last),
            notices,
            comparable=not (first_recounted or any(each.by_reader for each in found)),
        )

    def explain(self, running: SessionCounts | None) -> list[Explanation]:
        found = sorted(self._findings(self._with(running)), key=lambda finding: not finding.is_alert)
        return [self._explain(finding) for finding in found]

    def _findings(self, suspicions: dict[str, Suspicion]) -> list[Finding]:
        return findings(suspicions, self.windows)

    def _with(self, session: SessionCounts | None) -> dict[str, Suspicion]:
        """What the sums would be with this session counted. It changes nothing."""
        if session is None:
            return self.suspicions
        evidence = self._weigh(session)
        sums = {}
        for rule in RULES:
            sums[rule.name] = found = self.suspicions[rule.name].after(session, rule.step(evidence), evidence)
            if rule.jump and rule.jump.has_faded(self.windows[rule.signals[0].metric], found):
                sums[rule.name] = Suspicion()
        return sums

    def _weigh(self, session: SessionCounts) -> dict[str, float]:
        return weigh(
            session, lambda signal: self.windows[_BASELINE_OF[signal.metric]].expectation(signal, session)
        )

    def _offer(self, session: SessionCounts, metric: str, alerts: list[Finding]) -> None:
        """Add a session to one baseline, or hold it back while that baseline's signal is under suspicion.

        If the suspicion fades, what was held joins after all, since dropping every poor session would
        flatter the baseline. If it ends in an alert, what was held never joins.
        """
        held = self.held.setdefault(metric, [])
        held.append(session)
        if any(signal.metric == metric for alert in alerts for signal in alert.signals):
            held.clear()
        sums = (self.suspicions[rule.name] for rule in RULES if metric in rule.metrics)
        suspect = max((each.count for each in sums if each.agrees(metric)), default=0)
        while len(held) > min(suspect, _MOST_HELD):
            self.windows[metric].admit(held.pop(0), _BASELINES[metric])

    def _describe(self, finding: Finding) -> DriftAlert:
        return finding.report(self.windows, self.episodes.get(finding.lead.metric))

    def _bands(self, like: SessionCounts | None) -> dict[str, Band]:
        return {
            signal.metric: signal.band(expected)
            for metric, signals in _BASELINES.items()
            for signal in signals
            if like
            and metric not in ONLY_NOTICED
            and (expected := self.windows[metric].expectation(signal, like))
        }

    def _explain(self, finding: Finding) -> Explanation:
        def evidence(session: SessionCounts) -> float:
            expected = self.windows[finding.lead.metric].expectation(finding.lead, session)
            return (expected and finding.lead.evidence(session, expected)) or 0.0

        since = finding.suspicion.latest
        worst = sorted((session for session in since if evidence(session) > 0), key=evidence, reverse=True)
        return Explanation(self._describe(finding), since, tuple(worst[:WORST_SESSIONS]))
