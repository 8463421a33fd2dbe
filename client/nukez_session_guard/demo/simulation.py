"""What happens in the demo. The dice are seeded, but each verdict is the product's own."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nukez_analysis.session import Session
from nukez_analysis.snapshot import BehavioralSnapshot
from nukez_protocol.submission import content_hash

from ..drift.report import DriftReport
from ..drift.sessions import SessionCounts
from ..fleet.monitor import FleetMonitor
from ..home.settings import Settings
from ..locker.delivery import deliver
from ..locker.streams import Streams
from ..measure.events import Event
from ..recording.guard import SessionGuard
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler
from ..signing.keys import load_key
from ..verdicts import Baseline, load_baseline
from .agents import CAREFUL, HASTY, SECONDS_PER_CALL, Model, session_id, whole_session, work

PROJECTS = ("checkout", "search", "handbook")
UPGRADED = ("checkout", "search")
HISTORY_DAYS = 42
DAYS_SINCE_UPGRADE = 9
CALLS = 42  # for each agent of the fleet: as many as fit on a line

_FLEET = ("checkout",) * 4 + ("search",) * 4 + ("handbook",) * 2
_DAY = 86400.0
_PATIENCE_SECONDS = 60.0
_SEED = 1


@dataclass
class Agent:
    """One of the fleet, at work under its guard."""

    guard: SessionGuard
    model: Model
    steps: Iterator[list[Event]]
    trail: list[BehavioralSnapshot] = field(default_factory=list)  # before its first call, and after each

    def step(self) -> None:
        for event in next(self.steps):
            self.guard.record(event)
        self.trail.append(self.guard.snapshot())


@dataclass
class Wave:
    """Agents that run together."""

    agents: list[Agent] = field(default_factory=list)
    calls: int = 0  # by each
    alert: str | None = None
    alert_at: int = 0

    def hear(self, message: str, _details: dict[str, Any]) -> None:
        if self.alert is None:
            self.alert, self.alert_at = message, self.calls


class Simulation:
    def __init__(self, settings: Settings, now: float) -> None:
        self.settings = settings
        self.signer = SigningHandler(load_key(settings))
        self._now = now
        self._upgraded_at = now - DAYS_SINCE_UPGRADE * _DAY

    def ordinary_weeks(self) -> dict[str, list[DriftReport]]:
        """A session a day on each project. Returns each one's verdicts."""
        start = self._upgraded_at - (HISTORY_DAYS + 1) * _DAY
        verdicts = {
            name: self._attest(name, [*_daily(name, CAREFUL, start, HISTORY_DAYS)]) for name in PROJECTS
        }
        self._deliver()
        return verdicts

    def run_fleet(self, *, upgraded: bool, on_step: Callable[[Wave], None]) -> Wave:
        start = self._upgraded_at - (0.0 if upgraded else _DAY / 2)
        wave = Wave()
        monitor = FleetMonitor(on_fleet_alert=wave.hear)
        with ExitStack() as guards:
            for number, project in enumerate(_FLEET):
                model = _model_of(project) if upgraded else CAREFUL
                agent = self._agent(project, model, _dice("fleet", upgraded, number), start + number)
                monitor.register(guards.enter_context(agent.guard))
                wave.agents.append(agent)
            while wave.calls < CALLS:
                wave.calls += 1
                for agent in wave.agents:
                    agent.step()
                on_step(wave)
        return wave

    def carry_on(self) -> None:
        """Days on the new model, up to a fleet that is still running."""
        for project in PROJECTS:
            days = _daily(project, _model_of(project), self._upgraded_at + _DAY / 2, DAYS_SINCE_UPGRADE - 1)
            self._attest(project, [*days, *_running(project, self._now)])
        self._deliver()

    def forgeries(self, receipt_id: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Copies of a receipt that an operator has changed to flatter the agent, each with what was done."""
        with ServiceClient(self.settings.url, timeout=_PATIENCE_SECONDS) as client:
            receipt = client.receipt(receipt_id).to_dict()
        snapshot = json.loads(receipt["signed_snapshot"])
        reads = snapshot["total_reads"]
        text = json.dumps(snapshot | {"total_reads": reads * 3}, sort_keys=True, separators=(",", ":"))
        altered = receipt | {"signed_snapshot": text}
        yield f"Change total_reads from {reads} to {reads * 3}", altered
        yield (
            "Then fix the hash to match",
            altered | {"oev": receipt["oev"] | {"content_hash": content_hash(text)}},
        )

    def _agent(self, project: str, model: Model, dice: random.Random, start: float) -> Agent:
        guard = SessionGuard(
            self.signer,
            self.settings.url,
            project,
            session_id=session_id(dice),
            timeout=_PATIENCE_SECONDS,
            agent=model.agent,
            clock=partial(float, start),  # the events carry their own times
        )
        return Agent(guard, model, work(model, dice, start), [guard.snapshot()])

    def _attest(self, project: str, snapshots: Sequence[BehavioralSnapshot]) -> list[DriftReport]:
        """Sign new sessions, each with the verdict of its own past."""
        known = load_baseline(self.settings, self.signer.identity, project).sessions
        baseline = Baseline([*known, *(SessionCounts.of(Session(each)) for each in snapshots)])
        reports = [baseline.assess(snapshot) for snapshot in snapshots]
        judged = (
            each.to_dict() | {"drift": report.to_field()}
            for each, report in zip(snapshots, reports, strict=True)
        )
        Streams(self.settings).queue_many(judged, self.signer)
        return reports

    def _deliver(self) -> None:
        if error := deliver(self.settings, _PATIENCE_SECONDS).error:
            raise error


def _daily(project: str, model: Model, start: float, days: int) -> Iterator[BehavioralSnapshot]:
    dice = _dice(project, days)
    for number in range(days):
        begins = start + (number + dice.uniform(0, 0.4)) * _DAY
        yield whole_session(project, model, dice, begins, dice.randint(60, 180))


def _running(project: str, now: float) -> Iterator[BehavioralSnapshot]:
    dice = _dice(project, "running")
    for _ in range(_FLEET.count(project)):
        calls = dice.choice((50, 100))
        start = now - calls * SECONDS_PER_CALL - dice.uniform(0, 120)
        yield whole_session(project, _model_of(project), dice, start, calls, final=False)


def _model_of(project: str) -> Model:
    return HASTY if project in UPGRADED else CAREFUL


def _dice(*purpose: object) -> random.Random:
    return random.Random(repr((_SEED, *purpose)))
