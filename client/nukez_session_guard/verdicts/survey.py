"""The verdicts on many projects at once, and the names that their sessions go by."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from msgspec import Struct

from nukez_analysis.session import Session

from ..drift.report import DriftAlert, DriftReport
from ..history import History, LocalSession
from ..history.exclusions import Exclusions
from ..history.projects import check_name
from ..home.settings import Settings
from ..locker.consent import Consent
from ..locker.streams import Streams
from ..sessions import catalog
from .loading import load_baseline

AnySession = TypeVar("AnySession", bound=Session)


class ProjectSurvey(Struct, frozen=True):
    name: str
    sessions: list[Session]
    state: str  # as `nukez status` gives it
    verdicts: dict[str, DriftReport]  # of the agents that count towards that state

    @property
    def alerts(self) -> list[tuple[str, DriftAlert]]:
        return [(agent, alert) for agent, report in self.verdicts.items() for alert in report.alerts]

    @property
    def notices(self) -> list[tuple[str, DriftAlert]]:
        return [(agent, notice) for agent, report in self.verdicts.items() for notice in report.notices]


def survey(
    settings: Settings, sessions: Sequence[Session], transcripts: Sequence[LocalSession]
) -> list[ProjectSurvey]:
    """The projects of these sessions, the largest first. `transcripts` come from `known_transcripts`."""
    projects, local = [], _by_project(transcripts)
    for name, own in _by_project(sessions).items():
        baseline = load_baseline(settings, None, name, local=local.get(name, ()))
        projects.append(ProjectSurvey(name, own, baseline.current().state, baseline.verdicts()))
    return sorted(projects, key=lambda project: (-len(project.sessions), project.name))


def judge(
    settings: Settings, sessions: Sequence[AnySession], transcripts: Sequence[LocalSession]
) -> list[AnySession]:
    """The sessions, which come in order of start, each with the verdict of its own past."""
    local = _by_project(transcripts)
    baselines = {
        name: load_baseline(settings, None, name, local=local.get(name, ()), whole=True)
        for name in {each.project for each in sessions}
    }
    judged = ((each, baselines[each.project]) for each in sessions)
    return [each.with_verdict(past.plain_field(past.assess(each.snapshot))) for each, past in judged]


def known_transcripts(
    settings: Settings, renamed: Iterable[LocalSession], record: Iterable[LocalSession] | None = None
) -> list[LocalSession]:
    """All that this machine has read, unless the caller has that `record`, with the names in `renamed`."""
    record = History(settings.home).sessions() if record is None else record
    return list({each.id: each for each in (*record, *renamed)}.values())


def own_sessions(settings: Settings) -> list[Session]:
    """Every session of this machine's, with what the agents have written since the last read."""
    history = History(settings.home)
    history.refresh()
    return catalog.own(settings, transcripts=name_sessions(settings, history.sessions()))


def _by_project(sessions: Iterable[AnySession]) -> dict[str, list[AnySession]]:
    projects: dict[str, list[AnySession]] = {}
    for session in sessions:
        projects.setdefault(session.project, []).append(session)
    return projects


def chosen_project(settings: Settings, option: str | None) -> str | None:
    """The one name for everything read, if the user gave one."""
    name = settings.project if option is None else option
    return None if name is None else check_name(name)


def name_sessions(
    settings: Settings,
    sessions: Sequence[LocalSession],
    option: str | None = None,
    *,
    agreeing: Collection[str] = (),
) -> list[LocalSession]:
    """Apply `--as`, or else NUKEZ_PROJECT.

    The variable may have been set for other work, so it leaves a signed session where it is: under a second
    name, the locker would hold it twice. An excluded project's sessions always stay, or they would be sent.
    So do those outside the scope, but for projects that the user is `agreeing` to.
    """
    if (project := chosen_project(settings, option)) is None:
        return list(sessions)
    signed = signed_names(settings, sessions) if option is None else {}
    projects = {each.project for each in sessions}
    private = Exclusions(settings.home).among(projects) | Consent(settings).private(projects - {*agreeing})
    return [
        each
        if each.project in private.union(signed.get(each.id, ()))
        else replace(each, snapshot=replace(each.snapshot, project_id=project), named=True)
        for each in sessions
    ]


def signed_names(settings: Settings, sessions: Sequence[Session]) -> dict[str, set[str]]:
    """The projects under which the configured key has signed each of these sessions, and maybe others."""
    names: dict[str, set[str]] = {}
    only = sessions[0].id if len(sessions) == 1 else None  # a running session asks at every reading
    for each in Streams(settings).furthest(catalog.own_identity(settings), session=only):
        names.setdefault(each.snapshot["session_id"], set()).add(each.snapshot["project_id"])
    return names
