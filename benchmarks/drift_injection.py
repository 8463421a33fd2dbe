"""Real sessions as lists of steps, and the regressions that benchmarks/drift.py injects into them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from random import Random

from nukez_session_guard.agents.replay import replay
from nukez_session_guard.drift import SessionCounts
from nukez_session_guard.measure.events import Action, Event, Interrupt, ToolCall
from nukez_session_guard.measure.metrics import SessionMetrics

# The regression reported in anthropics/claude-code#42796.
READS_KEPT, EDITS_MULTIPLIED = 2 / 3, 2.2  # read:edit from 6.6 to 2.0
TURNED_BLIND = (0.337 - 0.062) / (1 - 0.062)  # of the changes that weren't blind
INTERRUPTS_BEFORE, INTERRUPTS_AFTER = 0.0009, 0.0059  # for each call


class Aside(Enum):
    """What is counted beside the calls."""

    INTERRUPT = auto()
    STOP_PHRASE = auto()


@dataclass(frozen=True)
class Step:
    action: Action | Aside
    blind: bool = False

    @property
    def is_call(self) -> bool:
        return isinstance(self.action, Action)


Session = list[Step]
Injection = Callable[[Session, Random], Session]


def load_project(folder: Path) -> list[Session]:
    return [list(_steps(events)) for _, events in replay(folder)]


def _steps(events: Sequence[Event]) -> Iterator[Step]:
    metrics = SessionMetrics("session", "project")
    for event in events:
        blind_before, stops_before = metrics.blind_changes, metrics.stop_phrases
        metrics.record(event)
        if isinstance(event, ToolCall):
            yield Step(event.action, metrics.blind_changes > blind_before)
        elif isinstance(event, Interrupt):
            yield Step(Aside.INTERRUPT)
        yield from [Step(Aside.STOP_PHRASE)] * (metrics.stop_phrases - stops_before)


def counts(session: Session, position: int) -> SessionCounts:
    actions = Counter(step.action for step in session)
    return SessionCounts(
        session_id=str(position),
        started_at=position,
        tool_calls=len(session) - actions[Aside.INTERRUPT] - actions[Aside.STOP_PHRASE],
        reads=actions[Action.READ],
        greps=actions[Action.SEARCH],
        edits=actions[Action.EDIT],
        writes=actions[Action.WRITE],
        blind_edits=sum(step.blind for step in session),
        refused_edits=actions[Action.REFUSED_UNREAD],
        interrupts=actions[Aside.INTERRUPT],
        stop_phrases=actions[Aside.STOP_PHRASE],
    )


def unchanged(session: Session, rng: Random) -> Session:
    return session


def shuffled_calls(session: Session, rng: Random) -> Session:
    """An ordinary session that doesn't open by reading."""
    return rng.sample(session, len(session))


def read_edit_drop(session: Session, rng: Random, strength: float = 1.0) -> Session:
    return _resample(
        session, rng, {Action.READ: READS_KEPT**strength, Action.EDIT: EDITS_MULTIPLIED**strength}
    )


def research_drop(session: Session, rng: Random) -> Session:
    """The same drop, with searches counted as reads and writes as edits."""
    fewer = dict.fromkeys((Action.READ, Action.SEARCH), READS_KEPT)
    return _resample(session, rng, fewer | dict.fromkeys((Action.EDIT, Action.WRITE), EDITS_MULTIPLIED))


def _resample(session: Session, rng: Random, factors: Mapping[Action, float]) -> Session:
    """Drop or repeat steps. A dropped read makes no edit blind, and nor is a repeat: one signal at a time."""
    steps = []
    for step in session:
        whole, part = divmod(factors.get(step.action, 1.0) if isinstance(step.action, Action) else 1.0, 1)
        times = int(whole) + (rng.random() < part)
        steps += [step, *[Step(step.action)] * times][:times]
    return steps


def blind_rise(session: Session, rng: Random) -> Session:
    changes = (Action.EDIT, Action.WRITE)
    return [
        Step(s.action, True) if s.action in changes and rng.random() < TURNED_BLIND else s for s in session
    ]


def more_interrupts(for_each_call: float) -> Injection:
    def inject(session: Session, rng: Random) -> Session:
        return session + [
            Step(Aside.INTERRUPT) for s in session if s.is_call and rng.random() < for_each_call
        ]

    return inject


def interrupts_multiplied(project: Sequence[Session]) -> Injection:
    """The project's own rate, raised by the reported factor."""
    whole = counts([step for session in project for step in session], 0)
    return more_interrupts(whole.interrupts / whole.tool_calls * (INTERRUPTS_AFTER / INTERRUPTS_BEFORE - 1))
