"""What `nukez fleet` prints for people."""

from collections.abc import Iterator

from rich.text import Text

from ...fleet.view import FleetSession, latest_alerts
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
    elif not fleet.reporters:
        yield Text("Nobody reports yet: run `nukez init`, or `nukez fleet add NAME TOKEN` for a teammate.")
        return
    for reporter in fleet.reporters:
        last = reporter.last_reported
        when = "has never reported" if last is None else f"last reported {ago(last, seen.at)}"
        yield Text.assemble((plain(reporter.name), "bold"), (f"  {reporter.signer[:10]}  ", "dim"), when)
        for trouble in seen.troubles(reporter.name):
            yield Text(f"  {plain(trouble)}", "yellow")
        for sessions in reporter.by_project().values():
            yield from (_row(session, seen.at) for session in sessions)
            yield from (Text(f"    {plain(message)}", "red") for message in latest_alerts(sessions))
    if any(session.inherited for reporter in fleet.reporters for session in reporter.sessions):
        yield Text("* Not counted as drifting: its project is, but it shows no sign of that itself.", "dim")
    yield Text()
    health = fleet.health
    if health.fleet_alert:
        yield Text(health.fleet_alert, "bold red")
        return
    words = (
        f"No fleet alert: {health.drifting_sessions} of {health.total_sessions} recent session(s) show drift."
    )
    yield Text(words, "green") if seen.complete else Text(f"{words} Some may be missing.", "yellow")


def gist(seen: Look) -> object:
    """What must change before a watch that is not on a terminal prints again."""
    reporters = [
        (each.name, seen.troubles(each.name), [(one.counts.session_id, one.state) for one in each.sessions])
        for each in seen.fleet.reporters
    ]
    return seen.fleet.health.fleet_alert, seen.team_troubles, reporters


def _row(session: FleetSession, now: float) -> Text:
    counts = session.counts
    # Ids made by SessionGuard all begin alike, and those of Claude Code are known by their beginning.
    short = counts.session_id[-8:] if counts.session_id.startswith("session_") else counts.session_id[:8]
    project = Text(plain(counts.project_id))
    project.truncate(18, overflow="ellipsis", pad=True)
    return Text.assemble(
        "  ",
        project,
        (f" {plain(short):<8}", "dim"),
        f" {counts.tool_calls:>5} calls  {ago(counts.ended_at, now):<15} ",
        (f"{session.state}{'*' * session.inherited}".ljust(9), STYLES[session.state]),
        (f" {plain(counts.model or '')[:24]}".rstrip(), "dim"),
    )
