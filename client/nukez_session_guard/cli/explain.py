import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer
from rich.text import Text

from nukez_analysis.costs import cost_as_data

from ..drift.report import Explanation
from ..drift.sessions import SessionCounts
from ..errors import InputError
from ..home.settings import Settings, load_settings
from ..sessions import catalog
from ..status.explaining import Account, explain_own, explain_team
from ..status.project import current_project, project_baseline
from ..status.stop_phrases import matched_phrases
from ..verdicts import Baseline
from ..verdicts.describing import choice_in_words, dated, proof_in_words, session_to_dict
from .options import AgentOption, OfflineOption, ProjectOption, TeamNameOption, TeamOption
from .reports.explanation import cost_lines, explanation_lines, phrase_lines, rate_lines, rates_of
from .reports.verdict import (
    chosen_agent,
    command_for,
    fresh_project,
    headline,
    labelled,
    nothing_recorded,
    show,
    subject,
)
from .terminal import JsonOption, UrlOption, complain, plain, say_json, warn


def command(
    project: ProjectOption = None,
    agent: AgentOption = None,
    session: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Explain the verdict on this session. The start of its id will do."),
    ] = None,
    of_team: TeamOption = False,
    team_name: TeamNameOption = None,
    member: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --team: this member's verdict.")
    ] = None,
    offline: OfflineOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show when a drift began, what changed then, what it costs, and what to try next."""
    settings = load_settings(url=url)
    if of_team or team_name:
        if session is not None:
            raise InputError("--session explains one of your own sessions: leave out --team")
        name, team = current_project(settings, project), catalog.team(settings, team_name, offline=offline)
        account = explain_team(team, name, member, agent, time.time())
        complain(*team.warnings)
        whose = " with ".join(filter(None, [account.member, account.agent]))
        _print(settings, f"{name} ({whose})", account, as_json)
        return
    if member is not None:
        raise InputError("--member selects among a team's sessions: add --team")
    name = fresh_project(settings, project, offline)
    baseline = project_baseline(settings, name, whole=session is not None)
    complain(*baseline.problems)
    if not baseline.sessions:
        raise InputError(nothing_recorded(settings, name))
    chosen = None if session is None else _find(baseline, session)
    agent = baseline.agent_of(chosen) if chosen else chosen_agent(baseline, agent)
    account, title = explain_own(settings, name, baseline, agent, chosen), subject(name, baseline, agent)
    title += f", session {chosen.session_id}" if chosen else ""
    _print(settings, title, account, as_json, choice_in_words(baseline.choice(agent)))
    if account.alerts and not as_json:
        reset = command_for("baseline reset", project, agent if len(baseline.agents) > 1 else None)
        show(Text(), Text(plain(f"If the change was intended: {reset}")))


def _print(
    settings: Settings, title: str, account: Account, as_json: bool, choice: str | None = None
) -> None:
    before, after, found = account.before, account.after, [*account.alerts, *account.notices]
    if unjudged := sum(each.partly_read for each in after):
        warn(f"{unjudged} of these sessions were read only in part, so their rates may be wrong")
    phrases = matched_phrases(settings.home, after)
    sides = account.in_full(before), account.in_full(after)
    if as_json:
        say_json(
            {
                "project": account.project,
                **({"member": account.member} if account.member else {}),
                "agent": account.agent,
                "state": account.state,
                **account.counts,
                "alerts": [_finding_to_dict(account, each) for each in account.alerts],
                "notices": [_finding_to_dict(account, each) for each in account.notices],
                "rates": {"before": rates_of(before), "after": rates_of(after)},
                "cost": {"before": cost_as_data(sides[0]), "after": cost_as_data(sides[1])},
                "stop_phrases": [asdict(each) for each in phrases],
            }
        )
        return
    show(headline(title, account.state))
    told: set[object] = set()  # findings often share an onset, and so all that follows from it
    for explanation in found:
        show(
            Text(),
            *explanation_lines(
                explanation,
                _proof(account, explanation.alert.against),
                is_alert=explanation in account.alerts,
                advice=account.advice(explanation.alert),
                told=told,
            ),
        )
    if not found:
        why = ", and the baseline needs more sessions that change a file" * (account.state == "learning")
        show(
            labelled("Drift", f"no alert to explain{why}"),
            labelled(
                "Baseline", f"{dated(before)}; {_proof(account, before)}" if before else "no earlier sessions"
            ),
            *([labelled("", choice)] if choice else []),
        )
    heading = "since the onset" if found else f"latest {len(after)}" if len(after) != 1 else "this session"
    show(Text(), *rate_lines(before, after, heading), *cost_lines(*sides, heading), *phrase_lines(phrases))


def _find(baseline: Baseline, prefix: str) -> SessionCounts:
    found = [each for each in baseline.sessions if each.session_id == prefix]
    found = found or [each for each in baseline.sessions if each.session_id.startswith(prefix)]
    if len(found) != 1:
        raise InputError(
            f"{len(found)} of the project's sessions have an id that starts {prefix!r}: name one"
        )
    return found[0]


def _proof(account: Account, sessions: Sequence[SessionCounts]) -> str:
    return "shared with the team, and verified" if account.member else proof_in_words(sessions)


def _finding_to_dict(account: Account, explanation: Explanation) -> dict[str, Any]:
    alert = explanation.alert
    groups = {"baseline": alert.against, "since_onset": explanation.since, "worst": explanation.worst}
    listed = {
        name: [
            session_to_dict(each) | {"value": value, "rates": rates_of([each])}
            for each, value in alert.values_in(sessions).items()
        ]
        for name, sessions in groups.items()
    }
    described = alert.to_field() if account.member else alert.to_dict()  # only the owner has receipt ids
    advice = account.advice(alert).to_dict()
    return {**described, "cause": alert.cause, **advice, "onset_session_id": alert.onset_session_id, **listed}
