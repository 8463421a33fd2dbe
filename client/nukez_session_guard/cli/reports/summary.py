"""`nukez status --format markdown`."""

from collections.abc import Iterator, Sequence

from nukez_analysis.costs import RECENT_DAYS, dollars
from nukez_analysis.dates import day
from nukez_protocol.rates import RATES

from ...status.summary import ProjectSummary, Summary
from .markdown import bullets, code, table, words

_MEANINGS = {
    "steady": "The agents work as they used to.",
    "learning": "There are too few sessions to judge.",
    "stale": "Sessions have stopped coming, or can't be verified, so there is no verdict to rely on.",
    "drifting": "An agent's habits have changed. That alone doesn't show that its code is worse.",
    "paused": "Someone has paused the agents.",
}


def summary_markdown(summary: Summary) -> Iterator[str]:
    projects = summary.projects
    yield f"### {code(summary.name)}: {summary.state.replace('_', ' ')}"
    yield _MEANINGS.get(summary.state, "")
    yield words(summary.fleet_alert or "")
    yield bullets(
        f"{', '.join(code(name) for name in (project.name, alert.member, alert.agent) if name)}: "
        + words(alert.message)
        for project in projects
        for alert in project.alerts
    )
    if any(project.last_session_at is None for project in projects):
        yield "No session of this project is recorded: check its name."
    if summary.problems:
        yield "Some sessions may be missing. `nukez status` says why."
    if summary.silent_members:
        yield f"No session in the last week from {', '.join(map(code, summary.silent_members))}."
    yield table(("Project", "State", "Last session", "Sessions", "Cost", "Per change"), map(_row, projects))
    yield _rates(projects)
    if projects:
        yield f"Figures are for the {RECENT_DAYS} days up to the newest session. Dollars are list prices."


def _row(project: ProjectSummary) -> list[str]:
    cost, last = project.cost, project.last_session_at
    total, each, unpriced = cost["cost_usd"], cost["cost_per_change_usd"], cost["unpriced_sessions"]
    spent = "unknown" if total is None else dollars(total) + f", and {unpriced:,} unknown" * bool(unpriced)
    return [
        code(project.name),
        project.state.replace("_", " "),
        "-" if last is None else day(last),
        f"{cost['sessions']:,}",
        words(spent),
        "unknown" if each is None else words(dollars(each)),
    ]


def _rates(projects: Sequence[ProjectSummary]) -> str:
    known = [rate for rate in RATES.values() if any(each.rates[rate.name] is not None for each in projects)]
    head = ["Project", *(rate.label + f" ({rate.unit})" * bool(rate.unit) for rate in known)]
    rows = ([code(each.name), *(rate.format(each.rates[rate.name]) for rate in known)] for each in projects)
    return table(head, rows) if known else ""
