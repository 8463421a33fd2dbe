"""Verdicts, and how they are put into words and into snapshots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from nukez_analysis.causes import AgentChange, what_changed
from nukez_analysis.dates import day
from nukez_analysis.words import count
from nukez_protocol.rates import RATES_BY_ANY_NAME, Rate

from .sessions import SessionCounts, Sides

DriftState = Literal["learning", "steady", "drifting"]
Attestation = Literal["attested", "partly attested", "unattested"]
WORST_SESSIONS = 5  # in an explanation

METRIC_RATES = RATES_BY_ANY_NAME

# How a sentence names each metric: by the table's label, except where 0.1.0's messages have their own words.
METRIC_LABELS = {metric: rate.label for metric, rate in METRIC_RATES.items()} | {
    "reads_per_change": "read:edit ratio",
    "research_mutation_ratio": "read:edit ratio",
    "blind_edit_rate": "blind edit rate",
    "interrupt_rate_per_1k": "interrupt rate",
    "stop_phrase_rate_per_1k": "stop phrase rate",
}


@dataclass(frozen=True, slots=True)
class Band:
    """A metric's usual value, and the range in which ordinary sessions fall."""

    center: float
    low: float
    high: float


def attestation_of(sessions: Sequence[SessionCounts]) -> Attestation:
    if not any(session.receipt_id for session in sessions):
        return "unattested"
    return "attested" if all(session.receipt_id for session in sessions) else "partly attested"


@dataclass(frozen=True, slots=True)
class Movement:
    """A metric's value in the baseline, and since an onset."""

    metric: str
    before: float
    after: float

    @property
    def values(self) -> str:
        rate = METRIC_RATES[self.metric]
        return f"{rate.format(self.before)} → {rate.format(self.after)} {rate.unit}".rstrip()

    @property
    def message(self) -> str:
        if self.after < self.before:
            return f"{METRIC_LABELS[self.metric]} dropped {1 - self.after / self.before:.0%} ({self.values})"
        return f"{METRIC_LABELS[self.metric]} rose ({self.values})"

    def to_field(self) -> dict[str, Any]:
        return {"metric": self.metric, "before": round(self.before, 4), "after": round(self.after, 4)}


@dataclass(frozen=True, slots=True)
class DriftAlert:
    """One metric has gone from `before` to `after`, over `sessions` sessions. A notice has this shape too."""

    metric: str
    before: float
    after: float
    since: float
    onset_session_id: str
    sessions: int
    against: tuple[SessionCounts, ...] = field(repr=False)
    changes: tuple[AgentChange, ...] = ()
    signals: tuple[Movement, ...] = ()  # those whose evidence agreed, with its own first
    beside: tuple[Movement, ...] = ()  # rates that are worth a look, but raise nothing
    onset_known: bool = True  # if not, `since` is rough, and no change of version is named
    episode_id: str | None = field(default=None, repr=False)
    # The last sessions that surely came before the onset, and the first that surely came after it.
    sides: Sides = field(default=((), ()), repr=False, compare=False)

    @property
    def episode(self) -> str:
        """The same for as long as this drift lasts, in every session and process."""
        return self.episode_id or f"{self.metric}:{self.onset_session_id}"

    @property
    def receipt_ids(self) -> tuple[str, ...]:
        return tuple(session.receipt_id for session in self.against if session.receipt_id)

    @property
    def rate(self) -> Rate:
        return METRIC_RATES[self.metric]

    @property
    def message(self) -> str:
        return Movement(self.metric, self.before, self.after).message

    @property
    def cause(self) -> str:
        """A sentence on what else changed at the onset."""
        return what_changed(self.changes, self.onset_known)

    @property
    def detail(self) -> str:
        """The message, with since when, against what, and what else changed then."""
        first, last = day(self.against[0].started_at), day(self.against[-1].started_at)
        proof: str = attestation_of(self.against)
        if receipts := self.receipt_ids:
            proof += f": {count(len(receipts), 'receipt')}, the newest {receipts[-1]}"
        agreed = "".join(f"Also, {signal.message}. " for signal in self.signals[1:])
        return (
            f"{self.message} over {count(self.sessions, 'session')} since {day(self.since)}, "
            f"against {count(len(self.against), 'session')} from {first} to {last} "
            f"({proof}). {agreed}{self.cause}"
        )

    def values_in(self, sessions: Sequence[SessionCounts]) -> dict[SessionCounts, float]:
        """Each session's own value of this metric, if it has one."""
        return {each: value for each in sessions if (value := self.rate.of(each)) is not None}

    def to_field(self) -> dict[str, Any]:
        """The form that is signed: it names no receipt, since an id is the permission to read one."""
        return {
            "metric": self.metric,
            "message": self.message,
            "before": round(self.before, 4),
            "after": round(self.after, 4),
            "since": self.since,
            "sessions": self.sessions,
            "episode": self.episode,
            "changes": [change.to_field() for change in self.changes],
            "signals": [signal.to_field() for signal in self.signals],
            "beside": [each.to_field() for each in self.beside],
            "onset_known": self.onset_known,
        }

    def to_dict(self) -> dict[str, Any]:
        """With what only the owner may see: receipt ids, and the names of files and commits."""
        return self.to_field() | {
            "changes": [change.to_dict() for change in self.changes],
            "cause": self.cause,
            "detail": self.detail,
            "receipt_ids": list(self.receipt_ids),
        }


@dataclass(frozen=True, slots=True)
class DriftReport:
    """The verdict on `session`, or on the project when that is None."""

    state: DriftState
    alerts: tuple[DriftAlert, ...] = ()
    session: SessionCounts | None = None
    baseline: tuple[SessionCounts, ...] = field(default=(), repr=False)
    bands: Mapping[str, Band] = field(default_factory=dict)
    notices: tuple[DriftAlert, ...] = ()  # weaker findings, which leave the state steady and wake nobody
    comparable: bool = True  # False if the session's counts can't fairly be held against the bands

    @property
    def any_alert(self) -> bool:
        return bool(self.alerts)

    @property
    def episodes(self) -> frozenset[str]:
        return frozenset(alert.episode for alert in self.alerts)

    @property
    def summary(self) -> str:
        if self.alerts:
            return f"{len(self.alerts)} alert(s): " + "; ".join(alert.message for alert in self.alerts)
        if self.state == "learning":
            usable = sum(session.usable for session in self.baseline)
            return f"learning: {count(usable, 'past session')} changed a file"
        steady = f"no drift against {count(len(self.baseline), 'session')}"
        return "; ".join([steady, *(f"notice: {notice.message}" for notice in self.notices)])

    @property
    def attestation(self) -> Attestation:
        """Whether verified receipts stand behind the sessions that it compares with."""
        return attestation_of(self.baseline)

    @property
    def baseline_receipt_id(self) -> str | None:
        return next((s.receipt_id for s in reversed(self.baseline) if s.receipt_id), None)

    @property
    def baseline_hash(self) -> str | None:
        return next((s.content_hash for s in reversed(self.baseline) if s.content_hash), None)

    def to_field(self) -> dict[str, Any]:
        """The `drift` field of a snapshot."""
        return {
            "state": self.state,
            "alerts": [alert.to_field() for alert in self.alerts],
            "notices": [notice.to_field() for notice in self.notices],
            "comparable": self.comparable,
            "attestation": self.attestation,
            "baseline_hash": self.baseline_hash,
            "baseline": {
                metric: {"center": round(b.center, 4), "low": round(b.low, 4), "high": round(b.high, 4)}
                for metric, b in self.bands.items()
            },
        }

    def to_dict(self) -> dict[str, Any]:
        """The field, with words and receipt ids added: for the owner's eyes, never for signing."""
        return {
            **self.to_field(),
            "alerts": [alert.to_dict() for alert in self.alerts],
            "notices": [notice.to_dict() for notice in self.notices],
            "summary": self.summary,
            "baseline_receipt_id": self.baseline_receipt_id,
        }


@dataclass(frozen=True, slots=True)
class Explanation:
    """An alert with the latest sessions since its onset, and the worst of those."""

    alert: DriftAlert
    since: tuple[SessionCounts, ...]
    worst: tuple[SessionCounts, ...]
