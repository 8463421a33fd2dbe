"""What `nukez team list` and `nukez status --team` print for people."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from nukez_analysis.dates import minute
from nukez_analysis.states import ProjectState, Standing
from nukez_analysis.words import count
from nukez_protocol.records import Projects

from ...home.dates import ago
from ...status.team import TeamStatus
from ..terminal import plain
from .verdict import STYLES, headline, labelled, period_lines

_NAME_WIDTH = 24


def projects_in_words(projects: Projects | list[str]) -> str:
    return "every project" if projects == "all" else ", ".join(projects) or "nothing"


def roster_lines(team: dict[str, Any]) -> Iterator[Text]:
    """`team` is as `nukez team list --json` gives it."""
    yield Text.assemble((plain(team["name"]), "bold"), (f"  {team['id']} at {plain(team['url'])}", "dim"))
    for problem in team["problems"]:
        yield Text(f"  {plain(problem)}", "yellow")
    width = _width([each["member"] for each in team["keys"] + team["invites"]])
    for key in team["keys"]:
        words = f"shares {projects_in_words(key['projects'])}" + " (this key)" * key["you"]
        if key["cutoff"] is not None:
            below = f", as sent before log entry {key['cutoff']}" if key["projects"] else ""
            words = f"removed; shares {projects_in_words(key['projects'])}{below}"
        if key["retired"]:
            words = f"retired; {words}"
        line = f"  {plain(key['member']):<{width}}  {key['role']:<6}  {key['key']}  {plain(words)}"
        yield Text(line, "" if key["cutoff"] is None else "dim")
    for invite in team["invites"]:
        until = f"invited, until {minute(invite['expires_at'])}"
        yield Text(f"  {plain(invite['member']):<{width}}  {invite['role']:<6}  {until}", "dim")


def status_lines(status: TeamStatus, now: float) -> Iterator[Text]:
    yield headline(status.team.roster.name, status.state)
    if status.fleet_alert:
        yield labelled("Fleet", f"{status.fleet_alert} See `nukez fleet --team`.", "red")
    for trouble in status.team.warnings:
        yield labelled("Stale", trouble, "yellow")
    if status.projects and all(project.silent for project in status.projects):
        yield labelled("Stale", "no session has been reported for a week", "yellow")
    for member, last in status.silent.items():
        yield labelled(
            "Silent",
            f"{member} {'has never reported' if last is None else f'last worked {ago(last, now)}'}",
            "yellow",
        )
    if not status.projects:
        yield labelled("Sessions", "nobody has shared one yet: see `nukez team list`, and `nukez init`")
    if len(status.projects) > 1:
        yield from period_lines(status.period)
    width = _width([each.member for project in status.projects for each in project.standings])
    for project in status.projects:
        yield Text()
        yield Text.assemble((plain(project.project), "bold"), ": ", _state(project.team_state))
        for each in project.standings:
            yield _standing_line(project, each, width)
            if not project.is_silent(each):
                yield from (Text(f"    {plain(alert)}", "red") for alert in each.alerts)
        yield from period_lines(status.period_of(project))


def _standing_line(project: ProjectState, standing: Standing, width: int) -> Text:
    word = "silent" if project.is_silent(standing) else standing.state
    facts = f"{count(standing.sessions, 'session')}, the last {ago(standing.last_reported, project.now)}"
    if word == "silent":
        facts += f", then {standing.state}"
    if not standing.signed:
        facts += ", judged here, since no verdict was signed"
    several = sum(each.member == standing.member for each in project.standings) > 1
    if standing.agent and (several or word == "drifting"):
        facts += f", with {plain(standing.agent)[:40]}"
    return Text.assemble(
        f"  {plain(standing.member):<{width}}  ", _state(word), " " * (10 - len(word)), (facts, "dim")
    )


def _state(word: str) -> Text:
    return Text(word, STYLES[word])


def _width(names: list[str]) -> int:
    return min(max(map(len, names), default=0), _NAME_WIDTH)
