"""How often `nukez compare` finds a difference that isn't there, and one that is.

    python benchmarks/compare.py FOLDER...

Each folder holds one project's transcripts. A placebo deals a history's days out to two sides at random. The
regression is that of anthropics/claude-code#42796, put into the counts of one half of a history.
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from drift_injection import EDITS_MULTIPLIED, READS_KEPT
from nukez_session_guard.drift.comparison import Comparison, Observed, Selector, compare
from nukez_session_guard.drift.comparison.answer import is_comparable
from nukez_session_guard.history import History
from nukez_session_guard.home.dates import day
from nukez_session_guard.measure.snapshot import BehavioralSnapshot

Sessions = list[BehavioralSnapshot]
A, B = Selector.parse("effort=a"), Selector.parse("effort=b")


def load(folder: Path) -> Sessions:
    with tempfile.TemporaryDirectory() as home:
        sessions = History(Path(home)).update_all([folder]).sessions
    snapshots = [replace(each.snapshot, project_id=str(folder)) for each in sessions]
    return [each for each in snapshots if is_comparable(Observed(each))]


def answer(first: Sessions, second: Sessions) -> Comparison:
    labelled = [replace(each, agent={"effort": "a"}) for each in first]
    labelled += [replace(each, agent={"effort": "b"}) for each in second]
    return compare(map(Observed, labelled), A, B)


def by_random_days(sessions: Sessions, rng: Random) -> tuple[Sessions, Sessions]:
    days = sorted({day(each.start) for each in sessions})
    chosen = set(rng.sample(days, len(days) // 2))
    first = [each for each in sessions if day(each.start) in chosen]
    return first, [each for each in sessions if day(each.start) not in chosen]


def in_half(sessions: Sessions) -> tuple[Sessions, Sessions]:
    return sessions[: len(sessions) // 2], sessions[len(sessions) // 2 :]


def regressed(sessions: Sessions, rng: Random, strength: float = 1.0) -> Sessions:
    """Each call is dropped or repeated by chance. Only the counts of research and changes move."""

    def scaled(count: int, factor: float) -> int:
        whole, part = divmod(factor**strength, 1)
        return count * int(whole) + sum(rng.random() < part for _ in range(count))

    factors = dict.fromkeys(("total_reads", "total_greps"), READS_KEPT)
    factors |= dict.fromkeys(("total_edits", "total_writes"), EDITS_MULTIPLIED)
    return [
        replace(each, **{name: scaled(getattr(each, name), factor) for name, factor in factors.items()})
        for each in sessions
    ]


def trials(histories: list[Sessions], rng: Random) -> Iterator[tuple[str, str]]:
    """One round of every row, each with its finding."""
    pooled = [each for history in histories for each in history]
    yield "Placebo, all projects, by days", answer(*by_random_days(pooled, rng)).finding
    halves = [in_half(history) for history in histories]
    earlier, later = ([each for half in halves for each in half[side]] for side in (0, 1))
    yield "Regression, all projects", answer(earlier, regressed(later, rng)).metrics[0].finding
    for history, (first, second) in zip(histories, halves, strict=True):
        shuffled = in_half(rng.sample(history, len(history)))
        yield "Placebo, one project, by days", answer(*by_random_days(history, rng)).finding
        yield "Placebo, one project, by sessions", answer(*shuffled).finding
        for row, (a, b), strength in (
            ("Regression, one project, later half", (first, second), 1),
            ("Regression, one project, earlier half", (second, first), 1),
            ("Regression, one project, random half", shuffled, 1),
            ("Half the regression, one project, later half", (first, second), 0.5),
        ):
            yield row, answer(a, regressed(b, rng, strength)).metrics[0].finding


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    histories, rng = [load(folder) for folder in arguments.folders], Random(1)
    found = Counter(trial for _ in range(arguments.repeats) for trial in trials(histories, rng))
    results = {
        row: (found[row, "differs"], found[row, "differs"] + found[row, "no_clear_difference"])
        for row in sorted({row for row, _ in found})
    }
    if arguments.json:
        print(json.dumps(results))
        return
    for row, (differs, answered) in results.items():
        print(f"{row:<46}{differs / (answered or 1):>7.1%} of {answered} splits with enough sessions")


if __name__ == "__main__":
    main()
