"""Real sessions as lists of steps, and the changes that benchmarks/drift.py makes to them."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from msgspec import structs

from drift_replay import replay
from nukez_analysis import session as analysis
from nukez_session_guard.drift.sessions import SessionCounts
from nukez_session_guard.measure.events import Action, Event, Interrupt, Thinking, ToolCall
from nukez_session_guard.measure.metrics import SessionMetrics

# The regression reported in anthropics/claude-code#42796.
READS_KEPT, EDITS_MULTIPLIED = 2 / 3, 2.2  # read:edit from 6.6 to 2.0
TURNED_BLIND = (0.337 - 0.062) / (1 - 0.062)  # of the changes that weren't blind
THINKING_KEPT = 0.33
MORE_INTERRUPTS = 0.005  # for each call

_CHANGES = (Action.EDIT, Action.WRITE)


class Aside(Enum):
    """What is counted beside the calls."""

    INTERRUPT = auto()
    STOP_PHRASE = auto()
    THINKING = auto()


class Step(NamedTuple):
    action: Action | Aside
    blind: bool = False
    log_length: float = 0.0  # of thinking

    @property
    def is_call(self) -> bool:
        return isinstance(self.action, Action)

    @property
    def is_change(self) -> bool:
        return self.action in _CHANGES


@dataclass(frozen=True)
class Session:
    """`real` is the session as it was read. It gives what the steps don't: the agent, the model and so on."""

    real: SessionCounts
    steps: Sequence[Step]

    def counts(self, position: int, played: int | None = None) -> SessionCounts:
        """The totals of the first `played` steps, or of all, at this place in a history."""
        steps = self.steps[:played]
        actions = Counter(step.action for step in steps)
        counts = structs.replace(
            self.real,
            session_id=str(position),
            started_at=position,
            ended_at=position,
            tool_calls=len(steps) - sum(actions[aside] for aside in Aside),
            reads=actions[Action.READ],
            greps=actions[Action.SEARCH],
            edits=actions[Action.EDIT],
            writes=actions[Action.WRITE],
            blind_edits=sum(step.blind for step in steps),
            refused_edits=actions[Action.REFUSED_UNREAD],
            interrupts=actions[Aside.INTERRUPT],
            stop_phrases=actions[Aside.STOP_PHRASE],
        )
        if self.real.thinking_messages is None:
            return counts
        length = sum(step.log_length for step in steps)
        return structs.replace(counts, thinking_messages=actions[Aside.THINKING], thinking_log_length=length)

    def steps_to_call(self, calls: int) -> int:
        """How many steps it takes to make this many calls."""
        ends = (at for at, step in enumerate(self.steps, 1) if step.is_call)
        return next(islice(ends, calls - 1, None), len(self.steps))


Injection = Callable[[Session, Random], Session]


def load_history(folder: Path) -> list[Session]:
    return [
        Session(SessionCounts.of(analysis.Session(snapshot)), _steps(events))
        for snapshot, events in replay(folder)
    ]


def _steps(events: Sequence[Event]) -> list[Step]:
    metrics, steps, thought = SessionMetrics("session", "project"), [], None
    for event in events:
        blind_before, stops_before = metrics.blind_changes, metrics.stop_phrases
        metrics.record(event)
        if isinstance(event, ToolCall):
            steps.append(Step(event.action, metrics.blind_changes > blind_before))
        elif isinstance(event, Interrupt):
            steps.append(Step(Aside.INTERRUPT))
        elif isinstance(event, Thinking):
            if event.continued and thought is not None:
                del steps[thought]
            thought = len(steps)
            steps.append(Step(Aside.THINKING, log_length=math.log(metrics.last_thinking_length)))
        steps += [Step(Aside.STOP_PHRASE)] * (metrics.stop_phrases - stops_before)
    return steps


def unchanged(session: Session, rng: Random) -> Session:
    return session


def shuffled_calls(session: Session, rng: Random) -> Session:
    """An ordinary session that doesn't open by reading."""
    return replace(session, steps=rng.sample(session.steps, len(session.steps)))


def read_edit_drop(session: Session, rng: Random) -> Session:
    """Only reads and edits move. Searches and writes stay as they were."""
    return _resample(session, rng, {Action.READ: READS_KEPT, Action.EDIT: EDITS_MULTIPLIED})


def research_drop(session: Session, rng: Random) -> Session:
    """The same drop, with searches taken as reads and writes as edits."""
    fewer = dict.fromkeys((Action.READ, Action.SEARCH), READS_KEPT)
    return _resample(session, rng, fewer | dict.fromkeys(_CHANGES, EDITS_MULTIPLIED))


def blind_rise(session: Session, rng: Random) -> Session:
    def maybe_blind(step: Step) -> Step:
        return Step(step.action, True) if step.is_change and rng.random() < TURNED_BLIND else step

    return replace(session, steps=[maybe_blind(step) for step in session.steps])


def whole_but_blind_edits(session: Session, rng: Random) -> Session:
    session = _more_writes(research_drop(session, rng), rng)
    return _add(_thinking(session, THINKING_KEPT), rng, Aside.INTERRUPT, MORE_INTERRUPTS)


def whole_regression(session: Session, rng: Random) -> Session:
    return blind_rise(whole_but_blind_edits(session, rng), rng)


def refused_edits(session: Session, rng: Random) -> Session:
    """The agent's tools refuse each change that would have turned blind. It reads, and tries again."""
    steps = []
    for step in session.steps:
        if step.is_change and not step.blind and rng.random() < TURNED_BLIND:
            steps += [Step(Action.REFUSED_UNREAD), Step(Action.READ)]
        steps.append(step)
    refusals = (len(steps) - len(session.steps)) // 2
    errors = session.real.tool_errors
    return _relabel(
        replace(session, steps=steps), tool_errors=errors if errors is None else errors + refusals
    )


def whole_as_refused_edits(session: Session, rng: Random) -> Session:
    return refused_edits(whole_but_blind_edits(session, rng), rng)


def errors_tripled(session: Session, rng: Random) -> Session:
    errors = session.real.tool_errors
    return _relabel(session, tool_errors=errors and min(3 * errors, session.real.tool_calls))


def cost_tripled(session: Session, rng: Random) -> Session:
    """The same calls, with three times the tokens or at three times the price."""
    return _relabel(session, cost_usd=session.real.cost_usd and 3 * session.real.cost_usd)


def calls_tripled(session: Session, rng: Random) -> Session:
    """Each change takes three times the calls, and so three times the cost."""
    more = [Step(Action.OTHER)] * 2 * session.real.tool_calls
    longer = replace(cost_tripled(session, rng), steps=[*session.steps, *more])
    errors, delegated = session.real.tool_errors, session.real.subagent_calls
    return _relabel(longer, tool_errors=errors and 3 * errors, subagent_calls=3 * delegated)


def interrupts_tripled(session: Session, rng: Random) -> Session:
    """With some added first, so that a history that has none changes too."""
    return _resample(_add(session, rng, Aside.INTERRUPT, MORE_INTERRUPTS), rng, {Aside.INTERRUPT: 3})


def stop_phrases_tripled(session: Session, rng: Random) -> Session:
    return _resample(_add(session, rng, Aside.STOP_PHRASE, MORE_INTERRUPTS), rng, {Aside.STOP_PHRASE: 3})


def new_model(session: Session, rng: Random) -> Session:
    """It works alike, and thinks as much shorter as the regression does."""
    return _thinking(_relabel(session, model=f"after {session.real.model}"), THINKING_KEPT)


def new_agent(session: Session, rng: Random) -> Session:
    """It does half of the sessions, and its usual ways would be the whole regression in the other agent."""
    return _relabel(whole_regression(session, rng), agent="newcomer") if rng.random() < 0.5 else session


def with_new_reader(session: Session, rng: Random) -> Session:
    """The whole regression begins with an upgrade. Older sessions aren't counted again."""
    return _relabel(whole_regression(session, rng), reader_revision=session.real.reader_revision + 1)


def _relabel(session: Session, **fields: object) -> Session:
    return replace(session, real=structs.replace(session.real, **fields))


def _resample(session: Session, rng: Random, factors: Mapping[Action | Aside, float]) -> Session:
    """Drop or repeat steps. A dropped read makes no edit blind, and nor is a repeat: one signal at a time."""
    steps = []
    for step in session.steps:
        if step.action not in factors:
            steps.append(step)
            continue
        whole, part = divmod(factors[step.action], 1)
        times = int(whole) + (rng.random() < part)
        steps += [step, *[Step(step.action)] * times][:times]
    return replace(session, steps=steps)


def _thinking(session: Session, factor: float) -> Session:
    def scaled(step: Step) -> Step:
        return step._replace(log_length=max(0.0, step.log_length + math.log(factor)))

    return replace(session, steps=[scaled(s) if s.action is Aside.THINKING else s for s in session.steps])


def _more_writes(session: Session, rng: Random) -> Session:
    """Twice the share of whole-file writes."""
    chance = session.real.writes / (session.real.edits or 1)

    def maybe_whole(step: Step) -> Step:
        return (
            Step(Action.WRITE, step.blind) if step.action is Action.EDIT and rng.random() < chance else step
        )

    return replace(session, steps=[maybe_whole(step) for step in session.steps])


def _add(session: Session, rng: Random, aside: Aside, for_each_call: float) -> Session:
    def steps() -> Iterator[Step]:
        for step in session.steps:
            yield step
            if step.is_call and rng.random() < for_each_call:
                yield Step(aside)

    return replace(session, steps=list(steps()))
