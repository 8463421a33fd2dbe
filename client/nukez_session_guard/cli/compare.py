"""`nukez compare`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from nukez_analysis.comparison import Selector, compare, find_changes
from nukez_analysis.dates import day
from nukez_analysis.session import Session

from ..errors import InputError
from ..history.exclusions import Exclusions
from ..home.dates import parse_time
from ..home.files import user_path
from ..home.settings import load_settings
from ..recording.evidence import EvidencePlan, make_evidence, plan_evidence
from ..sessions import catalog
from ..verdicts.survey import own_sessions
from ..verification.report import EXIT_STATUS
from .formats import Format, FormatOption, chosen_format, say_as
from .options import TeamNameOption, TeamOption, WaitOption
from .reports.compare import (
    NO_CHANGES,
    changes_lines,
    changes_markdown,
    comparison_lines,
    comparison_markdown,
    newest_change,
    unmatched_lines,
)
from .reports.evidence import (
    check_evidence_path,
    comparison_facts,
    doubt_lines,
    save_evidence,
    tell_of_evidence,
)
from .terminal import JsonOption, YesOption, complain, confirm, warn

_SIDE = "Sessions, chosen by model=, version=, agent=, effort=, member= or date=, joined by commas."


def command(
    a: Annotated[str | None, typer.Argument(metavar="[A]", help=_SIDE)] = None,
    b: Annotated[
        str | None, typer.Argument(metavar="[B]", help="The sessions to compare with those.")
    ] = None,
    project: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this project's sessions. Repeatable.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="DATE", help="Only sessions from then on, as in 7d. Alone: those against the rest."
        ),
    ] = None,
    of_team: TeamOption = False,
    team_name: TeamNameOption = None,
    evidence: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Attest these sessions, and write a file that anyone can verify."),
    ] = None,
    wait: WaitOption = 300.0,
    yes: YesOption = False,
    json: JsonOption = False,
    format: FormatOption = "text",
) -> None:
    """Say whether your agent behaves differently with another model, version or period.

    For example: nukez compare model=opus-4-5 model=opus-4-6

    Dates and versions take ranges: nukez compare date=..8d date=7d..

    Alone, it lists the changes in your history and answers for the newest. Only --evidence needs a service.
    """
    selectors, format = _selectors(a, b, since), chosen_format(format, json)
    of_team = of_team or team_name is not None
    by_member = any("member" in selector.terms for selector in selectors)
    if evidence and (of_team or by_member):
        raise InputError("evidence holds only your own keys' receipts: leave out --team and member=")
    if evidence and not selectors:
        raise InputError("name both sides for --evidence: `nukez compare` alone lists some")
    if by_member and not of_team:
        raise InputError("member= selects among a team's sessions: add --team")
    sessions = _team_sessions(team_name) if of_team else own_sessions(load_settings())
    sessions = catalog.of_projects(sessions, project or [])
    if format == "markdown" and not evidence:  # Evidence leaves them out by itself, and says so.
        sessions = _without_excluded(sessions, project or [])
    if not selectors:
        team_flags = ["--team-name", team_name] if team_name else ["--team"] * of_team
        _show_changes(sessions, project or [], team_flags, format)
        return
    first, second = (selector.in_full(sessions) for selector in selectors)
    complain(*unmatched_lines([first, second], sessions))
    if evidence:
        plan = plan_evidence(load_settings(), sessions, first, second)
        _write_evidence(plan, user_path(evidence), wait, yes, format)
        return
    comparison = compare(sessions, first, second, priced=True)
    say_as(format, comparison.to_dict(), comparison_markdown(comparison), comparison_lines(comparison))


def _selectors(a: str | None, b: str | None, since: str | None) -> list[Selector]:
    """Two, or none."""
    selectors = [Selector.parse(text, time.time()) for text in (a, b) if text is not None]
    if len(selectors) == 1:
        raise InputError(f"name a second side to compare {a} with, or none to see what changed")
    if since is None:
        return selectors
    if any("date" in each.terms for each in selectors):
        raise InputError("--since and date= both choose the days: leave one out")
    start = parse_time(since, "--since")
    before, after = {"date": f"..{day(start - 86400)}"}, {"date": f"{day(start)}.."}
    return [Selector(each.terms | after) for each in selectors] or [Selector(before), Selector(after)]


def _write_evidence(plan: EvidencePlan, path: Path, wait: float, yes: bool, format: Format) -> None:
    check_evidence_path(path)
    settings, projects = load_settings(), ", ".join(plan.question.projects)
    question = f"Sign every session of {projects}, and send what is new to {settings.url}?"
    confirm(question, yes, "Nothing was signed or sent.")
    written = make_evidence(settings, plan, wait, complain)
    facts = save_evidence(path, written) | comparison_facts(written, plan.left_out)
    answer = written.answer
    say_as(
        format, answer.to_dict() | {"evidence": facts}, comparison_markdown(answer), comparison_lines(answer)
    )
    tell_of_evidence(format, facts, *doubt_lines(written, plan.left_out))
    if written.unanchored:
        raise typer.Exit(EXIT_STATUS["not_checked"])


def _without_excluded(sessions: Sequence[Session], named: list[str]) -> list[Session]:
    exclusions = Exclusions(load_settings().home)
    exclusions.refuse(named)
    excluded = exclusions.among({each.project for each in sessions})
    return [each for each in sessions if each.project not in excluded]


def _team_sessions(name: str | None) -> list[Session]:
    team = catalog.team(load_settings(), name)
    for trouble in team.warnings:
        warn(f"some of the team's sessions may be missing: {trouble}")
    return team.with_former_members()


def _show_changes(sessions: Sequence[Session], projects: list[str], flags: list[str], format: Format) -> None:
    changes = find_changes(sessions, too_few=True, priced=True)
    nothing: dict[str, object] = {
        "finding": "too_few",
        "sentence": NO_CHANGES,
        "a": None,
        "b": None,
        "metrics": [],
    }
    newest = newest_change(changes).comparison.to_dict() if changes else nothing
    value = newest | {"changes": [each.to_dict() for each in changes]}
    say_as(format, value, changes_markdown(changes), changes_lines(changes, projects, flags))
