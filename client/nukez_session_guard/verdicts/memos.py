"""bookmarks.db: results that take long to work out. They only save time, so a bad file stops nothing."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from ..errors import StateError
from ..home.database import Database

logger = logging.getLogger(__name__)

T = TypeVar("T")

_MIGRATIONS = [
    ("CREATE TABLE bookmarks (key TEXT PRIMARY KEY, terms TEXT NOT NULL, bookmark BLOB NOT NULL)",)
]


class Memo:
    """The one result that is kept under `key`. It holds only under the same `terms`."""

    def __init__(self, home: Path, key: object, terms: object) -> None:
        self._database = Database(home / "bookmarks.db", _MIGRATIONS)
        self._key, self._terms = repr(key), repr(terms)

    def load(self, decode: Callable[[bytes], T]) -> T | None:
        query = "SELECT bookmark FROM bookmarks WHERE key = ? AND terms = ?"
        try:
            return self._database.first(decode, query, self._key, self._terms)
        except StateError as error:
            logger.debug("%s", error)
            return None

    def save(self, result: object) -> None:
        try:
            statement = "REPLACE INTO bookmarks VALUES (?, ?, ?)"
            self._database.write(statement, self._key, self._terms, msgspec.msgpack.encode(result))
        except StateError as error:
            logger.debug("%s", error)
