"""Where Claude Code keeps its transcripts, and which subagents' files belong to each."""

import os
import sys
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from ..decoding import Format
from ..files import cached_by_folder, open_regular, walk
from ..lines import opening_entries
from .entries import Entry, Opening

ENTRIES = Format(Entry, start='{"parentUuid"')
_OPENINGS = Format(Opening, ENTRIES.start)
COWORK = "local-agent-mode-sessions"

_LONGEST_REPLY = 1 << 20
_LINES_BEFORE_A_REPLY = 200
# Compaction and side questions run as subagents whose files hold a copy of the whole conversation.
_COPIES = ("agent-acompact-", "agent-aside_question-", "agent-aprompt_suggestion-")


def config_folders() -> list[Path]:
    """Claude Code's own folder. People with several accounts list one for each, with commas between."""
    named = os.environ.get("CLAUDE_CONFIG_DIR", "")
    if os.path.isdir(whole := os.path.expanduser(named)):
        return [Path(whole)]
    names = [name.strip() for name in named.split(",") if name.strip()] or ["~/.claude"]
    return [Path(os.path.expanduser(name)) for name in dict.fromkeys(names)]


def cowork_folders() -> list[Path]:
    """Cowork runs Claude Code inside the desktop app, with a folder of its own for each session."""
    found = []
    for folder, folders, _ in os.walk(_application_data() / "Claude" / COWORK):
        sessions = {name for name in folders if name.startswith("local_")}
        found += [Path(folder, name, ".claude", "projects") for name in sessions]
        folders[:] = set(folders) - sessions
    return sorted(found)


def opening_entry(file: BinaryIO) -> Opening | None:
    """The first entry with a time, else one without. None means that this is no transcript."""
    undated = None
    for entry in opening_entries(file, _OPENINGS):
        if entry.is_claude_code:
            if entry.timestamp:
                return entry
            undated = entry
    return undated


def first_reply_given_in(file: BinaryIO) -> str | None:
    """The session from which the next reply was copied, if it was, and if it comes soon."""
    for line in islice(iter(partial(file.readline, _LONGEST_REPLY), b""), _LINES_BEFORE_A_REPLY):
        if b'"assistant"' in line and (entry := _OPENINGS.decode_each([line])[0]).type == "assistant":
            return entry.request_session_id
    return None


def is_subagent(path: Path) -> bool:
    return _is_subagents_name(path.name)


def subagents_of(transcript: Path, session_id: str) -> list[Path]:
    """Older versions put subagents' files beside the sessions, and only their entries say whose they are."""
    folder = transcript.with_suffix("") / "subagents"
    below = walk(folder) if os.path.isdir(folder) else ()
    files = sorted(Path(entry.path) for entry in below if _is_subagents_name(entry.name))
    files += [file for file in _subagents_in(transcript.parent) if _owner(file) == session_id]
    return [file for file in files if not file.name.startswith(_COPIES)]


def parent_of(subagent: Path) -> Path:
    for folder in subagent.parents:
        if folder.name == "subagents":
            return folder.parent.with_name(f"{folder.parent.name}.jsonl")
    return subagent.parent / f"{_owner(subagent)}.jsonl"


def _application_data() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    variable = "APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(variable) or Path.home() / ".config")


def _is_subagents_name(name: str) -> bool:
    return name.startswith("agent-") and name.lower().endswith(".jsonl")


@cached_by_folder  # a scan asks once for each session in the folder
def _subagents_in(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(filter(_is_subagents_name, os.listdir(folder)))]


def _owner(subagent: Path) -> str:
    try:
        return _read_owner(subagent)
    except (OSError, LookupError):
        return ""


@lru_cache(maxsize=8192)
def _read_owner(subagent: Path) -> str:
    with open_regular(subagent) as file:
        first = opening_entry(file)
    if first is None:
        raise LookupError  # not cached, since its first entry may be on the way
    return first.session_id
