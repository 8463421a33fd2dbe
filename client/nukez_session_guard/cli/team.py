"""`nukez team`."""

import getpass
import os
import time
from contextlib import suppress
from typing import Annotated, Any

import typer

from nukez_analysis.dates import minute
from nukez_analysis.words import count
from nukez_protocol.invites import InviteCode
from nukez_protocol.records import Projects, Role
from nukez_protocol.tokens import is_loopback

from ..errors import InputError
from ..history.projects import check_name
from ..home.dates import parse_time
from ..home.settings import Settings, load_settings
from ..locker.consent import Consent
from ..locker.delivery import Delivery
from ..locker.former_keys import FormerKeys
from ..ownership.unsharing import former_shares, narrow_former_shares
from ..setup.plan import Plan
from ..setup.sharing import adopt_service, is_guest_key, plan_sharing, send_past
from ..signing.handler import SigningHandler
from ..signing.keys import load_key
from ..status.hooks import hook_health
from ..status.project import EXIT_STATUS
from ..teams import changes, joining
from ..teams.cutoffs import logged_before, sessions_hidden
from ..teams.listing import list_teams
from ..teams.rosters import choose_team, own_key
from ..teams.store import Team, TeamStore, at_service
from ..verification.nodes import check_node_urls
from .app import new_app
from .flush import exit_status
from .options import OfflineOption, RpcOption, TeamNameOption
from .records import showing_records
from .reports.team import projects_in_words, roster_lines
from .reports.verdict import show
from .terminal import (
    JsonOption,
    UrlOption,
    YesOption,
    complain,
    confirm,
    read_secret,
    say,
    say_json,
    say_result,
    warn,
)

command = new_app("Share sessions with a team, so that `--team` works for status, fleet, compare and open.")

ProjectsOption = Annotated[
    list[str] | None, typer.Option("--project", metavar="NAME", help="Share this project. Repeatable.")
]
AllOption = Annotated[bool, typer.Option("--all", help="Share every project, later ones too.")]
NoneOption = Annotated[bool, typer.Option("--none", help="Share no project.")]

_GUEST_KEY = (
    "That key is not this machine's own, so it got none of this machine's sessions, and no setting changed."
)


@command.callback()
def _show_records(context: typer.Context) -> None:
    context.with_resource(showing_records())


@command.command()
def create(
    name: Annotated[str, typer.Argument(help="The team's name. It stays in the log for ever.")],
    member: Annotated[
        str | None, typer.Option(metavar="NAME", help="Your name in the team. Default: your login name.")
    ] = None,
    projects: ProjectsOption = None,
    everything: AllOption = False,
    nothing: NoneOption = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Found a team, with you as its admin. It reads only the projects that you name."""
    settings, chosen = load_settings(url=url), _chosen(projects, everything, nothing) or ()
    key, member = SigningHandler(load_key(settings)), _login_name() if member is None else member
    team = changes.create_team(settings, key, name.strip(), member.strip(), chosen)
    facts = _place(team, key.identity)
    if chosen and chosen != "all":
        _warn_of_unknown_projects(plan_sharing(settings, chosen, "admin"))
    say_result(
        as_json,
        facts,
        f"Founded {facts['name']} ({team.id}) at {team.url}, with {facts['member']} as its admin.",
        f"You share {projects_in_words(facts['projects'])} with the team: `nukez team share` changes that.",
        *_unless_hooks_send(settings, team),
        "Next: `nukez team invite NAME` prints the code to send to a teammate.",
    )


@command.command()
def invite(
    member: Annotated[str, typer.Argument(help="The newcomer's name. A name in use gets a further key.")],
    role: Annotated[
        Role | None,
        typer.Option(
            help="An admin also invites and removes. An agent, as for CI, only shares. "
            "Default: member, or agent for an agent's name."
        ),
    ] = None,
    projects: Annotated[
        list[str] | None,
        typer.Option(
            "--project",
            metavar="NAME",
            help="Suggest that they share this. Default: the projects that you share by name.",
        ),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=7, metavar="N", help="How long the code works.")] = 7,
    team_name: TeamNameOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a code with which one key can join."""
    settings = load_settings()
    key, team = own_key(settings), choose_team(settings, team_name)
    team, member = changes.newest(settings, key, team), member.strip()
    own = _suggestion(settings, team.roster.places[key.identity].projects)
    suggested = _chosen(projects, False, False) or own
    given = role or changes.default_role(team.roster, member)
    code, expires_at = changes.invite(settings, key, team, member, given, suggested, days * 86400)
    if as_json:
        facts = {"team": team.id, "member": member, "role": given, "projects": suggested}
        say_json({"code": code.encode(), **facts, "expires_at": expires_at})
        return
    say(code.encode())
    complain(
        f"Send it to {member} privately: until {minute(expires_at)}, whoever has it can join once as {given}."
    )
    complain(f"They run `nukez team join` and paste it. It suggests sharing {projects_in_words(suggested)}.")
    if is_loopback(team.url):
        complain(f"The team is at {team.url}, which only this machine can reach.")


@command.command()
def join(
    code: Annotated[str, typer.Argument(help="From an admin. Default: pasted, or piped in.")] = "-",
    projects: ProjectsOption = None,
    everything: AllOption = False,
    nothing: NoneOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Join a team, and send it the past sessions of what you share. Default: what the invite suggests."""
    invitation = InviteCode.parse(read_secret(code, "invite code"))
    before = load_settings()
    settings, guest = at_service(before, invitation.url), is_guest_key(before)
    is_new = before.url != invitation.url and not guest
    chosen = _chosen(projects, everything, nothing)
    changes.refuse_excluded(settings, chosen or ())
    key = SigningHandler(load_key(settings))
    team = joining.open_invite(settings, key, invitation)
    member, role, offered = joining.offered_place(team, key, invitation)
    resumed = team.has(key.identity) and offered == "all"
    shared = chosen if chosen is not None else offered if resumed else _suggestion(settings, offered)
    plan = plan_sharing(settings, shared, role)

    _show_offer(before.url if is_new else None, team, f"{member} ({role})", shared, plan)
    if not yes and (before.url != invitation.url or (chosen is None and shared)):
        confirm("Go ahead?", yes, "You have not joined, and nothing was sent.")
    team = joining.join(settings, key, invitation, team, shared)
    if not guest:
        adopt_service(settings, plan, role, is_new=is_new)
    delivery = send_past(settings, team, plan)

    for name in ("NUKEZ_URL", "NUKEZ_LOG_KEY") if is_new else ():
        if os.environ.get(name, "").strip():
            warn(f"{name} is set in this shell, and wins over the team's service: unset it")
    facts = _place(team, key.identity)
    lines = [f"You are in {facts['name']} as {facts['member']} ({facts['role']}).", *delivery.lines()]
    if guest:
        lines.append(_GUEST_KEY)
    elif role != "agent":
        lines += _scope_lines(settings)
        if shared and not hook_health(settings.home, time.time()).hooked:
            lines.append("`nukez hooks install` adds the hooks that send your new sessions.")
    if not shared:
        lines.append("You share nothing yet: name projects with `nukez team share`.")
    if role != "agent":
        lines.append("`nukez status --team` shows how everyone is doing.")
    _finish(facts, lines, delivery, as_json)


def _show_offer(replaced_url: str | None, team: Team, place: str, shared: Projects, plan: Plan) -> None:
    members = sorted({place.member for place in team.roster.places.values() if place.reads_snapshots})
    complain(f"Team      {team.roster.name}, at {team.url}. Its readers now: {', '.join(members)}")
    complain(f"You       {place}")
    if replaced_url:
        complain(f"Service   {team.url} replaces {replaced_url}, and gets what you share.")
    complain(f"Shares    {projects_in_words(shared)}")
    for project, sessions in plan.sent.items():
        complain(f"          {count(sessions, 'past session')} of {project}")


@command.command("list")
def list_(offline: OfflineOption = False, url: UrlOption = None, as_json: JsonOption = False) -> None:
    """Show your teams: each key, its role and what it shares. Exits 4 if a roster couldn't be verified."""
    settings = load_settings(url=url)
    teams, troubles = list_teams(settings, own_key(settings), offline=offline)
    if as_json:
        say_json({"teams": teams, "problems": list(troubles)})
    else:
        for team in teams:
            show(*roster_lines(team))
        if not teams:
            say("You are in no team. `nukez team create NAME` founds one.")
            complain(*troubles)
    raise typer.Exit(EXIT_STATUS["stale"] if troubles or any(team["problems"] for team in teams) else 0)


@command.command()
def share(
    projects: Annotated[
        list[str] | None, typer.Argument(metavar="[PROJECT]...", help="These replace what you shared before.")
    ] = None,
    everything: AllOption = False,
    nothing: NoneOption = False,
    team_name: TeamNameOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose what the team reads of your locker. Alone, it shows that."""
    settings = load_settings()
    key, team = own_key(settings), choose_team(settings, team_name, former=True)
    settings, delivery = at_service(settings, team.url), Delivery()
    # A team that was left before a rotation knows only a former key.
    keys = [key.identity, *reversed(FormerKeys(settings.home).of(key.identity))]
    identity = next(each for each in keys if each in team.roster.places)
    if (chosen := _chosen(projects, everything, nothing)) is None:
        team = changes.newest(settings, key, team)
        shared, beyond = changes.shared_by(settings, identity, team), former_shares(settings, key, team)
    else:
        if identity == key.identity:
            team = changes.share(settings, key, team, chosen)
        beyond = narrow_former_shares(settings, key, team, chosen)
        shared = chosen if identity == key.identity else changes.shared_by(settings, identity, team)
        if chosen != "all" and team.has(key.identity):
            plan = plan_sharing(settings, chosen, team.roster.places[key.identity].role)
            delivery = send_past(settings, team, plan)
            _warn_of_unknown_projects(plan)
    facts = _place(team, identity) | {"projects": shared, "of_former_keys": beyond}
    lines = [f"You share {projects_in_words(shared)} with {facts['name']}.", *delivery.lines()]
    lines += [
        f"Your former key {former} still shares {projects_in_words(of)}." for former, of in beyond.items()
    ]
    if beyond and chosen is not None:
        complain(
            "nukez: this machine has no way to act for a former key: run this with NUKEZ_KEY_FILE set to it"
        )
    if chosen and is_guest_key(settings):
        lines.append(_GUEST_KEY)
    elif chosen and team.roster.places[identity].role != "agent":
        lines += _unless_hooks_send(settings, team) or (_scope_lines(settings) if chosen == "all" else [])
    _finish(facts, lines, delivery, as_json, failed=bool(beyond) and chosen is not None)


@command.command()
def remove(
    member: Annotated[
        str, typer.Argument(help="A member's name, for all their keys and invites; or one key.")
    ],
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Also hide, for good, what they sent from this date on (UTC)."),
    ] = None,
    rpc: RpcOption = None,
    yes: YesOption = False,
    team_name: TeamNameOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take a member out of the team, or withdraw their invite."""
    settings, moment = load_settings(), None if since is None else parse_time(since, "--since")
    check_node_urls(rpc or ())
    key, team = own_key(settings), choose_team(settings, team_name)
    settings = at_service(settings, team.url)
    team = changes.newest(settings, key, team)
    keys = changes.keys_to_remove(team, member.strip(), own=key.identity)
    cutoff = None if moment is None else logged_before(settings, moment, rpc or ())
    if cutoff is not None:
        hidden = sessions_hidden(settings, key, team, keys, cutoff)
        complain(f"The team would lose {count(hidden.total(), 'session')} of {member}, sent since {since}:")
        for project, sessions in sorted(hidden.items()):
            complain(f"  {sessions:>6}  {project}")
        confirm(f"Remove {member}, and hide those for good?", yes, "Nobody was removed.")
    for each in keys:
        team = changes.remove(settings, key, team, each, cutoff)
    places = team.roster.places
    removed = [{"key": each, "cutoff": places[each].cutoff} for each in keys if each in places]
    facts = {"team": team.id, "removed": removed, "invites": [each for each in keys if each not in places]}
    say_result(as_json, facts, *(_removal_line(team, each) for each in keys))


def _removal_line(team: Team, key: str) -> str:
    if not (place := team.roster.places.get(key)):
        return f"Withdrew an invite for {team.roster.invites[key].member}."
    kept = f"The team ignores what it sent from entry {place.cutoff} of the log on."
    return f"Removed {place.member}'s key {key}. {kept}"


@command.command()
def leave(
    forget: Annotated[
        bool,
        typer.Option("--forget", help="Only drop the team from this machine, as when its service is gone."),
    ] = False,
    team_name: TeamNameOption = None,
    as_json: JsonOption = False,
) -> None:
    """Leave a team. This key can't join it again."""
    settings = load_settings()
    key, team = own_key(settings), choose_team(settings, team_name, offline=forget, former=True)
    if forget:
        TeamStore(settings.home).forget(team.id)
    else:
        changes.leave(settings, key, team)
    if as_json:
        say_json({"team": team.id, "left": not forget, "forgotten": forget})
    elif forget:
        say(f"This machine has forgotten {team.roster.name}. Its service was not told.")
    else:
        say(f"You have left {team.roster.name}. It still reads what you shared until now:")
        say(f"`nukez team share --none --team-name {team.id}` ends that too.")


def _chosen(projects: list[str] | None, everything: bool, nothing: bool) -> Projects | None:
    if bool(projects) + everything + nothing > 1:
        raise InputError("name projects, or give --all or --none, but only one of those")
    if everything:
        return "all"
    return tuple(sorted(set(map(check_name, projects or ())))) if projects or nothing else None


def _suggestion(settings: Settings, projects: Projects) -> Projects:
    """An invite suggests projects by name. To share all of them is for their owner to say, with --all."""
    return () if projects == "all" else changes.without_excluded(settings, projects)


def _unless_hooks_send(settings: Settings, team: Team) -> list[str]:
    if team.url == load_settings().url and Consent(settings).given:
        return []
    return [f"Your hooks send no session to that service until you run `nukez init --url {team.url}`."]


def _scope_lines(settings: Settings) -> list[str]:
    if (scope := Consent(settings).scope) is None:
        return []
    sent = f"only {projects_in_words(sorted(scope))}" if scope else "nothing"
    return [
        f"This machine sends that service {sent}, even with "
        f"`nukez run` or `--attest`. `nukez init --url {settings.url}` sends all, and shares no more."
    ]


def _warn_of_unknown_projects(plan: Plan) -> None:
    for project in (project for project, sessions in plan.sent.items() if not sessions):
        warn(f"this machine has no session of {project}: is that the project's name?")


def _login_name() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    raise InputError("give your name in the team with --member")


def _place(team: Team, identity: str) -> dict[str, Any]:
    place = team.roster.places[identity]
    named = {"team": team.id, "name": team.roster.name, "url": team.url}
    return named | {"member": place.member, "role": place.role, "key": identity, "projects": place.projects}


def _finish(
    facts: dict[str, Any], lines: list[str], delivery: Delivery, as_json: bool, *, failed: bool = False
) -> None:
    """Exits as `nukez flush` does."""
    sent = {"delivered": delivery.delivered, "error": delivery.error and str(delivery.error)}
    say_result(as_json, facts | sent, *lines)
    raise typer.Exit(1 if failed else exit_status(delivery))
