"""A session, and the rule for which of its copies counts.

A session is signed again and again as it goes on, perhaps by two keys of one person, and its transcript may
be on this machine too. Each of those is a copy. Whatever counts sessions takes them from here.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Self

from nukez_protocol.furthest import progress
from nukez_protocol.rates import Counts
from nukez_protocol.roster import Roster

from .fallbacks import fallbacks_as_data
from .prices import cost_usd
from .snapshot import BehavioralSnapshot

UNNAMED = "unnamed"
"""What users see an agent called, in a project where no session names it."""

# Sessions that name no agent share the baseline of the only agent that 0.1.0 read, as they did then.
_FIRST_AGENT = "claude-code"

_WORK = (
    "total_tool_calls",
    "total_reads",
    "total_greps",
    "total_edits",
    "total_writes",
    "edits_without_prior_read",
    "edits_refused_unread",
    "total_interrupts",
    "stop_phrases",
)

SessionKey = tuple[str, str, str]
"""Whose session it is, its project, and its id."""


@dataclass(frozen=True, slots=True)
class Session:
    """One copy of a session: its snapshot, whose it is, and what stands behind it."""

    snapshot: BehavioralSnapshot
    signer: str = ""  # empty for a transcript that no key has signed
    member: str | None = None  # the person or machine whose key that is
    _: KW_ONLY
    transcript: Path | None = None
    receipt_id: str | None = None  # set only if a verified receipt stands behind these counts
    content_hash: str | None = None  # of the text that the receipt is for
    log_index: int | None = None
    erased: bool = False  # only its transcript is left. It bears on rates and verdicts, and is counted apart

    @classmethod
    def parse(
        cls, snapshot: Mapping[str, Any], signer: str = "", member: str | None = None, **behind: Any
    ) -> Self:
        """From a JSON object that the protocol has checked. Any client may have signed it."""
        return cls(BehavioralSnapshot.from_dict(snapshot), signer, member, **behind)

    def get(self, name: str, /) -> Any:
        """A field of the snapshot, or None if it is unknown. The table of rates asks this way."""
        return self.snapshot.get(name)

    def with_verdict(self, verdict: dict[str, Any] | None) -> Self:
        return replace(self, snapshot=replace(self.snapshot, drift=verdict))

    def to_dict(self) -> dict[str, Any]:
        """The snapshot, its cost and the path of its transcript: for the owner's eyes, never for signing."""
        source = self.transcript and str(self.transcript)
        derived = {"cost_usd": cost_usd(self), "fallbacks": fallbacks_as_data([self]), "source": source}
        return self.snapshot.to_dict() | derived | {"erased": self.erased}

    @property
    def id(self) -> str:
        return self.snapshot.session_id

    @property
    def project(self) -> str:
        return self.snapshot.project_id

    @property
    def agent(self) -> str | None:
        return self.snapshot.agent.get("name") or None

    @property
    def owner(self) -> str:
        """A member's keys are one member."""
        return self.member or self.signer

    @property
    def key(self) -> SessionKey:
        """The same for every copy of one session."""
        return self.owner, self.snapshot.project_id, self.snapshot.session_id

    @property
    def order(self) -> tuple[float, str]:
        """Sessions are judged in this order, and the last is the newest."""
        return self.snapshot.start, self.snapshot.session_id


def baseline_name(agent: str | None) -> str:
    """Each agent has a baseline of its own. This is the name that it is kept under."""
    return agent if agent and agent != UNNAMED else _FIRST_AGENT


def counted(copies: Iterable[Session]) -> list[Session]:
    """The copy that counts of each session, in order of start. A trial's runs are not among them.

    That is the copy by the newest revision of the agent's reader, then the one that has come furthest, then
    the one logged last. Among copies that are not in the log, it is the one given last.
    """
    sessions: dict[SessionKey, Session] = {}
    for copy in sorted(copies, key=_rank):
        if copy.snapshot.trial is None:
            lesser = sessions.get(key := copy.key)
            sessions[key] = _with_backing(copy, lesser) if lesser else copy
    return sorted(sessions.values(), key=lambda session: session.order)


def across_projects(sessions: Iterable[Session]) -> list[Session]:
    """For adding projects up: a session that was moved, and so is known under two names, counts once.

    Two projects may also use one id for different sessions. Those began at different times, and both count.
    """

    def identity(session: Session) -> tuple[str, str, str | float]:
        started_at = session.snapshot.started_at
        return session.owner, session.id, session.project if started_at is None else started_at

    # The project of its transcript is the name that it has now.
    ranked = sorted(sessions, key=lambda session: (session.transcript is not None, _rank(session)))
    return sorted({identity(each): each for each in ranked}.values(), key=lambda session: session.order)


def of_team(roster: Roster, copies: Iterable[Session]) -> list[Session]:
    """The sessions that a team may read among these logged copies, each under its member's name."""
    return counted(
        replace(copy, member=roster.places[copy.signer].member)
        for copy in copies
        if copy.log_index is not None and roster.covers(copy.signer, copy.project, copy.log_index)
    )


def present_members(roster: Roster) -> set[str]:
    """Those who still have a key in the team."""
    return {place.member for place in roster.places.values() if not place.removed}


def _rank(copy: Session) -> tuple[int, tuple[int, float], float]:
    logged = math.inf if copy.log_index is None else copy.log_index
    return copy.snapshot.reader_revision or 0, progress(copy.snapshot), logged


def _with_backing(copy: Session, lesser: Session) -> Session:
    """A lesser copy's receipt stands behind one that counted the same work, as when only time passed."""
    if copy.receipt_id is None and lesser.receipt_id and same_work(lesser, copy):
        copy = replace(copy, receipt_id=lesser.receipt_id, content_hash=lesser.content_hash)
    if copy.transcript is None and lesser.transcript:
        copy = replace(copy, transcript=lesser.transcript)
    return copy


def same_work(one: Counts, other: Counts) -> bool:
    """Whether two copies of a session counted the same, whatever else either knows of it."""
    return all((one.get(name) or 0) == (other.get(name) or 0) for name in _WORK)
