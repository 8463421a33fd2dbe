"""Count one session from where the last read stopped."""

from collections.abc import Iterator
from typing import Generic

from msgspec import Struct, field

from nukez_analysis.snapshot import BehavioralSnapshot

from ..measure.events import Event, ToolCall
from ..measure.metrics import SessionMetrics
from ..measure.phrases import Phrases
from ..measure.spending import public_name
from .lines import Cursors
from .protocol import Claim, Remarks, State, Transcript, Translation

_UNKNOWN_FORMAT = "a format that this release can't read: upgrade the client"


class Reading(Struct, Generic[State]):
    """A session as far as it has been read. Plain data, so that it can be stored and resumed."""

    metrics: SessionMetrics
    translation: State
    cursors: Cursors = field(default_factory=Cursors)

    def advance(self, transcript: Transcript, claim: Claim, phrases: Phrases) -> Iterator[list[Event]]:
        """Count what is new, and yield it batch by batch. After a RewrittenError, this reading is spoilt."""
        for events in transcript.agent.read(transcript, self.translation, self.cursors, claim):
            for event in events:
                self.metrics.record(event, phrases)
            yield events

    def snapshot(self, remarks: Remarks) -> BehavioralSnapshot:
        metrics, translation = self.metrics.copy(), self.translation
        for event in translation.provisional():
            metrics.record(event)
        metrics.reports |= remarks.reports
        metrics.first_time, metrics.last_time = translation.span or (None, None)
        metrics.agent = {name: public_name(text) for name, text in translation.agent.items()}
        return metrics.snapshot()

    def warnings(self, transcript: Transcript, remarks: Remarks) -> list[str]:
        """What could not be read, so that nothing is counted as zero in silence."""
        files, troubles = (transcript.path, *transcript.subagents), [*remarks.troubles]
        if remarks.unknown_format:
            writer = (
                f"{transcript.agent.title} {public_name(self.translation.agent.get('version', ''))}".strip()
            )
            troubles.append(f"{writer} wrote some entries in {_UNKNOWN_FORMAT}")
        if not self.translation.span and (self.metrics.total_tool_calls or self._holds_a_call()):
            troubles.append("no entry has a time, so the session is dated 1970")
        found = [warning for file in files for warning in self.cursors.warnings(file)]
        return found + [f"{transcript.path}: {each}" for each in troubles]

    def _holds_a_call(self) -> bool:
        return any(isinstance(event, ToolCall) for event in self.translation.provisional())


def begin_reading(transcript: Transcript, project: str) -> Reading[Translation]:
    agent = transcript.agent
    metrics = SessionMetrics(
        transcript.session_id, project, reports=agent.reports, reader_revision=agent.revision
    )
    return Reading(metrics, agent.translation())
