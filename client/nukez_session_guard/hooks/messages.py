"""What a session's next hook is to say. The hook sees to it that each thing is said once."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from nukez_analysis.fallbacks import kind_in_words
from nukez_analysis.snapshot import BehavioralSnapshot
from nukez_analysis.tokens import fallbacks
from nukez_analysis.words import count

from ..drift.report import DriftAlert, DriftReport
from ..verdicts.advising import Advice
from ..verdicts.comparing import ModelNews
from .mailbox import Mailbox, file_key

_DAY_SECONDS = 24 * 3600
_KEEP_SECONDS = 90 * _DAY_SECONDS


def post_verdict(
    mailbox: Mailbox,
    session: str,
    snapshot: BehavioralSnapshot,
    report: DriftReport,
    advise: Callable[[DriftAlert], Advice],
) -> None:
    """Leave the session's status line and, if the project drifts, one message that names every alert."""
    if report.alerts:
        _post_drift(mailbox, session, snapshot.project_id, report.alerts, advise(report.alerts[0]))
    for kind in fallbacks(snapshot):
        words = f"Nukez: another model answered in this session: {kind_in_words(kind)}."
        _post(mailbox, session, file_key(f"{session}\n{kind}"), user=words, model="")
    mailbox.write(
        "verdicts",
        session,
        state=report.state,
        detail=_printable(
            report.alerts[0].message if report.alerts else f"{snapshot.total_tool_calls:,} calls"
        ),
    )


def _post_drift(
    mailbox: Mailbox, session: str, project: str, alerts: Sequence[DriftAlert], advice: Advice
) -> None:
    """A drift keeps the name of its first alert, so an alert that joins it later is no second warning."""
    episodes = [file_key(f"{project}\n{alert.episode}") for alert in alerts]
    known = (mailbox.read("drifts", episode).get("name") for episode in episodes)
    name = next(filter(None, known), episodes[0])
    for episode in episodes:
        mailbox.write("drifts", episode, name=name)
    found = "; ".join(alert.message for alert in alerts)
    # The user's text is saved in the transcript, which people share, so it names no receipt or other project.
    told = [
        alerts[0].cause,
        advice.elsewhere.sentence(named=False),
        "Run `nukez explain` to see more.",
        *map(str, advice.steps[:1]),
    ]
    _post(
        mailbox,
        session,
        name,
        user=f"Nukez: the agent is drifting in {project}: {found} over "
        f"{count(alerts[0].sessions, 'session')}. {' '.join(filter(None, told))}",
        # Stated as fact, since models are wary of orders that come from a hook.
        model=f"The user's monitoring shows that recent work in this project differs from the usual: "
        f"{found}. The user expects code to be read and searched before it is changed, and "
        "tasks to be finished.",
    )


def post_warning(mailbox: Mailbox, session: str, warning: str) -> None:
    _post(mailbox, session, file_key(warning), user=f"Nukez: {warning}. Run `nukez status`.", model="")


def post_unsent(mailbox: Mailbox, session: str, url: str) -> None:
    """The hooks have a service and no agreement, as after an upgrade by someone who never ran `init`."""
    words = f"Nukez: sessions are recorded, but none is sent to {url} until you agree: run `nukez init`."
    _post(mailbox, session, file_key(words), user=words, model="")


def post_news(mailbox: Mailbox, session: str, news: ModelNews) -> None:
    """It is no alarm, so the model is not told."""
    _post(mailbox, session, file_key(news.name), user=f"Nukez: {news.message}", model="")


def forget_old(mailbox: Mailbox, now: float) -> None:
    """Remove the marks and messages of sessions that are long over. There may be many, so once a day."""
    if 0 <= now - (mailbox.modified("swept") or 0.0) < _DAY_SECONDS:
        return
    mailbox.touch("swept", at=now)
    folders = [("told",), ("drifts",), ("verdicts",), ("fetched",), ("problems",), ("open",)]
    sessions = [("messages", session) for session in mailbox.names("messages")]
    for folder in folders + sessions:
        for name in mailbox.names(*folder):
            if now - (mailbox.modified(*folder, name) or now) > _KEEP_SECONDS:
                mailbox.remove(*folder, name)
    for folder in sessions:
        with suppress(OSError):  # it still holds something
            os.rmdir(mailbox.path(*folder))


def _post(mailbox: Mailbox, session: str, episode: str, *, user: str, model: str) -> None:
    if mailbox.modified("told", episode):
        mailbox.touch("told", episode)  # it still holds, so the mark must not be swept away
    mailbox.write("messages", session, episode, user=_printable(user), model=_printable(model))


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in text[:1000])
