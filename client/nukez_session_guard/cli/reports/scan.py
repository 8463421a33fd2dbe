"""What `nukez scan` prints for people, within 80 columns."""

import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import typer
from rich.cells import cell_len, set_cell_size

from ...baseline.survey import Judged
from ...drift import trends
from ...home import dates
from ..terminal import plain

STATE_STYLES = {"learning": "yellow", "steady": "green", "drifting": "red"}

_ENOUGH_FOR_TRENDS = 5  # sessions
_WIDTH = 80
_NAME = 22
_HEADS = f"{'sessions':>9}{'calls':>9}{'read:edit':>10}{'research':>9}{'blind':>6}"
_KEY = (
    "research: reads and searches for each change. blind: changes to a file that was never read. "
    "thrash: files changed three times or more. int/1k: interrupts in 1,000 calls."
)


def report(judged: Sequence[Judged], idle: int) -> Iterator[str]:
    """The overview comes last, since that is what stays on the screen."""
    projects: dict[str, list[Judged]] = {}
    for each in judged:
        projects.setdefault(each.session.snapshot.project_id, []).append(each)
    ranked = sorted(projects.items(), key=lambda item: (-len(item[1]), item[0]))
    for name, sessions in ranked:
        if len(sessions) >= _ENOUGH_FOR_TRENDS or len(projects) <= 3:
            yield from _project(name, sessions)
    yield from _overview(ranked)
    calls = sum(each.session.snapshot.total_tool_calls for each in judged)
    total = f"{count(len(judged), 'session')} and {count(calls, 'tool call')}"
    total += f" in {count(len(projects), 'project')}."
    yield _paragraph(f"{total} {count(idle, 'other')} made no call." if idle else total)
    yield typer.style(_paragraph(_KEY), dim=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _project(name: str, judged: list[Judged]) -> Iterator[str]:
    sessions, verdict = [each.session.snapshot for each in judged], judged[-1].report
    first, last = dates.day(sessions[0].start), dates.day(sessions[-1].start)
    title = typer.style(_fit(name, 40).rstrip(), bold=True)
    yield f"{title}  {_state(verdict.state)}  " + typer.style(f"{first} to {last}", dim=True)
    for alert in verdict.alerts:
        yield typer.style(_paragraph(alert.detail, indent="  "), "red")
    if verdict.alerts:
        yield plain(f"  More: nukez explain --project {shlex.quote(name)}")
    period, periods = trends.by_period(sessions)
    yield from _rows(f"by {period}", periods, f"{_HEADS}{'thrash':>7}{'int/1k':>7}")
    yield from _rows("by model", trends.by_model(sessions))
    yield from _rows("by version", trends.by_version(sessions))
    yield ""


def _rows(title: str, groups: Mapping[str, trends.Sessions], columns: str = "") -> Iterator[str]:
    yield typer.style(f"{title:<{_NAME}}{columns}".rstrip(), dim=True)
    for label, sessions in groups.items():
        pooled = trends.pool(sessions)
        rest = _cell(pooled.thrash, 7, ".0%") + _cell(pooled.interrupts, 7, ".1f")
        yield _fit(f"  {label}", _NAME) + _figures(pooled) + rest


def _figures(pooled: trends.Pooled) -> str:
    counts = _cell(pooled.sessions, 9, ",") + _cell(pooled.calls, 9, ",")
    ratios = _cell(pooled.read_edit, 10, ".2f") + _cell(pooled.research, 9, ".2f")
    return counts + ratios + _cell(pooled.blind, 6, ".0%")


def _overview(projects: list[tuple[str, list[Judged]]]) -> Iterator[str]:
    yield typer.style(f"{'project':<26}{_HEADS}  state", bold=True)
    for name, judged in projects:
        pooled, state = trends.pool([each.session.snapshot for each in judged]), judged[-1].report.state
        yield f"{_fit(name, 26)}{_figures(pooled)}  {_state(state)}"
    yield ""


def _state(state: str) -> str:
    return typer.style(state, STATE_STYLES[state])


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(plain(text), _WIDTH - 1, initial_indent=indent, subsequent_indent=indent)


def _cell(value: float | None, width: int, spec: str) -> str:
    return " " + ("-" if value is None else format(value, spec)).rjust(width - 1)


def _fit(text: str, width: int) -> str:
    text = plain(text)
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 3) + "..."
