"""What a team reads of the keys that the present one has replaced."""

from nukez_protocol.records import Projects

from ..errors import ignoring
from ..home.settings import Settings
from ..locker.erasures import Erasures
from ..locker.former_keys import FormerKeys
from ..signing.handler import SigningHandler
from ..teams import changes
from ..teams.rosters import SHUT_OUT, connect
from ..teams.store import Team
from .heirs import lines_by_key


def former_shares(settings: Settings, key: SigningHandler, team: Team) -> dict[str, Projects]:
    """What each former key shares with the team, if anything."""
    with connect(settings) as client, ignoring(*SHUT_OUT):
        Erasures(settings).learn(client, key)  # a new machine hears of former keys from these records
    formers = [each for each in FormerKeys(settings.home).of(key.identity) if each in team.roster.places]
    return {each: shared for each in formers if (shared := changes.shared_by(settings, each, team))}


def narrow_former_shares(
    settings: Settings, key: SigningHandler, team: Team, projects: Projects
) -> dict[str, Projects]:
    """Have former keys share nothing beyond `projects`. Returns those that still do, and what they share."""
    shares, out_of_reach = former_shares(settings, key, team), {}
    lines = lines_by_key(settings, key.identity)
    for former, shared in shares.items():
        if lines[former]:
            team = changes.share(settings, key, team, projects, lines[former])
        elif changes.kept_of(shared, projects) != shared:
            out_of_reach[former] = shared
    return out_of_reach
