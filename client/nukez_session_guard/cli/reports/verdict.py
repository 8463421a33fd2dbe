"""What `status`, `explain` and `baseline` share: finding the project, and printing a verdict."""

import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence

from rich.text import Text

from nukez_analysis.costs import cost_in_words
from nukez_analysis.fallbacks import fallbacks_in_words
from nukez_analysis.session import Session
from nukez_analysis.words import first_few

from ...drift.report import DriftReport
from ...errors import InputError
from ...home.settings import Settings
from ...status.project import current_project, fetch_receipts, known_projects
from ...verdicts import Baseline
from ...verdicts.describing import choice_in_words, span_in_words
from ..terminal import complain, console, plain
from .scan import STATE_STYLES

STYLES = STATE_STYLES | {
    "silent": "yellow",
    "stale": "bold yellow",
    "fleet_alert": "bold red",
    "paused": "bold red",
}

_LABEL_WIDTH = 12
_NARROWEST = 40


def fresh_project(settings: Settings, named: str | None, offline: bool, *, whole: bool = False) -> str:
    """Name the project, and bring its receipts up to date."""
    project = current_project(settings, named)
    if not offline and (unreachable := fetch_receipts(settings, project, whole=whole)):
        complain(f"Using what this machine has saved: {unreachable}")
    return project


def chosen_agent(baseline: Baseline, named: str | None) -> str | None:
    """The agent that was named, or else the one whose verdict is the project's."""
    if named is None or not baseline.agents:
        return baseline.deciding_agent()
    if named not in baseline.agents:
        raise InputError(
            f"the project has no session of {named!r}: give --agent one of {', '.join(baseline.agents)}"
        )
    return named


def subject(project: str, baseline: Baseline, agent: str | None) -> str:
    """The project's name, with the agent's where it has several."""
    return f"{project} ({agent})" if len(baseline.agents) > 1 else project


def show(*lines: Text) -> None:
    out = console()
    for line in lines:
        # Not every terminal has an arrow.
        line.plain = line.plain.encode(out.encoding, "replace").decode(out.encoding)
        out.print(line, soft_wrap=True)


def headline(project: str, state: str) -> Text:
    return Text.assemble((plain(project), "bold"), ": ", (state, STYLES[state]))


def labelled(label: str, value: str, style: str = "", *, wrap: bool = True) -> Text:
    """On a terminal, a long value wraps beside its label. In a pipe it stays one line, for grep."""
    lines = [plain(value)]
    if wrap and sys.stdout.isatty():
        width = max(_NARROWEST, shutil.get_terminal_size().columns - _LABEL_WIDTH - 1)
        lines = textwrap.wrap(lines[0], width, break_long_words=False, break_on_hyphens=False)
    body = ("\n" + " " * _LABEL_WIDTH).join(lines)
    return Text.assemble((f"  {label}".ljust(_LABEL_WIDTH), "dim"), (body, style))


def beneath(value: str) -> Text:
    """A line under a labelled one that is never wrapped, so that a path can be copied."""
    return Text(" " * (_LABEL_WIDTH + 2) + plain(value), "dim")


def baseline_lines(baseline: Baseline, agent: str | None, report: DriftReport) -> Iterator[Text]:
    yield labelled("Baseline", span_in_words(report))
    if choice := choice_in_words(baseline.choice(agent)):
        yield labelled("", choice)


def period_lines(sessions: Sequence[Session]) -> Iterator[Text]:
    """What these sessions cost, and which models answered in place of others."""
    if sessions:
        yield labelled("Cost", cost_in_words(sessions))
    if words := fallbacks_in_words(sessions):
        yield labelled("Fallback", words, "yellow")


def nothing_recorded(settings: Settings, project: str) -> str:
    known = [name for name in known_projects(settings) if name != project]
    if not known:
        return f"no session of {project} is recorded: run `nukez init`"
    return (
        f"no session of {project} is recorded: give --project one of {first_few(known)}. "
        "If you have not run `nukez init` yet, that records new sessions"
    )


def command_for(words: str, project: str | None, agent: str | None = None) -> str:
    """A command to suggest, for the same project and agent as this one."""
    given = {"--project": project, "--agent": agent}
    options = "".join(f" {flag} {shlex.quote(value)}" for flag, value in given.items() if value is not None)
    return f"`nukez {words}{options}`"
