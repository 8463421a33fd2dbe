"""What `nukez fleet` prints for people."""

from collections.abc import Iterator

from rich.text import Text

from nukez_analysis.words import count

from ...fleet.view import Vote, by_project, latest_alerts
from ...fleet.watch import Look
from ...home.dates import ago
from ..terminal import plain
from .verdict import STYLES


def report(seen: Look) -> Iterator[Text]:
    """The verdict comes last, since that is what stays on the screen."""
    fleet = seen.fleet
    if seen.team:
        yield Text.assemble("Team ", (plain(seen.team.roster.name), "bold"))
        yield from (Text(f"  {plain(trouble)}", "yellow") for trouble in seen.team_troubles)
    elif not fleet.votes:
        yield Text("Nobody reports yet: run `nukez init`, or `nukez fleet add NAME TOKEN` for a teammate.")
        return
    for reporter, votes in fleet.votes.items():
        last = reporter.last_reported
        when = "has never reported" if last is None else f"last reported {ago(last, seen.at)}"
        yield Text.assemble((plain(reporter.name), "bold"), (f"  {reporter.signer[:10]}  ", "dim"), when)
        for trouble in seen.troubles(reporter.name):
            yield Text(f"  {plain(trouble)}", "yellow")
        for sessions in by_project(votes).values():
            yield from (_row(session, seen.at) for session in sessions)
            yield from (Text(f"    {plain(message)}", "red") for message in latest_alerts(sessions))
    if any(vote.inherited for votes in fleet.votes.values() for vote in votes):
        yield Text("* Not counted as drifting: its project is, but it shows no sign of that itself.", "dim")
    yield Text()
    for project, standings in seen.drifting_projects.items():
        members = ", ".join(dict.fromkeys(each.member for each in standings))
        yield Text(plain(f"{project} is drifting, for {members}."), "red")
    health = fleet.health
    if health.fleet_alert:
        yield Text(health.fleet_alert, "bold red")
        return
    opening = "The sessions don't drift together" if seen.drifting_projects else "No fleet alert"
    recent = count(health.total_sessions, "recent session")
    words = f"{opening}: {health.drifting_sessions} of {recent} show drift."
    yield (
        Text(words, "" if seen.drifting_projects else "green")
        if seen.complete
        else Text(f"{words} Some may be missing.", "yellow")
    )


def gist(seen: Look) -> object:
    """What must change before a watch that is not on a terminal prints again."""
    reporters = [
        (each.name, seen.troubles(each.name), [(one.session.id, one.state) for one in votes])
        for each, votes in seen.fleet.votes.items()
    ]
    return seen.fleet.health.fleet_alert, sorted(seen.drifting_projects), seen.team_troubles, reporters


def _row(vote: Vote, now: float) -> Text:
    snapshot = vote.session.snapshot
    # Ids made by SessionGuard all begin alike, and those of Claude Code are known by their beginning.
    short = (
        snapshot.session_id[-8:] if snapshot.session_id.startswith("session_") else snapshot.session_id[:8]
    )
    project = Text(plain(snapshot.project_id))
    project.truncate(18, overflow="ellipsis", pad=True)
    return Text.assemble(
        "  ",
        project,
        (f" {plain(short):<8}", "dim"),
        f" {snapshot.total_tool_calls:>5} calls  {ago(snapshot.timestamp, now):<15} ",
        (f"{vote.state}{'*' * vote.inherited}".ljust(9), STYLES[vote.state]),
        (f" {plain(snapshot.agent.get('model', ''))[:24]}".rstrip(), "dim"),
    )
