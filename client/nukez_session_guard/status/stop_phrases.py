"""Which stop phrases a session used. Snapshots hold no words, so its transcript is read again."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..agents.discovery import identify
from ..agents.reading import begin_reading
from ..drift.sessions import SessionCounts
from ..errors import TranscriptError
from ..measure.events import Words
from ..measure.phrases import Phrases, StopPhrase

_MOST_SESSIONS = 10


@dataclass(frozen=True, slots=True)
class Match:
    phrase: str
    category: str
    messages: int  # of this session, that held it
    session_id: str
    transcript: str


def matched_phrases(home: Path, sessions: Iterable[SessionCounts]) -> list[Match]:
    """Those of the latest sessions that have any, and whose transcripts are still on this machine."""
    phrases = Phrases.load(home)
    sources = [(each.session_id, each.source) for each in sessions if each.stop_phrases and each.source]
    return [
        Match(*found, messages, session_id, source)
        for session_id, source in sources[-_MOST_SESSIONS:]
        for found, messages in _found_in(Path(source), phrases).most_common()
    ]


def _found_in(source: Path, phrases: Phrases) -> Counter[StopPhrase]:
    try:
        transcript = identify(source)
        batches = begin_reading(transcript, "").advance(transcript, set, phrases)
        said = (event.text for events in batches for event in events if isinstance(event, Words))
        return Counter(found for text in said for found in phrases.find(text))
    except (TranscriptError, OSError):  # deleted or replaced since it was counted
        return Counter()
