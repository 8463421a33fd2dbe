"""Getting the past sessions of shared projects to a team's service, so that teammates see them at once."""

import time
from dataclasses import replace

from nukez_protocol import LogKey
from nukez_protocol.records import Projects, Role

from ..history import History
from ..home.settings import Settings, save_settings
from ..locker.delivery import Delivery, deliver
from ..locker.outbox import Outbox
from ..recording.recorder import Recorder
from ..teams.store import Team
from .plan import Plan, make_plan

_DELIVERY_SECONDS = 120.0
_NO_PROJECT = ""  # An empty scope would mean all projects, and no project has this name.


def plan_sharing(settings: Settings, projects: Projects, role: Role) -> Plan:
    """An agent's key gets no past session: it is often set up on a machine that holds a person's."""
    if not projects or role == "agent":
        return Plan([], {}, {}, None if projects == "all" else set(projects))
    History(settings.home).refresh()
    if projects == "all":
        return make_plan(settings, here_only=False)
    plan = make_plan(settings, here_only=False, renaming=Outbox(settings).scope())
    return replace(
        plan,
        sessions=[each for each in plan.sessions if each.snapshot.project_id in projects],
        sent={project: plan.sent.get(project, 0) for project in projects},
        scope=set(projects),
    )


def adopt_service(settings: Settings, plan: Plan, *, is_new: bool) -> None:
    """Make `settings.url` the saved service. A new one gets no past session that is not in the plan."""
    if is_new and plan.scope is not None:
        Outbox(settings).set_scope(plan.scope or {_NO_PROJECT})
    stale = {"log_key": None} if is_new else {}  # It names the key of the service that we leave.
    # After the scope: snapshots from 0.1.0 wait for whichever service is saved.
    save_settings(settings.home, url=settings.url, allow_http=settings.allow_http or None, **stale)


def send_past(settings: Settings, team: Team, plan: Plan) -> Delivery:
    if not plan.sent:
        return Delivery()
    outbox = Outbox(settings)
    if outbox.scope():
        outbox.set_scope(plan.scope)
    outbox.claim(again=True, unless_in=LogKey.parse(team.log_key), only=plan.scope)
    Recorder(settings).backfill(plan.sessions, time.time())
    return deliver(settings, _DELIVERY_SECONDS)
