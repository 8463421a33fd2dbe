"""Giving a new key the places that an old one has in teams."""

from collections.abc import Sequence

from nukez_protocol import Signer
from nukez_protocol.invites import InviteCode

from ..errors import InputError
from ..home.settings import Settings
from .changes import invite, remove, without_excluded
from .joining import join, open_invite
from .rosters import connect, discover, read_if_allowed
from .store import TeamStore

_INVITE_SECONDS = 3600


def move_places(settings: Settings, old: Signer, new: Signer, codes: Sequence[InviteCode] = ()) -> list[str]:
    """Put `new` in each team of `old` at this service, sharing the same, and remove `old`.

    Returns the teams' names. An admin invites its own new key. Any other key needs an admin's invite
    among `codes`. Without one this raises `InputError`, which says whom to ask, before anything is changed.
    It is safe to repeat.
    """
    with connect(settings) as client:
        discover(client, settings, old)
        kept = [
            team
            for team in TeamStore(settings.home).teams()
            if team.url == settings.url and team.has(old.identity)
        ]
        current = [read_if_allowed(client, settings, team.id, old) for team in kept]
    teams = [team for team in current if team and team.has(old.identity)]
    given = {code.team: code for code in codes}
    for team in teams:
        place = team.roster.places[old.identity]
        if not (place.is_admin or team.has(new.identity) or team.id in given):
            admins = {each.member for each in team.roster.places.values() if each.is_admin}
            whom = " or ".join(sorted(admins))
            raise InputError(
                f"the new key needs an invite to the team {team.roster.name}: ask {whom} "
                f"to invite {place.member} as {place.role}, and give the code with --invite"
            )
    for team in teams:
        place = team.roster.places[old.identity]
        if not team.has(new.identity):
            code = (
                given.get(team.id)
                or invite(settings, old, team, place.member, place.role, (), _INVITE_SECONDS)[0]
            )
            join(
                settings,
                new,
                code,
                open_invite(settings, new, code),
                without_excluded(settings, place.projects),
            )
        remove(settings, old, team, old.identity)
    return [team.roster.name for team in teams]
