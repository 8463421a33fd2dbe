"""What `nukez scan` prints for people: the answer and an overview, and on request the tables behind them."""

import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import typer
from rich.cells import cell_len, set_cell_size

from nukez_analysis import dates
from nukez_analysis.comparison import Change
from nukez_analysis.costs import Price, cost_in_words, dollars, price_once, total_cost
from nukez_analysis.fallbacks import fallbacks_in_words
from nukez_analysis.session import Session
from nukez_analysis.words import count
from nukez_protocol import rates

from ...agents.registry import title_of
from ...drift import trends
from ...verdicts.advising import advise
from ...verdicts.survey import ProjectSurvey
from ..terminal import plain
from .compare import NO_CHANGES

STATE_STYLES = {"learning": "yellow", "steady": "green", "drifting": "red"}

_WIDTH = 80
_FEW_SESSIONS = 10  # with fewer, a row's rates are mostly noise
_MOST_FINDINGS = 3  # of each kind, so that the answer fits on a screen
_NAME = 22
_COLUMNS = {
    "read:edit": rates.READS_PER_CHANGE,
    " blind": rates.BLIND_EDIT_RATE,
    "errors": rates.TOOL_ERROR_RATE,
    "thinking": rates.THINKING_LENGTH,
    "thrash": rates.THRASH_RATE,
    "int/1k": rates.INTERRUPT_RATE,
}
_OVERVIEW = dict(list(_COLUMNS.items())[:3])
_OVERVIEW_NAME = 19
_MOST_PROJECTS = 8  # in the overview, unless the details are asked for


def report(
    projects: Sequence[ProjectSurvey],
    changes: Sequence[Change],
    record: Sequence[Session],
    idle: int,
    only: Sequence[str] = (),
    *,
    details: bool = False,
) -> Iterator[str]:
    """`record` has the sessions of every project, also of those that are not shown."""
    sessions = sorted(
        (each for project in projects for each in project.sessions), key=lambda each: each.order
    )
    price = price_once(sessions)
    yield from _drift(projects, record)
    yield from _partly_read(sessions)
    if answered := fallbacks_in_words(sessions):
        yield typer.style(_paragraph(answered), "yellow")
    yield from _changes(changes, only)
    yield ""
    yield from _overview(projects, price, len(projects) if details else _MOST_PROJECTS)
    yield _paragraph(f"Cost of {cost_in_words(sessions, price)}.")
    if erased := sum(each.erased for each in sessions):
        more = count(erased, "more session")
        yield _paragraph(f"The rates, costs and states include {more}, erased everywhere but here.")
    if details:
        yield from _details(projects, sessions, idle)
    else:
        few = any(len(each.sessions) < _FEW_SESSIONS for each in projects)
        legend = f"* Under {_FEW_SESSIONS} sessions. " * few
        yield typer.style(f"{legend}Add --details for trends and meanings, or --html FILE.", dim=True)


def _details(projects: Sequence[ProjectSurvey], sessions: Sequence[Session], idle: int) -> Iterator[str]:
    yield ""
    for project in projects:
        if len(project.sessions) >= _FEW_SESSIONS or len(projects) <= 3:
            yield from _project(project)
    calls = sum(each.snapshot.total_tool_calls for each in sessions)
    total = f"{count(len(sessions), 'session')} and {count(calls, 'tool call')}"
    total += f" in {count(len(projects), 'project')}."
    yield _paragraph(f"{total} {count(idle, 'other')} made no call." if idle else total)
    yield typer.style(f"{'*':<10} Under {_FEW_SESSIONS} sessions, so differences are mostly noise", dim=True)
    for head, rate in (_COLUMNS | {"/change": rates.COST_PER_CHANGE}).items():
        yield typer.style(_paragraph(f"{head.strip():<10} {rate.meaning}", "", " " * 11), dim=True)


def _drift(projects: Sequence[ProjectSurvey], record: Sequence[Session]) -> Iterator[str]:
    drifting = [each for each in projects if each.state == "drifting"]
    if drifting:
        names = ", ".join(each.name for each in drifting)
        yield typer.style(_paragraph(f"{names} {'is' if len(drifting) == 1 else 'are'} drifting."), "red")
    elif steady := sum(each.state == "steady" for each in projects):
        others = len(projects) - steady
        rest = f", and {others:,} with too few sessions to tell" if others else ""
        yield _paragraph(f"No project is drifting: {steady:,} steady{rest}.")
    else:
        yield "No project has enough sessions yet to tell whether it drifts."
    for project in drifting[:_MOST_FINDINGS]:
        yield from _findings(project, "In", record)
    for project in [each for each in projects if each.notices and not each.alerts][:_MOST_FINDINGS]:
        yield from _findings(project, "Worth a look, but no alarm: in", record)


def _partly_read(sessions: Sequence[Session]) -> Iterator[str]:
    if unjudged := [each.snapshot for each in sessions if each.snapshot.partly_read]:
        agent = unjudged[0].agent
        first = f"{title_of(agent.get('name', ''))} {agent.get('version', '')}".strip()
        warning = (
            f"That leaves out {count(len(unjudged), 'session')} that this release reads only in part, the "
            f"first by {first}. Their rates below may show our gaps, not the agent's work."
        )
        yield typer.style(_paragraph(warning), "yellow")


def _findings(project: ProjectSurvey, opening: str, record: Sequence[Session]) -> Iterator[str]:
    """A paragraph for each agent. Its first finding says when, and so what changed."""
    for agent, verdict in project.verdicts.items():
        if found := [*verdict.alerts, *verdict.notices]:
            first, advice = found[0], advise(found[0], project.name, agent, record)
            sentences = [
                f"{opening} {project.name}, {agent}'s {first.message} since {dates.day(first.since)}.",
                *(f"Also, {each.message}." for each in found[1:]),
                first.cause,
                advice.elsewhere.sentence(),
            ]
            yield _paragraph(" ".join(filter(None, sentences)), "  ", "  ")
            yield from (plain(f"    {command}") for step in advice.steps[:1] for command in step.commands)
    yield plain(f"    nukez explain --project {shlex.quote(project.name)}")


def _changes(changes: Sequence[Change], only: Sequence[str]) -> Iterator[str]:
    differing = [each for each in reversed(changes) if each.made_a_difference]
    if not changes:
        yield NO_CHANGES
        return
    yield _paragraph(
        f"Of {count(len(changes), 'change')} of model or version with enough sessions to compare, "
        f"{len(differing) or 'none'} came with a clear difference."
        + " The tasks or your set-up may account for that."
        * bool(differing)
    )
    for change in differing[:_MOST_FINDINGS]:
        found = f"{change.title}, on {dates.day(change.at)}: {change.comparison.differences}."
        yield _paragraph(f"From {found}", "  ", "  ")
        yield plain(f"    {change.comparison.command(only)}")
    if not 0 < len(differing) <= _MOST_FINDINGS:
        options = [word for name in only for word in ("--project", name)]
        yield plain(f"    {shlex.join(['nukez', 'compare', *options])}")


def _overview(projects: Sequence[ProjectSurvey], price: Price, most: int) -> Iterator[str]:
    """Where not all fit, those with a finding go before larger ones."""
    urgent = sorted(projects, key=lambda each: (not each.alerts, not each.notices))
    shown = {each.name for each in urgent[:most]}
    yield typer.style(
        f"{'project':<{_OVERVIEW_NAME}}{_heads(_OVERVIEW)}{'cost':>10}{'/change':>8} state", bold=True
    )
    for project in (each for each in projects if each.name in shown):
        cost = total_cost(project.sessions, price)
        spent = f" {dollars(cost.cost_usd):>9} {dollars(cost.cost_per_change_usd):>7}"
        erased = sum(each.erased for each in project.sessions)
        row = _row(project.name, _OVERVIEW_NAME, project.sessions, _OVERVIEW, erased)
        yield f"{row}{spent} {_state(project.state)}"
    if len(projects) > most:
        yield typer.style(f"and {count(len(projects) - most, 'more project')}", dim=True)
    yield ""


def _project(project: ProjectSurvey) -> Iterator[str]:
    sessions = [each.snapshot for each in project.sessions]
    first, last = dates.day(sessions[0].start), dates.day(sessions[-1].start)
    title = typer.style(_fit(project.name, 40).rstrip(), bold=True)
    yield f"{title}  {_state(project.state)}  " + typer.style(f"{first} to {last} UTC", dim=True)
    period, periods = trends.by_period(sessions)
    yield from _table(f"by {period}", periods, _heads(_COLUMNS))
    yield from _table("by model", trends.by_model(sessions))
    agents = trends.by_agent(sessions)
    if len(agents) > 1:
        yield from _table("by agent", agents)
    for agent, own in agents.items():
        yield from _table(f"by version of {agent}", trends.by_version(own))
    yield ""


def _table(title: str, groups: Mapping[str, trends.Sessions], heads: str = "") -> Iterator[str]:
    yield typer.style(f"{plain(title):<{_NAME}}{heads}".rstrip(), dim=True)
    for label, sessions in groups.items():
        yield _row(f"  {label}", _NAME, sessions, _COLUMNS)


def _heads(columns: Mapping[str, rates.Rate]) -> str:
    return " ".join([" sessions", *columns])


def _row(
    label: str,
    width: int,
    sessions: Sequence[rates.Counts],
    columns: Mapping[str, rates.Rate],
    erased: int = 0,
) -> str:
    few = len(sessions) < _FEW_SESSIONS
    cells = (rate.format(rate.pooled(sessions)).rjust(len(head)) for head, rate in columns.items())
    row = " ".join([f"{_fit(label, width)}{len(sessions) - erased:>8,}{'*' if few else ' '}", *cells])
    return typer.style(row, dim=True) if few else row


def _state(state: str) -> str:
    return typer.style(state, STATE_STYLES[state])


def _paragraph(text: str, first: str = "", rest: str = "") -> str:
    return "\n".join(
        textwrap.wrap(
            plain(text), _WIDTH - 1, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
        )
    )


def _fit(text: str, width: int) -> str:
    text = plain(text)
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 3) + "..."
