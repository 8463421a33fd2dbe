"""OpenCode as an `Agent`. Its sessions are in its database, in exports, or before 1.2 in a tree of files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Raw

from nukez_analysis.snapshot import OPTIONAL_COUNTS

from ...errors import TranscriptError
from ...measure.events import Event
from ..decoding import UNREADABLE, Format
from ..families import Families, Header
from ..files import open_regular, printable_id, read_document
from ..lines import Cursors
from ..protocol import Claim, Remarks, Transcript, transcript_of
from .database import open_store
from .entries import INFOS, MESSAGES, PARTS, Message, Session
from .folders import data_folder, database_file
from .translation import Conversation, steps_of, subagent_steps

_SQLITE = b"SQLite format 3\0"
_OPENING = re.compile(rb'\{\s*(?:"id"|"(?:info|messages)":.*?"(?:id|sessionID)"):\s*"ses_', re.DOTALL)
_NO_TRANSCRIPT = re.compile(r"/opencode/(?:[^/]*auth\.json$|storage/(?!session/))")


class _SessionFile(Session):
    """An export has `info` and `messages`. A file of the old tree is the bare session."""

    info: Session | None = None
    messages: list[Raw] | None = None


_SESSION_FILES = Format(_SessionFile)


class OpenCode:
    name = "opencode"
    title = "OpenCode"
    revision = 2
    reports = OPTIONAL_COUNTS
    translation = Conversation

    def __init__(self) -> None:
        self._families = Families(_header)

    def places(self) -> list[Path]:
        folder = Path(data_folder())
        # Each release channel but the stable one has a database of its own.
        return [
            folder / "storage" / "session",
            *sorted({Path(database_file()), *folder.glob("opencode-*.db")}),
        ]

    def ignores(self, file: str) -> bool:
        return _NO_TRANSCRIPT.search(file) is not None

    def recognises(self, file: Path, opening: bytes) -> bool:
        if not opening.startswith(_SQLITE):
            return _OPENING.match(opening) is not None
        with open_store(file) as store:
            return store.has_sessions()

    def sources(self, file: Path, since: float) -> dict[Path, int]:
        if _is_row(file):
            with open_store(file.parent) as store:
                store.session(file.name)  # it raises if there is none
                return {file.with_name(store.main_session(file.name)): store.last_change(file.name)}
        with open_regular(file) as opened:
            is_database = opened.read(len(_SQLITE)) == _SQLITE
        if not is_database:
            return {self._families.session_of(file): file.stat().st_mtime_ns}
        with open_store(file) as store:
            return {file / session_id: last for session_id, last in store.changed_since(since).items()}

    def identify(self, source: Path) -> Transcript:
        if not _is_row(source):
            header = self._families.header(source)
            return transcript_of(self, source, header.id, header.start, self._families.subagents_of(source))
        with open_store(source.parent) as store:
            session, subagents = store.session(source.name), store.subagents(source.name)
            oldest = store.first_message_time(source.name)
        session_id = printable_id(session.id)
        rank = (session.time.created / 1000, False, "", session_id)
        return Transcript(self, source, session_id, rank, 0, [*map(source.with_name, subagents)], oldest)

    def read(
        self, transcript: Transcript, state: Conversation, cursors: Cursors, claim: Claim
    ) -> Iterator[list[Event]]:
        state.describe(name=self.name)
        for session, messages in _messages(transcript.path, cursors):
            yield state.take(steps_of(state, session, messages), claim)
        for path in transcript.subagents:
            for _, messages in _messages(path, cursors):
                yield state.take(subagent_steps(messages), claim)

    def remarks(self, transcript: Transcript, state: Conversation) -> Remarks:
        return Remarks(unknown_format=state.shapeless > 0, checkout=state.checkout)


def _is_row(source: Path) -> bool:
    return source.parent.is_file()


def _header(file: Path) -> Header:
    try:
        with open_regular(file) as opened:
            document = _SESSION_FILES.decode(read_document(opened))
    except UNREADABLE:
        raise TranscriptError(f"{file} is damaged or cut short: export the session again") from None
    session = document.info or document
    if not session.id.startswith("ses_"):
        raise TranscriptError(f"{file} is not a session of OpenCode's")
    return Header(session.id, session.time.created / 1000, session.parent_id)


def _messages(source: Path, cursors: Cursors) -> Iterator[tuple[Session, list[Message]]]:
    if _is_row(source):
        cursor = cursors.of(source)
        cursor.error = None
        try:
            with open_store(source.parent) as store:
                session = store.session(source.name)
                for messages in store.messages(source.name, cursor):
                    yield session, messages
        except OSError as error:
            cursor.error = error.strerror
        except TranscriptError:
            cursor.error = "the session was deleted"
    elif (document := cursors.reread(source, _SESSION_FILES)) and document.info:
        yield document.info, MESSAGES.decode_each(document.messages or ())
    elif document:
        storage = source.parent.parent.parent
        for file in _json_files(storage / "message" / source.stem):
            parts = PARTS.decode_each(map(_content, _json_files(storage / "part" / file.stem)))
            yield document, [Message(info, parts) for info in INFOS.decode_each([_content(file)])]


def _json_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.json"))  # their names begin with their times


def _content(file: Path) -> bytes:
    with suppress(OSError), open_regular(file) as opened:
        return read_document(opened)
    return b""
