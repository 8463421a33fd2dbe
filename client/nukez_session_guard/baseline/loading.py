"""Gathers a project's sessions from this machine's disk."""

from collections.abc import Iterable
from dataclasses import replace

from ..drift import DriftThresholds, SessionCounts
from ..errors import NukezError
from ..history import History, LocalSession
from ..home.settings import Settings
from ..locker.streams import Signed, Streams
from ..signing.keys import find_key
from .choices import BaselineStore
from .verdicts import Baseline


def load_baseline(
    settings: Settings,
    identity: str | None,
    project: str,
    *,
    thresholds: DriftThresholds | None = None,
    local: Iterable[LocalSession] | None = None,
) -> Baseline:
    """The baseline of `identity`, or of the configured key if there is one. It uses no network.

    What only this machine holds so far, in the outbox or in `local` history, counts without a receipt.
    Otherwise a service that stopped answering would stop evidence from adding up, and attesting a session
    would change the verdict on the next. Nothing counts on the service's word alone.
    """
    if identity is None:
        identity = key.identity if (key := find_key(settings)) else None
    elif not _owns_transcripts(settings, identity):
        local = ()
    store, signed = BaselineStore(settings.home), Streams(settings)
    attested = signed.furthest(identity, project, attested=True) if identity else []
    sessions = [_counts(each) for each in attested]
    # Fixed thresholds weigh nothing across sessions, so they have no need of the unattested ones.
    if not (thresholds and attested):
        sessions += map(_counts, signed.furthest(identity, project) if identity else [])
        sessions += [
            SessionCounts.from_snapshot(each.snapshot.to_dict(), source=str(each.source))
            for each in (History(settings.home).sessions(project) if local is None else local)
        ]
    problems = store.problems(settings.url, identity, project) if identity else ()
    return Baseline(_furthest(sessions), store.choice(project), thresholds, problems)


def _owns_transcripts(settings: Settings, identity: str) -> bool:
    """This machine's transcripts are the configured key's. Any other signer has a baseline of its own."""
    try:
        key = find_key(settings)
    except NukezError:  # a signer that was passed in has no need of that key
        return False
    return key is None or key.identity == identity


def _counts(signed: Signed) -> SessionCounts:
    if signed.log_key is None:
        return SessionCounts.from_snapshot(signed.snapshot)
    return SessionCounts.from_snapshot(
        signed.snapshot, receipt_id=signed.receipt_id, content_hash=signed.content_hash
    )


def _furthest(records: Iterable[SessionCounts]) -> Iterable[SessionCounts]:
    """One record of each session: the first, unless a later one counted more. Any may name its transcript."""
    sessions: dict[str, SessionCounts] = {}
    for record in records:
        held = sessions.setdefault(record.session_id, record)
        if _progress(record) > _progress(held):
            sessions[record.session_id] = record
        elif record.source:
            sessions[record.session_id] = replace(held, source=record.source)
    return sessions.values()


def _progress(session: SessionCounts) -> tuple[int, int]:
    # Interrupts, words and the result of the last call can all follow that call.
    later = session.interrupts + session.stop_phrases + session.refused_edits
    return session.tool_calls, later + session.reads + session.greps + session.changes
