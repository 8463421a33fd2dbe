"""The stop switch. Hooked agents halt while the file `paused` exists, and are shown its text."""

from pathlib import Path

from .files import write_file

_FILE = "paused"
_NO_REASON = "no reason was given"
_LONGEST_REASON = 500


def pause(home: Path, reason: str = "") -> None:
    line = " ".join(reason.split())[:_LONGEST_REASON] or _NO_REASON
    write_file(home / _FILE, line.encode(errors="replace") + b"\n")


def resume(home: Path) -> bool:
    """Returns whether agents were paused."""
    try:
        (home / _FILE).unlink()
    except FileNotFoundError:
        return False
    return True


def pause_reason(home: Path) -> str | None:
    """Why agents are paused, or None if they aren't. A file made by hand, even an empty one, pauses too."""
    try:
        text = (home / _FILE).read_text("utf-8-sig", errors="replace")
    except FileNotFoundError:
        return None
    return " ".join(text.split()) or _NO_REASON
