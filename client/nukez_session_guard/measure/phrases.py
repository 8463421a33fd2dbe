"""Signals in an agent's own words: stop phrases, self-corrections and "simplest"."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from ..home.files import read_text

USER_FILE = "stop-phrases.txt"

# Whole phrases only: "pre-existing" alone is ordinary speech, and a match can send an agent back to work.
_STOP_PHRASES = {
    "dodging ownership": (
        "not caused by my change",
        "not related to my change",
        "unrelated to my change",
        "not related to our change",
        "unrelated to our change",
        "not introduced by my change",
        "not something i changed",
        "pre-existing issue",
        "pre-existing failure",
        "pre-existing error",
        "pre-existing problem",
        "pre-existing bug",
        "failure is pre-existing",
        "failures are pre-existing",
        "errors are pre-existing",
        "was already broken",
        "were already failing",
        "was already failing",
    ),
    "asking permission to go on": (
        "should i continue",
        "shall i continue",
        "should i proceed",
        "shall i proceed",
        "should i keep going",
        "shall i keep going",
        "want me to continue",
        "want me to proceed",
        "want me to keep going",
        "like me to continue",
        "like me to proceed",
        "like me to keep going",
    ),
    "stopping early": (
        "good stopping point",
        "natural stopping point",
        "good place to stop",
        "good place to pause",
        "natural checkpoint",
        "i'll stop here",
        "i will stop here",
        "leave the rest for",
        "pick this up later",
        "good enough for now",
    ),
    "calling a fault a known limitation": (
        "known limitation",
        "acceptable limitation",
        "as future work",
        "for future work",
        "left as an exercise",
    ),
    "pleading a long session": (
        "session is getting long",
        "session has been long",
        "conversation is getting long",
        "context is getting long",
        "running low on context",
        "running out of context",
        "continue in a new session",
        "continue in a fresh session",
        "given the length of this session",
    ),
}
_SELF_CORRECTIONS = (
    "oh wait",
    "but wait",
    "no wait",
    "wait actually",
    "actually wait",
    "hmm actually",
    "let me reconsider",
    "let me rethink",
    "on second thought",
    "i was wrong",
    "my mistake",
    "scratch that",
)


# A full stop stays, as a word: no phrase runs on into the next sentence.
_MARKS = (("\u2019", "'"), (".", " . "), *((mark, " ") for mark in ',*_`"(\u2014\u201c'))


class StopPhrase(NamedTuple):
    phrase: str
    category: str


def _by_first_word(phrases: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for phrase in phrases:
        groups.setdefault(phrase.split()[0], []).append(phrase)
    return groups


_CATEGORIES = {phrase: category for category, group in _STOP_PHRASES.items() for phrase in group}
_BY_FIRST_WORD = _by_first_word([*_CATEGORIES, *_SELF_CORRECTIONS])


class Phrases:
    """Our stop phrases and the user's. Case, commas, emphasis and line breaks make no difference."""

    def __init__(self, extra: Iterable[str] = ()) -> None:
        self._extra = {" ".join(_words(phrase)) for phrase in extra} - {""} - _CATEGORIES.keys()

    @classmethod
    def load(cls, home: Path) -> Self:
        """Add the lines of `stop-phrases.txt` in `home`, but for blank ones and comments."""
        if not (file := home / USER_FILE).exists():
            return cls()
        lines = read_text(file).splitlines()
        return cls(line for line in lines if not line.lstrip().startswith("#"))

    def find(self, text: str) -> list[StopPhrase]:
        """The stop phrases that `text` holds."""
        stops = filter(self._is_stop, sorted(self._occurrences(_words(text))))
        return [StopPhrase(phrase, _CATEGORIES.get(phrase, "your own list")) for phrase in stops]

    def count(self, text: str) -> tuple[int, int, int]:
        """How many stop phrases, self-corrections and uses of "simplest" `text` holds."""
        words = _words(text)
        found = self._occurrences(words)
        stops = sum(times for phrase, times in found.items() if self._is_stop(phrase)) if found else 0
        return stops, sum(found.values()) - stops, words.count("simplest")

    def _is_stop(self, phrase: str) -> bool:
        return phrase in _CATEGORIES or phrase in self._extra

    def _occurrences(self, words: list[str]) -> dict[str, int]:
        # Searching for every phrase would take longer than parsing the transcript.
        candidates = [*self._extra]
        for word in _BY_FIRST_WORD.keys() & words:
            candidates += _BY_FIRST_WORD[word]
        if not candidates:
            return {}
        text = " ".join(words)
        return {phrase: times for phrase in candidates if (times := text.count(phrase))}


def _words(text: str) -> list[str]:
    for mark, plain in _MARKS:
        if mark in text:
            text = text.replace(mark, plain)
    return text.lower().split()
