import webbrowser
from typing import Annotated
from urllib.parse import urlencode

import typer

from nukez_protocol.documents import Project
from nukez_protocol.limits import MAX_TOKEN_SECONDS

from ..errors import InputError
from ..home.settings import Settings, load_settings
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler
from ..signing.keys import find_key
from ..teams.rosters import choose_team, connect, own_key, read_roster, team_token
from ..teams.store import at_service
from ..teams.view import check_may_read
from .team_options import TeamNameOption, TeamOption
from .terminal import JsonOption, UrlOption, complain, say, say_json

_PROJECTS_NAMED = 10


def command(
    project: Annotated[str | None, typer.Option(metavar="NAME", help="The project to show first.")] = None,
    hours: Annotated[
        int, typer.Option(min=1, max=MAX_TOKEN_SECONDS // 3600, metavar="N", help="How long the link works.")
    ] = 12,
    print_only: Annotated[bool, typer.Option("--print", help="Print the link, and open no browser.")] = False,
    of_team: TeamOption = False,
    team_name: TeamNameOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open your locker's dashboard in the browser, or your team's."""
    settings = load_settings(url=url)
    if of_team or team_name:
        link, opens = _team_link(settings, team_name, project, hours * 3600), "what your team shares"
    else:
        link, opens = _locker_link(settings, project, hours * 3600), "your locker"
    if as_json:
        say_json({"url": link})
    elif not print_only and webbrowser.open(link):
        say(f"Opened {link.partition('#')[0]} in your browser. If you don't see it, use --print.")
    else:
        say(link)
        complain(f"Anyone who has this link can read {opens} for {hours} h.")


def _locker_link(settings: Settings, project: str | None, seconds: int) -> str:
    key = find_key(settings)
    if key is None:
        raise InputError("there is no key here yet, so no locker to show: run `nukez init`")
    signer = SigningHandler(key)
    token = signer.read_token(settings.service_url(), seconds)
    # Asking first turns a service that is down, or that refuses the token, into a line here.
    with ServiceClient(settings.service_url()) as client:
        _check_project(project, client.projects(signer.locker_id, token), "locker")
    return _link(settings.url, token=token, locker=signer.locker_id, project=project)


def _team_link(settings: Settings, name: str | None, project: str | None, seconds: int) -> str:
    key, team = own_key(settings), choose_team(settings, name)
    check_may_read(team, key.identity)
    settings, token = at_service(settings, team.url), team_token(key, team.url, team.id, seconds)
    with connect(settings) as client:
        read_roster(client, settings, team.id, key)
        _check_project(project, client.projects(team.id, token), "team")
    return _link(team.url, token=token, project=project)


def _check_project(project: str | None, listed: list[Project], owner: str) -> None:
    names = list(dict.fromkeys(each.project_id for each in listed))
    if project and project not in names:
        known = ", ".join(names[:_PROJECTS_NAMED]) + (", …" if len(names) > _PROJECTS_NAMED else "")
        raise InputError(f"the {owner} has no project named {project}; it has {known or 'none yet'}")


def _link(url: str, **fragment: str | None) -> str:
    return f"{url}/dashboard#{urlencode({name: value for name, value in fragment.items() if value})}"
