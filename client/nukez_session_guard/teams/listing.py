"""The teams that a key is in, each with its verified roster."""

import time
from dataclasses import replace
from typing import Any

from nukez_protocol import Signer

from ..home.settings import Settings
from ..locker.fetching import attempt, has_service
from ..service.client import ServiceClient
from .rosters import discover, read_retired, read_roster
from .store import Team, TeamStore, at_service

_READ_SECONDS = 120.0


def list_teams(
    settings: Settings, key: Signer, *, offline: bool
) -> tuple[list[dict[str, Any]], tuple[str, ...]]:
    """Each team as plain data, and why teams that the key joined elsewhere may be missing."""

    asks = not offline and has_service(settings)
    troubles = (
        attempt(settings, _READ_SECONDS, lambda client: discover(client, settings, key)).warnings
        if asks
        else ()
    )
    teams = [team for team in TeamStore(settings.home).teams() if team.has(key.identity)]
    return [_describe(settings, key, team, offline) for team in teams], troubles


def _describe(settings: Settings, key: Signer, team: Team, offline: bool) -> dict[str, Any]:
    remote = at_service(settings, team.url)

    def read(client: ServiceClient) -> None:
        nonlocal team
        team = read_roster(client, remote, team.id, key)
        team = replace(team, roster=replace(team.roster, retired=read_retired(client, remote, team.id, key)))

    problems = () if offline else attempt(remote, _READ_SECONDS, read).warnings
    roster, now = team.roster, time.time()
    keys = [
        {
            "member": place.member,
            "role": place.role,
            "key": identity,
            "you": identity == key.identity,
            "projects": place.projects,
            "cutoff": place.cutoff,
            "retired": identity in roster.retired,
        }
        for identity, place in sorted(
            roster.places.items(), key=lambda pair: (pair[1].removed, pair[1].member)
        )
    ]
    invites = [
        {"member": invite.member, "role": invite.role, "key": identity, "expires_at": invite.expires_at}
        for identity, invite in roster.invites.items()
        if roster.is_open(identity, now)
    ]
    named = {"id": team.id, "name": roster.name, "url": team.url}
    return named | {"problems": list(problems), "keys": keys, "invites": invites}
