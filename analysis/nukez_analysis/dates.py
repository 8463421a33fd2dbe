"""Times as people read them. Dates are in UTC, as in alerts, so what is shown can be typed back."""

import re
from datetime import UTC, datetime

AHEAD_SECONDS = 2 * 86400

_LAST = datetime(9999, 12, 31, tzinfo=UTC).timestamp()  # a snapshot may claim any time
_AGO = re.compile(r"([0-9]{1,6}) ?([hdw])")
_SECONDS = {"h": 3600, "d": 86400, "w": 7 * 86400}


def day(timestamp: float) -> str:
    return _moment(timestamp).date().isoformat()


def minute(timestamp: float) -> str:
    return f"{_moment(timestamp):%Y-%m-%d %H:%M} UTC"


def is_ahead(timestamp: float, now: float) -> bool:
    """Whether only a wrong clock can have given this time. A wrong time zone is not that far off."""
    return timestamp > now + AHEAD_SECONDS


def time_ago(text: str, now: float) -> float | None:
    """The time that `12h`, `7d` or `2w` stands for, counted back from `now`. None for any other text."""
    found = _AGO.fullmatch(text.strip().lower())
    return max(0.0, now - int(found[1]) * _SECONDS[found[2]]) if found else None


def _moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(max(0.0, min(timestamp, _LAST)), UTC)
