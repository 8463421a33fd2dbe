"""Signing a project's verdict anew when it changes with no new session.

The dashboard and the team see the verdict signed with each agent's newest session. Resetting or pinning the
baseline can overturn that, and so can an older session that is attested, erased or continued. The newest
session is then signed again as it was, with the present verdict added as `drift.project`.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from nukez_analysis.json_values import as_mapping
from nukez_protocol.furthest import progress

from ..home.settings import Settings
from ..locker.outbox import Outbox
from ..locker.streams import Streams
from ..verdicts import load_baseline
from ..verdicts.choices import Choice

_STATE_AND_CHOICES = ("state", "reset_at", "choices")


def restatements(
    settings: Settings, identity: str, project: str, *, new_past: bool = False, figures: bool = True
) -> Iterator[dict[str, Any]]:
    """The snapshots to sign: at most one for each agent. It uses no network.

    With `new_past`, older sessions have just been added, so a change in the usual rates is signed too.
    Without `figures`, only the state is signed: rates, dates and models may be those of erased sessions.
    """
    streams, outbox = Streams(settings), Outbox(settings)
    if project not in streams.projects(identity):
        return
    baseline = load_baseline(settings, identity, project)
    for agent in baseline.agents:
        copies = (
            [
                each.snapshot
                for each in streams.furthest(identity, project, session=session.session_id)
                if outbox.goes_here(each.oev.receipt_id)  # no service is to learn of a session in this way
            ]
            for session in reversed(baseline.known_of(agent))
        )
        if (of_newest := next(filter(None, copies), None)) is None:
            continue
        newest = max(reversed(of_newest), key=progress)  # the present key's, unless a former key's is further
        drift, present = as_mapping(newest.get("drift")), baseline.standing_field(agent)
        stated = as_mapping(drift.get("project", drift))
        if not stated and baseline.choice(agent) == Choice():
            continue  # it was signed with no verdict, so its readers work one out from the same sessions
        if not figures:
            present, stated = (
                {name: each[name] for name in _STATE_AND_CHOICES if name in each}
                for each in (present, stated)
            )
        if _gist(present) != _gist(stated) or (new_past and present["baseline"] != stated.get("baseline")):
            yield {**newest, "drift": {**drift, "project": present}}


def _gist(verdict: Mapping[str, Any]) -> tuple[object, ...]:
    """Figures move a little with every session. Only another state, episode or choice is worth a snapshot."""
    findings = [verdict.get("alerts"), verdict.get("notices")]
    episodes = (
        [as_mapping(each).get("episode") for each in found] if isinstance(found, list) else []
        for found in findings
    )
    return verdict.get("state"), verdict.get("choices"), *episodes
