"""Giving a new key the places that an old one has in teams."""

from collections.abc import Sequence

from nukez_protocol import Signer
from nukez_protocol.invites import InviteCode
from nukez_protocol.records import Projects

from ..errors import InputError, ignoring
from ..home.settings import Settings
from .changes import invite, remove, without_excluded
from .joining import join, open_invite
from .rosters import connect, discover, read_if_allowed
from .store import Team, TeamStore

_INVITE_SECONDS = 3600


def move_places(settings: Settings, old: Signer, new: Signer, codes: Sequence[InviteCode] = ()) -> list[str]:
    """Put `new` in each team of `old` at this service, sharing the same, and remove `old`.

    Returns the teams' names. An admin invites its own new key. Any other key needs an admin's invite
    among `codes`. Without one this raises `InputError`, which says whom to ask, before anything is changed.
    It is safe to repeat.
    """
    teams, given = _teams_of(settings, old), {code.team: code for code in codes}
    for team in teams:
        place = team.roster.places[old.identity]
        if not (place.is_admin or team.has(new.identity) or team.id in given):
            whom = " or ".join(sorted({team.roster.places[key].member for key in team.admins}))
            raise InputError(
                f"the new key needs an invite to the team {team.roster.name}: ask {whom} "
                f"to invite {place.member} as {place.role}, and give the code with --invite"
            )
    present = {team.id for team in teams}
    names = regain_places(settings, old, new, [code for code in codes if code.team not in present])
    for team in teams:
        place = team.roster.places[old.identity]
        if not team.has(new.identity):
            code = (
                given.get(team.id)
                or invite(settings, old, team, place.member, place.role, (), _INVITE_SECONDS)[0]
            )
            _succeed(settings, old, new, code, open_invite(settings, new, code))
        remove(settings, old, team, old.identity)
    return [*names, *(team.roster.name for team in teams)]


def regain_places(settings: Settings, old: Signer, new: Signer, codes: Sequence[InviteCode]) -> list[str]:
    """The same for teams in which `old` can no longer act, since it was removed or has retired."""
    advice = "leave it out, and give it to `nukez team join` afterwards"
    invited = []
    for code in codes:
        if code.url != settings.url:
            raise InputError(f"an invite is for another service, {code.url}: {advice}")
        team = open_invite(settings, new, code)
        if old.identity not in team.roster.places:
            raise InputError(f"an invite is to {team.roster.name}, which your key was never in: {advice}")
        invited.append((code, team))
    for code, team in invited:
        if not team.has(new.identity):
            _succeed(settings, old, new, code, team)
    return [team.roster.name for _, team in invited]


def shares_to_move(settings: Settings, key: Signer) -> dict[str, Projects]:
    """By each team's name, what a new key would share. A thief may have changed that, so show it first."""
    with ignoring("key_retired"):
        return {
            team.roster.name: without_excluded(settings, team.roster.places[key.identity].projects)
            for team in _teams_of(settings, key)
        }
    return {}


def _teams_of(settings: Settings, key: Signer) -> list[Team]:
    """Those at this service that the key is in now."""
    with connect(settings) as client:
        discover(client, settings, key)
        kept = [
            team
            for team in TeamStore(settings.home).teams()
            if team.url == settings.url and team.has(key.identity)
        ]
        current = [read_if_allowed(client, settings, team.id, key) for team in kept]
    return [team for team in current if team and team.has(key.identity)]


def _succeed(settings: Settings, old: Signer, new: Signer, code: InviteCode, team: Team) -> None:
    join(settings, new, code, team, without_excluded(settings, team.roster.places[old.identity].projects))
