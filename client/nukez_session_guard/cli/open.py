import webbrowser
from typing import Annotated
from urllib.parse import urlencode

import typer

from nukez_protocol.limits import MAX_TOKEN_SECONDS

from ..errors import InputError
from ..home.settings import Settings, load_settings
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler
from ..signing.keys import find_key
from .terminal import JsonOption, UrlOption, complain, say, say_json

_PROJECTS_NAMED = 10


def command(
    project: Annotated[str | None, typer.Option(metavar="NAME", help="The project to show first.")] = None,
    hours: Annotated[
        int, typer.Option(min=1, max=MAX_TOKEN_SECONDS // 3600, metavar="N", help="How long the link works.")
    ] = 12,
    print_only: Annotated[bool, typer.Option("--print", help="Print the link, and open no browser.")] = False,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open your locker's dashboard in the browser."""
    settings = load_settings(url=url)
    link = _signed_link(settings, project, hours * 3600)
    if as_json:
        say_json({"url": link})
    elif not print_only and webbrowser.open(link):
        say(f"Opened {settings.url}/dashboard in your browser. If you don't see it, use --print.")
    else:
        say(link)
        complain(f"Anyone who has this link can read your locker for {hours} h.")


def _signed_link(settings: Settings, project: str | None, seconds: int) -> str:
    key = find_key(settings)
    if key is None:
        raise InputError("there is no key here yet, so no locker to show: run `nukez init`")
    signer = SigningHandler(key)
    token = signer.read_token(settings.service_url(), seconds)
    # Asking first turns a service that is down, or that refuses the token, into a line here.
    with ServiceClient(settings.service_url()) as client:
        names = [each.project_id for each in client.projects(signer.locker_id, token)]
    if project and project not in names:
        known = ", ".join(names[:_PROJECTS_NAMED]) + (", …" if len(names) > _PROJECTS_NAMED else "")
        raise InputError(f"the locker has no project named {project}; it has {known or 'none yet'}")
    fragment = {"token": token, "locker": signer.locker_id} | ({"project": project} if project else {})
    return f"{settings.url}/dashboard#{urlencode(fragment)}"
