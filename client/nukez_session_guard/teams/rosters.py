"""Reading a roster from a service that may lie, and finding the teams that a key is in."""

import os
import time

from nukez_protocol import ProtocolError, Signer, locker_id
from nukez_protocol.records import Found, Join, Retire
from nukez_protocol.roster import build_roster
from nukez_protocol.tokens import sign_team_token

from ..errors import InputError, ServiceError, VerificationError, ignoring
from ..home.settings import Settings
from ..locker.fetching import has_service
from ..locker.former_keys import FormerKeys
from ..locker.records import SignedRecords, read_records
from ..service.client import ServiceClient
from ..signing.handler import SigningHandler, require_key
from ..verification.trust import Pins
from .store import Team, TeamStore

PATIENCE_SECONDS = 30.0
SHUT_OUT = ("not_a_member", "key_retired")  # the codes with which a service keeps a key from a roster
_NO_TEAM = "you are in no team: run `nukez team create NAME`, or `nukez team join CODE` with an invite"


def connect(settings: Settings) -> ServiceClient:
    return ServiceClient(settings.service_url(), timeout=30, patience=PATIENCE_SECONDS)


def team_token(signer: Signer, url: str, team_id: str, seconds: int = 3600) -> str:
    now = int(time.time())
    return sign_team_token(signer, url, team_id, now, now + seconds)


def read_roster(client: ServiceClient, settings: Settings, team_id: str, signer: Signer) -> Team:
    """Fetch, verify and keep a team's roster. It must go on from the one that this machine kept before."""
    # Read first: what another process keeps while we ask may rightly be ahead of our answer.
    kept = TeamStore(settings.home).get(team_id)
    log_key = str(Pins(settings).current_key(client))
    try:
        records = tuple(read_records(client, settings, team_id, team_token(signer, client.url, team_id)))
    except ServiceError as error:
        if error.code in SHUT_OUT and kept and kept.has(signer.identity):
            TeamStore(settings.home).forget_sessions(team_id)  # They are no longer this key's to read.
        raise
    if kept and len(records) < len(kept.records):
        raise VerificationError(
            "consistency",
            f"the roster went backwards: {client.url} shows {len(records)} of the team's records, "
            f"after it showed {len(kept.records)}",
        )
    try:
        roster = build_roster(records)
    except ProtocolError as error:
        raise VerificationError("roster", f"{client.url} sent records that break a rule: {error}") from None
    if roster.team_id != team_id:
        raise VerificationError("roster", f"{client.url} sent the records of another team")
    for old, new in zip(kept.records if kept else (), records, strict=False):
        # Only a new log may hold a record at another index. A removal's index is its cutoff.
        if old.record != new.record or (kept and kept.log_key == log_key and old.log_index != new.log_index):
            raise VerificationError(
                "consistency", f"the roster has forked: {client.url} shows other records than it did before"
            )
    team = Team(client.url, log_key, records, roster)
    if team != kept:
        # Ours are kept here too, in case the command that sent one was killed before its answer came.
        SignedRecords(settings).save(each.record for each in records if each.record.signer == signer.identity)
        TeamStore(settings.home).save(team)
    return team


def read_if_allowed(client: ServiceClient, settings: Settings, team_id: str, signer: Signer) -> Team | None:
    """As `read_roster`, but None if the service says that the key is not in the team."""
    with ignoring("not_a_member"):
        return read_roster(client, settings, team_id, signer)
    return None


def read_retired(client: ServiceClient, settings: Settings, team_id: str, signer: Signer) -> frozenset[str]:
    """The team's keys that have retired, each by its own verified record."""
    listed = read_records(client, settings, team_id, team_token(signer, client.url, team_id), "retirements")
    return frozenset(record.signer for record, *_ in listed if isinstance(record.act, Retire))


def discover(client: ServiceClient, settings: Settings, signer: Signer) -> None:
    """Keep the teams that the key founded or joined at this service, from any machine."""
    store, token = TeamStore(settings.home), SigningHandler(signer).read_token(client.url)
    for record, *_ in read_records(client, settings, locker_id(signer.identity), token):
        if record.team_id and isinstance(record.act, Found | Join) and not store.get(record.team_id):
            read_if_allowed(client, settings, record.team_id, signer)


def own_key(settings: Settings) -> SigningHandler:
    return require_key(settings, _NO_TEAM)


def choose_team(settings: Settings, name: str | None, *, offline: bool = False, former: bool = False) -> Team:
    """The key's only team, or the one with this name or id.

    With `former`, the key may have left the team, or only a key that it replaced may have been in it.
    """
    key, store = own_key(settings), TeamStore(settings.home)
    name = name or os.environ.get("NUKEZ_TEAM", "").strip() or None

    def matching() -> list[Team]:
        teams = [team for team in store.teams() if name in (None, team.id, team.roster.name)]
        present = [team for team in teams if team.has(key.identity)]
        keys = {key.identity, *FormerKeys(settings.home).of(key.identity)} if former else set()
        return present or [team for team in teams if keys & team.roster.places.keys()]

    if not (teams := matching()) and not offline and has_service(settings):
        with connect(settings) as client:
            discover(client, settings, key)
        teams = matching()
    if len(teams) == 1:
        return teams[0]
    known = teams or [team for team in store.teams() if team.has(key.identity)]
    if not known:
        raise InputError(_NO_TEAM)
    choices = ", ".join(f"{team.roster.name} ({team.id})" for team in known)
    problem = "you are in several teams" if teams else f"you are in no team called {name!r}"
    raise InputError(f"{problem}: give --team-name or NUKEZ_TEAM one of {choices}")
