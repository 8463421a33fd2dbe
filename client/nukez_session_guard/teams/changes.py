"""Founding a team and changing its roster. Each change is one signed record."""

import random
import secrets
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from msgspec import UNSET

from nukez_protocol import ProtocolError, Signer
from nukez_protocol.heirs import Line
from nukez_protocol.invites import InviteCode
from nukez_protocol.limits import MAX_INTEGER, MAX_INVITE_SECONDS
from nukez_protocol.records import Found, Invite, Projects, Remove, Role, Share, TeamAct, sign_record
from nukez_protocol.roster import ONLY_NARROWS, LoggedRecord, Roster, build_roster
from nukez_protocol.signatures import Ed25519Key

from ..errors import InputError, ServiceError, VerificationError, ignoring
from ..history.exclusions import Exclusions
from ..home.settings import Settings
from ..locker.records import SignedRecords, send_record
from ..verification.trust import Pins
from .rosters import SHUT_OUT, connect, discover, read_roster
from .store import Team, TeamStore, at_service

Draft = Callable[[str, str, str], TeamAct]
"""An act that lacks its first fields: the audience, the team and the previous record."""

_ATTEMPTS = 20
_CLOCK_SKEW_SECONDS = 900  # The service refuses an invite that lasts too long by its own clock.


def create_team(settings: Settings, signer: Signer, name: str, member: str, projects: Projects) -> Team:
    refuse_excluded(settings, projects)
    record = sign_record(Found(settings.url, name, member, projects, secrets.token_hex(16)), signer)
    with connect(settings) as client:
        discover(client, settings, signer)  # This finds one whose founding was cut short, too.
        for other in TeamStore(settings.home).teams():
            if other.roster.name == name and other.has(signer.identity):
                raise InputError(f"you are in a team called {name} already ({other.id}): choose another name")
        logged = send_record(client, settings, record)
        team = Team(client.url, str(Pins(settings).current_key(client)), (logged,), build_roster([logged]))
    TeamStore(settings.home).save(team)
    return team


def invite(
    settings: Settings,
    signer: Signer,
    team: Team,
    member: str,
    role: Role,
    projects: Projects,
    seconds: float,
) -> tuple[InviteCode, int]:
    """Returns the code to send, and when it expires. `projects` are only a suggestion to the newcomer."""
    refuse_excluded(settings, projects)
    key = Ed25519Key()
    expires_at = int(time.time() + min(seconds, MAX_INVITE_SECONDS - _CLOCK_SKEW_SECONDS))
    draft = partial(Invite, key=key.identity, member=member, role=role, expires_at=expires_at)
    team = change(settings, signer, team, lambda _: draft)
    return InviteCode(team.url, team.log_key, team.id, key.secret, projects), expires_at


def share(settings: Settings, signer: Signer, team: Team, projects: Projects, line: Line = ()) -> Team:
    """Replace what the key shares. One that was removed or has retired may still share less.

    With `line`, it takes from a former key's share whatever is not among `projects`.
    """
    refuse_excluded(settings, projects)
    owner = line[0].key if line else signer.identity

    def after(shared: Projects) -> Projects:
        return kept_of(shared, projects) if line else projects

    def draft(shared: Projects) -> Draft:
        return partial(Share, projects=after(shared), line=line or UNSET)

    def unless_shared(roster: Roster) -> Draft | None:
        shared = roster.places[owner].projects
        return None if after(shared) == shared else draft(shared)

    with ignoring(*SHUT_OUT):
        return change(settings, signer, team, unless_shared)
    known = shared_by(settings, owner, team)
    try:  # It is sent even if it seems to change nothing: a thief may have shared more since we last read.
        _send_blind(at_service(settings, team.url), signer, team, draft(known))
    except ServiceError as error:
        is_no_less = error.code == "key_retired" or ONLY_NARROWS in str(error)
        if not (is_no_less and after(known) in (known, ())):
            raise
    return team


def kept_of(shared: Projects, wanted: Projects) -> Projects:
    """The projects that are in both."""
    if wanted == "all":
        return shared
    return wanted if shared == "all" else tuple(each for each in shared if each in wanted)


def shared_by(settings: Settings, identity: str, team: Team) -> Projects:
    """What the key shares. A removed key's later records are not in the roster that it kept."""
    projects, known = team.roster.places[identity].projects, {each.record for each in team.records}
    for record in SignedRecords(settings).all():
        is_later = (record.owner, record.team_id) == (identity, team.id) and record not in known
        if is_later and isinstance(record.act, Share):
            projects = record.act.projects
    return projects


def remove(settings: Settings, signer: Signer, team: Team, key: str, cutoff: int | None = None) -> Team:
    """End a key's place, or an invite. The team then reads only its snapshots below `cutoff`."""

    def unless_removed(roster: Roster) -> Draft | None:
        if key in roster.invites:
            return None if roster.invites[key].ended else partial(Remove, key=key, from_index=None)
        present = roster.places[key].cutoff
        if present is not None and (cutoff is None or present <= cutoff):
            return None
        return partial(Remove, key=key, from_index=cutoff)

    return change(settings, signer, team, unless_removed)


def leave(settings: Settings, signer: Signer, team: Team) -> None:
    """The roster is kept, so that the key can still share less. The others' snapshots are not."""
    try:
        remove(settings, signer, team, signer.identity)
    except ServiceError as error:
        if error.code != "not_a_member":
            raise
        TeamStore(settings.home).save(replace(team, shut_out=signer.identity))  # It was out already.
    TeamStore(settings.home).forget_sessions(team.id)


def newest(settings: Settings, signer: Signer, team: Team) -> Team:
    """With the newest roster. A key that has left can't read that, and gets the one that it kept."""
    return change(settings, signer, team, lambda _: None) if team.has(signer.identity) else team


def default_role(roster: Roster, member: str) -> Role:
    """A further key for an agent is an agent too, or replacing CI's key would let CI read the team."""
    roles = {place.role for place in roster.places.values() if place.member == member}
    return "agent" if roles == {"agent"} else "member"


def keys_to_remove(team: Team, member: str, own: str) -> list[str]:
    """A member's live invites and keys, or the one key that `member` is. An admin's `own` key goes last."""
    roster = team.roster
    invites = [key for key, each in roster.invites.items() if member in (key, each.member) and not each.ended]
    keys = invites + [key for key, place in roster.places.items() if member in (key, place.member)]
    if not keys:
        names = sorted({place.member for place in roster.places.values() if not place.removed})
        raise InputError(f"{roster.name} has no member called {member!r}: it has {', '.join(names)}")
    if own in team.admins and team.admins <= set(keys):  # The others would go for good before the refusal.
        raise InputError("the last admin can't be removed: name one key, or invite another admin first")
    return sorted(keys, key=lambda key: key == own)


def change(
    settings: Settings,
    signer: Signer,
    team: Team,
    plan: Callable[[Roster], Draft | None],
    reader: Signer | None = None,
) -> Team:
    """Sign what `plan` makes of the newest roster, and again if another record gets in first.

    `plan` returns None when there is nothing left to do. `reader` reads the roster, if the signer may not.
    """
    settings = at_service(settings, team.url)
    with connect(settings) as client:
        for attempt in range(_ATTEMPTS):
            team = read_roster(client, settings, team.id, reader or signer)
            if (draft := plan(team.roster)) is None:
                return team
            record = sign_record(draft(settings.url, team.id, team.roster.newest), signer)
            try:
                build_roster([LoggedRecord(record, MAX_INTEGER)], team.roster)
            except ProtocolError as error:
                raise InputError(str(error)) from None
            with ignoring("stale_roster"):
                return _extend(settings, team, send_record(client, settings, record))
            time.sleep(random.uniform(0, 0.05 * attempt))
    raise ServiceError(f"the team's roster changed {_ATTEMPTS} times while we tried to add to it: try again")


def refuse_excluded(settings: Settings, projects: Projects) -> None:
    if projects != "all" and (excluded := Exclusions(settings.home).among(projects)):
        raise InputError(
            f"{min(excluded)} is excluded, so its name stays on this machine: see `nukez exclude`"
        )


def without_excluded(settings: Settings, projects: Projects) -> Projects:
    if projects == "all":
        return projects
    excluded = Exclusions(settings.home).among(projects)
    return tuple(project for project in projects if project not in excluded)


def _extend(settings: Settings, team: Team, logged: LoggedRecord) -> Team:
    try:
        roster = build_roster([logged], team.roster)
    except ProtocolError as error:
        raise VerificationError("roster", f"{team.url} logged the record against a rule: {error}") from None
    team = replace(team, records=(*team.records, logged), roster=roster)
    TeamStore(settings.home).save(team)
    return team


def _send_blind(settings: Settings, signer: Signer, team: Team, draft: Draft) -> None:
    """A removed key can't read the roster. The refusal of a stale record tells it what to follow."""
    previous = team.roster.newest
    with connect(settings) as client:
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                send_record(client, settings, sign_record(draft(team.url, team.id, previous), signer))
            except ServiceError as error:
                if not error.newest or not attempts_left:
                    raise
                previous = error.newest
            else:
                return
