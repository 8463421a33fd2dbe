"""What to make of a finding: whether the same person's other projects moved too, and what to try next."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from nukez_analysis.causes import LOOKED_BACK_SECONDS, Elsewhere, NextStep, elsewhere, next_steps
from nukez_analysis.session import UNNAMED, Session

from ..drift.report import DriftAlert
from ..home.settings import Settings
from ..sessions import catalog


class Advice(Struct, frozen=True):
    elsewhere: Elsewhere
    steps: list[NextStep]

    def to_dict(self) -> dict[str, Any]:
        return {"other_projects": asdict(self.elsewhere), "next": [each._asdict() for each in self.steps]}


def advise(
    finding: DriftAlert,
    project: str,
    agent: str | None,
    sessions: Sequence[Session],
    flags: Sequence[str] = (),
) -> Advice:
    """`sessions` are one person's. `flags` are for the commands that it suggests."""
    name, since = agent or UNNAMED, finding.since
    return Advice(
        elsewhere(finding.rate, finding.before, finding.after, since, project, name, sessions),
        next_steps(finding.changes, project, name, since, flags),
    )


def own_advice(settings: Settings, finding: DriftAlert, project: str, agent: str | None) -> Advice:
    since = finding.since - LOOKED_BACK_SECONDS
    return advise(finding, project, agent, catalog.own(settings, since=max(0.0, since)))
