"""A session's place among those that its signer has signed, so that leaving one out shows."""

from typing import NamedTuple

from .limits import MAX_INTEGER
from .rates import Counts
from .snapshot import is_name


class SeriesNumber(NamedTuple):
    """The snapshot's fields of these names. A series is its signer and this name together."""

    series: str
    series_index: int


def series_number(snapshot: Counts) -> SeriesNumber | None:
    """None unless both fields are there and well formed, since anyone may sign anything in them."""
    name, index = snapshot.get("series"), snapshot.get("series_index")
    if is_name(name) and type(index) is int and 0 <= index <= MAX_INTEGER:
        return SeriesNumber(name, index)
    return None
