"""`nukez compare`."""

from typing import Annotated

import typer

from ..baseline.comparing import of_projects, own_sessions
from ..drift.comparison import Observed, Selector, compare, find_changes
from ..errors import InputError
from ..home.settings import load_settings
from ..teams.view import load_team
from .reports.compare import NO_CHANGES, changes_lines, comparison_lines, unmatched_lines
from .team_options import TeamNameOption, TeamOption
from .terminal import JsonOption, complain, say, say_json

_SIDE = "Sessions, chosen by model=, version=, agent=, effort=, member= or date=, joined by commas."


def command(
    a: Annotated[str | None, typer.Argument(metavar="[A]", help=_SIDE)] = None,
    b: Annotated[
        str | None, typer.Argument(metavar="[B]", help="The sessions to compare with those.")
    ] = None,
    project: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this project's sessions. Repeatable.")
    ] = None,
    of_team: TeamOption = False,
    team_name: TeamNameOption = None,
    json: JsonOption = False,
) -> None:
    """Say whether your agent behaves differently with another model, version or period.

    For example: nukez compare model=opus-4-5 model=opus-4-6

    Dates and versions take ranges: nukez compare date=..2026-03-07 date=2026-03-08..

    Alone, it lists the changes in your history and answers for the newest. Needs no service and no key.
    """
    selectors = [Selector.parse(text) for text in (a, b) if text is not None]
    if len(selectors) == 1:
        raise InputError(f"name a second side to compare {a} with, or none to see what changed")
    of_team = of_team or team_name is not None
    if not of_team and any("member" in selector.terms for selector in selectors):
        raise InputError("member= selects among a team's sessions: add --team")
    sessions = _team_sessions(team_name) if of_team else own_sessions(load_settings())
    sessions = of_projects(sessions, project or [])
    if not selectors:
        team_flags = ["--team-name", team_name] if team_name else ["--team"] * of_team
        _show_changes(sessions, project or [], team_flags, json)
        return
    first, second = (selector.in_full(sessions) for selector in selectors)
    comparison = compare(sessions, first, second)
    if json:
        say_json(comparison.to_dict())
    else:
        for line in comparison_lines(comparison):
            say(line)
    for line in unmatched_lines([first, second], sessions):
        complain(line)


def _team_sessions(name: str | None) -> list[Observed]:
    team = load_team(load_settings(), name)
    for trouble in team.troubles:
        complain(f"warning: some of the team's sessions may be missing: {trouble}")
    return team.observed()


def _show_changes(sessions: list[Observed], projects: list[str], flags: list[str], json: bool) -> None:
    changes = find_changes(sessions)
    if json:
        nothing: dict[str, object] = {
            "finding": "too_few",
            "sentence": NO_CHANGES,
            "a": None,
            "b": None,
            "metrics": [],
        }
        newest = changes[-1].comparison.to_dict() if changes else nothing
        say_json({**newest, "changes": [each.to_dict() for each in changes]})
    else:
        for line in changes_lines(changes, projects, flags):
            say(line)
