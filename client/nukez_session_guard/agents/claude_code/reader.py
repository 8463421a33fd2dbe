"""Claude Code as an `Agent`."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from nukez_analysis.snapshot import OPTIONAL_COUNTS

from ...errors import TranscriptError
from ...measure.events import Event
from ..files import last_timestamp, open_regular, printable_id, tail_of
from ..lines import Cursors
from ..protocol import Claim, Remarks, Transcript
from . import discovery
from .discovery import ENTRIES
from .translation import Translation, ids_in, subagent_events, translate

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_SESSION_ID = re.compile(rf'"sessionId": ?"({_UUID})"')
_COWORK_FOLDER = re.compile(r"/sessions/[a-z]+(?:-[a-z]+){2}(?:/.*)?")
# Journals and notes beside the subagents' transcripts, saved tool output, Cowork's audit, and credentials.
_NO_TRANSCRIPT = re.compile(
    rf"/{_UUID}/(?:subagents/(?:.*/)?(?!agent-[^/]*\.jsonl)[^/]*$|tool-results/)|/local_[^/]*/audit\.jsonl$"
    r"|/\.credentials\.json$"
)


class ClaudeCode:
    name = "claude-code"
    title = "Claude Code"
    revision = 3
    reports = OPTIONAL_COUNTS
    translation = Translation

    def places(self) -> list[Path]:
        return [*(folder / "projects" for folder in discovery.config_folders()), *discovery.cowork_folders()]

    def ignores(self, file: str) -> bool:
        return _NO_TRANSCRIPT.search(file) is not None

    def recognises(self, file: Path, opening: bytes) -> bool:
        if discovery.is_subagent(file) or (file.suffix == ".jsonl" and b'{"parentUuid":' in opening):
            return True
        # Looking for an entry in every line of a JSON document or a database would only take time.
        if file.suffix in (".json", ".db") and not opening.startswith(b'{"'):
            return False
        with open_regular(file) as opened:
            return discovery.opening_entry(opened) is not None

    def sources(self, file: Path, since: float) -> dict[Path, int]:
        return {discovery.parent_of(file) if discovery.is_subagent(file) else file: file.stat().st_size}

    def identify(self, source: Path) -> Transcript:
        with open_regular(source) as file:
            if (first := discovery.opening_entry(file)) is None:
                raise TranscriptError(f"{source} is not a Claude Code transcript")
            replied_in = first.request_session_id or discovery.first_reply_given_in(file)
            size, tail = os.fstat(file.fileno()).st_size, tail_of(file)
        session_id = _session_id(source.stem, tail, first.session_id)
        start = first.timestamp.timestamp() if first.timestamp else math.inf
        # A fork keeps the times of what it copied, so it starts together with its original. If nothing marks
        # it as the copy, the one that ends later is taken to be.
        writers = {first.session_id, replied_in} - {"", None, session_id}
        copied = bool(first.forked_from or writers)
        rank = (start, copied, last_timestamp(tail), session_id)
        return Transcript(self, source, session_id, rank, size, discovery.subagents_of(source, session_id))

    def read(
        self, transcript: Transcript, state: Translation, cursors: Cursors, claim: Claim
    ) -> Iterator[list[Event]]:
        for entries in cursors.follow(transcript.path, ENTRIES):
            yield translate(state, entries, claim(ids_in(entries)))
            yield subagent_events(state, entries, claim, own_file=False, has_files=bool(transcript.subagents))
        for path in transcript.subagents:
            for entries in cursors.follow(path, ENTRIES):
                yield subagent_events(state, entries, claim, own_file=True, has_files=True)

    def remarks(self, transcript: Transcript, state: Translation) -> Remarks:
        is_unknown = state.shapeless > 0 or state.results > 2 * state.calls + 1
        # Each of Cowork's sessions runs in a new folder with a random name, so they make one project.
        in_cowork = discovery.COWORK in transcript.path.parts or _COWORK_FOLDER.fullmatch(state.root)
        return Remarks(unknown_format=is_unknown, project="cowork" if in_cowork else None)


def _session_id(stem: str, tail: str, first: str) -> str:
    """Claude Code names the file after the session, but a recorder or a user may have renamed it."""
    if not re.fullmatch(_UUID, stem):
        for candidate in (*_SESSION_ID.findall(tail)[-1:], first):
            if re.fullmatch(_UUID, candidate):
                return candidate
    return printable_id(stem)
