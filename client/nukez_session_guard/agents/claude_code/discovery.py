"""Find transcripts, tell which session each one records, and pair it with its subagents' files."""

import codecs
import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from ...errors import TranscriptError
from .entries import Entry
from .lines import opening_entry

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_SESSION_ID = re.compile(rf'"sessionId": ?"({_UUID})"')
_TIMESTAMP = re.compile(r'"timestamp": ?"([^"]+)"')
_TAIL_BYTES = 1 << 15
# Compaction and side questions run as subagents whose files hold a copy of the whole conversation.
_COPIES = ("agent-acompact-", "agent-aside_question-", "agent-aprompt_suggestion-")

Rank = tuple[float, bool, str, str]


@dataclass(slots=True)
class Transcript:
    path: Path
    session_id: str
    rank: Rank  # of two sessions that hold the same history, the lower one made it
    size: int
    subagents: list[Path] = field(default_factory=list)


def projects_folder() -> Path:
    """Where Claude Code keeps its transcripts."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser() / "projects"


def find_transcripts(paths: Iterable[Path]) -> tuple[list[Transcript], list[str]]:
    """The transcripts at or under `paths`, earliest first, and a warning for whatever was left out."""
    warnings: list[str] = []
    named = dict.fromkeys(Path(os.path.abspath(path)) for path in paths)
    files = dict.fromkeys(file for path in named for file in _files(path, warnings))
    transcripts, beside = [], _Neighbours()
    for file in files:
        if not _is_subagent(file):
            try:
                transcripts.append(_identify(file, beside))
            except TranscriptError as error:
                warnings.append(str(error))
    paired = {file for transcript in transcripts for file in transcript.subagents}
    strays = [file for file in files if _is_subagent(file) and file not in paired]
    # Subagents' files can outlive their session's, and then no count is the lower for them.
    warnings += [_stray(file) for file in strays if file in named or not transcripts]
    return sorted(transcripts, key=lambda transcript: transcript.rank), warnings


def identify(path: Path) -> Transcript:
    """One transcript. Given a subagent's file, that of its session."""
    path = Path(os.path.abspath(path))
    if _is_subagent(path):
        path = _parent_of(path)
    return _identify(path, _Neighbours())


def changed_since(paths: Iterable[Path], time: float) -> dict[Path, int]:
    """The size of each session's files, for the sessions that were written to after `time`."""
    sizes: dict[Path, int] = {}
    for path in paths:
        for file in _walk(path, []) if path.is_dir() else [path]:
            try:
                if (status := file.stat()).st_mtime > time:
                    session = _parent_of(file) if _is_subagent(file) else file
                    sizes[session] = sizes.get(session, 0) + status.st_size
            except OSError:
                continue  # deleted since it was listed
    return sizes


def _files(path: Path, warnings: list[str]) -> list[Path]:
    if not path.exists():
        raise TranscriptError(f"{path} does not exist: name a transcript, or a folder of them")
    if not path.is_dir():
        return [path]
    if not (files := sorted(_walk(path, warnings), key=str)):
        warnings.append(f"{path} holds no transcripts (files named *.jsonl)")
    return files


def _walk(top: Path, warnings: list[str]) -> Iterator[Path]:
    visited = set()
    for folder, folders, names in os.walk(
        top, onerror=lambda error: warnings.append(unreadable(error.filename, error)), followlinks=True
    ):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        # Beside its subagents' transcripts, a session keeps journals that are none.
        prefix = "agent-" if "subagents" in Path(folder).relative_to(top).parts else ""
        yield from (
            Path(folder, name)
            for name in names
            if name.lower().endswith(".jsonl") and name.startswith(prefix)
        )


def _identify(path: Path, beside: "_Neighbours") -> Transcript:
    try:
        first, tail, size = _ends(path)
    except OSError as error:
        raise TranscriptError(unreadable(path, error)) from None
    session_id = _session_id(path.stem, tail, first.session_id)
    start = first.timestamp.timestamp() if first.timestamp else math.inf
    # A fork keeps the times of what it copied, so it starts together with its original, but ends later.
    copied = bool(first.forked_from) or first.session_id not in ("", session_id)
    rank = (start, copied, max(_TIMESTAMP.findall(tail), default=""), session_id)
    own = _walk(folder, []) if (folder := path.with_suffix("") / "subagents").is_dir() else ()
    subagents = [*sorted(filter(_is_subagent, own)), *beside.of(path.parent, session_id)]
    return Transcript(
        path, session_id, rank, size, [each for each in subagents if not each.name.startswith(_COPIES)]
    )


def _ends(path: Path) -> tuple[Entry, str, int]:
    """A transcript's first entry, its last few lines, and its size."""
    size = path.stat().st_size
    if not path.is_file():
        raise TranscriptError(f"{path} is not a regular file: save the transcript to one")
    with path.open("rb") as file:
        first = opening_entry(file)
        file.seek(0)
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise TranscriptError(f"{path} is UTF-16: save it as UTF-8")
        file.seek(max(0, size - _TAIL_BYTES))
        tail = file.read(_TAIL_BYTES).decode(errors="replace")
    if first is None:
        blank = not tail.strip("\ufeff \t\r\n")
        raise TranscriptError(f"{path} is {'empty' if blank else 'not a Claude Code transcript'}")
    return first, tail, size


def _session_id(stem: str, tail: str, first: str) -> str:
    """Claude Code names the file after the session, but a recorder or a user may have renamed it."""
    if not re.fullmatch(_UUID, stem):
        for candidate in (*_SESSION_ID.findall(tail)[-1:], first):
            if re.fullmatch(_UUID, candidate):
                return candidate
    return "".join(each if each.isprintable() else "?" for each in stem)[:200]


class _Neighbours:
    """Older versions put subagents' files beside the sessions, and only their entries say whose they are."""

    def __init__(self) -> None:
        self._folders: dict[Path, list[Path]] = {}

    def of(self, folder: Path, session_id: str) -> list[Path]:
        if folder not in self._folders:
            self._folders[folder] = sorted(folder.glob("agent-*.jsonl"))
        return [file for file in self._folders[folder] if _owner(file) == session_id]


def _is_subagent(path: Path) -> bool:
    return path.name.startswith("agent-")


def _parent_of(subagent: Path) -> Path:
    for folder in subagent.parents:
        if folder.name == "subagents":
            return folder.parent.with_name(f"{folder.parent.name}.jsonl")
    return subagent.parent / f"{_owner(subagent)}.jsonl"


def _owner(subagent: Path) -> str:
    try:
        return _read_owner(subagent)
    except (OSError, LookupError):
        return ""


@lru_cache(maxsize=8192)
def _read_owner(subagent: Path) -> str:
    with subagent.open("rb") as file:
        first = opening_entry(file)
    if first is None:
        raise LookupError  # not cached, since its first entry may be on the way
    return first.session_id


def _stray(subagent: Path) -> str:
    return f"{subagent} is a subagent's transcript, which counts only beside that of its session"


def unreadable(path: object, error: OSError) -> str:
    return f"can't read {path}: {error.strerror}"
