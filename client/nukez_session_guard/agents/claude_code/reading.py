"""Read one session's files from where the last read stopped."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from ...measure.events import Event
from ...measure.metrics import SessionMetrics
from ...measure.phrases import Phrases
from ...measure.snapshot import BehavioralSnapshot
from .discovery import Transcript
from .lines import Cursor, read_batches
from .translation import Translation, ids_in, subagent_calls, subagent_ids_in, translate

UNKNOWN_FORMAT = "some entries are in a format that this release can't read: upgrade nukez-agent"

_LONGEST_SETTING = 100

# Given some ids, keep and return those that no session has counted yet.
Claim = Callable[[set[str]], set[str]]


@dataclass(slots=True)
class Reading:
    """A session as far as it has been read. Plain data, so that it can be stored and resumed."""

    metrics: SessionMetrics
    translation: Translation = field(default_factory=Translation)
    cursors: dict[bytes, Cursor] = field(default_factory=dict)

    def was_rewritten(self, transcript: Transcript, file: BinaryIO) -> bool:
        return not self._cursor(transcript.path).fits(file)

    def advance(
        self, transcript: Transcript, file: BinaryIO, claim: Claim, phrases: Phrases
    ) -> Iterator[list[Event]]:
        """Count what is new in the open transcript and its subagents', and yield it batch by batch."""
        for events in self._batches(transcript, file, claim):
            for event in events:
                self.metrics.record(event, phrases)
            yield events

    def snapshot(self) -> BehavioralSnapshot:
        metrics, translation = self.metrics.copy(), self.translation
        for event in translation.provisional():
            metrics.record(event)
        metrics.first_time, metrics.last_time = translation.span or (None, None)
        metrics.agent = {name: _public(text) for name, text in translation.agent.items()}
        return metrics.snapshot()

    def warnings(self, transcript: Transcript) -> list[str]:
        """What could not be read, so that nothing is counted as zero in silence."""
        translation, path = self.translation, transcript.path
        cursors = {file: self._cursor(file) for file in (path, *transcript.subagents)}
        found = [_damage(file, cursor) for file, cursor in cursors.items() if cursor.damaged]
        found += [f"can't read {file}: {cursor.error}" for file, cursor in cursors.items() if cursor.error]
        if translation.shapeless or translation.results > 2 * translation.calls + 1:
            found.append(f"{path}: {UNKNOWN_FORMAT}")
        if translation.calls and translation.original and not translation.span:
            found.append(f"{path}: no entry has a time, so the session is dated 1970")
        return found

    def is_unfinished(self, transcript: Transcript) -> bool:
        return self._cursor(transcript.path).unfinished

    def _batches(self, transcript: Transcript, file: BinaryIO, claim: Claim) -> Iterator[list[Event]]:
        for entries in read_batches(file, self._cursor(transcript.path)):
            yield translate(self.translation, entries, claim(ids_in(entries)))
            yield subagent_calls(claim(subagent_ids_in(entries)))
        for path in transcript.subagents:
            yield from self._subagent_batches(path, claim)

    def _subagent_batches(self, path: Path, claim: Claim) -> Iterator[list[Event]]:
        cursor = self._cursor(path)
        try:
            with path.open("rb") as file:
                if not cursor.fits(file):
                    cursor = self.cursors[os.fsencode(path)] = Cursor()  # its ids keep it from counting twice
                cursor.error = None
                for entries in read_batches(file, cursor):
                    yield subagent_calls(claim(subagent_ids_in(entries, own_file=True)))
        except OSError as error:
            cursor.error = error.strerror

    def _cursor(self, path: Path) -> Cursor:
        return self.cursors.setdefault(os.fsencode(path), Cursor())


def _public(setting: str) -> str:
    """A model may be named by a file's path, or by a cloud resource's, which holds an account's number."""
    return setting.replace("\\", "/").rstrip("/").rpartition("/")[2][:_LONGEST_SETTING]


def _damage(path: Path, cursor: Cursor) -> str:
    lines = ", ".join(map(str, cursor.damaged_lines))
    if cursor.damaged == 1:
        return f"{path}: line {lines} is damaged, and was skipped"
    more = cursor.damaged - len(cursor.damaged_lines)
    return f"{path}: lines {lines}{f' and {more} more' if more else ''} are damaged, and were skipped"
