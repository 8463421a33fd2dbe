"""Every command's way to sessions. Each comes once, as the copy that counts, in order of start."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from nukez_analysis.session import Session, across_projects, baseline_name, counted, of_team, present_members
from nukez_protocol.roster import Roster

from ..errors import InputError, NukezError
from ..history import History, LocalSession
from ..history.projects import check_name, declared_name, load_aliases
from ..home.settings import Settings
from ..locker.outbox import Outbox
from ..locker.streams import Streams
from ..signing.keys import find_key
from .shared import SharedSessions

if TYPE_CHECKING:
    from ..teams.store import Team

YOU = "you"
"""What the fleet calls the owner of this machine's key."""


def own(
    settings: Settings,
    project: str | None = None,
    *,
    identity: str | None = None,
    since: float | None = None,
    transcripts: Iterable[LocalSession] | None = None,
) -> list[Session]:
    """What this machine has read from transcripts, and what a key has signed: by default, the configured one.

    It uses no network, and nothing counts on a service's word alone. What is not attested yet counts without
    a receipt. Otherwise a service that stopped answering would stop evidence from adding up, and attesting a
    session would change the verdict on the next.

    `since` gives at least the sessions that began then or later. `transcripts` stands in for the history.
    """
    if identity is None:
        identity = own_identity(settings)
    elif not _owns_transcripts(settings, identity):
        transcripts = ()
    if transcripts is None:
        history = History(settings.home)
        transcripts = history.recent(project, since=since) if project else history.sessions()
    read = [
        each
        for each in transcripts
        if project in (None, each.project) and each.snapshot.start >= (since or 0)
    ]
    return _merged(settings, identity, project, _signed(settings, identity, project, since), read)


def newest(settings: Settings, project: str, agent: str | None, limit: int) -> list[Session]:
    """The last of what `own` gives, of one agent or of all. It costs the same with any history."""
    identity, read = own_identity(settings), History(settings.home).recent(project, agent, limit=limit)
    signed = Streams(settings).furthest(identity, project, newest=limit)
    found = _merged(settings, identity, project, [Session.parse(each.snapshot) for each in signed], read)
    return [each for each in found if not agent or baseline_name(each.agent) == baseline_name(agent)][-limit:]


def own_identity(settings: Settings) -> str:
    """Empty if there is no key, and so nothing is signed."""
    return key.identity if (key := find_key(settings)) else ""


def census(
    settings: Settings, identity: str, project: str, time: float, transcripts: Iterable[LocalSession] | None
) -> str:
    """It changes when a session older than `time` comes, goes, moves or is erased. It reads none of them."""
    if transcripts is None:
        read = History(settings.home).count_before(project, time)
    else:
        read = sum(each.project == project and each.snapshot.start < time for each in transcripts)
    return repr((read, Streams(settings).census(identity, time), load_aliases(settings.home)))


def attested(settings: Settings, identity: str, project: str, since: float | None) -> list[Session]:
    """A key's sessions as far as verified receipts go."""
    ids = {each.id for each in own(settings, project, identity=identity, since=since)}
    return [each for each in counted(_attested(settings, identity, project, since)) if each.id in ids]


def reported(settings: Settings, identity: str, since: float) -> list[Session]:
    """What our own key has signed since then, here or on another machine, with the signed verdicts."""
    here = (Session.parse(each.snapshot) for each in Streams(settings).furthest(identity, since=since))
    elsewhere = SharedSessions(settings.home).copies(identity, since=since)
    return counted(replace(each, signer=identity, member=YOU) for each in (*elsewhere, *here))


def teammate(settings: Settings, name: str, signer: str, project: str | None, since: float) -> list[Session]:
    """The sessions that were read with a teammate's token."""
    copies = SharedSessions(settings.home).copies(signer, project, since)
    return counted(replace(each, member=name) for each in copies)


@dataclass(frozen=True)
class TeamSessions:
    roster: Roster
    saved: SharedSessions
    warnings: tuple[str, ...]  # why sessions may be missing or out of date
    omits: Callable[[str], bool] | None = None  # the projects to treat as having no sessions

    def sessions(
        self, project: str | None = None, since: float = 0.0, members: Collection[str] | None = None
    ) -> list[Session]:
        """Those that reported at `since` or later. By default, of the members who are in the team now."""
        members = present_members(self.roster) if members is None else members
        keys = [key for key, place in self.roster.places.items() if place.member in members]
        found = of_team(self.roster, (each for key in keys for each in self.saved.copies(key, since=since)))
        return [
            each
            for each in across_projects(found)
            if project in (None, each.project) and not (self.omits and self.omits(each.project))
        ]

    def with_former_members(self) -> list[Session]:
        return self.sessions(members={place.member for place in self.roster.places.values()})

    def to_dict(self) -> dict[str, object]:
        return {"id": self.roster.team_id, "name": self.roster.name, "problems": list(self.warnings)}


def team(settings: Settings, name: str | None = None, *, offline: bool = False) -> TeamSessions:
    """Brought up to date, unless `offline`. If the service fails, it has what was verified before."""
    # These need the HTTP client, which the guards and `nukez status` load only on first use.
    from ..teams.rosters import choose_team, own_key
    from ..teams.store import TeamStore
    from .sync import sync_team

    key, store = own_key(settings), TeamStore(settings.home)
    chosen = choose_team(settings, name, offline=offline)
    check_may_read(chosen, key.identity)
    outage = None
    if not offline:
        result = sync_team(settings, chosen, key)
        if not (outage := result.outage):  # Going silent doesn't clear a service of what it was caught at.
            store.set_problems(chosen.id, result.misbehavior)
    warnings = (*store.problems(chosen.id), *filter(None, [outage]))
    roster = (store.get(chosen.id) or chosen).roster
    return TeamSessions(roster, SharedSessions(settings.home, chosen.id), warnings)


def check_may_read(team: "Team", identity: str) -> None:
    if team.roster.places[identity].role == "agent":
        raise InputError(f"this key is an agent of {team.roster.name}: it shares, and can't read the team")


def of_projects(sessions: Collection[Session], projects: Collection[str]) -> list[Session]:
    """The sessions of these projects, or of all if none is named."""
    check_projects_known(projects, {each.project for each in sessions})
    return [each for each in sessions if not projects or each.project in projects]


def check_projects_known(named: Iterable[str], known: Collection[str]) -> None:
    for project in named:
        if check_name(project) not in known:
            others = f": there are {', '.join(sorted(known)[:20])}" if known else ""
            raise InputError(f"no session belongs to a project named {project}{others}")


def _merged(
    settings: Settings, identity: str, project: str | None, signed: list[Session], read: list[LocalSession]
) -> list[Session]:
    """One copy of each session, under one name. A project's are weighed against their copies elsewhere."""
    if project and (here := [*signed, *read]):
        ids = {each.id for each in here}
        if others := Streams(settings).other_names(identity, project, ids):
            everywhere = _signed(settings, identity, None, min(each.snapshot.start for each in here))
            signed = [each for each in everywhere if each.id in ids and each.project in (project, *others)]
        if (unread := ids - {each.id for each in read}) and _owns_transcripts(settings, identity):
            elsewhere = History(settings.home).with_ids(unread)
            read = read + [each for each in elsewhere if each.active and each.project != project]
    names: dict[tuple[str, float | None], list[str]] = {}
    for each in signed:
        names.setdefault((each.id, each.snapshot.started_at), []).append(each.project)
    erased, signed_ids = Outbox(settings).erased_sessions(), {each.id for each in signed}
    is_declared = cache(_is_declared)

    def placed(each: LocalSession) -> Session:
        """Only the user moves a signed session. A transcript that is read anew has lost its given name."""
        given = names.get((each.id, each.snapshot.started_at))
        if given and each.project not in given and not (each.named or is_declared(each.cwd)):
            return replace(each, snapshot=replace(each.snapshot, project_id=given[-1]))
        return replace(each, erased=True) if each.id not in signed_ids and each.id in erased else each

    found = across_projects(counted([*signed, *map(placed, read)]))
    return [each for each in found if project in (None, each.project)]


def _is_declared(cwd: str) -> bool:
    try:
        return bool(cwd and declared_name(cwd))
    except InputError:
        return False


def _signed(settings: Settings, identity: str, project: str | None, since: float | None) -> list[Session]:
    """Each session's furthest snapshot and, where that has no receipt yet, the furthest that has one."""
    waiting = Streams(settings).furthest(identity, project, since=since, unattested=True)
    return _attested(settings, identity, project, since) + [Session.parse(each.snapshot) for each in waiting]


def _attested(settings: Settings, identity: str, project: str | None, since: float | None) -> list[Session]:
    return [
        Session.parse(each.snapshot, receipt_id=each.oev.receipt_id, content_hash=each.oev.content_hash)
        for each in Streams(settings).furthest(identity, project, since=since, attested=True)
    ]


def _owns_transcripts(settings: Settings, identity: str) -> bool:
    """This machine's transcripts are the configured key's. Any other signer has sessions of its own."""
    try:
        return own_identity(settings) in ("", identity)
    except NukezError:  # a signer that was passed in has no need of that key
        return False
