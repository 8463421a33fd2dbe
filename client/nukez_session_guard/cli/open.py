import html
import webbrowser
from typing import Annotated
from urllib.parse import urlencode

import typer

from nukez_protocol.limits import MAX_TOKEN_SECONDS

from ..errors import InputError, ServiceError
from ..history import History
from ..home.files import write_file
from ..home.settings import Settings, load_settings
from ..locker.fetching import has_service
from ..locker.streams import Streams
from ..ownership.heirs import former_tokens
from ..service.client import ServiceClient
from ..sessions import catalog
from ..signing.handler import SigningHandler
from ..signing.keys import find_key
from ..teams.rosters import choose_team, connect, own_key, read_roster, team_token
from ..teams.store import at_service
from ..verdicts.survey import judge, name_sessions
from .options import TeamNameOption, TeamOption
from .scan import reading_progress
from .terminal import JsonOption, UrlOption, complain, say, say_json


class _NothingSentError(InputError):
    """The dashboard would be empty, though this machine may have sessions to show."""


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
    """See your sessions as charts in the browser, or your team's.

    It opens the service's dashboard. With no service, it writes an offline report and opens that.
    """
    settings = load_settings(url=url)
    if of_team or team_name:
        link, opens = _team_link(settings, team_name, project, hours * 3600), "what your team shares"
    else:
        link_only = print_only or as_json
        try:
            link, opens = _locker_link(settings, project, hours * 3600, link_only), "your locker"
        except (_NothingSentError, ServiceError) as error:
            if link_only or _is_refusal(error):
                raise
            _open_report(settings, project, error)
            return
    if as_json:
        say_json({"url": link})
    elif not print_only and _open_privately(settings, link):
        say(f"Opened {link.partition('#')[0]} in your browser. If you don't see it, use --print.")
    else:
        say(link)
        complain(f"Anyone who has this link can read {opens} for {hours} h.")


def _open_privately(settings: Settings, link: str) -> bool:
    """Other users can read a browser's arguments, so it gets a private file that leads on to the link."""
    path, target = settings.home.absolute() / "dashboard.html", html.escape(link)
    page = f'<meta http-equiv="refresh" content="0;url={target}"><a href="{target}">Open the dashboard</a>'
    write_file(path, f'<!doctype html><meta charset="utf-8"><title>NukezAgent</title>{page}'.encode())
    return webbrowser.open(path.as_uri())


def _is_refusal(error: Exception) -> bool:
    """A service that turns this key away is there, and what it says must not be passed over."""
    return isinstance(error, ServiceError) and error.code is not None and error.status in (401, 403)


def _open_report(settings: Settings, project: str | None, reason: Exception) -> None:
    from .reports.html import html_report

    with reading_progress() as progress:
        sessions = name_sessions(settings, History(settings.home).update_all(None, progress).sessions)
    if not (record := catalog.own(settings, transcripts=sessions)):
        raise InputError(f"there is nothing to show: no agent's history was found, and {reason}")
    catalog.check_projects_known([project] if project else [], {each.project for each in record})
    if has_service(settings):
        complain(f"Showing this machine's own history, because {reason}")
    path = settings.home.absolute() / "report.html"
    write_file(path, html_report(settings, judge(settings, record, sessions))[0].encode())
    if webbrowser.open(path.as_uri() + (f"#{urlencode({'project': project})}" if project else "")):
        say(f"Opened the offline report, {path}, in your browser.")
    else:
        say(f"Wrote the offline report. Open it in a browser: {path}")


def _locker_link(settings: Settings, project: str | None, seconds: int, even_if_empty: bool) -> str:
    key = find_key(settings)
    if key is None:
        raise _NothingSentError(
            "there is no key here yet, so nothing was sent for a dashboard to show: run `nukez init`"
        )
    signer = SigningHandler(key)
    token = signer.read_token(settings.service_url(), seconds)
    # Asking first turns a service that is down, or that refuses the token, into a line here.
    with ServiceClient(settings.service_url()) as client:
        listed = {each.project_id for each in client.projects(signer.locker_id, token)}
    tokens = former_tokens(settings, key.identity, seconds)
    if not (all(tokens) or even_if_empty or any(project in (None, name) for name in listed)):
        raise _NothingSentError("your earlier keys signed all of it, and their lockers can't be opened here")
    known = listed.union(Streams(settings).projects(key.identity) if tokens else ())
    catalog.check_projects_known([project] if project else [], known)
    former = ",".join(each or "-" for each in tokens)  # a dash makes the page say that it lacks a key
    return _link(settings.url, token=token, locker=signer.locker_id, former=former, project=project)


def _team_link(settings: Settings, name: str | None, project: str | None, seconds: int) -> str:
    key, team = own_key(settings), choose_team(settings, name)
    catalog.check_may_read(team, key.identity)
    settings, token = at_service(settings, team.url), team_token(key, team.url, team.id, seconds)
    with connect(settings) as client:
        read_roster(client, settings, team.id, key)
        known = {each.project_id for each in client.projects(team.id, token)}
    catalog.check_projects_known([project] if project else [], known)
    return _link(team.url, token=token, project=project)


def _link(url: str, **fragment: str | None) -> str:
    return f"{url}/dashboard#{urlencode({name: value for name, value in fragment.items() if value})}"
