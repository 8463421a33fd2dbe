"""Judges sessions that run together. It needs only what their snapshots hold."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from msgspec import Struct, field

from nukez_analysis.json_values import as_mapping, as_number

from ..errors import InputError
from .report import METRIC_LABELS, Band, DriftReport
from .rules import TOGETHER, weigh
from .sessions import SessionCounts
from .signals import BLIND_EDITS, READS, RESEARCH, Expectation, Signal
from .suspicion import LARGEST_RISE

FLEET_WINDOW_SECONDS = 3600.0

# The pooled evidence that raises an alert. One blind edit makes a session lean, so those need more of it.
_POOLED_ALARMS = {RESEARCH.metric: 1.5, BLIND_EDITS.metric: 5.5, TOGETHER.name: 3.0}
_LABELS = METRIC_LABELS | {
    RESEARCH.metric: METRIC_LABELS[READS.metric],
    TOGETHER.name: "research, blind edits and thinking, taken together",
}
_FEWEST_LEANING = 3
# Sessions open by reading, so a young one looks better than it is. It may count only this much against.
_DOUBT = 0.25
_EVEN_SHARE = 0.5  # a change for each read
_RISE_PER_CHANGE = 0.2  # the fleet is judged after every call, so a few chance edits must not be enough
_LAUNCH_SECONDS = 30.0  # sessions begun this close together are one batch, even if one was over at once


class FleetMember(Struct, frozen=True):
    """One session: whether it drifts, and its own evidence on each metric against its own baseline."""

    drifting: bool
    evidence: Mapping[str, float] = field(default_factory=dict)
    research_bounds: tuple[float, float] | None = None  # the most it counts against, and for, if pooled

    def vote(self, metric: str) -> float:
        """Its evidence, within bounds.

        A session with no edits yet counts as slightly healthy, so that the first few to edit can't raise a
        fleet alert alone.
        """
        if self.research_bounds is None:
            return 0.0
        doubt, rise = self.research_bounds if metric == RESEARCH.metric else (_DOUBT, LARGEST_RISE)
        return min(rise, max(-doubt, self.evidence.get(metric, -doubt)))

    @classmethod
    def from_report(cls, report: DriftReport) -> Self:
        if not report.comparable:
            return cls(False)
        if report.session is None:
            return cls(report.any_alert)
        return cls._weighed(report.session, report.any_alert, report.bands)

    @classmethod
    def from_verdict(cls, session: SessionCounts, drift: Mapping[str, Any]) -> Self:
        """From a snapshot's `drift` field. Any client may have signed it, so it may hold anything."""
        if drift.get("comparable") is False:
            return cls(False)
        bands = {}
        for metric, band in as_mapping(drift.get("baseline")).items():
            center, low, high = (as_number(as_mapping(band).get(key)) for key in ("center", "low", "high"))
            if center is not None and low is not None and high is not None:
                bands[metric] = Band(center, low, high)
        return cls._weighed(session, drift.get("state") == "drifting", bands)

    @classmethod
    def _weighed(cls, session: SessionCounts, drifting: bool, bands: Mapping[str, Band]) -> Self:
        if READS.metric not in bands:  # judged by fixed thresholds, or still learning
            return cls(drifting)

        def expect(signal: Signal) -> Expectation | None:
            return signal.expectation_of(bands[signal.metric]) if signal.metric in bands else None

        evidence = weigh(session, expect)
        # Sessions inherit their project's alarm. Ten that merely inherit it are one finding, not ten.
        drifting = drifting and any(value > 0 for value in evidence.values())
        if evidence:
            evidence[TOGETHER.name] = TOGETHER.weight * TOGETHER.combine(evidence)
        # The rarer changes usually are, the more a chance one counts for, so reading must count more against.
        usual = READS.expectation_of(bands[READS.metric]).usual
        doubt = min(LARGEST_RISE, _DOUBT * max(1.0, _EVEN_SHARE / usual))
        return cls(drifting, evidence, (doubt, min(LARGEST_RISE, _RISE_PER_CHANGE * session.changes)))


def followed(sessions: Iterable[SessionCounts]) -> set[SessionCounts]:
    """Those of one signer's sessions after whose last event the same agent began another on the same project.

    The later session's verdict holds the earlier one's evidence already. So a fleet leaves these out, and
    one agent that works through task after task is no fleet.
    """
    ordered = sorted(sessions, key=lambda session: session.order)
    last_start = {(session.project_id, session.agent): session.started_at for session in ordered}
    return {
        session
        for session in ordered
        if last_start[session.project_id, session.agent]
        > max(session.ended_at, session.started_at + _LAUNCH_SECONDS)
    }


class FleetHealth(Struct, frozen=True):
    """An episode begins with a `fleet_alert`, and ends only when the fleet is `calm`: well below the line."""

    total_sessions: int
    drifting_sessions: int
    fleet_alert: str | None
    calm: bool

    @property
    def drift_fraction(self) -> float:
        return self.drifting_sessions / (self.total_sessions or 1)

    def to_dict(self) -> dict[str, Any]:
        return {
            "total_sessions": self.total_sessions,
            "drifting_sessions": self.drifting_sessions,
            "drift_fraction": self.drift_fraction,
            "fleet_alert": self.fleet_alert,
        }


def check_alert_threshold(alert_threshold: float) -> None:
    if not 0 < alert_threshold <= 1:
        raise InputError(f"The alert threshold is a fraction: write 0.5 for half, not {alert_threshold!r}.")


def assess_fleet(
    members: Iterable[FleetMember], alert_threshold: float = 0.5, pool: bool = True
) -> FleetHealth:
    """Alert when that fraction of the sessions drift or, with `pool`, lean the same way far enough."""
    check_alert_threshold(alert_threshold)
    fleet = list(members)
    total, drifting = len(fleet), sum(member.drifting for member in fleet)
    alert = None
    if drifting > 1 and drifting / total >= alert_threshold:
        alert = _message(drifting, total, "behavioral drift")
    calm = total < 2 or drifting / total < alert_threshold / 2
    for metric, alarm in _POOLED_ALARMS.items() if pool else ():
        leaning, heard, evidence = _pool(fleet, metric)
        if leaning >= _FEWEST_LEANING and leaning / heard >= alert_threshold and evidence >= alarm:
            alert = alert or _message(leaning, total, f"early signs of drift in the {_LABELS[metric]}")
        calm = calm and (leaning < 2 or evidence <= 0)
    return FleetHealth(total, drifting, alert, calm)


def _pool(fleet: Sequence[FleetMember], metric: str) -> tuple[int, int, float]:
    """How many sessions lean towards drift, how many have anything to say, and their evidence together."""
    heard = [member.evidence[metric] for member in fleet if metric in member.evidence]
    evidence = sum(member.vote(metric) for member in fleet)
    return sum(value > 0 for value in heard), len(heard), evidence


def _message(count: int, total: int, showing: str) -> str:
    return (
        f"CORRELATED DRIFT: {count}/{total} sessions ({count / total:.0%}) showing {showing}. "
        "Possible model-level regression."
    )
