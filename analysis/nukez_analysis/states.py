"""The rule for a project's state, for one person and for a team alike.

Each member's agent has the verdict of its newest session. An agent that has been silent for a week while
others worked doesn't count, nor does one whose sessions are all erased while others have some. The project is
drifting if any that count are, else steady if any is, else learning. Leave removed members' sessions out
before asking: see `session.present_members`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from .dates import is_ahead
from .session import Session, baseline_name

SILENT_SECONDS = 7 * 86400

STATES = ("learning", "steady", "drifting")
"""From the least urgent to the most. Somebody new is always learning, so that gives way to steady."""

Verdict = Mapping[str, Any]
"""A snapshot's `drift` field. Its `state` is one of `STATES`, and its other members may hold anything."""


class Standing(Struct, frozen=True):
    """Where one member's agent stands on one project."""

    member: str
    agent: str | None
    verdict: Verdict
    last_reported: float
    sessions: int  # without the erased ones, of which no service knows
    newest: Session | None = None

    @property
    def signed(self) -> bool:
        """False if its newest session came with no verdict. Only the commands can then work one out."""
        return not self.newest or standing_verdict(self.newest) is not None

    @property
    def state(self) -> str:
        return str(self.verdict["state"])

    @property
    def alerts(self) -> tuple[str, ...]:
        return alert_messages(self.verdict)


class ProjectState(Struct, frozen=True):
    project: str
    standings: tuple[Standing, ...]
    now: float

    @property
    def sessions(self) -> int:
        return sum(each.sessions for each in self.standings)

    @property
    def last_reported(self) -> float:
        return max((each.last_reported for each in self.standings), default=0.0)

    @property
    def silent(self) -> bool:
        """Whether nobody has worked here for a week."""
        return all(map(self.is_silent, self.standings))

    @property
    def state(self) -> str:
        """One person's project keeps the state that it had when work stopped."""
        return deciding.state if (deciding := self.deciding()) else "learning"

    @property
    def team_state(self) -> str:
        """A team is told instead that its project has gone silent."""
        return "silent" if self.silent else self.state

    def is_silent(self, standing: Standing) -> bool:
        return self.now - standing.last_reported > SILENT_SECONDS

    def counting(self) -> list[Standing]:
        """Those that worked in the last week or, if none did, in the last week in which any did."""
        known = [each for each in self.standings if each.sessions] or self.standings
        last = max((each.last_reported for each in known), default=0.0)
        end = last if self.now - last > SILENT_SECONDS else self.now
        return [each for each in known if end - each.last_reported <= SILENT_SECONDS]

    def deciding(self) -> Standing | None:
        """The standing that gives the project its state. Among equals, one with a notice, else the latest."""
        return max(
            self.counting(),
            key=lambda each: (
                STATES.index(each.state),
                bool(each.verdict.get("notices")),
                each.last_reported,
            ),
            default=None,
        )

    def by_member(self) -> dict[str, "ProjectState"]:
        """The project as each member alone would see it."""
        members = sorted({each.member for each in self.standings})
        return {
            member: ProjectState(
                self.project, tuple(s for s in self.standings if s.member == member), self.now
            )
            for member in members
        }


def signed_verdict(session: Session) -> Verdict | None:
    """The verdict that was signed on this session, if it holds a state that we know."""
    return _sound(session.snapshot.drift)


def standing_verdict(newest: Session) -> Verdict | None:
    """What an agent's newest session says of its baseline.

    When a reset or a backfill changes that, the signer signs the session again, and adds the new verdict as
    `drift.project`.
    """
    return _sound((newest.snapshot.drift or {}).get("project")) or signed_verdict(newest)


def project_states(
    sessions: Iterable[Session], now: float, judge: Callable[[Session], Verdict] | None = None
) -> list[ProjectState]:
    """Those that drift come first, and the silent ones last. `sessions` come from `session.counted`.

    `judge` gives the verdict on a newest session that was signed with none. Without it, that is learning.
    """
    agents: dict[tuple[str, str, str], list[Session]] = {}
    for session in sessions:
        # One dated in the future would stay the newest for years, and its verdict would hide later ones.
        if not is_ahead(session.snapshot.start, now):
            agents.setdefault((session.project, session.owner, baseline_name(session.agent)), []).append(
                session
            )
    projects: dict[str, list[Standing]] = {}
    for (project, member, _), own in sorted(agents.items()):
        newest = max(own, key=lambda session: session.order)
        kept = [each for each in own if not each.erased]
        verdict = standing_verdict(newest) or (judge(newest) if judge else {"state": "learning"})
        last = max(last_active(each.snapshot.start, each.snapshot.timestamp, now) for each in kept or own)
        projects.setdefault(project, []).append(
            Standing(member, newest.agent, verdict, last, len(kept), newest)
        )
    states = [ProjectState(project, tuple(standings), now) for project, standings in projects.items()]
    return sorted(states, key=lambda each: ("silent", *STATES).index(each.team_state), reverse=True)


def last_active(start: float, end: float, now: float) -> float:
    """When a session last did anything. Its start stands in for an end that a wrong clock gave."""
    return start if is_ahead(end, now) else end


def worst(states: Iterable[str]) -> str | None:
    return max((state for state in states if state in STATES), key=STATES.index, default=None)


def alert_messages(verdict: Verdict) -> tuple[str, ...]:
    """At most five, each cut short, since anyone may have signed them."""
    alerts = verdict.get("alerts")
    fields: Sequence[Any] = alerts if isinstance(alerts, list) else ()
    messages = (alert.get("message") for alert in fields if isinstance(alert, dict))
    return tuple(message[:200] for message in messages if isinstance(message, str))[:5]


def _sound(drift: object) -> Verdict | None:
    return drift if isinstance(drift, dict) and drift.get("state") in STATES else None
