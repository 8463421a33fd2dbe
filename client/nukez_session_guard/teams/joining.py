"""Joining a team with an invite code. Each step can be repeated, so a second run finishes a first."""

from functools import partial

from nukez_protocol import LogKey, Signer
from nukez_protocol.invites import InviteCode, sign_join_proof
from nukez_protocol.records import Join, Projects, Role

from ..errors import InputError
from ..home.settings import Settings
from ..service.client import ServiceClient
from ..verification.trust import Pins, advertised_keys
from .changes import change, refuse_excluded, share
from .rosters import connect, read_if_allowed
from .store import Team, at_service

_SPENT = "this invite has been used or withdrawn, or has expired: ask an admin for a new one"


def open_invite(settings: Settings, signer: Signer, code: InviteCode) -> Team:
    """The team that the code leads to. It pins the service's keys, and sends nothing but tokens."""
    settings = at_service(settings, code.url)
    with connect(settings) as client:
        _pin(client, settings, LogKey.parse(code.log_key))
        # The invite's key stops working once it has been used, and our own starts to.
        for reader in (code.key, signer):
            if not (team := read_if_allowed(client, settings, code.team, reader)):
                continue
            if team.has(signer.identity):
                return team
            if signer.identity in team.roster.places:
                raise InputError(
                    "this key has left that team, and a key joins only once: get a new one with "
                    "`nukez key rotate`, then join"
                )
            if (invite := team.roster.invites.get(code.key.identity)) and not invite.ended:
                return team
    raise InputError(_SPENT)


def offered_place(team: Team, signer: Signer, code: InviteCode) -> tuple[str, Role, Projects]:
    """The name, the role and the projects to share. A second run keeps what the first one shared."""
    if place := team.roster.places.get(signer.identity):
        return place.member, place.role, place.projects
    invite = team.roster.invites[code.key.identity]
    return invite.member, invite.role, code.projects


def join(settings: Settings, signer: Signer, code: InviteCode, team: Team, projects: Projects) -> Team:
    """`team` is from `open_invite`. For a key that is in it already, this only sets what it shares."""
    if team.has(signer.identity):
        return share(settings, signer, team, projects)
    refuse_excluded(settings, projects)
    proof = sign_join_proof(code.key, team.id, signer.identity)
    draft = partial(Join, invite=code.key.identity, proof=proof, projects=projects)
    return change(settings, signer, team, lambda _: draft, reader=code.key)


def _pin(client: ServiceClient, settings: Settings, invited: LogKey) -> None:
    """An invite may introduce a service that we have never met. It never changes what we already trust."""
    pins = Pins(settings)
    if trusted := pins.log_keys(client.url):
        if invited not in trusted:
            fix = "unset NUKEZ_LOG_KEY" if pins.named_key else f"run `nukez trust {client.url}`"
            raise InputError(
                f"the invite names the log key {invited}, which is not the one that you trust for "
                f"{client.url}: if its operator confirms the new key, {fix}, then join"
            )
        return
    document = client.well_known()
    Pins(settings, str(invited)).require_trusted(client.url, document)
    known = [pin.key for pin in pins.log_pins()]
    for key in advertised_keys(client.url, document):
        if key not in known and any(each.origin == key.origin for each in known):
            raise InputError(
                f"{client.url} has another key for the log {key.origin} than the one that you trust: "
                f"if its operator confirms that, run `nukez trust {client.url}`, then join"
            )
    pins.accept(client.url, document)
